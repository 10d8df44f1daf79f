//! Requests that leave the shard, and durable timers.

use std::sync::{Arc, Mutex};

use cellmesh::{
    outside::{Board, Claim, Cursor, Find, Http, HttpResponse, Page, Score, Standings},
    prelude::*,
    testing::World,
};

const SECOND: Duration = Duration::from_secs(1);

struct Visitor;

impl Kind for Visitor {
    const NAME: &str = "Visitor";

    fn define(parts: &mut Parts) {
        parts
            .base()
            .on(build)
            .on(search)
            .on(rank)
            .on(fetch)
            .on(fetched);
    }
}

struct Stall<const INDEXED: bool>;

impl<const INDEXED: bool> Kind for Stall<INDEXED> {
    const NAME: &str = "Stall";

    fn define(parts: &mut Parts) {
        let base = parts
            .base()
            .with::<Log>()
            .on(stock)
            .on(alarm)
            .on(snooze)
            .on(ring)
            .on(stake)
            .on(staked)
            .on(raze);
        if INDEXED {
            base.with::<Wares>()
        } else {
            base.with::<OldWares>()
        };
    }
}

#[derive(Component, Data, Clone, Default)]
#[index(ByPrice: sort, price)]
struct Wares {
    #[persist]
    #[public]
    sort: String,
    #[persist]
    #[public]
    price: i32,
    #[persist]
    cost: i32,
}

#[derive(Component, Default)]
#[was("Wares")]
struct OldWares {
    #[persist]
    sort: String,
    #[persist]
    price: i32,
}

#[derive(Component, Default)]
struct Log {
    #[persist]
    rings: u32,
    #[persist]
    claims: Vec<String>,
}

#[derive(Call)]
#[call(reply = EntityId)]
struct Build {
    name: String,
}

#[derive(Call)]
struct Stock {
    sort: String,
    price: i32,
}

#[derive(Call)]
#[call(reply = Page<Wares>)]
struct Search {
    descending: bool,
    after: Option<Cursor>,
}

#[derive(Call)]
#[call(reply = Standings)]
struct Rank {
    around: EntityId,
}

#[derive(Call)]
#[call(reply = HttpResponse)]
struct Fetch {
    path: String,
    durably: bool,
}

#[derive(Call)]
#[call(reply = TimerId)]
struct Alarm {
    at: Time,
}

#[derive(Call)]
struct Snooze {
    timer: TimerId,
}

#[derive(Call)]
struct Ring;

#[derive(Call)]
struct Stake;

#[derive(Call)]
struct Raze;

#[handler]
fn build(call: Build, ctx: &mut Ctx, responder: Responder<Build>, #[resource] indexed: &bool) {
    let making = if *indexed {
        ctx.create_named::<Stall<true>>(&call.name)
    } else {
        ctx.create_named::<Stall<false>>(&call.name)
    };
    making.owned().durably().answering(responder);
}

#[handler]
fn stock(
    Stock { sort, price }: Stock,
    ctx: &mut Ctx,
    new: Option<&mut Wares>,
    old: Option<&mut OldWares>,
) {
    if let Some(wares) = new {
        *wares = Wares {
            sort: sort.clone(),
            price,
            cost: 1,
        };
    }
    if let Some(wares) = old {
        *wares = OldWares {
            sort: sort.clone(),
            price,
        };
    }
    ctx.score(
        Board::new("price").season(&sort),
        Score::Best(price.into()),
        "",
    );
    ctx.commit();
}

#[handler]
fn search(call: Search, ctx: &mut Ctx, responder: Responder<Search>) {
    let find = Find::<ByPrice>::all()
        .equal("fish".to_owned())
        .within(-2..=300)
        .limit(3)
        .after(call.after.clone());
    ctx.request(
        if call.descending {
            find.descending()
        } else {
            find
        },
        call,
    )
    .answering(responder);
}

#[handler]
fn rank(call: Rank, ctx: &mut Ctx, responder: Responder<Rank>) {
    ctx.request(
        Board::new("price").season("fish").around(call.around, 1),
        call,
    )
    .answering(responder);
}

#[handler]
fn fetch(call: Fetch, ctx: &mut Ctx, responder: Responder<Fetch>) {
    let request = Http::get("shop", &[&call.path]);
    if call.durably {
        ctx.request_durably(request, call).answering(responder);
    } else {
        ctx.request(request, call).answering(responder);
    }
}

#[handler]
fn fetched(_: Reply<Fetch>) {}

#[handler]
fn alarm(call: Alarm, ctx: &mut Ctx) -> TimerId {
    ctx.at_durably(call.at, Ring)
}

#[handler]
fn snooze(call: Snooze, ctx: &mut Ctx) {
    ctx.cancel(call.timer);
}

#[handler]
fn ring(_: Ring, log: &mut Log) {
    log.rings += 1;
}

#[handler]
fn stake(call: Stake, ctx: &mut Ctx) {
    ctx.request_durably(Claim::new("plot", "north"), call);
}

