//! What moving units costs. They walk to random goals among pillars, in the test harness, which runs
//! their path searches on the same thread.

use std::{fmt::Write as _, time::Instant};

use anyhow::{Result, ensure};
use cellmesh::{NavMesh, prelude::*, testing::World};
use cellmesh_bake::Level;
use cellmesh_crowd::{self as crowd, Agent, Arrived, NoWay};
use serde_json::{Value, json};

const SQUARE_METRES_PER_UNIT: f32 = 12.0;
/// A pillar of 2 by 2 m stands in each square of this side.
const PILLAR_SPACING: u32 = 10;
const WARM_UP: Duration = Duration::from_secs(5);
const TICK: Duration = Duration::from_millis(50);
const TICKS: usize = 1200;

pub(crate) fn run() -> Result<Value> {
    let mut rows = Vec::new();
    for units in [500, 5000] {
        let side = (units as f32 * SQUARE_METRES_PER_UNIT).sqrt() as u32;
        let field = || Space::new::<Field>("field").resource(Size { units, side });
        let grid = Grid::from_fn(side, side, |x, z| !is_pillar(x, z));
        rows.push(measure("grid", units, field().grid(grid))?);
        rows.push(measure("mesh", units, field().mesh(mesh(side)?))?);
    }
    Ok(json!({ "rows": rows }))
}

fn is_pillar(x: u32, z: u32) -> bool {
    [x, z]
        .iter()
        .all(|at| (4..6).contains(&(at % PILLAR_SPACING)))
}

/// A square for each tile that is no pillar.
fn mesh(side: u32) -> Result<NavMesh> {
    let mut obj = String::new();
    for (x, z) in (0..side).flat_map(|x| (0..side).map(move |z| (x, z))) {
        if !is_pillar(x, z) {
            let [right, far] = [x + 1, z + 1];
            let _ = writeln!(
                obj,
                "v {x} 0 {z}\nv {x} 0 {far}\nv {right} 0 {far}\nv {right} 0 {z}\nf -4 -3 -2 -1"
            );
        }
    }
    let file = tempfile::NamedTempFile::with_suffix(".obj")?;
    std::fs::write(&file, obj)?;
    let agent = cellmesh_bake::Agent {
        radius: 0.4,
        height: 1.8,
        step: 0.4,
        slope: 45.0,
    };
    let baked = cellmesh_bake::bake(&Level::load(file.path(), &[])?, agent, 0.2, |_| {})?;
    Ok(NavMesh::from_bytes(&cellmesh_nav::encode_baked(&baked))?)
}

fn measure(ground: &str, units: u32, field: Space) -> Result<Value> {
    let mut world = World::new(Game::new::<Nobody>("march").space(field));
    world.set_automatic_saves(false);
    world.run(WARM_UP);
    let mut times = Vec::from_iter((0..TICKS).map(|_| {
        let started = Instant::now();
        world.run(TICK);
        started.elapsed()
    }));

    let tallies = Vec::from_iter(
        world
            .entities::<Unit>()
            .iter()
            .filter_map(|id| world.get::<Tally>(*id)),
    );
    let arrivals: u32 = tallies.iter().map(|tally| tally.arrivals).sum();
    ensure!(
        arrivals > units / 2,
        "only {arrivals} units have arrived on the {ground}"
    );
    let mean = times.iter().sum::<Duration>().as_secs_f64() / TICKS as f64;
    Ok(json!({
        "ground": ground,
        "units": units,
        "tick_ms": mean * 1e3,
        "tick_ms_p99": crate::plaza::percentile(&mut times, 99),
        "unit_ns": mean * 1e9 / f64::from(units),
        "arrivals": arrivals,
        "no_ways": tallies.iter().map(|tally| tally.no_ways).sum::<u32>(),
    }))
}

#[derive(Data, Clone, Default)]
struct Size {
    units: u32,
    side: u32,
}

struct Nobody;

impl Kind for Nobody {
    const NAME: &str = "Nobody";

    fn define(_: &mut Parts) {}
}

struct Field;

impl Kind for Field {
    const NAME: &str = "Field";

    fn define(parts: &mut Parts) {
        parts.uses::<Unit>().cell().on(populate);
    }
}

struct Unit;

impl Kind for Unit {
    const NAME: &str = "Unit";

    fn define(parts: &mut Parts) {
        parts
            .cell()
            .with::<Tally>()
            .on(count_arrival)
            .on(count_no_way)
            .system(set_out);
        parts.add(crowd::agent);
    }
}

#[derive(Component, Default)]
struct Tally {
    arrivals: u32,
    no_ways: u32,
}

fn anywhere(ctx: &mut Ctx, size: &Size) -> Vec3 {
    loop {
        let point = Vec3::new(ctx.random(), 0.0, ctx.random()) * size.side as f32;
        if ctx.is_walkable(point) {
            return point;
        }
    }
}

#[handler]
fn populate(_: Ready, ctx: &mut Ctx, #[resource] size: &Size) {
    for _ in 0..size.units {
        let position = anywhere(ctx, size);
        ctx.spawn::<Unit>(position).with(Agent::new(4.0, 0.4));
    }
}

#[system]
fn set_out(ctx: &mut Ctx, pose: &Pose, agent: &mut Agent, #[resource] size: &Size) {
    if agent.goal().is_none() {
        let goal = anywhere(ctx, size);
        agent.go_to(ctx, pose, goal);
    }
}

#[handler]
fn count_arrival(_: Arrived, tally: &mut Tally) {
    tally.arrivals += 1;
}

#[handler]
fn count_no_way(_: NoWay, tally: &mut Tally) {
    tally.no_ways += 1;
}
