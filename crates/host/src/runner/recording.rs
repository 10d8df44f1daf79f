//! One shard's part in operators' recordings.

use std::sync::Arc;

use bytes::Bytes;
use cellmesh_mesh::{
    feeds::{Feeds, OpenFeeds},
    random_id,
};
use cellmesh_proto::{
    Micros, ShardId,
    recording::{Entry, Opening, Step, entry::Body},
};
use tokio::sync::watch;

/// A recording wishes for the first cell of a space, or with `None` for all shards.
pub(crate) type Recordings = Feeds<Option<ShardId>, Entry>;

pub(super) struct Recorder {
    all: watch::Receiver<OpenFeeds<Option<ShardId>, Entry>>,
    joined: OpenFeeds<Option<ShardId>, Entry>,
    /// A further cell learns its first cell only from its first steps.
    first_cell: ShardId,
    run: u64,
}

impl Recorder {
    pub(super) fn new(recordings: &Recordings, shard: ShardId) -> Self {
        Self {
            all: recordings.watch(),
            joined: Vec::new(),
            first_cell: shard,
            run: 0,
        }
    }

    pub(super) fn is_on(&self) -> bool {
        !self.joined.is_empty()
    }

    pub(super) fn set_first_cell(&mut self, first_cell: ShardId) {
        self.first_cell = first_cell;
    }

    /// Returns when a recording begins or ends.
    pub(super) async fn changed(&mut self) {
        let _ = self.all.changed().await;
    }

    /// Joins and leaves recordings. Says whether one is new, and so needs an opening.
    pub(super) fn update(&mut self) -> bool {
        let all = self.all.borrow();
        let wanted = all
            .iter()
            .filter(|feed| feed.wish.is_none_or(|space| space == self.first_cell));
        let before = std::mem::replace(&mut self.joined, wanted.cloned().collect());
        let is_new = |feed| !before.iter().any(|known| Arc::ptr_eq(known, feed));
        self.joined.iter().any(is_new)
    }

    pub(super) fn note_opening(&mut self, now: Micros, seed: Bytes, records: Bytes) {
        if self.is_on() {
            self.run = random_id();
            let run = self.run;
            self.send(now, Body::Opening(Opening { run, seed, records }));
        }
    }

    pub(super) fn note_step(&self, now: Micros, inputs: Bytes, digest: Bytes) {
        let step = Step {
            run: self.run,
            inputs,
            digest,
        };
        self.send(now, Body::Step(step));
    }

    fn send(&self, now: Micros, body: Body) {
        for feed in &self.joined {
            let body = Some(body.clone());
            feed.send(Entry { now, body });
        }
    }
}
