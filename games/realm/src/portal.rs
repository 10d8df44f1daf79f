//! Portals between zones, and the stairs down to the crypt.

use cellmesh::prelude::*;

use crate::zone::Design;

pub(crate) struct Portal;

impl Kind for Portal {
    const NAME: &str = "Portal";

    fn define(parts: &mut Parts) {
        parts.cell().with::<Gateway>();
    }
}

pub(crate) struct Stairs;

impl Kind for Stairs {
    const NAME: &str = "Stairs";

    fn define(parts: &mut Parts) {
        Portal::define(parts);
    }
}

/// A portal to the Frontier, or back from it.
pub(crate) struct Waystone;

impl Kind for Waystone {
    const NAME: &str = "Waystone";

    fn define(parts: &mut Parts) {
        Portal::define(parts);
    }
}

/// Where a portal leads: the name and title of a space, and the point of arrival.
#[derive(Component, Default)]
pub(crate) struct Gateway {
    #[sync(all_clients)]
    pub(crate) to: String,
    #[sync(all_clients)]
    title: String,
    #[public]
    pub(crate) arrival: Vec3,
}

impl Gateway {
    pub(crate) fn to(design: &Design, arrival: Vec3) -> Self {
        Self {
            to: design.name.to_owned(),
            title: design.title.to_owned(),
            arrival,
        }
    }
}
