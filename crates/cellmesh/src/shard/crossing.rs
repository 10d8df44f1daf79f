//! Handing an entity to the next cell of its space, between two ticks.
//!
//! It is a [`departure`](super::departure) like any other, and the claim in SQL is still its only commit point. But the target
//! does not wait for that: it runs the entity from its next tick on, so that the entity misses none. Until the claim has won,
//! nothing of the entity is saved, and its commits and durable calls wait. A claim loses only after a crash of the source,
//! which then has the entity as it was a moment before; the target drops its copy.

use std::collections::BTreeMap;

use bytes::Bytes;
use cellmesh_proto::{
    Micros, SECOND, ShardId,
    shard::{Crossing, EntityState, HandoffReason, Id, Lag, Part, Transfer, shard_state::Arrival},
};

use super::{
    Entity, Shard,
    neighbours::{ADMISSION_MEMORY, Haunting},
    partition::{self, Bounds},
    records::Detail,
};

/// So many leave one cell in a tick, at most. A split then costs no long tick.
const CROSSINGS_MAX: usize = 64;
/// An entity that has been turned back waits this long.
pub(super) const RETRY_DELAY: Micros = 10 * SECOND;

/// The entities that cross in this tick, and where to.
pub(super) type Crossings = BTreeMap<Id, ShardId>;

/// The source's side.
impl Shard {
    /// One that cannot cross yet plays on here, however far it goes.
    pub(super) fn choose_crossings(&self) -> Crossings {
        let Some((partition, space)) = self
            .neighbours
            .plan
            .partition
            .as_ref()
            .zip(self.world.space())
        else {
            return Crossings::new();
        };
        let own = self
            .neighbours
            .cells
            .get(&self.world.shard)
            .map_or(Bounds::NONE, |bounds| bounds.grown(space.overhang()));
        let outside =
            self.world.entities.iter().filter(|(id, it)| {
                !own.contains(it.pose.position) && **id != self.world.space_id()
            });
        let free = outside.filter(|(id, entity)| {
            // Its claim would save one half of a commit.
            let is_saved = entity.committed_version <= self.commits.stored_version;
            is_saved && entity.stays_until <= self.world.now && !self.handoffs.involves(**id)
        });
        let bound =
            free.map(|(id, entity)| (*id, partition::cell_at(partition, entity.pose.position)));
        bound
            .filter(|(_, target)| self.neighbours.is_ready(*target))
            .take(CROSSINGS_MAX)
            .collect()
    }

    /// Says whether there were any.
    pub(super) fn cross(&mut self, crossings: Crossings) -> bool {
        crossings
            .keys()
            .for_each(|id| self.note_what_it_has_seen(*id));
        for (&id, &target) in &crossings {
            let Some(entity) = self.move_out(id) else {
                continue;
            };
            let haunted = self
                .neighbours
                .peers
                .iter_mut()
                .filter_map(|(cell, it)| it.subscriptions.swap_remove(&id).map(|_| cell.0));
            let subscribers = haunted
                .chain([self.world.shard.0])
                .filter(|cell| *cell != target.0)
                .collect();
            let crossing = Crossing {
                target_generation: self
                    .neighbours
                    .standing_of(target)
                    .map_or(0, |standing| standing.generation),
                left_at: self.world.now,
                revisions: entity.shown.revisions.clone(),
                recent_broadcasts: entity.shown.recent_broadcasts.clone(),
                subscribers,
            };
            let state = self.entity_state(&entity, Detail::Exact);
            let (origin, reason) = (state.place, HandoffReason::Crossing.into());
            self.depart(
                id,
                entity.hop,
                target,
                EntityState {
                    crossing: Some(crossing.into()),
                    reason,
                    ..state
                },
                origin,
                &Bytes::new(),
            );
            self.leave_ghost(id, target, entity);
        }
        !crossings.is_empty()
    }

    /// The next cell's copies of the entities in its view are a tick older or newer than these.
    fn note_what_it_has_seen(&mut self, id: Id) {
        let mut link = self.world.entities[&id].link.take();
        for seen in link
            .iter_mut()
            .flat_map(|link| link.seen.iter_mut().flatten())
            .filter(|seen| seen.lag.is_none())
        {
            seen.lag = self
                .world
                .find(seen.id)
                .and_then(|index| self.world.at(index))
                .map(|(_, Entity { shown, .. })| {
                    Box::new(Lag {
                        pose: Some(shown.pose),
                        revision: shown.revision,
                        heard: shown.revision,
                        ..Lag::default()
                    })
                });
        }
        self.world.entities[&id].link = link;
    }

