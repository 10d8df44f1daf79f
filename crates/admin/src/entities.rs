//! Inspecting entities, and the maps of spaces.

use std::time::Duration;

use axum::{Json, extract::Path};
use cellmesh_mesh::{MESSAGE_BYTES_MAX, Storage, telemetry::Trace};
use cellmesh_proto::{
    ShardId,
    mesh::{Member, game_client::GameClient},
    persistence::LoadRequest,
    shard::{
        Address, EntityState, Id, Inspection, InspectionResult, Part, Residence, Stored,
        inspection_result,
    },
};
use futures_util::future::join_all;
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::time::{self, Instant};
use tonic::Status;

use crate::{
    Admin, Answer, DEADLINE, State,
    access::Reader,
    failure::Failure,
    fleet::{area, space},
    request::Parameters,
    timestamp,
};

const RETRY_DELAY: Duration = Duration::from_millis(50);

#[derive(Deserialize)]
pub(crate) struct Wanted {
    space: String,
}

pub(crate) async fn map(admin: State, _: Reader, Parameters(wanted): Parameters<Wanted>) -> Answer {
    let view = admin.node.view();
    let cells = Vec::from_iter(
        view.holdings()
            .filter(|(_, holding)| space(&view, holding) == Some(&wanted.space)),
    );
    let surveys = Vec::from_iter(
        cells
            .iter()
            .map(|(pod, holding)| admin.inspect(pod, ShardId(holding.shard), None)),
    );

    let cells = cells.iter().zip(join_all(surveys).await).filter_map(|((pod, holding), survey)| {
        let InspectionResult { marks, total, .. } = survey.ok()?;
        let metres = |axis: f32| (f64::from(axis) * 100.0).round() / 100.0;
        let marks = marks.into_iter().map(|mark| {
            let id = mark.entity.unwrap_or_default().to_string();
            json!({ "id": id, "kind": mark.kind, "x": metres(mark.x), "z": metres(mark.z), "player": mark.player })
        });
        let entities = Value::from_iter(marks);
        Some(json!({ "shard": holding.name, "pod": pod.name, "area": area(holding), "total": total, "entities": entities }))
    });
    Ok(Json(json!({ "cells": Value::from_iter(cells) })))
}

pub(crate) fn unknown(entity: &str) -> Failure {
    Failure::not_found(format!(
        "there is no entity `{entity:.80}`; give 32 hex digits, a service's kind, or KIND:NAME"
    ))
}

pub(crate) async fn show(admin: State, _: Reader, Path(entity): Path<String>) -> Answer {
    admin
        .describe(Id::from_operator(&entity))
        .await?
        .map(Json)
        .ok_or_else(|| unknown(&entity))
}

pub(crate) struct Found {
    shard: String,
    pod: String,
    is_live: bool,
    pub(crate) state: EntityState,
}

fn describe(
    part: &str,
    Found {
        shard,
        pod,
        is_live,
        state,
    }: Found,
) -> Value {
    let timers = state.timers.iter().map(|timer| {
        let call = timer.call.as_ref().map(|call| &call.name);
        let period = timer.period as f64 / 1e6;
        json!({ "call": call, "due": timestamp(timer.due), "period": (period > 0.0).then_some(period) })
    });
    let position = state.place.and_then(|place| place.position);
    json!({
        "part": part,
        "shard": shard,
        "pod": pod,
        "live": is_live,
        "position": position.map(|it| [it.x, it.y, it.z].map(|axis| (f64::from(axis) * 1e3).round() / 1e3)),
        "components": cellmesh_json::unpack(&state.components),
        "timers": Value::from_iter(timers),
    })
}

impl Admin {
    pub(crate) async fn describe(&self, id: Id) -> Result<Option<Value>, Failure> {
        let (base, cell) = tokio::try_join!(
            self.find(id.part(Part::Base)),
            self.find(id.part(Part::Cell))
        )?;
        let kind = base
            .as_ref()
            .or(cell.as_ref())
            .map(|found| found.state.kind.clone());
        let parts = [("base", base), ("cell", cell)]
            .into_iter()
            .filter_map(|(part, found)| Some(describe(part, found?)));
        Ok(kind.map(
            |kind| json!({ "id": id.to_string(), "kind": kind, "parts": Value::from_iter(parts) }),
        ))
    }

    async fn inspect(
        &self,
        pod: &Member,
        shard: ShardId,
        part: Option<Address>,
    ) -> Result<InspectionResult, Status> {
        let game = |channel| GameClient::new(channel).max_decoding_message_size(MESSAGE_BYTES_MAX);
        self.ask(pod, |channel| async move {
            game(channel)
                .inspect(Inspection {
                    shard: shard.0,
                    part,
                })
                .await
        })
        .await
    }

    /// Finds a part by asking its home shard, and following redirects from there.
    pub(crate) async fn find(&self, part: Address) -> Result<Option<Found>, Failure> {
        let id = part.id();
        let base_shards = self.base_shards().await?;
        let deadline = Instant::now() + DEADLINE;
        let home = id.home(base_shards);
        if !id.has_base() && (part.part() == Part::Base || !home.is_cell()) {
            return Ok(None);
        }

        let mut shard = home;
        while Instant::now() < deadline {
            let view = self.node.view();
            if shard.is_instance() && view.route(shard).is_none() {
                shard = shard.fallback_home(base_shards);
            } else if shard == home && home.is_cell() && view.route(shard).is_none() {
                return Ok(None);
            }

            let holder = view
                .holdings()
                .find(|(_, holding)| holding.shard == shard.0);
            let seen = match holder {
                Some((pod, holding)) => self
                    .inspect(pod, shard, Some(part))
                    .await
                    .ok()
                    .map(|seen| (pod, holding, seen)),
                None => None,
            };
            let Some((pod, holding, seen)) = seen.filter(|(.., seen)| {
                !matches!(seen.part, Some(inspection_result::Part::InTransit(_)))
            }) else {
                time::sleep(RETRY_DELAY).await;
                shard = home;
                continue;
            };

            let (is_live, data) = match seen.part {
                Some(inspection_result::Part::Elsewhere(other)) => {
                    shard = ShardId(other);
                    continue;
                }
                Some(inspection_result::Part::Running(data)) => (true, Some(data)),
                Some(inspection_result::Part::Resting(data)) => (false, Some(data)),
                Some(inspection_result::Part::Unloaded(_)) => {
                    (false, self.stored(shard, part).await?)
                }
                Some(inspection_result::Part::InTransit(_)) | None => (false, None),
            };
            let state = data
                .and_then(Stored::entity_in)
                .filter(|state| !state.kind.is_empty());
            return Ok(state.map(|state| Found {
                shard: holding.name.clone(),
                pod: pod.name.clone(),
                is_live,
                state,
            }));
        }
        Err(Failure::unavailable(format!(
            "the shard of {id} does not answer"
        )))
    }

    async fn stored(&self, shard: ShardId, part: Address) -> Result<Option<bytes::Bytes>, Failure> {
        let request = LoadRequest {
            shard: shard.0,
            entity: part.entity,
            ..LoadRequest::default()
        };
        let mut records = Storage::new(&self.node)
            .load(request, &Trace::default())
            .await?
            .records
            .into_iter();
        Ok(records
            .find(|record| record.address == Some(part) && record.residence() != Residence::Gone)
            .map(|record| record.data))
    }
}
