//! Sends a shard's changed records to the cache and to SQL. No step waits for either.
//!
//! A save holds every change since the last version that its store confirmed, so the records of a
//! failed save go with the next one. The `schedule` module decides when saves start.
//!
//! | Outcome               | Meaning                         | The runner                 |
//! |-----------------------|---------------------------------|----------------------------|
//! | Success               | The store has this version      | Notes the version          |
//! | `FAILED_PRECONDITION` | The shard is fenced             | Stops                      |
//! | `OUT_OF_RANGE`        | The cache has lost a checkpoint | Resends all that SQL lacks |
//! | Any other error       | The store is unavailable        | Retries later              |

use std::{sync::Arc, time::Duration};

use backon::Retryable;
use bytes::Bytes;
use cellmesh_mesh::{
    retry,
    telemetry::{Span, Trace},
};
use cellmesh_proto::{
    ShardId,
    mesh::Snapshot,
    persistence::{Depth, SaveRequest},
};
use tokio::{task::JoinSet, time::Instant};
use tonic::{Code, Status};

use crate::{Host, schedule::Schedule, sleep};

const RELEASE_RETRY_DELAY: Duration = Duration::from_millis(250);
/// Further traces show no wait for their commits.
const COMMIT_SPANS_MAX: usize = 256;

pub(crate) struct Saves {
    schedule: Schedule,
    in_flight: JoinSet<Event>,
    /// When the oldest commit that is not yet in SQL was made, for the metrics.
    committing_since: Option<Instant>,
    /// Each with the version that it waits for.
    commit_spans: Vec<(u64, Span)>,
    /// Whether a checkpoint may have been written since the cache was last trimmed. Without one, a
    /// commit need not wait for a trim.
    has_checkpoint: bool,
}

pub(crate) enum Event {
    Due(Depth),
    /// A save has ended. On success, holds the version that was saved.
    Finished(Depth, Result<u64, Status>),
}

/// What the end of a save means for its shard.
pub(crate) enum Finished {
    Fenced,
    /// SQL has a commit that the shard waits for.
    Committed,
    Other,
}

impl Saves {
    pub(crate) fn new(host: &Host, shard: ShardId, saved_version: u64) -> Self {
        // Stagger the shards' saves. Multiples of the golden ratio spread evenly over the period.
        let phase = (f64::from(shard.0 as u32) * std::f64::consts::GOLDEN_RATIO).fract();
        let mut schedule = Schedule::new(
            host.world.checkpoints,
            host.config.write_behind,
            phase,
            Instant::now(),
        );
        schedule.cache.saved = saved_version;
        schedule.sql.saved = saved_version;
        Self {
            schedule,
            in_flight: JoinSet::new(),
            committing_since: None,
            commit_spans: Vec::new(),
            has_checkpoint: true,
        }
    }

    /// Goes on with the schedule of the shard's last host.
    pub(crate) fn after_move(host: &Host, shard: ShardId, snapshot: &Snapshot) -> Self {
        let mut saves = Self::new(host, shard, 0);
        let now = Instant::now();
        let checkpoint_in = Duration::from_micros(snapshot.checkpoint_in_micros);
        let store_in = Duration::from_micros(snapshot.store_in_micros);
        saves
            .schedule
            .cache
            .carry_on(snapshot.checkpointed_version, checkpoint_in, now);
        saves
            .schedule
            .sql
            .carry_on(snapshot.stored_version, store_in, now);
        saves
    }

    /// The fields of a snapshot that [`after_move`](Self::after_move) reads.
    pub(crate) fn for_move(&self, now: Instant) -> Snapshot {
        let Schedule { cache, sql, .. } = &self.schedule;
        Snapshot {
            checkpointed_version: cache.saved,
            stored_version: sql.saved,
            checkpoint_in_micros: cache.due_in(now).as_micros() as u64,
            store_in_micros: sql.due_in(now).as_micros() as u64,
            ..Snapshot::default()
        }
    }

    /// The version that a store has confirmed.
    pub(crate) fn saved_version(&self, depth: Depth) -> u64 {
        if depth == Depth::Checkpoint {
            self.schedule.cache.saved
        } else {
            self.schedule.sql.saved
        }
    }

