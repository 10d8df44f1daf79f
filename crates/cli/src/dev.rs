//! All five services in one process: the same code over loopback gRPC, with SQLite and a registry in memory.

use std::{
    fs::{self, File, TryLockError},
    net::{Ipv4Addr, SocketAddr},
    path::Path,
    time::Duration,
};

use anyhow::{Context, Result, bail};
use cellmesh_mesh::{
    Admin, Listening, Node, NodeConfig, listen,
    registry::Registry,
    telemetry::{Metrics, start_logging},
};
use cellmesh_proto::mesh::Service;
use tokio::{sync::watch, task::JoinSet, time};
use tokio_util::sync::CancellationToken;

use crate::{
    Bundled,
    args::{BASE_SHARDS, CACHE_MIB, Dev},
    games::Source,
    reload::Reloader,
};

pub(crate) const DATABASE_FILE: &str = "world.sqlite";
/// Short, for there is no Redis to checkpoint to.
const WRITE_BEHIND: Duration = Duration::from_secs(1);
/// After this long, a world that has not opened is taken to be stuck.
const PATIENCE: Duration = Duration::from_secs(10);

struct World {
    registry: Registry,
    metrics: Metrics,
    /// In the order of stopping.
    nodes: Vec<Node>,
    running: JoinSet<Result<()>>,
}

pub(crate) async fn run(args: Dev, games: &'static [Bundled], stop: CancellationToken) -> Result<()> {
    start_logging(false, "warn,game=info")?;
    let source = Source::find(games, &args.page.game.game)?;
    let page = args.page.page(&source)?;
    let port = |offset: u16| loopback(if args.port == 0 { 0 } else { args.port + offset });
    let other_port = "choose other ports with --port";
    let web = listen(port(0), "the page and WebSocket").await.context(other_port)?;
    let tcp = listen(port(1), "TCP clients").await.context(other_port)?;
    let admin = listen(port(2), "admin HTTP").await.context(other_port)?;
    let addresses = [web.local_addr()?, tcp.local_addr()?, admin.local_addr()?];
    let _lock = lock_folder(&args.data)?;
    let database_url = cellmesh_persistence::sqlite_url(&args.data.join(DATABASE_FILE))?;
    let mut reloader = Reloader::new(source, args.tables.clone(), &args.data);
    let Some(library) = stop.run_until_cancelled(reloader.load()).await.transpose()? else { return Ok(()) };
    let (manifest, library) = (cellmesh_host::manifest_of(&*library)?, watch::Sender::new(library));
    let shards = BASE_SHARDS as usize + manifest.spaces.iter().filter(|space| space.shard.is_some()).count();

    let (metrics, nodes, running) = Default::default();
    let mut world = World { registry: Registry::in_memory(), metrics, nodes, running };
    let host = || args.cells.config(library.subscribe(), WRITE_BEHIND);
    let storage = cellmesh_persistence::Config {
        database_url,
        redis_url: None,
        base_shards: BASE_SHARDS,
        cache_bytes: usize::from(CACHE_MIB) << 20,
        preload: false,
    };
    world.start(Service::Gate, |node| cellmesh_gate::run(node, cellmesh_gate::Config { web, tcp, page })).await?;
    world.start(Service::GameCell, |node| cellmesh_game_cell::run(node, host())).await?;
    world.start(Service::Base, |node| cellmesh_base::run(node, host())).await?;
    world.start(Service::Pathfinding, cellmesh_pathfinding::run).await?;
    world.start(Service::Persistence, |node| cellmesh_persistence::run(node, storage)).await?;
    Admin { nodes: world.nodes.clone(), metrics: world.metrics.clone() }.serve(admin);

    let gate = &world.nodes[0];
    let announce = async {
        let is_whole = || gate.until(|view| view.holdings().count() >= shards && view.member(gate.id()).is_some());
        if time::timeout(PATIENCE, is_whole()).await.is_err() {
            eprintln!(
                "The saved world has not opened. If the warnings above say that it does not fit the code, put the old \
                 type back or add #[migrate], and save. To begin a new world, stop and delete {}.",
                args.data.display()
            );
            is_whole().await;
        }
        print_urls(&manifest.game, &args.data, addresses);
    };
    let play = async { tokio::join!(announce, reloader.follow(gate, &library)) };
    tokio::select! {
        () = stop.cancelled() => {}
        _ = play => {}
        Some(ended) = world.running.join_next() => return ended?,
    }
    // The gate goes first so that the logouts are saved, and persistence last.
    for node in &world.nodes {
        node.stop();
        world.running.join_next().await.transpose()?.transpose()?;
    }
    println!("Saved in {}.", args.data.display());
    Ok(())
}

impl World {
    async fn start<F>(&mut self, service: Service, run: impl FnOnce(Listening) -> F) -> Result<()>
    where
        F: Future<Output = Result<()>> + Send + 'static,
    {
        let config =
            NodeConfig { name: service.name().to_owned(), listen: loopback(0), advertise: None, drain: Duration::ZERO };
        let listening = Listening::bind(service, config, self.registry.clone(), &self.metrics).await?;
        let (node, running) = (listening.node(), run(listening));
        self.nodes.push(node.clone());
        self.running.spawn(async move {
            let result = running.await;
            node.leave().await;
            result
        });
        Ok(())
    }
}

fn loopback(port: u16) -> SocketAddr {
    SocketAddr::new(Ipv4Addr::LOCALHOST.into(), port)
}

/// Two processes with a registry each would take the shards from each other for ever.
fn lock_folder(folder: &Path) -> Result<File> {
    let unusable = || format!("cannot keep the world in {}", folder.display());
    fs::create_dir_all(folder).with_context(unusable)?;
    let file = File::create(folder.join("lock")).with_context(unusable)?;
    match file.try_lock() {
        Ok(()) => Ok(file),
        Err(TryLockError::WouldBlock) => {
            bail!("another `cellmesh dev` is using {}; choose another --data", folder.display())
        }
        Err(TryLockError::Error(error)) => Err(error).with_context(unusable),
    }
}

fn print_urls(game: &str, data: &Path, [web, tcp, admin]: [SocketAddr; 3]) {
    println!(
        "Cellmesh is running {game}. Ctrl-C saves and stops.\n\n  play       http://{web}/\n  websocket  ws://{web}/ws\n  \
         tcp        tcp://{tcp}\n  admin      http://{admin}/readyz\n  data       {}\n",
        data.display()
    );
}
