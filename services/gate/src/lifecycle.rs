//! The life of one connection, whatever its transport.
//!
//! | Stage | Function | Ends when |
//! |---|---|---|
//! | Handshake | `Handshake::enter` | The login is sent or refused, or the socket breaks |
//! | Open | `Connection::run` | The client logs out, the socket breaks, or the server closes |
//! | Closing | `part` | The socket is shut and the account has been told, or time is up |
//!
//! The connection is in the registry from the end of the handshake until closing is over, so that
//! receipts for its last calls still reach the session. The `Disconnect` is sent only after those
//! calls are acknowledged or have timed out.

use std::{
    future::pending,
    sync::{Arc, atomic::Ordering::Relaxed},
    time::Duration,
};

use cellmesh_mesh::sockets::Slot;
use cellmesh_proto::client::{Close, server_message};
use tokio::time;

use crate::{
    Gate,
    connection::{Connection, Ending, Session, State},
    handshake::{Arrival, Handshake, LoginPermit},
    queue::PERMIT_TIME_MAX,
    traffic::encode,
    wire::Wire,
};

/// How long the client's last calls, and then the `Disconnect`, are each retried after the client
/// has gone.
const GOODBYE_TIMEOUT: Duration = Duration::from_secs(10);
/// How long a client has to read its `Close`. Closing a socket with unread input resets the
/// connection, which may discard the `Close`.
pub(crate) const LINGER: Duration = Duration::from_secs(1);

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
            let ending = tokio::select! {
                biased;
                ending = connection.run(wire) => ending,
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

/// Releases the login queue's permit once the game has answered, or after `PERMIT_TIME_MAX`. Never
/// returns.
async fn hold(permit: LoginPermit<'_>, connection: &Connection) {
    let _ = time::timeout(PERMIT_TIME_MAX, connection.until(Session::is_welcome)).await;
    drop(permit);
    pending().await
}

/// Ends a connection: closes the socket, and tells the account.
async fn disconnect(gate: &Gate, connection: &Arc<Connection>, ending: Ending) {
    let logout = matches!(ending, Ending::Logout);
    let close = if let Ending::Closed(close) = ending {
        Some(close)
    } else {
        None
    };
    let logout = logout || close.as_ref().is_some_and(|close| close.code == "banned");

    connection.is_closing.store(true, Relaxed);
    let wire = {
        let State { session, wire, .. } = &mut *connection.lock();
        let mut wire = wire.take().expect("only this takes the wire");
        gate.queue_for(&mut wire, session.take_unread().as_slice());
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
async fn say_goodbye(gate: &Gate, connection: &Arc<Connection>, logout: bool) {
    let _ = time::timeout(GOODBYE_TIMEOUT, connection.until(Session::is_settled)).await;
    if !connection.look(|session| session.kicked) {
        gate.act_on(connection, |session| session.disconnect(logout));
        let is_over = |session: &Session| session.is_settled() && !session.is_voiding();
        let _ = time::timeout(GOODBYE_TIMEOUT, connection.until(is_over)).await;
    }
}
