//! Calls that go wrong.

use cellmesh_client::{Value, named};
use cellmesh_proto::SECOND;

use crate::{
    moves::go,
    world::{World, player},
};

fn refusal(world: &mut World, call: &str, args: Value) -> String {
    let refusal = world.ask(0, call, args).unwrap_err();
    format!("{}: {}", refusal.code, refusal.reason)
}

#[test]
fn a_bad_call_is_refused_with_its_cause() {
    let mut world = World::new(0);
    world.join(1);
    let wrong_type = "bad_arguments: Go: `space`: expected a string, found an integer";
    assert_eq!(refusal(&mut world, "Go", named([("space", 1.into())])), wrong_type);
    assert_eq!(
        refusal(&mut world, "Go", go("a", f32::NAN)),
        "bad_arguments: Go: `x`: NaN is not a finite number in range"
    );
    assert_eq!(refusal(&mut world, "Go", go("c", 0.0)), "no_such_space: There is no space named `c`.");
    assert_eq!(world.ask(0, "Earn", named([("gold", 2.into())])), Ok(2.into()));
}

#[test]
fn a_client_reaches_neither_server_calls_nor_hooks() {
    let mut world = World::new(0);
    world.join(1);
    for call in ["Beat", "Ready", "Nonsense"] {
        assert_eq!(
            refusal(&mut world, call, named([])),
            format!("unknown_call: there is no exposed call `{call}` here")
        );
    }
    assert_eq!(world.clients[0].body("readies"), &1.into());
}

#[test]
fn a_call_to_a_cell_part_in_no_space_is_refused() {
    let mut world = World::new(0);
    world.connect(player(1), "lobby");
    world.run(SECOND);
    assert_eq!(refusal(&mut world, "Go", go("a", 0.0)), "not_in_a_space: Go: the entity is in no space");
}

#[test]
fn a_panic_undoes_its_handler_and_nothing_else() {
    let mut world = World::new(0);
    world.join(1);
    world.clients[0].call("Set", &named([("text", "kept".into())]));
    assert_eq!(refusal(&mut world, "BlowUp", named([])), "internal_error: BlowUp failed on the server");
    world.run(SECOND);
    let client = &world.clients[0];
    assert_eq!((client.body("public"), client.replica.me().unwrap().position()), (&"public kept".into(), [0.0; 3]));
    assert_eq!(client.calls_named("Heard").count(), 0);
    assert_eq!(world.logs, ["`blow_up` panicked and was undone: boom"]);
}

#[test]
fn an_entity_that_calls_itself_for_ever_does_not_stop_the_tick() {
    let mut world = World::new(0);
    world.join(1);
    world.ask(0, "StartSpin", named([])).unwrap();
    let tick = world.clients[0].replica.tick();
    world.run(SECOND / 10);
    assert_eq!(world.clients[0].replica.tick(), tick + 2);
    assert!(world.clients[0].body("spins").as_u64().unwrap() > 100_000);
}

#[test]
fn mail_to_an_entity_that_is_gone_or_never_was_is_dropped_and_leaves_nothing_behind() {
    let mut world = World::new(0);
    world.join(1);
    let pet = world.ask(0, "Adopt", named([])).unwrap();
    for space in ["b", ""] {
        world.ask(0, "Order", named([("pet", pet.clone()), ("space", space.into())])).unwrap();
        world.run(SECOND);
    }
    for other in [pet, Value::Binary(vec![0x55; 16]), Value::Binary(vec![0xaa; 16])] {
        world.ask(0, "Via", named([("other", other)])).unwrap();
    }
    world.clients[0].disconnect();
    world.run(100 * SECOND);
    world.save_all();
    world.run(2 * SECOND);
    assert_eq!((world.clients[0].calls_named("Heard").count(), world.population()), (0, 0));
    let fresh = World::shards().map(|shard| world.snapshot(shard).records[0].data.len());
    assert!(fresh.iter().all(|bytes| *bytes < 64), "streams or directory entries are left: {fresh:?}");
}
