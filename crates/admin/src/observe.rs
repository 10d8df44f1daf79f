//! Tracing a player, tailing an entity, and recording. Each is a response that lasts for a while.

use std::{
    convert::Infallible,
    sync::Arc,
    task::{Poll, ready},
    time::Duration,
};

use axum::{
    body,
    http::{HeaderMap, StatusCode, header::CONTENT_TYPE},
    response::{IntoResponse, Response},
};
use cellmesh_mesh::{MESSAGE_BYTES_MAX, Node, View};
use cellmesh_proto::{
    ShardId,
    mesh::{RecordRequest, Service, game_client::GameClient},
    operations::{TracedCall, gate_client::GateClient},
    recording::{Entry, entry},
    sealed,
    shard::{Id, TailEvent},
};
use futures_util::{StreamExt, stream};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use tokio::{sync::mpsc, time};
use tonic::Status;

use crate::{
    Admin, State,
    access::Operator,
    audit::Done,
    entities,
    failure::Failure,
    fleet,
    gather::{Gathered, gather},
    request::Body,
    timestamp,
};

const SECONDS_MAX: u64 = 3600;
/// How soon a stream ends when its token is revoked.
const TOKEN_CHECK_PERIOD: Duration = Duration::from_secs(5);
const HOSTS: &[Service] = &[Service::Base, Service::GameCell];

#[derive(Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct TraceRequest {
    player: String,
    seconds: u64,
}

#[derive(Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct TailRequest {
    entity: String,
    seconds: u64,
}

#[derive(Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct RecordingRequest {
    space: Option<String>,
    seconds: u64,
}

pub(crate) async fn trace(
    admin: State,
    operator: Operator,
    headers: HeaderMap,
    Body(request): Body<TraceRequest>,
) -> Result<Response, Failure> {
    check(&operator, request.seconds)?;
    let account = admin.account_of(&request.player).await?;
    let open =
        move |channel| Box::pin(async move { GateClient::new(channel).trace(account).await }) as _;
    let calls = gather(&admin.node, &[Service::Gate], open)
        .await
        .map_err(refused)?;
    let mut logged = json!(request);
    logged["account"] = account.to_string().into();
    admin.audit_start(operator, "trace", logged).await?;

    let traces_url = admin.config.traces_url.clone();
    let line = move |TracedCall { name, trace, at }| {
        let link = traces_url
            .as_ref()
            .map(|url| format!("{}/trace/{trace}", url.trim_end_matches('/')));
        json!({ "at": timestamp(at), "name": name, "trace": trace, "link": link })
    };
    Ok(json_lines(admin.0, headers, request.seconds, calls, line))
}

pub(crate) async fn tail(
    admin: State,
    operator: Operator,
    headers: HeaderMap,
    Body(request): Body<TailRequest>,
) -> Result<Response, Failure> {
    check(&operator, request.seconds)?;
    let entity = Id::from_operator(&request.entity);
    if admin.describe(entity).await?.is_none() {
        return Err(entities::unknown(&request.entity));
    }
    let open =
        move |channel| Box::pin(async move { GameClient::new(channel).tail(entity).await }) as _;
    let events = gather(&admin.node, HOSTS, open).await.map_err(refused)?;
    admin.audit_start(operator, "tail", json!(request)).await?;

    let line = |event: TailEvent| {
        let sort = event
            .sort()
            .as_str_name()
            .trim_start_matches("SORT_")
            .to_lowercase();
        let TailEvent {
            at,
            name,
            detail,
            shard,
            pod,
            ..
        } = event;
        json!({ "at": timestamp(at), "shard": shard, "pod": pod, "event": sort, "name": name, "detail": detail })
    };
    Ok(json_lines(admin.0, headers, request.seconds, events, line))
}

/// The body has a recording's entries, each after its length, with no header and no seal.
pub(crate) async fn record(
    admin: State,
    operator: Operator,
    headers: HeaderMap,
    Body(request): Body<RecordingRequest>,
) -> Result<Response, Failure> {
    check(&operator, request.seconds)?;
    let view = admin.node.view();
    let space = request
        .space
        .as_ref()
        .map(|name| match &spaces_named(&view, name)[..] {
            [space] => Ok(*space),
            [] => Err(Failure::not_found(format!(
                "there is no space `{name:.80}`; `cellmesh ctl shards` lists them"
            ))),
            several => Err(Failure::bad_input(format!(
                "`{name}` has {} instances; name one as `cellmesh ctl shards` does",
                several.len()
            ))),
        });
    let space = space.transpose()?;
    // Snapshots flow as soon as the stream opens, so the audit comes first here.
    admin
        .audit_start(operator, "record", json!(request))
        .await?;
    let entries = start_recording(&admin.node, space).await.map_err(refused)?;

    let encode = |entry: Result<Entry, String>| {
        sealed::frame(&entry.unwrap_or_else(|failure| Entry {
            now: 0,
            body: Some(entry::Body::Failure(failure)),
        }))
    };
    let body = lasting(admin.0, headers, request.seconds, entries, encode);
    Ok(([(CONTENT_TYPE, "application/octet-stream")], body).into_response())
}

