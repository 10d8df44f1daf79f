//! Moving a shard to another pod.
//!
//! A large shard is first copied to the target while it goes on running, so that the snapshot below
//! need hold only what has changed since. A failure at that stage ends the move, and changes nothing.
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

use cellmesh_mesh::{Channel, Storage, Swapped, chunks, telemetry::Trace};
use cellmesh_proto::{
    MemberId,
    mesh::{Snapshot, host_client::HostClient},
};
use prost::Message;
use tokio::time;
use tonic::{Code, Status};

const DEADLINE_BASE: Duration = Duration::from_secs(3);
const DEADLINE_PER_MIB: Duration = Duration::from_millis(250);

/// Where a shard is after an attempt to move it.
pub(crate) enum Moved {
    Arrived {
        epoch: u64,
    },
    Stayed {
        epoch: u64,
        cause: Status,
    },
    /// A recovery came first. Its epoch and pod are here, if they are known.
    Lost {
        winner: Option<(u64, MemberId)>,
        cause: Status,
    },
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

/// The source's side of a move: sends the snapshot, and finds out who owns the shard.
pub(crate) async fn send_and_settle(
    storage: Storage,
    target: MemberId,
    channel: Channel,
    snapshot: Snapshot,
    trace: Trace,
) -> Moved {
    let from = snapshot.from.unwrap_or_default();
    let cause = match send(channel, snapshot, &trace).await {
        Sent::Taken => {
            return Moved::Arrived {
                epoch: from.epoch + 1,
            };
        }
        Sent::Refused(cause) => {
            return Moved::Stayed {
                epoch: from.epoch,
                cause,
            };
        }
        Sent::Unknown(cause) => cause,
    };
    match storage.swap(from, &trace).await {
        Swapped::Won { epoch } => {
            assert_eq!(epoch, from.epoch + 1, "a swap raises the epoch by one");
            Moved::Stayed { epoch, cause }
        }
        Swapped::Lost { epoch, owner } if owner == Some(target) => Moved::Arrived { epoch },
        Swapped::Lost { epoch, owner } => Moved::Lost {
            winner: owner.map(|owner| (epoch, owner)),
            cause,
        },
    }
}

fn deadline_for(snapshot: &[u8]) -> Duration {
    DEADLINE_BASE + DEADLINE_PER_MIB * (snapshot.len() >> 20) as u32
}

/// Has the target open a snapshot, and keep it for a later one to build on.
pub(crate) async fn send_ahead(
    channel: Channel,
    snapshot: Snapshot,
    trace: Trace,
) -> Result<(), Status> {
    let bytes = snapshot.encode_to_vec();
    drop(snapshot);
    let deadline = deadline_for(&bytes);
    let chunks = futures_util::stream::iter(chunks::split(bytes.into()));
    let mut client = HostClient::new(channel);
    match time::timeout(deadline, client.prepare(trace.request(chunks))).await {
        Ok(answer) => answer.map(drop),
        Err(_) => Err(Status::deadline_exceeded(format!(
            "no answer within {deadline:?}"
        ))),
    }
}

async fn send(channel: Channel, snapshot: Snapshot, trace: &Trace) -> Sent {
    let bytes = snapshot.encode_to_vec();
    drop(snapshot);
    let deadline = deadline_for(&bytes);

    // Set by whichever comes first: the stream releasing the last chunk, or the source giving up.
    // If the source is first, the last chunk is withheld, so the target cannot swap.
    let decided = Arc::new(AtomicBool::new(false));
    let gate = Arc::clone(&decided);
    let chunks = chunks::split(bytes.into())
        .take_while(move |chunk| !chunk.last || !gate.swap(true, Ordering::SeqCst));

    let mut client = HostClient::new(channel);
    let receiving = client.receive(trace.request(futures_util::stream::iter(chunks)));
    let failure = match time::timeout(deadline, receiving).await {
        Ok(Ok(_)) => return Sent::Taken,
        Ok(Err(status)) => status,
        Err(_) => Status::deadline_exceeded(format!("no answer within {deadline:?}")),
    };
    if failure.code() == Code::Aborted || !decided.swap(true, Ordering::SeqCst) {
        Sent::Refused(failure)
    } else {
        Sent::Unknown(failure)
    }
}
