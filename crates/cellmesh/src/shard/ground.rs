//! A cell's grid or mesh, as the game has changed it.
//!
//! A *place* names something that the game can open and close: a tile of a grid, or a door of a mesh.
//! It is *toggled* while it is the opposite of what the space's definition says. The cells of a space
//! agree on the toggled places through [`tiles`](super::cell), and on the footprints through
//! [`buildings`](super::cell).

use std::{collections::BTreeSet, sync::Arc};

use bytes::Bytes;
use cellmesh_nav::{ChunkKey, DVec2, Footprints, Mesh, MeshView, Plot};
use cellmesh_proto::pathfinding::{Changes, Chunk, Tile};
use prost::Message;

use crate::{Grid, Space, Vec3, space::Terrain};

/// Marks a place that holds a tile's x and z, and so means the same tile on a wider grid. Records of
/// format 1 may have places without it, which count the tiles row by row.
const HAS_COORDINATES: u32 = 1 << 31;
/// A door is stored as the tile whose x is its id, in this row.
const DOOR_ROW: i32 = -1;
/// How far the centre of a building's tile may be from the mesh, which keeps clear of walls.
const PLOT_REACH: f64 = 0.25;
/// How far a walkable tile is looked for.
const NEAREST_REACH: i32 = 32;

#[derive(Default)]
pub(crate) struct Ground {
    shape: Shape,
    toggled: BTreeSet<u32>,
    footprints: Footprints,
    /// The chunks of the footprints that have changed in this tick.
    changed_chunks: BTreeSet<ChunkKey>,
    /// Two corners around all that has been built since the shard was opened.
    built_extent: Option<[Vec3; 2]>,
    /// Whether a path search has carried the toggles and the footprints since they last changed.
    is_known_to_host: bool,
}

#[derive(Default)]
enum Shape {
    #[default]
    Open,
    Grid {
        original: Grid,
        /// With the toggles and the footprints.
        current: Grid,
    },
    Mesh(Arc<Mesh>),
}

/// `None` for a tile that no grid has.
pub(crate) fn tile_place(Tile { x, y }: Tile) -> Option<u32> {
    let [x, z] = [x, y].map(i32::cast_unsigned);
    (x.max(z) < Grid::SIDE_MAX).then(|| HAS_COORDINATES | (z * Grid::SIDE_MAX + x))
}

fn tile_of(place: u32) -> Tile {
    let index = place & !HAS_COORDINATES;
    Tile {
        x: (index % Grid::SIDE_MAX).cast_signed(),
        y: (index / Grid::SIDE_MAX).cast_signed(),
    }
}

/// What game code asks.
impl Ground {
    pub(crate) fn of(space: Option<&Space>) -> Self {
        let shape = match space.and_then(|space| space.terrain.as_ref()) {
            None => Shape::Open,
            Some(Terrain::Grid(grid)) => Shape::Grid {
                original: grid.clone(),
                current: grid.clone(),
            },
            Some(Terrain::Mesh(mesh)) => Shape::Mesh(Arc::clone(mesh.finished())),
        };
        Self {
            shape,
            ..Self::default()
        }
    }

    pub(crate) fn exists(&self) -> bool {
        !matches!(self.shape, Shape::Open)
    }

    #[inline]
    pub(crate) fn grid(&self) -> Option<&Grid> {
        match &self.shape {
            Shape::Grid { current, .. } => Some(current),
            Shape::Open | Shape::Mesh(_) => None,
        }
    }

