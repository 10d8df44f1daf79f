//! What the pod's services can ask a running shard to do between two of its steps.

use bytes::Bytes;
use cellmesh_mesh::{Channel, telemetry::Trace};
use cellmesh_proto::{MemberId, mesh::MoveResponse, shard::Inspection};
use tokio::sync::oneshot;
use tonic::Status;

pub(crate) enum Order {
    Move(Move),
    /// Asks for a snapshot.
    Peek(oneshot::Sender<Bytes>),
    Inspect(Inspection, oneshot::Sender<Bytes>),
}

/// An order to move a shard to the pod `target`.
pub(crate) struct Move {
    pub(crate) target: MemberId,
    /// Whether balancing should leave the shard on the target for a while.
    pub(crate) pin: bool,
    pub(crate) channel: Channel,
    pub(crate) trace: Trace,
    pub(crate) outcome: oneshot::Sender<Result<MoveResponse, Status>>,
}
