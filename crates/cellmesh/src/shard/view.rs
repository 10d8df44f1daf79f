//! Who sees whom in a cell: the hooks for that, and each client's frame.

use std::{
    cell::OnceCell,
    collections::BTreeSet,
    panic::{AssertUnwindSafe, catch_unwind},
};

use bytes::Bytes;
use cellmesh_proto::{
    client::{self, Enter, Frame, Update},
    movement::Packer,
    shard::Id,
};

use super::{Entity, Shard, World, activity::Lane, job::panic_message, link::Link};
use crate::{
    EntityId, Sight, Space,
    component::Audience,
    hooks::{EnteredView, LeftView},
};

/// Decides what is in view, for all viewers in one pass.
struct Eyes<'a> {
    world: &'a World,
    space: &'a Space,
    lane: &'a Lane,
    /// The first viewer for which the rule panicked, and why.
    panic: OnceCell<(Id, String)>,
}

impl<'a> Eyes<'a> {
    fn new(world: &'a World, lane: &'a Lane) -> Option<Self> {
        Some(Self { world, space: world.space()?, lane, panic: OnceCell::new() })
    }

    fn radius(&self, viewer: usize) -> f32 {
        self.world.entities[viewer].presence.view_radius.unwrap_or(self.space.view_radius)
    }

    /// The others within a viewer's radius, whether or not the rule hides them.
    fn around(&self, viewer: usize) -> impl Iterator<Item = usize> + use<'a> {
        let near = self.world.proximity.within(self.world.entities[viewer].pose.position, self.radius(viewer));
        near.filter(move |index| *index != viewer)
    }

    /// An entity leaves a view further out than it enters, so that pacing on the edge costs nothing.
    fn still_sees(&self, viewer: usize, target: usize) -> bool {
        let reach = self.radius(viewer) * (1.0 + self.space.hysteresis);
        let [from, to] = [viewer, target].map(|index| self.world.entities[index].pose.position);
        from.ground_distance_squared(to) <= reach * reach && self.allows(viewer, target)
    }

    /// Whether a frame that was made now would have another entity in it.
    fn hears(&self, viewer: usize, speaker: usize) -> bool {
        let (Some((id, other)), entity) = (self.world.entities.get_index(speaker), &self.world.entities[viewer]) else {
            return false;
        };
        let is_near = entity.pose.position.ground_distance_squared(other.pose.position) <= self.radius(viewer).powi(2);
        let is_seen = || entity.link.iter().flat_map(|link| link.seen.iter().flatten()).any(|(seen, _)| seen == id);
        speaker != viewer && (*id == self.world.own_id() || self.still_sees(viewer, speaker) && (is_near || is_seen()))
    }

    fn allows(&self, viewer: usize, target: usize) -> bool {
        let Some((rule, (&id, entity))) = self.space.visibility.zip(self.world.entities.get_index(viewer)) else {
            return true;
        };
        let sight = Sight { world: self.world, viewer, target };
        self.lane.during(entity.kind, id, || catch_unwind(AssertUnwindSafe(|| rule(&sight)))).unwrap_or_else(|panic| {
            self.panic
                .get_or_init(|| (id, format!("the visibility rule panicked, and hides: {}", panic_message(&*panic))));
            false
        })
    }
}

impl Shard {
    pub(super) fn index_positions(&mut self) {
        let Some(bucket_side) = self.world.space().map(|space| space.view_radius / 2.0) else { return };
        let own_id = self.world.own_id();
        let placed = self.world.entities.iter().enumerate().filter(|(_, (id, _))| **id != own_id);
        self.world.proximity.rebuild(bucket_side, placed.map(|(index, (_, entity))| (index, entity.pose.position)));
    }

