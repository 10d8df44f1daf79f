//! The gate's connections by number, and the dispatch of mail from shards to their sessions.

use std::{
    convert::Infallible,
    sync::{
        Arc, Mutex,
        atomic::{AtomicU64, Ordering},
    },
    time::Duration,
};

use cellmesh_mesh::lock;
use cellmesh_proto::{
    Destination, Micros,
    shard::{Mail, MailBatch},
};
use cellmesh_session::refuse_frame;
use prost::Message;
use rustc_hash::FxHashMap;
use tokio::time::{self, Instant};

use crate::{
    Gate,
    connection::{Connection, Session},
};

/// How often the gate scans for sessions that are due. A timer for each session would have to be
/// reset on every call.
const ROUND_PERIOD: Duration = Duration::from_millis(100);

pub(crate) struct SessionRegistry {
    connections: Mutex<FxHashMap<u64, Arc<Connection>>>,
    next_number: AtomicU64,
    started: Instant,
}

impl Default for SessionRegistry {
    fn default() -> Self {
        Self {
            connections: Mutex::default(),
            next_number: AtomicU64::new(1),
            started: Instant::now(),
        }
    }
}

impl SessionRegistry {
    pub(crate) fn now(&self) -> Micros {
        self.started.elapsed().as_micros() as Micros
    }

    pub(crate) fn next_number(&self) -> u64 {
        self.next_number.fetch_add(1, Ordering::Relaxed)
    }

    pub(crate) fn insert(&self, number: u64, connection: Connection) -> Arc<Connection> {
        let connection = Arc::new(connection);
        lock(&self.connections).insert(number, Arc::clone(&connection));
        connection
    }

    /// The connections whose sockets are still open.
    pub(crate) fn open_connections(&self) -> Vec<Arc<Connection>> {
        lock(&self.connections)
            .values()
            .filter(|connection| !connection.is_closing.load(Ordering::Relaxed))
            .cloned()
            .collect()
    }

    pub(crate) fn remove(&self, number: u64) {
        lock(&self.connections).remove(&number);
    }
}

impl Gate {
    pub(crate) fn receive(&self, batch: MailBatch) {
        let Ok(mail) = Mail::decode(batch.mail) else {
            return;
        };
        let Some(Destination::Shard(sender)) = Destination::of(mail.sender) else {
            return;
        };
        let now = self.registry.now();

        for receipt in &mail.receipts {
            let number = receipt.stream.unwrap_or_default().low;
            self.with_session(number, now, |session| {
                session.take_receipt(receipt, sender, now)
            });
        }

        let mut frame_receipts = Vec::with_capacity(mail.frames.len());
        for frame in mail.frames {
            let refusal = refuse_frame(&frame, self.node.id().0);
            let receipt = self.with_session(frame.connection, now, |session| {
                session.take_frame(frame, sender, now)
            });
            frame_receipts.extend(receipt.unwrap_or(Some(refusal)));
        }

        for number in mail.voided {
            self.with_session(number, now, Session::confirm_voiding);
        }
        for kick in mail.kicks {
            self.with_session(kick.connection, now, |session| {
                session.kicked = true;
                session.close = session.close.take().or(kick.close);
            });
        }

        if !frame_receipts.is_empty() {
            self.batcher.add_receipts(sender, frame_receipts);
        }
    }

    /// Polls the sessions that are due, which resends unacknowledged calls and closes silent
    /// sessions.
    pub(crate) async fn keep_time(&self) -> Infallible {
        loop {
            time::sleep(ROUND_PERIOD).await;
            let now = self.registry.now();
            let due = Vec::from_iter(
                lock(&self.registry.connections)
                    .values()
                    .filter(|connection| connection.is_due(now))
                    .cloned(),
            );
            for connection in due.iter() {
                self.act_at(connection, now, |session| session.check_silence(now));
            }
        }
    }

    fn with_session<T>(
        &self,
        number: u64,
        now: Micros,
        act: impl FnOnce(&mut Session) -> T,
    ) -> Option<T> {
        let connection = Arc::clone(lock(&self.registry.connections).get(&number)?);
        Some(self.act_at(&connection, now, act))
    }
}
