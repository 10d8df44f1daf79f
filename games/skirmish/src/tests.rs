//! Skirmish, played through the engine's test harness.

use cellmesh::{
    prelude::*,
    testing::{ClientId, World},
};
use cellmesh_lobby::{
    Record,
    calls::{AddComputer, LeaveRoom, QuickMatch},
};

use crate::{
    battlefield::Core,
    body::{Body, Hit},
    commander::{Commander, Order, PlaceBlocker, Recruit, Surrender},
    field,
    pilot::{GiveConnection, Volunteer},
    route::Route,
    unit::{Command, Troop, Unit},
};

const SECOND: Duration = Duration::from_secs(1);

/// A match of two or four seats. A lone player gets a computer as the opponent.
fn battle<const N: usize>(seed: u64) -> (World, [ClientId; N]) {
    let mut world = World::with_seed(crate::game(), seed);
    let clients = std::array::from_fn(|number| world.log_in(&format!("P{number}")));
    for client in clients {
        world
            .call(client, QuickMatch::new(N.max(2) as u32))
            .unwrap();
    }
    if N == 1 {
        world.call(clients[0], AddComputer::new()).unwrap();
    }
    world.run_until(|world| {
        clients
            .iter()
            .all(|client| world[*client].space().is_some())
    });
    (world, clients)
}

fn code<T>(result: Result<T, Refusal>) -> String {
    result
        .err()
        .map(|refusal| refusal.code().to_owned())
        .unwrap_or_default()
}

fn at(x: f32, z: f32) -> Vec3 {
    Vec3::new(x, 0.0, z)
}

fn order(world: &mut World, client: ClientId, unit: EntityId, command: Command) -> String {
    code(world.call(
        client,
        Order {
            units: vec![unit],
            command,
        },
    ))
}

fn walk(world: &mut World, client: ClientId, unit: EntityId, goal: Vec3) {
    assert_eq!(order(world, client, unit, Command::Move(goal)), "");
    world.run_until(|world| world.get::<Troop>(unit).unwrap().command == Command::Guard);
    assert!(world.position(unit).unwrap().distance(goal) < 1.0);
}

fn assert_no_overlap(world: &World) {
    let ids = [world.entities::<Unit>(), world.entities::<Core>()].concat();
    let bodies = Vec::from_iter(ids.iter().map(|id| {
        (
            world.position(*id).unwrap(),
            world.get::<Body>(*id).unwrap().radius,
        )
    }));
    for (index, (a, radius)) in bodies.iter().enumerate() {
        assert_eq!(
            field::rows()[a.z as usize].as_bytes()[a.x as usize],
            b'.',
            "{a:?} is in a wall"
        );
        assert!(
            bodies[..index]
                .iter()
                .all(|(b, other)| a.distance(*b) >= radius + other),
            "{a:?} overlaps"
        );
    }
}

#[test]
fn four_armies_fight_without_overlapping_through_moves_until_a_core_falls() {
    let (mut world, players) = battle::<4>(1);
    for (seat, player) in players.into_iter().enumerate() {
        let classes = ["Soldier", "Archer", "Knight"]
            .map(String::from)
            .into_iter()
            .cycle()
            .take(6);
        let units =
            Vec::from_iter(classes.map(|class| world.call(player, Recruit { class }).unwrap()));
        let goal = field::CORES[1 - seat / 2];
        let command = if seat == 3 {
            Command::Move(at(40.0, 3.0))
        } else {
            Command::Advance(goal)
        };
        world.call(player, Order { units, command }).unwrap();
    }
    assert_eq!(
        code(world.call(
            players[3],
            Recruit {
                class: "Knight".into()
            }
        )),
        "no_supply"
    );
    assert_eq!(
        code(world.call(
            players[3],
            Recruit {
                class: "Dragon".into()
            }
        )),
        "no_such_class"
    );
    for tick in 0.. {
        assert!(tick < 90 * 20, "the match does not end");
        world.run(SECOND / 20);
        assert_no_overlap(&world);
        if tick % 30 == 0 {
            world.move_all();
        } else if world.spaces().is_empty() {
            break;
        }
    }
    let results = players.map(|player| {
        (
            world[player].own::<Record>().played,
            world[player].own::<Record>().won,
            world[player].space(),
        )
    });
    assert_eq!(
        results,
        [(1, 1, None), (1, 1, None), (1, 0, None), (1, 0, None)]
    );
}

#[test]
fn a_unit_that_is_stuck_behind_blockers_gets_a_detour() {
    let (mut world, [ada]) = battle(0);
    let unit = world
        .call(
            ada,
            Recruit {
                class: "Knight".into(),
            },
        )
        .unwrap();
    walk(&mut world, ada, unit, at(8.9, 24.5));
    walk(&mut world, ada, unit, at(14.5, 27.0));
    // A pocket that opens towards the unit.
    let pocket = (25..=28).map(|z| (17.5, z as f32 + 0.5)).chain([
        (16.5, 25.5),
        (15.5, 25.5),
        (16.5, 28.5),
        (15.5, 28.5),
    ]);
    for (x, z) in pocket {
        world.call(ada, PlaceBlocker { x, z }).unwrap();
    }
    let detours = world[ada].get::<Route>(unit).unwrap().detours;
    walk(&mut world, ada, unit, at(20.5, 27.0));
    assert!(world[ada].get::<Route>(unit).unwrap().detours > detours);

    let blockers = |world: &World| {
        world[ada]
            .replica()
            .entities()
            .filter(|it| it.kind() == "Blocker")
            .count()
    };
    assert_eq!(
        [(17.5, 25.5), (0.5, 0.5)].map(|(x, z)| code(world.call(ada, PlaceBlocker { x, z }))),
        ["", "no_room"]
    );
    assert_eq!(blockers(&world), 7);
}

