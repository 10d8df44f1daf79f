//! What the bots found.

use std::{
    collections::BTreeMap,
    sync::{Mutex, MutexGuard, PoisonError},
    time::Instant,
};

use serde::Serialize;

const PROBLEMS_MAX: usize = 10;

/// The outcome of a run, or its state so far.
#[derive(Clone, Debug, Default, Serialize)]
#[non_exhaustive]
pub struct Report {
    /// Bots that were asked for.
    pub players: u32,
    /// Bots that logged in, and got into a space if their script needs one.
    pub players_connected: u32,
    /// The time since the first login.
    pub seconds: f64,
    /// Calls that the bots made.
    pub calls_sent: u64,
    /// Calls that had no answer at the end.
    pub calls_lost: u64,
    /// Calls that were answered twice.
    pub calls_duplicated: u64,
    /// Calls that were answered after a later one.
    pub calls_reordered: u64,
    /// Sessions that ended before the run did.
    pub disconnects: u64,
    /// Times that a bot resumed over a new connection. A resume is not a fault.
    pub resumes: u64,
    /// Times that a part started a client afresh without a change of space, as it does after a
    /// crash.
    pub resyncs: u64,
    /// States seen that the protocol or the game's rules do not allow.
    pub replica_errors: u64,
    /// The 99th percentile of the time between two frames of one space, including across a resume
    /// or a resync.
    pub frame_gap_ms_p99: u64,
    /// The longest time between two such frames.
    pub frame_gap_ms_max: u64,
    /// The script's own main figures.
    #[serde(flatten)]
    pub scores: BTreeMap<&'static str, u64>,
    /// The script's own shares and percentiles.
    #[serde(flatten)]
    pub figures: BTreeMap<&'static str, f64>,
    /// The script's other counters.
    pub counters: BTreeMap<&'static str, u64>,
    /// The calls that made a handler panic, by name. Only bots without a scenario list them, and they
    /// are no fault.
    pub panics: BTreeMap<String, Panics>,
    /// The first few things that went wrong, in words.
    pub problems: Vec<String>,
}

/// How often one call has made a handler panic.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Panics {
    /// How many such calls there were.
    pub count: u64,
    /// The arguments of the first.
    pub args: String,
}

impl Report {
    /// Whether every bot played and every guarantee held.
    pub fn holds(&self) -> bool {
        let faults = self.calls_lost + self.calls_duplicated + self.calls_reordered;
        self.players_connected == self.players
            && faults + self.disconnects + self.resyncs + self.replica_errors == 0
    }
}

#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Faults {
    pub(super) lost: u64,
    pub(super) duplicated: u64,
    pub(super) reordered: u64,
}

#[derive(Clone, Copy, Default)]
pub(super) struct Share {
    pub(super) cases: u64,
    pub(super) holding: u64,
}

/// How often each value has come.
type Histogram = BTreeMap<u64, u64>;

fn p99(histogram: &Histogram) -> u64 {
    let mut rank = (histogram.values().sum::<u64>() * 99).div_ceil(100);
    for (value, count) in histogram {
        rank = rank.saturating_sub(*count);
        if rank == 0 {
            return *value;
        }
    }
    0
}

/// The counts that all bots of a run share.
pub(super) struct Tally {
    pub(super) report: Report,
    /// The faults seen in the protocol's replies, and the faults seen in the script's own series.
    /// One fault may show in both, so the report takes the larger count.
    pub(super) faults: [Faults; 2],
    /// The gaps between frames, in milliseconds.
    pub(super) gaps: Histogram,
    pub(super) shares: BTreeMap<&'static str, Share>,
    /// In hundredths.
    pub(super) samples: BTreeMap<&'static str, Histogram>,
    started: Instant,
}

impl Tally {
    pub(super) fn new(players: u32) -> Self {
        let report = Report {
            players,
            ..Report::default()
        };
        Self {
            report,
            faults: Default::default(),
            gaps: BTreeMap::new(),
            shares: BTreeMap::new(),
            samples: BTreeMap::new(),
            started: Instant::now(),
        }
    }

    pub(super) fn lock(tally: &Mutex<Self>) -> MutexGuard<'_, Self> {
        tally.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub(super) fn note(&mut self, problem: String) {
        if self.report.problems.len() < PROBLEMS_MAX && !self.report.problems.contains(&problem) {
            self.report.problems.push(problem);
        }
    }

    pub(super) fn report(&self) -> Report {
        let mut figures = BTreeMap::new();
        for (name, share) in &self.shares {
            figures.insert(*name, share.holding as f64 / share.cases as f64);
        }
        for (name, samples) in &self.samples {
            figures.insert(*name, p99(samples) as f64 / 100.0);
        }
        let [replies, script] = self.faults;
        Report {
            seconds: self.started.elapsed().as_millis() as f64 / 1e3,
            calls_lost: replies.lost.max(script.lost),
            calls_duplicated: replies.duplicated.max(script.duplicated),
            calls_reordered: replies.reordered.max(script.reordered),
            frame_gap_ms_p99: p99(&self.gaps),
            figures,
            frame_gap_ms_max: self.gaps.last_key_value().map_or(0, |(gap, _)| *gap),
            ..self.report.clone()
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_percentile_leaves_out_one_gap_in_a_hundred() {
        let mut tally = Tally::new(1);
        tally.gaps = BTreeMap::from([(50, 197), (70, 1), (90, 1), (400, 1)]);
        assert_eq!(
            (
                tally.report().frame_gap_ms_p99,
                tally.report().frame_gap_ms_max
            ),
            (70, 400)
        );
    }
}
