//! Where one can walk and see.

use bytes::Bytes;
use cellmesh_proto::pathfinding::{self, Tile};

use crate::Vec3;

/// Open and blocked tiles of one square metre. Tile `(x, z)` covers the square from `(x, z)` to
/// `(x + 1, z + 1)`.
#[derive(Clone, Debug)]
pub struct Grid {
    pub(crate) walkable: pathfinding::Grid,
    transparent: pathfinding::Grid,
}

impl Grid {
    pub(crate) const SIDE_MAX: u32 = 4096;

    /// A grid that is open wherever `is_open(x, z)` says so. All other tiles, and everything
    /// outside the grid, block walking and sight.
    ///
    /// # Panics
    /// If a side is not between 1 and 4,096.
    pub fn from_fn(width: u32, depth: u32, is_open: impl FnMut(u32, u32) -> bool) -> Self {
        let sides = 1..=Self::SIDE_MAX;
        assert!(
            sides.contains(&width) && sides.contains(&depth),
            "a grid's sides must be in {sides:?}"
        );
        let walkable = bits(width, depth, is_open);
        Self {
            transparent: walkable.clone(),
            walkable,
        }
    }

    /// Lets sight pass over the blocked tiles for which `is_low(x, z)` holds, such as water.
    #[must_use]
    pub fn see_over(self, mut is_low: impl FnMut(u32, u32) -> bool) -> Self {
        let pathfinding::Grid { width, height, .. } = self.walkable;
        let is_clear = |x: u32, z: u32| {
            self.walkable.is_open(x.cast_signed(), z.cast_signed()) || is_low(x, z)
        };
        Self {
            transparent: bits(width, height, is_clear),
            ..self
        }
    }

    /// The number of tiles along x.
    pub fn width(&self) -> u32 {
        self.walkable.width
    }

    /// Whether a tile can be walked on.
    #[inline]
    pub fn is_tile_walkable(&self, x: i32, z: i32) -> bool {
        self.walkable.is_open(x, z)
    }

    /// Whether sight passes over a tile.
    #[inline]
    pub fn is_tile_transparent(&self, x: i32, z: i32) -> bool {
        self.transparent.is_open(x, z)
    }

    /// A bit for each tile, row by row and lowest bit first, which is set if it can be walked on.
    pub fn walkable_bits(&self) -> &Bytes {
        &self.walkable.open
    }

    /// As [`walkable_bits`](Self::walkable_bits), for the tiles that sight passes over.
    pub fn transparent_bits(&self) -> &Bytes {
        &self.transparent.open
    }

    /// The point itself if it is walkable, or else the nearest one in the open tiles within `reach`.
    pub(crate) fn nearest(&self, position: Vec3, reach: i32) -> Option<Vec3> {
        // Keeps the point inside its tile.
        const INSET: f32 = 0.01;

        if self.can_walk(position, position) {
            return Some(position);
        }
        let Tile { x, y: z } = Self::tile(position);
        let around = |centre: i32, side: u32| {
            let centre = centre.clamp(0, side.cast_signed());
            centre - reach..=centre + reach
        };
        let within = |at: f32, tile: i32| at.clamp(tile as f32 + INSET, tile as f32 + 1.0 - INSET);
        around(z, self.walkable.height)
            .flat_map(|z| around(x, self.width()).map(move |x| (x, z)))
            .filter(|&(x, z)| self.is_tile_walkable(x, z))
            .map(|(x, z)| Vec3::new(within(position.x, x), position.y, within(position.z, z)))
            .min_by(|a, b| a.distance(position).total_cmp(&b.distance(position)))
    }

    pub(crate) fn can_walk(&self, from: Vec3, to: Vec3) -> bool {
        is_clear(&self.walkable, from, to)
    }

    pub(crate) fn can_see(&self, from: Vec3, to: Vec3) -> bool {
        is_clear(&self.transparent, from, to)
    }

    /// A tile's index, counted row by row, if it is on the grid.
    pub(crate) fn index(&self, x: i32, z: i32) -> Option<u32> {
        let x = x.cast_unsigned();
        let z = z.cast_unsigned();
        let width = self.walkable.width;
        (x < width && z < self.walkable.height).then(|| z * width + x)
    }

    /// Whether the tile at an index can be walked on.
    pub(crate) fn is_open(&self, index: u32) -> bool {
        self.walkable.open[index as usize / 8] >> (index % 8) & 1 == 1
    }

