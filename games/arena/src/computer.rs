//! A computer player. It works the same controls as a client does.

use std::f32::consts::TAU;

use cellmesh::prelude::*;

use crate::fighter::{self, Controls, Fighter};

/// How many ticks it needs to notice a foe.
const REACTION_TICKS: u32 = 30;
/// How far its aim may be off to either side, in radians.
const AIM_ERROR: f32 = 0.16;
/// The chances, in each tick, that it pulls a trigger or picks another way.
const RIFLE_CHANCE: f32 = 0.05;
const ROCKET_CHANCE: f32 = 0.003;
const TURN_CHANCE: f32 = 0.02;
/// It closes in on a foe who is further away than this, in metres.
const FIGHTING_DISTANCE: f32 = 10.0;

pub(crate) struct Computer;

impl Kind for Computer {
    const NAME: &str = "Computer";

    fn define(parts: &mut Parts) {
        parts.cell().with::<Mind>().on(leave).system(think);
        parts.add(fighter::module);
    }
}

#[derive(Component, Default)]
pub(crate) struct Mind {
    /// How many ticks a foe has been in sight.
    alert_ticks: u32,
}

#[derive(Call)]
pub(crate) struct Dismiss;

#[handler]
fn leave(_: Dismiss, ctx: &mut Ctx) {
    ctx.destroy();
}

fn bearing(from: Vec3, to: Vec3) -> f32 {
    (to.x - from.x).atan2(to.z - from.z)
}

#[system]
fn think(
    ctx: &mut Ctx,
    pose: &Pose,
    mind: &mut Mind,
    controls: &mut Controls,
    others: Query<Fighter>,
) {
    let here = pose.position;
    let foes = others
        .iter()
        .filter(|other| *other.hp > 0)
        .map(|other| other.position());
    let nearest = foes.min_by(|one, other| one.distance(here).total_cmp(&other.distance(here)));

    let ahead = here + Vec3::new(controls.x, 0.0, controls.z);
    if ahead == here || !ctx.can_walk(here, ahead) || ctx.random() < TURN_CHANCE {
        let heading = match nearest.filter(|foe| foe.distance(here) > FIGHTING_DISTANCE) {
            Some(foe) => bearing(here, foe) + (ctx.random() - 0.5) * TAU / 2.0,
            None => ctx.random() * TAU,
        };
        controls.x = heading.sin();
        controls.z = heading.cos();
    }

    let target = nearest.filter(|foe| ctx.has_line_of_sight(here, *foe));
    mind.alert_ticks = if target.is_some() {
        REACTION_TICKS.min(mind.alert_ticks + 1)
    } else {
        0
    };
    let is_alert = mind.alert_ticks == REACTION_TICKS;
    controls.rifle = is_alert && ctx.random() < RIFLE_CHANCE;
    controls.rocket = is_alert && ctx.random() < ROCKET_CHANCE;

    controls.aim = bearing(here, target.unwrap_or(ahead));
    if controls.rifle || controls.rocket {
        controls.aim += (2.0 * ctx.random() - 1.0) * AIM_ERROR;
    }
}
