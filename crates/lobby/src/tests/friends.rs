use cellmesh::{
    prelude::*,
    testing::{ClientId, World},
};

use super::SECOND;
use crate::{Friends, LobbyError, PresenceChanged};

struct Player;

impl Kind for Player {
    const NAME: &str = "Player";

    fn define(parts: &mut Parts) {
        let base = parts.add(crate::friends).base().with::<Diary>();
        base.on(befriend).on(wake).on(note);
    }
}

#[derive(Component, Default)]
struct Diary {
    #[persist]
    wakings: u32,
    changes: Vec<bool>,
}

#[derive(Call)]
#[call(exposed)]
struct Befriend {
    other: EntityId,
}

#[handler]
fn befriend(call: Befriend, ctx: &mut Ctx, friends: &mut Friends) -> Result<(), LobbyError> {
    friends.add(ctx, call.other)
}

#[handler]
fn wake(_: Loaded, diary: &mut Diary) {
    diary.wakings += 1;
}

#[handler]
fn note(changed: PresenceChanged, diary: &mut Diary) {
    diary.changes.push(changed.is_online);
}

fn start() -> (World, ClientId, ClientId) {
    let mut world = World::new(Game::new::<Player>("test"));
    let ada = world.log_in("ada");
    let grace = world.log_in("grace");
    (world, ada, grace)
}

fn befriend_in(world: &mut World, client: ClientId, other: ClientId) {
    let other = world[other].account();
    world.call(client, Befriend { other }).unwrap();
    world.run(SECOND / 5);
}

fn shown(world: &World, client: ClientId) -> Vec<bool> {
    world[client]
        .own::<Friends>()
        .iter()
        .map(|(_, is_online)| is_online)
        .collect()
}

#[test]
fn friends_see_each_other_come_and_go_at_once() {
    let (mut world, ada, grace) = start();
    befriend_in(&mut world, ada, grace);
    befriend_in(&mut world, grace, ada);
    assert_eq!([shown(&world, ada), shown(&world, grace)], [[true], [true]]);

    world.log_out(grace);
    world.run(SECOND / 5);
    assert_eq!(shown(&world, ada), [false]);
    let grace = world.log_in("grace");
    assert_eq!([shown(&world, ada), shown(&world, grace)], [[true], [true]]);

    world.run(60 * SECOND);
    assert_eq!(
        world.get::<Diary>(world[ada].account()).unwrap().changes,
        [true, false, true]
    );
}

#[test]
fn an_offline_friend_is_neither_woken_nor_kept_in_memory() {
    let (mut world, ada, grace) = start();
    befriend_in(&mut world, ada, grace);
    world.log_out(grace);
    world.run(90 * SECOND);
    world.log_out(ada);
    world.run(SECOND);
    let ada = world.log_in("ada");
    world.run(90 * SECOND);

    assert_eq!(shown(&world, ada), [false]);
    assert_eq!(world.entities::<Player>(), [world[ada].account()]);
    assert_eq!(
        world.get::<Diary>(world[grace].account()).unwrap().wakings,
        0
    );

    // Grace does not list Ada, who therefore finds out by herself.
    world.log_in("grace");
    world.run(15 * SECOND);
    assert_eq!(shown(&world, ada), [true]);
}

#[test]
fn what_a_crash_has_lost_is_mended() {
    let (mut world, ada, grace) = start();
    befriend_in(&mut world, ada, grace);
    world.run(10 * SECOND);
    world.set_automatic_saves(false);
    let home = world.shard_of(world[ada].account().base()).unwrap();
    assert_ne!(world.shard_of(world[grace].account().base()), Some(home));

    world.log_out(grace);
    world.run(SECOND);
    world.crash(home);
    world.run(SECOND);
    assert_eq!(shown(&world, ada), [true]);
    world.run(15 * SECOND);
    assert_eq!(shown(&world, ada), [false]);
}

#[test]
fn the_list_has_a_limit() {
    let (mut world, ada, _) = start();
    let mut add = |number: u32| {
        let other = EntityId::named::<Player>(&number.to_string());
        world
            .call(ada, Befriend { other })
            .err()
            .and_then(|refusal| refusal.cause())
    };
    assert!((0..200).all(|number| add(number).is_none()));
    assert_eq!([add(0), add(200)], [None, Some(LobbyError::TooManyFriends)]);
    world.run(20 * SECOND);
    assert_eq!(shown(&world, ada), [false; 200]);
}
