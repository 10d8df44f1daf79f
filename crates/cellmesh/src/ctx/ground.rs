//! Where one can walk and see: the space's grid or its mesh.

use super::space::finite;
use crate::{
    Ctx, Grid, Vec3,
    ids::Side,
    mesh::door_id,
    shard::{Effect, Ground, tile_place},
};

/// The ground. These methods are for a cell part, and go by the doors, the changed tiles and the
/// buildings as they are now. In a space with neither a grid nor a mesh, everywhere is open.
///
/// On a mesh, a point's height chooses the floor. It may be off the ground by half the agent's height.
impl Ctx<'_> {
    /// The space's grid, with the tiles that the game has opened, closed or built on.
    pub fn grid(&self) -> Option<&Grid> {
        self.ground("grid").grid()
    }

    /// Whether a point is on an open tile, or on the mesh.
    pub fn is_walkable(&self, position: Vec3) -> bool {
        self.ground("is_walkable").is_walkable(position)
    }

    /// Whether the straight line between two points runs only over walkable ground. On a grid it must
    /// cut no corner. On a mesh it goes up and down with the ground, and takes no link.
    pub fn can_walk(&self, from: Vec3, to: Vec3) -> bool {
        self.ground("can_walk").can_walk(from, to)
    }

    /// Whether no wall stands between two points. On a grid, sight crosses the tiles that the grid
    /// [sees over](crate::Grid::see_over). On a mesh it runs through the level at an agent's eye
    /// height above the two points, so it crosses a chasm and stops at a ceiling.
    pub fn has_line_of_sight(&self, from: Vec3, to: Vec3) -> bool {
        self.ground("has_line_of_sight").can_see(from, to)
    }

    /// The height of the mesh under a point, if there is any. Without a mesh it is 0 everywhere.
    pub fn ground_height(&self, position: Vec3) -> Option<f32> {
        self.ground("ground_height").height(position)
    }

    /// The point itself if it is walkable, or else the nearest that is. A point of a mesh is on the
    /// ground. `None` if a wall or buildings cover all within 32 m of it.
    pub fn nearest_walkable(&self, position: Vec3) -> Option<Vec3> {
        self.ground("nearest_walkable").nearest(position)
    }

    /// A random point within `radius` that can be walked to from `centre`, without leaving that
    /// circle or taking a link. `None` if `centre` is not walkable.
    ///
    /// The point is the end of a short random walk, so points round many corners are rare.
    pub fn random_reachable(&mut self, centre: Vec3, radius: f32) -> Option<Vec3> {
        const STEPS: u32 = 24;

        let ground = &self.world.ground;
        let mut at = self
            .ground("random_reachable")
            .walk_straight(centre, centre)?;
        for step in 0..STEPS {
            // The short steps find the way out of a narrow place.
            let reach = 2.0 * radius / (1 << (step % 4 * 2)) as f32;
            let offset = Vec3::new(self.random() - 0.5, 0.0, self.random() - 0.5) * (2.0 * reach);
            if (at + offset).ground_distance_squared(centre) <= radius * radius {
                at = ground.walk_straight(at, at + offset).unwrap_or(at);
            }
        }
        Some(at)
    }

    /// Where a short step on a mesh ends: it follows the ground's height, and slides along what it
    /// meets. Off the mesh it goes nowhere. In a space without a mesh, this is just `to`.
    pub fn slide_on_mesh(&self, from: Vec3, to: Vec3) -> Vec3 {
        self.ground("slide_on_mesh").slide_on_mesh(from, to)
    }

    /// Whether a move runs along one of the mesh's [links](crate::NavMesh::link), the way that it leads.
    pub fn is_on_link(&self, from: Vec3, to: Vec3) -> bool {
        self.ground("is_on_link").is_on_link(from, to)
    }

    /// Opens or closes the tile under a point in this space, as for a door. A closed tile also blocks
    /// sight. The change lasts through moves and restarts. A point outside the grid is ignored. For a
    /// building, use [`place`](Self::place).
    ///
    /// # Panics
    /// If the space has no grid.
    pub fn set_walkable(&mut self, position: Vec3, walkable: bool) {
        let grid = self.ground("set_walkable").grid();
        assert!(grid.is_some(), "the space has no grid to change");
        if let Some(place) = tile_place(Grid::tile(finite(position))) {
            self.effects.push(Effect::SetWalkable { place, walkable });
        }
    }

    /// Opens or shuts a [door](crate::NavMesh::door) of the mesh. A shut door blocks walking and
    /// sight. The change lasts through moves and restarts.
    ///
    /// # Panics
    /// If the space has no such door.
    pub fn set_door_open(&mut self, name: &str, is_open: bool) {
        self.effects.push(Effect::SetWalkable {
            place: self.door("set_door_open", name),
            walkable: is_open,
        });
    }

    /// Whether a door of the mesh is open.
    ///
    /// # Panics
    /// If the space has no such door.
    pub fn is_door_open(&self, name: &str) -> bool {
        !self
            .world
            .ground
            .is_toggled(self.door("is_door_open", name))
    }

    fn door(&self, method: &str, name: &str) -> u32 {
        let id = door_id(name);
        assert!(
            self.ground(method).has_door(id),
            "the space has no door `{name}`"
        );
        id
    }

    #[inline]
    fn ground(&self, method: &str) -> &Ground {
        self.only_in(Side::Cell, method);
        &self.world.ground
    }
}
