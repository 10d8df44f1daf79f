//! Plaza with walls and chests all over its square. A few of the chests change once a second.

use cellmesh::{Footprint, prelude::*};

/// The environment variable that says how many buildings there are.
pub(crate) const BUILDINGS_VARIABLE: &str = "CELLMESH_BOROUGH_BUILDINGS";
pub(crate) const SIDE: u32 = 1024;
const BUILDINGS_PER_TICK: u32 = 1000;
const BUILDINGS_PER_CHEST: u32 = 10;
const BUILDINGS_PER_BUSY_CHEST: u32 = 2000;

pub(crate) fn game() -> Game {
    let buildings = std::env::var(BUILDINGS_VARIABLE).map_or(0, |count| count.parse().unwrap());
    let square = Space::new::<Square>("square")
        .grid(Grid::from_fn(SIDE, SIDE, |_, _| true))
        .resource(Plan { buildings })
        .never_split();
    cellmesh_plaza::game_in(square)
}

#[derive(Data, Clone, Default)]
struct Plan {
    /// How many are yet to be built.
    buildings: u32,
}

struct Square;

impl Kind for Square {
    const NAME: &str = "Square";

    fn define(parts: &mut Parts) {
        parts
            .uses::<Wall>()
            .uses::<Chest>()
            .cell()
            .on(begin)
            .on(build);
    }
}

struct Wall;

impl Kind for Wall {
    const NAME: &str = "Wall";

    fn define(parts: &mut Parts) {
        parts.building().cell().with::<Deed>();
    }
}

struct Chest;

impl Kind for Chest {
    const NAME: &str = "Chest";

    fn define(parts: &mut Parts) {
        parts
            .building()
            .cell()
            .with::<Deed>()
            .with::<Contents>()
            .on(open)
            .on(refill);
    }
}

#[derive(Component, Default)]
struct Deed {
    #[sync(all_clients)]
    owner: u32,
    #[sync(all_clients)]
    hp: u32,
}

#[derive(Component, Default)]
struct Contents {
    #[sync(all_clients)]
    wood: u32,
    items: Vec<u32>,
}

#[derive(Call)]
struct BuildMore;

#[derive(Call)]
struct Refill;

#[handler]
fn begin(_: Ready, ctx: &mut Ctx) {
    ctx.after(Duration::ZERO, BuildMore);
}

#[handler]
fn build(_: BuildMore, ctx: &mut Ctx, #[resource] plan: &mut Plan) {
    let left = plan.buildings.saturating_sub(BUILDINGS_PER_TICK);
    while plan.buildings > left {
        let position = Vec3::new(ctx.random(), 0.0, ctx.random()) * SIDE as f32;
        let deed = Deed {
            owner: plan.buildings,
            hp: 100,
        };
        let placed = if plan.buildings.is_multiple_of(BUILDINGS_PER_CHEST) {
            let contents = Contents {
                wood: 0,
                items: (1..=8).collect(),
            };
            let chest = ctx.place::<Chest>(position, &Footprint::rectangle(2, 1));
            chest.map(|chest| chest.with(contents))
        } else {
            ctx.place::<Wall>(position, &Footprint::tile())
        };
        plan.buildings -= u32::from(placed.map(|building| building.with(deed)).is_ok());
    }
    if left > 0 {
        ctx.after(Duration::ZERO, BuildMore);
    }
}

#[handler]
fn open(_: Ready, ctx: &mut Ctx, deed: &Deed) {
    if deed.owner.is_multiple_of(BUILDINGS_PER_BUSY_CHEST) {
        ctx.every(Duration::from_secs(1), Refill);
    }
}

#[handler]
fn refill(_: Refill, contents: &mut Contents) {
    contents.wood += 1;
}