    #[inline]
    fn mesh(&self) -> Option<MeshView<'_>> {
        let Shape::Mesh(mesh) = &self.shape else {
            return None;
        };
        Some(MeshView {
            mesh,
            shut_doors: &self.toggled,
            footprints: &self.footprints,
        })
    }

    pub(crate) fn is_walkable(&self, position: Vec3) -> bool {
        match self.mesh() {
            Some(mesh) => mesh.is_walkable(position.widened()),
            None => self.can_walk(position, position),
        }
    }

    pub(crate) fn can_walk(&self, from: Vec3, to: Vec3) -> bool {
        match (self.mesh(), self.grid()) {
            _ if !(from.is_finite() && to.is_finite()) => false,
            (Some(mesh), _) => mesh.can_walk(from.widened(), to.widened()),
            (_, Some(grid)) => grid.can_walk(from, to),
            _ => true,
        }
    }

    /// Whether a client may move so between two reports.
    pub(crate) fn can_move(&self, from: Vec3, to: Vec3) -> bool {
        match self.mesh() {
            Some(mesh) => to.is_finite() && mesh.can_move(from.widened(), to.widened()),
            None => self.can_walk(from, to),
        }
    }

    pub(crate) fn can_see(&self, from: Vec3, to: Vec3) -> bool {
        match (self.mesh(), self.grid()) {
            (Some(mesh), _) => mesh.can_see(from.widened(), to.widened()),
            (_, Some(grid)) => grid.can_see(from, to),
            _ => true,
        }
    }

    /// Where a straight walk to the x and z of `to` ends, if nothing is in its way.
    pub(crate) fn walk_straight(&self, from: Vec3, to: Vec3) -> Option<Vec3> {
        match self.mesh() {
            Some(mesh) => mesh
                .walk_straight(from.widened(), flat(to))
                .map(Vec3::narrowed),
            None => self.can_walk(from, to).then_some(to),
        }
    }

    #[inline]
    pub(crate) fn slide_on_mesh(&self, from: Vec3, to: Vec3) -> Vec3 {
        match self.mesh() {
            Some(mesh) => mesh
                .slide(from.widened(), flat(to))
                .map_or(from, Vec3::narrowed),
            None => to,
        }
    }

    pub(crate) fn is_on_link(&self, from: Vec3, to: Vec3) -> bool {
        self.mesh()
            .is_some_and(|mesh| mesh.is_on_link(from.widened(), to.widened()))
    }

    pub(crate) fn height(&self, position: Vec3) -> Option<f32> {
        match &self.shape {
            Shape::Mesh(mesh) => Some(mesh.height_under(position.widened())? as f32),
            Shape::Open | Shape::Grid { .. } => Some(0.0),
        }
    }

    pub(crate) fn nearest(&self, position: Vec3) -> Option<Vec3> {
        match (self.mesh(), self.grid()) {
            _ if !position.is_finite() => None,
            (Some(mesh), _) => mesh.nearest(position.widened()).map(Vec3::narrowed),
            (_, Some(grid)) => grid.nearest(position, NEAREST_REACH),
            _ => Some(position),
        }
    }

    pub(crate) fn has_door(&self, id: u32) -> bool {
        self.mesh().is_some_and(|view| view.mesh.has_door(id))
    }
}

/// Opening and closing.
impl Ground {
    pub(crate) fn toggled(&self) -> &BTreeSet<u32> {
        &self.toggled
    }

    pub(crate) fn is_toggled(&self, place: u32) -> bool {
        self.toggled.contains(&place)
    }

    /// Whether a place is open in the space's definition. `None` if it does not exist.
    pub(super) fn is_open_originally(&self, place: u32) -> Option<bool> {
        match &self.shape {
            Shape::Open => None,
            Shape::Grid { original, .. } => {
                let Tile { x, y } = tile_of(place);
                Some(original.is_open(original.index(x, y)?))
            }
            Shape::Mesh(mesh) => mesh.has_door(place).then_some(true),
        }
    }

    /// Whether a place is open, whatever is built on it.
    pub(super) fn is_open(&self, place: u32) -> Option<bool> {
        Some(self.is_open_originally(place)? != self.is_toggled(place))
    }

    /// Ignores a place that does not exist.
    pub(super) fn set_open(&mut self, place: u32, is_open: bool) {
        match self.is_open_originally(place) {
            None => return,
            Some(originally) if originally == is_open => self.toggled.remove(&place),
            Some(_) => self.toggled.insert(place),
        };
        self.refresh(tile_of(place));
    }

    /// Undoes all opening and closing.
    pub(super) fn untoggle(&mut self) {
        for place in std::mem::take(&mut self.toggled) {
            self.refresh(tile_of(place));
        }
    }

    /// The place that a record or a stored message of any format means.
    pub(super) fn migrate_place(&self, place: &mut u32) {
        if let Some(grid) = self.grid()
            && *place & HAS_COORDINATES == 0
        {
            *place =
                HAS_COORDINATES | (*place / grid.width() * Grid::SIDE_MAX + *place % grid.width());
        }
    }

