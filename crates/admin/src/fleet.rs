//! Pods and their shards.

use std::time::Duration;

use axum::Json;
use cellmesh_mesh::{View, telemetry::Trace};
use cellmesh_proto::{
    ShardId,
    mesh::{
        Holding, ListTimesRequest, Member, MoveRequest, Service, Times, game_client::GameClient,
        host_client::HostClient,
    },
    operations::{
        DrainRequest, ListPlayersRequest, gate_client::GateClient, pod_client::PodClient,
    },
};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use tokio::time;

use crate::{
    Admin, Answer, DEADLINE, State,
    access::{Operator, Reader},
    failure::Failure,
    request::Body,
};

const MOVE_DEADLINE: Duration = Duration::from_secs(60);

fn held<'a>(view: &'a View, pod: &'a Member) -> impl Iterator<Item = &'a Holding> {
    view.holdings()
        .filter(|(owner, _)| owner.id == pod.id)
        .map(|(_, holding)| holding)
}

fn cores(load: impl Into<f64>) -> f64 {
    (load.into() / 1e3).round() / 1e3
}

fn load(view: &View, pod: &Member) -> u32 {
    held(view, pod).map(|holding| holding.load).sum()
}

pub(crate) fn area(holding: &Holding) -> Option<[f32; 4]> {
    holding
        .area?
        .rect
        .map(|rect| [rect.min_x, rect.min_z, rect.max_x, rect.max_z])
}

/// The name of the space that a cell belongs to, taken from the name of the space's first cell.
/// `None` for a base shard.
pub(crate) fn space<'a>(view: &'a View, holding: &'a Holding) -> Option<&'a str> {
    let first = holding
        .area
        .map(|area| area.first_cell)
        .filter(|first| *first != holding.shard);
    let first = first.and_then(|first| {
        view.all()
            .iter()
            .flat_map(|pod| &pod.shards)
            .find(|it| it.shard == first)
    });
    // The first cell may be unknown: this cell has not ticked yet, or the first cell is moving. The
    // space's name is then the part of this cell's name before the `+`.
    let name = &*first.unwrap_or(holding).name;
    ShardId(holding.shard)
        .is_cell()
        .then_some(name.rsplit_once('+').map_or(name, |(space, _)| space))
}

fn find_pod<'a>(view: &'a View, name: &str) -> Result<&'a Member, Failure> {
    let unknown = || {
        Failure::not_found(format!(
            "there is no pod `{name:.80}`; `cellmesh ctl pods` lists them"
        ))
    };
    view.all()
        .iter()
        .rfind(|pod| pod.name == name)
        .ok_or_else(unknown)
}

pub(crate) async fn pods(admin: State, _: Reader) -> Answer {
    let count = |channel| async {
        GateClient::new(channel)
            .list_players(ListPlayersRequest::default())
            .await
    };
    let gates = admin.ask_each(&[Service::Gate], count).await;
    let view = admin.node.view();
    let mut pods = Vec::from_iter(view.all());
    pods.sort_by_key(|pod| (pod.service, &pod.name));
    let row = |pod: &Member| {
        json!({
            "name": pod.name,
            "service": pod.service().name(),
            "address": pod.address,
            "version": Some(&pod.version).filter(|version| !version.is_empty()),
            "draining": pod.draining,
            "shards": held(&view, pod).count(),
            "entities": held(&view, pod).map(|holding| holding.entities).sum::<u32>(),
            "load": cores(load(&view, pod)),
            "players": gates.iter().find(|(gate, _)| gate.id == pod.id).and_then(|(_, it)| Some(it.as_ref().ok()?.total)),
        })
    };
    Ok(Json(pods.into_iter().map(row).collect()))
}

pub(crate) async fn shards(admin: State) -> Json<Value> {
    let view = admin.node.view();
    let mut holdings = Vec::from_iter(view.holdings());
    holdings.sort_by_key(|(_, it)| {
        ShardId(it.shard)
            .is_cell()
            .then_some(&it.name)
            .ok_or(it.shard)
    });
    let rows = holdings.into_iter().map(|(owner, holding)| {
        json!({
            "name": holding.name,
            "service": owner.service().name(),
            "owner": owner.name,
            "epoch": holding.epoch,
            "generation": holding.generation,
            "entities": holding.entities,
            "load": cores(holding.load),
            "version": holding.version,
            "tables": (holding.tables != 0).then(|| format!("{:016x}", holding.tables)),
            "space": space(&view, holding),
            "area": area(holding),
            "pinned": holding.pinned,
        })
    });
    Json(rows.collect())
}

