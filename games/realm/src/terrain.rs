//! Generates each zone's map from a seed. A map is a square of one or more patches of land, and all
//! open ground is connected to the centre.

use cellmesh::{Grid, Vec3};

/// The size of a patch, in tiles of one metre.
const WIDTH: usize = 56;
const DEPTH: usize = 40;
pub(crate) const CENTRE: Vec3 = Vec3::new(28.5, 0.0, 20.5);
/// For west, east, north and south: the portal's position, and the point of arrival next to it.
pub(crate) const GATES: [(Vec3, Vec3); 4] = [
    (Vec3::new(3.5, 0.0, 20.5), Vec3::new(6.5, 0.0, 20.5)),
    (Vec3::new(52.5, 0.0, 20.5), Vec3::new(49.5, 0.0, 20.5)),
    (Vec3::new(28.5, 0.0, 4.5), Vec3::new(28.5, 0.0, 7.5)),
    (Vec3::new(28.5, 0.0, 35.5), Vec3::new(28.5, 0.0, 32.5)),
];

const GROUND: u8 = b'.';
const ROAD: u8 = b',';
const FLOWERS: u8 = b'"';
const WALL: u8 = b'#';
const TREE: u8 = b'T';
const ROCK: u8 = b'o';
const LIQUID: u8 = b'~';

/// The settings that a zone's map is generated from.
pub(crate) struct Climate {
    pub(crate) seed: u32,
    pub(crate) liquid: f32,
    pub(crate) trees: f32,
    pub(crate) ruins: u32,
}

/// Tiles, indexed as `[z][x]`.
pub(crate) struct Map(Vec<Vec<u8>>);

impl Map {
    /// Generates a map with `side` patches along each side.
    pub(crate) fn grow(climate: &Climate, side: usize) -> Self {
        let row = |z| {
            (0..side * WIDTH)
                .map(|x| wild_tile(climate, side, x, z))
                .collect()
        };
        let mut map = Self((0..side * DEPTH).map(row).collect());
        for (seed, corner) in (climate.seed..).zip(patches(side)) {
            for ruin in 0..climate.ruins {
                map.build_ruin(corner, seed, ruin);
            }
            for (index, (portal, arrival)) in GATES.into_iter().enumerate() {
                map.lay_road(
                    corner,
                    arrival,
                    if (seed as usize + index).is_multiple_of(2) {
                        2.5
                    } else {
                        -2.0
                    },
                );
                map.pave(corner + arrival, 1.5);
                map.pave(corner + portal, 2.0);
            }
            map.pave(corner + CENTRE, 3.2);
            // Connect the roads to the patches to the west and the north.
            for (_, axis) in [
                (corner.x, Vec3::new(1.0, 0.0, 0.0)),
                (corner.z, Vec3::new(0.0, 0.0, 1.0)),
            ]
            .iter()
            .filter(|(at, _)| *at > 0.0)
            {
                let edge = corner + Vec3::new(CENTRE.x * axis.z, 0.0, CENTRE.z * axis.x);
                for step in -4..=4 {
                    map.pave(edge + *axis * step as f32, 1.2);
                }
            }
        }

        map.fill_pockets();
        map
    }

    fn tiles(&self) -> impl Iterator<Item = (usize, usize)> + use<> {
        let width = self.0[0].len();
        (0..self.0.len()).flat_map(move |z| (0..width).map(move |x| (x, z)))
    }

    pub(crate) fn rows(&self) -> Vec<String> {
        self.0
            .iter()
            .map(|row| row.iter().copied().map(char::from).collect())
            .collect()
    }

    pub(crate) fn grid(&self) -> Grid {
        let tile = |x: u32, z: u32| self.0[z as usize][x as usize];
        Grid::from_fn(self.0[0].len() as u32, self.0.len() as u32, |x, z| {
            is_open(tile(x, z))
        })
        .see_over(|x, z| tile(x, z) == LIQUID)
    }

    /// Builds four walls, with doors in two of them.
    fn build_ruin(&mut self, corner: Vec3, seed: u32, ruin: u32) {
        let pick = |salt: u32, count: usize| (hash(seed + 7, ruin, salt) * count as f32) as usize;
        let width = 6 + pick(0, 3);
        let depth = 5 + pick(1, 2);
        // Each ruin goes in a different quarter of the patch, clear of the roads.
        let left = if ruin.is_multiple_of(2) {
            6 + pick(2, 9)
        } else {
            34 + pick(2, 8)
        };
        let top = if (ruin / 2 + ruin).is_multiple_of(2) {
            6 + pick(3, 4)
        } else {
            25 + pick(3, 3)
        };

        for (x, z) in (0..=width + 2).flat_map(|x| (0..=depth + 2).map(move |z| (x, z))) {
            let inside = (1..=width + 1).contains(&x) && (1..=depth + 1).contains(&z);
            let on_wall = inside && (x == 1 || x == width + 1 || z == 1 || z == depth + 1);
            let in_door = (3..=4).contains(&x) && z == depth + 1 || z == 3 && x == width + 1;
            self.0[corner.z as usize + top + z - 1][corner.x as usize + left + x - 1] =
                if on_wall && !in_door {
                    WALL
                } else if inside {
                    ROAD
                } else {
                    GROUND
                };
        }
    }

