use cellmesh::{
    prelude::*,
    testing::{ClientId, World},
};

use crate::{Bodies, Body, Cast, Impact, Projectile, Walker, Walls};

const SECOND: Duration = Duration::from_secs(1);
const WALKER: Walker = Walker {
    speed: 5.0,
    radius: 0.5,
};

fn at(x: f32, z: f32) -> Vec3 {
    Vec3::new(x, 0.0, z)
}

/// A wall at x = 20 up to z = 10, and a pit at x = 10 from z = 20 on.
fn grid() -> Grid {
    let is_pit = |x, z| x == 10 && z >= 20;
    Grid::from_fn(200, 30, |x, z| !(x == 20 && z < 10 || is_pit(x, z))).see_over(is_pit)
}

#[derive(Input, Default)]
struct Keys {
    x: f32,
    z: f32,
}

#[derive(Call)]
#[call(exposed, reply = EntityId)]
struct Plant {
    position: Vec3,
    radius: f32,
}

#[derive(Call)]
#[call(exposed, reply = Option<EntityId>)]
struct Shoot {
    from: Vec3,
    to: Vec3,
    spare: Option<EntityId>,
}

#[derive(Call)]
#[call(exposed, reply = Vec<EntityId>)]
struct Blast {
    centre: Vec3,
    radius: f32,
}

#[derive(Call)]
#[call(exposed)]
struct Launch {
    from: Vec3,
    velocity: Vec3,
}

#[derive(Call)]
#[call(exposed)]
struct Jump {
    to: Vec3,
}

#[derive(Call)]
#[call(exposed)]
struct Open {
    tile: Vec3,
}

#[derive(Call)]
#[call(client)]
struct Landed {
    position: Vec3,
    target: Option<EntityId>,
}

struct Player;

impl Kind for Player {
    const NAME: &str = "Player";

    fn define(parts: &mut Parts) {
        parts.uses::<Barrel>().uses::<Arrow>().base().on(log_in);
        let cell = parts.cell().input::<Keys>().system(walk);
        cell.on(plant)
            .on(shoot)
            .on(blast)
            .on(launch)
            .on(jump)
            .on(open);
    }
}

struct Barrel;

impl Kind for Barrel {
    const NAME: &str = "Barrel";

    fn define(parts: &mut Parts) {
        parts.cell().with::<Body>();
    }
}

struct Arrow;

impl Kind for Arrow {
    const NAME: &str = "Arrow";

    fn define(parts: &mut Parts) {
        parts.add(crate::projectile).cell().on(land);
    }
}

struct Yard;

impl Kind for Yard {
    const NAME: &str = "Yard";

    fn define(parts: &mut Parts) {
        parts.add(crate::walls);
    }
}

#[handler]
fn log_in(_: Login, ctx: &mut Ctx) {
    ctx.enter_world("yard", at(5.0, 5.0));
}

#[system]
fn walk(ctx: &Ctx, pose: &mut Pose, keys: &Keys, bodies: Query<Body>) {
    crate::walk(ctx, pose, WALKER, [keys.x, keys.z], bodies);
}

#[handler]
fn plant(call: Plant, ctx: &mut Ctx) -> EntityId {
    ctx.spawn::<Barrel>(call.position)
        .with(Body::new(call.radius))
        .id()
}

#[handler]
fn shoot(call: Shoot, ctx: &Ctx, bodies: Query<Body>) -> Option<EntityId> {
    bodies
        .first_hit(ctx, Cast::ray(call.from, call.to), |other| {
            Some(other.id()) != call.spare
        })?
        .entity
}

#[handler]
fn blast(call: Blast, bodies: Query<(Body, ())>) -> Vec<EntityId> {
    bodies
        .overlapping(call.centre, call.radius)
        .map(|other| other.id())
        .collect()
}

#[handler]
fn launch(call: Launch, ctx: &mut Ctx) {
    let projectile = Projectile {
        velocity: call.velocity,
        radius: 0.1,
        range: 25.0,
        ..Projectile::default()
    };
    ctx.spawn::<Arrow>(call.from).with(projectile);
}

