//! One component of all entities of a kind, as a `Vec` of its own type.

use std::{any::Any, ops::Range};

use super::{
    Entity,
    dirty::{DirtyRows, Versions},
};
use crate::{
    Component,
    component::{ComponentSpec, Fields},
    shard::domain::Version,
};

/// A `Vec<C>` whose `C` is known only at run time. Another column that is passed in has the same.
pub(crate) trait Column: Any + Send + Sync {
    fn get(&self, row: usize) -> &dyn Fields;

    fn get_mut(&mut self, row: usize) -> &mut dyn Fields;

    /// Adds a row with a value, or else with the default. Adds a copy of it to `drafts`.
    fn push(&mut self, value: Option<Box<dyn Fields>>, drafts: &mut dyn Column);

    fn swap_remove(&mut self, row: usize);

    fn swap(&mut self, a: usize, b: usize);

    /// Takes over the fields that differ in these rows of `drafts`. Says whether there were any.
    fn apply(&mut self, drafts: &dyn Column, rows: &[Range<usize>], log: ChangeLog<'_>) -> bool;
}

impl dyn Column {
    pub(crate) fn as_slice<C: Component>(&self) -> &[C] {
        (self as &dyn Any).downcast_ref::<Vec<C>>().expect(BOUND)
    }

    pub(crate) fn as_vec_mut<C: Component>(&mut self) -> &mut Vec<C> {
        (self as &mut dyn Any).downcast_mut().expect(BOUND)
    }
}

const BOUND: &str = "the blueprint binds a component to a column of its type";

impl<C: Component> Column for Vec<C> {
    fn get(&self, row: usize) -> &dyn Fields {
        &self[row]
    }

    fn get_mut(&mut self, row: usize) -> &mut dyn Fields {
        &mut self[row]
    }

    fn push(&mut self, value: Option<Box<dyn Fields>>, drafts: &mut dyn Column) {
        let value = match value {
            Some(value) => *(value as Box<dyn Any>).downcast().expect(BOUND),
            None => C::default(),
        };
        let mut draft = C::default();
        draft.copy_fields(&value, value.changed_fields(&draft));
        Vec::push(self, value);
        Vec::push(drafts.as_vec_mut(), draft);
    }

    fn swap_remove(&mut self, row: usize) {
        Vec::swap_remove(self, row);
    }

    fn swap(&mut self, a: usize, b: usize) {
        self.as_mut_slice().swap(a, b);
    }

    fn apply(
        &mut self,
        drafts: &dyn Column,
        rows: &[Range<usize>],
        mut log: ChangeLog<'_>,
    ) -> bool {
        let drafts = drafts.as_slice::<C>();
        let mut has_changed = false;
        for range in rows {
            let pairs = self[range.clone()].iter_mut().zip(&drafts[range.clone()]);
            for (row, (value, draft)) in range.clone().zip(pairs) {
                let changed = value.changed_fields(draft);
                if changed != 0 {
                    log.record(row, changed, value);
                    value.copy_fields(draft, changed);
                    has_changed = true;
                }
            }
        }
        has_changed
    }
}

/// Where a column reports its changes.
pub(crate) struct ChangeLog<'a> {
    pub(super) slot: usize,
    pub(super) spec: &'a ComponentSpec,
    /// A bit for each field that clients or other entities see.
    pub(super) visible: u64,
    pub(super) version: Version,
    pub(super) versions: &'a mut Versions,
    pub(super) record_versions: &'a mut [Version],
    pub(super) visited: &'a mut DirtyRows,
    pub(super) entities: &'a mut [Entity],
}

impl ChangeLog<'_> {
    /// `changed` has a bit for each field that is about to change in `old`.
    #[inline]
    fn record(&mut self, row: usize, changed: u64, old: &dyn Fields) {
        self.versions.set(row, self.version);
        self.record_versions[row] = self.version;
        if changed & self.visible != 0 {
            self.record_visible(row, changed, old);
        }
    }

    fn record_visible(&mut self, row: usize, changed: u64, old: &dyn Fields) {
        self.visited.mark(row);
        self.entities[row]
            .runtime
            .replicated
            .note_change(self.slot, self.spec, changed, old);
    }
}
