//! A shard as records, and back. A snapshot, a checkpoint and a row in SQL are all made of these.

use std::{collections::BTreeMap, sync::Arc};

use bytes::Bytes;
use cellmesh_proto::{
    ShardId,
    shard::{
        self, Address, EntityState, Id, Part, Place, Record, Records, Residence, Seed, ShardState, Stored,
        shard_state::Away, stored::Body,
    },
};
use prost::Message;

use super::{Entity, Mint, Pose, Shard, World, handoff::Departure, link::Link};
use crate::{Vec3, blueprint::Blueprint, data::DataError};

const FORMAT: u32 = 1;

#[derive(Debug, thiserror::Error)]
pub(crate) enum Unreadable {
    #[error("a record is damaged: {0}")]
    Damaged(#[from] prost::DecodeError),
    #[error("a record has format {0}, and this version of Cellmesh reads up to {FORMAT}")]
    NewerFormat(u32),
    #[error("a record does not hold what its key says")]
    Misplaced,
    #[error("the game has no kind `{0}`")]
    UnknownKind(String),
    #[error("the game has no space for {0}")]
    UnknownSpace(ShardId),
    #[error("in a {0}, {1}")]
    Field(String, DataError),
}

#[derive(Clone, Copy)]
pub(super) enum Extent {
    Since(u64),
    Snapshot,
}

/// How much of an entity a record holds.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Detail {
    /// What outlives a logout.
    Persisted,
    /// All but what a client has seen.
    Checkpoint,
    Exact,
}

pub(super) fn encode(body: Body, changed_version: u64) -> Bytes {
    Stored { format: FORMAT, body: Some(body), changed_version }.encode_to_vec().into()
}

fn decode(data: Bytes) -> Result<Stored, Unreadable> {
    let stored = Stored::decode(data)?;
    if stored.format > FORMAT { Err(Unreadable::NewerFormat(stored.format)) } else { Ok(stored) }
}

pub(super) fn decode_entity(data: Bytes) -> Result<EntityState, Unreadable> {
    // A decoded field points into its buffer. Were that a whole snapshot, one timer would keep all of it alive.
    match decode(Bytes::copy_from_slice(&data))?.body {
        Some(Body::Entity(state)) => Ok(state),
        _ => Err(Unreadable::Misplaced),
    }
}

/// Writing.
impl Shard {
    pub(super) fn records(&self, extent: Extent) -> Records {
        let wanted = |version: u64| !matches!(extent, Extent::Since(since) if version <= since);
        let record = |address: Address, hop: u64, residence: Residence, version: u64, body: Body| {
            let data = encode(body, if matches!(extent, Extent::Snapshot) { version } else { 0 });
            Record { address: Some(address), hop, residence: residence.into(), data }
        };
        let own = self.world.own_id().part(Part::Shard);
        let mut records = vec![record(own, 0, Residence::Live, self.changed_version, Body::Shard(self.shard_state()))];

        for (&id, entity) in self.world.entities.iter().filter(|(_, entity)| wanted(entity.changed_version)) {
            let (residence, detail) = match extent {
                Extent::Snapshot => (Residence::Live, Detail::Exact),
                Extent::Since(_) if self.is_idle(id, entity) => (Residence::Idle, Detail::Persisted),
                Extent::Since(_) => (Residence::Live, Detail::Checkpoint),
            };
            let streams = Some(self.post.export(self.address(id)));
            let state = Body::Entity(EntityState { streams, ..self.entity_state(entity, detail) });
            records.push(record(self.address(id), entity.hop, residence, entity.changed_version, state));
        }
        for (id, stowed) in self.residence.stowed.iter().filter(|(_, stowed)| wanted(stowed.changed_version)) {
            let state = Body::Entity(stowed.state.clone());
            records.push(record(id.part(Part::Cell), stowed.hop, Residence::Idle, stowed.changed_version, state));
        }
        for (id, frozen) in self.handoffs.departures.iter().filter(|(_, frozen)| wanted(frozen.changed_version)) {
            let departure = Body::Departure(shard::Departure { target: frozen.target.0, data: frozen.data.clone() });
            records.push(record(id.part(Part::Cell), frozen.hop, Residence::Live, frozen.changed_version, departure));
        }
        for (&address, &(hop, version)) in self.residence.buried.iter().filter(|(_, (_, version))| wanted(*version)) {
            records.push(record(address, hop, Residence::Gone, version, Body::Entity(EntityState::default())));
        }
        Records { version: self.version, records }
    }

