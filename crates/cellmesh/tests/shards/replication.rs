//! Who sees what.

use cellmesh_client::{Entity, EntityId, Event, named};
use cellmesh_proto::SECOND;

use crate::{
    moves::go,
    world::{World, player},
};

fn second_player(world: &World) -> Option<&Entity> {
    world.clients[0].replica.entity(EntityId(player(2).to_bytes()))
}

#[test]
fn a_field_goes_on_the_wire_only_to_its_audience() {
    let mut world = World::new(0);
    let (early, owner) = (world.join(1), world.join(2));
    world.ask(owner, "Set", named([("text", "word".into())])).unwrap();
    let late = world.join(3);
    let saw = |client: usize| {
        let wire = String::from_utf8_lossy(&world.clients[client].wire).into_owned();
        ["public word", "own word", "secret"].map(|text| wire.contains(text))
    };
    assert_eq!([owner, early, late].map(saw), [[true, true, false], [true, false, false], [true, false, false]]);
}

#[test]
fn an_entity_enters_at_the_radius_leaves_a_little_further_and_comes_back_up_to_date() {
    let mut world = World::new(0);
    let (_, walker) = (world.join(1), world.join(2));
    for (x, visible) in [(10.9, true), (11.1, false), (10.1, false), (9.9, true), (-30.0, false), (-2.0, true)] {
        world.clients[walker].call("Set", &named([("text", x.to_string().into())]));
        world.ask(walker, "Go", go("a", x)).unwrap();
        assert_eq!(second_player(&world).is_some(), visible, "at {x}");
        if let Some(seen) = second_player(&world) {
            assert_eq!(seen.field("Body", "public"), &format!("public {x}").into());
            assert!(seen.position().into_iter().zip([x, 1.5, 0.0]).all(|(seen, real)| (seen - real).abs() <= 0.01));
        }
    }
}

#[test]
fn the_space_is_seen_from_anywhere() {
    let mut world = World::new(0);
    world.join(1);
    world.ask(0, "Go", go("a", 5000.0)).unwrap();
    assert_eq!(world.clients[0].replica.entities().map(Entity::kind).collect::<Vec<_>>(), ["Player", "Room"]);
}

#[test]
fn what_an_entity_says_as_it_goes_reaches_those_who_saw_it() {
    let mut world = World::new(0);
    let (near, far) = (world.join(1), world.join(2));
    world.ask(far, "Go", go("a", 50.0)).unwrap();
    let pet = world.ask(near, "Adopt", named([])).unwrap();
    world.ask(near, "Order", named([("pet", pet), ("space", "".into())])).unwrap();
    assert_eq!([near, far].map(|client| world.clients[client].calls_named("Farewell").count()), [1, 0]);
}

#[test]
fn a_gate_that_stalls_holds_a_bounded_backlog_and_is_then_started_afresh() {
    let mut world = World::new(0);
    let (stalled, other) = (world.join(1), world.join(2));
    world.clients[stalled].silent = true;
    world.run(20 * SECOND);
    world.ask(other, "Set", named([("text", "news".into())])).unwrap();
    world.clients[stalled].events.clear();
    world.clients[stalled].silent = false;
    world.until(|world| {
        second_player(world).filter(|seen| seen.field("Body", "public") == &"public news".into()).map(drop)
    });
    let events = world.clients[stalled].events.iter();
    let backlog = events.take_while(|event| !matches!(event, Event::Reset(_)));
    assert!(backlog.filter(|event| **event == Event::Frame(cellmesh_client::Part::Cell)).count() <= 256);
}

#[test]
fn an_entity_s_own_client_gets_broadcasts_once_and_in_order_with_its_other_calls() {
    let mut world = World::new(0);
    let (own, other) = (world.join(1), world.join(2));
    world.ask(own, "Shout", named([])).unwrap();
    let heard = |client: usize| {
        Vec::from_iter(world.clients[client].calls_named("Heard").filter_map(|args| args["n"].as_u64()))
    };
    assert_eq!([own, other].map(heard), [vec![1, 2], vec![1]]);
}
