//! Realm: a small online RPG, written on Cellmesh's public API alone.
//!
//! An account has heroes. Heroes walk eight zones joined by portals, fight monsters, and keep and
//! wear the loot. They form guilds, send letters, trade, hold auctions and climb a leaderboard.
//! They can also enter an instanced crypt, or roam one large open world.
//!
//! Start with `account` and `hero`. Most other modules add one feature to the hero.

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
mod treasury;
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
