//! Realm, played through the engine's test harness.

mod economy;
mod guilds;
mod heroes;
mod items;
mod trades;

use cellmesh::{
    prelude::*,
    testing::{ClientId, World},
};

const SECOND: Duration = Duration::from_secs(1);
/// The keys of a new hero's starting items.
const SWORD: u32 = 1;
const POUCH: u32 = 2;
const POTION: u32 = 3;

fn realm<const N: usize>(names: [&str; N]) -> (World, [ClientId; N]) {
    let mut world = World::new(crate::game());
    let clients = names.map(|name| world.log_in(name));
    (world, clients)
}

fn code<T>(result: Result<T, Refusal>) -> String {
    result
        .err()
        .map(|refusal| refusal.code().to_owned())
        .unwrap_or_default()
}

fn in_view(world: &World, client: ClientId, kind: &str) -> Vec<EntityId> {
    world[client]
        .replica()
        .entities()
        .filter(|entity| entity.kind() == kind)
        .map(|entity| entity.id().into())
        .collect()
}
