//! What a cell tells its host: when it may idle, what must be saved, and what a copy lacks.

use std::sync::Arc;

use cellmesh::prelude::*;
use cellmesh_proto::{
    Micros, ShardId,
    machine::{Library, Machine},
    shard::{Inputs, Outputs, Records, Residence, Seed},
};
use prost::Message;

const TICK: Micros = 50_000;
const START: Micros = 1_000_000_000;

struct Nobody;

impl Kind for Nobody {
    const NAME: &str = "Nobody";

    fn define(_: &mut Parts) {}
}

/// A space whose own entity has the systems and handlers of one case.
struct Room<const CASE: u8>;

const BURNING: u8 = 0;
const READING_THE_CLOCK: u8 = 1;
const DRAWING_LOTS: u8 = 2;
const SPARKING: u8 = 3;
const HERDING: u8 = 4;

impl<const CASE: u8> Kind for Room<CASE> {
    const NAME: &str = "Room";

    fn define(parts: &mut Parts) {
        match CASE {
            BURNING => parts
                .cell()
                .with::<Flame>()
                .on(light)
                .on(refuel)
                .system(burn),
            READING_THE_CLOCK => parts.cell().system(read_the_clock),
            DRAWING_LOTS => parts.cell().system(draw_lots),
            SPARKING => parts.uses::<Spark>().cell().system(strike),
            _ => parts.uses::<Sheep>().cell().on(herd),
        };
    }
}

#[derive(Component, Default)]
struct Flame {
    fuel: u32,
}

#[derive(Call)]
struct Refuel;

#[handler]
fn light(_: Ready, ctx: &mut Ctx, flame: &mut Flame) {
    flame.fuel = 3;
    ctx.after(Duration::from_millis(470), Refuel);
}

#[handler]
fn refuel(_: Refuel, flame: &mut Flame) {
    flame.fuel = 2;
}

#[system]
fn burn(ctx: &Ctx, flame: &mut Flame) {
    flame.fuel = flame.fuel.saturating_sub(ctx.tick_seconds().ceil() as u32);
}

#[system]
fn read_the_clock(ctx: &Ctx) {
    assert!(!ctx.now().is_zero());
}

#[system]
fn draw_lots(ctx: &mut Ctx) {
    assert!(ctx.random() < 1.0);
}

struct Spark;

impl Kind for Spark {
    const NAME: &str = "Spark";

    fn define(parts: &mut Parts) {
        parts.cell().system(fade);
    }
}

#[system]
fn strike(ctx: &mut Ctx) {
    ctx.spawn::<Spark>(Vec3::default());
}

#[system]
fn fade(ctx: &mut Ctx) {
    ctx.destroy();
}

struct Sheep;

impl Kind for Sheep {
    const NAME: &str = "Sheep";

    fn define(parts: &mut Parts) {
        parts.cell().with::<Flame>().system(graze);
    }
}

#[handler]
fn herd(_: Ready, ctx: &mut Ctx) {
    for number in 0..100 {
        ctx.spawn::<Sheep>(Vec3::new(number as f32, 0.0, 0.0));
    }
}

/// All walk. Now and then one changes, goes, or has a lamb.
#[system]
fn graze(ctx: &mut Ctx, pose: &mut Pose, flame: &mut Flame) {
    pose.position.z += 3.0;
    match ctx.random_below(200) {
        0 => flame.fuel += 1,
        1 => ctx.destroy(),
        2 => drop(ctx.spawn::<Sheep>(pose.position)),
        _ => {}
    }
}

fn library<const CASE: u8>() -> Arc<dyn Library> {
    let game = Game::new::<Nobody>("hosting").space(Space::new::<Room<CASE>>("room"));
    cellmesh::__private::link(game, "test").unwrap()
}

fn open(library: &Arc<dyn Library>, now: Micros, records: &[u8]) -> Box<dyn Machine> {
    let seed = Seed {
        shard: ShardId::of_space("room").0,
        generation: 1,
        base_shards: 1,
        now,
        ..Seed::default()
    };
    let records = records.to_vec().into();
    library.open(seed.encode_to_vec().into(), records).unwrap()
}

fn step(cell: &mut Box<dyn Machine>, now: Micros) -> Outputs {
    let inputs = Inputs {
        now,
        ..Inputs::default()
    };
    let outputs = Outputs::decode(cell.step(inputs.encode_to_vec().into())).unwrap();
    assert_eq!(outputs.logs, []);
    outputs
}

/// The ticks that a host runs in two seconds, if it idles whenever it may.
fn ticks_run(library: &Arc<dyn Library>) -> Vec<u64> {
    let mut cell = open(library, START, &[]);
    let mut ticks = Vec::new();
    let mut now = START;
    while now < START + 40 * TICK {
        ticks.push((now - START) / TICK);
        let outputs = step(&mut cell, now);
        now += outputs.idle_for.or(outputs.wake_after).unwrap();
    }
    ticks
}

#[test]
fn a_cell_idles_from_a_tick_that_changes_nothing_until_a_timer_or_its_upkeep() {
    assert_eq!(
        ticks_run(&library::<BURNING>()),
        [0, 1, 2, 3, 10, 11, 12, 20]
    );
}

#[test]
fn a_cell_whose_systems_go_by_the_clock_or_by_chance_never_idles() {
    for library in [library::<READING_THE_CLOCK>(), library::<DRAWING_LOTS>()] {
        assert_eq!(ticks_run(&library), Vec::from_iter(0..40));
    }
}

#[test]
fn only_an_entity_that_a_save_may_have_leaves_a_tombstone() {
    let mut cell = open(&library::<SPARKING>(), START, &[]);
    let tombstones = [0..10, 10..20].map(|ticks| {
        for tick in ticks {
            step(&mut cell, START + tick * TICK);
        }
        let saved = Records::decode(cell.changes(0)).unwrap();
        let is_gone = |residence: i32| residence == i32::from(Residence::Gone);
        saved
            .records
            .iter()
            .filter(|record| is_gone(record.residence))
            .count()
    });
    assert_eq!(tombstones, [0, 1]);
}

#[test]
fn a_copy_and_its_deltas_give_what_a_whole_snapshot_would() {
    let source_game = library::<HERDING>();
    // The second target has no sheep, and keeps their records as they are.
    for target_game in [library::<HERDING>(), library::<DRAWING_LOTS>()] {
        let mut source = open(&source_game, START, &[]);
        let mut version = step(&mut source, START).version;
        let mut copy = open(&target_game, START, &source.snapshot());

        for round in 0..20 {
            let now = START + (2 * round + 2) * TICK;
            step(&mut source, now - TICK);
            let since = std::mem::replace(&mut version, step(&mut source, now).version);
            let delta = source.delta(since);
            assert!(Records::decode(delta.clone()).unwrap().records.len() < 50);
            copy.catch_up(now, delta).unwrap();

            let whole = open(&target_game, now, &source.snapshot());
            let [copied, whole] = [&copy, &whole].map(|it| Records::decode(it.snapshot()).unwrap());
            assert_eq!(copied, whole, "in round {round}");
        }
    }
}
