//! Carries out a shard's requests: path searches, loads, claims, opening spaces, fetching durable
//! calls, and external requests.
//!
//! Each request runs as a task on the I/O runtime, and its answer is an input of a later step. A
//! request to storage is retried until it is answered. Only path searches and external requests can
//! fail or time out.

use std::{sync::Arc, time::Duration};

use bytes::Bytes;
use cellmesh_mesh::telemetry::{Span, Trace};
use cellmesh_proto::{
    ShardId,
    persistence::{Fence, LoadRequest},
    shard::{
        Answer, Claim, ExternalRequest, ExternalResult, InstanceStatus, Request, Search, answer,
        external_result, request,
    },
};
use prost::Message;
use tokio::{sync::watch, task::JoinSet, time};
use tonic::{Code, Status};

use crate::{
    Host,
    paths::{self, Digested},
    placement, spans,
};

/// The most searches in one call. A call runs on one thread, so smaller batches spread better.
const SEARCH_BATCH_MAX: usize = 32;
/// With this many of a shard's requests in flight, further path searches and external requests fail
/// at once. The shard itself limits the other kinds.
const UNDER_WAY_MAX: usize = 8192;
/// The most claims in one transaction.
const CLAIM_BATCH_MAX: usize = 64;
const CLAIM_BATCH_BYTES_MAX: usize = 1 << 20;
const EXTERNAL_REQUEST_PATIENCE: Duration = Duration::from_secs(40);
const RETRY_DELAY: Duration = Duration::from_millis(200);

/// One shard's requests in flight. Dropping this abandons them, which is safe because the shard
/// asks again wherever it runs next.
#[derive(Default)]
pub(crate) struct Requests {
    under_way: JoinSet<Vec<Answer>>,
    /// The shard's current fence. A failed move can raise the epoch, and claims in flight must
    /// retry with the new one.
    fence: watch::Sender<Fence>,
    /// What the shard has last said of the changes to its terrain.
    changes: Option<Digested>,
}

impl Requests {
    pub(crate) async fn next(&mut self) -> Option<Vec<Answer>> {
        self.under_way.join_next().await?.ok()
    }

    pub(crate) fn ready(&mut self) -> impl Iterator<Item = Answer> {
        std::iter::from_fn(|| self.under_way.try_join_next())
            .flatten()
            .flatten()
    }

    pub(crate) fn set_fence(&self, fence: Fence) {
        self.fence.send_replace(fence);
    }

    /// Spawns a step's requests. `loading` is the template for loads, with all but the entity set.
    pub(crate) fn start(&mut self, host: &Arc<Host>, loading: LoadRequest, requests: Vec<Request>) {
        let mut claims = Vec::new();
        let mut searches = Vec::new();
        let is_crowded = self.under_way.len() >= UNDER_WAY_MAX;

        for Request {
            entity,
            ticket,
            trace,
            body,
        } in requests
        {
            let Some(body) = body else { continue };
            let answer = Answer {
                entity,
                ticket,
                ..Answer::default()
            };
            let span = spans::start(host, &Trace(trace), &body);
            match body {
                request::Body::Path(mut search) => {
                    if let Some(changes) = search.changes.take() {
                        self.search_in_batches(host, std::mem::take(&mut searches), is_crowded);
                        self.changes = Some(Digested::new(changes));
                    }
                    if span.is_sampled() {
                        self.search(host, vec![(search, answer)], is_crowded, span);
                    } else {
                        searches.push((search, answer));
                    }
                }
                // A traced claim goes alone to get its own span, and a large one to keep batches small.
                request::Body::Claim(claim)
                    if !span.is_sampled()
                        && claim.encoded_len() <= CLAIM_BATCH_BYTES_MAX / CLAIM_BATCH_MAX =>
                {
                    claims.push((claim, answer))
                }
                body => {
                    let alone = Alone {
                        host: Arc::clone(host),
                        fence: self.fence.subscribe(),
                        loading,
                        is_crowded,
                        trace: span.trace(),
                    };
                    let answers = spans::until_answered(span, alone.carry_out(body, answer));
                    self.under_way.spawn_on(answers, &host.io);
                }
            }
        }

        self.search_in_batches(host, searches, is_crowded);
        for batch in claims.chunks(CLAIM_BATCH_MAX) {
            let claims = claim_all(
                Arc::clone(host),
                self.fence.subscribe(),
                batch.to_vec(),
                Trace::default(),
            );
            self.under_way.spawn_on(claims, &host.io);
        }
    }

    fn search_in_batches(
        &mut self,
        host: &Arc<Host>,
        searches: Vec<(Search, Answer)>,
        is_crowded: bool,
    ) {
        for batch in searches.chunks(SEARCH_BATCH_MAX) {
            self.search(host, batch.to_vec(), is_crowded, Span::default());
        }
    }

    fn search(
        &mut self,
        host: &Arc<Host>,
        batch: Vec<(Search, Answer)>,
        is_crowded: bool,
        span: Span,
    ) {
        let answers = search_all(
            Arc::clone(host),
            batch,
            self.changes.clone(),
            is_crowded,
            span.trace(),
        );
        self.under_way
            .spawn_on(spans::until_answered(span, answers), &host.io);
    }
}

