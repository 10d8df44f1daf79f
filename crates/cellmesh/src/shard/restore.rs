//! A shard from its records: none, those in storage, or a snapshot.

use std::sync::Arc;

use bytes::Bytes;
use cellmesh_proto::{
    ShardId,
    shard::{
        self, EntityState, Id, Part, Place, Record, Records, Residence, Seed, ShardState, Stored,
        stored::Body,
    },
};

use super::{
    Entity, Mint, Shard, World,
    activity::Lanes,
    components::Components,
    departure::{Departure, PATIENCE},
    entity::BasePart,
    link::Link,
    neighbours::Neighbours,
    records::{self, Unreadable},
    relations::Ties,
    resources::Resources,
    sessions::VOIDING_WAIT,
    spread,
};
use crate::{Pose, Vec3, blueprint::Blueprint, ids::Side};

/// The components of an entity, which show that this game can read them.
pub(super) struct Built {
    kind: usize,
    components: Components,
}

impl Built {
    pub(super) fn new(
        blueprint: &Blueprint,
        side: Side,
        state: &EntityState,
    ) -> Result<Self, Unreadable> {
        let kind = blueprint
            .kind_named(&state.kind)
            .ok_or_else(|| Unreadable::UnknownKind(state.kind.clone()))?;
        let layout = blueprint.kinds[kind].layout(side);
        let mut components = Components::new(layout);
        components
            .decode(layout, &state.components)
            .map_err(|error| Unreadable::Field(state.kind.clone(), error))?;
        Ok(Self { kind, components })
    }
}

/// As much of a record as can be read without the shard.
struct Read {
    stored: Stored,
    /// Those of an entity in a cell. One that fails here may yet be shelved, so the error waits until it must run.
    built: Option<Built>,
}

impl Read {
    fn new(record: &Record, of_cell: Option<&Blueprint>) -> Result<Self, Unreadable> {
        let mut stored = records::decode(&record.data)?;
        if let Some(Body::Entity(state)) = &mut stored.body {
            // Into a new list, for the allocator would shrink this one in place.
            state.timers = state.timers.drain(..).collect();
        }
        let built = match (&stored.body, of_cell) {
            (Some(Body::Entity(state)), Some(blueprint)) => {
                Built::new(blueprint, Side::Cell, state).ok()
            }
            _ => None,
        };
        Ok(Self { stored, built })
    }
}

impl Shard {
    pub(crate) fn open(
        blueprint: Arc<Blueprint>,
        seed: Seed,
        records: Records,
    ) -> Result<Self, Unreadable> {
        spread::limit_threads(seed.cpus);
        let part = |record: &Record| record.address.unwrap_or_default().part();
        let (own, mut others): (Vec<_>, Vec<_>) = records
            .records
            .iter()
            .partition(|it| part(it) == Part::Shard);
        let (state, saved_change) = match own
            .first()
            .map(|record| records::decode(&record.data))
            .transpose()?
        {
            Some(Stored {
                body: Some(Body::Shard(state)),
                changed_version,
                ..
            }) => (*state, changed_version),
            Some(_) => return Err(Unreadable::Misplaced),
            None => Default::default(),
        };
        let rolled_back = state.generation != seed.generation;
        let mut shard = Self::empty(blueprint, seed, &state);
        shard.restore_own(state, rolled_back)?;
        shard.durable.restore(records.calls);

        // What a recovery reads is saved again, for it may now be idle; so it counts as changed by the next step.
        shard.version += 1;
        // SQL learns only from a save that a reprojection is complete, and a recovery may have lost that save.
        let must_save = !others.is_empty() || shard.world.side() == Side::Base && shard.version > 1;
        shard.world.entities.reserve(others.len());
        // A cell part that has come home finds its base part there.
        others.sort_by_key(|record| part(record) != Part::Base);
        let (blueprint, is_cell) = (
            Arc::clone(&shard.world.blueprint),
            shard.world.side() == Side::Cell,
        );
        let read = |record: &&Record| Read::new(record, is_cell.then_some(&*blueprint));
        let mut in_order = others.iter();
        spread::map_in_order(&others, read, |read| {
            shard.restore_record(
                in_order.next().expect("one is read for each"),
                read?,
                rolled_back,
            )
        })?;
        shard.changed_version = if rolled_back && must_save {
            shard.version
        } else {
            saved_change
        };
        shard.found();
        shard.version -= 1;
        shard.index_positions();
        Ok(shard)
    }

