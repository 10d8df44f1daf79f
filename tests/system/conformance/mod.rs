//! One suite for SQLite, PostgreSQL and the test harness's store, so that a game's tests cannot
//! pass on behaviour that production lacks.
//!
//! Each rule is checked in all three. [`random`] then gives them the same long runs of operations,
//! and compares every answer.

mod random;
mod store;

use bytes::Bytes;
use cellmesh_proto::{
    ShardId,
    external_requests::PAGE_MAX,
    shard::{
        CallChange, Claim, DurableCall, ExternalRequest, ExternalResult, Id, InstanceStatus, Part,
        Projection, Record, Records, Residence,
        external_request::{Board, Body, Find, Forget, Key, Lookup, Ranking, Scoring, scoring},
        external_result::{self, Cause, Profiles},
        projection::IndexKey,
        response::Outcome,
    },
};
use prost::Message;

use self::store::{BASE_SHARDS, Store, Stores};

const A: ShardId = ShardId(0);
const B: ShardId = ShardId(1);
const INDEX: i64 = 7;

/// Makes a test of each function, which gets each store in turn with the shards `A` and `B` running.
macro_rules! in_each_store {
    ($($rule:ident,)*) => {
        #[tokio::test]
        async fn each_store_keeps_each_rule() {
            let mut stores = Stores::start().await;
            $(for mut store in stores.open().await {
                println!("{} in {store}", stringify!($rule));
                store.recover(A).await;
                store.recover(B).await;
                $rule(&mut store).await;
            })*
        }
    };
}

in_each_store! {
    a_recovery_has_all_parts_of_live_entities_and_no_others,
    a_late_save_changes_nothing_and_a_repeated_one_files_no_call_again,
    one_claim_wins_a_hop_and_the_old_holder_then_cannot_write,
    an_offer_is_void_once_its_source_has_recovered_or_settled_it,
    a_timer_shows_when_it_is_due_and_only_its_owner_cancels_it,
    a_closed_instance_stays_closed_and_its_calls_pass_on,
    a_key_has_one_owner_and_one_for_ever_outlives_it,
    a_gift_code_keeps_to_its_limits,
    a_submitted_call_is_filed_once_and_keeps_its_outcome,
    pages_have_a_limit_and_a_private_cursor_cannot_be_forged,
    a_query_waits_until_every_shard_has_its_index,
    equal_scores_share_a_rank,
}

async fn a_recovery_has_all_parts_of_live_entities_and_no_others(store: &mut Store) {
    let live = record(1, Part::Base, 0, Residence::Live);
    let its_cell = record(1, Part::Cell, 0, Residence::Idle);
    let idle = record(2, Part::Base, 0, Residence::Idle);
    store
        .save(A, with_records(1, [&live, &its_cell, &idle]))
        .await;
    assert_eq!(store.recover(A).await, (2, vec![live, its_cell]));
    assert_eq!(store.load(A, entity(2)).await, [idle]);
    assert_eq!(store.load(B, entity(2)).await, []);
}

async fn a_late_save_changes_nothing_and_a_repeated_one_files_no_call_again(store: &mut Store) {
    let idle = record(1, Part::Base, 0, Residence::Idle);
    let filed = Records {
        calls: vec![call(1, 2, Some(B))],
        ..with_records(2, [&idle])
    };
    store.save(A, filed.clone()).await;
    store.save(B, with_calls(1, [call(1, 1, None)])).await;

    store.save(A, filed).await;
    store
        .save(
            A,
            with_records(1, [&record(1, Part::Base, 0, Residence::Gone)]),
        )
        .await;
    assert_eq!(store.fetch_calls(B, 0).await.len(), 0);
    assert_eq!(store.load(A, entity(1)).await, [idle]);
}

async fn one_claim_wins_a_hop_and_the_old_holder_then_cannot_write(store: &mut Store) {
    store
        .save(
            A,
            with_records(1, [&record(1, Part::Cell, 0, Residence::Live)]),
        )
        .await;
    assert!(store.claim(B, claim(1, 1)).await);
    assert!(
        !store.claim(A, claim(1, 2)).await,
        "the source's own claim came second"
    );
    assert!(
        store.claim(B, claim(1, 1)).await,
        "a retry has the same answer"
    );

    store
        .save(
            A,
            with_records(2, [&record(1, Part::Cell, 0, Residence::Gone)]),
        )
        .await;
    assert_eq!(
        store.load(B, entity(1)).await,
        [record(1, Part::Cell, 1, Residence::Live)]
    );
}

