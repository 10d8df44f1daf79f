//! A session with a game, over one connection after another.
//!
//! | State | Calls | Leaves the state |
//! |---|---|---|
//! | Connected | Sent at once | When the connection fails |
//! | Away | Kept, and none times out | At a `Welcome`, or when the resume window ends |
//!
//! The replica keeps each call until the server confirms it. After a resume the client sends the
//! unconfirmed calls again with the same numbers, so that none is lost or runs twice.

use std::{
    collections::VecDeque,
    hash::{BuildHasher, BuildHasherDefault, DefaultHasher},
    marker::PhantomData,
    time::{Duration, SystemTime},
};

use cellmesh_proto::client::{Logout, Ping, client_message::Body, server_message};
use cellmesh_replica::{Playback, remove_unknown_names};
use tokio::time::{self, Instant};

use crate::{
    Call, Data, EntityId, Error, Event, GateAddress, Login, Outcome, Part, Pose, Refusal, Replica,
    Value, clock::Clock, connection::Connection, deadlines::Deadlines, pace::Pace,
};

const PING_PERIOD: Duration = Duration::from_secs(1);
/// The wait before an attempt to resume doubles from the first of these to the second. Jitter takes
/// off up to a half.
const RESUME_DELAYS: [Duration; 2] = [Duration::from_millis(50), Duration::from_secs(1)];
/// Limits on the unconfirmed calls that are kept for a resume. They stay below what a gate takes
/// for one part: 1,024 calls and 1 MiB.
const UNCONFIRMED_MAX: usize = cellmesh_proto::client::Limit::UnconfirmedCalls as usize;
const UNCONFIRMED_BYTES_MAX: usize = 900_000;
/// The limit on a call's name and arguments: a gate's message limit, less room for the other
/// fields.
const CALL_BYTES_MAX: usize = cellmesh_proto::client::Limit::MessageBytes as usize - 64;
/// An [`ask`](Client::ask) that has kept this many events for later gives up.
const KEPT_EVENTS_MAX: usize = 1 << 20;

/// A call that has been sent, to find its reply by.
#[derive(Debug)]
pub struct Ticket<C>((Part, u64), PhantomData<C>);

impl<C: Call> Ticket<C> {
    /// The call's outcome, if `event` is its reply.
    pub fn outcome(&self, event: &Event) -> Option<Result<C::Reply, Refusal>> {
        let Event::Reply {
            part,
            number,
            outcome,
            ..
        } = event
        else {
            return None;
        };
        let read = |reply: Value| {
            let mismatch = || {
                Refusal::new(
                    "bad_reply",
                    "The reply has another type; run `cellmesh codegen`.",
                )
            };
            Data::from_value(&reply).ok_or_else(|| mismatch().with_outcome(Outcome::Ran))
        };
        ((*part, *number) == self.0).then(|| outcome.clone().and_then(read))
    }
}

/// A player who is logged in. When the connection breaks it resumes by itself, and no call is lost
/// or repeated.
///
/// Dropping the client only breaks the connection, and the game waits for the player to return.
pub struct Client {
    gate: GateAddress,
    login: Login,
    connection: Connection,
    replica: Replica,
    clock: Clock,
    pace: Pace,
    deadlines: Deadlines,
    /// Recent poses, for interpolation. `None` for bots that draw nothing.
    pub(crate) playback: Option<Playback>,
    /// Playback's times count from here.
    created_at: std::time::Instant,
    /// Whether calls tell the server which tick was drawn.
    pub(crate) claims_drawn_tick: bool,
    /// The events that arrived while an `ask` waited, kept for `next`.
    kept: VecDeque<Event>,
    ping_at: Instant,
    /// While the client is resuming: when it lost its connection, and how many attempts it has
    /// made.
    away: Option<(Instant, u32)>,
}

impl Client {
    /// Connects and logs in. The replica is empty until [`next`](Self::next) has taken in the first
    /// frames.
    pub async fn connect(gate: &GateAddress, login: Login) -> Result<Self, Error> {
        let mut client = Self {
            gate: gate.clone(),
            connection: Connection::open(gate, Duration::ZERO, login.hello(None)),
            pace: Pace::new(0, Instant::now()),
            deadlines: Deadlines::new(login.call_timeout),
            login,
            replica: Replica::default(),
            clock: Clock::new(),
            playback: Some(Playback::default()),
            created_at: Instant::now().into_std(),
            claims_drawn_tick: true,
            kept: VecDeque::new(),
            ping_at: Instant::now() + PING_PERIOD,
            away: None,
        };
        let Some(server_message::Body::Welcome(welcome)) = client.receive().await? else {
            return Err(Error::Protocol(
                "the first message is not a Welcome".to_owned(),
            ));
        };
        client.login.guest_token.clone_from(&welcome.guest_token);
        client
            .apply(server_message::Body::Welcome(welcome))
            .map(|_| client)
    }

    /// The secret with which to come back as this guest. Empty for a player with an identity.
    pub fn guest_token(&self) -> &str {
        &self.login.guest_token
    }

    /// The world as of the last frame.
    pub fn replica(&self) -> &Replica {
        &self.replica
    }

