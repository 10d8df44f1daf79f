//! The store of a shard's entities, and of its ghosts of other cells' entities.
//!
//! Each kind has a [`Table`] with a row for each entity and a typed column for each component.
//! Nothing scans all rows in a step, because whoever takes an entity to alter it also marks it:
//!
//! | Taken by | May alter | Is saved again | Is *visited* |
//! |---|---|---|---|
//! | [`change`](Entities::change) | All of it | Yes | Yes |
//! | [`visit`](Entities::visit) | Its [`Runtime`] | No | Yes |
//! | A handler or a system | Components, pose | If they differ | If others can see the field |
//!
//! The later phases of a step look only at the visited entities: for leaving, for frames, and for
//! their next [`Deadlines`].
//!
//! Invariants:
//!
//! - Rows are dense, and a removal moves the last row. A [`Key`] therefore holds only until the
//!   next removal from its table, and none happens while game code runs.
//! - A snapshot keeps the order of the rows. All that game code can observe is in that order, and
//!   never in the order of marking, so a shard goes on in the same way whether or not it has moved.

mod column;
mod components;
mod dirty;
mod entity;
mod proximity;
mod resources;
mod rows;
mod table;

use std::{collections::BTreeSet, sync::Arc};

use cellmesh_proto::{Micros, shard::Id};
use rustc_hash::FxHashMap;

use self::proximity::Proximity;
pub(crate) use self::{
    column::{ChangeLog, Column},
    components::{Components, ComponentsRef, Selection, write_field},
    entity::{Entity, Exit, HooksRun, NewEntity, Presence, Runtime},
    resources::{Resource, Resources},
    rows::decode_rows,
    table::{Drafts, EntityRef, Table},
};
use super::{domain::Version, replication::RecentBroadcast};
use crate::{Pose, Space, Vec3, blueprint::Blueprint, component::Fields, ids::Side};

/// Where an entity or a ghost is in the store: its table and its row, as one number that sorts fast.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Key(u64);

impl Key {
    #[inline]
    pub(crate) fn new(table: usize, row: usize) -> Self {
        Self((table as u64) << 32 | row as u64)
    }

    #[inline]
    pub(crate) fn table(self) -> usize {
        (self.0 >> 32) as usize
    }

    #[inline]
    pub(crate) fn row(self) -> usize {
        self.0 as u32 as usize
    }
}

/// When an entity must be visited although nothing has touched it.
#[derive(Clone, Copy, Default)]
pub(crate) struct Deadlines {
    /// In the first upkeep from this time on.
    pub(crate) upkeep_at: Option<Micros>,
    /// In a step at this time, for which a base shard wakes.
    pub(crate) wake_at: Option<Micros>,
}

pub(crate) struct BuildingChange {
    pub(crate) id: Id,
    /// Where its viewers have had it, and where it is now.
    pub(crate) from: Vec3,
    pub(crate) to: Vec3,
    /// Empty unless it has gone.
    pub(crate) last_broadcasts: Vec<RecentBroadcast>,
}

pub(crate) struct Entities {
    /// One for each kind. A cell has as many again, for the ghosts.
    tables: Vec<Table>,
    kinds: usize,
    keys: FxHashMap<Id, Key>,
    ghost_keys: FxHashMap<Id, Key>,
    /// How many of the entities have a base part.
    with_base: usize,
    /// The entities that have a link to a client.
    linked: BTreeSet<Id>,
    upkeep_queue: BTreeSet<(Micros, Id)>,
    wake_queue: BTreeSet<(Micros, Id)>,
    /// Only a cell has them: one for all but the buildings, and one for those.
    proximity: Option<[Proximity; 2]>,
    /// The buildings and their ghosts that have come, changed or gone in this step.
    building_changes: Vec<BuildingChange>,
    /// The entities that have left in this step.
    removed: Vec<Id>,
    version: Version,
    /// The last version that changed any of the shard's records.
    last_change: Version,
}

