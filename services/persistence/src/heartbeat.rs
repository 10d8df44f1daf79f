//! A write to SQL each second, which shows that SQL takes writes and detects a rollback.
//!
//! Each process counts up a row of its own. A database that lacks a beat which it once committed
//! has been restored from a backup, or has failed over to a standby that was behind. State from
//! after that beat must not be mixed with what the database now has:
//!
//! - A checkpoint carries the [`Stamp`] of its writer, and a recovery ignores a checkpoint whose
//!   stamp SQL lacks.
//! - A process that finds its own beat missing fences every shard and announces the rollback, so
//!   that all shards restart from SQL.
//!
//! A loss of less than one beat goes unnoticed, so a standby must be synchronous.

use std::{convert::Infallible, sync::Mutex, time::Duration};

use cellmesh_mesh::{Node, lock, random_id, telemetry::Metrics};
use cellmesh_proto::{Micros, SECOND};
use prometheus_client::metrics::counter::Counter;
use sqlx::Result;
use tokio::time::{self, Instant};

use crate::{
    clock::Timekeeper,
    sql::{self, Database, Transaction, Workloads, row},
};

const PERIOD: Duration = Duration::from_secs(1);
const RETRY_DELAY: Duration = Duration::from_millis(250);
/// Long enough to give up on a silent connection and make a new one.
const BEAT_TIMEOUT: Duration = Duration::from_secs(7);
/// Without a beat for this long, the pod is not ready.
const OUTAGE_AFTER: Duration = Duration::from_secs(3);
/// Longer than a checkpoint's expiry, so that a row outlasts every checkpoint with its stamp.
const ROW_LIFETIME: Micros = 31 * 24 * 3600 * SECOND;
/// After a rollback, epochs and generations jump by more than a shard is likely to have used since
/// the backup, so that no number is reused.
const EPOCHS_SKIPPED: u64 = 1 << 20;
const GENERATIONS_SKIPPED: u64 = 1 << 10;

/// A beat that SQL has committed.
#[derive(Clone, Copy)]
pub(crate) struct Stamp {
    pub(crate) writer: u64,
    pub(crate) beat: u64,
}

pub(crate) struct Heartbeat {
    /// The last beat of this process's row.
    last: Mutex<Stamp>,
    rollbacks: Counter,
}

impl Heartbeat {
    pub(crate) async fn start(database: &Database, metrics: &Metrics) -> Result<Self> {
        let mut transaction = database.begin().await?;
        let stamp = insert_writer(&mut transaction).await?;
        transaction.commit().await?;
        let help = "Heartbeats that SQL has lost, and checkpoints that were ignored because it has gone back";
        Ok(Self {
            last: Mutex::new(stamp),
            rollbacks: metrics.add("sql_setbacks", help, Counter::default()),
        })
    }

    pub(crate) fn stamp(&self) -> Stamp {
        *lock(&self.last)
    }

    pub(crate) fn count_rollback(&self) {
        self.rollbacks.inc();
    }

    pub(crate) async fn keep_beating(&self, node: &Node, sql: &Workloads) -> Infallible {
        let is_up = node.health().store_up("sql");
        let mut timekeeper = Timekeeper::new(node.metrics());
        let mut beaten_at = Instant::now();
        loop {
            let beat = self.beat(&sql.database, node, &mut timekeeper);
            let failure = match time::timeout(BEAT_TIMEOUT, beat).await {
                Ok(Ok(())) => None,
                Ok(Err(error)) => Some(format!("SQL: {}", sql::cause(&error))),
                Err(_) => Some(format!("SQL: no answer within {BEAT_TIMEOUT:?}")),
            };

            let mut delay = RETRY_DELAY;
            if failure.is_none() {
                delay = PERIOD;
                beaten_at = Instant::now();
            }

            let outage = if beaten_at.elapsed() >= OUTAGE_AFTER {
                failure
            } else {
                None
            };
            is_up.set(outage.is_none().into());
            sql.set_outage(outage.clone());
            node.health().set_fault("sql", outage);
            time::sleep(delay).await;
        }
    }

    async fn beat(
        &self,
        database: &Database,
        node: &Node,
        timekeeper: &mut Timekeeper,
    ) -> Result<()> {
        let mut transaction = database.begin().await?;
        let reading = timekeeper.read(&mut transaction, &node.view()).await?;

        let Stamp { writer, beat } = self.stamp();
        let update = "UPDATE heartbeats SET beat = beat + 1, at = $3 WHERE writer = $1 AND beat >= $2 RETURNING beat";
        let stamp = match transaction
            .fetch_optional::<(i64,)>(update, row![writer, beat, reading.steady()])
            .await?
        {
            Some((beat,)) => Stamp {
                writer,
                beat: beat.cast_unsigned(),
            },
            None => {
                tracing::error!(
                    "SQL has lost writes that it had acknowledged; every shard starts again from what it has"
                );
                fence_all(&mut transaction).await?;
                insert_writer(&mut transaction).await?
            }
        };
        transaction.commit().await?;

        *lock(&self.last) = stamp;
        if stamp.writer != writer {
            self.count_rollback();
            node.announce(|member| member.sql_rollbacks += 1);
        }
        timekeeper.adopt(reading, node.clock());
        Ok(())
    }
}

async fn insert_writer(transaction: &mut Transaction) -> Result<Stamp> {
    // 48 bits, so that Redis's Lua numbers hold the id exactly, and so that its at most 15 digits
    // are too short to be taken for a record in a checkpoint's hash.
    let writer = random_id() >> 16;
    transaction
        .execute(
            "INSERT INTO heartbeats (writer, beat, at) VALUES ($1, 0, 0)",
            row![writer],
        )
        .await?;
    Ok(Stamp { writer, beat: 0 })
}

/// Takes every shard from its owner. Clearing `settled_generation` makes recoveries ignore all
/// checkpoints.
async fn fence_all(transaction: &mut Transaction) -> Result<()> {
    let update =
        "UPDATE shards SET owner = NULL, epoch = epoch + $1, generation = generation + $2, settled_generation = 0
                  WHERE closed_at IS NULL";
    transaction
        .execute(update, row![EPOCHS_SKIPPED, GENERATIONS_SKIPPED])
        .await
        .map(drop)
}

impl Database {
    pub(crate) async fn has_seen(&self, Stamp { writer, beat }: Stamp) -> Result<bool> {
        let select = "SELECT beat FROM heartbeats WHERE writer = $1 AND beat >= $2";
        Ok(self
            .fetch_optional::<(i64,)>(select, row![writer, beat])
            .await?
            .is_some())
    }

    /// Deletes old rows. A row whose process has not beaten yet has `at = 0`, and stays.
    pub(crate) async fn sweep_heartbeats(&self, now: Micros) -> Result<()> {
        let delete = "DELETE FROM heartbeats WHERE at > 0 AND at < $1";
        self.execute(delete, row![now.saturating_sub(ROW_LIFETIME)])
            .await
            .map(drop)
    }
}
