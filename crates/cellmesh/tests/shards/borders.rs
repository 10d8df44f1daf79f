//! One space in several cells.

use std::collections::{BTreeMap, VecDeque};

use cellmesh::{
    prelude::*,
    testing::{
        ClientId, World,
        replica::{self, Event, Part},
    },
};

use crate::plain::*;

/// How many ticks what a client sees in many cells may be behind what it sees in one.
const LAG_MAX: usize = 2;

type View = BTreeMap<replica::EntityId, ([f32; 3], String)>;

fn view(world: &World, client: ClientId) -> View {
    let entities = world[client].replica().entities();
    entities
        .map(|it| {
            (
                it.id(),
                (it.position(), format!("{:?}", Vec::from_iter(it.fields()))),
            )
        })
        .collect()
}

fn resets(world: &World, client: ClientId) -> usize {
    world[client]
        .events()
        .iter()
        .filter(|event| **event == Event::Reset(Part::Cell))
        .count()
}

fn at(x: f32, z: f32) -> Vec3 {
    Vec3::new(x, 0.0, z)
}

fn split(world: &mut World, count: usize) {
    world.set_cells(count as u32);
    world.run_until(|world| cells(world) == count);
    world.run(4 * SECOND);
}

/// Players on a grid, in four cells that meet near the middle.
fn quarters() -> (World, Vec<ClientId>) {
    let mut world = World::new(game(space()));
    let clients = populate(&mut world, 36);
    split(&mut world, 4);
    (world, clients)
}

fn cell_of(world: &World, client: ClientId) -> Option<cellmesh::testing::Shard> {
    world.shard_of(world[client].entity().cell())
}

/// Some walk, and three go further in a tick than the ghosts reach.
fn set_off(world: &mut World, clients: &[ClientId]) {
    for (number, client) in clients.iter().enumerate() {
        let at = world.position(world[*client].entity()).unwrap();
        let stride = if number < 3 { 30.0 } else { 0.4 };
        world.send_from(
            *client,
            Begin {
                seed: number as u64 + 1,
                at,
                stride,
                ..Begin::default()
            },
        );
        if number % 3 == 0 {
            world.send_from(
                *client,
                Join {
                    team: world[clients[0]].entity(),
                },
            );
        }
    }
}

