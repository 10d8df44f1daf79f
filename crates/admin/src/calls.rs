//! The game's own admin calls. Each is a durable call, so it runs exactly once even if shards move
//! or pods die meanwhile.

use std::{collections::BTreeSet, sync::Arc, time::Duration};

use axum::{Json, http::HeaderMap};
use cellmesh_mesh::{chunks, random_bytes, telemetry::Trace};
use cellmesh_proto::{
    Destination, digest,
    mesh::{DescribeRequest, Member, game_client::GameClient},
    operations::Submission,
    shard::{
        Address, Call, Declaration, DurableCall, Id, Mail, Manifest, Part, declaration::Sort,
        response::Outcome,
    },
};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use tokio::time::{self, Instant};

use crate::{
    Admin, Answer, State,
    access::{Operator, Reader},
    audit::Done,
    failure::Failure,
    request::Body,
};

const ANSWER_DEADLINE: Duration = Duration::from_secs(20);
/// The first and the longest delay between polls for an outcome. The delay doubles each time.
const POLL_DELAYS: [Duration; 2] = [Duration::from_millis(10), Duration::from_millis(500)];
const KEY_BYTES_MAX: usize = 255;

/// The outcome of a durable call from outside the game.
pub(crate) struct Settled {
    pub(crate) outcome: Outcome,
    /// An earlier request with the same idempotency key made the call.
    is_repeat: bool,
}

fn admin_calls(manifest: &Manifest) -> impl Iterator<Item = &Declaration> {
    manifest
        .declarations
        .iter()
        .filter(|declaration| declaration.sort() == Sort::Call && declaration.for_operators)
}

pub(crate) async fn world(admin: State, Reader(operator): Reader) -> Answer {
    let view = admin.node.view();
    let manifest = admin.manifest().await.unwrap_or_default();
    let find = |sort, owner: &str, name: &str| {
        manifest.declarations.iter().find(|declaration| {
            (declaration.sort(), &*declaration.owner, &*declaration.name) == (sort, owner, name)
        })
    };
    let example = |it: &Declaration| it.shape.as_ref().map(cellmesh_json::example);
    let calls = admin_calls(&manifest).map(|call| {
        let (kind, part) = call.owner.rsplit_once('.').unwrap_or_default();
        let service = find(Sort::Kind, "", kind).is_some_and(|kind| kind.is_service);
        let reply = find(Sort::Reply, &call.owner, &call.name).and_then(example);
        json!({ "name": call.name, "kind": kind, "part": part, "service": service, "args": example(call), "reply": reply })
    });

    Ok(Json(json!({
        "game": manifest.game,
        "versions": BTreeSet::from_iter(view.hosts().map(|pod| &pod.version)),
        "operator": operator.name,
        "scopes": operator.scopes,
        "traces_url": admin.config.traces_url,
        "calls": Value::from_iter(calls),
        "gift": find(Sort::Gift, "", "reward").and_then(example),
    })))
}

#[derive(Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct AdminCall {
    pub(crate) entity: String,
    pub(crate) name: String,
    pub(crate) args: Option<Value>,
}

pub(crate) async fn call(
    admin: State,
    operator: Operator,
    headers: HeaderMap,
    Body(call): Body<AdminCall>,
) -> Answer {
    match headers.get("idempotency-key").map(|key| key.as_bytes()) {
        Some([]) => Err(Failure::bad_input("the Idempotency-Key is empty")),
        key => admin.call(operator, call, key.unwrap_or_default()).await,
    }
}

impl Admin {
    /// The base or game-cell pod that has joined last, and so has the newest version of the game.
    pub(crate) fn newest_host(&self) -> Result<Member, Failure> {
        let newest = self
            .node
            .view()
            .all()
            .iter()
            .rfind(|pod| !pod.version.is_empty())
            .cloned();
        newest.ok_or_else(|| Failure::unavailable("no base or game-cell pod is running"))
    }

    pub(crate) async fn manifest(&self) -> Result<Manifest, Failure> {
        let describe = |channel| async {
            let stream = GameClient::new(channel)
                .describe(DescribeRequest {})
                .await?
                .into_inner();
            chunks::join(stream).await.map(tonic::Response::new)
        };
        Ok(self.ask(&self.newest_host()?, describe).await?)
    }

