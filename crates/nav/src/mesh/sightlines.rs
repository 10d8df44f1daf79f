//! Which corners each corner sees. A baked surface never changes, so a search that first expands a
//! corner keeps what it has seen from there for all later searches.

use std::sync::OnceLock;

use glam::DVec2;

use super::surface::Surface;

/// A corner that sees more keeps nothing, so that the memory stays in proportion to the mesh.
const PER_CORNER_MAX: usize = 128;

/// A straight way from a corner to a node, which a shortest path could take.
#[derive(Clone, Copy, Debug)]
pub(super) struct Sightline {
    pub(super) to: u32,
    /// Of length 1.
    pub(super) direction: DVec2,
    pub(super) length: f64,
}

/// By node.
#[derive(Debug, Default)]
pub(super) struct Sightlines(Vec<OnceLock<Option<Box<[Sightline]>>>>);

impl Sightlines {
    pub(super) fn new(surface: &Surface) -> Self {
        Self(surface.nodes.iter().map(|_| OnceLock::new()).collect())
    }

    #[inline]
    pub(super) fn of(
        &self,
        corner: usize,
        find: impl FnOnce() -> Vec<Sightline>,
    ) -> Option<&[Sightline]> {
        let kept = self.0[corner].get_or_init(|| {
            let found = nearest_in_each_direction(find());
            (found.len() <= PER_CORNER_MAX).then(|| found.into())
        });
        kept.as_deref()
    }
}

/// The corners of a staircase all see each other, but a way to a far one can go by the nearest.
fn nearest_in_each_direction(mut lines: Vec<Sightline>) -> Vec<Sightline> {
    const IN_LINE: f64 = 1e-12;

    lines.sort_by(|a, b| a.length.total_cmp(&b.length));
    let mut kept: Vec<Sightline> = Vec::new();
    for line in lines {
        let hides = |nearer: &Sightline| {
            nearer.length < line.length && nearer.direction.abs_diff_eq(line.direction, IN_LINE)
        };
        if kept.len() <= PER_CORNER_MAX && !kept.iter().any(hides) {
            kept.push(line);
        }
    }
    kept
}
