//! External requests: what a game asks of storage and of the outside world.
//!
//! One that is asked is a wait, and one that is durable is a row for [no shard](ShardId::OUTSIDE). Scores and events
//! gather in a journal, which becomes one such row each second, or with a commit.

use bytes::Bytes;
use cellmesh_proto::{
    ShardId,
    shard::{
        DurableCall, ExternalRequest, ExternalResult, Id,
        external_request::{Body, Forget, Journal, Visit},
    },
};
use prost::Message;

use super::{Shard, limits::WAITING_BYTES_MAX};
use crate::outside;

const JOURNAL_MAX: usize = 1024;

impl Shard {
    pub(super) fn take_external_result(
        &mut self,
        id: Id,
        ticket: Id,
        external_result: ExternalResult,
        trace: &Bytes,
    ) {
        let is_present = self.world.is_present(self.address(id));
        if let Some(wait) = is_present.then(|| self.take_timer(id, ticket)).flatten() {
            let result = outside::reply(&wait.external_request, external_result);
            self.settle(id, wait, result, trace);
        }
    }

    /// SQL takes the external requests of one step in the order of their ids.
    pub(super) fn file_unanswered(&mut self, order: Id, external_request: &ExternalRequest) {
        let row = DurableCall {
            id: Some(order),
            external_request: external_request.encode_to_vec().into(),
            ..DurableCall::default()
        };
        self.change_row(row, Some(ShardId::OUTSIDE));
    }

    pub(super) fn add_to_journal(&mut self, external_request: ExternalRequest) {
        self.backlog.add_journal_entry(&external_request);
        self.journal.push(external_request);
        self.changed_version = self.version;
        if self.journal.len() >= JOURNAL_MAX {
            self.file_journal();
        }
    }

    pub(super) fn file_journal(&mut self) {
        let external_requests = std::mem::take(&mut self.journal);
        if !external_requests.is_empty() {
            let order = self.mint.id();
            self.file_unanswered(
                order,
                &ExternalRequest {
                    body: Some(Body::Journal(Journal { external_requests })),
                    ..ExternalRequest::default()
                },
            );
            self.weigh_journal();
        }
    }

    pub(super) fn weigh_journal(&mut self) {
        let waiting: usize = self.durable.changes().map(|change| change.data.len()).sum();
        self.world.is_journal_full = waiting > WAITING_BYTES_MAX;
    }

    /// Counts an account as active today.
    pub(super) fn note_visit(&mut self, account: Id) {
        let body = Some(Body::Visit(Visit {}));
        self.add_to_journal(ExternalRequest {
            entity: Some(account),
            account: Some(account),
            at: self.world.utc(),
            body,
        });
    }

    /// Ends a destroyed entity's claims, scores and durable timers, before a namesake can have any.
    pub(super) fn forget(&mut self, id: Id) {
        self.file_journal();
        let order = self.mint.id();
        self.file_unanswered(
            order,
            &ExternalRequest {
                entity: Some(id),
                body: Some(Body::Forget(Forget {})),
                ..ExternalRequest::default()
            },
        );
    }
}
