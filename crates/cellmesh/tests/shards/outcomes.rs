//! Where the outcome of a durable call goes, and that what it carries is never lost.

use cellmesh::{
    prelude::*,
    testing::{ClientId, World},
};

use crate::probe::{SECOND, calls, kinds};

kinds! {
    Camper: |parts| {
        parts.uses::<Chest>().uses::<Scout>().base().with::<Purse>().on(log_in).on(go).on(donate).on(pay).on(fill);
        parts.base().on(count_refund).on(refund).on(send_scout);
        parts.cell().with::<Pack>().on(fetch).on(stack)
    };
    Chest: |parts| parts.service().base().on(withdraw).on(refuse_gift).on(refuse_payment);
    Scout: |parts| parts.base().on(fetch_and_perish).on(carry);
    Camp: |parts| parts;
}

#[derive(Component, Default)]
struct Purse {
    #[persist]
    gold: u8,
    #[persist]
    refunds: u32,
}

#[derive(Component, Default)]
struct Pack {
    #[persist]
    wood: u32,
}

calls! {
    #[call(exposed)] Go { outside: bool }
    #[call(exposed)] Fetch {}
    #[call(exposed)] Donate { gold: u8 }
    #[call(exposed)] Pay {}
    #[call(exposed)] SendScout {}
    #[call(exposed)] Fill { gold: u8 }
    #[call(reply = u32)] Withdraw {}
    Gift { gold: u8 }
    Payment { gold: u8 }
}

fn chest() -> Mailbox {
    EntityId::service::<Chest>().base()
}

#[handler]
fn log_in(_: Login, ctx: &mut Ctx, purse: &mut Purse) {
    purse.gold = 10;
    ctx.enter_world("camp", Vec3::default());
}

#[handler]
fn go(call: Go, ctx: &mut Ctx) {
    if call.outside {
        ctx.leave_world()
    } else {
        ctx.enter_world("camp", Vec3::default())
    }
}

#[handler]
fn fetch(_: Fetch, ctx: &mut Ctx) {
    ctx.send_durably(chest(), Withdraw {});
}

#[handler]
fn send_scout(_: SendScout, ctx: &mut Ctx) {
    ctx.create_named::<Scout>("scout");
}

#[handler]
fn fetch_and_perish(_: Ready, ctx: &mut Ctx) {
    ctx.send_durably(chest(), Withdraw {});
    ctx.destroy();
}

#[handler]
fn carry(_: Reply<Withdraw>) {}

#[handler]
fn withdraw(_: Withdraw) -> u32 {
    5
}

#[handler]
fn stack(reply: Reply<Withdraw>, pack: &mut Pack) {
    pack.wood += reply.result.unwrap();
}

#[handler]
fn donate(Donate { gold }: Donate, ctx: &mut Ctx, purse: &mut Purse, responder: Responder<Donate>) {
    purse.gold -= gold;
    ctx.send_durably(chest(), Gift { gold })
        .answering(responder);
}

#[handler]
fn refuse_gift(_: Gift) -> Result<(), Refusal> {
    Err(Refusal::new("locked", "It is locked."))
}

#[handler]
fn pay(_: Pay, ctx: &mut Ctx, purse: &mut Purse) {
    purse.gold -= 10;
    ctx.send_durably(chest(), Payment { gold: 10 });
}

#[handler]
fn refuse_payment(_: Payment) -> Result<(), Refusal> {
    Err(Refusal::new("locked", "It is locked."))
}

#[handler]
fn fill(call: Fill, purse: &mut Purse) {
    purse.gold = call.gold;
}

#[handler]
fn count_refund(_: Reply<Payment>, purse: &mut Purse) {
    purse.refunds += 1;
}

#[handler]
fn refund(reply: Reply<Payment>, purse: &mut Purse) {
    purse.gold += reply.call.gold;
}

fn camp() -> (World, ClientId, EntityId) {
    let mut world = World::new(Game::new::<Camper>("camp").space(Space::new::<Camp>("camp")));
    let ada = world.log_in("ada");
    let camper = world[ada].entity();
    world.save_all();
    (world, ada, camper)
}

#[test]
fn an_outcome_goes_to_the_cell_part_that_handles_it_once_whatever_crashes() {
    for (steps, crashes) in (0..40)
        .step_by(2)
        .flat_map(|steps| (0..2).map(move |which| (steps, which)))
    {
        let (mut world, ada, camper) = camp();
        world.call(ada, Fetch {}).unwrap();
        for _ in 0..steps {
            world.step();
        }
        world.crash(
            world
                .shard_of([camper.base(), camper.cell()][crashes])
                .unwrap(),
        );
        world.run(4 * SECOND);
        assert_eq!(
            world.get::<Pack>(camper).unwrap().wood,
            5,
            "after {steps} steps"
        );
    }
}

#[test]
fn an_outcome_waits_for_a_cell_part_that_has_left_the_world() {
    for logs_out in [false, true] {
        let (mut world, ada, camper) = camp();
        world.pause(world.shard_of(chest()).unwrap(), 3 * SECOND);
        world.call(ada, Fetch {}).unwrap();
        if logs_out {
            world.log_out(ada);
        } else {
            world.call(ada, Go { outside: true }).unwrap();
        }
        world.run(10 * SECOND);
        for shard in world.shards() {
            world.crash(shard);
        }
        if logs_out {
            world.log_in("ada");
        } else {
            world.call(ada, Go { outside: false }).unwrap();
        }
        world.run(4 * SECOND);
        assert_eq!(world.get::<Pack>(camper).unwrap().wood, 5);
    }
}

#[test]
fn a_refusal_that_no_handler_takes_is_an_error_if_something_was_paid() {
    let (mut world, ada, _) = camp();
    world.expect_errors();
    for gold in [0, 3] {
        assert_eq!(
            world.call(ada, Donate { gold }).unwrap_err().code(),
            "locked"
        );
    }
    assert_eq!(
        world.errors(),
        [r#"Gift {"gold":3} has come back, and no handler takes that: It is locked. (locked)"#]
    );
}

#[test]
fn a_reply_whose_sender_is_gone_is_an_error() {
    let (mut world, ada, _) = camp();
    world.expect_errors();
    world.call(ada, SendScout {}).unwrap();
    world.run(5 * SECOND);
    assert_eq!(
        world.errors(),
        ["Withdraw {} has come back, and its sender is gone: the reply is 5"]
    );
}

#[test]
fn a_refund_that_would_overflow_waits_for_room_and_no_other_handler_runs_twice() {
    let (mut world, ada, camper) = camp();
    world.expect_errors();
    world.send_from(ada, Pay {});
    world.call(ada, Fill { gold: 250 }).unwrap();
    world.run(5 * SECOND);
    let purse = |world: &World| {
        world
            .get::<Purse>(camper)
            .map(|purse| (purse.gold, purse.refunds))
    };
    assert_eq!(purse(&world), Some((250, 1)));
    world.call(ada, Fill { gold: 100 }).unwrap();
    world.run(5 * SECOND);
    assert_eq!(purse(&world), Some((110, 1)));
}