#[test]
fn the_same_walk_looks_the_same_in_one_cell_and_in_many() {
    let [mut one, mut many] = [(); 2].map(|()| World::new(game(space().hysteresis(0.0))));
    let clients = [&mut one, &mut many].map(|world| populate(world, 24))[0].clone();
    for world in [&mut one, &mut many] {
        set_off(world, &clients);
    }
    // The harness loses what waits for a shard that moves, where a host passes it on. Just after a tick, nothing waits.
    for world in [&mut one, &mut many] {
        let tick = world[clients[0]].replica().tick();
        world.run_until(|world| world[clients[0]].replica().tick() > tick);
        world.run(TICK * 4 / 5);
    }
    let mut history = VecDeque::<Vec<View>>::new();
    let mut truth = VecDeque::<View>::new();
    let mut counts = Vec::new();
    let mut crossings = 0;
    let mut compared = 0;
    for tick in 0..1400 {
        many.set_cells([4, 6, 2, 1][tick / 350]);
        let before = Vec::from_iter(clients.iter().map(|client| cell_of(&many, *client)));
        for world in [&mut one, &mut many] {
            world.run(TICK);
        }
        if tick % 37 == 0 {
            let shards = many.shards();
            many.move_shard(shards[4 + tick % (shards.len() - 4)]);
        }
        counts.extend(Some(cells(&many)).filter(|count| counts.last() != Some(count)));
        crossings += clients
            .iter()
            .zip(before)
            .filter(|(client, cell)| cell.is_some() && cell_of(&many, **client) != *cell)
            .count();

        history.push_front(clients.iter().map(|client| view(&one, *client)).collect());
        truth.push_front(
            clients
                .iter()
                .flat_map(|client| one[*client].replica().me())
                .map(|it| (it.id(), (it.position(), String::new())))
                .collect(),
        );
        history.truncate(LAG_MAX + 1);
        truth.truncate(LAG_MAX + 1);
        for (number, client) in clients.iter().enumerate().filter(|_| tick > LAG_MAX) {
            let seen = view(&many, *client);
            let me = many[*client].replica().me().unwrap();
            let recent = || history.iter().map(|views| &views[number]);
            for (id, (position, fields)) in &seen {
                // It is where it was a moment ago, and if that is within range, then it has the fields that it had.
                let was_there = truth
                    .iter()
                    .any(|all| all.get(id).is_none_or(|(then, _)| then == position));
                assert!(
                    was_there,
                    "tick {tick}: {number} sees {id:?} at {position:?}"
                );
                let [x, _, z] = me.position();
                assert!(
                    (position[0] - x).hypot(position[2] - z) < RADIUS + 0.1
                        || !truth[0].contains_key(id)
                );
                if recent().all(|view| view.contains_key(id)) {
                    assert!(
                        recent().any(|view| view[id].1 == *fields),
                        "tick {tick}: {number} sees {fields}"
                    );
                    compared += 1;
                }
            }
            // What is in range from wherever the two have been in that time is seen.
            let is_near = |id| {
                let pairs = truth.iter().flat_map(|mine| {
                    truth
                        .iter()
                        .map(|its| (mine[&me.id()].0, its.get(id)))
                        .collect::<Vec<_>>()
                });
                pairs.into_iter().all(|([x, _, z], it)| {
                    it.is_none_or(|(it, _)| (it[0] - x).hypot(it[2] - z) < RADIUS - 0.1)
                })
            };
            let missed = history[0][number]
                .keys()
                .find(|id| is_near(*id) && !seen.contains_key(*id));
            assert_eq!(missed, None, "tick {tick}: {number} misses one");
        }
    }
    assert_eq!(
        (counts.iter().max(), counts.last()),
        (Some(&6), Some(&1)),
        "{counts:?}"
    );
    assert!(
        crossings > 500 && compared > 50_000,
        "{crossings} crossings, {compared} comparisons"
    );
    for client in &clients {
        assert_eq!(resets(&many, *client), resets(&one, *client));
        assert_eq!(
            many.position(many[*client].entity()),
            one.position(one[*client].entity())
        );
    }
}

#[test]
fn two_who_walk_together_over_every_border_and_corner_never_lose_sight_or_miss_a_word() {
    let (mut world, clients) = quarters();
    let pair = [clients[0], clients[1]];
    for (client, offset) in pair.into_iter().zip([0.0, 7.0]) {
        let from = at(20.0 + offset, 26.0);
        let to = at(140.0 + offset, 146.0);
        world
            .call(
                client,
                Begin {
                    seed: 1,
                    at: from,
                    stride: 0.5,
                    pace_to: Some(to),
                    importance: None,
                },
            )
            .unwrap();
    }
    world.run(SECOND);
    let marks = pair.map(|client| {
        (
            world[client].events().len(),
            world[client].received::<Noted>().len(),
        )
    });
    let entities = pair.map(|client| world[client].entity());
    let mut cells_seen = Vec::new();
    let mut last = [None; 4];
    for number in 0..600 {
        world.send(entities[0].cell(), Greet { number });
        world.send_from(pair[1], Pay {});
        world.run(if number % 2 == 0 { TICK } else { 4 * TICK });
        cells_seen.extend(cell_of(&world, pair[0]).filter(|cell| !cells_seen.contains(cell)));
        for (index, last) in last.iter_mut().enumerate() {
            let now = world[pair[index / 2]]
                .position(entities[index % 2])
                .unwrap();
            let ticks = if number % 2 == 0 { 1 } else { 4 } + LAG_MAX;
            assert!(
                last.replace(now)
                    .is_none_or(|last: Vec3| last.distance(now) <= 0.51 * ticks as f32)
            );
        }
    }
    world.run(3 * SECOND);
    assert!(cells_seen.len() >= 3, "{cells_seen:?}");
    assert!(
        world
            .get::<Diary>(entities[0])
            .unwrap()
            .greetings
            .into_iter()
            .eq(0..600)
    );
    assert_eq!(world.get::<Vault>(entities[1]).unwrap().coins, 600);
    for (index, (events, calls)) in marks.into_iter().enumerate() {
        let client = &world[pair[index]];
        let other = entities[1 - index];
        let other_id = world[pair[1 - index]].replica().me().unwrap().id();
        assert!(
            !client.events()[events..].iter().any(|it| [
                Event::Left(other_id),
                Event::Reset(Part::Cell)
            ]
            .contains(it))
        );
        let heard = Vec::from_iter(
            client.received::<Noted>()[calls..]
                .iter()
                .filter(|it| it.by == other)
                .map(|it| it.number),
        );
        assert!(
            heard.len() > 200 && heard.windows(2).all(|pair| pair[1] == pair[0] + 1),
            "{heard:?}"
        );
    }
}

