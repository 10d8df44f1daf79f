//! Describing a space.

use std::time::Duration;

use cellmesh_proto::{
    Micros, SECOND,
    pathfinding::{self, terrain::Shape},
};

use crate::{
    Data, Grid, Kind, NavMesh, Sight, Vec3, blueprint::micros, game::Preset, kind::KindSpec,
};

/// A place where cell parts are: a zone, a level, a room. Add it to a [`Game`](crate::Game) as a
/// space or a template.
#[derive(Debug)]
#[must_use]
pub struct Space {
    pub(crate) name: String,
    pub(crate) kind: fn() -> KindSpec,
    pub(crate) is_template: bool,
    pub(crate) terrain: Option<Terrain>,
    pub(crate) tick_hz: u32,
    pub(crate) view_radius: f32,
    pub(crate) hysteresis: f32,
    pub(crate) precision: f32,
    pub(crate) bytes_per_second: u32,
    pub(crate) visibility: Option<fn(&Sight<'_>) -> bool>,
    pub(crate) presets: Vec<Preset>,
    pub(crate) parallel: bool,
    pub(crate) never_split: bool,
    pub(crate) close_when_empty_for: Duration,
    pub(crate) rewind_max: Micros,
}

impl Space {
    /// A space whose own entity is a `K`. That entity holds the space's state, and every client in
    /// the space sees it.
    pub fn new<K: Kind>(name: impl Into<String>) -> Self {
        Self {
            name: name.into(),
            kind: KindSpec::of::<K>,
            is_template: false,
            terrain: None,
            tick_hz: 20,
            view_radius: 50.0,
            hysteresis: 0.1,
            precision: 0.02,
            bytes_per_second: 64 << 10,
            visibility: None,
            presets: Vec::new(),
            parallel: false,
            never_split: false,
            close_when_empty_for: Duration::from_secs(60),
            rewind_max: SECOND / 4,
        }
    }

    /// Where entities can walk and see. Without a grid or a mesh, everywhere is open.
    pub fn grid(self, grid: Grid) -> Self {
        Self {
            terrain: Some(Terrain::Grid(grid)),
            ..self
        }
    }

    /// Where entities can walk and see, in place of a grid.
    pub fn mesh(self, mesh: NavMesh) -> Self {
        Self {
            terrain: Some(Terrain::Mesh(mesh)),
            ..self
        }
    }

    /// Ticks in a second, from 1 to 240. The default is 20.
    pub fn tick_hz(self, tick_hz: u32) -> Self {
        Self { tick_hz, ..self }
    }

    /// How far an entity sees on the ground plane, unless it [has its own
    /// radius](crate::Ctx::set_view_radius). The default is 50 m.
    pub fn view_radius(self, metres: f32) -> Self {
        Self {
            view_radius: metres,
            ..self
        }
    }

    /// How much further out an entity leaves a view than it enters, as a share of the radius. The
    /// default is 0.1.
    pub fn hysteresis(self, share: f32) -> Self {
        Self {
            hysteresis: share,
            ..self
        }
    }

    /// The game's own rule for who sees whom, such as stealth or a fog of war. The rule runs in
    /// each tick for each viewer and each other entity within the viewer's radius. Nothing of a
    /// hidden entity reaches the client. If the rule panics, the entity is hidden.
    pub fn visibility(self, rule: fn(&Sight<'_>) -> bool) -> Self {
        Self {
            visibility: Some(rule),
            ..self
        }
    }

    /// The step to which positions are rounded for clients. The default is 0.02 m.
    pub fn precision(self, metres: f32) -> Self {
        Self {
            precision: metres,
            ..self
        }
    }

    /// Each client's budget for other entities' movement and fields. The default is 64 KiB a
    /// second.
    ///
    /// In a crowd that needs more, near and [important](crate::Ctx::set_importance) entities are
    /// sent more often than the rest, but every entity gets its turn.
    pub fn bytes_per_second(self, bytes_per_second: u32) -> Self {
        Self {
            bytes_per_second,
            ..self
        }
    }

    /// How far back [`Query::as_drawn`](crate::Query::as_drawn) may go, whatever a client claims.
    /// The default is 250 ms, and the most is a second. Zero turns rewinding off.
    pub fn rewind_max(self, time: Duration) -> Self {
        Self {
            rewind_max: micros(time),
            ..self
        }
    }

    /// Gives a `#[resource]` its first value in this space, in place of the game's value.
    pub fn resource<T: Data + Default>(mut self, value: T) -> Self {
        self.presets.push(Preset::new(value));
        self
    }

    /// Runs consecutive systems on several threads where neither writes what the other uses. The
    /// result is the same as on one thread.
    pub fn parallel_systems(self) -> Self {
        Self {
            parallel: true,
            ..self
        }
    }

    /// Says that the space must always be one cell, so that its resources and queries cover all of
    /// it.
    pub fn never_split(self) -> Self {
        Self {
            never_split: true,
            ..self
        }
    }

    /// For a template: an instance closes when it has had no entity with a base part for this long.
    /// The default is 60 s.
    pub fn close_when_empty_for(self, time: Duration) -> Self {
        Self {
            close_when_empty_for: time,
            ..self
        }
    }
}

impl Space {
    pub(crate) fn period(&self) -> Micros {
        SECOND / Micros::from(self.tick_hz)
    }

    /// How far past a border an entity goes before it changes cells, so that pacing along the
    /// border causes no hand-offs.
    pub(crate) fn overhang(&self) -> f32 {
        self.view_radius / 16.0
    }
}

#[derive(Debug)]
pub(crate) enum Terrain {
    Grid(Grid),
    Mesh(NavMesh),
}

impl Terrain {
    pub(crate) fn for_searches(&self) -> pathfinding::Terrain {
        let shape = match self {
            Self::Grid(grid) => Shape::Grid(grid.walkable.clone()),
            Self::Mesh(mesh) => Shape::Mesh(mesh.for_searches()),
        };
        pathfinding::Terrain { shape: Some(shape) }
    }
}

/// The part of a space that one cell runs, from [`Ctx::cells`](crate::Ctx::cells).
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Cell {
    /// The corner with the least coordinates. A cell is unbounded upwards, downwards, and on each
    /// side that has no border.
    pub min: Vec3,
    /// The corner with the greatest coordinates.
    pub max: Vec3,
    /// The name of the pod that last reported running this cell.
    pub pod: String,
}
