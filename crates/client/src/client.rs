//! A session with a game, over one connection after another.

use std::{
    hash::{BuildHasher, BuildHasherDefault, DefaultHasher},
    time::Duration,
};

use cellmesh_proto::{
    CAN_RESUME, PROTOCOL_VERSION,
    client::{Hello, Logout, client_message::Body, server_message},
};
use tokio::time::{self, Instant};

use crate::{Error, Event, GateAddress, Part, Replica, Value, connection::Connection};

const PING_PERIOD: Duration = Duration::from_secs(1);
const RESUME_WINDOW: Duration = Duration::from_secs(60);
/// The wait before an attempt to resume doubles from the first of these to the second, less up to a half by chance.
const RESUME_DELAYS: [Duration; 2] = [Duration::from_millis(50), Duration::from_secs(1)];
/// What may wait for a resume. A gate takes 1,024 calls, and 1 MiB, for a part.
const UNCONFIRMED_MAX: usize = 1000;
const UNCONFIRMED_BYTES_MAX: usize = 900_000;

/// Who to log in as.
#[derive(Clone, Debug)]
pub struct Login {
    name: String,
    guest_token: String,
    resume_window: Duration,
    on_queued: fn(u32),
}

impl Login {
    /// A new guest.
    pub fn guest(name: impl Into<String>) -> Self {
        Self { name: name.into(), guest_token: String::new(), resume_window: RESUME_WINDOW, on_queued: drop }
    }

    /// The guest that [`Client::guest_token`] gave this token for.
    #[must_use]
    pub fn with_token(self, guest_token: impl Into<String>) -> Self {
        Self { guest_token: guest_token.into(), ..self }
    }

    /// How long the client tries to resume when its connection breaks. The default is 60 s, and zero never tries.
    #[must_use]
    pub fn resume_for(self, resume_window: Duration) -> Self {
        Self { resume_window, ..self }
    }

    /// Is given the position each second while the login waits in a gate's queue.
    #[must_use]
    pub fn on_queued(self, on_queued: fn(u32)) -> Self {
        Self { on_queued, ..self }
    }

    fn hello(&self) -> Hello {
        let (name, guest_token) = (self.name.clone(), self.guest_token.clone());
        let capabilities = if self.resume_window.is_zero() { 0 } else { CAN_RESUME };
        Hello { version: PROTOCOL_VERSION, capabilities, guest_token, name, resume: None }
    }
}

/// A player who is logged in. When the connection breaks it resumes by itself, and no call is lost or repeated.
///
/// Dropping it only breaks the connection, and the game waits for the player to return.
pub struct Client {
    gate: GateAddress,
    login: Login,
    connection: Connection,
    replica: Replica,
    ping_at: Instant,
    /// Since when it has been without a session's connection, and how often it has tried for one.
    away: Option<(Instant, u32)>,
}

impl Client {
    /// Connects and logs in. The replica is empty until [`next`](Self::next) has taken in the first frames.
    pub async fn connect(gate: &GateAddress, login: Login) -> Result<Self, Error> {
        let (connection, ping_at) =
            (Connection::open(gate, Duration::ZERO, login.hello()), Instant::now() + PING_PERIOD);
        let mut client =
            Self { gate: gate.clone(), login, connection, replica: Replica::default(), ping_at, away: None };
        let server_message::Body::Welcome(welcome) = client.receive().await? else {
            return Err(Error::Protocol("the first message is not a Welcome".to_owned()));
        };
        client.login.guest_token.clone_from(&welcome.guest_token);
        client.apply(server_message::Body::Welcome(welcome)).map(|_| client)
    }

    /// The secret with which to come back as this player.
    pub fn guest_token(&self) -> &str {
        &self.login.guest_token
    }

    /// The world as of the last frame.
    pub fn replica(&self) -> &Replica {
        &self.replica
    }

