//! The rifle, which hits at once, and the rocket, which flies.

use cellmesh::{Other, prelude::*};
use cellmesh_action::{self as action, Bodies, Body, Cast, Impact, Projectile};

use crate::fighter::{Controls, Damage};

/// In metres.
pub(crate) const RANGE: f32 = 30.0;
pub(crate) const RIFLE_RELOAD_TICKS: u32 = 15;
pub(crate) const ROCKET_RELOAD_TICKS: u32 = 150;
const RIFLE_DAMAGE: u32 = 20;
const ROCKET_DAMAGE: u32 = 60;
const ROCKET_SPEED: f32 = 18.0;
const ROCKET_RADIUS: f32 = 0.15;
const BLAST_RADIUS: f32 = 1.8;

pub(crate) fn module(parts: &mut Parts) {
    let cell = parts.uses::<Rocket>().cell().with::<Reload>();
    cell.system(fire_rifle).system(fire_rocket);
}

/// How many ticks until each weapon can fire again.
#[derive(Component, Default)]
struct Reload {
    rifle: u32,
    rocket: u32,
}

/// To all clients in the space: a shot of a rifle.
#[derive(Call)]
#[call(client)]
pub(crate) struct Fired {
    pub(crate) shooter: EntityId,
    /// As in the shooter's `Controls`.
    pub(crate) shot: u32,
    pub(crate) from: Vec3,
    pub(crate) to: Vec3,
    pub(crate) target: Option<EntityId>,
}

/// To all clients in the space.
#[derive(Call)]
#[call(client)]
struct Exploded {
    position: Vec3,
    radius: f32,
}

struct Rocket;

impl Kind for Rocket {
    const NAME: &str = "Rocket";

    fn define(parts: &mut Parts) {
        parts.add(action::projectile).cell().on(explode);
    }
}

fn direction(aim: f32) -> Vec3 {
    Vec3::new(aim.sin(), 0.0, aim.cos())
}

fn is_foe(own_team: Option<Team>, other: &Other<Body>) -> bool {
    own_team.is_none() || other.team() != own_team
}

#[system]
fn fire_rifle(
    ctx: &mut Ctx,
    pose: &Pose,
    controls: &Controls,
    body: &Body,
    reload: &mut Reload,
    others: Query<Body>,
) {
    reload.rifle = reload.rifle.saturating_sub(1);
    if !controls.rifle || reload.rifle > 0 || body.radius == 0.0 {
        return;
    }
    reload.rifle = RIFLE_RELOAD_TICKS;

    let from = pose.position;
    let end = from + direction(controls.aim) * RANGE;
    let team = ctx.team();
    let hit = others
        .as_drawn()
        .first_hit(ctx, Cast::ray(from, end), |other| is_foe(team, other));

    let shooter = ctx.id();
    let target = hit.and_then(|hit| hit.entity);
    let fired = Fired {
        shooter,
        shot: controls.shot,
        from,
        to: hit.map_or(end, |hit| hit.position),
        target,
    };
    ctx.tell(ctx.viewers(), fired);
    if let Some(target) = target {
        let damage = Damage {
            by: shooter,
            hp: RIFLE_DAMAGE,
        };
        ctx.send(target.cell(), damage);
    }
}

#[system]
fn fire_rocket(ctx: &mut Ctx, pose: &Pose, controls: &Controls, body: &Body, reload: &mut Reload) {
    reload.rocket = reload.rocket.saturating_sub(1);
    if !controls.rocket || reload.rocket > 0 || body.radius == 0.0 {
        return;
    }
    reload.rocket = ROCKET_RELOAD_TICKS;

    let projectile = Projectile {
        velocity: direction(controls.aim) * ROCKET_SPEED,
        radius: ROCKET_RADIUS,
        range: RANGE,
        shooter: Some(ctx.id()),
        team: ctx.team(),
    };
    ctx.spawn::<Rocket>(pose.position).with(projectile);
}

/// The blast spares the shooter, its team, and whoever is behind a wall.
#[handler]
fn explode(_: Impact, ctx: &mut Ctx, pose: &Pose, rocket: &Projectile, bodies: Query<Body>) {
    let position = pose.position;
    let shooter = rocket.shooter.unwrap_or_default();
    for other in bodies.overlapping(position, BLAST_RADIUS) {
        let is_exposed = ctx.has_line_of_sight(position, other.position());
        if is_exposed && other.id() != shooter && is_foe(rocket.team, &other) {
            let damage = Damage {
                by: shooter,
                hp: ROCKET_DAMAGE,
            };
            ctx.send(other.id().cell(), damage);
        }
    }

    let radius = BLAST_RADIUS;
    ctx.tell(Clients::In(ctx.space()), Exploded { position, radius });
}