    /// Only the kinds that handle these hooks pay for them. A client's view is worked out later, after what they do.
    pub(super) fn run_view_hooks(&mut self) {
        let viewers = self.ids_where(|entity| entity.exit.is_none() && self.world.layout(entity.kind).has_view_hooks);
        if viewers.is_empty() {
            return;
        }
        self.index_positions();
        let (entities, no_trace) = (&self.world.entities, Bytes::new());
        let Some(eyes) = Eyes::new(&self.world, self.lanes.of_visibility()) else { return };
        let views = Vec::from_iter(viewers.iter().filter_map(|id| entities.get_index_of(id)).map(|viewer| {
            let known = entities[viewer].view.iter().filter_map(|id| entities.get_index_of(id));
            let new = eyes.around(viewer).filter_map(|index| Some((index, entities.get_index(index)?.0)));
            let new = new.filter(|(index, id)| !entities[viewer].view.contains(id) && eyes.allows(viewer, *index));
            let seen = known.filter(|index| eyes.still_sees(viewer, *index)).chain(new.map(|(index, _)| index));
            let staying = seen.filter_map(|index| entities.get_index(index)).filter(|(_, other)| other.exit.is_none());
            staying.map(|(id, _)| *id).collect::<BTreeSet<_>>()
        }));
        eyes.panic.into_inner().into_iter().for_each(|(id, message)| self.out.log(Some(id), &no_trace, message));
        for (id, view) in viewers.into_iter().zip(views) {
            if view != self.world.entities[&id].view {
                let old = std::mem::replace(&mut self.world.entities[&id].view, view.clone());
                self.touch(self.address(id));
                old.difference(&view)
                    .for_each(|it| self.queue_hook(id, &LeftView { entity: EntityId(*it) }, &no_trace));
                view.difference(&old)
                    .for_each(|it| self.queue_hook(id, &EnteredView { entity: EntityId(*it) }, &no_trace));
            }
        }
        self.deliver_local();
    }

    /// Passes on this step's broadcasts by and to those who leave, since they will be in no view when frames are made.
    pub(super) fn say_last_words(&mut self) {
        self.overhear(|viewer, speaker| viewer.exit.is_some() || speaker.exit.is_some());
    }

    /// Gives viewers the broadcasts that no frame of this step will carry, for each pair for which `wanted` holds.
    fn overhear(&mut self, wanted: impl Fn(&Entity, &Entity) -> bool) {
        let Some(eyes) = Eyes::new(&self.world, self.lanes.of_visibility()) else { return };
        let entities = || self.world.entities.values().enumerate();
        let speakers = Vec::from_iter(entities().filter(|(_, entity)| !entity.shown.broadcasts.is_empty()));
        let mut heard = Vec::new();
        for (viewer, entity) in entities().filter(|(_, entity)| entity.link.is_some()) {
            let audible = speakers.iter().filter(|(index, other)| wanted(entity, other) && eyes.hears(viewer, *index));
            heard.extend(audible.flat_map(|(_, other)| &other.shown.broadcasts).map(|event| (viewer, event.clone())));
        }
        for (viewer, event) in heard {
            self.world.entities[viewer].link.iter_mut().for_each(|link| link.events.push(event.clone()));
        }
    }

    pub(super) fn compose_views(&mut self) {
        self.index_positions();
        self.overhear(|viewer, _| viewer.link.as_ref().is_some_and(|link| link.is_stalled()));
        let entities = self.world.entities.values_mut().enumerate();
        let mut links = Vec::from_iter(entities.filter_map(|(index, entity)| Some((index, entity.link.take()?))));
        if let Some(eyes) = Eyes::new(&self.world, self.lanes.of_visibility()).filter(|_| !links.is_empty()) {
            // For each entity, the last viewer that was found to have it in view.
            let mut seen_by = vec![usize::MAX; self.world.entities.len()];
            for (viewer, link) in &mut links {
                if link.is_stalled() {
                    link.in_sync = false;
                } else {
                    let frame = Composer::new(&eyes, *viewer, link, &mut seen_by).compose();
                    link.push_frame(Frame { tick: self.tick, ..frame }, self.world.now);
                }
            }
            eyes.panic
                .into_inner()
                .into_iter()
                .for_each(|(id, message)| self.out.log(Some(id), &Bytes::new(), message));
        }
        links.into_iter().for_each(|(viewer, link)| self.world.entities[viewer].link = Some(link));
        self.world.entities.values_mut().for_each(|entity| entity.shown.broadcasts.clear());
    }
}

