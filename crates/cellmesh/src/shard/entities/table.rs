//! All entities of one kind, as columns.
//!
//! Each component, and the pose, has two columns that are equal between functions. A function
//! changes the *drafts*, while queries read the *values*. Afterwards the fields that differ are
//! copied to the values. A panic is undone by copying one row back.

use std::{
    ops::{Deref, Range},
    sync::Arc,
};

use cellmesh_proto::shard::Id;
use fixedbitset::FixedBitSet;

use super::{
    ChangeLog, Column, ComponentsRef, Entity, Key, NewEntity, Runtime,
    dirty::{self, DirtyRows, Versions},
};
use crate::{Component, Pose, Vec3, blueprint::Layout, component::Fields, shard::domain::Version};

pub(crate) struct Table {
    /// Its place among the store's tables.
    pub(super) index: usize,
    kind: usize,
    layout: Arc<Layout>,
    pub(super) ids: Vec<Id>,
    pub(super) entities: Vec<Entity>,
    /// By slot, as in the layout.
    components: Vec<ComponentColumns>,
    pub(super) poses: Vec<Pose>,
    pose_drafts: Vec<Pose>,
    /// The poses as of the last frames, from which movement is measured.
    pub(super) shown_poses: Vec<Pose>,
    /// The positions as the proximity index has them.
    pub(super) indexed: Vec<Option<Vec3>>,
    /// The rows that systems run for, and how many those are.
    running: FixedBitSet,
    running_count: usize,
    pub(super) versions: Versions,
    /// The version that last changed more of each row than its pose, or may have.
    pub(super) record_versions: Vec<Version>,
    pub(super) visited: DirtyRows,
    pub(super) moved: DirtyRows,
}

pub(super) struct ComponentColumns {
    /// A row that lacks the component has its default.
    pub(super) values: Box<dyn Column>,
    /// Absent while a function has them.
    drafts: Option<Box<dyn Column>>,
    pub(super) present: FixedBitSet,
}

impl ComponentColumns {
    fn drafts(&mut self) -> &mut dyn Column {
        self.drafts
            .as_deref_mut()
            .expect("only a running function has the drafts")
    }
}

/// The drafts that one function may change in one table.
pub(crate) struct Drafts {
    /// One for each parameter that changes a component, with the slot. Absent if the kind lacks it.
    pub(crate) components: Vec<Option<(usize, Box<dyn Column>)>>,
    pub(crate) poses: Option<Vec<Pose>>,
}

impl Drafts {
    /// Whether a function has changed a field in a row.
    pub(crate) fn has_changed_fields(&self, table: &Table, row: usize) -> bool {
        let mut columns = self.components.iter().flatten();
        columns.any(|(slot, drafts)| {
            table.components[*slot]
                .values
                .get(row)
                .differences(drafts.get(row))
                != 0
        })
    }

    /// Sets a row back to its values.
    pub(crate) fn undo(&mut self, table: &Table, row: usize) {
        for (slot, drafts) in self.components.iter_mut().flatten() {
            let value = table.components[*slot].values.get(row);
            let draft = drafts.get_mut(row);
            draft.copy(value, value.differences(draft));
        }
        if let Some(poses) = &mut self.poses {
            poses[row] = table.poses[row];
        }
    }
}

/// Reading.
impl Table {
    pub(super) fn new(index: usize, kind: usize, layout: Arc<Layout>) -> Self {
        let components = layout.components.iter().map(|spec| ComponentColumns {
            values: (spec.new_column)(),
            drafts: Some((spec.new_column)()),
            present: FixedBitSet::new(),
        });
        Self {
            index,
            kind,
            components: components.collect(),
            layout,
            ids: Vec::new(),
            entities: Vec::new(),
            poses: Vec::new(),
            pose_drafts: Vec::new(),
            shown_poses: Vec::new(),
            indexed: Vec::new(),
            running: FixedBitSet::new(),
            running_count: 0,
            versions: Versions::default(),
            record_versions: Vec::new(),
            visited: DirtyRows::default(),
            moved: DirtyRows::default(),
        }
    }

