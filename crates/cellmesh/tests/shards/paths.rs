//! Path searches with options, on a grid that changes.

use std::cell::RefCell;

use cellmesh::{Searching, prelude::*, testing::World};

use crate::{probe, probe::*};

thread_local! {
    static FOUND: RefCell<Vec<Vec<Vec3>>> = RefCell::default();
}

kinds! {
    Nobody: |_| ();
    Keep: |parts| parts.add(probe::module).cell().on(found);
}

#[handler]
fn found(path: PathFound) {
    FOUND.with_borrow_mut(|found| found.push(path.waypoints));
}

/// A wall down the column 10, with a door one tile wide in the row 2 and a gate three wide around the row 8.
fn game() -> Game {
    let grid = Grid::from_fn(21, 11, |x, z| x != 10 || z == 2 || (7..=9).contains(&z));
    Game::new::<Nobody>("keep")
        .space(Space::new::<Keep>("keep").grid(grid.clone()))
        .space(Space::new::<Keep>("twin").grid(grid))
}

fn at(x: u8, z: u8) -> Vec3 {
    Vec3::new(f32::from(x) + 0.5, 0.0, f32::from(z) + 0.5)
}

/// Searches from the west to the east of the door, and moves the cell before the answer comes.
fn search(world: &mut World, space: &str, options: fn(Searching) -> Searching) -> Vec<Vec3> {
    act(world, SpaceId::named(space).cell(), move |ctx| {
        options(ctx.find_path(at(2, 2), at(18, 2))).id()
    });
    world.move_all();
    world.run(SECOND);
    let [path] = FOUND.take().try_into().unwrap();
    path
}

fn takes_the_gate(path: &[Vec3]) -> bool {
    path.iter().any(|point| point.z > 7.0) && path.last() == Some(&at(18, 2))
}

#[test]
fn a_radius_or_a_unit_in_the_door_sends_an_agent_round_by_the_gate() {
    let mut world = World::new(game());
    assert_eq!(search(&mut world, "keep", |it| it), [at(18, 2)]);
    assert_eq!(
        search(&mut world, "keep", |it| it.radius(0.5)),
        [at(2, 2), at(18, 2)]
    );
    assert!(takes_the_gate(
        &search(&mut world, "keep", |it| it.radius(1.0))
    ));
    assert_eq!(search(&mut world, "keep", |it| it.radius(2.0)), []);
    let plain = search(&mut world, "keep", |it| it.avoiding([(at(10, 2), 0.4)]));
    let smooth = search(&mut world, "keep", |it| {
        it.avoiding([(at(10, 2), 0.4)]).smooth()
    });
    assert!(takes_the_gate(&plain) && takes_the_gate(&smooth) && smooth.len() < plain.len());
}

#[test]
fn a_door_that_is_shut_stays_so_through_moves_and_restarts_in_its_own_space_alone() {
    let mut world = World::new(game());
    let keep = SpaceId::named("keep").cell();
    let looks = |ctx: &mut Ctx| {
        [
            ctx.is_walkable(at(10, 2)),
            ctx.can_walk(at(2, 2), at(18, 2)),
            ctx.has_line_of_sight(at(2, 2), at(18, 2)),
        ]
    };
    act(&mut world, keep, |ctx| {
        [2, 99].map(|z| ctx.set_walkable(at(10, z), false))
    });
    assert!(takes_the_gate(&search(&mut world, "keep", |it| it)));
    assert_eq!(search(&mut world, "twin", |it| it), [at(18, 2)]);

    act(&mut world, keep, |ctx| {
        for z in 7..=9 {
            ctx.set_walkable(at(10, z), false);
        }
    });
    world.restart(game(), SECOND);
    assert_eq!(
        (
            act(&mut world, keep, looks),
            search(&mut world, "keep", |it| it)
        ),
        ([false; 3], vec![])
    );
    assert_eq!(
        search(&mut world, "keep", |it| it.or_nearest()),
        [at(2, 2), at(9, 2)]
    );
    act(&mut world, keep, |ctx| ctx.set_walkable(at(10, 2), true));
    assert_eq!(
        (
            act(&mut world, keep, looks),
            search(&mut world, "keep", |it| it)
        ),
        ([true; 3], vec![at(18, 2)])
    );
}