struct Composer<'a> {
    eyes: &'a Eyes<'a>,
    viewer: usize,
    link: &'a mut Link,
    seen_by: &'a mut [usize],
    frame: Frame,
    /// No short id below this is free.
    first_free: usize,
}

impl<'a> Composer<'a> {
    fn new(eyes: &'a Eyes<'a>, viewer: usize, link: &'a mut Link, seen_by: &'a mut [usize]) -> Self {
        let blueprint = &eyes.world.blueprint;
        let frame = link.begin_view(client::Part::Cell, blueprint, || blueprint.schema.clone());
        Self { eyes, viewer, link, seen_by, frame, first_free: 0 }
    }

    fn compose(mut self) -> Frame {
        let Eyes { world, space, .. } = *self.eyes;
        if self.frame.reset {
            let (entity, view_radius) = (world.own_id().to_bytes().to_vec().into(), self.eyes.radius(self.viewer));
            let Space { tick_hz, precision, .. } = *space;
            self.frame.space =
                Some(client::Space { name: space.name.clone(), tick_hz, precision, view_radius, entity });
            self.link.seen.clear();
            self.enter(self.viewer);
            world.entities.get_index_of(&world.own_id()).into_iter().for_each(|space| self.enter(space));
        } else {
            self.update_seen();
        }
        for index in self.eyes.around(self.viewer) {
            if self.seen_by[index] != self.viewer && self.eyes.allows(self.viewer, index) {
                self.enter(index);
            }
        }
        self.frame.events.extend(self.link.take_events());
        self.frame
    }

    fn audience(&self, index: usize) -> Audience {
        let entities = &self.eyes.world.entities;
        match index {
            _ if index == self.viewer => Audience::Owner,
            _ if entities[index].is_teammate_of(&entities[self.viewer]) => Audience::Teammate,
            _ => Audience::Other,
        }
    }

    fn update_seen(&mut self) {
        let (world, mut moves) = (self.eyes.world, Packer::default());
        for short_id in 0..self.link.seen.len() as u32 {
            let Some((id, before)) = self.link.seen[short_id as usize].take() else { continue };
            let stays =
                |index: usize| index == self.viewer || id == world.own_id() || self.eyes.still_sees(self.viewer, index);
            let Some((index, _, entity)) = world.entities.get_full(&id).filter(|(index, ..)| stays(*index)) else {
                self.frame.leaves.push(short_id);
                continue;
            };
            let audience = self.audience(index);
            (self.link.seen[short_id as usize], self.seen_by[index]) = (Some((id, audience)), self.viewer);
            moves.push(short_id, &entity.shown.movement);
            let edits = if audience == before {
                entity.shown.edits[audience as usize].clone()
            } else {
                // This tick's edits must be those that both audiences get: a team's are hidden, or sent whole.
                let difference = entity.components.show_to(world.layout(entity.kind), Some(before), audience);
                [&entity.shown.edits[Audience::Other as usize][..], &difference].concat().into()
            };
            self.frame.updates.extend((!edits.is_empty()).then_some(Update { short_id, edits }));
            if index != self.viewer {
                entity.shown.broadcasts.iter().for_each(|event| self.link.events.push(event.clone()));
            }
        }
        self.frame.moves = moves.finish().into();
    }

    fn enter(&mut self, index: usize) {
        let (world, audience) = (self.eyes.world, self.audience(index));
        let Some((&id, entity)) = world.entities.get_index(index) else { return };
        let seen = &mut self.link.seen;
        let short_id = (self.first_free..seen.len()).find(|short_id| seen[*short_id].is_none()).unwrap_or_else(|| {
            seen.push(None);
            seen.len() - 1
        });
        (seen[short_id], self.first_free, self.seen_by[index]) = (Some((id, audience)), short_id + 1, self.viewer);
        self.frame.enters.push(Enter {
            short_id: short_id as u32,
            entity: Bytes::copy_from_slice(&id.to_bytes()),
            kind: entity.kind as u32,
            pose: Some(entity.shown.pose),
            edits: entity.components.show_to(world.layout(entity.kind), None, audience).into(),
        });
        if index != self.viewer {
            entity.shown.broadcasts.iter().for_each(|event| self.link.events.push(event.clone()));
        }
    }
}
