//! The calls between players, the hub and battlefields.

use cellmesh::prelude::*;

use crate::{
    room::Room,
    roster::{LastMatch, Seat},
};

/// From a player to the hub.
#[derive(Call)]
pub(crate) struct LobbyRequest {
    pub(crate) nickname: String,
    #[was("wish")]
    pub(crate) intent: Intent,
}

/// What a player asks of the hub.
#[derive(Data, Clone, Default)]
pub(crate) enum Intent {
    /// Asks the hub which room the player is in.
    #[default]
    Greet,
    /// The player has logged out or stayed disconnected. Leaves the room, unless its match has
    /// started.
    Depart,
    Create {
        name: String,
        capacity: u32,
    },
    Join(u64),
    FormParty,
    JoinParty(String),
    QuickMatch(u32),
    Leave,
    Ready(bool),
    AddComputer,
    RemoveComputer,
    Start,
}

/// From a battlefield to the hub, durably.
#[derive(Call)]
pub(crate) struct MatchFinished {
    pub(crate) room: u64,
    pub(crate) seats: Vec<Seat>,
    pub(crate) winners: Vec<u32>,
}

/// From the hub: the player's current room, or `None`.
#[derive(Call)]
pub(crate) struct Seated {
    pub(crate) room: Option<Room>,
}

/// From the hub, durably: the result of a match.
#[derive(Call)]
pub(crate) struct Settle {
    pub(crate) result: LastMatch,
}

/// From the hub to a battlefield, durably: a player will not come back.
#[derive(Call)]
pub(crate) struct SeatLeft {
    pub(crate) player: EntityId,
}
