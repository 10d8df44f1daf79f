use cellmesh::{
    prelude::*,
    testing::{ClientId, World},
};
use cellmesh_lobby::{Ranking, Record, calls::JoinQueue};

use crate::{
    computer::Computer,
    fighter::{Controls, Damage, Deploy, Fighter},
    player::PlayFree,
    weapons::Fired,
};

const SECOND: Duration = Duration::from_secs(1);

fn play_free(world: &mut World, name: &str) -> ClientId {
    let client = world.log_in(name);
    world.call(client, PlayFree).unwrap();
    world.run_until(|world| world[client].space().is_some());
    client
}

fn ranked<const N: usize>(mode: &str) -> (World, [ClientId; N]) {
    let mut world = World::new(crate::game());
    let clients = std::array::from_fn(|number| {
        let client = world.log_in(&format!("P{number}"));
        world.call(client, JoinQueue::new(mode.to_owned())).unwrap();
        client
    });
    world.run(SECOND);
    (world, clients)
}

fn fighter(world: &World, client: ClientId) -> Fighter {
    world.get(world[client].entity()).unwrap()
}

/// Walks along the map's edge, which is open all round.
fn walk_to(world: &mut World, client: ClientId, goal: Vec3) {
    let id = world[client].entity();
    let start = world.position(id).unwrap();
    let edge = if start.x < 18.0 { 1.5 } else { 34.5 };
    for waypoint in [
        Vec3::new(edge, 0.0, start.z),
        Vec3::new(edge, 0.0, goal.z),
        goal,
    ] {
        for _ in 0..1000 {
            let offset = waypoint - world.position(id).unwrap();
            let controls = Controls {
                x: offset.x.clamp(-1.0, 1.0),
                z: offset.z.clamp(-1.0, 1.0),
                ..Controls::default()
            };
            world.hold_input(client, Some(controls));
            world.step();
        }
    }
    world.hold_input::<Controls>(client, None);
    assert!(world.position(id).unwrap().distance(goal) < 0.1);
}

fn aim_at(world: &World, client: ClientId, target: Vec3) -> f32 {
    let offset = target - world.position(world[client].entity()).unwrap();
    offset.x.atan2(offset.z)
}

#[test]
fn free_play_has_computers_at_once_and_eight_seats() {
    let mut world = World::new(crate::game());
    let ada = play_free(&mut world, "Ada");
    world.run(2 * SECOND);
    assert_eq!(world.entities::<Computer>().len(), 4);
    assert_eq!(
        (fighter(&world, ada).name, fighter(&world, ada).hp > 0),
        ("Ada".to_owned(), true)
    );

    world.run(120 * SECOND);
    assert!(fighter(&world, ada).deaths >= 2);
    world.run_until(|world| fighter(world, ada).hp == 100);

    let others = Vec::from_iter((0..8).map(|number| play_free(&mut world, &format!("P{number}"))));
    world.run(2 * SECOND);
    let with_ada = others
        .iter()
        .filter(|other| world[**other].space() == world[ada].space());
    assert_eq!(
        (with_ada.count(), world.entities::<Computer>().len()),
        (7, 4)
    );

    for client in others.into_iter().chain([ada]) {
        world.log_out(client);
    }
    world.run_until(|world| world.spaces().is_empty());
    play_free(&mut world, "Ada");
}

#[test]
fn asking_for_free_play_again_moves_nobody() {
    let mut world = World::new(crate::game());
    let ada = world.log_in("Ada");
    let mut positions = Vec::new();
    for _ in 0..150 {
        world.send_from(ada, PlayFree);
        world.step();
        positions.extend(world.position(world[ada].entity()));
    }
    positions.dedup();
    assert!(
        positions.len() == 1 && crate::map::spawn_points().contains(&positions[0]),
        "{positions:?}"
    );
}

#[test]
fn a_shot_at_a_runner_hits_where_it_is_drawn_and_not_where_it_is() {
    let (mut world, [ada, grace]) = ranked("1v1");
    walk_to(&mut world, ada, Vec3::new(10.0, 0.0, 10.5));
    walk_to(&mut world, grace, Vec3::new(25.5, 0.0, 5.5));
    world.set_latency(ada, Duration::from_millis(150), Duration::from_millis(20));
    world.run(2 * SECOND);

    let runner = world[grace].entity();
    for (z, aims_as_drawn) in [(1.0, true), (-1.0, false)] {
        world.hold_input(
            grace,
            Some(Controls {
                z,
                ..Controls::default()
            }),
        );
        world.run(SECOND * 4 / 5);
        let target = if aims_as_drawn {
            world[ada].drawn_position(runner)
        } else {
            world.position(runner)
        };
        let aim = aim_at(&world, ada, target.unwrap());
        world.send_from(
            ada,
            Controls {
                aim,
                rifle: true,
                ..Controls::default()
            },
        );
        world.run(SECOND * 4 / 5);
    }

    let targets = Vec::from_iter(
        world[ada]
            .received::<Fired>()
            .iter()
            .map(|fired| fired.target),
    );
    assert_eq!(
        (targets, fighter(&world, grace).hp),
        (vec![Some(runner), None], 80)
    );
}

