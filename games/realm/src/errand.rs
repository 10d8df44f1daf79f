//! A player's orders to a hero: walk, attack, pick up loot, or use a portal.

use cellmesh::prelude::*;
use cellmesh_crowd::{self as crowd, Agent, NoWay};

use crate::{
    combat::{Fighter, REACH},
    equipment::Outfit,
    hero::Revived,
    loot::{Coins, Take},
    monster::Beast,
    portal::Gateway,
    terrain,
    warden::{FindCrypt, Warden},
    zone::{CRYPT, FRONTIER},
};

/// In metres a second.
const SPEED: f32 = 5.0;
const STRENGTH: u32 = 7;
const STRIKE_PAUSE: Duration = Duration::from_millis(600);
/// How near a hero must be to pick up loot or use a portal, in metres.
const TOUCH: f32 = 0.8;

pub(crate) fn module(parts: &mut Parts) {
    let cell = parts.uses::<Warden>().cell().with::<Errand>();
    cell.on(walk_to)
        .on(attack)
        .on(pick_up)
        .on(use_portal)
        .on(tell_no_way)
        .on(give_up)
        .on(enter_crypt)
        .on(handle_failed_teleport)
        .system(pursue);
    parts.add(crowd::agent);
}

#[derive(Component, Default)]
pub(crate) struct Errand {
    /// The monster, loot or portal that the hero is on its way to.
    goal: Option<EntityId>,
    #[sync(team)]
    pub(crate) doing: Doing,
}

#[derive(Data, Clone, Copy, Debug, Default, PartialEq)]
pub(crate) enum Doing {
    #[default]
    Resting,
    Walking,
    Fighting,
    Looting,
    Travelling,
}

#[derive(Call)]
#[call(exposed)]
pub(crate) struct WalkTo {
    pub(crate) x: f32,
    pub(crate) z: f32,
}

#[derive(Call)]
#[call(exposed)]
pub(crate) struct Attack {
    pub(crate) target: EntityId,
}

#[derive(Call)]
#[call(exposed)]
pub(crate) struct PickUp {
    pub(crate) loot: EntityId,
}

#[derive(Call)]
#[call(exposed)]
pub(crate) struct UsePortal {
    pub(crate) portal: EntityId,
}

#[derive(Call)]
#[call(client)]
struct NoPath;

/// Tells the client why its hero could not travel.
#[derive(Call)]
#[call(client)]
struct Barred {
    reason: String,
}

impl Errand {
    /// Sets a new goal. Choosing the same one again does not interrupt the walk.
    fn begin(&mut self, agent: &mut Agent, goal: EntityId) {
        if self.goal != Some(goal) {
            self.goal = Some(goal);
            agent.stop();
        }
    }
}

/// Heroes have no radius, and so pass through each other and through monsters.
fn walk(ctx: &mut Ctx, pose: &Pose, agent: &mut Agent, goal: Vec3) {
    agent.speed = SPEED;
    agent.go_to(ctx, pose, goal);
}

#[handler]
fn walk_to(
    call: WalkTo,
    ctx: &mut Ctx,
    pose: &Pose,
    errand: &mut Errand,
    agent: &mut Agent,
) -> Result<(), Refusal> {
    let goal = Vec3::new(call.x, 0.0, call.z);
    if !ctx.is_walkable(goal) {
        return Err(Refusal::new("blocked", "You cannot stand there."));
    }
    errand.goal = None;
    walk(ctx, pose, agent, goal);
    Ok(())
}

#[handler]
fn attack(
    call: Attack,
    errand: &mut Errand,
    agent: &mut Agent,
    monsters: Query<Beast>,
) -> Result<(), Refusal> {
    if monsters.get(call.target).is_none() {
        return Err(Refusal::new("not_there", "That monster is gone."));
    }
    errand.begin(agent, call.target);
    Ok(())
}

#[handler]
fn pick_up(
    call: PickUp,
    errand: &mut Errand,
    agent: &mut Agent,
    loot: Query<Coins>,
) -> Result<(), Refusal> {
    if loot.get(call.loot).is_none() {
        return Err(Refusal::new("not_there", "That gold is gone."));
    }
    errand.begin(agent, call.loot);
    Ok(())
}

