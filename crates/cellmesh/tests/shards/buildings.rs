//! Buildings and their footprints, across cells, crashes and versions; and goods in chests.

use std::collections::BTreeSet;

use cellmesh::{
    Footprint,
    prelude::*,
    testing::{ClientId, World},
    transfer::{self, Holder, Transfers},
};

use crate::probe::{SECOND, calls, kinds};

const TICK: Duration = Duration::from_millis(50);
const RADIUS: f32 = 30.0;
const COINS: u32 = 1000;
const WATCHED: Vec3 = Vec3::new(390.0, 0.0, 0.0);

kinds! {
    Mason: |parts| {
        parts.base().on(log_in);
        transfer::holder::<Coins>(parts.cell()).on(endow).on(order).on(look).on(go).on(swap).on(search).on(take_path).with::<Way>()
            .with::<Watch>().system(watch)
    };
    Hut: |parts| transfer::holder::<Coins>(parts.building().cell()).on(raze);
    Plain: |parts| parts.uses::<Hut>().cell().on(raise).on(fill);
}

calls! {
    #[call(exposed, reply = EntityId)] Order { at: Vec3 }
    #[call(reply = EntityId)] Raise { at: Vec3 }
    Fill { side: u32 }
    Raze {}
    #[call(exposed)] Go { to: Vec3 }
    #[call(exposed)] Search { to: Vec3 }
    #[call(exposed, reply = Vec<u32>)] Look {}
    #[call(exposed)] Swap { hut: EntityId, is_deposit: bool }
    Coin { count: u32 }
    TakeCoins { count: u32 }
}

#[derive(Component, Default)]
struct Coins {
    #[sync(all_clients)]
    #[persist]
    count: u32,
}

#[derive(Component, Default)]
struct Way {
    waypoints: Option<Vec<Vec3>>,
}

/// What a mason has seen of the tile at `WATCHED`.
#[derive(Component, Default)]
struct Watch {
    was_blocked: bool,
    ticks_open_since: u32,
}

impl Holder for Coins {
    type Goods = Coin;
    type Order = TakeCoins;

    fn take(&mut self, TakeCoins { count }: TakeCoins, _: Mailbox) -> Result<Coin, Refusal> {
        self.count = self
            .count
            .checked_sub(count)
            .ok_or(Refusal::new("poor", ""))?;
        Ok(Coin { count })
    }

    fn admit(&self, coin: &Coin, _: Mailbox) -> Result<(), Refusal> {
        if (self.count + coin.count).is_multiple_of(5) {
            return Err(Refusal::new("unlucky", ""));
        }
        Ok(())
    }

    fn put(&mut self, coin: Coin) {
        self.count += coin.count;
    }
}

fn at(x: f32, z: f32) -> Vec3 {
    Vec3::new(x, 0.0, z)
}

#[handler]
fn log_in(login: Login, ctx: &mut Ctx) {
    ctx.enter_world("plain", at(login.name.parse().unwrap(), 1.5));
}

#[handler]
fn endow(ready: Ready, ctx: &mut Ctx, coins: &mut Coins) {
    if ready.first {
        coins.count = COINS;
        ctx.commit();
    }
}

#[handler]
fn order(Order { at }: Order, ctx: &mut Ctx, responder: Responder<Order>) {
    ctx.ask(ctx.space().cell(), Raise { at })
        .answering(responder);
}

#[handler]
fn raise(Raise { at }: Raise, ctx: &mut Ctx) -> Result<EntityId, Refusal> {
    Ok(ctx.place::<Hut>(at, &Footprint::rectangle(2, 1))?.id())
}

/// Tries each tile twice.
#[handler]
fn fill(Fill { side }: Fill, ctx: &mut Ctx) {
    for tile in (0..2 * side * side).map(|number| number / 2) {
        let _ = ctx.place::<Hut>(
            at((tile % side) as f32, (tile / side) as f32),
            &Footprint::tile(),
        );
    }
}

#[handler]
fn raze(_: Raze, ctx: &mut Ctx) {
    ctx.destroy();
}

#[handler]
fn go(Go { to }: Go, pose: &mut Pose) {
    pose.position = to;
}

