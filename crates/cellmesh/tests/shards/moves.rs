//! Shards and entities that move under traffic.

use cellmesh_client::{Event, Part, Value, named};
use cellmesh_proto::{SECOND, ShardId};

use crate::world::{World, player};

pub(crate) fn go(space: &str, x: f32) -> Value {
    named([("space", space.into()), ("x", x.into())])
}

fn heard(world: &World, client: usize, way: u8) -> Vec<u64> {
    let calls = world.clients[client].calls_named("Heard").filter(|args| args["way"] == way.into());
    calls.map(|args| args["n"].as_u64().unwrap()).collect()
}

#[test]
fn numbered_calls_arrive_once_and_in_order_through_moves_teleports_and_a_faulty_network() {
    const CALLS: u64 = 40;
    let mut teleports = 0;
    for seed in 0..30 {
        let mut world = World::new(seed);
        let clients = [world.join(1), world.join(2)];
        let room = world.clients[0].replica.entities().find(|entity| entity.kind() == "Room").unwrap().id();
        let pet = world.ask(0, "Adopt", named([])).unwrap();
        world.faults = 0.1;
        for n in 1..=CALLS {
            for client in clients {
                let friend = Value::Binary(world.clients[1 - client].entity.to_bytes().to_vec());
                let ways = [("Direct", Value::Nil), ("FromBase", Value::Nil), ("FromCell", Value::Nil)];
                let ways = ways.into_iter().chain([room.into(), pet.clone()].map(|other| ("Via", other)));
                for (way, (call, other)) in ways.enumerate() {
                    let other = if other.is_nil() { friend.clone() } else { other };
                    world.clients[client].call(call, &named([("way", way.into()), ("n", n.into()), ("other", other)]));
                }
                let space = ["a", "b"][world.random.usize(..2)];
                match world.random.u8(..6) {
                    0 => world.clients[client].call("Go", &go(space, 0.0)),
                    1 => world.clients[client].call("Order", &named([("pet", pet.clone()), ("space", space.into())])),
                    _ => 0,
                };
            }
            for _ in 0..20 {
                world.step();
                if world.random.u8(..10) == 0 {
                    let shard = World::shards()[world.random.usize(..4)];
                    world.move_shard(shard);
                }
            }
        }
        world.faults = 0.0;
        world.run(30 * SECOND);
        for (client, way) in clients.into_iter().flat_map(|client| (0..5).map(move |way| (client, way))) {
            assert_eq!(
                heard(&world, client, way),
                Vec::from_iter(1..=CALLS),
                "seed {seed}, client {client}, way {way}"
            );
        }
        assert_eq!((world.copies(player(1)), world.population(), world.logs.clone()), (1, 5, vec![]), "seed {seed}");
        teleports += world.clients[0].events.iter().filter(|event| **event == Event::Reset(Part::Cell)).count() - 1;
    }
    assert!(teleports > 30, "only {teleports} teleports happened");
}

#[test]
fn an_entity_that_goes_there_and_straight_back_keeps_one_copy_and_all_its_ticks() {
    let mut world = World::new(0);
    let (client, started) = (world.join(1), world.now);
    for round in 0..100 {
        let space = ["b", "a"][round % 2];
        world.ask(client, "Go", go(space, 1.0)).unwrap();
        assert_eq!((world.clients[client].replica.space(), world.population()), (Some(space), 2));
    }
    assert!(world.now - started < 20 * SECOND, "fewer than five teleports a second");
    world.run(SECOND);
    assert_eq!((world.copies(player(1)), world.clients[client].body("readies")), (1, &1.into()));
}

