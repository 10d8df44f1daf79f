//! What must outlive the shard's pod.
//!
//! Every save holds all that has changed up to one version. A *commit* is therefore just a save that
//! is made at once, and whatever must wait for it waits until SQL has that version.
//!
//! | File | Has |
//! |---|---|
//! | [`commits`] | Commits, and the messages that wait for them |
//! | [`durable_call`] | What a row in SQL can carry. A durable request that a shard carries out is a [`DurableKind`]; one for persistence is `External` |
//! | [`outbox`] | What this shard has done to rows, and fetching those that it holds |
//! | [`durable`], [`outcomes`] | A durable call's way there, and its way back |
//! | [`journal`] | Requests that get no answer |
//! | [`budget`] | How much each sender may have waiting |
//! | [`part`] | One part of an entity, as its record has it |
//! | [`records`], [`restore`] | The shard as records, and from them |
//! | [`delta`] | A snapshot that builds on an earlier one |
//! | [`projection`] | What SQL shows of an entity to queries |

mod budget;
mod commits;
mod delta;
mod durable;
mod durable_call;
mod journal;
mod outbox;
mod outcomes;
mod part;
mod projection;
mod records;
mod restore;

use std::{
    collections::{BTreeMap, VecDeque},
    sync::atomic::{AtomicU64, Ordering},
};

use cellmesh_proto::shard::{ExternalRequest, Id, Part, Residence};

pub(crate) use self::{
    budget::{is_over_budget, on_account_of},
    commits::{commit, release_committed, restore_held, save_held, save_soon, send_after_commit},
    durable::{cancel_durable_timer, send_durably, start_durable_timer, take_durable},
    durable_call::{DurableCall, DurableKind},
    journal::{add_to_journal, file_journal, file_unanswered, forget_destroyed, record_visit},
    outbox::{fetch_calls, file_at_home, pass_on, take_fetched},
    outcomes::release_parked_outcomes,
    part::{Decoded, Detail, SavedPart},
    records::{Extent, Unreadable, decode_part, encode_part, first_records, records},
    restore::{open, restore_base_part},
};
use super::{
    Shard, base,
    domain::{Address, Hop, Version},
};

#[derive(Default)]
pub(crate) struct Storage {
    /// The last version that must not wait for the write-behind.
    last_commit: Version,
    /// The last version that SQL has.
    stored_version: Version,
    /// The last version whose records the host has taken. It takes them through a shared reference.
    recorded_version: AtomicU64,
    /// Rises with each commit that a function makes.
    commit_count: u64,
    /// The messages that wait for SQL, the oldest first.
    held: VecDeque<commits::Held>,
    outbox: outbox::Outbox,
    /// Scores and analytics events that are in no row yet.
    journal: Vec<ExternalRequest>,
    /// So many bytes wait for SQL that no event can be recorded.
    is_journal_full: bool,
    budget: budget::Budget,
    /// Destroyed parts, until SQL has heard of their end.
    tombstones: BTreeMap<Address, Tombstone>,
    /// Parts of a kind that this version of the game lacks. They count as not existing, and run
    /// again when the kind is back.
    unknown_kinds: BTreeMap<Address, UnknownPart>,
}

struct Tombstone {
    hop: Hop,
    version: Version,
}

pub(crate) struct UnknownPart {
    pub(crate) hop: Hop,
    pub(crate) residence: Residence,
    pub(crate) saved: SavedPart,
    pub(crate) changed_version: Version,
}

impl Storage {
    pub(crate) fn begin_step(&mut self, stored_version: Version) {
        self.stored_version = stored_version;
        self.budget.release(stored_version);
    }

    pub(crate) fn last_commit(&self) -> Version {
        self.last_commit
    }

    pub(crate) fn stored_version(&self) -> Version {
        self.stored_version
    }

    /// Whether a save or a snapshot may have what was done in a version.
    pub(crate) fn has_recorded(&self, version: Version) -> bool {
        version.0 <= self.recorded_version.load(Ordering::Relaxed)
    }

    pub(crate) fn commit_count(&self) -> u64 {
        self.commit_count
    }

    /// The outbox has one change for each row, and only SQL knows which entity owns a timer. A
    /// second entity's cancellation therefore has no place until the first is stored.
    pub(crate) fn is_cancelled_by_another(&self, timer: Id, entity: Id) -> bool {
        self.outbox.get(timer).is_some_and(|change| {
            let is_pending =
                change.holder.is_none() && Version(change.version) > self.stored_version;
            is_pending && change.timer_of.is_some_and(|other| other != entity)
        })
    }

    pub(crate) fn is_journal_full(&self) -> bool {
        self.is_journal_full
    }

    /// Whether it has nothing that upkeep would file or forget.
    pub(crate) fn is_empty(&self) -> bool {
        self.journal.is_empty() && self.tombstones.is_empty() && self.unknown_kinds.is_empty()
    }

    pub(crate) fn has_tombstone(&self, part: Address) -> bool {
        self.tombstones.contains_key(&part)
    }

    /// Returns the hop that the part had.
    pub(crate) fn remove_tombstone(&mut self, part: Address) -> Option<Hop> {
        self.tombstones.remove(&part).map(|tombstone| tombstone.hop)
    }

    pub(crate) fn has_unknown_kind(&self, part: Address) -> bool {
        self.unknown_kinds.contains_key(&part)
    }

    pub(crate) fn keep_unknown_kind(&mut self, address: Address, part: UnknownPart) {
        self.unknown_kinds.insert(address, part);
    }

    /// Lets go of what was kept only until SQL had it.
    pub(crate) fn forget_stored(&mut self) {
        let stored = self.stored_version;
        self.tombstones
            .retain(|_, tombstone| tombstone.version > stored);
        self.unknown_kinds
            .retain(|_, part| part.changed_version > stored || part.residence == Residence::Live);
    }
}

/// Notes that a part has been destroyed. A base part takes its offline cell part with it.
pub(crate) fn add_tombstone(shard: &mut Shard, part: Address, hop: Hop) {
    add_tombstone_at(shard, part, hop, shard.world.version());
    shard.world.mark_changed();
}

fn add_tombstone_at(shard: &mut Shard, part: Address, hop: Hop, version: Version) {
    shard
        .storage
        .tombstones
        .insert(part, Tombstone { hop, version });
    if let Some(hop) = base::drop_offline_part(&mut shard.role, part.id) {
        shard.storage.tombstones.insert(
            Address::new(part.id, Part::Cell),
            Tombstone { hop, version },
        );
    }
}
