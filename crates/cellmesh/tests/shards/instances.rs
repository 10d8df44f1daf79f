//! Spaces that open and close, and teleports that fail.

use cellmesh::{
    prelude::*,
    testing::{World, replica},
};

use crate::{game::*, probe::*};

fn open(world: &mut World, by: Mailbox) -> SpaceId {
    act(world, by, |ctx| {
        ctx.open_space("cave").with(Scoreboard { score: 7 }).id()
    })
}

fn send_to(world: &mut World, entity: EntityId, space: SpaceId) {
    act(world, entity.cell(), move |ctx| {
        ctx.teleport(space, Vec3::default())
    });
}

#[test]
fn an_instance_can_be_entered_at_once_survives_a_restart_and_sends_its_players_back() {
    let (mut world, [ada]) = joined(0);
    let hero = world[ada].entity();
    world.call(ada, go("b", 4.0)).unwrap();
    let cave = act(&mut world, hero.cell(), |ctx| {
        let cave = ctx.open_space("cave").with(Scoreboard { score: 7 }).id();
        ctx.teleport(cave, Vec3::default());
        cave
    });
    world.run(SECOND / 2);
    assert_eq!(
        (
            world[ada].space(),
            world[ada].get::<Scoreboard>(cave.entity()).unwrap().score
        ),
        (Some(cave), 7)
    );
    let pet = world.call(ada, Adopt {}).unwrap();
    world.restart(game(), SECOND);
    world.run(100 * SECOND);
    assert!(world[ada].sees(pet));

    act(&mut world, hero.base(), move |ctx| ctx.close_space(cave));
    world.run_until(|world| world.spaces().len() == 2);
    assert_eq!(
        (world[ada].replica().space(), world.position(hero)),
        (Some("b"), Some(Vec3::new(4.0, 1.5, 0.0)))
    );
    let entering_and_leaving = ["EnteredSpace", "EnteredSpace", "LeftSpace", "LeftSpace"];
    assert_eq!(
        heard(cave.cell()),
        [&["Ready first"][..], &entering_and_leaving, &["Destroyed"]].concat()
    );
    assert_eq!(heard(pet.cell()).last().unwrap(), "Destroyed");
    world.restart(game(), SECOND);
    assert_eq!((world.spaces().len(), population(&world)), (2, 2));
}

#[test]
fn a_player_who_came_from_no_space_is_evicted_and_one_who_logged_out_there_returns_to_the_door() {
    let (mut world, [away]) = joined(0);
    let ada = world.log_in("lobby");
    let [hero, sleeper] = [ada, away].map(|client| world[client].entity());
    let cave = open(&mut world, hero.base());
    act(&mut world, hero.base(), move |ctx| {
        ctx.enter_space(cave, Vec3::default())
    });
    world.call(away, go("b", 6.0)).unwrap();
    send_to(&mut world, sleeper, cave);
    world.run_until(|world| world[ada].sees(sleeper));
    world.log_out(away);
    world.run(SECOND);
    heard_by_all();

    act(&mut world, cave.cell(), |ctx| {
        (ctx.tell(ctx.viewers(), Farewell {}), ctx.destroy()).0
    });
    world.run(2 * SECOND);
    assert_eq!(
        (
            heard(hero.base()),
            world[ada].space(),
            world[ada].received::<Farewell>().len()
        ),
        (vec!["Evicted".to_owned()], None, 1)
    );
    let away = world.log_in("0");
    world.run(2 * SECOND);
    assert_eq!(
        (world[away].replica().space(), world.position(sleeper)),
        (Some("b"), Some(Vec3::new(6.0, 1.5, 0.0)))
    );

    act(&mut world, hero.base(), move |ctx| {
        ctx.enter_space(cave, Vec3::default())
    });
    world.run(2 * SECOND);
    assert_eq!(
        (heard(hero.base()), world[ada].space()),
        (vec!["TeleportFailed no_such_space".to_owned()], None)
    );
}

