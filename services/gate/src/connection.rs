//! A session and its wire, under one lock.
//!
//! Whichever task gives a session a message for its client also writes the message to the socket.
//! The connection's own task is woken only to read, to finish a write that found the socket full,
//! or to close. Waking that task for each frame would cost as much as the write.

use std::{
    future::poll_fn,
    io,
    net::IpAddr,
    pin::pin,
    sync::{
        Mutex,
        atomic::{AtomicBool, AtomicU64, Ordering::Relaxed},
    },
    task::{Context, Poll, Waker, ready},
};

use bytes::Bytes;
use cellmesh_mesh::{lock, telemetry::Span};
use cellmesh_proto::{Micros, client::Close, operations::Player};
use cellmesh_session::Traced;
use tokio::task::coop;

use crate::{Gate, wire::Wire};

pub(crate) type Session = cellmesh_session::Session<UnderWay>;

/// A span that ends when the receiving part acknowledges the payload.
#[derive(Default)]
pub(crate) struct UnderWay(pub(crate) Span);

impl Traced for UnderWay {
    fn context(&self) -> Bytes {
        self.0.trace().0
    }
}

pub(crate) struct Connection {
    pub(crate) state: Mutex<State>,
    pub(crate) player: Box<Player>,
    pub(crate) address: IpAddr,
    /// The socket is closed or closing, and the session lives on only to tell the account.
    pub(crate) is_closing: AtomicBool,
    /// When the session next needs polling. Copied here so that the timer scan does not lock each
    /// session.
    due_at: AtomicU64,
}

pub(crate) struct State {
    pub(crate) session: Session,
    /// Present from just after the login is sent until the connection closes.
    pub(crate) wire: Option<Wire>,
    /// Wakes the connection's task.
    pub(crate) waker: Waker,
}

impl Connection {
    pub(crate) fn new(session: Session, player: Player, address: IpAddr) -> Self {
        let state = State {
            session,
            wire: None,
            waker: Waker::noop().clone(),
        };
        Self {
            state: Mutex::new(state),
            player: Box::new(player),
            address,
            is_closing: Default::default(),
            due_at: Default::default(),
        }
    }

    pub(crate) fn is_due(&self, now: Micros) -> bool {
        self.due_at.load(Relaxed) <= now
    }

    pub(crate) fn look<T>(&self, read: impl FnOnce(&Session) -> T) -> T {
        read(&lock(&self.state).session)
    }

    /// Waits until a condition holds for the session. Only the connection's own task may call this,
    /// and only for changes that `act_at` wakes it for: the session is welcomed or must close, or,
    /// while closing, it settles or stops voiding.
    pub(crate) async fn until(&self, holds: impl Fn(&Session) -> bool) {
        poll_fn(|context| {
            let mut state = lock(&self.state);
            state.waker.clone_from(context.waker());
            if holds(&state.session) {
                Poll::Ready(())
            } else {
                Poll::Pending
            }
        })
        .await;
    }
}

impl Gate {
    /// Changes a session. Then sends its mail, writes its messages to the client, and wakes the
    /// connection's task if that task has work to do.
    pub(crate) fn act_on<T>(
        &self,
        connection: &Connection,
        act: impl FnOnce(&mut Session) -> T,
    ) -> T {
        self.act_at(connection, self.registry.now(), act)
    }

    pub(crate) fn act_at<T>(
        &self,
        connection: &Connection,
        now: Micros,
        act: impl FnOnce(&mut Session) -> T,
    ) -> T {
        let state = &mut *lock(&connection.state);
        let is_closing = connection.is_closing.load(Relaxed);
        let standing = |it: &Session| {
            (
                is_closing && it.is_settled(),
                is_closing && it.is_voiding(),
                it.is_welcome(),
                it.close.is_some(),
            )
        };
        let before = standing(&state.session);

        let result = act(&mut state.session);
        self.send_mail(connection, &mut state.session, now);

        let is_broken = state.session.has_unread() && self.write(state).is_err();
        if is_broken || before != standing(&state.session) {
            state.waker.wake_by_ref();
        }
        result
    }

    /// Closes a session for this reason, unless the session already has a reason to close.
    pub(crate) fn close(&self, connection: &Connection, close: &Close) {
        self.act_on(connection, |session| {
            _ = session.close.get_or_insert_with(|| close.clone())
        });
    }

    /// Sends what a session has for the shards.
    pub(crate) fn send_mail(&self, connection: &Connection, session: &mut Session, now: Micros) {
        session.poll(now, |shard, envelope| {
            self.batcher.add_envelope(shard, envelope)
        });
        connection.due_at.store(session.due_at(), Relaxed);
    }

    /// Writes as much as the socket takes. Until the wire's buffer is flushed, further messages
    /// stay in the session, which limits their size.
    pub(crate) fn write(
        &self,
        State {
            session,
            wire,
            waker,
        }: &mut State,
    ) -> io::Result<()> {
        let Some(wire) = wire else { return Ok(()) };
        let writing = poll_fn(|context| {
            ready!(wire.poll_flush(context))?;
            self.queue_for(wire, &session.take_unread());
            wire.poll_flush(context)
        });
        // One task writes a whole tick's frames, which would exhaust Tokio's cooperative budget.
        match pin!(coop::unconstrained(writing)).poll(&mut Context::from_waker(waker)) {
            Poll::Ready(result) => result,
            Poll::Pending => Ok(()),
        }
    }

    pub(crate) fn queue_for(&self, wire: &mut Wire, messages: &[Bytes]) {
        self.metrics
            .sent_bytes
            .inc_by(messages.iter().map(|message| message.len() as u64).sum());
        wire.queue(messages);
    }
}
