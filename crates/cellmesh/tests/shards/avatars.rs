//! An account that hands its client to an avatar.

use cellmesh::{
    prelude::*,
    testing::{ClientId, World},
};

use crate::{game::*, probe::*};

/// A player in no space, and avatars of these names.
fn troupe<const N: usize>(seed: u64, names: [&'static str; N]) -> (World, ClientId, [EntityId; N]) {
    let mut world = World::with_seed(game(), seed);
    let ada = world.log_in("lobby");
    let account = world[ada].account().base();
    let avatars = act(&mut world, account, move |ctx| {
        names.map(|name| ctx.create_named::<Actor>(name).id())
    });
    world.run(SECOND);
    heard_by_all();
    (world, ada, avatars)
}

fn give(world: &mut World, client: ClientId, avatar: EntityId) {
    let account = world[client].account().base();
    act(world, account, move |ctx| ctx.give_client(avatar));
    world.run(SECOND);
}

#[test]
fn a_client_controls_the_avatar_that_it_is_given_and_no_other() {
    let (mut world, ada, [first, second]) = troupe(0, ["first", "second"]);
    let account = world[ada].account();
    give(&mut world, ada, first);
    assert_eq!(
        (world[ada].entity(), world[ada].replica().space()),
        (first, Some("b"))
    );
    assert_eq!(world.call(ada, Earn { gold: 1 }), Ok(1));
    assert_eq!(
        act(&mut world, first.cell(), |ctx| ctx.account()),
        Some(account)
    );

    give(&mut world, ada, second);
    assert_eq!(world.call(ada, Earn { gold: 20 }), Ok(20));
    assert!(!world[ada].sees(first) && world[ada].sees(account));
    give(&mut world, ada, account);
    assert_eq!(
        (world.call(ada, Earn { gold: 300 }), world[ada].space()),
        (Ok(300), None)
    );
    assert_eq!(
        [first, second, account].map(|id| world.get::<Wallet>(id).unwrap().gold),
        [1, 20, 300]
    );
    assert_eq!(heard(first.base()), ["Login", "Logout"]);
    assert_eq!(
        heard(first.cell()),
        ["Ready first", "EnteredSpace", "Logout", "LeftSpace"]
    );
}

#[test]
fn an_avatar_that_refuses_is_taken_or_does_not_exist_gives_the_client_back() {
    let (mut world, ada, [shy, busy]) = troupe(0, ["shy", "busy"]);
    let other = world.log_in("other");
    give(&mut world, other, busy);
    let strangers = [
        shy,
        busy,
        world[other].account(),
        EntityId::named::<Actor>("nobody"),
        EntityId::default(),
    ];
    for avatar in strangers {
        give(&mut world, ada, avatar);
    }
    let codes = [
        "banned",
        "in_use",
        "in_use",
        "no_such_entity",
        "no_such_entity",
    ];
    assert_eq!(
        heard(world[ada].account().base()),
        codes.map(|code| format!("ClientReturned {code}"))
    );
    assert_eq!(
        (
            world[ada].entity(),
            world.space_of(shy),
            world[other].entity()
        ),
        (world[ada].account(), None, busy)
    );
    assert_eq!(world.call(other, set("x")), Ok(()));
}

#[test]
fn an_avatar_follows_its_account_through_a_disconnect_and_a_logout() {
    let (mut world, ada, [avatar]) = troupe(0, ["avatar"]);
    give(&mut world, ada, avatar);
    world.call(ada, set("x")).unwrap();
    heard_by_all();
    world.disconnect(ada);
    world.run(SECOND);
    let ada = world.log_in("lobby");
    assert_eq!(
        (world[ada].entity(), &*world[ada].own::<Body>().own),
        (avatar, "own x")
    );
    world.log_out(ada);
    world.run_until(|world| population(world) == 0);
    assert_eq!(heard(avatar.base()), ["Disconnect", "Reconnect", "Logout"]);
    assert_eq!(
        heard(avatar.cell()),
        ["Disconnect", "Reconnect", "Logout", "LeftSpace"]
    );
}

#[test]
fn an_avatar_that_its_crashed_account_has_forgotten_logs_out_by_itself() {
    let (mut world, ada, avatars) = troupe(0, ["a", "b", "c", "d"]);
    let account = world.shard_of(world[ada].account().base()).unwrap();
    let avatar = avatars
        .into_iter()
        .find(|avatar| world.shard_of(avatar.base()) != Some(account))
        .unwrap();
    world.set_storage_outage(true);
    give(&mut world, ada, avatar);
    world.crash(account);
    world.log_out(ada);
    world.set_storage_outage(false);
    world.run_until(|world| population(world) == 0);
    assert_eq!(heard(avatar.base()), ["Login", "Disconnect", "Logout"]);
}

#[test]
fn no_call_reaches_an_avatar_that_it_was_not_meant_for_however_fast_the_client_changes_hands() {
    let mut paid = 0;
    for seed in 0..20 {
        let (mut world, ada, [first, second]) = troupe(seed, ["first", "second"]);
        let mut random = fastrand::Rng::with_seed(seed);
        let entities = [world[ada].account(), first, second];
        let mut tickets = Vec::new();
        world.set_network_faults(0.1);
        for _ in 0..25 {
            let next = entities[random.usize(..3)];
            act(&mut world, entities[0].base(), move |ctx| {
                ctx.give_client(next)
            });
            for _ in 0..random.usize(..40) {
                world.step();
                if let Some(meant) = world[ada].replica().base().and(
                    entities
                        .iter()
                        .position(|entity| *entity == world[ada].entity()),
                ) {
                    tickets.push(world.send_from(
                        ada,
                        Earn {
                            gold: 1 << (16 * meant),
                        },
                    ));
                }
            }
            move_one(&mut world, &mut random);
        }
        world.set_network_faults(0.0);
        act(&mut world, entities[0].base(), move |ctx| {
            ctx.give_client(first)
        });
        world.run(20 * SECOND);
        assert!(
            tickets
                .iter()
                .all(|ticket| world[ada].reply(ticket).is_some()),
            "seed {seed}"
        );
        for (number, entity) in entities.into_iter().enumerate() {
            let gold = world.get::<Wallet>(entity).unwrap().gold;
            assert_eq!(gold & !(0xffff << (16 * number)), 0, "seed {seed}");
            paid += u64::from(number > 0 && gold > 0);
        }
        assert_eq!(
            (
                world.call(ada, set("x")),
                world[ada].entity(),
                world.space_of(second)
            ),
            (Ok(()), first, None),
            "seed {seed}"
        );
    }
    assert!(paid > 30);
}

#[test]
fn a_kind_that_does_not_handle_login_takes_no_client() {
    kinds! { Bank: |parts| parts.service().base().with::<Wallet>(); }
    let mut world = World::new(game().kind::<Bank>());
    let ada = world.log_in("lobby");
    let account = world[ada].account();
    give(&mut world, ada, EntityId::service::<Bank>());
    assert_eq!(
        heard(account.base()).last().unwrap(),
        "ClientReturned not_an_avatar"
    );
    assert!(!world[ada].sees(EntityId::service::<Bank>()));
}
