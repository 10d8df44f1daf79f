//! Two heavy systems that share nothing, in turn and at once.

use cellmesh::prelude::*;
use rustix::time::ClockId;
use serde_json::{Value, json};

use crate::{field, timing};

const THINKERS: u32 = 1000;
const THOUGHTS: u32 = 5000;

pub(crate) fn run() -> Value {
    let mut in_turn = field::world(field::space::<School>());
    let mut at_once = field::world(field::space::<School>().parallel_systems());

    // Processor time would hide what a second core saves.
    let [in_turn, at_once] = timing::medians_by(
        ClockId::Monotonic,
        [&mut || field::tick(&mut in_turn, 10), &mut || {
            field::tick(&mut at_once, 10)
        }],
    );
    json!({ "parallel_speedup": in_turn / at_once })
}

struct School;

impl Kind for School {
    const NAME: &str = "School";

    fn define(parts: &mut Parts) {
        parts.uses::<Thinker>().cell().on(enrol);
    }
}

#[handler]
fn enrol(_: Ready, ctx: &mut Ctx) {
    for _ in 0..THINKERS {
        ctx.spawn::<Thinker>(Vec3::default());
    }
}

struct Thinker;

impl Kind for Thinker {
    const NAME: &str = "Thinker";

    fn define(parts: &mut Parts) {
        parts
            .cell()
            .with::<Plan>()
            .with::<Dream>()
            .system(plan)
            .system(dream);
    }
}

#[derive(Component, Default)]
struct Plan {
    state: u64,
}

#[derive(Component, Default)]
struct Dream {
    state: u64,
}

/// Work that the compiler cannot skip.
fn ponder(mut state: u64) -> u64 {
    for _ in 0..THOUGHTS {
        state = (state ^ state >> 29)
            .wrapping_mul(0x9e37_79b9_7f4a_7c15)
            .wrapping_add(1);
    }
    state
}

#[system]
fn plan(plan: &mut Plan) {
    plan.state = ponder(plan.state);
}

#[system]
fn dream(dream: &mut Dream) {
    dream.state = ponder(dream.state);
}
