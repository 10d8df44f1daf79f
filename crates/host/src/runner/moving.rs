//! The source's side of a [move](crate::moves), between the steps of its shard.

use std::{ops::ControlFlow, sync::Arc, time::Duration};

use cellmesh_proto::mesh::{MoveResponse, Snapshot};
use tokio::time::Instant;
use tokio_util::task::AbortOnDropHandle;
use tonic::Status;

use super::Runner;
use crate::{
    moves::{self, Moved},
    orders::Move,
};

/// A shard that changes as fast as it is copied moves after this many copies all the same.
const COPIES_MAX: u32 = 3;

/// A move that has been ordered, and has not reached its swap.
pub(super) struct Moving {
    order: Move,
    /// How many snapshots the target has been sent ahead.
    copies: u32,
    /// The version of the last of those.
    copied_version: Option<u64>,
    /// The size of the first.
    whole_bytes: u64,
    longest_pause: Duration,
}

/// A move whose target is opening a copy.
pub(super) struct Copying {
    moving: Moving,
    task: AbortOnDropHandle<Result<(), Status>>,
}

impl Moving {
    pub(super) fn new(order: Move) -> Self {
        Self {
            order,
            copies: 0,
            copied_version: None,
            whole_bytes: 0,
            longest_pause: Duration::ZERO,
        }
    }
}

/// Waits until the target has its copy, or has failed to. Cancelling this loses nothing.
pub(super) async fn until_copied(
    slot: &mut Option<Copying>,
) -> Option<(Moving, Result<(), Status>)> {
    let result = (&mut slot.as_mut()?.task).await;
    let result = result.unwrap_or_else(|panic| Err(Status::internal(panic.to_string())));
    Some((slot.take()?.moving, result))
}

impl Runner {
    /// Breaks if the shard is no longer this pod's.
    pub(super) async fn on_copied(
        &mut self,
        moving: Moving,
        result: Result<(), Status>,
    ) -> ControlFlow<()> {
        let Err(cause) = result else {
            return self.go_on_moving(moving).await;
        };
        self.slot.host.metrics.count_move(false);
        let _ = moving.order.outcome.send(Err(cause));
        ControlFlow::Continue(())
    }

    /// Takes a snapshot. A large one is sent ahead while the shard goes on, and with a small one the
    /// shard moves. Breaks if the shard is no longer this pod's.
    pub(super) async fn go_on_moving(&mut self, mut moving: Moving) -> ControlFlow<()> {
        // Do not pause the shard for a caller that has stopped waiting.
        if moving.order.outcome.is_closed() {
            return ControlFlow::Continue(());
        }

        let paused_at = Instant::now();
        let host = Arc::clone(&self.slot.host);
        let snapshot = self.snapshot(&moving, paused_at);
        let bytes = snapshot.records.len() as u64;
        if moving.copies == 0 {
            moving.whole_bytes = bytes;
        }

        let is_small =
            bytes <= host.config.paused_move_bytes_max || bytes <= moving.whole_bytes / 3;
        if is_small || moving.copies == COPIES_MAX {
            return self.finish_move(moving, snapshot, paused_at).await;
        }

        moving.copies += 1;
        moving.copied_version = Some(snapshot.version);
        moving.longest_pause = moving.longest_pause.max(paused_at.elapsed());
        let Move { channel, trace, .. } = &moving.order;
        let task = host
            .io
            .spawn(moves::send_ahead(channel.clone(), snapshot, trace.clone()));
        self.copying = Some(Copying {
            moving,
            task: AbortOnDropHandle::new(task),
        });
        ControlFlow::Continue(())
    }

    fn snapshot(&self, moving: &Moving, now: Instant) -> Snapshot {
        let span = self
            .slot
            .host
            .node
            .tracer()
            .child(&moving.order.trace, "snapshot");
        let records = match moving.copied_version {
            Some(version) => self.machine.delta(version),
            None => self.machine.snapshot(),
        };
        drop(span.with("cellmesh.snapshot.size", || records.len() as i64));
        Snapshot {
            from: Some(self.fence()),
            generation: self.generation,
            version: self.version,
            builds_on: moving.copied_version,
            records,
            load: self.slot.load(),
            name: self.slot.name.clone(),
            pinned: moving.order.pin,
            ..self.saves.for_move(now)
        }
    }

    async fn finish_move(
        &mut self,
        moving: Moving,
        snapshot: Snapshot,
        paused_at: Instant,
    ) -> ControlFlow<()> {
        let Move {
            target,
            channel,
            trace,
            outcome,
            ..
        } = moving.order;
        let host = Arc::clone(&self.slot.host);
        let trace_id = trace.id();
        let sending =
            moves::send_and_settle(host.storage.clone(), target, channel, snapshot, trace);
        let moved = host
            .io
            .spawn(sending)
            .await
            .unwrap_or_else(|panic| Moved::Lost {
                winner: None,
                cause: Status::internal(panic.to_string()),
            });

        let pause = moving.longest_pause.max(paused_at.elapsed());
        host.metrics.pause_seconds.observe(pause.as_secs_f64());
        host.metrics
            .count_move(matches!(moved, Moved::Arrived { .. }));

        match moved {
            Moved::Arrived { epoch } => {
                let pause_ms = pause.as_secs_f64() * 1e3;
                let snapshot_bytes = moving.whole_bytes;
                tracing::info!(shard = self.slot.name, to = %target, pause_ms, snapshot_bytes, trace_id, "moved");
                host.transport.hint(self.slot.shard, epoch, target);
                if let Some(batch) = self.batch.take() {
                    host.transport.send(batch);
                }
                let _ = outcome.send(Ok(MoveResponse {
                    pause_micros: pause.as_micros() as u64,
                    snapshot_bytes,
                    entities: self.entities,
                }));
                ControlFlow::Break(())
            }
            Moved::Stayed { epoch, cause } => {
                self.enter_epoch(epoch, 0);
                let _ = outcome.send(Err(cause));
                ControlFlow::Continue(())
            }
            Moved::Lost { winner, cause } => {
                if let Some((epoch, owner)) = winner {
                    host.transport.hint(self.slot.shard, epoch, owner);
                }
                let _ = outcome.send(Err(cause));
                ControlFlow::Break(())
            }
        }
    }
}