async fn an_offer_is_void_once_its_source_has_recovered_or_settled_it(store: &mut Store) {
    store
        .save(
            A,
            Records {
                settled_version: 1,
                ..with_records(1, [])
            },
        )
        .await;
    assert!(!store.claim(B, claim(1, 1)).await);

    let later = |token| Claim {
        source_version: 2,
        ..claim(token, token)
    };
    assert!(store.claim(B, later(2)).await);
    store.recover(A).await;
    assert!(!store.claim(B, later(3)).await);
}

async fn a_timer_shows_when_it_is_due_and_only_its_owner_cancels_it(store: &mut Store) {
    let timer = |version, owner, holder| CallChange {
        due: 100,
        timer_of: Some(entity(owner)),
        ..call(1, version, holder)
    };
    store.save(A, with_calls(1, [timer(1, 1, Some(A))])).await;
    assert_eq!(store.call_holders(99).await, []);
    assert_eq!(store.call_holders(100).await, [A]);

    store.save(A, with_calls(2, [timer(2, 2, None)])).await;
    assert_eq!(store.fetch_calls(A, 100).await.len(), 1);
    store.save(A, with_calls(3, [timer(3, 1, None)])).await;
    assert_eq!(store.fetch_calls(A, 100).await.len(), 0);
}

async fn a_closed_instance_stays_closed_and_its_calls_pass_on(store: &mut Store) {
    let instance = ShardId::of_instance(5);
    assert_eq!(
        store.find_space(instance).await,
        InstanceStatus::Unspecified
    );
    assert_eq!(store.open_space(instance).await, InstanceStatus::Open);
    store.recover(instance).await;
    store
        .save(A, with_calls(1, [call(1, 1, Some(instance))]))
        .await;
    assert_eq!(store.call_holders(0).await, [instance]);

    store.close_space(instance).await;
    assert_eq!(store.open_space(instance).await, InstanceStatus::Closed);
    let fallback = instance.fallback_home(BASE_SHARDS);
    assert_eq!(store.call_holders(0).await, [fallback]);
    assert_eq!(store.fetch_calls(fallback, 0).await.len(), 1);
}

async fn a_key_has_one_owner_and_one_for_ever_outlives_it(store: &mut Store) {
    assert_eq!(
        commit(store, 1, Body::Claim(key("name", false))).await,
        Some(ExternalResult::granted())
    );
    assert_eq!(
        commit(store, 1, Body::Claim(key("name", false))).await,
        denied(Cause::AlreadyOwn)
    );
    commit(store, 2, Body::Release(key("name", false))).await;
    assert_eq!(
        commit(store, 2, Body::Claim(key("name", false))).await,
        denied(Cause::Taken)
    );

    commit(store, 1, Body::Claim(key("receipt", true))).await;
    commit(store, 1, Body::Forget(Forget {})).await;
    assert_eq!(
        commit(store, 2, Body::Claim(key("name", false))).await,
        Some(ExternalResult::granted())
    );
    assert_eq!(
        commit(store, 1, Body::Claim(key("receipt", true))).await,
        denied(Cause::Taken)
    );
}

async fn a_gift_code_keeps_to_its_limits(store: &mut Store) {
    store.add_gifts(&["AA", "BB"], None, 2, 1).await;
    store.add_gifts(&["CC"], Some(0), 1, 1).await;
    let reward = Some(external_result::Body::Value(store::REWARD).into());
    let attempts = [
        (1, "AA", reward.clone()),
        (1, "BB", denied(Cause::AlreadyRedeemed)),
        (2, "AA", reward),
        (3, "AA", denied(Cause::CodeUsedUp)),
        (3, "CC", denied(Cause::CodeExpired)),
        (3, "DD", denied(Cause::NoSuchCode)),
    ];
    for (player, code, expected) in attempts {
        assert_eq!(
            commit(store, player, Body::Redeem(code.to_owned())).await,
            expected,
            "{player} {code}"
        );
    }
}

