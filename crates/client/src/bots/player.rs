//! One bot.

use std::{
    collections::BTreeMap,
    sync::{Arc, Mutex, MutexGuard},
    time::Duration,
};

use tokio::time::{self, Instant};
use tokio_util::sync::CancellationToken;

use super::{
    ledger::{Ledger, Verdict},
    report::Tally,
};
use crate::{Client, Error, Event, GateAddress, Login, Part, Replica, Value};

const ACT_PERIOD: Duration = Duration::from_millis(100);
/// How long a login may take, and how long a cell may send nothing.
const SILENCE_MAX: Duration = Duration::from_secs(35);
/// At the end, a call counts as lost when no call at all has been answered for this long.
const LAST_REPLY_TIMEOUT: Duration = Duration::from_secs(10);

/// How a bot plays one game.
pub trait Script: Send {
    /// Called ten times a second while the bot is in a space.
    fn act(&mut self, replica: &Replica, bot: &mut Bot);

    /// Called for each event, once its whole frame is in the replica.
    fn observe(&mut self, event: &Event, replica: &Replica, bot: &mut Bot);
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Series {
    Replies(Part),
    Script(u8),
}

impl Series {
    fn level(self) -> usize {
        usize::from(matches!(self, Self::Script(_)))
    }
}

/// What a script acts through.
pub struct Bot {
    tally: Arc<Mutex<Tally>>,
    random: fastrand::Rng,
    calls: Vec<(&'static str, Value)>,
    ledgers: BTreeMap<Series, Ledger>,
    answered_at: Instant,
    /// The space, and when its last frame came.
    framed: Option<(String, Instant)>,
    /// The base parts that have sent their first frame.
    bases: Vec<Part>,
}

impl Bot {
    /// Makes a call.
    pub fn call(&mut self, name: &'static str, args: Value) {
        self.calls.push((name, args));
    }

    /// The next number in one of the script's own series. It must come back, through [`answered`](Self::answered).
    pub fn number(&mut self, series: u8) -> u64 {
        self.ledgers.entry(Series::Script(series)).or_default().send()
    }

    /// Says that a number has come back.
    pub fn answered(&mut self, series: u8, number: u64) {
        self.answer(Series::Script(series), number);
    }

    /// Reports something in the replica that cannot be.
    pub fn complain(&mut self, problem: String) {
        let mut tally = self.tally();
        tally.report.replica_errors += 1;
        tally.note(problem);
    }

    /// Adds to a counter in the report.
    pub fn count(&mut self, counter: &'static str, amount: u64) {
        *self.tally().report.counters.entry(counter).or_default() += amount;
    }

    /// A random number below `bound`, which must not be zero.
    pub fn random(&mut self, bound: usize) -> usize {
        self.random.usize(..bound)
    }

    pub(super) fn new(tally: Arc<Mutex<Tally>>) -> Self {
        let seed = std::hash::BuildHasher::hash_one(&std::hash::RandomState::new(), ());
        let (calls, ledgers, framed, bases) = Default::default();
        Self {
            tally,
            random: fastrand::Rng::with_seed(seed),
            calls,
            ledgers,
            answered_at: Instant::now(),
            framed,
            bases,
        }
    }

    pub(super) async fn play(
        mut self,
        gate: &GateAddress,
        name: String,
        mut script: Box<dyn Script>,
        stop: &CancellationToken,
    ) {
        let no_answer = |_| Err(Error::Connect(gate.clone(), "the login was not answered".to_owned()));
        let login = time::timeout(SILENCE_MAX, Client::connect(gate, Login::guest(name))).await;
        let mut client = match login.unwrap_or_else(no_answer) {
            Ok(client) => client,
            Err(error) => return self.tally().note(error.to_string()),
        };
        let result = self.play_until(stop, &mut client, &mut *script).await;
        let _ = time::timeout(LAST_REPLY_TIMEOUT, client.log_out()).await;
        let mut tally = self.tally();
        if let Err(error) = result {
            match error {
                Error::Protocol(_) | Error::UnknownCall(_) => tally.report.replica_errors += 1,
                _ => tally.report.disconnects += 1,
            }
            tally.note(error.to_string());
        }
        for (series, ledger) in self.ledgers.iter().filter(|(_, ledger)| ledger.unanswered() > 0) {
            tally.faults[series.level()].lost += ledger.unanswered();
            tally.note(format!("calls were lost among {series:?}"));
        }
    }

