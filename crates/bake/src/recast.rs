//! Recast's steps: voxels, regions, outlines, polygons and heights.

use anyhow::{Context, Result, bail, ensure};
use cellmesh_proto::pathfinding::{Mesh, mesh::Polygon};
use glam::{U16Vec3, Vec3, Vec3A};
use rerecast::{
    Aabb3d, AreaType, BuildContoursFlags, CompactHeightfield, DetailNavmesh, HeightfieldBuilder,
    PolygonNavmesh,
};

use crate::{Level, ground::Floors};

/// Recast counts the walkable voxels in 24 bits.
const VOXELS_MAX: f32 = 16_000_000.0;
/// Recast counts voxels along each axis in 16 bits.
const SIDE_MAX: f32 = 60_000.0;
/// Leaves room within a mesh's own limit.
const COORDINATE_MAX: f32 = 99_000.0;
/// An island of less than this many square metres is dropped, such as the top of a table.
const ISLAND_AREA_MIN: f32 = 2.0;

// Recast's usual settings, in voxels.
const MERGE_AREA: u16 = 400;
const OUTLINE_ERROR_MAX: f32 = 1.3;
const EDGE_LENGTH_MAX: u16 = 64;
const POLYGON_VERTICES_MAX: u16 = 6;
const HEIGHT_SAMPLE_DISTANCE: f32 = 6.0;

/// Whom a mesh is for. Lengths are in metres.
#[derive(Clone, Copy, Debug)]
pub struct Agent {
    /// The mesh keeps this far from walls and ledges.
    pub radius: f32,
    /// It does not fit under anything lower.
    pub height: f32,
    /// The highest step that it climbs.
    pub step: f32,
    /// The steepest slope that it walks, in degrees.
    pub slope: f32,
}

/// A quarter of the agent's radius, which keeps doorways open. A level that would then take long
/// gets half of the radius.
pub fn usual_cell_size(level: &Level, agent: Agent) -> f32 {
    let size = level.size();
    let is_large = size.x * size.z / (agent.radius / 4.0).powi(2) > VOXELS_MAX / 4.0;
    (agent.radius / if is_large { 2.0 } else { 4.0 }).max(0.05)
}

/// `cell_size` is the width of a voxel. `progress` is told of each step as it begins.
pub fn bake(
    level: &Level,
    agent: Agent,
    cell_size: f32,
    mut progress: impl FnMut(&str),
) -> Result<Mesh> {
    ensure!(
        agent.step < agent.height,
        "the step must be lower than the agent"
    );
    let baker = Baker {
        level,
        agent,
        cell_size,
        cell_height: (cell_size / 4.0).min(agent.height / 8.0),
    };
    let mut voxels = baker.voxelize(&mut progress)?;

    progress("finding regions");
    voxels.erode_walkable_area((agent.radius / cell_size).ceil() as u16);
    voxels.build_distance_field();
    let island_min = (ISLAND_AREA_MIN / (cell_size * cell_size)) as u16;
    let too_detailed = "the level has too much detail; raise --cell-size";
    voxels
        .build_regions(0, island_min, MERGE_AREA)
        .context(too_detailed)?;

    progress("making polygons");
    let polygons = voxels
        .build_contours(
            OUTLINE_ERROR_MAX,
            EDGE_LENGTH_MAX,
            BuildContoursFlags::DEFAULT,
        )
        .into_polygon_mesh(POLYGON_VERTICES_MAX)
        .context(too_detailed)?;
    if polygons.polygon_count() == 0 {
        bail!(
            "the agent fits nowhere in the level, which is {}; check --up, --scale and the agent's size, \
             and that the floors face up",
            size_in_words(level.size())
        );
    }

    progress("measuring heights");
    let sample_distance = HEIGHT_SAMPLE_DISTANCE * cell_size;
    let heights = DetailNavmesh::new(&polygons, &voxels, sample_distance, baker.cell_height)
        .context(too_detailed)?;
    let mesh = baker.assemble(&polygons, &heights);
    cellmesh_nav::Mesh::new(&mesh)
        .context("the baked mesh is not sound; try another --cell-size")?;
    Ok(mesh)
}

struct Baker<'a> {
    level: &'a Level,
    agent: Agent,
    cell_size: f32,
    cell_height: f32,
}

