//! The helper for two-sided trades.

use cellmesh::{
    TradeId,
    prelude::*,
    testing::{ClientId, World},
    trade::{self, TradeEnded, TradeError, Trades},
};

use crate::probe::{SECOND, calls, heard, kinds, note};

kinds! {
    Trader: |parts| parts.add(trade::module).base().with::<Stock>().on(offer).on(accept).on(cancel).on(collect);
}

/// What it has gained and lost.
#[derive(Component, Default)]
struct Stock {
    #[persist]
    fruit: Fruit,
}

#[derive(Data, Clone, Copy, Debug, Default, PartialEq)]
struct Fruit {
    apples: i32,
    pears: i32,
}

impl Stock {
    fn add(&mut self, fruit: Fruit, sign: i32) -> Fruit {
        self.fruit = Fruit {
            apples: self.fruit.apples + sign * fruit.apples,
            pears: self.fruit.pears + sign * fruit.pears,
        };
        fruit
    }
}

calls! {
    #[call(exposed, reply = TradeId)] Offer { to: EntityId }
    #[call(exposed)] Accept { id: TradeId }
    #[call(exposed)] Cancel { id: TradeId }
}

#[handler]
fn offer(
    call: Offer,
    ctx: &mut Ctx,
    trades: &mut Trades,
    stock: &mut Stock,
) -> Result<TradeId, Refusal> {
    trades.offer(
        ctx,
        call.to,
        &Fruit {
            apples: 0,
            pears: 2,
        },
        || {
            Ok(stock.add(
                Fruit {
                    apples: 3,
                    pears: 0,
                },
                -1,
            ))
        },
    )
}

#[handler]
fn accept(
    call: Accept,
    ctx: &mut Ctx,
    trades: &mut Trades,
    stock: &mut Stock,
) -> Result<(), Refusal> {
    trades.accept(ctx, call.id, |price| Ok(stock.add(price, -1)))
}

#[handler]
fn cancel(call: Cancel, ctx: &mut Ctx, trades: &mut Trades) -> Result<(), TradeError> {
    trades.cancel(ctx, call.id)
}

#[handler]
fn collect(ended: TradeEnded, ctx: &Ctx, trades: &mut Trades, stock: &mut Stock) {
    stock.add(trades.collect(ended.id).unwrap_or_default(), 1);
    note(ctx, ended.refusal.unwrap_or_default().code());
}

const DONE: [(i32, i32); 2] = [(-3, 2), (3, -2)];
const UNDONE: [(i32, i32); 2] = [(0, 0); 2];

/// Two traders on different shards, and an offer from the first to the second.
fn offered() -> (World, [ClientId; 2], TradeId) {
    let mut world = World::new(Game::new::<Trader>("market"));
    let [first, others @ ..] = ["ada", "grace", "alan"].map(|name| world.log_in(name));
    let shard = |client: ClientId| world.shard_of(world[client].account().base());
    let second = others
        .into_iter()
        .find(|other| shard(*other) != shard(first))
        .unwrap();
    let id = world
        .call(
            first,
            Offer {
                to: world[second].account(),
            },
        )
        .unwrap();
    world.run(SECOND / 10);
    (world, [first, second], id)
}

fn changes(world: &World, traders: [ClientId; 2]) -> [(i32, i32); 2] {
    traders
        .map(|trader| world.get::<Stock>(world[trader].account()).unwrap().fruit)
        .map(|it| (it.apples, it.pears))
}

#[test]
fn both_sides_get_their_goods_or_neither_whoever_dies_or_cancels_at_whichever_step() {
    let mut outcomes = Vec::new();
    for (steps, which) in (0..12).flat_map(|steps| (0..3).map(move |which| (steps, which))) {
        let (mut world, traders, id) = offered();
        world.send_from(traders[1], Accept { id });
        for _ in 0..steps {
            world.step();
        }
        match traders.get(which) {
            Some(victim) => world.crash(world.shard_of(world[*victim].account().base()).unwrap()),
            None => _ = world.send_from(traders[0], Cancel { id }),
        }
        world.run(125 * SECOND);
        outcomes.push(changes(&world, traders));
    }
    assert!(
        outcomes.iter().all(|it| [DONE, UNDONE].contains(it))
            && outcomes.contains(&DONE)
            && outcomes.contains(&UNDONE),
        "{outcomes:?}"
    );
}

#[test]
fn an_offer_outlasts_a_logout_but_not_its_time_and_gives_its_goods_back() {
    for (wait, expected) in [(60, DONE), (130, UNDONE)] {
        let (mut world, traders @ [first, second], id) = offered();
        world.log_out(first);
        world.run(wait * SECOND);
        let accepted = world
            .call(second, Accept { id })
            .map_err(|refusal| refusal.cause());
        world.run(SECOND);
        assert_eq!(
            (accepted.err(), changes(&world, traders)),
            (
                (wait > 120).then_some(Some(TradeError::NoSuchOffer)),
                expected
            )
        );
        assert_eq!(
            heard(world[first].account().base()),
            [if wait > 120 { "expired" } else { "" }]
        );
    }
}

#[test]
fn a_refused_offer_takes_nothing() {
    let (mut world, traders @ [first, second], id) = offered();
    let [own, to] = traders.map(|trader| world[trader].account());
    assert_eq!(
        world.call(first, Offer { to: own }).unwrap_err().cause(),
        Some(TradeError::OwnOffer)
    );
    assert_eq!(
        world.call(first, Accept { id }).unwrap_err().cause(),
        Some(TradeError::OwnOffer)
    );
    for _ in 1..16 {
        world.call(first, Offer { to }).unwrap();
    }
    assert_eq!(
        world.call(first, Offer { to }).unwrap_err().cause(),
        Some(TradeError::TooManyOffers)
    );
    world.call(second, Cancel { id }).unwrap();
    world.run(SECOND);
    assert_eq!(changes(&world, traders), [(-45, 0), (0, 0)]);
}
