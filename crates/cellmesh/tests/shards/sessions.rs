//! Logging in and out, and losing a connection.

use cellmesh::{
    prelude::*,
    testing::{
        World,
        replica::{Event, Part},
    },
};

use crate::{game::*, probe::*};

#[test]
fn a_player_is_made_base_first_then_cell_and_its_client_sees_it_ready() {
    let (mut world, []) = joined(0);
    let ada = world.connect("ada", "");
    let hero = world[ada].account();
    assert_eq!(
        world.wait_for(|world| world[ada].get::<Body>(hero)).readies,
        1
    );
    let room = SpaceId::named("a").cell();
    let order = [
        (hero.base(), "Ready first"),
        (hero.base(), "Login"),
        (hero.cell(), "Ready first"),
        (hero.cell(), "EnteredSpace"),
        (room, "EnteredSpace"),
    ];
    assert_eq!(
        heard_by_all(),
        order.map(|(part, hook)| (part, hook.to_owned()))
    );
}

#[test]
fn only_persisted_fields_and_the_place_outlive_a_logout() {
    for unloaded in [false, true] {
        let (mut world, [ada]) = joined(0);
        let hero = world[ada].entity();
        world.call(ada, Earn { gold: 7 }).unwrap();
        world.call(ada, set("x")).unwrap();
        world.call(ada, go("b", 4.0)).unwrap();
        world.call(ada, StartBeat {}).unwrap();
        heard_by_all();
        world.log_out(ada);
        world.run(SECOND / 2);
        if unloaded {
            world.run_until(|world| world.entities::<Player>().is_empty());
        }
        let ada = world.log_in("0");
        world.run(2 * SECOND);
        let wallet = world[ada].own::<Wallet>();
        let body = world[ada].own::<Body>();
        assert_eq!(
            (wallet.gold, wallet.earned_today, wallet.logouts),
            (7, 0, 1)
        );
        assert_eq!(
            (&*body.public, &*body.own, body.readies, body.beats.len()),
            ("public x", "", 2, 0)
        );
        assert_eq!(
            (world[ada].replica().space(), world[ada].position(hero)),
            (Some("b"), Some(Vec3::new(4.0, 1.5, 0.0)))
        );
        assert_eq!(heard(hero.base()), ["Logout", "Loaded", "Ready", "Login"]);
        assert_eq!(
            heard(hero.cell()),
            ["Logout", "LeftSpace", "Loaded", "Ready", "EnteredSpace"]
        );
    }
}

#[test]
fn a_player_whose_connection_breaks_stays_for_the_window() {
    let (mut world, [ada, other]) = joined(0);
    let hero = world[ada].entity();
    world.call(ada, set("x")).unwrap();
    world.disconnect(ada);
    world.run(WINDOW - SECOND);
    assert!(world[other].sees(hero) && !act(&mut world, hero.cell(), |ctx| ctx.is_connected()));
    let ada = world.log_in("0");
    world.run(2 * WINDOW);
    assert_eq!(world[ada].own::<Body>().own, "own x");
    world.disconnect(ada);
    world.run(WINDOW + 2 * SECOND);
    assert!(!world[other].sees(hero));
    assert_eq!(
        heard(hero.base()),
        ["Disconnect", "Reconnect", "Disconnect", "Logout"]
    );
    assert_eq!(
        heard(hero.cell()),
        [
            "Disconnect",
            "Reconnect",
            "Disconnect",
            "Logout",
            "LeftSpace"
        ]
    );
}

#[test]
fn a_second_login_takes_over_at_once_and_the_first_is_told() {
    let (mut world, [first]) = joined(0);
    world.call(first, set("x")).unwrap();
    let second = world.log_in("0");
    assert_eq!(world[first].closed().unwrap().code, "replaced");
    assert_eq!(
        (
            &*world[second].own::<Body>().own,
            heard(world[second].entity().base())
        ),
        ("own x", vec!["Reconnect".to_owned()])
    );
    assert_eq!(world.call(second, Earn { gold: 1 }), Ok(1));
}

