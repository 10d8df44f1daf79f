//! The life of one connection, whatever its transport.
//!
//! | Stage | Function | Ends when |
//! |---|---|---|
//! | Handshake | `Handshake::enter` | The login is sent or refused, or the socket breaks |
//! | Open | `poll_connection` | The client logs out, the socket breaks, or the server closes |
//! | Closing | `part` | The socket is shut and the account has been told, or time is up |
//!
//! The connection is in the registry from the end of the handshake until closing is over, so that
//! receipts for its last calls still reach the session. The `Disconnect` is sent only after those
//! calls are acknowledged or have timed out.

use std::{
    future::{pending, poll_fn},
    sync::{Arc, atomic::Ordering::Relaxed},
    task::{Context, Poll},
    time::Duration,
};

use bytes::Bytes;
use cellmesh_mesh::{lock, sockets::Slot};
use cellmesh_proto::{
    Micros,
    client::{ClientMessage, Close, ServerMessage, client_message, server_message},
};
use prost::Message;
use tokio::time;

use crate::{
    Gate,
    connection::{Connection, Session, State, UnderWay},
    handshake::{Arrival, Handshake, LoginPermit},
    queue::PERMIT_TIME_MAX,
    wire::{Incoming, Wire},
};

/// How long the client's last calls, and then the `Disconnect`, are each retried after the client
/// has gone.
const GOODBYE_TIMEOUT: Duration = Duration::from_secs(10);
/// How long a client has to read its `Close`. Closing a socket with unread input resets the
/// connection, which may discard the `Close`.
pub(crate) const LINGER: Duration = Duration::from_secs(1);

enum Ending {
    /// The server closes the connection, for this reason.
    Closed(Close),
    Logout,
    Broken,
}

impl From<Close> for Ending {
    fn from(close: Close) -> Self {
        Self::Closed(close)
    }
}

/// Serves a connection in a new task, so that the listener's larger task, which holds the TLS and
/// HTTP handshake state, can be freed. `held` is dropped when the connection ends. `slot` is `None`
/// for a pipe.
pub(crate) fn spawn(
    gate: Arc<Gate>,
    arrival: Arrival,
    wire: Wire,
    slot: Option<Arc<Slot>>,
    held: impl Send + 'static,
) {
    gate.connections.clone().spawn(async move {
        gate.metrics.connections.inc();
        // Boxed, so that the state of a connection is kept once and not in each branch.
        let serving = Box::pin(serve(&gate, arrival, wire, slot.as_ref()));
        match &slot {
            Some(slot) => _ = slot.unless_evicted(serving).await,
            None => serving.await,
        }
        gate.metrics.connections.dec();
        drop(held);
    });
}

async fn serve(gate: &Gate, arrival: Arrival, mut wire: Wire, slot: Option<&Arc<Slot>>) {
    let connections_max = gate.policy.limits.connections_of(arrival.address);
    let counted = gate
        .players_by_address
        .count(arrival.address, connections_max);

    // A client counts as a player only after its `Hello`. From then on its socket cannot be
    // evicted.
    let mut room = None;
    let opened = if counted.is_none() {
        Err(Some(Close::new(
            "too_many_connections",
            format!("an address has at most {connections_max} connections"),
        )))
    } else {
        // Boxed, so that the handshake's state is freed once the login is done.
        let entering = Box::pin(async {
            let mut entrant = Handshake {
                gate,
                arrival,
                wire: &mut wire,
            };
            let hello = entrant.hello().await?;
            if *gate.is_cut_off.borrow() {
                return Err(Some(shutting_down()));
            }
            let permit = gate
                .player_room
                .try_acquire()
                .map_err(|_| Close::new("unavailable", "this gate is full"))?;
            room = Some((permit, slot.map(Slot::in_use)));
            entrant.enter(hello).await
        });
        gate.closing
            .run_until_cancelled(entering)
            .await
            .unwrap_or_else(|| Err(Some(shutting_down())))
    };

    match opened {
        Err(close) => hang_up(gate, wire, close).await,
        Ok((number, connection, turn)) => {
            lock(&connection.state).wire = Some(wire);
            let ending = tokio::select! {
                biased;
                ending = poll_fn(|context| poll_connection(gate, &connection, context)) => ending,
                () = hold(turn, &connection) => unreachable!("it never returns"),
                () = gate.turn_to_leave(number) => Ending::Closed(shutting_down()),
            };
            drop(counted);
            Box::pin(disconnect(gate, &connection, ending)).await;
            gate.registry.remove(number);
        }
    }
    drop(room);
}

pub(crate) fn shutting_down() -> Close {
    Close::new("shutting_down", "the gate is stopping")
}