#[handler]
fn staked(reply: Reply<Stake>, log: &mut Log) {
    log.claims.push(
        reply
            .result
            .map_or_else(|refusal| refusal.code().to_owned(), |()| "won".to_owned()),
    );
}

#[handler]
fn raze(_: Raze, ctx: &mut Ctx) {
    ctx.destroy();
    ctx.commit();
}

fn game<const INDEXED: bool>() -> Game {
    Game::new::<Visitor>("fair")
        .kind::<Stall<INDEXED>>()
        .resource(INDEXED)
        .sleep_after(SECOND)
}

fn fair<const INDEXED: bool>(seed: u64, stalls: usize) -> (World, Mailbox, Vec<Mailbox>) {
    let mut world = World::with_seed(game::<INDEXED>(), seed);
    let client = world.connect("ada", "");
    world.run(SECOND);
    let visitor = world[client].account().base();
    let stalls = (0..stalls)
        .map(|it| {
            world
                .ask(
                    visitor,
                    Build {
                        name: it.to_string(),
                    },
                )
                .unwrap()
                .base()
        })
        .collect();
    (world, visitor, stalls)
}

fn stock_all(world: &mut World, stalls: &[Mailbox]) {
    for (number, stall) in stalls.iter().enumerate() {
        let sort = ["fish", "fish\0", "fis"][number / 8];
        let price = [300, -3, 7, 301, -2, 0, 7, 256][number % 8];
        world
            .ask(
                *stall,
                Stock {
                    sort: sort.to_owned(),
                    price,
                },
            )
            .unwrap();
    }
    world.run_until(|world| stalls.iter().all(|stall| world.shard_of(*stall).is_none()));
}

fn prices(world: &mut World, visitor: Mailbox, descending: bool) -> Vec<Vec<i32>> {
    let mut pages = Vec::new();
    let mut after = None;
    while pages.is_empty() || after.is_some() {
        let page = world.ask(visitor, Search { descending, after }).unwrap();
        assert!(
            page.profiles
                .iter()
                .all(|it| !it.online && it.fields.cost == 0)
        );
        pages.push(
            page.profiles
                .iter()
                .map(|profile| profile.fields.price)
                .collect(),
        );
        after = page.next;
    }
    pages
}

#[test]
fn a_query_filters_sorts_and_pages_entities_that_are_not_loaded() {
    let (mut world, visitor, stalls) = fair::<true>(0, 24);
    stock_all(&mut world, &stalls);
    assert_eq!(
        prices(&mut world, visitor, false),
        [[-2, 0, 7], [7, 256, 300]]
    );
    assert_eq!(
        prices(&mut world, visitor, true),
        [[300, 256, 7], [7, 0, -2]]
    );
    assert!(stalls.iter().all(|stall| world.shard_of(*stall).is_none()));

    let ranks = |world: &mut World| {
        let standings = world
            .ask(
                visitor,
                Rank {
                    around: stalls[6].entity(),
                },
            )
            .unwrap();
        (
            standings.total,
            Vec::from_iter(
                standings
                    .entries
                    .iter()
                    .map(|entry| (entry.rank, entry.score)),
            ),
        )
    };
    assert_eq!(ranks(&mut world), (8, vec![(4, 7), (4, 7), (6, 0)]));
    world.ask(stalls[2], Raze).unwrap();
    assert_eq!(ranks(&mut world), (7, vec![(3, 256), (4, 7), (5, 0)]));
    assert_eq!(
        prices(&mut world, visitor, false).concat(),
        [-2, 0, 7, 256, 300]
    );

    world.erase(visitor.entity());
    assert!(
        stalls
            .iter()
            .all(|stall| world.get::<Log>(stall.entity()).is_none())
    );
}

#[test]
fn an_index_that_is_new_takes_in_what_was_stored_before_it_whatever_moves_or_dies() {
    let (mut world, visitor, stalls) = fair::<false>(0, 24);
    stock_all(&mut world, &stalls);
    world.deploy(game::<true>());
    for round in 0..6 {
        for it in world.shards() {
            if round == 3 {
                world.crash(it)
            } else {
                world.move_shard(it)
            }
        }
        world.run(SECOND / 25);
    }
    world.run(5 * SECOND);
    assert_eq!(
        prices(&mut world, visitor, false).concat(),
        [-2, 0, 7, 7, 256, 300]
    );
}

