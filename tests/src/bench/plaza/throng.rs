//! The players who only count their updates. One thread has them all, and each reads its socket when it is its turn to send, so
//! that they leave the server most of two cores.

use std::{
    io::ErrorKind,
    net::TcpStream,
    sync::{Mutex, mpsc},
    time::{Duration, Instant},
};

use anyhow::{Context, Result};
use cellmesh_mesh::lock;
use cellmesh_proto::client::server_message::Body;
use tokio_tungstenite::tungstenite::{self, WebSocket};

use super::walkers::{PERIOD, Route, Totals, config, hello, open, wrap};

/// The turns are spread evenly over the period, in so many groups.
const GROUPS: usize = 100;

pub(super) struct Member {
    socket: WebSocket<TcpStream>,
    route: Route,
    in_view: usize,
}

impl Member {
    /// Blocks until it is logged in.
    pub(super) fn log_in(url: &str, number: u32, route: Route) -> Result<Self> {
        let stream = TcpStream::connect(url.split('/').nth(2).context("a URL has no host")?)?;
        stream.set_nodelay(true)?;
        let mut socket = tungstenite::client::client_with_config(url, stream, Some(config()))?.0;
        socket.send(wrap(hello(number)))?;
        while !matches!(open(socket.read()?)?.0, Body::Welcome(_)) {}
        socket.send(wrap(route.arrival()))?;
        socket.get_ref().set_nonblocking(true)?;
        Ok(Self { socket, route, in_view: 0 })
    }

    fn take_turn(&mut self, totals: &mut Totals) -> Result<()> {
        loop {
            match self.socket.read() {
                Err(tungstenite::Error::Io(error)) if error.kind() == ErrorKind::WouldBlock => break,
                message => {
                    open(message?).and_then(|(message, size)| totals.count(&message, size, &mut self.in_view))?
                }
            };
        }
        totals.calls += 1;
        self.route.wander();
        Ok(self.route.next_messages().try_for_each(|message| self.socket.send(wrap(message)))?)
    }
}

/// Plays those that come, until the sender is dropped.
pub(super) fn play(newcomers: &mpsc::Receiver<Member>, totals: &Mutex<Totals>) -> Result<()> {
    let (mut members, mut due_at) = (Vec::new(), Instant::now());
    for group in (0..GROUPS).cycle() {
        match newcomers.try_recv() {
            Ok(first) => members.extend(std::iter::once(first).chain(newcomers.try_iter())),
            Err(mpsc::TryRecvError::Empty) => {}
            Err(mpsc::TryRecvError::Disconnected) => break,
        }
        due_at = (due_at + PERIOD / GROUPS as u32).max(Instant::now() - Duration::from_secs(1));
        std::thread::sleep(due_at.saturating_duration_since(Instant::now()));
        let mut counted = Totals::default();
        members.iter_mut().skip(group).step_by(GROUPS).try_for_each(|member| member.take_turn(&mut counted))?;
        lock(totals).add(&counted);
    }
    Ok(())
}
