//! Clients that come back on another connection.

use cellmesh::{
    prelude::*,
    testing::{World, replica::Event},
};

use crate::{game::*, probe::*};

#[test]
fn calls_in_both_directions_arrive_once_and_in_order_through_resumes_moves_and_teleports() {
    for seed in 0..12 {
        let (mut world, [ada]) = joined(seed);
        let mut random = fastrand::Rng::with_seed(seed);
        let other = SpaceId::named("b").entity();
        world.set_network_faults(if seed % 2 == 0 { 0.0 } else { 0.03 });
        for n in 0..60 {
            // A stalled gate swallows calls, and one whose socket has broken swallows frames.
            let fault = random.u8(..8);
            world.set_stalled(ada, fault == 0);
            world.send_from(ada, Direct { way: 0, n });
            world.send_from(ada, FromBase { way: 1, n });
            world.send_from(ada, FromCell { way: 2, n });
            world.send_from(ada, Via { way: 3, n, other });
            world.send_from(ada, Earn { gold: 1 });
            match fault {
                1 => world.disconnect(ada),
                2 => move_one(&mut world, &mut random),
                3 => _ = world.send_from(ada, go(["a", "b"][random.usize(..2)], 0.0)),
                _ => {}
            }
            world.run(random.u32(..30) * SECOND / 100);
            if fault < 2 || fault == 4 {
                world.resume(ada);
            }
        }
        world.run(20 * SECOND);
        let heard = world[ada].received::<Heard>();
        for way in 0..4 {
            let numbers = Vec::from_iter(heard.iter().filter(|it| it.way == way).map(|it| it.n));
            assert_eq!(numbers, Vec::from_iter(0..60), "way {way}, seed {seed}");
        }
        assert_eq!(world[ada].own::<Wallet>().gold, 60, "seed {seed}");
        assert!(
            world[ada]
                .events()
                .iter()
                .filter(|event| **event == Event::Resumed)
                .count()
                > 5
        );
    }
}

#[test]
fn a_client_gets_what_it_was_told_while_away_by_its_avatar_its_view_and_what_it_watches() {
    let (mut world, [ada, friend]) = joined(0);
    let [account, friend] = [ada, friend].map(|client| world[client].account());
    let avatar = act(&mut world, account.base(), |ctx| ctx.create::<Actor>().id());
    act(&mut world, account.base(), move |ctx| {
        (ctx.give_client(avatar), ctx.watch(friend))
    });
    world.run(SECOND);
    world.disconnect(ada);
    world.run(2 * SECOND);
    for (way, part) in (0..).zip([avatar.base(), friend.base(), SpaceId::named("b").cell()]) {
        if way < 2 {
            act(&mut world, part, move |ctx| {
                ctx.tell(ctx.viewers(), Heard { way, n: 0 })
            });
        } else {
            act(&mut world, avatar.base(), move |ctx| {
                ctx.tell(Clients::Seeing(part), Heard { way, n: 0 })
            });
        }
    }
    world.run(SECOND);
    world.move_all();
    world.resume(ada);
    world.run(SECOND);
    let mut ways = Vec::from_iter(world[ada].received::<Heard>().iter().map(|it| it.way));
    ways.sort_unstable();
    assert_eq!(
        (ways, world[ada].entity(), world[ada].sees(friend)),
        (vec![0, 1, 2], avatar, true)
    );
    assert_eq!(world.call(ada, Earn { gold: 1 }), Ok(1));
}

#[test]
fn a_resume_is_refused_after_the_window_and_after_another_login() {
    let (mut world, [late, replaced]) = joined(0);
    world.disconnect(late);
    world.set_stalled(replaced, true);
    let second = world.log_in("1");
    world.run(WINDOW + 2 * SECOND);
    for client in [late, replaced] {
        world.resume(client);
    }
    world.run(SECOND);
    assert_eq!(
        [late, replaced, second].map(|it| world[it].closed().map(|close| &*close.code)),
        [Some("expired"), Some("replaced"), None]
    );
}

#[test]
fn a_gate_that_dies_causes_one_disconnect_for_each_player_who_stays_away_and_none_for_the_others() {
    let (mut world, [gone, back]) = joined(0);
    let account = world[gone].account();
    let avatar = act(&mut world, account.base(), |ctx| ctx.create::<Actor>().id());
    act(&mut world, account.base(), move |ctx| {
        ctx.give_client(avatar)
    });
    world.run(SECOND);
    heard_by_all();
    for client in [gone, back] {
        world.set_stalled(client, true);
    }
    world.run(3 * SECOND);
    world.resume(back);
    world.run(60 * SECOND);
    assert_eq!(
        [account, avatar].map(|id| heard(id.base())),
        [["Disconnect", "Logout"]; 2]
    );
    assert_eq!(
        (heard(world[back].account().base()), world[back].closed()),
        (vec!["Reconnect".to_owned()], None)
    );
}

#[test]
fn a_client_resumes_after_its_base_and_its_cell_have_died_together() {
    let (mut world, [ada]) = joined(0);
    world.call(ada, Direct { way: 0, n: 1 }).unwrap();
    world.run(2 * SECOND);
    world.call(ada, Direct { way: 0, n: 2 }).unwrap();
    world.set_stalled(ada, true);
    for shard in world.shards() {
        world.crash(shard);
    }
    world.resume(ada);
    world.call(ada, Direct { way: 0, n: 3 }).unwrap();
    assert_eq!(
        Vec::from_iter(world[ada].received::<Heard>().iter().map(|it| it.n)),
        [1, 2, 3]
    );
}

#[test]
fn a_client_for_which_too_much_has_gathered_is_told_that_it_cannot_go_on() {
    let (mut world, [ada]) = joined(0);
    let part = world[ada].account().base();
    world.disconnect(ada);
    act(&mut world, part, |ctx| {
        for n in 0..70_000 {
            ctx.tell(ctx.client(), Heard { way: 0, n });
        }
    });
    world.resume(ada);
    assert_eq!(
        world.wait_for(|world| world[ada].closed().cloned()).code,
        "too_slow"
    );
}

#[test]
fn calls_that_wait_for_a_client_outlive_a_crash_and_come_once() {
    let (mut world, [ada]) = joined(0);
    let cell = world[ada].entity().cell();
    let tell = |world: &mut World, n| world.ask(cell, Direct { way: 0, n }).unwrap();
    tell(&mut world, 1);
    world.save_all();
    world.disconnect(ada);
    world.run(SECOND / 2);
    tell(&mut world, 2);
    for n in [3, 4] {
        world.save_all();
        world.crash(world.shard_of(cell).unwrap());
        tell(&mut world, n);
    }
    world.resume(ada);
    world.run(SECOND);
    tell(&mut world, 5);
    world.run(SECOND);
    assert_eq!(
        Vec::from_iter(world[ada].received::<Heard>().iter().map(|heard| heard.n)),
        [1, 2, 3, 4, 5]
    );
}
