//! Entities without a client: how they are made, sleep and are destroyed.

use cellmesh::{prelude::*, testing::World};

use crate::{game::*, probe, probe::*};

const ROOM: fn() -> Mailbox = || SpaceId::named("a").cell();

fn create(world: &mut World, name: &'static str) -> EntityId {
    let id = act(world, ROOM(), move |ctx| {
        ctx.create_named::<Actor>(name)
            .with(Wallet {
                gold: 5,
                earned_today: 1,
                logouts: 0,
            })
            .id()
    });
    world.run(SECOND);
    id
}

#[test]
fn a_name_is_given_once_and_reaches_its_entity_from_anywhere() {
    let (mut world, [ada, grace]) = joined(0);
    let makers = [ada, grace].map(|client| world[client].entity().base());
    for (maker, gold) in makers.into_iter().zip([1, 2]) {
        act(&mut world, maker, move |ctx| {
            _ = ctx.create_named::<Actor>("bank").with(Wallet {
                gold,
                ..Wallet::default()
            })
        });
        world.run(SECOND);
    }
    assert_eq!(
        makers.map(heard),
        [["Created bank "], ["Created bank name_taken"]]
    );
    assert_eq!(
        world.ask(EntityId::named::<Actor>("bank").base(), Earn { gold: 10 }),
        Ok(11)
    );
    let missing = world.ask(EntityId::named::<Actor>("Bank").base(), Earn { gold: 1 });
    assert_eq!(missing.unwrap_err().cause(), Some(Fault::NoSuchEntity));
}

#[test]
fn calls_to_a_new_entity_run_after_its_ready() {
    let (mut world, []) = joined(0);
    let (actor, pet) = act(&mut world, ROOM(), |ctx| {
        let actor = ctx.create::<Actor>().id();
        let pet = ctx.spawn::<Pet>(Vec3::default()).id();
        ctx.send(actor.base(), Earn { gold: 3 });
        ctx.send(pet.cell(), Perish {});
        (actor, pet)
    });
    world.run(SECOND);
    assert_eq!(
        (
            heard(actor.base()),
            world.get::<Wallet>(actor).unwrap().gold
        ),
        (vec!["Ready first".to_owned()], 3)
    );
    assert_eq!(
        heard(pet.cell()),
        ["Ready first", "EnteredSpace", "LeftSpace", "Destroyed"]
    );
}

#[test]
fn an_idle_entity_sleeps_is_unloaded_and_is_woken_by_mail_with_its_persisted_fields() {
    let (mut world, []) = joined(0);
    let actor = create(&mut world, "idler");
    act(&mut world, actor.base(), |ctx| {
        ctx.every(SECOND, Earn { gold: 1 })
    });
    world.run_until(|world| world.entities::<Actor>().is_empty());
    let gold = world.get::<Wallet>(actor).unwrap().gold;
    assert!((14..=16).contains(&gold), "{gold}");
    assert_eq!(world.ask(actor.base(), Earn { gold: 100 }), Ok(gold + 100));
    assert_eq!(world.get::<Wallet>(actor).unwrap().earned_today, 100);
    assert_eq!(heard(actor.base()), ["Ready first", "Loaded", "Ready"]);

    act(&mut world, actor.base(), |ctx| {
        ctx.after(10 * SLEEP_AFTER, Earn { gold: 1000 })
    });
    world.run(SLEEP_AFTER * 5);
    world.restart(game(), Duration::ZERO);
    world.run_until(|world| world.entities::<Actor>().is_empty());
    assert_eq!(
        (
            world.get::<Wallet>(actor).unwrap().gold,
            heard(actor.base())
        ),
        (gold + 1100, vec![])
    );
}

#[test]
fn a_base_part_without_a_client_keeps_a_cell_part_in_the_world_across_a_restart() {
    let (mut world, [ada]) = joined(0);
    let actor = create(&mut world, "smith");
    act(&mut world, actor.base(), |ctx| {
        ctx.enter_world("a", Vec3::default())
    });
    world.run(5 * SLEEP_AFTER);
    world.restart(game(), SECOND);
    world.run(5 * SLEEP_AFTER);
    assert!(world[ada].sees(actor));
    assert_eq!(heard(actor.cell()), ["Ready first", "EnteredSpace"]);
    act(&mut world, actor.base(), |ctx| ctx.leave_world());
    world.run_until(|world| world.entities::<Actor>().is_empty());
    assert!(!world[ada].sees(actor));
}

