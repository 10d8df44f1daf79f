//! Keep: a castle yard with stairs, a bridge, a ladder and a gate, in which players build walls and
//! chests. It shows navigation meshes, crowds and building, on Cellmesh's public API alone.

mod building;
mod settler;
#[cfg(test)]
mod tests;
mod villager;
mod wood;
mod yard;

use cellmesh::prelude::*;

/// The whole game.
pub fn game() -> Game {
    Game::new::<settler::Settler>("keep").space(yard::space())
}
