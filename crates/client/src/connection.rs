//! One connection to a gate. Reading never waits for writing, and each step is safe to cancel.

use std::{
    collections::VecDeque,
    future::poll_fn,
    pin::Pin,
    task::{Context, Poll, ready},
    time::Duration,
};

use bytes::Bytes;
use cellmesh_proto::client::{
    ClientMessage, Hello, ServerMessage, client_message::Body, server_message,
};
use futures_util::{FutureExt, SinkExt, StreamExt, future::BoxFuture};
use prost::Message;
use tokio::time::{self, Instant};

use crate::{
    Error, GateAddress,
    transport::{self, Transport},
};

/// A gate answers each ping by itself, so one that says nothing for this long is gone.
const SILENCE_MAX: Duration = Duration::from_secs(8);

pub(crate) struct Connection {
    socket: Socket,
    unsent: VecDeque<Bytes>,
    /// A sink must not be used after an error.
    can_write: bool,
    heard_at: Instant,
}

enum Socket {
    Opening(BoxFuture<'static, Result<Pin<Box<dyn Transport>>, Error>>),
    Open(Pin<Box<dyn Transport>>),
    Failed,
}

impl Connection {
    pub(crate) fn open(gate: &GateAddress, delay: Duration, hello: Hello) -> Self {
        let gate = gate.clone();
        let heard_at = Instant::now() + delay;
        let opening = async move {
            time::sleep_until(heard_at).await;
            transport::connect(&gate).await
        };
        let mut connection = Self {
            socket: Socket::Opening(opening.boxed()),
            unsent: VecDeque::new(),
            can_write: true,
            heard_at,
        };
        connection.push(Body::Hello(hello));
        connection
    }

    pub(crate) fn push(&mut self, body: Body) {
        self.unsent
            .push_back(ClientMessage { body: Some(body) }.encode_to_vec().into());
    }

    /// Writes as much as the socket takes now. The rest goes while receiving.
    pub(crate) async fn write(&mut self) {
        poll_fn(|context| {
            self.try_write(context);
            Poll::Ready(())
        })
        .await;
    }

    pub(crate) async fn receive(&mut self) -> Result<server_message::Body, Error> {
        loop {
            let silent =
                |_| Error::Broken(format!("the gate has said nothing for {SILENCE_MAX:?}"));
            let deadline = self.heard_at + SILENCE_MAX;
            let message = time::timeout_at(deadline, poll_fn(|context| self.poll_read(context)))
                .await
                .map_err(silent)??;
            self.heard_at = Instant::now();
            match ServerMessage::decode(message)
                .map_err(|error| Error::Protocol(error.to_string()))?
                .body
            {
                Some(server_message::Body::Close(close)) => return Err(Error::Closed(close)),
                Some(body) => return Ok(body),
                None => {}
            }
        }
    }

    /// Writes what the socket takes. A failure only stops further writes, because the next read
    /// gives the server's reason for closing.
    fn try_write(&mut self, context: &mut Context<'_>) {
        self.can_write = self.can_write && !matches!(self.poll_write(context), Poll::Ready(Err(_)));
    }

    fn poll_write(&mut self, context: &mut Context<'_>) -> Poll<Result<(), Error>> {
        let Socket::Open(transport) = &mut self.socket else {
            return Poll::Pending;
        };
        while !self.unsent.is_empty() {
            ready!(transport.poll_ready_unpin(context))?;
            if let Some(message) = self.unsent.pop_front() {
                transport.start_send_unpin(message)?;
            }
        }
        transport.poll_flush_unpin(context)
    }

    fn poll_read(&mut self, context: &mut Context<'_>) -> Poll<Result<Bytes, Error>> {
        if let Socket::Opening(opening) = &mut self.socket {
            let opened = ready!(opening.poll_unpin(context));
            self.socket = Socket::Failed;
            self.socket = Socket::Open(opened?);
        }
        self.try_write(context);
        let message = if let Socket::Open(transport) = &mut self.socket {
            ready!(transport.poll_next_unpin(context))
        } else {
            None
        };
        Poll::Ready(message.unwrap_or_else(|| Err(Error::Broken("the gate hung up".to_owned()))))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn writing_again_to_a_broken_socket_is_no_panic() {
        let gate = GateAddress::dialled("a gate that has gone", || async {
            Ok(tokio::io::duplex(64).0)
        });
        let mut connection = Connection::open(&gate, Duration::ZERO, Hello::default());
        for _ in 0..2 {
            assert!(matches!(connection.receive().await, Err(Error::Broken(_))));
            connection.write().await;
        }
    }
}
