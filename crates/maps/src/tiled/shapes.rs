//! The tiles that an object covers.

use std::f64::consts::TAU;

use cellmesh_nav::Tile;
use tiled::{ObjectData, ObjectShape};

const ELLIPSE_CORNERS: u32 = 48;
/// In tiles. An area that only touches a tile, give or take rounding, leaves it open.
const SLACK: f64 = 1e-4;

pub(super) type Point = (f64, f64);

/// A polygon or a polyline. It is in pixels until it is [scaled](Self::in_tiles) to tiles.
#[derive(Clone)]
pub(super) struct Outline {
    corners: Vec<Point>,
    is_area: bool,
}

impl Outline {
    pub(super) fn rectangle((width, height): Point) -> Self {
        let corners = vec![(0.0, 0.0), (width, 0.0), (width, height), (0.0, height)];
        Self {
            corners,
            is_area: width != 0.0 && height != 0.0,
        }
    }

    /// An object's shape, relative to the object's position and before its rotation.
    pub(super) fn of(shape: &ObjectShape) -> Self {
        let widen = |points: &[(f32, f32)]| {
            points
                .iter()
                .map(|(x, y)| (f64::from(*x), f64::from(*y)))
                .collect()
        };
        match *shape {
            ObjectShape::Rect { width, height } | ObjectShape::Capsule { width, height } => {
                Self::rectangle((width.into(), height.into()))
            }
            ObjectShape::Ellipse { width, height } => {
                let turns = (0..ELLIPSE_CORNERS)
                    .map(|corner| (TAU * f64::from(corner) / f64::from(ELLIPSE_CORNERS)).sin_cos());
                let corner = |(sin, cos): Point| {
                    (
                        f64::from(width) / 2.0 * (1.0 + cos),
                        f64::from(height) / 2.0 * (1.0 + sin),
                    )
                };
                Self {
                    corners: turns.map(corner).collect(),
                    is_area: true,
                }
            }
            ObjectShape::Polygon { ref points } => Self {
                corners: widen(points),
                is_area: true,
            },
            ObjectShape::Polyline { ref points } => Self {
                corners: widen(points),
                is_area: false,
            },
            ObjectShape::Point(..) | ObjectShape::Text { .. } => Self {
                corners: vec![(0.0, 0.0)],
                is_area: false,
            },
        }
    }

    pub(super) fn map(self, change: impl Fn(Point) -> Point) -> Self {
        Self {
            corners: self.corners.into_iter().map(change).collect(),
            ..self
        }
    }

    pub(super) fn moved(self, by: Point) -> Self {
        self.map(|(x, y)| (x + by.0, y + by.1))
    }

    /// Applies an object's rotation and position.
    pub(super) fn placed(self, object: &ObjectData) -> Self {
        let (sin, cos) = f64::from(object.rotation).to_radians().sin_cos();
        self.map(|(x, y)| (x * cos - y * sin, x * sin + y * cos))
            .moved((object.x.into(), object.y.into()))
    }

    pub(super) fn in_tiles(self, tile_size: Point) -> Self {
        self.map(|(x, y)| (x / tile_size.0, y / tile_size.1))
    }

    /// The least and the greatest corner of the bounding box.
    pub(super) fn bounds(&self) -> (Point, Point) {
        let join = |(min, max): (Point, Point), it: &Point| {
            (
                (min.0.min(it.0), min.1.min(it.1)),
                (max.0.max(it.0), max.1.max(it.1)),
            )
        };
        self.corners
            .iter()
            .fold(((f64::MAX, f64::MAX), (f64::MIN, f64::MIN)), join)
    }

    pub(super) fn fits_in_a_tile(&self) -> bool {
        let (min, max) = self.bounds();
        max.0 - min.0 <= 1.0 + SLACK && max.1 - min.1 <= 1.0 + SLACK
    }

    /// The tiles of the bounding box, with each side rounded to the nearest grid line, so that an
    /// image that overhangs by a few pixels closes no further tile. `None` if a side is longer than
    /// `side_max`.
    pub(super) fn nearest_tiles(&self, side_max: i32) -> Option<Vec<Tile>> {
        let (min, max) = self.bounds();
        let span = |low: f64, high: f64| {
            let first = low.round() as i32;
            let last = (high.round() as i32).saturating_sub(1).max(first);
            (last.saturating_sub(first) < side_max).then_some(first..=last)
        };
        let columns = span(min.0, max.0)?;
        let rows = span(min.1, max.1)?;
        Some(
            rows.flat_map(|y| columns.clone().map(move |x| (x, y)))
                .collect(),
        )
    }

    pub(super) fn is_point(&self) -> bool {
        self.corners.array_windows().all(|[a, b]| a == b)
    }

    pub(super) fn centre(&self) -> Tile {
        let mean = |axis: fn(&(f64, f64)) -> f64| {
            self.corners.iter().map(axis).sum::<f64>() / self.corners.len() as f64
        };
        (
            mean(|corner| corner.0).floor() as i32,
            mean(|corner| corner.1).floor() as i32,
        )
    }

    /// Calls `close` for each tile that the outline overlaps, perhaps more than once. A line along
    /// a tile's edge takes the tile below it or to its right.
    pub(super) fn cover(&self, width: u32, height: u32, close: &mut impl FnMut(Tile)) {
        let mut edges = Vec::from_iter(self.corners.array_windows().map(|[a, b]| (*a, *b)));
        if self.is_area
            && let (Some(first), Some(last)) = (self.corners.first(), self.corners.last())
        {
            edges.push((*last, *first));
        }
        let tiles = |low: f64, high: f64, end: u32| {
            let first = (low + SLACK).floor();
            let last = (high - SLACK).floor();
            (first as i32).max(0)
                ..=((if self.is_area { last } else { last.max(first) }) as i32)
                    .min(end.cast_signed() - 1)
        };
        let x_at = |(a, b): ((f64, f64), (f64, f64)), y: f64| {
            a.0 + (b.0 - a.0) * ((y - a.1) / (b.1 - a.1)).clamp(0.0, 1.0)
        };

        // The tiles that the edges pass through.
        for &edge @ (a, b) in &edges {
            for y in tiles(a.1.min(b.1), a.1.max(b.1), height) {
                let [enters, leaves] = if a.1 == b.1 {
                    [a.0, b.0]
                } else {
                    [y, y + 1].map(|y| x_at(edge, y.into()))
                };
                for x in tiles(enters.min(leaves), enters.max(leaves), width) {
                    close((x, y));
                }
            }
        }

        if !self.is_area {
            return;
        }

        // The interior, by one scan line through the middle of each row.
        let (min, max) = self.bounds();
        for y in tiles(min.1, max.1, height) {
            let middle = f64::from(y) + 0.5;
            let crossing = edges
                .iter()
                .filter(|(a, b)| (a.1 > middle) != (b.1 > middle));
            let mut xs: Vec<_> = crossing.map(|edge| x_at(*edge, middle)).collect();
            xs.sort_by(f64::total_cmp);
            for x in xs
                .as_chunks()
                .0
                .iter()
                .flat_map(|[from, to]| tiles(*from, *to, width))
            {
                close((x, y));
            }
        }
    }
}
