//! The bazaar's bots and its audit, for a world that something else runs and breaks.

use std::{
    sync::{Arc, Mutex},
    time::{Duration, SystemTime},
};

use anyhow::{Context, Result};
use cellmesh_client::GateAddress;
use cellmesh_mesh::lock;
use cellmesh_tests::{PATIENCE, eventually};
use serde_json::{Value, json};
use tokio::{
    task::{self, JoinSet},
    time::{self, Instant},
};
use tokio_util::sync::CancellationToken;

use crate::bazaar::{self, Habits, Ledger, Trader};

/// How long the bots play before the failure, and again after it.
const PLAY_TIME: Duration = Duration::from_secs(5);

#[derive(clap::Args)]
pub(crate) struct Database {
    /// postgres:// or sqlite://
    #[arg(long)]
    database_url: String,
}

/// It prints `trading` on standard error, and then reads the time of the failure, in Unix
/// milliseconds, from standard input.
#[derive(clap::Args)]
pub(crate) struct Args {
    #[arg(long)]
    gate: GateAddress,
    #[command(flatten)]
    database: Database,
    #[arg(long, default_value_t = 200)]
    players: u64,
    /// Between two plain commits of a bot
    #[arg(long, default_value_t = 1)]
    commit_seconds: u64,
}

pub(crate) async fn run(
    Args {
        gate,
        database,
        players,
        commit_seconds,
    }: Args,
) -> Result<Value> {
    let habits = Habits {
        acts: 0.012,
        counts: 0.0,
        logs_out: 0.0,
        commit_period: Duration::from_secs(commit_seconds),
    };
    let ledger = Arc::<Mutex<Ledger>>::default();
    let stop = CancellationToken::new();
    let mut bots = JoinSet::new();
    for number in 0..players {
        bots.spawn(Trader::new(number, 0, habits, &ledger).run(gate.clone(), stop.clone()));
    }
    eventually("all to log in", async || {
        (lock(&ledger).merchants.len() == bots.len()).then_some(())
    })
    .await;
    time::sleep(PLAY_TIME).await;
    eprintln!("trading");

    let line = task::spawn_blocking(|| std::io::stdin().lines().next())
        .await?
        .context("no time of a failure came")??;
    let millis = line
        .trim()
        .parse()
        .context("the time of the failure is not in Unix milliseconds")?;
    let failed_at = Instant::now()
        - (SystemTime::UNIX_EPOCH + Duration::from_millis(millis))
            .elapsed()
            .unwrap_or_default();
    let back_at = eventually("every bot to commit again", async || {
        lock(&ledger).all_committed_after(failed_at)
    })
    .await;
    time::sleep(PLAY_TIME).await;

    stop.cancel();
    time::timeout(PATIENCE, bots.join_all())
        .await
        .context("the bots have not settled up")?;
    let mut sql = bazaar::connect(&database.database_url).await;
    eventually("the last durable calls", async || {
        (bazaar::calls_under_way(&mut sql).await == 0).then_some(())
    })
    .await;

    let ledger = std::mem::take(&mut *lock(&ledger));
    let audit = bazaar::audit(&mut sql, &ledger).await;
    Ok(json!({
        "players": players,
        "trades_acknowledged": audit.trades_acknowledged,
        "trades_lost": audit.trades_lost,
        "players_lost": ledger.sessions_lost.len(),
        "resumes": ledger.resumes,
        "commits_back_ms": (back_at - failed_at).as_millis() as u64,
        "problems": Vec::from_iter(audit.problems.iter().chain(&ledger.sessions_lost).take(20)),
    }))
}

/// Counts the gold in SQL. Gold that is in escrow for a trade is not found until the trade has
/// ended.
pub(crate) async fn count_gold(database: &Database) -> Value {
    let mut sql = bazaar::connect(&database.database_url).await;
    let audit = bazaar::audit(&mut sql, &Ledger::default()).await;
    json!({
        "gold": audit.gold_found,
        "calls_under_way": bazaar::calls_under_way(&mut sql).await,
        "problems": Vec::from_iter(audit.problems.iter().filter(|problem| !problem.starts_with("gold"))),
    })
}
