//! When and how a shard's changed records go to the cache and to SQL. No step waits for either.

use std::{ops::ControlFlow, time::Duration};

use cellmesh_mesh::lock;
use cellmesh_proto::persistence::{Depth, SaveRequest};
use tokio::time::{self, Instant};
use tokio_util::task::AbortOnDropHandle;
use tonic::{Code, Status};

use crate::runner::Runner;

const CHECKPOINT_PERIOD: Duration = Duration::from_secs(1);
const FAILURE_LOG_PERIOD: Duration = Duration::from_secs(10);
const RELEASE_RETRY_DELAY: Duration = Duration::from_millis(250);

/// Versions, as the shard counts them.
pub(crate) struct Saves {
    pub(crate) changed: u64,
    pub(crate) checkpointed: u64,
    pub(crate) stored: u64,
    check_at: Instant,
    store_at: Instant,
    /// One at a time, so that a slow store holds back no more than one save.
    in_flight: Option<AbortOnDropHandle<Event>>,
}

pub(crate) enum Event {
    Due,
    Finished { depth: Depth, version: u64, result: Result<(), Status> },
}

impl Saves {
    /// Each shard starts at its own point in the periods, so that the writes of all are spread out.
    pub(crate) fn new(checkpointed: u64, stored: u64, write_behind: Duration) -> Self {
        let phase = f64::from(cellmesh_mesh::random_id() as u32) / f64::from(u32::MAX);
        let [check_at, store_at] =
            [CHECKPOINT_PERIOD, write_behind].map(|period| Instant::now() + period.mul_f64(phase));
        Self { changed: stored, checkpointed, stored, check_at, store_at, in_flight: None }
    }

    pub(crate) fn is_in_flight(&self) -> bool {
        self.in_flight.is_some()
    }

    pub(crate) async fn next(&mut self) -> Event {
        if let Some(save) = &mut self.in_flight {
            let event = save.await.unwrap_or(Event::Due);
            self.in_flight = None;
            return event;
        }
        if self.changed <= self.stored {
            std::future::pending::<()>().await;
        }
        time::sleep_until(self.check_at).await;
        Event::Due
    }
}

impl Runner {
    /// Breaks if SQL says that the shard is no longer this pod's.
    pub(crate) fn on_save(&mut self, event: Event) -> ControlFlow<()> {
        let saves = &mut self.saves;
        match event {
            Event::Due => self.start_save(),
            Event::Finished { result: Err(status), .. } if status.code() == Code::FailedPrecondition => {
                return ControlFlow::Break(());
            }
            Event::Finished { result: Err(status), .. } => {
                self.report_failure(&status);
            }
            Event::Finished { depth, version, result: Ok(()) } => {
                saves.checkpointed = version;
                if depth == Depth::Store {
                    saves.stored = version;
                }
            }
        }
        ControlFlow::Continue(())
    }

    /// A store that is away fails the saves of every shard, so the pod logs only one now and then.
    fn report_failure(&self, status: &Status) {
        let host = &self.seat.host;
        host.metrics.save_failures.inc();
        let mut logged_at = lock(&host.save_failure_logged_at);
        if logged_at.is_none_or(|at| at.elapsed() >= FAILURE_LOG_PERIOD) {
            *logged_at = Some(Instant::now());
            tracing::warn!(shard = self.seat.name(), "a save has failed; trying again: {}", status.message());
        }
    }

    fn start_save(&mut self) {
        let (now, host) = (Instant::now(), self.seat.host.clone());
        self.saves.check_at = now + CHECKPOINT_PERIOD;
        let depth = if now >= self.saves.store_at {
            self.saves.store_at = now + host.config.write_behind;
            Depth::Store
        } else if host.world.checkpoints && self.saves.changed > self.saves.checkpointed {
            Depth::Checkpoint
        } else {
            return;
        };
        let (request, version) = (self.save_request(depth), self.saves.changed);
        let save = async move { Event::Finished { depth, version, result: host.storage.save(request).await } };
        self.saves.in_flight = Some(AbortOnDropHandle::new(self.seat.host.io.spawn(save)));
    }

    fn save_request(&self, depth: Depth) -> SaveRequest {
        let since = if depth == Depth::Checkpoint { self.saves.checkpointed } else { self.saves.stored };
        let (fence, generation) = (Some(self.fence()), self.generation);
        SaveRequest { fence, generation, depth: depth.into(), records: self.machine.changes(since) }
    }

    /// Stops the shard, saves it to SQL and gives it up. The pod decides how long to go on trying.
    pub(crate) async fn release(mut self) {
        self.step(None, None);
        let (request, host) = (self.save_request(Depth::Release), self.seat.host.clone());
        loop {
            let (storage, request) = (host.storage.clone(), request.clone());
            match host.io.spawn(async move { storage.save(request).await }).await {
                Ok(Err(status)) if status.code() != Code::FailedPrecondition => {
                    self.report_failure(&status);
                }
                _ => return,
            }
            time::sleep(RELEASE_RETRY_DELAY).await;
        }
    }
}