#[handler]
fn search(Search { to }: Search, ctx: &mut Ctx, pose: &Pose, way: &mut Way) {
    way.waypoints = None;
    ctx.find_path(pose.position, to);
}

#[handler]
fn take_path(path: PathFound, way: &mut Way) {
    way.waypoints = Some(path.waypoints);
}

/// The x of each blocked tile in the first row.
#[handler]
fn look(_: Look, ctx: &Ctx) -> Vec<u32> {
    (0..400)
        .filter(|x| !ctx.is_walkable(at(*x as f32, 0.0)))
        .collect()
}

#[system]
fn watch(ctx: &Ctx, watch: &mut Watch) {
    if !ctx.is_walkable(WATCHED) {
        watch.was_blocked = true;
    } else if watch.was_blocked {
        watch.ticks_open_since += 1;
    }
}

#[handler]
fn swap(call: Swap, ctx: &mut Ctx, coins: &mut Coins, transfers: &mut Transfers) {
    let order = TakeCoins {
        count: 1 + ctx.random_below(3) as u32,
    };
    if call.is_deposit {
        transfers.give(ctx, coins, order, call.hut.cell()).unwrap();
    } else {
        ctx.ask(call.hut.cell(), order);
    }
}

fn game(width: u32, depth: u32) -> Game {
    let plain = Space::new::<Plain>("plain").grid(Grid::from_fn(width, depth, |_, _| true));
    Game::new::<Mason>("buildings").space(plain.view_radius(RADIUS))
}

/// A mason at each end, and one on each side of the border.
fn split(seed: u64) -> (World, [ClientId; 4]) {
    let mut world = World::with_seed(game(400, 4), seed);
    let masons = ["0", "190", "210", "399"].map(|x| world.log_in(x));
    world.set_cells(2);
    world.run(12 * SECOND);
    let cell = |mason: ClientId| world.shard_of(world[mason].entity().cell());
    assert_ne!(cell(masons[1]), cell(masons[2]));
    (world, masons)
}

#[track_caller]
fn assert_all_agree(world: &mut World, masons: [ClientId; 4]) {
    let huts = world.entities::<Hut>();
    let mut tiles = Vec::from_iter(huts.iter().flat_map(|hut| {
        let x = world.position(*hut).unwrap().x as u32;
        [x, x + 1]
    }));
    tiles.sort_unstable();
    for mason in masons {
        assert_eq!(world.call(mason, Look {}).unwrap(), tiles);
        let here = world.position(world[mason].entity()).unwrap();
        let within = |metres: f32| {
            let is_near = |hut: &EntityId| world.position(*hut).unwrap().distance(here) < metres;
            BTreeSet::from_iter(huts.iter().copied().filter(is_near))
        };
        let seen = BTreeSet::from_iter(huts.iter().copied().filter(|hut| world[mason].sees(*hut)));
        let replica = world[mason].replica();
        assert_eq!(
            replica.entities().filter(|it| it.kind() == "Hut").count(),
            seen.len()
        );
        assert!(within(0.95 * RADIUS).is_subset(&seen) && seen.is_subset(&within(1.15 * RADIUS)));
    }
}

#[test]
fn of_two_builders_on_either_side_of_a_border_one_gets_the_tiles() {
    let (mut world, masons) = split(0);
    for x in (170..242).step_by(3).map(|x| x as f32) {
        let west = world.send_from(masons[1], Order { at: at(x, 0.0) });
        let east = world.send_from(
            masons[2],
            Order {
                at: at(x + 1.0, 0.0),
            },
        );
        world.run(SECOND / 2);
        let replies = [world[masons[1]].reply(&west), world[masons[2]].reply(&east)];
        let refusals = Vec::from_iter(replies.into_iter().filter_map(|reply| reply.unwrap().err()));
        assert_eq!(
            Vec::from_iter(refusals.iter().map(Refusal::code)),
            ["tile_taken"]
        );
    }
    assert_eq!(world.entities::<Hut>().len(), 24);
    assert_all_agree(&mut world, masons);
    let off_the_edge = world.call(masons[3], Order { at: at(399.0, 0.0) });
    assert_eq!(off_the_edge.unwrap_err().code(), "no_ground");
}

