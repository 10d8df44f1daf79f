//! The same random operations in each store, on so few entities, calls and keys that they collide.

use std::collections::BTreeMap;

use fastrand::Rng;

use super::*;

const SEEDS: u64 = 4;
const OPERATIONS: u64 = 250;
const ENTITIES: u64 = 6;
const CODES: [&str; 3] = ["AA", "BB", "CC"];

#[tokio::test]
async fn all_stores_give_the_same_answers() {
    let mut stores = Stores::start().await;
    for seed in 0..SEEDS {
        let [mut memory, others @ ..] = stores.open().await;
        let expected = answers(&mut memory, seed).await;
        for mut store in others {
            for (index, answer) in answers(&mut store, seed).await.iter().enumerate() {
                assert_eq!(
                    *answer, expected[index],
                    "{store}, in operation {index} of seed {seed}"
                );
            }
        }
    }
}

async fn answers(store: &mut Store, seed: u64) -> Vec<String> {
    let mut random = Rng::with_seed(seed);
    let mut generations = BTreeMap::new();
    for shard in [A, B] {
        generations.insert(shard, store.recover(shard).await.0);
    }
    store.add_gifts(&CODES[..2], Some(60), 3, 1).await;

    let mut answers = Vec::new();
    for number in 0..OPERATIONS {
        let shard = pick(&mut random, [A, B]);
        let some_entity = random.u64(..ENTITIES);
        answers.push(match random.u8(..20) {
            0 => {
                let (generation, records) = store.recover(shard).await;
                generations.insert(shard, generation);
                format!("recovered {generation} {records:?}")
            }
            1..=2 => {
                let source = pick(&mut random, [A, B]);
                let claim = Claim {
                    record: Some(record(
                        some_entity,
                        Part::Cell,
                        random.u64(1..4),
                        Residence::Live,
                    )),
                    token: Some(call_id(random.u64(..3))),
                    source: source.0,
                    source_generation: generations[&source] - u64::from(random.u8(..4) == 0),
                    source_version: store.version(source),
                };
                let has_won = store.claim(shard, claim).await;
                if has_won {
                    // Both ends of a hand-off go on to save the part. SQL ignores this stale hop,
                    // but the service's cache of idle entities counts on the saves.
                    let stale = record(some_entity, Part::Cell, 0, Residence::Live);
                    for end in [A, B] {
                        let version = store.version(end) + 1;
                        store.save(end, with_records(version, [&stale])).await;
                    }
                }
                format!("claimed {has_won}")
            }
            3..=10 => {
                let save = save(&mut random, number, store.version(shard));
                store.save(shard, save).await;
                format!("loaded {:?}", store.load(shard, entity(some_entity)).await)
            }
            11 => format!("scanned {:?}", store.scan(shard).await),
            12 => format!("holders {:?}", store.call_holders(random.u64(..3)).await),
            13..=14 => format!(
                "calls {:?}",
                store.fetch_calls(shard, random.u64(..3)).await
            ),
            _ => format!("result {:?}", store.ask(query(&mut random)).await),
        });
    }
    answers
}

/// Now and then it is a repeated or a late one.
fn save(random: &mut Rng, number: u64, last_version: u64) -> Records {
    let version = last_version.saturating_add_signed(pick(random, [1, 1, 1, 1, 1, 0, -1]));
    let base = random.u64(..ENTITIES);
    let base_part = if random.u8(..5) == 0 {
        record(base, Part::Base, 0, Residence::Gone)
    } else {
        indexed(base, random.u8(..4), random.u8(..4) != 0)
    };
    let residence = pick(random, [Residence::Live, Residence::Idle, Residence::Gone]);
    let cell_part = record(
        random.u64(..ENTITIES),
        Part::Cell,
        random.u64(..4),
        residence,
    );

    let row = CallChange {
        due: random.u64(..3),
        timer_of: pick(random, [None, Some(entity(0)), Some(entity(1))]),
        ..call(
            random.u64(..4),
            version,
            pick(random, [None, Some(A), Some(B)]),
        )
    };
    let mut calls = vec![row];
    for index in 0..3 {
        calls.push(request(
            10 + 3 * number + index,
            version,
            random.u64(..ENTITIES),
            write(random),
        ));
    }
    Records {
        calls,
        settled_version: version.saturating_sub(random.u64(..3)),
        ..with_records(version, [&base_part, &cell_part])
    }
}

fn write(random: &mut Rng) -> Body {
    let key = key(pick(random, ["a", "b", "c", "d"]), random.u8(..20) == 0);
    let points = pick(random, [-300, -1, 0, 1, 2, 256, i64::MAX]);
    match random.u8(..12) {
        0..=1 => Body::Claim(key),
        2..=3 => Body::Release(key),
        4 => Body::Redeem(pick(random, CODES).to_owned()),
        5 => Body::Forget(Forget {}),
        6 => score(None, ""),
        7..=8 => score(Some(scoring::Change::Set(points)), "set"),
        9 => score(Some(scoring::Change::Best(points)), "best"),
        _ => score(Some(scoring::Change::Add(points)), "add"),
    }
}

fn query(random: &mut Rng) -> Body {
    match random.u8(..3) {
        0 => Body::Find(Find {
            descending: random.bool(),
            after: random.bool().then(|| vec![random.u8(..4)].into()),
            ..find_all(random.u32(..4))
        }),
        1 => Body::Lookup(Lookup {
            entities: (0..3).map(|_| entity(random.u64(..ENTITIES))).collect(),
            ..Lookup::default()
        }),
        _ => ranking(
            random.u32(..4),
            random.bool().then(|| entity(random.u64(..ENTITIES))),
        ),
    }
}

fn pick<T, const N: usize>(random: &mut Rng, choices: [T; N]) -> T {
    random.choice(choices).unwrap()
}
