//! Jump Point Search side by side with the `pathfinding` crate's A*, on maps with Moving AI
//! scenarios.

mod meshes;

use std::{
    hint::black_box,
    path::{Path, PathBuf},
    time::Instant,
};

use anyhow::{Context, Result, ensure};
use cellmesh_maps::Scenario;
use cellmesh_nav::{Collider, Grid, Query, Searcher, Tile, length};
use pathfinding::directed::astar::astar;
use serde_json::{Value, json};

const ROUNDS: usize = 3;
const COLLIDERS: usize = 500;
const STRAIGHT: u64 = 33_461;
const DIAGONAL: u64 = 47_321;

#[derive(clap::Args)]
pub(crate) struct Args {
    /// A folder with files `NAME.map` and `NAME.map.scen`
    folder: PathBuf,
    /// About how many of each map's scenarios to use, evenly spread
    #[arg(long, default_value_t = 200, value_parser = clap::value_parser!(u16).range(1..))]
    queries: u16,
    /// A folder with `.obj` levels, and `.mesh` files with their scenarios
    #[arg(long, requires = "detour")]
    meshes: Option<PathBuf>,
    /// The program that `tests/detour` builds
    #[arg(long)]
    detour: Option<PathBuf>,
}

fn files_in(folder: &Path) -> Result<Vec<PathBuf>> {
    let entries =
        std::fs::read_dir(folder).with_context(|| format!("cannot read {}", folder.display()))?;
    let mut files = entries
        .map(|entry| Ok(entry?.path()))
        .collect::<Result<Vec<_>>>()?;
    files.sort();
    Ok(files)
}

fn geomean(rows: &[Value], key: &str) -> f64 {
    let logarithms = rows.iter().filter_map(|row| row[key].as_f64()).map(f64::ln);
    (logarithms.sum::<f64>() / rows.len() as f64).exp()
}

pub(crate) fn run(args: &Args) -> Result<Value> {
    let mut maps = files_in(&args.folder)?;
    maps.retain(|path| path.extension().is_some_and(|extension| extension == "map"));
    ensure!(
        !maps.is_empty(),
        "{} has no .map file",
        args.folder.display()
    );
    let rows = maps
        .iter()
        .map(|path| measure(path, args.queries.into()))
        .collect::<Result<Vec<_>>>()?;
    let mut report = json!({
        "speedup_geomean": geomean(&rows, "speedup"),
        "colliders_slowdown_geomean": geomean(&rows, "colliders_slowdown"),
        "rows": rows,
    });
    if let Some((folder, detour)) = args.meshes.as_ref().zip(args.detour.as_ref()) {
        let rows = meshes::measure_all(folder, detour)?;
        report["detour_speedup"] = geomean(&rows, "speedup").into();
        report["detour_length_ratio"] = geomean(&rows, "length_ratio").into();
        report["meshes"] = rows.into();
    }
    Ok(report)
}

