use std::{collections::BTreeSet, sync::Arc};

use cellmesh_proto::pathfinding::{self as wire, mesh::Polygon};
use glam::{DVec2, DVec3, Vec3Swizzles};
use pathfinding::directed::dijkstra::dijkstra;

use super::*;
use crate::{Footprints, Plot, Searcher};

const SIDE: i32 = 24;

fn at(x: f64, z: f64) -> DVec3 {
    DVec3::new(x, 0.0, z)
}

fn point(x: f32, y: f32, z: f32) -> Option<wire::Point> {
    Some(wire::Point { x, y, z })
}

/// A square for each open tile. Each floor is 4 m above the last.
fn floors(count: i32, is_open: impl Fn(i32, i32) -> bool) -> wire::Mesh {
    let mut mesh = wire::Mesh {
        agent_height: 2.0,
        ..Default::default()
    };
    for floor in 0..count {
        let first = mesh.vertices.len() as i32 / 3;
        for (z, x) in (0..=SIDE).flat_map(|z| (0..=SIDE).map(move |x| (z, x))) {
            mesh.vertices.extend([x, 4 * floor, z].map(f64::from));
            if x < SIDE && z < SIDE && is_open(x, z) {
                let corner = first + z * (SIDE + 1) + x;
                let corners = [corner, corner + 1, corner + SIDE + 2, corner + SIDE + 1];
                mesh.polygons.push(Polygon {
                    vertices: corners.map(i32::cast_unsigned).into(),
                    ..Default::default()
                });
            }
        }
    }
    mesh
}

fn paths(mesh: &wire::Mesh, shut_doors: &[u32], footprints: Footprints) -> MeshPaths {
    MeshPaths::new(
        Arc::new(Mesh::new(mesh).unwrap()),
        shut_doors.into(),
        footprints,
    )
}

fn length(path: &[DVec3]) -> f64 {
    path.array_windows().map(|[a, b]| a.distance(*b)).sum()
}

fn samples(path: &[DVec3]) -> impl Iterator<Item = DVec3> {
    path.array_windows()
        .flat_map(|&[a, b]| (0..=200).map(move |n| a.lerp(b, f64::from(n) / 200.0)))
}

/// Dijkstra's search over all pairs of points just outside the walls' corners.
fn brute_force(walls: &BTreeSet<(i32, i32)>, from: DVec2, to: DVec2) -> Option<f64> {
    let boxes = Vec::from_iter(walls.iter().map(|&(x, z)| {
        let min = DVec2::new(x.into(), z.into());
        Obstacle::rectangle(min, min + 1.0, 1e-6, 0.0..=0.0)
    }));
    let mut points = vec![from, to];
    for &(x, z) in walls {
        for (dx, dz) in [(0, 0), (0, 1), (1, 0), (1, 1)] {
            let outward = DVec2::new(f64::from(dx) - 0.5, f64::from(dz) - 0.5) * 1e-5;
            points.push(DVec2::new((x + dx).into(), (z + dz).into()) + outward);
        }
    }
    points.retain(|point| point.min_element() > 0.0 && point.max_element() < f64::from(SIDE));
    let successors = |&one: &usize| {
        let is_seen = |other: &usize| {
            boxes
                .iter()
                .all(|it| it.clip(points[one], points[*other]).is_none())
        };
        let cost = |other: usize| (other, (points[one].distance(points[other]) * 1e9) as u64);
        Vec::from_iter((0..points.len()).filter(is_seen).map(cost))
    };
    dijkstra(&0, successors, |index| *index == 1).map(|(_, cost)| cost as f64 / 1e9)
}

#[test]
fn paths_are_as_short_as_a_search_over_all_corners_finds_whether_walls_are_baked_or_built() {
    let mut reached = 0;
    for seed in 0..40 {
        let mut random = fastrand::Rng::with_seed(seed);
        let count = random.usize(20..220);
        let walls =
            BTreeSet::from_iter((0..count).map(|_| (random.i32(0..SIDE), random.i32(0..SIDE))));
        let baked = paths(
            &floors(1, |x, z| !walls.contains(&(x, z))),
            &[],
            Footprints::default(),
        );
        let mut footprints = Footprints::default();
        for &(x, z) in &walls {
            footprints.set(Plot { x, z, level: 0 }, true);
        }
        let built = paths(&floors(1, |_, _| true), &[], footprints);

        let mut searcher = Searcher::default();
        for _ in 0..4 {
            let [from, to] = [(); 2].map(|()| {
                loop {
                    let tile = (random.i32(0..SIDE), random.i32(0..SIDE));
                    if !walls.contains(&tile) {
                        break at(f64::from(tile.0) + 0.5, f64::from(tile.1) + 0.5);
                    }
                }
            });
            let shortest = brute_force(&walls, from.xz(), to.xz());
            reached += usize::from(shortest.is_some());
            // Footprints are carved with a margin of 1 cm.
            for (mesh, error_max) in [(&baked, 1e-3), (&built, 0.4)] {
                let found = searcher.find_on_mesh(mesh, &MeshQuery::new(from, to));
                assert_eq!(
                    found.is_some(),
                    shortest.is_some(),
                    "seed {seed}: {from} to {to}"
                );
                let error =
                    found.as_ref().map_or(0.0, |path| length(path)) - shortest.unwrap_or(0.0);
                assert!(
                    (-1e-3..error_max).contains(&error),
                    "seed {seed}: {found:?} is off by {error}"
                );
            }
        }
    }
    assert!(reached > 100);
}

