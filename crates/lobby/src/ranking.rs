//! A player's side of ranked matches: its ratings, and the calls that join and leave the queue.

use cellmesh::prelude::*;

use crate::{
    Lobby, LobbyError, Rating,
    calls::{JoinQueue, LeaveQueue},
    messages::Intent,
};

/// The limit on a player's properties, with their names.
pub(crate) const PROPERTIES_BYTES_MAX: usize = 256;

/// Adds ranked matches to a kind that has [`player`](crate::player). The game's modes are in its
/// [`Rules`](crate::Rules::ranked).
pub fn ranked(parts: &mut Parts) {
    parts
        .base()
        .with::<Ranking>()
        .on(join_queue)
        .on(leave_queue);
}

/// A player's ratings, and what else it is matched by.
#[derive(Component, Default)]
#[non_exhaustive]
pub struct Ranking {
    /// By mode. A mode that the player has never played has no entry.
    #[sync(owner)]
    #[persist]
    pub ratings: Map<String, Rating>,
    /// The game's own, such as a region or a map. Players meet only if all of these are equal, and a
    /// party goes by its host's. Together they have at most 256 bytes.
    pub properties: Map<String, String>,
}

#[handler]
fn join_queue(
    JoinQueue { mode }: JoinQueue,
    ctx: &mut Ctx,
    lobby: &Lobby,
    ranking: &Ranking,
    responder: Responder<JoinQueue>,
) -> Result<(), LobbyError> {
    let properties = ranking.properties.clone();
    let bytes: usize = properties
        .iter()
        .map(|(name, value)| name.len() + value.len())
        .sum();
    if bytes > PROPERTIES_BYTES_MAX {
        return Err(LobbyError::PropertiesTooLong);
    }
    lobby.ask(
        ctx,
        Intent::JoinQueue { mode, properties },
        Some(ranking),
        responder,
    )
}

#[handler]
fn leave_queue(
    _: LeaveQueue,
    ctx: &mut Ctx,
    lobby: &Lobby,
    responder: Responder<LeaveQueue>,
) -> Result<(), LobbyError> {
    lobby.ask(ctx, Intent::LeaveQueue, None, responder)
}