/// Reading.
impl Entities {
    pub(crate) fn new(
        blueprint: &Blueprint,
        space: Option<&Space>,
        space_id: Id,
        version: Version,
    ) -> Self {
        let (side, copies) = if space.is_some() {
            (Side::Cell, 2)
        } else {
            (Side::Base, 1)
        };
        let kinds = blueprint.kinds.len();
        let table = |index: usize| {
            let kind = index % kinds;
            Table::new(index, kind, Arc::clone(blueprint.kinds[kind].layout(side)))
        };
        Self {
            tables: (0..copies * kinds).map(table).collect(),
            kinds,
            keys: FxHashMap::default(),
            ghost_keys: FxHashMap::default(),
            with_base: 0,
            linked: BTreeSet::new(),
            upkeep_queue: BTreeSet::new(),
            wake_queue: BTreeSet::new(),
            proximity: space.map(|space| {
                // Buildings stand closer together, and no move of theirs makes small buckets dear.
                [2.0, 8.0].map(|buckets| Proximity::new(space.view_radius / buckets, space_id))
            }),
            building_changes: Vec::new(),
            removed: Vec::new(),
            version,
            last_change: Version::default(),
        }
    }

    pub(crate) fn version(&self) -> Version {
        self.version
    }

    pub(crate) fn last_change(&self) -> Version {
        self.last_change
    }

    /// How many entities there are, without the ghosts.
    pub(crate) fn len(&self) -> usize {
        self.keys.len()
    }

    pub(crate) fn ghost_count(&self) -> usize {
        self.ghost_keys.len()
    }

    /// Whether any entity had a link to a client at the end of the last step.
    pub(crate) fn has_linked(&self) -> bool {
        !self.linked.is_empty()
    }

    pub(crate) fn count_with_base(&self) -> usize {
        self.with_base
    }

    pub(crate) fn contains(&self, id: Id) -> bool {
        self.keys.contains_key(&id)
    }

    pub(crate) fn get(&self, id: Id) -> Option<EntityRef<'_>> {
        self.keys.get(&id).map(|key| self.at(*key))
    }

    /// An entity that the caller knows to be here.
    #[track_caller]
    pub(crate) fn of(&self, id: Id) -> EntityRef<'_> {
        self.at(self.key(id))
    }

    pub(crate) fn ghost(&self, id: Id) -> Option<EntityRef<'_>> {
        self.ghost_keys.get(&id).map(|key| self.at(*key))
    }

    /// An entity, or else its ghost.
    pub(crate) fn find(&self, id: Id) -> Option<EntityRef<'_>> {
        self.get(id).or_else(|| self.ghost(id))
    }

    #[inline]
    pub(crate) fn at(&self, key: Key) -> EntityRef<'_> {
        self.tables[key.table()].entity(key.row())
    }

    #[track_caller]
    fn key(&self, id: Id) -> Key {
        match self.keys.get(&id) {
            Some(key) => *key,
            None => panic!("the entity {id} is not in this shard"),
        }
    }

    /// The tables of the entities, by kind, and then those of the ghosts.
    pub(crate) fn tables(&self) -> &[Table] {
        &self.tables
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = EntityRef<'_>> {
        self.tables[..self.kinds].iter().flat_map(Table::iter)
    }

    pub(crate) fn ghosts(&self) -> impl Iterator<Item = EntityRef<'_>> {
        self.tables[self.kinds..].iter().flat_map(Table::iter)
    }

    pub(crate) fn buildings(&self) -> impl Iterator<Item = EntityRef<'_>> {
        rows_of(&self.tables[..self.kinds], true)
    }

    pub(crate) fn all_but_buildings(&self) -> impl Iterator<Item = EntityRef<'_>> {
        rows_of(&self.tables[..self.kinds], false)
    }

    pub(crate) fn building_ghosts(&self) -> impl Iterator<Item = EntityRef<'_>> {
        rows_of(&self.tables[self.kinds..], true)
    }

    /// Complete once [`list_building_changes`](Self::list_building_changes) has run.
    pub(crate) fn building_changes(&self) -> &[BuildingChange] {
        &self.building_changes
    }

    pub(crate) fn removed(&self) -> &[Id] {
        &self.removed
    }

    pub(crate) fn is_ghost(&self, key: Key) -> bool {
        key.table() >= self.kinds
    }

    pub(crate) fn changed_since(&self, version: Version) -> impl Iterator<Item = EntityRef<'_>> {
        self.tables[..self.kinds]
            .iter()
            .flat_map(move |table| table.changed_since(version))
    }

    /// The entities and ghosts within `radius` of a point on the ground plane, as of the last
    /// [indexing](Self::index_positions).
    pub(crate) fn within(&self, centre: Vec3, radius: f32) -> impl Iterator<Item = Key> {
        self.near(centre, radius, true)
            .flatten()
            .copied()
            .filter(move |key| self.is_within(*key, centre, radius))
    }

    /// Runs of keys that include all those [`within`](Self::within) a radius.
    pub(crate) fn near(
        &self,
        centre: Vec3,
        radius: f32,
        with_buildings: bool,
    ) -> impl Iterator<Item = &[Key]> {
        self.proximity
            .iter()
            .flat_map(move |indexes| &indexes[..=usize::from(with_buildings)])
            .flat_map(move |proximity| proximity.buckets_around(centre, radius))
    }

    /// The buildings and their ghosts within a radius, each with its position.
    pub(crate) fn buildings_within(
        &self,
        centre: Vec3,
        radius: f32,
    ) -> impl Iterator<Item = (Key, Vec3)> {
        self.proximity
            .iter()
            .flat_map(move |[_, buildings]| buildings.buckets_around(centre, radius))
            .flatten()
            .filter_map(|key| Some((*key, self.tables[key.table()].indexed[key.row()]?)))
            .filter(move |(_, position)| {
                position.ground_distance_squared(centre) <= radius * radius
            })
    }

    #[inline]
    pub(crate) fn is_within(&self, key: Key, centre: Vec3, radius: f32) -> bool {
        let position = self.tables[key.table()].indexed[key.row()];
        position.is_some_and(|position| position.ground_distance_squared(centre) <= radius * radius)
    }
}

