//! Commits and durable calls.

use cellmesh::{
    prelude::*,
    testing::{ClientId, World},
};

use crate::probe::{self, SECOND, act, calls, heard, kinds, note};

kinds! {
    Banker: |parts| {
        parts.add(probe::module).uses::<Vault>().base().with::<Gold>().on(log_in).on(mint).on(pay).on(credit).on(refund);
        parts.base().on(found).on(founded).on(confirm).on(stall).on(stalled);
        parts.cell().with::<Pocket>().on(pocket).on(empty_pocket).on(travel)
    };
    Vault: |parts| parts.add(probe::module).base().with::<Gold>().on(credit);
    Room: |parts| parts;
}

#[derive(Component, Default)]
struct Gold {
    #[persist]
    coins: u64,
}

#[derive(Component, Default)]
struct Pocket {
    #[persist]
    coins: u64,
}

calls! {
    #[call(exposed)] Mint { coins: u64 }
    #[call(exposed)] Pay { to: Mailbox, coins: u64 }
    #[call(exposed)] EmptyPocket { to: Mailbox }
    #[call(exposed)] Travel {}
    #[call(exposed, reply = EntityId)] Found { coins: u64 }
    Credit { coins: u64 }
    Confirm {}
    Stall {}
}

#[handler]
fn log_in(_: Login, ctx: &mut Ctx) {
    ctx.enter_world("a", Vec3::default());
}

#[handler]
fn mint(call: Mint, ctx: &mut Ctx, gold: &mut Gold) {
    gold.coins += call.coins;
    ctx.after_commit(Confirm {});
}

#[handler]
fn confirm(_: Confirm, ctx: &Ctx) {
    note(ctx, format!("Confirm from {:?}", ctx.caller()));
}

#[handler]
fn pay(Pay { to, coins }: Pay, ctx: &mut Ctx, gold: &mut Gold, responder: Responder<Pay>) {
    gold.coins -= coins;
    ctx.send_durably(to, Credit { coins }).answering(responder);
}

#[handler]
fn credit(call: Credit, gold: &mut Gold) -> Result<(), Refusal> {
    if call.coins == 13 {
        return Err(Refusal::new("unlucky", "Not that."));
    }
    gold.coins += call.coins;
    assert!(call.coins != 66, "boom");
    Ok(())
}

#[handler]
fn pocket(call: Credit, pocket: &mut Pocket) {
    pocket.coins += call.coins;
}

#[handler]
fn refund(reply: Reply<Credit>, gold: &mut Gold) {
    gold.coins += reply.result.map_or(reply.call.coins, |()| 0);
}

#[handler]
fn empty_pocket(call: EmptyPocket, ctx: &mut Ctx, pocket: &mut Pocket) {
    ctx.send_durably(
        call.to,
        Credit {
            coins: std::mem::take(&mut pocket.coins),
        },
    );
    ctx.teleport("b", Vec3::default());
}

#[handler]
fn travel(_: Travel, ctx: &mut Ctx) {
    ctx.teleport("b", Vec3::default());
}

#[handler]
fn found(Found { coins }: Found, ctx: &mut Ctx, gold: &mut Gold, responder: Responder<Found>) {
    gold.coins -= coins;
    ctx.create_named::<Vault>("vault")
        .with(Gold { coins })
        .durably()
        .answering(responder);
}

#[handler]
fn founded(created: Created<Vault>, ctx: &Ctx) {
    note(
        ctx,
        format!(
            "Created {} {}",
            created.name,
            created.result.err().unwrap_or_default().code()
        ),
    );
}

#[handler]
fn stall(_: Stall, _responder: Responder<Stall>) {}

#[handler]
fn stalled(reply: Reply<Stall>, ctx: &Ctx) {
    note(ctx, reply.result.unwrap_err().code());
}

