//! Monsters. They roam near their lairs, fight back, and drop gold. They never heal.

use std::time::Duration;

use cellmesh::{Call, Component, Ctx, Data, Kind, Parts, Vec3, handler, hooks::Ready, system};

use crate::{
    combat::{self, Fighter, Hit, REACH, Vitals},
    hero::Look,
    loot::{Coins, Loot},
    terrain::CENTRE,
    zone::MonsterDied,
};

const ROAM_SPEED: f32 = 1.2;
const CHASE_SPEED: f32 = 3.0;
/// How far from its lair a monster roams, and how far it chases.
const ROAM_RANGE: f32 = 3.0;
const CHASE_RANGE: f32 = 10.0;
/// Heroes this near the centre are left alone, for they come back to life there.
const SANCTUARY: f32 = 3.0;
/// From this level on, a monster attacks a hero who comes near.
const FIERCE_LEVEL: u32 = 3;
const STRIKE_PAUSE: Duration = Duration::from_millis(1300);

pub(crate) struct Monster;

impl Kind for Monster {
    const NAME: &str = "Monster";

    fn define(parts: &mut Parts) {
        combat::add_to(parts.cell());
        parts.cell().with::<Beast>().on(wake).on(think).on(bleed).system(prowl);
    }
}

#[derive(Data, Clone, Copy, Default, PartialEq)]
pub(crate) enum Species {
    #[default]
    Slime,
    Wolf,
    Toad,
    Scorpion,
    Skeleton,
    Bat,
    Yeti,
    Imp,
}

#[derive(Component, Default)]
pub(crate) struct Beast {
    #[sync(all_clients)]
    species: Species,
    #[sync(all_clients)]
    level: u32,
    /// In seconds, counted by a timer. Bots watch it to see that timers survive a move.
    #[sync(all_clients)]
    age: u32,
    lair: Vec3,
    stroll: Option<Vec3>,
}

#[derive(Call)]
struct Think;

pub(crate) fn spawn(ctx: &mut Ctx, species: Species, level: u32, lair: Vec3) {
    let beast = Beast { species, level, lair, ..Beast::default() };
    ctx.spawn::<Monster>(lair).with(beast).with(Vitals::full(20 + 10 * level));
}

#[handler]
fn wake(_: Ready, ctx: &mut Ctx) {
    ctx.every(Duration::from_secs(1), Think);
}

#[handler]
fn think(_: Think, ctx: &mut Ctx, beast: &mut Beast, fighter: &mut Fighter) {
    beast.age += 1;
    if fighter.target.is_none() && beast.level >= FIERCE_LEVEL {
        fighter.target = ctx.nearby(ROAM_RANGE).find(|other| ctx.get::<Look>(*other).is_some());
    }
    if beast.stroll.is_none() && ctx.random() < 0.3 {
        let offset = Vec3::new(ctx.random() - 0.5, 0.0, ctx.random() - 0.5);
        beast.stroll = Some(beast.lair + offset * (2.0 * ROAM_RANGE));
    }
}

#[handler]
fn bleed(hit: Hit, ctx: &mut Ctx, beast: &Beast, vitals: &mut Vitals, fighter: &mut Fighter) {
    fighter.target.get_or_insert(hit.attacker);
    if vitals.suffer(ctx, &hit) {
        let gold = 3 * beast.level + (ctx.random() * 5.0) as u32;
        ctx.spawn::<Loot>(ctx.position()).with(Coins { gold });
        ctx.cell(ctx.space_entity()).send(MonsterDied);
        ctx.despawn();
    }
}

#[system]
fn prowl(ctx: &mut Ctx, beast: &mut Beast, fighter: &mut Fighter) {
    let prey = fighter.target.and_then(|target| Some((target, ctx.position_of(target)?)));
    let is_fair_game = |at: Vec3| at.distance(beast.lair) <= CHASE_RANGE && at.distance(CENTRE) > SANCTUARY;
    match prey.filter(|(_, position)| is_fair_game(*position)) {
        Some((target, position)) if position.distance(ctx.position()) <= REACH => {
            ctx.face(position);
            fighter.strike(ctx, target, 1 + beast.level, STRIKE_PAUSE);
        }
        Some((_, position)) => drop(step(ctx, position, CHASE_SPEED)),
        None => {
            fighter.target = None;
            beast.stroll = beast.stroll.filter(|goal| step(ctx, *goal, ROAM_SPEED));
        }
    }
}

/// Goes straight for a point, or slides along what is in the way. Says whether that got it anywhere.
fn step(ctx: &mut Ctx, goal: Vec3, speed: f32) -> bool {
    let here = ctx.position();
    let next = here.towards(goal, speed * ctx.tick_seconds());
    let ways = [next, Vec3 { z: here.z, ..next }, Vec3 { x: here.x, ..next }];
    let Some(next) = ways.into_iter().find(|way| ctx.is_walkable(*way) && way.distance(here) > 0.02) else {
        return false;
    };
    ctx.face(next);
    ctx.set_position(next);
    true
}
