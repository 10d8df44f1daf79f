//! The admin port: probes and metrics for anyone, and behind a token the API of docs/admin.md and
//! the console.

mod access;
mod accounts;
mod audit;
mod calls;
mod console;
mod directory;
mod entities;
mod failure;
mod fleet;
mod gather;
mod gifts;
mod observe;
mod players;
mod port;
mod probes;
mod request;
mod stats;
mod studio;
mod tables;

use std::{collections::HashMap, sync::Arc, time::Duration};

use anyhow::Result;
use axum::{
    Json, Router,
    extract::DefaultBodyLimit,
    http::StatusCode,
    routing::{get, post, put},
};
use cellmesh_mesh::{
    Channel, MESSAGE_BYTES_MAX, Node, Pool, Secret, Transport, telemetry::Metrics, tls::Certificate,
};
use cellmesh_proto::{
    Micros,
    mesh::{Member, Service},
    operations::admin_store_client::AdminStoreClient,
    persistence::{OpenWorldRequest, persistence_client::PersistenceClient},
};
use futures_util::future::join_all;
use serde_json::Value;
use tokio::{
    net::TcpListener,
    sync::{Mutex, OnceCell},
    time,
};
use tonic::{Response, Status};

pub use crate::observe::{spaces_named, start_recording};
use crate::{access::RootToken, failure::Failure};

/// The deadline for each request to another pod.
const DEADLINE: Duration = Duration::from_secs(5);
/// The deadline for a request that reads or writes many rows.
const BULK_DEADLINE: Duration = Duration::from_secs(50);
const BODY_BYTES_MAX: usize = 1 << 20;

/// What the port offers by ALPN: gRPC needs HTTP/2.
pub const PROTOCOLS: &[&str] = &["h2", "http/1.1"];

/// What the admin port of one process serves.
pub struct Config {
    /// The process's nodes. The process is ready when all of them are. The admin API reaches the
    /// mesh through the first.
    pub nodes: Vec<Node>,
    /// The process's metrics.
    pub metrics: Metrics,
    /// The root token, which may do anything. Without one, the API is closed.
    pub token: Option<Secret>,
    /// If set, the port accepts only TLS.
    pub tls: Option<Certificate>,
    /// The URL at which people reach Jaeger.
    pub traces_url: Option<String>,
    /// The console's files, by their paths.
    pub console: HashMap<String, &'static [u8]>,
}

struct Admin {
    config: Config,
    root: Option<RootToken>,
    node: Node,
    storage: Pool,
    transport: Transport,
    base_shards: OnceCell<u32>,
    table_pushes: Arc<Mutex<()>>,
}

type State = axum::extract::State<Arc<Admin>>;
type Store = AdminStoreClient<Channel>;
type Answer = Result<Json<Value>, Failure>;