#[test]
fn skipped_ticks_are_counted_and_lose_no_word_through_crossings_and_moves() {
    const STRIDE: f32 = 0.5;
    const TICKS: u64 = 1500;

    let (mut world, clients) = quarters();
    let (ada, bob) = (clients[0], clients[1]);
    for (client, offset) in [(ada, 0.0), (bob, 7.0)] {
        let begin = Begin {
            seed: 1,
            at: at(20.0 + offset, 26.0),
            stride: STRIDE,
            pace_to: Some(at(140.0 + offset, 146.0)),
            importance: None,
        };
        world.call(client, begin).unwrap();
    }
    world.run(SECOND);
    world.set_frame_gap(ada, 5 * TICK);
    world.run(SECOND);

    let shown = |world: &World| {
        let client = &world[ada];
        let position = client.position(client.entity()).unwrap();
        (client.replica().tick(), position)
    };
    let events_before = world[ada].events().len();
    let words_before = world[ada].received::<Noted>().len();
    let mut cells_seen = Vec::new();
    for round in 0..TICKS {
        let (tick_before, position_before) = shown(&world);
        if let Some(cell) = cell_of(&world, ada) {
            if !cells_seen.contains(&cell) {
                cells_seen.push(cell);
            }
            // The cell often moves twice between two frames, with no receipt in between.
            if round % 2 == 0 {
                world.move_shard(cell);
            }
        }
        world.run(TICK);

        let (tick, position) = shown(&world);
        let ticks = tick - tick_before;
        let distance = position.distance(position_before);
        assert!(
            distance <= (STRIDE + 0.02) * ticks as f32,
            "round {round}: {distance} m in {ticks} ticks"
        );
    }
    assert!(cells_seen.len() >= 3, "{cells_seen:?}");

    let events = &world[ada].events()[events_before..];
    let count = |wanted: Event| events.iter().filter(|event| **event == wanted).count() as u64;
    let bobs_entity = world[bob].entity();
    assert_eq!(count(Event::Reset(Part::Cell)), 0);
    assert_eq!(count(Event::Left(bobs_entity.into())), 0);
    let frames = count(Event::Frame(Part::Cell));
    assert!((TICKS / 6..TICKS * 3 / 4).contains(&frames), "{frames}");

    let words = &world[ada].received::<Noted>()[words_before..];
    let from_bob = words.iter().filter(|word| word.by == bobs_entity);
    let numbers = Vec::from_iter(from_bob.map(|word| word.number));
    assert!(
        numbers.len() > 200 && numbers.windows(2).all(|pair| pair[1] == pair[0] + 1),
        "{numbers:?}"
    );
}

#[test]
fn pacing_on_a_border_changes_no_cell() {
    let (mut world, clients) = quarters();
    let ada = clients[0];
    world
        .call(
            ada,
            Begin {
                seed: 1,
                at: at(9.0, 9.0),
                stride: 0.1,
                pace_to: Some(at(150.0, 9.0)),
                importance: None,
            },
        )
        .unwrap();
    world.run(SECOND);
    let first = cell_of(&world, ada);
    world.run_until(|world| cell_of(world, ada).is_some_and(|cell| Some(cell) != first));
    let border = world.position(world[ada].entity()).unwrap() - at(RADIUS / 16.0, 0.0);
    let west = border - at(1.0, 0.0);
    let east = border + at(1.0, 0.0);
    world
        .call(
            ada,
            Begin {
                seed: 1,
                at: west,
                stride: 0.3,
                pace_to: Some(east),
                importance: None,
            },
        )
        .unwrap();
    let second = cell_of(&world, ada);
    for _ in 0..200 {
        world.run(TICK);
        assert_eq!(cell_of(&world, ada), second);
    }
}

