//! What players and computers have in common: walking, being hit, and falling.
//!
//! | State | Has | Until |
//! |---|---|---|
//! | Fighting | `hp` and a body | Its `hp` is gone |
//! | Falling | A body, and can still walk and shoot | `FALL_TIME` has passed |
//! | Down | Neither | The stage deploys it at a spawn point |
//! | Rising | Neither | `REWIND_MAX` has passed. A shot at where it lay would otherwise hit it here |
//!
//! Players learn of a fall a round trip late. The time of falling lets the steps and the shots
//! count that they have seen meanwhile, both at the fighter and by it.

use cellmesh::prelude::*;
use cellmesh_action::{self as action, Body, Walker};

use crate::{REWIND_MAX, stage::Fallen, weapons};

pub(crate) const WALKER: Walker = Walker {
    speed: 6.0,
    radius: 0.45,
};
pub(crate) const HP_MAX: u32 = 100;
const FALL_TIME: Duration = REWIND_MAX;

pub(crate) fn module(parts: &mut Parts) {
    let cell = parts
        .cell()
        .with::<Controls>()
        .with::<Fighter>()
        .with::<Body>();
    cell.rewind()
        .on(arrive)
        .on(deploy)
        .on(rise)
        .on(take_damage)
        .on(go_down)
        .on(count_kill)
        .system(walk);
    parts.add(weapons::module);
}

/// A player's client sends these for each tick, and a computer sets its own.
#[derive(Input, Clone, Default)]
pub(crate) struct Controls {
    /// The direction to walk in.
    #[range(-1.0..=1.0)]
    pub(crate) x: f32,
    #[range(-1.0..=1.0)]
    pub(crate) z: f32,
    /// The direction to face and shoot in, as in a `Pose`.
    #[hold]
    #[range(-7.0..=7.0)]
    pub(crate) aim: f32,
    pub(crate) rifle: bool,
    pub(crate) rocket: bool,
    /// The client's own number for a shot of the rifle, which comes back in `Fired`.
    pub(crate) shot: u32,
}

#[derive(Component, Default)]
pub(crate) struct Fighter {
    #[sync(all_clients)]
    pub(crate) name: String,
    /// 0 or 1 in a ranked match. In free play everyone fights alone.
    #[sync(all_clients)]
    pub(crate) team: Option<u32>,
    #[sync(all_clients)]
    pub(crate) hp: u32,
    #[sync(all_clients)]
    pub(crate) kills: u32,
    #[sync(all_clients)]
    pub(crate) deaths: u32,
}

/// From the stage: rise here, with full health.
#[derive(Call)]
pub(crate) struct Deploy {
    pub(crate) position: Vec3,
    pub(crate) team: Option<u32>,
}

#[derive(Call)]
pub(crate) struct Damage {
    pub(crate) by: EntityId,
    pub(crate) hp: u32,
}

#[derive(Call)]
struct Rise;

#[derive(Call)]
struct GoDown;

#[derive(Call)]
struct CountKill;

/// To all clients in the space.
#[derive(Call)]
#[call(client)]
struct Killed {
    victim: EntityId,
    by: EntityId,
}

/// A player who comes from another arena starts afresh.
#[handler]
fn arrive(_: EnteredSpace, fighter: &mut Fighter, body: &mut Body) {
    *fighter = Fighter {
        name: fighter.name.clone(),
        ..Fighter::default()
    };
    body.radius = 0.0;
}

#[handler]
fn deploy(call: Deploy, ctx: &mut Ctx, pose: &mut Pose, fighter: &mut Fighter) {
    // The stage that the fighter has just left may still send this.
    if ctx.caller().mailbox() != Some(ctx.space().cell()) {
        return;
    }
    pose.position = call.position;
    fighter.team = call.team;
    ctx.set_team(call.team.map(Team::from));
    ctx.after(REWIND_MAX, Rise);
}

#[handler]
fn rise(_: Rise, fighter: &mut Fighter, body: &mut Body) {
    fighter.hp = HP_MAX;
    body.radius = WALKER.radius;
}

#[system]
fn walk(ctx: &Ctx, pose: &mut Pose, controls: &Controls, body: &Body, bodies: Query<Body>) {
    if body.radius > 0.0 {
        action::walk(ctx, pose, WALKER, [controls.x, controls.z], bodies);
        pose.facing = controls.aim;
    }
}

#[handler]
fn take_damage(Damage { by, hp }: Damage, ctx: &mut Ctx, fighter: &mut Fighter) {
    if fighter.hp == 0 {
        return;
    }
    fighter.hp = fighter.hp.saturating_sub(hp);
    if fighter.hp > 0 {
        return;
    }

    fighter.deaths += 1;
    let victim = ctx.id();
    ctx.after(FALL_TIME, GoDown);
    ctx.tell(ctx.viewers(), Killed { victim, by });
    ctx.send(by.cell(), CountKill);
    ctx.send(ctx.space().cell(), Fallen { team: fighter.team });
}

#[handler]
fn go_down(_: GoDown, fighter: &Fighter, body: &mut Body) {
    if fighter.hp == 0 {
        body.radius = 0.0;
    }
}

#[handler]
fn count_kill(_: CountKill, fighter: &mut Fighter) {
    fighter.kills += 1;
}
