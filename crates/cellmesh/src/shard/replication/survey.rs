//! Keeping buildings in a view without looking at them in each tick.
//!
//! A building that a client is up to date with *rests*: frames skip it. A *survey* looks for the
//! buildings that have entered or left the view. One is due when a building nearby has changed, and
//! when the viewer has gone a little way. It leaves out the ground that the last survey has covered.
//!
//! Invariant: the client has each building on [`Covered`] ground.

use fixedbitset::FixedBitSet;

use crate::{Vec3, shard::entities::BuildingChange};

/// How far a viewer goes between two surveys, as a share of its radius. A building can enter its view
/// this much late.
const STRIDE: f32 = 0.05;
/// With more changes than this in a tick, each viewer surveys without checking where they are.
const CHANGES_MAX: usize = 512;
/// With more changed places than this near a viewer, its next survey leaves nothing out.
const CHANGED_PLACES_MAX: usize = 16;

#[derive(Default)]
pub(super) struct Survey {
    /// By short id.
    resting: FixedBitSet,
    /// Where each resting building stands, by short id. Fetching that from the building would miss
    /// the processor's cache.
    positions: Vec<Vec3>,
    /// `None` unless the last survey was complete.
    covered: Option<Covered>,
}

/// The ground of a complete survey.
#[derive(Default)]
pub(super) struct Covered {
    centre: Vec3,
    radius: f32,
    /// Where a building has come, changed or gone since.
    changed_places: Vec<Vec3>,
}

impl Covered {
    /// The rim does not count, since a building there can leave the view before the next survey.
    pub(super) fn contains(&self, position: Vec3) -> bool {
        let inner_radius = self.radius * (1.0 - STRIDE);
        position.ground_distance_squared(self.centre) < inner_radius * inner_radius
            && !self.changed_places.contains(&position)
    }

    fn still_serves(&self, viewer: Vec3, radius: f32) -> bool {
        self.changed_places.is_empty()
            && self.radius == radius
            && self.centre.ground_distance_squared(viewer) <= (STRIDE * radius).powi(2)
    }
}

impl Survey {
    #[inline]
    pub(super) fn is_resting(&self, short_id: usize) -> bool {
        self.resting.contains(short_id)
    }

    pub(super) fn rest(&mut self, short_id: usize, position: Vec3) {
        self.resting.grow_and_insert(short_id);
        self.positions.resize(self.resting.len(), Vec3::default());
        self.positions[short_id] = position;
    }

    pub(super) fn forget(&mut self) {
        self.resting.clear();
        self.covered = None;
    }

    /// Must see each tick's changes, even in a tick that gets no frame.
    pub(super) fn notice(&mut self, changes: &[BuildingChange], reach: f32) {
        if changes.is_empty() {
            return;
        }
        let Some(covered) = self
            .covered
            .as_mut()
            .filter(|_| changes.len() <= CHANGES_MAX)
        else {
            return self.forget();
        };

        // What rests was within reach of where the last survey was made.
        let centre = covered.centre;
        let is_near =
            |at: &Vec3| at.ground_distance_squared(centre) <= (reach * (1.0 + STRIDE)).powi(2);
        let known_places = covered.changed_places.len();
        let places = changes.iter().flat_map(|change| [change.from, change.to]);
        covered.changed_places.extend(places.filter(is_near));

        if covered.changed_places.len() > CHANGED_PLACES_MAX {
            self.forget();
        } else if covered.changed_places.len() > known_places {
            let new_places = covered.changed_places[known_places..].to_vec();
            self.wake_where(|position| new_places.contains(&position));
        }
    }

    /// If this frame surveys: returns the ground that it may leave out, and wakes the buildings that
    /// it must look at.
    pub(super) fn begin_if_due(&mut self, viewer: Vec3, radius: f32) -> Option<Covered> {
        if let Some(covered) = &self.covered
            && covered.still_serves(viewer, radius)
        {
            return None;
        }
        let covered = self.covered.take().unwrap_or_default();
        self.wake_where(|position| {
            !covered.contains(position)
                || position.ground_distance_squared(viewer) > radius * radius
        });
        Some(covered)
    }

    /// The client has all buildings within the radius.
    pub(super) fn complete(&mut self, viewer: Vec3, radius: f32) {
        self.covered = Some(Covered {
            centre: viewer,
            radius,
            changed_places: Vec::new(),
        });
    }

    fn wake_where(&mut self, must_wake: impl Fn(Vec3) -> bool) {
        for (short_id, position) in self.positions.iter().enumerate() {
            if must_wake(*position) {
                self.resting.remove(short_id);
            }
        }
    }
}
