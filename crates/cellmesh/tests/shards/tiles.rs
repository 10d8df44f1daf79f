//! The grid of a split space agrees with the entities that survive a crash.

use cellmesh::{
    prelude::*,
    testing::{ClientId, Shard, World},
};

use crate::probe::{SECOND, calls, kinds};

kinds! {
    Mason: |parts| {
        parts.uses::<Wall>().base().on(log_in).on(order);
        parts.cell().on(build).on(look)
    };
    Wall: |parts| parts;
    Plain: |parts| parts;
}

calls! {
    #[call(exposed)] Order {}
    #[call(exposed)] Build { walkable: bool }
    #[call(exposed, reply = bool)] Look {}
}

const SITE: Vec3 = Vec3::new(390.5, 0.0, 0.5);

#[handler]
fn log_in(login: Login, ctx: &mut Ctx) {
    ctx.enter_world("plain", Vec3::new(login.name.parse().unwrap(), 0.0, 0.0));
}

#[handler]
fn order(_: Order, ctx: &mut Ctx, responder: Responder<Order>) {
    ctx.send_durably(ctx.id().cell(), Build { walkable: false })
        .answering(responder);
}

#[handler]
fn build(call: Build, ctx: &mut Ctx) {
    ctx.set_walkable(SITE, call.walkable);
    if !call.walkable {
        ctx.spawn::<Wall>(SITE);
    }
}

#[handler]
fn look(_: Look, ctx: &Ctx) -> bool {
    ctx.is_walkable(SITE)
}

/// A mason in the first cell and one in the other, which has the site; and those two cells.
fn split() -> (World, [ClientId; 2], [Shard; 2]) {
    let plain = Space::new::<Plain>("plain")
        .grid(Grid::from_fn(400, 4, |_, _| true))
        .view_radius(10.0);
    let mut world = World::new(Game::new::<Mason>("tiles").space(plain));
    let [west, .., east] = ["0", "100", "300", "399"].map(|x| world.log_in(x));
    world.set_cells(2);
    world.run(12 * SECOND);
    let cells = [west, east].map(|mason| world.shard_of(world[mason].entity().cell()).unwrap());
    assert_eq!(
        world.shard_of(SpaceId::named("plain").cell()),
        Some(cells[0])
    );
    assert_ne!(cells[0], cells[1]);
    world.save_all();
    world.set_automatic_saves(false);
    (world, [west, east], cells)
}

fn is_open(world: &mut World, masons: [ClientId; 2]) -> [bool; 2] {
    world.run(4 * SECOND);
    masons.map(|mason| world.call(mason, Look {}).unwrap())
}

#[test]
fn a_committed_wall_keeps_its_tile_closed_whichever_cells_crash() {
    for (steps, crashing) in [0, 5, 20, 150]
        .into_iter()
        .flat_map(|steps| [0..1, 1..2, 0..2].map(|it| (steps, it)))
    {
        let (mut world, masons, cells) = split();
        world.call(masons[1], Order {}).unwrap();
        for _ in 0..steps {
            world.step();
        }
        for cell in cells[crashing.clone()].iter() {
            world.crash(*cell);
        }
        let seen = (is_open(&mut world, masons), world.entities::<Wall>().len());
        assert_eq!(seen, ([false; 2], 1), "{crashing:?} after {steps} steps");
    }
}

#[test]
fn a_wall_that_a_crash_undoes_leaves_no_closed_tile() {
    let (mut world, masons, [first, other]) = split();
    world.call(masons[1], Build { walkable: false }).unwrap();
    assert_eq!(is_open(&mut world, masons), [false; 2]);
    world.save(first);
    world.crash(other);
    assert_eq!(
        (is_open(&mut world, masons), world.entities::<Wall>().len()),
        ([true; 2], 0)
    );
}

#[test]
fn a_recovered_cell_does_not_close_again_what_another_has_opened_since() {
    let (mut world, masons, [_, other]) = split();
    world.call(masons[1], Order {}).unwrap();
    world.run(SECOND);
    world.call(masons[0], Build { walkable: true }).unwrap();
    world.crash(other);
    assert_eq!(is_open(&mut world, masons), [true; 2]);
}

#[test]
fn a_cell_closes_only_when_the_first_has_saved_its_tiles() {
    let (mut world, masons, [first, other]) = split();
    world.call(masons[1], Order {}).unwrap();
    world.set_cells(1);
    world.run_until(|world| !world.shards().contains(&other));
    world.crash(first);
    assert_eq!(is_open(&mut world, masons), [false; 2]);
}
