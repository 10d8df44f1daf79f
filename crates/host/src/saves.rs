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

use std::{ops::ControlFlow, time::Duration};

use cellmesh_proto::{
    ShardId,
    persistence::{Depth, SaveRequest},
};
use tokio::{
    task::JoinSet,
    time::{self, Instant},
};
use tonic::{Code, Status};

use crate::{
    Host,
    runner::{Runner, until},
    schedule::Schedule,
};

const RELEASE_RETRY_DELAY: Duration = Duration::from_millis(250);

pub(crate) struct Saves {
    pub(crate) schedule: Schedule,
    in_flight: JoinSet<Event>,
    /// When the oldest commit that is not yet in SQL was made, for the metrics.
    pub(crate) committing_since: Option<Instant>,
}

pub(crate) enum Event {
    Due(Depth),
    /// A save has ended. On success, holds the version that was saved.
    Finished(Depth, Result<u64, Status>),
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
        }
    }

    pub(crate) async fn next(&mut self) -> Event {
        let due = async {
            let (at, depth) = self.schedule.next()?;
            until(at).await;
            Some(depth)
        };
        tokio::select! {
            biased;
            Some(finished) = self.in_flight.join_next() => finished.expect("a save does not panic"),
            Some(depth) = due => Event::Due(depth),
            else => std::future::pending().await,
        }
    }
}

impl Runner {
    /// Starts a save, or handles its outcome. Breaks if the shard is no longer this pod's.
    pub(crate) fn on_save(&mut self, event: Event) -> ControlFlow<()> {
        match event {
            Event::Due(depth) => {
                let request = self.save_request(depth);
                let version = self.saves.schedule.changed;
                let host = &self.slot.host;
                let storage = host.storage.clone();
                let save = async move {
                    Event::Finished(depth, storage.save(request).await.map(|()| version))
                };
                self.saves.in_flight.spawn_on(save, &host.io);
                self.saves.schedule.begin(depth, Instant::now());
            }
            Event::Finished(_, Err(status)) if status.code() == Code::FailedPrecondition => {
                return ControlFlow::Break(());
            }
            Event::Finished(Depth::Checkpoint, Err(status))
                if status.code() == Code::OutOfRange =>
            {
                self.saves.schedule.restart_cache(Instant::now());
            }
            Event::Finished(depth, result) => {
                let saved = result
                    .inspect_err(|status| self.report_failure(status))
                    .ok();
                self.saves.schedule.end(depth, saved, Instant::now());
                if let Some(since) = self
                    .saves
                    .committing_since
                    .take_if(|_| depth == Depth::Store && saved.is_some())
                {
                    self.slot
                        .host
                        .metrics
                        .commit_seconds
                        .observe(since.elapsed().as_secs_f64());
                    self.wake_soon();
                }
            }
        }
        ControlFlow::Continue(())
    }

    /// Saves the shard to SQL and gives it up. Retries until the save lands or is fenced; the only
    /// deadline is that of the pod's shutdown.
    pub(crate) async fn let_go(mut self, depth: Depth) {
        let request = self.save_request(depth);
        let host = self.slot.host.clone();
        loop {
            let storage = host.storage.clone();
            let request = request.clone();
            match host
                .io
                .spawn(async move { storage.save(request).await })
                .await
            {
                Ok(Err(status)) if status.code() != Code::FailedPrecondition => {
                    self.report_failure(&status)
                }
                _ => return,
            }
            time::sleep(RELEASE_RETRY_DELAY).await;
        }
    }

    fn save_request(&mut self, depth: Depth) -> SaveRequest {
        let since_version = self.saves.schedule.of_depth(depth).saved;
        let stored_version = self.saves.schedule.sql.saved;
        let fence = Some(self.fence());
        let records = self.machine.changes(since_version);
        SaveRequest {
            fence,
            generation: self.generation,
            depth: depth.into(),
            records,
            since_version,
            stored_version,
            now: self.slot.host.node.now(),
        }
    }

    /// Counts a failed save. An outage fails every shard's saves, so logging is throttled.
    fn report_failure(&self, status: &Status) {
        let host = &self.slot.host;
        host.metrics.save_failures.inc();
        if host.save_failures.admits() {
            tracing::warn!(
                shard = self.slot.name,
                "a save has failed; trying again: {}",
                status.message()
            );
        }
    }
}
