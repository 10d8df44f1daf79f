//! One bot.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::{Arc, Mutex, MutexGuard},
    time::Duration,
};

use futures_util::future::BoxFuture;
use tokio::{
    task::JoinSet,
    time::{self, Instant},
};
use tokio_util::sync::CancellationToken;

use super::{
    ledger::{Ledger, Verdict},
    report::Tally,
};
use crate::{Client, EntityId, Error, Event, GateAddress, Login, Part, Replica, Value};

const ACT_PERIOD: Duration = Duration::from_millis(100);
/// How long a login may take, and how long a cell may send nothing.
const SILENCE_MAX: Duration = Duration::from_secs(35);
/// How long to keep retrying a gate that cannot be reached. Kubernetes routes a new Service only a
/// moment after its pod is ready.
const CONNECT_PATIENCE: Duration = Duration::from_secs(5);
const CONNECT_RETRY_DELAY: Duration = Duration::from_millis(250);
/// At the end, a call counts as lost when no call at all has been answered for this long.
const LAST_REPLY_TIMEOUT: Duration = Duration::from_secs(10);

/// How a bot plays one game.
pub trait Script: Send {
    /// Called ten times a second while the bot is in a space.
    fn act(&mut self, replica: &Replica, bot: &mut Bot);

    /// Called ten times a second while the bot is logged in and in no space.
    fn idle(&mut self, _replica: &Replica, _bot: &mut Bot) {}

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

/// The reply that a call must get.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Expected {
    ReplyInOrder,
    Reply,
    Nothing,
}

/// Which space the last cell frame came from, and when.
#[derive(Clone, Copy)]
struct Framed {
    space: EntityId,
    at: Instant,
    /// A resume or a new version has come since that frame, so the next reset of the view is not a
    /// fault.
    expects_reset: bool,
}

async fn log_in(gate: &GateAddress, name: &str) -> Result<Client, Error> {
    let give_up_at = Instant::now() + CONNECT_PATIENCE;
    loop {
        match Client::connect(gate, Login::guest(name).call_timeout(Duration::MAX)).await {
            Err(Error::Connect(..)) if Instant::now() < give_up_at => {
                time::sleep(CONNECT_RETRY_DELAY).await
            }
            result => return result,
        }
    }
}

/// What a script acts through.
pub struct Bot {
    tally: Arc<Mutex<Tally>>,
    random: fastrand::Rng,
    calls: Vec<(&'static str, Value, Expected)>,
    unordered: BTreeSet<(Part, u64)>,
    companions: Vec<Box<dyn Script>>,
    /// This bot counts as a player, and has not been in a space yet.
    is_awaited: bool,
    ledgers: BTreeMap<Series, Ledger>,
    answered_at: Instant,
    framed: Option<Framed>,
    /// The base parts that have sent their first frame.
    bases: Vec<Part>,
}

impl Bot {
    /// Makes a call.
    pub fn call(&mut self, name: &'static str, args: Value) {
        self.calls.push((name, args, Expected::ReplyInOrder));
    }

    /// Makes a call that the game may answer after later ones.
    pub fn call_unordered(&mut self, name: &'static str, args: Value) {
        self.calls.push((name, args, Expected::Reply));
    }

    /// Makes a call that asks for no reply, and so is not checked. Do not mix this with calls that
    /// want a reply from the same part: it would put their numbers out of step.
    pub fn send(&mut self, name: &'static str, args: Value) {
        self.calls.push((name, args, Expected::Nothing));
    }

    /// How many bots the run has.
    pub fn players(&self) -> u32 {
        self.tally().report.players
    }

    /// Opens a further connection, as a guest with no name. It is checked like a bot, and not
    /// counted as a player.
    pub fn connect_companion(&mut self, script: Box<dyn Script>) {
        self.companions.push(script);
    }

    /// Adds to a figure at the top level of the report, beside the engine's own figures.
    pub fn score(&mut self, figure: &'static str, amount: u64) {
        *self.tally().report.scores.entry(figure).or_default() += amount;
    }

    /// The next number in one of the script's own series. The number must come back through
    /// [`answered`](Self::answered).
    pub fn number(&mut self, series: u8) -> u64 {
        self.ledgers
            .entry(Series::Script(series))
            .or_default()
            .send()
    }

    /// Says that a number has come back.
    pub fn answered(&mut self, series: u8, number: u64) {
        self.answer(Series::Script(series), number);
    }

    /// Reports an impossible state in the replica.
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
        Self {
            tally,
            random: fastrand::Rng::with_seed(seed),
            calls: Default::default(),
            unordered: Default::default(),
            companions: Default::default(),
            is_awaited: true,
            ledgers: Default::default(),
            answered_at: Instant::now(),
            framed: Default::default(),
            bases: Default::default(),
        }
    }

    pub(super) async fn play(
        mut self,
        gate: &GateAddress,
        name: String,
        mut script: Box<dyn Script>,
        stop: &CancellationToken,
    ) {
        let no_answer = |_| {
            Err(Error::Connect(
                gate.clone(),
                "the login was not answered".to_owned(),
            ))
        };
        let login = time::timeout(SILENCE_MAX, log_in(gate, &name)).await;
        let mut client = match login.unwrap_or_else(no_answer) {
            Ok(client) => client,
            Err(error) => return self.tally().note(error.to_string()),
        };
        client.trails = None;

        let mut companions = JoinSet::new();
        let result = self
            .play_until((gate, stop), &mut client, &mut *script, &mut companions)
            .await;
        let _ = time::timeout(LAST_REPLY_TIMEOUT, client.log_out()).await;
        companions.join_all().await;

        let mut tally = self.tally();
        if let Err(error) = result {
            match error {
                Error::Protocol(_) | Error::UnknownCall(_) => tally.report.replica_errors += 1,
                _ => tally.report.disconnects += 1,
            }
            tally.note(error.to_string());
        }
        for (series, ledger) in self
            .ledgers
            .iter()
            .filter(|(_, ledger)| ledger.unanswered() > 0)
        {
            tally.faults[series.level()].lost += ledger.unanswered();
            tally.note(format!("calls were lost among {series:?}"));
        }
    }