/// Changing.
impl Entities {
    /// Takes an entity to change what is saved of it.
    #[track_caller]
    pub(crate) fn change(&mut self, id: Id) -> &mut Entity {
        self.change_at(self.key(id))
    }

    pub(crate) fn change_at(&mut self, key: Key) -> &mut Entity {
        self.last_change = self.version;
        self.tables[key.table()].change(key.row(), self.version)
    }

    /// Takes an entity to change what needs no save.
    #[track_caller]
    pub(crate) fn visit(&mut self, id: Id) -> &mut Runtime {
        self.visit_at(self.key(id)).1
    }

    /// As [`visit`](Self::visit), with the entity's components to read meanwhile.
    pub(crate) fn visit_at(&mut self, key: Key) -> (ComponentsRef<'_>, &mut Runtime) {
        self.tables[key.table()].visit(key.row())
    }

    pub(crate) fn mark_shard_changed(&mut self) {
        self.last_change = self.version;
    }

    pub(crate) fn set_pose(&mut self, key: Key, pose: Pose) {
        self.last_change = self.version;
        self.tables[key.table()].set_pose(key.row(), pose, self.version);
    }

    /// Gives an entity a component, or takes an optional one away.
    pub(crate) fn set_component(&mut self, key: Key, slot: usize, value: Option<Box<dyn Fields>>) {
        self.change_at(key);
        self.tables[key.table()].set_component(key.row(), slot, value);
    }

    /// Sets all fields that are not persisted to their defaults.
    pub(crate) fn keep_only_persisted(&mut self, id: Id) {
        let key = self.key(id);
        self.change_at(key);
        self.tables[key.table()].keep_only_persisted(key.row());
    }

    /// Takes the drafts that a function will change out of a kind's table.
    pub(crate) fn lend_drafts(
        &mut self,
        kind: usize,
        slots: impl Iterator<Item = Option<usize>>,
        poses: bool,
    ) -> Drafts {
        self.tables[kind].lend_drafts(slots, poses)
    }

    /// Takes drafts back, and keeps what has changed in these rows of them.
    pub(crate) fn apply_drafts(
        &mut self,
        kind: usize,
        drafts: Drafts,
        rows: &[std::ops::Range<usize>],
    ) {
        if self.tables[kind].apply_drafts(drafts, rows, self.version) {
            self.last_change = self.version;
        }
    }

    pub(crate) fn insert(&mut self, id: Id, entity: NewEntity) -> Key {
        let key = self.tables[entity.kind].push(id, entity, self.version);
        assert!(
            self.keys.insert(id, key).is_none(),
            "the entity {id} is in this shard twice"
        );
        self.with_base += usize::from(id.has_base());
        self.last_change = self.version;
        key
    }

    pub(crate) fn remove(&mut self, id: Id) -> Option<Entity> {
        let key = self.keys.remove(&id)?;
        let entity = self.remove_row(key);
        self.removed.push(id);
        self.with_base -= usize::from(id.has_base());
        self.linked.remove(&id);
        reschedule(
            &mut self.upkeep_queue,
            id,
            entity.runtime.deadlines.upkeep_at,
            None,
        );
        reschedule(
            &mut self.wake_queue,
            id,
            entity.runtime.deadlines.wake_at,
            None,
        );
        Some(entity)
    }

