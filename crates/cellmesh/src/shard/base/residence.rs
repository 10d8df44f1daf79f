//! Which base parts run, and which are in memory.
//!
//! | A base part is | Until | And then it is |
//! |---|---|---|
//! | Awake | Nothing has needed it for a while, or its player logs out | Dormant |
//! | Dormant | SQL has it, and it waits for nothing | Unloaded |
//! | Unloaded | Mail comes for it | Loading, and then dormant |
//! | Dormant | A handler is to run | Awake |
//!
//! Game code sees only the sleep and the waking, whose times do not depend on storage.

use cellmesh_proto::{
    Micros,
    client::Close,
    shard::{Id, Load, Part, Records, Residence, Role, request},
};

use super::{OfflinePart, cell_part, state::Activity};
use crate::{
    hooks::{Loaded, Ready},
    shard::{
        Shard,
        domain::{Address, Continuity, Hop, NO_TRACE, Trace, Version, required},
        entities::{Entity, EntityRef},
        execution,
        mail::{self, Incoming},
        storage::{self, SavedPart, UnknownPart, Unreadable},
        world::World,
    },
};

/// Messages that wait for one entity to load, at most. Their senders repeat the rest.
const HELD_MESSAGES_MAX: usize = 64;
/// Entities that load at once, at most.
const LOADS_MAX: usize = 1024;

/// Puts off the sleep of a base part that is awake.
pub(crate) fn keep_awake(world: &mut World, id: Id) {
    if world
        .entities
        .of(id)
        .base
        .as_ref()
        .is_some_and(|base| !base.is_dormant())
    {
        set_awake(world, id);
    }
}

fn set_awake(world: &mut World, id: Id) {
    let until = world.now.saturating_add(world.blueprint.sleep_after);
    world.entities.change(id).base_mut().activity = Activity::Awake { until };
}

/// Wakes a part if it is dormant.
pub(crate) fn wake(shard: &mut Shard, id: Id, trace: &Trace) {
    let entity = shard.world.entities.of(id);
    if entity.is_dormant() && entity.is_present() {
        set_awake(&mut shard.world, id);
        let _ = execution::run_hook(shard, id, &Loaded {}, trace);
        let _ = execution::run_hook(shard, id, &Ready { first: false }, trace);
    }
}

pub(super) fn sleep(shard: &mut Shard, id: Id) {
    let entity = shard.world.entities.of(id);
    if shard.world.blueprint.kinds[entity.kind()].is_service || !entity.is_present() {
        return;
    }
    shard.world.entities.keep_only_persisted(id);
    let base = shard.world.entities.change(id).base_mut();
    base.activity = Activity::Dormant;
    base.watching.clear();
    execution::cancel_timers(shard, id);
    mail::end_relations(shard, id, |relation| relation.role == Role::Publisher);
}

/// When a base part goes to sleep. `None` if it sleeps already, or if something needs it.
pub(super) fn sleeps_at(entity: &Entity) -> Option<Micros> {
    let base = entity.base.as_ref()?;
    let Activity::Awake { until } = base.activity else {
        return None;
    };
    let is_needed = entity.control.is_some() || base.entry.is_some() || !base.watchers.is_empty();
    (!is_needed && !entity.timers.iter().any(|timer| timer.keeps_awake())).then_some(until)
}

/// Whether a part has nothing to do until mail comes. A recovery then leaves it in storage.
pub(crate) fn can_unload(shard: &Shard, entity: EntityRef<'_>) -> bool {
    entity.is_dormant()
        && !entity.is_leaving()
        && entity.timers.is_empty()
        && entity.base().watchers.is_empty()
        && !shard.mail.directory.contains(entity.id())
        && !shard.mail.is_sending(Address::base(entity.id()))
}

/// Puts those of these entities that are idle to sleep, and unloads what SQL has.
pub(crate) fn sleep_and_unload(shard: &mut Shard, ids: &[Id]) {
    let stored_version = shard.storage.stored_version();
    for &id in ids {
        if sleeps_at(&shard.world.entities.of(id)).is_some_and(|at| at <= shard.world.now) {
            sleep(shard, id);
        }
        let entity = shard.world.entities.of(id);
        if entity.changed_version() <= stored_version && can_unload(shard, entity) {
            execution::take_out(shard, id);
            shard.mail.take_streams(Address::base(id));
        }
    }

    let base = shard.role.base_mut();
    base.offline_parts.retain(|id, part| {
        part.changed_version > stored_version
            || shard.world.entities.contains(*id)
            || base.loading.contains_key(id)
    });
}

/// Loads the entity that a message is for, and keeps the message meanwhile.
pub(crate) fn load_for(shard: &mut Shard, incoming: Incoming) {
    let id = incoming.destination().id;
    if shard.role.base_mut().loading.len() < LOADS_MAX {
        start_loading(shard, id, incoming.trace());
    }
    if let Some(held) = shard.role.base_mut().loading.get_mut(&id)
        && held.len() < HELD_MESSAGES_MAX
    {
        held.push(incoming);
    }
}

pub(super) fn start_loading(shard: &mut Shard, id: Id, trace: &Trace) {
    shard.role.base_mut().loading.entry(id).or_insert_with(|| {
        shard
            .out
            .request(id, None, trace, request::Body::Load(Load {}));
        Vec::new()
    });
}

pub(crate) fn take_loaded(shard: &mut Shard, id: Id, records: Records) {
    let Some(held) = shard.role.base_mut().loading.remove(&id) else {
        return;
    };
    let admitted = admit(shard, id, records);
    if let Err(error) = &admitted {
        shard.out.log_error(
            Some(id),
            &NO_TRACE,
            format!("a stored entity cannot be loaded: {error}"),
        );
    }

    for incoming in held {
        if shard.world.entities.contains(id) {
            mail::take_incoming(shard, incoming);
        } else if admitted.is_ok() {
            // Storage has no such entity. Routing would only ask it again.
            mail::accept(shard, incoming);
        } else if let Incoming::Envelope(envelope) = incoming
            && envelope.from.part == Part::Client
        {
            // An unreadable entity stays in storage as it is, and is never made anew.
            shard.out.kick(
                envelope.stream,
                Close::new("unavailable", "the player's record cannot be loaded"),
            );
        }
    }
}

fn admit(shard: &mut Shard, id: Id, loaded: Records) -> Result<(), Unreadable> {
    let mut base_part = None;
    for record in loaded.records {
        let address: Address = required(record.address, "a record's address")?;
        let hop = Hop(record.hop);
        let residence = record.residence();
        let is_gone = residence == Residence::Gone;
        let saved = if is_gone {
            SavedPart::default()
        } else {
            storage::decode_part(&record.data)?
        };
        let changed_version = Version::default();

        if saved.has_unknown_kind(&shard.world.blueprint) {
            shard.storage.keep_unknown_kind(
                address,
                UnknownPart {
                    hop,
                    residence,
                    saved,
                    changed_version,
                },
            );
        } else if address.part == Part::Base {
            base_part = (!is_gone).then_some(saved);
        } else if !cell_part::has_cell_part_at_home(shard, id) && !shard.mail.directory.contains(id)
        {
            // Otherwise, what this shard knows of the cell part is newer than what SQL has.
            shard.role.base_mut().offline_parts.insert(
                id,
                OfflinePart {
                    hop,
                    saved,
                    changed_version,
                },
            );
        }
    }
    match base_part {
        Some(saved) => storage::restore_base_part(shard, id, saved, Continuity::RolledBack),
        None => Ok(()),
    }
}
