//! Queries that see the world as a client has drawn it.

use cellmesh::{
    prelude::*,
    testing::{ClientId, World},
};

const SECOND: Duration = Duration::from_secs(1);
const SPEED: f32 = 10.0;
/// The runners go to and fro between these two.
const ENDS: [f32; 2] = [0.0, 200.0];

#[derive(Component, Default)]
struct Running {
    #[public]
    velocity: f32,
}

#[derive(Component, Default)]
struct Sightings {
    by_input: Vec<f32>,
}

#[derive(Input, Default)]
struct Trigger {
    is_pulled: bool,
}

/// Replies with the x of the target as the client has drawn it, and as it is now.
#[derive(Call)]
#[call(exposed, reply = Vec<f32>)]
struct Aim {
    /// The target must be found within a centimetre of this.
    near: Option<Vec3>,
}

struct Player<const UPGRADED: bool>;

#[derive(Component, Default)]
struct Badge {
    #[sync(all_clients)]
    colour: u8,
}

impl<const UPGRADED: bool> Kind for Player<UPGRADED> {
    const NAME: &str = "Player";

    fn define(parts: &mut Parts) {
        parts.base().on(log_in);
        let cell = parts.cell().input::<Trigger>().with::<Sightings>();
        cell.on(aim).system(follow).system(note_sighting);
        if UPGRADED {
            cell.with::<Badge>();
        }
    }
}

struct Target;

impl Kind for Target {
    const NAME: &str = "Target";

    fn define(parts: &mut Parts) {
        parts.cell().with::<Running>().rewind().system(run);
    }
}

/// These give the space a reason to split.
struct Post;

impl Kind for Post {
    const NAME: &str = "Post";

    fn define(_: &mut Parts) {}
}

struct Range;

impl Kind for Range {
    const NAME: &str = "Range";

    fn define(parts: &mut Parts) {
        parts.uses::<Target>().uses::<Post>().cell().on(set_up);
    }
}

#[handler]
fn set_up(_: Ready, ctx: &mut Ctx) {
    ctx.spawn::<Target>(Vec3::new(5.0, 0.0, 0.0))
        .with(Running { velocity: SPEED });
    for x in 0..200 {
        ctx.spawn::<Post>(Vec3::new(x as f32, 0.0, 0.0));
    }
}

#[handler]
fn log_in(_: Login, ctx: &mut Ctx) {
    ctx.enter_world("range", Vec3::default());
}

#[system]
fn run(ctx: &Ctx, pose: &mut Pose, running: &mut Running) {
    pose.position.x += running.velocity * ctx.tick_seconds();
    if !(ENDS[0]..ENDS[1]).contains(&pose.position.x) {
        running.velocity = -running.velocity;
    }
}

/// The shooter stays behind the target, and so crosses each border at another time.
#[system]
fn follow(pose: &mut Pose, targets: Query<Running>) {
    if let Some(target) = targets.iter().next() {
        pose.position.x = target.position().x - 8.0;
    }
}

#[system]
fn note_sighting(trigger: &Trigger, sightings: &mut Sightings, targets: Query<Running>) {
    if trigger.is_pulled {
        sightings
            .by_input
            .extend(targets.as_drawn().iter().map(|target| target.position().x));
    }
}

#[handler]
fn aim(call: Aim, targets: Query<Running>) -> Vec<f32> {
    let drawn = match call.near {
        Some(point) => Vec::from_iter(targets.as_drawn().within(point, 0.01)),
        None => Vec::from_iter(targets.as_drawn().iter()),
    };
    drawn
        .into_iter()
        .chain(targets.iter())
        .map(|target| target.position().x)
        .collect()
}

fn game<const UPGRADED: bool>(rewind_max: Option<Duration>) -> Game {
    let mut range = Space::new::<Range>("range").tick_hz(50).view_radius(20.0);
    if let Some(time) = rewind_max {
        range = range.rewind_max(time);
    }
    Game::new::<Player<UPGRADED>>("rewind").space(range)
}

