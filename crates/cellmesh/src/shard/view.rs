//! Who sees whom in a cell, and the hooks for that.

use std::{
    cell::OnceCell,
    collections::BTreeSet,
    panic::{AssertUnwindSafe, catch_unwind},
};

use bytes::Bytes;
use cellmesh_proto::shard::Id;

use super::{Entity, Shard, World, activity::Lane, composer::Stage, job::panic_message};
use crate::{
    EntityId, Sight, Space, Vec3,
    hooks::{EnteredView, LeftView},
};

/// Decides what is in view, for all viewers in one pass.
pub(super) struct Eyes<'a> {
    pub(super) world: &'a World,
    pub(super) space: &'a Space,
    lane: &'a Lane,
    /// The first viewer for which the rule panicked, and why.
    panic: OnceCell<(Id, String)>,
}

impl<'a> Eyes<'a> {
    fn new(world: &'a World, lane: &'a Lane) -> Option<Self> {
        Some(Self {
            world,
            space: world.space()?,
            lane,
            panic: OnceCell::new(),
        })
    }

    pub(super) fn radius(&self, viewer: usize) -> f32 {
        self.world.entities[viewer]
            .presence
            .view_radius
            .unwrap_or(self.space.view_radius)
    }

    /// The others within a viewer's radius, whether or not the rule hides them.
    pub(super) fn around(&self, viewer: usize) -> impl Iterator<Item = usize> + use<'a> {
        let near = self.world.proximity.within(
            self.world.entities[viewer].pose.position,
            self.radius(viewer),
        );
        near.filter(move |index| *index != viewer)
    }

    /// An entity leaves a view further out than it enters, so that pacing on the edge costs nothing.
    pub(super) fn reach(&self, viewer: usize) -> impl Fn(Vec3) -> bool + use<> {
        let (from, reach) = (
            self.world.entities[viewer].pose.position,
            self.radius(viewer) * (1.0 + self.space.hysteresis),
        );
        move |to| from.ground_distance_squared(to) <= reach * reach
    }

    fn still_sees(&self, viewer: usize, target: usize) -> bool {
        let is_near = |(_, it): (Id, &Entity)| self.reach(viewer)(it.pose.position);
        self.world.at(target).is_some_and(is_near) && self.allows(viewer, target)
    }

    /// Whether a frame that was made now would have another entity in it.
    fn hears(&self, viewer: usize, speaker: usize) -> bool {
        let (Some((id, other)), entity) = (self.world.at(speaker), &self.world.entities[viewer])
        else {
            return false;
        };
        let is_near = entity
            .pose
            .position
            .ground_distance_squared(other.pose.position)
            <= self.radius(viewer).powi(2);
        let is_seen = || {
            entity
                .link
                .iter()
                .flat_map(|link| link.seen.iter().flatten())
                .any(|seen| seen.id == id)
        };
        speaker != viewer
            && (id == self.world.space_id()
                || self.still_sees(viewer, speaker) && (is_near || is_seen()))
    }

    pub(super) fn allows(&self, viewer: usize, target: usize) -> bool {
        let Some((rule, (&id, entity))) = self
            .space
            .visibility
            .zip(self.world.entities.get_index(viewer))
        else {
            return true;
        };
        let sight = Sight {
            world: self.world,
            viewer,
            target,
        };
        self.lane
            .during(entity.kind, id, || {
                catch_unwind(AssertUnwindSafe(|| rule(&sight)))
            })
            .unwrap_or_else(|panic| {
                self.panic.get_or_init(|| {
                    (
                        id,
                        format!(
                            "the visibility rule panicked, and hides: {}",
                            panic_message(&*panic)
                        ),
                    )
                });
                false
            })
    }
}

impl Shard {
    pub(super) fn index_positions(&mut self) {
        let Some(bucket_side) = self.world.space().map(|space| space.view_radius / 2.0) else {
            return;
        };
        let mut proximity = std::mem::take(&mut self.world.proximity);
        let placed = self.world.indexes().filter_map(|index| {
            let (id, entity) = self.world.at(index)?;
            (id != self.world.space_id() && entity.is_present())
                .then_some((index, entity.pose.position))
        });
        proximity.rebuild(bucket_side, placed);
        self.world.proximity = proximity;
    }

