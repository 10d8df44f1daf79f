use std::collections::BTreeSet;

use cellmesh::{prelude::*, testing::World};

use super::*;

const SIDE: u32 = 40;
const RADIUS: f32 = 0.4;
const TICK: Duration = Duration::from_millis(50);

#[derive(Data, Clone, Default)]
struct Cast {
    roles: Vec<Role>,
}

#[derive(Data, Component, Clone, Default)]
struct Role {
    start: Vec3,
    radius: f32,
    /// A blocker has none.
    goal: Option<Vec3>,
    has_arrived: Option<bool>,
    /// Whether its goal jumps about, as that of a chase does.
    is_chasing: bool,
}

struct Nobody;

impl Kind for Nobody {
    const NAME: &str = "Nobody";

    fn define(_: &mut Parts) {}
}

struct Field;

impl Kind for Field {
    const NAME: &str = "Field";

    fn define(parts: &mut Parts) {
        parts.uses::<Unit>().cell().on(populate);
    }
}

struct Unit;

impl Kind for Unit {
    const NAME: &str = "Unit";

    fn define(parts: &mut Parts) {
        parts.cell().system(chase);
        parts
            .add(agent)
            .cell()
            .with::<Role>()
            .on(set_out)
            .on(arrive)
            .on(give_up);
    }
}

#[handler]
fn populate(_: Ready, ctx: &mut Ctx, #[resource] cast: &Cast) {
    for role in &cast.roles {
        ctx.spawn::<Unit>(role.start)
            .with(Agent::new(4.0, role.radius))
            .with(role.clone());
    }
}

#[handler]
fn set_out(_: Ready, ctx: &mut Ctx, pose: &Pose, role: &Role, agent: &mut Agent) {
    if let Some(goal) = role.goal {
        agent.go_to(ctx, pose, goal);
    }
}

#[system]
fn chase(ctx: &mut Ctx, pose: &Pose, role: &mut Role, agent: &mut Agent) {
    if role.is_chasing
        && let Some(goal) = &mut role.goal
    {
        let next = *goal + at(ctx.random() - 0.5, ctx.random() - 0.5) * 1.4;
        if ctx.is_walkable(next) {
            *goal = next;
        }
        agent.go_to(ctx, pose, *goal);
    }
}

#[handler]
fn arrive(_: Arrived, role: &mut Role) {
    role.has_arrived = Some(true);
}

#[handler]
fn give_up(_: NoWay, role: &mut Role) {
    role.has_arrived = Some(false);
}

fn at(x: f32, z: f32) -> Vec3 {
    Vec3::new(x, 0.0, z)
}

fn role(start: Vec3, radius: f32, goal: Option<Vec3>) -> Role {
    Role {
        start,
        radius,
        goal,
        has_arrived: None,
        is_chasing: false,
    }
}

struct Run {
    /// Each unit as it has ended, and where.
    units: Vec<(Role, Vec3)>,
    seconds: f32,
    deepest_overlap: f32,
}

/// Runs until each unit has been told how its trip has ended.
fn run(is_open: impl Fn(u32, u32) -> bool, roles: Vec<Role>, cells: u32) -> Run {
    let grid = Grid::from_fn(SIDE, SIDE, &is_open);
    let space = Space::new::<Field>("field").grid(grid).view_radius(8.0);
    let mut world = World::new(
        Game::new::<Nobody>("crowd")
            .resource(Cast { roles })
            .space(space),
    );
    world.set_cells(cells);
    let mut deepest_overlap = 0.0_f32;
    for tick in 1..2400 {
        world.run(TICK);
        if tick % 100 == 0 {
            world.move_all();
        }
        let unit = |id: EntityId| world.get::<Role>(id).zip(world.position(id));
        let units = Vec::from_iter(world.entities::<Unit>().into_iter().filter_map(unit));
        for (index, (role, position)) in units.iter().enumerate() {
            assert!(role.goal.is_none() || is_open(position.x as u32, position.z as u32));
            for (other, elsewhere) in units[..index]
                .iter()
                .filter(|(it, _)| it.goal.or(role.goal).is_some())
            {
                deepest_overlap =
                    deepest_overlap.max(role.radius + other.radius - position.distance(*elsewhere));
            }
        }
        if units
            .iter()
            .all(|(role, _)| role.goal.is_some() == role.has_arrived.is_some())
        {
            return Run {
                units,
                seconds: tick as f32 * TICK.as_secs_f32(),
                deepest_overlap,
            };
        }
    }
    let state = |id: EntityId| {
        world
            .position(id)
            .zip(world.get::<Agent>(id).filter(|it| it.goal().is_some()))
    };
    let late = Vec::from_iter(world.entities::<Unit>().into_iter().filter_map(state));
    panic!("these are still under way after two minutes: {late:?}");
}

