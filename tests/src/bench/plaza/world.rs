//! A world as the chart runs it by default: five services, three stores, 128 base shards and
//! sampled traces.

use std::time::Duration;

use anyhow::Result;
use axum::{Router, body::Bytes};
use cellmesh_proto::mesh::Service::{self, Base, GameCell, Gate, Pathfinding, Persistence};
use cellmesh_tests::{Cluster, Pod, Process};
use tokio::net::TcpListener;
use tokio_util::task::AbortOnDropHandle;

const SERVICES: [Service; 5] = [Gate, Base, GameCell, Pathfinding, Persistence];
const BASE_SHARDS: usize = 128;

pub(super) struct World {
    /// One of each service, and then any that were added.
    pods: Vec<(Service, Pod)>,
    pub(super) cluster: Cluster,
    _collector: AbortOnDropHandle<std::io::Result<()>>,
}

impl World {
    pub(super) async fn start(game: &str, settings: &[(&'static str, &str)]) -> Result<Self> {
        let mut cluster = Cluster::start(std::env::current_exe()?, game).await;
        let traces = TcpListener::bind("127.0.0.1:0").await?;
        cluster
            .env
            .push(("CELLMESH_BASE_SHARDS", BASE_SHARDS.to_string()));
        cluster.env.push((
            "OTEL_EXPORTER_OTLP_ENDPOINT",
            format!("http://{}", traces.local_addr()?),
        ));
        cluster.env.extend(
            settings
                .iter()
                .map(|(name, value)| (*name, value.to_string())),
        );
        let collector = axum::serve(traces, Router::new().fallback(async |_spans: Bytes| ()));
        let _collector = AbortOnDropHandle::new(tokio::spawn(collector.into_future()));

        let pods = Vec::from(SERVICES.map(|service| (service, cluster.spawn(service))));
        futures_util::future::join_all(pods.iter().map(|(_, pod)| pod.ready())).await;
        // Arena and the ladder have only instances, and the other games have one space each.
        let shards = BASE_SHARDS + usize::from(!["arena", "ladder"].contains(&game));
        cluster
            .observer
            .until("every shard", |view| view.holdings().count() >= shards)
            .await;
        Ok(Self {
            pods,
            cluster,
            _collector,
        })
    }

    /// Kills the services.
    pub(super) fn into_stores(self) -> Cluster {
        self.cluster
    }

    pub(super) async fn add(&mut self, service: Service) {
        self.pods.push((service, self.cluster.add(service).await));
    }

    pub(super) fn pods(&self, wanted: Service) -> impl Iterator<Item = &Pod> {
        self.pods
            .iter()
            .filter(move |(service, _)| *service == wanted)
            .map(|(_, pod)| pod)
    }

    pub(super) fn pod(&self, service: Service) -> &Pod {
        self.pods(service).next().expect("there is one of each")
    }

    /// The resident memory of each service, in MiB.
    pub(super) fn memory(&self) -> [(&'static str, f64); 5] {
        SERVICES.map(|service| {
            (
                service.name(),
                self.pods(service)
                    .map(|pod| pod.resident_kib() as f64 / 1024.0)
                    .sum(),
            )
        })
    }

    /// The bytes that Redis has been sent so far.
    pub(super) fn checkpoint_bytes(&self) -> u64 {
        let stats = self.cluster.redis.command(&["INFO", "stats"]);
        stats
            .lines()
            .find_map(|line| line.strip_prefix("total_net_input_bytes:")?.parse().ok())
            .unwrap()
    }

    /// The transactions that have written to PostgreSQL so far.
    pub(super) fn sql_commits(&self) -> u64 {
        self.cluster
            .postgres
            .query("SELECT txid_current()")
            .parse()
            .unwrap()
    }

    /// The processor time of each service and each store so far.
    pub(super) fn cpu(&self) -> Vec<(&'static str, Duration)> {
        let Cluster {
            etcd,
            redis,
            postgres,
            ..
        } = &self.cluster;
        let stores: [(_, &Process); 3] = [
            ("etcd", &etcd.process),
            ("redis", &redis.process),
            ("postgres", &postgres.process),
        ];
        let services = SERVICES.map(|service| {
            (
                service.name(),
                self.pods(service).map(|pod| pod.cpu()).sum(),
            )
        });
        services
            .into_iter()
            .chain(stores.map(|(name, store)| (name, store.cpu())))
            .collect()
    }
}
