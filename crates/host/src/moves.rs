//! Moving a shard to another pod.
//!
//! The source pauses the shard between two steps and streams a snapshot. The target restores the
//! snapshot, swaps the shard's row in SQL to the next epoch, and runs the shard. What the source
//! does next depends on what it learns:
//!
//! | `Sent`    | The target's swap        | The source                                          |
//! |-----------|--------------------------|-----------------------------------------------------|
//! | `Taken`   | Succeeded                | Drops its copy and forwards the waiting mail        |
//! | `Refused` | Will never be tried      | Resumes in the same epoch                           |
//! | `Unknown` | May have landed, or will | Tries the same swap itself, and resumes if it wins  |
//!
//! Invariants:
//!
//! - The swap is the only commit point, and only one swap from a given epoch succeeds.
//! - Neither copy of the shard steps between the snapshot and the outcome of the swap.
//! - The target tries no swap without the snapshot's last chunk, nor if it answers `ABORTED`.

use std::{
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    time::Duration,
};

use cellmesh_mesh::{Channel, chunks, telemetry::Trace};
use cellmesh_proto::{
    MemberId, ShardId,
    mesh::{MoveResponse, Snapshot, host_client::HostClient},
};
use prost::Message;
use tokio::{
    sync::oneshot,
    time::{self, Instant},
};
use tonic::{Code, Status};

use crate::{Host, runner::Runner, saves::Saves};

const DEADLINE_BASE: Duration = Duration::from_secs(3);
const DEADLINE_PER_MIB: Duration = Duration::from_millis(250);

/// An order to move a shard to the pod `target`.
pub(crate) struct Move {
    pub(crate) target: MemberId,
    /// Whether balancing should leave the shard on the target for a while.
    pub(crate) pin: bool,
    pub(crate) channel: Channel,
    pub(crate) trace: Trace,
    pub(crate) outcome: oneshot::Sender<Result<MoveResponse, Status>>,
}

#[derive(PartialEq, Eq)]
pub(crate) enum Moved {
    Away,
    StillHere,
}

/// What the source knows after sending a snapshot.
enum Sent {
    /// The target has swapped the row and runs the shard.
    Taken,
    /// The target has not swapped, and never will.
    Refused(Status),
    /// The target may have swapped, or may yet.
    Unknown(Status),
}

impl Runner {
    /// The source's side of a move. The shard is paused until this returns.
    pub(crate) async fn move_away(
        &mut self,
        Move {
            target,
            pin,
            channel,
            trace,
            outcome,
        }: Move,
    ) -> Moved {
        // Do not pause the shard for a caller that has stopped waiting.
        if outcome.is_closed() {
            return Moved::StillHere;
        }

        let paused_at = Instant::now();
        let host = self.slot.host.clone();
        let from = self.fence();
        let span = host.node.tracer().child(&trace, "snapshot");
        let snapshot = Snapshot {
            from: Some(from),
            generation: self.generation,
            checkpointed_version: self.saves.schedule.cache.saved,
            stored_version: self.saves.schedule.sql.saved,
            records: self.machine.snapshot(),
            load: self.slot.load(),
            name: self.slot.name.clone(),
            pinned: pin,
            checkpoint_in_micros: self.saves.schedule.cache.due_in(paused_at).as_micros() as u64,
            store_in_micros: self.saves.schedule.sql.due_in(paused_at).as_micros() as u64,
        };
        let snapshot_bytes = snapshot.records.len() as u64;
        drop(span.with("bytes", || snapshot_bytes.cast_signed()));

        let storage = host.storage.clone();
        let trace_id = trace.id();
        // The owner is `Ok(epoch)` if the shard stays here, and otherwise `Err` with the new epoch
        // and pod, if known.
        let settle = async move {
            match send(channel, snapshot, &trace).await {
                Sent::Taken => (Err(Some((from.epoch + 1, target))), None),
                Sent::Refused(status) => (Ok(from.epoch), Some(status)),
                Sent::Unknown(status) => (storage.swap(from, &trace).await, Some(status)),
            }
        };
        let (owner, failure) = host.io.spawn(settle).await.unwrap_or((Err(None), None));

        let pause = paused_at.elapsed();
        let arrived = owner.is_err_and(|winner| winner.is_some_and(|(_, winner)| winner == target));
        host.metrics.pause_seconds.observe(pause.as_secs_f64());
        host.metrics
            .moves
            .get_or_create(&[("outcome", if arrived { "moved" } else { "failed" })])
            .inc();
        let _ = outcome.send(if arrived {
            let pause_ms = pause.as_secs_f64() * 1e3;
            tracing::info!(shard = self.slot.name, to = %target, pause_ms, snapshot_bytes, trace_id, "moved");
            Ok(MoveResponse { pause_micros: pause.as_micros() as u64, snapshot_bytes, entities: self.entities })
        } else {
            Err(failure.unwrap_or_else(|| Status::aborted("the shard has another owner")))
        });

        match owner {
            Ok(epoch) => {
                self.enter_epoch(epoch, 0);
                Moved::StillHere
            }
            Err(winner) => {
                if let Some((epoch, owner)) = winner {
                    host.transport.hint(self.slot.shard, epoch, owner);
                }
                Moved::Away
            }
        }
    }
}

