//! A crowd on one spot, which no split can help.

use std::collections::BTreeMap;

use cellmesh::{prelude::*, testing::World};

use crate::plain::*;

const BYTES_A_TICK: usize = 100;

#[test]
fn a_crowd_keeps_to_each_budget_with_the_near_and_the_important_first_and_nobody_starved() {
    let mut world = World::new(game(space().bytes_per_second(20 * BYTES_A_TICK as u32)));
    let clients = populate(&mut world, 60);
    let spot = |number: usize| Vec3::new(80.0 + 0.3 * number as f32, 0.0, 80.0);
    for (number, client) in clients.iter().enumerate() {
        let pace_to = Some(spot(number) + Vec3::new(0.0, 0.0, 4.0));
        let importance = (number == 58).then_some(50.0);
        let stride = if number == 0 { 0.0 } else { 0.13 };
        world.send_from(
            *client,
            Begin {
                seed: 1,
                at: spot(number),
                stride,
                pace_to,
                importance,
            },
        );
    }
    world.set_cells(4);
    world.run(20 * SECOND);
    let ada = clients[0];
    let entities = Vec::from_iter(clients.iter().map(|client| world[*client].entity()));
    assert_eq!(
        (cells(&world), world[ada].replica().entities().count()),
        (1, 61)
    );

    let sent = world[ada].wire().len();
    let calls = world[ada].received::<Noted>().len();
    let mut updates = BTreeMap::new();
    for _ in 0..400 {
        let before = Vec::from_iter(entities.iter().map(|entity| world[ada].position(*entity)));
        world.run(TICK);
        for (number, _) in entities
            .iter()
            .enumerate()
            .filter(|(number, it)| world[ada].position(**it) != before[*number])
        {
            *updates.entry(number).or_insert(0) += 1;
        }
    }
    // Calls are not rationed. Each of these takes up to 48 bytes; a frame's head and its last entity take up to 70.
    let calls = world[ada].received::<Noted>().len() - calls;
    assert!(calls.abs_diff(60 * 400 / 6) <= 60, "{calls} calls");
    assert!(world[ada].wire().len() - sent - 48 * calls <= 400 * (BYTES_A_TICK + 70));
    assert!(
        updates.len() == 59
            && updates
                .values()
                .all(|count| (8..400).contains(count) || *count == updates[&58]),
        "{updates:?}"
    );
    assert!(
        updates[&1] > 2 * updates[&59] && updates[&58] > 4 * updates[&59],
        "{updates:?}"
    );

    for client in clients[6..].iter() {
        world.log_out(*client);
    }
    world.run(3 * SECOND + TICK / 2);
    for entity in &entities[1..6] {
        assert!(
            world[ada]
                .position(*entity)
                .unwrap()
                .distance(world.position(*entity).unwrap())
                < 0.15
        );
        assert!(
            world.get::<Diary>(*entity).unwrap().notes
                - world[ada].get::<Diary>(*entity).unwrap().notes
                <= 1
        );
    }
}
