//! Plaza's players. All of them count their updates. A sample also keeps replicas, and times how
//! long a change of course takes to show.

use std::{
    ops::Range,
    sync::{Arc, Mutex, mpsc},
    time::Duration,
};

use anyhow::{Context, Result, bail, ensure};
use cellmesh_mesh::lock;
use cellmesh_proto::{
    CAN_RESUME, CAN_SKIP_TICKS, PROTOCOL_VERSION,
    client::{
        Call, ClientMessage, Hello, Part, Ping, ServerMessage, client_message::Body, server_message,
    },
    movement,
};
use cellmesh_replica::{EntityId, Event, Replica, Value, encode, named};
use futures_util::{SinkExt, StreamExt, stream};
use prost::Message as _;
use tokio::{
    net::TcpStream,
    task::{self, JoinSet},
    time::{self, Instant, MissedTickBehavior},
};
use tokio_tungstenite::{
    MaybeTlsStream, WebSocketStream,
    tungstenite::{Message, protocol::WebSocketConfig},
};

use super::throng::{self, Member};

const SAMPLE: u32 = 10;
pub(super) const PERIOD: Duration = Duration::from_millis(100);
/// The metres walked in one period.
const STRIDE: f32 = 0.5;
/// The rounding of positions in frames, in metres.
const PRECISION: f32 = 0.02;
/// Positions are checked only after so many ticks in a row have each had a whole frame.
const STEADY_TICKS: u32 = 20;
const LOGINS_AT_ONCE: usize = 32;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Manner {
    Playing,
    /// Like `Playing`, but no player keeps a replica, so the server need know no game.
    Blind,
    /// The player logs in, and then only pings.
    Idle,
}

#[derive(Clone, Default)]
pub(super) struct Totals {
    pub(super) calls: u64,
    pub(super) frames: u64,
    pub(super) updates: u64,
    /// The bytes received, including WebSocket's framing.
    pub(super) bytes: u64,
    /// The other players in view, summed over the frames.
    pub(super) sightings: u64,
    /// The times from a change of course until the frame that shows it.
    pub(super) delays: Vec<Duration>,
    /// The longest time for which one of the sample had no frame.
    pub(super) longest_gap: Duration,
    /// How often the sample has compared another player's position with the server's.
    pub(super) positions_checked: u64,
    /// How many of those were off, by up to two ticks.
    pub(super) positions_late: u64,
}

impl Totals {
    /// Counts one message to a player, and updates `in_view`, the number of entities that the
    /// player sees.
    pub(super) fn count(
        &mut self,
        message: &server_message::Body,
        size: u64,
        in_view: &mut usize,
    ) -> Result<()> {
        self.bytes += size;
        if let server_message::Body::Frame(frame) = message
            && frame.part() == Part::Cell
        {
            let moves = movement::unpack(&frame.moves).context("movement cannot be read")?;
            self.frames += 1;
            self.updates += (moves.len() + frame.enters.len()) as u64;
            *in_view =
                if frame.reset { 0 } else { *in_view } + frame.enters.len() - frame.leaves.len();
            // Leave out the player itself and the square's own entity.
            self.sightings += in_view.saturating_sub(2) as u64;
        }
        Ok(())
    }

    pub(super) fn add(&mut self, other: &Self) {
        self.calls += other.calls;
        self.frames += other.frames;
        self.updates += other.updates;
        self.bytes += other.bytes;
        self.sightings += other.sightings;
    }
}

/// A group of connected players. Dropping it disconnects them.
pub(super) struct Walkers {
    totals: Arc<Mutex<Totals>>,
    running: JoinSet<Result<()>>,
    throng: mpsc::Sender<Member>,
}

impl Walkers {
    /// Returns when all are logged in.
    pub(super) async fn start(url: &str, players: u32, manner: Manner) -> Result<Self> {
        Self::start_in(url, 0..players, side_for(players), manner).await
    }

