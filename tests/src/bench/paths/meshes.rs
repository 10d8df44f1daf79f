//! The search on meshes side by side with Detour, on the same polygons and queries.

use std::{
    fmt::Write as _,
    fs::File,
    io::{Seek, Write},
    path::Path,
    process::Command,
    sync::Arc,
    time::Instant,
};

use anyhow::{Context, Result, ensure};
use cellmesh_bake::{Agent, Level};
use cellmesh_nav::{DVec3, Footprints, Mesh, MeshPaths, MeshQuery, Searcher};
use cellmesh_proto::pathfinding::{self as wire, mesh::Polygon};
use serde_json::{Value, json};

use super::ROUNDS;

/// Detour's limit.
const SIDES_MAX: usize = 6;
const RANDOM_QUERIES: usize = 1000;
/// That of Recast's own samples, for which its levels were made.
const AGENT: Agent = Agent {
    radius: 0.6,
    height: 2.0,
    step: 0.9,
    slope: 45.0,
};

/// One row for each `.mesh` and each `.obj` in a folder.
pub(super) fn measure_all(folder: &Path, detour: &Path) -> Result<Vec<Value>> {
    let files = super::files_in(folder)?;
    let mut rows = Vec::new();
    for path in &files {
        let name = path.file_stem().unwrap_or_default().to_string_lossy();
        let mut scenarios = files.iter().filter(|file| {
            let stem = file.file_stem().unwrap_or_default().to_string_lossy();
            file.extension().is_some_and(|it| it == "scen") && name.starts_with(&*stem)
        });
        let (mesh, queries) = match (
            path.extension().and_then(|it| it.to_str()),
            scenarios.next(),
        ) {
            (Some("mesh"), Some(scenarios)) => {
                let mesh = cellmesh_maps::load_mesh(path)?
                    .context("this is no mesh")?
                    .message;
                // A tile's centre, since the two libraries break ties on a tile's corner differently.
                let centre =
                    |point: cellmesh_maps::MeshPoint| DVec3::new(point.x + 0.5, 0.0, point.z + 0.5);
                let queries = cellmesh_maps::load_mesh_scenarios(scenarios)?;
                (
                    with_few_sides(mesh),
                    queries
                        .iter()
                        .map(|it| [it.from, it.to].map(centre))
                        .collect(),
                )
            }
            (Some("obj"), _) => {
                let mesh = cellmesh_bake::bake(&Level::load(path, &[])?, AGENT, 0.3, |_| {})?;
                let queries = random_queries(&mesh)?;
                (mesh, queries)
            }
            _ => continue,
        };
        rows.push(measure(&name, &mesh, &queries, detour)?);
    }
    ensure!(!rows.is_empty(), "{} has no mesh", folder.display());
    Ok(rows)
}

fn searchable(mesh: &wire::Mesh) -> Result<MeshPaths> {
    Ok(MeshPaths::new(
        Arc::new(Mesh::new(mesh)?),
        Vec::new(),
        Footprints::default(),
    ))
}

fn measure(name: &str, mesh: &wire::Mesh, queries: &[[DVec3; 2]], detour: &Path) -> Result<Value> {
    let paths = searchable(mesh)?;
    let mut searcher = Searcher::default();
    let mut search = |&[from, to]: &[DVec3; 2]| {
        let path = searcher.find_on_mesh(&paths, &MeshQuery::new(from, to))?;
        Some(
            path.array_windows()
                .map(|[a, b]| (*a - *b).with_y(0.0).length())
                .sum::<f64>(),
        )
    };
    let started = Instant::now();
    search(&queries[0]);
    let first_query = started.elapsed();

    let mut input = tempfile::tempfile()?;
    input.write_all(describe(mesh, queries).as_bytes())?;
    let mut our_times = Vec::new();
    let mut their_times = Vec::new();
    let mut lengths = Vec::new();
    for _ in 0..ROUNDS {
        let (their_time, their_lengths) = run_detour(detour, &mut input)?;
        their_times.push(their_time);
        let started = Instant::now();
        let our_lengths = Vec::from_iter(queries.iter().map(&mut search));
        our_times.push(started.elapsed().as_secs_f64() * 1e6 / queries.len() as f64);
        lengths = our_lengths.into_iter().zip(their_lengths).collect();
    }

    let mut our_total = 0.0;
    let mut their_total = 0.0;
    for (query, (ours, theirs)) in queries.iter().zip(lengths) {
        // Detour's vertices are rounded to a few millimetres.
        let is_no_longer = ours
            .is_some_and(|ours| theirs > 0.0 && ours <= theirs * 1.001 + 0.01 || ours == theirs);
        ensure!(
            is_no_longer,
            "{name}: {query:?} has length {ours:?}, and {theirs} in Detour"
        );
        our_total += ours.unwrap_or(0.0);
        their_total += theirs;
    }
    let [ours, theirs] = [our_times, their_times].map(|mut times| {
        times.sort_by(f64::total_cmp);
        times[ROUNDS / 2]
    });
    Ok(json!({
        "mesh": name,
        "polygons": mesh.polygons.len(),
        "queries": queries.len(),
        "first_query_ms": first_query.as_secs_f64() * 1e3,
        "detour_us": theirs,
        "cellmesh_us": ours,
        "speedup": theirs / ours,
        "length_ratio": our_total / their_total,
    }))
}

