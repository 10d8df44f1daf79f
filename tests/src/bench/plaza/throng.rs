//! The cheap players, who only count their updates. One thread runs them all, and each reads its
//! socket only on its turn to send, so that they leave most of two cores to the server.

use std::{
    io::{self, ErrorKind, Read, Write},
    net::TcpStream,
    sync::{Mutex, mpsc},
    time::{Duration, Instant},
};

use anyhow::{Context, Result};
use cellmesh_mesh::lock;
use cellmesh_proto::client::server_message::Body;
use tokio_tungstenite::tungstenite::{self, WebSocket};

use super::walkers::{PERIOD, Route, Totals, config, hello, open, wrap};

/// The players' turns are spread evenly over the period, in this many groups.
const GROUPS: usize = 100;

/// A stream that saves a system call: a read that does not fill the buffer has emptied the socket,
/// so further reads in that turn do not ask the kernel.
#[derive(Debug)]
struct Socket {
    stream: TcpStream,
    /// `None` during the login, when reads block.
    is_empty: Option<bool>,
}

impl Read for Socket {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.is_empty == Some(true) {
            return Err(ErrorKind::WouldBlock.into());
        }
        let bytes = self.stream.read(buffer)?;
        self.is_empty = self.is_empty.map(|_| bytes < buffer.len());
        Ok(bytes)
    }
}

impl Write for Socket {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.stream.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

pub(super) struct Member {
    socket: WebSocket<Socket>,
    route: Route,
    in_view: usize,
}

impl Member {
    /// Blocks until the player is logged in.
    pub(super) fn log_in(url: &str, number: u32, route: Route) -> Result<Self> {
        let stream = TcpStream::connect(url.split('/').nth(2).context("a URL has no host")?)?;
        stream.set_nodelay(true)?;
        let mut socket = tungstenite::client::client_with_config(
            url,
            Socket {
                stream,
                is_empty: None,
            },
            Some(config()),
        )?
        .0;
        socket.send(wrap(hello(number)))?;
        while !matches!(open(socket.read()?)?.0, Body::Welcome(_)) {}
        socket.send(wrap(route.arrival()))?;
        socket.get_ref().stream.set_nonblocking(true)?;
        Ok(Self {
            socket,
            route,
            in_view: 0,
        })
    }

    fn take_turn(&mut self, totals: &mut Totals) -> Result<()> {
        self.socket.get_mut().is_empty = Some(false);
        loop {
            match self.socket.read() {
                Err(tungstenite::Error::Io(error)) if error.kind() == ErrorKind::WouldBlock => {
                    break;
                }
                message => open(message?)
                    .and_then(|(message, size)| totals.count(&message, size, &mut self.in_view))?,
            };
        }
        totals.calls += 1;
        self.route.wander();
        Ok(self
            .route
            .next_messages()
            .try_for_each(|message| self.socket.send(wrap(message)))?)
    }
}

/// Runs the players that arrive on `newcomers`, until its sender is dropped.
pub(super) fn play(newcomers: &mpsc::Receiver<Member>, totals: &Mutex<Totals>) -> Result<()> {
    let mut members = Vec::new();
    let mut due_at = Instant::now();
    for group in (0..GROUPS).cycle() {
        match newcomers.try_recv() {
            Ok(first) => members.extend(std::iter::once(first).chain(newcomers.try_iter())),
            Err(mpsc::TryRecvError::Empty) => {}
            Err(mpsc::TryRecvError::Disconnected) => break,
        }
        due_at = (due_at + PERIOD / GROUPS as u32).max(Instant::now() - Duration::from_secs(1));
        std::thread::sleep(due_at.saturating_duration_since(Instant::now()));
        let mut counted = Totals::default();
        members
            .iter_mut()
            .skip(group)
            .step_by(GROUPS)
            .try_for_each(|member| member.take_turn(&mut counted))?;
        lock(totals).add(&counted);
    }
    Ok(())
}
