//! A shard from its records. One way serves a new shard, a recovery, a move and a reload.

use std::{collections::BTreeMap, sync::Arc};

use cellmesh_proto::{
    ShardId,
    shard::{
        self as wire, EntityState, Id, Part, Record, Records, Residence, Seed, ShardState, Stored,
        stored::Body,
    },
};

use super::{
    Storage, UnknownPart, Unreadable, add_tombstone_at, commits,
    records::{self},
};
use crate::{
    Pose,
    blueprint::Blueprint,
    ids::Side,
    shard::{
        Role, Shard,
        base::{self, Base, BaseState},
        cell::{self, Cell},
        domain::{
            Address, Continuity, Generation, Hop, NO_TRACE, Place, Version, optional, required,
        },
        entities::{Components, Entities, Entity, NewEntity, Resources},
        execution::{self, Execution},
        handoff,
        mail::{self, Relations},
        replication::{Link, Links, Replicated},
        step::Schedule,
        threads,
        world::{IdGenerator, World},
    },
};

/// An entity's components, which show that this version of the game can read them.
pub(crate) struct Decoded {
    kind: usize,
    components: Components,
}

impl Decoded {
    pub(crate) fn new(
        blueprint: &Blueprint,
        side: Side,
        state: &EntityState,
    ) -> Result<Self, Unreadable> {
        let kind = blueprint
            .kind_named(&state.kind)
            .ok_or_else(|| Unreadable::UnknownKind(state.kind.clone()))?;
        let components = Components::decode(blueprint.kinds[kind].layout(side), &state.components);
        Ok(Self {
            kind,
            components: components.map_err(|error| Unreadable::Field(state.kind.clone(), error))?,
        })
    }
}

/// As much of a record as can be read without the shard, and so on any thread.
struct ReadRecord {
    address: Address,
    hop: Hop,
    residence: Residence,
    changed_version: Version,
    body: Body,
    /// Only in a cell. A failure waits until the entity must run, since its kind may just be unknown.
    decoded: Option<Decoded>,
}

impl ReadRecord {
    fn new(record: &Record, blueprint: &Blueprint, side: Side) -> Result<Self, Unreadable> {
        let Stored {
            body,
            changed_version,
            ..
        } = records::decode(&record.data)?;
        let body = body.ok_or(Unreadable::Misplaced)?;
        let decoded = match &body {
            Body::Entity(state) if side == Side::Cell => Decoded::new(blueprint, side, state).ok(),
            _ => None,
        };
        Ok(Self {
            address: required(record.address, "a record's address")?,
            hop: Hop(record.hop),
            residence: record.residence(),
            changed_version: Version(changed_version),
            body,
            decoded,
        })
    }
}

pub(crate) fn open(
    blueprint: Arc<Blueprint>,
    seed: Seed,
    stored: Records,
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
    let space = space_index.map(|index| blueprint.spaces.get(index).unwrap_or(&blueprint.vacant));

    let generation = Generation(seed.generation);
    let ids = match continuity {
        Continuity::Exact => IdGenerator::new(shard, generation, state.issued, state.random),
        Continuity::RolledBack => IdGenerator::new(shard, generation, 0, shard.0 ^ seed.now),
    };
    let role = if shard.is_cell() {
        Role::Cell(Box::new(Cell::new(seed.pod)))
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
            ids,
            changed_grid: None,
            cells: Vec::new(),
            blueprint,
        },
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
        body,
        decoded,
        ..
    } = record;
    let id = address.id;
    let changed_version = if continuity == Continuity::Exact {
        record.changed_version
    } else {
        shard.world.version()
    };
    match body {
        _ if residence == Residence::Gone => add_tombstone_at(shard, address, hop, changed_version),
        Body::Entity(state) if !can_run(&shard.world, id, &state) => {
            shard.storage.keep_unknown_kind(
                address,
                UnknownPart {
                    hop,
                    residence,
                    state,
                    changed_version,
                },
            );
        }
        Body::Entity(state) if address.part == Part::Base => {
            restore_base_part(shard, id, state, continuity)?
        }
        Body::Entity(state) => {
            handoff::arrive(shard, id, hop, state, decoded, continuity, &NO_TRACE)?
        }
        Body::Departure(frozen) => {
            handoff::restore_departure(shard, id, hop, frozen, changed_version, continuity)
        }
        Body::Shard(_) | Body::Call(_) => return Err(Unreadable::Misplaced),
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

/// A vacant cell runs only its players, to send them away. A space's own entity of an unknown kind
/// is an error, since the space cannot do without it.
fn can_run(world: &World, id: Id, state: &EntityState) -> bool {
    if world.is_vacant() && !id.has_base() {
        return false;
    }
    !base::has_unknown_kind(&world.blueprint, state) || id == world.own_id()
}

pub(crate) fn restore_base_part(
    shard: &mut Shard,
    id: Id,
    mut state: EntityState,
    continuity: Continuity,
) -> Result<(), Unreadable> {
    let streams = state.streams.take();
    let stored_components = state.components.clone();
    let entity = build_entity(shard, state, None, continuity)?;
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

/// Makes an entity from its record, without its streams. `decoded` has its components, if those
/// have been read already.
pub(crate) fn build_entity(
    shard: &mut Shard,
    mut state: EntityState,
    decoded: Option<Decoded>,
    continuity: Continuity,
) -> Result<NewEntity, Unreadable> {
    let world = &mut shard.world;
    let Decoded { kind, components } = match decoded {
        Some(decoded) => decoded,
        None => Decoded::new(&world.blueprint, world.side(), &state)?,
    };

    let timers = execution::restore_timers(&mut state, world.layout(kind))?;
    let (view, _) = state.view.as_chunks();
    let mut entity = Entity {
        timers,
        control: optional(state.control.map(|control| *control))?.map(Box::new),
        relations: Relations::restore(state.relations)?,
        presence: state.presence.map(Into::into).unwrap_or_default(),
        view: view.iter().copied().map(Id::from_bytes).collect(),
        ..Entity::default()
    };
    if let Some(saved) = state.base {
        let mut base = BaseState::try_from(*saved)?;
        if continuity == Continuity::RolledBack && entity.control.is_some() {
            base.pause_resumes(world.now);
        }
        entity.base = Some(Box::new(base));
    }

    let revision = if continuity == Continuity::Exact {
        state.revision
    } else {
        0
    };
    entity.runtime.replicated = Replicated::restored(revision, state.throttles);
    // It is not known whether the entity had a part in the last commit.
    entity.runtime.committed_version = shard.storage.last_commit;

    let mut link = |saved: wire::Link| Link::restore(saved, continuity, &mut world.ids, world.now);
    let mut watches = BTreeMap::new();
    for watch in state.watch_links.into_iter().map(&mut link) {
        watches.insert(
            required(watch.binding().client(), "a watch's client")?,
            watch,
        );
    }
    entity.runtime.links = Links {
        offline_cell: state.cell_link.map(|saved| link(*saved)),
        own: state.link.map(|saved| link(*saved)),
        watches,
    };

    let pose = state.place.map(Place::from).map(|place| Pose {
        position: place.position,
        facing: place.facing,
    });
    Ok(NewEntity {
        kind,
        pose: pose.unwrap_or_default(),
        components,
        state: entity,
    })
}