fn start(rewind_max: Option<Duration>, round_trip_ms: u64) -> (World, ClientId, EntityId) {
    let mut world = World::new(game::<false>(rewind_max));
    let ada = world.log_in("ada");
    world.set_latency(
        ada,
        Duration::from_millis(round_trip_ms),
        Duration::from_millis(20),
    );
    world.run(3 * SECOND);
    let target = world.entities::<Target>()[0];
    (world, ada, target)
}

/// Aims in each step for a while, and expects the server to find the target where it was drawn.
#[track_caller]
fn expect_agreement(
    world: &mut World,
    ada: ClientId,
    target: EntityId,
    steps: u32,
    mut disturb: impl FnMut(&mut World, u32),
) {
    let mut shots = Vec::new();
    for step in 0..steps {
        let drawn = world[ada].drawn_position(target).unwrap();
        shots.push((drawn.x, world.send_from(ada, Aim { near: Some(drawn) })));
        world.step();
        disturb(world, step);
    }
    world.run(SECOND);
    for (step, (drawn, ticket)) in shots.into_iter().enumerate() {
        let found = world[ada].reply(&ticket).unwrap().unwrap();
        assert!(
            found.len() == 2,
            "in step {step} it was drawn at {drawn}, and is at {found:?}"
        );
    }
}

#[test]
fn a_handler_finds_the_target_where_the_client_has_drawn_it() {
    let (mut world, ada, target) = start(None, 100);
    expect_agreement(&mut world, ada, target, 200, |_, _| {});

    let found = world.call(ada, Aim { near: None }).unwrap();
    assert!((1.4..2.2).contains(&(found[1] - found[0])), "{found:?}");
}

#[test]
fn a_system_finds_it_as_it_was_drawn_with_that_ticks_input() {
    let (mut world, ada, target) = start(None, 100);
    let mut drawn = Vec::new();
    for _ in 0..100 {
        drawn.push(world[ada].drawn_position(target).unwrap().x);
        world.send_from(ada, Trigger { is_pulled: true });
        world.run(Duration::from_millis(20));
    }
    world.run(SECOND);

    let found = world
        .get::<Sightings>(world[ada].entity())
        .unwrap()
        .by_input;
    assert_eq!(found.len(), drawn.len());
    assert!(
        found
            .iter()
            .zip(&drawn)
            .all(|(found, drawn)| (found - drawn).abs() < 0.01)
    );
}

#[test]
fn it_holds_in_the_next_cell_and_through_crossings_of_both() {
    let (mut world, ada, target) = start(None, 100);
    let shards_before = world.shards().len();
    world.set_cells(3);
    world.run_until(|world| world.shards().len() == shards_before + 2);

    let shooter = world[ada].entity();
    let mut places = Vec::new();
    expect_agreement(&mut world, ada, target, 4000, |world, _| {
        if let Some(both) = world
            .shard_of(shooter.cell())
            .zip(world.shard_of(target.cell()))
        {
            places.push(both);
        }
    });
    places.dedup();
    assert!(places.len() >= 8, "{places:?}");
}

#[test]
fn it_holds_through_moves_and_an_upgrade_that_resets_the_view() {
    let (mut world, ada, target) = start(None, 60);
    expect_agreement(&mut world, ada, target, 300, |world, step| {
        if step % 20 == 0 {
            world.move_all();
        }
        if step == 150 {
            world.deploy(game::<true>(None));
        }
    });
    assert!(world[ada].get::<Badge>(world[ada].entity()).is_some());
}

#[test]
fn no_claim_goes_back_further_than_the_space_allows() {
    for (rewind_max, metres) in [
        (None, 2.5),
        (Some(SECOND / 2), 5.0),
        (Some(Duration::ZERO), 0.0),
    ] {
        let (mut world, ada, _) = start(rewind_max, 800);
        let found = world.call(ada, Aim { near: None }).unwrap();
        let rewound = found[1] - found[0];
        assert!(
            (metres - 0.45..=metres).contains(&rewound),
            "{rewind_max:?}: {rewound}"
        );
    }
}