#[handler]
fn jump(call: Jump, pose: &mut Pose) {
    pose.position = call.to;
}

#[handler]
fn open(call: Open, ctx: &mut Ctx) {
    ctx.set_walkable(call.tile, true);
}

#[handler]
fn land(Impact { target }: Impact, ctx: &mut Ctx, pose: &Pose) {
    let position = pose.position;
    ctx.tell(Clients::In(ctx.space()), Landed { position, target });
}

fn start() -> (World, ClientId) {
    let yard = Space::new::<Yard>("yard").grid(grid()).view_radius(30.0);
    let mut world = World::new(Game::new::<Player>("action").space(yard));
    let ada = world.log_in("ada");
    (world, ada)
}

fn plant_at(world: &mut World, client: ClientId, position: Vec3, radius: f32) -> EntityId {
    world.call(client, Plant { position, radius }).unwrap()
}

#[track_caller]
fn assert_near(position: Vec3, wanted: Vec3) {
    assert!(
        position.distance(wanted) < 0.002,
        "{position:?} is not {wanted:?}"
    );
}

#[test]
fn a_cast_stops_at_a_walls_face_or_corner_and_passes_a_pit_unless_on_foot() {
    let grid = grid();
    let hit = Cast::ray(at(5.0, 5.5), at(1e6, 5.5))
        .against_grid(&grid)
        .unwrap();
    assert_eq!(
        (hit.distance, hit.normal, hit.entity),
        (15.0, at(-1.0, 0.0), None)
    );

    let past_the_end =
        |radius| Cast::sweep(at(5.0, 10.3), at(30.0, 10.3), radius).against_grid(&grid);
    assert_eq!(past_the_end(0.29), None);
    assert_near(past_the_end(0.5).unwrap().position, at(19.6, 10.3));

    let over_the_pit = Cast::ray(at(5.0, 25.5), at(15.0, 25.5));
    assert_eq!(over_the_pit.against_grid(&grid), None);
    assert_near(
        over_the_pit.on_foot().against_grid(&grid).unwrap().position,
        at(10.0, 25.5),
    );

    let inside = at(20.5, 5.5);
    assert_eq!(
        Cast::ray(inside, inside)
            .against_grid(&grid)
            .unwrap()
            .distance,
        0.0
    );
    assert_eq!(
        Cast::ray(at(1e30, 0.0), at(1e30, 1.0))
            .against_grid(&grid)
            .unwrap()
            .distance,
        0.0
    );
}

#[test]
fn a_ray_along_the_joint_of_two_tiles_does_not_slip_through() {
    let grid = grid();
    for (from, to) in [
        (at(5.0, 5.0), at(30.0, 5.0)),
        (at(30.0, 5.0), at(5.0, 5.0)),
        (at(15.0, 1.0), at(25.0, 11.0)),
    ] {
        assert!(
            Cast::ray(from, to).against_grid(&grid).is_some(),
            "{from:?}"
        );
    }
}

#[test]
fn a_ray_hits_the_nearest_body_that_passes_its_filter_and_none_behind_a_wall() {
    let (mut world, ada) = start();
    let _no_body = plant_at(&mut world, ada, at(7.0, 5.0), 0.0);
    let far = plant_at(&mut world, ada, at(15.0, 8.9), 4.0);
    let near = plant_at(&mut world, ada, at(10.0, 5.4), 0.5);
    plant_at(&mut world, ada, at(25.0, 2.0), 0.5);

    let mut shoot = |z: f32, spare| {
        let call = Shoot {
            from: at(5.0, z),
            to: at(28.0, z),
            spare,
        };
        world.call(ada, call).unwrap()
    };
    assert_eq!(shoot(5.0, None), Some(near));
    assert_eq!(shoot(5.0, Some(near)), Some(far));
    assert_eq!(shoot(4.85, None), None);
    assert_eq!(shoot(2.0, None), None);

    let centre = at(8.0, 5.4);
    assert_eq!(
        world.call(
            ada,
            Blast {
                centre,
                radius: 1.6
            }
        ),
        Ok(vec![near])
    );
    assert_eq!(
        world.call(
            ada,
            Blast {
                centre,
                radius: 1.4
            }
        ),
        Ok(vec![])
    );
}