#[test]
fn buildings_footprints_and_views_agree_through_crashes_moves_splits_and_merges() {
    for seed in 0..12 {
        let (mut world, masons) = split(seed);
        let mut random = fastrand::Rng::with_seed(seed);
        for _ in 0..8 {
            for _ in 0..30 {
                let mason = masons[random.usize(..4)];
                let cells = Vec::from_iter(
                    masons
                        .iter()
                        .filter_map(|it| world.shard_of(world[*it].entity().cell())),
                );
                let spot = at(random.u32(..398) as f32, 0.0);
                match (
                    random.u32(..24),
                    random.choice(cells),
                    random.choice(world.entities::<Hut>()),
                ) {
                    (0, Some(cell), _) => world.crash(cell),
                    (1, ..) => world.move_all(),
                    (2, ..) => world.set_cells(random.u32(1..4)),
                    (3..6, ..) => drop(world.send_from(
                        mason,
                        Go {
                            to: spot + at(0.0, 1.5),
                        },
                    )),
                    (6..10, _, Some(hut)) => world.send(hut.cell(), Raze {}),
                    _ => drop(world.send_from(mason, Order { at: spot })),
                }
                world.run(TICK * random.u32(..10));
            }
            world.run(5 * SECOND);
            assert_all_agree(&mut world, masons);
        }
    }
}

#[test]
fn a_wall_stands_in_every_tick_of_a_further_cell_that_has_crashed() {
    let (mut world, masons) = split(0);
    let mason = world[masons[3]].entity();
    let cell = world.shard_of(mason.cell()).unwrap();
    assert_ne!(Some(cell), world.shard_of(SpaceId::named("plain").cell()));
    world.call(masons[0], Order { at: WATCHED }).unwrap();
    world.run(SECOND);
    world.save_all();

    world.crash(cell);
    world.run(3 * SECOND);
    let watch = world.get::<Watch>(mason).unwrap();
    assert!(watch.was_blocked);
    assert_eq!(watch.ticks_open_since, 0);
    assert_all_agree(&mut world, masons);
}

#[test]
fn no_crash_loses_or_doubles_goods_between_masons_and_a_chest() {
    for seed in 0..12 {
        let (mut world, masons) = split(seed);
        let hut = world.call(masons[0], Order { at: at(200.0, 0.0) }).unwrap();
        world.save_all();
        world.expect_errors();
        let mut random = fastrand::Rng::with_seed(seed);
        for _ in 0..200 {
            let is_deposit = random.u32(..3) > 0;
            world.send_from(masons[random.usize(..4)], Swap { hut, is_deposit });
            world.run(TICK * random.u32(..3));
            if random.u32(..15) == 0 {
                world.crash(random.choice(world.shards()).unwrap());
            }
        }
        world.run(20 * SECOND);
        let holders = masons.map(|mason| world[mason].entity());
        let count = |holder: EntityId| world.get::<Coins>(holder).unwrap().count;
        assert_eq!(
            holders.map(count).iter().sum::<u32>() + count(hut),
            4 * COINS
        );
        assert!(count(hut) > 0 && world.get::<Transfers>(hut).unwrap().are_settled());
    }
}

#[test]
fn a_search_goes_round_a_building_from_any_cell_until_it_is_razed() {
    let (mut world, masons) = split(0);
    let has_way = |world: &mut World| {
        let mason = world[masons[3]].entity();
        world.run(SECOND);
        world.call(masons[3], Search { to: at(0.5, 0.5) }).unwrap();
        !world
            .wait_for(|world| world.get::<Way>(mason)?.waypoints)
            .is_empty()
    };
    let huts = [0.0, 1.0, 2.0, 3.0].map(|z| {
        assert!(has_way(&mut world));
        world.call(masons[0], Order { at: at(20.0, z) }).unwrap()
    });
    assert!(!has_way(&mut world));
    world.send(huts[2].cell(), Raze {});
    assert!(has_way(&mut world));
}

#[test]
fn a_larger_map_keeps_its_buildings() {
    let (mut world, masons) = split(0);
    world.call(masons[0], Order { at: at(7.0, 0.0) }).unwrap();
    world.call(masons[0], Order { at: at(390.0, 3.0) }).unwrap();
    world.deploy(game(500, 10));
    world.restart(game(640, 640), SECOND);

    let mason = world.log_in("0");
    world.run_until(|world| world[mason].space().is_some());
    assert_eq!(world.call(mason, Look {}).unwrap(), [7, 8]);
    let mut order = |x, z| world.call(mason, Order { at: at(x, z) }).is_ok();
    assert_eq!(
        [order(391.0, 3.0), order(390.0, 2.0), order(600.0, 600.0)],
        [false, true, true]
    );
}

