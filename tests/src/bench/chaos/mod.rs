//! Real processes and real stores under seeded faults, while bots trade gold. After each fault,
//! logins and commits must work again. An audit of PostgreSQL follows.

mod faults;
mod hosts;
mod site;
mod stores;

use std::{
    os::unix::process::CommandExt,
    path::PathBuf,
    process::Command,
    sync::{Arc, Mutex},
    time::Duration,
};

use anyhow::{Result, ensure};
use cellmesh_mesh::lock;
use cellmesh_tests::{PATIENCE, eventually};
use serde_json::{Value, json};
use tokio::{
    task::JoinSet,
    time::{self, Instant},
};
use tokio_util::sync::CancellationToken;

use self::{
    faults::Incident,
    site::{Site, VISITOR},
};
use crate::bazaar::{self, Habits, Ledger, Trader};

const TRADERS: u64 = 200;
const TRADING: Habits = Habits {
    acts: 0.012,
    counts: 0.0,
    logs_out: 0.0,
    commit_period: Duration::from_secs(2),
};
/// Witnesses make numbered calls twenty times a second, which show how far a crash rolls back.
const WITNESSES: u64 = 8;
const WITNESSING: Habits = Habits {
    acts: 0.0,
    counts: 1.0,
    logs_out: 0.0,
    commit_period: Duration::from_secs(2),
};
/// The pause between faults, so that each is measured by itself.
const CALM: Duration = Duration::from_secs(3);
/// The time allowed from the end of a fault until a login has worked and every bot has committed
/// again.
const PROGRESS_TIME_MAX: Duration = Duration::from_secs(15);

#[derive(clap::Args)]
pub(crate) struct Args {
    /// How many faults
    #[arg(long, default_value_t = 90)]
    faults: usize,
    /// Decides the faults, and what the bots do
    #[arg(long, default_value_t = 0)]
    seed: u64,
    /// Deal only the faults that have this in their description, such as FailOver
    #[arg(long, default_value = "")]
    only: String,
    /// Where chaos.json and the pods' logs go
    #[arg(long)]
    reports: PathBuf,
}

/// Starts this program again as the first process of new namespaces. The run then touches none of
/// the machine's networks, and everything that it starts ends with it.
pub(crate) fn run(args: &Args) -> Result<Value> {
    if std::process::id() != 1 {
        ensure!(
            rustix::process::geteuid().is_root(),
            "the chaos run makes network namespaces, which takes root"
        );
        let mut unshare = Command::new("unshare");
        unshare
            .args(["--net", "--pid", "--mount-proc", "--fork", "--kill-child"])
            .arg(std::env::current_exe()?);
        return Err(unshare.args(std::env::args_os().skip(1)).exec().into());
    }

    let path = args.reports.join("chaos.json");
    let logs = args.reports.join("chaos-logs");
    let _ = (std::fs::remove_file(&path), std::fs::remove_dir_all(&logs));
    std::fs::create_dir_all(&logs)?;
    let report = tokio::runtime::Runtime::new()?.block_on(play(args, logs));
    std::fs::write(path, format!("{report:#}\n"))?;
    ensure!(
        report["problems"] == json!([])
            && ["trades_acknowledged", "handoffs"]
                .iter()
                .all(|key| report[key] != 0),
        "the audit has failed: {report:#}"
    );
    Ok(report)
}

