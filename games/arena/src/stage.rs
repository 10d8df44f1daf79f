//! What the own entity of every arena does: it shows clients the map and the rules, and brings
//! fallen fighters back.

use cellmesh::prelude::*;
use cellmesh_action as action;

use crate::{
    REWIND_MAX,
    fighter::{self, Deploy, Fighter},
    map, weapons,
};

/// With the time that it takes to rise, a fighter is out for two seconds.
const RESPAWN_DELAY: Duration = Duration::from_millis(1700);

pub(crate) fn module(parts: &mut Parts) {
    let cell = parts
        .add(action::walls)
        .cell()
        .with::<Tuning>()
        .with::<Deployments>();
    cell.on(show_tuning).on(await_respawn).on(respawn);
}

/// The numbers that a client needs to predict its own walking and shooting.
#[derive(Component, Default)]
struct Tuning {
    #[sync(all_clients)]
    speed: f32,
    #[sync(all_clients)]
    radius: f32,
    #[sync(all_clients)]
    hp_max: u32,
    #[sync(all_clients)]
    range: f32,
    #[sync(all_clients)]
    rifle_reload_ticks: u32,
    #[sync(all_clients)]
    rocket_reload_ticks: u32,
}

/// A fighter that is rising has no `hp` yet, and must not have another put on top of it.
#[derive(Component, Default)]
struct Deployments {
    rising: Vec<Deployment>,
}

#[derive(Data, Clone, Default)]
struct Deployment {
    position: Vec3,
    at: Duration,
}

/// From a fighter that has lost its last `hp`.
#[derive(Call)]
pub(crate) struct Fallen {
    pub(crate) team: Option<u32>,
}

/// A team has lost a fighter.
#[derive(Event)]
pub(crate) struct TeamLoss {
    pub(crate) team: u32,
}

#[derive(Call)]
pub(crate) struct Respawn {
    pub(crate) fighter: EntityId,
    pub(crate) team: Option<u32>,
}

#[handler]
fn show_tuning(_: Ready, tuning: &mut Tuning) {
    *tuning = Tuning {
        speed: fighter::WALKER.speed,
        radius: fighter::WALKER.radius,
        hp_max: fighter::HP_MAX,
        range: weapons::RANGE,
        rifle_reload_ticks: weapons::RIFLE_RELOAD_TICKS,
        rocket_reload_ticks: weapons::ROCKET_RELOAD_TICKS,
    };
}

#[handler]
fn await_respawn(Fallen { team }: Fallen, ctx: &mut Ctx) {
    let fighter = ctx.caller().mailbox().unwrap_or_default().entity();
    ctx.after(RESPAWN_DELAY, Respawn { fighter, team });
    if let Some(team) = team {
        ctx.publish(TeamLoss { team });
    }
}

/// Deploys a fighter as far from the others as it can be.
#[handler]
fn respawn(
    Respawn { fighter, team }: Respawn,
    ctx: &mut Ctx,
    deployments: &mut Deployments,
    fighters: Query<Fighter>,
) {
    let is_waiting = fighters
        .get(fighter)
        .is_some_and(|fighter| *fighter.hp == 0);
    if !is_waiting {
        return;
    }

    let now = ctx.now();
    deployments
        .rising
        .retain(|it| now <= it.at + 2 * REWIND_MAX);
    let room_at = |point: Vec3| {
        let living = fighters.iter().filter(|other| *other.hp > 0);
        living
            .map(|other| other.position())
            .chain(deployments.rising.iter().map(|it| it.position))
            .map(|other| other.distance(point))
            .fold(map::DIAGONAL, f32::min)
    };
    // The chance keeps the next spawn point from being foreseen.
    let roomiest = map::spawn_points()
        .into_iter()
        .map(|point| (point, room_at(point) * (1.0 + ctx.random())))
        .max_by(|(_, one), (_, other)| one.total_cmp(other));
    if let Some((position, _)) = roomiest {
        deployments.rising.push(Deployment { position, at: now });
        ctx.send(fighter.cell(), Deploy { position, team });
    }
}
