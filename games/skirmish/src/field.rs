//! The map.

use cellmesh::prelude::*;

pub(crate) const WIDTH: f32 = 48.0;
pub(crate) const DEPTH: f32 = 32.0;
/// The position of each side's core.
pub(crate) const CORES: [Vec3; 2] = [Vec3::new(5.0, 0.0, 16.0), Vec3::new(43.0, 0.0, 16.0)];

/// The northern half of the map: `#` is rock, `T` trees and `~` water. The southern half is the
/// same, rotated by 180 degrees, so that neither side has better ground.
const NORTH: [&str; 16] = [
    "################################################",
    "#TT.........TTT.........~~~~.........##......TT#",
    "#T...........T...........~~...........#.......T#",
    "#..............................................#",
    "#..............................................#",
    "#..............................................#",
    "#..........##.......................TT.........#",
    "#.........####.......~~~~~~........TTTT........#",
    "#..........###......~~~~~~~~........TT.........#",
    "#...........#......~~~~~~~~~~..................#",
    "#...................~~~~~~~~...................#",
    "#.....................~~~~.......##............#",
    "#.............T..................##............#",
    "#............TTT...............................#",
    "#.............T................................#",
    "#......................#.......................#",
];

pub(crate) fn rows() -> Vec<String> {
    let south = NORTH.iter().rev().map(|row| row.chars().rev().collect());
    NORTH
        .iter()
        .copied()
        .map(str::to_owned)
        .chain(south)
        .collect()
}

pub(crate) fn grid() -> Grid {
    let rows = rows();
    let tile = |x: u32, z: u32| rows[z as usize].as_bytes()[x as usize];
    Grid::from_fn(WIDTH as u32, DEPTH as u32, |x, z| tile(x, z) == b'.')
        .see_over(|x, z| tile(x, z) == b'~')
}

/// The nearest point inside the map's border.
pub(crate) fn clamp(point: Vec3) -> Vec3 {
    Vec3::new(
        point.x.clamp(1.5, WIDTH - 1.5),
        0.0,
        point.z.clamp(1.5, DEPTH - 1.5),
    )
}

/// The point `metres` away from `centre`, in the direction `angle`. An angle of 0 points to +z.
pub(crate) fn beside(centre: Vec3, angle: f32, metres: f32) -> Vec3 {
    centre + Vec3::new(angle.sin(), 0.0, angle.cos()) * metres
}

/// Points that fill a disc from its centre outwards, about a metre apart.
pub(crate) fn spiral(centre: Vec3) -> impl Iterator<Item = Vec3> {
    const GOLDEN_ANGLE: f32 = 2.399_963;
    (0..300u16)
        .map(f32::from)
        .map(move |n| beside(centre, n * GOLDEN_ANGLE, 0.68 * n.sqrt()))
}
