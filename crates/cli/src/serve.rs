//! One service in its own process.

use std::{net::SocketAddr, time::Duration};

use anyhow::{Result, ensure};
use cellmesh_mesh::{
    Listening, NodeConfig, Signer, listen,
    registry::{EtcdConfig, Registry},
    telemetry::{Metrics, start_logging},
};
use cellmesh_proto::mesh::Service as Role;
use tokio::sync::watch;
use tokio_util::sync::CancellationToken;

use crate::{
    Bundled,
    args::{Host, LogFormat, Mesh, Service},
    games::Source,
    web::console,
};

const WRITE_BEHIND: Duration = Duration::from_secs(30);

pub(crate) async fn run(
    service: Service,
    games: &'static [Bundled],
    stop: CancellationToken,
) -> Result<()> {
    start_logging(
        service.mesh().log_format == LogFormat::Json,
        "info,sqlx=warn",
        cellmesh::__private::divert,
    )?;
    let mesh = service.mesh();
    ensure!(
        !mesh.mesh_secret.is_empty() || mesh.bind.is_loopback(),
        "without --mesh-secret, whoever reaches a service could read and change the world, so it listens on loopback only; \
         give every service the same secret to bind {}",
        mesh.bind
    );

    let host = async |args: &Host| {
        let library = Source::find(games, &args.game.game)?.load(None).await?;
        anyhow::Ok(
            args.cells
                .config(watch::channel(library).1, WRITE_BEHIND, args.mesh.cpus()),
        )
    };
    match service {
        Service::Gate {
            page,
            port,
            tcp_port,
            access,
            mesh,
        } => {
            let policy = access.policy()?;
            let page = page.page(&Source::find(games, &page.game.game)?)?;
            let web = listen(SocketAddr::new(mesh.bind, port), "the page and WebSocket").await?;
            let tcp = listen(SocketAddr::new(mesh.bind, tcp_port), "TCP clients").await?;
            let gate = async |listening| {
                tracing::info!(web = %web.local_addr()?, tcp = %tcp.local_addr()?, "listening for clients");
                cellmesh_gate::run(
                    listening,
                    cellmesh_gate::Config {
                        web,
                        tcp,
                        page,
                        policy,
                    },
                )
                .await
            };
            serve(Role::Gate, mesh, stop, gate).await
        }
        Service::Base(args) => {
            let config = host(&args).await?;
            serve(Role::Base, args.mesh, stop, |listening| {
                cellmesh_base::run(listening, config)
            })
            .await
        }
        Service::GameCell(args) => {
            let config = host(&args).await?;
            serve(Role::GameCell, args.mesh, stop, |listening| {
                cellmesh_game_cell::run(listening, config, args.cells.split_above)
            })
            .await
        }
        Service::Pathfinding(mesh) => {
            serve(Role::Pathfinding, mesh, stop, cellmesh_pathfinding::run).await
        }
        Service::Persistence {
            database_url,
            redis,
            base_shards,
            accept_migration,
            cache_mib,
            preload,
            outside,
            mesh,
        } => {
            let redis = redis.config()?;
            let outside = outside.config()?;
            let cache_bytes = usize::from(cache_mib) << 20;
            let config = cellmesh_persistence::Config {
                database_url,
                redis,
                base_shards,
                accepted_migration: accept_migration.unwrap_or_default(),
                cache_bytes,
                preload,
                outside,
            };
            serve(Role::Persistence, mesh, stop, |listening| {
                cellmesh_persistence::run(listening, config)
            })
            .await
        }
    }
}

async fn serve(
    role: Role,
    mesh: Mesh,
    stop: CancellationToken,
    service: impl AsyncFnOnce(Listening) -> Result<()>,
) -> Result<()> {
    let signer = Signer::new(
        "--mesh-secret",
        mesh.mesh_secret
            .iter()
            .map(|secret| secret.expose().as_bytes()),
    )?;
    let cpus = mesh.cpus();
    let enable_auth = mesh.etcd_access.etcd_enable_auth;
    let lease = Duration::from_secs(mesh.lease_seconds.into());
    let user = mesh.etcd_access.user()?;
    let endpoints = mesh.etcd;
    let cluster = mesh.cluster;
    let tls = mesh.etcd_access.tls()?;
    let registry = Registry::etcd(EtcdConfig {
        endpoints,
        cluster,
        lease,
        user,
        enable_auth,
        tls,
    })?;

    let admin = listen(SocketAddr::new(mesh.bind, mesh.admin_port), "admin HTTP").await?;
    let config = NodeConfig {
        name: mesh
            .name
            .unwrap_or_else(|| format!("{}-{}", role.name(), std::process::id())),
        listen: SocketAddr::new(mesh.bind, mesh.grpc_port),
        advertise: mesh.advertise,
        drain: Duration::from_secs(mesh.drain_seconds.into()),
        signer,
        cpus,
    };
    let metrics = Metrics::default();
    let listening = Listening::bind(role, config, registry, &metrics).await?;
    let node = listening.node();
    tracing::info!(service = role.name(), member = %node.id(), admin = %admin.local_addr()?, "starting");

    let tls = mesh.admin.tls()?;
    let nodes = vec![node.clone()];
    let traces_url = mesh.admin.traces_url()?;
    let token = mesh.admin.admin_token;
    cellmesh_admin::serve(
        cellmesh_admin::Config {
            nodes,
            metrics,
            token,
            tls,
            traces_url,
            console: console(),
        },
        admin,
    )?;

    let stopping = node.clone();
    tokio::spawn(async move {
        stop.cancelled().await;
        stopping.stop();
    });
    let result = service(listening).await;
    node.leave().await;
    result
}
