//! Each replica's background tasks: sending durable requests, counting players, reading bans, and
//! deleting old rows.
//!
//! A durable request is a row in `calls` whose holder is `ShardId::OUTSIDE`:
//!
//! 1. A replica leases a due row, by moving `due` into the future, and sends the request.
//! 2. After a transient failure, the replica sets `due` to the time of the next attempt.
//! 3. After a final result, or once the time for retries is up, the row becomes the answer, held by
//!    the sender's home shard.
//!
//! A request is thus sent at least once, and answered exactly once.

use std::{convert::Infallible, sync::Arc, time::Duration};

use cellmesh_mesh::{Node, Transport, lock};
use cellmesh_proto::{
    Destination, Micros, SECOND, ShardId,
    external_requests::{HTTP_PATIENCE, http_rest},
    mesh::Service,
    operations::{ListPlayersRequest, gate_client::GateClient},
    shard::{DurableCall, ExternalRequest, Id, Mail, external_request::Body},
};
use futures_util::future::join_all;
use prometheus_client::metrics::gauge::Gauge;
use prost::Message;
use tokio::{task::JoinSet, time};

use crate::{
    service::Store,
    sql::{Database, row},
    tombstones,
    workloads::Workload,
};

const POLL_PERIOD: Duration = Duration::from_secs(1);
const COUNT_PERIOD: Duration = Duration::from_secs(5);
const SWEEP_PERIOD: Duration = Duration::from_secs(60);
const TOMBSTONE_PERIOD: Duration = Duration::from_secs(10);
const BAN_PERIOD: Duration = Duration::from_secs(2);
/// The most durable requests that one pod has in flight.
const SENDING_MAX: usize = 128;
/// If a pod dies while sending a request, another pod sends the request after this long.
const LEASE: Micros = 40 * SECOND;

pub(crate) async fn keep_sending(node: &Node, store: &Arc<Store>) -> Infallible {
    let transport = Arc::new(Transport::unmetered(node));
    let mut sending = JoinSet::new();
    loop {
        tokio::select! {
            biased;
            () = store.has_requests.notified() => {}
            Some(_) = sending.join_next() => {}
            () = time::sleep(POLL_PERIOD) => {}
        }

        let room = SENDING_MAX - sending.len();
        let now = node.now();
        for (call, attempts) in store
            .sql
            .run(Workload::Queries, |db| async move {
                db.take_requests(room, now).await
            })
            .await
            .unwrap_or_default()
        {
            sending.spawn(send(
                node.clone(),
                Arc::clone(store),
                Arc::clone(&transport),
                call,
                attempts,
            ));
        }
    }
}

async fn send(
    node: Node,
    store: Arc<Store>,
    transport: Arc<Transport>,
    call: DurableCall,
    attempts: u32,
) {
    let Ok(ExternalRequest {
        at,
        body: Some(Body::Http(request)),
        ..
    }) = ExternalRequest::decode(call.external_request.clone())
    else {
        return;
    };

    let id = call.id.unwrap_or_default();
    let external_result = store.endpoints.send(request).await;
    let now = node.now();

    // If SQL fails here, the lease runs out and the request is sent again.
    if external_result.is_passing() && now < at + HTTP_PATIENCE {
        let _ = store
            .sql
            .run(Workload::Queries, |db| async move {
                db.put_off_request(id, now + http_rest(attempts)).await
            })
            .await;
    } else if let Ok(holder) = store
        .sql
        .run(Workload::Queries, |db| async move {
            db.answer_request(call.answered(&external_result)).await
        })
        .await
    {
        let reminder = Mail {
            calls_wait: true,
            ..Mail::default()
        }
        .into_batches(Destination::Shard(holder));
        for batch in reminder {
            transport.send(batch);
        }
    }
}