#[test]
fn the_fog_keeps_a_foe_off_the_wire_and_ranges_decide_the_fight() {
    let (mut world, [ada, grace]) = battle(0);
    let archer = world
        .call(
            ada,
            Recruit {
                class: "Archer".into(),
            },
        )
        .unwrap();
    let knight = world
        .call(
            grace,
            Recruit {
                class: "Knight".into(),
            },
        )
        .unwrap();
    walk(&mut world, ada, archer, at(18.0, 4.0));
    walk(&mut world, grace, knight, at(26.6, 4.0));
    assert_eq!(order(&mut world, ada, archer, Command::Attack(knight)), "");
    world.run(SECOND);
    let id = cellmesh::testing::replica::EntityId::from(knight).0;
    assert!(
        !world[ada].wire().windows(16).any(|bytes| bytes == id)
            && world.position(archer).unwrap().x < 18.5
    );
    assert_eq!(
        (
            order(&mut world, ada, knight, Command::Guard),
            code(world.call(ada, PlaceBlocker { x: 9.0, z: 9.0 }))
        ),
        ("not_yours".to_owned(), "not_alone".to_owned())
    );

    // Move the knight into the archer's chase range, but not into its attack range.
    let here = world.position(archer).unwrap();
    assert_eq!(
        order(
            &mut world,
            grace,
            knight,
            Command::Move(here + at(7.4, 0.0))
        ),
        ""
    );
    world.run_until(|world| world.get::<Troop>(archer).unwrap().victim == Some(knight));
    let gap = world
        .position(archer)
        .unwrap()
        .distance(world.position(knight).unwrap())
        - 0.82;
    assert!((4.0..=5.0).contains(&gap), "it shoots from {gap} m");
    assert!(world[ada].get::<Body>(knight).is_some() && world[ada].get::<Route>(knight).is_none());
}

#[test]
fn only_its_owner_gives_a_unit_a_connection_which_orders_that_unit_alone() {
    let (mut world, [ada, grace]) = battle(0);
    let [unit, other] = [(); 2].map(|()| {
        world
            .call(
                ada,
                Recruit {
                    class: "Soldier".into(),
                },
            )
            .unwrap()
    });
    let link = world.log_in("link");
    let pilot = world[link].account();
    assert_eq!(
        code(world.call(ada, GiveConnection { unit, pilot })),
        "no_pilot"
    );
    world
        .call(
            link,
            Volunteer {
                owner: world[grace].account(),
            },
        )
        .unwrap();
    assert_eq!(
        code(world.call(grace, GiveConnection { unit, pilot })),
        "not_yours"
    );
    world
        .call(
            link,
            Volunteer {
                owner: world[ada].account(),
            },
        )
        .unwrap();
    world.call(ada, GiveConnection { unit, pilot }).unwrap();
    world.run(SECOND);
    assert_eq!(world[link].own::<Commander>().unit, Some(unit));
    walk(&mut world, link, unit, at(5.0, 5.0));
    assert_eq!(order(&mut world, link, other, Command::Guard), "not_yours");
    assert_eq!(
        code(world.call(link, GiveConnection { unit, pilot })),
        "not_yours"
    );
    assert_eq!(
        code(world.call(
            link,
            Recruit {
                class: "Soldier".into()
            }
        )),
        "no_seat"
    );

    world.ask(unit.cell(), Hit { damage: 1000 }).unwrap();
    world.run_until(|world| world[link].space().is_none());
    world
        .call(ada, GiveConnection { unit: other, pilot })
        .unwrap();
    let second = world.log_in("second");
    world
        .call(
            second,
            Volunteer {
                owner: world[grace].account(),
            },
        )
        .unwrap();
    let knight = world
        .call(
            grace,
            Recruit {
                class: "Knight".into(),
            },
        )
        .unwrap();
    world
        .call(
            grace,
            GiveConnection {
                unit: knight,
                pilot: world[second].account(),
            },
        )
        .unwrap();
    world.run_until(|world| world.get::<Troop>(knight).unwrap().pilot.is_some());
    world.log_out(second);
    world.run_until(|world| world.get::<Troop>(knight).unwrap().pilot.is_none());
    world.call(grace, Surrender).unwrap();
    world.run_until(|world| world.spaces().is_empty());
    assert_eq!(
        [ada, link].map(|client| (world[client].own::<Record>().won, world[client].space())),
        [(1, None), (0, None)]
    );
}

#[test]
fn the_computer_beats_a_player_who_does_nothing() {
    for seed in 0..3 {
        let (mut world, [ada]) = battle(seed);
        let result = world.wait_for(|world| world[ada].own::<Record>().last);
        assert_eq!(
            (result.won, result.winners),
            (false, vec!["Computer 1".to_owned()])
        );
    }
}

#[test]
fn a_side_loses_when_each_of_its_players_has_surrendered_or_left() {
    let (mut world, [ada, ally, foe, _]) = battle(0);
    world.call(ada, Surrender).unwrap();
    world.run(5 * SECOND);
    assert_eq!(world.spaces().len(), 1);
    world.call(ally, LeaveRoom::new()).unwrap();
    assert!(world.wait_for(|world| world[foe].own::<Record>().last).won);
}
