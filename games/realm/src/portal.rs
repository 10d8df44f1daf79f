//! Portals between zones.

use cellmesh::{Component, Kind, Parts, Vec3};

pub(crate) struct Portal;

impl Kind for Portal {
    const NAME: &str = "Portal";

    fn define(parts: &mut Parts) {
        parts.cell().with::<Gateway>();
    }
}

#[derive(Component, Default)]
pub(crate) struct Gateway {
    #[sync(all_clients)]
    pub(crate) to: String,
    #[sync(all_clients)]
    pub(crate) title: String,
    pub(crate) arrival: Vec3,
}
