//! Who sees whom in a cell, and the hooks for that.
//!
//! An entity enters a view within the viewer's radius, and leaves it further out, so that pacing on
//! the edge costs nothing. The space's visibility rule can hide it at any distance.

use std::{
    cell::OnceCell,
    collections::BTreeSet,
    panic::{AssertUnwindSafe, catch_unwind},
};

use cellmesh_proto::shard::Id;

use super::link::Lag;
use crate::{
    EntityId, Sight, Space, Vec3,
    hooks::{EnteredView, LeftView},
    shard::{
        Shard,
        domain::NO_TRACE,
        entities::{EntityRef, Key},
        execution::{self, Probe, panic_message},
        mail,
        outgoing::Outgoing,
        world::World,
    },
};

/// Decides what is in view, for all viewers in one pass.
pub(super) struct Interest<'a> {
    pub(super) world: &'a World,
    pub(super) space: &'a Space,
    probe: &'a Probe,
    /// The first viewer for which the rule has panicked, and why.
    panic: OnceCell<(Id, String)>,
}

impl<'a> Interest<'a> {
    pub(super) fn new(world: &'a World, probe: &'a Probe) -> Option<Self> {
        Some(Self {
            world,
            space: world.space()?,
            probe,
            panic: OnceCell::new(),
        })
    }

    pub(super) fn radius(&self, viewer: EntityRef<'_>) -> f32 {
        viewer
            .presence
            .view_radius
            .unwrap_or(self.space.view_radius)
    }

    /// A test for whether an entity that is in view stays there.
    pub(super) fn reach(&self, viewer: EntityRef<'_>) -> impl Fn(Vec3) -> bool + Copy + use<> {
        let from = viewer.pose().position;
        let reach = self.radius(viewer) * (1.0 + self.space.hysteresis);
        move |to| from.ground_distance_squared(to) <= reach * reach
    }

    /// Whether the visibility rule, if there is one, lets a viewer see a target.
    pub(super) fn allows(&self, viewer: EntityRef<'_>, target: EntityRef<'_>) -> bool {
        let Some(rule) = self.space.visibility else {
            return true;
        };
        let sight = Sight {
            world: self.world,
            viewer,
            target,
        };
        let verdict = self.probe.during(viewer.kind(), viewer.id(), || {
            catch_unwind(AssertUnwindSafe(|| rule(&sight)))
        });
        verdict.unwrap_or_else(|panic| {
            let message = || {
                format!(
                    "the visibility rule panicked, and hides: {}",
                    panic_message(&*panic)
                )
            };
            self.panic.get_or_init(|| (viewer.id(), message()));
            false
        })
    }

    fn still_sees(&self, viewer: EntityRef<'_>, target: EntityRef<'_>) -> bool {
        self.reach(viewer)(target.pose().position) && self.allows(viewer, target)
    }

    /// Whether a frame that was made now would have the speaker in it.
    fn hears(&self, viewer: EntityRef<'_>, speaker: EntityRef<'_>) -> bool {
        if speaker.key() == viewer.key() {
            return false;
        }
        let distance_squared = viewer
            .pose()
            .position
            .ground_distance_squared(speaker.pose().position);
        let is_near = distance_squared <= self.radius(viewer).powi(2);
        let link = viewer.runtime.links.own.as_deref();
        speaker.id() == self.world.space_id()
            || self.still_sees(viewer, speaker)
                && (is_near || link.is_some_and(|link| link.sees(speaker.id())))
    }

    /// The entities that a viewer's hooks should know to be in view.
    fn view_of(&self, viewer: EntityRef<'_>) -> BTreeSet<Id> {
        let entities = &self.world.entities;
        let mut view = BTreeSet::new();
        for known in viewer.view.iter().filter_map(|id| entities.find(*id)) {
            if !known.is_leaving() && self.still_sees(viewer, known) {
                view.insert(known.id());
            }
        }
        for key in entities.within(viewer.pose().position, self.radius(viewer)) {
            let other = entities.at(key);
            let is_new = key != viewer.key() && !viewer.view.contains(&other.id());
            if is_new && !other.is_leaving() && self.allows(viewer, other) {
                view.insert(other.id());
            }
        }
        view
    }

    pub(super) fn report_panic(self, out: &mut Outgoing) {
        if let Some((id, message)) = self.panic.into_inner() {
            out.log_error(Some(id), &NO_TRACE, message);
        }
    }
}

