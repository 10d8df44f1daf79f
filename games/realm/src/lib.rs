//! Realm: a small online RPG, written on Cellmesh's public API alone.
//!
//! Heroes walk eight zones that portals join, fight the monsters there, and keep the gold that those drop.

mod combat;
mod echo;
mod hero;
mod loot;
mod monster;
mod portal;
mod purse;
mod terrain;
mod walking;
mod zone;

use cellmesh::{Game, Space};

/// The whole game.
pub fn game() -> Game {
    let game =
        Game::new::<hero::Hero>("realm").kind::<monster::Monster>().kind::<loot::Loot>().kind::<portal::Portal>();
    zone::ZONES.iter().fold(game, |game, zone| {
        game.space(Space::new::<zone::Zone>(zone.name).grid(zone.terrain().grid()).view_radius(24.0))
    })
}
