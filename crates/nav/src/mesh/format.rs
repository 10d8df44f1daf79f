//! A mesh from its message, and the baked file that holds such a message.
//!
//! The file is [`MAGIC`], a byte for the format's version, the SHA-256 of the rest, and the message.

use std::sync::OnceLock;

use cellmesh_proto::pathfinding::{self as wire, mesh::Polygon};
use glam::{DVec2, DVec3, Vec3, Vec3Swizzles};
use prost::Message;
use rstar::{
    RTree,
    primitives::{GeomWithData, Rectangle},
};
use sha2::{Digest, Sha256};

use super::{
    Door, Mesh, TOLERANCE,
    obstacle::Obstacle,
    sight::Solids,
    sightlines::Sightlines,
    slack,
    surface::{Outline, Side, Surface},
};
use crate::wire::point_of;

const MAGIC: &[u8] = b"cellmesh nav";
const FORMAT: u8 = 1;
/// In metres. Beyond this an `f32` position is coarser than the mesh's tolerance.
const COORDINATE_MAX: f64 = 100_000.0;

/// Why a mesh cannot be used.
#[derive(Debug, PartialEq, thiserror::Error)]
#[non_exhaustive]
pub enum MeshError {
    /// The bytes are of some other file.
    #[error("this is not a baked mesh; make one with `cellmesh nav bake`")]
    NotBaked,
    /// A later version of Cellmesh has baked it.
    #[error("the mesh has format {0}, and this version of Cellmesh reads up to {FORMAT}")]
    NewerFormat(u8),
    /// It is not as it was written.
    #[error("the mesh is damaged or cut short; bake it again")]
    Damaged,
    /// There is nowhere to walk.
    #[error("the mesh has no polygon")]
    Empty,
    /// A number is out of range.
    #[error("a coordinate is not a number within {COORDINATE_MAX} m of the origin")]
    OutOfRange,
    /// One polygon, counted from 0, is wrong.
    #[error("polygon {index} {problem}")]
    Polygon {
        /// Which one.
        index: usize,
        /// What is wrong with it.
        problem: &'static str,
    },
}

/// The bytes of a baked file.
pub fn encode_baked(mesh: &wire::Mesh) -> Vec<u8> {
    let message = mesh.encode_to_vec();
    [MAGIC, &[FORMAT], &Sha256::digest(&message), &message].concat()
}

/// The message in a baked file.
pub fn decode_baked(file: &[u8]) -> Result<wire::Mesh, MeshError> {
    let rest = file.strip_prefix(MAGIC).ok_or(MeshError::NotBaked)?;
    let (&format, rest) = rest.split_first().ok_or(MeshError::Damaged)?;
    if format > FORMAT {
        return Err(MeshError::NewerFormat(format));
    }
    let (digest, message) = rest.split_first_chunk::<32>().ok_or(MeshError::Damaged)?;
    if Sha256::digest(message)[..] != digest[..] {
        return Err(MeshError::Damaged);
    }
    wire::Mesh::decode(message).map_err(|_| MeshError::Damaged)
}

impl Mesh {
    /// Checks a mesh and indexes it.
    pub fn new(message: &wire::Mesh) -> Result<Self, MeshError> {
        if message.polygons.is_empty() {
            return Err(MeshError::Empty);
        }
        let (vertices, _) = message.vertices.as_chunks();
        let vertices = Vec::from_iter(vertices.iter().copied().map(DVec3::from));
        let agent_radius = f64::from(message.agent_radius);
        let agent_height = f64::from(message.agent_height);
        check_range([DVec3::new(agent_radius, agent_height, 0.0)])?;

        let mut outlines = Vec::new();
        let mut ground = Vec::new();
        let mut bounds = Vec::new();
        for (index, polygon) in message.polygons.iter().enumerate() {
            let outline = outline(index, polygon, &vertices)?;
            let corners = Vec::from_iter(outline.sides.iter().map(|side| vertices[side.vertex]));
            let triangles = ground_triangles(polygon, &corners);
            let points = || triangles.iter().flatten().chain(&corners).copied();
            check_range(points())?;

            let reach = DVec3::Y * slack(agent_height);
            let min = points().fold(DVec3::MAX, DVec3::min) - reach;
            let max = points().fold(DVec3::MIN, DVec3::max) + reach;
            let rectangle = Rectangle::from_corners(min.into(), max.into());
            bounds.push(GeomWithData::new(rectangle, index));
            outlines.push(outline);
            ground.push(triangles);
        }

        let links = message.links.iter().map(|link| [link.from, link.to]);
        let links = Vec::from_iter(links.map(|ends| ends.map(point_of)));
        let mut doors = Vec::new();
        for door in &message.doors {
            let posts = [door.left, door.right].map(point_of);
            check_range(posts)?;
            doors.push(Door {
                id: door.id,
                posts,
                shut: Obstacle::capsule(posts, agent_radius.max(TOLERANCE), slack(agent_height)),
                panel: Obstacle::capsule(posts, TOLERANCE, 0.0),
            });
        }

        let flat = Vec::from_iter(vertices.iter().map(|vertex| vertex.xz()));
        let mut mesh = Self {
            agent_radius,
            agent_height,
            surface: Surface::join(&flat, &outlines),
            ground,
            index: RTree::bulk_load(bounds),
            solids: Solids::new(&message.level_vertices, &message.level_triangles)?,
            links,
            doors,
            landmarks: OnceLock::new(),
            sightlines: Sightlines::default(),
        };
        let links = mesh.placed_links(&mesh.surface);
        mesh.surface.add_links(&links);
        mesh.sightlines = Sightlines::new(&mesh.surface);
        Ok(mesh)
    }