    /// An entity without its streams.
    pub(super) fn entity_state(&self, entity: &Entity, detail: Detail) -> EntityState {
        let whole = detail != Detail::Persisted;
        let Pose { position, facing } = entity.pose;
        let link = entity.link.as_ref().filter(|_| whole);
        EntityState {
            kind: self.world.blueprint.kinds[entity.kind].name.to_owned(),
            components: entity.encode_components(self.world.part(entity.kind), |field| whole || field.persist),
            place: self.world.space().map(|space| Place {
                space: space.name.clone(),
                position: position.stored(),
                facing,
            }),
            timers: if whole { entity.timers.clone() } else { Vec::new() },
            path: entity.path.filter(|_| whole),
            link: link.map(|link| if detail == Detail::Exact { link.snapshot() } else { link.checkpoint() }),
            account: entity.account.as_deref().cloned(),
            ..EntityState::default()
        }
    }

    fn shard_state(&self) -> ShardState {
        let away = |(id, (shard, hop)): (&Id, &(ShardId, u64))| Away { entity: Some(*id), shard: shard.0, hop: *hop };
        ShardState {
            generation: self.mint.generation,
            version: self.version,
            now: self.world.now,
            tick: self.tick,
            next_tick_at: self.next_tick_at,
            minted: self.mint.minted,
            random: self.mint.random.get_seed(),
            streams: Some(self.post.export_where(|address| !self.world.is_resident(address))),
            directory: self.directory.iter().map(away).collect(),
            arrivals: self.handoffs.arrivals.values().cloned().collect(),
        }
    }
}

/// Reading.
impl Shard {
    pub(crate) fn open(blueprint: Arc<Blueprint>, seed: Seed, records: Records) -> Result<Self, Unreadable> {
        let mut shard = Self::empty(blueprint, seed)?;
        let (own, others): (Vec<_>, Vec<_>) =
            records.records.into_iter().partition(|record| record.address.unwrap_or_default().part() == Part::Shard);
        let mut rolled_back = true;
        for record in own {
            let stored = decode(Bytes::copy_from_slice(&record.data))?;
            let Some(Body::Shard(state)) = stored.body else { return Err(Unreadable::Misplaced) };
            rolled_back = state.generation != seed.generation;
            shard.restore_own(state, rolled_back);
            shard.changed_version = stored.changed_version;
        }
        let changed_version = if rolled_back && !others.is_empty() { shard.version + 1 } else { shard.changed_version };
        shard.world.entities.reserve(others.len());
        for record in others {
            shard.restore_record(record, rolled_back)?;
        }
        shard.changed_version = changed_version;
        shard.index_positions();
        Ok(shard)
    }

    fn empty(blueprint: Arc<Blueprint>, seed: Seed) -> Result<Self, Unreadable> {
        let Seed { shard, generation, base_shards, now } = seed;
        let shard = ShardId(shard);
        let space = blueprint.spaces.iter().position(|space| ShardId::of_space(&space.name) == shard);
        if shard.is_cell() && space.is_none() {
            return Err(Unreadable::UnknownSpace(shard));
        }
        let (entities, proximity) = Default::default();
        Ok(Self {
            world: World { blueprint, shard, base_shards, space, now, entities, proximity },
            mint: Mint { shard, generation, minted: 0, random: fastrand::Rng::with_seed(shard.0 ^ now) },
            post: Default::default(),
            local: Default::default(),
            local_budget: 0,
            agenda: Default::default(),
            handoffs: Default::default(),
            directory: BTreeMap::new(),
            residence: Default::default(),
            out: Default::default(),
            version: 0,
            changed_version: 0,
            clock_lead: 0,
            tick: 0,
            next_tick_at: 0,
            next_upkeep_at: 0,
        })
    }

