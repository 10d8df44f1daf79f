//! The `Host` gRPC service, through which shards are adopted, moved and received.

use std::{sync::Arc, time::Duration};

use cellmesh_mesh::{Swapped, chunks, telemetry::Trace};
use cellmesh_proto::{
    MemberId, ShardId,
    mesh::{
        AdoptRequest, AdoptResponse, MoveRequest, MoveResponse, ReceiveResponse, Snapshot,
        host_server,
    },
    persistence::{Chunk, Fence},
    shard::Records,
};
use prost::Message;
use tokio::time;
use tonic::{Request, Response, Status, Streaming};

use crate::{
    Host,
    copies::Opened,
    orders::{Move, Order},
    runner::Runner,
    saves::Saves,
    table::NoSlot,
};

/// How long a shard that cannot be restored is left alone before it is tried again.
const PARKING_TIME: Duration = Duration::from_secs(30);

pub(crate) struct Service(pub(crate) Arc<Host>);

/// Finishes `work` even if the caller hangs up, because a change of owner must not stop halfway.
async fn detached<T: Send + 'static>(
    work: impl Future<Output = Result<T, Status>> + Send + 'static,
) -> Result<T, Status> {
    tokio::spawn(work)
        .await
        .map_err(|panic| Status::internal(panic.to_string()))?
}

#[tonic::async_trait]
impl host_server::Host for Service {
    async fn adopt(
        &self,
        request: Request<AdoptRequest>,
    ) -> Result<Response<AdoptResponse>, Status> {
        let trace = Trace::of(&request);
        let AdoptRequest { from, name } = request.into_inner();
        detached(adopt(
            Arc::clone(&self.0),
            from.unwrap_or_default(),
            name,
            trace,
        ))
        .await?;
        Ok(Response::new(AdoptResponse {}))
    }

    async fn r#move(
        &self,
        request: Request<MoveRequest>,
    ) -> Result<Response<MoveResponse>, Status> {
        let trace = Trace::of(&request);
        let MoveRequest { shard, target, pin } = request.into_inner();
        let view = self.0.node.view();
        let target = MemberId(target);
        let member = view
            .member(target)
            .ok_or_else(|| Status::not_found(format!("there is no member {target}")))?;
        // Probe first, so that the shard is not paused for a dead target, or while connecting.
        let channel = self.0.node.probe(member).await?;

        let order = |outcome| {
            Order::Move(Move {
                target,
                pin,
                channel,
                trace,
                outcome,
            })
        };
        self.0
            .table
            .order(ShardId(shard), order)
            .await?
            .map(Response::new)
    }

    async fn prepare(
        &self,
        request: Request<Streaming<Chunk>>,
    ) -> Result<Response<ReceiveResponse>, Status> {
        let trace = Trace::of(&request);
        let snapshot = chunks::join(request.into_inner()).await?;
        let opened = restore(&self.0, &snapshot, &trace).await?;
        self.0.keep_copy(&snapshot, opened);
        Ok(Response::new(ReceiveResponse {}))
    }

    async fn receive(
        &self,
        request: Request<Streaming<Chunk>>,
    ) -> Result<Response<ReceiveResponse>, Status> {
        let trace = Trace::of(&request);
        let snapshot = chunks::join(request.into_inner())
            .await
            .map_err(|status| Status::aborted(status.message()))?;
        detached(take_over(Arc::clone(&self.0), snapshot, trace)).await?;
        Ok(Response::new(ReceiveResponse {}))
    }
}

/// Recovers a shard from storage and runs it. Does nothing if this pod has the shard already.
async fn adopt(host: Arc<Host>, from: Fence, name: String, trace: Trace) -> Result<(), Status> {
    let slot = match host.take_slot(ShardId(from.shard), name) {
        Ok(slot) => slot,
        Err(NoSlot::Taken) => return Ok(()),
        Err(why) => return Err(Status::aborted(why.to_string())),
    };

    let recovered = host.storage.recover(from, &slot.name, &trace).await?;
    let row = recovered.shard.unwrap_or_default();
    let version = Records::decode(recovered.records.clone()).map_or(0, |records| records.version);
    let saves = Saves::new(&host, slot.shard, version);

    match host
        .open(slot.shard, row.generation, recovered.records)
        .await
    {
        Ok(opened) => {
            let runner = Runner::new(slot, row.generation, opened, saves);
            tracing::debug!(
                shard = runner.name(),
                row.generation,
                trace_id = trace.id(),
                "recovered"
            );
            host.metrics.recoveries.inc();
            runner.start(row.epoch, 0);
            Ok(())
        }
        Err(reason) => {
            let message = format!(
                "{} is parked with its data, for it cannot be restored: {reason}",
                slot.name
            );
            // Holding the slot parks the shard: until it is dropped, adopting again does nothing.
            tokio::spawn(async move {
                host.node.unless_stopped(time::sleep(PARKING_TIME)).await;
                drop(slot);
            });
            Err(Status::data_loss(message))
        }
    }
}

/// The target's side of a [move](crate::moves). The status `ABORTED` promises that no swap was tried.
async fn take_over(host: Arc<Host>, snapshot: Snapshot, trace: Trace) -> Result<(), Status> {
    let from = snapshot.from.unwrap_or_default();
    let slot = host
        .take_slot(ShardId(from.shard), snapshot.name.clone())
        .map_err(|why| Status::aborted(why.to_string()))?;
    if snapshot.pinned {
        slot.pin();
    }

    let saves = Saves::after_move(&host, slot.shard, &snapshot);
    let opened = restore(&host, &snapshot, &trace).await?;
    let runner = Runner::new(slot, snapshot.generation, opened, saves);

    let Swapped::Won { epoch } = host.storage.swap(from, &trace).await else {
        return Err(Status::failed_precondition("another swap came first"));
    };
    runner.start(epoch, snapshot.load);
    Ok(())
}

async fn restore(host: &Host, snapshot: &Snapshot, trace: &Trace) -> Result<Opened, Status> {
    let _span = host.node.tracer().child(trace, "restore");
    let opened = host.open_snapshot(snapshot).await;
    opened.map_err(|reason| Status::aborted(format!("the snapshot cannot be restored: {reason}")))
}