    /// Only the kinds that handle these hooks pay for them. A client's view is worked out later, after what they do.
    pub(super) fn run_view_hooks(&mut self) {
        let viewers = self.ids_where(|entity| {
            entity.exit.is_none() && self.world.layout(entity.kind).has_view_hooks
        });
        if viewers.is_empty() {
            return;
        }
        self.index_positions();
        let (world, entities, no_trace) = (&self.world, &self.world.entities, Bytes::new());
        let Some(eyes) = Eyes::new(&self.world, self.lanes.of_visibility()) else {
            return;
        };
        let views = Vec::from_iter(
            viewers
                .iter()
                .filter_map(|id| entities.get_index_of(id))
                .map(|viewer| {
                    let known = entities[viewer]
                        .view
                        .iter()
                        .filter_map(|id| world.find(*id));
                    let new = eyes
                        .around(viewer)
                        .filter_map(|index| Some((index, world.at(index)?.0)));
                    let new = new.filter(|(index, id)| {
                        !entities[viewer].view.contains(id) && eyes.allows(viewer, *index)
                    });
                    let seen = known
                        .filter(|index| eyes.still_sees(viewer, *index))
                        .chain(new.map(|(index, _)| index));
                    let staying = seen
                        .filter_map(|index| world.at(index))
                        .filter(|(_, other)| other.exit.is_none());
                    staying.map(|(id, _)| id).collect::<BTreeSet<_>>()
                }),
        );
        eyes.panic
            .into_inner()
            .into_iter()
            .for_each(|(id, message)| self.out.log(Some(id), &no_trace, message));
        for (id, view) in viewers.into_iter().zip(views) {
            if view != self.world.entities[&id].view {
                let old = std::mem::replace(&mut self.world.entities[&id].view, view.clone());
                self.touch(self.address(id));
                old.difference(&view).for_each(|it| {
                    self.queue_hook(
                        id,
                        &LeftView {
                            entity: EntityId(*it),
                        },
                        &no_trace,
                    )
                });
                view.difference(&old).for_each(|it| {
                    self.queue_hook(
                        id,
                        &EnteredView {
                            entity: EntityId(*it),
                        },
                        &no_trace,
                    )
                });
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
        let Some(eyes) = Eyes::new(&self.world, self.lanes.of_visibility()) else {
            return;
        };
        let entities = || self.world.entities.values().enumerate();
        let all = self
            .world
            .indexes()
            .filter_map(|index| Some((index, self.world.at(index)?.1)));
        let speakers =
            Vec::from_iter(all.filter(|(_, entity)| !entity.shown.broadcasts.is_empty()));
        let mut heard = Vec::new();
        for (viewer, entity) in entities().filter(|(_, entity)| entity.link.is_some()) {
            let audible = speakers
                .iter()
                .filter(|(index, other)| wanted(entity, other) && eyes.hears(viewer, *index));
            heard.extend(
                audible
                    .flat_map(|(_, other)| &other.shown.broadcasts)
                    .map(|event| (viewer, event.clone())),
            );
        }
        for (viewer, event) in heard {
            self.world.entities[viewer]
                .link
                .iter_mut()
                .for_each(|link| link.events.push(event.clone()));
        }
    }

    pub(super) fn compose_views(&mut self) {
        self.index_positions();
        self.overhear(|viewer, _| viewer.link.as_ref().is_some_and(|link| link.is_stalled()));
        let entities = self.world.entities.values_mut().enumerate();
        let mut links = Vec::from_iter(
            entities.filter_map(|(index, entity)| Some((index, entity.link.take()?))),
        );
        if let Some(eyes) =
            Eyes::new(&self.world, self.lanes.of_visibility()).filter(|_| !links.is_empty())
        {
            let mut stage = Stage::new(&eyes, &self.neighbours.gone);
            for (viewer, link) in &mut links {
                if link.is_stalled() {
                    link.in_sync = false;
                } else {
                    stage.compose(*viewer, link, self.tick);
                }
            }
            eyes.panic
                .into_inner()
                .into_iter()
                .for_each(|(id, message)| self.out.log(Some(id), &Bytes::new(), message));
        }
        links
            .into_iter()
            .for_each(|(viewer, link)| self.world.entities[viewer].link = Some(link));
        self.world
            .entities
            .values_mut()
            .for_each(|entity| entity.shown.broadcasts.clear());
        self.world
            .ghosts
            .values_mut()
            .for_each(|ghost| ghost.entity.shown.broadcasts.clear());
    }
}
