//! Calls between entities that are answered, at once or later.

use cellmesh::{
    prelude::*,
    testing::{
        ClientId, World,
        replica::{Value, named},
    },
};

use crate::{probe, probe::*};

#[derive(Refusal, Debug, PartialEq)]
enum Teller {
    #[refusal("{missing} short.")]
    TooPoor { missing: u64 },
}

#[derive(Component, Default)]
struct Vault {
    gold: u64,
    waiting: List<Responder<Withdraw>>,
}

calls! {
    #[call(reply = u64)] Withdraw { gold: u64 }
    #[call(exposed, reply = u64)] Borrow { gold: u64 }
    #[call(exposed, reply = String)] WhoAmI {}
    #[call(reply = u64)] Stall {}
    #[call(reply = u64)] Explode {}
    #[call(reply = u64)] Unheard {}
}

#[derive(Call)]
#[call(exposed)]
struct Forge {
    responder: Responder<Withdraw>,
}

#[derive(Call)]
struct Release;

kinds! {
    Customer: |parts| parts.uses::<Bank>().add(probe::module).add(|parts| _ = parts.base().on(enter)).cell()
        .on(borrow).on(who_am_i).on(forge).on(withdrawn).on(stalled).on(exploded).on(unheard);
    Bank: |parts| parts.service().base().with::<Vault>().on(open).on(withdraw).on(release).on(stall).on(explode).on(who_am_i);
    Street: |_| ();
}

#[handler]
fn enter(_: Login, ctx: &mut Ctx) {
    ctx.enter_world("a", Vec3::default());
}

#[handler]
fn open(_: Ready, vault: &mut Vault) {
    vault.gold = 100;
}

/// Nothing at all is answered only on release.
#[handler]
fn withdraw(
    call: Withdraw,
    ctx: &mut Ctx,
    vault: &mut Vault,
    responder: Responder<Withdraw>,
) -> Result<(), Teller> {
    vault.gold = vault
        .gold
        .checked_sub(call.gold)
        .ok_or_else(|| Teller::TooPoor {
            missing: call.gold - vault.gold,
        })?;
    if call.gold == 0 {
        vault.waiting.push(responder)
    } else {
        ctx.respond(responder, Ok(vault.gold))
    }
    Ok(())
}

#[handler]
fn release(_: Release, ctx: &mut Ctx, vault: &mut Vault) {
    while let Some(responder) = vault.waiting.pop() {
        ctx.respond(responder, Ok(vault.gold));
    }
}

#[handler]
fn stall(_: Stall, _: Responder<Stall>) {}

#[handler]
fn explode(_: Explode) -> u64 {
    panic!("boom")
}

#[handler]
fn borrow(Borrow { gold }: Borrow, ctx: &mut Ctx, responder: Responder<Borrow>) {
    ctx.ask(bank(), Withdraw { gold }).answering(responder);
}

#[handler]
fn who_am_i(_: WhoAmI, ctx: &Ctx) -> String {
    note(ctx, format!("{:?}", ctx.caller()));
    format!("{:?}", ctx.caller())
}

#[handler]
fn forge(call: Forge, ctx: &mut Ctx) {
    ctx.respond(call.responder, Ok(1));
}

#[handler]
fn withdrawn(reply: Reply<Withdraw>, ctx: &Ctx) {
    note(
        ctx,
        format!(
            "{} {:?}",
            reply.call.gold,
            reply.result.map_err(|refusal| refusal.cause::<Teller>())
        ),
    );
}

macro_rules! faults {
    ($($name:ident $call:ty)*) => {$(
        #[handler]
        fn $name(reply: Reply<$call>, ctx: &Ctx) {
            note(ctx, format!("{} {:?}", reply.id, reply.result.unwrap_err().cause::<Fault>().unwrap()));
        }
    )*};
}

faults!(stalled Stall exploded Explode unheard Unheard);

fn bank() -> Mailbox {
    EntityId::service::<Bank>().base()
}

fn town(seed: u64) -> (World, ClientId, Mailbox) {
    let game = Game::new::<Customer>("town")
        .space(Space::new::<Street>("a"))
        .space(Space::new::<Street>("b"));
    let mut world = World::with_seed(game, seed);
    let ada = world.log_in("ada");
    heard_by_all();
    let cell = world[ada].entity().cell();
    (world, ada, cell)
}

#[test]
fn a_reply_or_a_typed_refusal_reaches_the_asker_and_then_its_client() {
    let (mut world, ada, cell) = town(0);
    assert_eq!(world.call(ada, Borrow { gold: 30 }), Ok(70));
    let refusal = world.call(ada, Borrow { gold: 75 }).unwrap_err();
    assert_eq!(
        (refusal.code(), refusal.reason(), refusal.cause()),
        ("too_poor", "5 short.", Some(Teller::TooPoor { missing: 5 }))
    );
    assert_eq!(refusal.cause::<Fault>(), None);
    assert_eq!(
        heard(cell),
        ["30 Ok(70)", "75 Err(Some(TooPoor { missing: 5 }))"]
    );
}

