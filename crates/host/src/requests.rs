//! Carries out a shard's requests: path searches, loads, claims, opening spaces, fetching durable
//! calls, and external requests.
//!
//! Each request runs as a task on the I/O runtime, and its answer is an input of a later step. A
//! request to storage is retried until it is answered. Only path searches and external requests can
//! fail or time out.

use std::{sync::Arc, time::Duration};

use bytes::Bytes;
use cellmesh_mesh::telemetry::Trace;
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

use crate::{Host, paths, placement};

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
            let answer = Answer {
                entity,
                ticket,
                trace: trace.clone(),
                body: None,
            };
            let trace = Trace(trace);
            let io = &host.io;
            let host = Arc::clone(host);
            match body {
                Some(request::Body::Path(search)) if trace.is_sampled() => {
                    self.under_way.spawn_on(
                        search_all(host, vec![(search, answer)], is_crowded, trace),
                        io,
                    );
                }
                Some(request::Body::Path(search)) => searches.push((search, answer)),
                Some(request::Body::Load(_)) => {
                    let load = async move {
                        let records = retry(&trace, || {
                            host.storage.load(LoadRequest { entity, ..loading }, &trace)
                        })
                        .await;
                        vec![Answer {
                            body: Some(answer::Body::Loaded(records)),
                            ..answer
                        }]
                    };
                    self.under_way.spawn_on(load, io);
                }
                Some(request::Body::Fetch(fetch)) => {
                    let fetch = async move {
                        let fetched = retry(&trace, || {
                            host.storage
                                .fetch_calls(ShardId(loading.shard), fetch.after)
                        })
                        .await;
                        vec![Answer {
                            body: Some(answer::Body::Fetched(fetched)),
                            ..answer
                        }]
                    };
                    self.under_way.spawn_on(fetch, io);
                }
                Some(request::Body::Scan(scan)) => {
                    let scan = async move {
                        let scanned = retry(&trace, || {
                            host.storage.scan(ShardId(loading.shard), scan.after)
                        })
                        .await;
                        vec![Answer {
                            body: Some(answer::Body::Scanned(scanned)),
                            ..answer
                        }]
                    };
                    self.under_way.spawn_on(scan, io);
                }
                Some(request::Body::ExternalRequest(external_request)) => {
                    let ask = async move {
                        let external_result =
                            run_external_request(&host, external_request, is_crowded, &trace).await;
                        Vec::from_iter(external_result.map(|external_result| Answer {
                            body: Some(answer::Body::ExternalResult(external_result)),
                            ..answer
                        }))
                    };
                    self.under_way.spawn_on(ask, io);
                }
                Some(request::Body::Open(opening)) => {
                    let open = async move {
                        let instance_status =
                            retry(&trace, || host.storage.open_space(&opening, &trace)).await;
                        placement::start_new(&host, opening, &trace).await;
                        vec![Answer {
                            body: Some(answer::Body::InstanceStatus(instance_status.into())),
                            ..answer
                        }]
                    };
                    self.under_way.spawn_on(open, io);
                }
                Some(request::Body::Inquire(_)) => {
                    let inquire = async move {
                        let space = ShardId(entity.unwrap_or_default().high);
                        let is_running = host.node.view().is_announced(space);
                        let instance_status = if is_running {
                            InstanceStatus::Open
                        } else {
                            retry(&trace, || host.storage.find_space(space)).await
                        };
                        vec![Answer {
                            body: Some(answer::Body::InstanceStatus(instance_status.into())),
                            ..answer
                        }]
                    };
                    self.under_way.spawn_on(inquire, io);
                }
                // A traced claim goes alone to get its own span, and a large one to keep batches
                // small.
                Some(request::Body::Claim(claim))
                    if trace.is_sampled()
                        || claim.encoded_len() > CLAIM_BATCH_BYTES_MAX / CLAIM_BATCH_MAX =>
                {
                    self.under_way.spawn_on(
                        claim_all(host, self.fence.subscribe(), vec![(claim, answer)], trace),
                        io,
                    );
                }
                Some(request::Body::Claim(claim)) => claims.push((claim, answer)),
                None => {}
            }
        }

        let on_one_grid = searches.chunk_by(|(a, _), (b, _)| a.toggled == b.toggled);
        for batch in on_one_grid.flat_map(|searches| searches.chunks(SEARCH_BATCH_MAX)) {
            self.under_way.spawn_on(
                search_all(
                    Arc::clone(host),
                    batch.to_vec(),
                    is_crowded,
                    Trace::default(),
                ),
                &host.io,
            );
        }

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
    let mut logged = false;
    loop {
        match attempt().await {
            Ok(answer) => return answer,
            // A fenced claim is no error: its shard is moving, and will make the claim again.
            Err(status) if logged || status.code() == Code::FailedPrecondition => {}
            Err(status) => {
                tracing::warn!(
                    trace_id = trace.id(),
                    "an entity waits for storage: {}",
                    status.message()
                );
                logged = true;
            }
        }
        time::sleep(RETRY_DELAY).await;
    }
}

async fn search_all(
    host: Arc<Host>,
    batch: Vec<(Search, Answer)>,
    is_crowded: bool,
    trace: Trace,
) -> Vec<Answer> {
    let (searches, answers): (Vec<_>, Vec<_>) = batch.into_iter().unzip();
    let too_many = || {
        Status::resource_exhausted(format!(
            "{UNDER_WAY_MAX} requests of this cell are under way"
        ))
    };
    let found = if is_crowded {
        Err(too_many())
    } else {
        paths::find(&host, searches, &trace).await
    };

    if let Err(status) = &found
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
        Err(_) => answer::Body::PathFailed(true),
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
