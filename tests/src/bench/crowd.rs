//! A game that exists to be measured: one cell with many busy entities, one that can be filled with
//! bytes, and idle rooms.

use std::time::Duration;

use cellmesh::{
    Call, Component, Ctx, Data, EntityId, Game, Kind, Parts, Pose, Space, Vec3, handler,
    hooks::Ready, system,
};

pub(crate) const WALKERS: u32 = 2000;
/// The environment variable that overrides `WALKERS`.
pub(crate) const WALKERS_VARIABLE: &str = "CELLMESH_CROWD_WALKERS";
pub(crate) const CRATES: u32 = 1024;
const CRATE_BYTES: usize = 64 << 10;
pub(crate) const ROOMS: u32 = 2000;
/// The environment variable that overrides `ROOMS`.
pub(crate) const ROOMS_VARIABLE: &str = "CELLMESH_CROWD_ROOMS";
const TORCHES_PER_ROOM: u32 = 8;
const SIDE: f32 = 640.0;

pub(crate) fn game() -> Game {
    let number = |variable, default| {
        std::env::var(variable).map_or(default, |number| number.parse().unwrap())
    };
    let sizes = Sizes {
        walkers: number(WALKERS_VARIABLE, WALKERS),
        rooms: number(ROOMS_VARIABLE, ROOMS),
    };
    let game = Game::new::<Nobody>("crowd")
        .resource(sizes)
        .kind::<Walker>()
        .kind::<Crate>()
        .kind::<Torch>();
    let game =
        game.template(Space::new::<Room>("room").close_when_empty_for(Duration::from_secs(3600)));
    game.space(Space::new::<Square>("square").never_split())
        .space(Space::new::<Warehouse>("warehouse"))
}

#[derive(Data, Clone, Default)]
struct Sizes {
    walkers: u32,
    rooms: u32,
}

struct Nobody;

impl Kind for Nobody {
    const NAME: &str = "Nobody";

    fn define(_: &mut Parts) {}
}

struct Square;

impl Kind for Square {
    const NAME: &str = "Square";

    fn define(parts: &mut Parts) {
        parts.cell().on(populate);
    }
}

#[handler]
fn populate(_: Ready, ctx: &mut Ctx, #[resource] sizes: &Sizes) {
    for number in 0..sizes.walkers {
        let position = anywhere(ctx);
        let goal = anywhere(ctx);
        let stats = Stats {
            name: format!("Walker {number}"),
            hp: 100,
            hp_max: 100,
            level: 7,
            ..Stats::default()
        };
        ctx.spawn::<Walker>(position).with(stats).with(Route {
            goal,
            bag: (1..=8).collect(),
        });
    }
}

fn anywhere(ctx: &mut Ctx) -> Vec3 {
    Vec3::new(ctx.random(), 0.0, ctx.random()) * SIDE
}

struct Walker;

impl Kind for Walker {
    const NAME: &str = "Walker";

    fn define(parts: &mut Parts) {
        parts
            .cell()
            .with::<Stats>()
            .with::<Route>()
            .on(wake)
            .on(grow_older)
            .system(walk);
    }
}

#[derive(Component, Default)]
struct Stats {
    #[sync(all_clients)]
    name: String,
    #[sync(all_clients)]
    hp: u32,
    hp_max: u32,
    level: u32,
    age: u32,
    target: Option<EntityId>,
}

#[derive(Component, Default)]
struct Route {
    goal: Vec3,
    bag: Vec<u32>,
}

#[derive(Call)]
struct Birthday;

#[handler]
fn wake(_: Ready, ctx: &mut Ctx) {
    ctx.every(Duration::from_secs(1), Birthday);
}

#[handler]
fn grow_older(_: Birthday, stats: &mut Stats) {
    stats.age += 1;
}

#[system]
fn walk(ctx: &mut Ctx, pose: &mut Pose, route: &mut Route) {
    if pose.step_towards(route.goal, 5.0 * ctx.tick_seconds()) {
        route.goal = anywhere(ctx);
    }
}

struct Warehouse;

impl Kind for Warehouse {
    const NAME: &str = "Warehouse";

    fn define(parts: &mut Parts) {
        parts
            .cell()
            .with::<Stock>()
            .on(fill)
            .on(hang)
            .on(open_rooms);
    }
}

#[derive(Component, Default)]
struct Stock {
    is_full: bool,
    rooms: u32,
}

/// Sent by the benchmark, once it has finished with the square.
#[derive(Call)]
struct Fill;

#[handler]
fn fill(_: Fill, ctx: &mut Ctx, stock: &mut Stock) {
    if !std::mem::replace(&mut stock.is_full, true) {
        for number in 0..CRATES {
            ctx.spawn::<Crate>(Vec3::default()).with(Cargo {
                text: format!("{number:8}").repeat(CRATE_BYTES / 8),
            });
        }
    }
}

#[derive(Call)]
struct OpenRooms;

/// Opens a hundred rooms a second, until there are enough.
#[handler]
fn open_rooms(_: OpenRooms, ctx: &mut Ctx, stock: &mut Stock, #[resource] sizes: &Sizes) {
    if stock.rooms < sizes.rooms {
        stock.rooms += 10;
        for _ in 0..10 {
            ctx.open_space("room");
        }
        ctx.after(Duration::from_millis(100), OpenRooms);
    }
}

/// Sent by a test of the pod's health.
#[derive(Call)]
struct Hang;

#[handler]
fn hang(_: Hang) {
    std::thread::sleep(Duration::MAX);
}

struct Crate;

impl Kind for Crate {
    const NAME: &str = "Crate";

    fn define(parts: &mut Parts) {
        parts.cell().with::<Cargo>();
    }
}

#[derive(Component, Default)]
struct Cargo {
    text: String,
}

struct Room;

impl Kind for Room {
    const NAME: &str = "Room";

    fn define(parts: &mut Parts) {
        parts.cell().on(furnish);
    }
}

#[handler]
fn furnish(_: Ready, ctx: &mut Ctx) {
    for _ in 0..TORCHES_PER_ROOM {
        let position = anywhere(ctx);
        ctx.spawn::<Torch>(position);
    }
}

/// Nobody lights a torch, so its system changes nothing.
struct Torch;

impl Kind for Torch {
    const NAME: &str = "Torch";

    fn define(parts: &mut Parts) {
        parts.cell().with::<Flame>().system(burn);
    }
}

#[derive(Component, Default)]
struct Flame {
    #[sync(all_clients)]
    fuel: u32,
}

#[system]
fn burn(flame: &mut Flame) {
    flame.fuel = flame.fuel.saturating_sub(1);
}
