//! The whole system: real processes, on real etcd, Redis and PostgreSQL.
#![allow(clippy::unwrap_used)]

mod archive;
mod bots;
mod dev;
mod discovery;
mod gate;
mod lifecycle;
mod model;
mod moves;
mod outages;
mod own_game;
mod resume;
mod skirmish;
mod storage;
mod tables;
mod telemetry;

use cellmesh_tests::Cluster;

/// The `cellmesh` command, with the benchmarks' game added.
const BINARY: &str = env!("CARGO_BIN_EXE_cellmesh-bench");

async fn stores() -> Cluster {
    Cluster::start(BINARY, "realm").await
}