#[test]
fn queries_calls_the_grid_and_the_own_entity_reach_across_borders() {
    let (mut world, clients) = quarters();
    let ada = clients[0];
    let far = clients[35];
    let mut cells_seen = Vec::new();
    world.call(far, Dig { at: at(1.0, 1.0) }).unwrap();
    for middle in [51.0, 79.0, 107.0] {
        world
            .call(
                ada,
                Begin {
                    seed: 1,
                    at: at(middle, middle),
                    ..Begin::default()
                },
            )
            .unwrap();
        world.run(SECOND);
        let corner = (middle as usize - 23) / 28 * 7;
        let around = [corner, corner + 1, corner + 6, corner + 7];
        let secrets = around
            .map(|number| number as u32 + 1)
            .into_iter()
            .chain([0])
            .collect();
        assert_eq!(world.call(ada, Look { at: at(1.0, 1.0) }), Ok(secrets));
        world.run(SECOND);
        assert!(around.iter().all(|number| {
            !world
                .get::<Diary>(world[clients[*number]].entity())
                .unwrap()
                .greetings
                .is_empty()
        }));
        cells_seen.push(
            std::collections::BTreeSet::from(
                around.map(|number| format!("{:?}", cell_of(&world, clients[number]))),
            )
            .len(),
        );
    }
    assert!(
        cells_seen.contains(&4),
        "no four cells meet: {cells_seen:?}"
    );
    for client in clients[1..].iter() {
        world.log_out(*client);
    }
    let plain = SpaceId::named("plain").entity();
    world.run_until(|world| world[ada].get::<Census>(plain).unwrap().walkers == 1);
    assert_eq!(world[ada].replica().entities().count(), 2);
}

#[test]
fn one_who_enters_finds_its_neighbours_in_its_first_hook() {
    let (mut world, _) = quarters();
    for name in ["23,23", "135,23", "23,135", "135,135"] {
        let client = world.log_in(name);
        world.run(SECOND);
        assert_eq!(
            world
                .get::<Diary>(world[client].entity())
                .unwrap()
                .met_on_entering,
            4,
            "at {name}"
        );
    }
}

#[test]
fn a_tile_that_a_cell_has_closed_stays_closed_while_others_change() {
    let (mut world, clients) = quarters();
    let corners = [0, 5, 30, 35].map(|number| clients[number]);
    for round in 0..20 {
        let door = |corner: usize| at(corner as f32, round as f32);
        for (corner, client) in corners.into_iter().enumerate() {
            world.send_from(client, Dig { at: door(corner) });
            world.run(TICK / 20 * round);
        }
        world.run(SECOND / 2);
    }
    assert!(corners.iter().all(|it| {
        !world
            .get::<Diary>(world[*it].entity())
            .unwrap()
            .has_seen_a_door_reopen
    }));
    world.run(3 * SECOND);
    assert!(
        corners
            .iter()
            .all(|it| world.call(*it, Look { at: at(3.0, 19.0) }).unwrap().last() == Some(&0))
    );
}

