//! A space that nobody is in, and that a benchmark fills with entities.

use cellmesh::{prelude::*, testing::World};

const NAME: &str = "field";
const TICK: Duration = Duration::from_millis(50);
/// In metres.
pub(crate) const SIDE: f32 = 1000.0;

/// The kind that clients would log in as.
pub(crate) struct Visitor;

impl Kind for Visitor {
    const NAME: &str = "Visitor";

    fn define(_: &mut Parts) {}
}

/// The space whose own entity is a `K`, which spawns the others when it is ready.
pub(crate) fn space<K: Kind>() -> Space {
    Space::new::<K>(NAME)
}

/// A world with that space, which does not save.
pub(crate) fn world(space: Space) -> World {
    let mut world = World::new(Game::new::<Visitor>("model").space(space));
    world.set_automatic_saves(false);
    world
}

/// The mailbox of the space's own entity.
pub(crate) fn mailbox() -> Mailbox {
    SpaceId::named(NAME).cell()
}

pub(crate) fn tick(world: &mut World, ticks: u32) {
    world.run(TICK * ticks);
}

/// A point for each seed, spread evenly over the field.
pub(crate) fn point(seed: u32) -> Vec3 {
    let bits = u64::from(seed).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    let bits = (bits ^ bits >> 31).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    let metres = |bits: u64| f32::from(bits as u16) / 65_536.0 * SIDE;
    Vec3::new(metres(bits >> 48), 0.0, metres(bits >> 32))
}
