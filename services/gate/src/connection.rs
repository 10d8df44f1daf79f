//! The life of one connection, whatever its transport.

use std::{
    pin::pin,
    sync::{Arc, atomic::Ordering::Relaxed},
    time::Duration,
};

use bytes::Bytes;
use cellmesh_mesh::lock;
use cellmesh_proto::{
    Micros, SECOND,
    client::{ClientMessage, Close, ServerMessage, client_message, server_message},
};
use futures_util::{Sink, SinkExt, Stream, StreamExt};
use prost::Message;
use tokio::time::{self, Instant};

use crate::{
    Gate,
    entrance::{Arrival, Entrant, Turn},
    limits::Pace,
    queue::TURN_TIME_MAX,
    switchboard::{Line, UnderWay},
};

const CONNECTIONS_MAX: i64 = 50_000;
const SILENCE_MAX: Micros = 30 * SECOND;
/// A base part sends a frame every few seconds, so a session that gets none for this long is dead.
const NO_FRAME_MAX: Micros = 30 * SECOND;
/// How long the last calls, and then the goodbye, are each sent again after the client has gone.
const GOODBYE_TIMEOUT: Duration = Duration::from_secs(10);
/// How long a client has to read its `Close`. Closing a socket with unread input resets it, and may destroy that.
pub(crate) const LINGER: Duration = Duration::from_secs(1);

/// A client's messages. An error is the client's fault; a broken socket just ends the stream.
pub(crate) trait Incoming: Stream<Item = Result<Bytes, Close>> + Unpin {}
impl<T: Stream<Item = Result<Bytes, Close>> + Unpin> Incoming for T {}

enum Ending {
    /// By the server, with its reason.
    Closed(Close),
    Logout,
    Broken,
}

impl From<Close> for Ending {
    fn from(close: Close) -> Self {
        Self::Closed(close)
    }
}

pub(crate) async fn serve(
    gate: Arc<Gate>,
    arrival: Arrival,
    incoming: impl Incoming,
    mut sink: impl Sink<Bytes> + Unpin,
) {
    let (_running, limits) = (gate.connections.token(), gate.policy.limits);
    let mut pace = Pace::new(limits);
    let mut incoming = incoming.map(|message| {
        let too_fast = || format!("messages come faster than {} a second", limits.calls_per_second);
        if pace.allows(gate.switchboard.now()) { message } else { Err(Close::new("too_many_calls", too_fast())) }
    });
    let connections_max = limits.connections_of(arrival.address);
    let counted = gate.players_by_address.count(arrival.address, connections_max);
    let opened = if gate.metrics.connections.inc() >= CONNECTIONS_MAX {
        Err(Some(Close::new("unavailable", "this gate is full")))
    } else if counted.is_none() {
        Err(Some(Close::new("too_many_connections", format!("an address has at most {connections_max} connections"))))
    } else {
        // Boxed, so that what a login needs is freed afterwards.
        let entering = Box::pin(Entrant { gate: &gate, arrival, incoming: &mut incoming, sink: &mut sink }.enter());
        gate.closing.run_until_cancelled(entering).await.unwrap_or_else(|| Err(Some(shutting_down())))
    };
    match opened {
        Err(close) => hang_up(&gate, sink, Vec::new(), close).await,
        Ok((number, line, turn)) => {
            let ending = tokio::select! {
                biased;
                () = gate.turn_to_leave(number) => Ending::Closed(shutting_down()),
                () = write(&gate, &line, &mut sink) => Ending::Broken,
                ending = read(&gate, &line, &mut incoming, turn) => ending,
            };
            let (unread, logout) = (lock(&line.session).take_unread(), matches!(ending, Ending::Logout));
            let close = if let Ending::Closed(close) = ending { Some(close) } else { None };
            let logout = logout || close.as_ref().is_some_and(|close| close.code == "banned");
            line.is_closing.store(true, Relaxed);
            drop(counted);
            tokio::join!(hang_up(&gate, sink, unread, close), say_goodbye(&gate, &line, logout));
            gate.switchboard.unplug(number);
        }
    }
    gate.metrics.connections.dec();
}

pub(crate) fn shutting_down() -> Close {
    Close::new("shutting_down", "the gate is stopping")
}

pub(crate) fn decode(message: Result<Bytes, Close>) -> Result<client_message::Body, Close> {
    let message = ClientMessage::decode(message?).map_err(|error| Close::new("malformed", error.to_string()))?;
    message.body.ok_or_else(|| Close::new("malformed", "a message has no body that this gate knows"))
}

pub(crate) fn encode(body: server_message::Body) -> Bytes {
    ServerMessage { body: Some(body) }.encode_to_vec().into()
}

