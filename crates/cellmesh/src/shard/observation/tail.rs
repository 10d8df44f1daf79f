//! The events of the entities that operators tail. A change is found by comparing an entity before
//! and after game code, so a shard keeps nothing for a tail from one step to the next.

use std::{collections::BTreeMap, fmt::Display};

use cellmesh_proto::shard::{Id, TailEvent, tail_event::Sort};

use super::Observation;
use crate::shard::{entities::Selection, world::World};

const DETAIL_CHARS_MAX: usize = 1000;

/// An entity's fields as JSON, each by its name after its component's.
pub(super) type State = BTreeMap<String, String>;

/// The tailed entities that are here, before the systems run.
pub(crate) struct TailedStates(Vec<(Id, State)>);

impl TailedStates {
    pub(crate) fn take(observation: &Observation, world: &World) -> Self {
        let state = |id: &Id| Some((*id, observation.state_of(world, *id)?));
        let mut states = Vec::from_iter(observation.tailed.iter().filter_map(state));
        // Two operators may tail one entity.
        states.sort_by_key(|(id, _)| *id);
        states.dedup_by_key(|(id, _)| *id);
        Self(states)
    }

    pub(crate) fn report_changes(self, observation: &mut Observation, world: &World) {
        for (id, before) in self.0 {
            observation.report_changes(world, id, &before);
        }
    }
}

impl Observation {
    #[inline]
    pub(super) fn add_to_tail(
        &mut self,
        entity: Id,
        sort: Sort,
        name: impl Display,
        detail: impl FnOnce() -> String,
    ) {
        if self.tailed.contains(&entity) {
            self.tail.push(TailEvent {
                entity: Some(entity),
                at: self.utc,
                sort: sort.into(),
                name: name.to_string(),
                detail: detail().chars().take(DETAIL_CHARS_MAX).collect(),
                ..TailEvent::default()
            });
        }
    }

    /// `None` unless the entity is tailed and here.
    #[inline]
    pub(super) fn state_of(&self, world: &World, id: Id) -> Option<State> {
        if !self.tailed.contains(&id) {
            return None;
        }
        let entity = world.entities.get(id)?;
        let mut state = cellmesh_json::fields(&entity.components().encode(Selection::All, None));
        if world.space.is_some() {
            // In whole metres, or a walk would be a change in each tick.
            let at = entity.pose().position;
            let [x, y, z] = [at.x, at.y, at.z].map(|axis| axis.round() as i64);
            state.insert("position".to_owned(), format!("[{x},{y},{z}]"));
        }
        Some(state)
    }

    pub(super) fn report_changes(&mut self, world: &World, id: Id, before: &State) {
        let Some(after) = self.state_of(world, id) else {
            return;
        };
        let removed = before.keys().filter(|name| !after.contains_key(*name));
        for name in after.keys().chain(removed) {
            let [old, new] = [before, &after].map(|it| it.get(name).map_or("none", String::as_str));
            if old != new {
                let half = DETAIL_CHARS_MAX / 2 - 2;
                self.add_to_tail(id, Sort::Change, name, || format!("{old:.half$} -> {new}"));
            }
        }
    }
}
