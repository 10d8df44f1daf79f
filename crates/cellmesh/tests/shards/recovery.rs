//! Shards that start again from storage.

use cellmesh_client::named;
use cellmesh_proto::{SECOND, ShardId, shard::Stored};
use prost::Message;

use crate::{
    moves::go,
    world::{World, player},
};

#[test]
fn a_crash_of_any_shard_at_any_step_of_a_teleport_neither_loses_nor_doubles_the_entity() {
    let cases = (0..20).flat_map(|steps| World::shards().map(|shard| [(steps, shard, false), (steps, shard, true)]));
    for (steps, shard, saved_late) in cases.flatten() {
        let mut world = World::new(0);
        world.join(1);
        world.ask(0, "Set", named([("text", "x".into())])).unwrap();
        world.save_all();
        world.clients[0].call("Go", &go("b", 0.0));
        (0..steps).for_each(|_| world.step());
        if saved_late {
            world.save(shard);
        }
        world.crash(shard);
        world.run(15 * SECOND);
        let case = format!("{shard} after {steps} steps, saved late: {saved_late}");
        assert_eq!((world.copies(player(1)), world.population()), (1, 2), "{case}");
        world.ask(0, "Go", go("a", 2.0)).unwrap();
        assert_eq!(
            (world.clients[0].body("own"), world.clients[0].replica.space()),
            (&"own x".into(), Some("a")),
            "{case}"
        );
    }
}

#[test]
fn a_player_can_come_back_after_everything_crashed_at_any_step_before_any_save() {
    for steps in 0..30 {
        let mut world = World::new(0);
        world.connect(player(1), "");
        (0..steps).for_each(|_| world.step());
        world.clients[0].silent = true;
        World::shards().into_iter().for_each(|shard| world.crash(shard));
        let again = world.join(1);
        world.run(15 * SECOND);
        world.ask(again, "Go", go("b", 0.0)).unwrap();
        world.run(SECOND);
        assert_eq!((world.copies(player(1)), world.population()), (1, 2), "after {steps} steps");
    }
}

#[test]
fn mail_that_was_under_way_at_a_full_stop_arrives_once_a_week_later() {
    for steps in 0..15 {
        let mut world = World::new(0);
        world.join(1);
        let pet = world.ask(0, "Adopt", named([])).unwrap();
        world.ask(0, "Go", go("b", 0.0)).unwrap();
        world.clients[0].call("Order", &named([("pet", pet), ("space", "b".into())]));
        (0..steps).for_each(|_| world.step());
        world.save_all();
        world.now += 7 * 24 * 3600 * SECOND;
        World::shards().into_iter().for_each(|shard| world.crash(shard));
        world.run(5 * SECOND);
        let pets = world.clients[0].replica.entities().filter(|entity| entity.kind() == "Pet").count();
        assert_eq!((pets, world.population()), (1, 3), "after {steps} steps");
    }
}

#[test]
fn records_that_cannot_be_read_are_refused_with_the_cause() {
    let (mut world, cell) = (World::new(0), ShardId::of_space("a"));
    world.join(1);
    world.ask(0, "Set", named([("text", "x".into())])).unwrap();
    let open = |edit: &dyn Fn(Vec<u8>) -> Vec<u8>| {
        let mut records = world.snapshot(cell);
        let player = records.records.last_mut().unwrap();
        player.data = edit(player.data.to_vec()).into();
        world.library.open(world.seed(cell, 1), records.encode_to_vec().into()).err()
    };
    let replace = |data: Vec<u8>, from: &[u8], to: &[u8]| {
        let at = data.windows(from.len()).position(|window| window == from).unwrap();
        [&data[..at], to, &data[at + from.len()..]].concat()
    };
    assert_eq!(open(&|data| data), None);
    let newer = open(&|data| Stored { format: 2, ..Stored::decode(&data[..]).unwrap() }.encode_to_vec());
    assert_eq!(newer.unwrap(), "a record has format 2, and this version of Cellmesh reads up to 1");
    assert_eq!(open(&|data| replace(data, b"Player", b"Wizard")).unwrap(), "the game has no kind `Wizard`");
    let retyped = open(&|data| replace(data, b"readies\x01", b"readies\xc3"));
    assert_eq!(retyped.unwrap(), "in a Player, `Body.readies`: expected an integer, found a bool");
}
