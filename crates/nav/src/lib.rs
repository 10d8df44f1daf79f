//! Shortest paths on a grid: 8 neighbours, and no cutting of corners.

use pathfinding::directed::astar::astar;

/// A tile's column and row.
pub type Tile = (i32, i32);

/// Costs are whole numbers, so that they can be ordered. The ratio is within 1e-12 of the square root of two.
const STRAIGHT: u64 = 1 << 38;
const DIAGONAL: u64 = (std::f64::consts::SQRT_2 * STRAIGHT as f64) as u64;

/// The start, each turn and the goal of a shortest path, or `None` if there is no path.
///
/// `is_open` must be false outside a bounded area.
pub fn find_path(is_open: impl Fn(Tile) -> bool, from: Tile, to: Tile) -> Option<Vec<Tile>> {
    if !is_open(from) || !is_open(to) {
        return None;
    }
    let is_open = &is_open;
    let steps = |&(x, y): &Tile| {
        let directions = [(1, 0), (-1, 0), (0, 1), (0, -1), (1, 1), (1, -1), (-1, 1), (-1, -1)].into_iter();
        directions
            .filter(move |(dx, dy)| is_open((x + dx, y + dy)) && is_open((x + dx, y)) && is_open((x, y + dy)))
            .map(move |(dx, dy)| ((x + dx, y + dy), if dx != 0 && dy != 0 { DIAGONAL } else { STRAIGHT }))
    };
    let (tiles, _) = astar(&from, steps, |tile| octile(*tile, to), |tile| *tile == to)?;
    Some(turns(&tiles))
}

fn octile(from: Tile, to: Tile) -> u64 {
    let (dx, dy) = (u64::from(from.0.abs_diff(to.0)), u64::from(from.1.abs_diff(to.1)));
    dx.min(dy) * DIAGONAL + dx.abs_diff(dy) * STRAIGHT
}

fn turns(tiles: &[Tile]) -> Vec<Tile> {
    let direction = |from: &Tile, to: &Tile| (to.0 - from.0, to.1 - from.1);
    let corners = tiles.array_windows().filter(|[a, b, c]| direction(a, b) != direction(b, c)).map(|[_, b, _]| b);
    tiles.first().into_iter().chain(corners).chain(tiles[1..].last()).copied().collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn path(rows: &[&str], from: Tile, to: Tile) -> Option<Vec<Tile>> {
        let tile = |(x, y): Tile| rows.get(usize::try_from(y).ok()?)?.chars().nth(usize::try_from(x).ok()?);
        find_path(|at| tile(at) == Some('.'), from, to)
    }

    #[test]
    fn goes_round_a_corner_and_not_across_it() {
        assert_eq!(path(&["..", "#."], (0, 0), (1, 1)), Some(vec![(0, 0), (1, 0), (1, 1)]));
        assert_eq!(path(&[".#", "#."], (0, 0), (1, 1)), None);
    }

    #[test]
    fn handles_ends_that_coincide_are_blocked_or_lie_outside() {
        assert_eq!(path(&[".#"], (0, 0), (0, 0)), Some(vec![(0, 0)]));
        assert_eq!(path(&[".#"], (0, 0), (1, 0)), None);
        assert_eq!(path(&[".#"], (i32::MAX, i32::MIN), (0, 0)), None);
    }

    /// Distances from a corner by relaxing every step until nothing changes, with no heap and no heuristic.
    fn distances(is_open: &impl Fn(Tile) -> bool, side: i32) -> std::collections::BTreeMap<Tile, f64> {
        let mut best = std::collections::BTreeMap::from([((0, 0), 0.0)]);
        for _ in 0..side * side / 2 {
            for ((x, y), distance) in best.clone() {
                for (dx, dy) in (-1..=1).flat_map(|dx| (-1..=1).map(move |dy| (dx, dy))) {
                    if [(x + dx, y + dy), (x + dx, y), (x, y + dy)].into_iter().all(is_open) {
                        let known = best.entry((x + dx, y + dy)).or_insert(f64::MAX);
                        *known = known.min(distance + f64::from(dx).hypot(f64::from(dy)));
                    }
                }
            }
        }
        best
    }

    #[test]
    fn is_as_short_as_an_exhaustive_search_finds() {
        const SIDE: i32 = 12;
        let mut reached = 0;
        for seed in 0..20 {
            let mut random = fastrand::Rng::with_seed(seed);
            let open: Vec<bool> = (0..SIDE * SIDE).map(|index| index == 0 || random.u8(..100) > 25).collect();
            let is_open =
                |(x, y): Tile| (0..SIDE).contains(&x) && (0..SIDE).contains(&y) && open[(y * SIDE + x) as usize];
            let expected = distances(&is_open, SIDE);
            for goal in (0..SIDE * SIDE).map(|index| (index % SIDE, index / SIDE)) {
                let leg = |[a, b]: &[Tile; 2]| f64::from(a.0 - b.0).hypot(f64::from(a.1 - b.1));
                let length = find_path(is_open, (0, 0), goal).map(|path| path.array_windows().map(leg).sum::<f64>());
                let rounded = |length: f64| (length * 1e6).round() as i64;
                assert_eq!(length.map(rounded), expected.get(&goal).copied().map(rounded), "seed {seed}, {goal:?}");
                reached += usize::from(length.is_some());
            }
        }
        assert!(reached > 1000);
    }
}
