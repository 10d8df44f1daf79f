//! Navigation meshes: baked ones, and the `.mesh` files of the any-angle pathfinding benchmarks.

#![allow(
    missing_docs,
    reason = "only the command and the benchmarks use these types"
)]

use std::path::Path;

use cellmesh_nav::{DVec3, Mesh, MeshError, decode_baked};
use cellmesh_proto::pathfinding::{self as wire, mesh::Polygon};

use crate::{Error, Source, source::read_file};

/// A mesh as a file has it.
#[derive(Debug)]
pub struct MeshFile {
    pub mesh: Mesh,
    pub message: wire::Mesh,
    /// A `.mesh` file has only two coordinates. Its y is z here.
    pub is_flat: bool,
}

/// One query for a mesh. A point whose height is not given has none.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct MeshScenario {
    pub from: MeshPoint,
    pub to: MeshPoint,
    /// The length that the file gives, if it gives one.
    pub length: Option<f64>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct MeshPoint {
    pub x: f64,
    pub height: Option<f64>,
    pub z: f64,
}

impl MeshFile {
    /// Gives a point the height of the ground, unless it has a height or there are several floors.
    pub fn resolve(&self, MeshPoint { x, height, z }: MeshPoint) -> Result<DVec3, String> {
        const SKY: f64 = 1e6;
        const FLOOR_GAP_MIN: f64 = 2.0;

        let at = |height: f64| DVec3::new(x, height, z);
        if height.is_some() || self.is_flat {
            return Ok(at(height.unwrap_or(0.0)));
        }
        let Some(top) = self.mesh.height_under(at(SKY)) else {
            let nearest = self.mesh.nearest(at(0.0), f64::INFINITY);
            return Ok(at(nearest.map_or(0.0, |ground| ground.y)));
        };
        match self.mesh.height_under(at(top - FLOOR_GAP_MIN)) {
            Some(lower) if lower < top => Err(format!(
                "there are floors at heights {lower:.1} and {top:.1} at {x},{z}; give the point as X,Y,Z"
            )),
            _ => Ok(at(top)),
        }
    }
}

/// Reads a mesh. `None` if the file's name is that of a grid.
pub fn load_mesh(path: &Path) -> Result<Option<MeshFile>, Error> {
    if crate::reader(path).is_ok() {
        return Ok(None);
    }
    let unusable = |error: MeshError| Error::new(path, None, error);
    let bytes = read_file(path)?;
    let is_mesh = path
        .extension()
        .is_some_and(|it| it.eq_ignore_ascii_case("mesh"));
    let (message, is_flat) = match decode_baked(&bytes) {
        Err(MeshError::NotBaked) if is_mesh => (read(&Source::decode(path, bytes)?)?, true),
        Err(MeshError::NotBaked) => {
            let problem = "a map's name must end in .map, .tmx or .tmj, and a mesh must be a .mesh \
                           or come from `cellmesh nav bake`";
            return Err(Error::new(path, None, problem));
        }
        baked => (baked.map_err(unusable)?, false),
    };
    let mesh = Mesh::new(&message).map_err(unusable)?;
    Ok(Some(MeshFile {
        mesh,
        message,
        is_flat,
    }))
}

/// The format does not care about line breaks, so it is read word by word.
struct Words<'a, I> {
    source: &'a Source,
    rest: I,
    line: usize,
}

impl<'a, I: Iterator<Item = (usize, &'a str)>> Words<'a, I> {
    fn next<T: std::str::FromStr>(&mut self, what: &str) -> Result<T, Error> {
        let Some((line, word)) = self.rest.next() else {
            return Err(self.fault(format!("the file ends where {what} should be")));
        };
        self.line = line;
        word.parse()
            .map_err(|_| self.fault(format!("`{word:.32}` is not {what}")))
    }

    fn fault(&self, problem: impl std::fmt::Display) -> Error {
        self.source.fault(self.line, problem)
    }
}

