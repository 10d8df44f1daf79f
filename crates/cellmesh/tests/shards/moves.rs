//! Shards and entities that move under traffic.

use cellmesh::{
    prelude::*,
    testing::replica::{Event, Part},
};

use crate::{game::*, probe::*};

#[test]
fn numbered_calls_arrive_once_and_in_order_through_moves_teleports_and_a_faulty_network() {
    const CALLS: u64 = 40;
    let mut teleports = 0;
    for seed in 0..30 {
        let (mut world, clients) = joined::<2>(seed);
        let mut random = fastrand::Rng::with_seed(seed);
        let room = SpaceId::named("a").entity();
        let pet = world.call(clients[0], Adopt {}).unwrap();
        world.set_network_faults(0.1);
        for n in 1..=CALLS {
            for client in clients {
                world.send_from(client, Direct { way: 0, n });
                world.send_from(client, FromBase { way: 1, n });
                world.send_from(client, FromCell { way: 2, n });
                world.send_from(
                    client,
                    Via {
                        way: 3,
                        n,
                        other: room,
                    },
                );
                world.send_from(
                    client,
                    Via {
                        way: 4,
                        n,
                        other: pet,
                    },
                );
                let space = ["a", "b"][random.usize(..2)];
                match random.u8(..6) {
                    0 => drop(world.send_from(client, go(space, 0.0))),
                    1 => drop(world.send_from(
                        client,
                        Order {
                            pet,
                            space: space.to_owned(),
                        },
                    )),
                    _ => {}
                }
            }
            for _ in 0..20 {
                world.step();
                if random.u8(..7) == 0 {
                    move_one(&mut world, &mut random);
                }
            }
        }
        world.set_network_faults(0.0);
        world.run(30 * SECOND);
        for (client, way) in clients
            .into_iter()
            .flat_map(|client| (0..5).map(move |way| (client, way)))
        {
            let numbers = world[client]
                .received::<Heard>()
                .into_iter()
                .filter(|it| it.way == way)
                .map(|it| it.n);
            assert_eq!(
                Vec::from_iter(numbers),
                Vec::from_iter(1..=CALLS),
                "seed {seed}, {client:?}, way {way}"
            );
        }
        assert_eq!(
            (
                copies(&world, world[clients[0]].entity()),
                population(&world)
            ),
            (1, 5),
            "seed {seed}"
        );
        teleports += world[clients[0]]
            .events()
            .iter()
            .filter(|event| **event == Event::Reset(Part::Cell))
            .count()
            - 1;
    }
    assert!(teleports > 30, "only {teleports} teleports happened");
}

#[test]
fn an_entity_that_goes_there_and_straight_back_keeps_one_copy() {
    let (mut world, [ada]) = joined(0);
    let started = world.now();
    for round in 0..100 {
        let space = ["b", "a"][round % 2];
        world.call(ada, go(space, 1.0)).unwrap();
        assert_eq!(
            (world[ada].replica().space(), population(&world)),
            (Some(space), 2)
        );
    }
    assert!(
        world.now() - started < 20 * SECOND,
        "fewer than five teleports a second"
    );
    world.run(SECOND);
    assert_eq!(
        (
            copies(&world, world[ada].entity()),
            world[ada].own::<Body>().readies
        ),
        (1, 1)
    );
}

#[test]
fn a_client_that_drops_at_any_step_of_a_hand_off_leaves_no_orphan() {
    for (steps, teleporting, gate_dies) in
        (0..30).flat_map(|steps| (0..4).map(move |n| (steps, n & 1 == 1, n & 2 == 2)))
    {
        let (mut world, []) = joined(0);
        let ada = if teleporting {
            world.log_in("ada")
        } else {
            world.connect("ada", "")
        };
        if teleporting {
            world.send_from(ada, go("b", 3.0));
        }
        for _ in 0..=steps {
            world.step();
        }
        world.set_stalled(ada, gate_dies);
        world.disconnect(ada);
        world.run(90 * SECOND);
        let hero = world[ada].account();
        assert_eq!(
            (population(&world), copies(&world, hero)),
            (0, 0),
            "after {steps} steps"
        );

        let ada = world.log_in("ada");
        assert_eq!(
            world[ada].replica().space(),
            Some(if teleporting { "b" } else { "a" }),
            "after {steps} steps"
        );
        assert_eq!(
            (world[ada].own::<Wallet>().logouts, copies(&world, hero)),
            (1, 1)
        );
    }
}