fn game() -> Game {
    let game = Game::new::<Banker>("bank")
        .space(Space::new::<Room>("a"))
        .space(Space::new::<Room>("b"));
    game.template(Space::new::<Room>("cave"))
}

/// Two players on different base shards, of whom the first has 100 coins.
fn bank() -> (World, ClientId, [EntityId; 2]) {
    let mut world = World::new(game());
    let clients = ["ada", "grace", "alan"].map(|name| world.log_in(name));
    let [first, others @ ..] = clients.map(|client| world[client].account());
    let second = others
        .into_iter()
        .find(|other| world.shard_of(other.base()) != world.shard_of(first.base()))
        .unwrap();
    world.call(clients[0], Mint { coins: 100 }).unwrap();
    world.run(SECOND);
    probe::heard_by_all();
    (world, clients[0], [first, second])
}

fn wealth(world: &World, id: EntityId) -> u64 {
    world.get::<Gold>(id).map_or(0, |it| it.coins)
        + world.get::<Pocket>(id).map_or(0, |it| it.coins)
}

fn crash_all(world: &mut World) {
    for shard in world.shards() {
        world.crash(shard);
    }
}

#[test]
fn a_reply_and_a_sequel_wait_for_sql_and_what_they_acknowledge_survives_every_pod() {
    let (mut world, ada, [first, _]) = bank();
    world.set_automatic_saves(false);
    world.set_storage_outage(true);
    let minting = world.send_from(ada, Mint { coins: 5 });
    world.run(3 * SECOND);
    world.move_all();
    assert_eq!(
        (
            world[ada].reply(&minting),
            heard(first.base()),
            wealth(&world, first)
        ),
        (None, vec![], 105)
    );
    world.set_storage_outage(false);
    assert_eq!(world.wait_for(|world| world[ada].reply(&minting)), Ok(()));
    assert_eq!(heard(first.base()), ["Confirm from Engine"]);
    crash_all(&mut world);
    assert_eq!(wealth(&world, first), 105);
}

#[test]
fn with_sql_away_commits_gather_up_to_a_limit_and_are_then_undone_and_refused() {
    let (mut world, ada, [first, _]) = bank();
    world.set_storage_outage(true);
    act(&mut world, first.base(), |ctx| {
        for _ in 0..16_384 {
            ctx.send(ctx.mailbox(), Mint { coins: 0 });
        }
    });
    assert_eq!(
        world.call(ada, Mint { coins: 1 }).unwrap_err().cause(),
        Some(Fault::Overloaded)
    );
    world.set_storage_outage(false);
    world.run(SECOND);
    assert_eq!(
        (world.call(ada, Mint { coins: 2 }), wealth(&world, first)),
        (Ok(()), 102)
    );
}

#[test]
fn a_durable_call_takes_effect_once_or_not_at_all_whichever_end_dies_at_whichever_step() {
    let mut paid = 0;
    for (steps, which, coins) in
        (0..14).flat_map(|steps| (0..6).map(move |n| (steps, n / 2, [7, 13][n % 2])))
    {
        let (mut world, ada, ends @ [first, second]) = bank();
        world.set_automatic_saves(false);
        let paying = world.send_from(
            ada,
            Pay {
                to: second.base(),
                coins,
            },
        );
        for _ in 0..steps {
            world.step();
        }
        let was_answered = world[ada].reply(&paying) == Some(Ok(()));
        match ends.get(which) {
            Some(end) => world.crash(world.shard_of(end.base()).unwrap()),
            None => crash_all(&mut world),
        }
        world.run(4 * SECOND);
        let got = wealth(&world, second);
        assert!(
            got == 7 || got == 0 && !was_answered,
            "{got} after {steps} steps"
        );
        assert_eq!(
            wealth(&world, first) + got,
            100,
            "{coins} coins, end {which} after {steps} steps"
        );
        paid += got;
    }
    assert!(paid > 0);
}

