//! Logging in and out.

use cellmesh_client::named;
use cellmesh_proto::SECOND;

use crate::{
    moves::go,
    world::{World, player},
};

#[test]
fn only_persisted_fields_and_the_place_outlive_a_logout() {
    for unloaded in [false, true] {
        let mut world = World::new(0);
        world.join(1);
        let calls =
            [("Earn", named([("gold", 7.into())])), ("Set", named([("text", "x".into())])), ("Go", go("b", 4.0))];
        for (call, args) in calls.into_iter().chain([("StartBeat", named([]))]) {
            world.ask(0, call, args).unwrap();
        }
        world.clients[0].disconnect();
        world.run(SECOND);
        if unloaded {
            world.run(40 * SECOND);
            world.save_all();
            world.until(|world| (world.population() == 0).then_some(()));
        }
        let again = world.join(1);
        world.run(2 * SECOND);
        let client = &world.clients[again];
        assert_eq!(["gold", "earned_today", "logouts"].map(|field| client.account(field)), [7, 0, 1]);
        let fields = ["public", "own", "readies", "beats"].map(|field| client.body(field).to_string());
        assert_eq!(fields, ["\"public x\"", "\"\"", "2", "[]"]);
        assert_eq!((client.replica.space(), client.replica.me().unwrap().position()), (Some("b"), [4.0, 1.5, 0.0]));
    }
}

#[test]
fn a_second_login_takes_over_at_once_and_the_first_is_told() {
    let mut world = World::new(0);
    let first = world.join(1);
    world.ask(first, "Set", named([("text", "x".into())])).unwrap();
    let second = world.join(1);
    assert_eq!(world.clients[first].close.as_ref().unwrap().code, "replaced");
    assert_eq!((world.clients[second].body("own"), world.clients[second].account("logouts")), (&"own x".into(), 0));
    assert_eq!(world.ask(second, "Earn", named([("gold", 1.into())])), Ok(1.into()));
}

#[test]
fn a_refused_login_gets_the_reason_and_leaves_the_player_who_is_in() {
    let mut world = World::new(0);
    let (first, second) = (world.join(1), world.connect(player(1), "banned"));
    let close = world.until(|world| world.clients[second].close.clone());
    assert_eq!((close.code.as_str(), close.reason.as_str()), ("refused", "Go away."));
    world.ask(first, "Go", go("b", 0.0)).unwrap();
    assert_eq!((world.clients[first].close.clone(), world.clients[second].wire.len()), (None, 0));
}

#[test]
fn logging_in_again_at_any_step_of_a_logout_ends_in_the_world() {
    for steps in 0..25 {
        let mut world = World::new(0);
        world.join(1);
        world.clients[0].disconnect();
        (0..=steps).for_each(|_| world.step());
        let again = world.join(1);
        world.run(15 * SECOND);
        world.ask(again, "Go", go("b", 0.0)).unwrap();
        world.run(SECOND);
        assert_eq!((world.copies(player(1)), world.population()), (1, 2), "after {steps} steps");
    }
}
