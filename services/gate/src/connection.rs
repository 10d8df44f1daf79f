//! A session and its wire, under one lock.
//!
//! Any task may change the session. A [pump](crate::pump) does all reading and writing while the
//! connection is open, and the connection's own task is woken only to close it.

use std::{
    future::poll_fn,
    net::IpAddr,
    sync::{
        Arc, Mutex, MutexGuard,
        atomic::{
            AtomicBool, AtomicU64,
            Ordering::{AcqRel, Relaxed, Release},
        },
    },
    task::{Poll, Wake, Waker},
};

use bytes::Bytes;
use cellmesh_mesh::{
    lock,
    telemetry::{Span, Trace},
};
use cellmesh_proto::{Micros, client::Close, operations::Player};
use cellmesh_session::Traced;
use tokio::sync::Notify;

use crate::{Gate, congestion::Congestion, traces::AwaitingReplies, wire::Wire};

pub(crate) type Session = cellmesh_session::Session<UnderWay>;

/// The trace of a payload that its part has yet to acknowledge.
#[derive(Default)]
pub(crate) struct UnderWay {
    trace: Trace,
    /// Ends with the acknowledgement.
    _span: Span,
}

impl UnderWay {
    pub(crate) fn new(span: Span) -> Self {
        Self {
            trace: span.trace(),
            _span: span,
        }
    }

    /// For a call whose span lasts until its reply.
    pub(crate) fn within(span: &Span) -> Self {
        Self {
            trace: span.trace(),
            _span: Span::default(),
        }
    }
}

impl Traced for UnderWay {
    fn context(&self) -> Bytes {
        self.trace.0.clone()
    }
}

pub(crate) struct Connection {
    state: Mutex<State>,
    pub(crate) player: Box<Player>,
    pub(crate) address: IpAddr,
    /// The socket is closed or closing, and the session lives on only to tell the account.
    pub(crate) is_closing: AtomicBool,
    /// When the session next needs polling. Copied here so that the timer scan does not lock each
    /// session.
    due_at: AtomicU64,
    queue: Arc<ReadyQueue>,
    is_queued: AtomicBool,
    /// The socket has woken the connection since its pump last served it.
    is_socket_ready: AtomicBool,
}

pub(crate) struct State {
    pub(crate) session: Session,
    /// Present from just after the login is sent until the connection closes.
    pub(crate) wire: Option<Wire>,
    pub(crate) congestion: Congestion,
    pub(crate) awaiting_replies: AwaitingReplies,
    /// The gap between frames that its pump asked for when it last served the connection.
    pub(crate) pump_gap: Micros,
    /// Set when the pump has come to the end of the socket, or to something that ends it.
    pub(crate) ending: Option<Ending>,
    /// Wakes the connection's task.
    pub(crate) waker: Waker,
}

#[derive(Clone)]
pub(crate) enum Ending {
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

/// The connections that one pump must serve. Each is here at most once.
#[derive(Default)]
pub(crate) struct ReadyQueue {
    connections: Mutex<Vec<Arc<Connection>>>,
    is_filled: Notify,
}

impl ReadyQueue {
    fn add(&self, connection: Arc<Connection>) {
        let mut connections = lock(&self.connections);
        if connections.is_empty() {
            self.is_filled.notify_one();
        }
        connections.push(connection);
    }

    /// Waits for connections, and swaps them for an empty list.
    pub(crate) async fn take_all(&self, empty: &mut Vec<Arc<Connection>>) {
        self.is_filled.notified().await;
        std::mem::swap(empty, &mut lock(&self.connections));
    }
}

impl Wake for Connection {
    fn wake(self: Arc<Self>) {
        self.wake_by_ref();
    }

