//! Skirmish: a small real-time strategy game, written on Cellmesh's public API alone.
//!
//! Two to four players meet in a lobby, and form two sides. Each player recruits and commands
//! units, and the side that destroys the other's core wins.

mod battlefield;
mod blocker;
mod body;
mod commander;
mod computer;
mod field;
mod fog;
mod pilot;
mod route;
mod surrender;
#[path = "../tables/generated.rs"]
mod tables;
#[cfg(test)]
mod tests;
mod unit;

use cellmesh::prelude::*;
use cellmesh_lobby::Rules;

const TEMPLATE: &str = "battlefield";
/// A player who has been dropped for this long forfeits.
const RECONNECT_SECONDS: u32 = 60;

/// The whole game.
pub fn game() -> Game {
    // Every player watches from the origin, with the whole map in range. Only the fog hides things.
    let space = Space::new::<battlefield::Battlefield>(TEMPLATE)
        .grid(field::grid())
        .view_radius(field::WIDTH + field::DEPTH);
    let rules = Rules::new(TEMPLATE)
        .with_computers()
        .with_teams()
        .logout_forfeits();
    Game::new::<commander::Player>("skirmish")
        .resource(rules)
        .reconnect_window(Duration::from_secs(RECONNECT_SECONDS.into()))
        .tables(tables::all())
        .template(space.visibility(fog::is_visible).never_split())
}
