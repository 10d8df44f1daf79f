//! Searching a navigation mesh, and drawing one.

use std::{fmt::Write as _, sync::Arc};

use anyhow::{Error, Result, ensure};
use cellmesh_maps::{MeshFile, load_mesh_scenarios};
use cellmesh_nav::{DVec3, Footprints, Mesh, MeshPaths, MeshQuery, Searcher};

use super::Answers;
use crate::args;

pub(super) fn search(args: &args::Path, file: MeshFile) -> Result<Answers> {
    let mut ends = Vec::from_iter(args.from.zip(args.to));
    if let Some(path) = &args.scen {
        ends.extend(load_mesh_scenarios(path)?.iter().map(|it| (it.from, it.to)));
    }
    let mut queries = Vec::new();
    for (from, to) in ends {
        ensure!(
            !file.is_flat || from.height.or(to.height).is_none(),
            "this mesh is flat, so a point is X,Y"
        );
        let [from, to] = [from, to].map(|point| file.resolve(point).map_err(Error::msg));
        let mut query = MeshQuery::new(from?, to?);
        query.radius = args.radius.into();
        query.nearest = args.nearest;
        queries.push(query);
    }

    let mesh = Arc::new(file.mesh);
    let searchable = MeshPaths::new(Arc::clone(&mesh), Vec::new(), Footprints::default());
    let mut searcher = Searcher::default();
    let paths = Vec::from_iter(
        queries
            .iter()
            .map(|query| searcher.find_on_mesh(&searchable, query)),
    );
    super::write_svg(args, || draw(&mesh, &paths))?;

    let point = |point: &DVec3| {
        let [x, y, z] = point
            .to_array()
            .map(|value| (value * 1e6).round() / 1e6 + 0.0);
        if file.is_flat {
            format!("{x},{z}")
        } else {
            format!("{x},{y},{z}")
        }
    };
    let answer = |path: Vec<DVec3>| {
        let length = path
            .array_windows()
            .fold(0.0, |sum, [a, b]| sum + a.distance(*b));
        (length, Vec::from_iter(path.iter().map(point)).join(" "))
    };
    Ok(paths.into_iter().map(|path| path.map(answer)).collect())
}

/// The mesh from above, with x to the right and z down. The ground goes from green to amber as it
/// rises, and an upper floor lets the one below show through. Each path is blue, from a green dot to
/// a red one.
pub(super) fn draw(mesh: &Mesh, paths: &[Option<Vec<DVec3>>]) -> String {
    const PIXELS: f64 = 1024.0;

    let mut polygons = Vec::from_iter(mesh.polygons());
    let min = polygons
        .iter()
        .flatten()
        .copied()
        .fold(DVec3::MAX, DVec3::min);
    let max = polygons
        .iter()
        .flatten()
        .copied()
        .fold(DVec3::MIN, DVec3::max);
    let pixel = (max.x - min.x).max(max.z - min.z).max(1.0) / PIXELS;
    let points = |points: &[DVec3]| {
        Vec::from_iter(points.iter().map(|at| format!("{:.3},{:.3}", at.x, at.z))).join(" ")
    };
    let height =
        |polygon: &[DVec3]| polygon.iter().map(|at| at.y).sum::<f64>() / polygon.len() as f64;

    let mut ground = String::new();
    polygons.sort_by(|a, b| height(a).total_cmp(&height(b)));
    for polygon in &polygons {
        let hue = 150.0 - 115.0 * (height(polygon) - min.y) / (max.y - min.y).max(1.0);
        let _ = write!(
            ground,
            r#"<polygon points="{}" fill="hsl({hue:.0},60%,65%)"/>"#,
            points(polygon)
        );
    }
    let walls = String::from_iter(mesh.walls().map(|wall| format!("M{}", points(&wall))));
    let mut marks = String::new();
    for path in paths.iter().flatten() {
        let _ = write!(
            marks,
            r##"<polyline points="{}" fill="none" stroke="#2563eb"/>"##,
            points(path)
        );
        for (end, colour) in [(path[0], "#16a34a"), (path[path.len() - 1], "#dc2626")] {
            let radius = 6.0 * pixel;
            let _ = write!(
                marks,
                r#"<circle cx="{}" cy="{}" r="{radius}" fill="{colour}"/>"#,
                end.x, end.z
            );
        }
    }

    let corner = min - 16.0 * pixel;
    let size = max - min + 32.0 * pixel;
    format!(
        r##"<svg xmlns="http://www.w3.org/2000/svg" viewBox="{x} {z} {width} {depth}" width="{:.0}" height="{:.0}">
<rect x="{x}" y="{z}" width="{width}" height="{depth}" fill="#f8fafc"/>
<g fill-opacity=".75" stroke="#fff" stroke-opacity=".6" stroke-width="{pixel}">{ground}</g>
<path d="{walls}" fill="none" stroke="#334155" stroke-width="{}"/>
<g stroke-width="{}" stroke-linejoin="round">{marks}</g>
</svg>
"##,
        size.x / pixel,
        size.z / pixel,
        1.5 * pixel,
        3.0 * pixel,
        x = corner.x,
        z = corner.z,
        width = size.x,
        depth = size.z,
    )
}
