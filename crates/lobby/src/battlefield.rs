//! The lobby's side of a match: who plays in it, and reporting its result to the hub.

use cellmesh::prelude::*;

use crate::{
    hub::Hub,
    messages::{MatchFinished, SeatLeft},
    roster::Roster,
};

/// Adds a `Roster` to a space's own entity. Use it for the template that matches are played in.
pub fn battlefield(parts: &mut Parts) {
    parts.cell().with::<Roster>().on(vacate).on(abandon);
}

impl Roster {
    /// Ends the match. `winners` holds indexes into `seats`. Each player's
    /// [`Record`](crate::Record) gets the result exactly once, all players leave the space, and the
    /// space closes. Only the first call counts.
    pub fn finish(&mut self, ctx: &mut Ctx, winners: impl IntoIterator<Item = usize>) {
        if self.is_finished {
            return;
        }
        self.is_finished = true;

        let finished = MatchFinished {
            room: self.room,
            seats: self.seats.clone(),
            winners: winners.into_iter().map(|seat| seat as u32).collect(),
        };
        ctx.send_durably(EntityId::service::<Hub>().base(), finished);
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
