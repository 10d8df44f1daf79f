//! Placing buildings.
//!
//! A space's first cell runs all of its buildings, and a footprint is part of its building's record.
//! So one handler decides who gets a tile, and no crash can keep the one without the other.

use cellmesh_nav::Plot;

use super::space::finite;
use crate::{Ctx, Kind, Making, Pose, Refusal, Vec3, ids::Side, shard::Origin};

/// The tiles that a building takes, counted along x and z from the tile that its position is in.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Footprint {
    offsets: Vec<(i16, i16)>,
}

impl Footprint {
    /// Just the tile at the building's position.
    pub fn tile() -> Self {
        Self::rectangle(1, 1)
    }

    /// So many tiles along x and along z. The building's position is in the tile with the least
    /// coordinates.
    pub fn rectangle(width: u8, depth: u8) -> Self {
        let row = |z: u8| (0..width).map(move |x| (x.into(), z.into()));
        Self::tiles((0..depth).flat_map(row))
    }

    /// Any shape, as the x and z of each tile.
    pub fn tiles(offsets: impl IntoIterator<Item = (i16, i16)>) -> Self {
        Self {
            offsets: offsets.into_iter().collect(),
        }
    }
}

/// Why a building cannot be placed.
#[derive(Refusal, Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum PlaceError {
    /// Another building has one of the tiles.
    #[refusal("Something is built there already.")]
    TileTaken,
    /// One of the tiles is a wall, or is off the grid or the mesh.
    #[refusal("Nothing can be built there.")]
    NoGround,
}

/// Buildings. These methods are for a cell part in a space that has a grid or a mesh.
impl Ctx<'_> {
    /// Makes a [building](crate::Parts::building), which takes all tiles of its footprint or none.
    /// They block walking and sight until the building is destroyed. Units that stand on them do
    /// not stop it.
    ///
    /// Any other entity has a building placed by a call to `ctx.space().cell()`.
    ///
    /// # Panics
    /// Unless this is a handler of the space's own entity or of a building. If `K` is not a building.
    pub fn place<K: Kind>(
        &mut self,
        position: Vec3,
        footprint: &Footprint,
    ) -> Result<Making<'_>, PlaceError> {
        self.only_in(Side::Cell, "place");
        let entity = self.entity();
        assert!(
            entity.id() == self.world.space_id() || !entity.footprint.is_empty(),
            "only a space's own entity or a building can place a building: send `ctx.space().cell()` a call"
        );
        let kind = self.world.blueprint.kind_of::<K>();
        assert!(
            self.world.layout(kind).is_building,
            "{} is not a building: add `parts.building()` to its definition",
            K::NAME
        );

        let plots = self.free_plots(finite(position), footprint)?;
        // Systems run side by side, and would not see each other's buildings.
        let placed = self
            .placed
            .as_mut()
            .expect("`Ctx::place` is for a handler, not a system");
        for plot in &plots {
            placed.set(*plot, true);
        }
        let id = self.ids.id();
        let origin = Origin::Spawn {
            pose: Pose {
                position,
                facing: 0.0,
            },
            footprint: plots,
        };
        Ok(self.make(id, kind, Side::Cell, origin))
    }

    /// Whether a building would fit. Any entity may ask, but only [`place`](Self::place) has the
    /// last word, since another builder may be quicker.
    pub fn can_place(&self, position: Vec3, footprint: &Footprint) -> Result<(), PlaceError> {
        self.only_in(Side::Cell, "can_place");
        self.free_plots(position, footprint).map(drop)
    }

    fn free_plots(&self, position: Vec3, footprint: &Footprint) -> Result<Box<[Plot]>, PlaceError> {
        let ground = &self.world.ground;
        assert!(ground.exists(), "the space has no grid or mesh to build on");
        assert!(!footprint.offsets.is_empty(), "a footprint needs a tile");

        let corner = Vec3::new(position.x.floor(), position.y, position.z.floor());
        let free_plot = |&(x, z): &(i16, i16)| {
            let centre = corner + Vec3::new(f32::from(x) + 0.5, 0.0, f32::from(z) + 0.5);
            let plot = ground.plot_at(centre).ok_or(PlaceError::NoGround)?;
            let is_placed = self
                .placed
                .as_ref()
                .is_some_and(|placed| placed.covers(plot));
            if is_placed || ground.footprints().covers(plot) {
                return Err(PlaceError::TileTaken);
            }
            Ok(plot)
        };
        footprint.offsets.iter().map(free_plot).collect()
    }
}