async fn send(channel: Channel, snapshot: Snapshot, trace: &Trace) -> Sent {
    let bytes = snapshot.encode_to_vec();
    drop(snapshot);
    let deadline = DEADLINE_BASE + DEADLINE_PER_MIB * (bytes.len() >> 20) as u32;

    // Set by whichever comes first: the stream releasing the last chunk, or the source giving up.
    // If the source is first, the last chunk is withheld, so the target cannot swap.
    let decided = Arc::new(AtomicBool::new(false));
    let gate = Arc::clone(&decided);
    let chunks = chunks::split(bytes.into())
        .take_while(move |chunk| !chunk.last || !gate.swap(true, Ordering::SeqCst));

    let mut client = HostClient::new(channel);
    let answer = time::timeout(
        deadline,
        client.receive(trace.request(futures_util::stream::iter(chunks))),
    )
    .await;
    match answer.unwrap_or_else(|_| {
        Err(Status::deadline_exceeded(format!(
            "no answer within {deadline:?}"
        )))
    }) {
        Ok(_) => Sent::Taken,
        Err(status) if status.code() == Code::Aborted || !decided.swap(true, Ordering::SeqCst) => {
            Sent::Refused(status)
        }
        Err(status) => Sent::Unknown(status),
    }
}

impl Host {
    /// The target's side of a move. The status `ABORTED` promises that no swap was tried.
    pub(crate) async fn take_over(
        self: Arc<Self>,
        snapshot: Snapshot,
        trace: Trace,
    ) -> Result<(), Status> {
        let from = snapshot.from.unwrap_or_default();
        let slot = self
            .take_slot(ShardId(from.shard), snapshot.name)
            .map_err(|why| Status::aborted(why.to_string()))?;
        if snapshot.pinned {
            slot.pin();
        }

        let span = self.node.tracer().child(&trace, "restore");
        let mut saves = Saves::new(&self, slot.shard, 0);
        let now = Instant::now();
        saves.schedule.cache.carry_on(
            snapshot.checkpointed_version,
            Duration::from_micros(snapshot.checkpoint_in_micros),
            now,
        );
        saves.schedule.sql.carry_on(
            snapshot.stored_version,
            Duration::from_micros(snapshot.store_in_micros),
            now,
        );

        let opened = Runner::open(slot, snapshot.generation, snapshot.records, saves).await;
        let runner = opened.map_err(|(_, reason)| {
            Status::aborted(format!("the snapshot cannot be restored: {reason}"))
        })?;
        drop(span);

        let swapped = self.storage.swap(from, &trace).await;
        runner.start(
            swapped.map_err(|_| Status::failed_precondition("another swap came first"))?,
            snapshot.load,
        );
        Ok(())
    }
}
