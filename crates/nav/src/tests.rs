//! Tests the searcher against Dijkstra's algorithm, with plain geometry deciding where an agent
//! fits.

use std::collections::HashMap;

use fastrand::Rng;
use pathfinding::directed::dijkstra::dijkstra_all;

use super::*;

fn drawn(rows: &[&str]) -> Grid {
    Grid::from_fn(rows[0].len() as u32, rows.len() as u32, |(x, y)| {
        rows[y as usize].as_bytes()[x as usize] == b'.'
    })
}

fn find(grid: &Grid, query: Query) -> Option<Vec<Tile>> {
    Searcher::default().find(grid, &query).map(<[Tile]>::to_vec)
}

#[test]
fn goes_round_a_corner_and_not_across_it() {
    assert_eq!(
        find(&drawn(&["..", "#."]), Query::new((0, 0), (1, 1))),
        Some(vec![(0, 0), (1, 0), (1, 1)])
    );
    assert_eq!(
        find(&drawn(&[".#", "#."]), Query::new((0, 0), (1, 1))),
        None
    );
}

#[test]
fn handles_ends_that_coincide_are_blocked_or_lie_outside() {
    let grid = drawn(&["..#"]);
    let far = (i32::MAX, i32::MIN);
    assert_eq!(find(&grid, Query::new((0, 0), (0, 0))), Some(vec![(0, 0)]));
    assert_eq!(
        [
            ((0, 0), (2, 0)),
            ((2, 0), (0, 0)),
            (far, (0, 0)),
            ((0, 0), far)
        ]
        .map(|(a, b)| find(&grid, Query::new(a, b))),
        [const { None }; 4]
    );
    assert_eq!(
        find(
            &grid,
            Query {
                nearest: true,
                ..Query::new((0, 0), far)
            }
        ),
        Some(vec![(0, 0), (1, 0)])
    );
    assert_eq!(
        find(
            &Grid::from_fn(0, 0, |_| true),
            Query {
                nearest: true,
                ..Query::new((0, 0), (0, 0))
            }
        ),
        None
    );
}

#[test]
fn numbers_that_make_no_sense_block_nothing() {
    let grid = Grid::from_fn(9, 9, |_| true);
    let odd = [f32::NAN, f32::INFINITY, -1e30, 1e30];
    let colliders = Vec::from_iter(
        odd.iter()
            .map(|x| Collider {
                x: *x,
                y: 4.5,
                radius: 1.0,
            })
            .chain([f32::NAN, -9.0].map(|radius| Collider {
                x: 4.5,
                y: 4.5,
                radius,
            })),
    );
    for radius in [f32::NAN, -1.0] {
        assert_eq!(
            find(
                &grid,
                Query {
                    radius,
                    colliders: &colliders,
                    ..Query::new((0, 0), (8, 8))
                }
            ),
            Some(vec![(0, 0), (8, 8)])
        );
    }
    assert_eq!(
        find(
            &grid,
            Query {
                radius: f32::INFINITY,
                ..Query::new((4, 4), (5, 5))
            }
        ),
        None
    );
}

#[test]
fn the_far_corner_of_the_largest_grid_is_reached() {
    let last = Grid::SIDE_MAX as i32 - 1;
    for (width, height, goal) in [
        (Grid::SIDE_MAX, 3, (last, 2)),
        (3, Grid::SIDE_MAX, (2, last)),
    ] {
        assert_eq!(
            find(
                &Grid::from_fn(width, height, |_| true),
                Query::new((0, 0), goal)
            ),
            Some(vec![(0, 0), (2, 2), goal])
        );
    }
}

/// The distance from a point to the nearest closed tile within a few tiles. Centres are whole
/// numbers.
fn clearance(grid: &Grid, x: f64, y: f64) -> f64 {
    let near = (-4..=4)
        .flat_map(|dx| (-4..=4).map(move |dy| (x.round() as i32 + dx, y.round() as i32 + dy)));
    let gap = |tile: i32, point: f64| ((f64::from(tile) - point).abs() - 0.5).max(0.0);
    near.filter(|tile| !grid.is_open(*tile))
        .map(|tile| gap(tile.0, x).hypot(gap(tile.1, y)))
        .fold(9.0, f64::min)
}