/// Floods a lattice of 10 cm from a point. A way on it has a few centimetres to spare on each side.
fn has_way(walls: &BTreeSet<(u32, u32)>, discs: &[(Vec3, f32)], from: Vec3, to: Vec3) -> bool {
    const POINTS: i32 = 10 * SIDE as i32;
    const ROOM: f32 = RADIUS + 0.06;
    let lattice = |point: Vec3| {
        (
            (point.x * 10.0).round() as i32,
            (point.z * 10.0).round() as i32,
        )
    };
    let mut is_free = vec![true; (POINTS * POINTS) as usize];
    let mut block = |centre: Vec3, is_blocked: &dyn Fn(Vec3) -> bool| {
        let (x, z) = lattice(centre);
        for (x, z) in (x - 15..x + 15).flat_map(|x| (z - 15..z + 15).map(move |z| (x, z))) {
            if (0..POINTS).contains(&x)
                && (0..POINTS).contains(&z)
                && is_blocked(at(x as f32, z as f32) * 0.1)
            {
                is_free[(z * POINTS + x) as usize] = false;
            }
        }
    };
    for &(x, z) in walls {
        let (x, z) = (x as f32, z as f32);
        let nearest = |point: Vec3| at(point.x.clamp(x, x + 1.0), point.z.clamp(z, z + 1.0));
        block(at(x + 0.5, z + 0.5), &|point| {
            point.distance(nearest(point)) < ROOM
        });
    }
    for &(centre, radius) in discs {
        block(centre, &|point| point.distance(centre) < radius + ROOM);
    }

    let mut open = vec![lattice(from)];
    while let Some((x, z)) = open.pop() {
        for next @ (x, z) in [(x + 1, z), (x - 1, z), (x, z + 1), (x, z - 1)] {
            let is_inside = (5..POINTS - 5).contains(&x) && (5..POINTS - 5).contains(&z);
            if is_inside && std::mem::take(&mut is_free[(z * POINTS + x) as usize]) {
                if next == lattice(to) {
                    return true;
                }
                open.push(next);
            }
        }
    }
    false
}

#[test]
fn among_random_walls_blockers_and_crowds_no_unit_stops_where_there_is_a_way() {
    let seeds = std::env::var("CELLMESH_CROWD_SEEDS").map_or(15, |seeds| seeds.parse().unwrap());
    let (mut arrived, mut walking) = (0, 0);
    for seed in 0..seeds {
        let mut random = fastrand::Rng::with_seed(seed);
        let walls = BTreeSet::from_iter(
            (0..random.u32(..250)).map(|_| (random.u32(..SIDE), random.u32(..SIDE))),
        );
        let mut taken = Vec::<Vec3>::new();
        let mut free_spot = |random: &mut fastrand::Rng| loop {
            let spot = at(random.f32(), random.f32()) * (SIDE as f32 - 2.0) + at(1.0, 1.0);
            let is_clear =
                |&(x, z): &(u32, u32)| spot.distance(at(x as f32 + 0.5, z as f32 + 0.5)) > 1.2;
            if walls.iter().all(is_clear) && taken.iter().all(|other| other.distance(spot) > 1.05) {
                taken.push(spot);
                break spot;
            }
        };
        let mut roles = Vec::new();
        for _ in 0..random.usize(1..30) {
            roles.push(role(
                free_spot(&mut random),
                RADIUS,
                Some(free_spot(&mut random)),
            ));
        }
        for _ in 0..random.usize(50..300) {
            roles.push(role(free_spot(&mut random), 0.3 + 0.3 * random.f32(), None));
        }

        let Run { units, .. } = run(|x, z| !walls.contains(&(x, z)), roles, 1);
        for (role, position) in &units {
            let Some(goal) = role.goal else { continue };
            walking += 1;
            if role.has_arrived == Some(true) {
                assert!(
                    position.distance(goal) < 0.7,
                    "seed {seed}: {position:?} is not {goal:?}"
                );
                arrived += 1;
                continue;
            }
            let others = units.iter().filter(|(_, other)| other != position);
            let discs = Vec::from_iter(others.map(|(role, position)| (*position, role.radius)));
            assert!(
                !has_way(&walls, &discs, *position, goal),
                "seed {seed}: a unit has stopped at {position:?}, short of {goal:?}"
            );
        }
    }
    assert!(
        arrived * 10 > walking * 8 && arrived < walking,
        "{arrived} of {walking}"
    );
}