/// What a request needs that is in no batch.
struct Alone {
    host: Arc<Host>,
    fence: watch::Receiver<Fence>,
    loading: LoadRequest,
    is_crowded: bool,
    trace: Trace,
}

impl Alone {
    /// `answer` has all but its body.
    async fn carry_out(self, request: request::Body, answer: Answer) -> Vec<Answer> {
        let Self {
            host,
            fence,
            loading,
            is_crowded,
            trace,
        } = self;
        let storage = &host.storage;
        let shard = ShardId(loading.shard);
        let body = match request {
            request::Body::Path(_) => unreachable!("each search is in a batch"),
            request::Body::Claim(claim) => {
                return claim_all(host, fence, vec![(claim, answer)], trace).await;
            }
            request::Body::Load(_) => {
                let load = LoadRequest {
                    entity: answer.entity,
                    ..loading
                };
                answer::Body::Loaded(retry(&trace, || storage.load(load, &trace)).await)
            }
            request::Body::Fetch(fetch) => answer::Body::Fetched(
                retry(&trace, || storage.fetch_calls(shard, fetch.after)).await,
            ),
            request::Body::Scan(scan) => {
                answer::Body::Scanned(retry(&trace, || storage.scan(shard, scan.after)).await)
            }
            request::Body::ExternalRequest(request) => {
                match run_external_request(&host, request, is_crowded, &trace).await {
                    Some(result) => answer::Body::ExternalResult(result),
                    None => return Vec::new(),
                }
            }
            request::Body::Open(opening) => {
                let status = retry(&trace, || storage.open_space(&opening, &trace)).await;
                placement::start_new(&host, opening, &trace).await;
                answer::Body::InstanceStatus(status.into())
            }
            request::Body::Inquire(_) => {
                let space = ShardId(answer.entity.unwrap_or_default().high);
                let is_running = host.node.view().is_announced(space);
                let status = if is_running {
                    InstanceStatus::Open
                } else {
                    retry(&trace, || storage.find_space(space)).await
                };
                answer::Body::InstanceStatus(status.into())
            }
        };
        vec![Answer {
            body: Some(body),
            ..answer
        }]
    }
}

async fn claim_all(
    host: Arc<Host>,
    fence: watch::Receiver<Fence>,
    batch: Vec<(Claim, Answer)>,
    trace: Trace,
) -> Vec<Answer> {
    let (claims, answers): (Vec<_>, Vec<_>) = batch.into_iter().unzip();
    let won = retry(&trace, || {
        host.storage.claim(*fence.borrow(), &claims, &trace)
    })
    .await;
    answers
        .into_iter()
        .zip(won)
        .map(|(answer, won)| Answer {
            body: Some(answer::Body::Claimed(won)),
            ..answer
        })
        .collect()
}

/// Returns `None` if the request is malformed or gets no result in time. The entity's own wait then
/// times out.
async fn run_external_request(
    host: &Host,
    external_request: Bytes,
    is_crowded: bool,
    trace: &Trace,
) -> Option<ExternalResult> {
    if is_crowded {
        return Some(ExternalResult::denial(
            external_result::Cause::Overloaded,
            "",
        ));
    }
    let external_request = ExternalRequest::decode(external_request).ok()?;
    time::timeout(
        EXTERNAL_REQUEST_PATIENCE,
        retry(trace, || host.storage.ask(&external_request, trace)),
    )
    .await
    .ok()
}

/// Retries until storage answers, and logs only the first failure.
async fn retry<T, F: Future<Output = Result<T, Status>>>(
    trace: &Trace,
    attempt: impl Fn() -> F,
) -> T {
    let mut has_logged = false;
    let log = |status: &Status| {
        // A fenced claim is no error: its shard is moving, and will make the claim again.
        if !has_logged && status.code() != Code::FailedPrecondition {
            has_logged = true;
            tracing::warn!(
                trace_id = trace.id(),
                "an entity waits for storage: {}",
                status.message()
            );
        }
    };
    cellmesh_mesh::retry::until_ok(RETRY_DELAY, attempt, log).await
}

async fn search_all(
    host: Arc<Host>,
    batch: Vec<(Search, Answer)>,
    changes: Option<Digested>,
    is_crowded: bool,
    trace: Trace,
) -> Vec<Answer> {
    let (searches, answers): (Vec<_>, Vec<_>) = batch.into_iter().unzip();
    let too_many = || {
        Status::resource_exhausted(format!(
            "{UNDER_WAY_MAX} requests of this cell are under way"
        ))
    };
    let found = match &changes {
        None => Err(Status::failed_precondition(
            "the cell must send its changes again",
        )),
        Some(_) if is_crowded => Err(too_many()),
        Some(changes) => paths::find(&host, searches, changes, &trace).await,
    };

    if let Err(status) = &found
        && changes.is_some()
        && host.search_failures.admits()
    {
        tracing::error!(
            trace_id = trace.id(),
            "entities wait for their paths: {}",
            status.message()
        );
    }

    let body = |index: usize| match &found {
        Ok(paths) => answer::Body::Path(paths.get(index).cloned().unwrap_or_default()),
        Err(_) => answer::Body::PathFailed(changes.is_none()),
    };
    answers
        .into_iter()
        .enumerate()
        .map(|(index, answer)| Answer {
            body: Some(body(index)),
            ..answer
        })
        .collect()
}
