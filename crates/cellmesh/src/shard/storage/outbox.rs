//! The rows of durable calls.
//!
//! Each row names one shard as its *holder*, and only that shard acts on it: it runs the call,
//! passes it on, sends it back or deletes it. What the shard does to the row is saved in one
//! transaction with what the handler did, under the shard's fence. A crash thus keeps both or
//! neither, and the call takes effect once.
//!
//! Invariant: a change stays in the outbox until SQL has it *and* no fetch is under way, since that
//! fetch could still show the row as it was. A row that has a change here is never acted on again.

use std::collections::BTreeMap;

use bytes::Bytes;
use cellmesh_proto::{
    ShardId,
    shard::{self as wire, CallChange, Fetch, Fetched, Id, request, stored::Body},
};

use super::{DurableCall, Unreadable, commits, records};
use crate::shard::{
    Shard,
    domain::{Malformed, NO_TRACE, Version, required},
    mail::{self, Incoming},
};

#[derive(Default)]
pub(super) struct Outbox {
    changes: BTreeMap<Id, CallChange>,
    fetch: FetchState,
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
enum FetchState {
    #[default]
    Idle,
    UnderWay,
    /// Rows may wait that the fetch under way does not show.
    UnderWayAndStale,
    Due,
}

impl Outbox {
    pub(super) fn len(&self) -> usize {
        self.changes.len()
    }

    pub(super) fn changes(&self) -> impl Iterator<Item = &CallChange> {
        self.changes.values()
    }

    pub(super) fn get(&self, row: Id) -> Option<&CallChange> {
        self.changes.get(&row)
    }

    pub(super) fn restore(&mut self, changes: Vec<CallChange>) -> Result<(), Malformed> {
        for change in changes {
            // Copied, so that no change keeps a whole snapshot alive.
            let data = Bytes::copy_from_slice(&change.data);
            self.changes.insert(
                required(change.id, "a row's id")?,
                CallChange { data, ..change },
            );
        }
        Ok(())
    }

    fn is_fetching(&self) -> bool {
        matches!(
            self.fetch,
            FetchState::UnderWay | FetchState::UnderWayAndStale
        )
    }
}

/// Gives a row to the home of the part that it is for.
pub(crate) fn file_at_home(shard: &mut Shard, call: DurableCall) {
    let holder = shard
        .mail
        .instances
        .home_of(&shard.world, call.destination().id);
    let sender = shard.mail.instances.home_of(&shard.world, call.from.id);
    let is_for_outside = call.is_for_outside();
    let change = put(shard, call, holder);
    if is_for_outside {
        change.answer_holder = Some(sender.0);
    }
    commits::save_soon(shard);
}

/// Gives a row to a shard.
pub(crate) fn pass_on(shard: &mut Shard, call: DurableCall, holder: ShardId) {
    put(shard, call, holder);
    commits::save_soon(shard);
}

pub(super) fn delete(shard: &mut Shard, call: &DurableCall) {
    shard.storage.budget.charge_row(call.size(), false);
    change(shard, call.id, None, Bytes::new());
    commits::save_soon(shard);
}

/// Writes a row with whatever save comes next.
pub(super) fn put(shard: &mut Shard, call: DurableCall, holder: ShardId) -> &mut CallChange {
    shard
        .storage
        .budget
        .charge_row(call.size(), call.is_for_outside());
    change(
        shard,
        call.id,
        Some(holder),
        wire::DurableCall::from(call).into_row(),
    )
}

/// Without a holder, the row is deleted.
pub(super) fn change(
    shard: &mut Shard,
    row: Id,
    holder: Option<ShardId>,
    data: Bytes,
) -> &mut CallChange {
    shard.world.mark_changed();
    let change = CallChange {
        id: Some(row),
        version: shard.world.version().0,
        holder: holder.map(|holder| holder.0),
        data,
        ..CallChange::default()
    };
    shard
        .storage
        .outbox
        .changes
        .entry(row)
        .insert_entry(change)
        .into_mut()
}

/// Tells the holders of the rows that SQL now has. If that is lost, their hosts find the rows a
/// little later.
pub(super) fn announce_stored(shard: &mut Shard) {
    let stored_version = shard.storage.stored_version;
    let outbox = &mut shard.storage.outbox;
    if outbox.is_fetching() {
        return;
    }

    for (_, change) in outbox
        .changes
        .extract_if(.., |_, change| Version(change.version) <= stored_version)
    {
        let Some(holder) = change.answer_holder.or(change.holder).map(ShardId) else {
            continue;
        };
        if change.due > shard.world.utc() || holder == ShardId::OUTSIDE {
            continue;
        }
        if holder == shard.world.shard {
            outbox.fetch = FetchState::Due;
        } else {
            shard.out.mail_for(holder).calls_wait = true;
        }
    }
    if outbox.fetch == FetchState::Due {
        fetch_calls(shard);
    }
}

/// Asks SQL for the rows that this shard holds.
pub(crate) fn fetch_calls(shard: &mut Shard) {
    if shard.storage.outbox.is_fetching() {
        shard.storage.outbox.fetch = FetchState::UnderWayAndStale;
    } else {
        shard.storage.outbox.fetch = FetchState::UnderWay;
        request_page(shard, None);
    }
}

fn request_page(shard: &mut Shard, after: Option<Id>) {
    shard.out.request(
        shard.world.own_id(),
        None,
        &NO_TRACE,
        request::Body::Fetch(Fetch { after }),
    );
}

pub(crate) fn take_fetched(shard: &mut Shard, Fetched { calls, last }: Fetched) {
    for data in calls {
        match read_row(&data) {
            Ok(call) if shard.storage.outbox.get(call.id).is_some() => {}
            Ok(call) => mail::take_incoming(shard, Incoming::Durable(Box::new(call))),
            Err(error) => shard.out.log_error(
                None,
                &NO_TRACE,
                format!("a durable call stays in storage: {error}"),
            ),
        }
    }

    let has_more = last.is_some() && !shard.storage.is_backlogged();
    let outbox = &mut shard.storage.outbox;
    let is_stale = matches!(outbox.fetch, FetchState::UnderWayAndStale | FetchState::Due);
    outbox.fetch = match (has_more, is_stale) {
        (true, true) => FetchState::UnderWayAndStale,
        (true, false) => FetchState::UnderWay,
        (false, true) => FetchState::Due,
        (false, false) => FetchState::Idle,
    };
    if has_more {
        request_page(shard, last);
    }
}

fn read_row(data: &[u8]) -> Result<DurableCall, Unreadable> {
    match records::decode(data)?.body {
        Some(Body::Call(call)) => Ok((*call).try_into()?),
        _ => Err(Unreadable::Misplaced),
    }
}
