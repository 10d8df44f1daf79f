//! A connection to a gate.

use std::{pin::Pin, time::Duration};

use cellmesh_proto::{
    PROTOCOL_VERSION,
    client::{ClientMessage, Hello, Logout, Ping, ServerMessage, client_message, server_message},
};
use futures_util::{SinkExt, StreamExt};
use prost::Message;
use tokio::time::{self, Instant};

use crate::{
    Error, Event, GateAddress, Part, Replica, Value,
    transport::{self, Transport},
};

const PING_PERIOD: Duration = Duration::from_secs(5);

/// Who to log in as.
#[derive(Clone, Debug)]
pub struct Login {
    name: String,
    guest_token: String,
}

impl Login {
    /// A new guest.
    pub fn guest(name: impl Into<String>) -> Self {
        Self { name: name.into(), guest_token: String::new() }
    }

    /// The guest that [`Client::guest_token`] gave this token for.
    #[must_use]
    pub fn with_token(self, guest_token: impl Into<String>) -> Self {
        Self { guest_token: guest_token.into(), ..self }
    }
}

/// A player who is logged in. Dropping it only breaks the connection, and the game waits for the player to return.
pub struct Client {
    transport: Pin<Box<dyn Transport>>,
    guest_token: String,
    replica: Replica,
    ping_at: Instant,
}

impl Client {
    /// Connects and logs in. The replica is empty until [`next`](Self::next) has taken in the first frames.
    pub async fn connect(gate: &GateAddress, Login { name, guest_token }: Login) -> Result<Self, Error> {
        let mut client = Self {
            transport: transport::connect(gate).await?,
            guest_token: String::new(),
            replica: Replica::default(),
            ping_at: Instant::now() + PING_PERIOD,
        };
        let hello = Hello { version: PROTOCOL_VERSION, capabilities: 0, guest_token, name };
        client.send(client_message::Body::Hello(hello)).await?;
        let server_message::Body::Welcome(welcome) = client.receive().await? else {
            return Err(Error::Protocol("the first message is not a Welcome".to_owned()));
        };
        client.guest_token.clone_from(&welcome.guest_token);
        client.apply(server_message::Body::Welcome(welcome)).map(|_| client)
    }

    /// The secret with which to come back as this player.
    pub fn guest_token(&self) -> &str {
        &self.guest_token
    }

    /// The world as of the last frame.
    pub fn replica(&self) -> &Replica {
        &self.replica
    }

    /// Sends a call, and returns the part and number that its [`Event::Reply`] will have.
    pub async fn call(&mut self, name: &str, args: &Value) -> Result<(Part, u64), Error> {
        let part = self.replica.part_for(name).ok_or_else(|| Error::UnknownCall(name.to_owned()))?;
        let call = self.replica.call(part, name, args);
        let number = call.number;
        self.send(client_message::Body::Call(call)).await.map(|()| (part, number))
    }

    /// Takes in the next message. Keep calling it, for it also keeps the connection alive. It is safe to cancel.
    pub async fn next(&mut self) -> Result<Vec<Event>, Error> {
        let message = self.receive().await?;
        self.apply(message)
    }

    /// Leaves for good, and waits until the gate has heard that.
    pub async fn log_out(mut self) -> Result<(), Error> {
        self.send(client_message::Body::Logout(Logout {})).await?;
        // Closing a socket with unread input resets it, which could destroy the logout on its way.
        while let Some(Ok(_)) = self.transport.next().await {}
        Ok(())
    }

    fn apply(&mut self, message: server_message::Body) -> Result<Vec<Event>, Error> {
        self.replica.apply(message).map_err(|broken| Error::Protocol(broken.to_string()))
    }

    async fn receive(&mut self) -> Result<server_message::Body, Error> {
        loop {
            if Instant::now() >= self.ping_at {
                self.ping_at = Instant::now() + PING_PERIOD;
                // If this fails, reading gives the server's reason.
                let _ = self.send(client_message::Body::Ping(Ping { nonce: 0 })).await;
            }
            let Ok(message) = time::timeout_at(self.ping_at, self.transport.next()).await else { continue };
            let message = message.ok_or_else(|| Error::Broken("the gate hung up".to_owned()))??;
            match ServerMessage::decode(message).map_err(|error| Error::Protocol(error.to_string()))?.body {
                Some(server_message::Body::Close(close)) => return Err(Error::Closed(close)),
                Some(server_message::Body::Pong(_)) | None => {}
                Some(body) => return Ok(body),
            }
        }
    }

    async fn send(&mut self, body: client_message::Body) -> Result<(), Error> {
        self.transport.send(ClientMessage { body: Some(body) }.encode_to_vec().into()).await
    }
}
