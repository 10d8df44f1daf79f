//! Arena: a top-down shooter at 60 Hz, written on Cellmesh's public API alone.
//!
//! A player drops into free play against others and computers at once, or queues for a ranked match
//! of one against one or two against two. Clients predict their own walking, and a rifle hits what
//! its player has aimed at on the screen.

mod computer;
mod fighter;
mod free_play;
mod map;
mod player;
mod ranked;
mod stage;
#[cfg(test)]
mod tests;
mod weapons;

use cellmesh::prelude::*;
use cellmesh_lobby::{Mode, Rules};

const TICK_HZ: u32 = 60;
/// Someone who closes the page leaves a target behind for this long, and then forfeits.
const RECONNECT_WINDOW: Duration = Duration::from_secs(20);
/// Enough for a round trip of 200 ms, with the delays of interpolation and of the input buffer.
const REWIND_MAX: Duration = Duration::from_millis(300);

/// The whole game.
pub fn game() -> Game {
    // The seats are those of a party, which must fit into a team.
    let rules = Rules::new(ranked::TEMPLATE)
        .seats(2, 2)
        .ranked(Mode::new("1v1", 1))
        .ranked(Mode::new("2v2", 2));
    Game::new::<player::Player>("arena")
        .resource(rules)
        .reconnect_window(RECONNECT_WINDOW)
        .template(arena::<free_play::FreePlay>(free_play::TEMPLATE))
        .template(arena::<ranked::RankedMatch>(ranked::TEMPLATE))
}

/// Everyone sees the whole map, which the scoreboard relies on.
fn arena<K: Kind>(template: &str) -> Space {
    Space::new::<K>(template)
        .grid(map::grid())
        .tick_hz(TICK_HZ)
        .view_radius(map::DIAGONAL)
        .precision(0.005)
        .rewind_max(REWIND_MAX)
        .never_split()
}
