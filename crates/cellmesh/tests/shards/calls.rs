//! Calls that go wrong, and calls to many clients.

use cellmesh::{
    prelude::*,
    testing::{
        ClientId, World,
        replica::{self, Value, named},
    },
};
use cellmesh_proto::shard::{Records, Stored, stored};
use prost::Message as _;

use crate::{game::*, probe::*};

fn refusal(world: &mut World, client: ClientId, call: &str, args: Value) -> String {
    let refusal = world.call_by_name(client, call, args).unwrap_err();
    format!("{}: {}", refusal.code(), refusal.reason())
}

#[test]
fn a_bad_call_is_refused_with_its_cause() {
    let (mut world, [ada]) = joined(0);
    let wrong_type = "bad_arguments: Go: `space`: expected a string, found an integer";
    assert_eq!(
        refusal(&mut world, ada, "Go", named([("space", 1.into())])),
        wrong_type
    );
    let not_finite = "bad_arguments: Go: `x`: NaN is not a finite number in range";
    assert_eq!(
        refusal(&mut world, ada, "Go", named([("x", f32::NAN.into())])),
        not_finite
    );
    assert_eq!(world.call(ada, Earn { gold: 2 }), Ok(2));
}

#[test]
fn a_client_reaches_neither_server_calls_nor_hooks_nor_events() {
    let (mut world, [ada]) = joined(0);
    for call in ["Beat", "Ready", "Rumour", "Nonsense"] {
        let expected = format!("unknown_call: there is no exposed call `{call}` here");
        assert_eq!(refusal(&mut world, ada, call, named([])), expected);
    }
    assert_eq!(
        (world[ada].own::<Body>().readies, heard_by_all()),
        (1, vec![])
    );
}

#[test]
fn a_call_to_a_cell_part_in_no_space_is_refused() {
    let mut world = World::new(game());
    let ada = world.log_in("lobby");
    assert_eq!(
        refusal(&mut world, ada, "Go", named([])),
        "not_in_a_space: Go: the entity is in no space"
    );
    assert_eq!(
        world
            .ask(world[ada].entity().cell(), Beat {})
            .unwrap_err()
            .cause(),
        Some(Fault::NotInASpace)
    );
}

#[test]
fn a_panic_undoes_its_handler_and_nothing_else() {
    let (mut world, [ada]) = joined(0);
    world.expect_errors();
    world.send_from(ada, set("kept"));
    assert_eq!(
        refusal(&mut world, ada, "BlowUp", named([])),
        "internal_error: BlowUp failed on the server"
    );
    world.call(ada, StopBeat {}).unwrap();
    world.call(ada, set("kept")).unwrap();
    world.restart(game(), Duration::ZERO);
    world.run(SECOND);
    let body = world[ada].own::<Body>();
    let hero = world[ada].entity();
    assert_eq!(
        (&*body.public, body.beats.len(), world.position(hero)),
        ("public kept", 0, Some(Vec3::default()))
    );
    assert!(
        world[ada].received::<Heard>().is_empty()
            && !String::from_utf8_lossy(world[ada].wire()).contains("half done")
    );
    assert_eq!(
        world.errors(),
        ["`blow_up` panicked for a Player and was undone: boom"]
    );
}

#[test]
fn a_method_for_the_other_part_says_so() {
    let (mut world, [ada]) = joined(0);
    world.expect_errors();
    let hero = world[ada].entity();
    assert!(
        try_act(&mut world, hero.base(), |ctx| ctx
            .teleport("b", Vec3::default()))
        .is_err()
    );
    assert!(try_act(&mut world, hero.cell(), move |ctx| ctx.watch(hero)).is_err());
    let causes = Vec::from_iter(
        world
            .errors()
            .iter()
            .map(|error| error.split(": ").last().unwrap()),
    );
    assert_eq!(
        causes,
        [
            "`Ctx::teleport` is for a cell part",
            "`Ctx::watch` is for a base part"
        ]
    );
}

#[test]
fn an_entity_that_calls_itself_for_ever_does_not_stop_the_tick() {
    let (mut world, [ada]) = joined(0);
    world.call(ada, StartSpin {}).unwrap();
    let tick = world[ada].replica().tick();
    world.run(SECOND / 10);
    assert_eq!(world[ada].replica().tick(), tick + 2);
    assert!(world[ada].own::<Body>().spins > 100_000);
}

#[test]
fn mail_to_an_entity_that_is_gone_or_never_was_is_dropped_and_leaves_nothing_behind() {
    let (mut world, [ada]) = joined(0);
    let pet = world.call(ada, Adopt {}).unwrap();
    for space in ["b", ""] {
        world
            .call(
                ada,
                Order {
                    pet,
                    space: space.to_owned(),
                },
            )
            .unwrap();
        world.run(SECOND);
    }
    // A permanent cell, an instance and a base shard that know nothing of it.
    for other in [0x55, 0x66, 0xaa]
        .map(|byte| replica::EntityId([byte; 16]).into())
        .into_iter()
        .chain([pet])
    {
        world
            .call(
                ada,
                Via {
                    way: 0,
                    n: 1,
                    other,
                },
            )
            .unwrap();
    }
    world.run(40 * SECOND);
    world.log_out(ada);
    world.run(100 * SECOND);
    assert_eq!(
        (world[ada].received::<Heard>().len(), population(&world)),
        (0, 0)
    );
    let size = |snapshot: &Records| {
        let mut stored = Stored::decode(snapshot.records[0].data.clone()).unwrap();
        let Some(stored::Body::Shard(state)) = &mut stored.body else {
            panic!("the shard's record comes first")
        };
        // The list of the game's indexes is there from the start.
        state.complete_projections.clear();
        stored.encoded_len()
    };
    let sizes = Vec::from_iter(snapshots(&world).iter().map(size));
    assert!(
        sizes.iter().all(|bytes| *bytes < 64),
        "streams or directory entries are left: {sizes:?}"
    );
}

#[test]
fn a_broadcast_reaches_a_view_a_space_one_client_or_everyone() {
    let (mut world, [ada, near, far, elsewhere]) = joined(0);
    let lobby = world.log_in("lobby");
    world.call(far, go("a", 500.0)).unwrap();
    world.call(elsewhere, go("b", 0.0)).unwrap();
    world.run(SECOND);
    let hero = world[ada].entity();
    let other = world[lobby].entity();
    let audiences = [
        Clients::Seeing(hero.cell()),
        Clients::In(SpaceId::named("a")),
        other.client(),
        Clients::Everyone,
    ];
    for (way, clients) in (0..).zip(audiences) {
        let sender = world[elsewhere].entity().base();
        act(&mut world, sender, move |ctx| {
            ctx.tell(clients, Heard { way, n: 0 })
        });
        world.run(SECOND);
    }
    let ways = |client: ClientId| {
        Vec::from_iter(
            world[client]
                .received::<Heard>()
                .iter()
                .map(|heard| heard.way),
        )
    };
    assert_eq!(
        [ada, near, far, elsewhere, lobby].map(ways),
        [
            vec![0, 1, 3],
            vec![0, 1, 3],
            vec![1, 3],
            vec![3],
            vec![2, 3]
        ]
    );
}
