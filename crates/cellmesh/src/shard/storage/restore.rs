//! A shard from its records. One way serves a new shard, a recovery, a move and a reload.

use std::sync::Arc;

use cellmesh_proto::{
    ShardId,
    shard::{
        self as wire, Id, Part, Record, Records, Residence, Seed, ShardState, Stored, stored::Body,
    },
};

use super::{
    Decoded, SavedPart, Storage, UnknownPart, Unreadable, add_tombstone_at, commits, delta, records,
};
use crate::{
    blueprint::Blueprint,
    ids::Side,
    shard::{
        Role, Shard,
        base::Base,
        cell::{self, Cell},
        domain::{Address, Continuity, Generation, Hop, Malformed, NO_TRACE, Version, required},
        entities::{Entities, Resources, decode_rows},
        execution::{self, Execution},
        ground::Ground,
        handoff, mail,
        step::Schedule,
        threads,
        world::{IdGenerator, World},
    },
};

/// As much of a record as can be read without the shard, and so on any thread.
struct ReadRecord {
    address: Address,
    hop: Hop,
    residence: Residence,
    changed_version: Version,
    content: Content,
}

#[expect(clippy::large_enum_variant, reason = "nearly all records are parts")]
enum Content {
    Gone,
    /// A cell reads the components too. A failure waits until the entity must run, since its kind
    /// may just be unknown.
    Part(SavedPart, Option<Decoded>),
    Departure(wire::Departure),
}

impl ReadRecord {
    fn new(record: &Record, blueprint: &Blueprint, side: Side) -> Result<Self, Unreadable> {
        let Stored {
            body,
            changed_version,
            ..
        } = records::decode(&record.data)?;
        let content = match body {
            _ if record.residence() == Residence::Gone => Content::Gone,
            Some(Body::Entity(state)) => {
                let part = SavedPart::try_from(state)?;
                let decoded = match side {
                    Side::Cell => part.decode(blueprint, side).ok(),
                    Side::Base => None,
                };
                Content::Part(part, decoded)
            }
            Some(Body::Departure(frozen)) => Content::Departure(frozen),
            Some(Body::Shard(_) | Body::Call(_)) | None => return Err(Unreadable::Misplaced),
        };
        Ok(Self {
            address: required(record.address, "a record's address")?,
            hop: Hop(record.hop),
            residence: record.residence(),
            changed_version: Version(changed_version),
            content,
        })
    }
}

/// `copy` is the shard that a [delta] builds on, and is left empty.
pub(crate) fn open(
    blueprint: Arc<Blueprint>,
    seed: Seed,
    stored: Records,
    copy: Option<&mut Shard>,
) -> Result<Shard, Unreadable> {
    threads::limit(seed.cpus);
    let part_of = |record: &Record| record.address.map(|address| address.part());
    let (own, mut others): (Vec<_>, Vec<_>) = stored
        .records
        .iter()
        .partition(|record| part_of(record) == Some(Part::Shard));
    let (state, last_change) = match own
        .first()
        .map(|record| records::decode(&record.data))
        .transpose()?
    {
        Some(Stored {
            body: Some(Body::Shard(state)),
            changed_version,
            ..
        }) => (*state, Version(changed_version)),
        Some(_) => return Err(Unreadable::Misplaced),
        None => (ShardState::default(), Version::default()),
    };
    let continuity = if state.generation == seed.generation {
        Continuity::Exact
    } else {
        Continuity::RolledBack
    };
    let version = Version(state.version);

    // What is restored or made here counts as the work of the next step.
    let mut shard = empty_shard(blueprint, seed, &state, version.next(), continuity);
    if let Some(rows) = &stored.rows {
        let copy = copy.ok_or(Malformed("the snapshot that it builds on"))?;
        delta::take_over_unchanged(&mut shard, copy, &stored, rows)?;
    }
    restore_own(&mut shard, state, continuity)?;
    shard.storage.outbox.restore(stored.calls)?;

    // A cell part that has come home must find its base part there.
    others.sort_by_key(|record| part_of(record) != Some(Part::Base));
    let blueprint = Arc::clone(&shard.world.blueprint);
    let side = shard.world.side();
    threads::map_in_order(
        &others,
        |record| ReadRecord::new(record, &blueprint, side),
        |record| restore_record(&mut shard, record?, continuity),
    )?;

    // A building of a kind that this version lacks keeps its tiles for the version that has it.
    for part in shard.storage.unknown_kinds.values() {
        shard.world.ground.set_built(&part.saved.footprint, true);
    }
    if let Some(rows) = &stored.rows {
        shard
            .world
            .entities
            .sort_rows(decode_rows(rows).map(|row| row.id));
    }

    // A recovery saves all that it has read, which may be idle by now. A base shard also saves
    // itself, since the crash may have lost the save which said that a reprojection is complete.
    let must_save = !others.is_empty() || side == Side::Base && version > Version::default();
    let last_change = if continuity == Continuity::RolledBack && must_save {
        version.next()
    } else {
        last_change
    };
    shard
        .world
        .entities
        .restore_versions(version.next(), last_change);
    execution::create_permanent_entities(&mut shard);

    let last_change = shard.world.entities.last_change();
    shard.world.entities.restore_versions(version, last_change);
    shard.world.entities.mark_poses_shown();
    Ok(shard)
}

