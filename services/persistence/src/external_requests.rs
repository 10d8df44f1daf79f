//! Carries out external requests.
//!
//! | Request                         | Runs                           | Its result        |
//! |---------------------------------|--------------------------------|-------------------|
//! | Query, profile lookup, ranking  | At once, on a snapshot         | Is returned       |
//! | Claim, gift code                | In the transaction of its save | Is a durable call |
//! | Release, score, analytics event | In the transaction of its save | None              |
//! | Durable HTTP request            | Later, from its row in `calls` | Is a durable call |

use std::collections::BTreeSet;

use cellmesh_proto::{
    ShardId, digest,
    shard::{
        CallChange, DurableCall, ExternalRequest, ExternalResult,
        external_request::{Board, Body, Find, Scoring},
        external_result,
    },
};
use prost::Message;
use sqlx::Result;

use crate::{
    boards, calls, claims,
    collector::{self, Event},
    cursors::CursorCipher,
    gifts, projections,
    sql::{Database, Mode, Transaction, row},
    submissions,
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

/// Decodes the external requests in a change whose holder is `OUTSIDE`. Returns `None` for an
/// ordinary durable call, and for the answer to an operator's call.
fn external_requests_in(change: &CallChange) -> Option<(DurableCall, Vec<ExternalRequest>)> {
    let call = (change.holder == Some(ShardId::OUTSIDE.0))
        .then(|| DurableCall::from_row(&change.data))??;
    match ExternalRequest::decode(call.external_request.clone()).ok()? {
        ExternalRequest { body: None, .. } => None,
        ExternalRequest {
            body: Some(Body::Journal(journal)),
            ..
        } => Some((call, journal.external_requests)),
        external_request => Some((call, vec![external_request])),
    }
}

impl Database {
    pub(crate) async fn read(&self, external_request: ExternalRequest) -> Result<ExternalResult> {
        let mut transaction = self.begin_as(Mode::Snapshot).await?;
        let is_complete =
            projections::are_complete(&mut transaction, external_request.needs()).await?;
        let external_result = match external_request.body {
            _ if !is_complete => ExternalResult::denial(external_result::Cause::NotIndexedYet, ""),
            Some(Body::Find(find)) => self.find(&mut transaction, find).await?,
            Some(Body::Lookup(lookup)) => external_result::Body::Profiles(
                projections::look_up(&mut transaction, &lookup.entities).await?,
            )
            .into(),
            Some(Body::Ranking(ranking)) => {
                external_result::Body::Standings(boards::rank(&mut transaction, ranking).await?)
                    .into()
            }
            _ => ExternalResult::default(),
        };
        transaction.commit().await?;
        Ok(external_result)
    }

    async fn find(&self, transaction: &mut Transaction, mut find: Find) -> Result<ExternalResult> {
        let cipher = find
            .is_secret
            .then(|| CursorCipher::new(&self.key, find.index));
        if let (Some(cipher), Some(cursor)) = (&cipher, &find.after) {
            let Some(last) = cipher.decrypt(cursor) else {
                return Ok(ExternalResult::denial(
                    external_result::Cause::BadCursor,
                    "",
                ));
            };
            find.after = Some(last);
        }
        let mut page = projections::find(transaction, find.past_cursor()).await?;
        if let Some(cipher) = &cipher {
            page.next = page.next.map(|last| cipher.encrypt(&last));
        }
        Ok(external_result::Body::Page(page).into())
    }
}

/// Applies one save's changes to durable calls, in the order in which the shard made them.
pub(crate) async fn change_calls(
    transaction: &mut Transaction,
    shard: u64,
    mut changes: Vec<CallChange>,
) -> Result<Done> {
    changes.sort_by_key(CallChange::order);
    let changes = Vec::from_iter(
        changes
            .into_iter()
            .map(|change| (external_requests_in(&change), change)),
    );
    let all = changes
        .iter()
        .flat_map(|(external_requests, _)| external_requests)
        .flat_map(|(_, external_requests)| external_requests);
    lock_contended(transaction, all.collect()).await?;

    let mut done = Done::default();
    let mut rows = calls::Batch::default();
    let mut scores = Vec::new();
    let mut visits = Vec::new();
    for (external_requests, mut change) in changes {
        let Some((call, external_requests)) = external_requests else {
            // The answer to an operator's call goes into `submissions`. Clearing the holder deletes
            // the call's row.
            if change
                .holder
                .take_if(|holder| *holder == ShardId::OUTSIDE.0)
                .is_some()
                && let Some(response) =
                    DurableCall::from_row(&change.data).and_then(|call| call.response)
            {
                submissions::settle(transaction, change.id.unwrap_or_default(), &response).await?;
            }
            rows.add(&change);
            continue;
        };

        let mut must_wait = false;
        for external_request in external_requests {
            let entity = external_request.entity.unwrap_or_default();
            let mut external_result = None;
            match &external_request.body {
                Some(Body::Claim(key)) => {
                    external_result =
                        Some(claims::claim(transaction, &external_request, key).await?)
                }
                Some(Body::Redeem(code)) => {
                    external_result =
                        Some(gifts::redeem(transaction, &external_request, code).await?)
                }
                Some(Body::Release(key)) => claims::release(transaction, entity, key).await?,
                Some(Body::Score(scoring)) => {
                    scores.push((entity, external_request.at, scoring.clone()))
                }
                Some(Body::Record(event)) => {
                    done.events.push(Event::new(&external_request, event))
                }
                Some(Body::Visit(_)) => visits.push((entity, external_request.at)),
                Some(Body::Forget(_)) => {
                    scores.retain(|(scorer, ..)| *scorer != entity);
                    let leave = |board| {
                        (
                            entity,
                            0,
                            Scoring {
                                board: Some(board),
                                ..Scoring::default()
                            },
                        )
                    };
                    scores.extend(
                        boards::of(transaction, entity)
                            .await?
                            .into_iter()
                            .map(leave),
                    );
                    claims::release_all(transaction, entity).await?;
                    // Flush first, so that the entity's earlier timers are deleted too, while those
                    // of a later entity with the same id stay.
                    rows.flush(transaction).await?;
                    transaction
                        .execute("DELETE FROM calls WHERE timer_of = $1", row![entity])
                        .await?;
                }
                // An HTTP request, or a request that only a later release knows. Either waits in
                // its row.
                _ => {
                    must_wait = true;
                    done.has_requests = true;
                }
            }
            if let Some(external_result) = external_result {
                let data = call.clone().answered(&external_result).into_row();
                rows.add(&CallChange {
                    holder: change.answered_at,
                    data,
                    ..change.clone()
                });
            }
        }
        if must_wait {
            rows.add(&change);
        }
    }

    rows.flush(transaction).await?;
    boards::score(transaction, scores).await?;
    collector::write(transaction, shard, &done.events, visits).await?;
    Ok(done)
}

/// Takes the advisory locks for everything that the requests contend for. Locking in sorted order
/// keeps two saves from deadlocking.
async fn lock_contended(
    transaction: &mut Transaction,
    external_requests: Vec<&ExternalRequest>,
) -> Result<()> {
    if transaction.is_sqlite() {
        return Ok(());
    }
    let lock = |parts: &[&[u8]]| i64::from_be_bytes(digest(parts));
    let board = |board: &Board| lock(&[b"board", board.name.as_bytes(), board.season.as_bytes()]);
    let mut locks = BTreeSet::new();
    for external_request in external_requests {
        let entity = external_request.entity.unwrap_or_default();
        match &external_request.body {
            Some(Body::Claim(key) | Body::Release(key)) => {
                locks.extend([lock(&[&claims::digest_of(key)])])
            }
            Some(Body::Redeem(code)) => {
                locks.extend([
                    lock(&[code.as_bytes()]),
                    lock(&[&external_request.account.unwrap_or(entity).to_bytes()]),
                ]);
            }
            Some(Body::Score(scoring)) => locks.extend(scoring.board.as_ref().map(board)),
            Some(Body::Forget(_)) => {
                locks.extend(boards::of(transaction, entity).await?.iter().map(board))
            }
            _ => {}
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
