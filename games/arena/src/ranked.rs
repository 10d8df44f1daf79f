//! A ranked match. The first team to five kills for each of its players wins, or else the team that
//! leads after three minutes. The lobby rates the players, and counts leaving as a loss.

use cellmesh::prelude::*;
use cellmesh_lobby::{self as lobby, Roster};

use crate::stage::{self, Respawn, TeamLoss};

pub(crate) const TEMPLATE: &str = "ranked";
const KILLS_PER_PLAYER: u32 = 5;
const TIME_LIMIT: Duration = Duration::from_mins(3);

/// The own entity of a ranked match's arena.
pub(crate) struct RankedMatch;

impl Kind for RankedMatch {
    const NAME: &str = "RankedMatch";

    fn define(parts: &mut Parts) {
        parts.add(lobby::battlefield).add(stage::module);
        let cell = parts.cell().with::<Score>();
        cell.on(start).on(admit).on(count_loss).on(call_time);
    }
}

#[derive(Component, Default)]
pub(crate) struct Score {
    /// By team.
    #[sync(all_clients)]
    pub(crate) kills: Vec<u32>,
    /// The kills that win the match.
    #[sync(all_clients)]
    goal: u32,
    #[sync(all_clients)]
    ends_at: Time,
}

#[derive(Call)]
struct TimeUp;

#[handler]
fn start(_: Ready, ctx: &mut Ctx, roster: &Roster, score: &mut Score) {
    *score = Score {
        kills: vec![0, 0],
        goal: KILLS_PER_PLAYER * roster.seats.len() as u32 / 2,
        ends_at: Time::from_unix(ctx.utc().unix() + TIME_LIMIT),
    };
    ctx.after(TIME_LIMIT, TimeUp);
}

#[handler]
fn admit(EnteredSpace { entity, .. }: EnteredSpace, ctx: &mut Ctx, roster: &Roster) {
    if let Some(seat) = roster.seat_of(entity) {
        let respawn = Respawn {
            fighter: entity,
            team: roster.seats[seat].team,
        };
        ctx.send(ctx.mailbox(), respawn);
    }
}

#[handler]
fn count_loss(loss: TeamLoss, ctx: &mut Ctx, roster: &mut Roster, score: &mut Score) {
    let scorer = 1 - loss.team;
    score.kills[scorer as usize] += 1;
    if score.kills[scorer as usize] >= score.goal {
        roster.finish(ctx, roster.team(scorer));
    }
}

#[handler]
fn call_time(_: TimeUp, ctx: &mut Ctx, roster: &mut Roster, score: &Score) {
    let leader = (0..2).find(|team| score.kills[*team] > score.kills[1 - team]);
    let winners = leader.map(|team| roster.team(team as u32));
    roster.finish(ctx, winners.unwrap_or_default());
}
