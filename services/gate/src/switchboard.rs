//! Sorting the mail from shards onto the sessions that it is for.

use std::{
    collections::HashMap,
    net::IpAddr,
    sync::{
        Arc, Mutex,
        atomic::{AtomicBool, AtomicU64, Ordering},
    },
};

use bytes::Bytes;
use cellmesh_mesh::{lock, telemetry::Span};
use cellmesh_proto::{
    Destination, Micros,
    operations::Player,
    shard::{Mail, Parcel},
};
use cellmesh_session::{Traced, refuse_frame};
use prost::Message;
use tokio::{sync::Notify, time::Instant};

use crate::Gate;

pub(crate) type Session = cellmesh_session::Session<UnderWay>;

/// A span that ends when the part has the note that it is for.
#[derive(Default)]
pub(crate) struct UnderWay(pub(crate) Span);

impl Traced for UnderWay {
    fn context(&self) -> Bytes {
        self.0.trace().0
    }
}

pub(crate) struct Switchboard {
    lines: Mutex<HashMap<u64, Arc<Line>>>,
    connections: AtomicU64,
    pub(crate) started: Instant,
}

pub(crate) struct Line {
    pub(crate) session: Mutex<Session>,
    pub(crate) player: Player,
    pub(crate) address: IpAddr,
    /// The socket is gone, and only the goodbye is left.
    pub(crate) is_closing: AtomicBool,
    /// There is something for the client to read.
    pub(crate) unread: Notify,
    /// The session must close, has been let in, or has no more calls under way.
    pub(crate) attention: Notify,
}

impl Default for Switchboard {
    fn default() -> Self {
        Self { lines: Mutex::default(), connections: AtomicU64::new(1), started: Instant::now() }
    }
}

impl Switchboard {
    pub(crate) fn now(&self) -> Micros {
        self.started.elapsed().as_micros() as Micros
    }

    pub(crate) fn next_number(&self) -> u64 {
        self.connections.fetch_add(1, Ordering::Relaxed)
    }

    pub(crate) fn plug(&self, number: u64, session: Session, player: Player, address: IpAddr) -> Arc<Line> {
        let (session, (unread, attention, is_closing)) = (Mutex::new(session), Default::default());
        let line = Arc::new(Line { session, player, address, unread, attention, is_closing });
        lock(&self.lines).insert(number, Arc::clone(&line));
        line
    }

    /// Those whose sockets are open.
    pub(crate) fn open_lines(&self) -> Vec<Arc<Line>> {
        lock(&self.lines).values().filter(|line| !line.is_closing.load(Ordering::Relaxed)).cloned().collect()
    }

    pub(crate) fn unplug(&self, number: u64) {
        lock(&self.lines).remove(&number);
    }
}

impl Gate {
    pub(crate) fn receive(&self, parcel: Parcel) {
        let Ok(mail) = Mail::decode(parcel.mail) else { return };
        let Some(Destination::Shard(sender)) = Destination::of(mail.sender) else { return };
        let now = self.switchboard.now();

        for receipt in &mail.receipts {
            let number = receipt.stream.unwrap_or_default().low;
            self.with_session(number, |session| session.take_receipt(receipt, sender, now));
        }
        let mut frame_receipts = Vec::with_capacity(mail.frames.len());
        for frame in mail.frames {
            let refusal = refuse_frame(&frame, self.node.id().0);
            let receipt = self.with_session(frame.connection, |session| session.take_frame(frame, sender, now));
            frame_receipts.push(receipt.unwrap_or(refusal));
        }
        for kick in mail.kicks {
            self.with_session(kick.connection, |session| {
                session.kicked = true;
                session.close = session.close.take().or(kick.close);
            });
        }
        if !frame_receipts.is_empty() {
            let receipts =
                Mail { sender: Destination::Gate(self.node.id()).route(), frame_receipts, ..Mail::default() };
            receipts.into_parcels(Destination::Shard(sender)).into_iter().for_each(|parcel| self.courier.send(parcel));
        }
    }

    fn with_session<T>(&self, number: u64, act: impl FnOnce(&mut Session) -> T) -> Option<T> {
        let line = Arc::clone(lock(&self.switchboard.lines).get(&number)?);
        Some(self.act_on(&line, act))
    }

    /// Changes a session, and does what follows from that.
    pub(crate) fn act_on<T>(&self, line: &Line, act: impl FnOnce(&mut Session) -> T) -> T {
        let mut session = lock(&line.session);
        let state = |session: &Session| (session.is_settled(), session.is_welcome(), session.close.is_some());
        let before = state(&session);
        let result = act(&mut session);
        session.poll(self.switchboard.now()).into_iter().for_each(|parcel| self.courier.send(parcel));
        if session.has_unread() {
            line.unread.notify_one();
        }
        if before != state(&session) {
            line.attention.notify_one();
        }
        result
    }
}