#[test]
fn no_speed_takes_a_projectile_through_a_thin_body_or_a_wall() {
    let (mut world, ada) = start();
    let pole = plant_at(&mut world, ada, at(12.0, 5.0), 0.05);
    for speed in [10.0, 300.0, 1e6] {
        for z in [5.0, 7.0, 15.0] {
            let launch = Launch {
                from: at(2.0, z),
                velocity: at(speed, 0.0),
            };
            world.call(ada, launch).unwrap();
            world.run(3 * SECOND);
        }
    }

    let landings = world[ada].received::<Landed>();
    let wanted = [
        (at(11.85, 5.0), Some(pole)),
        (at(19.9, 7.0), None),
        (at(27.0, 15.0), None),
    ];
    assert_eq!(landings.len(), 9);
    for (landed, (position, target)) in landings.iter().zip(wanted.iter().cycle()) {
        assert_near(landed.position, *position);
        assert_eq!(landed.target, *target);
    }
    assert_eq!(world.entities::<Arrow>(), []);
}

#[test]
fn a_walker_is_stopped_by_a_body_and_a_wall_and_goes_on_through_a_door() {
    let (mut world, ada) = start();
    let me = world[ada].entity();
    plant_at(&mut world, ada, at(10.0, 5.0), 1.0);
    world.hold_input(ada, Some(Keys { x: 1.0, z: 0.0 }));
    world.run(3 * SECOND);
    assert_near(world.position(me).unwrap(), at(8.5, 5.0));

    world.call(ada, Jump { to: at(15.0, 5.0) }).unwrap();
    world.run(3 * SECOND);
    assert_near(world.position(me).unwrap(), at(19.5, 5.0));

    let yard = world[ada].space().unwrap().cell().entity();
    let is_shown_open = |world: &World| {
        let walls = world[ada].get::<Walls>(yard).unwrap();
        cellmesh_walker::is_tile_set(&walls.walkable, walls.width, 20, 5)
    };
    assert!(!is_shown_open(&world));
    for z in [4.5, 5.5] {
        world.call(ada, Open { tile: at(20.5, z) }).unwrap();
    }
    world.run(SECOND);
    assert!(is_shown_open(&world) && world.position(me).unwrap().x > 22.0);
}

#[test]
fn rays_and_walkers_meet_the_bodies_of_the_next_cell() {
    let (mut world, ada) = start();
    let barrels = Vec::from_iter(
        (0..20).map(|index| plant_at(&mut world, ada, at(index as f32 * 10.0 + 5.0, 15.0), 1.0)),
    );
    let shards_before = world.shards().len();
    world.set_cells(2);
    world.run_until(|world| world.shards().len() > shards_before);
    world.run(5 * SECOND);

    let is_border =
        |pair: &[EntityId]| world.shard_of(pair[0].cell()) != world.shard_of(pair[1].cell());
    let before_border = barrels.windows(2).position(is_border).unwrap();
    let from = world.position(barrels[before_border]).unwrap() - at(3.0, 0.0);
    world.call(ada, Jump { to: from }).unwrap();
    world.run(SECOND);

    let me = world[ada].entity();
    let beyond = barrels[before_border + 1];
    assert_ne!(world.shard_of(me.cell()), world.shard_of(beyond.cell()));
    let shot = Shoot {
        from,
        to: from + at(20.0, 0.0),
        spare: Some(barrels[before_border]),
    };
    assert_eq!(world.call(ada, shot), Ok(Some(beyond)));

    world
        .call(
            ada,
            Jump {
                to: from + at(5.0, 0.0),
            },
        )
        .unwrap();
    world.hold_input(ada, Some(Keys { x: 1.0, z: 0.0 }));
    world.run(3 * SECOND);
    assert_near(
        world.position(me).unwrap(),
        world.position(beyond).unwrap() - at(1.5, 0.0),
    );
}
