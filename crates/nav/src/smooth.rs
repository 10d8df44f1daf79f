//! Cutting out the waypoints that a straight line can do without.

use crate::{Tile, collider::Circle, grid::Tiles};

pub(crate) fn smooth(path: &mut Vec<Tile>, tiles: &Tiles, has_radius: bool, circles: &[Circle]) {
    let is_clear = |from, to| {
        is_clear(tiles, from, to, has_radius)
            && !circles.iter().any(|circle| circle.is_crossed_by(from, to))
    };
    let mut kept = 1;
    for index in 1..path.len() {
        if path
            .get(index + 1)
            .is_none_or(|next| !is_clear(path[kept - 1], *next))
        {
            path[kept] = path[index];
            kept += 1;
        }
    }
    path.truncate(kept);
}

/// Whether each tile that the line between two centres touches is open, even at a corner.
///
/// An agent with a radius is known to fit only at the centres of open tiles, and therefore anywhere
/// between four such centres. So for that agent, every centre less than a whole tile from the line,
/// along each axis, must be open.
fn is_clear(tiles: &Tiles, from: Tile, to: Tile, has_radius: bool) -> bool {
    let margin = if has_radius { 1.0 - 1e-9 } else { 0.5 + 1e-9 };
    let (top, bottom) = if from.1 <= to.1 {
        (from, to)
    } else {
        (to, from)
    };
    let [x0, y0, x1, y1] = [top.0, top.1, bottom.0, bottom.1].map(f64::from);
    (top.1..=bottom.1).all(|y| {
        let x_at = |y: f64, level: f64| {
            if y0 == y1 {
                level
            } else {
                x0 + (x1 - x0) * (y.clamp(y0, y1) - y0) / (y1 - y0)
            }
        };
        let enters = x_at(f64::from(y) - margin, x0);
        let leaves = x_at(f64::from(y) + margin, x1);
        tiles.is_span_open(
            (enters.min(leaves) - margin).ceil() as i32,
            (enters.max(leaves) + margin).floor() as i32,
            y,
        )
    })
}
