//! Applies a save's changes to durable calls, and carries out the external requests among them.
//!
//! | Request                         | Runs                           | Its result        |
//! |---------------------------------|--------------------------------|-------------------|
//! | Claim, gift code                | In the transaction of its save | Is a durable call |
//! | Release, score, analytics event | In the transaction of its save | None              |
//! | Durable HTTP request            | Later, from its row in `calls` | Is a durable call |

use std::collections::BTreeSet;

use cellmesh_proto::{
    Micros, ShardId, digest,
    shard::{
        CallChange, DurableCall, ExternalRequest, ExternalResult, Id,
        external_request::{Board, Body, Scoring},
    },
};
use prost::Message;
use sqlx::Result;

use super::{calls, submissions};
use crate::{
    game_data::{
        analytics::{self, Event},
        boards, claims, gifts,
    },
    sql::{Transaction, row},
};

/// We use this many PostgreSQL advisory locks, numbered from `LOCKS_FROM`.
const LOCKS: i64 = 1024;
const LOCKS_FROM: i64 = i64::from_be_bytes(*b"cellmesh");

/// Work that is left for after a save has committed.
#[derive(Default)]
pub(crate) struct Done {
    pub(crate) events: Vec<Event>,
    /// Whether the save has left durable requests to be sent.
    pub(crate) has_requests: bool,
}

/// What a change to a row of `calls` stands for.
enum Change {
    /// A call between entities is filed, passed on or deleted.
    Row(CallChange),
    /// An operator's call has its answer, and its row is deleted. A row for the outside that holds no
    /// request can be nothing else.
    Answer(CallChange),
    Requests(CallChange, Box<DurableCall>, Vec<ExternalRequest>),
}

impl From<CallChange> for Change {
    fn from(change: CallChange) -> Self {
        if change.holder != Some(ShardId::OUTSIDE.0) {
            return Self::Row(change);
        }
        let Some(call) = DurableCall::from_row(&change.data) else {
            return Self::Answer(change);
        };
        let request = ExternalRequest::decode(call.external_request.clone()).unwrap_or_default();
        let requests = match request.body {
            None => return Self::Answer(change),
            Some(Body::Journal(journal)) => journal.external_requests,
            Some(_) => vec![request],
        };
        Self::Requests(change, Box::new(call), requests)
    }
}

/// What has become of one external request.
enum Progress {
    Done,
    Answered(ExternalResult),
    /// It stays in its row, for the [sender](super::sender).
    Waiting,
}

/// The writes that one save gathers, so that they take few statements.
struct Writes<'a> {
    rows: &'a mut calls::Batch,
    scores: Vec<(Id, Micros, Scoring)>,
    visits: Vec<(Id, Micros)>,
    events: Vec<Event>,
}

/// Applies one save's changes to durable calls, in the order in which the shard made them. The caller
/// must flush `rows`.
pub(crate) async fn change_calls(
    transaction: &mut Transaction,
    shard: u64,
    mut changes: Vec<CallChange>,
    rows: &mut calls::Batch,
) -> Result<Done> {
    changes.sort_by_key(CallChange::order);
    let changes = Vec::from_iter(changes.into_iter().map(Change::from));
    let mut all_requests = Vec::new();
    for change in &changes {
        if let Change::Requests(_, _, requests) = change {
            all_requests.extend(requests);
        }
    }
    lock_contended(transaction, all_requests).await?;

    let mut writes = Writes {
        rows,
        scores: Vec::new(),
        visits: Vec::new(),
        events: Vec::new(),
    };
    let mut has_requests = false;
    for change in changes {
        match change {
            Change::Row(change) => writes.rows.add(&change),
            Change::Answer(change) => {
                if let Some(response) =
                    DurableCall::from_row(&change.data).and_then(|call| call.response)
                {
                    submissions::settle(transaction, change.id.unwrap_or_default(), &response)
                        .await?;
                }
                writes.rows.add(&CallChange {
                    holder: None,
                    ..change
                });
            }
            Change::Requests(change, call, requests) => {
                let mut must_wait = false;
                for request in requests {
                    match carry_out(transaction, &request, &mut writes).await? {
                        Progress::Done => {}
                        Progress::Answered(result) => writes.rows.add(&CallChange {
                            holder: change.answer_holder,
                            data: call.clone().answered(&result).into_row(),
                            ..change.clone()
                        }),
                        Progress::Waiting => must_wait = true,
                    }
                }
                if must_wait {
                    writes.rows.add(&change);
                    has_requests = true;
                }
            }
        }
    }

    let Writes {
        scores,
        visits,
        events,
        ..
    } = writes;
    boards::score(transaction, scores).await?;
    analytics::write(transaction, shard, &events, visits).await?;
    Ok(Done {
        events,
        has_requests,
    })
}

