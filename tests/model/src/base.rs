//! One call to a base part, in a shard with few entities and in one with many.

use cellmesh::{prelude::*, testing::World};
use serde_json::{Value, json};

use crate::{field, timing};

const FEW: u32 = 1000;
const MANY: u32 = 100_000;
/// How many the harness has. Entities fall to them evenly.
const BASE_SHARDS: u32 = 4;
const CALLS_PER_ROUND: u32 = 500;

pub(crate) fn run() -> Value {
    let mut few = Chests::new(FEW);
    let mut many = Chests::new(MANY);
    let [few_seconds, many_seconds] = timing::medians([&mut || few.call(), &mut || many.call()]);

    let awake = many.world.entities::<Chest>().len();
    assert_eq!(
        awake,
        (MANY * BASE_SHARDS) as usize,
        "entities have left memory"
    );
    json!({
        "base_call_us": many_seconds * 1e6 / f64::from(CALLS_PER_ROUND),
        "base_step_growth": many_seconds / few_seconds,
    })
}

struct Chests {
    world: World,
    all: Vec<EntityId>,
    calls: usize,
}

impl Chests {
    fn new(per_shard: u32) -> Self {
        let game = Game::new::<field::Visitor>("model")
            .kind::<Carpenter>()
            .sleep_after(Duration::from_secs(86_400));
        let mut world = World::new(game);
        world.set_automatic_saves(false);
        for _ in 0..per_shard * BASE_SHARDS / FEW {
            world
                .ask(EntityId::service::<Carpenter>().base(), Build)
                .expect("the chests are made");
        }
        world.run(Duration::from_secs(120));
        Self {
            all: world.entities::<Chest>(),
            world,
            calls: 0,
        }
    }

    fn call(&mut self) {
        for _ in 0..CALLS_PER_ROUND {
            // The harness keeps a queue for each part that it has called, so these are few.
            self.calls += 1;
            let chest = self.all[self.calls % 16 * self.all.len() / 16];
            let coins = self.world.ask(chest.base(), Deposit);
            assert!(coins.is_ok_and(|coins| coins > 0));
        }
    }
}

struct Carpenter;

impl Kind for Carpenter {
    const NAME: &str = "Carpenter";

    fn define(parts: &mut Parts) {
        parts.service().uses::<Chest>().base().on(build);
    }
}

#[derive(Call)]
struct Build;

#[handler]
fn build(_: Build, ctx: &mut Ctx) {
    for _ in 0..FEW {
        ctx.create::<Chest>();
    }
}

struct Chest;

impl Kind for Chest {
    const NAME: &str = "Chest";

    fn define(parts: &mut Parts) {
        parts.base().with::<Coins>().on(deposit);
    }
}

#[derive(Component, Default)]
struct Coins {
    #[persist]
    count: u32,
}

#[derive(Call)]
#[call(reply = u32)]
struct Deposit;

#[handler]
fn deposit(_: Deposit, coins: &mut Coins) -> u32 {
    coins.count += 1;
    coins.count
}
