//! Who is in whose view.

use cellmesh::{
    Sight,
    prelude::*,
    testing::{ClientId, World},
};

use crate::{game::*, probe::*};

#[test]
fn an_entity_enters_at_the_radius_leaves_a_little_further_and_comes_back_up_to_date() {
    let (mut world, [ada, walker]) = joined(0);
    let other = world[walker].entity();
    for (x, visible) in [
        (10.9, true),
        (11.1, false),
        (10.1, false),
        (9.9, true),
        (-30.0, false),
        (-2.0, true),
    ] {
        world.send_from(walker, set(&x.to_string()));
        world.call(walker, go("a", x)).unwrap();
        assert_eq!(
            world[ada].get::<Body>(other).map(|body| body.public),
            visible.then(|| format!("public {x}")),
            "at {x}"
        );
        assert!(
            world[ada]
                .position(other)
                .is_none_or(|seen| seen.distance(Vec3::new(x, 1.5, 0.0)) <= 0.01)
        );
    }
}

#[test]
fn an_entity_that_leaves_changes_and_comes_back_within_one_tick_is_up_to_date() {
    for via in ["a", "b"] {
        let (mut world, [ada, walker]) = joined(0);
        world.send_from(walker, go(via, 500.0));
        world.send_from(walker, set("new"));
        world.call(walker, go("a", 1.0)).unwrap();
        world.call(walker, go("a", 1.0)).unwrap();
        world.run(SECOND);
        assert_eq!(
            world[ada]
                .get::<Body>(world[walker].entity())
                .unwrap()
                .public,
            "public new"
        );
    }
}

#[test]
fn each_viewer_has_its_own_radius_which_follows_it() {
    let (mut world, [scout, other]) = joined(0);
    let [first, second] = [scout, other].map(|client| world[client].entity());
    act(&mut world, first.cell(), |ctx| {
        ctx.set_view_radius(Some(100.0))
    });
    world.call(scout, go("b", 0.0)).unwrap();
    world.call(other, go("b", 90.0)).unwrap();
    world.run(SECOND);
    assert_eq!(
        [world[scout].sees(second), world[other].sees(first)],
        [true, false]
    );
    act(&mut world, first.cell(), |ctx| ctx.set_view_radius(None));
    assert!(!world[scout].sees(second));
}

#[test]
fn the_space_is_seen_from_anywhere() {
    let (mut world, [ada]) = joined(0);
    world.call(ada, go("a", 5000.0)).unwrap();
    assert_eq!(
        Vec::from_iter(world[ada].replica().entities().map(|entity| entity.kind())),
        ["Player", "Room"]
    );
}

#[test]
fn what_an_entity_says_as_it_goes_reaches_those_who_saw_it() {
    let (mut world, [near, far]) = joined(0);
    world.call(far, go("a", 50.0)).unwrap();
    let pet = world.call(near, Adopt {}).unwrap();
    world
        .call(
            near,
            Order {
                pet,
                space: String::new(),
            },
        )
        .unwrap();
    assert_eq!(
        [near, far].map(|client| world[client].received::<Farewell>().len()),
        [1, 0]
    );
}

#[test]
fn an_entity_s_own_client_gets_broadcasts_once_and_in_order_with_its_other_calls() {
    let (mut world, [own, other]) = joined(0);
    world.call(own, Shout {}).unwrap();
    let numbers = |client: ClientId| {
        Vec::from_iter(
            world[client]
                .received::<Heard>()
                .iter()
                .map(|heard| heard.n),
        )
    };
    assert_eq!([own, other].map(numbers), [vec![1, 2], vec![1]]);
}

/// Walls hide, and so does a word, except from teammates.
fn stealth(sight: &Sight) -> bool {
    let word = sight.target::<Body>().map_or("", |body| body.server);
    assert!(word != "server panic", "oops");
    sight.has_line_of_sight() && (!word.contains("hide") || sight.are_teammates())
}

kinds! { Guard: |parts| parts.cell().on(spot).on(lose); }

#[handler]
fn spot(seen: EnteredView, ctx: &Ctx) {
    note(ctx, format!("+{}", seen.entity));
}

#[handler]
fn lose(lost: LeftView, ctx: &Ctx) {
    note(ctx, format!("-{}", lost.entity));
}

fn dusk() -> (World, [ClientId; 3]) {
    let space = Space::new::<Room>("dusk")
        .view_radius(10.0)
        .grid(Grid::from_fn(30, 1, |x, _| x != 5))
        .visibility(stealth);
    let mut world = World::new(game().kind::<Guard>().space(space));
    let clients = ["thief", "mate", "victim"].map(|user| world.log_in(user));
    for client in clients {
        world.call(client, go("dusk", 1.0)).unwrap();
    }
    (world, clients)
}