    fn restore_own(&mut self, state: ShardState, rolled_back: bool) {
        self.clock_lead = state.now.saturating_sub(self.world.now);
        self.world.now += self.clock_lead;
        (self.version, self.tick, self.next_tick_at) = (state.version, state.tick, state.next_tick_at);
        self.post.import(state.streams.unwrap_or_default(), rolled_back, self.world.now);
        let away = |away: Away| (away.entity.unwrap_or_default(), (ShardId(away.shard), away.hop));
        self.directory = state.directory.into_iter().map(away).collect();
        // After a rollback, a claim that won has put its record among ours, and one that did not is offered again.
        if !rolled_back {
            (self.mint.minted, self.mint.random) = (state.minted, fastrand::Rng::with_seed(state.random));
            state.arrivals.into_iter().for_each(|arrival| self.claim(arrival));
        }
    }

    fn restore_record(&mut self, record: Record, rolled_back: bool) -> Result<(), Unreadable> {
        let (address, hop, residence) = (record.address.unwrap_or_default(), record.hop, record.residence());
        let (id, Stored { body, changed_version, .. }) = (address.id(), decode(Bytes::copy_from_slice(&record.data))?);
        // What a recovery reads is saved again, for it may now be idle.
        let changed_version = if rolled_back { self.version + 1 } else { changed_version };
        match body.ok_or(Unreadable::Misplaced)? {
            _ if residence == Residence::Gone => self.residence.bury(address, hop, changed_version),
            Body::Entity(mut state) => {
                self.post.import(state.streams.take().unwrap_or_default(), rolled_back, self.world.now);
                if address.part() == Part::Cell {
                    self.directory.remove(&id);
                }
                if address.part() != self.world.own_part() {
                    self.residence.stow(id, hop, state, changed_version);
                    self.handoffs.may_enter(id, &Bytes::new());
                    return Ok(());
                }
                if rolled_back {
                    state.link = state.link.map(|link| Link::restore(link, &mut self.mint, 0).checkpoint());
                }
                if state.unready {
                    self.queue_ready(id, &Bytes::new());
                }
                self.restore_entity(id, hop, state)?;
                self.world.entities[&id].changed_version = changed_version;
            }
            Body::Departure(shard::Departure { target, data }) => {
                let (target, trace) = (ShardId(target), Bytes::new());
                self.handoffs
                    .departures
                    .insert(id, Departure { target, hop, data, changed_version, trace, offer_at: 0 });
            }
            Body::Shard(_) => return Err(Unreadable::Misplaced),
        }
        Ok(())
    }

    /// Makes an entity's components, which shows that this game can read them.
    pub(super) fn build_entity(&self, state: &EntityState) -> Result<Entity, Unreadable> {
        let kind = self.world.blueprint.kinds.iter().position(|kind| kind.name == state.kind);
        let kind = kind.ok_or_else(|| Unreadable::UnknownKind(state.kind.clone()))?;
        let mut entity = Entity::new(kind, self.world.part(kind));
        let decoded = entity.decode_components(self.world.part(kind), &state.components);
        decoded.map_err(|error| Unreadable::Field(state.kind.clone(), error))?;
        Ok(entity)
    }

    /// Adds an entity from its record, whose streams the caller has taken.
    pub(super) fn restore_entity(&mut self, id: Id, hop: u64, state: EntityState) -> Result<(), Unreadable> {
        let entity = self.build_entity(&state)?;
        let Place { position, facing, .. } = state.place.unwrap_or_default();
        let link = state.link.map(|link| Link::restore(link, &mut self.mint, self.world.now));
        let (pose, account) = (Pose { position: Vec3::restored(position), facing }, state.account.map(Box::new));
        self.settle_in(id, Entity { hop, pose, timers: state.timers, link, account, ..entity });
        if let Some(query) = state.path {
            self.find_path(id, query, &Bytes::new());
        }
        Ok(())
    }
}
