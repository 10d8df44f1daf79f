//! Who plays a match, and how it has ended.

use cellmesh::prelude::*;

/// Who plays a match.
#[derive(Component, Default)]
pub struct Roster {
    /// Members of a party sit together, larger parties first. Among those who came together, or
    /// among those who came alone, computers are last.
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
}

impl Roster {
    pub(crate) fn new(room: u64, seats: Vec<Seat>) -> Self {
        Self {
            seats,
            room,
            is_finished: false,
        }
    }

    /// A player's index in `seats`.
    pub fn seat_of(&self, player: EntityId) -> Option<usize> {
        self.seats
            .iter()
            .position(|seat| seat.player == Some(player))
    }
}