    /// As [`start`](Self::start), for the players with these numbers, in a square with this side.
    pub(super) async fn start_in(
        url: &str,
        numbers: Range<u32>,
        side: f32,
        manner: Manner,
    ) -> Result<Self> {
        let players = numbers.end - numbers.start;
        let (throng, newcomers) = mpsc::channel();
        let mut walkers = Self {
            totals: Arc::default(),
            running: JoinSet::new(),
            throng,
        };

        let watchful = match manner {
            Manner::Playing => SAMPLE.min(players),
            Manner::Blind => 0,
            Manner::Idle => players,
        };
        let mut logins = stream::iter((0..watchful).map(|number| Walker::log_in(url, number)))
            .buffered(LOGINS_AT_ONCE)
            .enumerate();
        while let Some((number, walker)) = logins.next().await {
            match manner {
                Manner::Idle => walkers.running.spawn(walker?.idle()),
                _ => walkers.running.spawn(
                    walker?.walk(Route::new(number as u32, side), Arc::clone(&walkers.totals)),
                ),
            };
        }

        let totals = Arc::clone(&walkers.totals);
        if watchful < players {
            walkers
                .running
                .spawn_blocking(move || throng::play(&newcomers, &totals));
        }
        let log_in = |number| {
            let url = url.to_owned();
            task::spawn_blocking(move || Member::log_in(&url, number, Route::new(number, side)))
        };
        let mut logins = stream::iter((numbers.start + watchful..numbers.end).map(log_in))
            .buffer_unordered(LOGINS_AT_ONCE);
        while let Some(member) = logins.next().await {
            // If the thread has failed, `take` says why.
            let _ = walkers.throng.send(member??);
        }
        Ok(walkers)
    }

    /// Takes the totals since the last call. Fails if a player has dropped out.
    pub(super) fn take(&mut self) -> Result<Totals> {
        self.running.try_join_next().transpose()?.transpose()?;
        Ok(std::mem::take(&mut lock(&self.totals)))
    }
}

/// The side of the square, in metres, in which so many players each see about 50 others.
pub(super) fn side_for(players: u32) -> f32 {
    14.68 * (players as f32).sqrt() - 9.3
}

/// The first messages that one more player gets.
pub(super) async fn record(url: &str, side: f32, count: usize) -> Result<Vec<Message>> {
    let (mut socket, _) = tokio_tungstenite::connect_async(url).await?;
    socket.send(wrap(hello(0))).await?;
    let mut messages = Vec::new();
    while messages.len() < count {
        let message = socket.next().await.context("the server has hung up")??;
        if let server_message::Body::Welcome(_) = open(message.clone())?.0 {
            socket.send(wrap(Route::new(0, side).arrival())).await?;
        }
        messages.push(message);
    }
    Ok(messages)
}

pub(super) fn config() -> WebSocketConfig {
    WebSocketConfig::default().read_buffer_size(1024)
}

pub(super) fn hello(number: u32) -> Body {
    let version = PROTOCOL_VERSION;
    let name = format!("Bot {number}");
    Body::Hello(Hello {
        version,
        capabilities: CAN_RESUME | CAN_SKIP_TICKS,
        name,
        ..Hello::default()
    })
}

pub(super) fn wrap(body: Body) -> Message {
    Message::binary(ClientMessage { body: Some(body) }.encode_to_vec())
}

/// Decodes a server's message, and returns it with its size on the wire.
pub(super) fn open(message: Message) -> Result<(server_message::Body, u64)> {
    let bytes = message.into_data();
    let size = bytes.len() as u64 + if bytes.len() < 126 { 2 } else { 4 };
    match ServerMessage::decode(bytes)?
        .body
        .context("a message is empty")?
    {
        server_message::Body::Close(close) => {
            bail!("the server has closed a connection: {}", close.reason)
        }
        message => Ok((message, size)),
    }
}

/// Where one player is going.
pub(super) struct Route {
    random: fastrand::Rng,
    side: f32,
    goal: [f32; 2],
    strides_left: f32,
    calls: u64,
    /// The calls to the cell part that were not for walking.
    other_calls: u64,
}

