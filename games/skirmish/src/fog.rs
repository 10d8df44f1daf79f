//! The fog of war. The server does not send hidden units to a client at all.

use cellmesh::{Sight, prelude::*};

use crate::{body::Body, commander::Commander};

pub(crate) const SIGHT: f32 = 8.0;

/// Hides a unit that no foe can see. Cores and blockers do not run this, so they are never hidden.
#[system]
pub(crate) fn hide(pose: &Pose, body: &mut Body, others: Query<Body>) {
    let mut foes = others
        .iter()
        .filter(|other| other.side.is_some() && *other.side != body.side);
    body.is_hidden = !foes.any(|foe| foe.position().distance(pose.position) <= *foe.sight);
}

/// The space's visibility rule: a viewer with a side sees its own side's bodies, and unhidden ones.
pub(crate) fn is_visible(sight: &Sight<'_>) -> bool {
    let is_enlisted = sight
        .viewer::<Commander>()
        .is_some_and(|viewer| viewer.side.is_some());
    is_enlisted
        && sight
            .target::<Body>()
            .is_some_and(|body| !*body.is_hidden || sight.are_teammates())
}
