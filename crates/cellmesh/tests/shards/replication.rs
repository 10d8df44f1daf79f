//! Which fields reach whom, and at what cost.

use cellmesh::{
    prelude::*,
    testing::{
        ClientId, World,
        replica::{Event, Part},
    },
};

use crate::{game::*, probe::*};

/// The fields that have ever been on a client's wire with this word.
fn leaked(world: &World, client: ClientId, word: &str) -> Vec<&'static str> {
    let wire = String::from_utf8_lossy(world[client].wire());
    let fields = ["public", "own", "team", "others", "secret", "server"];
    fields
        .into_iter()
        .filter(|field| wire.contains(&format!("{field} {word}")))
        .collect()
}

fn enlist(world: &mut World, client: ClientId, team: Option<u32>) {
    let cell = world[client].entity().cell();
    act(world, cell, move |ctx| ctx.set_team(team.map(Team::from)));
    world.run(SECOND / 10);
}

#[test]
fn a_field_goes_on_the_wire_only_to_its_audience_in_updates_at_a_spawn_on_entering_view_and_on_coming_back()
 {
    let (mut world, [owner, mate, early, far, returning]) = joined(0);
    for (client, team) in [(owner, 1), (mate, 1), (early, 2)] {
        enlist(&mut world, client, Some(team));
    }
    world.call(far, go("a", 500.0)).unwrap();
    world.disconnect(returning);
    world.call(owner, set("word")).unwrap();
    assert_eq!(leaked(&world, far, "word"), [""; 0]);
    world.call(far, go("a", 0.0)).unwrap();
    let [late, returned] = ["late", "4"].map(|user| world.log_in(user));

    assert_eq!(leaked(&world, owner, "word"), ["public", "own", "team"]);
    assert_eq!(leaked(&world, mate, "word"), ["public", "team", "others"]);
    assert_eq!(
        [early, far, late, returned].map(|client| leaked(&world, client, "word")),
        [["public", "others"]; 4]
    );
}

#[test]
fn a_team_s_fields_come_and_go_with_the_team_and_the_entity_stays_in_view() {
    let (mut world, [ada, grace]) = joined(0);
    let hero = world[ada].entity();
    enlist(&mut world, ada, Some(1));
    world.call(ada, set("first")).unwrap();
    enlist(&mut world, grace, Some(1));
    world.move_all();
    assert_eq!(world[grace].get::<Body>(hero).unwrap().team, "team first");
    act(&mut world, hero.cell(), |ctx| {
        (ctx.send(ctx.mailbox(), set("second")), ctx.set_team(None)).0
    });
    world.run(SECOND);
    assert_eq!(
        (
            &*world[grace].get::<Body>(hero).unwrap().team,
            leaked(&world, grace, "second")
        ),
        ("", vec!["public", "others"])
    );
    assert!(
        !world[grace]
            .events()
            .iter()
            .any(|event| matches!(event, Event::Left(_)))
    );
}

#[test]
fn a_gate_that_stalls_holds_a_bounded_backlog() {
    let (mut world, [stalled, other]) = joined(0);
    world.set_stalled(stalled, true);
    world.run(20 * SECOND);
    world.call(other, set("news")).unwrap();
    let before = world[stalled].events().len();
    world.set_stalled(stalled, false);
    world.run_until(|world| {
        world[stalled]
            .get::<Body>(world[other].entity())
            .unwrap()
            .public
            == "public news"
    });
    let backlog = world[stalled].events()[before..]
        .iter()
        .take_while(|event| !matches!(event, Event::Reset(_)));
    assert!(
        backlog
            .filter(|event| **event == Event::Frame(Part::Cell))
            .count()
            <= 256
    );
}

#[derive(Call)]
#[call(client)]
struct Shout {
    number: u32,
}

#[test]
fn a_client_whose_gate_is_behind_misses_no_call_and_catches_up_without_a_reset() {
    let (world, [behind, other]) = joined(0);
    fall_behind_and_catch_up(world, behind, other);
}

/// Its replica refuses a frame that skips a tick.
#[test]
fn a_client_that_cannot_skip_ticks_catches_up_too() {
    let (mut world, [behind, other]) = joined(0);
    world.resume_without_skipping_ticks(behind);
    fall_behind_and_catch_up(world, behind, other);
}

fn fall_behind_and_catch_up(mut world: World, behind: ClientId, other: ClientId) {
    let speaker = world[other].entity();
    world.run(SECOND);
    let before = world[behind].events().len();

    world.set_stalled(behind, true);
    for number in 0..5 {
        world.call(other, go("a", number as f32)).unwrap();
        world.call(other, set(&number.to_string())).unwrap();
        act(&mut world, speaker.cell(), move |ctx| {
            ctx.tell(ctx.viewers(), Shout { number })
        });
        world.run(SECOND);
    }
    world.set_stalled(behind, false);
    world.run(3 * SECOND);

    let client = &world[behind];
    let heard = client.received::<Shout>();
    assert_eq!(
        Vec::from_iter(heard.iter().map(|shout| shout.number)),
        [0, 1, 2, 3, 4]
    );
    assert_eq!(client.get::<Body>(speaker).unwrap().public, "public 4");
    assert_eq!(client.position(speaker), world[other].position(speaker));
    assert!(!client.events()[before..].contains(&Event::Reset(Part::Cell)));
}

#[derive(Data, Clone, Debug, Default, PartialEq)]
struct Item {
    name: String,
    count: u32,
}