    pub(crate) fn insert_ghost(&mut self, id: Id, ghost: NewEntity) -> Key {
        assert!(
            !self.contains(id),
            "the entity {id} would have a ghost in its own cell"
        );
        let key = self.tables[self.kinds + ghost.kind].push(id, ghost, self.version);
        assert!(
            self.ghost_keys.insert(id, key).is_none(),
            "the entity {id} has two ghosts"
        );
        key
    }

    pub(crate) fn remove_ghost(&mut self, id: Id) -> Option<Entity> {
        let key = self.ghost_keys.remove(&id)?;
        Some(self.remove_row(key))
    }

    /// Removes the ghost of an entity that has just come. Until the end of the tick, viewers and
    /// queries know the entity where they knew the ghost.
    pub(crate) fn replace_ghost(&mut self, id: Id) -> Option<Entity> {
        let ghost = *self.ghost_keys.get(&id)?;
        let key = self.key(id);
        let shown_pose = self.at(ghost).shown_pose();
        let indexed = self.tables[ghost.table()].indexed[ghost.row()];

        self.tables[key.table()].shown_poses[key.row()] = shown_pose;
        if let (Some(indexes), Some(position)) = (&mut self.proximity, indexed) {
            let table = &mut self.tables[key.table()];
            index_of(indexes, table).place(table, key.row(), position);
        }
        self.remove_ghost(id)
    }

    fn remove_row(&mut self, key: Key) -> Entity {
        let is_ghost = self.is_ghost(key);
        let table = &mut self.tables[key.table()];
        let last = Key::new(key.table(), table.len() - 1);
        if table.layout().is_building {
            let building = table.entity(key.row());
            self.building_changes.push(BuildingChange {
                last_broadcasts: building.runtime.replicated.last_broadcasts(),
                ..BuildingChange::of(building)
            });
        }
        if let Some(indexes) = &mut self.proximity {
            let proximity = index_of(indexes, table);
            proximity.remove(key, table.indexed[key.row()]);
            if last != key {
                proximity.rekey(last, key, table.indexed[last.row()]);
            }
        }

        let entity = table.swap_remove(key.row());
        if last != key {
            let keys = if is_ghost {
                &mut self.ghost_keys
            } else {
                &mut self.keys
            };
            keys.insert(table.entity(key.row()).id(), key);
        }
        entity
    }

    /// Sets the version that changed an entity last, as its record in a snapshot gives it.
    pub(crate) fn restore_changed_version(&mut self, id: Id, version: Version) {
        let key = self.key(id);
        self.tables[key.table()]
            .versions
            .restore(key.row(), version);
    }

    pub(crate) fn restore_versions(&mut self, version: Version, last_change: Version) {
        self.version = version;
        self.last_change = last_change;
    }
}

/// Following up what has been marked.
impl Entities {
    /// Counts a step, and visits the entities that are due to wake.
    pub(crate) fn begin_step(&mut self, now: Micros) {
        self.version = self.version.next();
        self.removed.clear();
        while let Some(id) = pop_due(&mut self.wake_queue, now) {
            self.visit(id).deadlines.wake_at = None;
        }
    }

    /// The keys of the visited entities and ghosts, in the order of their rows.
    pub(crate) fn visited(&self) -> Vec<Key> {
        let mut keys = Vec::from_iter(self.tables.iter().flat_map(Table::visited));
        keys.sort_unstable();
        keys.dedup();
        keys
    }

    /// The visited entities for which a condition holds, in the order of their rows.
    pub(crate) fn visited_where(&self, holds: impl Fn(&Entity) -> bool) -> Vec<Id> {
        let visited = self.tables[..self.kinds].iter().flat_map(Table::visited);
        let mut keys = Vec::from_iter(visited.filter(|key| holds(&self.at(*key))));
        keys.sort_unstable();
        keys.dedup();
        keys.into_iter().map(|key| self.at(key).id()).collect()
    }

    /// Visits the entities whose upkeep is due, and returns all visited ones.
    pub(crate) fn take_due_for_upkeep(&mut self, now: Micros) -> Vec<Id> {
        while let Some(id) = pop_due(&mut self.upkeep_queue, now) {
            self.visit(id).deadlines.upkeep_at = None;
        }
        self.visited_where(|_| true)
    }

    pub(crate) fn next_wake_at(&self) -> Option<Micros> {
        self.wake_queue.first().map(|(at, _)| *at)
    }

