use serde_json::Value;

use super::*;

const WALKER: Walker = Walker {
    speed: 6.0,
    radius: 0.4,
};

fn walk(
    walker: Walker,
    mut position: [f32; 2],
    direction: [f32; 2],
    is_open: impl Fn(i32, i32) -> bool,
    bodies: &[Circle],
) -> [f32; 2] {
    for _ in 0..60 {
        position = walker.step(position, direction, 1.0 / 60.0, &is_open, bodies);
    }
    position
}

#[track_caller]
fn assert_near([x, z]: [f32; 2], wanted: [f32; 2]) {
    assert!((x - wanted[0]).hypot(z - wanted[1]) < 0.002, "{x}, {z}");
}

#[test]
fn a_long_direction_is_no_faster_and_a_short_one_is_slower() {
    assert_near(
        walk(WALKER, [0.0; 2], [30.0, 40.0], |_, _| true, &[]),
        [3.6, 4.8],
    );
    assert_near(
        walk(WALKER, [0.0; 2], [0.5, 0.0], |_, _| true, &[]),
        [3.0, 0.0],
    );
    assert_near(
        walk(WALKER, [0.0; 2], [f32::NAN, 1.0], |_, _| true, &[]),
        [0.0, 0.0],
    );
}

#[test]
fn it_slides_along_a_wall_without_catching_and_stops_in_a_corner() {
    assert_near(
        walk(WALKER, [0.5, 0.4], [0.6, -0.8], |_, z| z >= 0, &[]),
        [4.1, 0.4],
    );
    assert_near(
        walk(WALKER, [0.5, 0.4], [0.6, -0.8], |x, z| z >= 0 && x < 2, &[]),
        [1.6, 0.4],
    );
}

#[test]
fn no_speed_takes_it_through_a_wall_a_body_or_a_gap_that_is_too_narrow() {
    let fast = Walker {
        speed: 500.0,
        ..WALKER
    };
    assert_near(
        walk(fast, [0.5, 0.5], [1.0, 0.0], |x, _| x != 3, &[]),
        [2.6, 0.5],
    );

    let body = Circle {
        centre: [3.0, 0.5],
        radius: 0.5,
    };
    assert_near(
        walk(fast, [0.5, 0.5], [1.0, 0.0], |_, _| true, &[body]),
        [2.1, 0.5],
    );

    let wide = Walker {
        radius: 0.6,
        ..WALKER
    };
    let has_gap = |x, z| x != 3 || z == 0;
    assert!(walk(wide, [0.5, 0.5], [1.0, 0.0], has_gap, &[])[0] < 3.0);
    assert!(walk(WALKER, [0.5, 0.5], [1.0, 0.0], has_gap, &[])[0] > 6.0);
}

#[test]
fn it_gets_out_of_a_body_that_it_overlaps_and_no_further_in() {
    let body = Circle {
        centre: [0.3, 0.0],
        radius: 0.4,
    };
    assert_near(
        walk(WALKER, [0.0; 2], [1.0, 0.0], |_, _| true, &[body]),
        [0.0, 0.0],
    );
    assert_near(
        walk(WALKER, [0.0; 2], [-1.0, 0.0], |_, _| true, &[body]),
        [-6.0, 0.0],
    );
}

#[test]
fn a_random_walk_never_ends_in_a_wall() {
    let mut random = fastrand::Rng::with_seed(1);
    for _ in 0..50 {
        let bits = Vec::from_iter((0..32).map(|_| random.u8(..) | random.u8(..)));
        let is_open = |x, z| (x, z) == (8, 8) || is_tile_set(&bits, 16, x, z);
        let walker = Walker {
            speed: 1.0 + 40.0 * random.f32(),
            radius: 0.05 + 0.45 * random.f32(),
        };
        let mut position = [8.5, 8.5];
        for _ in 0..50 {
            let direction = [random.f32() - 0.5, random.f32() - 0.5];
            position = walk(walker, position, direction, is_open, &[]);
            let at = Point::from(position);
            for (x, z) in (-1..17).flat_map(|x| (-1..17).map(move |z| (x, z))) {
                let clearance = at.minus(at.nearest_in_tile(x, z)).length();
                assert!(is_open(x, z) || clearance > f64::from(walker.radius) - 0.003);
            }
        }
    }
}

#[test]
fn it_agrees_with_the_shared_vectors_to_the_bit() {
    let path = concat!(
        env!("CARGO_MANIFEST_DIR"),
        "/../../clients/vectors/walker.json"
    );
    let cases: Vec<Value> = serde_json::from_slice(&std::fs::read(path).unwrap()).unwrap();
    assert!(!cases.is_empty());

    let number = |value: &Value| value.as_f64().unwrap() as f32;
    let pair = |value: &Value| [number(&value[0]), number(&value[1])];
    for case in cases {
        let walker = Walker {
            speed: number(&case["speed"]),
            radius: number(&case["radius"]),
        };
        let bits = hex::decode(case["walkable"].as_str().unwrap()).unwrap();
        let width = case["width"].as_u64().unwrap() as u32;
        let is_open = |x, z| is_tile_set(&bits, width, x, z);
        let bodies = Vec::from_iter(
            case["bodies"]
                .as_array()
                .unwrap()
                .iter()
                .map(|body| Circle {
                    centre: pair(&body["centre"]),
                    radius: number(&body["radius"]),
                }),
        );
        let seconds = 1.0 / number(&case["tick_hz"]);

        let mut position = pair(&case["start"]);
        for leg in case["legs"].as_array().unwrap() {
            for _ in 0..leg["ticks"].as_u64().unwrap() {
                position =
                    walker.step(position, pair(&leg["direction"]), seconds, is_open, &bodies);
            }
            assert_eq!(position, pair(&leg["end"]), "{}", case["name"]);
        }
    }
}