impl Baker<'_> {
    fn is_walkable(&self, [a, b, c]: [Vec3; 3]) -> bool {
        // A ramp of exactly the agent's slope must not be lost to rounding.
        const ROUNDING: f32 = 1e-4;

        let normal = (b - a).cross(c - a).normalize_or_zero();
        normal.y > (self.agent.slope.to_radians().cos() - ROUNDING).max(0.0)
    }

    fn bounds(&self) -> Result<Aabb3d> {
        let [min, max] = self.level.bounds();
        let size = max - min;
        let voxels = size / Vec3::new(self.cell_size, self.cell_height, self.cell_size);
        ensure!(
            voxels.x * voxels.z <= VOXELS_MAX && voxels.max_element() <= SIDE_MAX,
            "the level is {}, which is too large for voxels of {} m; raise --cell-size, or use --scale \
             if the file is not in metres",
            size_in_words(size),
            self.cell_size
        );
        ensure!(
            voxels.x >= 1.0 && voxels.z >= 1.0,
            "the level is {}, and so has no floor; check --up and --scale",
            size_in_words(size)
        );
        ensure!(
            min.abs().max(max.abs()).max_element() < COORDINATE_MAX,
            "the level is over {COORDINATE_MAX} m from the origin; move it there"
        );
        // A floor at the very top or bottom needs voxels on both sides of it.
        Ok(Aabb3d {
            min: min - Vec3::Y * self.cell_height,
            max: max + Vec3::Y * self.agent.height,
        })
    }

    fn voxelize(&self, progress: &mut impl FnMut(&str)) -> Result<CompactHeightfield> {
        let height = (self.agent.height / self.cell_height).ceil() as u16;
        let step = (self.agent.step / self.cell_height + 1e-3) as u16;
        let builder = HeightfieldBuilder {
            aabb: self.bounds()?,
            cell_size: self.cell_size,
            cell_height: self.cell_height,
        };
        let mut voxels = builder.build()?;

        let tenth = self.level.triangles.len().div_ceil(10);
        for (number, triangle) in self.level.corners().enumerate() {
            if number % tenth == 0 {
                progress(&format!("making voxels, {}%", number / tenth * 10));
            }
            let area = if self.is_walkable(triangle) {
                AreaType::DEFAULT_WALKABLE
            } else {
                AreaType::NOT_WALKABLE
            };
            voxels.rasterize_triangle(triangle.map(Vec3A::from), area, step)?;
            ensure!(
                voxels.allocated_spans.len() as f32 <= VOXELS_MAX,
                "the level's floors have too much area for voxels of {} m; raise --cell-size",
                self.cell_size
            );
        }

        progress("finding where the agent fits");
        voxels.filter_low_hanging_walkable_obstacles(step);
        // Recast takes ground for too steep if a voxel's two neighbours differ by more than this, and
        // on stairs with short treads they differ by two steps.
        voxels.filter_ledge_spans(height, step.saturating_mul(2));
        voxels.filter_walkable_low_height_spans(height);
        voxels
            .into_compact(height, step)
            .context("the level has too many floors above each other")
    }

    fn assemble(&self, polygons: &PolygonNavmesh, heights: &DetailNavmesh) -> Mesh {
        let floors = Floors::new(self.level.corners().filter(|it| self.is_walkable(*it)));
        let reach = self.cell_size + 3.0 * self.cell_height;
        let voxel = Vec3::new(self.cell_size, self.cell_height, self.cell_size);
        // In `f64`, the vertices that are in line as voxels stay in line.
        let position =
            |at: &U16Vec3| polygons.aabb.min.as_dvec3() + at.as_dvec3() * voxel.as_dvec3();

        let mut mesh = Mesh {
            agent_radius: self.agent.radius,
            agent_height: self.agent.height,
            vertices: polygons
                .vertices
                .iter()
                .flat_map(|at| position(at).to_array())
                .collect(),
            level_vertices: self
                .level
                .vertices
                .iter()
                .flat_map(Vec3::to_array)
                .collect(),
            level_triangles: self.level.triangles.concat(),
            ..Mesh::default()
        };
        for (vertices, part) in polygons.polygons().zip(&heights.meshes) {
            let points = &heights.vertices[part.base_vertex_index as usize..];
            let triangles = &heights.triangles[part.base_triangle_index as usize..];
            let corners = triangles[..part.triangle_count as usize].iter().flatten();
            let settled = corners.map(|corner| floors.settle(points[usize::from(*corner)], reach));
            mesh.polygons.push(Polygon {
                vertices: vertices.map(u32::from).collect(),
                walls: Vec::new(),
                ground: settled.flat_map(|point| point.to_array()).collect(),
            });
        }
        mesh
    }
}

fn size_in_words(size: Vec3) -> String {
    format!(
        "{:.1} by {:.1} m and {:.1} m high",
        size.x,
        size.z,
        size.y.abs()
    )
}