    /// Whether it is connected, and not trying to resume.
    pub fn is_connected(&self) -> bool {
        self.away.is_none()
    }

    /// Sends a call, now or after a resume, and returns the part and number that its [`Event::Reply`] will have.
    pub async fn call(&mut self, name: &str, args: &Value) -> Result<(Part, u64), Error> {
        self.submit(name, args, true).await
    }

    /// As [`call`](Self::call), but only a refusal is answered.
    pub async fn send(&mut self, name: &str, args: &Value) -> Result<(Part, u64), Error> {
        self.submit(name, args, false).await
    }

    async fn submit(&mut self, name: &str, args: &Value, wants_reply: bool) -> Result<(Part, u64), Error> {
        let part = self.replica.part_for(name).ok_or_else(|| Error::UnknownCall(name.to_owned()))?;
        let bytes: usize = self.replica.unconfirmed().map(prost::Message::encoded_len).sum();
        if self.replica.unconfirmed().count() >= UNCONFIRMED_MAX || bytes >= UNCONFIRMED_BYTES_MAX {
            return Err(Error::TooManyCalls);
        }
        let call = self.replica.call(part, name, args, wants_reply);
        let number = call.number;
        if self.is_connected() {
            self.connection.push(Body::Call(call));
            self.connection.write().await;
        }
        Ok((part, number))
    }

    /// Takes in the next message. Keep calling it, for it also keeps the connection alive. It is safe to cancel.
    pub async fn next(&mut self) -> Result<Vec<Event>, Error> {
        loop {
            match self.receive().await {
                Ok(message) => return self.apply(message),
                Err(error) => self.reconnect(error)?,
            }
        }
    }

    /// Leaves for good, and waits until the gate has heard that.
    pub async fn log_out(mut self) -> Result<(), Error> {
        while !self.is_connected() {
            self.next().await?;
        }
        self.connection.push(Body::Logout(Logout {}));
        // Closing a socket with unread input resets it, which could destroy the logout on its way.
        while self.connection.receive().await.is_ok() {}
        Ok(())
    }

    fn apply(&mut self, message: server_message::Body) -> Result<Vec<Event>, Error> {
        if matches!(message, server_message::Body::Welcome(_)) && self.away.take().is_some() {
            self.replica.unconfirmed().for_each(|call| self.connection.push(Body::Call(call.clone())));
        }
        self.replica.apply(message).map_err(|broken| Error::Protocol(broken.to_string()))
    }

    /// Begins the next attempt to resume, or gives the error back.
    fn reconnect(&mut self, error: Error) -> Result<(), Error> {
        let (since, attempts) = self.away.unwrap_or((Instant::now(), 0));
        let may_try = error.is_passing() && since.elapsed() < self.login.resume_window;
        let Some(resume) = self.replica.resume().filter(|_| may_try) else { return Err(error) };
        let chance = BuildHasherDefault::<DefaultHasher>::new().hash_one((&resume.token, resume.attempt)) as u8;
        let delay = (RESUME_DELAYS[0] * (1 << attempts.min(8))).min(RESUME_DELAYS[1]);
        let hello = Hello { resume: Some(resume), ..self.login.hello() };
        self.connection = Connection::open(&self.gate, delay.mul_f32(1.0 - f32::from(chance) / 512.0), hello);
        self.away = Some((since, attempts + 1));
        Ok(())
    }

    async fn receive(&mut self) -> Result<server_message::Body, Error> {
        loop {
            if Instant::now() >= self.ping_at {
                self.ping_at = Instant::now() + PING_PERIOD;
                self.connection.push(Body::Ping(self.replica.ping()));
            }
            match time::timeout_at(self.ping_at, self.connection.receive()).await {
                Err(_) | Ok(Ok(server_message::Body::Pong(_))) => {}
                Ok(Ok(server_message::Body::Queued(queued))) => (self.login.on_queued)(queued.position),
                Ok(message) => return message,
            }
        }
    }
}