pub(crate) async fn systems(admin: State, _: Reader) -> Answer {
    let mut rows = Vec::new();
    for (pod, times) in times(&admin).await {
        for (system, total) in times.unwrap_or_default().systems {
            let system = Some(system).filter(|name| !name.is_empty());
            let seconds = total.nanos as f64 / 1e9;
            rows.push(json!({ "pod": pod.name, "system": system, "runs": total.runs, "seconds": seconds }));
        }
    }
    Ok(Json(rows.into()))
}

pub(crate) async fn calls(admin: State, _: Reader) -> Answer {
    let mut rows = Vec::new();
    for (pod, times) in times(&admin).await {
        for (call, total) in times.unwrap_or_default().calls {
            rows.push(json!({
                "pod": pod.name,
                "call": call,
                "runs": total.runs,
                "refusals": total.refusals,
                "seconds": total.nanos as f64 / 1e9,
            }));
        }
    }
    Ok(Json(rows.into()))
}

async fn times(admin: &Admin) -> Vec<(Member, Result<Times, tonic::Status>)> {
    let list = |channel| async {
        GameClient::new(channel)
            .list_times(ListTimesRequest {})
            .await
    };
    admin
        .ask_each(&[Service::Base, Service::GameCell], list)
        .await
}

#[derive(Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Move {
    shard: String,
    to: Option<String>,
}

pub(crate) async fn r#move(admin: State, operator: Operator, Body(request): Body<Move>) -> Answer {
    admin
        .change(
            operator,
            "move",
            json!(request),
            |admin, trace| async move { admin.r#move(request, &trace).await },
        )
        .await
}

impl Admin {
    async fn r#move(
        &self,
        Move { shard: name, to }: Move,
        trace: &Trace,
    ) -> Result<Value, Failure> {
        let view = self.node.view();
        let unknown = || {
            Failure::not_found(format!(
                "no shard `{name:.80}` runs; `cellmesh ctl shards` lists them"
            ))
        };
        let (from, holding) = view
            .holdings()
            .find(|(_, holding)| holding.name == name)
            .ok_or_else(unknown)?;

        let mut others = view
            .members(from.service())
            .filter(|pod| pod.id != from.id && !pod.draining);
        let service = from.service().name();
        let to = match to.map(|to| find_pod(&view, &to)).transpose()? {
            Some(to) if to.id == from.id => {
                return Err(Failure::conflict(format!(
                    "{name} is on {} already",
                    to.name
                )));
            }
            Some(to) => others
                .find(|pod| pod.id == to.id)
                .ok_or_else(|| format!("{} is no {service} pod that takes shards", to.name)),
            None => others
                .min_by_key(|pod| load(&view, pod))
                .ok_or_else(|| format!("there is no other {service} pod")),
        };
        let to = to.map_err(Failure::conflict)?;

        let shard = ShardId(holding.shard);
        let mut host = HostClient::new(self.node.channel(from)?);
        let request = MoveRequest {
            shard: shard.0,
            target: to.id,
            pin: true,
        };
        let moved = time::timeout(MOVE_DEADLINE, host.r#move(trace.request(request))).await;
        let moved = moved
            .map_err(|_| Failure::unavailable(format!("{} does not answer", from.name)))??
            .into_inner();

        let is_shown = |view: &View| {
            view.route(shard)
                .is_some_and(|(epoch, _)| epoch > holding.epoch)
        };
        let _ = time::timeout(DEADLINE, self.node.until(is_shown)).await;
        Ok(
            json!({ "shard": name, "from": from.name, "to": to.name, "pause_ms": moved.pause_micros as f64 / 1e3 }),
        )
    }
}

#[derive(Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Drain {
    pod: String,
    #[serde(default)]
    undo: bool,
}

pub(crate) async fn drain(admin: State, operator: Operator, Body(request): Body<Drain>) -> Answer {
    admin
        .change(
            operator,
            "drain",
            json!(request),
            move |admin, _| async move {
                let view = admin.node.view();
                let undo = request.undo;
                let pod = find_pod(&view, &request.pod)?;
                if !undo
                    && view
                        .members(pod.service())
                        .all(|other| other.id == pod.id || other.draining)
                {
                    return Err(Failure::conflict(format!(
                        "{} is the last {} pod; add another first",
                        pod.name,
                        pod.service().name()
                    )));
                }

                admin
                    .ask(pod, |channel| async move {
                        PodClient::new(channel).drain(DrainRequest { undo }).await
                    })
                    .await?;

                let is_shown = |view: &View| {
                    view.all()
                        .iter()
                        .all(|it| it.id != pod.id || it.draining != undo)
                };
                let shown = time::timeout(DEADLINE, admin.node.until(is_shown)).await;
                shown.map_err(|_| {
                    Failure::conflict(format!(
                        "{} has not announced that; it may be stopping",
                        pod.name
                    ))
                })?;
                Ok(json!({ "pod": pod.name, "draining": !undo }))
            },
        )
        .await
}
