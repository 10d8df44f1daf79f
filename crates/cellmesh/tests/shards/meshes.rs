//! A space with a navigation mesh, on the level of the bundled game Keep.

use cellmesh::{
    NavMesh,
    movement::{self, Corrected, ReportMove, Stride},
    prelude::*,
    testing::{ClientId, World},
};

use crate::probe::{SECOND, calls, kinds};

kinds! {
    Scout: |parts| {
        parts.add(movement::reported).base().on(log_in);
        parts.cell().with::<Way>().on(set_speed).on(look).on(swing).on(wander).on(search).on(take_path)
    };
    Yard: |parts| parts;
}

calls! {
    #[call(exposed, reply = Looked)] Look { from: Vec3, to: Vec3 }
    #[call(exposed)] Swing { is_open: bool }
    #[call(exposed, reply = Vec<Vec3>)] Wander { from: Vec3 }
    #[call(exposed)] Search { to: Vec3, radius: f32 }
}

#[derive(Data, Clone, Default)]
pub(crate) struct Looked {
    can_walk: bool,
    can_see: bool,
    is_walkable: bool,
    height: Option<f32>,
    nearest: Option<Vec3>,
}

#[derive(Component, Default)]
struct Way {
    waypoints: Option<Vec<Vec3>>,
}

const OUTSIDE: Vec3 = Vec3::new(11.0, 0.0, 25.0);
const GARDEN: Vec3 = Vec3::new(11.0, 0.0, 33.0);

#[handler]
fn log_in(login: Login, ctx: &mut Ctx) {
    let (x, z) = login.name.split_once(',').unwrap();
    ctx.enter_world(
        "yard",
        Vec3::new(x.parse().unwrap(), 0.0, z.parse().unwrap()),
    );
}

#[handler]
fn set_speed(_: Ready, stride: &mut Stride) {
    stride.speed = 100.0;
}

#[handler]
fn look(Look { from, to }: Look, ctx: &Ctx) -> Looked {
    Looked {
        can_walk: ctx.can_walk(from, to),
        can_see: ctx.has_line_of_sight(from, to),
        is_walkable: ctx.is_walkable(to),
        height: ctx.ground_height(to),
        nearest: ctx.nearest_walkable(to),
    }
}

#[handler]
fn swing(Swing { is_open }: Swing, ctx: &mut Ctx) {
    ctx.set_door_open("gate", is_open);
}

#[handler]
fn wander(Wander { from }: Wander, ctx: &mut Ctx) -> Vec<Vec3> {
    (0..200)
        .filter_map(|_| ctx.random_reachable(from, 12.0))
        .collect()
}

#[handler]
fn search(Search { to, radius }: Search, ctx: &mut Ctx, pose: &Pose, way: &mut Way) {
    way.waypoints = None;
    ctx.find_path(pose.position, to).radius(radius);
}

#[handler]
fn take_path(path: PathFound, way: &mut Way) {
    way.waypoints = Some(path.waypoints);
}

fn world() -> World {
    let mesh =
        NavMesh::from_bytes(include_bytes!("../../../../games/keep/level/keep.navmesh")).unwrap();
    let mesh = mesh.door(
        "gate",
        Vec3::new(9.5, 0.0, 28.5),
        Vec3::new(12.5, 0.0, 28.5),
    );
    World::new(
        Game::new::<Scout>("meshes").space(Space::new::<Yard>("yard").mesh(mesh).view_radius(4.0)),
    )
}

fn enter(world: &mut World, place: &str) -> ClientId {
    let scout = world.log_in(place);
    world.run_until(|world| world[scout].space().is_some());
    scout
}

fn path(world: &mut World, scout: ClientId, to: Vec3, radius: f32) -> Vec<Vec3> {
    world.call(scout, Search { to, radius }).unwrap();
    world.wait_for(|world| world.get::<Way>(world[scout].entity())?.waypoints)
}

#[test]
fn height_chooses_the_floor_for_walking_and_for_sight() {
    let mut world = world();
    let scout = enter(&mut world, "24,24");
    let mut look = |from: [f32; 3], to: [f32; 3]| {
        let [from, to] = [from, to].map(|[x, y, z]| Vec3::new(x, y, z));
        world.call(scout, Look { from, to }).unwrap()
    };

    let under_the_bridge = look([30.0, 0.0, 18.0], [39.0, 0.0, 18.0]);
    assert!(
        under_the_bridge.can_walk
            && under_the_bridge.can_see
            && under_the_bridge.height == Some(0.0)
    );
    let onto_the_bridge = look([20.0, 0.0, 18.0], [39.0, 3.0, 18.0]);
    assert!(!onto_the_bridge.can_walk && onto_the_bridge.can_see && onto_the_bridge.is_walkable);
    assert!((onto_the_bridge.height.unwrap() - 3.0).abs() < 1e-3);
    assert!(!look([39.0, 0.0, 17.0], [39.0, 3.0, 18.0]).can_see);
    assert!(look([7.5, 0.0, 20.0], [7.5, 3.0, 6.0]).can_walk);

    let in_the_air = look([39.0, 3.0, 18.0], [42.0, 3.0, 18.0]);
    assert!(!in_the_air.can_walk && !in_the_air.is_walkable && in_the_air.height == Some(0.0));
    assert!(
        in_the_air
            .nearest
            .unwrap()
            .distance(Vec3::new(40.5, 3.0, 18.0))
            < 0.3
    );
}

