//! What a rehearsal has found, in plain words.

use std::{collections::BTreeSet, fmt, io, path::PathBuf};

use cellmesh_proto::shard::Manifest;

use super::players::Totals;

/// A report shows so many of the engine's different errors.
const ERRORS_SHOWN: usize = 8;

/// The outcome of a [`Rehearsal`](super::Rehearsal). Print it to read it.
#[derive(Debug)]
#[must_use]
pub struct Report {
    heading: String,
    seed: u64,
    pub(super) trials: Vec<Trial>,
    pub(super) invariants: Vec<String>,
    /// What is worth knowing, and is no fault.
    remarks: Vec<String>,
    /// The file that was asked for, and whether it was written.
    pub(super) recording: Option<(io::Result<()>, PathBuf)>,
}

#[derive(Debug)]
pub(super) struct Trial {
    story: String,
    /// The mishap found nothing to happen to.
    is_skipped: bool,
    /// What was lost within the engine's guarantees.
    pub(super) setbacks: Vec<String>,
    pub(super) faults: Vec<String>,
}

impl Trial {
    pub(super) fn new(story: impl Into<String>) -> Self {
        Self {
            story: story.into(),
            is_skipped: false,
            setbacks: Vec::new(),
            faults: Vec::new(),
        }
    }

    pub(super) fn skipped(story: impl Into<String>) -> Self {
        Self {
            is_skipped: true,
            ..Self::new(story)
        }
    }
}

pub(super) fn counted(count: u64, one: &str, many: &str) -> String {
    format!("{count} {}", if count == 1 { one } else { many })
}

impl Report {
    pub(super) fn new(seed: u64, manifest: &Manifest) -> Self {
        let bots = if manifest.has_bot {
            "its own bots"
        } else {
            "bots that go by its schema"
        };
        Self {
            heading: format!(
                "A rehearsal of {} with {bots}, from the seed {seed}.",
                manifest.game
            ),
            seed,
            trials: Vec::new(),
            invariants: Vec::new(),
            remarks: Vec::new(),
            recording: None,
        }
    }

    pub(super) fn add_totals(&mut self, totals: &Totals, errors: &[String]) {
        let Totals {
            players,
            accepted,
            refused,
            ..
        } = totals;
        self.remarks.push(format!(
            "{} played. Calls accepted: {accepted}. Calls refused: {refused}.",
            counted(*players as u64, "bot", "bots")
        ));
        for (name, (count, args)) in &totals.panics {
            let args = cellmesh_json::unpack(&cellmesh_replica::encode(args));
            self.remarks.push(format!(
                "{name} made a handler panic {}, first with {args}.",
                counted(*count, "time", "times")
            ));
        }
        for error in BTreeSet::from_iter(errors).into_iter().take(ERRORS_SHOWN) {
            self.remarks.push(format!("The engine logged: {error}"));
        }
    }

    /// Whether no fault was found, and any recording was written.
    pub fn holds(&self) -> bool {
        self.faults().next().is_none() && !matches!(self.recording, Some((Err(_), _)))
    }

    /// Each fault in words: a broken invariant, a lost call, a player who was disconnected, a panic
    /// in a system or in a bot, or a new version that cannot take over.
    pub fn faults(&self) -> impl Iterator<Item = &str> {
        let trials = self.trials.iter();
        trials.flat_map(|trial| &trial.faults).map(String::as_str)
    }
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "{}\n", self.heading)?;
        for Trial {
            story,
            is_skipped,
            setbacks,
            faults,
        } in &self.trials
        {
            match &setbacks[..] {
                [] if faults.is_empty() && !is_skipped => {
                    writeln!(f, "  {story}: nothing was lost.")?
                }
                [] => writeln!(f, "  {story}.")?,
                setbacks => writeln!(f, "  {story}: {}.", setbacks.join("; "))?,
            }
            for fault in faults {
                writeln!(f, "    FAULT: {fault}")?;
            }
        }

        writeln!(f)?;
        for remark in &self.remarks {
            writeln!(f, "{remark}")?;
        }
        match &self.recording {
            Some((Ok(()), file)) => writeln!(f, "{} has the last trial.", file.display())?,
            Some((Err(error), file)) => writeln!(f, "Cannot write {}: {error}", file.display())?,
            None => {}
        }
        if self.faults().next().is_some() {
            write!(f, "FAILED. The seed {} repeats this rehearsal.", self.seed)
        } else if !self.holds() {
            write!(f, "FAILED, only because the recording is missing.")
        } else if self.invariants.is_empty() {
            write!(
                f,
                "Every guarantee held. The game states no invariants, so its own rules were not checked."
            )
        } else {
            write!(
                f,
                "Every guarantee held, and so did: {}.",
                self.invariants.join("; ")
            )
        }
    }
}