    pub(super) fn stored_tile(&self, place: u32) -> Tile {
        match self.shape {
            Shape::Mesh(_) => Tile {
                x: place.cast_signed(),
                y: DOOR_ROW,
            },
            Shape::Open | Shape::Grid { .. } => tile_of(place),
        }
    }

    pub(super) fn restored_place(&self, tile: Tile) -> Option<u32> {
        match self.shape {
            Shape::Mesh(_) => (tile.y == DOOR_ROW).then_some(tile.x.cast_unsigned()),
            Shape::Open | Shape::Grid { .. } => tile_place(tile),
        }
    }

    /// Brings a tile of the current grid in line with the toggles and the footprints.
    fn refresh(&mut self, tile @ Tile { x, y: z }: Tile) {
        self.is_known_to_host = false;
        let Shape::Grid { original, current } = &mut self.shape else {
            return;
        };
        let Some((index, place)) = original.index(x, z).zip(tile_place(tile)) else {
            return;
        };
        let is_open = if self.footprints.covers(Plot { x, z, level: 0 }) {
            Some(false)
        } else {
            self.toggled
                .contains(&place)
                .then(|| !original.is_open(index))
        };
        current.set(index, original, is_open);
    }
}

/// Building.
impl Ground {
    pub(crate) fn footprints(&self) -> &Footprints {
        &self.footprints
    }

    pub(super) fn built_extent(&self) -> Option<[Vec3; 2]> {
        self.built_extent
    }

    /// The plot around a tile's centre, if there is ground there to build on.
    pub(crate) fn plot_at(&self, centre: Vec3) -> Option<Plot> {
        let mut at = centre.widened();
        at.y = match &self.shape {
            Shape::Mesh(mesh) => mesh.nearest(at, PLOT_REACH)?.y,
            _ if centre.is_finite() && self.is_open(tile_place(Grid::tile(centre))?)? => 0.0,
            _ => return None,
        };
        Some(Plot::at(at))
    }

    /// In a space's first cell: a building comes or goes.
    pub(super) fn set_built(&mut self, footprint: &[Plot], is_built: bool) {
        for &plot in footprint {
            self.footprints.set(plot, is_built);
            self.changed_chunks.insert(plot.chunk());
            self.refresh(Tile {
                x: plot.x,
                y: plot.z,
            });

            let corner = Vec3::new(plot.x as f32, 0.0, plot.z as f32);
            let [min, max] = self.built_extent.get_or_insert([corner; 2]);
            *min = Vec3::new(min.x.min(corner.x), 0.0, min.z.min(corner.z));
            *max = Vec3::new(max.x.max(corner.x), 0.0, max.z.max(corner.z));
        }
    }

    pub(super) fn changed_chunks(&self) -> Vec<Chunk> {
        let keys = self.changed_chunks.iter();
        keys.map(|key| self.footprints.chunk(*key)).collect()
    }

    /// In a further cell: takes the first cell's chunks. With `is_whole`, there are no others.
    pub(super) fn adopt_chunks(&mut self, chunks: &[Chunk], is_whole: bool) {
        let mut changed = Vec::new();
        if is_whole {
            changed.extend(std::mem::take(&mut self.footprints).iter());
        }
        for chunk in chunks {
            changed.extend(self.footprints.replace(chunk));
        }
        for Plot { x, z, .. } in changed {
            self.refresh(Tile { x, y: z });
        }
    }

    pub(super) fn end_tick(&mut self) {
        self.changed_chunks.clear();
    }
}

/// Path searches.
impl Ground {
    /// The encoded [`Changes`], unless an earlier search has carried the same.
    pub(super) fn news_for_host(&mut self) -> Option<Bytes> {
        if std::mem::replace(&mut self.is_known_to_host, true) {
            return None;
        }
        let for_service = |place: &u32| match self.grid() {
            Some(grid) => grid.index(tile_of(*place).x, tile_of(*place).y),
            None => Some(*place),
        };
        let changes = Changes {
            toggled: self.toggled.iter().filter_map(for_service).collect(),
            footprints: self.footprints.chunks(),
        };
        Some(changes.encode_to_vec().into())
    }

    pub(super) fn doubt_host(&mut self) {
        self.is_known_to_host = false;
    }
}

fn flat(point: Vec3) -> DVec2 {
    DVec2::new(point.x.into(), point.z.into())
}
