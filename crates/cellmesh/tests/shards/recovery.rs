//! Shards that start again from storage.

use cellmesh::{prelude::*, testing::World};
use cellmesh_proto::shard::{Record, Records, Seed, Stored};
use prost::Message;

use crate::{game::*, probe::*};

#[test]
fn a_crash_of_any_shard_at_any_step_of_a_teleport_neither_loses_nor_doubles_the_entity() {
    for (steps, which, saved_late) in
        (0..20).flat_map(|steps| (0..6).map(move |n| (steps, n / 2, n % 2 == 1)))
    {
        let (mut world, [ada]) = joined(0);
        let hero = world[ada].entity();
        let shard = world
            .shard_of([hero.base(), hero.cell(), SpaceId::named("b").cell()][which])
            .unwrap();
        world.set_automatic_saves(false);
        world.call(ada, set("x")).unwrap();
        world.save_all();
        world.send_from(ada, go("b", 0.0));
        for _ in 0..steps {
            world.step();
        }
        if saved_late {
            world.save(shard);
        }
        world.crash(shard);
        world.run(15 * SECOND);
        let case = format!("{shard:?} after {steps} steps, saved late: {saved_late}");
        assert_eq!((copies(&world, hero), population(&world)), (1, 2), "{case}");
        world.call(ada, go("a", 2.0)).unwrap();
        assert_eq!(
            (&*world[ada].own::<Body>().own, world[ada].replica().space()),
            ("own x", Some("a")),
            "{case}"
        );
    }
}

#[test]
fn a_player_can_come_back_after_everything_crashed_at_any_step_before_any_save() {
    for steps in 0..30 {
        let mut world = World::new(game());
        world.set_automatic_saves(false);
        let first = world.connect("ada", "");
        for _ in 0..steps {
            world.step();
        }
        world.set_stalled(first, true);
        for shard in world.shards() {
            world.crash(shard);
        }
        let again = world.log_in("ada");
        world.run(15 * SECOND);
        world.call(again, go("b", 0.0)).unwrap();
        world.run(SECOND);
        assert_eq!(
            (copies(&world, world[again].entity()), population(&world)),
            (1, 2),
            "after {steps} steps"
        );
    }
}

#[test]
fn mail_that_was_under_way_at_a_full_stop_arrives_once_a_week_later() {
    for steps in 0..15 {
        let (mut world, [ada]) = joined(0);
        let pet = world.call(ada, Adopt {}).unwrap();
        world.call(ada, go("b", 0.0)).unwrap();
        world.send_from(
            ada,
            Order {
                pet,
                space: "b".to_owned(),
            },
        );
        for _ in 0..steps {
            world.step();
        }
        world.restart(game(), 7 * 24 * 3600 * SECOND);
        world.run(5 * SECOND);
        assert_eq!(
            (world[ada].sees(pet), population(&world)),
            (true, 3),
            "after {steps} steps"
        );
    }
}

#[test]
fn timers_that_were_pending_at_a_crash_fire_afterwards() {
    let (mut world, [ada]) = joined(0);
    world.call(ada, StartBeat {}).unwrap();
    world.save_all();
    world.crash(world.shard_of(world[ada].entity().cell()).unwrap());
    world.run(3 * SECOND + SECOND / 2);
    assert_eq!(world[ada].own::<Body>().beats.len(), 3);
}

#[test]
fn records_that_cannot_be_read_are_refused_with_the_cause() {
    let (mut world, [ada]) = joined(0);
    world.call(ada, set("x")).unwrap();
    let snapshot = world.snapshot(world.shard_of(world[ada].entity().cell()).unwrap());
    let open = |edit: &dyn Fn(Vec<u8>) -> Vec<u8>| {
        let mut records = Records::decode(&snapshot[..]).unwrap();
        let is_player = |record: &&mut Record| record.address.unwrap().id().has_base();
        let player = records.records.iter_mut().find(is_player).unwrap();
        player.data = edit(player.data.to_vec()).into();
        let seed = Seed {
            shard: cellmesh_proto::ShardId::of_space("a").0,
            generation: 1,
            base_shards: 4,
            ..Seed::default()
        };
        cellmesh::__private::link(game(), "1")
            .unwrap()
            .open(seed.encode_to_vec().into(), records.encode_to_vec().into())
            .err()
    };
    let replace = |data: Vec<u8>, from: &[u8], to: &[u8]| {
        let at = data
            .windows(from.len())
            .position(|window| window == from)
            .unwrap();
        [&data[..at], to, &data[at + from.len()..]].concat()
    };
    assert_eq!(open(&|data| data), None);
    let newer = open(&|data| {
        Stored {
            format: 2,
            ..Stored::decode(&data[..]).unwrap()
        }
        .encode_to_vec()
    });
    assert_eq!(
        newer.unwrap(),
        "a record has format 2, and this version of Cellmesh reads up to 1"
    );
    let retyped = open(&|data| replace(data, b"readies\x01", b"readies\xc3"));
    assert_eq!(
        retyped.unwrap(),
        "in a Player, `Body.readies`: expected an integer, found a bool"
    );
}

#[test]
fn shards_in_which_nothing_happens_need_no_save() {
    let game = Game::new::<Idler>("idle")
        .space(Space::new::<Room>("a"))
        .space(Space::new::<Room>("b"));
    let mut world = World::new(game);
    let ada = world.log_in("ada");
    let last_change = |world: &World, part: Mailbox| {
        let records = Records::decode(&world.snapshot(world.shard_of(part).unwrap())[..]).unwrap();
        Stored::decode(&records.records[0].data[..])
            .unwrap()
            .changed_version
    };
    let parts = [
        world[ada].entity().base(),
        world[ada].entity().cell(),
        SpaceId::named("b").cell(),
    ];
    world.run(100 * SECOND);
    let before = parts.map(|part| last_change(&world, part));
    world.run(30 * SECOND);
    assert_eq!(parts.map(|part| last_change(&world, part)), before);
    world.call(ada, set("x")).unwrap();
    assert!(last_change(&world, parts[1]) > before[1]);
}
