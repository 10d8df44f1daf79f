//! Realm: a small online RPG, written on Cellmesh's public API alone.
//!
//! An account has heroes. They walk eight zones that portals join, fight the monsters there, keep and wear what those
//! drop, form guilds, write to each other, trade, hold auctions, climb a leaderboard, go down into a crypt of their own, and roam one large open world.

mod account;
mod auction;
mod bag;
mod combat;
mod crypt;
mod echo;
mod equipment;
mod errand;
mod fame;
mod frontier;
mod guild;
mod hero;
mod item;
mod loot;
mod mail;
mod market;
mod membership;
mod monster;
mod portal;
mod purse;
mod rewards;
#[path = "../tables/generated.rs"]
mod tables;
mod terrain;
#[cfg(test)]
mod tests;
mod text;
mod walking;
mod warden;
mod zone;

use cellmesh::prelude::*;

/// The whole game.
pub fn game() -> Game {
    let game = Game::new::<account::Account>("realm")
        .tables(tables::all())
        .reconnect_window(Duration::from_secs(20));
    let game = game
        .checked_gifts(rewards::check_gift)
        .template(zone::CRYPT.space::<crypt::Crypt>().never_split());
    let game = game.space(zone::FRONTIER.space::<frontier::Frontier>());
    zone::ZONES
        .iter()
        .fold(game, |game, zone| game.space(zone.space::<zone::Zone>()))
}
