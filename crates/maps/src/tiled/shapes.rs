//! The tiles that an object covers.

use std::f64::consts::TAU;

use cellmesh_nav::Tile;
use tiled::{Object, ObjectShape};

const ELLIPSE_CORNERS: u32 = 48;
/// In tiles. An area that only touches a tile, give or take rounding, leaves it open.
const SLACK: f64 = 1e-4;

/// In tiles.
pub(super) struct Outline {
    corners: Vec<(f64, f64)>,
    is_area: bool,
}

impl Outline {
    pub(super) fn of(object: &Object<'_>, offset: (f32, f32), (tile_width, tile_height): (u32, u32)) -> Self {
        let (corners, is_area) = match object.shape {
            ObjectShape::Rect { width, height } | ObjectShape::Capsule { width, height } => {
                // An object that shows a tile stands on its position, and all others hang from theirs.
                let height = if object.tile_data().is_some() { -height } else { height };
                (vec![(0.0, 0.0), (width, 0.0), (width, height), (0.0, height)], width != 0.0 && height != 0.0)
            }
            ObjectShape::Ellipse { width, height } => {
                let turns =
                    (0..ELLIPSE_CORNERS).map(|corner| (TAU * f64::from(corner) / f64::from(ELLIPSE_CORNERS)).sin_cos());
                (
                    turns
                        .map(|(sin, cos)| (width / 2.0 * (1.0 + cos as f32), height / 2.0 * (1.0 + sin as f32)))
                        .collect(),
                    true,
                )
            }
            ObjectShape::Polygon { ref points } => (points.clone(), true),
            ObjectShape::Polyline { ref points } => (points.clone(), false),
            ObjectShape::Point(..) | ObjectShape::Text { .. } => (vec![(0.0, 0.0)], false),
        };
        let (sin, cos) = f64::from(object.rotation).to_radians().sin_cos();
        let place = |(x, y): (f32, f32)| {
            let (x, y) = (f64::from(x) * cos - f64::from(y) * sin, f64::from(x) * sin + f64::from(y) * cos);
            let (x, y) = (x + f64::from(object.x + offset.0), y + f64::from(object.y + offset.1));
            (x / f64::from(tile_width), y / f64::from(tile_height))
        };
        Self { corners: corners.into_iter().map(place).collect(), is_area }
    }

    pub(super) fn is_point(&self) -> bool {
        self.corners.array_windows().all(|[a, b]| a == b)
    }

    pub(super) fn centre(&self) -> Tile {
        let mean =
            |axis: fn(&(f64, f64)) -> f64| self.corners.iter().map(axis).sum::<f64>() / self.corners.len() as f64;
        (mean(|corner| corner.0).floor() as i32, mean(|corner| corner.1).floor() as i32)
    }

    /// Gives each tile that it overlaps, perhaps more than once. A line along an edge takes the tile below or to the right.
    pub(super) fn cover(&self, width: u32, height: u32, close: &mut impl FnMut(Tile)) {
        let closing = self.corners.last().copied().zip(self.corners.first().copied()).filter(|_| self.is_area);
        let edges: Vec<_> = self.corners.array_windows().map(|[a, b]| (*a, *b)).chain(closing).collect();
        let tiles = |low: f64, high: f64, end: u32| {
            let (first, last) = ((low + SLACK).floor(), (high - SLACK).floor());
            (first as i32).max(0)
                ..=((if self.is_area { last } else { last.max(first) }) as i32).min(end.cast_signed() - 1)
        };
        let x_at =
            |(a, b): ((f64, f64), (f64, f64)), y: f64| a.0 + (b.0 - a.0) * ((y - a.1) / (b.1 - a.1)).clamp(0.0, 1.0);
        for &edge @ (a, b) in &edges {
            for y in tiles(a.1.min(b.1), a.1.max(b.1), height) {
                let [enters, leaves] = if a.1 == b.1 { [a.0, b.0] } else { [y, y + 1].map(|y| x_at(edge, y.into())) };
                tiles(enters.min(leaves), enters.max(leaves), width).for_each(|x| close((x, y)));
            }
        }
        let (top, bottom) =
            self.corners.iter().fold((f64::MAX, f64::MIN), |(top, bottom), it| (top.min(it.1), bottom.max(it.1)));
        for y in tiles(top, bottom, height).filter(|_| self.is_area) {
            let middle = f64::from(y) + 0.5;
            let crossing = edges.iter().filter(|(a, b)| (a.1 > middle) != (b.1 > middle));
            let mut xs: Vec<_> = crossing.map(|edge| x_at(*edge, middle)).collect();
            xs.sort_by(f64::total_cmp);
            xs.as_chunks().0.iter().flat_map(|[from, to]| tiles(*from, *to, width)).for_each(|x| close((x, y)));
        }
    }
}
