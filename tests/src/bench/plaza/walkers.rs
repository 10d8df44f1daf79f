//! Plaza's players, cheap enough to share two cores with the server. All count their updates, and a sample keeps replicas.

use std::{
    sync::{Arc, Mutex},
    time::Duration,
};

use anyhow::{Context, Result, bail};
use cellmesh::testing::replica::{Replica, encode, named};
use cellmesh_mesh::lock;
use cellmesh_proto::{
    CAN_RESUME, PROTOCOL_VERSION,
    client::{Call, ClientMessage, Hello, Part, Ping, ServerMessage, client_message::Body, server_message},
    movement,
};
use futures_util::{FutureExt, SinkExt, StreamExt};
use prost::Message as _;
use tokio::{
    net::TcpStream,
    task::JoinSet,
    time::{self, Instant, MissedTickBehavior},
};
use tokio_tungstenite::{
    MaybeTlsStream, WebSocketStream,
    tungstenite::{Message, protocol::WebSocketConfig},
};

const SAMPLE: u32 = 10;
const PERIOD: Duration = Duration::from_millis(100);
/// In metres, in one period.
const STRIDE: f32 = 0.5;
const LOGINS_AT_ONCE: usize = 32;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Manner {
    Playing,
    /// As playing, against a server that knows no game.
    Blind,
    /// It logs in, and only pings.
    Idle,
}

#[derive(Clone, Default)]
pub(super) struct Totals {
    pub(super) frames: u64,
    pub(super) updates: u64,
    /// With WebSocket's framing.
    pub(super) bytes: u64,
    pub(super) sampled_frames: u64,
    pub(super) sampled_sightings: u64,
    /// From a change of course until the frame that shows it.
    pub(super) delays: Vec<Duration>,
}

/// Dropping it disconnects them.
pub(super) struct Walkers {
    totals: Arc<Mutex<Totals>>,
    running: JoinSet<Result<()>>,
}

type Socket = WebSocketStream<MaybeTlsStream<TcpStream>>;

impl Walkers {
    /// Returns when all are logged in.
    pub(super) async fn start(url: &str, players: u32, manner: Manner) -> Result<Self> {
        let (mut walkers, side) =
            (Self { totals: Arc::default(), running: JoinSet::new() }, 14.68 * (players as f32).sqrt() - 9.3);
        let logins = (0..players).map(|number| log_in(url, number, manner == Manner::Playing && number < SAMPLE));
        let mut logins = futures_util::stream::iter(logins).buffer_unordered(LOGINS_AT_ONCE);
        while let Some(walker) = logins.next().await {
            let totals = Arc::clone(&walkers.totals);
            walkers.running.spawn(if manner == Manner::Idle {
                walker?.idle().left_future()
            } else {
                walker?.walk(side, totals).right_future()
            });
        }
        Ok(walkers)
    }

    /// Fails if one has dropped out.
    pub(super) fn take(&mut self) -> Result<Totals> {
        self.running.try_join_next().transpose()?.transpose()?;
        Ok(std::mem::take(&mut lock(&self.totals)))
    }
}

struct Walker {
    socket: Socket,
    random: fastrand::Rng,
    replica: Option<Replica>,
}

async fn log_in(url: &str, number: u32, is_sampled: bool) -> Result<Walker> {
    let config = WebSocketConfig::default().read_buffer_size(4096);
    let socket = tokio_tungstenite::connect_async_with_config(url, Some(config), true).await?.0;
    let mut walker =
        Walker { socket, random: fastrand::Rng::with_seed(number.into()), replica: is_sampled.then(Replica::default) };
    let (version, name) = (PROTOCOL_VERSION, format!("Bot {number}"));
    walker.send(Body::Hello(Hello { version, capabilities: CAN_RESUME, name, ..Hello::default() })).await?;
    loop {
        let (message, _) = walker.receive().await?;
        if matches!(message, server_message::Body::Welcome(_)) {
            walker.replica.as_mut().map(|replica| replica.apply(message)).transpose()?;
            return Ok(walker);
        }
    }
}

impl Walker {
    async fn send(&mut self, body: Body) -> Result<()> {
        Ok(self.socket.send(Message::binary(ClientMessage { body: Some(body) }.encode_to_vec())).await?)
    }