#[test]
fn destroying_either_part_destroys_both_and_the_name_can_be_used_afresh_at_any_time() {
    for (wait, from_cell) in [0, 1, 5, 10, 30, 10_000]
        .into_iter()
        .flat_map(|wait| [(wait, false), (wait, true)])
    {
        let (mut world, []) = joined(0);
        let actor = create(&mut world, "phoenix");
        act(&mut world, actor.base(), |ctx| {
            ctx.enter_world("a", Vec3::default())
        });
        world.run(SECOND);
        world.ask(actor.cell(), set("old")).unwrap();
        world.ask(actor.cell(), go("b", 0.0)).unwrap();
        world.run(SECOND);
        heard_by_all();
        act(
            &mut world,
            if from_cell {
                actor.cell()
            } else {
                actor.base()
            },
            |ctx| ctx.destroy(),
        );
        world.run_until(|world| world.shard_of(actor.base()).is_none());
        for _ in 0..wait {
            world.step();
        }

        create(&mut world, "phoenix");
        world.restart(game(), SECOND);
        act(&mut world, actor.base(), |ctx| {
            ctx.enter_world("a", Vec3::default())
        });
        world.run(SECOND);
        let case = format!("after {wait} steps, from the cell: {from_cell}");
        assert_eq!(heard(actor.base()), ["Destroyed", "Ready first"], "{case}");
        assert_eq!(
            heard(actor.cell()),
            ["LeftSpace", "Destroyed", "Ready first", "EnteredSpace"],
            "{case}"
        );
        assert_eq!(
            (
                &*world.get::<Body>(actor).unwrap().public,
                world.space_of(actor)
            ),
            ("", Some(SpaceId::named("a"))),
            "{case}"
        );
    }
}

#[test]
fn a_destroyed_account_is_kicked_and_starts_anew() {
    let (mut world, [ada]) = joined(0);
    let hero = world[ada].entity();
    world.call(ada, Earn { gold: 9 }).unwrap();
    act(&mut world, hero.base(), |ctx| ctx.destroy());
    let again = world.log_in("0");
    world.run(SECOND);
    assert_eq!(world[ada].closed().unwrap().code, "kicked");
    assert_eq!(
        (
            world[again].own::<Wallet>().gold,
            world[again].own::<Body>().readies
        ),
        (0, 1)
    );
}

#[derive(Component, Default)]
struct Clock {
    runs: u32,
}

#[system]
fn count(clock: &mut Clock) {
    clock.runs += 1;
}

kinds! {
    Timekeeper: |parts| parts.service().add(probe::module).base().with::<Clock>().system(count);
    Sleeper: |parts| parts.base().with::<Clock>().system(count);
}

#[test]
fn a_service_exists_from_the_start_and_base_systems_run_at_the_game_s_rate_while_awake() {
    let game = || {
        game()
            .kind::<Timekeeper>()
            .kind::<Sleeper>()
            .base_tick(SECOND / 4)
    };
    let mut world = World::new(game());
    let service = EntityId::service::<Timekeeper>();
    let sleeper = act(&mut world, service.base(), |ctx| {
        ctx.create::<Sleeper>().id()
    });
    let runs = |world: &World| {
        [service, sleeper].map(|id| world.get::<Clock>(id).map_or(0, |clock| clock.runs))
    };
    world.run(SECOND);
    let before = runs(&world);
    world.run(2 * SECOND);
    world.move_all();
    world.run(3 * SECOND);
    assert_eq!(runs(&world), before.map(|runs| runs + 20));
    world.restart(game(), Duration::ZERO);
    world.run(100 * SECOND);
    assert!(runs(&world)[0] >= before[0] + 420 && world.entities::<Sleeper>().is_empty());
    assert_eq!(heard(service.base()), ["Ready first"]);
}
