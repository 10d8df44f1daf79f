//! Movement that a client reports.

use cellmesh::{
    movement::{self, Corrected, ReportMove, Stride},
    prelude::*,
    testing::{ClientId, World},
};

use crate::{probe, probe::*};

kinds! {
    Runner: |parts| parts.add(probe::module).add(movement::reported).add(|parts| _ = parts.base().on(enter)).cell().on(set_speed);
    Track: |_| ();
}

#[handler]
fn enter(_: Login, ctx: &mut Ctx) {
    ctx.enter_world("track", at(0.5));
}

#[handler]
fn set_speed(_: Ready, stride: &mut Stride) {
    stride.speed = 5.0;
}

fn at(x: f32) -> Vec3 {
    Vec3::new(x, 0.0, 0.5)
}

fn track() -> (World, ClientId) {
    let mut world = World::new(
        Game::new::<Runner>("race").space(Space::new::<Track>("track").grid(Grid::from_fn(
            200,
            1,
            |x, _| x != 100,
        ))),
    );
    let ada = world.log_in("ada");
    (world, ada)
}

/// Reports a step each tenth of a second, and returns the corrections that this brings.
fn run(world: &mut World, ada: ClientId, steps: impl IntoIterator<Item = f32>) -> Vec<f32> {
    let before = world[ada].received::<Corrected>();
    for x in steps {
        world.send_from(
            ada,
            ReportMove::new(at(x), 0.0, before.last().unwrap().round),
        );
        world.run(SECOND / 10);
    }
    world.run(SECOND / 10);
    world[ada].received::<Corrected>()[before.len()..]
        .iter()
        .map(|corrected| corrected.position.x)
        .collect()
}

#[test]
fn a_client_at_full_speed_is_never_corrected_even_when_its_reports_bunch_up() {
    let (mut world, ada) = track();
    let hero = world[ada].entity();
    assert_eq!(
        run(&mut world, ada, (1..=50).map(|n| 0.5 + n as f32 / 2.0)),
        [0.0; 0]
    );
    world.pause(world.shard_of(hero.cell()).unwrap(), SECOND * 8 / 10);
    assert_eq!(
        run(&mut world, ada, (51..=100).map(|n| 0.5 + n as f32 / 2.0)),
        [0.0; 0]
    );
    assert_eq!(world.position(hero), Some(at(50.5)));
}

#[test]
fn a_client_that_is_too_fast_is_corrected_once_and_standing_still_saves_up_only_a_second() {
    let (mut world, ada) = track();
    world.run(60 * SECOND);
    assert_eq!(run(&mut world, ada, [6.5, 7.0]), [0.5]);
    let stopped_at = run(&mut world, ada, (1..=100).map(|n| 0.5 + n as f32 * 0.6));
    assert!(
        matches!(stopped_at[..], [x] if x > 25.0 && x < 35.0),
        "{stopped_at:?}"
    );
}

#[test]
fn a_wall_and_a_push_by_the_server_correct_the_client() {
    let (mut world, ada) = track();
    let hero = world[ada].entity();
    act(&mut world, hero.cell(), |ctx| {
        ctx.teleport("track", at(99.5))
    });
    world.run(SECOND);
    assert_eq!(
        world[ada].received::<Corrected>().last().unwrap().position,
        at(99.5)
    );
    assert_eq!(run(&mut world, ada, [101.5]), [99.5]);
    assert_eq!(
        (run(&mut world, ada, [99.9]), world.position(hero)),
        (vec![], Some(at(99.9)))
    );
}
