//! External requests that get no answer. Each is a row for [no shard](ShardId::OUTSIDE).
//!
//! Scores and analytics events are many and small. They gather in a journal, which becomes one row
//! each second, or with a commit.

use cellmesh_proto::{
    ShardId,
    shard::{
        self as wire, ExternalRequest, Id,
        external_request::{Body, Forget, Journal, Visit},
    },
};
use prost::Message;

use super::{Storage, outbox};
use crate::shard::{Shard, execution::WAITING_BYTES_MAX};

const JOURNAL_MAX: usize = 1024;

/// SQL takes the requests of one step in the order of their ids.
pub(crate) fn file_unanswered(shard: &mut Shard, order: Id, request: &ExternalRequest) {
    let row = wire::DurableCall {
        id: Some(order),
        external_request: request.encode_to_vec().into(),
        ..Default::default()
    };
    shard
        .storage
        .budget
        .charge_row(row.external_request.len(), true);
    outbox::change(shard, order, Some(ShardId::OUTSIDE), row.into_row());
}

pub(crate) fn add_to_journal(shard: &mut Shard, request: ExternalRequest) {
    shard.storage.budget.charge_message(request.encoded_len());
    shard.storage.journal.push(request);
    shard.world.mark_changed();
    if shard.storage.journal.len() >= JOURNAL_MAX {
        file_journal(shard);
    }
}

pub(crate) fn file_journal(shard: &mut Shard) {
    if shard.storage.journal.is_empty() {
        return;
    }
    let journal = Journal {
        external_requests: std::mem::take(&mut shard.storage.journal),
    };
    let order = shard.world.ids.id();
    file_unanswered(
        shard,
        order,
        &ExternalRequest {
            body: Some(Body::Journal(journal)),
            ..ExternalRequest::default()
        },
    );
    weigh(&mut shard.storage);
}

pub(super) fn weigh(storage: &mut Storage) {
    let waiting: usize = storage
        .outbox
        .changes()
        .map(|change| change.data.len())
        .sum();
    storage.is_journal_full = waiting > WAITING_BYTES_MAX;
}

/// Counts an account as active today.
pub(crate) fn record_visit(shard: &mut Shard, account: Id) {
    let visit = ExternalRequest {
        entity: Some(account),
        account: Some(account),
        at: shard.world.utc(),
        body: Some(Body::Visit(Visit {})),
    };
    add_to_journal(shard, visit);
}

/// Ends a destroyed entity's claims, scores and durable timers, before a namesake can have any.
pub(crate) fn forget_destroyed(shard: &mut Shard, id: Id) {
    // Its last scores must come before they are forgotten.
    file_journal(shard);
    let order = shard.world.ids.id();
    let forget = ExternalRequest {
        entity: Some(id),
        body: Some(Body::Forget(Forget {})),
        ..ExternalRequest::default()
    };
    file_unanswered(shard, order, &forget);
}