fn measure(path: &Path, wanted: usize) -> Result<Value> {
    let grid = cellmesh_maps::load(path)?.grid;
    let all = cellmesh_maps::load_scenarios(&path.with_added_extension("scen"), &grid)?;
    let scenarios = Vec::from_iter(
        all.iter()
            .step_by(all.len().div_ceil(wanted).max(1))
            .copied(),
    );
    ensure!(!scenarios.is_empty(), "{} has no scenario", path.display());

    let width = grid.width().cast_signed();
    let height = grid.height().cast_signed();
    let flags = Vec::from_iter(
        (0..height)
            .flat_map(|y| (0..width).map(move |x| (x, y)))
            .map(|tile| grid.is_open(tile)),
    );
    let is_open = |(x, y): Tile| {
        (0..width).contains(&x) && (0..height).contains(&y) && flags[(y * width + x) as usize]
    };
    let mut searcher = Searcher::default();
    let colliders = scatter(&grid);

    let mut jump = |scenario: &Scenario, colliders: &[Collider]| {
        let mut query = Query::new(scenario.from, scenario.to);
        query.colliders = colliders;
        searcher.find(&grid, &query).map(length)
    };
    let mut rounds = Vec::new();
    for _ in 0..ROUNDS {
        let theirs = time(&scenarios, |it| a_star(is_open, it));
        let ours = time(&scenarios, |it| jump(it, &[]));
        for (scenario, found) in [&theirs, &ours]
            .into_iter()
            .flat_map(|(_, lengths)| scenarios.iter().zip(lengths))
        {
            let is_right = found
                .is_some_and(|found| (found - scenario.length).abs() <= 1e-5 * scenario.length);
            ensure!(is_right, "{}: {scenario:?} gave {found:?}", path.display());
        }
        let (crowded, lengths) = time(&scenarios, |it| jump(it, &colliders));
        rounds.push([
            theirs.0,
            ours.0,
            crowded,
            lengths.iter().flatten().count() as f64,
        ]);
    }

    let [theirs, ours, crowded, reached] = [0, 1, 2, 3].map(|column| {
        rounds.sort_by(|a, b| a[column].total_cmp(&b[column]));
        rounds[ROUNDS / 2][column]
    });
    Ok(json!({
        "map": path.file_stem().map(|name| name.to_string_lossy()),
        "queries": scenarios.len(),
        "astar_us": theirs,
        "jps_us": ours,
        "speedup": theirs / ours,
        "colliders": colliders.len(),
        "colliders_us": crowded,
        "colliders_slowdown": crowded / ours,
        "colliders_reached": reached as usize,
    }))
}

/// The mean time of a search in microseconds, and the length of each path found.
fn time(
    scenarios: &[Scenario],
    search: impl FnMut(&Scenario) -> Option<f64>,
) -> (f64, Vec<Option<f64>>) {
    let started = Instant::now();
    let lengths = black_box(scenarios.iter().map(search).collect());
    (
        started.elapsed().as_secs_f64() * 1e6 / scenarios.len() as f64,
        lengths,
    )
}

fn a_star(
    is_open: impl Fn(Tile) -> bool + Copy,
    &Scenario { from, to, .. }: &Scenario,
) -> Option<f64> {
    let steps = |&(x, y): &Tile| {
        let directions = [
            (1, 0),
            (-1, 0),
            (0, 1),
            (0, -1),
            (1, 1),
            (1, -1),
            (-1, 1),
            (-1, -1),
        ]
        .into_iter();
        let is_legal = move |&(dx, dy): &Tile| {
            is_open((x + dx, y + dy))
                && (dx * dy == 0 || is_open((x + dx, y)) && is_open((x, y + dy)))
        };
        directions.filter(is_legal).map(move |(dx, dy)| {
            (
                (x + dx, y + dy),
                if dx * dy == 0 { STRAIGHT } else { DIAGONAL },
            )
        })
    };
    let octile = |&(x, y): &Tile| {
        let dx = u64::from(x.abs_diff(to.0));
        let dy = u64::from(y.abs_diff(to.1));
        dx.min(dy) * DIAGONAL + dx.abs_diff(dy) * STRAIGHT
    };
    astar(&from, steps, octile, |tile| *tile == to).map(|(_, cost)| cost as f64 / STRAIGHT as f64)
}

/// Colliders with a radius of one tile, scattered on open ground.
fn scatter(grid: &Grid) -> Vec<Collider> {
    let mut random = fastrand::Rng::with_seed(0);
    let places = std::iter::repeat_with(|| {
        (
            random.f32() * grid.width() as f32,
            random.f32() * grid.height() as f32,
        )
    });
    let open = places
        .take(1000 * COLLIDERS)
        .filter(|(x, y)| grid.is_open((*x as i32, *y as i32)));
    open.take(COLLIDERS)
        .map(|(x, y)| Collider { x, y, radius: 1.0 })
        .collect()
}
