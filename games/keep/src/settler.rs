//! A player, who walks, builds and keeps wood in chests.

use cellmesh::{
    prelude::*,
    transfer::{self, Transfers},
};
use cellmesh_crowd::{self as crowd, Agent, NoWay};

use crate::{
    building::{Deed, Design, Raise, Raze},
    wood::{self, Stock, TakeLogs},
    yard::{self, SwingGate},
};

const SPEED: f32 = 5.0;
const RADIUS: f32 = 0.4;
/// How far from itself a settler builds or uses a chest, in metres.
const REACH: f32 = 8.0;
const GATHERING_TIME: Duration = Duration::from_secs(2);

pub(crate) struct Settler;

impl Kind for Settler {
    const NAME: &str = "Settler";

    fn define(parts: &mut Parts) {
        parts.base().on(log_in);
        let cell = transfer::holder::<Stock>(parts.add(crowd::agent).cell()).with::<Look>();
        cell.on(settle_in).on(introduce).on(gather);
        cell.on(walk_to).on(tell_no_way).on(toggle_gate);
        cell.on(build).on(refund).on(demolish).on(stash).on(fetch);
    }
}

#[derive(Component, Default)]
struct Look {
    #[sync(all_clients)]
    name: String,
}

#[derive(Call)]
#[call(exposed)]
pub(crate) struct WalkTo {
    pub(crate) to: Vec3,
}

#[derive(Call)]
#[call(exposed)]
pub(crate) struct ToggleGate;

/// The reply is the building.
#[derive(Call)]
#[call(exposed, reply = EntityId)]
pub(crate) struct Build {
    pub(crate) design: Design,
    pub(crate) at: Vec3,
}

#[derive(Call)]
#[call(exposed)]
pub(crate) struct Demolish {
    pub(crate) building: EntityId,
}

#[derive(Call)]
#[call(exposed)]
pub(crate) struct Stash {
    pub(crate) chest: EntityId,
    pub(crate) wood: u32,
}

#[derive(Call)]
#[call(exposed)]
pub(crate) struct Fetch {
    pub(crate) chest: EntityId,
    pub(crate) wood: u32,
}

/// Tells the client that its settler has stopped short of its goal.
#[derive(Call)]
#[call(client)]
struct Blocked;

#[derive(Call)]
struct Introduce {
    name: String,
}

#[derive(Call)]
struct Gather;

#[derive(Refusal)]
enum ReachError {
    #[refusal("That is too far away. Walk nearer first.")]
    TooFar,
    #[refusal("There is no such building.")]
    NoSuchBuilding,
}

fn check_reach(pose: &Pose, point: Vec3) -> Result<(), ReachError> {
    if pose.position.distance(point) <= REACH {
        Ok(())
    } else {
        Err(ReachError::TooFar)
    }
}

#[handler]
fn log_in(login: Login, ctx: &mut Ctx) {
    let scatter = Vec3::new(ctx.random() - 0.5, 0.0, ctx.random() - 0.5) * 6.0;
    ctx.enter_world(yard::NAME, yard::CENTRE + scatter);
    ctx.send(ctx.id().cell(), Introduce { name: login.name });
}

#[handler]
fn settle_in(ready: Ready, ctx: &mut Ctx, pose: &mut Pose, agent: &mut Agent, stock: &mut Stock) {
    *agent = Agent::new(SPEED, RADIUS);
    // The settler may have left from a ladder, or someone may have built here since.
    pose.position = ctx.nearest_walkable(pose.position).unwrap_or(yard::CENTRE);
    if ready.first {
        stock.wood = wood::CAPACITY;
    }
    ctx.every(GATHERING_TIME, Gather);
}

#[handler]
fn introduce(Introduce { name }: Introduce, look: &mut Look) {
    look.name = name;
}

#[handler]
fn gather(_: Gather, stock: &mut Stock) {
    if stock.wood < wood::CAPACITY / 2 {
        stock.wood += 1;
    }
}

#[handler]
fn walk_to(WalkTo { to }: WalkTo, ctx: &mut Ctx, pose: &Pose, agent: &mut Agent) {
    if let Some(goal) = ctx.nearest_walkable(to) {
        agent.go_to(ctx, pose, goal);
    }
}

#[handler]
fn tell_no_way(_: NoWay, ctx: &mut Ctx) {
    ctx.tell(ctx.client(), Blocked);
}

#[handler]
fn toggle_gate(_: ToggleGate, ctx: &mut Ctx) {
    ctx.send(ctx.space().cell(), SwingGate);
}

/// The call is durable, so no crash keeps the payment without the building, or the other way round.
#[handler]
fn build(
    Build { design, at }: Build,
    ctx: &mut Ctx,
    pose: &Pose,
    stock: &mut Stock,
    responder: Responder<Build>,
) -> Result<(), Refusal> {
    check_reach(pose, at)?;
    stock.spend(design.cost())?;
    let owner = ctx.id();
    ctx.send_durably(ctx.space().cell(), Raise { design, at, owner })
        .answering(responder);
    Ok(())
}

#[handler]
fn refund(reply: Reply<Raise>, stock: &mut Stock) {
    if reply.result.is_err() {
        stock.wood += reply.call.design.cost();
    }
}

#[handler]
fn demolish(
    Demolish { building }: Demolish,
    ctx: &mut Ctx,
    pose: &Pose,
    buildings: Query<Deed>,
    responder: Responder<Demolish>,
) -> Result<(), ReachError> {
    let found = buildings.get(building).ok_or(ReachError::NoSuchBuilding)?;
    check_reach(pose, found.position())?;
    ctx.ask(building.cell(), Raze { by: ctx.id() })
        .answering(responder);
    Ok(())
}

#[handler]
fn stash(
    Stash { chest, wood }: Stash,
    ctx: &mut Ctx,
    pose: &Pose,
    stock: &mut Stock,
    transfers: &mut Transfers,
    chests: Query<(Deed, Stock)>,
    responder: Responder<Stash>,
) -> Result<(), Refusal> {
    let found = chests.get(chest).ok_or(ReachError::NoSuchBuilding)?;
    check_reach(pose, found.position())?;
    transfers
        .give(ctx, stock, TakeLogs { count: wood }, chest.cell())?
        .answering(responder);
    Ok(())
}

#[handler]
fn fetch(
    Fetch { chest, wood }: Fetch,
    ctx: &mut Ctx,
    pose: &Pose,
    chests: Query<(Deed, Stock)>,
    responder: Responder<Fetch>,
) -> Result<(), ReachError> {
    let found = chests.get(chest).ok_or(ReachError::NoSuchBuilding)?;
    check_reach(pose, found.position())?;
    ctx.ask(chest.cell(), TakeLogs { count: wood })
        .answering(responder);
    Ok(())
}
