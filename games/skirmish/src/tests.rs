//! Skirmish, played through the engine's test harness.

use cellmesh::{
    prelude::*,
    testing::{ClientId, World},
};
use cellmesh_lobby::{
    Lobby, Record, Roster,
    calls::{
        AddComputer, ChooseTeam, CreateRoom, JoinRoom, LeaveRoom, QuickMatch, SetComputerTeam,
        SetReady, StartMatch,
    },
};

use crate::{
    battlefield::{Battle, Battlefield, Core},
    body::{Body, Hit},
    commander::{Commander, Order, PlaceBlocker, Recruit, Surrender, WithdrawSurrender},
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

/// A component of the battlefield, as a client sees it.
fn seen<C: Component>(world: &World, client: ClientId) -> C {
    world[client]
        .get(world.entities::<Battlefield>()[0])
        .unwrap()
}

fn result(world: &mut World, client: ClientId) -> (bool, Vec<String>) {
    let result = world.wait_for(|world| world[client].own::<Record>().last);
    (result.won, result.winners)
}

#[test]
fn two_friends_choose_sides_with_a_computer_each() {
    let mut world = World::new(crate::game());
    let [ada, bob] = ["Ada", "Bob"].map(|name| world.log_in(name));
    world.call(ada, CreateRoom::new("Ours".into(), 4)).unwrap();
    let room = world.wait_for(|world| world[ada].own::<Lobby>().room).id;
    world.call(bob, JoinRoom::new(room)).unwrap();
    world.call(bob, SetReady::new(true)).unwrap();
    let teams = |world: &mut World| {
        world.run(SECOND);
        let members = world[bob].own::<Lobby>().room.unwrap().members;
        Vec::from_iter(members.iter().map(|member| member.team.unwrap()))
    };
    assert_eq!(teams(&mut world), [0, 1]);
    for _ in 0..2 {
        world.call(ada, AddComputer::new()).unwrap();
    }
    assert_eq!(teams(&mut world), [0, 0, 1, 1]);

    for (client, call, refusal) in [
        (bob, SetComputerTeam::new(0, 0), "not_the_host"),
        (ada, SetComputerTeam::new(2, 0), "no_computer"),
        (ada, SetComputerTeam::new(0, 2), "no_such_team"),
        (ada, SetComputerTeam::new(0, 0), ""),
        (ada, SetComputerTeam::new(1, 0), ""),
    ] {
        assert_eq!(code(world.call(client, call)), refusal);
    }
    assert_eq!(code(world.call(ada, StartMatch::new())), "empty_team");
    world.call(bob, ChooseTeam::new(1)).unwrap();
    world.call(ada, SetComputerTeam::new(0, 1)).unwrap();
    assert_eq!(teams(&mut world), [0, 1, 1, 0]);

    world.call(ada, StartMatch::new()).unwrap();
    world.run(SECOND);
    assert_eq!(
        [ada, bob].map(|it| world[it].own::<Commander>().side),
        [Some(0), Some(1)]
    );
    world.call(bob, Surrender).unwrap();
    assert_eq!(
        result(&mut world, ada),
        (true, vec!["Ada".into(), "Computer 2".into()])
    );
}

#[test]
fn three_computers_on_one_side_all_recruit_and_a_quick_match_has_no_choice() {
    let mut world = World::new(crate::game());
    let [ada, bob] = ["Ada", "Bob"].map(|name| world.log_in(name));
    world.call(bob, QuickMatch::new(4)).unwrap();
    assert_eq!(
        code(world.call(bob, ChooseTeam::new(1))),
        "no_choice_of_team"
    );

    world.call(ada, CreateRoom::new("Alone".into(), 4)).unwrap();
    for computer in 0..3 {
        world.call(ada, AddComputer::new()).unwrap();
        world.call(ada, SetComputerTeam::new(computer, 1)).unwrap();
    }
    world.call(ada, StartMatch::new()).unwrap();
    world.run(3 * SECOND);
    assert_eq!(seen::<Battle>(&world, ada).sides, [0, 1, 1, 1]);
    let units = world.entities::<Unit>();
    for seat in 1..=3 {
        assert!(
            units
                .iter()
                .any(|unit| world.get::<Troop>(*unit).unwrap().seat == seat)
        );
    }
}

#[test]
fn a_dropped_player_is_marked_and_forfeits_when_the_window_ends() {
    let (mut world, [ada, bob]) = battle(0);
    let is_marked = |world: &World| seen::<Roster>(world, ada).seats[1].dropped_at.is_some();
    world.disconnect(bob);
    world.run(SECOND);
    assert!(is_marked(&world));
    world.resume(bob);
    world.run(SECOND);
    assert!(!is_marked(&world));

    world.disconnect(bob);
    world.run(58 * SECOND);
    assert!(is_marked(&world) && seen::<Battle>(&world, ada).winner.is_none());
    world.run(4 * SECOND);
    assert_eq!(seen::<Battle>(&world, ada).winner, Some(0));
    assert_eq!(result(&mut world, ada), (true, vec!["P0".into()]));
}

#[test]
fn nobody_wins_when_all_are_dropped_within_seconds() {
    let (mut world, [ada, bob]) = battle(0);
    world.disconnect(ada);
    world.run(10 * SECOND);
    world.disconnect(bob);
    world.run_until(|world| world.spaces().is_empty());
    let bob = world.log_in("P1");
    assert_eq!(result(&mut world, bob), (false, vec![]));
}

#[test]
fn all_see_a_vote_which_outlasts_a_new_login_and_can_be_withdrawn() {
    let (mut world, [ada, ally, foe, _]) = battle(0);
    world.call(ada, Surrender).unwrap();
    world.disconnect(ada);
    let ada = world.log_in("P0");
    world.run(SECOND);
    for client in [ada, ally, foe] {
        assert_eq!(seen::<Battle>(&world, client).votes, [0]);
    }

    world.call(ada, WithdrawSurrender).unwrap();
    world.call(ally, Surrender).unwrap();
    world.run(2 * SECOND);
    let battle = seen::<Battle>(&world, foe);
    assert_eq!((battle.votes, battle.winner), (vec![1], None));
    world.call(ada, Surrender).unwrap();
    assert_eq!(code(world.call(ada, WithdrawSurrender)), "match_over");
    assert!(result(&mut world, foe).0);
}

#[test]
fn a_dropped_ally_blocks_a_vote_only_for_as_long_as_a_reload_takes() {
    let (mut world, [ada, ally, foe, _]) = battle(0);
    world.call(ada, Surrender).unwrap();
    world.disconnect(ally);
    world.run(4 * SECOND);
    assert_eq!(seen::<Battle>(&world, ada).winner, None);
    world.run(3 * SECOND);
    assert_eq!(seen::<Battle>(&world, ada).winner, Some(1));
    assert!(result(&mut world, foe).0);
}

#[test]
fn a_player_who_has_forfeited_does_not_win_with_its_side() {
    let (mut world, [ada, ally, foe, other_foe]) = battle(0);
    world.log_out(ally);
    for client in [foe, other_foe] {
        world.call(client, Surrender).unwrap();
    }
    assert_eq!(result(&mut world, ada), (true, vec!["P0".into()]));
}

#[test]
fn full_armies_that_are_sent_through_each_other_never_overlap() {
    for seed in 0..3 {
        let (mut world, players) = battle::<4>(seed);
        let mut armies = [const { Vec::new() }; 4];
        for second in 0..60 {
            for (seat, player) in players.into_iter().enumerate() {
                let class = "Soldier".to_owned();
                armies[seat].extend(world.call(player, Recruit { class }).ok());
                // Allies trade places along their own edge of the field, and never meet the foe.
                let x = if seat < 2 {
                    3.0 + seed as f32
                } else {
                    45.0 - seed as f32
                };
                let z = [2.0, 30.0][(second / 15 + seat) % 2];
                let units = armies[seat].clone();
                let command = Command::Move(at(x, z));
                world.call(player, Order { units, command }).unwrap();
            }
            for _ in 0..10 {
                world.run(SECOND / 10);
                assert_no_overlap(&world);
            }
        }
    }
}

#[test]
fn recruits_appear_clear_of_units_that_walk_through_their_camp() {
    for seed in 0..5 {
        let (mut world, players) = battle::<4>(seed);
        let mut random = fastrand::Rng::with_seed(seed);
        let mut armies = [const { Vec::new() }; 4];
        for _ in 0..400 {
            for (seat, player) in players.into_iter().enumerate() {
                if random.u8(..10) == 0 {
                    let class = random
                        .choice(["Soldier", "Archer", "Knight"])
                        .unwrap()
                        .to_owned();
                    world.send_from(player, Recruit { class });
                }
                if random.u8(..10) == 0 {
                    let is_own = |unit: &EntityId| {
                        usize::from(world.get::<Troop>(*unit).unwrap().seat) == seat
                    };
                    armies[seat] = world
                        .entities::<Unit>()
                        .into_iter()
                        .filter(is_own)
                        .collect();
                    let camp = field::CORES[seat / 2] + at(if seat < 2 { 4.0 } else { -4.0 }, 0.0);
                    let goal = camp + at(4.0 * random.f32() - 2.0, 12.0 * random.f32() - 6.0);
                    let units = armies[seat].clone();
                    world.send_from(
                        player,
                        Order {
                            units,
                            command: Command::Move(goal),
                        },
                    );
                }
            }
            world.run(SECOND / 20);
            assert_no_overlap(&world);
        }
    }
}