async fn play(args: &Args, logs: PathBuf) -> Value {
    let mut site = Site::start(logs).await;
    let ledger = Arc::<Mutex<Ledger>>::default();
    let stop = CancellationToken::new();
    let mut players = JoinSet::new();
    for number in 0..TRADERS + WITNESSES {
        let trader = Trader::new(
            number,
            args.seed,
            if number < TRADERS {
                TRADING
            } else {
                WITNESSING
            },
            &ledger,
        );
        players.spawn(trader.run(site.gates(), stop.clone()));
    }
    eventually("all to log in", async || {
        (lock(&ledger).merchants.len() == players.len()).then_some(())
    })
    .await;
    time::sleep(CALM).await;

    let mut random = fastrand::Rng::with_seed(args.seed);
    let mut rows = Vec::new();
    let mut stalls = Vec::new();
    for fault in faults::deal(args.faults, &args.only, &mut random) {
        let began = Instant::now();
        let recovery = site.suffer(fault, &mut random).await;
        let ended = Instant::now();
        let slowest_commit = lock(&ledger).slowest_commit_after(began);

        site.visit().await;
        let logged_in = Instant::now();
        let committed = eventually("every bot to commit", async || {
            lock(&ledger).all_committed_after(ended)
        })
        .await;
        let progress = logged_in.max(committed) - ended;
        if progress > PROGRESS_TIME_MAX {
            stalls.push(format!(
                "progress: logins and commits took {progress:?} to work after {fault}"
            ));
        }

        time::sleep_until(ended + CALM).await;
        let rollback = lock(&ledger)
            .rollbacks
            .iter()
            .filter(|(at, _)| *at >= began)
            .map(|(_, by)| *by)
            .max();
        let [recovery, rollback] =
            [recovery, rollback].map(|time| time.map(|time| time.as_millis() as u64));
        let is_greed = matches!(fault.incident, Some(Incident::Greedy(_)));
        let row = json!({
            "fault": fault.to_string(),
            "recovery_ms": recovery,
            "rollback_ms": rollback,
            "progress_ms": progress.as_millis() as u64,
            "commit_beside_greed_ms": is_greed.then_some(slowest_commit.as_millis() as u64),
        });
        eprintln!(
            "{:3}/{}  {:4.1} s  {row}",
            rows.len() + 1,
            args.faults,
            began.elapsed().as_secs_f32()
        );
        rows.push(row);
    }

    let visitor = site
        .visit()
        .await
        .0
        .replica()
        .account()
        .map(|account| account.id());
    stop.cancel();
    time::timeout(PATIENCE, players.join_all())
        .await
        .expect("the bots settle up");
    let mut sql = bazaar::connect(&site.cluster().postgres.url).await;
    eventually("the last durable calls", async || {
        (bazaar::calls_under_way(&mut sql).await == 0).then_some(())
    })
    .await;

    // Kill every pod, so that none saves anything more. First wait for a durable call, so that the
    // audit catches gold under way if a pocket still sends coins home.
    let _ = time::timeout(CALM, async {
        while bazaar::calls_under_way(&mut sql).await == 0 {}
    })
    .await;
    site.kill_all();

    let mut ledger = std::mem::take(&mut *lock(&ledger));
    ledger
        .merchants
        .extend(visitor.map(|visitor| (VISITOR, visitor)));
    let audit = bazaar::audit(&mut sql, &ledger).await;

    let of_kills = |key: &str| {
        rows.iter()
            .filter(|row| !row["recovery_ms"].is_null())
            .filter_map(|row| row[key].as_u64())
            .max()
    };
    let of_all = |key: &str| rows.iter().filter_map(|row| row[key].as_u64()).max();
    json!({
        "seed": args.seed,
        "players": TRADERS + WITNESSES,
        "faults": rows.len(),
        "trades_acknowledged": audit.trades_acknowledged,
        "trades_lost": audit.trades_lost,
        "gold_expected": audit.gold_expected,
        "gold_found": audit.gold_found,
        "gold_under_way": audit.gold_under_way,
        "splits": audit.splits,
        "merges": audit.merges,
        "handoffs": audit.handoffs,
        "players_lost": ledger.sessions_lost.len(),
        "resumes": ledger.resumes,
        "recovery_ms_max": of_kills("recovery_ms"),
        "rollback_ms_max": of_kills("rollback_ms").unwrap_or(0),
        "progress_ms_max": of_all("progress_ms"),
        "commit_beside_greed_ms_max": of_all("commit_beside_greed_ms"),
        "problems": Vec::from_iter(audit.problems.iter().chain(&stalls).chain(&ledger.sessions_lost).take(20)),
        "rows": rows,
    })
}
