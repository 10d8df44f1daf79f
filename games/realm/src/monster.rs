//! Monsters. They roam near their lairs, fight back, and drop loot. They never heal.

use cellmesh::prelude::*;
use cellmesh_crowd::{self as crowd, Agent};

use crate::{
    combat::{self, Fighter, Hit, REACH, Vitals},
    fame::Slew,
    hero::Look,
    loot::{Coins, Find, Loot},
    tables::Species,
    terrain::{self, CENTRE},
};

const RADIUS: f32 = 0.3;
const ROAM_SPEED: f32 = 1.2;
/// How far from its lair a monster roams, in metres.
const ROAM_RANGE: f32 = 3.0;
/// How far from its lair a monster chases a hero, in metres.
const CHASE_RANGE: f32 = 10.0;
/// Monsters ignore heroes this near the centre, because heroes come back to life there.
const SANCTUARY: f32 = 3.0;
/// From this level on, a monster attacks a hero who comes near.
const FIERCE_LEVEL: u32 = 3;

pub(crate) struct Monster;

impl Kind for Monster {
    const NAME: &str = "Monster";

    fn define(parts: &mut Parts) {
        parts.uses::<Loot>().add(combat::module);
        parts
            .cell()
            .with::<Beast>()
            .on(wake)
            .on(think)
            .on(take_hit)
            .system(prowl);
        parts.add(crowd::agent);
    }
}

#[derive(Component, Default)]
pub(crate) struct Beast {
    /// A key of the table `monsters`.
    #[sync(all_clients)]
    species: String,
    #[sync(all_clients)]
    level: u32,
    /// In seconds, counted by a timer. Bots watch the age to check that timers survive a move.
    #[sync(all_clients)]
    age: u32,
    lair: Vec3,
}

#[derive(Call)]
struct Think;

/// Sent by a dying monster to its space's own entity.
#[derive(Call)]
pub(crate) struct MonsterDied {
    pub(crate) position: Vec3,
}

/// Spawns a monster on open ground, away from the centre of the patch at `corner`.
pub(crate) fn spawn(ctx: &mut Ctx, corner: Vec3, species: &str, level: u32) {
    let hp = &ctx.table::<Species>()[species].hp;
    let lair = loop {
        let point = terrain::point(ctx.random(), ctx.random());
        if ctx.is_walkable(corner + point) && point.distance(CENTRE) > 5.0 {
            break corner + point;
        }
    };

    let beast = Beast {
        species: species.to_owned(),
        level,
        lair,
        ..Beast::default()
    };
    ctx.spawn::<Monster>(lair)
        .with(beast)
        .with(Vitals::full(hp.base + hp.per_level * level));
}

#[handler]
fn wake(_: Ready, ctx: &mut Ctx) {
    ctx.every(Duration::from_secs(1), Think);
}

#[handler]
fn think(
    _: Think,
    ctx: &mut Ctx,
    pose: &Pose,
    beast: &mut Beast,
    fighter: &mut Fighter,
    agent: &mut Agent,
    heroes: Query<Look>,
) {
    beast.age += 1;
    if fighter.target.is_none() && beast.level >= FIERCE_LEVEL {
        let mut near = heroes.within(pose.position, ROAM_RANGE);
        fighter.target = near
            .find(|hero| ctx.has_line_of_sight(pose.position, hero.position()))
            .map(|hero| hero.id());
    }

    if fighter.target.is_none()
        && agent.goal().is_none()
        && ctx.random() < 0.3
        && let Some(goal) = ctx.random_reachable(beast.lair, ROAM_RANGE)
    {
        walk(ctx, pose, agent, goal, ROAM_SPEED);
    }
}

/// Takes a hit. A monster that dies drops loot, and tells its killer and its space.
#[handler]
fn take_hit(
    hit: Hit,
    ctx: &mut Ctx,
    pose: &Pose,
    beast: &Beast,
    vitals: &mut Vitals,
    fighter: &mut Fighter,
) {
    fighter.target.get_or_insert(hit.attacker);
    let has_died = vitals.take_damage(ctx, &hit, 0);
    if !has_died {
        return;
    }

    drop_loot(ctx, pose.position, beast);
    let slew = Slew {
        species: beast.species.clone(),
        level: beast.level,
    };
    ctx.send(hit.attacker.base(), slew);

    let space = ctx.space().cell();
    let died = MonsterDied {
        position: pose.position,
    };
    if ctx.cells().len() > 1 {
        // The space's entity may be in another cell. Without a durable call, a crash here could
        // bring back a monster that the space has already replaced.
        ctx.send_durably(space, died);
    } else {
        ctx.send(space, died);
    }
    ctx.destroy();
}

/// Drops gold, and with luck an item.
fn drop_loot(ctx: &mut Ctx, position: Vec3, beast: &Beast) {
    let species = &ctx.table::<Species>()[&beast.species];
    let gold = species.gold_per_level * beast.level + ctx.random_below(5) as u32;
    let mut find = None;
    if ctx.random() < species.item_chance && !species.drops.is_empty() {
        let sort = species.drops[ctx.random_below(species.drops.len())].clone();
        find = Some(Find {
            sort,
            power: beast.level,
        });
    }

    let loot = ctx.spawn::<Loot>(position).with(Coins { gold });
    if let Some(find) = find {
        loot.with(find);
    }
}

/// Strikes or chases the target.
#[system]
fn prowl(
    ctx: &mut Ctx,
    pose: &mut Pose,
    beast: &Beast,
    fighter: &mut Fighter,
    agent: &mut Agent,
    others: Query,
) {
    let Some(target) = fighter.target else { return };
    let species = &ctx.table::<Species>()[&beast.species];
    let is_fair_game = |at: Vec3| {
        at.distance(beast.lair) <= CHASE_RANGE
            && at.distance(terrain::corner(at) + CENTRE) > SANCTUARY
    };
    let Some(prey) = others
        .get(target)
        .filter(|prey| is_fair_game(prey.position()))
    else {
        fighter.target = None;
        agent.stop();
        return;
    };

    if prey.position().distance(pose.position) <= REACH {
        let pause = Duration::from_millis(species.strike_pause_ms.into());
        agent.stop();
        pose.face(prey.position());
        fighter.strike(ctx, prey.id(), 1 + beast.level, pause);
    } else {
        walk(ctx, pose, agent, prey.position(), species.chase_speed);
    }
}

fn walk(ctx: &mut Ctx, pose: &Pose, agent: &mut Agent, goal: Vec3, speed: f32) {
    agent.radius = RADIUS;
    agent.speed = speed;
    agent.go_to(ctx, pose, goal);
}
