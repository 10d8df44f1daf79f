//! Commits, and what waits for them.
//!
//! Every save holds all that has changed up to one version, so a commit is a save that is made at once.

use std::collections::VecDeque;

use bytes::Bytes;
use cellmesh_proto::shard::{Address, Asker, Id, Payload, payload, shard_state::HeldMessage};

use super::{Shard, calls::response_of};
use crate::Refusal;

/// Notes and durable calls that may wait for SQL before calls that commit are refused.
const BACKLOG_MAX: usize = 16_384;

#[derive(Default)]
pub(super) struct Commits {
    /// The last version that must not wait for the write-behind, and the last that SQL has.
    pub(super) version: u64,
    pub(super) stored_version: u64,
    /// Rises with each commit that a function makes.
    pub(super) count: u64,
    pub(super) held: VecDeque<HeldMessage>,
}

impl Shard {
    /// Has this step saved to SQL at once. Nothing waits for that.
    pub(super) fn save_soon(&mut self) {
        (self.commits.version, self.changed_version) = (self.version, self.version);
    }

    pub(super) fn commit(&mut self) {
        self.commits.count += 1;
        self.save_soon();
        self.weigh_backlog();
    }

    pub(super) fn send_after_commit(
        &mut self,
        from: Address,
        to: Address,
        body: payload::Body,
        trace: &Bytes,
    ) {
        let payload = Payload {
            trace: trace.clone(),
            body: Some(body),
        };
        self.backlog.add_note(&payload);
        let held = HeldMessage {
            version: self.version,
            from: Some(from),
            to: Some(to),
            payload: Some(payload),
        };
        match self.handoffs.unclaimed_mut(from.id()) {
            Some(arrival) => arrival.held.push(held),
            None => self.commits.held.push_back(held),
        }
        self.commit();
    }

    pub(super) fn respond_after_commit(
        &mut self,
        id: Id,
        asker: Asker,
        result: Result<Bytes, Refusal>,
        trace: &Bytes,
    ) {
        let response = payload::Body::Response(response_of(Some(asker), result));
        self.send_after_commit(
            self.address(id),
            asker.part.unwrap_or_default(),
            response,
            trace,
        );
    }

    /// Sends what has waited for the versions that SQL now has.
    pub(super) fn release_committed(&mut self) {
        let stored_version = self.commits.stored_version;
        while let Some(held) = self
            .commits
            .held
            .pop_front_if(|held| held.version <= stored_version)
        {
            let HeldMessage {
                from: Some(from),
                to: Some(to),
                payload:
                    Some(Payload {
                        trace,
                        body: Some(body),
                    }),
                ..
            } = held
            else {
                continue;
            };
            // A part that has left has taken its streams with it.
            let from = if self.world.resident(from).is_some() {
                from
            } else {
                self.bouncer()
            };
            self.send(from, to, body, &trace);
            self.changed_version = self.version;
        }
        self.announce_filed();
        if self.world.is_journal_full {
            self.weigh_journal();
        }
        self.weigh_backlog();
    }

    pub(super) fn awaits_sql(&self) -> bool {
        self.commits.held.len() + self.durable.changes().len() > 0
    }

    fn weigh_backlog(&mut self) {
        self.world.is_backlogged =
            self.commits.held.len() + self.durable.changes().len() >= BACKLOG_MAX;
    }
}
