//! What the game model costs, as ratios within one run: two heavy systems at once, and one change in a large bag.

use std::time::Instant;

use cellmesh::{prelude::*, testing::World};
use serde_json::{Value, json};

const ROUNDS: usize = 15;
const THINKERS: u32 = 1000;
const THOUGHTS: u32 = 5000;
const BAG_SIZES: [u32; 2] = [100, 10_000];

pub(crate) fn run() -> Value {
    let space = || Space::new::<School>("school");
    let worlds = [space(), space().parallel_systems()]
        .map(|space| World::new(Game::new::<Hoarder>("b").space(space)));
    let [in_turn, at_once] = medians(worlds, |world| world.run(Duration::from_millis(500)))
        .map(|seconds| seconds / 10.0);

    let bags = BAG_SIZES.map(|count| {
        let mut world = World::new(Game::new::<Hoarder>("b"));
        let client = world.log_in("hoarder");
        world
            .call(client, Fill { count })
            .expect("the bag is filled");
        // A checkpoint writes the whole entity, whatever has changed in it. The client's own work must stay out too.
        world.set_automatic_saves(false);
        world.set_stalled(client, true);
        let owner = world[client].entity().base();
        (world, owner, count)
    });
    let [small, large] = medians(bags, |(world, owner, count)| {
        for n in 0..10 {
            world
                .ask(
                    *owner,
                    Use {
                        key: n * *count / 10,
                    },
                )
                .expect("the item is used");
        }
    });
    json!({
        "tick_ms_in_turn": in_turn * 1e3,
        "tick_ms_parallel": at_once * 1e3,
        "parallel_speedup": in_turn / at_once,
        "bag_sizes": BAG_SIZES,
        "bag_growth": large / small,
    })
}

/// Times the two in turns, so that both see the same machine.
fn medians<T>(mut subjects: [T; 2], work: impl Fn(&mut T)) -> [f64; 2] {
    let mut time = |which: usize| {
        let started = Instant::now();
        work(&mut subjects[which]);
        started.elapsed().as_secs_f64()
    };
    let rounds: Vec<_> = (0..ROUNDS).map(|_| [time(0), time(1)]).collect();
    [0, 1].map(|which| {
        let mut times: Vec<_> = rounds.iter().map(|round| round[which]).collect();
        times.sort_by(f64::total_cmp);
        times[ROUNDS / 2]
    })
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

fn ponder(state: u64) -> u64 {
    (0..THOUGHTS).fold(state, |state, _| {
        (state ^ state >> 29)
            .wrapping_mul(0x9e37_79b9_7f4a_7c15)
            .wrapping_add(1)
    })
}

#[system]
fn plan(plan: &mut Plan) {
    plan.state = ponder(plan.state);
}

#[system]
fn dream(dream: &mut Dream) {
    dream.state = ponder(dream.state);
}

struct Hoarder;

impl Kind for Hoarder {
    const NAME: &str = "Hoarder";

    fn define(parts: &mut Parts) {
        parts.base().with::<Bag>().on(fill).on(consume);
    }
}

#[derive(Component, Default)]
struct Bag {
    #[sync(owner)]
    items: Map<u32, Item>,
}

#[derive(Data, Clone, Default)]
struct Item {
    name: String,
    uses: u32,
}

#[derive(Call)]
#[call(exposed)]
struct Fill {
    count: u32,
}

#[derive(Call)]
struct Use {
    key: u32,
}

#[handler]
fn fill(Fill { count }: Fill, bag: &mut Bag) {
    bag.items = (0..count)
        .map(|key| {
            (
                key,
                Item {
                    name: format!("Item {key}"),
                    uses: 0,
                },
            )
        })
        .collect();
}

#[handler]
fn consume(Use { key }: Use, bag: &mut Bag) {
    bag.items.get_or_default(key).uses += 1;
}
