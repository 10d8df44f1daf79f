//! Each replica's background tasks: counting players, reading bans, and deleting old rows.
//!
//! A task whose SQL fails just tries again in its next round.

use std::{convert::Infallible, time::Duration};

use cellmesh_mesh::{Node, lock};
use cellmesh_proto::{
    mesh::Service,
    operations::{ListPlayersRequest, gate_client::GateClient},
};
use futures_util::future::join_all;
use prometheus_client::metrics::gauge::Gauge;
use tokio::time;

use crate::{
    service::Store,
    shards::tombstones,
    sql::{Database, Workload, Workloads},
};

const COUNT_PERIOD: Duration = Duration::from_secs(5);
const SWEEP_PERIOD: Duration = Duration::from_secs(60);
const TOMBSTONE_PERIOD: Duration = Duration::from_secs(10);
const BAN_PERIOD: Duration = Duration::from_secs(2);

pub(crate) async fn keep_counting(node: &Node, sql: &Workloads) -> Infallible {
    loop {
        time::sleep(COUNT_PERIOD).await;
        let players = count_players(node).await;
        let now = node.now();
        let note = |db: Database| async move { db.note_online(players, now).await };
        let _ = sql.run(Workload::Queries, note).await;
    }
}

/// A gate that does not answer counts as empty.
async fn count_players(node: &Node) -> u64 {
    let mut counts = Vec::new();
    for gate in node.view().members(Service::Gate) {
        let Ok(channel) = node.channel(gate) else {
            continue;
        };
        counts.push(async move {
            let mut gate = GateClient::new(channel);
            let listing = gate.list_players(ListPlayersRequest::default());
            match time::timeout(COUNT_PERIOD, listing).await {
                Ok(Ok(players)) => u64::from(players.get_ref().total),
                _ => 0,
            }
        });
    }
    join_all(counts).await.into_iter().sum()
}

pub(crate) async fn keep_sweeping(node: &Node, sql: &Workloads, event_days: u32) -> Infallible {
    loop {
        let now = node.now();
        let sweep_events = |db: Database| async move { db.sweep(event_days, now).await };
        let _ = sql.run(Workload::Queries, sweep_events).await;
        let sweep_heartbeats = |db: Database| async move { db.sweep_heartbeats(now).await };
        let _ = sql.run(Workload::Queries, sweep_heartbeats).await;
        time::sleep(SWEEP_PERIOD).await;
    }
}

pub(crate) async fn keep_sweeping_tombstones(node: &Node, sql: &Workloads) -> Infallible {
    let help = "Tombstones that a hand-off has held back for over ten minutes";
    let overdue: Gauge = node.metrics().add("tombstones", help, Gauge::default());
    loop {
        time::sleep(TOMBSTONE_PERIOD).await;
        let now = node.now();
        let before = now.saturating_sub(tombstones::GRACE);
        let sweep = |db: Database| async move { db.sweep_tombstones(before).await };
        while let Ok(true) = sql.run(Workload::Queries, sweep).await {}

        let count = |db: Database| async move { db.overdue_tombstones(now).await };
        if let Ok(count) = sql.run(Workload::Queries, count).await {
            overdue.set(count);
        }
    }
}

/// Refreshes the in-memory list of address bans. The last list stays in use while SQL is down.
pub(crate) async fn keep_reading_bans(node: &Node, store: &Store) -> Infallible {
    loop {
        time::sleep(BAN_PERIOD).await;
        let now = node.now();
        let read = |db: Database| async move { db.address_bans(now).await };
        if let Ok(bans) = store.sql.run(Workload::Queries, read).await {
            *lock(&store.address_bans) = bans;
        }
    }
}
