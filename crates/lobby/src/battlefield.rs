//! The lobby's side of a match: who plays in it, and reporting its result to the hub.

use cellmesh::prelude::*;

use crate::{
    hub::Hub,
    messages::{MatchFinished, SeatConnection, SeatLeft},
    roster::Roster,
};

/// Players who have lost their connections together, as in an outage, are logged out within this time
/// of each other. None of them should win for being the last.
const FORFEIT_DELAY: Duration = Duration::from_secs(2);

#[derive(Call)]
struct JudgeForfeit;

/// Adds a `Roster` to a space's own entity. Use it for the template that matches are played in.
pub fn battlefield(parts: &mut Parts) {
    parts
        .cell()
        .with::<Roster>()
        .on(note_connection)
        .on(vacate)
        .on(judge_forfeit)
        .on(abandon);
}

impl Roster {
    /// Ends the match. `winners` holds indexes into `seats`. Each player's
    /// [`Record`](crate::Record) gets the result exactly once, all players leave the space, and the
    /// space closes. Only the first call counts.
    ///
    /// In a ranked match, the whole team of the first winner wins. With no winners it is a draw.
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
fn note_connection(call: SeatConnection, ctx: &Ctx, roster: &mut Roster) {
    let player = ctx.caller().mailbox().unwrap_or_default().entity();
    let Some(seat) = roster.seat_of(player) else {
        return;
    };
    let dropped_at = &mut roster.seats[seat].dropped_at;
    if call.is_connected {
        *dropped_at = None;
    } else {
        dropped_at.get_or_insert(ctx.utc());
    }
}

#[handler]
fn vacate(SeatLeft { player }: SeatLeft, ctx: &mut Ctx, roster: &mut Roster) {
    let Some(seat) = roster.seat_of(player) else {
        return;
    };
    roster.seats[seat].has_left = true;
    let is_ranked = roster.seats[seat].rating.is_some();
    if is_ranked {
        ctx.after(FORFEIT_DELAY, JudgeForfeit);
    }
}

/// A team that has left a ranked match altogether forfeits it.
#[handler]
fn judge_forfeit(_: JudgeForfeit, ctx: &mut Ctx, roster: &mut Roster) {
    let mut staying = vec![roster.team(0), roster.team(1)];
    staying.retain(|team| team.iter().any(|seat| !roster.seats[*seat].has_left));
    if staying.len() < 2 {
        roster.finish(ctx, staying.concat());
    }
}

/// A space that closes before its match has finished ends the match with no winner.
#[handler]
fn abandon(_: Destroyed, ctx: &mut Ctx, roster: &mut Roster) {
    roster.finish(ctx, []);
}
