//! Systems: what they take, their order, and running them at once.

use std::{
    collections::HashSet,
    sync::Mutex,
    thread::{self, ThreadId},
};

use cellmesh::{prelude::*, testing::World};

use crate::{probe, probe::*};

#[derive(Component, Default)]
struct Heat {
    #[public]
    degrees: u32,
}

#[derive(Component, Default)]
struct Neighbours {
    hottest: u32,
}

#[derive(Component, Default)]
struct Luck {
    rolls: u64,
}

#[derive(Component, Default)]
struct Burning {
    ticks: u32,
}

#[derive(Data, Clone, Default)]
struct Rules {
    step: u32,
    ignition: u32,
}

#[derive(Data, Clone, Default)]
struct Smoke(u32);

calls! {
    #[call(reply = u32)] Sniff {}
}

static THREADS: Mutex<Option<HashSet<ThreadId>>> = Mutex::new(None);

#[system]
fn warm(heat: &mut Heat, burning: Option<&Burning>, #[resource] rules: &Rules) {
    heat.degrees += if burning.is_some() { 0 } else { rules.step };
}

#[system]
fn gamble(ctx: &mut Ctx, pose: &mut Pose, luck: &mut Luck, #[state] turns: &mut u32) {
    for threads in THREADS.lock().unwrap().iter_mut() {
        threads.insert(thread::current().id());
    }
    *turns += 1;
    luck.rolls = luck.rolls.wrapping_mul(31) + ctx.random_below(1000) as u64 + u64::from(*turns);
    pose.position.x += ctx.random() - 0.5;
    if turns.is_multiple_of(97) {
        ctx.spawn::<Log>(pose.position);
    }
}

#[system]
fn feel(pose: &Pose, neighbours: &mut Neighbours, others: Query<Heat>) {
    neighbours.hottest = others
        .within(pose.position, 3.0)
        .map(|other| *other.degrees)
        .max()
        .unwrap_or(0);
}

#[system]
fn ignite(heat: &Heat, #[resource] rules: &Rules) -> Option<Burning> {
    (heat.degrees >= rules.ignition).then(Burning::default)
}

#[system]
fn burn(ctx: &mut Ctx, burning: &mut Burning, #[resource] smoke: &mut Smoke) {
    burning.ticks += 1;
    smoke.0 += 1;
    if burning.ticks == 40 {
        ctx.destroy();
    }
}

#[handler]
fn sniff(_: Sniff, #[resource] smoke: &Smoke) -> u32 {
    smoke.0
}

kinds! {
    Nobody: |_| ();
    Hearth: |parts| parts.uses::<Log>().uses::<Cat>().add(probe::module).cell().on(sniff);
    Cat: |parts| parts.cell().with::<Neighbours>().system(feel);
    Log: |parts| parts.cell().with::<Heat>().with::<Luck>().system(warm).system(gamble).system(ignite).system(burn);
}

fn hearth() -> Mailbox {
    SpaceId::named("hearth").cell()
}

fn game(space: impl FnOnce(Space) -> Space) -> Game {
    let game = Game::new::<Nobody>("fire").resource(Rules {
        step: 1,
        ignition: 10,
    });
    game.space(space(Space::new::<Hearth>("hearth")))
        .space(Space::new::<Hearth>("cold"))
}

fn light(world: &mut World) -> (EntityId, EntityId) {
    act(world, hearth(), |ctx| {
        (
            ctx.spawn::<Log>(Vec3::default()).id(),
            ctx.spawn::<Cat>(Vec3::default()).id(),
        )
    })
}

#[test]
fn a_later_system_sees_what_an_earlier_one_did_to_another_kind() {
    for (order, lag) in [([warm, feel], 0), ([feel, warm], 1)] {
        let mut world = World::new(game(|space| space).order(&order));
        let (log, cat) = light(&mut world);
        world.run(SECOND / 5);
        assert_eq!(
            world.get::<Heat>(log).unwrap().degrees - world.get::<Neighbours>(cat).unwrap().hottest,
            lag
        );
    }
}

#[test]
fn a_returned_component_is_inserted_once_and_a_resource_stays_in_its_shard_through_moves_and_restarts()
 {
    let game = || {
        game(|space| {
            space.resource(Rules {
                step: 5,
                ignition: 12,
            })
        })
    };
    let mut world = World::new(game());
    let (log, _) = light(&mut world);
    world.run_until(|world| {
        world
            .get::<Burning>(log)
            .is_some_and(|burning| burning.ticks == 10)
    });
    assert_eq!(world.get::<Heat>(log).unwrap().degrees, 15);
    world.move_all();
    world.run(SECOND / 2);
    world.restart(game(), SECOND);
    world.run(3 * SECOND);
    assert_eq!(
        [hearth(), SpaceId::named("cold").cell()].map(|space| world.ask(space, Sniff {})),
        [Ok(40), Ok(0)]
    );
}

#[test]
fn a_resource_that_no_code_changes_follows_the_game_to_a_new_version() {
    let mut world = World::new(game(|space| space));
    world.run(SECOND);
    world.restart(
        game(|space| {
            space.resource(Rules {
                step: 1000,
                ignition: 1,
            })
        }),
        SECOND,
    );
    let (log, _) = light(&mut world);
    assert_eq!(world.get::<Heat>(log).unwrap().degrees, 1000);
}

#[test]
fn systems_that_run_at_once_leave_the_very_same_world() {
    let play = |parallel: bool, seed: u64| {
        let mut world = World::with_seed(
            game(|space| {
                if parallel {
                    space.parallel_systems()
                } else {
                    space
                }
            }),
            seed,
        );
        for _ in 0..20 {
            light(&mut world);
        }
        world.run(5 * SECOND);
        world.move_all();
        world.run(5 * SECOND);
        world.snapshot(world.shard_of(hearth()).unwrap())
    };
    *THREADS.lock().unwrap() = Some(HashSet::new());
    for seed in 0..5 {
        assert!(
            play(true, seed) == play(false, seed) && play(false, seed) != play(false, seed + 1),
            "seed {seed}"
        );
    }
    // Other tests may have added their own threads, but none of rayon's.
    let threads = THREADS.lock().unwrap().take().unwrap();
    assert!(threads.len() > 1, "no system has left the test's thread");
}

#[system]
fn scorch(ctx: &mut Ctx, pose: &mut Pose, heat: &mut Heat, #[resource] smoke: &mut Smoke) {
    heat.degrees += 1;
    smoke.0 += 1;
    match pose.position.x {
        1.0 => {
            ctx.destroy();
            panic!("too hot");
        }
        2.0 => pose.position.y = f32::NAN,
        _ => {}
    }
}

#[test]
fn a_system_that_panics_is_undone_for_that_entity_alone() {
    kinds! { Ember: |parts| parts.cell().with::<Heat>().system(scorch); }
    let mut world = World::new(game(Space::parallel_systems).kind::<Ember>());
    world.expect_errors();
    let embers = act(&mut world, hearth(), |ctx| {
        [0.0, 1.0, 2.0, 3.0].map(|x| ctx.spawn::<Ember>(Vec3::new(x, 0.0, 0.0)).id())
    });
    assert_eq!(
        embers.map(|ember| world.get::<Heat>(ember).unwrap().degrees),
        [1, 0, 0, 1]
    );
    assert!(
        world.errors()[0] == "`scorch` panicked for a Ember and was undone: too hot"
            && world.errors()[1].ends_with("is not finite")
    );
    assert_eq!(
        (world.ask(hearth(), Sniff {}), world.position(embers[2])),
        (Ok(2), Some(Vec3::new(2.0, 0.0, 0.0)))
    );
}
