//! What a host counts and times.

use std::{
    sync::{Mutex, atomic::AtomicU64},
    time::Duration,
};

use cellmesh_mesh::{Node, lock};
use cellmesh_proto::{mesh::Times, shard::CallTimes};
use prometheus_client::metrics::{
    counter::Counter,
    family::Family,
    gauge::Gauge,
    histogram::{Histogram, exponential_buckets},
};

type Histograms = Family<[(&'static str, String); 1], Histogram, fn() -> Histogram>;

pub(crate) struct Metrics {
    pub(crate) shards: Gauge,
    pub(crate) entities: Gauge,
    pub(crate) tick_load: Gauge<f64, AtomicU64>,
    pub(crate) repartitions: Family<[(&'static str, &'static str); 1], Counter>,
    pub(crate) handoffs: Counter,
    step_seconds: Histogram,
    system_seconds: Histograms,
    call_seconds: Histograms,
    call_refusals: Family<[(&'static str, String); 1], Counter>,
    /// Running totals of the times of steps, systems and calls, for the console. Steps have the empty name.
    times: Mutex<Times>,
    pub(crate) pause_seconds: Histogram,
    pub(crate) moves: Family<[(&'static str, &'static str); 1], Counter>,
    pub(crate) commit_seconds: Histogram,
    pub(crate) recoveries: Counter,
    pub(crate) save_failures: Counter,
    pub(crate) game_errors: Counter,
    pub(crate) overflows: Counter,
    pub(crate) overloaded_calls: Counter,
}

impl Metrics {
    pub(crate) fn new(node: &Node) -> Self {
        let metrics = node.metrics();
        let counter = |name, help| metrics.add(name, help, Counter::default());
        Self {
            shards: metrics.add("shards", "Shards that run here", Gauge::default()),
            entities: metrics.add("entities", "Entity parts that run here", Gauge::default()),
            tick_load: metrics.add(
                "tick_load",
                "The time that shards step here, as a share of one core for each cell that a pod may have",
                Gauge::default(),
            ),
            repartitions: metrics.add(
                "cell_changes",
                "Splits, merges and shifts of the spaces whose first cell is here",
                Family::default(),
            ),
            handoffs: counter("cell_handoffs", "Entities that have crossed a border into a cell here"),
            step_seconds: metrics.seconds("step_seconds", "How long a step of a shard takes"),
            system_seconds: metrics.add(
                "system_seconds",
                "How long one of the game's systems runs in a tick of a shard",
                Family::new_with_constructor(|| Histogram::new(exponential_buckets(0.000_01, 4.0, 10))),
            ),
            call_seconds: metrics.add(
                "call_seconds",
                "How long the handler of one of the game's calls runs",
                Family::new_with_constructor(|| Histogram::new(exponential_buckets(0.000_001, 4.0, 11))),
            ),
            call_refusals: metrics.add("call_refusals", "Calls that the game has refused, or whose handler was undone", Family::default()),
            times: Mutex::default(),
            pause_seconds: metrics.seconds("move_pause_seconds", "How long a shard stands still in a move from here"),
            moves: metrics.add("shard_moves", "Moves from here", Family::default()),
            commit_seconds: metrics.seconds("commit_seconds", "How long a shard's commits wait for SQL"),
            recoveries: counter("shard_recoveries", "Shards that were started here from storage"),
            save_failures: counter("save_failures", "Saves that failed; their records go with the next one"),
            game_errors: counter("game_errors", "Panics, unhandled calls and overflows in shards"),
            overloaded_calls: counter("overloaded_calls", "Calls that were refused because too much waits"),
            overflows: counter("inbox_overflows", "Batches of mail that found a shard's inbox full; they are sent again"),
        }
    }

    pub(crate) fn count_move(&self, has_arrived: bool) {
        let outcome = if has_arrived { "moved" } else { "failed" };
        self.moves.get_or_create(&[("outcome", outcome)]).inc();
    }

    pub(crate) fn time_step(&self, took: Duration) {
        self.step_seconds.observe(took.as_secs_f64());
        self.add_time("", took);
    }

    pub(crate) fn time_system(&self, system: &str, took: Duration) {
        self.system_seconds
            .get_or_create(&[("system", system.to_owned())])
            .observe(took.as_secs_f64());
        self.add_time(system, took);
    }

    pub(crate) fn time_calls(
        &self,
        CallTimes {
            call,
            nanos,
            refusals,
        }: CallTimes,
    ) {
        let labels = [("call", call)];
        let histogram = self.call_seconds.get_or_create_owned(&labels);
        for took in &nanos {
            histogram.observe(Duration::from_nanos(*took).as_secs_f64());
        }
        self.call_refusals
            .get_or_create(&labels)
            .inc_by(refusals.into());

        let [(_, call)] = labels;
        let mut times = lock(&self.times);
        let total = times.calls.entry(call).or_default();
        total.runs += nanos.len() as u64;
        total.nanos += nanos.iter().sum::<u64>();
        total.refusals += u64::from(refusals);
    }

    fn add_time(&self, system: &str, took: Duration) {
        let mut times = lock(&self.times);
        let total = times.systems.entry(system.to_owned()).or_default();
        total.runs += 1;
        total.nanos += took.as_nanos() as u64;
    }

    pub(crate) fn times(&self) -> Times {
        lock(&self.times).clone()
    }
}
