//! Bots play a game in a simulated world while its shards move, split, die and are upgraded.
//!
//! A rehearsal is a series of *trials*. In each, the bots play, one [mishap](mishaps) happens, and the
//! bots play on. Then they pause until all calls have landed, and the invariants are checked. The
//! first trial with a fault is the last.

mod mishaps;
mod players;
mod report;

use std::{path::PathBuf, sync::Arc, time::Duration};

use cellmesh_proto::machine::Library;

pub use self::report::Report;
use self::{mishaps::Mishap, players::Players, report::Trial};
use super::{BASE_SHARDS, Code, World, check, store::Store};
use crate::Game;

/// How long the bots play before the first trial, so that there is something to lose.
const WARM_UP: Duration = Duration::from_secs(15);
/// How long they play before a mishap, at the least, and after it.
const PLAY: Duration = Duration::from_secs(2);
/// An invariant is broken only if it holds at no moment within this time of the bots' pausing. It is
/// longer than an ask's timeout.
const SETTLING_MAX: Duration = Duration::from_secs(12);
const SETTLING_STEP: Duration = Duration::from_millis(500);

/// What `cellmesh rehearse` runs, for a test.
#[must_use]
pub struct Rehearsal {
    library: Arc<dyn Library>,
    upgrade: Option<Arc<dyn Library>>,
    seed: u64,
    players: u32,
    rounds: u32,
    recording: Option<PathBuf>,
}

impl Rehearsal {
    /// Three rounds with twelve bots, and the seed 0.
    ///
    /// # Panics
    /// If the game is not valid.
    #[track_caller]
    pub fn new(game: Game) -> Self {
        Self::of_library(check(game).into_library("test"))
    }

    #[doc(hidden)]
    pub fn of_library(library: Arc<dyn Library>) -> Self {
        Self {
            library,
            upgrade: None,
            seed: 0,
            players: 12,
            rounds: 3,
            recording: None,
        }
    }

    /// Rolls this version out in the middle of the rehearsal.
    ///
    /// # Panics
    /// If that game is not valid.
    #[track_caller]
    pub fn upgrade_to(self, game: Game) -> Self {
        self.upgrade_to_library(check(game).into_library("test"))
    }

    #[doc(hidden)]
    pub fn upgrade_to_library(self, library: Arc<dyn Library>) -> Self {
        Self {
            upgrade: Some(library),
            ..self
        }
    }

    /// The seed decides all that happens.
    pub fn seed(self, seed: u64) -> Self {
        Self { seed, ..self }
    }

    /// How many bots play.
    pub fn players(self, players: u32) -> Self {
        Self { players, ..self }
    }

    /// How often each kind of mishap happens.
    pub fn rounds(self, rounds: u32) -> Self {
        Self { rounds, ..self }
    }

    /// Writes the last trial to a new file, for a [`Replay`](super::Replay).
    pub fn record(self, file: impl Into<PathBuf>) -> Self {
        Self {
            recording: Some(file.into()),
            ..self
        }
    }

    /// Runs the rehearsal. It takes no real time but that of the computing.
    pub fn run(self) -> Report {
        let code = Code::new(self.library.clone());
        let mut world = World::unopened(code, Store::new(BASE_SHARDS), self.seed);
        world.expect_errors();
        world.open_missing();
        let mut stage = Stage {
            players: Players::new(&mut world, self.players, self.seed),
            random: fastrand::Rng::with_seed(self.seed),
            world,
        };
        let mut report = Report::new(self.seed, &stage.world.code.manifest);

        for mishap in Mishap::schedule(self.rounds, self.upgrade.as_ref()) {
            let trial = stage.try_out(&mishap);
            let has_fault = !trial.faults.is_empty();
            report.trials.push(trial);
            if has_fault {
                break;
            }
        }

        report.add_totals(&stage.players.totals, stage.world.errors());
        report
            .invariants
            .clone_from(&stage.world.code.manifest.invariants);
        if let Some(file) = self.recording {
            report.recording = Some((stage.world.write_recording(&file), file));
        }
        report
    }
}

struct Stage {
    world: World,
    players: Players,
    random: fastrand::Rng,
}

impl Stage {
    fn try_out(&mut self, mishap: &Mishap) -> Trial {
        self.world.start_recording();
        // Saves come once a second, and a kill must fall anywhere between two.
        let delay = Duration::from_millis(self.random.u64(..1000));
        self.play(PLAY + delay);
        let mut trial = mishap.happen(self);
        self.play(PLAY);
        self.world.set_network_faults(0.0);
        self.world.set_storage_outage(false);

        let mut invariants = Ok(());
        for _ in 0..SETTLING_MAX.div_duration_f32(SETTLING_STEP) as u32 {
            self.world.run(SETTLING_STEP);
            self.players.take_events(&mut self.world);
            invariants = self.world.check_invariants();
            if invariants.is_ok() && self.players.are_answered() {
                break;
            }
        }
        if let Err(broken) = invariants {
            trial.faults.extend(broken.lines().map(str::to_owned));
        }
        // No client's odd arguments can excuse a system's panic.
        trial.faults.extend(self.world.system_panics.pop_first());
        self.players.judge(mishap.rolls_back(), &mut trial);
        trial
    }

    fn play(&mut self, time: Duration) {
        self.players.play(&mut self.world, time);
    }
}
