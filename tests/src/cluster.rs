//! The stores, and services as separate processes.

use std::{
    ops::{Deref, DerefMut},
    path::PathBuf,
    process::Command,
    sync::atomic::{AtomicU32, Ordering},
};

use cellmesh_client::GateAddress;
use cellmesh_mesh::View;
use cellmesh_proto::mesh::{Member, Service};
use serde_json::Value;

use crate::{
    ADMIN_TOKEN, Etcd, Observer, Postgres, Process, Redis, eventually, free_port, get, mesh_secret,
    stores::LOOPBACK,
};

pub struct Cluster {
    pub etcd: Etcd,
    pub redis: Redis,
    pub postgres: Postgres,
    pub observer: Observer,
    /// Variables for the pods that are started from now on.
    pub env: Vec<(&'static str, String)>,
    binary: PathBuf,
}

pub struct Pod {
    pub name: String,
    process: Process,
}

impl Cluster {
    pub const BASE_SHARDS: usize = 8;
    pub const REALM_CELLS: usize = 9;
    const BAZAAR_CELLS: usize = 4;
    pub const REALM_SHARDS: usize = Self::BASE_SHARDS + Self::REALM_CELLS;

    /// The stores, and no service yet.
    pub async fn start(binary: impl Into<PathBuf>, game: &str) -> Self {
        Self::start_on(LOOPBACK, binary, game).await
    }

    pub async fn start_on(host: &str, binary: impl Into<PathBuf>, game: &str) -> Self {
        let [etcd, redis, postgres] = [(); 3].map(|()| free_port());
        let (etcd, redis, postgres) = tokio::join!(
            Etcd::start_on(host, etcd),
            Redis::start_on(host, redis),
            Postgres::start_on(host, postgres)
        );
        let (observer, _) = Observer::start(&etcd.url, "cellmesh", Service::Unspecified).await;
        let env = vec![
            ("CELLMESH_ETCD", etcd.url.clone()),
            ("CELLMESH_DATABASE_URL", postgres.url.clone()),
            ("CELLMESH_REDIS_URL", redis.url.clone()),
            ("CELLMESH_BASE_SHARDS", Self::BASE_SHARDS.to_string()),
            ("CELLMESH_GAME", game.to_owned()),
        ];
        Self {
            etcd,
            redis,
            postgres,
            observer,
            env,
            binary: binary.into(),
        }
    }

    pub fn spawn(&self, service: Service) -> Pod {
        Pod::spawn(Command::new(&self.binary), service, &self.env)
    }

    /// Starts a pod with further variables of its own.
    pub fn spawn_with(&self, service: Service, env: &[(&'static str, String)]) -> Pod {
        Pod::spawn(
            Command::new(&self.binary),
            service,
            &[&self.env[..], env].concat(),
        )
    }

    /// Starts a pod, and waits until it is ready.
    pub async fn add(&self, service: Service) -> Pod {
        let pod = self.spawn(service);
        pod.ready().await;
        pod
    }

    /// Starts one pod of each service, and waits until every base shard and every cell of Realm or
    /// the bazaar runs. Returns the pods in this order: gate, base, game-cell, pathfinding and
    /// persistence.
    pub async fn add_all(&self) -> [Pod; 5] {
        use Service::{Base, GameCell, Gate, Pathfinding, Persistence};
        let pods =
            [Gate, Base, GameCell, Pathfinding, Persistence].map(|service| self.spawn(service));
        for pod in &pods {
            pod.ready().await;
        }
        let cells = match self.variable("CELLMESH_GAME") {
            "realm" => Self::REALM_CELLS,
            "bazaar" => Self::BAZAAR_CELLS,
            _ => 0,
        };
        self.observer
            .until("every shard", |view| {
                view.holdings().count() >= self.base_shards() + cells
            })
            .await;
        pods
    }

    pub fn base_shards(&self) -> usize {
        self.variable("CELLMESH_BASE_SHARDS").parse().unwrap()
    }

    fn variable(&self, name: &str) -> &str {
        &self.env.iter().rfind(|(key, _)| *key == name).unwrap().1
    }
}

impl Pod {
    pub fn spawn(mut command: Command, service: Service, env: &[(&str, String)]) -> Self {
        static COUNT: AtomicU32 = AtomicU32::new(1);
        let name = format!(
            "{}-{}",
            service.name(),
            COUNT.fetch_add(1, Ordering::Relaxed)
        );
        command
            .env_clear()
            .arg(service.name())
            .args(["--name", &name, "--log-format", "json"]);
        command.envs(
            ["PORT", "TCP_PORT", "GRPC_PORT", "ADMIN_PORT"]
                .map(|port| (format!("CELLMESH_{port}"), "0")),
        );
        command
            .env("CELLMESH_MESH_SECRET", mesh_secret())
            .env("CELLMESH_ADMIN_TOKEN", ADMIN_TOKEN);
        Self {
            process: Process::start(&name, command.envs(env.iter().cloned())),
            name,
        }
    }

    /// The value of a field in the first log line that has it.
    pub async fn logged(&self, field: &str) -> String {
        let line: Value = serde_json::from_str(&self.logs(&format!("\"{field}\":")).await).unwrap();
        line[field].as_str().unwrap().to_owned()
    }

    pub async fn admin(&self, path: &str) -> Option<(u16, String)> {
        get(&format!("http://{}{path}", self.logged("admin").await)).await
    }

    pub async fn ready(&self) {
        let ready = async || {
            self.admin("/readyz")
                .await
                .filter(|(status, _)| *status == 200)
        };
        eventually(&format!("{} to be ready", self.name), ready).await;
    }

    /// Waits until `/readyz` fails with a body that contains `reason`.
    pub async fn unready(&self, reason: &str) {
        let unready = async || {
            self.admin("/readyz")
                .await
                .filter(|(status, body)| *status == 503 && body.contains(reason))
        };
        eventually(
            &format!("{} to be unready with `{reason}`", self.name),
            unready,
        )
        .await;
    }

    /// The sum of the samples whose line starts with `start`.
    pub async fn metric(&self, start: &str) -> f64 {
        let (_, text) = self.admin("/metrics").await.unwrap();
        let samples = text.lines().filter(|line| line.starts_with(start));
        samples
            .map(|line| line.rsplit(' ').next().unwrap().parse::<f64>().unwrap())
            .sum()
    }

    pub async fn websocket(&self) -> GateAddress {
        format!("ws://{}/ws", self.logged("web").await)
            .parse()
            .unwrap()
    }

    pub async fn tcp(&self) -> GateAddress {
        format!("tcp://{}", self.logged("tcp").await)
            .parse()
            .unwrap()
    }

    pub fn member<'a>(&self, view: &'a View, service: Service) -> Option<&'a Member> {
        view.members(service)
            .find(|member| member.name == self.name)
    }

    pub fn shards(&self, view: &View) -> usize {
        view.holdings()
            .filter(|(owner, _)| owner.name == self.name)
            .count()
    }
}

impl Deref for Pod {
    type Target = Process;

    fn deref(&self) -> &Process {
        &self.process
    }
}

impl DerefMut for Pod {
    fn deref_mut(&mut self) -> &mut Process {
        &mut self.process
    }
}