    /// Whether the client is connected, rather than trying to resume.
    pub fn is_connected(&self) -> bool {
        self.away.is_none()
    }

    /// The time by the server's clock.
    pub fn server_time(&self) -> SystemTime {
        self.clock.now()
    }

    /// How long the last ping took.
    pub fn round_trip(&self) -> Option<Duration> {
        self.clock.round_trip()
    }

    /// Where to draw an entity that is in view: between two frames, and two ticks behind the newest,
    /// or more on a network with jitter. Later calls tell the server that this moment was drawn.
    pub fn pose_at(&mut self, entity: EntityId, now: std::time::Instant) -> Option<Pose> {
        let playback = self.playback.as_mut()?;
        playback.advance(now.duration_since(self.created_at));
        playback.pose(entity)
    }

    /// Sends a call, now or after a resume, and waits for its reply. The events that arrive
    /// meanwhile are kept for [`next`](Self::next).
    pub async fn ask<C: Call>(&mut self, call: &C) -> Result<C::Reply, Error> {
        let ticket = self.call(call).await?;
        while self.kept.len() < KEPT_EVENTS_MAX {
            let events = self.take_in().await?;
            let outcome = events.iter().find_map(|event| ticket.outcome(event));
            self.kept.extend(events);
            if let Some(outcome) = outcome {
                return outcome.map_err(Error::Refused);
            }
        }
        Err(Error::Refused(Refusal::new(
            "timeout",
            "Too many events wait; take them with `Client::next`.",
        )))
    }

    /// Sends a call, now or after a resume. Its reply comes as an event.
    pub async fn call<C: Call>(&mut self, call: &C) -> Result<Ticket<C>, Error> {
        Ok(Ticket(
            self.submit(C::NAME, &self.typed_arguments(call), true)
                .await?,
            PhantomData,
        ))
    }

    /// As [`call`](Self::call), but only a refusal is answered.
    pub async fn send<C: Call>(&mut self, call: &C) -> Result<Ticket<C>, Error> {
        Ok(Ticket(
            self.submit(C::NAME, &self.typed_arguments(call), false)
                .await?,
            PhantomData,
        ))
    }

    /// As [`call`](Self::call), without generated types. Returns the part and number that its
    /// [`Event::Reply`] will have.
    ///
    /// An argument that the game lacks is an error, because it is most likely misspelt.
    pub async fn call_by_name(&mut self, name: &str, args: &Value) -> Result<(Part, u64), Error> {
        self.check_names(name, args)?;
        self.submit(name, args, true).await
    }

    /// As [`send`](Self::send), without generated types.
    pub async fn send_by_name(&mut self, name: &str, args: &Value) -> Result<(Part, u64), Error> {
        self.check_names(name, args)?;
        self.submit(name, args, false).await
    }

    /// The call's arguments, without those that the running version of the game lacks.
    fn typed_arguments<C: Call>(&self, call: &C) -> Value {
        let mut args = call.to_value();
        if let Some(shape) = self.replica.arguments_of(C::NAME) {
            remove_unknown_names(shape, &mut args);
        }
        args
    }

    fn check_names(&self, call: &str, args: &Value) -> Result<(), Error> {
        let shape = self.replica.arguments_of(call);
        match shape.and_then(|shape| remove_unknown_names(shape, &mut args.clone())) {
            Some(unknown) => Err(Error::BadArguments(format!("{call}: {unknown}"))),
            None => Ok(()),
        }
    }

    async fn submit(
        &mut self,
        name: &str,
        args: &Value,
        wants_reply: bool,
    ) -> Result<(Part, u64), Error> {
        let numbered = self.queue_by_name(name, args, wants_reply)?;
        if self.is_connected() {
            self.connection.write().await;
        }
        Ok(numbered)
    }

    /// As [`send`](Self::send), but the call is written only when the client next reads. Returns its
    /// number.
    pub(crate) fn queue<C: Call>(&mut self, call: &C) -> Result<u64, Error> {
        let (_, number) = self.queue_by_name(C::NAME, &self.typed_arguments(call), false)?;
        Ok(number)
    }

    fn queue_by_name(
        &mut self,
        name: &str,
        args: &Value,
        wants_reply: bool,
    ) -> Result<(Part, u64), Error> {
        let part = self
            .replica
            .part_for(name)
            .ok_or_else(|| Error::UnknownCall(name.to_owned()))?;
        self.queue_for(part, name, args, wants_reply)
    }

    pub(crate) fn queue_for(
        &mut self,
        part: Part,
        name: &str,
        args: &Value,
        wants_reply: bool,
    ) -> Result<(Part, u64), Error> {
        let bytes: usize = self
            .replica
            .unconfirmed()
            .map(prost::Message::encoded_len)
            .sum();
        let unconfirmed = self.replica.unconfirmed_count();
        let now = Instant::now();
        if unconfirmed >= UNCONFIRMED_MAX
            || bytes >= UNCONFIRMED_BYTES_MAX
            || !self.pace.has_room(unconfirmed, now)
        {
            return Err(Error::TooManyCalls);
        } else if name.len() + cellmesh_replica::encode(args).len() > CALL_BYTES_MAX {
            return Err(Error::TooLarge);
        }

        if self.claims_drawn_tick
            && let Some(tick) = self.playback.as_ref().and_then(Playback::drawn_tick)
        {
            self.replica.set_drawn_tick(tick);
        }
        let call = self.replica.call(part, name, args, wants_reply);
        let number = call.number;
        if wants_reply {
            self.deadlines.add(part, number, now);
        }
        if self.is_connected() {
            self.connection.push(Body::Call(call));
        }
        Ok((part, number))
    }