async fn a_submitted_call_is_filed_once_and_keeps_its_outcome(store: &mut Store) {
    let home = entity(1).home(BASE_SHARDS);
    let submitted =
        DurableCall::from_outside(call_id(1), entity(1).part(Part::Base), Default::default());
    assert_eq!(store.submit(submitted.clone()).await, None);
    assert_eq!(store.fetch_calls(home, 0).await.len(), 1);

    let answered = submitted.clone().answered(&ExternalResult::granted());
    let outcome = answered.response.clone().unwrap().outcome;
    let answer = CallChange {
        data: answered.into_row(),
        ..call(1, 1, Some(ShardId::OUTSIDE))
    };
    store.save(A, with_calls(1, [answer])).await;
    assert_eq!(store.submit(submitted).await, outcome);
    assert_eq!(store.fetch_calls(home, 0).await.len(), 0);
}

async fn pages_have_a_limit_and_a_private_cursor_cannot_be_forged(store: &mut Store) {
    let count = u64::from(PAGE_MAX) + 5;
    let records = Vec::from_iter((0..count).map(|number| indexed(number, 0, true)));
    store.save(A, with_records(1, &records)).await;
    let lookup = Lookup {
        entities: (0..count).map(entity).collect(),
        ..Lookup::default()
    };
    assert_eq!(
        profiles(store.ask(Body::Lookup(lookup)).await)
            .profiles
            .len(),
        PAGE_MAX as usize
    );

    let find = |after| {
        Body::Find(Find {
            is_secret: true,
            after,
            ..find_all(1000)
        })
    };
    let first = profiles(store.ask(find(None)).await);
    assert_eq!(first.profiles.len(), PAGE_MAX as usize);
    let second = profiles(store.ask(find(first.next.clone())).await);
    assert_eq!((second.profiles.len(), second.next), (5, None));

    let forged = first.next.map(|cursor| cursor.slice(..cursor.len() - 1));
    assert_eq!(
        Some(store.ask(find(forged)).await),
        denied(Cause::BadCursor)
    );
}

async fn a_query_waits_until_every_shard_has_its_index(store: &mut Store) {
    let complete = |version, ids: &[u8]| Records {
        complete_projections: Some(Bytes::copy_from_slice(ids)),
        ..with_records(version, [])
    };
    let find = Body::Find(Find {
        needs: vec![INDEX],
        ..find_all(10)
    });
    store.save(A, complete(1, &INDEX.to_be_bytes())).await;
    store.save(B, complete(1, &[])).await;
    store.save(B, with_records(2, [])).await;
    assert_eq!(
        Some(store.ask(find.clone()).await),
        denied(Cause::NotIndexedYet)
    );

    store.save(B, complete(3, &INDEX.to_be_bytes())).await;
    assert_eq!(profiles(store.ask(find).await), Profiles::default());
}

async fn equal_scores_share_a_rank(store: &mut Store) {
    for (player, points) in [(1, 5), (2, 9), (3, 5), (4, -1)] {
        commit(
            store,
            player,
            score(Some(scoring::Change::Set(points)), "a\0b"),
        )
        .await;
    }
    let Some(external_result::Body::Standings(standings)) = store.ask(ranking(10, None)).await.body
    else {
        panic!("a ranking has standings");
    };
    let ranks = Vec::from_iter(
        standings
            .entries
            .iter()
            .map(|entry| (entry.rank, entry.entity.unwrap())),
    );
    assert_eq!(
        ranks,
        [
            (1, entity(2)),
            (2, entity(1)),
            (2, entity(3)),
            (4, entity(4))
        ]
    );
    assert_eq!(standings.entries[0].label, "a\u{fffd}b");
}

/// Saves a request in the shard `A`, and gives the result that is filed for it.
async fn commit(store: &mut Store, by: u64, body: Body) -> Option<ExternalResult> {
    let version = store.version(A) + 1;
    store
        .save(
            A,
            with_calls(version, [request(version, version, by, body)]),
        )
        .await;

    let rows = store.fetch_calls(A, 0).await;
    let mut calls = rows.iter().filter_map(|row| DurableCall::from_row(row));
    match calls
        .find(|call| call.id == Some(call_id(version)))?
        .response?
        .outcome?
    {
        Outcome::Value(value) => ExternalResult::decode(value).ok(),
        Outcome::Refusal(_) => None,
    }
}