fn overlaps(query: &Query, x: f64, y: f64) -> bool {
    query.colliders.iter().any(|collider| {
        let distance = |x: f64, y: f64| {
            (f64::from(collider.x) - 0.5 - x).hypot(f64::from(collider.y) - 0.5 - y)
        };
        distance(x, y)
            < f64::from(collider.radius + query.radius)
                .min(distance(query.from.0.into(), query.from.1.into()) - 1e-7)
    })
}

fn distances(fits: &impl Fn(Tile) -> bool, from: Tile) -> HashMap<Tile, f64> {
    let steps = |&(x, y): &Tile| {
        let around = (-1..=1)
            .flat_map(|dx| (-1..=1).map(move |dy| (dx, dy)))
            .filter(|step| *step != (0, 0));
        let open = around.filter(move |(dx, dy)| {
            [(x + dx, y + dy), (x + dx, y), (x, y + dy)]
                .into_iter()
                .all(fits)
        });
        open.map(move |(dx, dy)| {
            (
                (x + dx, y + dy),
                (f64::from(dx).hypot(dy.into()) * 1e12) as u64,
            )
        })
    };
    let all = dijkstra_all(&from, steps)
        .into_iter()
        .map(|(tile, (_, cost))| (tile, cost as f64 / 1e12));
    if fits(from) {
        all.chain([(from, 0.0)]).collect()
    } else {
        HashMap::new()
    }
}

/// Each step of each leg must be one that the rules allow, and each waypoint a turn.
fn check_legs(path: &[Tile], fits: &impl Fn(Tile) -> bool) {
    let direction = |from: &Tile, to: &Tile| ((to.0 - from.0).signum(), (to.1 - from.1).signum());
    assert!(
        path.array_windows()
            .all(|[a, b, c]| direction(a, b) != direction(b, c)),
        "{path:?}"
    );
    for [from, to] in path.array_windows() {
        let (dx, dy) = direction(from, to);
        let (mut x, mut y) = *from;
        while (x, y) != *to {
            assert!(
                [(x + dx, y + dy), (x + dx, y), (x, y + dy)]
                    .into_iter()
                    .all(fits),
                "{path:?} at {x}, {y}"
            );
            x += dx;
            y += dy;
        }
    }
}

/// The legs that smoothing has added must keep clear of all walls and colliders at every point.
fn check_smooth(smooth: &[Tile], plain: &[Tile], grid: &Grid, query: &Query) {
    assert!(
        (smooth.first(), smooth.last()) == (plain.first(), plain.last())
            && length(smooth) <= length(plain) + 1e-9
    );
    for leg @ [from, to] in smooth
        .array_windows()
        .filter(|leg| !plain.array_windows().any(|old| old == *leg))
    {
        for share in (0..=200).map(|step| f64::from(step) / 200.0) {
            let x = f64::from(from.0) + f64::from(to.0 - from.0) * share;
            let y = f64::from(from.1) + f64::from(to.1 - from.1) * share;
            assert!(
                clearance(grid, x, y) > (f64::from(query.radius) - 1e-6).max(0.0)
                    && !overlaps(query, x, y),
                "{leg:?} at {x}, {y}"
            );
        }
    }
}

#[test]
fn a_door_that_opens_is_used_although_the_landmarks_were_found_without_it() {
    let mut grid = drawn(&[
        "...#...", ".#.#.#.", ".#.#.#.", ".#...#.", ".#####.", ".......",
    ]);
    let length = |grid: &Grid| crate::length(&find(grid, Query::new((2, 0), (4, 0))).unwrap());
    assert_eq!(length(&grid), 8.0);
    grid.set([((3, 0), true)]);
    assert_eq!(length(&grid), 2.0);
    assert!(grid.landmarks().is_none());
}

