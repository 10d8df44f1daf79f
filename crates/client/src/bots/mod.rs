//! Many real clients that play a game and check that no call is lost, repeated or reordered.
//!
//! A [`Script`] plays one game. Every call that it makes must get one reply, in order. A script can
//! also number calls that travel beyond the entity that it calls, and report what it finds wrong
//! with its replica.

mod any_game;
mod ledger;
mod player;
mod report;

use std::{
    sync::{Arc, Mutex},
    time::Duration,
};

pub use any_game::{by_game, piloted};
pub use player::{Bot, Script};
pub use report::{Panics, Report};
use tokio::{task::JoinSet, time};
use tokio_util::sync::CancellationToken;

use self::report::Tally;
use crate::GateAddress;

/// The time between one bot's login and the next.
const LOGIN_GAP: Duration = Duration::from_millis(10);

/// What to run.
pub struct Run {
    gate: GateAddress,
    players: u32,
    duration: Duration,
    script: Arc<dyn Fn() -> Box<dyn Script> + Send + Sync>,
    claims_drawn_ticks: bool,
}

impl Run {
    /// A run of `players` bots, each with a `script` of its own. They play for `duration` after the
    /// last bot has begun to log in.
    pub fn new(
        gate: GateAddress,
        players: u32,
        duration: Duration,
        script: impl Fn() -> Box<dyn Script> + Send + Sync + 'static,
    ) -> Self {
        Self {
            gate,
            players,
            duration,
            script: Arc::new(script),
            claims_drawn_ticks: true,
        }
    }

    /// Has the bots never say which tick they have drawn, so that the server rewinds nothing for them.
    #[must_use]
    pub fn without_rewind(self) -> Self {
        Self {
            claims_drawn_ticks: false,
            ..self
        }
    }

    /// Plays until the time is up or `interrupt` ends, and waits for the last replies. Calls
    /// `progress` each second.
    pub async fn play(
        self,
        interrupt: impl Future<Output = ()>,
        mut progress: impl FnMut(&Report),
    ) -> Report {
        let tally = Arc::new(Mutex::new(Tally::new(self.players)));
        let stop = CancellationToken::new();
        let mut bots = JoinSet::new();
        for index in 0..self.players {
            let bot = Bot::new(Arc::clone(&tally), self.claims_drawn_ticks);
            let gate = self.gate.clone();
            let stop = stop.clone();
            let script = Arc::clone(&self.script);
            bots.spawn(async move {
                if stop
                    .run_until_cancelled(time::sleep(LOGIN_GAP * index))
                    .await
                    .is_some()
                {
                    bot.play(&gate, format!("Bot {}", index + 1), script(), &stop)
                        .await;
                }
            });
        }

        let mut end = std::pin::pin!(time::timeout(
            (LOGIN_GAP * self.players).saturating_add(self.duration),
            interrupt
        ));
        let second = Duration::from_secs(1);
        let mut seconds = time::interval_at(time::Instant::now() + second, second);
        loop {
            tokio::select! {
                finished = bots.join_next() => match finished {
                    Some(result) => result.expect("a bot's script has panicked"),
                    None => return Tally::lock(&tally).report(),
                },
                _ = &mut end, if !stop.is_cancelled() => stop.cancel(),
                _ = seconds.tick() => {
                    let report = Tally::lock(&tally).report();
                    progress(&report);
                }
            }
        }
    }
}