pub(crate) async fn keep_counting(node: &Node, store: &Store) -> Infallible {
    loop {
        time::sleep(COUNT_PERIOD).await;

        let count = async |channel| {
            GateClient::new(channel)
                .list_players(ListPlayersRequest::default())
                .await
        };
        let gates = Vec::from_iter(
            node.view()
                .members(Service::Gate)
                .filter_map(|gate| node.channel(gate).ok()),
        );
        let counts = join_all(Vec::from_iter(
            gates
                .into_iter()
                .map(|gate| time::timeout(COUNT_PERIOD, count(gate))),
        ))
        .await;
        let players = counts
            .into_iter()
            .flatten()
            .flatten()
            .map(|it| u64::from(it.get_ref().total))
            .sum();

        let now = node.now();
        let _ = store
            .sql
            .run(Workload::Queries, |db| async move {
                db.note_online(players, now).await
            })
            .await;
    }
}

pub(crate) async fn keep_sweeping(node: &Node, store: &Store, days: u32) -> Infallible {
    loop {
        let now = node.now();
        let _ = store
            .sql
            .run(
                Workload::Queries,
                |db| async move { db.sweep(days, now).await },
            )
            .await;
        let _ = store
            .sql
            .run(Workload::Queries, |db| async move {
                db.sweep_heartbeats(now).await
            })
            .await;
        time::sleep(SWEEP_PERIOD).await;
    }
}

pub(crate) async fn keep_sweeping_tombstones(node: &Node, store: &Store) -> Infallible {
    let help = "Tombstones that a hand-off has held back for over ten minutes";
    let overdue: Gauge = node.metrics().add("tombstones", help, Gauge::default());
    loop {
        time::sleep(TOMBSTONE_PERIOD).await;
        let now = node.now();
        let sweep = |db: Database| async move {
            db.sweep_tombstones(now.saturating_sub(tombstones::GRACE))
                .await
        };
        while let Ok(true) = store.sql.run(Workload::Queries, sweep).await {}
        if let Ok(count) = store
            .sql
            .run(Workload::Queries, |db| async move {
                db.overdue_tombstones(now).await
            })
            .await
        {
            overdue.set(count);
        }
    }
}

/// Refreshes the in-memory list of address bans. The last list stays in use while SQL is down.
pub(crate) async fn keep_reading_bans(node: &Node, store: &Store) -> Infallible {
    loop {
        time::sleep(BAN_PERIOD).await;
        let now = node.now();
        if let Ok(bans) = store
            .sql
            .run(
                Workload::Queries,
                |db| async move { db.address_bans(now).await },
            )
            .await
        {
            *lock(&store.address_bans) = bans;
        }
    }
}

impl Database {
    async fn take_requests(
        &self,
        room: usize,
        now: Micros,
    ) -> sqlx::Result<Vec<(DurableCall, u32)>> {
        let take = "UPDATE calls SET due = $4, attempts = attempts + 1
                    WHERE holder = $1 AND due <= $2
                      AND id IN (SELECT id FROM calls WHERE holder = $1 AND due <= $2 ORDER BY due LIMIT $3)
                    RETURNING data, attempts";
        let taken = self
            .fetch(
                take,
                row![ShardId::OUTSIDE.0, now, room as u64, now + LEASE],
            )
            .await?;
        let read = |(data, attempts): (Vec<u8>, i64)| {
            Some((DurableCall::from_row(&data)?, attempts as u32))
        };
        Ok(taken.into_iter().filter_map(read).collect())
    }

    async fn put_off_request(&self, id: Id, due: Micros) -> sqlx::Result<()> {
        let update = "UPDATE calls SET due = $3 WHERE id = $1 AND holder = $2";
        self.execute(update, row![id, ShardId::OUTSIDE.0, due])
            .await
            .map(drop)
    }

    /// Turns a request's row into its answer, and returns the shard that now holds the row. If two
    /// attempts overlap, the first answer wins.
    async fn answer_request(&self, call: DurableCall) -> sqlx::Result<ShardId> {
        let id = call.id;
        let holder = call.from.unwrap_or_default().id().home(self.base_shards);
        let update =
            "UPDATE calls SET holder = $3, data = $4, due = 0 WHERE id = $1 AND holder = $2";
        let cells = row![id, ShardId::OUTSIDE.0, holder.0, &call.into_row()[..]];
        self.execute(update, cells).await.map(|_| holder)
    }
}