#[derive(Component, Default)]
struct Bag {
    #[sync(owner)]
    items: Map<u32, Item>,
    #[sync(owner, hz = 2)]
    log: List<u32>,
}

calls! {
    #[call(exposed)] Put { key: u32 }
    #[call(exposed)] Delete { key: u32 }
    #[call(exposed)] Use { key: u32 }
    #[call(exposed)] Fill { count: u32 }
    #[call(exposed)] Clear {}
    #[call(exposed)] Log { n: u32 }
}

kinds! { Hoarder: |parts| parts.base().with::<Bag>().on(put).on(delete).on(consume).on(fill).on(clear).on(log); }

#[handler]
fn put(Put { key }: Put, bag: &mut Bag) {
    bag.items.insert(key, Item::default());
}

#[handler]
fn delete(Delete { key }: Delete, bag: &mut Bag) {
    bag.items.remove(&key);
}

#[handler]
fn consume(Use { key }: Use, bag: &mut Bag) {
    bag.items.get_or_default(key).count -= 1;
}

#[handler]
fn fill(Fill { count }: Fill, bag: &mut Bag) {
    bag.items = (0..count)
        .map(|key| {
            (
                key,
                Item {
                    name: format!("Item {key}"),
                    count: 9,
                },
            )
        })
        .collect();
}

#[handler]
fn clear(_: Clear, bag: &mut Bag) {
    bag.items.clear();
}

#[handler]
fn log(Log { n }: Log, bag: &mut Bag) {
    bag.log.push(n);
}

fn hoarder(count: u32) -> (World, ClientId) {
    let mut world = World::new(Game::new::<Hoarder>("hoard"));
    let ada = world.log_in("ada");
    world.call(ada, Fill { count }).unwrap();
    (world, ada)
}

/// The changes that calls bring which all run in one step, without the new values.
fn in_one_step(world: &mut World, ada: ClientId, send: impl FnOnce(&mut World)) -> Vec<String> {
    let before = world[ada].events().len();
    send(world);
    world.run(SECOND / 10);
    let events = &world[ada].events()[before..];
    assert_eq!(
        events
            .iter()
            .filter(|event| matches!(event, Event::Frame(_)))
            .count(),
        1
    );
    assert_eq!(
        world[ada].own::<Bag>().items,
        world.get::<Bag>(world[ada].entity()).unwrap().items
    );
    let changes = events.iter().filter_map(|event| {
        if let Event::Changed(change) = event {
            Some(change)
        } else {
            None
        }
    });
    changes
        .map(|change| format!("{:?} {}", change.kind, change.path[0]))
        .collect()
}

#[test]
fn changes_that_undo_each_other_in_one_step_leave_the_replica_equal() {
    let (mut world, ada) = hoarder(2);
    let changes = in_one_step(&mut world, ada, |world| {
        _ = (
            world.send_from(ada, Delete { key: 0 }),
            world.send_from(ada, Put { key: 0 }),
        )
    });
    assert_eq!(changes, ["Replaced 0"]);
    let changes = in_one_step(&mut world, ada, |world| {
        _ = (
            world.send_from(ada, Put { key: 5 }),
            world.send_from(ada, Delete { key: 5 }),
        )
    });
    assert_eq!(changes, [""; 0]);
    let changes = in_one_step(&mut world, ada, |world| {
        _ = (
            world.send_from(ada, Use { key: 1 }),
            world.send_from(ada, Use { key: 1 }),
        )
    });
    assert_eq!(
        (changes, world[ada].own::<Bag>().items[&1].count),
        (vec!["Modified 1".to_owned()], 7)
    );
    let changes = in_one_step(&mut world, ada, |world| {
        _ = (
            world.send_from(ada, Clear {}),
            world.send_from(ada, Put { key: 1 }),
            world.send_from(ada, Put { key: 2 }),
        )
    });
    assert_eq!(changes, ["Removed 0", "Replaced 1", "Added 2"]);
}

#[test]
fn one_item_in_a_bag_of_ten_thousand_costs_a_few_bytes_also_after_a_move() {
    let (mut world, ada) = hoarder(10_000);
    let mut cost = |call: &dyn Fn(&mut World)| {
        world.move_all();
        let before = world[ada].wire().len();
        call(&mut world);
        world[ada].wire().len() - before
    };
    let frame_and_reply = cost(&|world| world.call(ada, Delete { key: 10_000 }).unwrap());
    assert_eq!(
        cost(&|world| world.call(ada, Use { key: 9999 }).unwrap()) - frame_and_reply,
        16
    );
    assert_eq!(
        cost(&|world| world.call(ada, Delete { key: 5000 }).unwrap()) - frame_and_reply,
        9
    );
}

#[test]
fn a_field_with_a_rate_is_sent_no_oftener_and_misses_nothing_through_moves_and_new_connections() {
    let (mut world, ada) = hoarder(0);
    for n in 0..100 {
        world.call(ada, Log { n }).unwrap();
        world.run(Duration::from_millis(20));
        if n % 30 == 29 {
            world.move_all();
        }
    }
    let frames = world[ada]
        .events()
        .split(|event| matches!(event, Event::Frame(_)));
    let updates = frames
        .filter(|frame| frame.iter().any(|event| matches!(event, Event::Changed(_))))
        .count();
    assert_eq!(
        (updates, world[ada].own::<Bag>().log.len() < 100),
        (10, true)
    );
    let again = world.log_in("ada");
    assert_eq!(world[again].own::<Bag>().log, (0..100).collect());
}