#[test]
fn an_instance_that_nobody_enters_closes_by_itself() {
    let (mut world, []) = joined(0);
    let cave = open(&mut world, SpaceId::named("a").cell());
    world.run(19 * SECOND);
    assert!(world.spaces().contains(&cave));
    world.run(4 * SECOND);
    assert!(!world.spaces().contains(&cave));
}

#[test]
fn a_failed_teleport_leaves_the_entity_where_it_was_with_all_it_had_and_says_why() {
    let (mut world, [ada]) = joined(0);
    let hero = world[ada].entity();
    let closed = open(&mut world, hero.base());
    act(&mut world, closed.cell(), |ctx| ctx.destroy());
    world.call(ada, go("a", 3.0)).unwrap();
    world.call(ada, set("x")).unwrap();
    world.call(ada, StartBeat {}).unwrap();
    world.pause(
        world.shard_of(SpaceId::named("b").cell()).unwrap(),
        25 * SECOND,
    );

    world.call(ada, go("nowhere", 0.0)).unwrap();
    assert_eq!(heard(hero.cell()), ["TeleportFailed no_such_space"]);
    for (space, code) in [(closed, "no_such_space"), (SpaceId::named("b"), "timeout")] {
        send_to(&mut world, hero, space);
        world.call(ada, Direct { way: 0, n: 0 }).unwrap();
        assert_eq!(
            heard(hero.cell()),
            [
                "LeftSpace",
                "EnteredSpace",
                &format!("TeleportFailed {code}")
            ]
        );
    }
    // The stalled space now finds the offers, and must not win.
    let beats = world[ada].own::<Body>().beats.len();
    world.run(20 * SECOND);
    let body = world[ada].own::<Body>();
    assert_eq!(
        (world[ada].replica().space(), world.position(hero)),
        (Some("a"), Some(Vec3::new(3.0, 1.5, 0.0)))
    );
    assert_eq!(
        (&*body.own, body.beats.len() - beats, copies(&world, hero)),
        ("own x", 20, 1)
    );
}

#[test]
fn a_teleport_to_a_space_that_never_was_fails() {
    let (mut world, [ada]) = joined(0);
    let hero = world[ada].entity();
    world
        .call(
            ada,
            Via {
                way: 0,
                n: 0,
                other: replica::EntityId([0x66; 16]).into(),
            },
        )
        .unwrap();
    send_to(&mut world, hero, SpaceId::default());
    assert_eq!(heard(hero.cell()), ["TeleportFailed no_such_space"]);
}

#[test]
fn an_entity_stays_reachable_when_the_space_that_made_it_has_closed() {
    let (mut world, [ada]) = joined(0);
    let hero = world[ada].entity();
    let cave = open(&mut world, hero.base());
    let [survivor, victim] = act(&mut world, cave.cell(), |ctx| {
        [(); 2].map(|()| ctx.spawn::<Pet>(Vec3::default()).id())
    });
    world.ask(survivor.cell(), go("b", 0.0)).unwrap();
    act(&mut world, cave.cell(), |ctx| ctx.destroy());
    world.run_until(|world| !world.spaces().contains(&cave));
    for (n, space) in [(1, "a"), (2, "b"), (3, "a")] {
        world
            .call(
                ada,
                Via {
                    way: 0,
                    n,
                    other: survivor,
                },
            )
            .unwrap();
        world
            .call(
                ada,
                Order {
                    pet: survivor,
                    space: space.to_owned(),
                },
            )
            .unwrap();
        world.run(100 * SECOND);
        world.restart(game(), SECOND);
        assert_eq!(
            (
                world[ada].received::<Heard>().len() as u64,
                world.space_of(survivor)
            ),
            (n, Some(SpaceId::named(space)))
        );
    }
    assert_eq!(
        world.ask(victim.cell(), Perish {}).unwrap_err().cause(),
        Some(Fault::NoSuchEntity)
    );
}

