//! The tiles that buildings stand on, as bits in chunks. Only chunks with a building take memory.

use cellmesh_proto::pathfinding::Chunk;
use glam::{DVec2, DVec3, Vec3Swizzles};
use rustc_hash::FxHashMap;

use crate::mesh::obstacle::{Obstacle, rectangles};

const SIDE: i32 = 32;
/// Floors that are two levels apart are built on separately. An agent of 1.8 m fits between no nearer ones.
const LEVEL_HEIGHT: f64 = 0.875;

type Rows = [u32; SIDE as usize];

/// A tile of one square metre, on one floor.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Plot {
    /// As a grid counts its tiles.
    pub x: i32,
    /// As a grid counts its tiles.
    pub z: i32,
    /// The height of its ground in levels of 0.875 m, rounded down. Zero on a grid.
    pub level: i32,
}

impl Plot {
    /// The plot that a point on the ground is in.
    pub fn at(ground: DVec3) -> Self {
        Self {
            x: ground.x.floor() as i32,
            z: ground.z.floor() as i32,
            level: (ground.y / LEVEL_HEIGHT).floor() as i32,
        }
    }

    /// The plots that may be the same piece of ground. A slope passes through several levels, and
    /// floors are at least two apart.
    pub fn on_same_floor(self) -> [Self; 3] {
        [0, -1, 1].map(|rise| Self {
            level: self.level.saturating_add(rise),
            ..self
        })
    }

    /// The chunk that it is in.
    pub fn chunk(self) -> ChunkKey {
        ChunkKey {
            z: self.z.div_euclid(SIDE),
            x: self.x.div_euclid(SIDE),
            level: self.level,
        }
    }

    fn row_and_bit(self) -> (usize, u32) {
        (
            self.z.rem_euclid(SIDE) as usize,
            1 << self.x.rem_euclid(SIDE),
        )
    }
}

/// Names a square of 32 by 32 plots.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ChunkKey {
    z: i32,
    x: i32,
    level: i32,
}

impl ChunkKey {
    fn plots(self, rows: Rows) -> impl Iterator<Item = Plot> {
        (0..SIDE).zip(rows).flat_map(move |(row, bits)| {
            let columns = bits.trailing_zeros() as i32..SIDE - bits.leading_zeros() as i32;
            columns
                .filter(move |column| bits >> column & 1 == 1)
                .map(move |column| Plot {
                    x: self.x.wrapping_mul(SIDE) + column,
                    z: self.z.wrapping_mul(SIDE) + row,
                    level: self.level,
                })
        })
    }
}

/// A set of plots.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Footprints {
    /// No chunk is empty.
    chunks: FxHashMap<ChunkKey, Rows>,
}

impl Footprints {
    /// Whether no plot is taken.
    pub fn is_empty(&self) -> bool {
        self.chunks.is_empty()
    }

    /// How many plots are taken.
    pub fn len(&self) -> usize {
        let rows = self.chunks.values().flatten();
        rows.map(|row| row.count_ones() as usize).sum()
    }

    /// The plots that are taken, in no order.
    pub fn iter(&self) -> impl Iterator<Item = Plot> {
        self.chunks.iter().flat_map(|(key, rows)| key.plots(*rows))
    }

    /// Whether a plot is taken, or one that is [the same ground](Plot::on_same_floor).
    pub fn covers(&self, plot: Plot) -> bool {
        let (row, bit) = plot.row_and_bit();
        let is_taken = |plot: Plot| {
            let rows = self.chunks.get(&plot.chunk());
            rows.is_some_and(|rows| rows[row] & bit != 0)
        };
        !self.is_empty() && plot.on_same_floor().into_iter().any(is_taken)
    }

    /// Takes a plot or frees it.
    pub fn set(&mut self, plot: Plot, is_taken: bool) {
        let (row, bit) = plot.row_and_bit();
        let rows = self.chunks.entry(plot.chunk()).or_default();
        if is_taken {
            rows[row] |= bit;
        } else {
            rows[row] &= !bit;
            if *rows == Rows::default() {
                self.chunks.remove(&plot.chunk());
            }
        }
    }

    /// One chunk, which may be empty.
    pub fn chunk(&self, key: ChunkKey) -> Chunk {
        let rows = self.chunks.get(&key).into_iter().flatten();
        Chunk {
            x: key.x,
            z: key.z,
            level: key.level,
            rows: rows.flat_map(|row| row.to_le_bytes()).collect(),
        }
    }

    /// All chunks that are not empty, in a fixed order.
    pub fn chunks(&self) -> Vec<Chunk> {
        self.sorted_keys().map(|key| self.chunk(key)).collect()
    }

    /// Replaces a chunk, and returns the plots that this has taken or freed.
    pub fn replace(&mut self, chunk: &Chunk) -> impl Iterator<Item = Plot> + use<> {
        let key = ChunkKey {
            z: chunk.z,
            x: chunk.x,
            level: chunk.level,
        };
        let mut rows = Rows::default();
        for (row, bytes) in rows.iter_mut().zip(chunk.rows.as_chunks().0) {
            *row = u32::from_le_bytes(*bytes);
        }
        let old = if rows == Rows::default() {
            self.chunks.remove(&key)
        } else {
            self.chunks.insert(key, rows)
        };
        let old = old.unwrap_or_default();
        key.plots(std::array::from_fn(|row| old[row] ^ rows[row]))
    }

    /// The set that [`chunks`](Self::chunks) were made from.
    pub fn from_chunks(chunks: &[Chunk]) -> Self {
        let mut footprints = Self::default();
        for chunk in chunks {
            let _ = footprints.replace(chunk);
        }
        footprints
    }

    /// Whether a straight line on the ground passes through a taken plot.
    pub(crate) fn block(&self, from: DVec3, to: DVec3) -> bool {
        if self.is_empty() {
            return false;
        }
        let along = (to - from).xz();
        let last = to.xz().floor();
        let mut tile = from.xz().floor();
        let mut share = 0.0;
        loop {
            let height = from.lerp(to, share).y;
            if self.covers(Plot::at(DVec3::new(tile.x, height, tile.y))) {
                return true;
            }
            if tile == last {
                return false;
            }

            // The share of the line at which it leaves the tile, along each axis.
            let far_edge = tile + DVec2::from(along.cmpgt(DVec2::ZERO));
            let leaves = (far_edge - from.xz()) / along;
            let leaves = DVec2::select(tile.cmpeq(last), DVec2::INFINITY, leaves);
            let axis = usize::from(leaves.y < leaves.x);
            share = leaves[axis];
            tile[axis] += along[axis].signum();
        }
    }

    /// What keeps an agent of a radius out of the taken plots.
    pub(crate) fn obstacles(&self, radius: f64) -> Vec<Obstacle> {
        let mut obstacles = Vec::new();
        for key in self.sorted_keys() {
            let rows = &self.chunks[&key];
            let corner = DVec2::new(key.x.into(), key.z.into()) * f64::from(SIDE);
            let level = f64::from(key.level);
            for [min, max] in rectangles(rows.len(), rows.len(), |x, z| rows[z] >> x & 1 == 1) {
                let heights =
                    (level - 1.0) * LEVEL_HEIGHT..=((level + 2.0) * LEVEL_HEIGHT).next_down();
                obstacles.push(Obstacle::rectangle(
                    corner + min,
                    corner + max,
                    radius,
                    heights,
                ));
            }
        }
        obstacles
    }

    fn sorted_keys(&self) -> impl Iterator<Item = ChunkKey> + use<> {
        let mut keys = Vec::from_iter(self.chunks.keys().copied());
        keys.sort_unstable();
        keys.into_iter()
    }
}