#[test]
fn two_hundred_units_pass_through_one_gap() {
    let start = |number: u32| at(2.0 + (number % 10) as f32, 10.0 + (number / 10) as f32);
    let roles = (0..200).map(|number| role(start(number), RADIUS, Some(at(32.0, 20.0))));
    let run = run(|x, z| x != 16 || (19..21).contains(&z), roles.collect(), 1);
    for (role, position) in &run.units {
        assert!(
            role.has_arrived == Some(true) && position.x > 17.0,
            "{:?} at {position:?}",
            role.has_arrived
        );
    }
    assert!(run.seconds < 90.0, "{} s", run.seconds);
}

#[test]
fn two_armies_pass_through_each_other_across_a_border() {
    let spot = |x: f32, number: u32| {
        at(
            x + (number % 3) as f32 * 2.0,
            5.0 + (number / 3) as f32 * 2.0,
        )
    };
    let march = |from: f32, to: f32| {
        (0..30).map(move |it| role(spot(from, it), RADIUS, Some(spot(to, it))))
    };
    let roles = march(2.0, 34.0).chain(march(34.0, 2.0)).collect();
    let run = run(|_, _| true, roles, 2);
    assert!(
        run.units
            .iter()
            .all(|(role, position)| position.distance(role.goal.unwrap()) < 1.5)
    );
}

#[test]
fn two_units_pass_each_other_without_touching_in_the_open_and_squeeze_by_in_a_corridor() {
    let ends = [at(5.5, 20.5), at(35.5, 20.5)];
    let roles = || {
        vec![
            role(ends[0], RADIUS, Some(ends[1])),
            role(ends[1], RADIUS, Some(ends[0])),
        ]
    };
    let open = run(|_, _| true, roles(), 1);
    assert!(
        open.deepest_overlap == 0.0 && open.seconds < 8.5,
        "{} s",
        open.seconds
    );
    for run in [open, run(|_, z| z == 20, roles(), 1)] {
        assert!(
            run.units
                .iter()
                .all(|(role, position)| position.distance(role.goal.unwrap()) < 0.02)
        );
    }
}

#[test]
fn a_unit_that_is_walled_off_comes_near_and_says_so() {
    let run = run(
        |x, _| x != 20,
        vec![role(at(5.0, 5.0), RADIUS, Some(at(30.0, 30.0)))],
        1,
    );
    let (role, position) = &run.units[0];
    assert_eq!(role.has_arrived, Some(false));
    assert!(position.distance(at(19.6, 30.0)) < 0.15, "{position:?}");
}

#[test]
fn no_unit_joins_a_group_through_a_wall() {
    let goal = Some(at(21.5, 5.0));
    let units = (0..12).map(|row| role(at(10.0, 2.0 + 2.0 * row as f32), 0.9, goal));
    let run = run(|x, z| x != 20 || z > 25, units.collect(), 1);
    for (role, position) in run.units {
        assert!(
            role.has_arrived == Some(true) && position.x > 21.0,
            "{:?} at {position:?}",
            role.has_arrived
        );
    }
}

#[test]
fn no_unit_that_chases_along_walls_gets_into_one() {
    let is_open = |x: u32, z: u32| x % 3 != 2 || z.is_multiple_of(4);
    let chaser = |number: u32| Role {
        is_chasing: true,
        ..role(
            at(
                1.99 + (number % 10 * 3) as f32,
                1.5 + (number / 10 * 4) as f32,
            ),
            [0.0, 0.0, 0.02, 0.2][number as usize % 4],
            Some(at(19.5, 20.5)),
        )
    };
    let roles = (0..80).map(chaser).collect();
    let space = Space::new::<Field>("field").grid(Grid::from_fn(SIDE, SIDE, is_open));
    let mut world = World::new(
        Game::new::<Nobody>("crowd")
            .resource(Cast { roles })
            .space(space),
    );
    for _ in 0..600 {
        world.run(TICK);
        for unit in world.entities::<Unit>() {
            let position = world.position(unit).unwrap();
            assert!(
                is_open(position.x as u32, position.z as u32),
                "{position:?}"
            );
        }
    }
}