    fn leave_ghost(&mut self, id: Id, owner: ShardId, entity: Entity) {
        let (layout, mut ghost) = (self.world.layout(entity.kind), self.new_entity(entity.kind));
        let copied = ghost.components.decode_public(
            layout,
            &entity.components.encode_public(layout, |_| true),
            drop,
        );
        debug_assert!(copied.is_ok());
        let Entity {
            pose,
            presence,
            shown,
            hop,
            ..
        } = entity;
        self.add_ghost(
            id,
            owner,
            Entity {
                pose,
                presence,
                shown,
                hop: hop + 1,
                ..ghost
            },
        );
    }
}

/// The target's side.
impl Shard {
    /// Whether the entity can go on at once. If this copy of the offer may have been taken before, it cannot.
    pub(super) fn can_run_at_once(
        &self,
        source: ShardId,
        transfer: &Transfer,
        state: &EntityState,
    ) -> bool {
        let id = transfer.entity.unwrap_or_default();
        state.crossing.as_ref().is_some_and(|crossing| {
            crossing.target_generation == self.mint.generation
                && self.world.now < crossing.left_at + ADMISSION_MEMORY / 2
                && self
                    .neighbours
                    .admissions
                    .get(&id)
                    .is_none_or(|(hop, _)| *hop < transfer.hop)
                && self
                    .neighbours
                    .standing_of(source)
                    .is_none_or(|it| it.generation <= transfer.source_generation)
                && !self.world.entities.contains_key(&id)
        })
    }

    pub(super) fn run_at_once(&mut self, id: Id, hop: u64, mut state: EntityState) {
        let Crossing {
            revisions,
            recent_broadcasts,
            subscribers,
            ..
        } = *state.crossing.take().unwrap_or_default();
        self.neighbours.admissions.insert(id, (hop, self.world.now));
        self.handoffs.departures.remove(&id);
        if let Err(error) = self.arrive(id, hop, state, None, false, &Bytes::new()) {
            self.out.log(
                Some(id),
                &Bytes::new(),
                format!("an entity that has crossed cannot be run: {error}"),
            );
        }
        let Some(Entity {
            shown,
            committed_version,
            ..
        }) = self.world.entities.get_mut(&id)
        else {
            return;
        };
        *committed_version = 0;
        if revisions.len() == shown.revisions.len() {
            shown.revisions = revisions;
        }
        shown.recent_broadcasts = recent_broadcasts;
        for cell in subscribers {
            let haunting = Haunting {
                hop,
                ..Haunting::default()
            };
            self.neighbours
                .peers
                .entry(ShardId(cell))
                .and_modify(|peer| _ = peer.subscriptions.insert(id, haunting));
        }
        self.out.repartitioning.handoffs += 1;
    }

    /// The claim of an entity that runs already, or has even left again, is decided.
    pub(super) fn confirm(&mut self, id: Id, hop: u64, arrival: Arrival, won: bool) {
        let address = id.part(Part::Cell);
        if !won {
            self.move_out(id);
            self.post.take(address);
            self.handoffs.departures.remove(&id);
            self.residence.buried.remove(&address);
            return self.index_positions();
        }
        let commits = arrival.commits || arrival.calls.len() + arrival.held.len() > 0;
        self.commits
            .held
            .extend(arrival.held.into_iter().map(|mut held| {
                held.version = self.version;
                held
            }));
        arrival
            .calls
            .into_iter()
            .for_each(|call| self.file_at_home(call));
        commits.then(|| self.save_soon());
        self.touch(address);
        if let Some(entity) = self.world.entities.get_mut(&id) {
            entity.committed_version = if commits { self.version } else { 0 };
            (self.world.home(id) != self.world.shard).then(|| self.report(id, &Bytes::new()));
        } else if let Some(departure) = self.handoffs.departures.get_mut(&id) {
            (departure.changed_version, departure.frozen.commit_version) =
                (self.version, self.commits.version);
        } else {
            self.residence.bury(address, hop, self.version);
        }
        if std::mem::take(&mut self.handoffs.has_put_off_calls) {
            self.fetch_calls();
        }
    }
}