    /// Takes in the next message. Keep calling this method, because it also keeps the connection
    /// alive. It is safe to cancel.
    pub async fn next(&mut self) -> Result<Vec<Event>, Error> {
        if self.kept.is_empty() {
            self.take_in().await
        } else {
            Ok(self.kept.drain(..).collect())
        }
    }

    async fn take_in(&mut self) -> Result<Vec<Event>, Error> {
        loop {
            match self.receive().await {
                Ok(Some(message)) => return self.apply(message),
                Ok(None) => {
                    let timeouts = self.give_up_overdue_calls();
                    if !timeouts.is_empty() {
                        return Ok(timeouts);
                    }
                }
                Err(error) => self.reconnect(error)?,
            }
        }
    }

    fn give_up_overdue_calls(&mut self) -> Vec<Event> {
        let mut timeouts = Vec::new();
        while let Some(call) = self.deadlines.pop_due(Instant::now()) {
            timeouts.extend(self.replica.give_up(call.part, call.number));
        }
        timeouts
    }

    /// Logs out for good, and waits until the gate has received the logout.
    pub async fn log_out(mut self) -> Result<(), Error> {
        while !self.is_connected() {
            self.next().await?;
        }
        self.connection.push(Body::Logout(Logout {}));
        // Read until the gate closes. Closing a socket with unread input resets it, which could
        // destroy the logout on its way.
        while self.connection.receive().await.is_ok() {}
        Ok(())
    }

    fn apply(&mut self, message: server_message::Body) -> Result<Vec<Event>, Error> {
        let now = Instant::now();
        if let server_message::Body::Control(_) = &message {
            self.deadlines.keep_only_account();
        }
        if let server_message::Body::Welcome(welcome) = &message {
            self.clock.take_welcome(welcome.server_micros);
            self.ping_at = now;
            self.pace = Pace::new(welcome.calls_per_second, now);
            self.deadlines.restart(now);
            if self.away.take().is_some() {
                for call in self.replica.unconfirmed() {
                    self.connection.push(Body::Call(call.clone()));
                }
            }
        }

        let unconfirmed = self.replica.unconfirmed_count();
        let events = self
            .replica
            .apply(message)
            .map_err(|broken| Error::Protocol(broken.to_string()))?;
        self.pace
            .charge(unconfirmed - self.replica.unconfirmed_count(), now);
        if let Some(playback) = &mut self.playback {
            playback.observe(
                &events,
                &self.replica,
                now.into_std().duration_since(self.created_at),
            );
        }
        Ok(events)
    }

    /// Begins the next attempt to resume, or returns `error` if the session cannot be resumed.
    fn reconnect(&mut self, error: Error) -> Result<(), Error> {
        let (since, attempts) = self.away.unwrap_or((Instant::now(), 0));
        let may_try = error.is_transient() && since.elapsed() < self.login.resume_window;
        if !may_try {
            return Err(error);
        }
        let Some(resume) = self.replica.resume() else {
            return Err(error);
        };

        let account = self.replica.account().map(|account| account.id());
        let chance =
            BuildHasherDefault::<DefaultHasher>::new().hash_one((account, resume.attempt)) as u8;
        let delay = (RESUME_DELAYS[0] * (1 << attempts.min(8))).min(RESUME_DELAYS[1]);
        let hello = self.login.hello(Some(resume));
        self.connection = Connection::open(
            &self.gate,
            delay.mul_f32(1.0 - f32::from(chance) / 512.0),
            hello,
        );
        self.away = Some((since, attempts + 1));
        Ok(())
    }

    /// The next message for the replica, or `None` when a call is overdue and no message waits.
    async fn receive(&mut self) -> Result<Option<server_message::Body>, Error> {
        loop {
            if Instant::now() >= self.ping_at {
                self.ping_at = Instant::now() + PING_PERIOD;
                self.connection.push(Body::Ping(Ping {
                    nonce: self.clock.nonce(),
                    ..self.replica.ping()
                }));
            }

            let deadline = if self.is_connected() {
                self.deadlines.next_at()
            } else {
                None
            };
            let wake_at = deadline.map_or(self.ping_at, |deadline| deadline.min(self.ping_at));
            match time::timeout_at(wake_at, self.connection.receive()).await {
                Err(_) if deadline == Some(wake_at) => return Ok(None),
                Err(_) => {}
                Ok(Ok(server_message::Body::Pong(pong))) => self.clock.take_pong(pong),
                Ok(Ok(server_message::Body::Queued(queued))) => {
                    (self.login.on_queued)(queued.position)
                }
                Ok(message) => return message.map(Some),
            }
        }
    }
}
