//! Who plays a match, and how it has ended.

use cellmesh::prelude::*;

use crate::{Rating, RatingChange};

/// Who plays a match.
#[derive(Component, Default)]
pub struct Roster {
    /// Members of a party sit together, larger parties first. Among those who came together, or
    /// among those who came alone, computers are last. Each team sits together.
    #[sync(all_clients)]
    pub seats: Vec<Seat>,
    pub(crate) room: u64,
    pub(crate) is_finished: bool,
}

/// A player or a computer in a match.
#[derive(Data, Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Seat {
    /// `None` for a computer.
    pub player: Option<EntityId>,
    /// The name to show.
    pub nickname: String,
    /// Whether the player has left the room, and so will not come back.
    pub has_left: bool,
    /// Since when the player's connection has been gone. `None` while it is there.
    pub dropped_at: Option<Time>,
    /// 0 or 1 in a ranked match, or if the game's rules have teams.
    pub team: Option<u32>,
    /// In a ranked match: the player's rating at its start.
    pub rating: Option<Rating>,
}

/// How a match has ended for one player.
#[derive(Data, Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct LastMatch {
    /// The room's name.
    pub room: String,
    /// Whether the player is among the winners.
    pub won: bool,
    /// The winners' nicknames. Empty if nobody won, as when all players left.
    pub winners: Vec<String>,
    /// What a ranked match has done to the player's rating.
    pub rating_change: Option<RatingChange>,
}

impl Roster {
    pub(crate) fn new(room: u64, seats: Vec<Seat>) -> Self {
        Self {
            seats,
            room,
            is_finished: false,
        }
    }

    /// The indexes in `seats` of one team.
    pub fn team(&self, team: u32) -> Vec<usize> {
        (0..self.seats.len())
            .filter(|seat| self.seats[*seat].team == Some(team))
            .collect()
    }

    /// A player's index in `seats`.
    pub fn seat_of(&self, player: EntityId) -> Option<usize> {
        self.seats
            .iter()
            .position(|seat| seat.player == Some(player))
    }
}
