//! Rooms, a live room list, parties and quick matches for a Cellmesh game. `docs/guide/lobby.md`
//! shows how to use them.
#![cfg_attr(doctest, doc = include_str!("../../../docs/guide/lobby.md"))]

mod battlefield;
mod hub;
mod list;
mod messages;
mod player;
mod room;
mod rooms;
mod roster;
#[cfg(test)]
mod tests;

pub use battlefield::battlefield;
use cellmesh::prelude::*;
pub use list::{Listing, RoomList};
pub use player::{Lobby, Record, calls, player};
pub use room::{Entry, LobbyError, Member, Room};
pub use roster::{LastMatch, Roster, Seat};

/// A game's settings for its lobby. Give them to [`Game::resource`].
#[derive(Data, Clone, Debug)]
pub struct Rules {
    template: String,
    rooms_max: u32,
    seats_min: u32,
    seats_max: u32,
    has_computers: bool,
}

impl Default for Rules {
    fn default() -> Self {
        Self::new("battlefield")
    }
}

impl Rules {
    /// Rules for matches in instances of `template`. The defaults are two to four players, and up
    /// to 1,000 rooms.
    pub fn new(template: &str) -> Self {
        Self {
            template: template.to_owned(),
            rooms_max: 1000,
            seats_min: 2,
            seats_max: 4,
            has_computers: false,
        }
    }

    /// Sets the most rooms there may be, counting parties and matches in progress.
    #[must_use]
    pub fn rooms_max(self, rooms_max: u32) -> Self {
        Self { rooms_max, ..self }
    }

    /// Sets the least and the most players in a match.
    ///
    /// # Panics
    /// Unless `1 <= least <= most`.
    #[must_use]
    pub fn seats(self, least: u32, most: u32) -> Self {
        assert!(
            (1..=most).contains(&least),
            "a match cannot have from {least} to {most} players"
        );
        Self {
            seats_min: least,
            seats_max: most,
            ..self
        }
    }

    /// Lets a host fill seats with computer players. The game must supply their behaviour.
    #[must_use]
    pub fn with_computers(self) -> Self {
        Self {
            has_computers: true,
            ..self
        }
    }
}

/// How often the hub resends its state and each player asks for its room, so that the two agree
/// again after either has crashed.
const REPEAT_PERIOD: Duration = Duration::from_secs(5);