    fn empty(blueprint: Arc<Blueprint>, seed: Seed, state: &ShardState) -> Self {
        let Seed {
            shard,
            generation,
            base_shards,
            now,
            pod,
            reports_unknown_arguments,
            ..
        } = seed;
        let template = &state.template;
        let known = match ShardId(shard) {
            _ if state.first_cell.is_some() => blueprint.space_named(template),
            shard if shard.is_instance() => blueprint.template(template),
            shard => blueprint.permanent_space(shard),
        };
        let space = ShardId(shard)
            .is_cell()
            .then(|| known.unwrap_or(blueprint.spaces.len()));
        let resources = Resources::new(
            &blueprint,
            space.and_then(|space| blueprint.spaces.get(space)),
        );
        let (shard, (entities, proximity, tiles)) = (ShardId(shard), Default::default());
        Self {
            lanes: Lanes::new(&blueprint),
            world: World {
                tables: Arc::clone(&blueprint.built_in_tables),
                blueprint,
                shard,
                first_cell: state.first_cell.map_or(shard, ShardId),
                base_shards,
                space,
                now,
                entities,
                ghosts: Default::default(),
                cells: Vec::new(),
                proximity,
                resources,
                tiles,
                is_journal_full: false,
                is_backlogged: false,
                is_caller_over_budget: false,
                utc_lag: 0,
            },
            mint: Mint {
                shard,
                generation,
                next: 1,
                stride: 1,
                random: fastrand::Rng::with_seed(shard.0 ^ now),
            },
            post: Default::default(),
            due: Default::default(),
            local: Default::default(),
            local_budget: 0,
            agenda: Default::default(),
            handoffs: Default::default(),
            directory: Default::default(),
            residence: Default::default(),
            instances: Default::default(),
            neighbours: Neighbours {
                pod,
                ..Neighbours::default()
            },
            splitting: Default::default(),
            commits: Default::default(),
            backlog: Default::default(),
            durable: Default::default(),
            journal: Vec::new(),
            reprojection: Default::default(),
            closing_links: Vec::new(),
            out: Default::default(),
            version: 0,
            changed_version: 0,
            clock_lead: 0,
            reports_unknown_arguments,
            tick: 0,
            next_tick_at: 0,
            upkept_at: 0,
        }
    }

    fn restore_own(&mut self, mut state: ShardState, rolled_back: bool) -> Result<(), Unreadable> {
        self.clock_lead = state.now.saturating_sub(self.world.now);
        self.world.now += self.clock_lead;
        (self.version, self.tick, self.next_tick_at) =
            (state.version, state.tick, state.next_tick_at);
        self.restore_tiles(&mut state);
        self.restore_reprojection(&state);
        (self.instances.empty_since, self.instances.closing) =
            (state.empty_since.filter(|_| !rolled_back), state.closing);
        self.restore_seams(state.neighbours.unwrap_or_default());
        self.instances.template = state.template;
        self.instances.vacated_tiles = self
            .world
            .is_vacant()
            .then_some([state.opened, state.closed]);
        (self.upkept_at, self.journal) = (state.upkept_at, state.journal);
        (self.commits.version, self.commits.held) = (state.commit_version, state.held.into());
        self.post.import(
            state.streams.unwrap_or_default(),
            rolled_back,
            self.world.now,
        );
        self.directory = state
            .directory
            .into_iter()
            .map(|away| (away.entity.unwrap_or_default(), away))
            .collect();
        let resources = self
            .world
            .resources
            .decode(&self.world.blueprint, &state.resources);
        resources.map_err(|error| Unreadable::Field("resource".to_owned(), error))?;
        // The time that it stood still does not count as time that it stood empty.
        state
            .openings
            .into_iter()
            .for_each(|opening| self.request_opening(opening, &Bytes::new()));
        // After a rollback, a claim that won has put its record among ours, and one that did not is offered again.
        if !rolled_back {
            (self.mint.next, self.mint.random) =
                (state.minted + 1, fastrand::Rng::with_seed(state.random));
            state
                .arrivals
                .into_iter()
                .for_each(|arrival| self.claim(arrival));
        }
        for parting in state.closing_links {
            let link = Link::restore(
                parting.link.unwrap_or_default(),
                &mut self.mint,
                self.world.now,
            );
            self.closing_links
                .push((parting.entity.unwrap_or_default(), link));
        }
        Ok(())
    }

