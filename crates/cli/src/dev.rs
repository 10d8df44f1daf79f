//! All five services in one process: the same code over loopback gRPC, with SQLite and a registry
//! in memory.

use std::{
    fs::{self, File, TryLockError},
    io::Write,
    net::{Ipv4Addr, SocketAddr},
    path::Path,
    time::Duration,
};

use anyhow::{Context, Result, anyhow, bail};
use cellmesh_mesh::{
    Listening, Node, NodeConfig, Secret, Signer, View, listen, random_bytes,
    registry::Registry,
    telemetry::{Metrics, start_logging},
};
use cellmesh_proto::{mesh::Service, shard::Manifest};
use futures_util::{StreamExt, stream};
use tokio::{sync::watch, task::JoinSet, time};
use tokio_util::sync::CancellationToken;

use crate::{
    Bundled,
    args::{BASE_SHARDS, CACHE_MIB, Dev, available_cpus},
    games::Source,
    recording::RecordingFile,
    reload::Reloader,
    slow_port,
    web::console,
};

pub(crate) const DATABASE_FILE: &str = "world.sqlite";
/// How often shards save to SQL. It is short, because there is no Redis to checkpoint to.
const WRITE_BEHIND: Duration = Duration::from_secs(1);
/// After this long, a world that has not opened is taken to be stuck.
const PATIENCE: Duration = Duration::from_secs(10);

struct World {
    registry: Registry,
    signer: Signer,
    metrics: Metrics,
    /// In the order in which they are stopped.
    nodes: Vec<Node>,
    running: JoinSet<Result<()>>,
}

