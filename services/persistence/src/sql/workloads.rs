//! Divides the SQL connections among workloads, so that no kind of work waits behind another.

use std::sync::{Arc, Mutex};

use cellmesh_mesh::{
    lock,
    telemetry::{Metrics, Scope},
};
use prometheus_client::metrics::{counter::Counter, histogram::Histogram};
use tokio::{sync::Semaphore, time::Instant};
use tonic::Status;

use crate::sql::{self, Database};

/// A kind of work, with connections of its own.
#[derive(Clone, Copy)]
pub(crate) enum Workload {
    /// Changes of owner, recoveries, and the lists that placement reads.
    Ownership,
    /// Work that a commit or a login waits for.
    Saves,
    /// A game's queries, operators, and maintenance.
    Queries,
}

/// The number of connections, indexed by `Workload`.
const WORKLOAD_CONNECTIONS: [usize; 3] = [3, 6, 2];
/// The size of the pool: the workloads' connections, plus one for the heartbeat.
pub(crate) const CONNECTIONS: usize =
    WORKLOAD_CONNECTIONS[0] + WORKLOAD_CONNECTIONS[1] + WORKLOAD_CONNECTIONS[2] + 1;

pub(crate) struct Workloads {
    pub(crate) database: Database,
    permits: [Arc<Semaphore>; 3],
    /// Set while the heartbeat finds SQL unusable, with the reason. Calls then fail at once, so
    /// that callers try another replica.
    outage: Mutex<Option<String>>,
    seconds: Histogram,
    timeouts: Counter,
}

impl Workloads {
    pub(crate) fn new(database: Database, metrics: &Metrics) -> Self {
        // SQLite's one connection goes to the workloads in turn.
        let permits = WORKLOAD_CONNECTIONS
            .map(|count| Arc::new(Semaphore::new(if database.is_sqlite() { 1 } else { count })));
        Self {
            database,
            permits,
            outage: Mutex::default(),
            seconds: metrics.seconds("sql_seconds", "How long a transaction or query takes"),
            timeouts: metrics.add(
                "sql_timeouts",
                "Transactions that ended at a deadline",
                Counter::default(),
            ),
        }
    }

    pub(crate) fn set_outage(&self, outage: Option<String>) {
        *lock(&self.outage) = outage;
    }

    /// Runs `work` once the workload has a free connection. A caller that gives up leaves the
    /// queue, but work that has begun is finished: cancelling would close its connection, and a
    /// slow database would then spend all its time reconnecting.
    pub(crate) async fn run<T, F>(
        &self,
        workload: Workload,
        work: impl FnOnce(Database) -> F,
    ) -> Result<T, Status>
    where
        T: Send + 'static,
        F: Future<Output = sqlx::Result<T>> + Send + 'static,
    {
        if let Some(outage) = lock(&self.outage).clone() {
            return Err(Status::unavailable(outage));
        }

        let started = Instant::now();
        let scope = Scope::current();
        let permits = Arc::clone(&self.permits[workload as usize]);
        let queue = (permits.available_permits() == 0).then(|| scope.spans("queue"));
        let permit = permits.acquire_owned().await;
        drop(queue);

        let work = scope.enter(work(self.database.clone()));
        let timeouts = self.timeouts.clone();
        let task = tokio::spawn(async move {
            let result = work.await;
            drop(permit);
            if result.as_ref().is_err_and(sql::is_timeout) {
                timeouts.inc();
            }
            result
        });
        let result = task
            .await
            .map_err(|panic| Status::internal(panic.to_string()))?;

        self.seconds.observe(started.elapsed().as_secs_f64());
        result.map_err(|error| Status::unavailable(format!("SQL: {}", sql::cause(&error))))
    }
}