#[test]
fn each_way_of_failing_has_its_fault_and_comes_once() {
    let (mut world, _, cell) = town(0);
    world.expect_errors();
    let expected = act(&mut world, cell, |ctx| {
        [
            (
                ctx.ask(Mailbox::default(), Stall {}).id(),
                Fault::NoSuchEntity,
            ),
            (ctx.ask(bank(), Explode {}).id(), Fault::InternalError),
            (ctx.ask(bank(), Unheard {}).id(), Fault::UnknownCall),
            (
                ctx.ask(bank(), Stall {}).timeout(3 * SECOND).id(),
                Fault::Timeout,
            ),
            (ctx.ask(bank(), Stall {}).id(), Fault::Timeout),
        ]
    });
    let expected = expected.map(|(id, fault)| format!("{id} {fault:?}"));
    for (seconds, from, to) in [(2, 0, 3), (7, 3, 4), (100, 4, 5)] {
        world.run(seconds * SECOND);
        assert_eq!(heard(cell), expected[from..to]);
    }
    assert_eq!(
        world.errors(),
        [
            "`explode` panicked for a Bank and was undone: boom",
            "Bank has no handler for Unheard in this part"
        ]
    );
}

#[test]
fn a_call_to_the_wrong_kind_is_an_error_only_if_nobody_hears_its_refusal() {
    let (mut world, ada, cell) = town(0);
    world.expect_errors();
    let stranger = world[ada].entity().base();
    let id = act(&mut world, cell, move |ctx| {
        ctx.ask(stranger, Stall {}).id()
    });
    world.run(SECOND);
    assert_eq!(
        (heard(cell), world.errors().len()),
        (vec![format!("{id} UnknownCall")], 0)
    );
    act(&mut world, cell, move |ctx| ctx.send(stranger, Stall {}));
    world.run(SECOND);
    assert!(
        matches!(world.errors(), [error] if error.ends_with("has no handler for Stall in this part"))
    );
}

#[test]
fn a_reply_after_its_timeout_is_dropped() {
    let (mut world, ada, cell) = town(0);
    assert_eq!(
        world.call(ada, Borrow { gold: 0 }).unwrap_err().cause(),
        Some(Fault::Timeout)
    );
    world.ask(bank(), Release).unwrap();
    world.run(SECOND);
    assert_eq!(heard(cell), ["0 Err(None)"]);
}

#[test]
fn a_pending_reply_follows_its_asker_through_teleports_moves_and_a_faulty_network() {
    for seed in 0..10 {
        let (mut world, ada, cell) = town(seed);
        let ticket = world.send_from(ada, Borrow { gold: 0 });
        world.run(SECOND / 2);
        world.set_network_faults(0.05);
        for space in ["b", "a", "b"] {
            act(&mut world, cell, move |ctx| {
                ctx.teleport(space, Vec3::default())
            });
            world.move_all();
        }
        world.send(bank(), Release);
        assert_eq!(
            world.wait_for(|world| world[ada].reply(&ticket)),
            Ok(100),
            "seed {seed}"
        );
    }
}

#[test]
fn a_client_is_answered_when_the_part_that_was_to_answer_leaves_the_world() {
    let (mut world, ada, cell) = town(0);
    let ticket = world.send_from(ada, Borrow { gold: 0 });
    world.run(SECOND);
    act(&mut world, cell.entity().base(), |ctx| ctx.leave_world());
    assert_eq!(
        world
            .wait_for(|world| world[ada].reply(&ticket))
            .unwrap_err()
            .cause(),
        Some(Fault::NotInASpace)
    );
}

#[test]
fn a_handler_knows_its_caller_and_a_client_cannot_forge_a_responder() {
    let (mut world, ada, cell) = town(0);
    assert_eq!(
        world.call(ada, WhoAmI {}),
        Ok(format!("{:?}", Caller::Client(world[ada].account())))
    );
    act(&mut world, cell, |ctx| {
        (
            ctx.send(bank(), WhoAmI {}),
            ctx.after(SECOND / 2, WhoAmI {}),
        )
            .0
    });
    world.run(SECOND);
    assert_eq!(
        (heard(bank()), heard(cell).pop()),
        (
            vec![format!("{:?}", Caller::Entity(cell))],
            Some("Engine".to_owned())
        )
    );
    let forged = world.call_by_name(ada, "Forge", named([("responder", Value::Binary(vec![]))]));
    assert_eq!(
        forged.unwrap_err().reason(),
        "Forge: `responder`: a client cannot send a responder"
    );
}

#[test]
fn an_ask_that_is_given_up_times_out_at_once_and_once() {
    let mut world = World::new(Game::new::<Customer>("bank").space(Space::new::<Street>("a")));
    let ada = world.log_in("ada");
    let cell = world[ada].entity().cell();
    let bank = EntityId::service::<Bank>().base();
    let ask = act(&mut world, cell, move |ctx| {
        ctx.ask(bank, Stall {}).timeout(Duration::MAX).id()
    });
    heard_by_all();
    for replies in [1, 0] {
        act(&mut world, cell, move |ctx| ctx.give_up(ask));
        assert_eq!(
            heard(cell)
                .iter()
                .filter(|text| text.to_lowercase().contains("timeout"))
                .count(),
            replies
        );
    }
}