pub(crate) async fn run(
    args: Dev,
    games: &'static [Bundled],
    stop: CancellationToken,
) -> Result<()> {
    start_logging(false, "warn,game=info", cellmesh::__private::divert)?;
    let source = Source::find(games, &args.page.game.game)?;
    let page = args.page.page(&source)?;
    let policy = args.access.policy()?;
    let traces_url = args.admin.traces_url()?;
    let has_tls = policy.tls.is_some();
    let has_page = page.folder.is_some() || page.embedded.contains_key("index.html");

    let port = |offset: u16| {
        loopback(if args.port == 0 {
            0
        } else {
            args.port + offset
        })
    };
    let other_port = "choose other ports with --port";
    let web = listen(port(0), "the page and WebSocket")
        .await
        .context(other_port)?;
    let tcp = listen(port(1), "TCP clients").await.context(other_port)?;
    let admin = listen(port(2), "admin HTTP").await.context(other_port)?;
    let addresses = [web.local_addr()?, tcp.local_addr()?, admin.local_addr()?];
    let web = slow_port::behind(web, args.network.latency()).await?;
    let tcp = slow_port::behind(tcp, args.network.latency()).await?;
    let tls = args.admin.tls()?;
    let admin_scheme = if tls.is_some() { "https" } else { "http" };

    let _lock = lock_folder(&args.data)?;
    let create = |file| RecordingFile::create(file, args.record_max_mib);
    let recording = args.record.as_deref().map(create).transpose()?;
    let token = Some(
        args.admin
            .admin_token
            .map_or_else(|| own_token(&args.data), Ok)?,
    );
    let database_url = cellmesh_persistence::sqlite_url(&args.data.join(DATABASE_FILE))?;

    let mut reloader = Reloader::new(source, args.tables.clone(), &args.data);
    let Some(library) = stop
        .run_until_cancelled(reloader.load())
        .await
        .transpose()?
    else {
        return Ok(());
    };
    let manifest = cellmesh_host::manifest_of(&*library)?;
    if let Some(name) = &args.record_space {
        check_space(&manifest, name)?;
    }
    let library = watch::Sender::new(library);
    let shards = BASE_SHARDS as usize
        + manifest
            .spaces
            .iter()
            .filter(|space| space.shard.is_some())
            .count();

    let signer = Signer::new("a random key", [&random_bytes::<32>()[..]])?;
    let mut world = World {
        registry: Registry::in_memory(),
        signer,
        metrics: Default::default(),
        nodes: Default::default(),
        running: Default::default(),
    };
    let host = || cellmesh_host::Config {
        reports_unknown_arguments: true,
        ..args
            .cells
            .config(library.subscribe(), WRITE_BEHIND, available_cpus())
    };
    let storage = cellmesh_persistence::Config {
        database_url,
        redis: None,
        base_shards: BASE_SHARDS,
        accepted_migration: 0,
        cache_bytes: usize::from(CACHE_MIB) << 20,
        preload: false,
        outside: args.outside.config()?,
    };

    world
        .start(Service::Gate, |node| {
            cellmesh_gate::run(
                node,
                cellmesh_gate::Config {
                    web,
                    tcp,
                    page,
                    policy,
                },
            )
        })
        .await?;
    for _ in 0..args.cell_pods {
        world
            .start(Service::GameCell, |node| {
                cellmesh_game_cell::run(node, host(), args.cells.split_above)
            })
            .await?;
    }
    world
        .start(Service::Base, |node| cellmesh_base::run(node, host()))
        .await?;
    world
        .start(Service::Pathfinding, cellmesh_pathfinding::run)
        .await?;
    world
        .start(Service::Persistence, |node| {
            cellmesh_persistence::run(node, storage)
        })
        .await?;

    let nodes = world.nodes.clone();
    let metrics = world.metrics.clone();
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

    let gate = &world.nodes[0];
    let mut recorder = JoinSet::new();
    let announce = async {
        let is_whole = || {
            gate.until(|view| view.holdings().count() >= shards && view.member(gate.id()).is_some())
        };
        if time::timeout(PATIENCE, is_whole()).await.is_err() {
            eprintln!(
                "The saved world has not opened yet. If warnings above say that it does not fit the code, put the old type \
                 back or add #[migrate], and save; or, to begin a new world, stop and delete {}. If there are none, wait.",
                args.data.display()
            );
            is_whole().await;
        }
        if let Some(file) = recording {
            println!(
                "Recording {}.",
                args.record_space.as_deref().unwrap_or("all shards")
            );
            let (node, game) = (gate.clone(), manifest.game.clone());
            recorder.spawn(record(
                node,
                game,
                args.record_space.clone(),
                file,
                stop.clone(),
            ));
        }
        print_urls(
            &manifest.game,
            &args.data,
            addresses,
            has_tls,
            admin_scheme,
            has_page,
        );
    };

    let play = async { tokio::join!(announce, reloader.follow(gate, &library)) };
    tokio::select! {
        () = stop.cancelled() => {}
        _ = play => {}
        Some(ended) = world.running.join_next() => return ended?,
    }

    recorder.join_all().await;

    // The gate goes first so that the logouts are saved, and persistence last.
    for pods in world.nodes.chunk_by(|a, b| a.service() == b.service()) {
        for pod in pods.iter() {
            pod.stop();
        }
        for _ in pods {
            world.running.join_next().await.transpose()?.transpose()?;
        }
    }
    println!("Saved in {}.", args.data.display());
    Ok(())
}

impl World {
    async fn start<F>(&mut self, service: Service, run: impl FnOnce(Listening) -> F) -> Result<()>
    where
        F: Future<Output = Result<()>> + Send + 'static,
    {
        let (name, metrics) = match self
            .nodes
            .iter()
            .filter(|node| node.service() == service)
            .count()
        {
            0 => (service.name().to_owned(), self.metrics.clone()),
            before => {
                let name = format!("{}-{}", service.name(), before + 1);
                (name.clone(), self.metrics.of_extra_node(&name))
            }
        };

        let config = NodeConfig {
            name,
            listen: loopback(0),
            advertise: None,
            drain: Duration::ZERO,
            signer: self.signer.clone(),
            cpus: available_cpus(),
        };

        let listening = Listening::bind(service, config, self.registry.clone(), &metrics).await?;
        let node = listening.node();
        let running = run(listening);
        self.nodes.push(node.clone());
        self.running.spawn(async move {
            let result = running.await;
            node.leave().await;
            result
        });
        Ok(())
    }
}