#[test]
fn a_move_changes_nothing_that_a_client_can_see() {
    let play = |moves: bool| {
        let (mut world, clients @ [ada, _]) = joined(0);
        world.call(ada, StartBeat {}).unwrap();
        world.call(ada, Adopt {}).unwrap();
        world.call(ada, set("x")).unwrap();
        for _ in 0..50 {
            world.run(SECOND / 10);
            if moves {
                world.move_all();
            }
        }
        assert_eq!(world[ada].own::<Body>().beats.len(), 5);
        clients.map(|client| world[client].wire().to_vec())
    };
    assert!(play(true) == play(false));
}

/// The harness compares each shard with what it was before its move.
#[test]
fn a_cell_that_is_large_enough_for_many_threads_moves_whole() {
    let (mut world, []) = joined(0);
    let space = SpaceId::named("b").cell();
    let spawn = |ctx: &mut Ctx| [(); 100].map(|()| ctx.spawn::<Pet>(Vec3::default()).id());
    let pets = Vec::from_iter((0..21).flat_map(|_| act(&mut world, space, spawn)));
    world.move_all();
    assert!(pets.iter().all(|pet| world.position(*pet).is_some()));
}

#[test]
fn a_timer_keeps_its_rhythm_through_a_teleport_and_can_be_cancelled_there() {
    let (mut world, [ada]) = joined(0);
    world.call(ada, StartBeat {}).unwrap();
    world.run(SECOND * 3 / 2);
    world.call(ada, go("b", 0.0)).unwrap();
    world.run(2 * SECOND);
    world.call(ada, StopBeat {}).unwrap();
    world.run(3 * SECOND);
    let beats = world[ada].own::<Body>().beats;
    assert_eq!(
        beats,
        [0, 1, 2].map(|seconds| beats[0] + seconds * SECOND).into()
    );
}

#[test]
fn a_timer_has_its_first_delay_and_fires_once_after_a_long_pause() {
    let (mut world, [ada]) = joined(0);
    let hero = world[ada].entity();
    let start = act(&mut world, hero.cell(), |ctx| {
        (
            ctx.after_then_every(SECOND / 2, 2 * SECOND, Beat {}),
            ctx.now(),
        )
            .1
    });
    world.run(3 * SECOND);
    world.pause(world.shard_of(hero.cell()).unwrap(), 20 * SECOND);
    let resumed = world.now() + 20 * SECOND - start;
    world.run(23 * SECOND);
    let beats = Vec::from_iter(
        world[ada]
            .own::<Body>()
            .beats
            .iter()
            .map(|beat| *beat - start),
    );
    assert_eq!(
        beats,
        [SECOND / 2, SECOND * 5 / 2, resumed, resumed + 2 * SECOND]
    );
}

#[test]
fn a_timer_at_a_moment_fires_then_although_its_cell_moved_and_one_that_has_passed_in_the_next_tick()
{
    let (mut world, [ada]) = joined(0);
    let hero = world[ada].entity();
    let start = act(&mut world, hero.cell(), |ctx| {
        ctx.at(ctx.utc() + 2 * SECOND, Beat {});
        ctx.at(Time::default(), Beat {});
        ctx.now()
    });
    world.run(SECOND);
    world.move_all();
    world.run(3 * SECOND);
    let beats = Vec::from_iter(
        world[ada]
            .own::<Body>()
            .beats
            .iter()
            .map(|beat| *beat - start),
    );
    assert_eq!(beats, [SECOND / 20, 2 * SECOND]);
}

#[test]
fn a_path_is_answered_once_although_its_cell_moved_meanwhile() {
    let (mut world, [ada]) = joined(0);
    world.call(ada, Search { x: 4.25 }).unwrap();
    assert_eq!(world[ada].own::<Body>().waypoints, []);
    world.move_all();
    world.run(SECOND);
    assert_eq!(
        world[ada].own::<Body>().waypoints,
        [Vec3::new(4.25, 0.0, 0.25)]
    );
}

#[test]
fn a_change_between_two_ticks_reaches_its_viewers_although_the_cell_moves_at_once() {
    for steps in 0..10 {
        let (mut world, [ada]) = joined(0);
        world.send_from(ada, set("x"));
        world.send_from(ada, go("a", 3.0));
        for _ in 0..steps {
            world.step();
        }
        world.move_all();
        world.run(SECOND);
        let seen = (
            world[ada].own::<Body>().public,
            world[ada].position(world[ada].entity()),
        );
        assert_eq!(
            seen,
            ("public x".to_owned(), Some(Vec3::new(3.0, 1.5, 0.0))),
            "after {steps} steps"
        );
    }
}
