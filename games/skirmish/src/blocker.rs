//! Blockers: obstacles that a player can place, to watch units find detours.

use cellmesh::prelude::*;
use cellmesh_lobby::Roster;

use crate::{
    battlefield::{BattleError, seat_of_caller},
    body::{self, Body, Hit},
};

const RADIUS: f32 = 0.5;
const BLOCKERS_MAX: usize = 100;

pub(crate) fn module(battlefield: &mut Parts) {
    battlefield.uses::<Blocker>().cell().on(toggle);
}

struct Blocker;

impl Kind for Blocker {
    const NAME: &str = "Blocker";

    fn define(parts: &mut Parts) {
        parts.add(body::module);
    }
}

#[derive(Refusal)]
enum BlockerError {
    #[refusal("Blockers are only for a match against the computer.")]
    NotAlone,
    #[refusal("There are {BLOCKERS_MAX} blockers already.")]
    TooManyBlockers,
}

#[derive(Call)]
pub(crate) struct ToggleBlocker {
    pub(crate) at: Vec3,
}

#[handler]
fn toggle(
    ToggleBlocker { at }: ToggleBlocker,
    ctx: &mut Ctx,
    roster: &Roster,
    bodies: Query<Body>,
) -> Result<(), Refusal> {
    seat_of_caller(ctx, roster)?;
    let players = roster.seats.iter().filter(|seat| seat.player.is_some());
    if players.count() > 1 {
        return Err(BlockerError::NotAlone.into());
    }

    let blockers = Vec::from_iter(bodies.iter().filter(|body| body.side.is_none()));
    for blocker in &blockers {
        if blocker.position().distance(at) < RADIUS {
            ctx.send(blocker.id().cell(), Hit { damage: 1 });
            return Ok(());
        }
    }

    if blockers.len() >= BLOCKERS_MAX {
        return Err(BlockerError::TooManyBlockers.into());
    }
    if !body::has_room(ctx, bodies, at, RADIUS) {
        return Err(BattleError::NoRoom.into());
    }
    let body = Body {
        radius: RADIUS,
        hp: 1,
        hp_max: 1,
        ..Body::default()
    };
    ctx.spawn::<Blocker>(at).with(body);
    Ok(())
}