#[test]
fn a_refused_login_gets_the_reason_and_leaves_the_player_who_is_in() {
    let (mut world, [first]) = joined(0);
    for user in ["0", "new"] {
        let second = world.connect(user, "banned");
        let close = world.wait_for(|world| world[second].closed().cloned());
        assert_eq!(
            (&*close.code, &*close.reason, world[second].wire()),
            ("refused", "Go away.", &[][..])
        );
    }
    world.call(first, go("b", 0.0)).unwrap();
    assert_eq!(world[first].closed(), None);
    world.run_until(|world| population(world) == 2);
}

#[test]
fn a_kick_closes_the_connection_with_its_reason_and_logs_out() {
    let (mut world, [ada]) = joined(0);
    let hero = world[ada].entity();
    act(&mut world, hero.base(), |ctx| ctx.kick("Cheating."));
    world.run(SECOND);
    assert_eq!(
        world[ada]
            .closed()
            .map(|close| (&*close.code, &*close.reason)),
        Some(("kicked", "Cheating."))
    );
    assert_eq!(
        (heard(hero.base()), world.space_of(hero)),
        (vec!["Logout".to_owned()], None)
    );
}

#[test]
fn logging_in_again_at_any_step_of_a_logout_ends_in_the_world() {
    for steps in 0..25 {
        let (mut world, [ada]) = joined(0);
        world.log_out(ada);
        for _ in 0..=steps {
            world.step();
        }
        let again = world.log_in("0");
        world.run(2 * SECOND);
        world.call(again, go("b", 0.0)).unwrap();
        world.run(15 * SECOND);
        let hero = world[again].entity();
        assert_eq!(
            (
                copies(&world, hero),
                population(&world),
                world.space_of(hero)
            ),
            (1, 2, Some(SpaceId::named("b"))),
            "after {steps} steps"
        );
    }
}

#[test]
fn a_client_whose_cell_part_leaves_the_world_is_told_and_can_enter_again() {
    let mut world = World::new(game());
    let ada = world.log_in("ada");
    let hero = world[ada].entity();
    for space in ["b", "a"] {
        let last = world.send_from(ada, Direct { way: 0, n: 1 });
        act(&mut world, hero.base(), |ctx| ctx.leave_world());
        world.run_until(|world| world[ada].space().is_none());
        assert!(
            world[ada].reply(&last).is_some() && world[ada].replica().entities().next().is_none()
        );
        assert_eq!(
            world.call(ada, set("x")).unwrap_err().cause(),
            Some(Fault::NotInASpace)
        );
        act(&mut world, hero.base(), move |ctx| {
            ctx.enter_space(space, Vec3::default())
        });
        world.call(ada, set("x")).unwrap();
        assert_eq!(world[ada].replica().space(), Some(space));
    }
}

#[test]
fn a_client_that_leaves_the_world_and_enters_again_at_once_is_told_of_both() {
    let (mut world, [ada]) = joined(0);
    let hero = world[ada].entity();
    let before = world[ada].events().len();
    act(&mut world, hero.base(), |ctx| {
        ctx.leave_world();
        ctx.enter_world("a", Vec3::default());
    });
    world.run(SECOND);
    let resets = world[ada].events()[before..]
        .iter()
        .filter(|event| **event == Event::Reset(Part::Cell));
    assert_eq!(
        (resets.count(), world[ada].replica().space()),
        (2, Some("a"))
    );
}

#[test]
fn a_login_that_was_overtaken_does_not_replace_the_later_one() {
    let (mut world, []) = joined(0);
    let abandoned = world.connect("ada", "");
    world.set_stalled(abandoned, true);
    world.step();
    let ada = world.log_in("ada");
    world.set_stalled(abandoned, false);
    world.run(SECOND);
    assert_eq!(
        (
            world[ada].closed(),
            &*world[abandoned].closed().unwrap().code
        ),
        (None, "replaced")
    );
    world.call(ada, set("x")).unwrap();
}