    pub(crate) fn len(&self) -> usize {
        self.ids.len()
    }

    pub(crate) fn layout(&self) -> &Arc<Layout> {
        &self.layout
    }

    #[inline]
    pub(crate) fn entity(&self, row: usize) -> EntityRef<'_> {
        EntityRef { table: self, row }
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = EntityRef<'_>> {
        (0..self.len()).map(|row| self.entity(row))
    }

    pub(crate) fn ids(&self) -> &[Id] {
        &self.ids
    }

    pub(crate) fn poses(&self) -> &[Pose] {
        &self.poses
    }

    pub(crate) fn values(&self, slot: usize) -> &dyn Column {
        &*self.components[slot].values
    }

    /// The rows that have a component.
    pub(crate) fn present(&self, slot: usize) -> &FixedBitSet {
        &self.components[slot].present
    }

    pub(crate) fn has_running(&self) -> bool {
        self.running_count > 0
    }

    /// The running rows that have each component of `with` and none of `without`.
    pub(crate) fn select(&self, with: &[usize], without: &[usize]) -> Vec<Range<usize>> {
        if self.running_count == self.len() && with.is_empty() && without.is_empty() {
            return Vec::from_iter(Some(0..self.len()).filter(|rows| !rows.is_empty()));
        }
        let mut rows = self.running.clone();
        for slot in with {
            rows.intersect_with(self.present(*slot));
        }
        for slot in without {
            rows.difference_with(self.present(*slot));
        }
        dirty::ranges(&rows)
    }

    pub(super) fn changed_since(&self, version: Version) -> impl Iterator<Item = EntityRef<'_>> {
        self.versions
            .rows_after(version)
            .map(|row| self.entity(row))
    }

    pub(super) fn visited(&self) -> impl Iterator<Item = Key> {
        self.visited.iter().map(|row| Key::new(self.index, row))
    }
}

/// Changing.
impl Table {
    pub(super) fn push(&mut self, id: Id, entity: NewEntity, version: Version) -> Key {
        let row = self.len();
        let NewEntity {
            pose,
            components,
            mut state,
            ..
        } = entity;
        let (values, unknown_fields) = components.into_parts();
        state.unknown_fields = unknown_fields;
        for (columns, value) in self.components.iter_mut().zip(values) {
            columns.present.grow(row + 1);
            columns.present.set(row, value.is_some());
            let drafts = columns
                .drafts
                .as_deref_mut()
                .expect("no entity comes while a function runs");
            columns.values.push(value, drafts);
        }

        self.ids.push(id);
        self.entities.push(state);
        self.poses.push(pose);
        self.pose_drafts.push(pose);
        self.shown_poses.push(pose);
        self.indexed.push(None);
        self.running.grow(row + 1);
        self.versions.push(version);
        self.record_versions.push(version);
        self.visited.push();
        self.moved.push();
        Key::new(self.index, row)
    }

    pub(super) fn swap_remove(&mut self, row: usize) -> Entity {
        let last = self.len() - 1;
        for columns in &mut self.components {
            columns.values.swap_remove(row);
            columns.drafts().swap_remove(row);
            dirty::swap_remove_bit(&mut columns.present, row, last);
        }

        self.running_count -= usize::from(self.running.contains(row));
        dirty::swap_remove_bit(&mut self.running, row, last);
        self.ids.swap_remove(row);
        self.poses.swap_remove(row);
        self.pose_drafts.swap_remove(row);
        self.shown_poses.swap_remove(row);
        self.indexed.swap_remove(row);
        self.versions.swap_remove(row);
        self.record_versions.swap_remove(row);
        self.visited.swap_remove(row);
        self.moved.swap_remove(row);
        self.entities.swap_remove(row)
    }