/// Only the kinds that handle these hooks pay for them. A client's view is worked out later, after
/// what the hooks do.
pub(crate) fn run_view_hooks(shard: &mut Shard) {
    let kinds = 0..shard.world.blueprint.kinds.len();
    let kinds = Vec::from_iter(kinds.filter(|kind| shard.world.layout(*kind).has_view_hooks));
    if kinds.is_empty() {
        return;
    }
    shard.world.entities.index_positions();
    let Some(interest) = Interest::new(&shard.world, shard.execution.visibility_probe()) else {
        return;
    };

    let mut changed = Vec::new();
    for viewer in kinds
        .into_iter()
        .flat_map(|kind| shard.world.entities.tables()[kind].iter())
    {
        if !viewer.is_leaving() {
            let view = interest.view_of(viewer);
            if view != viewer.view {
                changed.push((viewer.id(), view));
            }
        }
    }
    interest.report_panic(&mut shard.out);

    for (id, view) in changed {
        let old = std::mem::replace(&mut shard.world.entities.change(id).view, view.clone());
        for other in old.difference(&view) {
            execution::queue_hook(
                shard,
                id,
                &LeftView {
                    entity: EntityId(*other),
                },
                &NO_TRACE,
            );
        }
        for other in view.difference(&old) {
            execution::queue_hook(
                shard,
                id,
                &EnteredView {
                    entity: EntityId(*other),
                },
                &NO_TRACE,
            );
        }
    }
    mail::deliver_local(shard);
}

/// Passes on this step's broadcasts by and to the entities that leave, which will be in no view
/// when the frames are made.
pub(crate) fn pass_on_last_broadcasts(shard: &mut Shard) {
    pass_on_broadcasts(shard, |_, viewer, speaker| {
        viewer.is_leaving() || speaker.is_leaving()
    });
}

/// Gives viewers the broadcasts that no frame of this step will carry, for each pair that is `wanted`.
pub(super) fn pass_on_broadcasts(
    shard: &mut Shard,
    wanted: impl Fn(&World, EntityRef<'_>, EntityRef<'_>) -> bool,
) {
    let mut speakers = shard.world.entities.visited();
    speakers.retain(|key| {
        !shard
            .world
            .entities
            .at(*key)
            .runtime
            .replicated
            .broadcasts()
            .is_empty()
    });
    if speakers.is_empty() {
        return;
    }
    let viewers = shard.world.entities.linked();
    let Some(interest) = Interest::new(&shard.world, shard.execution.visibility_probe()) else {
        return;
    };

    let mut heard: Vec<(Key, Vec<_>)> = Vec::new();
    for viewer in viewers.into_iter().map(|key| shard.world.entities.at(key)) {
        let is_in_reach = interest.reach(viewer);
        for speaker in speakers.iter().map(|key| shard.world.entities.at(*key)) {
            let is_near =
                speaker.id() == shard.world.space_id() || is_in_reach(speaker.pose().position);
            if is_near && wanted(&shard.world, viewer, speaker) && interest.hears(viewer, speaker) {
                heard.push((
                    viewer.key(),
                    speaker.runtime.replicated.broadcasts().to_vec(),
                ));
            }
        }
    }

    for (viewer, events) in heard {
        if let Some(link) = &mut shard.world.entities.visit_at(viewer).1.links.own {
            for event in events {
                link.events.push(event);
            }
        }
    }
}

/// Notes what the client of an entity that crosses a border has of each entity in view. The next
/// cell's copies of those are a tick older or newer than this cell's.
pub(crate) fn remember_view(world: &mut World, id: Id) {
    let Some(precision) = world.space().map(|space| space.precision) else {
        return;
    };
    let Some(mut link) = world.entities.visit(id).links.own.take() else {
        return;
    };
    for seen in link.seen.iter_mut().flatten() {
        if seen.lag.is_none()
            && let Some(other) = world.entities.find(seen.id)
        {
            let revision = other.runtime.replicated.revision();
            let pose = other.shown_pose().quantized(precision);
            seen.lag = Some(Box::new(Lag {
                pose,
                revision,
                broadcast_revision: revision,
                ticks: 0,
            }));
        }
    }
    world.entities.visit(id).links.own = Some(link);
}
