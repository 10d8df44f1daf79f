//! The calls between players, the hub and battlefields.

use cellmesh::prelude::*;

use crate::{
    Rating,
    room::Room,
    roster::{LastMatch, Seat},
};

/// From a player to the hub.
#[derive(Call, Default)]
pub(crate) struct LobbyRequest {
    pub(crate) nickname: String,
    #[was("wish")]
    pub(crate) intent: Intent,
    pub(crate) ratings: Map<String, Rating>,
    /// With `Depart`: the player has logged out, and is not just disconnected.
    pub(crate) is_logout: bool,
}

/// What a player asks of the hub.
#[derive(Data, Clone, Default)]
pub(crate) enum Intent {
    /// Asks the hub which room the player is in.
    #[default]
    Greet,
    /// The player has logged out or stayed disconnected. Leaves the room, unless its match has
    /// started. A logout also leaves a match that it forfeits.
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
    JoinQueue {
        mode: String,
        properties: Map<String, String>,
    },
    LeaveQueue,
    ChooseTeam(u32),
    SetComputerTeam {
        computer: u32,
        team: u32,
    },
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

/// From a player to its battlefield, at each change and every few seconds.
#[derive(Call)]
pub(crate) struct SeatConnection {
    pub(crate) is_connected: bool,
}