    /// Swaps two rows that are in no proximity index. Before the first step, all rows are visited and
    /// none is running.
    pub(super) fn swap_unstepped(&mut self, a: usize, b: usize) {
        debug_assert!(self.visited.contains(a) && self.visited.contains(b) && !self.has_running());
        for columns in &mut self.components {
            columns.values.swap(a, b);
            columns.drafts().swap(a, b);
            let a_is_present = columns.present.contains(a);
            columns.present.copy_bit(b, a);
            columns.present.set(b, a_is_present);
        }
        self.ids.swap(a, b);
        self.entities.swap(a, b);
        self.poses.swap(a, b);
        self.pose_drafts.swap(a, b);
        self.versions.swap(a, b);
        self.record_versions.swap(a, b);
        self.moved.mark(a);
        self.moved.mark(b);
    }

    pub(super) fn change(&mut self, row: usize, version: Version) -> &mut Entity {
        self.versions.set(row, version);
        self.visited.mark(row);
        &mut self.entities[row]
    }

    pub(super) fn visit(&mut self, row: usize) -> (ComponentsRef<'_>, &mut Runtime) {
        self.visited.mark(row);
        (
            ComponentsRef::in_table(&self.layout, &self.components, row),
            &mut self.entities[row].runtime,
        )
    }

    pub(super) fn pop_visited(&mut self) -> Option<usize> {
        self.visited.pop()
    }

    pub(super) fn set_pose(&mut self, row: usize, pose: Pose, version: Version) {
        self.poses[row] = pose;
        self.pose_drafts[row] = pose;
        self.versions.set(row, version);
        self.moved.mark(row);
    }

    pub(super) fn set_component(
        &mut self,
        row: usize,
        slot: usize,
        value: Option<Box<dyn Fields>>,
    ) {
        self.set_present(row, slot, value.is_some());
        let value = value.unwrap_or_else(self.layout.components[slot].new);
        self.assign(row, slot, &*value, u64::MAX);
    }

    pub(super) fn keep_only_persisted(&mut self, row: usize) {
        for slot in 0..self.components.len() {
            let spec = self.layout.components[slot];
            self.assign(row, slot, &*(spec.new)(), !spec.persisted);
            if spec.optional && spec.persisted == 0 {
                self.set_present(row, slot, false);
            }
        }
    }

    fn set_present(&mut self, row: usize, slot: usize, is_present: bool) {
        let present = &mut self.components[slot].present;
        if present.contains(row) != is_present {
            present.set(row, is_present);
            self.entities[row]
                .runtime
                .replicated
                .note_presence(slot, !is_present);
        }
    }

    /// Takes the fields that have a bit in `which` from another value.
    fn assign(&mut self, row: usize, slot: usize, from: &dyn Fields, which: u64) {
        let columns = &mut self.components[slot];
        let value = columns.values.get_mut(row);
        let changed = value.differences(from) & which;
        self.entities[row].runtime.replicated.note_change(
            slot,
            &self.layout.components[slot],
            changed,
            value,
        );
        value.copy(from, changed);
        columns.drafts().get_mut(row).copy(from, changed);
    }

    pub(super) fn lend_drafts(
        &mut self,
        slots: impl Iterator<Item = Option<usize>>,
        poses: bool,
    ) -> Drafts {
        let mut lend = |slot: usize| {
            let drafts = self.components[slot].drafts.take();
            (
                slot,
                drafts.expect("functions that change one component do not run at once"),
            )
        };
        Drafts {
            components: slots.map(|slot| slot.map(&mut lend)).collect(),
            poses: poses.then(|| std::mem::take(&mut self.pose_drafts)),
        }
    }