#[handler]
fn use_portal(
    call: UsePortal,
    errand: &mut Errand,
    agent: &mut Agent,
    portals: Query<Gateway>,
) -> Result<(), Refusal> {
    if portals.get(call.portal).is_none() {
        return Err(Refusal::new("not_there", "There is no such portal here."));
    }
    errand.begin(agent, call.portal);
    Ok(())
}

#[handler]
fn tell_no_way(_: NoWay, ctx: &mut Ctx, errand: &mut Errand) {
    errand.goal = None;
    ctx.tell(ctx.client(), NoPath);
}

#[handler]
fn give_up(_: Revived, errand: &mut Errand, agent: &mut Agent) {
    errand.goal = None;
    agent.stop();
}

/// Walks the hero to its goal, and then attacks it, picks it up, or travels through it.
#[system]
fn pursue(
    ctx: &mut Ctx,
    pose: &mut Pose,
    errand: &mut Errand,
    agent: &mut Agent,
    fighter: &mut Fighter,
    outfit: Option<&Outfit>,
    others: Query<(Option<Beast>, Option<Gateway>)>,
) {
    let Some(goal) = errand.goal.and_then(|goal| others.get(goal)) else {
        errand.goal = None;
        fighter.target = None;
        errand.doing = if agent.goal().is_none() {
            Doing::Resting
        } else {
            Doing::Walking
        };
        return;
    };

    let (beast, gateway) = *goal;
    let mut reach = TOUCH;
    fighter.target = None;
    if beast.is_some() {
        errand.doing = Doing::Fighting;
        fighter.target = Some(goal.id());
        reach = REACH;
    } else if gateway.is_some() {
        errand.doing = Doing::Travelling;
    } else {
        errand.doing = Doing::Looting;
    }

    if goal.position().distance(pose.position) > reach {
        walk(ctx, pose, agent, goal.position());
        return;
    }

    agent.stop();
    pose.face(goal.position());
    if beast.is_some() {
        let strength = STRENGTH + outfit.map_or(0, Outfit::strength);
        fighter.strike(ctx, goal.id(), strength, STRIKE_PAUSE);
        return;
    }

    // The goal is a portal or loot, and is used once.
    errand.goal = None;
    match gateway {
        Some(portal) => travel(ctx, portal.to, *portal.arrival),
        None => ctx.send(goal.id().cell(), Take),
    }
}

fn travel(ctx: &mut Ctx, zone: &str, arrival: Vec3) {
    if zone == CRYPT.name {
        find_crypt(ctx, None);
    } else if zone == FRONTIER.name {
        let index = ctx.random_below(FRONTIER.side.pow(2));
        let patch = terrain::patches(FRONTIER.side).nth(index);
        ctx.teleport(zone, patch.unwrap_or_default() + arrival);
    } else {
        ctx.teleport(zone, arrival);
    }
}

fn find_crypt(ctx: &mut Ctx, closed: Option<SpaceId>) {
    let party = ctx.team().unwrap_or(ctx.id().into());
    let warden = EntityId::service::<Warden>().base();
    ctx.ask(warden, FindCrypt { party, closed });
}

/// Enters the crypt that the warden has named.
#[handler]
fn enter_crypt(reply: Reply<FindCrypt>, ctx: &mut Ctx) {
    match reply.result {
        Ok(crypt) => ctx.teleport(crypt, terrain::CENTRE),
        Err(refusal) => tell_barred(ctx, &refusal),
    }
}

#[handler]
fn handle_failed_teleport(failed: TeleportFailed, ctx: &mut Ctx) {
    if failed.refusal.cause() == Some(Fault::NoSuchSpace) {
        // Only crypts close, so this was one. Ask the warden for a new crypt.
        find_crypt(ctx, Some(failed.space));
    } else {
        tell_barred(ctx, &failed.refusal);
    }
}

fn tell_barred(ctx: &mut Ctx, refusal: &Refusal) {
    let reason = refusal.reason().to_owned();
    ctx.tell(ctx.client(), Barred { reason });
}