impl Route {
    fn new(number: u32, side: f32) -> Self {
        let mut random = fastrand::Rng::with_seed(number.into());
        Self {
            goal: [random.f32() * side, random.f32() * side],
            random,
            side,
            strides_left: 0.0,
            calls: 0,
            other_calls: 0,
        }
    }

    pub(super) fn arrival(&self) -> Body {
        self.call(Part::Base, 1, "Arrive")
    }

    /// Picks the next waypoint just before the player reaches the current one, by dead reckoning.
    pub(super) fn wander(&mut self) {
        self.strides_left -= 1.0;
        if self.strides_left <= 0.0 {
            let [x, z] = std::mem::replace(
                &mut self.goal,
                [self.random.f32() * self.side, self.random.f32() * self.side],
            );
            self.strides_left = (self.goal[0] - x).hypot(self.goal[1] - z) / STRIDE - 1.0;
        }
    }

    /// A call to walk to the waypoint, and once a second a ping, as the SDKs send.
    pub(super) fn next_messages(&mut self) -> impl Iterator<Item = Body> + use<> {
        self.calls += 1;
        let ping = self
            .calls
            .is_multiple_of(10)
            .then(|| Body::Ping(Ping::default()));
        std::iter::once(self.call(Part::Cell, self.calls + self.other_calls, "WalkTo")).chain(ping)
    }

    fn locate(&mut self, player: EntityId) -> Body {
        self.other_calls += 1;
        Body::Call(Call {
            part: Part::Cell.into(),
            number: self.calls + self.other_calls,
            name: "Locate".to_owned(),
            args: encode(&named([("player", player.into())])).into(),
            wants_reply: true,
            ..Call::default()
        })
    }

    fn call(&self, part: Part, number: u64, name: &str) -> Body {
        let args = encode(&named([
            ("x", self.goal[0].into()),
            ("z", self.goal[1].into()),
        ]))
        .into();
        Body::Call(Call {
            part: part.into(),
            number,
            name: name.to_owned(),
            args,
            ..Call::default()
        })
    }
}

/// A player that reads each message as it arrives, and keeps a replica.
struct Walker {
    socket: WebSocketStream<MaybeTlsStream<TcpStream>>,
    replica: Replica,
    in_view: usize,
    /// When the last frame of the cell came.
    framed_at: Option<Instant>,
    /// When the player last turned round, and the direction that it waits to see itself go.
    turned: Option<(Instant, f32)>,
    /// The other player whose position it has last asked for.
    located: Option<EntityId>,
    steady_ticks: u32,
}

impl Walker {
    async fn log_in(url: &str, number: u32) -> Result<Self> {
        let socket = tokio_tungstenite::connect_async_with_config(url, Some(config()), true)
            .await?
            .0;
        let mut walker = Self {
            socket,
            replica: Replica::default(),
            in_view: 0,
            framed_at: None,
            turned: None,
            located: None,
            steady_ticks: 0,
        };
        walker.socket.send(wrap(hello(number))).await?;
        loop {
            if let (welcome @ server_message::Body::Welcome(_), _) = walker.receive().await? {
                walker.replica.apply(welcome)?;
                return Ok(walker);
            }
        }
    }

    async fn receive(&mut self) -> Result<(server_message::Body, u64)> {
        open(
            self.socket
                .next()
                .await
                .context("the server has hung up")??,
        )
    }

    async fn idle(mut self) -> Result<()> {
        let mut pings = time::interval(Duration::from_secs(10));
        loop {
            tokio::select! {
                message = self.receive() => drop(message?),
                _ = pings.tick() => self.socket.send(wrap(Body::Ping(Ping::default()))).await?,
            }
        }
    }

    /// Paces to and fro along x, and times how long each change of course takes to show.
    async fn walk(mut self, mut route: Route, totals: Arc<Mutex<Totals>>) -> Result<()> {
        self.socket.send(wrap(route.arrival())).await?;
        let mut turns =
            time::interval_at(Instant::now() + PERIOD.mul_f32(route.random.f32()), PERIOD);
        turns.set_missed_tick_behavior(MissedTickBehavior::Skip);
        loop {
            tokio::select! {
                message = self.receive() => {
                    let (message, size) = message?;
                    self.watch(message, size, &mut lock(&totals))?;
                }
                _ = turns.tick() => {
                    self.take_turn(&mut route).await?;
                    lock(&totals).calls += 1;
                }
            }
        }
    }

