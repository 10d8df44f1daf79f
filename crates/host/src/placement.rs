//! The placement loop. Every pod runs it, but only the elected leader of each service acts.
//!
//! Each round reads the registry and the shards' rows, makes a plan, and asks the pods to carry the
//! plan out. A shard that should run, but that no pod announces, is treated by its row:
//!
//! | The row's owner                             | Action                                       |
//! |---------------------------------------------|----------------------------------------------|
//! | Is in the registry                          | Ask the owner to adopt the shard again       |
//! | Is missing, but the view is incomplete      | Wait                                         |
//! | Has just lost its lease, but still answers  | Wait for the owner to rejoin                 |
//! | Is gone, or there is none                   | Have the least loaded pod recover the shard  |
//!
//! Safety does not depend on this module. SQL decides who owns a shard, so two leaders at once only
//! waste a move.

use std::{
    collections::{BTreeMap, HashMap},
    time::Duration,
};

use cellmesh_mesh::{View, telemetry::Trace};
use cellmesh_proto::{
    MemberId, ShardId,
    mesh::{AdoptRequest, Holding, MoveRequest, Service, host_client::HostClient},
    persistence::{Fence, Shard},
    shard::Opening,
};
use futures_util::{StreamExt, future::join_all, stream};
use tokio::time::{self, Instant};
use tonic::{Code, Status};

use crate::{
    Host,
    plan::{Pod, Step, plan},
};

const PERIOD: Duration = Duration::from_millis(250);
const DELAY_AFTER_FAILURE: Duration = Duration::from_secs(1);
const STEP_DEADLINE: Duration = Duration::from_secs(60);
const MOVES_AT_ONCE: usize = 4;
/// More than moves, since a recovery pauses nothing that runs.
const RECOVERIES_AT_ONCE: usize = 16;
/// How often the leader reads the shards' rows, to find spaces whose opener could not start them.
const LISTING_PERIOD: Duration = Duration::from_secs(2);
/// How long a pod whose lease has expired has to answer a probe. If the pod is dead, this delays
/// the recovery of its shards.
const LAST_CALL_DEADLINE: Duration = Duration::from_millis(300);
const START_DEADLINE: Duration = Duration::from_secs(2);

/// The shards that should be running.
struct WantedShards {
    names: BTreeMap<ShardId, String>,
    /// When to read the rows again.
    due_at: Instant,
}

impl WantedShards {
    fn take(&mut self, host: &Host, rows: &[Shard]) {
        let cells = rows
            .iter()
            .filter(|row| host.role.runs_listed_cells() && ShardId(row.id).is_cell());
        self.names = cells
            .map(|row| (ShardId(row.id), row.name.clone()))
            .chain(host.permanent_shards())
            .collect();
    }

    fn unannounced(&self, view: &View) -> Vec<ShardId> {
        self.names
            .keys()
            .copied()
            .filter(|shard| !view.is_announced(*shard))
            .collect()
    }
}

pub(crate) async fn lead(host: &Host) {
    let mut wanted = WantedShards {
        names: host.permanent_shards(),
        due_at: Instant::now(),
    };
    loop {
        // Abandon the round when a member leaves: the round may hang on the dead pod, whose shards
        // need recovering now. Adoptions and moves that have begun still finish.
        let members = Vec::from_iter(
            host.node
                .view()
                .members(host.node.service())
                .map(|member| MemberId(member.id)),
        );
        let round_and_rest = async {
            let mut rest = PERIOD;
            if let Err(status) = round(host, &mut wanted).await {
                tracing::warn!("placement: {}", status.message());
                rest = DELAY_AFTER_FAILURE;
            }
            time::sleep(rest).await;
        };
        tokio::select! {
            biased;
            () = host.node.until(|view| members.iter().any(|id| view.member(*id).is_none())) => {}
            () = round_and_rest => {}
        }
    }
}