pub(crate) fn decode(message: Result<Bytes, Close>) -> Result<client_message::Body, Close> {
    let message = ClientMessage::decode(message?)
        .map_err(|error| Close::new("malformed", error.to_string()))?;
    message
        .body
        .ok_or_else(|| Close::new("malformed", "a message has no body that this gate knows"))
}

pub(crate) fn encode(body: server_message::Body) -> Bytes {
    ServerMessage { body: Some(body) }.encode_to_vec().into()
}

/// Releases the login queue's permit once the game has answered, or after `PERMIT_TIME_MAX`. Never
/// returns.
async fn hold(permit: LoginPermit<'_>, connection: &Connection) {
    let _ = time::timeout(PERMIT_TIME_MAX, connection.until(Session::is_welcome)).await;
    drop(permit);
    pending().await
}

/// Reads the client's messages, sends their mail, and writes what waits for the client. Ready when
/// the connection ends.
fn poll_connection(
    gate: &Gate,
    connection: &Connection,
    context: &mut Context<'_>,
) -> Poll<Ending> {
    let state = &mut *lock(&connection.state);
    let now = gate.registry.now();
    state.waker.clone_from(context.waker());
    let read = read(gate, state, now, context);
    gate.send_mail(connection, &mut state.session, now);
    match read.and_then(|()| gate.write(state).map_err(|_| Ending::Broken)) {
        Ok(()) => Poll::Pending,
        Err(ending) => Poll::Ready(ending),
    }
}

fn read(
    gate: &Gate,
    State { session, wire, .. }: &mut State,
    now: Micros,
    context: &mut Context<'_>,
) -> Result<(), Ending> {
    let wire = wire.as_mut().ok_or(Ending::Broken)?;
    loop {
        if let Some(close) = &session.close {
            return Err(close.clone().into());
        }
        let Poll::Ready(message) = wire.poll_next(context) else {
            return Ok(());
        };
        session.hear(now);
        take(gate, session, message)?;
    }
}

fn take(gate: &Gate, session: &mut Session, message: Incoming) -> Result<(), Ending> {
    match decode(message.ok_or(Ending::Broken)?)? {
        client_message::Body::Call(call) => {
            gate.metrics.calls.inc();
            let span = gate
                .node
                .tracer()
                .sample(format_args!("call {:.64}", call.name));
            session.call(call, UnderWay(span))?;
        }
        client_message::Body::Ping(ping) => session.ping(&ping, gate.node.now()),
        client_message::Body::Logout(_) => return Err(Ending::Logout),
        client_message::Body::Hello(_) => {
            return Err(Close::new("malformed", "a second Hello came").into());
        }
    }
    Ok(())
}

/// Ends a connection: closes the socket, and tells the account.
async fn disconnect(gate: &Gate, connection: &Connection, ending: Ending) {
    let logout = matches!(ending, Ending::Logout);
    let close = if let Ending::Closed(close) = ending {
        Some(close)
    } else {
        None
    };
    let logout = logout || close.as_ref().is_some_and(|close| close.code == "banned");

    connection.is_closing.store(true, Relaxed);
    let wire = {
        let State { session, wire, .. } = &mut *lock(&connection.state);
        let mut wire = wire.take().expect("only this takes the wire");
        gate.queue_for(&mut wire, &session.take_unread());
        wire
    };
    tokio::join!(
        hang_up(gate, wire, close),
        say_goodbye(gate, connection, logout)
    );
}

async fn hang_up(gate: &Gate, mut wire: Wire, close: Option<Close>) {
    let lingers = close.is_some();
    if let Some(close) = close {
        tracing::debug!(
            code = close.code,
            reason = close.reason,
            "closing a connection"
        );
        gate.metrics
            .closes
            .get_or_create(&[("code", close.code.clone())])
            .inc();
        gate.queue_for(&mut wire, &[encode(server_message::Body::Close(close))]);
    }

    let close = async {
        let _ = wire.end().await;
        if lingers {
            pending::<()>().await;
        }
    };
    let _ = time::timeout(LINGER, close).await;
}

/// Waits for the client's last calls to be acknowledged, and then tells the account that the client
/// has gone.
async fn say_goodbye(gate: &Gate, connection: &Connection, logout: bool) {
    let _ = time::timeout(GOODBYE_TIMEOUT, connection.until(Session::is_settled)).await;
    if !connection.look(|session| session.kicked) {
        gate.act_on(connection, |session| session.disconnect(logout));
        let is_over = |session: &Session| session.is_settled() && !session.is_voiding();
        let _ = time::timeout(GOODBYE_TIMEOUT, connection.until(is_over)).await;
    }
}
