//! Searching a grid, and drawing one.

use std::fmt::Write as _;

use anyhow::{Result, ensure};
use cellmesh_maps::{Map, MeshPoint};
use cellmesh_nav::{Query, Searcher, Tile, length};

use super::Answers;
use crate::args;

pub(super) fn search(args: &args::Path) -> Result<Answers> {
    let from = args.from.map(tile).transpose()?;
    let to = args.to.map(tile).transpose()?;
    let map = cellmesh_maps::load(&args.map)?;
    let width = map.grid.width();
    let height = map.grid.height();
    let scenarios = args
        .scen
        .as_ref()
        .map(|path| cellmesh_maps::load_scenarios(path, &map.grid))
        .transpose()?;

    let is_on_map = |(x, y): Tile| x.cast_unsigned() < width && y.cast_unsigned() < height;
    // Arguments and output are in the file's own coordinates, whose origin may differ from the
    // grid's.
    let on_grid = |(x, y): Tile| {
        (
            x.saturating_sub(map.origin.0),
            y.saturating_sub(map.origin.1),
        )
    };
    let exact_goal = if args.nearest { None } else { to };
    for tile @ (x, y) in from.into_iter().chain(exact_goal) {
        ensure!(
            is_on_map(on_grid(tile)),
            "{x},{y} is outside the map, which is {width} by {height}"
        );
    }

    let ends = scenarios
        .into_iter()
        .flatten()
        .map(|scenario| (scenario.from, scenario.to))
        .chain(from.zip(to));
    let mut searcher = Searcher::default();
    let paths = Vec::from_iter(ends.map(|(from, to)| {
        let mut query = Query::new(on_grid(from), on_grid(to));
        query.radius = args.radius;
        query.nearest = args.nearest;
        query.smooth = args.smooth;
        searcher.find(&map.grid, &query).map(<[Tile]>::to_vec)
    }));

    super::write_svg(args, || draw(&map, &paths))?;
    let answer = |path: Vec<Tile>| (length(&path), points(&path, map.origin));
    Ok(paths.into_iter().map(|path| path.map(answer)).collect())
}

fn tile(MeshPoint { x, height, z }: MeshPoint) -> Result<Tile> {
    ensure!(
        height.is_none() && x.fract() == 0.0 && z.fract() == 0.0,
        "a point on a grid is a column and a row, such as 12,7"
    );
    Ok((x as i32, z as i32))
}

fn points(path: &[Tile], origin: Tile) -> String {
    Vec::from_iter(
        path.iter()
            .map(|(x, y)| format!("{},{}", x + origin.0, y + origin.1)),
    )
    .join(" ")
}

/// The walls in grey, spawn points in amber, and each path in blue from a green dot to a red one.
fn draw(Map { grid, spawns, .. }: &Map, paths: &[Option<Vec<Tile>>]) -> String {
    let width = grid.width();
    let height = grid.height();
    let mut walls = String::new();
    for y in 0..height.cast_signed() {
        let row = Vec::from_iter(0..width.cast_signed());
        let runs = row.chunk_by(|a, b| grid.is_open((*a, y)) == grid.is_open((*b, y)));
        for run in runs.filter(|run| !grid.is_open((run[0], y))) {
            let _ = write!(walls, "M{} {y}h{1}v1h-{1}z", run[0], run.len());
        }
    }

    let longest = width.max(height);
    let pen = (f64::from(width.max(height)) / 300.0).max(0.15);
    let dot = |(x, y): Tile, colour: &str| {
        format!(
            r#"<circle cx="{x}" cy="{y}" r="{:.2}" fill="{colour}"/>"#,
            2.0 * pen
        )
    };
    let mut marks: String = spawns
        .iter()
        .map(|spawn| dot(spawn.tile, "#f59e0b"))
        .collect();
    for path in paths.iter().flatten() {
        let _ = write!(
            marks,
            r##"<polyline points="{}" fill="none" stroke="#2563eb"/>"##,
            points(path, (0, 0))
        );
        marks.extend(
            path.first()
                .map(|start| dot(*start, "#16a34a"))
                .into_iter()
                .chain(path.last().map(|end| dot(*end, "#dc2626"))),
        );
    }

    let scale = 1024u32.div_ceil(longest);
    format!(
        r##"<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {width} {height}" width="{}" height="{}">
<rect width="{width}" height="{height}" fill="#f8fafc"/>
<path d="{walls}" fill="#475569" shape-rendering="crispEdges"/>
<g transform="translate(.5 .5)" stroke-width="{pen:.2}" stroke-linejoin="round">{marks}</g>
</svg>
"##,
        width * scale,
        height * scale,
    )
}
