//! The gate's connections by number, and the dispatch of mail from shards to their sessions.

use std::{
    convert::Infallible,
    sync::{
        Arc, PoisonError, RwLock, RwLockReadGuard, RwLockWriteGuard,
        atomic::{AtomicU64, Ordering},
    },
    time::Duration,
};

use cellmesh_proto::{Destination, Micros, shard::MailBatch};
use cellmesh_session::refuse_frame;
use rustc_hash::FxHashMap;
use tokio::time::{self, Instant};

use crate::{
    Gate,
    connection::{Connection, Session},
    pace::pace_frames,
};

/// How often the gate scans for sessions that are due. A timer for each session would have to be
/// reset on every call.
const ROUND_PERIOD: Duration = Duration::from_millis(100);

type Connections = FxHashMap<u64, Arc<Connection>>;

pub(crate) struct SessionRegistry {
    connections: RwLock<Connections>,
    next_number: AtomicU64,
    started: Instant,
}

impl Default for SessionRegistry {
    fn default() -> Self {
        Self {
            connections: RwLock::default(),
            next_number: AtomicU64::new(1),
            started: Instant::now(),
        }
    }
}

impl SessionRegistry {
    pub(crate) fn now(&self) -> Micros {
        self.started.elapsed().as_micros() as Micros
    }

    fn read(&self) -> RwLockReadGuard<'_, Connections> {
        self.connections
            .read()
            .unwrap_or_else(PoisonError::into_inner)
    }

    fn write(&self) -> RwLockWriteGuard<'_, Connections> {
        self.connections
            .write()
            .unwrap_or_else(PoisonError::into_inner)
    }

    pub(crate) fn next_number(&self) -> u64 {
        self.next_number.fetch_add(1, Ordering::Relaxed)
    }

    pub(crate) fn insert(&self, number: u64, connection: Connection) -> Arc<Connection> {
        let connection = Arc::new(connection);
        self.write().insert(number, Arc::clone(&connection));
        connection
    }

    /// The connections whose sockets are still open.
    pub(crate) fn open_connections(&self) -> Vec<Arc<Connection>> {
        self.read()
            .values()
            .filter(|connection| !connection.is_closing.load(Ordering::Relaxed))
            .cloned()
            .collect()
    }

    pub(crate) fn remove(&self, number: u64) {
        self.write().remove(&number);
    }
}

impl Gate {
    pub(crate) fn receive(&self, batch: MailBatch) {
        let next_tick = batch.next_tick;
        let Ok(mail) = batch.open() else { return };
        let Some(Destination::Shard(sender)) = Destination::of(mail.sender) else {
            return;
        };
        let now = self.registry.now();
        if let Some(tick) = next_tick {
            let after = tick.after.min(tick.at.saturating_sub(self.node.now()));
            self.batcher.expect_tick(sender, after, now);
        }

        let sessions = Sessions {
            gate: self,
            connections: self.registry.read(),
            now,
        };
        for receipt in &mail.receipts {
            let number = receipt.stream.unwrap_or_default().low;
            sessions.with(number, |session| session.take_receipt(receipt, sender, now));
        }

        let mut frame_receipts = Vec::new();
        for frame in mail.frames {
            let refusal = refuse_frame(&frame, self.node.id().0);
            let number = frame.connection;
            let receipt = sessions.with(number, |session| session.take_frame(frame, sender, now));
            frame_receipts.extend(receipt.unwrap_or(Some(refusal)));
        }

        for reply in &mail.traced_replies {
            if let Some(connection) = sessions.connections.get(&reply.connection) {
                connection.lock().awaiting_replies.end(reply);
            }
        }
        for number in mail.voided {
            sessions.with(number, Session::confirm_voiding);
        }
        for kick in mail.kicks {
            sessions.with(kick.connection, |session| {
                session.kicked = true;
                session.close = session.close.take().or(kick.close);
            });
        }

        if !frame_receipts.is_empty() {
            self.batcher.add_receipts(sender, frame_receipts, now);
        }
    }

    /// Polls the sessions that are due, which resends unacknowledged calls and closes silent
    /// sessions.
    pub(crate) async fn keep_time(&self) -> Infallible {
        loop {
            time::sleep(ROUND_PERIOD).await;
            let now = self.registry.now();
            for connection in self.registry.read().values() {
                if connection.is_due(now) {
                    self.act_at(connection, now, |state| {
                        state.session.check_silence(now);
                        pace_frames(state, now);
                    });
                }
            }
        }
    }
}

/// The registry, for as long as one batch takes.
struct Sessions<'a> {
    gate: &'a Gate,
    connections: RwLockReadGuard<'a, Connections>,
    now: Micros,
}

impl Sessions<'_> {
    fn with<T>(&self, number: u64, act: impl FnOnce(&mut Session) -> T) -> Option<T> {
        let connection = self.connections.get(&number)?;
        Some(
            self.gate
                .act_at(connection, self.now, |state| act(&mut state.session)),
        )
    }
}