fn read(source: &Source) -> Result<wire::Mesh, Error> {
    let rest = source.lines().flat_map(|(number, line)| {
        let content = line.split("//").next().unwrap_or_default();
        content.split_whitespace().map(move |word| (number, word))
    });
    let mut words = Words {
        source,
        rest,
        line: 1,
    };
    if words.next::<String>("the word `mesh`")? != "mesh" {
        return Err(words.fault("a mesh starts with the word `mesh`"));
    }
    let version: u32 = words.next("a version")?;
    if !matches!(version, 2 | 3) {
        return Err(words.fault(format!(
            "this is version {version}, and only 2 and 3 are read"
        )));
    }
    let vertex_count: u32 = words.next("a number of vertices")?;
    let polygon_count: u32 = words.next("a number of polygons")?;
    // Version 3 counts from 1, and version 2 from 0.
    let first_index = i64::from(version - 2);

    let mut mesh = wire::Mesh::default();
    for _ in 0..vertex_count {
        let [x, y]: [f64; 2] = [words.next("a coordinate")?, words.next("a coordinate")?];
        if !(x.is_finite() && y.is_finite()) {
            return Err(words.fault("a coordinate is not finite"));
        }
        mesh.vertices.extend([x, 0.0, y]);
        if version == 2 {
            for _ in 0..words.next::<u32>("a number of neighbours")? {
                words.next::<i64>("a polygon's number")?;
            }
        }
    }

    for _ in 0..polygon_count {
        let is_walkable = version == 2 || words.next::<u8>("0 or 1")? != 0;
        let sides: u32 = words.next("a number of vertices")?;
        let mut polygon = Polygon::default();
        for _ in 0..sides {
            let number: i64 = words.next("a vertex's number")?;
            let index = u32::try_from(number.saturating_sub(first_index)).ok();
            let index = index.filter(|index| *index < vertex_count);
            polygon
                .vertices
                .push(index.ok_or_else(|| words.fault(format!("there is no vertex {number}")))?);
        }
        // Each neighbour is beyond the edge that ends at the vertex with the same index.
        for end in 0..sides {
            let neighbour: i64 = words.next("a polygon's number")?;
            if neighbour >= i64::from(polygon_count) + first_index {
                return Err(words.fault(format!("there is no polygon {neighbour}")));
            } else if neighbour < first_index {
                polygon.walls.push((end + sides - 1) % sides);
            }
        }
        if is_walkable {
            mesh.polygons.push(polygon);
        }
    }

    match words.rest.next() {
        Some((line, _)) => Err(source.fault(line, "the file goes on after its last polygon")),
        None => Ok(mesh),
    }
}

/// Reads a `.scen` file whose coordinates may be fractions, or the `pf` lines of a Recast test case.
pub fn load_mesh_scenarios(path: &Path) -> Result<Vec<MeshScenario>, Error> {
    let source = Source::open(path)?;
    let mut scenarios = Vec::new();
    for (at, line) in source.lines() {
        let number = |word: &str| {
            let number = word.parse::<f64>().ok().filter(|it| it.is_finite());
            number.ok_or_else(|| source.fault(at, format!("`{word:.32}` is not a number")))
        };
        let point = |x: &str, height: Option<&str>, z: &str| {
            Ok::<_, Error>(MeshPoint {
                x: number(x)?,
                height: height.map(number).transpose()?,
                z: number(z)?,
            })
        };
        scenarios.push(match line.split_whitespace().collect::<Vec<_>>()[..] {
            [] | ["version" | "Bucket" | "s" | "f" | "rc", ..] => continue,
            ["pf", from_x, from_y, from_z, to_x, to_y, to_z, ..] => MeshScenario {
                from: point(from_x, Some(from_y), from_z)?,
                to: point(to_x, Some(to_y), to_z)?,
                length: None,
            },
            [_, _, .., _, _, from_x, from_z, to_x, to_z, length] => MeshScenario {
                from: point(from_x, None, from_z)?,
                to: point(to_x, None, to_z)?,
                length: Some(number(length)?),
            },
            _ => {
                let problem =
                    "expected a bucket, a map, its width and height, a start, a goal and a length";
                return Err(source.fault(at, problem));
            }
        });
    }
    if scenarios.is_empty() {
        return Err(source.fault(1, "the file has no scenario"));
    }
    Ok(scenarios)
}