#[test]
fn agrees_with_dijkstra_on_changing_maps_with_radii_and_colliders() {
    let seeds = std::env::var("CELLMESH_SEEDS").map_or(60, |seeds| seeds.parse().unwrap());
    // One searcher for all cases, so that the state it keeps between queries is tested too.
    let mut searcher = Searcher::default();
    let mut reached = 0;
    let mut unreachable = 0;
    let mut shortened = 0;

    for seed in 0..seeds {
        let mut random = Rng::with_seed(seed);
        let long = [61, 62, 63, 64, 65, 66, 126, 127, 129][seed as usize % 9];
        let short = random.u32(1..40);
        let (width, height) = if seed % 2 == 0 {
            (long, short)
        } else {
            (short, long)
        };
        let walls = [0, 1, 3, 10, 25, 38][random.usize(..6)];
        let mut grid = Grid::from_fn(width, height, |_| random.u8(..100) >= walls);
        let anywhere =
            |random: &mut Rng| (random.i32(0..width as i32), random.i32(0..height as i32));

        for round in 0..6 {
            grid.set(Vec::from_iter(
                (0..random.u8(..4)).map(|_| (anywhere(&mut random), random.bool())),
            ));
            let collider = |random: &mut Rng| Collider {
                x: random.f32() * width as f32,
                y: random.f32() * height as f32,
                radius: random.f32() * 2.5,
            };
            let colliders = Vec::from_iter(
                (0..[0, 0, 2, 25][random.usize(..4)]).map(|_| collider(&mut random)),
            );
            let radius = if walls < 10 {
                [0.0, 0.3, 0.5, 0.6, 1.0, 1.5, 2.2][random.usize(..7)]
            } else {
                [0.0, 0.5][round % 2]
            };
            let query = Query {
                radius,
                colliders: &colliders,
                ..Query::new(anywhere(&mut random), (0, 0))
            };

            let all = (0..height as i32).flat_map(|y| (0..width as i32).map(move |x| (x, y)));
            let fitting: std::collections::HashSet<Tile> = all
                .clone()
                .filter(|&(x, y)| {
                    grid.is_open((x, y))
                        && clearance(&grid, x.into(), y.into()) >= radius.into()
                        && !overlaps(&query, x.into(), y.into())
                })
                .collect();
            let fits = |tile: Tile| fitting.contains(&tile);
            let expected = distances(&fits, query.from);

            for to in (0..12).map(|_| anywhere(&mut random)) {
                let query = Query { to, ..query };
                let case = format!("seed {seed}, round {round}, to {to:?}");
                assert_eq!(
                    searcher.find(&grid, &query).is_some(),
                    expected.contains_key(&to),
                    "{case}"
                );

                let query = Query {
                    nearest: true,
                    ..query
                };
                let Some(path) = searcher.find(&grid, &query).map(<[Tile]>::to_vec) else {
                    assert!(expected.is_empty(), "{case}");
                    continue;
                };

                if !grid.is_open(query.from) {
                    let away = |tile: Tile| {
                        (tile.0 - query.from.0).pow(2) + (tile.1 - query.from.1).pow(2)
                    };
                    let open = all.clone().filter(|tile| grid.is_open(*tile));
                    assert_eq!(
                        (path[0], Some(away(path[1]))),
                        (query.from, open.map(away).min()),
                        "{case}"
                    );
                    check_legs(&path[1..], &|tile| grid.is_open(tile));
                    continue;
                }

                let end = path[path.len() - 1];
                let crow = |tile: &Tile| (tile.0 - to.0).pow(2) + (tile.1 - to.1).pow(2);
                assert_eq!(
                    (path[0], Some(crow(&end))),
                    (query.from, expected.keys().map(crow).min()),
                    "{case}"
                );
                assert!((length(&path) - expected[&end]).abs() < 1e-6, "{case}");
                check_legs(&path, &fits);

                let smooth = searcher
                    .find(
                        &grid,
                        &Query {
                            smooth: true,
                            ..query
                        },
                    )
                    .unwrap();
                check_smooth(smooth, &path, &grid, &query);

                *(if end == to {
                    &mut reached
                } else {
                    &mut unreachable
                }) += 1;
                shortened += usize::from(smooth.len() < path.len());
            }
        }
    }
    assert!(
        reached > 500 && unreachable > 500 && shortened > 500,
        "{reached}, {unreachable}, {shortened}"
    );
}
