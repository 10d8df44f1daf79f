//! Fetching the durable calls of many shards with one statement.

use std::{collections::BTreeMap, sync::Arc};

use cellmesh_proto::{persistence::FetchCallsRequest, shard::Fetched};
use tonic::Status;

use super::calls::FETCHED_MAX;
use crate::sql::{Database, Grouper, Mode, Workload, Workloads, row};

const WORKERS: usize = 1;
/// Leaves out the shards that have a full page, and the data of calls over 2 KiB. A shard with no
/// calls has one row of nulls.
const SELECT: &str = "
    WITH wanted (shard, now) AS (VALUES {rows})
    SELECT shard, id, CASE WHEN length(data) <= 2048 THEN data END
    FROM wanted LEFT JOIN calls ON holder = shard AND due <= now
    WHERE (SELECT 1 FROM calls WHERE holder = shard AND due <= now LIMIT 1 OFFSET 255) IS NULL";
const _: () = assert!(FETCHED_MAX == 256, "the statement has this number");

pub(crate) struct Fetches {
    sql: Arc<Workloads>,
    groups: Arc<Grouper<FetchCallsRequest, Option<Fetched>>>,
}

impl Fetches {
    pub(crate) fn new(sql: Arc<Workloads>) -> Self {
        let shared = Arc::clone(&sql);
        let work = move |requests| Box::pin(fetch_group(Arc::clone(&shared), requests)) as _;
        Self {
            sql,
            groups: Grouper::new(WORKERS, Box::new(work)),
        }
    }

    /// A shard that has more than one page of calls, or large ones, gets a statement of its own.
    pub(crate) async fn fetch(&self, request: FetchCallsRequest) -> Result<Fetched, Status> {
        let FetchCallsRequest { shard, after, now } = request;
        if after.is_none()
            && let Some(fetched) = self.groups.run(request).await?
        {
            return Ok(fetched);
        }
        let alone = |db: Database| async move { db.fetch_calls(shard, after, now).await };
        self.sql.run(Workload::Saves, alone).await
    }
}

/// A call's id, and its data unless that is large.
type Call = (Vec<u8>, Option<Vec<u8>>);

async fn fetch_group(
    sql: Arc<Workloads>,
    requests: Vec<FetchCallsRequest>,
) -> Vec<Option<Fetched>> {
    // Of two requests for one shard, only the later is still waited for.
    let latest = BTreeMap::from_iter(requests.iter().map(|request| (request.shard, request.now)));
    let wanted = latest
        .iter()
        .map(|(shard, now)| row![*shard, *now])
        .collect();
    let select = |db: Database| async move {
        let mut transaction = db.begin_as(Mode::ByIndex).await?;
        let rows = transaction.fetch_bulk(SELECT, wanted).await?;
        transaction.end_reading();
        Ok(rows)
    };
    let rows: Vec<(i64, Option<Vec<u8>>, _)> =
        sql.run(Workload::Saves, select).await.unwrap_or_default();

    let mut by_shard = BTreeMap::<u64, Vec<Call>>::new();
    for (shard, id, data) in rows {
        let calls = by_shard.entry(shard.cast_unsigned()).or_default();
        calls.extend(id.map(|id| (id, data)));
    }
    let answer = |request: &FetchCallsRequest| {
        if latest[&request.shard] != request.now {
            return None;
        }
        whole_page(by_shard.remove(&request.shard)?)
    };
    requests.iter().map(answer).collect()
}

/// `None` if a call was too large to be read.
fn whole_page(mut calls: Vec<Call>) -> Option<Fetched> {
    calls.sort_unstable();
    let calls = calls.into_iter().map(|(_, data)| data.map(Into::into));
    Some(Fetched {
        calls: calls.collect::<Option<_>>()?,
        last: None,
    })
}