/// Starts a cell that has just been opened. Prefers a pod with the newest version, then with the
/// fewest cells of the same space, then with the least load. If the start fails, the leader finds
/// the cell's row and starts it.
pub(crate) async fn start_new(
    host: &Host,
    Opening {
        shard,
        name,
        first_cell,
        ..
    }: Opening,
    trace: &Trace,
) {
    let view = host.node.view();
    let shard = ShardId(shard);

    let is_kin = |holding: &Holding| {
        Some(holding.area.map_or(holding.shard, |area| area.first_cell)) == first_cell
    };
    let kin = |pod: &Pod| {
        view.holdings()
            .filter(|(owner, holding)| owner.id == pod.id.0 && is_kin(holding))
            .count()
    };
    let staying = pods(Service::GameCell, &view)
        .into_iter()
        .filter(|pod| !pod.draining);
    let Some(to) = staying
        .min_by_key(|pod| (pod.is_outdated, kin(pod), pod.weight()))
        .map(|pod| pod.id)
    else {
        return;
    };
    let Some(Ok(channel)) = view.member(to).map(|member| host.node.channel(member)) else {
        return;
    };

    let request = trace.request(AdoptRequest {
        from: Some(Fence {
            shard: shard.0,
            epoch: 0,
        }),
        name,
    });
    if let Ok(Ok(_)) = time::timeout(START_DEADLINE, HostClient::new(channel).adopt(request)).await
    {
        host.transport.hint(shard, 1, to);
    }
}

async fn round(host: &Host, wanted: &mut WantedShards) -> Result<(), Status> {
    let service = host.node.service();
    let leads =
        |view: &View| view.outage().is_none() && view.leader(service) == Some(host.node.id());
    if leads(&host.node.view()) && host.role.runs_listed_cells() && wanted.due_at <= Instant::now()
    {
        wanted.due_at = Instant::now() + LISTING_PERIOD;
        // A failure is ignored here. If there is work, the rows are read again below.
        if let Ok(rows) = host.storage.list_shards().await {
            wanted.take(host, &rows);
        }
    }

    // A new version of the game may have added a space.
    wanted.names.extend(host.permanent_shards());

    // Most rounds end here: the registry alone shows that there is nothing to do.
    let view = host.node.view();
    if !leads(&view) || plan(pods(service, &view), &wanted.unannounced(&view)).is_empty() {
        return Ok(());
    }

    let (silent, rejoining) = tokio::join!(silent_pods(host, &view), rejoining_pods(host, &view));
    // Reading the rows also proves that SQL is up, so no shard is paused for a swap that would have
    // to wait.
    let rows = host.storage.list_shards().await?;
    wanted.take(host, &rows);
    let rows: HashMap<_, _> = rows.into_iter().map(|row| (ShardId(row.id), row)).collect();

    // The probes took time. Start over if the leader has changed or a member has left meanwhile.
    let probed = view;
    let view = host.node.view();
    let has_lost_more = probed
        .members(service)
        .any(|member| view.member(MemberId(member.id)).is_none());
    if !leads(&view) || has_lost_more {
        return Ok(());
    }

    let mut steps = Vec::new();
    let mut orphans = Vec::new();
    for shard in wanted.unannounced(&view) {
        match rows.get(&shard).and_then(|row| row.owner).map(MemberId) {
            // Either the owner's announcement is late, or the owner has lost the shard. Only the
            // owner knows which, and adopting a shard that it has does nothing.
            Some(owner) if view.member(owner).is_some() => {
                steps.push(Step::Adopt { shard, to: owner })
            }
            Some(owner) if !view.is_complete() || rejoining.contains(&owner) => {}
            _ => orphans.push(shard),
        }
    }

    steps.extend(plan(
        pods(service, &view)
            .into_iter()
            .filter(|pod| !silent.contains(&pod.id))
            .collect(),
        &orphans,
    ));
    steps.retain(|step| !matches!(step, Step::Adopt { to, .. } if silent.contains(to)));
    // Recoveries go before moves, because their shards are not running at all.
    let (moves, recoveries): (Vec<_>, Vec<_>) = steps
        .into_iter()
        .partition(|step| matches!(step, Step::Move { .. }));
    let wanted = &*wanted;
    let mut results = Vec::new();
    for (steps, at_once) in [(recoveries, RECOVERIES_AT_ONCE), (moves, MOVES_AT_ONCE)] {
        let taking = stream::iter(steps).map(|step| take(host, wanted, &rows, step));
        results.extend(taking.buffer_unordered(at_once).collect::<Vec<_>>().await);
    }
    results.into_iter().collect()
}