    async fn call(&mut self, part: Part, number: u64, name: &str, [x, z]: [f32; 2]) -> Result<()> {
        let (name, args) = (name.to_owned(), encode(&named([("x", x.into()), ("z", z.into())])).into());
        self.send(Body::Call(Call { part: part.into(), number, name, args, ..Call::default() })).await
    }

    /// With its size on the wire.
    async fn receive(&mut self) -> Result<(server_message::Body, u64)> {
        let bytes = self.socket.next().await.context("the server has hung up")??.into_data();
        let size = bytes.len() as u64 + if bytes.len() < 126 { 2 } else { 4 };
        match ServerMessage::decode(bytes)?.body.context("a message is empty")? {
            server_message::Body::Close(close) => bail!("the server has closed a connection: {}", close.reason),
            message => Ok((message, size)),
        }
    }

    async fn idle(mut self) -> Result<()> {
        let mut pings = time::interval(Duration::from_secs(10));
        loop {
            tokio::select! {
                message = self.receive() => drop(message?),
                _ = pings.tick() => self.send(Body::Ping(Ping::default())).await?,
            }
        }
    }

    async fn walk(mut self, side: f32, totals: Arc<Mutex<Totals>>) -> Result<()> {
        let anywhere = |random: &mut fastrand::Rng| [random.f32() * side, random.f32() * side];
        let (mut goal, mut strides_left, mut calls) = (anywhere(&mut self.random), 0.0, 0);
        self.call(Part::Base, 1, "Arrive", goal).await?;
        let mut turns = time::interval_at(Instant::now() + PERIOD.mul_f32(self.random.f32()), PERIOD);
        turns.set_missed_tick_behavior(MissedTickBehavior::Skip);
        // One of the sample has turned round at this time, and waits to see itself go this way along x.
        let mut turned: Option<(Instant, f32)> = None;
        loop {
            tokio::select! {
                message = self.receive() => {
                    let (before, (message, size)) = (self.x(), message?);
                    self.count(message, size, &totals)?;
                    let step = self.x().zip(before).map_or(0.0, |(now, before)| now - before);
                    turned.take_if(|(_, way)| step * *way > 0.0).into_iter().for_each(|(at, _)| lock(&totals).delays.push(at.elapsed()));
                }
                _ = turns.tick() => {
                    (calls, strides_left) = (calls + 1, strides_left - 1.0);
                    if let Some(x) = self.x() {
                        if turned.is_none() && calls % 5 == 0 {
                            // At no fixed moment of the server's tick.
                            time::sleep(PERIOD.mul_f32(self.random.f32() / 2.0)).await;
                            let way = if goal[0] > x { -1.0 } else { 1.0 };
                            (goal[0], turned) = (x + way * 20.0, Some((Instant::now(), way)));
                        }
                    } else if strides_left <= 0.0 && self.replica.is_none() {
                        let from = std::mem::replace(&mut goal, anywhere(&mut self.random));
                        strides_left = (goal[0] - from[0]).hypot(goal[1] - from[1]) / STRIDE - 1.0;
                    }
                    self.call(Part::Cell, calls, "WalkTo", goal).await?;
                    if calls % 10 == 0 {
                        self.send(Body::Ping(Ping::default())).await?;
                    }
                }
            }
        }
    }

    fn x(&self) -> Option<f32> {
        Some(self.replica.as_ref()?.me()?.position()[0])
    }

    fn count(&mut self, message: server_message::Body, size: u64, totals: &Mutex<Totals>) -> Result<()> {
        let updates = match &message {
            server_message::Body::Frame(frame) if frame.part() == Part::Cell => {
                Some(movement::unpack(&frame.moves).context("movement cannot be read")?.len() + frame.enters.len())
            }
            _ => None,
        };
        let sightings = self.replica.as_mut().map(|replica| replica.apply(message).map(|_| replica.entities().count()));
        let (sightings, mut totals) = (sightings.transpose()?, lock(totals));
        totals.bytes += size;
        if let Some(updates) = updates {
            (totals.frames, totals.updates) = (totals.frames + 1, totals.updates + updates as u64);
            totals.sampled_frames += u64::from(sightings.is_some());
            // It sees itself and the square too.
            totals.sampled_sightings += sightings.unwrap_or(0).saturating_sub(2) as u64;
        }
        Ok(())
    }
}
