//! What a [pump](crate::pump) does for one open connection: it reads the client's messages, and
//! writes those for the client.

use std::{
    sync::Arc,
    task::{Context, Poll, Waker},
};

use bytes::Bytes;
use cellmesh_proto::{
    Micros,
    client::{ClientMessage, Close, ServerMessage, client_message, server_message},
};
use prost::Message;

use crate::{
    Gate,
    connection::{Connection, Ending, Session, UnderWay},
    pace::pace_frames,
    traces::AwaitingReplies,
    wire::{Incoming, Wire},
};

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

impl Gate {
    /// `frame_gap` is the least time between two frames that the pump can keep up with.
    pub(crate) fn pump(&self, connection: &Arc<Connection>, frame_gap: Micros, now: Micros) {
        let is_socket_ready = connection.leave_queue();
        let state = &mut *connection.lock();
        if state.ending.is_some() {
            return;
        }
        let Some(wire) = &mut state.wire else { return };

        let waker = Waker::from(Arc::clone(connection));
        let context = &mut Context::from_waker(&waker);
        let session = &mut state.session;
        let mut outcome = Ok(());
        if is_socket_ready {
            outcome = self.read(wire, session, &mut state.awaiting_replies, now, context);
        }
        if outcome.is_ok() {
            outcome = self.write(wire, session, context);
        }
        if session.close.is_some() || outcome.is_err() {
            state.ending = outcome.err();
            state.waker.wake_by_ref();
        }

        state.pump_gap = frame_gap;
        pace_frames(state, now);
        self.send_mail(connection, state, now);
    }

    fn read(
        &self,
        wire: &mut Wire,
        session: &mut Session,
        awaiting: &mut AwaitingReplies,
        now: Micros,
        context: &mut Context<'_>,
    ) -> Result<(), Ending> {
        while session.close.is_none()
            && let Poll::Ready(message) = wire.poll_next(now, context)
        {
            session.hear(now);
            self.take(session, awaiting, message)?;
        }
        Ok(())
    }

    fn take(
        &self,
        session: &mut Session,
        awaiting: &mut AwaitingReplies,
        message: Incoming,
    ) -> Result<(), Ending> {
        match decode(message.ok_or(Ending::Broken)?)? {
            client_message::Body::Call(call) => {
                self.metrics.calls.inc();
                let span = self.trace_call(session.account(), &call.name);
                if span.is_sampled() && call.wants_reply {
                    session.call(call, UnderWay::within(&span))?;
                    awaiting.add(span);
                } else {
                    session.call(call, UnderWay::new(span))?;
                }
            }
            client_message::Body::Ping(ping) => session.ping(&ping, self.node.now()),
            client_message::Body::Logout(_) => return Err(Ending::Logout),
            client_message::Body::Hello(_) => {
                return Err(Close::new("malformed", "a second Hello came").into());
            }
        }
        Ok(())
    }

    /// Writes as much as the socket takes. Until the wire's buffer is flushed, further messages
    /// stay in the session, which limits their size.
    fn write(
        &self,
        wire: &mut Wire,
        session: &mut Session,
        context: &mut Context<'_>,
    ) -> Result<(), Ending> {
        let mut flushed = wire.poll_flush(context);
        if matches!(flushed, Poll::Ready(Ok(()))) && session.has_unread() {
            self.queue_for(wire, session.take_unread().as_slice());
            flushed = wire.poll_flush(context);
        }
        match flushed {
            Poll::Ready(Err(_)) => Err(Ending::Broken),
            Poll::Ready(Ok(())) | Poll::Pending => Ok(()),
        }
    }

    pub(crate) fn queue_for(&self, wire: &mut Wire, messages: &[Bytes]) {
        let bytes = messages.iter().map(|message| message.len() as u64).sum();
        self.metrics.sent_bytes.inc_by(bytes);
        wire.queue(messages);
    }
}
