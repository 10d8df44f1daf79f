//! The player's hero, and what a player can tell it to do.

use std::time::Duration;

use cellmesh::{
    Call, Component, Ctx, EntityId, Kind, Parts, Refusal, Vec3, handler,
    hooks::{Login, PathFound, Ready},
    system,
};

use crate::{
    combat::{self, Fighter, Hit, REACH, Vitals},
    echo,
    loot::{Coins, Take},
    monster::Beast,
    portal::Gateway,
    purse,
    terrain::CENTRE,
    walking::{self, Route},
    zone::ZONES,
};

const NAME_CHARS_MAX: usize = 32;
const HP_MAX: u32 = 100;
const STRENGTH: u32 = 7;
const STRIKE_PAUSE: Duration = Duration::from_millis(600);
/// How near a hero must be to loot or a portal.
const TOUCH: f32 = 0.8;

pub(crate) struct Hero;

impl Kind for Hero {
    const NAME: &str = "Hero";

    fn define(parts: &mut Parts) {
        purse::add_to(parts.base().on(log_in));
        let cell = parts.cell().with::<Look>().with::<Errand>();
        combat::add_to(cell);
        walking::add_to(cell);
        cell.on(appear).on(introduce).on(heal).on(bleed);
        cell.on(walk_to).on(attack).on(pick_up).on(use_portal).on(set_out).system(pursue);
        echo::add_to(parts);
    }
}

#[derive(Component, Default)]
pub(crate) struct Look {
    #[sync(all_clients)]
    #[persist]
    name: String,
    #[sync(all_clients)]
    #[persist]
    hue: u16,
}

/// The monster, loot or portal that the hero is on its way to.
#[derive(Component, Default)]
struct Errand {
    goal: Option<EntityId>,
}

#[derive(Call)]
#[call(exposed)]
struct WalkTo {
    x: f32,
    z: f32,
}

#[derive(Call)]
#[call(exposed)]
struct Attack {
    target: EntityId,
}

#[derive(Call)]
#[call(exposed)]
struct PickUp {
    loot: EntityId,
}

#[derive(Call)]
#[call(exposed)]
struct UsePortal {
    portal: EntityId,
}

#[derive(Call)]
#[call(client)]
struct NoPath;

#[derive(Call)]
#[call(client)]
struct Fell;

#[derive(Call)]
struct Introduce {
    name: String,
}

#[derive(Call)]
struct Heal;

#[handler]
fn log_in(login: Login, ctx: &mut Ctx) -> Result<(), Refusal> {
    let name = login.name.trim();
    if name.is_empty() || name.chars().count() > NAME_CHARS_MAX || name.contains(char::is_control) {
        return Err(Refusal::new("bad_name", format!("A name is one line of 1 to {NAME_CHARS_MAX} characters.")));
    }
    let scatter = Vec3::new(ctx.random() - 0.5, 0.0, ctx.random() - 0.5) * 3.0;
    ctx.enter_world(ZONES[0].name, CENTRE + scatter)?;
    ctx.cell(ctx.id()).send(Introduce { name: name.to_owned() });
    Ok(())
}

#[handler]
fn appear(_: Ready, ctx: &mut Ctx, look: &mut Look, vitals: &mut Vitals) {
    if look.name.is_empty() {
        look.hue = (ctx.random() * 360.0) as u16;
    }
    *vitals = Vitals::full(HP_MAX);
    ctx.every(Duration::from_secs(1), Heal);
}

#[handler]
fn introduce(call: Introduce, look: &mut Look) {
    look.name = call.name;
}

#[handler]
fn heal(_: Heal, vitals: &mut Vitals) {
    vitals.hp = (vitals.hp + 2).min(vitals.hp_max);
}

#[handler]
fn bleed(hit: Hit, ctx: &mut Ctx, vitals: &mut Vitals, errand: &mut Errand, route: &mut Route) {
    if vitals.suffer(ctx, &hit) {
        (*vitals, errand.goal) = (Vitals::full(HP_MAX), None);
        route.stop();
        ctx.set_position(CENTRE);
        ctx.client(ctx.id()).send(Fell);
    }
}

#[handler]
fn walk_to(call: WalkTo, ctx: &mut Ctx, errand: &mut Errand, route: &mut Route) -> Result<(), Refusal> {
    let goal = Vec3::new(call.x, 0.0, call.z);
    if !ctx.is_walkable(goal) {
        return Err(Refusal::new("blocked", "You cannot stand there."));
    }
    errand.goal = None;
    route.head_for(ctx, goal);
    Ok(())
}

#[handler]
fn attack(call: Attack, ctx: &mut Ctx, errand: &mut Errand, route: &mut Route) -> Result<(), Refusal> {
    errand.begin::<Beast>(ctx, route, call.target, "That monster is gone.")
}

#[handler]
fn pick_up(call: PickUp, ctx: &mut Ctx, errand: &mut Errand, route: &mut Route) -> Result<(), Refusal> {
    errand.begin::<Coins>(ctx, route, call.loot, "That gold is gone.")
}

#[handler]
fn use_portal(call: UsePortal, ctx: &mut Ctx, errand: &mut Errand, route: &mut Route) -> Result<(), Refusal> {
    errand.begin::<Gateway>(ctx, route, call.portal, "There is no such portal here.")
}

impl Errand {
    /// Sets out for an entity, which must have a `C`.
    fn begin<C: Component>(
        &mut self,
        ctx: &Ctx,
        route: &mut Route,
        goal: EntityId,
        or: &'static str,
    ) -> Result<(), Refusal> {
        ctx.get::<C>(goal).ok_or(Refusal::new("not_there", or))?;
        if self.goal.replace(goal) != Some(goal) {
            route.stop();
        }
        Ok(())
    }
}

#[handler]
fn set_out(path: PathFound, ctx: &mut Ctx, errand: &mut Errand, route: &mut Route) {
    if route.follow(path.id, &path.waypoints) && path.waypoints.is_empty() {
        errand.goal = None;
        ctx.client(ctx.id()).send(NoPath);
    }
}

#[system]
fn pursue(ctx: &mut Ctx, errand: &mut Errand, route: &mut Route, fighter: &mut Fighter) {
    errand.goal = errand.goal.filter(|goal| ctx.position_of(*goal).is_some());
    fighter.target = errand.goal.filter(|goal| ctx.get::<Beast>(*goal).is_some());
    let Some((goal, position)) = errand.goal.and_then(|goal| Some((goal, ctx.position_of(goal)?))) else { return };
    if position.distance(ctx.position()) > if fighter.target.is_some() { REACH } else { TOUCH } {
        if route.is_idle() {
            route.head_for(ctx, position);
        }
        return;
    }
    route.stop();
    ctx.face(position);
    if fighter.target.is_some() {
        return fighter.strike(ctx, goal, STRENGTH, STRIKE_PAUSE);
    }
    errand.goal = None;
    if let Some((zone, arrival)) = ctx.get::<Gateway>(goal).map(|gateway| (gateway.to.clone(), gateway.arrival)) {
        ctx.teleport(&zone, arrival).expect("a portal leads to a zone");
    } else {
        let take = Take { by: ctx.id() };
        ctx.cell(goal).send(take);
    }
}