    pub(crate) fn is_writing_to_sql(&self) -> bool {
        self.schedule.sql.is_busy
    }

    pub(crate) fn is_checkpointing(&self) -> bool {
        self.schedule.is_checkpointing(Instant::now())
    }

    /// Takes the versions that a step has reported.
    pub(crate) fn note_step(&mut self, changed: u64, committed: u64, started: Instant) {
        self.schedule.changed = changed;
        self.schedule.committed = committed;
        if self.schedule.awaits_commit() {
            self.committing_since.get_or_insert(started);
        }
    }

    /// Starts a span that lasts until SQL has the last step's commit.
    pub(crate) fn trace_commit(&mut self, host: &Host, trace: Bytes) {
        if self.commit_spans.len() < COMMIT_SPANS_MAX {
            let span = host.node.tracer().child(&Trace(trace), "wait for commit");
            self.commit_spans.push((self.schedule.committed, span));
        }
    }

    pub(crate) async fn next(&mut self) -> Event {
        let due = async {
            let (at, depth) = self.schedule.next()?;
            sleep::until(at).await;
            Some(depth)
        };
        tokio::select! {
            biased;
            Some(finished) = self.in_flight.join_next() => finished.expect("a save does not panic"),
            Some(depth) = due => Event::Due(depth),
            else => std::future::pending().await,
        }
    }

    pub(crate) fn start(&mut self, host: &Host, mut request: SaveRequest) {
        let depth = request.depth();
        if depth == Depth::Checkpoint {
            self.has_checkpoint = true;
        } else {
            request.trims_cache = std::mem::take(&mut self.has_checkpoint);
            let spans = self.commit_spans.iter();
            request.traces = spans.map(|(_, span)| span.trace().0).collect();
        }
        let version = self.schedule.changed;
        let storage = host.storage.clone();
        let save =
            async move { Event::Finished(depth, storage.save(request).await.map(|()| version)) };
        self.in_flight.spawn_on(save, &host.io);
        self.schedule.begin(depth, Instant::now());
    }

    pub(crate) fn finish(
        &mut self,
        host: &Host,
        shard_name: &str,
        depth: Depth,
        result: Result<u64, Status>,
    ) -> Finished {
        let now = Instant::now();
        self.has_checkpoint |= depth == Depth::Checkpoint || result.is_err();
        match result {
            Ok(version) => {
                self.schedule.end(depth, Some(version), now);
                let stored = self.schedule.sql.saved;
                self.commit_spans.retain(|(awaited, _)| *awaited > stored);
                if depth == Depth::Store
                    && let Some(since) = self.committing_since.take()
                {
                    host.metrics
                        .commit_seconds
                        .observe(since.elapsed().as_secs_f64());
                    return Finished::Committed;
                }
            }
            Err(status) if is_fenced(&status) => return Finished::Fenced,
            Err(status) if depth == Depth::Checkpoint && status.code() == Code::OutOfRange => {
                self.schedule.restart_cache(now)
            }
            Err(status) => {
                report_failure(host, shard_name, &status);
                self.schedule.end(depth, None, now);
            }
        }
        Finished::Other
    }
}

/// Makes a shard's last save. Retries until that lands or is fenced; the only deadline is that of
/// the pod's shutdown.
pub(crate) async fn save_last(host: Arc<Host>, shard_name: String, request: SaveRequest) {
    let _ = (|| host.storage.save(request.clone()))
        .retry(retry::for_ever(RELEASE_RETRY_DELAY))
        .when(|status| !is_fenced(status))
        .notify(|status, _| report_failure(&host, &shard_name, status))
        .await;
}

fn is_fenced(status: &Status) -> bool {
    status.code() == Code::FailedPrecondition
}

/// Counts a failed save. An outage fails every shard's saves, so logging is throttled.
fn report_failure(host: &Host, shard_name: &str, status: &Status) {
    host.metrics.save_failures.inc();
    if host.save_failures.admits() {
        tracing::warn!(
            shard = shard_name,
            "a save has failed; trying again: {}",
            status.message()
        );
    }
}
