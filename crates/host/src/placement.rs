//! The elected member's loop: look at the rows and the registry, plan, and ask the pods to act.
//!
//! Nothing here is needed for safety. Two leaders at once only waste a move, for SQL decides.

use std::{collections::HashMap, time::Duration};

use cellmesh_mesh::View;
use cellmesh_proto::{
    MemberId, ShardId,
    mesh::{AdoptRequest, MoveRequest, host_client::HostClient},
    persistence::{Fence, Shard},
};
use futures_util::{StreamExt, future::join_all, stream};
use tokio::time;
use tonic::{Code, Status};

use crate::{
    Host,
    plan::{Pod, Step, plan},
};

const PERIOD: Duration = Duration::from_millis(250);
const DELAY_AFTER_FAILURE: Duration = Duration::from_secs(1);
const STEP_DEADLINE: Duration = Duration::from_secs(60);
const STEPS_AT_ONCE: usize = 4;

pub(crate) async fn lead(host: &Host) {
    loop {
        let failed = round(host).await.inspect_err(|status| tracing::warn!("placement: {}", status.message())).is_err();
        time::sleep(if failed { DELAY_AFTER_FAILURE } else { PERIOD }).await;
    }
}

async fn round(host: &Host) -> Result<(), Status> {
    let leads = |view: &View| view.outage().is_none() && view.leader(host.node.service()) == Some(host.node.id());
    let view = host.node.view();
    if !leads(&view) || plan(pods(host, &view), &unannounced(host, &view)).is_empty() {
        return Ok(());
    }
    let silent = silent_pods(host, &view).await;
    // Reading the rows first also shows that SQL is there: no shard is stopped for a swap that must wait.
    let rows: HashMap<_, _> = host.storage.list_shards().await?.into_iter().map(|row| (ShardId(row.id), row)).collect();
    let view = host.node.view();
    if !leads(&view) {
        return Ok(());
    }
    let (mut steps, mut orphans) = (Vec::new(), Vec::new());
    for shard in unannounced(host, &view) {
        match rows.get(&shard).and_then(|row| row.owner).map(MemberId) {
            // Its announcement is late, or it has lost the shard. Only the owner knows which.
            Some(owner) if view.member(owner).is_some() => steps.push(Step::Adopt { shard, to: owner }),
            Some(_) if !view.is_complete() => {}
            _ => orphans.push(shard),
        }
    }
    steps.extend(plan(pods(host, &view).into_iter().filter(|pod| !silent.contains(&pod.id)).collect(), &orphans));
    steps.retain(|step| !matches!(step, Step::Adopt { to, .. } if silent.contains(to)));

    let results = stream::iter(steps).map(|step| take(host, &rows, step)).buffer_unordered(STEPS_AT_ONCE);
    results.collect::<Vec<_>>().await.into_iter().collect()
}

/// Pods that hold a lease and do not answer. They keep their shards, but a plan that counted on them would never end.
async fn silent_pods(host: &Host, view: &View) -> Vec<MemberId> {
    let probes = view.members(host.node.service()).map(|member| async move {
        let failure = host.node.probe(member).await.err();
        failure.inspect(|status| tracing::warn!("placement: {}", status.message())).map(|_| MemberId(member.id))
    });
    join_all(probes).await.into_iter().flatten().collect()
}

fn pods(host: &Host, view: &View) -> Vec<Pod> {
    let pods = view.members(host.node.service()).map(|member| {
        let held = view.holdings().filter(|(owner, _)| owner.id == member.id);
        let shards = held.map(|(_, holding)| (ShardId(holding.shard), holding.load)).collect();
        Pod { id: MemberId(member.id), draining: member.draining, shards }
    });
    pods.collect()
}

fn unannounced(host: &Host, view: &View) -> Vec<ShardId> {
    let mut missing = host.names.keys().copied().collect::<std::collections::BTreeSet<_>>();
    for (_, holding) in view.holdings() {
        missing.remove(&ShardId(holding.shard));
    }
    missing.into_iter().collect()
}

async fn take(host: &Host, rows: &HashMap<ShardId, Shard>, step: Step) -> Result<(), Status> {
    let view = host.node.view();
    let member = |id| view.member(id).ok_or_else(|| Status::unavailable(format!("the member {id} has gone")));
    let (Step::Adopt { shard, to } | Step::Move { shard, to, .. }) = step;
    let (name, target) = (host.names.get(&shard).map_or_else(|| shard.to_string(), String::clone), member(to)?);
    let doing = if matches!(step, Step::Move { .. }) { "move shard" } else { "recover shard" };
    let mut span = host.node.tracer().always(doing).with("shard", || name.clone()).with("to", || target.name.clone());
    let trace = span.trace();
    let call = async {
        match step {
            Step::Adopt { .. } => {
                let from = Some(Fence { shard: shard.0, epoch: rows.get(&shard).map_or(0, |row| row.epoch) });
                HostClient::new(host.node.channel(target)?).adopt(trace.request(AdoptRequest { from })).await.map(drop)
            }
            Step::Move { from, .. } => {
                let request = trace.request(MoveRequest { shard: shard.0, target: to.0 });
                HostClient::new(host.node.channel(member(from)?)?).r#move(request).await.map(drop)
            }
        }
    };
    let result =
        time::timeout(STEP_DEADLINE, call).await.unwrap_or_else(|_| Err(Status::deadline_exceeded("no answer")));
    let Err(status) = result else { return Ok(()) };
    span.fail(status.message());
    match status.code() {
        // The view was behind, and the shard has moved on by itself.
        Code::NotFound | Code::FailedPrecondition => Ok(()),
        code => Err(Status::new(code, format!("cannot {doing} {name} to {}: {}", target.name, status.message()))),
    }
}
