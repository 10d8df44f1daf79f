//! Spaces and their grids.

use cellmesh_proto::pathfinding::{self, Tile};

use crate::{Kind, Vec3, game::KindSpec};

/// A place where cell parts are: a zone, a level, a room.
#[derive(Debug)]
#[must_use]
pub struct Space {
    pub(crate) name: String,
    pub(crate) kind: fn() -> KindSpec,
    pub(crate) grid: Option<Grid>,
    pub(crate) tick_hz: u32,
    pub(crate) view_radius: f32,
    pub(crate) precision: f32,
}

impl Space {
    /// A space whose own entity is a `K`. That entity holds the space's state, and every client there sees it.
    pub fn new<K: Kind>(name: impl Into<String>) -> Self {
        Self { name: name.into(), kind: KindSpec::of::<K>, grid: None, tick_hz: 20, view_radius: 50.0, precision: 0.02 }
    }

    /// Where entities can walk. Without a grid, everywhere is open.
    pub fn grid(self, grid: Grid) -> Self {
        Self { grid: Some(grid), ..self }
    }

    /// Ticks in a second, from 1 to 240. The default is 20.
    pub fn tick_hz(self, tick_hz: u32) -> Self {
        Self { tick_hz, ..self }
    }

    /// How far a client sees, on the ground plane. The default is 50 m. An entity leaves a view a tenth further out.
    pub fn view_radius(self, metres: f32) -> Self {
        Self { view_radius: metres, ..self }
    }

    /// The step in which clients learn positions. The default is 0.02 m.
    pub fn precision(self, metres: f32) -> Self {
        Self { precision: metres, ..self }
    }
}

/// Open and blocked tiles of one square metre. Tile `(x, z)` reaches from there to `(x + 1, z + 1)`.
#[derive(Clone, Debug)]
pub struct Grid(pub(crate) pathfinding::Grid);

impl Grid {
    const SIDE_MAX: u32 = 4096;

    /// A grid that is open wherever `is_open(x, z)` says so.
    ///
    /// # Panics
    /// If a side is not between 1 and 4,096.
    pub fn from_fn(width: u32, depth: u32, mut is_open: impl FnMut(u32, u32) -> bool) -> Self {
        let sides = 1..=Self::SIDE_MAX;
        assert!(sides.contains(&width) && sides.contains(&depth), "a grid's sides must be in {sides:?}");
        let mut open = vec![0; (width * depth).div_ceil(8) as usize];
        for bit in (0..width * depth).filter(|bit| is_open(bit % width, bit / width)) {
            open[bit as usize / 8] |= 1 << (bit % 8);
        }
        Self(pathfinding::Grid { width, height: depth, open: open.into() })
    }

    pub(crate) fn is_open(&self, position: Vec3) -> bool {
        let tile = Self::tile(position);
        position.is_finite() && self.0.is_open(tile.x, tile.y)
    }

    pub(crate) fn tile(position: Vec3) -> Tile {
        Tile { x: position.x.floor() as i32, y: position.z.floor() as i32 }
    }
}
