//! The space around a cell part, and the ways into and out of one.

use crate::{
    Cell, Ctx, Fault, SpaceId, Team, ToSpace, Vec3,
    ids::Side,
    shard::{Effect, Entry, Place},
};

/// The current space. These methods are for a cell part. They panic on a position that is not
/// finite, except for the read-only queries.
impl Ctx<'_> {
    /// The space that this entity is in.
    pub fn space(&self) -> SpaceId {
        self.only_in(Side::Cell, "space");
        SpaceId::of(self.world.first_cell)
    }

    /// The name of this entity's space, or of the space's template.
    pub fn space_name(&self) -> &str {
        self.only_in(Side::Cell, "space_name");
        self.world.space().map_or("", |space| &space.name)
    }

    /// Sets how far this entity sees, in any space, until it leaves the world. `None` uses the
    /// space's radius.
    ///
    /// # Panics
    /// If the radius is negative or not a number.
    pub fn set_view_radius(&mut self, metres: Option<f32>) {
        self.only_in(Side::Cell, "set_view_radius");
        assert!(
            metres.is_none_or(|metres| metres >= 0.0),
            "{metres:?} is not a radius"
        );
        self.effects.push(Effect::SetViewRadius(metres));
    }

    /// Sets this entity's priority for updates to a client that is [over its
    /// budget](crate::Space::bytes_per_second): the higher, the sooner they are sent. The default
    /// is 1. The setting lasts until the entity leaves the world.
    ///
    /// # Panics
    /// If `importance` is not between 0.01 and 100.
    pub fn set_importance(&mut self, importance: f32) {
        self.only_in(Side::Cell, "set_importance");
        assert!(
            (0.01..=100.0).contains(&importance),
            "the importance {importance} is not between 0.01 and 100"
        );
        self.effects.push(Effect::SetImportance(importance));
    }

    /// The cells that this space has at present, for a debug view. Nothing else should depend on
    /// them.
    pub fn cells(&self) -> &[Cell] {
        self.only_in(Side::Cell, "cells");
        &self.world.cells
    }

    /// This entity's team.
    pub fn team(&self) -> Option<Team> {
        self.only_in(Side::Cell, "team");
        self.entity().presence.team.map(Team)
    }

    /// Puts this entity on a team, in any space, until it leaves the world. Teammates see its
    /// `#[sync(team)]` fields.
    pub fn set_team(&mut self, team: Option<Team>) {
        self.only_in(Side::Cell, "set_team");
        self.effects.push(Effect::SetTeam(team.map(|team| team.0)));
    }

    /// Moves this cell part to a space on any pod at the end of the tick, with its fields, timers,
    /// subscriptions, pending replies and mail. If the teleport fails, the part stays where it was
    /// and gets [`TeleportFailed`](crate::hooks::TeleportFailed). Of several teleports in one tick,
    /// the last wins.
    ///
    /// # Panics
    /// If this entity is the space's own entity, or a building.
    pub fn teleport(&mut self, space: impl ToSpace, position: Vec3) {
        self.only_in(Side::Cell, "teleport");
        assert!(
            self.entity().id() != self.world.space_id(),
            "a space's own entity cannot teleport"
        );
        assert!(
            self.entity().footprint.is_empty() && !self.layout().is_building,
            "a building cannot teleport"
        );
        if let Some(place) = self.destination(&space, position) {
            self.effects.push(Effect::Teleport(place));
        }
    }
}

/// Entering and leaving the world. These methods are for a base part, which gets
/// [`TeleportFailed`](crate::hooks::TeleportFailed) if its cell part cannot enter.
impl Ctx<'_> {
    /// Brings the cell part back to where it left the world. The first time, or if it cannot go
    /// back, the part starts at the place given here. Does nothing if the part is already in the
    /// world.
    pub fn enter_world(&mut self, first_space: impl ToSpace, first_position: Vec3) {
        self.only_in(Side::Base, "enter_world");
        self.enter(&first_space, first_position, true);
    }

    /// Brings the cell part to exactly this place. A cell part that is already in the world is told
    /// to [`teleport`](Self::teleport), and any failure is then reported to the cell part.
    pub fn enter_space(&mut self, space: impl ToSpace, position: Vec3) {
        self.only_in(Side::Base, "enter_space");
        self.enter(&space, position, false);
    }

    /// Takes the cell part out of the world, as a logout does. The part keeps its persisted fields
    /// and its place.
    pub fn leave_world(&mut self) {
        self.only_in(Side::Base, "leave_world");
        self.effects.push(Effect::LeaveWorld);
    }

    fn enter(&mut self, space: &dyn ToSpace, position: Vec3, resumes: bool) {
        let id = self.ids.id();
        if let Some(place) = self.destination(space, position) {
            self.effects
                .push(Effect::EnterWorld(Entry { id, place, resumes }));
        }
    }

    /// Resolves a destination. If the space cannot exist, queues `TeleportFailed` for the entity
    /// and returns `None`.
    fn destination(&mut self, space: &dyn ToSpace, position: Vec3) -> Option<Place> {
        let (space, name) = space.to_space();
        let position = finite(position);
        if !self.world.blueprint.may_have_cell(space.shard()) {
            let refusal = Fault::NoSuchSpace.because(format!("There is no space `{name:.64}`."));
            self.effects.push(Effect::FailTeleport(space, refusal));
            return None;
        }
        Some(Place {
            space: space.shard(),
            position,
            facing: 0.0,
        })
    }
}

pub(super) fn finite(position: Vec3) -> Vec3 {
    assert!(
        position.is_finite(),
        "{position:?} is not a finite position"
    );
    position
}