    /// Makes an admin call. An idempotency `key` is scoped to the name of the operator's token.
    /// With an empty key, each request is a new call.
    pub(crate) async fn call(
        self: &Arc<Self>,
        operator: Operator,
        request: AdminCall,
        key: &[u8],
    ) -> Answer {
        operator
            .may("operate")
            .or_else(|_| operator.may(&format!("call:{}", request.name)))?;
        if key.len() > KEY_BYTES_MAX {
            return Err(Failure::bad_input(format!(
                "an idempotency key has at most {KEY_BYTES_MAX} bytes"
            )));
        }

        let id = Id::hashed(if key.is_empty() {
            random_bytes()
        } else {
            digest(&[operator.name.as_bytes(), key])
        });
        self.audited(operator, "call", json!(request), move |admin, trace| async move {
            let (to, call) = admin.prepare(request).await?;
            let Settled { outcome, is_repeat } = admin.submit(id, to, call, &trace).await?;
            let (answer, outcome) = match outcome {
                Outcome::Value(reply) => (json!({ "reply": cellmesh_json::unpack(&reply) }), "done".to_owned()),
                Outcome::Refusal(refusal) => {
                    let answer = json!({ "refusal": { "code": refusal.code, "reason": refusal.reason } });
                    (answer, format!("refused: {}", refusal.code))
                }
            };
            Ok(Done { answer, outcome: if is_repeat { "repeated".to_owned() } else { outcome } })
        })
        .await
    }

    async fn prepare(
        &self,
        AdminCall { entity, name, args }: AdminCall,
    ) -> Result<(Address, Call), Failure> {
        let manifest = self.manifest().await?;
        let id = Id::from_operator(&entity);
        let mut takers = Vec::from_iter(admin_calls(&manifest).filter(|call| call.name == name));
        if takers.len() > 1 || !id.has_base() {
            let (base, cell) = tokio::try_join!(
                self.find(id.part(Part::Base)),
                self.find(id.part(Part::Cell))
            )?;
            let found = base
                .or(cell)
                .ok_or_else(|| Failure::not_found(format!("there is no entity `{entity:.80}`")))?;
            takers.sort_by_key(|call| {
                call.owner
                    .rsplit_once('.')
                    .is_none_or(|(kind, _)| kind != found.state.kind)
            });
        }

        let Some(taker) = takers.first() else {
            let all = Vec::from_iter(BTreeSet::from_iter(
                admin_calls(&manifest).map(|call| &*call.name),
            ))
            .join(", ");
            let all = if all.is_empty() { "none" } else { &all };
            return Err(Failure::not_found(format!(
                "the game has no admin call `{name:.80}`; it has: {all}"
            )));
        };

        // Sort the keys, so that a retry has the same hash whatever order its JSON is written in.
        let mut args = args.unwrap_or_else(|| json!({}));
        args.sort_all_objects();
        let args = cellmesh_json::pack_as(&taker.shape.clone().unwrap_or_default(), &args, "args");
        let part = if taker.owner.ends_with(".base") && id.has_base() {
            Part::Base
        } else {
            Part::Cell
        };
        Ok((
            id.part(part),
            Call {
                name,
                args: args.map_err(Failure::bad_input)?.into(),
                ..Call::default()
            },
        ))
    }

    /// Files a durable call, and waits for its outcome.
    pub(crate) async fn submit(
        &self,
        id: Id,
        to: Address,
        call: Call,
        trace: &Trace,
    ) -> Result<Settled, Failure> {
        let sha256 = digest::<32>(&[&to.id().to_bytes(), call.name.as_bytes(), &call.args])
            .to_vec()
            .into();
        let call = DurableCall {
            trace: trace.0.clone(),
            ..DurableCall::from_outside(id, to, call)
        };
        let submission = &Submission {
            call: Some(call),
            sha256,
            now: self.node.now(),
        };

        let home = Destination::Shard(to.id().home(self.base_shards().await?));
        let deadline = Instant::now() + ANSWER_DEADLINE;
        let mut delay = POLL_DELAYS[0];
        while Instant::now() < deadline {
            let submitted = self
                .admin_store(|mut admin_store| async move {
                    admin_store.submit(submission.clone()).await
                })
                .await?;
            if submitted.conflicts {
                return Err(Failure::conflict(
                    "that idempotency key has been used for another call",
                ));
            } else if let Some(outcome) = submitted.response.and_then(|response| response.outcome) {
                return Ok(Settled {
                    outcome,
                    is_repeat: submitted.is_repeat,
                });
            }

            let reminder = Mail {
                calls_wait: true,
                ..Mail::default()
            };
            for batch in reminder.into_batches(home) {
                self.transport.send(batch);
            }
            time::sleep(delay).await;
            delay = (delay * 2).min(POLL_DELAYS[1]);
        }
        Err(Failure::unavailable(
            "the call is stored and will run once, but its shard has not answered yet",
        ))
    }
}