#[test]
fn a_client_that_drops_at_any_step_of_a_hand_off_leaves_no_orphan() {
    for (steps, teleporting, gate_dies) in
        (0..30).flat_map(|steps| (0..4).map(move |n| (steps, n & 1 == 1, n & 2 == 2)))
    {
        let mut world = World::new(0);
        let client = if teleporting { world.join(1) } else { world.connect(player(1), "") };
        if teleporting {
            world.clients[client].call("Go", &go("b", 3.0));
        }
        (0..=steps).for_each(|_| world.step());
        world.clients[client].silent = gate_dies;
        world.clients[client].disconnect();
        world.run(70 * SECOND);
        world.save_all();
        world.run(2 * SECOND);
        assert_eq!((world.population(), world.copies(player(1))), (0, 0), "after {steps} steps");

        let client = world.join(1);
        let expected = if teleporting { "b" } else { "a" };
        assert_eq!(world.clients[client].replica.space(), Some(expected), "after {steps} steps");
        assert_eq!((world.clients[client].account("logouts"), world.copies(player(1))), (1, 1));
    }
}

#[test]
fn a_move_changes_nothing_that_a_client_can_see() {
    let play = |moves: bool| {
        let mut world = World::new(0);
        let clients = [world.join(1), world.join(2)];
        for (call, args) in [("StartBeat", named([])), ("Adopt", named([])), ("Set", named([("text", "x".into())]))] {
            world.ask(clients[0], call, args).unwrap();
        }
        for _ in 0..50 {
            world.run(SECOND / 10);
            let snapshots = World::shards().map(|shard| world.snapshot(shard));
            World::shards().into_iter().filter(|_| moves).for_each(|shard| world.move_shard(shard));
            assert!(
                World::shards()
                    .into_iter()
                    .zip(snapshots)
                    .all(|(shard, before)| { world.snapshot(shard).records[1..] == before.records[1..] })
            );
        }
        assert_eq!(world.clients[0].body("beats").as_array().unwrap().len(), 5);
        clients.map(|client| world.clients[client].wire.clone())
    };
    assert!(play(true) == play(false));
}

#[test]
fn a_timer_keeps_its_rhythm_through_a_teleport_and_can_be_cancelled_there() {
    let mut world = World::new(0);
    let client = world.join(1);
    world.ask(client, "StartBeat", named([])).unwrap();
    world.run(SECOND * 3 / 2);
    world.ask(client, "Go", go("b", 0.0)).unwrap();
    world.run(2 * SECOND);
    world.ask(client, "StopBeat", named([])).unwrap();
    world.run(3 * SECOND);
    let beats: Vec<_> =
        world.clients[client].body("beats").as_array().unwrap().iter().filter_map(Value::as_u64).collect();
    assert_eq!(beats, [0, 1000, 2000].map(|millis| beats[0] + millis));
}

#[test]
fn a_path_is_answered_once_although_its_cell_moved_meanwhile() {
    let mut world = World::new(0);
    let client = world.join(1);
    world.ask(client, "Search", named([("x", 4.25.into())])).unwrap();
    assert_eq!(world.clients[client].body("waypoints"), &Value::Array(vec![]));
    world.move_shard(ShardId::of_space("a"));
    world.run(SECOND);
    let goal = named([("x", 4.25f32.into()), ("y", 0f32.into()), ("z", 0.25f32.into())]);
    assert_eq!(world.clients[client].body("waypoints"), &Value::Array(vec![goal]));
}

#[test]
fn a_change_between_two_ticks_reaches_its_viewers_although_the_cell_moves_at_once() {
    for steps in 0..10 {
        let (mut world, cell) = (World::new(0), ShardId::of_space("a"));
        world.join(1);
        world.clients[0].call("Set", &named([("text", "x".into())]));
        world.clients[0].call("Go", &go("a", 3.0));
        (0..steps).for_each(|_| world.step());
        world.step_now(cell);
        world.move_shard(cell);
        world.run(SECOND);
        let seen = (world.clients[0].body("public"), world.clients[0].replica.me().unwrap().position());
        assert_eq!(seen, (&"public x".into(), [3.0, 1.5, 0.0]), "after {steps} steps");
    }
}