    fn lay_road(&mut self, corner: Vec3, end: Vec3, bend: f32) {
        let along = end - CENTRE;
        let sideways = Vec3::new(along.z, 0.0, -along.x) * (1.0 / end.distance(CENTRE));
        for step in 0..=60 {
            let t = step as f32 / 60.0;
            // A cubic rather than a sine, whose result can differ between machines.
            let wave = 10.0 * t * (1.0 - t) * (1.0 - 2.0 * t);
            self.pave(corner + CENTRE + along * t + sideways * (bend * wave), 1.1);
        }
    }

    fn pave(&mut self, centre: Vec3, radius: f32) {
        let around = |middle: f32| (middle - radius) as usize..=(middle + radius) as usize;
        for (x, z) in around(centre.z).flat_map(|z| around(centre.x).map(move |x| (x, z))) {
            if Vec3::new(x as f32 + 0.5, 0.0, z as f32 + 0.5).distance(centre) <= radius {
                self.0[z][x] = ROAD;
            }
        }
    }

    /// Plants trees on all open ground that cannot be reached from the centre.
    fn fill_pockets(&mut self) {
        let mut reached = vec![vec![false; self.0[0].len()]; self.0.len()];
        let mut frontier = vec![(CENTRE.x as usize, CENTRE.z as usize)];
        while let Some((x, z)) = frontier.pop() {
            // The map's rim is a wall, so every open tile has four neighbours.
            if is_open(self.0[z][x]) && !std::mem::replace(&mut reached[z][x], true) {
                frontier.extend([(x - 1, z), (x + 1, z), (x, z - 1), (x, z + 1)]);
            }
        }

        for (x, z) in self.tiles() {
            if is_open(self.0[z][x]) && !reached[z][x] {
                self.0[z][x] = TREE;
            }
        }
    }
}

/// The centre of a tile in the first patch, chosen by two numbers between 0 and 1.
pub(crate) fn point(across: f32, down: f32) -> Vec3 {
    Vec3::new(
        (across * WIDTH as f32).floor() + 0.5,
        0.0,
        (down * DEPTH as f32).floor() + 0.5,
    )
}

/// The north-west corner of each patch.
pub(crate) fn patches(side: usize) -> impl Iterator<Item = Vec3> {
    (0..side * side).map(move |patch| {
        Vec3::new(
            (patch % side * WIDTH) as f32,
            0.0,
            (patch / side * DEPTH) as f32,
        )
    })
}

/// The north-west corner of the patch that contains a point.
pub(crate) fn corner(point: Vec3) -> Vec3 {
    Vec3::new(
        point.x - point.x.rem_euclid(WIDTH as f32),
        0.0,
        point.z - point.z.rem_euclid(DEPTH as f32),
    )
}

fn is_open(tile: u8) -> bool {
    matches!(tile, GROUND | ROAD | FLOWERS)
}

fn wild_tile(climate: &Climate, side: usize, x: usize, z: usize) -> u8 {
    let seed = climate.seed;
    let from_rim = x.min(z).min(side * WIDTH - 1 - x).min(side * DEPTH - 1 - z);
    let chance = hash(seed, x as u32, z as u32);
    match from_rim {
        0 => WALL,
        1 if chance < 0.55 => TREE,
        _ if noise(seed + 1, x, z, 8.0) < climate.liquid => LIQUID,
        _ if noise(seed + 2, x, z, 5.0) < climate.trees && chance < 0.6 => TREE,
        _ if chance > 0.99 => TREE,
        _ if chance > 0.975 => ROCK,
        _ if noise(seed + 3, x, z, 4.0) < 0.35 && chance > 0.5 => FLOWERS,
        _ => GROUND,
    }
}

/// Smooth noise between 0 and 1, with features about `scale` tiles wide.
fn noise(seed: u32, x: usize, z: usize, scale: f32) -> f32 {
    let x = x as f32 / scale;
    let z = z as f32 / scale;
    let corner = |dx: u32, dz: u32| hash(seed, x as u32 + dx, z as u32 + dz);
    let blend = |a: f32, b: f32, t: f32| a + (b - a) * t * t * (3.0 - 2.0 * t);
    blend(
        blend(corner(0, 0), corner(1, 0), x.fract()),
        blend(corner(0, 1), corner(1, 1), x.fract()),
        z.fract(),
    )
}

/// A repeatable pseudo-random number between 0 and 1.
fn hash(seed: u32, x: u32, z: u32) -> f32 {
    let mix = |state: u32, input: u32| {
        let state = (state ^ input).wrapping_mul(0x9e37_79b1);
        (state ^ state >> 15)
            .wrapping_mul(0x85eb_ca6b)
            .rotate_left(13)
    };
    ([seed, x, z, 1].into_iter().fold(0x1234_5678, mix) >> 8) as f32 / (1 << 24) as f32
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::zone::{CRYPT, FRONTIER, ZONES};

    #[test]
    fn every_zone_has_room_walls_and_a_way_to_each_portal() {
        for zone in ZONES.iter().chain([&CRYPT, &FRONTIER]) {
            let map = zone.terrain();
            let open =
                map.tiles().filter(|&(x, z)| is_open(map.0[z][x])).count() / zone.side.pow(2);
            assert!(
                (WIDTH * DEPTH / 2..WIDTH * DEPTH * 9 / 10).contains(&open),
                "{} has {open} open tiles",
                zone.name
            );
            // Ground that is cut off from the centre has been filled in.
            let places = GATES.into_iter().flat_map(<[Vec3; 2]>::from);
            let places = places.flat_map(|at| patches(zone.side).map(move |corner| corner + at));
            assert!(
                places
                    .into_iter()
                    .all(|at| is_open(map.0[at.z as usize][at.x as usize])),
                "{}",
                zone.name
            );
        }
    }
}
