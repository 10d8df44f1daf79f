//! Sends durable HTTP requests.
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

use cellmesh_mesh::{
    Node, Transport,
    telemetry::{Scope, Trace},
};
use cellmesh_proto::{
    Destination, Micros, SECOND, ShardId,
    external_requests::{HTTP_PATIENCE, http_backoff},
    shard::{
        DurableCall, ExternalRequest, ExternalResult, Id, Mail,
        external_request::{Body, Http},
    },
};
use prost::Message;
use tokio::{sync::Notify, task::JoinSet, time};

use super::Endpoints;
use crate::sql::{Database, Workload, Workloads, row};

const POLL_PERIOD: Duration = Duration::from_secs(1);
/// The most durable requests that one pod has in flight.
const SENDING_MAX: usize = 128;
/// If a pod dies while sending a request, another pod sends the request after this long.
const LEASE: Micros = 40 * SECOND;

pub(crate) struct Sender {
    sql: Arc<Workloads>,
    endpoints: Endpoints,
    has_requests: Notify,
}

impl Sender {
    pub(crate) fn new(sql: Arc<Workloads>, endpoints: Endpoints) -> Self {
        Self {
            sql,
            endpoints,
            has_requests: Notify::new(),
        }
    }

    /// Sends a request that is not durable, and so has no row.
    pub(crate) async fn send_once(&self, request: Http) -> ExternalResult {
        self.endpoints.send(request).await
    }

    /// Says that a save has left requests, so that they need not wait for the next poll.
    pub(crate) fn wake(&self) {
        self.has_requests.notify_one();
    }

    pub(crate) async fn keep_sending(self: &Arc<Self>, node: &Node) -> Infallible {
        let transport = Arc::new(Transport::unmetered(node));
        let mut sending = JoinSet::new();
        loop {
            tokio::select! {
                biased;
                () = self.has_requests.notified() => {}
                Some(_) = sending.join_next() => {}
                () = time::sleep(POLL_PERIOD) => {}
            }

            let room = SENDING_MAX - sending.len();
            let now = node.now();
            let take = |db: Database| async move { db.take_requests(room, now).await };
            let due = self.sql.run(Workload::Queries, take).await;
            for (call, attempts) in due.unwrap_or_default() {
                let sender = Arc::clone(self);
                sending.spawn(sender.attempt(node.clone(), Arc::clone(&transport), call, attempts));
            }
        }
    }

    /// If SQL fails after the request, its lease runs out and it is sent again.
    async fn attempt(
        self: Arc<Self>,
        node: Node,
        transport: Arc<Transport>,
        mut call: DurableCall,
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
        let span = node
            .tracer()
            .child(&Trace(call.trace.clone()), "request endpoint durably");
        let scope = Scope::new(node.tracer(), [span.trace()]);
        let result = scope.enter(self.endpoints.send(request)).await;
        call.trace = span.trace().0;
        drop(span);

        let now = node.now();
        if result.is_transient() && now < at + HTTP_PATIENCE {
            let id = call.id.unwrap_or_default();
            let due = now + http_backoff(attempts);
            let postpone = |db: Database| async move { db.postpone_request(id, due).await };
            let _ = self.sql.run(Workload::Queries, postpone).await;
            return;
        }

        let answer = |db: Database| async move { db.answer_request(call.answered(&result)).await };
        if let Ok(holder) = self.sql.run(Workload::Queries, answer).await {
            let reminder = Mail {
                calls_wait: true,
                ..Mail::default()
            };
            for batch in reminder.into_batches(Destination::Shard(holder)) {
                transport.send(batch);
            }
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

    async fn postpone_request(&self, id: Id, due: Micros) -> sqlx::Result<()> {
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
