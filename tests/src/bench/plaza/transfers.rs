//! Durable transfers of gold between players, against PostgreSQL's own rate for such a transaction.

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use anyhow::{Context, Result, ensure};
use cellmesh_client::Client;
use cellmesh_proto::mesh::Service::Gate;
use cellmesh_replica::{EntityId, named};
use cellmesh_tests::Postgres;
use serde_json::{Value, json};
use tokio::{task::JoinSet, time::Instant};

use super::{percentile, players, world::World};
use crate::bank::GOLD_AT_START;

/// Each has one transfer under way at a time.
const PLAYERS: u32 = 4000;
const LONE_TRANSFERS: usize = 200;
const PGBENCH_CONNECTIONS: u32 = 32;

/// What each player has gained, by the replies.
type Ledger = BTreeMap<EntityId, i64>;

pub(super) async fn run(time: Duration, rounds: u32) -> Result<Value> {
    let mut rows = Vec::new();
    for _ in 0..rounds {
        rows.push(measure(time).await?);
    }
    let total = |key: &str| rows.iter().filter_map(|row| row[key].as_f64()).sum::<f64>();
    Ok(
        json!({ "transfer_ratio": total("per_second") / total("pgbench_per_second"), "transfers": rows }),
    )
}

/// Cellmesh and then pgbench, on one new PostgreSQL.
async fn measure(time: Duration) -> Result<Value> {
    let world = World::start("bank", &[]).await?;
    let mut clients = players::log_in_all(&world.pod(Gate).websocket().await, PLAYERS).await?;
    let ids: Arc<[EntityId]> = clients.iter().map(players::id_of).collect::<Result<_>>()?;
    let mut ledger = Ledger::new();

    let mut lone_times = Vec::new();
    for to in &ids[1..=LONE_TRANSFERS] {
        let started = Instant::now();
        give(&mut clients[0], *to, 1, &mut ledger).await?;
        lone_times.push(started.elapsed());
    }

    let commits_before = world.sql_commits();
    let cpu_before = world.cpu();
    let started = Instant::now();
    let mut playing = JoinSet::new();
    for (seed, client) in (0..).zip(clients) {
        playing.spawn(keep_giving(client, Arc::clone(&ids), seed, started + time));
    }
    let rounds = playing
        .join_all()
        .await
        .into_iter()
        .collect::<Result<Vec<_>>>()?;
    let seconds = started.elapsed().as_secs_f64();
    let commits = world.sql_commits() - commits_before;
    let cpu_after = world.cpu();

    let mut latencies = Vec::new();
    for round in rounds {
        latencies.extend(round.latencies);
        for (id, gain) in round.ledger {
            *ledger.entry(id).or_default() += gain;
        }
    }
    audit(&world.cluster.postgres, &ids, &ledger)?;

    let transfers = latencies.len() as f64;
    let cpu_us = cpu_after
        .into_iter()
        .zip(cpu_before)
        .map(|((name, after), (_, before))| {
            (
                name,
                (after.saturating_sub(before).as_micros() as f64 / transfers).round(),
            )
        });
    let cluster = world.into_stores();
    Ok(json!({
        "players": PLAYERS,
        "per_second": (transfers / seconds).round(),
        "pgbench_per_second": pgbench(&cluster.postgres, time)?.round(),
        "latency_ms_p50": percentile(&mut latencies, 50),
        "lone_latency_ms_p50": percentile(&mut lone_times, 50),
        "transfers_per_transaction": transfers / commits as f64,
        "cpu_us_by_process": Value::from_iter(cpu_us),
    }))
}

struct Round {
    client: Client,
    latencies: Vec<Duration>,
    ledger: Ledger,
}

async fn keep_giving(
    client: Client,
    ids: Arc<[EntityId]>,
    seed: u64,
    until: Instant,
) -> Result<Round> {
    let mut random = fastrand::Rng::with_seed(seed);
    let mut round = Round {
        client,
        latencies: Vec::new(),
        ledger: Ledger::new(),
    };
    while Instant::now() < until {
        let started = Instant::now();
        let to = ids[random.usize(..ids.len())];
        give(&mut round.client, to, random.i64(1..100), &mut round.ledger).await?;
        round.latencies.push(started.elapsed());
    }
    Ok(round)
}

async fn give(client: &mut Client, to: EntityId, gold: i64, ledger: &mut Ledger) -> Result<()> {
    let args = named([("to", to.into()), ("gold", gold.into())]);
    players::ask(client, "Give", &args).await?;
    *ledger.entry(players::id_of(client)?).or_default() -= gold;
    *ledger.entry(to).or_default() += gold;
    Ok(())
}

/// Each player's gold in SQL must be what the replies add up to.
fn audit(postgres: &Postgres, ids: &[EntityId], ledger: &Ledger) -> Result<()> {
    let select = "SELECT encode(entity, 'hex') || ' ' || (fields::json -> 'Purse' ->> 'gold') FROM projections";
    let rows = postgres.query(select);
    let stored = BTreeMap::from_iter(rows.lines().filter_map(|row| row.split_once(' ')));
    for id in ids {
        let expected = GOLD_AT_START.cast_signed() + ledger.get(id).unwrap_or(&0);
        let found = stored.get(&*id.to_string());
        ensure!(
            found == Some(&&*expected.to_string()),
            "{id} should have {expected} gold, and SQL has {found:?}"
        );
    }
    Ok(())
}

/// Transactions a second, each of which updates two random rows of a table as large as ours.
fn pgbench(postgres: &Postgres, time: Duration) -> Result<f64> {
    postgres.query(&format!(
        "CREATE TABLE purses (id BIGINT PRIMARY KEY, gold BIGINT NOT NULL);
         INSERT INTO purses SELECT generate_series(1, {PLAYERS}), {GOLD_AT_START}; ANALYZE purses"
    ));
    // The lower id goes first, so that no two transactions deadlock.
    let script = format!(
        "\\set a random(1, {PLAYERS})
         \\set b random(1, {PLAYERS})
         \\set low least(:a, :b)
         \\set high greatest(:a, :b)
         BEGIN;
         UPDATE purses SET gold = gold - 1 WHERE id = :low;
         UPDATE purses SET gold = gold + 1 WHERE id = :high;
         COMMIT;"
    );
    let report = postgres.pgbench(&script, PGBENCH_CONNECTIONS, time);
    let rate = report
        .lines()
        .find_map(|line| line.strip_prefix("tps = ")?.split(' ').next());
    Ok(rate
        .with_context(|| format!("pgbench says: {report}"))?
        .parse()?)
}