#[test]
fn a_durable_timer_and_a_claim_take_effect_once_through_crashes() {
    for seed in 0..20 {
        let (mut world, _, stalls) = fair::<true>(seed, 4);
        let at = Time::from_unix(world.now()) + 20 * SECOND;
        let timers = Vec::from_iter(
            stalls
                .iter()
                .map(|stall| world.ask(*stall, Alarm { at }).unwrap()),
        );
        // Only its own part can cancel one.
        for timer in &timers[..2] {
            world.ask(stalls[0], Snooze { timer: *timer }).unwrap();
        }
        world.set_network_faults(0.1);
        for stall in stalls.iter() {
            world.ask(*stall, Stake).unwrap();
        }
        let logs = |world: &World| {
            Vec::from_iter(
                stalls
                    .iter()
                    .map(|stall| world.get::<Log>(stall.entity()).unwrap()),
            )
        };
        for round in 0..300 {
            assert!(
                Time::from_unix(world.now()) >= at || logs(&world).iter().all(|log| log.rings == 0)
            );
            world.crash(world.shards()[round % 4]);
            world.run(Duration::from_millis(10 * ((seed + round as u64 * 7) % 23)));
        }
        world.restart(game::<true>(), 3600 * SECOND);
        world.run(5 * SECOND);
        assert_eq!(
            Vec::from_iter(logs(&world).iter().map(|log| log.rings)),
            [0, 1, 1, 1]
        );
        assert_eq!(
            Vec::from_iter(logs(&world).into_iter().flat_map(|log| log.claims)),
            ["won", "taken", "taken", "taken"]
        );
    }
}

#[test]
fn two_worlds_share_no_idempotency_key() {
    let [first, second] = [0, 1].map(|seed| {
        let (mut world, visitor, _) = fair::<true>(seed, 0);
        world.serve("shop", |request| Some((200, request.idempotency_key)));
        world
            .ask(
                visitor,
                Fetch {
                    path: "a".to_owned(),
                    durably: true,
                },
            )
            .unwrap()
            .body
    });
    assert_ne!(first, second);
}

#[test]
fn a_stranger_cannot_make_the_owners_cancellation_vanish() {
    let (mut world, _, stalls) = fair::<true>(0, 16);
    let at = Time::from_unix(world.now()) + 20 * SECOND;
    let timer = world.ask(stalls[0], Alarm { at }).unwrap();
    // After a restart only SQL knows whose timer it is.
    world.restart(game::<true>(), Duration::ZERO);
    world.run(SECOND / 10);

    world.expect_errors();
    world.set_storage_outage(true);
    for stranger in &stalls[1..] {
        world.send(*stranger, Snooze { timer });
    }
    world.run(SECOND / 10);
    let refusal = world.ask(stalls[0], Snooze { timer }).unwrap_err();
    assert_eq!(refusal.cause(), Some(Fault::Overloaded));

    world.set_storage_outage(false);
    world.run(SECOND / 10);
    world.ask(stalls[0], Snooze { timer }).unwrap();
    world.run(30 * SECOND);
    assert_eq!(world.get::<Log>(stalls[0].entity()).unwrap().rings, 0);
}

#[test]
fn a_namesake_inherits_no_timer_and_no_claim() {
    let (mut world, visitor, stalls) = fair::<true>(0, 1);
    world
        .ask(
            stalls[0],
            Alarm {
                at: Time::from_unix(world.now()) + 20 * SECOND,
            },
        )
        .unwrap();
    for _ in 0..2 {
        world.ask(stalls[0], Stake).unwrap();
    }
    world.run(SECOND);
    assert_eq!(
        world.get::<Log>(stalls[0].entity()).unwrap().claims,
        ["won", "already_own"]
    );
    world.ask(stalls[0], Raze).unwrap();
    world
        .ask(
            visitor,
            Build {
                name: "0".to_owned(),
            },
        )
        .unwrap();
    world.ask(stalls[0], Stake).unwrap();
    world.run(30 * SECOND);
    let log = world.get::<Log>(stalls[0].entity()).unwrap();
    assert_eq!((log.rings, log.claims), (0, vec!["won".to_owned()]));
}

#[test]
fn a_request_survives_a_move_and_a_durable_one_is_repeated_with_one_key() {
    let (mut world, visitor, _) = fair::<true>(0, 0);
    let fetch = |world: &mut World, path: &str, durably| {
        let response = world.ask(
            visitor,
            Fetch {
                path: path.to_owned(),
                durably,
            },
        );
        response
            .map(|response| response.status)
            .map_err(|refusal| refusal.code().to_owned())
    };
    assert_eq!(
        fetch(&mut world, "a", true).unwrap_err(),
        "no_such_endpoint"
    );
    let keys = Arc::new(Mutex::new(Vec::new()));
    let seen = Arc::clone(&keys);
    world.serve("shop", move |request| {
        let mut keys = seen.lock().unwrap();
        keys.push(request.idempotency_key);
        [None, None, Some(503), Some(200)][(keys.len() - 1).min(3)]
            .map(|status| (status, String::new()))
    });
    for path in ["..", "a/../..", "", "a\n"] {
        assert_eq!(fetch(&mut world, path, true).unwrap_err(), "bad_path");
    }
    assert_eq!(fetch(&mut world, "a", false).unwrap_err(), "unreachable");
    assert_eq!(fetch(&mut world, "a", true), Ok(200));

    world.set_storage_outage(true);
    world.send(
        visitor,
        Fetch {
            path: "a".to_owned(),
            durably: false,
        },
    );
    world.run(SECOND);
    world.move_all();
    world.set_storage_outage(false);
    world.run(SECOND);
    let keys = keys.lock().unwrap();
    assert_eq!(
        Vec::from_iter(keys.chunk_by(|a, b| a == b).map(<[_]>::len)),
        [1, 3, 1]
    );
}
