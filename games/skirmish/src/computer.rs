//! The computer opponent. It spends its supply, gathers a wave of units, and sends the wave at the
//! enemy core by one of three routes.

use cellmesh::prelude::*;
use cellmesh_lobby::Roster;

use crate::{
    battlefield::{Battle, Depot},
    body::Body,
    field,
    tables::Stats,
    unit::{self, Command, Troop},
};

const WAVE_SECONDS: u32 = 20;
/// How long a wave marches to the middle before it turns to the core.
const APPROACH_SECONDS: u32 = 7;
const WAYS: [Vec3; 3] = [
    Vec3::new(24.0, 0.0, 4.5),
    Vec3::new(24.0, 0.0, 14.0),
    Vec3::new(24.0, 0.0, 27.5),
];

pub(crate) fn module(battlefield: &mut Parts) {
    battlefield.cell().on(begin).on(think);
}

#[derive(Call)]
struct Think;

#[handler]
fn begin(_: Ready, ctx: &mut Ctx, roster: &Roster) {
    if roster.seats.iter().any(|seat| seat.player.is_none()) {
        ctx.after_then_every(Duration::from_millis(500), Duration::from_secs(1), Think);
    }
}

#[handler]
fn think(
    _: Think,
    ctx: &mut Ctx,
    roster: &Roster,
    battle: &Battle,
    depot: &mut Depot,
    troops: Query<Troop>,
    bodies: Query<Body>,
) {
    for seat in (0..roster.seats.len()).filter(|seat| roster.seats[*seat].player.is_none()) {
        // Wait until every class is affordable, or only the cheapest would ever be bought.
        let classes = ctx.table::<Stats>().rows();
        if classes
            .iter()
            .all(|class| depot.supplies[seat] >= class.cost)
        {
            let class = &classes[ctx.random_below(classes.len())];
            let _ = depot.recruit(ctx, battle, bodies, troops, (seat, class));
        }

        // Each wave first marches to the middle, and then turns towards the enemy core.
        let side = usize::from(battle.sides[seat]);
        let own = troops
            .iter()
            .filter(|troop| usize::from(*troop.seat) == seat);
        let (home, away): (Vec<_>, Vec<_>) =
            own.partition(|troop| troop.position().distance(field::CORES[side]) < 10.0);
        let (wave, goal) = match battle.seconds % WAVE_SECONDS {
            _ if battle.seconds < WAVE_SECONDS => continue,
            0 => (home, WAYS[ctx.random_below(WAYS.len())]),
            APPROACH_SECONDS => (away, field::CORES[1 - side]),
            _ => continue,
        };
        unit::order(
            ctx,
            wave.iter().map(|troop| troop.id()),
            Command::Advance(goal),
        );
    }
}