    /// Says whether anything has changed.
    pub(super) fn apply_drafts(
        &mut self,
        drafts: Drafts,
        rows: &[Range<usize>],
        version: Version,
    ) -> bool {
        let mut has_changed = false;
        for (slot, column) in drafts.components.into_iter().flatten() {
            let spec = &self.layout.components[slot];
            let log = ChangeLog {
                slot,
                spec,
                visible: spec.synced | spec.public,
                version,
                versions: &mut self.versions,
                record_versions: &mut self.record_versions,
                visited: &mut self.visited,
                entities: &mut self.entities,
            };
            has_changed |= self.components[slot].values.apply(&*column, rows, log);
            self.components[slot].drafts = Some(column);
        }

        if let Some(poses) = drafts.poses {
            for range in rows {
                let pairs = self.poses[range.clone()]
                    .iter_mut()
                    .zip(&poses[range.clone()]);
                for (row, (pose, draft)) in range.clone().zip(pairs) {
                    if pose != draft {
                        *pose = *draft;
                        self.versions.set(row, version);
                        self.moved.mark(row);
                        has_changed = true;
                    }
                }
            }
            self.pose_drafts = poses;
        }
        has_changed
    }

    pub(super) fn update_running(&mut self) {
        for row in self.visited.iter() {
            let runs = self.entities[row].runs_systems();
            if runs != self.running.contains(row) {
                self.running.set(row, runs);
                self.running_count = if runs {
                    self.running_count + 1
                } else {
                    self.running_count - 1
                };
            }
        }
    }

    pub(super) fn mark_poses_shown(&mut self) {
        while let Some(row) = self.moved.pop() {
            self.shown_poses[row] = self.poses[row];
        }
    }
}

/// An entity or a ghost in the store. It dereferences to the [`Entity`].
#[derive(Clone, Copy)]
pub(crate) struct EntityRef<'a> {
    table: &'a Table,
    row: usize,
}

impl<'a> EntityRef<'a> {
    #[inline]
    pub(crate) fn id(self) -> Id {
        self.table.ids[self.row]
    }

    #[inline]
    pub(crate) fn key(self) -> Key {
        Key::new(self.table.index, self.row)
    }

    pub(crate) fn kind(self) -> usize {
        self.table.kind
    }

    #[inline]
    pub(crate) fn layout(self) -> &'a Arc<Layout> {
        &self.table.layout
    }

    /// As dereferencing, for as long as the store is borrowed.
    #[inline]
    pub(crate) fn state(self) -> &'a Entity {
        &self.table.entities[self.row]
    }

    #[inline]
    pub(crate) fn pose(self) -> Pose {
        self.table.poses[self.row]
    }

    /// Its pose as of the last frames.
    pub(crate) fn shown_pose(self) -> Pose {
        self.table.shown_poses[self.row]
    }

    pub(crate) fn components(self) -> ComponentsRef<'a> {
        ComponentsRef::in_table(&self.table.layout, &self.table.components, self.row)
    }

    /// The component in a slot, unless it is an optional one that the entity lacks.
    #[inline]
    pub(crate) fn component<C: Component>(self, slot: usize) -> Option<&'a C> {
        let columns = &self.table.components[slot];
        columns
            .present
            .contains(self.row)
            .then(|| &columns.values.as_slice()[self.row])
    }

    /// As [`Entity::is_present`]. An entity that runs and is not visited needs no look at its state,
    /// which a query would otherwise have to fetch for each that it finds.
    #[inline]
    pub(crate) fn is_present(self) -> bool {
        let is_untouched =
            self.table.running.contains(self.row) && !self.table.visited.contains(self.row);
        is_untouched || self.state().is_present()
    }

    pub(crate) fn record_version(self) -> Version {
        self.table.record_versions[self.row]
    }

    pub(crate) fn changed_version(self) -> Version {
        self.table.versions.get(self.row)
    }

    /// The account that it is, belongs to, or is played by.
    pub(crate) fn account(self) -> Option<Id> {
        if self.is_account() {
            return Some(self.id());
        }
        self.base()
            .owner
            .or(self.control.as_ref().map(|control| control.account))
    }

    pub(crate) fn is_account(self) -> bool {
        self.kind() == crate::blueprint::ACCOUNT
    }
}

impl Deref for EntityRef<'_> {
    type Target = Entity;

    #[inline]
    fn deref(&self) -> &Entity {
        self.state()
    }
}
