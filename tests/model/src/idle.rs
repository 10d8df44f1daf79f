//! A few busy entities among many that have no system.

use cellmesh::{prelude::*, testing::World};
use serde_json::{Value, json};

use crate::{
    field,
    npc::{self, Health, Npc},
    timing,
};

const BUSY: u32 = 100;
const FEW: u32 = 10_000;
const MANY: u32 = 100_000;
const TICKS_PER_ROUND: u32 = 200;

pub(crate) fn run() -> Value {
    let mut few = world(FEW);
    let mut many = world(MANY);
    let times = timing::medians([&mut || field::tick(&mut few, TICKS_PER_ROUND), &mut || {
        field::tick(&mut many, TICKS_PER_ROUND)
    }]);

    let hurt = many.entities::<Npc>()[0];
    let healed = many.get::<Health>(hurt).map(|health| health.points);
    assert!(
        healed >= Some(TICKS_PER_ROUND * timing::ROUNDS),
        "a busy entity has missed ticks"
    );

    let [few, many] = times.map(|seconds| seconds * 1e9 / f64::from(TICKS_PER_ROUND));
    json!({
        "idle_growth": many / few,
        // At most: the busy entities and the harness are in it too.
        "idle_entity_ns": many / f64::from(MANY),
    })
}

fn world(rocks: u32) -> World {
    let mut world = field::world(field::space::<Quarry>());
    world
        .ask(field::mailbox(), Populate { rocks })
        .expect("the entities are spawned");
    assert_eq!(world.entities::<Rock>().len(), rocks as usize);
    world
}

struct Quarry;

impl Kind for Quarry {
    const NAME: &str = "Quarry";

    fn define(parts: &mut Parts) {
        parts.uses::<Npc>().uses::<Rock>().cell().on(populate);
    }
}

struct Rock;

impl Kind for Rock {
    const NAME: &str = "Rock";

    fn define(parts: &mut Parts) {
        parts.cell().with::<Health>();
    }
}

#[derive(Call)]
struct Populate {
    rocks: u32,
}

#[handler]
fn populate(Populate { rocks }: Populate, ctx: &mut Ctx) {
    for index in 0..BUSY {
        npc::spawn::<Npc>(ctx, index);
    }
    for index in 0..rocks {
        ctx.spawn::<Rock>(field::point(index));
    }
}
