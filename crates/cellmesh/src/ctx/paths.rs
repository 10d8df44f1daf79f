//! Path searches.

use cellmesh_proto::{
    pathfinding::{Collider, Options},
    shard::Id,
};

use super::space::finite;
use crate::{
    Ctx, PathId, Vec3,
    ids::Side,
    shard::{Effect, PathSearch},
};

const RADIUS_MAX: f32 = cellmesh_nav::Query::RADIUS_MAX;
const COLLIDERS_MAX: usize = 4096;

/// Paths.
impl Ctx<'_> {
    /// From a cell part: asks the pathfinding service for the shortest path over the grid or the
    /// mesh as it is now.
    ///
    /// The answer comes as [`PathFound`](crate::hooks::PathFound), even if the cell moves
    /// meanwhile, but not after a teleport or a later search by the same entity. In a space with
    /// neither, the path is just the goal, whatever the options.
    ///
    /// # Panics
    /// If a position is not finite.
    pub fn find_path(&mut self, from: Vec3, goal: Vec3) -> Searching<'_> {
        self.only_in(Side::Cell, "find_path");
        let search = PathSearch {
            from: finite(from),
            goal: finite(goal),
            options: None,
        };
        let ticket = self.ids.id();
        self.effects.push(Effect::FindPath { ticket, search });
        let Some(Effect::FindPath { search, .. }) = self.effects.last_mut() else {
            unreachable!("it was just pushed")
        };
        Searching { ticket, search }
    }
}

/// A path search that is being [asked for](Ctx::find_path).
pub struct Searching<'a> {
    ticket: Id,
    search: &'a mut PathSearch,
}

impl Searching<'_> {
    /// Keeps the path this far from walls and from [avoided](Self::avoiding) units. On a grid there
    /// is no path from a tile whose centre is nearer than this to a wall. A mesh always keeps the
    /// radius that it was baked for.
    ///
    /// # Panics
    /// If `metres` is not between 0 and 32.
    pub fn radius(self, metres: f32) -> Self {
        assert!(
            (0.0..=RADIUS_MAX).contains(&metres),
            "the radius {metres} is not between 0 and {RADIUS_MAX}"
        );
        self.with(|options| options.radius = metres)
    }

    /// Routes around other units, each given by its position and radius. The path may lead away
    /// from a unit that its start overlaps.
    ///
    /// # Panics
    /// If there are more than 4,096 units.
    pub fn avoiding(self, units: impl IntoIterator<Item = (Vec3, f32)>) -> Self {
        self.with(|Options { colliders, .. }| {
            colliders.extend(
                units
                    .into_iter()
                    .map(|(Vec3 { x, y, z }, radius)| Collider {
                        x,
                        y: z,
                        radius,
                        height: y,
                    }),
            );
            assert!(
                colliders.len() <= COLLIDERS_MAX,
                "a search avoids at most {COLLIDERS_MAX} units"
            );
        })
    }

    /// If the goal is unreachable, ends the path at the centre of the nearest reachable tile, or at
    /// the nearest reachable point of a mesh.
    pub fn or_nearest(self) -> Self {
        self.with(|options| options.nearest = true)
    }

    /// Lets path segments run at any angle, where they cross no wall and no avoided unit. On a
    /// mesh they always do.
    pub fn smooth(self) -> Self {
        self.with(|options| options.smooth = true)
    }

    /// On a grid: within 40 m of the start, goes by the true shapes of the walls and the avoided units,
    /// and not by whole tiles. The path then takes each gap that the radius fits, and no other. This
    /// costs some milliseconds, so keep it for a unit that is stuck. On a mesh, each search is precise.
    pub fn precise(self) -> Self {
        self.with(|options| options.precise = true)
    }

    /// The id that [`PathFound`](crate::hooks::PathFound) will carry.
    pub fn id(&self) -> PathId {
        PathId(self.ticket)
    }

    fn with(self, change: impl FnOnce(&mut Options)) -> Self {
        change(self.search.options.get_or_insert_default());
        self
    }
}
