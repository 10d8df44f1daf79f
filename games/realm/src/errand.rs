//! A player's orders to a hero: walk, attack, pick up loot, or use a portal.

use cellmesh::prelude::*;

use crate::{
    combat::{Fighter, REACH},
    equipment::Outfit,
    hero::Revived,
    loot::{Coins, Take},
    monster::Beast,
    portal::Gateway,
    terrain,
    walking::Route,
    warden::{FindCrypt, Warden},
    zone::{CRYPT, FRONTIER},
};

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
        .on(set_out)
        .on(give_up)
        .on(descend)
        .on(be_barred)
        .system(pursue);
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
    /// Sets a new goal. If the goal does not exist, refuses with the message `or`.
    fn begin(
        &mut self,
        route: &mut Route,
        goal: Option<EntityId>,
        or: &str,
    ) -> Result<(), Refusal> {
        let goal = goal.ok_or_else(|| Refusal::new("not_there", or))?;
        if self.goal.replace(goal) != Some(goal) {
            route.stop();
        }
        Ok(())
    }
}

#[handler]
fn walk_to(
    call: WalkTo,
    ctx: &mut Ctx,
    pose: &Pose,
    errand: &mut Errand,
    route: &mut Route,
) -> Result<(), Refusal> {
    let goal = Vec3::new(call.x, 0.0, call.z);
    if !ctx.is_walkable(goal) {
        return Err(Refusal::new("blocked", "You cannot stand there."));
    }
    errand.goal = None;
    route.head_for(ctx, pose, goal);
    Ok(())
}

#[handler]
fn attack(
    call: Attack,
    errand: &mut Errand,
    route: &mut Route,
    monsters: Query<Beast>,
) -> Result<(), Refusal> {
    errand.begin(
        route,
        monsters.get(call.target).map(|monster| monster.id()),
        "That monster is gone.",
    )
}

#[handler]
fn pick_up(
    call: PickUp,
    errand: &mut Errand,
    route: &mut Route,
    loot: Query<Coins>,
) -> Result<(), Refusal> {
    errand.begin(
        route,
        loot.get(call.loot).map(|loot| loot.id()),
        "That gold is gone.",
    )
}

#[handler]
fn use_portal(
    call: UsePortal,
    errand: &mut Errand,
    route: &mut Route,
    portals: Query<Gateway>,
) -> Result<(), Refusal> {
    errand.begin(
        route,
        portals.get(call.portal).map(|portal| portal.id()),
        "There is no such portal here.",
    )
}

#[handler]
fn set_out(path: PathFound, ctx: &mut Ctx, errand: &mut Errand, route: &mut Route) {
    if route.follow(path.id, &path.waypoints) && path.waypoints.is_empty() {
        errand.goal = None;
        ctx.tell(ctx.client(), NoPath);
    }
}

#[handler]
fn give_up(_: Revived, errand: &mut Errand, route: &mut Route) {
    errand.goal = None;
    route.stop();
}

/// Walks the hero to its goal, and then attacks it, picks it up, or travels through it.
#[system]
fn pursue(
    ctx: &mut Ctx,
    pose: &mut Pose,
    errand: &mut Errand,
    route: &mut Route,
    fighter: &mut Fighter,
    outfit: Option<&Outfit>,
    others: Query<(Option<Beast>, Option<Gateway>)>,
) {
    let Some(goal) = errand.goal.and_then(|goal| others.get(goal)) else {
        errand.goal = None;
        fighter.target = None;
        errand.doing = if route.is_idle() {
            Doing::Resting
        } else {
            Doing::Walking
        };
        return;
    };

    let (beast, gateway) = *goal;
    fighter.target = beast.map(|_| goal.id());
    errand.doing = beast.map_or(
        gateway.map_or(Doing::Looting, |_| Doing::Travelling),
        |_| Doing::Fighting,
    );

    // Walk until the goal is in reach.
    if goal.position().distance(pose.position) > if beast.is_some() { REACH } else { TOUCH } {
        if route.is_idle() {
            route.head_for(ctx, pose, goal.position());
        }
        return;
    }

    route.stop();
    pose.face(goal.position());
    if beast.is_some() {
        fighter.strike(
            ctx,
            goal.id(),
            STRENGTH + outfit.map_or(0, Outfit::strength),
            STRIKE_PAUSE,
        );
        return;
    }

    // The goal is a portal or loot, and is used once.
    errand.goal = None;
    match gateway {
        Some(stairs) if stairs.to == CRYPT.name => find_crypt(ctx, None),
        Some(stone) if stone.to == FRONTIER.name => {
            let patch = terrain::patches(FRONTIER.side)
                .nth(ctx.random_below(FRONTIER.side.pow(2)))
                .unwrap_or_default();
            ctx.teleport(stone.to, patch + *stone.arrival);
        }
        Some(portal) => ctx.teleport(portal.to, *portal.arrival),
        None => ctx.send(goal.id().cell(), Take),
    }
}

fn find_crypt(ctx: &mut Ctx, closed: Option<SpaceId>) {
    let party = ctx.team().unwrap_or(ctx.id().into());
    ctx.ask(
        EntityId::service::<Warden>().base(),
        FindCrypt { party, closed },
    );
}

/// Enters the crypt that the warden has named.
#[handler]
fn descend(reply: Reply<FindCrypt>, ctx: &mut Ctx) {
    match reply.result {
        Ok(crypt) => ctx.teleport(crypt, terrain::CENTRE),
        Err(refusal) => ctx.tell(
            ctx.client(),
            Barred {
                reason: refusal.reason().to_owned(),
            },
        ),
    }
}

#[handler]
fn be_barred(failed: TeleportFailed, ctx: &mut Ctx) {
    match failed.refusal.cause() {
        // Only crypts close, so this was one. Ask the warden for a new crypt.
        Some(Fault::NoSuchSpace) => find_crypt(ctx, Some(failed.space)),
        _ => ctx.tell(
            ctx.client(),
            Barred {
                reason: failed.refusal.reason().to_owned(),
            },
        ),
    }
}