    fn restore_record(
        &mut self,
        record: &Record,
        read: Read,
        rolled_back: bool,
    ) -> Result<(), Unreadable> {
        let (address, hop, residence) = (
            record.address.unwrap_or_default(),
            record.hop,
            record.residence(),
        );
        let (
            id,
            Stored {
                body,
                changed_version,
                ..
            },
        ) = (address.id(), read.stored);
        let changed_version = if rolled_back {
            self.version
        } else {
            changed_version
        };
        match body.ok_or(Unreadable::Misplaced)? {
            _ if residence == Residence::Gone => self.residence.bury(address, hop, changed_version),
            Body::Entity(state) if self.cannot_run(id, &state) => {
                let data = records::encode(Body::Entity(state), 0);
                self.residence.shelved.insert(
                    address,
                    (
                        Record {
                            data,
                            ..record.clone()
                        },
                        changed_version,
                    ),
                );
            }
            Body::Entity(state) if address.part() == Part::Base => {
                self.restore_base(id, state, rolled_back)?
            }
            Body::Entity(state) => {
                self.arrive(id, hop, state, read.built, rolled_back, &Bytes::new())?
            }
            Body::Departure(frozen) => {
                let patience = if rolled_back {
                    self.world.now + PATIENCE
                } else {
                    0
                };
                let frozen = shard::Departure {
                    give_up_at: frozen.give_up_at.map(|at| at.max(patience)),
                    ..frozen
                };
                let departure = Departure {
                    frozen,
                    hop,
                    changed_version,
                    trace: Bytes::new(),
                    offer_at: 0,
                };
                self.handoffs.departures.insert(id, departure);
            }
            Body::Shard(_) | Body::Call(_) => return Err(Unreadable::Misplaced),
        }
        if let Some(entity) = self.world.resident_mut(address) {
            entity.changed_version = changed_version;
        } else if let Some(stowed) = self.residence.stowed.get_mut(&id) {
            stowed.changed_version = changed_version;
        }
        Ok(())
    }

    fn cannot_run(&self, id: Id, state: &EntityState) -> bool {
        self.world.is_vacant() && !id.has_base()
            || self.lacks_kind(state) && id != self.world.own_id()
    }

    pub(super) fn restore_base(
        &mut self,
        id: Id,
        mut state: EntityState,
        rolled_back: bool,
    ) -> Result<(), Unreadable> {
        let (streams, components) = (
            state.streams.take().unwrap_or_default(),
            state.components.clone(),
        );
        let entity = self.build_entity(state, None, rolled_back)?;
        let runs = !entity.is_dormant();
        self.settle_in(id, entity);
        runs.then(|| self.install(id, &components));
        self.post.import(streams, rolled_back, self.world.now);
        Ok(())
    }

    pub(super) fn build_entity(
        &mut self,
        state: EntityState,
        built: Option<Built>,
        rolled_back: bool,
    ) -> Result<Entity, Unreadable> {
        let Built { kind, components } = built.map_or_else(
            || Built::new(&self.world.blueprint, self.world.side(), &state),
            Ok,
        )?;
        let mut entity = Entity::with(kind, self.world.layout(kind), components);
        entity.components.restore_throttles(state.throttles);
        entity
            .shown
            .start_at(if rolled_back { 0 } else { state.revision });
        entity.committed_version = self.commits.version;
        let timers = self.unshelve(entity.kind, state.timers);
        let mut link = |saved: shard::Link| {
            let saved = if rolled_back {
                Link::rolled_back(saved)
            } else {
                saved
            };
            Link::restore(saved, &mut self.mint, self.world.now)
        };
        let Place {
            position, facing, ..
        } = state.place.unwrap_or_default();
        let mut base = state.base;
        if let Some(base) = base
            .as_mut()
            .filter(|_| rolled_back && state.control.is_some())
        {
            base.resumes_from = self.world.now + VOIDING_WAIT;
        }
        let base = base.map(|base| BasePart {
            state: *base,
            cell_link: state.cell_link.map(|saved| link(*saved)),
            watch_links: state
                .watch_links
                .into_iter()
                .map(&mut link)
                .map(|link| (link.client(), link))
                .collect(),
        });
        Ok(Entity {
            pose: Pose {
                position: Vec3::restored(position),
                facing,
            },
            relations: Ties(state.relations.into_iter().collect()),
            control: state.control,
            link: state.link.map(|saved| link(*saved)),
            timers,
            base: base.map(Box::new),
            presence: state.presence.unwrap_or_default(),
            view: state
                .view
                .as_chunks()
                .0
                .iter()
                .map(|bytes| Id::from_bytes(*bytes))
                .collect(),
            ..entity
        })
    }
}