    /// Plays a companion bot. The future is boxed because this is recursion: `play` starts
    /// companions, which call `play`.
    fn companion(
        &self,
        gate: GateAddress,
        script: Box<dyn Script>,
        stop: CancellationToken,
    ) -> BoxFuture<'static, ()> {
        let bot = Self {
            is_awaited: false,
            ..Self::new(Arc::clone(&self.tally))
        };
        Box::pin(async move { bot.play(&gate, String::new(), script, &stop).await })
    }

    async fn play_until(
        &mut self,
        (gate, stop): (&GateAddress, &CancellationToken),
        client: &mut Client,
        script: &mut dyn Script,
        companions: &mut JoinSet<()>,
    ) -> Result<(), Error> {
        let started = Instant::now();
        let mut acts = time::interval(ACT_PERIOD);
        acts.set_missed_tick_behavior(time::MissedTickBehavior::Skip);
        loop {
            tokio::select! {
                events = client.next() => self.observe(&events?, client.replica(), script),
                now = acts.tick() => {
                    let heard_at = self.framed.map(|framed| framed.at).or(self.is_awaited.then_some(started));
                    if heard_at.is_some_and(|at| now > at + SILENCE_MAX) {
                        return Err(Error::Broken(format!("the cell has sent nothing for {SILENCE_MAX:?}")));
                    } else if client.replica().base().is_none() {
                        continue;
                    } else if !stop.is_cancelled() {
                        let act = if client.replica().me().is_some() { Script::act } else { Script::idle };
                        act(script, client.replica(), self);
                        self.answered_at = now;
                    } else if self.is_awaited && now < started + LAST_REPLY_TIMEOUT {
                        continue;
                    } else if self.is_answered() || now > self.answered_at + LAST_REPLY_TIMEOUT {
                        return Ok(());
                    }
                }
            }

            for script in std::mem::take(&mut self.companions) {
                companions.spawn(self.companion(gate.clone(), script, stop.clone()));
            }
            for (name, args, expected) in std::mem::take(&mut self.calls) {
                self.tally().report.calls_sent += 1;
                if expected == Expected::Nothing {
                    client.send_by_name(name, &args).await?;
                    continue;
                }
                let (part, number) = client.call_by_name(name, &args).await?;
                self.unordered
                    .extend((expected == Expected::Reply).then_some((part, number)));
                self.ledgers
                    .entry(Series::Replies(part))
                    .or_default()
                    .send();
            }
        }
    }

    fn observe(&mut self, events: &[Event], replica: &Replica, script: &mut dyn Script) {
        let now = Instant::now();
        let space = replica.space().unwrap_or_default();
        for event in events {
            match event {
                Event::Reply { part, number, .. } => self.answer(Series::Replies(*part), *number),
                // Calls to the new avatar and its cell part are numbered from the start.
                Event::Control(_) => {
                    for part in [Part::Avatar, Part::Cell] {
                        self.ledgers.remove(&Series::Replies(part));
                    }
                }
                Event::Resumed => {
                    self.tally().report.resumes += 1;
                    self.bases.clear();
                    for framed in self.framed.iter_mut() {
                        framed.expects_reset = true;
                    }
                }
                Event::Upgraded(part) => {
                    self.count("schemas_changed", 1);
                    self.bases.retain(|base| base != part);
                    for framed in self.framed.iter_mut() {
                        framed.expects_reset |= *part == Part::Cell;
                    }
                }
                Event::Reset(Part::Cell) => {
                    let before = self
                        .framed
                        .filter(|before| Some(before.space) == replica.space_entity());
                    let at = before.map_or(now, |before| before.at);
                    self.framed = replica.space_entity().map(|space| Framed {
                        space,
                        at,
                        expects_reset: false,
                    });
                    if self.framed.is_some() && std::mem::take(&mut self.is_awaited) {
                        self.tally().report.players_connected += 1;
                    } else if before.is_some_and(|before| !before.expects_reset) {
                        self.resynced(&format!("the cell of `{space}`"));
                    }
                }
                Event::Reset(part) if self.bases.contains(part) => self.resynced("a base shard"),
                Event::Reset(part @ (Part::Base | Part::Avatar)) => self.bases.push(*part),
                Event::Frame(Part::Cell) => {
                    let before = self
                        .framed
                        .as_mut()
                        .map_or(now, |framed| std::mem::replace(&mut framed.at, now));
                    if before < now {
                        *self
                            .tally()
                            .gaps
                            .entry((now - before).as_millis() as u64)
                            .or_default() += 1;
                    }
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
        let may_be_late =
            matches!(series, Series::Replies(part) if self.unordered.remove(&(part, number)));
        if verdict != Verdict::InOrder && !may_be_late {
            let mut tally = self.tally();
            let faults = &mut tally.faults[series.level()];
            *(if verdict == Verdict::Duplicated {
                &mut faults.duplicated
            } else {
                &mut faults.reordered
            }) += 1;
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