/// Serves until the process ends.
pub fn serve(mut config: Config, listener: TcpListener) -> Result<()> {
    let tls = config.tls.take();
    let node = config.nodes[0].clone();
    let root = config.token.as_ref().map(RootToken::new).transpose()?;
    let storage = Pool::new(&node, Service::Persistence);
    let transport = Transport::unmetered(&node);
    let admin = Arc::new(Admin {
        config,
        root,
        node,
        storage,
        transport,
        base_shards: OnceCell::new(),
        table_pushes: Arc::default(),
    });

    let routes = Router::new()
        .route_service("/cellmesh.studio.v1.Studio/Call", studio::service(&admin))
        .route("/healthz", get(probes::healthy))
        .route("/readyz", get(probes::ready))
        .route("/metrics", get(probes::metrics))
        .route("/v1/world", get(calls::world))
        .route("/v1/call", post(calls::call))
        .route("/v1/pods", get(fleet::pods))
        .route("/v1/shards", get(fleet::shards))
        .route("/v1/systems", get(fleet::systems))
        .route("/v1/calls", get(fleet::calls))
        .route("/v1/move", post(fleet::r#move))
        .route("/v1/drain", post(fleet::drain))
        .route("/v1/map", get(entities::map))
        .route("/v1/entities/{entity}", get(entities::show))
        .route("/v1/players", get(directory::list))
        .route("/v1/players/{account}", get(directory::show))
        .route("/v1/trace", post(observe::trace))
        .route("/v1/tail", post(observe::tail))
        .route("/v1/record", post(observe::record))
        .route("/v1/kick", post(players::kick))
        .route("/v1/bans", get(players::bans))
        .route("/v1/ban", post(players::ban))
        .route("/v1/unban", post(players::unban))
        .route("/v1/broadcast", post(players::broadcast))
        .route(
            "/v1/accounts/{account}",
            get(accounts::export).delete(accounts::erase),
        )
        .route("/v1/gifts", get(gifts::list).post(gifts::create))
        .route("/v1/gifts/{name}", get(gifts::export))
        .route("/v1/gifts/{name}/expire", post(gifts::expire))
        .route("/v1/stats", get(stats::show))
        .route("/v1/audit", get(audit::list))
        .route("/v1/tokens", get(access::list).post(access::create))
        .route("/v1/tokens/revoke", post(access::revoke))
        .route(
            "/v1/tables",
            put(tables::put)
                .get(tables::live)
                .layer(DefaultBodyLimit::max(tables::BYTES_MAX)),
        )
        .route(
            "/v1/tables/preview",
            post(tables::preview).layer(DefaultBodyLimit::max(tables::BYTES_MAX)),
        )
        .method_not_allowed_fallback(async || {
            Failure(
                StatusCode::METHOD_NOT_ALLOWED,
                "this path takes another method".to_owned(),
            )
        })
        .fallback(console::file)
        .layer(DefaultBodyLimit::max(BODY_BYTES_MAX));

    tokio::spawn(port::serve(
        admin.node.clone(),
        listener,
        tls,
        console::with_security_headers(routes.with_state(admin)),
    ));
    Ok(())
}

impl Admin {
    async fn base_shards(&self) -> Result<u32, Failure> {
        let open = |channel| async {
            PersistenceClient::new(channel)
                .open_world(OpenWorldRequest::default())
                .await
        };
        let ask = || async {
            self.storage
                .call(DEADLINE, open)
                .await
                .map(|world| world.into_inner().base_shards)
        };
        Ok(*self.base_shards.get_or_try_init(ask).await?)
    }

    /// Calls the admin store on any persistence pod.
    async fn admin_store<T, F>(&self, ask: impl Fn(Store) -> F) -> Result<T, Failure>
    where
        F: Future<Output = Result<Response<T>, Status>>,
    {
        self.admin_store_within(DEADLINE, ask).await
    }

    async fn admin_store_within<T, F>(
        &self,
        deadline: Duration,
        ask: impl Fn(Store) -> F,
    ) -> Result<T, Failure>
    where
        F: Future<Output = Result<Response<T>, Status>>,
    {
        let ask = |channel| {
            ask(AdminStoreClient::new(channel).max_decoding_message_size(MESSAGE_BYTES_MAX))
        };
        Ok(self.storage.call(deadline, ask).await?.into_inner())
    }

    async fn ask<T, F>(&self, pod: &Member, ask: impl FnOnce(Channel) -> F) -> Result<T, Status>
    where
        F: Future<Output = Result<Response<T>, Status>>,
    {
        let answer = time::timeout(DEADLINE, ask(self.node.channel(pod)?)).await;
        Ok(answer
            .unwrap_or_else(|_| Err(Status::unavailable(format!("{} does not answer", pod.name))))?
            .into_inner())
    }

    /// Calls every pod of the given services, concurrently.
    async fn ask_each<T, F>(
        &self,
        services: &[Service],
        ask: impl Fn(Channel) -> F,
    ) -> Vec<(Member, Result<T, Status>)>
    where
        F: Future<Output = Result<Response<T>, Status>>,
    {
        let view = self.node.view();
        let ask = &ask;
        let pods = Vec::from_iter(
            view.all()
                .iter()
                .filter(|pod| services.contains(&pod.service()))
                .cloned(),
        );
        let answers = join_all(Vec::from_iter(pods.iter().map(|pod| self.ask(pod, ask)))).await;
        pods.into_iter().zip(answers).collect()
    }
}

fn timestamp(time: Micros) -> Value {
    jiff::Timestamp::from_millisecond((time / 1000).cast_signed())
        .ok()
        .map(|time| time.to_string())
        .into()
}