#[test]
fn whoever_comes_while_a_space_closes_ends_outside_it_and_the_space_is_gone() {
    let mut inside = 0;
    let mut refused = 0;
    for seed in 0..40 {
        let (mut world, clients) = joined::<3>(seed);
        let mut random = fastrand::Rng::with_seed(seed);
        let heroes = clients.map(|client| world[client].entity());
        let cave = open(&mut world, heroes[0].base());
        world.set_network_faults(0.1);
        for turn in 0..3 {
            if turn == 1 + seed as usize % 2 {
                act(&mut world, heroes[0].base(), move |ctx| {
                    ctx.close_space(cave)
                });
            }
            send_to(&mut world, heroes[turn], cave);
            for _ in 0..random.usize(..30) {
                world.step();
            }
            move_one(&mut world, &mut random);
        }
        world.set_network_faults(0.0);
        world.run(10 * SECOND);
        assert_eq!(
            (world.spaces().len(), population(&world)),
            (2, 6),
            "seed {seed}"
        );
        for (client, hero) in clients.into_iter().zip(heroes) {
            assert_eq!(
                (world[client].replica().space(), copies(&world, hero)),
                (Some("a"), 1),
                "seed {seed}"
            );
            *(if heard(hero.cell())
                .last()
                .unwrap()
                .starts_with("TeleportFailed")
            {
                &mut refused
            } else {
                &mut inside
            }) += 1;
        }
    }
    assert!(
        inside > 20 && refused > 20,
        "{inside} got in, and {refused} were refused"
    );
}

#[test]
fn entering_a_space_from_within_the_world_is_a_teleport() {
    let (mut world, [ada]) = joined(0);
    let hero = world[ada].entity();
    let cave = open(&mut world, hero.base());
    world.call(ada, set("x")).unwrap();
    // The second time it has closed.
    for expected in [cave, SpaceId::named("a")] {
        act(&mut world, hero.base(), move |ctx| {
            ctx.enter_space(cave, Vec3::default())
        });
        world.run(3 * SECOND);
        assert_eq!(
            (world[ada].space(), &*world[ada].own::<Body>().own),
            (Some(expected), "own x")
        );
        act(&mut world, hero.base(), move |ctx| ctx.close_space(cave));
        world.run(3 * SECOND);
        assert_eq!(world[ada].replica().space(), Some("a"));
    }
    assert_eq!(
        heard(hero.cell()).last().unwrap(),
        "TeleportFailed no_such_space"
    );
}

#[test]
fn the_last_teleport_of_a_tick_holds() {
    let (mut world, [ada]) = joined(0);
    for [first, last] in [["b", "a"], ["a", "b"]] {
        let cell = world[ada].entity().cell();
        act(&mut world, cell, move |ctx| {
            [first, last].map(|to| ctx.teleport(to, Vec3::default()))
        });
        world.run(SECOND);
        assert_eq!(world[ada].replica().space(), Some(last));
    }
}

kinds! {
    Nest: |parts| parts.cell().system(breed);
    Lost: |parts| parts.add(module).cell().on(try_again);
}

#[system]
fn breed(ctx: &mut Ctx) {
    ctx.spawn::<Pet>(Vec3::default());
}

#[handler]
fn try_again(_: TeleportFailed, ctx: &mut Ctx) {
    ctx.teleport("misspelt", Vec3::default());
}

#[test]
fn a_space_that_keeps_spawning_closes() {
    let mut world = World::new(game().template(Space::new::<Nest>("nest")));
    let nest = act(&mut world, SpaceId::named("a").cell(), |ctx| {
        ctx.open_space("nest").id()
    });
    world.run(SECOND);
    assert!(population(&world) > 10);
    act(&mut world, SpaceId::named("a").cell(), move |ctx| {
        ctx.close_space(nest)
    });
    world.run(2 * SECOND);
    assert_eq!((world.spaces().len(), population(&world)), (2, 0));
}

#[test]
fn hooks_that_cause_each_other_for_ever_are_cut_short_and_named() {
    let mut world = World::new(game().kind::<Lost>());
    let lost = act(&mut world, SpaceId::named("a").cell(), |ctx| {
        ctx.spawn::<Lost>(Vec3::default()).id()
    });
    world.expect_errors();
    act(&mut world, lost.cell(), |ctx| {
        ctx.teleport("misspelt", Vec3::default())
    });
    assert_eq!(
        world.errors(),
        ["a hook for TeleportFailed was dropped: handlers cause each other without end"]
    );
}
