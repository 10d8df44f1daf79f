//! Other units, as circles that one search must keep out of.

use crate::{
    Tile,
    grid::{Changes, Tiles},
    plane::{Plane, UndoLog},
};

/// Covers the rounding of sums of coordinates.
const MARGIN: f64 = 1e-6;

/// A circle to keep out of, in tiles.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Collider {
    /// Its centre's distance from the grid's left edge.
    pub x: f32,
    /// Its centre's distance from the grid's top edge.
    pub y: f32,
    /// Its radius.
    pub radius: f32,
}

/// The area that an agent's centre must stay out of. In its coordinates, the centres of tiles are
/// whole numbers.
#[derive(Clone, Copy)]
pub(crate) struct Circle {
    x: f64,
    y: f64,
    /// At least the root of `radius_squared`.
    radius: f64,
    radius_squared: f64,
}

impl Collider {
    /// This collider, grown by the agent's radius. If the agent starts inside, the circle shrinks
    /// until the start is just outside, so that the agent can walk away.
    pub(crate) fn circle(self, agent_radius: f32, (start_x, start_y): Tile) -> Option<Circle> {
        let x = f64::from(self.x) - 0.5;
        let y = f64::from(self.y) - 0.5;
        let radius = f64::from(self.radius + agent_radius);
        let to_start = (x - f64::from(start_x)).powi(2) + (y - f64::from(start_y)).powi(2);
        let radius_squared = (radius * radius).min(to_start * (1.0 - 1e-9));
        (radius > 0.0 && to_start.is_finite()).then_some(Circle {
            x,
            y,
            radius,
            radius_squared,
        })
    }
}

impl Circle {
    /// Closes the tiles whose centres are inside.
    #[inline]
    pub(crate) fn stamp(self, tiles: &mut Tiles, changes: &mut Changes) {
        let is_stamped = match self.radius {
            ..1.49 => self.stamp_square::<3>(tiles, changes),
            ..2.99 => self.stamp_square::<6>(tiles, changes),
            _ => false,
        };
        if !is_stamped {
            let [rows, columns] = changes;
            let transposed = Self {
                x: self.y,
                y: self.x,
                ..self
            };
            self.stamp_lines(&mut tiles.rows, tiles.width, tiles.height, rows);
            transposed.stamp_lines(&mut tiles.columns, tiles.height, tiles.width, columns);
        }
    }

    /// Stamps a circle that is narrower than `SIDE` tiles with no branch on any tile, which is several
    /// times as quick. Does nothing, and says so, at the edge of the grid or of a word.
    #[inline(always)]
    fn stamp_square<const SIDE: usize>(
        self,
        tiles: &mut Tiles,
        [rows, columns]: &mut Changes,
    ) -> bool {
        let (left, _) = around(self.x, self.radius, tiles.width);
        let (top, _) = around(self.y, self.radius, tiles.height);
        if left > tiles.width - SIDE as i32 || top > tiles.height - SIDE as i32 {
            return false;
        }
        let corners = [tiles.rows.spot(left, top), tiles.columns.spot(top, left)];
        if !corners
            .iter()
            .all(|corner| (1..64 - SIDE).contains(&(corner % 64)))
        {
            return false;
        }

        let mut by_row = [0; SIDE];
        let mut by_column = [0; SIDE];
        for (row, row_mask) in by_row.iter_mut().enumerate() {
            for (column, column_mask) in by_column.iter_mut().enumerate() {
                let bit = u64::from(self.has(left + column as i32, top + row as i32));
                *row_mask |= bit << column;
                *column_mask |= bit << row;
            }
        }
        tiles.rows.stamp_masks(corners[0], by_row, rows);
        tiles.columns.stamp_masks(corners[1], by_column, columns);
        true
    }

    /// This gives bit-identical answers for rows and for columns, so the two planes agree.
    #[inline]
    fn has(self, x: i32, y: i32) -> bool {
        (f64::from(x) - self.x).powi(2) + (f64::from(y) - self.y).powi(2) < self.radius_squared
    }

    fn stamp_lines(self, plane: &mut Plane, width: i32, height: i32, log: &mut UndoLog) {
        let (top, bottom) = around(self.y, self.radius, height);
        for y in top..bottom + 1 {
            let is_inside = |x: i32| self.has(x, y);
            let dy_squared = (f64::from(y) - self.y).powi(2);
            let reach = (self.radius_squared - dy_squared).max(0.0).sqrt() + 1.0;
            let (left, right) = around(self.x, reach, width);

            let mut first = left;
            while first <= right && !is_inside(first) {
                first += 1;
            }
            if first > right {
                continue;
            }
            let mut last = right;
            while !is_inside(last) {
                last -= 1;
            }
            plane.stamp(plane.spot(first, y), plane.spot(last, y), log);
        }
    }

    pub(crate) fn is_crossed_by(self, from: Tile, to: Tile) -> bool {
        let dx = f64::from(to.0 - from.0);
        let dy = f64::from(to.1 - from.1);
        let x = self.x - f64::from(from.0);
        let y = self.y - f64::from(from.1);
        let along = ((x * dx + y * dy) / (dx * dx + dy * dy)).clamp(0.0, 1.0);
        (x - along * dx).powi(2) + (y - along * dy).powi(2) < self.radius_squared
    }
}

/// The first and the last whole number from 0 up to `end` that lie within `reach` of a centre.
fn around(centre: f64, reach: f64, end: i32) -> (i32, i32) {
    // A cast rounds towards zero.
    let first = (centre - reach + (1.0 - MARGIN)) as i32;
    let last = (centre + reach + MARGIN) as i32;
    (first.max(0), last.min(end - 1))
}
