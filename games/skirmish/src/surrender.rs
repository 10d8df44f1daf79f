//! How a side gives up: by a vote of its players, or by their leaving.

use cellmesh::prelude::*;
use cellmesh_lobby::{Roster, Seat};

use crate::battlefield::{Battle, BattleError, seat_of_caller};

/// A dropped player still counts in a vote for this long, so that reloading the page decides nothing.
const GRACE: Duration = Duration::from_secs(5);

pub(crate) fn module(battlefield: &mut Parts) {
    battlefield.cell().on(begin).on(vote).on(review);
}

/// Sent by a commander to the battlefield.
#[derive(Call)]
pub(crate) struct Vote {
    pub(crate) surrenders: bool,
}

/// Time alone can settle a vote, so the battlefield looks at it once a second.
#[derive(Call)]
struct Review;

#[handler]
fn begin(_: Ready, ctx: &mut Ctx) {
    ctx.every(Duration::from_secs(1), Review);
}

#[handler]
fn vote(
    call: Vote,
    ctx: &mut Ctx,
    roster: &mut Roster,
    battle: &mut Battle,
) -> Result<(), BattleError> {
    let seat = seat_of_caller(ctx, roster)? as u8;
    if battle.winner.is_some() {
        return Err(BattleError::MatchOver);
    }
    battle.votes.retain(|voter| *voter != seat);
    if call.surrenders {
        battle.votes.push(seat);
    }
    judge(ctx, roster, battle);
    Ok(())
}

#[handler]
fn review(_: Review, ctx: &mut Ctx, roster: &mut Roster, battle: &mut Battle) {
    if battle.winner.is_none() {
        judge(ctx, roster, battle);
    }
}

fn judge(ctx: &mut Ctx, roster: &mut Roster, battle: &mut Battle) {
    let sides = [0, 1].map(|side| Side::of(side, roster, battle, ctx.utc()));
    let [blue, red] = &sides;
    if blue.has_left() && red.has_left() {
        roster.finish(ctx, []);
        return;
    }
    for (loser, side, foe) in [(0, blue, red), (1, red, blue)] {
        // After an outage all are logged out, and nobody should win for being the last.
        let forfeits = side.has_left() && !foe.is_deserted();
        if forfeits || side.has_surrendered() {
            battle.decide(ctx, loser);
        }
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Presence {
    Connected,
    JustDropped,
    Dropped,
    Left,
}

impl Presence {
    fn of(seat: &Seat, now: Time) -> Self {
        match seat.dropped_at {
            _ if seat.has_left => Self::Left,
            None => Self::Connected,
            Some(since) if now < since + GRACE => Self::JustDropped,
            Some(_) => Self::Dropped,
        }
    }
}

struct Player {
    presence: Presence,
    surrenders: bool,
}

/// The human players of one side. Computers never give up, and have no say.
struct Side(Vec<Player>);

impl Side {
    fn of(side: u8, roster: &Roster, battle: &Battle, now: Time) -> Self {
        let humans = battle
            .allies(side)
            .filter(|seat| roster.seats[*seat].player.is_some());
        let player = |seat: usize| Player {
            presence: Presence::of(&roster.seats[seat], now),
            surrenders: battle.votes.contains(&(seat as u8)),
        };
        Self(humans.map(player).collect())
    }

    fn has_surrendered(&self) -> bool {
        let counts =
            |it: &&Player| matches!(it.presence, Presence::Connected | Presence::JustDropped);
        let voters = Vec::from_iter(self.0.iter().filter(counts));
        !voters.is_empty() && voters.iter().all(|it| it.surrenders)
    }

    /// Whether all have gone for good.
    fn has_left(&self) -> bool {
        !self.0.is_empty() && self.0.iter().all(|it| it.presence == Presence::Left)
    }

    /// Whether none is connected now. Some may yet come back.
    fn is_deserted(&self) -> bool {
        !self.0.is_empty() && self.0.iter().all(|it| it.presence != Presence::Connected)
    }
}
