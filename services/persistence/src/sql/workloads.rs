//! Divides the SQL connections among workloads, so that no kind of work waits behind another.

use std::{
    sync::{Arc, Mutex},
    time::Duration,
};

use cellmesh_mesh::{
    lock,
    telemetry::{Metrics, Scope},
};
use prometheus_client::metrics::{counter::Counter, histogram::Histogram};
use tokio::{
    sync::Semaphore,
    time::{self, Instant},
};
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

/// Half of what a caller waits for an ordinary answer, which leaves the other half for the work.
const QUEUE_WAIT_MAX: Duration = Duration::from_millis(1500);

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
                "Transactions that ended at a deadline, or waited too long for a connection",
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
        self.run_waiting_at_most(Duration::MAX, workload, work)
            .await
    }

    /// As [`run`](Self::run), for calls that players cause in any number, and whose callers try
    /// again. One that has waited long is refused. In a long queue each would otherwise begin just
    /// before its caller's deadline, and no answer would ever arrive in time.
    pub(crate) async fn run_unless_busy<T, F>(
        &self,
        workload: Workload,
        work: impl FnOnce(Database) -> F,
    ) -> Result<T, Status>
    where
        T: Send + 'static,
        F: Future<Output = sqlx::Result<T>> + Send + 'static,
    {
        self.run_waiting_at_most(QUEUE_WAIT_MAX, workload, work)
            .await
    }

    async fn run_waiting_at_most<T, F>(
        &self,
        wait_max: Duration,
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
        let Ok(permit) = time::timeout(wait_max, permits.acquire_owned()).await else {
            self.timeouts.inc();
            let reason = format!("no SQL connection came free within {wait_max:?}");
            return Err(Status::resource_exhausted(reason));
        };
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

#[cfg(test)]
mod tests {
    use futures_util::future::join_all;

    use super::*;
    use crate::sql::Purpose;

    #[tokio::test]
    async fn a_slow_database_goes_on_answering_however_many_callers_wait() {
        const CALLERS: u32 = 300;
        const ARRIVAL_GAP: Duration = Duration::from_millis(10);
        const WORK_TIME: Duration = Duration::from_millis(100);
        const CALLERS_DEADLINE: Duration = Duration::from_secs(3);
        const RETRY_DELAY: Duration = Duration::from_millis(200);

        let folder = tempfile::tempdir().unwrap();
        let url = crate::sqlite_url(&folder.path().join("world.sqlite")).unwrap();
        let purpose = Purpose::Serve {
            base_shards: 1,
            connections: 1,
            accepted_migration: 0,
        };
        let database = Database::open(&url, purpose).await.unwrap();
        let workloads = Workloads::new(database, &Metrics::default());
        time::pause();

        let work = |_| async {
            time::sleep(WORK_TIME).await;
            Ok(())
        };
        let call_until_answered = async |number: u32| {
            time::sleep(ARRIVAL_GAP * number).await;
            loop {
                let attempt = workloads.run_unless_busy(Workload::Saves, work);
                if let Ok(Ok(())) = time::timeout(CALLERS_DEADLINE, attempt).await {
                    return;
                }
                time::sleep(RETRY_DELAY).await;
            }
        };

        let all = join_all((0..CALLERS).map(call_until_answered));
        let with_little_waste = (WORK_TIME * CALLERS).mul_f32(1.1);
        assert!(time::timeout(with_little_waste, all).await.is_ok());
    }
}