/// Pods that hold a lease but do not answer. They keep their shards, but are left out of the plan,
/// which could otherwise never be completed.
async fn silent_pods(host: &Host, view: &View) -> Vec<MemberId> {
    let probes = view.members(host.node.service()).map(|member| async move {
        let failure = host.node.probe(member).await.err();
        failure
            .inspect(|status| tracing::warn!("placement: {}", status.message()))
            .map(|_| MemberId(member.id))
    });
    join_all(probes).await.into_iter().flatten().collect()
}

/// Pods that have just lost their lease but still answer. etcd can expire a lease wrongly, and the
/// pod then takes a new one at once.
async fn rejoining_pods(host: &Host, view: &View) -> Vec<MemberId> {
    let departed = view
        .just_departed()
        .filter(|member| member.service() == host.node.service());
    let probes = departed.map(|member| async move {
        let answer = time::timeout(LAST_CALL_DEADLINE, host.node.probe(member)).await;
        matches!(answer, Ok(Ok(_))).then_some(MemberId(member.id))
    });
    join_all(probes).await.into_iter().flatten().collect()
}

fn pods(service: Service, view: &View) -> Vec<Pod> {
    let newest = view
        .members(service)
        .filter(|member| !member.draining)
        .last();
    let pods = view.members(service).map(|member| {
        let held = || {
            view.holdings()
                .filter(|(owner, _)| owner.id == member.id)
                .map(|(_, holding)| holding)
        };
        let shards = held()
            .map(|holding| (ShardId(holding.shard), holding.load))
            .collect();
        let pinned = held()
            .filter(|holding| holding.pinned)
            .map(|holding| ShardId(holding.shard))
            .collect();
        let split = held()
            .filter(|holding| holding.area.is_some())
            .map(|holding| ShardId(holding.shard))
            .collect();
        let is_outdated = newest.is_some_and(|newest| newest.version != member.version);
        Pod {
            id: MemberId(member.id),
            draining: member.draining,
            is_outdated,
            shards,
            pinned,
            split,
        }
    });
    pods.collect()
}

/// Asks a pod to carry out one step of a plan.
async fn take(
    host: &Host,
    wanted: &WantedShards,
    rows: &HashMap<ShardId, Shard>,
    step: Step,
) -> Result<(), Status> {
    let view = host.node.view();
    let member = |id| {
        view.member(id)
            .ok_or_else(|| Status::unavailable(format!("the member {id} has gone")))
    };
    let (Step::Adopt { shard, to } | Step::Move { shard, to, .. }) = step;
    let name = wanted
        .names
        .get(&shard)
        .map_or_else(|| shard.to_string(), String::clone);
    let target = member(to)?;

    let doing = if matches!(step, Step::Move { .. }) {
        "move shard"
    } else {
        "recover shard"
    };
    let mut span = host
        .node
        .tracer()
        .always(doing)
        .with("cellmesh.shard.name", || name.clone())
        .with("cellmesh.move.target", || target.name.clone());
    let trace = span.trace();

    let call = async {
        match step {
            Step::Adopt { .. } => {
                let from = Some(Fence {
                    shard: shard.0,
                    epoch: rows.get(&shard).map_or(0, |row| row.epoch),
                });
                let request = trace.request(AdoptRequest {
                    from,
                    name: name.clone(),
                });
                HostClient::new(host.node.channel(target)?)
                    .adopt(request)
                    .await
                    .map(drop)
            }
            Step::Move { from, .. } => {
                let request = trace.request(MoveRequest {
                    shard: shard.0,
                    target: to.0,
                    pin: false,
                });
                HostClient::new(host.node.channel(member(from)?)?)
                    .r#move(request)
                    .await
                    .map(drop)
            }
        }
    };
    let result = time::timeout(STEP_DEADLINE, call)
        .await
        .unwrap_or_else(|_| Err(Status::deadline_exceeded("no answer")));

    let Err(status) = result else { return Ok(()) };
    span.fail(status.message());
    match status.code() {
        // The leader's view was stale: the shard has already changed owner.
        Code::NotFound | Code::FailedPrecondition => Ok(()),
        code => Err(Status::new(
            code,
            format!(
                "cannot {doing} {name} to {}: {}",
                target.name,
                status.message()
            ),
        )),
    }
}
