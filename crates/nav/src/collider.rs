//! Other units, as circles that one search must keep out of.

use crate::{
    Tile,
    grid::{Changes, Tiles},
    plane::Plane,
};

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
            radius_squared,
        })
    }
}

impl Circle {
    /// Closes the tiles whose centres are inside.
    pub(crate) fn stamp(self, tiles: &mut Tiles, [rows, columns]: &mut Changes) {
        let mut by_row = |plane: &mut Plane, (first, last, y): (i32, i32, i32)| {
            plane.set(plane.spot(first, y), plane.spot(last, y), false, rows);
        };
        for span in self.spans(tiles.width, tiles.height) {
            by_row(&mut tiles.rows, span);
        }
        let transposed = Self {
            x: self.y,
            y: self.x,
            ..self
        };
        for (first, last, x) in transposed.spans(tiles.height, tiles.width) {
            tiles.columns.set(
                tiles.columns.spot(first, x),
                tiles.columns.spot(last, x),
                false,
                columns,
            );
        }
    }

    /// `(first, last, y)` for each row that has tiles inside the circle.
    fn spans(self, width: i32, height: i32) -> impl Iterator<Item = (i32, i32, i32)> {
        // The square root only narrows the search. `is_inside` decides, and gives bit-identical
        // answers for rows and for columns, so the two planes agree.
        let around = |centre: f64, squared: f64, end: i32| {
            let reach = squared.max(0.0).sqrt();
            ((centre - reach) as i32).max(0)
                ..=((centre + reach) as i32).saturating_add(1).min(end - 1)
        };
        around(self.y, self.radius_squared, height).filter_map(move |y| {
            let dy_squared = (f64::from(y) - self.y).powi(2);
            let is_inside =
                |x: &i32| (f64::from(*x) - self.x).powi(2) + dy_squared < self.radius_squared;
            let mut xs = around(self.x, self.radius_squared - dy_squared, width);
            let first = xs.find(is_inside)?;
            Some((first, xs.rfind(is_inside).unwrap_or(first), y))
        })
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
