//! A better estimate than the octile distance, from each tile's true distance to a few far tiles.
//!
//! No path between two tiles is shorter than the difference of their distances to a third. That
//! sees walls, so a search does not first fill each dead end that points at the goal. It still holds
//! after tiles have been closed, but not after one has been opened.

use std::{cmp::Reverse, collections::BinaryHeap};

use crate::{
    Tile,
    grid::Tiles,
    jump::{DIAGONAL, STRAIGHT},
};

const COUNT: usize = 4;
/// A larger grid has none. At this size they take 16 MiB, and under half a second to find.
pub(crate) const TILES_MAX: usize = 1 << 20;
/// Stands for any greater distance, and for none. A bound from distances that are cut off still holds.
const FAR: u32 = u32::MAX;

pub(crate) type Distances = [u32; COUNT];

/// Each tile's distances, row by row.
#[derive(Debug)]
pub(crate) struct Landmarks(Vec<Distances>);

impl Landmarks {
    /// Each landmark is the tile in the region of `start` that is farthest from those before it.
    pub(crate) fn find(tiles: &Tiles, start: Tile) -> Self {
        let mut to_nearest = distances_from(tiles, start);
        let mut all = vec![[FAR; COUNT]; to_nearest.len()];
        for landmark in 0..COUNT {
            let reachable = (0..to_nearest.len()).filter(|index| to_nearest[*index] != FAR);
            let farthest = reachable
                .max_by_key(|index| to_nearest[*index])
                .unwrap_or(0) as i32;
            let distances = distances_from(tiles, (farthest % tiles.width, farthest / tiles.width));
            if landmark == 0 {
                to_nearest.fill(FAR);
            }
            for ((tile, nearest), distance) in all.iter_mut().zip(&mut to_nearest).zip(distances) {
                tile[landmark] = distance;
                *nearest = distance.min(*nearest);
            }
        }
        Self(all)
    }

    pub(crate) fn distances(&self, index: usize) -> Distances {
        self.0[index]
    }

    /// At most the cost of a path from the tile at `index` to one that has these distances.
    #[inline]
    pub(crate) fn bound(&self, index: usize, goal: Distances) -> u64 {
        let from = self.0[index];
        let differences: Distances =
            std::array::from_fn(|landmark| from[landmark].abs_diff(goal[landmark]));
        differences.into_iter().fold(0, u32::max).into()
    }
}

/// Dijkstra's algorithm.
fn distances_from(tiles: &Tiles, start: Tile) -> Vec<u32> {
    let index = |(x, y): Tile| (y * tiles.width + x) as usize;
    let is_open = |(x, y): Tile| tiles.rows.is_open(tiles.rows.spot(x, y));
    let mut distances = vec![FAR; (tiles.width * tiles.height) as usize];
    distances[index(start)] = 0;
    let mut open = BinaryHeap::from([Reverse((0, start))]);

    while let Some(Reverse((distance, (x, y)))) = open.pop() {
        if distance > distances[index((x, y))] {
            continue;
        }
        let mut reach = |tile: Tile, step: u64| {
            let distance = distance.saturating_add(step as u32);
            if distance < distances[index(tile)] {
                distances[index(tile)] = distance;
                open.push(Reverse((distance, tile)));
            }
        };
        for tile in [(x - 1, y), (x + 1, y), (x, y - 1), (x, y + 1)] {
            if is_open(tile) {
                reach(tile, STRAIGHT);
            }
        }
        for tile in [
            (x - 1, y - 1),
            (x + 1, y - 1),
            (x - 1, y + 1),
            (x + 1, y + 1),
        ] {
            if is_open(tile) && is_open((tile.0, y)) && is_open((x, tile.1)) {
                reach(tile, DIAGONAL);
            }
        }
    }
    distances
}