    async fn take_turn(&mut self, route: &mut Route) -> Result<()> {
        let may_turn = self.turned.is_none() && route.calls.is_multiple_of(5);
        if may_turn && let Some(x) = self.x() {
            // Sleep at random, so that turns fall at no fixed moment of the server's tick.
            time::sleep(PERIOD.mul_f32(route.random.f32() / 2.0)).await;
            let way = if route.goal[0] > x { -1.0 } else { 1.0 };
            route.goal[0] = x + way * 20.0;
            self.turned = Some((Instant::now(), way));
        }
        for message in route.next_messages() {
            self.socket.send(wrap(message)).await?;
        }

        if self.located.is_none() && route.calls % 5 == 2 {
            let players = self
                .replica
                .entities()
                .filter(|entity| entity.kind() == "Walker");
            self.located = route
                .random
                .choice(Vec::from_iter(players.map(|player| player.id())));
            if let Some(player) = self.located {
                self.socket.send(wrap(route.locate(player))).await?;
            }
        }
        Ok(())
    }

    fn x(&self) -> Option<f32> {
        Some(self.replica.me()?.position()[0])
    }

    fn watch(
        &mut self,
        message: server_message::Body,
        size: u64,
        totals: &mut Totals,
    ) -> Result<()> {
        let updates_before = totals.updates;
        totals.count(&message, size, &mut self.in_view)?;
        // A frame that is sent for a reply alone moves nobody else.
        let has_others_moving = totals.updates > updates_before + 1;
        let x_before = self.x();
        let tick_before = self.replica.tick();
        let located = self.located.and_then(|id| self.replica.entity(id));
        let seen_before = located.map(|player| player.position());
        let events = self.replica.apply(message)?;
        ensure!(
            self.replica.entities().count() == self.in_view,
            "a replica has other entities than were counted"
        );
        if self.replica.tick() == tick_before {
            return Ok(());
        }

        if let Some(framed_at) = self.framed_at.replace(Instant::now()) {
            totals.longest_gap = totals.longest_gap.max(framed_at.elapsed());
        }
        let step = self
            .x()
            .zip(x_before)
            .map_or(0.0, |(now, before)| now - before);
        if let Some((at, _)) = self.turned.take_if(|(_, way)| step * *way > 0.0) {
            totals.delays.push(at.elapsed());
        }

        let is_steady = has_others_moving && self.replica.tick() == tick_before + 1;
        self.steady_ticks = if is_steady { self.steady_ticks + 1 } else { 0 };
        for event in events {
            if let Event::Reply {
                outcome: Ok(answer),
                ..
            } = event
            {
                self.check_position(seen_before, &answer, totals)?;
            }
        }
        Ok(())
    }

    /// Handlers run before the tick moves anyone, so the answer is as of the frame before, or for a
    /// player of another cell as of this one. Only in a crossing may it be neither.
    fn check_position(
        &mut self,
        seen_before: Option<[f32; 3]>,
        answer: &Value,
        totals: &mut Totals,
    ) -> Result<()> {
        let located = self.located.take().and_then(|id| self.replica.entity(id));
        let (Some(seen_before), Some(located)) = (seen_before, located) else {
            return Ok(());
        };
        if answer.is_nil() || self.steady_ticks < STEADY_TICKS {
            return Ok(());
        }

        let truth = ["x", "y", "z"].map(|axis| answer[axis].as_f64().unwrap_or(f64::NAN) as f32);
        let error_of = |seen: [f32; 3]| (seen[0] - truth[0]).hypot(seen[2] - truth[2]);
        let error = error_of(seen_before).min(error_of(located.position()));
        ensure!(
            error <= STRIDE + PRECISION,
            "a player is seen at {seen_before:?}, and is at {answer}"
        );
        totals.positions_checked += 1;
        totals.positions_late += u64::from(error > PRECISION);
        Ok(())
    }
}
