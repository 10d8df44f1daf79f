//! Inputs for each tick.

use cellmesh::{
    prelude::*,
    testing::{
        ClientId, World,
        replica::{Value, named},
    },
};

const SECOND: Duration = Duration::from_secs(1);

#[derive(Input, Clone, Default)]
struct Keys {
    #[range(-1.0..=1.0)]
    x: f32,
    #[hold]
    aim: f32,
    number: u32,
    padding: String,
}

#[derive(Component, Default)]
struct Played {
    numbers: Vec<u32>,
    ticks: u32,
    aim: f32,
}

struct Runner;

impl Kind for Runner {
    const NAME: &str = "Runner";

    fn define(parts: &mut Parts) {
        parts.base().on(log_in).on(leave);
        parts.cell().input::<Keys>().with::<Played>().system(run);
    }
}

struct Track;

impl Kind for Track {
    const NAME: &str = "Track";

    fn define(_: &mut Parts) {}
}

#[derive(Call)]
#[call(exposed)]
struct Leave;

#[handler]
fn log_in(login: Login, ctx: &mut Ctx) {
    let x = login.name.parse().unwrap_or(0.0);
    ctx.enter_world("track", Vec3::new(x, 0.0, 0.0));
}

#[handler]
fn leave(_: Leave, ctx: &mut Ctx) {
    ctx.leave_world();
}

#[system]
fn run(pose: &mut Pose, keys: &Keys, played: &mut Played) {
    pose.position.x += keys.x;
    played.ticks += 1;
    played.aim = keys.aim;
    if keys.number > 0 {
        played.numbers.push(keys.number);
    }
}

fn game(tick_hz: u32) -> Game {
    Game::new::<Runner>("inputs").space(
        Space::new::<Track>("track")
            .tick_hz(tick_hz)
            .view_radius(10.0),
    )
}

fn start(tick_hz: u32) -> (World, ClientId) {
    let mut world = World::new(game(tick_hz));
    let ada = world.log_in("ada");
    (world, ada)
}

fn played(world: &World, client: ClientId) -> Played {
    world.get(world[client].entity()).unwrap()
}

fn numbered(number: u32) -> Keys {
    Keys {
        x: 0.75,
        aim: number as f32,
        number,
        ..Keys::default()
    }
}

#[test]
fn each_is_played_once_and_in_order_through_jitter_moves_and_crossings() {
    let (mut world, ada) = start(50);
    for x in (0..20).map(|index| index * 15) {
        world.log_in(&x.to_string());
    }
    let shards_before = world.shards().len();
    world.set_cells(3);
    world.run_until(|world| world.shards().len() == shards_before + 2);
    world.run(5 * SECOND);
    world.set_latency(ada, Duration::from_millis(100), Duration::from_millis(60));

    let cell = world[ada].entity().cell();
    let mut cells = Vec::new();
    for number in 1..=400 {
        world.send_from(ada, numbered(number));
        world.run(Duration::from_millis(20));
        cells.extend(world.shard_of(cell).filter(|shard| !cells.contains(shard)));
        if number == 200 {
            world.move_all();
        }
    }
    world.run(SECOND);

    assert_eq!(played(&world, ada).numbers, Vec::from_iter(1..=400));
    assert_eq!(cells.len(), 3);
    let ack = world[ada].replica().input_ack().unwrap();
    assert_eq!((ack.last_call, ack.x), (400, 300.0));
}

#[test]
fn a_handler_that_a_system_calls_sees_only_the_held_fields() {
    #[derive(Call)]
    struct Look;

    #[system]
    fn call_on_input(ctx: &mut Ctx, keys: &Keys) {
        if keys.number > 0 {
            ctx.send(ctx.id().cell(), Look);
        }
    }

    #[handler]
    fn look(_: Look, keys: &Keys, played: &mut Played) {
        played.numbers.push(keys.number);
        played.aim = keys.aim;
    }

    struct Looker;

    impl Kind for Looker {
        const NAME: &str = "Looker";

        fn define(parts: &mut Parts) {
            parts.base().on(log_in);
            let cell = parts.cell().input::<Keys>().with::<Played>();
            cell.system(call_on_input).on(look);
        }
    }

    let mut world = World::new(Game::new::<Looker>("inputs").space(Space::new::<Track>("track")));
    let ada = world.log_in("ada");
    world.send_from(ada, numbered(7));
    world.run(SECOND);

    let played = played(&world, ada);
    assert_eq!((played.numbers, played.aim), (vec![0], 7.0));
}