#[test]
fn the_game_s_rule_keeps_all_of_a_hidden_entity_off_the_wire() {
    let (mut world, [thief, mate, victim]) = dusk();
    let [hidden, friend] = [thief, mate].map(|client| world[client].entity());
    for cell in [hidden.cell(), friend.cell()] {
        act(&mut world, cell, |ctx| ctx.set_team(Some(1.into())));
    }
    world.call(thief, set("hide")).unwrap();
    world.call(thief, Shout {}).unwrap();
    let knows = |client: ClientId| {
        (
            world[client].sees(hidden),
            world[client].received::<Heard>().len(),
            String::from_utf8_lossy(world[client].wire()).contains("hide"),
        )
    };
    assert_eq!(
        [mate, victim].map(knows),
        [(true, 1, true), (false, 0, false)]
    );
    world.call(thief, go("dusk", 7.0)).unwrap();
    assert!(!world[mate].sees(hidden));
    world.send_from(thief, set("show"));
    world.call(thief, go("dusk", 2.0)).unwrap();
    assert_eq!(
        world[victim].get::<Body>(hidden).unwrap().public,
        "public show"
    );

    world.expect_errors();
    world.call(thief, set("panic")).unwrap();
    assert_eq!(
        (world[victim].sees(hidden), &*world.errors()[0]),
        (false, "the visibility rule panicked, and hides: oops")
    );
}

#[test]
fn an_entity_without_a_client_is_told_who_enters_and_leaves_its_view() {
    let (mut world, [thief, ..]) = dusk();
    let guard = act(&mut world, SpaceId::named("dusk").cell(), |ctx| {
        ctx.spawn::<Guard>(Vec3::new(20.0, 0.0, 0.5)).id()
    })
    .cell();
    let [enters, leaves] = ["+", "-"].map(|sign| vec![format!("{sign}{}", world[thief].entity())]);
    let steps = [
        (go("dusk", 9.5), &vec![]),
        (go("dusk", 12.0), &enters),
        (go("dusk", 9.5), &vec![]),
        (go("a", 0.0), &leaves),
        (go("dusk", 20.0), &enters),
    ];
    for (call, expected) in steps {
        world.call(thief, call).unwrap();
        world.move_all();
        world.run(SECOND / 5);
        assert_eq!(&heard(guard), expected);
    }
    world.call(thief, set("hide")).unwrap();
    assert_eq!(heard(guard), leaves);
}

#[test]
fn what_a_hidden_entity_says_as_it_goes_is_hidden() {
    let (mut world, [thief, _, victim]) = dusk();
    world.run(SECOND);
    world.send_from(thief, set("hide"));
    world.send_from(thief, Shout {});
    world.call(thief, go("b", 0.0)).unwrap();
    assert_eq!(
        [thief, victim].map(|client| world[client].received::<Heard>().len()),
        [2, 0]
    );
}

#[test]
fn an_entity_that_lives_for_less_than_a_tick_is_heard() {
    let (mut world, [near, far]) = joined(0);
    world.call(far, go("a", 50.0)).unwrap();
    act(&mut world, SpaceId::named("a").cell(), |ctx| {
        let arrow = ctx.spawn::<Pet>(Vec3::default()).id();
        ctx.send(arrow.cell(), Perish {});
    });
    assert_eq!(
        [near, far].map(|client| world[client].received::<Farewell>().len()),
        [1, 0]
    );
}

#[test]
fn a_client_whose_gate_stalls_misses_no_broadcast() {
    let (mut world, [ada, crier]) = joined(0);
    world.set_stalled(ada, true);
    for _ in 0..200 {
        world.send_from(crier, Shout {});
        world.run(SECOND / 10);
    }
    world.set_stalled(ada, false);
    world.run(5 * SECOND);
    assert_eq!(world[ada].received::<Heard>().len(), 200);
}

#[derive(Component, Default)]
struct Marker {
    #[sync(team)]
    target: u32,
}

#[test]
fn a_team_and_a_team_s_component_can_change_in_one_tick() {
    kinds! { Scout: |parts| parts.add(module).cell().optional::<Marker>(); }
    let mut world = World::new(game().kind::<Scout>());
    let ada = world.log_in("ada");
    let hero = world[ada].entity();
    let scout = act(&mut world, hero.cell(), |ctx| {
        ctx.set_team(Some(1.into()));
        ctx.spawn::<Scout>(Vec3::default()).id()
    });
    // Each of the four states is followed by each.
    for state in (0..16).flat_map(|pair| [pair / 4, pair % 4]) {
        act(&mut world, scout.cell(), move |ctx| {
            ctx.set_team((state & 1 == 1).then(|| 1.into()));
            if state & 2 == 2 {
                ctx.insert(Marker { target: 7 })
            } else {
                ctx.remove::<Marker>()
            }
        });
        assert_eq!(
            world[ada].get::<Marker>(scout).map(|it| it.target),
            (state == 3).then_some(7)
        );
    }
}
