//! Tests in which a shard's fenced copy runs on beside its successor. They exchange hosts, which
//! the harness's public methods cannot do.

use super::World;
use crate::{Footprint, prelude::*};

const SECOND: Duration = Duration::from_secs(1);
const SITE: Vec3 = Vec3::new(390.0, 0.0, 0.0);
const DOOR: Vec3 = Vec3::new(380.0, 0.0, 0.0);

struct Mason;
struct Hut;
struct Plain;

impl Kind for Mason {
    const NAME: &str = "Mason";

    fn define(parts: &mut Parts) {
        parts.base().on(log_in);
        parts.cell().on(look);
    }
}

impl Kind for Hut {
    const NAME: &str = "Hut";

    fn define(parts: &mut Parts) {
        parts.building().cell();
    }
}

impl Kind for Plain {
    const NAME: &str = "Plain";

    fn define(parts: &mut Parts) {
        parts.uses::<Hut>().cell().on(build_and_shut);
    }
}

#[derive(Call)]
struct BuildAndShut;

/// Whether the site and the door are walkable.
#[derive(Call)]
#[call(exposed, reply = Vec<bool>)]
struct Look;

#[handler]
fn log_in(login: Login, ctx: &mut Ctx) {
    ctx.enter_world("plain", Vec3::new(login.name.parse().unwrap(), 0.0, 1.5));
}

#[handler]
fn build_and_shut(_: BuildAndShut, ctx: &mut Ctx) {
    ctx.place::<Hut>(SITE, &Footprint::tile()).unwrap();
    ctx.set_walkable(DOOR, false);
}

#[handler]
fn look(_: Look, ctx: &Ctx) -> Vec<bool> {
    vec![ctx.is_walkable(SITE), ctx.is_walkable(DOOR)]
}

#[test]
fn a_cell_gets_the_news_that_its_fenced_copy_has_acknowledged() {
    let plain = Space::new::<Plain>("plain").grid(Grid::from_fn(400, 4, |_, _| true));
    let mut world = World::new(Game::new::<Mason>("fenced").space(plain));
    let [.., mason] = ["0", "190", "210", "399"].map(|x| world.log_in(x));
    world.set_cells(2);
    world.run(12 * SECOND);
    let space = SpaceId::named("plain").cell();
    let cell = world.shard_of(world[mason].entity().cell()).unwrap();
    assert_ne!(Some(cell), world.shard_of(space));

    let fenced = world.hosts.remove(&cell.0).unwrap();
    world.crash(cell);
    world.run(2 * SECOND);

    world.set_automatic_saves(false);
    let successor = world.hosts.insert(cell.0, fenced).unwrap();
    world.send(space, BuildAndShut);
    world.run(SECOND);
    world.hosts.insert(cell.0, successor);
    world.set_automatic_saves(true);
    world.run(2 * SECOND);

    assert_eq!(world.call(mason, Look).unwrap(), [false, false]);
    assert!(world[mason].sees(world.entities::<Hut>()[0]));
}
