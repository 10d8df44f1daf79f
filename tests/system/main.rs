//! The whole system: real processes, on real etcd, Redis and PostgreSQL.
#![allow(clippy::unwrap_used)]

mod access;
mod archive;
mod arena;
mod bots;
mod collector;
mod conformance;
mod ctl;
mod data;
mod dev;
mod discovery;
mod failures;
mod fuzz;
mod gate;
mod lifecycle;
mod model;
mod moves;
mod observing;
mod outages;
mod outside;
mod own_game;
mod resume;
mod sdk;
mod secrets;
mod skirmish;
mod stage;
mod storage;
mod support;
mod tables;
mod telemetry;
mod vectors;

use cellmesh_tests::Cluster;

/// The `cellmesh` command, with the benchmarks' game added.
const BINARY: &str = env!("CARGO_BIN_EXE_cellmesh-bench");

async fn stores() -> Cluster {
    Cluster::start(BINARY, "realm").await
}