async fn carry_out(
    transaction: &mut Transaction,
    request: &ExternalRequest,
    writes: &mut Writes<'_>,
) -> Result<Progress> {
    let entity = request.entity.unwrap_or_default();
    match &request.body {
        Some(Body::Claim(key)) => {
            return claims::claim(transaction, request, key)
                .await
                .map(Progress::Answered);
        }
        Some(Body::Redeem(code)) => {
            return gifts::redeem(transaction, request, code)
                .await
                .map(Progress::Answered);
        }
        Some(Body::Release(key)) => claims::release(transaction, entity, key).await?,
        Some(Body::Score(scoring)) => writes.scores.push((entity, request.at, scoring.clone())),
        Some(Body::Record(event)) => writes.events.push(Event::new(request, event)),
        Some(Body::Visit(_)) => writes.visits.push((entity, request.at)),
        Some(Body::Forget(_)) => forget(transaction, entity, writes).await?,
        // An HTTP request, or a request that only a later release knows.
        _ => return Ok(Progress::Waiting),
    }
    Ok(Progress::Done)
}

/// Deletes the scores, claims and durable timers of an entity that has been destroyed.
async fn forget(transaction: &mut Transaction, entity: Id, writes: &mut Writes<'_>) -> Result<()> {
    writes.scores.retain(|(scorer, ..)| *scorer != entity);
    for board in boards::of(transaction, entity).await? {
        let leave = Scoring {
            board: Some(board),
            ..Scoring::default()
        };
        writes.scores.push((entity, 0, leave));
    }
    claims::release_all(transaction, entity).await?;

    // Flush first, so that the entity's earlier timers are deleted too, while those of a later
    // entity with the same id stay.
    writes.rows.flush(transaction).await?;
    let delete = "DELETE FROM calls WHERE timer_of = $1";
    transaction.execute(delete, row![entity]).await.map(drop)
}

/// Takes the advisory locks for everything that the requests contend for. Locking in sorted order
/// keeps two saves from deadlocking.
async fn lock_contended(
    transaction: &mut Transaction,
    requests: Vec<&ExternalRequest>,
) -> Result<()> {
    if transaction.is_sqlite() {
        return Ok(());
    }
    let lock = |parts: &[&[u8]]| i64::from_be_bytes(digest(parts));
    let board = |board: &Board| lock(&[b"board", board.name.as_bytes(), board.season.as_bytes()]);
    let mut locks = BTreeSet::new();
    for request in requests {
        let entity = request.entity.unwrap_or_default();
        match &request.body {
            Some(Body::Claim(key) | Body::Release(key)) => locks.extend([lock(&[&key.digest()])]),
            Some(Body::Redeem(code)) => {
                locks.extend([
                    lock(&[code.as_bytes()]),
                    lock(&[&request.account.unwrap_or(entity).to_bytes()]),
                ]);
            }
            Some(Body::Score(scoring)) => locks.extend(scoring.board.as_ref().map(board)),
            Some(Body::Forget(_)) => {
                locks.extend(boards::of(transaction, entity).await?.iter().map(board))
            }
            Some(
                Body::Find(_)
                | Body::Lookup(_)
                | Body::Ranking(_)
                | Body::Http(_)
                | Body::Record(_)
                | Body::Journal(_)
                | Body::Visit(_),
            )
            | None => {}
        }
    }

    let locks = BTreeSet::from_iter(
        locks
            .into_iter()
            .map(|lock| LOCKS_FROM + lock.rem_euclid(LOCKS)),
    );
    let select = "SELECT count(pg_advisory_xact_lock(column1)::text) FROM (VALUES {rows}) wanted";
    transaction
        .execute_bulk(select, locks.into_iter().map(|lock| row![lock]).collect())
        .await
        .map(drop)
}
