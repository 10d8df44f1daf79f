//! Keep, played through the engine's test harness.

use cellmesh::{
    prelude::*,
    testing::{ClientId, World},
};
use cellmesh_crowd::Agent;

use crate::{
    building::{Chest, Design, Wall},
    settler::{Build, Demolish, Fetch, Stash, ToggleGate, WalkTo},
    wood::Stock,
};

const TICK: Duration = Duration::from_millis(50);
const GARDEN: Vec3 = Vec3::new(16.0, 0.0, 40.0);

struct Player {
    client: ClientId,
    id: EntityId,
}

fn join(world: &mut World, name: &str) -> Player {
    let client = world.log_in(name);
    world.run_until(|world| world[client].space().is_some());
    let id = world[client].entity();
    Player { client, id }
}

/// Each position on the way.
fn walk(world: &mut World, player: &Player, to: Vec3) -> Vec<Vec3> {
    world.call(player.client, WalkTo { to }).unwrap();
    let mut way = Vec::new();
    while world
        .get::<Agent>(player.id)
        .is_none_or(|agent| agent.goal().is_some())
    {
        world.run(TICK);
        way.extend(world.position(player.id));
        assert!(way.len() < 1200, "the settler is stuck at {:?}", way.last());
    }
    way
}

fn arrives(world: &mut World, player: &Player, to: Vec3) -> bool {
    walk(world, player, to);
    world.position(player.id).unwrap().distance(to) < 1.0
}

fn build(world: &mut World, player: &Player, design: Design, at: Vec3) -> Result<EntityId, String> {
    let built = world.call(player.client, Build { design, at });
    built.map_err(|refusal| refusal.code().to_owned())
}

fn wood(world: &World, holder: EntityId) -> u32 {
    world.get::<Stock>(holder).unwrap().wood
}

#[test]
fn a_settler_takes_the_stairs_the_bridge_the_ladder_and_the_jump() {
    let mut world = World::new(crate::game());
    let ada = join(&mut world, "ada");
    let passes = |way: &[Vec3], x, y, z| way.iter().any(|at| at.distance(Vec3::new(x, y, z)) < 1.5);

    assert!(passes(
        &walk(&mut world, &ada, Vec3::new(6.0, 3.0, 6.0)),
        7.5,
        1.5,
        13.0
    ));
    assert!(passes(
        &walk(&mut world, &ada, Vec3::new(24.0, 0.0, 14.0)),
        24.0,
        1.5,
        9.4
    ));
    assert!(passes(
        &walk(&mut world, &ada, Vec3::new(39.0, 0.0, 18.0)),
        39.0,
        0.0,
        18.0
    ));
    let way = walk(&mut world, &ada, Vec3::new(39.0, 3.0, 18.0));
    assert!(passes(&way, 39.0, 1.5, 38.0) && passes(&way, 39.0, 3.0, 18.0));
    assert!(way.array_windows().all(|[a, b]| a.distance(*b) < 0.4));
}

#[test]
fn the_gate_and_walls_shut_the_garden_through_a_move_and_a_restart() {
    let mut world = World::new(crate::game());
    let ada = join(&mut world, "ada");
    world.call(ada.client, ToggleGate).unwrap();
    world.run(TICK);
    world.move_all();
    world.restart(crate::game(), Duration::from_secs(60));
    let ada = join(&mut world, "ada");
    assert!(!arrives(&mut world, &ada, GARDEN));

    world.call(ada.client, ToggleGate).unwrap();
    walk(&mut world, &ada, Vec3::new(11.0, 0.0, 24.0));
    let ring = [
        (8, 27),
        (8, 26),
        (9, 26),
        (10, 26),
        (11, 26),
        (12, 26),
        (13, 26),
        (13, 27),
    ];
    let walls = ring.map(|(x, z)| {
        build(
            &mut world,
            &ada,
            Design::Wall,
            Vec3::new(x as f32, 0.0, z as f32),
        )
        .unwrap()
    });
    world.move_all();
    assert!(!arrives(&mut world, &ada, GARDEN));

    walk(&mut world, &ada, Vec3::new(11.0, 0.0, 24.0));
    for building in [walls[3], walls[4]] {
        world.call(ada.client, Demolish { building }).unwrap();
    }
    assert!(arrives(&mut world, &ada, GARDEN));
}

#[test]
fn a_tile_is_built_on_once_on_each_floor_and_a_refused_builder_keeps_the_wood() {
    let mut world = World::new(crate::game());
    let ada = join(&mut world, "ada");
    walk(&mut world, &ada, Vec3::new(35.0, 0.0, 18.0));
    let [below, above] = [0.0, 3.0].map(|y| Vec3::new(38.5, y, 18.5));
    build(&mut world, &ada, Design::Wall, below).unwrap();
    build(&mut world, &ada, Design::Wall, above).unwrap();

    let beside = |point: Vec3| point - Vec3::new(1.0, 0.0, 0.0);
    assert_eq!(
        build(&mut world, &ada, Design::Chest, beside(below)),
        Err("tile_taken".to_owned())
    );
    assert_eq!(
        build(&mut world, &ada, Design::Wall, Vec3::new(41.5, 3.0, 18.5)),
        Err("no_ground".to_owned())
    );
    let over_the_edge = Vec3::new(40.5, 3.0, 18.5);
    assert_eq!(
        build(&mut world, &ada, Design::Chest, over_the_edge),
        Err("no_ground".to_owned())
    );
    assert_eq!(
        (
            world.entities::<Wall>().len(),
            world.entities::<Chest>().len()
        ),
        (2, 0)
    );
    assert_eq!(wood(&world, ada.id), 46);
}

#[test]
fn wood_goes_to_a_chest_and_back_and_what_does_not_fit_returns() {
    let mut world = World::new(crate::game());
    let [ada, grace] = ["ada", "grace"].map(|name| join(&mut world, name));
    let chest = build(&mut world, &ada, Design::Chest, Vec3::new(24.0, 0.0, 22.0)).unwrap();
    let code = |result: Result<(), Refusal>| result.unwrap_err().code().to_owned();

    world.call(ada.client, Stash { chest, wood: 15 }).unwrap();
    assert_eq!(
        code(world.call(grace.client, Fetch { chest, wood: 1 })),
        "no_room"
    );
    assert_eq!(
        code(world.call(grace.client, Stash { chest, wood: 40 })),
        "no_room"
    );
    assert_eq!(
        code(world.call(ada.client, Fetch { chest, wood: 16 })),
        "too_little"
    );
    assert_eq!(
        code(world.call(ada.client, Demolish { building: chest })),
        "not_empty"
    );
    assert_eq!(
        [ada.id, grace.id, chest].map(|id| wood(&world, id)),
        [30, 50, 15]
    );

    world.call(ada.client, Fetch { chest, wood: 15 }).unwrap();
    assert_eq!(
        code(world.call(grace.client, Demolish { building: chest })),
        "not_yours"
    );
    world
        .call(ada.client, Demolish { building: chest })
        .unwrap();
    assert_eq!(wood(&world, ada.id), 45);
}