fn run_detour(program: &Path, input: &mut File) -> Result<(f64, Vec<f64>)> {
    input.rewind()?;
    let output = Command::new(program).stdin(input.try_clone()?).output();
    let output = output.with_context(|| format!("cannot run {}", program.display()))?;
    ensure!(
        output.status.success(),
        "Detour has failed: {}",
        String::from_utf8_lossy(&output.stderr)
    );
    let numbers: Vec<f64> = String::from_utf8(output.stdout)?
        .lines()
        .map(str::parse)
        .collect::<Result<_, _>>()?;
    let (time, lengths) = numbers
        .split_first()
        .context("Detour has printed nothing")?;
    Ok((*time, lengths.to_vec()))
}

/// The input of `tests/detour`.
fn describe(mesh: &wire::Mesh, queries: &[[DVec3; 2]]) -> String {
    let (vertices, _) = mesh.vertices.as_chunks::<3>();
    let mut text = format!(
        "{} {} {}\n",
        vertices.len(),
        mesh.polygons.len(),
        queries.len()
    );
    for [x, y, z] in vertices {
        let _ = writeln!(text, "{x} {y} {z}");
    }
    for polygon in &mesh.polygons {
        let mut ring = polygon.vertices.clone();
        if area(mesh, &ring) > 0.0 {
            ring.reverse();
        }
        let _ = writeln!(
            text,
            "{} {}",
            ring.len(),
            Vec::from_iter(ring.iter().map(u32::to_string)).join(" ")
        );
    }
    for DVec3 { x, y, z } in queries.as_flattened() {
        let _ = writeln!(text, "{x} {y} {z}");
    }
    text
}

/// Twice the area, which is positive if the ring runs from x towards z.
fn area(mesh: &wire::Mesh, ring: &[u32]) -> f64 {
    let point = |at: usize| &mesh.vertices[3 * ring[at % ring.len()] as usize..];
    (0..ring.len())
        .map(|at| point(at)[0] * point(at + 1)[2] - point(at + 1)[0] * point(at)[2])
        .sum()
}

/// Halves each polygon that Detour would not take, where both halves have the most area.
fn with_few_sides(mut mesh: wire::Mesh) -> wire::Mesh {
    let mut rings = Vec::from_iter(
        std::mem::take(&mut mesh.polygons)
            .into_iter()
            .map(|it| it.vertices),
    );
    while let Some(ring) = rings.pop() {
        if ring.len() <= SIDES_MAX {
            mesh.polygons.push(Polygon {
                vertices: ring,
                ..Polygon::default()
            });
            continue;
        }
        let halves = |start: usize| {
            let part = |from: usize, to: usize| {
                Vec::from_iter((from..=to).map(|at| ring[at % ring.len()]))
            };
            let middle = start + ring.len() / 2;
            [part(start, middle), part(middle, start + ring.len())]
        };
        let smaller =
            |[one, other]: &[Vec<u32>; 2]| area(&mesh, one).abs().min(area(&mesh, other).abs());
        let best = (0..ring.len())
            .map(halves)
            .max_by(|a, b| smaller(a).total_cmp(&smaller(b)));
        rings.extend(best.into_iter().flatten());
    }
    mesh
}

/// Between the centres of random polygons that are connected.
fn random_queries(mesh: &wire::Mesh) -> Result<Vec<[DVec3; 2]>> {
    let centre = |corners: Vec<DVec3>| corners.iter().sum::<DVec3>() / corners.len() as f64;
    let centres = Vec::from_iter(Mesh::new(mesh)?.polygons().map(centre));
    let paths = searchable(mesh)?;
    let mut searcher = Searcher::default();
    let mut random = fastrand::Rng::with_seed(0);
    let pairs = std::iter::repeat_with(|| [(); 2].map(|()| centres[random.usize(..centres.len())]));
    let is_connected = |&[from, to]: &[DVec3; 2]| {
        from != to
            && searcher
                .find_on_mesh(&paths, &MeshQuery::new(from, to))
                .is_some()
    };
    Ok(pairs.filter(is_connected).take(RANDOM_QUERIES).collect())
}
