//! The walker on the server, and the walls that clients need to predict it.

use cellmesh::{Bytes, prelude::*};
use cellmesh_walker::Circle;

use crate::{Bodies, Walker, WithBody, body::radius_of};

/// Walks for one tick in a direction, given as x and z. The walker slides along the grid's walls and
/// round `bodies`. The SDKs' walkers get the same result from the same start. On a mesh it slides
/// along the mesh's edges and follows its height, which the SDKs' walkers know nothing of.
///
/// `bodies` stand where they were before this system, so two walkers that meet can overlap by the
/// step of one tick. Neither then gets any further in.
pub fn walk<Q: WithBody>(
    ctx: &Ctx,
    pose: &mut Pose,
    walker: Walker,
    direction: [f32; 2],
    bodies: Query<Q>,
) {
    if direction == [0.0, 0.0] {
        return;
    }
    let seconds = ctx.tick_seconds();
    let near = bodies.overlapping(pose.position, walker.radius + walker.speed * seconds);
    let circles = Vec::from_iter(near.map(|other| Circle {
        centre: [other.position().x, other.position().z],
        radius: radius_of(&other),
    }));
    let grid = ctx.grid();
    let is_open = |x: i32, z: i32| grid.is_none_or(|grid| grid.is_tile_walkable(x, z));

    let from = [pose.position.x, pose.position.z];
    let [x, z] = walker.step(from, direction, seconds, is_open, &circles);
    pose.position = ctx.slide_on_mesh(pose.position, Vec3::new(x, pose.position.y, z));
}

/// For a space's own entity: shows the space's grid to all clients there, as [`Walls`].
///
/// Any change of a tile sends the whole grid again, at two bits for each tile. For a large grid,
/// ship the map with the client instead.
pub fn walls(parts: &mut Parts) {
    parts.cell().with::<Walls>().system(show_walls);
}

/// A space's grid, as its clients see it. The bits go row by row, lowest bit first.
#[derive(Component, Debug, Default)]
#[non_exhaustive]
pub struct Walls {
    /// The number of tiles along x. It is 0 in a space that has no grid.
    #[sync(all_clients)]
    pub width: u32,
    /// A bit for each tile, which is set if the tile can be walked on.
    #[sync(all_clients)]
    pub walkable: Bytes,
    /// A bit for each tile, which is set if sight and shots pass over the tile.
    #[sync(all_clients)]
    pub transparent: Bytes,
}

#[system]
fn show_walls(ctx: &Ctx, walls: &mut Walls) {
    if let Some(grid) = ctx.grid() {
        walls.width = grid.width();
        walls.walkable.clone_from(grid.walkable_bits());
        walls.transparent.clone_from(grid.transparent_bits());
    }
}