#[test]
fn a_frame_names_just_the_inputs_that_its_position_includes() {
    let (mut world, ada) = start(20);
    for number in 1..=4 {
        world.send_from(ada, numbered(number));
    }
    let mut acks = Vec::new();
    for _ in 0..30 {
        world.step();
        let ack = world[ada].replica().input_ack().unwrap();
        acks.push((ack.last_call, ack.x));
    }
    acks.dedup();
    assert_eq!(acks, [(0, 0.0), (1, 0.75), (2, 1.5), (3, 2.25), (4, 3.0)]);
}

#[test]
fn a_tick_with_no_input_has_the_defaults_and_the_held_fields() {
    let (mut world, ada) = start(20);
    world.hold_input(ada, Some(numbered(7)));
    world.run(SECOND);
    world.disconnect(ada);
    world.run(SECOND);

    let position = world.position(world[ada].entity());
    let before = played(&world, ada);
    world.run(SECOND);
    let after = played(&world, ada);
    assert_eq!((before.numbers.len(), after.ticks - before.ticks), (21, 20));
    assert_eq!((after.numbers, after.aim), (before.numbers, 7.0));
    assert_eq!(world.position(world[ada].entity()), position);
}

#[test]
fn a_client_that_sends_too_fast_gains_nothing_and_is_told_to_slow_down() {
    let (mut world, ada) = start(20);
    let ticks_before = played(&world, ada).ticks;
    for number in 1..=300 {
        world.send_from(ada, numbered(number));
        world.step();
    }
    let played = played(&world, ada);
    assert!((59..=60).contains(&played.numbers.len()) && played.ticks - ticks_before == 60);
    assert!(played.numbers.is_sorted() && played.numbers.last() > Some(&290));
    assert_eq!(world[ada].replica().input_ack().unwrap().spare, 3);
}

#[test]
fn the_burst_after_a_stall_is_reported_at_once() {
    let (mut world, ada) = start(50);
    for number in 1..=9 {
        world.send_from(ada, numbered(number));
    }
    let spare = world
        .wait_for(|world| Some(world[ada].replica().input_ack()?.spare).filter(|spare| *spare > 0));
    assert_eq!((spare, played(&world, ada).numbers.len()), (3, 1));
}

#[test]
fn a_resume_repeats_no_input() {
    let (mut world, ada) = start(20);
    world.set_latency(ada, Duration::from_millis(100), Duration::ZERO);
    for number in 1..=20 {
        world.send_from(ada, numbered(number));
        world.run(Duration::from_millis(100));
        if number % 5 == 0 {
            world.resume(ada);
        }
    }
    world.run(SECOND);
    assert_eq!(played(&world, ada).numbers, Vec::from_iter(1..=20));
}

#[test]
fn a_bad_input_is_refused_with_its_field_and_the_next_is_played() {
    let (mut world, ada) = start(20);
    let mut reason = |field: &str, value: Value| {
        let refusal = world
            .call_by_name(ada, "Keys", named([(field, value), ("number", 1.into())]))
            .unwrap_err();
        assert_eq!(refusal.code(), "bad_arguments");
        refusal.reason().to_owned()
    };
    assert_eq!(
        reason("x", 1.5.into()),
        "Keys: `x`: 1.5 is not in -1.0..=1.0"
    );
    assert!(reason("aim", f32::NAN.into()).contains("`aim`"));
    assert!(reason("aim", f64::INFINITY.into()).contains("`aim`"));
    assert!(reason("padding", "x".repeat(2000).into()).contains("1024 bytes"));

    world.call(ada, numbered(2)).unwrap();
    assert_eq!(played(&world, ada).numbers, [2]);
}

#[test]
fn inputs_that_are_on_their_way_when_the_player_leaves_are_dropped_quietly() {
    let (mut world, ada) = start(20);
    world.call(ada, Leave).unwrap();
    world.run(SECOND);
    assert_eq!(world.call(ada, numbered(1)), Ok(()));
    assert_eq!(world[ada].replica().input_ack(), None);
}

#[test]
#[should_panic(expected = "`Keys` is an input, which only a cell part takes")]
fn a_base_part_takes_none() {
    struct Sitter;

    impl Kind for Sitter {
        const NAME: &str = "Sitter";

        fn define(parts: &mut Parts) {
            parts.base().input::<Keys>();
        }
    }

    World::new(Game::new::<Sitter>("inputs"));
}
