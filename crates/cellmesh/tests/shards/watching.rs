//! Clients that watch a shared base part.

use cellmesh::{
    prelude::*,
    testing::{ClientId, World},
};

use crate::{game::*, probe::*};

fn found(world: &mut World) -> EntityId {
    let guild = act(world, SpaceId::named("a").cell(), |ctx| {
        ctx.create::<Actor>().id()
    });
    world.run(SECOND);
    guild
}

fn watch(world: &mut World, client: ClientId, entity: EntityId, wanted: bool) {
    let base = world[client].entity().base();
    act(world, base, move |ctx| {
        if wanted {
            ctx.watch(entity)
        } else {
            ctx.unwatch(entity)
        }
    });
}

#[test]
fn a_watcher_sees_the_shared_fields_and_hears_the_group_until_the_end() {
    let (mut world, clients @ [ada, grace, _]) = joined(0);
    let guild = found(&mut world);
    for client in [ada, grace] {
        watch(&mut world, client, guild, true);
    }
    world.run(10 * SLEEP_AFTER);
    world.ask(guild.base(), Earn { gold: 4 }).unwrap();
    world.run(SECOND);
    let seen = |client: ClientId| {
        world[client]
            .get::<Wallet>(guild)
            .map(|wallet| (wallet.gold, wallet.earned_today))
    };
    assert_eq!(clients.map(seen), [Some((4, 0)), Some((4, 0)), None]);

    act(&mut world, guild.base(), |ctx| {
        ctx.tell(ctx.viewers(), Heard { way: 0, n: 1 })
    });
    watch(&mut world, grace, guild, false);
    world.run(SECOND);
    act(&mut world, guild.base(), |ctx| {
        (
            ctx.tell(ctx.viewers(), Heard { way: 0, n: 2 }),
            ctx.destroy(),
        )
            .0
    });
    world.move_all();
    world.run(SECOND);
    assert_eq!(
        clients.map(|client| (
            world[client].received::<Heard>().len(),
            world[client].sees(guild)
        )),
        [(2, false), (1, false), (0, false)]
    );
}

#[test]
fn a_watch_follows_the_player_to_a_new_connection_and_ends_at_the_logout() {
    let (mut world, [ada]) = joined(0);
    let guild = found(&mut world);
    watch(&mut world, ada, guild, true);
    world.disconnect(ada);
    world.ask(guild.base(), Earn { gold: 4 }).unwrap();
    world.run(SECOND);
    let ada = world.log_in("0");
    assert_eq!(world[ada].get::<Wallet>(guild).unwrap().gold, 4);
    world.restart(game(), SECOND);
    world.ask(guild.base(), Earn { gold: 1 }).unwrap();
    world.run(SECOND);
    assert_eq!(world[ada].get::<Wallet>(guild).unwrap().gold, 5);
    world.log_out(ada);
    world.run_until(|world| population(world) == 0);
    let ada = world.log_in("0");
    assert!(!world[ada].sees(guild));
}

#[test]
fn the_last_word_on_a_watch_holds_on_a_faulty_network() {
    for seed in 0..20 {
        let (mut world, [ada]) = joined(seed);
        let mut random = fastrand::Rng::with_seed(seed);
        let guild = found(&mut world);
        let mut wanted = false;
        world.set_network_faults(0.2);
        for _ in 0..15 {
            wanted = random.bool();
            watch(&mut world, ada, guild, wanted);
            world.send(guild.base(), Earn { gold: 1 });
            move_one(&mut world, &mut random);
        }
        world.set_network_faults(0.0);
        world.run(10 * SECOND);
        assert_eq!(
            world[ada].get::<Wallet>(guild).map(|wallet| wallet.gold),
            wanted.then_some(15),
            "seed {seed}"
        );
    }
}

#[test]
fn a_watch_outlasts_a_long_pause_and_a_rollback_of_the_watched_shard() {
    let (mut world, [ada]) = joined(0);
    let own = world.shard_of(world[ada].entity().base());
    let guilds = [(); 4].map(|()| found(&mut world));
    let guild = guilds
        .into_iter()
        .find(|guild| world.shard_of(guild.base()) != own)
        .unwrap();
    let shard = world.shard_of(guild.base()).unwrap();
    world.run(SECOND);
    world.set_automatic_saves(false);
    watch(&mut world, ada, guild, true);
    world.run(SECOND);
    world.crash(shard);
    world.ask(guild.base(), Earn { gold: 1 }).unwrap();
    world.run_until(|world| world[ada].get::<Wallet>(guild).unwrap().gold == 1);

    world.pause(shard, 40 * SECOND);
    world.run(42 * SECOND);
    world.ask(guild.base(), Earn { gold: 1 }).unwrap();
    world.run(SECOND / 10);
    assert_eq!(world[ada].get::<Wallet>(guild).unwrap().gold, 2);
}

#[test]
fn a_player_outlasts_a_long_pause_of_its_own_shard() {
    let (mut world, [ada]) = joined(0);
    world.pause(
        world.shard_of(world[ada].entity().base()).unwrap(),
        40 * SECOND,
    );
    world.run(42 * SECOND);
    assert_eq!(world.call(ada, Earn { gold: 1 }), Ok(1));
}
