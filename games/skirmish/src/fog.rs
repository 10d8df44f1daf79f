//! The fog of war. What it hides is not sent at all.

use cellmesh::{Sight, prelude::*};

use crate::{body::Body, commander::Commander};

pub(crate) const SIGHT: f32 = 8.0;

/// For units. Cores and blockers are never hidden.
#[system]
pub(crate) fn hide(pose: &Pose, body: &mut Body, others: Query<Body>) {
    let mut foes = others
        .iter()
        .filter(|other| other.side.is_some() && *other.side != body.side);
    body.is_hidden = !foes.any(|foe| foe.position().distance(pose.position) <= *foe.sight);
}

pub(crate) fn is_visible(sight: &Sight<'_>) -> bool {
    let is_enlisted = sight
        .viewer::<Commander>()
        .is_some_and(|viewer| viewer.side.is_some());
    is_enlisted
        && sight
            .target::<Body>()
            .is_some_and(|body| !*body.is_hidden || sight.are_teammates())
}
