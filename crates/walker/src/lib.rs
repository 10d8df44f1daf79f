//! A round body that walks at one speed, slides along walls, and is blocked by other bodies.
//!
//! The server and the Rust SDK both use this crate, and the TypeScript and C# SDKs have ports of it.
//! A prediction is exact only if all of them agree to the bit. They do, because a step takes `f32`s,
//! works in `f64` with only the operations that IEEE 754 rounds exactly, and rounds its result to
//! `f32`. Any change here must be made in the ports and in `clients/vectors/walker.json` too.

#[cfg(test)]
mod tests;

/// A step is cut into parts of at most half the radius, so that it passes through nothing. A step
/// that would take more parts than this is shortened.
const PARTS_MAX: f64 = 64.0;
/// How often one part is pushed out of what it overlaps. A corner takes two pushes.
const PUSHES_MAX: usize = 4;
/// An overlap up to this deep, in metres, is put down to rounding.
const TOLERANCE: f64 = 1e-3;
const RADIUS_MIN: f64 = 0.05;
const RADIUS_MAX: f64 = 4.0;

/// How something walks.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Walker {
    /// In metres a second.
    pub speed: f32,
    /// In metres, from 0.05 to 4.
    pub radius: f32,
}

/// Another body, which blocks a walker.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Circle {
    /// x and z.
    pub centre: [f32; 2],
    /// In metres.
    pub radius: f32,
}

/// Whether a tile's bit is set, in bits that go row by row and lowest bit first.
pub fn is_tile_set(bits: &[u8], width: u32, x: i32, z: i32) -> bool {
    let (Ok(x), Ok(z)) = (usize::try_from(x), usize::try_from(z)) else {
        return false;
    };
    let index = z * width as usize + x;
    x < width as usize
        && bits
            .get(index / 8)
            .is_some_and(|byte| byte >> (index % 8) & 1 == 1)
}

impl Walker {
    /// Where the walker is after `seconds` of walking in a direction. Positions and directions are
    /// x and z. A direction that is shorter than 1 is slower, and a longer one is no faster.
    ///
    /// `is_open(x, z)` says which tiles can be walked on. A walker that overlaps one of `bodies` can
    /// get out, and no further in.
    pub fn step(
        self,
        position: [f32; 2],
        direction: [f32; 2],
        seconds: f32,
        is_open: impl Fn(i32, i32) -> bool,
        bodies: &[Circle],
    ) -> [f32; 2] {
        let start = Point::from(position);
        let direction = Point::from(direction);
        let radius = f64::from(self.radius).clamp(RADIUS_MIN, RADIUS_MAX);
        let part_max = radius / 2.0;

        let length = direction.length();
        let distance = length.min(1.0) * f64::from(self.speed) * f64::from(seconds);
        if !distance.is_finite() || !length.is_finite() || distance <= 0.0 {
            return position;
        }
        let distance = distance.min(PARTS_MAX * part_max);
        let parts = (distance / part_max).ceil();
        let part = direction.scaled(distance / parts / length);

        let obstacles = Obstacles {
            start,
            radius,
            is_open,
            bodies,
        };
        let mut at = start;
        for _ in 0..parts as u32 {
            match obstacles.pushed_clear(at.plus(part)) {
                Some(clear) => at = clear,
                None => break,
            }
        }
        [at.x as f32, at.z as f32]
    }
}

struct Obstacles<'a, F> {
    /// Where the step has begun.
    start: Point,
    radius: f64,
    is_open: F,
    bodies: &'a [Circle],
}

/// How far the walker reaches into an obstacle, and the shortest push that gets it out.
struct Overlap {
    depth: f64,
    push: Point,
}

impl<F: Fn(i32, i32) -> bool> Obstacles<'_, F> {
    /// `None` if the walker does not fit there.
    fn pushed_clear(&self, mut at: Point) -> Option<Point> {
        for _ in 0..PUSHES_MAX {
            match self.deepest_overlap(at) {
                Some(overlap) => at = at.plus(overlap.push),
                None => return Some(at),
            }
        }
        let is_stuck = self
            .deepest_overlap(at)
            .is_some_and(|overlap| overlap.depth > TOLERANCE);
        (!is_stuck).then_some(at)
    }

    /// The deepest goes first, or a walker would catch on the joints between the tiles of a wall.
    fn deepest_overlap(&self, at: Point) -> Option<Overlap> {
        let mut deepest = None::<Overlap>;
        // `nearest_to` gives an obstacle's nearest point, from which the walker keeps `clearance`.
        let mut consider = |nearest_to: &dyn Fn(Point) -> Point, clearance: f64| {
            let away = at.minus(nearest_to(at));
            let distance = away.length();
            if distance == 0.0 || distance >= clearance {
                return;
            }
            let at_start = self.start.minus(nearest_to(self.start)).length();
            let is_inside_already = at_start < clearance - TOLERANCE;
            let depth = if is_inside_already {
                at_start
            } else {
                clearance
            } - distance;
            if depth > deepest.as_ref().map_or(0.0, |overlap| overlap.depth) {
                let push = away.scaled(depth / distance);
                deepest = Some(Overlap { depth, push });
            }
        };

        for z in self.tiles_around(at.z) {
            for x in self.tiles_around(at.x) {
                if !(self.is_open)(x, z) {
                    consider(&|point| point.nearest_in_tile(x, z), self.radius);
                }
            }
        }
        for body in self.bodies {
            consider(
                &|_| body.centre.into(),
                self.radius + f64::from(body.radius),
            );
        }
        deepest
    }

    fn tiles_around(&self, coordinate: f64) -> std::ops::RangeInclusive<i32> {
        (coordinate - self.radius).floor() as i32..=(coordinate + self.radius).floor() as i32
    }
}

#[derive(Clone, Copy)]
struct Point {
    x: f64,
    z: f64,
}

impl From<[f32; 2]> for Point {
    fn from([x, z]: [f32; 2]) -> Self {
        Self {
            x: x.into(),
            z: z.into(),
        }
    }
}

impl Point {
    fn plus(self, other: Self) -> Self {
        Self {
            x: self.x + other.x,
            z: self.z + other.z,
        }
    }

    fn minus(self, other: Self) -> Self {
        self.plus(other.scaled(-1.0))
    }

    fn scaled(self, factor: f64) -> Self {
        Self {
            x: self.x * factor,
            z: self.z * factor,
        }
    }

    /// Not `hypot`, whose last bit differs between platforms.
    fn length(self) -> f64 {
        (self.x * self.x + self.z * self.z).sqrt()
    }

    fn nearest_in_tile(self, x: i32, z: i32) -> Self {
        let [x, z] = [x, z].map(f64::from);
        Self {
            x: self.x.clamp(x, x + 1.0),
            z: self.z.clamp(z, z + 1.0),
        }
    }
}