    /// Opens or closes a tile for both walking and sight. With `None`, restores it from `original`.
    pub(crate) fn set(&mut self, index: u32, original: &Self, is_open: Option<bool>) {
        let byte = index as usize / 8;
        let bit = 1 << (index % 8);
        let wanted = [&original.walkable, &original.transparent]
            .map(|bits| is_open.unwrap_or(bits.open[byte] & bit != 0));

        for (bits, is_set) in [&mut self.walkable, &mut self.transparent]
            .into_iter()
            .zip(wanted)
        {
            // This copies only while the bytes are still shared with the original.
            let mut bytes = bytes::BytesMut::from(std::mem::take(&mut bits.open));
            bytes[byte] = if is_set {
                bytes[byte] | bit
            } else {
                bytes[byte] & !bit
            };
            bits.open = bytes.freeze();
        }
    }

    pub(crate) fn tile(position: Vec3) -> Tile {
        Tile {
            x: position.x.floor() as i32,
            y: position.z.floor() as i32,
        }
    }
}

fn bits(width: u32, height: u32, mut is_set: impl FnMut(u32, u32) -> bool) -> pathfinding::Grid {
    let mut open = vec![0; (width * height).div_ceil(8) as usize];
    for bit in (0..width * height).filter(|bit| is_set(bit % width, bit / width)) {
        open[bit as usize / 8] |= 1 << (bit % 8);
    }
    pathfinding::Grid {
        width,
        height,
        open: open.into(),
    }
}

/// Whether every tile that a segment passes through is open. Where the segment passes exactly
/// through a corner, both tiles beside that corner must be open too.
fn is_clear(grid: &pathfinding::Grid, from: Vec3, to: Vec3) -> bool {
    let Tile { mut x, y: mut z } = Grid::tile(from);
    let end = Grid::tile(to);
    if !(from.is_finite() && to.is_finite() && grid.is_open(x, z) && grid.is_open(end.x, end.y)) {
        return false;
    }

    // The fraction of the segment at which it leaves `tile` along one axis.
    let leaves = |tile: i32, last: i32, from: f32, to: f32| {
        let edge = f64::from(tile + i32::from(last > tile));
        if tile == last {
            f64::INFINITY
        } else {
            (edge - f64::from(from)) / (f64::from(to) - f64::from(from))
        }
    };

    while (x, z) != (end.x, end.y) {
        let along_x = leaves(x, end.x, from.x, to.x);
        let along_z = leaves(z, end.y, from.z, to.z);
        let step_x = if along_x <= along_z {
            (end.x - x).signum()
        } else {
            0
        };
        let step_z = if along_z <= along_x {
            (end.y - z).signum()
        } else {
            0
        };

        if !(grid.is_open(x + step_x, z)
            && grid.is_open(x, z + step_z)
            && grid.is_open(x + step_x, z + step_z))
        {
            return false;
        }
        x += step_x;
        z += step_z;
    }
    true
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn at(x: f32, z: f32) -> Vec3 {
        Vec3::new(x, 0.0, z)
    }

    #[test]
    fn water_stops_a_walk_but_not_a_look_and_no_corner_is_cut() {
        let grid = Grid::from_fn(3, 2, |x, z| (x, z) != (1, 0)).see_over(|_, _| true);
        assert!(
            !grid.can_walk(at(0.5, 0.5), at(2.5, 0.5)) && grid.can_see(at(0.5, 0.5), at(2.5, 0.5))
        );
        assert!(
            !grid.can_walk(at(0.5, 0.5), at(1.5, 1.5)) && grid.can_walk(at(0.5, 0.6), at(1.5, 1.6))
        );
        assert!(
            !grid.can_see(at(0.5, 0.5), at(1e30, 0.5))
                && !grid.can_see(at(0.5, 0.5), at(f32::NAN, 0.5))
        );
    }

    proptest! {
        #[test]
        fn a_wall_blocks_just_the_segments_that_cross_it(ends in prop::array::uniform4(0f32..9.0)) {
            let from = at(ends[0], ends[1]);
            let to = at(ends[2], ends[3]);
            let crosses = |margin: f32| (0..=2000).map(|n| from + (to - from) * (n as f32 / 2000.0)).any(|point| {
                (point.x - 4.5).abs().max((point.z - 4.5).abs()) < 0.5 + margin
            });
            let is_clear = Grid::from_fn(9, 9, |x, z| (x, z) != (4, 4)).can_walk(from, to);
            let agrees = if is_clear { !crosses(-0.01) } else { crosses(0.01) };
            prop_assert!(agrees);
        }
    }
}
