//! Real processes for tests and benchmarks: etcd, Redis, PostgreSQL and the services, all on free
//! loopback ports.
//!
//! Whatever is started here stops when its handle is dropped. After a panic, the end of its log is
//! printed.
#![allow(
    missing_docs,
    clippy::unwrap_used,
    reason = "a harness that cannot go on fails its test"
)]

mod certificates;
mod clock;
mod cluster;
mod failover;
mod greedy;
mod observer;
mod players;
mod process;
mod relay;
mod slow_link;
mod stores;

use std::time::Duration;

pub use certificates::certify;
pub use clock::FakeClock;
pub use cluster::{Cluster, Pod};
pub use failover::{EtcdCluster, PgBouncer, Sentinel};
pub use greedy::Greed;
pub use observer::{Observer, mesh_secret};
pub use players::{Bots, Player};
pub use process::{Paused, Process, Server, Signal, free_port};
pub use relay::Relay;
pub use slow_link::SlowLink;
pub use stores::{Etcd, Postgres, Redis};
use tokio::time;

/// Long enough for a busy machine. Only a failing test waits this long.
pub const PATIENCE: Duration = Duration::from_secs(90);

pub const ADMIN_TOKEN: &str = "the-token-of-the-admin";

/// Polls until there is a value.
pub async fn eventually<T>(what: &str, mut poll: impl AsyncFnMut() -> Option<T>) -> T {
    let polling = async {
        loop {
            if let Some(value) = poll().await {
                return value;
            }
            time::sleep(Duration::from_millis(25)).await;
        }
    };
    time::timeout(PATIENCE, polling)
        .await
        .unwrap_or_else(|_| panic!("timed out waiting for {what}"))
}

/// For plain HTTP on this machine.
pub fn http() -> reqwest::Client {
    cellmesh_mesh::tls::install();
    reqwest::Client::builder()
        .no_proxy()
        .tls_certs_only([])
        .build()
        .unwrap()
}

/// The status and body of an HTTP GET, if anything listens.
pub async fn get(url: &str) -> Option<(u16, String)> {
    let response = http()
        .get(url)
        .timeout(Duration::from_secs(5))
        .send()
        .await
        .ok()?;
    Some((response.status().as_u16(), response.text().await.ok()?))
}
