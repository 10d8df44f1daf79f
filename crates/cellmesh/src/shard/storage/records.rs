//! A shard as records. A snapshot, a checkpoint and a row in SQL are all made of these.

use std::{convert::Infallible, sync::atomic::Ordering};

use bytes::Bytes;
use cellmesh_proto::{
    STORED_FORMAT, ShardId,
    shard::{EntityState, Id, Record, Records, Residence, ShardState, Stored, stored::Body},
};
use prost::Message;

use super::{Detail, SavedPart, commits, delta, projection};
use crate::{
    data::DataError,
    shard::{
        Role, Shard, base,
        domain::{Address, Hop, Malformed, Version},
        entities::EntityRef,
        threads,
    },
};

#[derive(Debug, thiserror::Error)]
pub(crate) enum Unreadable {
    #[error("a record is damaged: {0}")]
    Damaged(#[from] prost::DecodeError),
    #[error("a record is damaged: {0}")]
    Malformed(#[from] Malformed),
    #[error("a record has format {0}, and this version of Cellmesh reads up to {STORED_FORMAT}")]
    NewerFormat(u32),
    #[error("a record does not hold what its key says")]
    Misplaced,
    #[error("the game has no kind `{0}`")]
    UnknownKind(String),
    #[error("in a {0}, {1}")]
    Field(String, DataError),
}

/// Which of a shard's records are wanted.
#[derive(Clone, Copy)]
pub(crate) enum Extent {
    /// Those that have changed after a version, for a save.
    Since(Version),
    /// All, and in such detail that the shard goes on exactly.
    Snapshot,
    /// A [delta]: what a reader lacks who has the snapshot of a version.
    Delta(Version),
}

impl Extent {
    fn since(self) -> Option<Version> {
        match self {
            Self::Since(version) => Some(version),
            Self::Snapshot | Self::Delta(_) => None,
        }
    }

    fn includes(self, changed_version: Version) -> bool {
        self.since().is_none_or(|since| changed_version > since)
    }

    /// Only a snapshot says when each record has changed, so that saves go on from where they were.
    fn record(
        self,
        address: Address,
        hop: Hop,
        residence: Residence,
        changed_version: Version,
        body: Body,
    ) -> Record {
        let changed_version = if self.since().is_none() {
            changed_version
        } else {
            Version::default()
        };
        Record {
            address: Some(address.into()),
            hop: hop.0,
            residence: residence.into(),
            data: encode(body, changed_version),
            projection: Bytes::new(),
        }
    }
}

fn encode(body: Body, changed_version: Version) -> Bytes {
    Stored {
        format: STORED_FORMAT,
        body: Some(body),
        changed_version: changed_version.0,
    }
    .encode_to_vec()
    .into()
}

pub(crate) fn encode_part(part: SavedPart) -> Bytes {
    encode(Body::Entity(part.into()), Version::default())
}

pub(super) fn decode(data: &[u8]) -> Result<Stored, Unreadable> {
    // A decoded field points into its buffer. Were that a whole snapshot, one timer would keep all of it alive.
    let stored = Stored::decode(Bytes::copy_from_slice(data))?;
    if stored.format > STORED_FORMAT {
        return Err(Unreadable::NewerFormat(stored.format));
    }
    Ok(stored)
}

pub(crate) fn decode_part(data: &[u8]) -> Result<SavedPart, Unreadable> {
    match decode(data)?.body {
        Some(Body::Entity(state)) => Ok(state.try_into()?),
        _ => Err(Unreadable::Misplaced),
    }
}

/// The records that a new cell starts from. A space's first cell has the space's own entity.
pub(crate) fn first_records(
    cell: ShardId,
    state: ShardState,
    own_entity: Option<SavedPart>,
) -> Vec<Record> {
    let record = |address, body| {
        Extent::Snapshot.record(
            address,
            Hop::default(),
            Residence::Live,
            Version::default(),
            body,
        )
    };
    let mut records = vec![record(Address::shard(cell), Body::Shard(Box::new(state)))];
    records.extend(
        own_entity.map(|part| record(Address::cell(Id::of_shard(cell)), Body::Entity(part.into()))),
    );
    records
}

pub(crate) fn records(shard: &Shard, extent: Extent) -> Records {
    let world = &shard.world;
    let recorded_version = &shard.storage.recorded_version;
    recorded_version.store(world.version().0, Ordering::Relaxed);

    // A part that runs unclaimed is not this shard's in SQL. Only a move takes it along.
    let is_own = |id: Id| extent.since().is_none() || !shard.handoffs.is_unclaimed(id);
    let own = Body::Shard(Box::new(shard_state(shard, extent)));
    let mut records = vec![extent.record(
        Address::shard(world.shard),
        Hop::default(),
        Residence::Live,
        world.entities.last_change(),
        own,
    )];

    let entities: Vec<_> = match extent {
        Extent::Since(version) => world
            .entities
            .changed_since(version)
            .filter(|entity| is_own(entity.id()))
            .collect(),
        Extent::Snapshot => world.entities.iter().collect(),
        Extent::Delta(version) => world
            .entities
            .iter()
            .filter(|entity| delta::needs_record(*entity, version))
            .collect(),
    };
    records.reserve(entities.len());
    let Ok(()) = threads::map_in_order(
        &entities,
        |entity| entity_record(shard, *entity, extent),
        |record| {
            records.push(record);
            Ok::<_, Infallible>(())
        },
    );

    for (id, part) in shard
        .role
        .as_base()
        .into_iter()
        .flat_map(|base| base.offline_parts())
    {
        if extent.includes(part.changed_version) {
            let body = Body::Entity(part.saved.clone().into());
            let record = extent.record(
                Address::cell(id),
                part.hop,
                Residence::Idle,
                part.changed_version,
                body,
            );
            records.push(Record {
                projection: projection::of_offline(&part.saved),
                ..record
            });
        }
    }
    for frozen in shard
        .handoffs
        .save_departures(extent.since())
        .filter(|frozen| is_own(frozen.id))
    {
        let body = Body::Departure(frozen.departure);
        records.push(extent.record(
            Address::cell(frozen.id),
            frozen.hop,
            Residence::Live,
            frozen.changed_version,
            body,
        ));
    }
    for (address, tombstone) in &shard.storage.tombstones {
        if extent.includes(tombstone.version) && is_own(address.id) {
            let body = Body::Entity(EntityState::default());
            records.push(extent.record(
                *address,
                tombstone.hop,
                Residence::Gone,
                tombstone.version,
                body,
            ));
        }
    }
    for (address, part) in &shard.storage.unknown_kinds {
        if extent.includes(part.changed_version) {
            records.push(extent.record(
                *address,
                part.hop,
                part.residence,
                part.changed_version,
                Body::Entity(part.saved.clone().into()),
            ));
        }
    }

    let calls = shard
        .storage
        .outbox
        .changes()
        .filter(|change| extent.includes(Version(change.version)));
    let complete_projections = shard
        .role
        .as_base()
        .map(|base| base.complete_projections(&world.blueprint));
    Records {
        version: world.version().0,
        records,
        rows: matches!(extent, Extent::Delta(_)).then(|| world.entities.encode_rows()),
        calls: calls.cloned().collect(),
        settled_version: shard.handoffs.settled_version(world.version()).0,
        complete_projections: complete_projections
            .map(|ids| ids.iter().flat_map(|id| id.to_be_bytes()).collect()),
    }
}

fn entity_record(shard: &Shard, entity: EntityRef<'_>, extent: Extent) -> Record {
    let (residence, detail) = match extent {
        Extent::Snapshot | Extent::Delta(_) => (Residence::Live, Detail::Exact),
        Extent::Since(_) if base::can_unload(shard, entity) => (Residence::Idle, Detail::Persisted),
        Extent::Since(_) => (Residence::Live, Detail::Checkpoint),
    };
    let address = shard.world.address(entity.id());
    let mut part = SavedPart::of(&shard.world, entity, detail);
    part.streams = Some(shard.mail.save_streams(address));

    let mut record = extent.record(
        address,
        entity.hop,
        residence,
        entity.changed_version(),
        Body::Entity(part.into()),
    );
    if detail != Detail::Exact {
        record.projection = projection::of_running(shard, entity);
    }
    record
}

/// The shard's own record, to which each folder adds its part.
fn shard_state(shard: &Shard, extent: Extent) -> ShardState {
    let Shard { world, storage, .. } = shard;
    let mut state = ShardState {
        generation: world.ids.generation().0,
        version: world.version().0,
        now: world.now,
        issued: world.ids.issued(),
        random: world.ids.random.get_seed(),
        resources: world.resources.encode(&world.blueprint),
        first_cell: (!world.is_first_cell()).then_some(world.first_cell.0),
        arrivals: shard.handoffs.save_arrivals(),
        closing_links: shard.replication.save(),
        commit_version: storage.last_commit.0,
        held: storage
            .held
            .iter()
            .map(|held| commits::save_held(held.version, &held.message))
            .collect(),
        journal: storage.journal.clone(),
        ..ShardState::default()
    };
    shard.schedule.save(&mut state);
    let has_own_record = |address| match (world.resident(address), extent) {
        (Some(entity), Extent::Delta(version)) => delta::needs_record(entity, version),
        (entity, _) => entity.is_some(),
    };
    shard.mail.save(&mut state, has_own_record);
    match &shard.role {
        Role::Base(base) => base.save(&mut state, &world.blueprint),
        Role::Cell(cell) => cell.save(&mut state, world, extent.since().is_none()),
    }
    state
}
