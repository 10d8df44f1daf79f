//! Mules in all cells of the road put up huts on a few lots, which overlap. A hut falls down after a
//! moment. Each mule checks that its own cell blocks just the tiles that the road's huts stand on.

use std::collections::BTreeSet;

use cellmesh::{Footprint, prelude::*};

const LOTS_PER_SIDE: u32 = 4;
/// A hut is two tiles wide, and starts at the first or the second of its lot's three.
const TILES_PER_LOT: u32 = 3;
const LIFETIME: Duration = Duration::from_secs(3);
/// The register lists a new hut a tick late. A longer disagreement about one tile is a fault.
const DISAGREEING_TICKS_MAX: u32 = 5;

pub(super) fn grid() -> Grid {
    Grid::from_fn(100, 100, |_, _| true)
}

/// For the road's own entity.
pub(super) fn site(parts: &mut Parts) {
    parts
        .uses::<Hut>()
        .cell()
        .with::<Register>()
        .on(raise)
        .system(register);
}

pub(super) fn builder(parts: &mut Parts) {
    parts
        .cell()
        .with::<Inspection>()
        .system(build)
        .system(inspect);
}

struct Hut;

impl Kind for Hut {
    const NAME: &str = "Hut";

    fn define(parts: &mut Parts) {
        parts.building().cell().with::<Thatch>().on(age).on(fall);
    }
}

#[derive(Component, Default)]
struct Thatch {
    #[public]
    first_tile: u32,
}

#[derive(Component, Default)]
struct Register {
    /// The tiles that have a hut on them.
    #[public]
    tiles: Vec<u32>,
    /// Counts the first cell's ticks, so that a ghost that hears nothing is not taken for wrong.
    #[public]
    tick: u64,
    raised: u64,
    /// How often two huts were found on one tile.
    faults: u64,
}

#[derive(Component, Default)]
struct Inspection {
    register_tick: u64,
    /// The tiles that were wrong in each of the last `disagreeing_ticks`.
    wrong_tiles: Vec<u32>,
    disagreeing_ticks: u32,
    faults: u64,
}

#[derive(Call)]
struct Raise {
    first_tile: u32,
}

#[derive(Call)]
struct Fall;

/// Tiles are numbered lot by lot.
fn centre(tile: u32) -> Vec3 {
    let lot = tile / TILES_PER_LOT;
    let x = lot % LOTS_PER_SIDE * 25 + tile % TILES_PER_LOT;
    let z = lot / LOTS_PER_SIDE * 25;
    Vec3::new(x as f32 + 10.5, 0.0, z as f32 + 10.5)
}

#[system]
fn build(ctx: &mut Ctx) {
    if ctx.random() < 0.1 {
        let lot = ctx.random_below(LOTS_PER_SIDE.pow(2) as usize) as u32;
        let first_tile = lot * TILES_PER_LOT + ctx.random_below(2) as u32;
        ctx.send(ctx.space().cell(), Raise { first_tile });
    }
}

#[handler]
fn raise(Raise { first_tile }: Raise, ctx: &mut Ctx, register: &mut Register) {
    if let Ok(hut) = ctx.place::<Hut>(centre(first_tile), &Footprint::rectangle(2, 1)) {
        hut.with(Thatch { first_tile });
        register.raised += 1;
    }
}

#[handler]
fn age(_: Ready, ctx: &mut Ctx) {
    ctx.after(LIFETIME, Fall);
}

#[handler]
fn fall(_: Fall, ctx: &mut Ctx) {
    ctx.destroy();
}

#[system]
fn register(register: &mut Register, huts: Query<Thatch>) {
    let mut tiles = BTreeSet::new();
    for tile in huts
        .iter()
        .flat_map(|hut| [*hut.first_tile, *hut.first_tile + 1])
    {
        register.faults += u64::from(!tiles.insert(tile));
    }
    register.tick += 1;
    register.tiles = tiles.into_iter().collect();
}

#[system]
fn inspect(
    ctx: &Ctx,
    inspection: &mut Inspection,
    registers: Query<Register>,
    huts: Query<Thatch>,
) {
    let Some(register) = registers.iter().next() else {
        return;
    };
    if std::mem::replace(&mut inspection.register_tick, *register.tick) == *register.tick {
        return;
    }

    let is_wrong = |tile: &u32| {
        let is_blocked = !ctx.is_walkable(centre(*tile));
        let shows_hut = huts.iter().any(|hut| hut.first_tile == tile);
        is_blocked != register.tiles.contains(tile) || shows_hut && !is_blocked
    };
    inspection.wrong_tiles.retain(is_wrong);
    if inspection.wrong_tiles.is_empty() {
        let tiles = 0..LOTS_PER_SIDE.pow(2) * TILES_PER_LOT;
        inspection.wrong_tiles = tiles.filter(is_wrong).collect();
        inspection.disagreeing_ticks = 0;
    }
    inspection.disagreeing_ticks += 1;
    inspection.faults += u64::from(inspection.disagreeing_ticks == DISAGREEING_TICKS_MAX);
}