    fn wake_by_ref(self: &Arc<Self>) {
        self.is_socket_ready.store(true, Release);
        self.join_queue();
    }
}

impl Connection {
    pub(crate) fn new(
        session: Session,
        player: Player,
        address: IpAddr,
        queue: Arc<ReadyQueue>,
    ) -> Self {
        let state = State {
            session,
            wire: None,
            congestion: Congestion::default(),
            awaiting_replies: AwaitingReplies::default(),
            pump_gap: 0,
            ending: None,
            waker: Waker::noop().clone(),
        };
        Self {
            state: Mutex::new(state),
            player: Box::new(player),
            address,
            is_closing: AtomicBool::new(false),
            due_at: AtomicU64::new(0),
            queue,
            is_queued: AtomicBool::new(false),
            is_socket_ready: AtomicBool::new(false),
        }
    }

    pub(crate) fn lock(&self) -> MutexGuard<'_, State> {
        lock(&self.state)
    }

    pub(crate) fn is_due(&self, now: Micros) -> bool {
        self.due_at.load(Relaxed) <= now
    }

    pub(crate) fn look<T>(&self, read: impl FnOnce(&Session) -> T) -> T {
        read(&self.lock().session)
    }

    fn join_queue(self: &Arc<Self>) {
        if !self.is_queued.swap(true, AcqRel) {
            self.queue.add(Arc::clone(self));
        }
    }

    /// Returns whether the socket may have something to read.
    pub(crate) fn leave_queue(&self) -> bool {
        self.is_queued.swap(false, AcqRel);
        self.is_socket_ready.swap(false, AcqRel)
    }

    /// Has the pump serve a wire until the connection must end, and says why it must.
    pub(crate) async fn run(self: &Arc<Self>, wire: Wire) -> Ending {
        self.lock().wire = Some(wire);
        self.wake_by_ref();
        self.wait_for(|state| {
            let close = state.session.close.clone();
            state.ending.clone().or(close.map(Ending::Closed))
        })
        .await
    }

    /// Waits until a condition holds for the session. Only the connection's own task may call this,
    /// and only for changes that `act_at` wakes it for: the session is welcomed or must close, or,
    /// while closing, it settles or stops voiding.
    pub(crate) async fn until(&self, holds: impl Fn(&Session) -> bool) {
        self.wait_for(|state| holds(&state.session).then_some(()))
            .await;
    }

    async fn wait_for<T>(&self, find: impl Fn(&mut State) -> Option<T>) -> T {
        poll_fn(|context| {
            let mut state = self.lock();
            state.waker.clone_from(context.waker());
            find(&mut state).map_or(Poll::Pending, Poll::Ready)
        })
        .await
    }
}

impl Gate {
    /// Changes a session. Then sends its mail, has its messages written to the client, and wakes
    /// the connection's task if that task has work to do.
    pub(crate) fn act_on<T>(
        &self,
        connection: &Arc<Connection>,
        act: impl FnOnce(&mut Session) -> T,
    ) -> T {
        self.act_at(connection, self.registry.now(), |state| {
            act(&mut state.session)
        })
    }

    pub(crate) fn act_at<T>(
        &self,
        connection: &Arc<Connection>,
        now: Micros,
        act: impl FnOnce(&mut State) -> T,
    ) -> T {
        let state = &mut *connection.lock();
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

        let result = act(state);
        self.send_mail(connection, state, now);

        if state.session.has_unread() {
            connection.join_queue();
        }
        if before != standing(&state.session) {
            state.waker.wake_by_ref();
        }
        result
    }

    /// Closes a session for this reason, unless the session already has a reason to close.
    pub(crate) fn close(&self, connection: &Arc<Connection>, close: &Close) {
        self.act_on(connection, |session| {
            _ = session.close.get_or_insert_with(|| close.clone())
        });
    }

    /// Sends what a session has for the shards.
    pub(crate) fn send_mail(&self, connection: &Connection, state: &mut State, now: Micros) {
        let session = &mut state.session;
        session.poll(now, |shard, envelope| {
            self.batcher.add_envelope(shard, envelope, now)
        });
        if let Some((cell, receipt)) = session.take_overdue_receipt(now) {
            self.batcher.add_receipts(cell, vec![receipt], now);
        }

        let due_at = if state.congestion.is_backlogged() {
            now
        } else {
            session.due_at()
        };
        connection.due_at.store(due_at, Relaxed);
    }
}
