//! Units, and how they carry out orders.

use cellmesh::{Other, prelude::*};
use cellmesh_crowd::{self as crowd, Agent, NoWay};

use crate::{
    body::{self, Body, Hit},
    field, fog,
    pilot::Dismiss,
    route::{self, Route},
    tables::Stats,
};

/// A unit that can get no nearer to its goal than this, in metres, has done its move. Further away,
/// it keeps trying.
const ARRIVAL_MAX: f32 = 4.0;

pub(crate) struct Unit;

impl Kind for Unit {
    const NAME: &str = "Unit";

    fn define(parts: &mut Parts) {
        let cell = parts
            .add(body::module)
            .cell()
            .with::<Troop>()
            .with::<Route>();
        cell.on(obey)
            .on(take_pilot)
            .on(lose_pilot)
            .on(fall)
            .on(settle_for_less)
            .system(fight);
        parts
            .add(crowd::agent)
            .cell()
            .system(route::show)
            .system(fog::hide);
    }
}

#[derive(Data, Clone, Copy, Debug, Default, PartialEq)]
pub(crate) enum Command {
    /// Stand still, but attack any foe that comes within the chase range.
    #[default]
    Guard,
    /// Walk, and fight no one.
    Move(Vec3),
    /// Walk, and fight any foe on the way.
    Advance(Vec3),
    Attack(EntityId),
}

#[derive(Component, Default)]
pub(crate) struct Troop {
    /// A key of the table `units`.
    #[sync(all_clients)]
    pub(crate) class: String,
    #[sync(all_clients)]
    pub(crate) seat: u8,
    /// The last target that the unit struck.
    #[sync(all_clients)]
    pub(crate) victim: Option<EntityId>,
    /// The number of blows that the unit has dealt.
    #[sync(all_clients)]
    strikes: u32,
    #[sync(team)]
    pub(crate) command: Command,
    /// The account of the unit's pilot, if it has one.
    #[sync(team)]
    #[public]
    pub(crate) pilot: Option<EntityId>,
    /// When the unit can strike again.
    ready_at: Duration,
}

#[derive(Call)]
pub(crate) struct Obey {
    pub(crate) command: Command,
}

#[derive(Call)]
pub(crate) struct TakePilot {
    pub(crate) pilot: EntityId,
}

#[derive(Call)]
pub(crate) struct LosePilot;

/// Spawns a unit on the free ground nearest to `near`. Returns `None` if there is no room.
pub(crate) fn spawn(
    ctx: &mut Ctx,
    bodies: Query<Body>,
    stats: &Stats,
    (seat, side): (u8, u8),
    near: Vec3,
) -> Option<EntityId> {
    let class = stats.class.clone();
    let radius = stats.radius;
    let hp = stats.hp;
    let position = field::spiral(near).find(|point| body::has_room(ctx, bodies, *point, radius))?;
    let body = Body {
        side: Some(side),
        radius,
        hp,
        hp_max: hp,
        sight: fog::SIGHT,
        is_hidden: true,
    };
    let id = ctx
        .spawn::<Unit>(position)
        .with(body)
        .with(Troop {
            class,
            seat,
            ..Troop::default()
        })
        .id();
    Some(id)
}

/// Sends a command to units. Each unit gets its own spot around the goal, so that they do not crowd
/// onto one point.
pub(crate) fn order(ctx: &mut Ctx, units: impl IntoIterator<Item = EntityId>, command: Command) {
    for (unit, offset) in units.into_iter().zip(field::spiral(Vec3::default())) {
        let command = match command {
            Command::Move(goal) => Command::Move(field::clamp(goal + offset)),
            Command::Advance(goal) => Command::Advance(field::clamp(goal + offset)),
            other => other,
        };
        ctx.send(unit.cell(), Obey { command });
    }
}

#[handler]
fn obey(Obey { command }: Obey, troop: &mut Troop, agent: &mut Agent) {
    if troop.command != command {
        troop.command = command;
        agent.stop();
    }
}

#[handler]
fn take_pilot(TakePilot { pilot }: TakePilot, ctx: &mut Ctx, troop: &mut Troop) {
    if let Some(old) = troop.pilot
        && old != pilot
    {
        ctx.send(old.base(), Dismiss);
    }
    troop.pilot = Some(pilot);
}

#[handler]
fn lose_pilot(_: LosePilot, ctx: &Ctx, troop: &mut Troop) {
    if let Some(pilot) = troop.pilot
        && ctx.caller().mailbox() == Some(pilot.base())
    {
        troop.pilot = None;
    }
}

#[handler]
fn fall(_: Destroyed, ctx: &mut Ctx, troop: &Troop) {
    if let Some(pilot) = troop.pilot {
        ctx.send(pilot.base(), Dismiss);
    }
}

/// Picks a foe according to the unit's command. Then strikes it, chases it, or walks on.
#[system]
fn fight(
    ctx: &mut Ctx,
    pose: &mut Pose,
    body: &Body,
    troop: &mut Troop,
    agent: &mut Agent,
    others: Query<Body>,
) {
    let stats = &ctx.table::<Stats>()[&troop.class];
    agent.speed = stats.speed;
    let here = pose.position;
    let gap =
        |other: &Other<'_, Body>| other.position().distance(here) - other.radius - body.radius;
    let is_foe = |other: &Other<'_, Body>| {
        other.side.is_some() && *other.side != body.side && !*other.is_hidden
    };
    let nearest = || {
        others
            .iter()
            .filter(is_foe)
            .min_by(|a, b| gap(a).total_cmp(&gap(b)))
    };

    let foe = match troop.command {
        Command::Move(_) => None,
        Command::Attack(target) => others.get(target).filter(is_foe),
        Command::Guard | Command::Advance(_) => {
            nearest().filter(|foe| gap(foe) <= stats.chase_range)
        }
    };

    let Some(foe) = foe else {
        walk_on(ctx, pose, troop, agent);
        return;
    };
    if gap(&foe) > stats.attack_range || !ctx.has_line_of_sight(here, foe.position()) {
        agent.go_to(ctx, pose, foe.position());
        return;
    }

    agent.stop();
    pose.face(foe.position());
    if ctx.now() >= troop.ready_at {
        let damage = stats.damage;
        ctx.send(foe.id().cell(), Hit { damage });
        troop.victim = Some(foe.id());
        troop.strikes += 1;
        troop.ready_at = ctx.now() + Duration::from_millis(stats.pause_ms.into());
    }
}

/// Heads for the command's goal. A unit that has none, or has arrived, stands guard.
fn walk_on(ctx: &mut Ctx, pose: &Pose, troop: &mut Troop, agent: &mut Agent) {
    if let Command::Move(goal) | Command::Advance(goal) = troop.command
        && !agent.has_reached(goal)
    {
        agent.go_to(ctx, pose, goal);
    } else {
        troop.command = Command::Guard;
        agent.stop();
    }
}

#[handler]
fn settle_for_less(NoWay { goal, .. }: NoWay, pose: &Pose, troop: &mut Troop) {
    let is_commanded = [Command::Move(goal), Command::Advance(goal)].contains(&troop.command);
    if is_commanded && pose.position.distance(goal) < ARRIVAL_MAX {
        troop.command = Command::Guard;
    }
}