/// The first cells of the space with this name, or of the instances of this template.
pub fn spaces_named(view: &View, name: &str) -> Vec<ShardId> {
    let wanted = name.trim_start_matches("cell/");
    let mut found = Vec::new();
    for (_, holding) in view.holdings() {
        let is_first = fleet::space(view, holding) == Some(&holding.name);
        let own = holding.name.trim_start_matches("cell/");
        let template = own.rsplit_once('#').map(|(template, _)| template);
        if is_first && (own == wanted || template == Some(wanted)) {
            found.push(ShardId(holding.shard));
        }
    }
    found
}

/// Records a space by its first cell, or else all shards, until the result is dropped.
pub async fn start_recording(
    node: &Node,
    space: Option<ShardId>,
) -> Result<mpsc::Receiver<Result<Entry, Status>>, Status> {
    let request = RecordRequest {
        space: space.map(|space| space.0),
    };
    let open = move |channel| {
        let mut game = GameClient::new(channel).max_decoding_message_size(MESSAGE_BYTES_MAX);
        Box::pin(async move { game.record(request).await }) as _
    };
    gather(node, HOSTS, open).await
}

fn check(operator: &Operator, seconds: u64) -> Result<(), Failure> {
    operator.may("observe")?;
    if !(1..=SECONDS_MAX).contains(&seconds) {
        return Err(Failure::bad_input("this lasts from a second to an hour"));
    }
    Ok(())
}

fn refused(status: Status) -> Failure {
    Failure(StatusCode::CONFLICT, status.message().to_owned())
}

fn json_lines<T: Send + 'static>(
    admin: Arc<Admin>,
    headers: HeaderMap,
    seconds: u64,
    items: Gathered<T>,
    line: impl Fn(T) -> Value + Send + 'static,
) -> Response {
    let encode = move |item: Result<T, String>| {
        let line = item.map_or_else(|error| json!({ "error": error }), &line);
        format!("{line}\n").into_bytes()
    };
    let body = lasting(admin, headers, seconds, items, encode);
    ([(CONTENT_TYPE, "application/x-ndjson")], body).into_response()
}

/// A body that ends when the time is up, or after an error.
fn lasting<T: Send + 'static>(
    admin: Arc<Admin>,
    headers: HeaderMap,
    seconds: u64,
    mut items: Gathered<T>,
    encode: impl Fn(Result<T, String>) -> Vec<u8> + Send + 'static,
) -> body::Body {
    let revocation = stream::once(async move {
        loop {
            time::sleep(TOKEN_CHECK_PERIOD).await;
            if let Err(Failure(StatusCode::UNAUTHORIZED, reason)) =
                Operator::of(&admin, &headers).await
            {
                return Err(reason);
            }
        }
    });
    let items = stream::poll_fn(move |context| items.poll_recv(context));
    let items = items.map(|item| item.map_err(|status| status.message().to_owned()));
    let mut items = Box::pin(stream::select(items, revocation));
    let mut has_failed = false;
    let until_failure = stream::poll_fn(move |context| {
        if has_failed {
            return Poll::Ready(None);
        }
        let item = ready!(items.poll_next_unpin(context));
        has_failed = matches!(item, Some(Err(_)));
        Poll::Ready(item)
    });
    let chunks = until_failure
        .take_until(time::sleep(Duration::from_secs(seconds)))
        .map(move |item| Ok::<_, Infallible>(encode(item)));
    body::Body::from_stream(chunks)
}

impl Admin {
    async fn audit_start(
        self: &Arc<Self>,
        operator: Operator,
        action: &'static str,
        request: Value,
    ) -> Result<(), Failure> {
        let start = |_, _| async {
            Ok(Done {
                answer: Value::Null,
                outcome: "started".to_owned(),
            })
        };
        self.audited(operator, action, request, start)
            .await
            .map(drop)
    }
}