    async fn play_until(
        &mut self,
        stop: &CancellationToken,
        client: &mut Client,
        script: &mut dyn Script,
    ) -> Result<(), Error> {
        let (started, mut acts) = (Instant::now(), time::interval(ACT_PERIOD));
        acts.set_missed_tick_behavior(time::MissedTickBehavior::Skip);
        loop {
            tokio::select! {
                events = client.next() => self.observe(&events?, client.replica(), script),
                now = acts.tick() => {
                    if now > self.framed.as_ref().map_or(started, |(_, at)| *at) + SILENCE_MAX {
                        return Err(Error::Broken(format!("the cell has sent nothing for {SILENCE_MAX:?}")));
                    } else if client.replica().me().is_none() || client.replica().base().is_none() {
                        continue;
                    } else if !stop.is_cancelled() {
                        script.act(client.replica(), self);
                        self.answered_at = now;
                    } else if self.is_answered() || now > self.answered_at + LAST_REPLY_TIMEOUT {
                        return Ok(());
                    }
                }
            }
            for (name, args) in std::mem::take(&mut self.calls) {
                let (part, _) = client.call(name, &args).await?;
                self.ledgers.entry(Series::Replies(part)).or_default().send();
                self.tally().report.calls_sent += 1;
            }
        }
    }

    fn observe(&mut self, events: &[Event], replica: &Replica, script: &mut dyn Script) {
        let (now, space) = (Instant::now(), replica.space().unwrap_or_default());
        for event in events {
            match event {
                Event::Reply { part, number, .. } => self.answer(Series::Replies(*part), *number),
                Event::Reset(Part::Cell) if replica.space().is_some() => {
                    match self.framed.replace((space.to_owned(), now)) {
                        None => self.tally().report.players_connected += 1,
                        Some((before, _)) if before == space => self.resynced(&format!("the cell of `{space}`")),
                        Some(_) => {}
                    }
                }
                Event::Reset(part) if self.bases.contains(part) => self.resynced("a base shard"),
                Event::Reset(part @ (Part::Base | Part::Avatar)) => self.bases.push(*part),
                Event::Frame(Part::Cell) if events.first() != Some(&Event::Reset(Part::Cell)) => {
                    let before = self.framed.as_mut().map_or(now, |(_, at)| std::mem::replace(at, now));
                    *self.tally().gaps.entry((now - before).as_millis() as u64).or_default() += 1;
                }
                _ => {}
            }
            script.observe(event, replica, self);
        }
    }

    fn resynced(&self, shard: &str) {
        let mut tally = self.tally();
        tally.report.resyncs += 1;
        tally.note(format!("{shard} started its clients afresh"));
    }

    fn answer(&mut self, series: Series, number: u64) {
        self.answered_at = Instant::now();
        let verdict = self.ledgers.entry(series).or_default().answer(number);
        if verdict != Verdict::InOrder {
            let mut tally = self.tally();
            let faults = &mut tally.faults[series.level()];
            *(if verdict == Verdict::Duplicated { &mut faults.duplicated } else { &mut faults.reordered }) += 1;
            tally.note(format!("call {number} among {series:?}: {verdict:?}"));
        }
    }

    fn is_answered(&self) -> bool {
        self.ledgers.values().all(|ledger| ledger.unanswered() == 0)
    }

    fn tally(&self) -> MutexGuard<'_, Tally> {
        Tally::lock(&self.tally)
    }
}