#[test]
fn a_door_that_one_cell_shuts_is_shut_in_all_through_moves_and_crashes() {
    let mut world = world();
    let scouts = ["2,20", "11,25", "40,45", "46,20"].map(|place| enter(&mut world, place));
    world.set_cells(2);
    world.run(12 * SECOND);
    let cells = [0, 3].map(|index| {
        world
            .shard_of(world[scouts[index]].entity().cell())
            .unwrap()
    });
    assert_ne!(cells[0], cells[1]);

    for is_open in [false, true, false] {
        world.call(scouts[3], Swing { is_open }).unwrap();
        world.run(2 * SECOND);
        world.move_all();
        world.save_all();
        world.crash(cells[usize::from(is_open)]);
        world.run(4 * SECOND);
        for scout in scouts {
            let looked = world
                .call(
                    scout,
                    Look {
                        from: OUTSIDE,
                        to: GARDEN,
                    },
                )
                .unwrap();
            let has_path = !path(&mut world, scout, GARDEN, 0.0).is_empty();
            assert_eq!([looked.can_walk, looked.can_see, has_path], [is_open; 3]);
        }
    }

    let points = world.call(scouts[0], Wander { from: GARDEN }).unwrap();
    assert!(
        points
            .iter()
            .all(|at| (5.0..18.0).contains(&at.x) && (28.5..43.0).contains(&at.z))
    );
    assert!(points.iter().filter(|at| at.distance(GARDEN) > 4.0).count() > 100);
}

#[test]
fn each_leg_of_a_path_can_be_walked_and_a_wide_agent_does_not_fit_the_gate() {
    let mut world = world();
    let scout = enter(&mut world, "2,46");
    for goal in [GARDEN, Vec3::new(39.0, 3.0, 35.0)] {
        let waypoints = path(&mut world, scout, goal, 0.0);
        assert!(waypoints.len() > 3 && waypoints.last().unwrap().distance(goal) < 1e-3);
        for &[from, to] in waypoints.array_windows() {
            assert!(
                world.call(scout, Look { from, to }).unwrap().can_walk,
                "{from:?} to {to:?}"
            );
        }
    }
    assert!(!path(&mut world, scout, GARDEN, 1.0).is_empty());
    assert!(path(&mut world, scout, GARDEN, 1.6).is_empty());
}

#[test]
fn a_client_may_report_stairs_and_a_jump_but_no_flight_and_no_way_through_a_hedge() {
    let mut world = world();
    let mut is_taken = |start: &str, steps: &[[f32; 3]]| {
        let scout = enter(&mut world, start);
        let round = world[scout].received::<Corrected>()[0].round;
        for &[x, y, z] in steps {
            world.run(SECOND / 10);
            world
                .call(scout, ReportMove::new(Vec3::new(x, y, z), 0.0, round))
                .unwrap();
        }
        world[scout].received::<Corrected>().len() == 1
    };
    let stairs = Vec::from_iter(
        (0..12).map(|step| [7.5, 0.25 * (step + 1) as f32, 16.9 - 0.75 * step as f32]),
    );
    assert!(is_taken("7.5,18", &stairs));
    assert!(is_taken(
        "24,24",
        &[[24.0, 1.2, 24.5], [24.0, 1.4, 25.0], [24.0, 0.0, 26.0]]
    ));
    assert!(!is_taken("25,24", &[[25.0, 1.5, 24.0], [25.0, 3.0, 24.0]]));
    assert!(!is_taken("39,18", &[[39.0, 1.5, 18.0], [39.0, 3.0, 18.0]]));
    assert!(is_taken("15,27", &[[15.0, 0.0, 27.6]]));
    assert!(!is_taken(
        "16,27",
        &[
            [16.0, 0.0, 27.6],
            [16.0, 0.0, 28.2],
            [16.0, 0.0, 28.8],
            [16.0, 0.0, 29.4]
        ]
    ));
}