fn entity(number: u64) -> Id {
    Id::issued(A, 1, number).with_base()
}

fn call_id(number: u64) -> Id {
    Id::issued(B, 1, number)
}

fn record(number: u64, part: Part, hop: u64, residence: Residence) -> Record {
    Record {
        address: Some(entity(number).part(part)),
        hop,
        residence: residence.into(),
        data: format!("{number} at {hop}").into(),
        ..Record::default()
    }
}

/// A base part whose key in the index is a value and then its id.
fn indexed(number: u64, value: u8, replaces_keys: bool) -> Record {
    let key = [&[value][..], &entity(number).to_bytes()].concat().into();
    let projection = Projection {
        kind: "Hero".to_owned(),
        public: vec![value].into(),
        keys: vec![IndexKey { index: INDEX, key }],
        replaces_keys,
        ..Projection::default()
    };
    Record {
        projection: projection.encode_to_vec().into(),
        ..record(number, Part::Base, 0, Residence::Idle)
    }
}

fn with_records<'a>(version: u64, records: impl IntoIterator<Item = &'a Record>) -> Records {
    Records {
        version,
        records: records.into_iter().cloned().collect(),
        ..Records::default()
    }
}

fn with_calls(version: u64, calls: impl Into<Vec<CallChange>>) -> Records {
    Records {
        version,
        calls: calls.into(),
        ..Records::default()
    }
}

/// Without a holder, it deletes the call's row.
fn call(number: u64, version: u64, holder: Option<ShardId>) -> CallChange {
    let id = Some(call_id(number));
    let data = DurableCall {
        id,
        ..DurableCall::default()
    }
    .into_row();
    CallChange {
        id,
        version,
        holder: holder.map(|shard| shard.0),
        data,
        ..CallChange::default()
    }
}

/// An entity's external request, whose result goes to the shard `A`.
fn request(number: u64, version: u64, by: u64, body: Body) -> CallChange {
    let request = ExternalRequest {
        entity: Some(entity(by)),
        account: None,
        at: version,
        body: Some(body),
    };
    let row = DurableCall {
        id: Some(call_id(number)),
        external_request: request.encode_to_vec().into(),
        ..DurableCall::default()
    };
    CallChange {
        data: row.into_row(),
        answer_holder: Some(A.0),
        ..call(number, version, Some(ShardId::OUTSIDE))
    }
}

/// A claim of an entity's cell part at its first hop, which `A` offered in its first version.
fn claim(number: u64, token: u64) -> Claim {
    Claim {
        record: Some(record(number, Part::Cell, 1, Residence::Live)),
        token: Some(call_id(token)),
        source: A.0,
        source_generation: 1,
        source_version: 1,
    }
}

fn key(key: &str, for_ever: bool) -> Key {
    Key {
        space: "keys".to_owned(),
        key: key.to_owned(),
        for_ever,
    }
}

fn board() -> Option<Board> {
    Some(Board {
        name: "fame".to_owned(),
        season: String::new(),
    })
}

fn score(change: Option<scoring::Change>, label: &str) -> Body {
    Body::Score(Scoring {
        board: board(),
        label: label.to_owned(),
        change,
    })
}

fn ranking(count: u32, around: Option<Id>) -> Body {
    Body::Ranking(Ranking {
        board: board(),
        count,
        around,
    })
}

fn find_all(limit: u32) -> Find {
    Find {
        index: INDEX,
        to: Bytes::from_static(&[0xff]),
        limit,
        ..Find::default()
    }
}

fn denied(cause: Cause) -> Option<ExternalResult> {
    Some(ExternalResult::denial(cause, ""))
}

fn profiles(result: ExternalResult) -> Profiles {
    match result.body {
        Some(external_result::Body::Page(page) | external_result::Body::Profiles(page)) => page,
        other => panic!("{other:?} has no profiles"),
    }
}