    /// Brings each table's set of running rows up to date.
    pub(crate) fn update_running(&mut self) {
        for table in &mut self.tables[..self.kinds] {
            table.update_running();
        }
    }

    /// The entities that have a link to a client, in the order of their rows.
    pub(crate) fn linked(&mut self) -> Vec<Key> {
        self.update_linked();
        let mut keys = Vec::from_iter(self.linked.iter().map(|id| self.key(*id)));
        keys.sort_unstable();
        keys
    }

    fn update_linked(&mut self) {
        for table in &mut self.tables[..self.kinds] {
            for row in table.visited.iter() {
                let runtime = &mut table.entities[row].runtime;
                let is_linked = runtime.links.any();
                if is_linked == runtime.is_listed_as_linked {
                    continue;
                }
                runtime.is_listed_as_linked = is_linked;
                if is_linked {
                    self.linked.insert(table.ids[row]);
                } else {
                    self.linked.remove(&table.ids[row]);
                }
            }
        }
    }

    /// Lets queries and views find the entities that have moved where they are now.
    pub(crate) fn index_positions(&mut self) {
        if let Some(indexes) = &mut self.proximity {
            for table in &mut self.tables {
                index_of(indexes, table).update(table);
            }
        }
    }

    /// Adds the buildings that have been visited or have moved to those that have gone.
    pub(crate) fn list_building_changes(&mut self) {
        for table in self
            .tables
            .iter()
            .filter(|table| table.layout().is_building)
        {
            let mut rows = Vec::from_iter(table.visited.iter().chain(table.moved.iter()));
            rows.sort_unstable();
            rows.dedup();
            let changes = rows
                .into_iter()
                .map(|row| BuildingChange::of(table.entity(row)));
            self.building_changes.extend(changes);
        }
    }

    /// Notes that viewers have been shown all moves.
    pub(crate) fn mark_poses_shown(&mut self) {
        self.index_positions();
        for table in &mut self.tables {
            table.mark_poses_shown();
        }
    }

    /// Files the next deadlines of each visited entity, and forgets all marks.
    pub(crate) fn end_step(&mut self, deadlines_of: impl Fn(EntityRef<'_>) -> Deadlines) {
        self.building_changes = Vec::new();
        self.update_running();
        self.mark_poses_shown();
        if self.proximity.is_some() {
            self.update_linked();
        }

        for (index, table) in self.tables.iter_mut().enumerate() {
            while let Some(row) = table.pop_visited() {
                if index >= self.kinds {
                    continue;
                }
                table.record_versions[row] = self.version;
                let id = table.entity(row).id();
                let mut new = deadlines_of(table.entity(row));
                let old = &mut table.entities[row].runtime.deadlines;
                // An upkeep that comes early is harmless, and a busy entity then stays where it is in the queue.
                if old
                    .upkeep_at
                    .is_some_and(|filed| new.upkeep_at.is_none_or(|wanted| filed <= wanted))
                {
                    new.upkeep_at = old.upkeep_at;
                }
                reschedule(&mut self.upkeep_queue, id, old.upkeep_at, new.upkeep_at);
                reschedule(&mut self.wake_queue, id, old.wake_at, new.wake_at);
                *old = new;
            }
        }
    }
}

impl BuildingChange {
    fn of(building: EntityRef<'_>) -> Self {
        Self {
            id: building.id(),
            from: building.shown_pose().position,
            to: building.pose().position,
            last_broadcasts: Vec::new(),
        }
    }
}

fn rows_of(tables: &[Table], are_buildings: bool) -> impl Iterator<Item = EntityRef<'_>> {
    let is_wanted = move |table: &&Table| table.layout().is_building == are_buildings;
    tables.iter().filter(is_wanted).flat_map(Table::iter)
}

fn index_of<'i>(indexes: &'i mut [Proximity; 2], table: &Table) -> &'i mut Proximity {
    &mut indexes[usize::from(table.layout().is_building)]
}

fn reschedule(
    queue: &mut BTreeSet<(Micros, Id)>,
    id: Id,
    old: Option<Micros>,
    new: Option<Micros>,
) {
    if old == new {
        return;
    }
    if let Some(at) = old {
        queue.remove(&(at, id));
    }
    if let Some(at) = new {
        queue.insert((at, id));
    }
}

fn pop_due(queue: &mut BTreeSet<(Micros, Id)>, now: Micros) -> Option<Id> {
    let (at, id) = *queue.first()?;
    if at > now {
        return None;
    }
    queue.pop_first();
    Some(id)
}