#[test]
fn crashes_at_any_step_of_splits_merges_and_crossings_lose_and_double_nothing() {
    for seed in 0..6 {
        let mut world = World::with_seed(game(space()), seed);
        let mut random = fastrand::Rng::with_seed(seed);
        let clients = populate(&mut world, 12);
        set_off(&mut world, &clients);
        world.run(2 * SECOND);
        world.set_network_faults(0.03);
        for round in 0..2400 {
            world.set_cells([5, 1, 4][round / 800]);
            world.send_from(clients[random.usize(..clients.len())], Pay {});
            world.run(TICK / 5 * random.u32(1..6));
            if random.u8(..60) == 0 {
                let shards = world.shards();
                world.crash(shards[random.usize(4..shards.len())]);
            }
        }
        world.set_network_faults(0.0);
        world.set_cells(1);
        world.run_until(|world| cells(world) == 1);
        world.run(15 * SECOND);
        for client in &clients {
            let entity = world[*client].entity();
            let left = world.get::<Gait>(entity).unwrap().coins;
            let paid = world.get::<Vault>(entity).unwrap().coins;
            assert!(
                left + paid == 1000 && paid > 50,
                "seed {seed}: {left} and {paid}"
            );
            world.run_until(|world| {
                world[*client].own::<Diary>().notes == world.get::<Diary>(entity).unwrap().notes
            });
        }
    }
}

#[test]
fn play_goes_on_over_borders_while_sql_is_away() {
    let (mut world, clients) = quarters();
    let ada = clients[0];
    let before = resets(&world, clients[0]);
    world.set_storage_outage(true);
    world
        .call(
            ada,
            Begin {
                seed: 1,
                at: at(9.0, 9.0),
                stride: 1.0,
                pace_to: Some(at(149.0, 149.0)),
                importance: None,
            },
        )
        .unwrap();
    let far = world[clients[35]].entity();
    world.run_until(|world| world[ada].sees(far));
    world.run(20 * SECOND);
    world.set_storage_outage(false);
    assert_eq!(world.call(ada, Pay {}), Ok(()));
    assert_eq!(resets(&world, ada), before);
}

#[test]
fn a_space_that_is_marked_so_never_splits_and_one_that_has_split_merges_when_a_new_version_marks_it()
 {
    let (mut world, _) = quarters();
    world.deploy(game(space().never_split()));
    world.move_all();
    world.run_until(|world| cells(world) == 1);
    world.run(20 * SECOND);
    assert_eq!((cells(&world), world.entities::<Walker>().len()), (1, 36));
}

#[test]
fn nobody_near_leaves_a_view_while_cells_stall_in_splits_and_merges() {
    // In the first, a player is sent to a cell that has just been merged away.
    for seed in
        (3..).take(std::env::var("CELLMESH_SEEDS").map_or(2, |seeds| seeds.parse().unwrap()))
    {
        let mut world = World::with_seed(game(space()), seed);
        let mut random = fastrand::Rng::with_seed(seed);
        let clients = populate(&mut world, 72);
        for client in &clients {
            let at = world.position(world[*client].entity()).unwrap();
            world.send_from(
                *client,
                Begin {
                    seed: random.u64(1..),
                    at,
                    stride: 0.25,
                    ..Begin::default()
                },
            );
        }
        world.run(SECOND);
        world.set_network_faults(0.02);
        let mut views = Vec::from_iter(clients.iter().map(|client| view(&world, *client)));
        for tick in 0..1300 {
            world.set_cells(if tick < 550 { 5 } else { 1 });
            if random.u8(..8) == 0 {
                let shards = world.shards();
                let shard = shards[random.usize(4..shards.len())];
                if random.bool() {
                    world.move_shard(shard);
                }
                world.pause(shard, TICK * random.u32(1..8));
            }
            world.run(TICK);
            for (client, before) in clients.iter().zip(&mut views) {
                let replica = world[*client].replica();
                let [x, _, z] = world[*client].replica().me().unwrap().position();
                let is_near = |[at_x, _, at_z]: [f32; 3]| (at_x - x).hypot(at_z - z) < RADIUS - 5.0;
                let lost = before
                    .iter()
                    .find(|(id, (at, _))| is_near(*at) && replica.entity(**id).is_none());
                assert_eq!(
                    lost,
                    None,
                    "seed {seed}, tick {tick}, {} cells, at {x} {z}",
                    cells(&world)
                );
                *before = replica
                    .entities()
                    .map(|entity| (entity.id(), (entity.position(), String::new())))
                    .collect();
            }
        }
        assert_eq!(cells(&world), 1);
    }
}
