//! Rooms, a live room list, parties, quick and ranked matches, and friends for a Cellmesh game.
//! `docs/guide/lobby.md` shows how to use them.
#![cfg_attr(doctest, doc = include_str!("../../../docs/guide/lobby.md"))]

mod battlefield;
mod friends;
mod hub;
mod list;
mod messages;
mod mode;
mod player;
mod queue;
mod ranking;
mod rating;
mod room;
mod rooms;
mod roster;
mod teams;
#[cfg(test)]
mod tests;

pub use battlefield::battlefield;
use cellmesh::prelude::*;
pub use friends::{Friends, PresenceChanged, friends};
pub use list::{Listing, RoomList};
pub use mode::Mode;
pub use player::{Lobby, Record, calls, player};
pub use ranking::{Ranking, ranked};
pub use rating::{Rating, RatingChange};
pub use room::{Entry, LobbyError, Member, Ranked, Room};
pub use roster::{LastMatch, Roster, Seat};

/// A game's settings for its lobby. Give them to [`Game::resource`].
#[derive(Data, Clone, Debug)]
pub struct Rules {
    template: String,
    rooms_max: u32,
    seats_min: u32,
    seats_max: u32,
    has_computers: bool,
    has_teams: bool,
    logout_forfeits: bool,
    modes: Vec<Mode>,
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
            has_teams: false,
            logout_forfeits: false,
            modes: Vec::new(),
        }
    }

    /// Sets the most rooms there may be, counting parties and matches in progress. Ranked matches
    /// have a limit of their own.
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

    /// Adds a mode of ranked match. Players need the module [`ranked`].
    #[must_use]
    pub fn ranked(mut self, mode: Mode) -> Self {
        self.modes.retain(|known| known.name != mode.name);
        self.modes.push(mode);
        self
    }

    /// Lets a host fill seats with computer players. The game must supply their behaviour.
    #[must_use]
    pub fn with_computers(self) -> Self {
        Self {
            has_computers: true,
            ..self
        }
    }

    /// Puts the members of each room on two teams. In a listed room or a party, players may choose
    /// theirs.
    #[must_use]
    pub fn with_teams(self) -> Self {
        Self {
            has_teams: true,
            ..self
        }
    }

    /// Makes a player who logs out give up the seat in any match, as in a ranked one. A dropped player
    /// is logged out when the game's reconnect window ends.
    #[must_use]
    pub fn logout_forfeits(self) -> Self {
        Self {
            logout_forfeits: true,
            ..self
        }
    }

    /// Whether a logout gives up the seat in this room's match.
    pub(crate) fn is_forfeited_by_logout(&self, room: &Room) -> bool {
        room.battlefield.is_some() && (self.logout_forfeits || room.ranked.is_some())
    }
}

/// How often the hub resends its state and each player asks for its room, so that the two agree
/// again after either has crashed.
const REPEAT_PERIOD: Duration = Duration::from_secs(5);