    /// Open, level ground.
    pub(crate) fn rectangle(min: DVec2, max: DVec2) -> Self {
        let corners = [min, max.with_y(min.y), max, min.with_y(max.y)];
        let message = wire::Mesh {
            vertices: corners.iter().flat_map(|at| [at.x, 0.0, at.y]).collect(),
            polygons: vec![Polygon {
                vertices: vec![0, 1, 2, 3],
                ..Polygon::default()
            }],
            ..wire::Mesh::default()
        };
        Self::new(&message).expect("a rectangle is convex")
    }
}

pub(super) fn check_range(points: impl IntoIterator<Item = DVec3>) -> Result<(), MeshError> {
    let is_in_range = |point: DVec3| point.abs().cmple(DVec3::splat(COORDINATE_MAX)).all();
    if points.into_iter().all(is_in_range) {
        Ok(())
    } else {
        Err(MeshError::OutOfRange)
    }
}

/// Takes a polygon that runs either way round.
fn outline(index: usize, polygon: &Polygon, vertices: &[DVec3]) -> Result<Outline, MeshError> {
    /// How far a polygon may bend inwards, as rounded coordinates make it do. In radians.
    const DENT_MAX: f64 = 1e-3;

    let fault = |problem| MeshError::Polygon { index, problem };
    let count = polygon.vertices.len();
    let mut sides = Vec::from_iter(polygon.vertices.iter().map(|vertex| Side {
        vertex: *vertex as usize,
        is_wall: false,
    }));
    if count < 3 {
        return Err(fault("has fewer than 3 vertices"));
    }
    if sides.iter().any(|side| side.vertex >= vertices.len()) {
        return Err(fault("has a vertex that does not exist"));
    }
    for wall in &polygon.walls {
        let side = sides.get_mut(*wall as usize).ok_or(MeshError::Damaged)?;
        side.is_wall = true;
    }

    let point = |at: usize| vertices[polygon.vertices[at % count] as usize].xz();
    let area: f64 = (1..count)
        .map(|at| (point(at) - point(0)).perp_dot(point(at + 1) - point(0)))
        .sum();
    for at in 0..count {
        let [into, out_of] = [at, at + 1].map(|at| (point(at + 1) - point(at)).normalize_or_zero());
        if into.perp_dot(out_of) * area.signum() < -DENT_MAX {
            return Err(fault("is not convex"));
        }
    }

    if area < 0.0 {
        let reversed = (0..count).rev().map(|at| Side {
            vertex: sides[(at + 1) % count].vertex,
            is_wall: sides[at].is_wall,
        });
        sides = reversed.collect();
    }
    Ok(Outline {
        origin: index,
        sides,
    })
}

fn ground_triangles(polygon: &Polygon, corners: &[DVec3]) -> Vec<[DVec3; 3]> {
    let (points, _) = polygon.ground.as_chunks::<3>();
    let (triangles, _) = points.as_chunks::<3>();
    if triangles.is_empty() {
        let fan = corners[1..].array_windows();
        return fan.map(|&[b, c]| [corners[0], b, c]).collect();
    }
    let widen = |triangle: &[[f32; 3]; 3]| triangle.map(|point| Vec3::from(point).as_dvec3());
    triangles.iter().map(widen).collect()
}
