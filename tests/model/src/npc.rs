//! 20,000 NPCs that nobody sees, with three small systems, here and in [bevy_ecs](crate::bevy).

use cellmesh::{prelude::*, testing::World};
use serde_json::{Value, json};

use crate::{bevy, field, timing};

pub(crate) const COUNT: u32 = 20_000;
/// A second, which has one save.
const TICKS_PER_ROUND: u32 = 20;
const METRES_PER_TICK: f32 = 2.0;
const COOLDOWN_TICKS: u32 = 90;

pub(crate) fn run() -> Value {
    let mut ours = world();
    let mut saving = world();
    saving.set_automatic_saves(true);
    let mut theirs = bevy::Npcs::new();

    let times = timing::medians([
        &mut || field::tick(&mut ours, TICKS_PER_ROUND),
        &mut || field::tick(&mut saving, TICKS_PER_ROUND),
        &mut || theirs.tick(TICKS_PER_ROUND),
    ]);

    // Our NPCs have also had the ticks in which their world started.
    let our_states = states(&ours);
    let healed = our_states[0].health;
    assert!(
        healed >= TICKS_PER_ROUND * timing::ROUNDS,
        "an NPC has missed ticks"
    );
    theirs.tick(healed - TICKS_PER_ROUND * timing::ROUNDS);
    assert!(
        our_states == theirs.states(),
        "the two engines have not done the same work"
    );

    let [ours, saving, theirs] =
        times.map(|seconds| seconds * 1e9 / f64::from(COUNT * TICKS_PER_ROUND));
    json!({
        "npc_ns": ours,
        "npc_ns_with_saves": saving,
        "bevy_npc_ns": theirs,
        "bevy_ratio": ours / theirs,
        "bevy_ratio_with_saves": saving / theirs,
    })
}

/// All that the systems change in one NPC.
#[derive(PartialEq)]
pub(crate) struct State {
    pub(crate) position: Vec3,
    pub(crate) goal: Vec3,
    pub(crate) seed: u32,
    pub(crate) health: u32,
    pub(crate) cooldown: u32,
}

impl State {
    /// One NPC in a hundred is hurt, and so badly that it heals throughout the run.
    pub(crate) fn first(index: u32) -> Self {
        Self {
            position: field::point(index),
            goal: field::point(index + COUNT),
            seed: index + COUNT,
            health: if index.is_multiple_of(100) {
                0
            } else {
                u32::MAX
            },
            cooldown: index % COOLDOWN_TICKS,
        }
    }
}

/// The rules, which both engines' systems call.
pub(crate) mod rules {
    use super::{COOLDOWN_TICKS, COUNT, METRES_PER_TICK, Vec3, field};

    #[inline]
    pub(crate) fn walk(position: &mut Vec3, goal: &mut Vec3, seed: &mut u32) {
        *position = position.towards(*goal, METRES_PER_TICK);
        if position == goal {
            *seed += COUNT;
            *goal = field::point(*seed);
        }
    }

    #[inline]
    pub(crate) fn is_hurt(health: u32) -> bool {
        health < u32::MAX
    }

    #[inline]
    pub(crate) fn cool_down(ticks: &mut u32) {
        *ticks = ticks.checked_sub(1).unwrap_or(COOLDOWN_TICKS);
    }
}

fn world() -> World {
    let mut world = field::world(field::space::<Town>());
    field::tick(&mut world, 2);
    world
}

/// In the order of spawning.
fn states(world: &World) -> Vec<State> {
    let state = |npc: EntityId| {
        let goal: Goal = world.get(npc)?;
        Some(State {
            position: world.position(npc)?,
            goal: goal.position,
            seed: goal.seed,
            health: world.get::<Health>(npc)?.points,
            cooldown: world.get::<Cooldown>(npc)?.ticks,
        })
    };
    let mut states = Vec::from_iter(world.entities::<Npc>().into_iter().filter_map(state));
    states.sort_by_key(|state| state.seed % COUNT);
    states
}

struct Town;

impl Kind for Town {
    const NAME: &str = "Town";

    fn define(parts: &mut Parts) {
        parts.uses::<Npc>().cell().on(populate);
    }
}

#[handler]
fn populate(_: Ready, ctx: &mut Ctx) {
    for index in 0..COUNT {
        spawn::<Npc>(ctx, index);
    }
}

/// Spawns an entity of a kind that is [defined](define) as an NPC.
pub(crate) fn spawn<K: Kind>(ctx: &mut Ctx, index: u32) {
    let State {
        position,
        goal,
        seed,
        health,
        cooldown,
    } = State::first(index);
    ctx.spawn::<K>(position)
        .with(Goal {
            position: goal,
            seed,
        })
        .with(Health { points: health })
        .with(Cooldown { ticks: cooldown });
}

pub(crate) struct Npc;

impl Kind for Npc {
    const NAME: &str = "Npc";

    fn define(parts: &mut Parts) {
        define(parts);
    }
}

pub(crate) fn define(parts: &mut Parts) {
    let cell = parts
        .cell()
        .with::<Goal>()
        .with::<Health>()
        .with::<Cooldown>();
    cell.system(walk).system(heal).system(cool_down);
}

#[derive(Component, Default)]
struct Goal {
    position: Vec3,
    seed: u32,
}

#[derive(Component, Default)]
pub(crate) struct Health {
    #[sync(all_clients)]
    pub(crate) points: u32,
}

#[derive(Component, Default)]
struct Cooldown {
    ticks: u32,
}

#[system]
fn walk(pose: &mut Pose, goal: &mut Goal) {
    rules::walk(&mut pose.position, &mut goal.position, &mut goal.seed);
}

#[system]
fn heal(health: &mut Health) {
    if rules::is_hurt(health.points) {
        health.points += 1;
    }
}

#[system]
fn cool_down(cooldown: &mut Cooldown) {
    rules::cool_down(&mut cooldown.ticks);
}
