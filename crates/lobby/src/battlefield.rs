//! The lobby's side of a match: who plays in it, and reporting its result to the hub.

use cellmesh::prelude::*;

use crate::hub::{Hub, MatchFinished};

/// Adds a `Roster` to a space's own entity. Use it for the template that matches are played in.
pub fn battlefield(parts: &mut Parts) {
    parts.cell().with::<Roster>().on(vacate).on(abandon);
}

/// Who plays a match.
#[derive(Component, Default)]
pub struct Roster {
    /// Members of a party sit together, larger parties first. Among those who came together, or
    /// among those who came alone, computers are last.
    #[sync(all_clients)]
    pub seats: Vec<Seat>,
    room: u64,
    is_finished: bool,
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

#[derive(Call)]
pub(crate) struct SeatLeft {
    pub(crate) player: EntityId,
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

    /// Ends the match. `winners` holds indexes into `seats`. Each player's
    /// [`Record`](crate::Record) gets the result exactly once, all players leave the space, and the
    /// space closes. Only the first call counts.
    pub fn finish(&mut self, ctx: &mut Ctx, winners: impl IntoIterator<Item = usize>) {
        if !std::mem::replace(&mut self.is_finished, true) {
            let seats = self.seats.clone();
            let winners = winners.into_iter().map(|seat| seat as u32).collect();
            ctx.send_durably(
                EntityId::service::<Hub>().base(),
                MatchFinished {
                    room: self.room,
                    seats,
                    winners,
                },
            );
        }
    }
}

#[handler]
fn vacate(SeatLeft { player }: SeatLeft, roster: &mut Roster) {
    for seat in roster.seats.iter_mut() {
        seat.has_left |= seat.player == Some(player);
    }
}

/// A space that closes before its match has finished ends the match with no winner.
#[handler]
fn abandon(_: Destroyed, ctx: &mut Ctx, roster: &mut Roster) {
    roster.finish(ctx, []);
}
