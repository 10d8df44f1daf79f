//! A change to one item of a synced collection, when that is small and when it is large.

use cellmesh::{prelude::*, testing::World};
use serde_json::{Value, json};

use crate::timing;

const SIZES: [u32; 2] = [100, 10_000];

pub(crate) fn run() -> Value {
    let [mut small, mut large] = SIZES.map(use_items);
    let [small, large] = timing::medians([&mut small, &mut large]);
    json!({ "bag_sizes": SIZES, "bag_growth": large / small })
}

/// Fills a bag, and gives the work of changing ten of its items.
fn use_items(count: u32) -> impl FnMut() {
    let mut world = World::new(Game::new::<Hoarder>("model"));
    let client = world.log_in("hoarder");
    world
        .call(client, Fill { count })
        .expect("the bag is filled");

    // A save writes the whole entity, whatever has changed. The client's own work must stay out too.
    world.set_automatic_saves(false);
    world.set_stalled(client, true);
    let owner = world[client].entity().base();
    move || {
        for tenth in 0..10 {
            world
                .ask(
                    owner,
                    Use {
                        key: tenth * count / 10,
                    },
                )
                .expect("the item is used");
        }
    }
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
    for key in 0..count {
        let name = format!("Item {key}");
        bag.items.insert(key, Item { name, uses: 0 });
    }
}

#[handler]
fn consume(Use { key }: Use, bag: &mut Bag) {
    bag.items.get_or_default(key).uses += 1;
}