async fn read(gate: &Gate, line: &Line, incoming: &mut impl Incoming, mut turn: Turn<'_>) -> Ending {
    let mut heard_at = gate.switchboard.now();
    let turn_ends_at = heard_at + TURN_TIME_MAX.as_micros() as Micros;
    let mut alarm = pin!(time::sleep(Duration::ZERO));
    loop {
        let (close, framed_at) = gate.act_on(line, |session| (session.close.clone(), session.framed_at));
        let retry_at = lock(&line.session).retry_at();
        let now = gate.switchboard.now();
        turn.take_if(|_| now >= turn_ends_at || lock(&line.session).is_welcome());
        if let Some(close) = close {
            return close.into();
        } else if now >= framed_at + NO_FRAME_MAX {
            return Close::new("unavailable", "the world does not answer").into();
        } else if now >= heard_at + SILENCE_MAX {
            return Close::new("timeout", "the client has sent nothing, not even a Ping").into();
        }
        let due = (framed_at + NO_FRAME_MAX).min(heard_at + SILENCE_MAX).min(retry_at.unwrap_or(Micros::MAX));
        alarm.as_mut().reset(instant(gate, if turn.is_some() { due.min(turn_ends_at) } else { due }));
        tokio::select! {
            biased;
            message = incoming.next() => {
                heard_at = gate.switchboard.now();
                let Some(message) = message else { return Ending::Broken };
                if let Err(ending) = take(gate, line, message) {
                    return ending;
                }
            }
            () = line.attention.notified() => {}
            () = &mut alarm => {}
        }
    }
}

fn instant(gate: &Gate, at: Micros) -> Instant {
    gate.switchboard.started + Duration::from_micros(at)
}

fn take(gate: &Gate, line: &Line, message: Result<Bytes, Close>) -> Result<(), Ending> {
    match decode(message)? {
        client_message::Body::Call(call) => {
            gate.metrics.calls.inc();
            let span = gate.node.tracer().sample(format_args!("call {:.64}", call.name));
            Ok(gate.act_on(line, |session| session.call(call, UnderWay(span)))?)
        }
        client_message::Body::Ping(ping) => {
            gate.act_on(line, |session| session.ping(&ping, gate.node.now()));
            Ok(())
        }
        client_message::Body::Logout(_) => Err(Ending::Logout),
        client_message::Body::Hello(_) => Err(Close::new("malformed", "a second Hello came").into()),
    }
}

/// Returns when the socket has broken.
async fn write(gate: &Gate, line: &Line, sink: &mut (impl Sink<Bytes> + Unpin)) {
    loop {
        line.unread.notified().await;
        let unread = lock(&line.session).take_unread();
        if write_at_once(gate, sink, unread).await.is_err() {
            return;
        }
    }
}

pub(crate) async fn write_at_once<S: Sink<Bytes> + Unpin>(
    gate: &Gate,
    sink: &mut S,
    messages: Vec<Bytes>,
) -> Result<(), ()> {
    for message in messages {
        gate.metrics.sent_bytes.inc_by(message.len() as u64);
        sink.feed(message).await.map_err(drop)?;
    }
    sink.flush().await.map_err(drop)
}

async fn hang_up(gate: &Gate, mut sink: impl Sink<Bytes> + Unpin, mut unread: Vec<Bytes>, close: Option<Close>) {
    let lingers = close.is_some();
    if let Some(close) = close {
        tracing::debug!(code = close.code, reason = close.reason, "closing a connection");
        gate.metrics.closes.get_or_create(&[("code", close.code.clone())]).inc();
        unread.push(encode(server_message::Body::Close(close)));
    }
    let farewell = async {
        let _ = write_at_once(gate, &mut sink, unread).await;
        let _ = sink.close().await;
        if lingers {
            std::future::pending::<()>().await;
        }
    };
    let _ = time::timeout(LINGER, farewell).await;
}

/// Lets the client's last calls run, and then tells the account that it has gone.
async fn say_goodbye(gate: &Gate, line: &Line, logout: bool) {
    let _ = time::timeout(GOODBYE_TIMEOUT, settle(gate, line)).await;
    if !lock(&line.session).kicked {
        gate.act_on(line, |session| session.disconnect(logout));
        let _ = time::timeout(GOODBYE_TIMEOUT, settle(gate, line)).await;
    }
}

async fn settle(gate: &Gate, line: &Line) {
    while !gate.act_on(line, |session| session.is_settled()) {
        let retry_at = lock(&line.session).retry_at().unwrap_or_default();
        let _ = time::timeout_at(instant(gate, retry_at), line.attention.notified()).await;
    }
}
