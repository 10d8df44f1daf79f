//! A function that reaches a limit is undone as a whole, and its caller is told.

use cellmesh::{
    Bytes,
    prelude::*,
    testing::{
        World,
        replica::{self, Outcome},
    },
};

use crate::probe::{SECOND, calls, kinds};

kinds! {
    Builder: |parts| {
        parts.base().with::<Gold>().on(log_in).on(spend).on(refuse).on(pass_on).on(stall).on(ignore);
        parts.cell().with::<Wood>().on(build)
    };
    Field: |parts| parts;
}

#[derive(Component, Default)]
struct Gold {
    #[sync(owner)]
    spent: u32,
}

#[derive(Component, Default)]
struct Wood {
    #[sync(owner)]
    spent: u32,
}

#[derive(Event)]
struct Spent {
    note: Bytes,
}

calls! {
    #[call(exposed)] Spend { on: String, count: u32 }
    #[call(exposed)] Build { first: u32, count: u32, walkable: bool }
    #[call(exposed)] Refuse {}
    #[call(exposed)] PassOn {}
    Stall {}
    Ignore { load: Bytes }
}

#[handler]
fn log_in(_: Login, ctx: &mut Ctx) {
    ctx.enter_world("field", Vec3::default());
}

#[handler]
fn spend(Spend { on, count }: Spend, ctx: &mut Ctx, gold: &mut Gold) {
    gold.spent += 1;
    let other = |number: u32| EntityId::named::<Builder>(&number.to_string());
    let load = || Bytes::from(vec![0; count as usize]);
    match on.as_str() {
        "event bytes" => return ctx.record(Spent { note: load() }),
        "call bytes" => return ctx.send(ctx.mailbox(), Ignore { load: load() }),
        _ => {}
    }
    for number in 0..count {
        match on.as_str() {
            "timers" => _ = ctx.after(100 * SECOND, Ignore { load: Bytes::new() }),
            "asks" => _ = ctx.ask(ctx.mailbox(), Stall {}).timeout(100 * SECOND),
            "watches" => ctx.watch(other(number)),
            "ties" => ctx.subscribe::<Spent>(other(number).base()),
            "calls" => ctx.send(other(0).base(), Ignore { load: Bytes::new() }),
            _ => panic!("there is no such thing"),
        }
    }
}

#[handler]
fn build(call: Build, ctx: &mut Ctx, wood: &mut Wood) {
    wood.spent += 1;
    for place in call.first..call.first + call.count {
        ctx.set_walkable(
            Vec3::new((place % 200) as f32, 0.0, (place / 200) as f32),
            call.walkable,
        );
    }
}

#[handler]
fn refuse(_: Refuse) -> Result<(), Refusal> {
    Err(Fault::InternalError.into())
}

#[handler]
fn pass_on(_: PassOn, ctx: &mut Ctx, responder: Responder<PassOn>) {
    ctx.ask(ctx.mailbox(), Stall {}).answering(responder);
}

#[handler]
fn stall(_: Stall, _responder: Responder<Stall>) {}

#[handler]
fn ignore(_: Ignore) {}

fn world() -> World {
    let field = Space::new::<Field>("field").grid(Grid::from_fn(200, 200, |_, _| true));
    let mut world = World::new(Game::new::<Builder>("limits").space(field));
    world.expect_errors();
    world
}

#[test]
fn one_beyond_a_limit_undoes_the_function_and_names_the_limit() {
    for (on, allowed, beyond, limit) in [
        ("timers", 4096, 1, "4096 timers"),
        ("asks", 4096, 1, "4096 timers"),
        ("watches", 64, 65, "64 watched"),
        ("ties", 10, 65_537, "65536 parents"),
        ("calls", 10, 65_537, "65536 unacknowledged"),
        ("event bytes", 4000, 4097, "4096 bytes"),
        ("call bytes", 1 << 20, 32 << 20, "32 MiB"),
    ] {
        let mut world = world();
        let ada = world.log_in("ada");
        world
            .call(
                ada,
                Spend {
                    on: on.to_owned(),
                    count: allowed,
                },
            )
            .unwrap();
        let refusal = world
            .call(
                ada,
                Spend {
                    on: on.to_owned(),
                    count: beyond,
                },
            )
            .unwrap_err();
        assert_eq!(
            (refusal.cause(), world[ada].own::<Gold>().spent),
            (Some(Fault::Overloaded), 1),
            "{on}"
        );
        assert!(refusal.reason().contains(limit), "{refusal}");
        assert!(
            matches!(world.errors(), [logged] if logged.contains(limit)),
            "{:?}",
            world.errors()
        );
    }
}

#[test]
fn nobody_pays_for_the_tile_beyond_the_limit() {
    let mut world = world();
    let ada = world.log_in("ada");
    let mut build = |first, count, walkable| {
        world
            .call(
                ada,
                Build {
                    first,
                    count,
                    walkable,
                },
            )
            .is_ok()
    };
    assert!(build(0, 16_384, false));
    assert!(!build(16_384, 1, false));
    assert!(build(5, 1, false) && build(5, 1, true) && build(16_384, 1, false));
    assert_eq!(world[ada].own::<Wood>().spent, 4);
}

#[test]
fn a_client_is_told_whether_its_refused_call_ran() {
    let mut world = world();
    let ada = world.log_in("ada");
    let _ = world.call(
        ada,
        Spend {
            on: "nothing".to_owned(),
            count: 1,
        },
    );
    let _ = world.call(
        ada,
        Spend {
            on: "watches".to_owned(),
            count: 65,
        },
    );
    let _ = world.call_by_name(ada, "Spend", replica::named([("count", "many".into())]));
    let _ = world.call(ada, Refuse {});
    let _ = world.call(ada, PassOn {});
    let refusals = world[ada].events().iter().filter_map(|event| match event {
        replica::Event::Reply {
            outcome: Err(refusal),
            ..
        } => Some((refusal.code.as_str(), refusal.outcome())),
        _ => None,
    });
    let expected = [
        ("internal_error", Outcome::NotRun),
        ("overloaded", Outcome::NotRun),
        ("bad_arguments", Outcome::NotRun),
        ("internal_error", Outcome::Ran),
        ("timeout", Outcome::Unknown),
    ];
    assert_eq!(Vec::from_iter(refusals), expected);
}
