//! Reads grids from map files: Moving AI's `.map`, and Tiled's `.tmx` and `.tmj`.
//! docs/pathfinding.md has the rules.
//!
//! ```
//! let map = cellmesh_maps::parse("yard.map", "type octile\nheight 1\nwidth 2\nmap\n.@\n")?;
//! assert!(map.is_open(0, 0) && !map.is_open(1, 0));
//! # Ok::<_, cellmesh_maps::Error>(())
//! ```

mod files;
mod meshes;
mod moving_ai;
mod source;
mod tiled;

use std::path::Path;

use cellmesh_nav::Grid;
#[doc(hidden)]
pub use meshes::{MeshFile, MeshPoint, MeshScenario, load_mesh, load_mesh_scenarios};
#[doc(hidden)]
pub use moving_ai::{Scenario, load_scenarios};
pub use source::Error;

use self::{files::Files, source::Source};

/// A map's walkable tiles and spawn points.
#[derive(Debug)]
#[non_exhaustive]
pub struct Map {
    #[doc(hidden)]
    pub grid: Grid,
    /// The places that the file marks, in the file's order.
    pub spawns: Vec<Spawn>,
    /// The file's coordinates of the tile that is (0, 0) here. An infinite map may reach to the
    /// left of its own origin, or above it.
    pub origin: (i32, i32),
}

impl Map {
    /// The width in tiles.
    pub fn width(&self) -> u32 {
        self.grid.width()
    }

    /// The height in tiles.
    pub fn height(&self) -> u32 {
        self.grid.height()
    }

    /// Whether the tile is on the map and can be walked on.
    pub fn is_open(&self, x: u32, y: u32) -> bool {
        self.grid.is_open((x.cast_signed(), y.cast_signed()))
    }
}

/// A place where something starts.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Spawn {
    /// The name of its object, or else the object's class, or else the name of its layer.
    pub name: String,
    /// The tile under the object's centre.
    pub tile: (i32, i32),
}

/// Reads a map, in the format that its extension names, with the tilesets and templates that it
/// names.
pub fn load(path: &Path) -> Result<Map, Error> {
    reader(path)?(&Source::open(path)?, &Files::OnDisk)
}

/// As [`load`], for text that is already in memory, as from `include_str!` in a game.
pub fn parse(path: impl AsRef<Path>, text: &str) -> Result<Map, Error> {
    parse_with(path, text, &[])
}

/// As [`parse`], with the tilesets and templates that the map names. Each is given as its path
/// relative to the map's folder, and its text.
pub fn parse_with(
    path: impl AsRef<Path>,
    text: &str,
    files: &[(&str, &str)],
) -> Result<Map, Error> {
    let path = path.as_ref();
    let files = Files::Given {
        folder: path.parent().unwrap_or(Path::new("")),
        files,
    };
    reader(path)?(&Source::new(path, text.to_owned()), &files)
}

type Reader = fn(&Source, &Files<'_>) -> Result<Map, Error>;

fn reader(path: &Path) -> Result<Reader, Error> {
    match &*path
        .extension()
        .unwrap_or_default()
        .to_string_lossy()
        .to_lowercase()
    {
        "map" => Ok(|source, _| moving_ai::read(source)),
        "tmx" => Ok(tiled::read_xml),
        "tmj" | "json" => Ok(tiled::read_json),
        _ => Err(Error::new(
            path,
            None,
            "a map's name must end in .map, .tmx or .tmj",
        )),
    }
}