fn empty_shard(
    blueprint: Arc<Blueprint>,
    seed: Seed,
    state: &ShardState,
    version: Version,
    continuity: Continuity,
) -> Shard {
    let shard = ShardId(seed.shard);
    let first_cell = state.first_cell.map_or(shard, ShardId);
    let known_space = if state.first_cell.is_some() {
        blueprint.space_named(&state.template)
    } else if shard.is_instance() {
        blueprint.template(&state.template)
    } else {
        blueprint.permanent_space(shard)
    };
    let space_index = shard
        .is_cell()
        .then(|| known_space.unwrap_or(blueprint.spaces.len()));
    let space = space_index.map(|index| {
        blueprint
            .spaces
            .get(index)
            .unwrap_or(&blueprint.missing_space)
    });

    let generation = Generation(seed.generation);
    let ids = match continuity {
        Continuity::Exact => IdGenerator::new(shard, generation, state.issued, state.random),
        Continuity::RolledBack => IdGenerator::new(shard, generation, 0, shard.0 ^ seed.now),
    };
    let role = if shard.is_cell() {
        Role::Cell(Box::new(Cell::new(seed.pod.clone())))
    } else {
        Role::Base(Box::new(Base::restore(state, &blueprint)))
    };

    Shard {
        role,
        schedule: Schedule::restore(state, seed.now),
        execution: Execution::new(&blueprint, seed.reports_unknown_arguments),
        mail: Default::default(),
        replication: Default::default(),
        handoffs: Default::default(),
        storage: Storage::default(),
        observation: Default::default(),
        out: Default::default(),
        world: World {
            entities: Entities::new(&blueprint, space, Id::of_shard(first_cell), version),
            resources: Resources::new(&blueprint, space),
            tables: Arc::clone(&blueprint.built_in_tables),
            shard,
            first_cell,
            base_shards: seed.base_shards,
            space: space_index,
            now: seed.now.max(state.now),
            utc_lag: 0,
            clock_was_read: Default::default(),
            ids,
            ground: Ground::of(space),
            cells: Vec::new(),
            blueprint,
        },
        seed,
    }
}

fn restore_own(
    shard: &mut Shard,
    mut state: ShardState,
    continuity: Continuity,
) -> Result<(), Unreadable> {
    let now = shard.world.now;
    if let Role::Cell(_) = shard.role {
        cell::restore(shard, &mut state, continuity)?;
    }
    let world = &mut shard.world;
    let resources = world.resources.decode(&world.blueprint, &state.resources);
    resources.map_err(|error| Unreadable::Field("resource".to_owned(), error))?;
    shard
        .replication
        .restore(state.closing_links, &mut world.ids, now)?;

    shard.storage.last_commit = Version(state.commit_version);
    shard.storage.journal = state.journal;
    for held in state.held {
        shard
            .storage
            .hold(Version(held.version), commits::restore_held(held)?);
    }

    shard.mail.restore_streams(state.streams, continuity, now)?;
    shard.mail.directory.restore(state.directory)?;
    for opening in state.openings {
        mail::request_opening(shard, opening, &NO_TRACE);
    }

    // After a rollback, a claim that won has put its record among ours, and any other is offered again.
    if continuity == Continuity::Exact {
        for arrival in state.arrivals {
            handoff::restore_arrival(shard, arrival)?;
        }
    }
    Ok(())
}

fn restore_record(
    shard: &mut Shard,
    record: ReadRecord,
    continuity: Continuity,
) -> Result<(), Unreadable> {
    let ReadRecord {
        address,
        hop,
        residence,
        content,
        ..
    } = record;
    let id = address.id;
    let changed_version = if continuity == Continuity::Exact {
        record.changed_version
    } else {
        shard.world.version()
    };
    match content {
        Content::Gone => add_tombstone_at(shard, address, hop, changed_version),
        Content::Part(saved, _) if !can_run(&shard.world, id, &saved) => {
            let part = UnknownPart {
                hop,
                residence,
                saved,
                changed_version,
            };
            shard.storage.keep_unknown_kind(address, part);
        }
        Content::Part(part, _) if address.part == Part::Base => {
            restore_base_part(shard, id, part, continuity)?
        }
        Content::Part(part, decoded) => {
            handoff::arrive(shard, id, hop, part, decoded, continuity, &NO_TRACE)?
        }
        Content::Departure(frozen) => {
            handoff::restore_departure(shard, id, hop, frozen, changed_version, continuity)
        }
    }

    if shard.world.resident(address).is_some() {
        shard
            .world
            .entities
            .restore_changed_version(id, changed_version);
    } else if let Role::Base(base) = &mut shard.role {
        base.restore_offline_version(id, changed_version);
    }
    Ok(())
}

/// A cell that lacks its space runs only its players, to send them away.
/// A space's own entity of an unknown kind
/// is an error, since the space cannot do without it.
fn can_run(world: &World, id: Id, part: &SavedPart) -> bool {
    if world.lacks_space() && !id.has_base() {
        return false;
    }
    !part.has_unknown_kind(&world.blueprint) || id == world.own_id()
}

pub(crate) fn restore_base_part(
    shard: &mut Shard,
    id: Id,
    mut part: SavedPart,
    continuity: Continuity,
) -> Result<(), Unreadable> {
    let streams = part.streams.take();
    let stored_components = part.components.clone();
    let entity = part.into_entity(shard, None, continuity)?;
    shard
        .mail
        .restore_streams(streams, continuity, shard.world.now)?;

    let is_awake = !entity.state.is_dormant();
    execution::insert(shard, id, entity);
    if is_awake {
        execution::queue_installed_hooks(shard, id, &stored_components);
    }
    Ok(())
}
