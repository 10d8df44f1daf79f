//! The grid that a space shows to its clients.

use cellmesh_walker::is_tile_set;

use crate::Replica;

/// The grid of the player's space, if the game shows it with `cellmesh_action::walls`. If it does not,
/// every tile is open.
#[derive(Clone, Copy, Debug, Default)]
pub struct Walls<'r> {
    width: u32,
    walkable: &'r [u8],
    transparent: &'r [u8],
}

impl<'r> Walls<'r> {
    /// The walls as of the last frame.
    pub fn of(replica: &'r Replica) -> Self {
        let Some(space) = replica.space_entity().and_then(|id| replica.entity(id)) else {
            return Self::default();
        };
        let field = |name: &str| space.field("Walls", name);
        Self {
            width: field("width").as_u64().unwrap_or(0) as u32,
            walkable: field("walkable").as_slice().unwrap_or_default(),
            transparent: field("transparent").as_slice().unwrap_or_default(),
        }
    }

    /// Whether a tile can be walked on.
    pub fn is_walkable(self, x: i32, z: i32) -> bool {
        self.width == 0 || is_tile_set(self.walkable, self.width, x, z)
    }

    /// Whether sight and shots pass over a tile.
    pub fn is_transparent(self, x: i32, z: i32) -> bool {
        self.width == 0 || is_tile_set(self.transparent, self.width, x, z)
    }
}