#[test]
fn a_dense_town_comes_over_a_few_ticks_nearest_first_and_then_follows_changes() {
    let mut world = World::new(game(400, 200));
    let mason = world.log_in("399");
    // More tiles than `set_walkable` may change.
    world
        .ask(SpaceId::named("plain").cell(), Fill { side: 150 })
        .unwrap();
    let huts = Vec::from_iter(
        world
            .entities::<Hut>()
            .into_iter()
            .map(|hut| (hut, world.position(hut).unwrap())),
    );
    assert_eq!(huts.len(), 150 * 150);

    let centre = at(75.2, 75.2);
    let near = Vec::from_iter(
        huts.iter()
            .filter(|(_, position)| position.distance(centre) <= RADIUS),
    );
    world.send_from(mason, Go { to: centre });
    let mut ticks = 0;
    loop {
        world.run(TICK);
        let distances = |are_seen: bool| {
            let huts = near
                .iter()
                .filter(|(hut, _)| world[mason].sees(*hut) == are_seen);
            Vec::from_iter(huts.map(|(_, position)| position.distance(centre)))
        };
        let Some(nearest_missing) = distances(false).into_iter().reduce(f32::min) else {
            break;
        };
        assert!(
            distances(true)
                .iter()
                .all(|seen| *seen <= nearest_missing + 1e-3)
        );
        ticks += 1;
    }
    assert!((5..50).contains(&ticks), "{ticks} ticks");

    world.run(SECOND);
    let (hut, _) = *near[0];
    world
        .call(
            mason,
            Swap {
                hut,
                is_deposit: true,
            },
        )
        .unwrap();
    world.run_until(|world| world[mason].get::<Coins>(hut).unwrap().count > 0);
    world.send(hut.cell(), Raze {});
    world.run_until(|world| !world[mason].sees(hut));
}

#[test]
fn a_stroll_through_a_changing_town_keeps_the_view_right() {
    for hysteresis in [0.0, 0.1] {
        let plain = Space::new::<Plain>("plain")
            .grid(Grid::from_fn(400, 60, |_, _| true))
            .view_radius(10.0)
            .hysteresis(hysteresis);
        let mut world = World::new(Game::new::<Mason>("town").space(plain));
        let [mason, owner] = ["30", "399"].map(|x| world.log_in(x));
        let space = SpaceId::named("plain").cell();
        world.ask(space, Fill { side: 60 }).unwrap();
        let mut random = fastrand::Rng::with_seed(0);
        let mut here = at(30.0, 30.0);

        for _ in 0..150 {
            let mut step = || 1.2 * random.f32() - 0.6;
            here += at(step(), step());
            world.send_from(mason, Go { to: here });
            let huts = world.entities::<Hut>();
            let distance = |world: &World, hut| world.position(hut).unwrap().distance(here);
            let near = Vec::from_iter(huts.into_iter().filter(|hut| distance(&world, *hut) < 12.0));
            let hut = *random.choice(&near).unwrap();
            match random.u32(..4) {
                0 => world.send(hut.cell(), Raze {}),
                1 => world.send(space, Fill { side: 60 }),
                2 => drop(world.send_from(
                    owner,
                    Swap {
                        hut,
                        is_deposit: true,
                    },
                )),
                _ => {}
            }
            world.run(SECOND / 2);

            let mut seen = 0;
            for hut in world.entities::<Hut>() {
                if let Some(coins) = world[mason].get::<Coins>(hut) {
                    assert!(distance(&world, hut) <= 10.5 + 10.0 * hysteresis);
                    assert_eq!(coins.count, world.get::<Coins>(hut).unwrap().count);
                    seen += 1;
                } else {
                    assert!(distance(&world, hut) >= 9.5);
                }
            }
            let in_replica = world[mason].replica().entities();
            assert_eq!(in_replica.filter(|it| it.kind() == "Hut").count(), seen);
        }
    }
}