#[test]
fn a_shot_at_where_a_fighter_lay_does_not_hit_it_at_its_spawn_point() {
    let (mut world, [ada, grace]) = ranked("1v1");
    let grave = Vec3::new(14.0, 0.0, 10.5);
    walk_to(&mut world, grace, grave);
    walk_to(&mut world, ada, Vec3::new(10.0, 0.0, 13.5));
    world.set_latency(ada, Duration::from_millis(200), Duration::ZERO);

    let victim = world[grace].entity();
    let by = world[ada].entity();
    world.send(victim.cell(), Damage { by, hp: 100 });
    world.run_until(|world| world.position(victim).unwrap().distance(grave) > 1.0);
    let aim = aim_at(&world, ada, grave);
    world.send_from(
        ada,
        Controls {
            aim,
            rifle: true,
            ..Controls::default()
        },
    );
    world.run(SECOND);

    assert_eq!(world[ada].received::<Fired>()[0].target, None);
    assert_eq!(fighter(&world, grace).hp, 100);
}

#[test]
fn a_rocket_hurts_foes_and_spares_the_team() {
    let (mut world, clients) = ranked::<4>("2v2");
    let shooter = clients[0];
    let is_ally =
        |client: &ClientId| fighter(&world, *client).team == fighter(&world, shooter).team;
    let ally = *clients[1..].iter().find(|client| is_ally(client)).unwrap();
    let foe = *clients.iter().find(|client| !is_ally(client)).unwrap();
    walk_to(&mut world, foe, Vec3::new(24.5, 0.0, 18.5));
    walk_to(&mut world, ally, Vec3::new(24.5, 0.0, 13.5));
    walk_to(&mut world, shooter, Vec3::new(24.5, 0.0, 5.5));

    let aim = aim_at(&world, shooter, Vec3::new(24.5, 0.0, 18.5));
    world.send_from(
        shooter,
        Controls {
            aim,
            rocket: true,
            ..Controls::default()
        },
    );
    world.run(2 * SECOND);
    assert_eq!(
        [shooter, ally, foe].map(|client| fighter(&world, client).hp),
        [100, 100, 40]
    );
}

#[test]
fn five_kills_win_a_duel_and_only_the_stage_deploys() {
    let (mut world, [ada, grace]) = ranked("1v1");
    let by = world[ada].entity();
    let victim = world[grace].entity().cell();
    for kills in 1..=4 {
        world.send(victim, Damage { by, hp: 100 });
        world.send(
            victim,
            Deploy {
                position: Vec3::default(),
                team: None,
            },
        );
        world.run(SECOND);
        assert_eq!(
            (fighter(&world, ada).kills, fighter(&world, grace).hp),
            (kills, 0)
        );
        world.run(2 * SECOND);
    }
    world.send(victim, Damage { by, hp: 100 });
    world.run(SECOND);

    assert_eq!(
        [ada, grace].map(|client| world[client].own::<Record>().won),
        [1, 0]
    );
    assert!(world[ada].own::<Ranking>().ratings["1v1"].skill > 1500.0);
    world.call(ada, PlayFree).unwrap();
    world.run(SECOND);
    assert_eq!(world[ada].replica().space(), Some("free play"));
}

#[test]
fn a_player_goes_from_free_play_to_a_match_which_is_a_draw_when_time_is_up() {
    let mut world = World::new(crate::game());
    let clients = ["Ada", "Grace"].map(|name| play_free(&mut world, name));
    for client in clients {
        world
            .call(client, JoinQueue::new("1v1".to_owned()))
            .unwrap();
    }
    world.run(SECOND);
    assert_eq!(
        clients.map(|client| fighter(&world, client).team),
        [Some(0), Some(1)]
    );
    assert_eq!(
        world.call(clients[0], PlayFree).unwrap_err().code(),
        "match_started"
    );

    world.run(Duration::from_mins(3));
    let rating = world[clients[0]].own::<Ranking>().ratings["1v1"];
    assert_eq!((rating.skill, rating.matches), (1500.0, 1));
}

#[test]
fn fighters_who_are_deployed_at_once_get_a_spawn_point_each() {
    for seed in 0..8 {
        let mut world = World::with_seed(crate::game(), seed);
        let clients = ["a", "b", "c", "d"].map(|name| world.log_in(name));
        for client in clients {
            world
                .call(client, JoinQueue::new("2v2".to_owned()))
                .unwrap();
        }
        let has_risen = |world: &World, client: &ClientId| {
            world
                .get::<Fighter>(world[*client].entity())
                .is_some_and(|it| it.hp > 0)
        };
        world.run_until(|world| clients.iter().all(|client| has_risen(world, client)));
        let positions = clients.map(|client| world.position(world[client].entity()).unwrap());
        for (index, position) in positions.iter().enumerate() {
            assert!(!positions[..index].contains(position), "seed {seed}");
        }
    }
}