#[test]
fn a_wide_agent_keeps_clear_of_walls_and_units() {
    let is_open = |x: i32, z: i32| x != 12 || z == 3 || (18..21).contains(&z);
    let mesh = paths(&floors(1, is_open), &[], Footprints::default());
    let unit = Circle {
        centre: at(7.0, 12.0),
        radius: 2.0,
    };
    let mut query = MeshQuery::new(at(2.0, 3.5), at(22.0, 3.5));
    let mut searcher = Searcher::default();
    assert!((length(&searcher.find_on_mesh(&mesh, &query).unwrap()) - 20.0).abs() < 1e-9);

    query.radius = 1.0;
    query.colliders = std::slice::from_ref(&unit);
    for point in samples(&searcher.find_on_mesh(&mesh, &query).unwrap()) {
        assert!(point.distance(unit.centre) > 2.999);
        assert!(!(12.0..13.0).contains(&point.x) || (18.999..20.001).contains(&point.z));
    }

    query.radius = 1.6;
    assert_eq!(searcher.find_on_mesh(&mesh, &query), None);
    query.nearest = true;
    let end = *searcher
        .find_on_mesh(&mesh, &query)
        .unwrap()
        .last()
        .unwrap();
    assert!((10.3..12.5).contains(&end.x), "{end}");
}

#[test]
fn links_lead_one_way_and_a_door_shuts_only_its_own_floor() {
    let mut mesh = floors(2, |x, z| x != 12 || z == 3);
    mesh.links.push(wire::mesh::Link {
        from: point(2.0, 4.0, 20.0),
        to: point(2.0, 0.0, 20.0),
    });
    mesh.doors.push(wire::mesh::Door {
        id: 7,
        left: point(12.5, 0.0, 3.0),
        right: point(12.5, 0.0, 4.0),
    });
    let open = paths(&mesh, &[], Footprints::default());
    let shut = paths(&mesh, &[7], Footprints::default());
    let up = DVec3::Y * 4.0;
    let [west, east] = [at(2.0, 3.5), at(22.0, 3.5)];
    let find = |mesh, from, to| Searcher::default().find_on_mesh(mesh, &MeshQuery::new(from, to));

    assert!((length(&find(&open, west + up, west).unwrap()) - 37.0).abs() < 1e-4);
    assert_eq!(find(&open, west, west + up), None);
    assert!(find(&open, west, east).is_some() && find(&shut, west, east).is_none());
    assert!(find(&shut, east + up, west).is_some());

    let view = MeshView {
        mesh: shut.mesh(),
        shut_doors: &[7].into(),
        footprints: &Footprints::default(),
    };
    assert!(!view.can_walk(west, east) && view.can_walk(west + up, east + up));
    assert!(!view.can_see(west, east) && view.can_see(west + up, east + up));
    assert!(!view.can_walk(west, west + up));
    let ladder = [at(2.0, 20.0) + up * 0.75, at(2.0, 20.0) + up * 0.5];
    assert!(view.can_move(ladder[0], ladder[1]) && !view.can_move(ladder[1], ladder[0]));
}

#[test]
fn a_damaged_file_is_refused() {
    let mesh = floors(1, |_, _| true);
    let mut file = encode_baked(&mesh);
    assert_eq!(decode_baked(&file), Ok(mesh));
    assert_eq!(
        decode_baked(&file[..file.len() - 8]),
        Err(MeshError::Damaged)
    );
    assert_eq!(decode_baked(b"v 0 0 0"), Err(MeshError::NotBaked));
    file[12] = 2;
    assert_eq!(decode_baked(&file), Err(MeshError::NewerFormat(2)));
}