/// A match may open only later, so a name is checked against the game's spaces and templates.
fn check_space(manifest: &Manifest, name: &str) -> Result<()> {
    let known = Vec::from_iter(manifest.spaces.iter().map(|space| &*space.name));
    let space = name.trim_start_matches("cell/").split('#').next();
    if !known.contains(&space.unwrap_or_default()) {
        bail!(
            "there is no space `{name}` to record; the game has: {}",
            known.join(", ")
        );
    }
    Ok(())
}

/// Records until the file is full or the world stops. A space that is named may open later.
async fn record(
    node: Node,
    game: String,
    space: Option<String>,
    file: RecordingFile,
    stop: CancellationToken,
) {
    let recording = async {
        let mut first_cell = None;
        if let Some(name) = &space {
            let find = |view: &View| cellmesh_admin::spaces_named(view, name).pop();
            stop.run_until_cancelled(node.until(|view| find(view).is_some()))
                .await;
            let found = find(&node.view());
            first_cell = Some(found.with_context(|| format!("no space `{name}` has opened"))?);
        }
        let mut entries = cellmesh_admin::start_recording(&node, first_cell).await?;
        let entries = stream::poll_fn(move |context| entries.poll_recv(context));
        let entries =
            entries.map(|entry| entry.map_err(|status| anyhow!(status.message().to_owned())));
        file.fill(&game, entries.take_until(stop.cancelled())).await
    };
    match recording.await {
        Ok(summary) => println!("{summary}"),
        Err(error) => eprintln!("error: {error:#}"),
    }
}

fn loopback(port: u16) -> SocketAddr {
    SocketAddr::new(Ipv4Addr::LOCALHOST.into(), port)
}

/// Locks the data folder. Two processes, each with its own registry, would take the shards from
/// each other for ever.
fn lock_folder(folder: &Path) -> Result<File> {
    let unusable = || format!("cannot keep the world in {}", folder.display());
    fs::create_dir_all(folder).with_context(unusable)?;
    let file = File::create(folder.join("lock")).with_context(unusable)?;
    match file.try_lock() {
        Ok(()) => Ok(file),
        Err(TryLockError::WouldBlock) => {
            bail!(
                "another `cellmesh dev` is using {}; choose another --data",
                folder.display()
            )
        }
        Err(TryLockError::Error(error)) => Err(error).with_context(unusable),
    }
}

/// The admin token in the data folder. It is made on first use, and only this user can read it.
fn own_token(folder: &Path) -> Result<Secret> {
    let path = folder.join("admin-token");
    let mut options = File::options();
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
    if fs::metadata(&path).map_or(true, |file| file.len() == 0) {
        let token = format!("{:032x}\n", u128::from_be_bytes(random_bytes()));
        let written = options
            .write(true)
            .create(true)
            .open(&path)
            .and_then(|mut file| file.write_all(token.as_bytes()));
        written.with_context(|| format!("cannot write {}", path.display()))?;
    }
    fs::read_to_string(&path)
        .map(Secret::from)
        .with_context(|| format!("cannot read {}", path.display()))
}

fn print_urls(
    game: &str,
    data: &Path,
    [web, tcp, admin]: [SocketAddr; 3],
    has_tls: bool,
    admin_scheme: &str,
    has_page: bool,
) {
    let [http, ws, plain] = if has_tls {
        ["https", "wss", "tls"]
    } else {
        ["http", "ws", "tcp"]
    };
    let play = if has_page {
        format!("  play       {http}://{web}/\n")
    } else {
        String::new()
    };
    println!(
        "Cellmesh is running {game}. Ctrl-C saves and stops.\n\n{play}  websocket  {ws}://{web}/ws\n  \
         tcp        {plain}://{tcp}\n  admin      {admin_scheme}://{admin}/\n  data       {}\n\n\
         The console is on the admin port. `cellmesh ctl console` prints a link that signs in.\n",
        data.display()
    );
}
