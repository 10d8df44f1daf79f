//! A deterministic simulator of a whole cluster.
//!
//! The gates, hosts, persistence service and clients are the production code, each on a runtime of
//! its own with a paused clock. SQLite and Redis are real, and answer in no simulated time. Only
//! the network and etcd are stand-ins. A seed decides everything.
//!
//! A seed plays calmly, then suffers faults, then settles, and is then audited. These checkers
//! judge it:
//!
//! | Checker | What must hold |
//! |---|---|
//! | `owner` | Only a shard's current owner writes it to SQL |
//! | `order` | Calls run in order, and without a recovery none is lost or repeated |
//! | `gold` | Each trade pays both sides once or neither, and no gold appears or vanishes |
//! | `mules` | Entities that cross borders are neither lost nor copied, and the dead stay dead |
//! | `huts` | No two buildings share a tile, and each cell blocks just the tiles that have one |
//! | `session` | No session is lost, unless a crash has undone its login |

mod faults;
mod pod;
mod referee;
mod sockets;
mod store;
mod wire;
mod world;

use std::{
    collections::BTreeMap,
    panic::{AssertUnwindSafe, catch_unwind},
    sync::atomic::{AtomicU64, Ordering},
    thread,
};

use anyhow::{Result, ensure};
use serde_json::{Value, json};

use self::{store::Stores, world::Outcome};
use crate::marks::{self, Mark};

#[derive(clap::Args)]
pub(crate) struct Args {
    /// How many seeds to run
    #[arg(long, default_value_t = 200, value_parser = clap::value_parser!(u64).range(1..))]
    seeds: u64,
    /// The first of them
    #[arg(long, default_value_t = 0)]
    first: u64,
    /// Plant a bug: let the writes of a replaced owner through. The run then succeeds only if that
    /// is found
    #[arg(long)]
    without_fencing: bool,
    /// Print each fault, and the services' logs
    #[arg(long)]
    verbose: bool,
}

/// With at least this many seeds, every rare branch must be reached. With fewer, one must.
const SEEDS_FOR_ALL_MARKS: u64 = 50;

pub(crate) fn run(args: &Args) -> Result<Value> {
    if args.verbose {
        cellmesh_mesh::telemetry::start_logging(false, "info", |_| false)?;
    }

    let next = AtomicU64::new(0);
    let threads = thread::available_parallelism()?.get();
    // The first seed runs again at the end, to check that it is deterministic.
    let work = || {
        let stores = Stores::start();
        let jobs = std::iter::repeat_with(|| next.fetch_add(1, Ordering::Relaxed))
            .take_while(|job| *job <= args.seeds);
        Vec::from_iter(
            jobs.map(|job| (job, run_seed(&stores, args.first + job % args.seeds, args))),
        )
    };
    let mut outcomes: BTreeMap<u64, Outcome> = thread::scope(|scope| {
        let workers =
            Vec::from_iter((0..if args.verbose { 1 } else { threads }).map(|_| scope.spawn(work)));
        workers
            .into_iter()
            .flat_map(|worker| worker.join().unwrap())
            .collect()
    });

    let again = outcomes.remove(&args.seeds).unwrap_or_default();
    ensure!(
        again.digest == outcomes[&0].digest,
        "seed {} does not do the same twice",
        args.first
    );

    let reached = |mark: &Mark| {
        outcomes
            .values()
            .filter_map(|outcome| outcome.marks.get(mark))
            .sum::<u64>()
    };
    let caught_by = |checker: &str| {
        outcomes
            .values()
            .filter(|outcome| {
                outcome
                    .problems
                    .iter()
                    .any(|problem| problem.starts_with(checker))
            })
            .count()
    };
    let failed = caught_by("");
    let sum = |count: fn(&Outcome) -> u64| outcomes.values().map(count).sum::<u64>();
    let report = json!({
        "seeds": args.seeds,
        "seeds_failed": failed,
        "seeds_failed_by_checker": BTreeMap::from(["owner", "order", "gold", "mules", "huts", "session"].map(|name| (name, caught_by(name)))),
        "seeds_without_a_recovery": sum(|it| u64::from(it.recoveries == 0)),
        "faults": sum(|it| it.faults),
        "recoveries": sum(|it| it.recoveries),
        "trades_acknowledged": sum(|it| it.trades),
        "calls_answered": sum(|it| it.calls),
        "huts_raised": sum(|it| it.huts_raised),
        "splits": sum(|it| it.splits),
        "merges": sum(|it| it.merges),
        "handoffs": sum(|it| it.handoffs),
        "rare_branches": BTreeMap::from_iter(marks::ALL.iter().map(|mark| (format!("{mark:?}"), reached(mark)))),
    });

    if args.without_fencing {
        ensure!(
            caught_by("owner") > 0 && caught_by("gold") > 0,
            "the planted bug was not found: {report}"
        );
    } else {
        let missed = Vec::from_iter(marks::ALL.iter().filter(|mark| reached(mark) == 0));
        let missed_max = if args.seeds >= SEEDS_FOR_ALL_MARKS {
            0
        } else {
            marks::ALL.len() - 1
        };
        ensure!(
            failed == 0,
            "{failed} seeds have failed; repeat one with `--first SEED --seeds 1 --verbose`: {report}"
        );
        ensure!(
            args.seeds < SEEDS_FOR_ALL_MARKS || sum(|it| it.merges.min(it.handoffs)) > 0,
            "no cells have split and merged"
        );
        ensure!(missed.len() <= missed_max, "no seed has reached {missed:?}");
    }
    Ok(report)
}

fn run_seed(stores: &Stores, seed: u64, args: &Args) -> Outcome {
    let panicked = |_| Outcome {
        problems: vec!["it has panicked".to_owned()],
        ..Outcome::default()
    };
    let outcome = catch_unwind(AssertUnwindSafe(|| world::simulate(stores, seed, args)))
        .unwrap_or_else(panicked);
    let verdict = if outcome.problems.is_empty() {
        "ok".to_owned()
    } else {
        outcome.problems[..outcome.problems.len().min(4)].join("; ")
    };
    eprintln!(
        "seed {seed}: {} faults, {} trades, {} rare branches: {verdict}",
        outcome.faults,
        outcome.trades,
        outcome.marks.len()
    );
    outcome
}