#[test]
fn gold_in_a_cell_part_is_neither_lost_nor_doubled_by_a_crash_during_its_teleport() {
    for (steps, is_sender) in (0..25).flat_map(|steps| [(steps, false), (steps, true)]) {
        let (mut world, ada, [first, second]) = bank();
        let cell = world.shard_of(first.cell()).unwrap();
        world.set_automatic_saves(false);
        if is_sender {
            world
                .call(
                    ada,
                    Pay {
                        to: first.cell(),
                        coins: 30,
                    },
                )
                .unwrap();
            world.send_from(ada, EmptyPocket { to: second.base() });
        } else {
            world.send_from(
                ada,
                Pay {
                    to: first.cell(),
                    coins: 30,
                },
            );
            for _ in 0..steps / 3 {
                world.step();
            }
            world.send_from(ada, Travel {});
        }
        for _ in 0..steps {
            world.step();
        }
        world.crash(cell);
        world.run(5 * SECOND);
        assert_eq!(
            wealth(&world, first) + wealth(&world, second),
            100,
            "after {steps} steps, sender: {is_sender}"
        );
    }
}

#[test]
fn a_call_that_is_refused_or_finds_nobody_comes_back() {
    let (mut world, ada, [first, second]) = bank();
    let cave = act(&mut world, first.base(), |ctx| ctx.open_space("cave").id());
    act(&mut world, first.base(), move |ctx| ctx.close_space(cave));
    act(&mut world, second.base(), |ctx| ctx.leave_world());
    world.run(3 * SECOND);
    world.expect_errors();
    for (to, coins, code) in [
        (second.base(), 13, "unlucky"),
        (second.base(), 66, "internal_error"),
        (second.cell(), 1, "not_in_a_space"),
        (
            EntityId::named::<Vault>("nobody").base(),
            1,
            "no_such_entity",
        ),
        (EntityId::default().cell(), 1, "no_such_entity"),
        (cave.cell(), 1, "no_such_entity"),
    ] {
        assert_eq!(world.call(ada, Pay { to, coins }).unwrap_err().code(), code);
        assert_eq!(
            [first, second].map(|id| wealth(&world, id)),
            [100, 0],
            "{code}"
        );
    }
    act(&mut world, first.base(), move |ctx| {
        _ = ctx.send_durably(second.base(), Stall {})
    });
    world.run(SECOND);
    assert_eq!(heard(first.base()), ["internal_error"]);
    assert_eq!(
        world.errors()[1..],
        ["Stall was sent durably, but its handler takes a Responder"]
    );
}

#[test]
fn an_outcome_loads_a_sender_that_has_logged_out() {
    let (mut world, ada, [first, second]) = bank();
    world.pause(world.shard_of(second.base()).unwrap(), 50 * SECOND);
    world.send_from(
        ada,
        Pay {
            to: second.base(),
            coins: 13,
        },
    );
    world.log_out(ada);
    world.run_until(|world| world.shard_of(first.base()).is_none());
    assert_eq!(wealth(&world, first), 87);
    world.run_until(|world| wealth(world, first) == 100);
}

#[test]
fn a_durable_creation_and_its_price_are_kept_or_lost_together() {
    let vault = EntityId::named::<Vault>("vault");
    for steps in 0..12 {
        let (mut world, ada, [first, _]) = bank();
        world.set_automatic_saves(false);
        world.send_from(ada, Found { coins: 40 });
        for _ in 0..steps {
            world.step();
        }
        crash_all(&mut world);
        world.run(3 * SECOND);
        assert_eq!(
            wealth(&world, first) + wealth(&world, vault),
            100,
            "after {steps} steps"
        );
    }
    let (mut world, ada, [first, _]) = bank();
    assert_eq!(
        [(); 2].map(|()| world.call(ada, Found { coins: 0 }).ok()),
        [Some(vault), None]
    );
    assert_eq!(
        heard(first.base()),
        ["Created vault ", "Created vault name_taken"]
    );
}
