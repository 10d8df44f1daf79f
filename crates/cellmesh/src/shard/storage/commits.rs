//! Commits, and the messages that wait for them.

use cellmesh_proto::shard::{self as wire, shard_state::HeldMessage};

use super::{Storage, journal, outbox};
use crate::shard::{
    Shard,
    domain::{Address, Malformed, Trace, Version, required},
    mail::{self, Message, Payload},
};

/// Messages and durable calls that may wait for SQL before calls that commit are refused.
const BACKLOG_MAX: usize = 16_384;

/// A message that is sent when SQL has a version.
pub(super) struct Held {
    pub(super) version: Version,
    pub(super) message: Message,
}

impl Storage {
    pub(crate) fn hold(&mut self, version: Version, message: Message) {
        debug_assert!(
            self.held.back().is_none_or(|last| last.version <= version),
            "held messages are out of order"
        );
        self.held.push_back(Held { version, message });
    }

    /// How many messages and rows wait for SQL.
    pub(crate) fn backlog(&self) -> usize {
        self.held.len() + self.outbox.len()
    }

    pub(crate) fn is_backlogged(&self) -> bool {
        self.backlog() >= BACKLOG_MAX
    }
}

/// Has this step saved to SQL at once. Nothing waits for that.
pub(crate) fn save_soon(shard: &mut Shard) {
    shard.storage.last_commit = shard.world.version();
    shard.world.mark_changed();
}

/// As [`save_soon`], for a function whose reply must wait for the save.
pub(crate) fn commit(shard: &mut Shard) {
    shard.storage.commit_count += 1;
    save_soon(shard);
}

pub(crate) fn send_after_commit(
    shard: &mut Shard,
    from: Address,
    to: Address,
    payload: Payload,
    trace: &Trace,
) {
    shard.storage.budget.charge_message(payload.size());
    let message = Message {
        from,
        to,
        payload,
        trace: trace.clone(),
    };
    match shard.handoffs.deferred_for(from.id) {
        Some(deferred) => deferred.held.push(message),
        None => shard.storage.hold(shard.world.version(), message),
    }
    commit(shard);
}

/// Sends what has waited for the versions that SQL now has.
pub(crate) fn release_committed(shard: &mut Shard) {
    let stored_version = shard.storage.stored_version;
    while let Some(Held { message, .. }) = shard
        .storage
        .held
        .pop_front_if(|held| held.version <= stored_version)
    {
        // A part that has left has taken its streams with it.
        let from = if shard.world.resident(message.from).is_some() {
            message.from
        } else {
            shard.world.stand_in()
        };
        mail::send(shard, from, message.to, message.payload, &message.trace);
        shard.world.mark_changed();
    }

    outbox::announce_stored(shard);
    if shard.storage.is_journal_full {
        journal::weigh(&mut shard.storage);
    }
}

pub(crate) fn save_held(version: Version, message: &Message) -> HeldMessage {
    HeldMessage {
        version: version.0,
        from: Some(message.from.into()),
        to: Some(message.to.into()),
        payload: Some(message.payload.clone().into_wire(&message.trace)),
    }
}

pub(crate) fn restore_held(held: HeldMessage) -> Result<Message, Malformed> {
    let payload: wire::Payload = required(held.payload, "a held message's payload")?;
    Ok(Message {
        from: required(held.from, "a held message's sender")?,
        to: required(held.to, "a held message's receiver")?,
        payload: required(payload.body, "a payload's body")?,
        trace: payload.trace,
    })
}
