//! One bot.

use std::{
    borrow::Cow,
    collections::{BTreeMap, BTreeSet},
    sync::{Arc, Mutex, MutexGuard},
    time::Duration,
};

use cellmesh_proto::ECHO;
use cellmesh_replica::NamedCall;
use futures_util::future::BoxFuture;
use tokio::{
    task::JoinSet,
    time::{self, Instant},
};
use tokio_util::sync::CancellationToken;

use super::{
    ledger::{Ledger, Verdict},
    report::{Panics, Tally},
};
use crate::{Client, EntityId, Error, Event, GateAddress, Login, Part, Replica, Value};

const ACT_PERIOD: Duration = Duration::from_millis(100);
const DRAW_PERIOD: Duration = Duration::from_micros(16_667);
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

    /// Whether the script has a screen. Only then does its client interpolate, and is
    /// [`draw`](Self::draw) called.
    fn draws(&self) -> bool {
        false
    }

    /// Called sixty times a second, to draw with [`Client::pose_at`] and to send inputs through a
    /// [`Prediction`](crate::Prediction). An input that the server never confirms counts as lost.
    fn draw(&mut self, _client: &mut Client, _bot: &mut Bot) -> Result<(), Error> {
        Ok(())
    }

    /// Called for each event, once its whole frame is in the replica.
    fn observe(&mut self, event: &Event, replica: &Replica, bot: &mut Bot);

    /// A script that does not know the game cannot tell what is wrong with it: the game may have no
    /// space, kick a player, or keep a call open for ever.
    #[doc(hidden)]
    fn knows_the_game(&self) -> bool {
        true
    }

    /// Called for each call that wants a reply, with the part and number that the reply will have.
    #[doc(hidden)]
    fn note_sent(&mut self, _part: Part, _number: u64, _name: &str, _args: Value) {}
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Series {
    Replies(Part),
    Script(u8),
    Echoes(Part),
}

impl Series {
    fn level(self) -> usize {
        usize::from(!matches!(self, Self::Replies(_)))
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

fn unconfirmed_inputs(script: &dyn Script, replica: &Replica) -> u64 {
    if !script.draws() {
        return 0;
    }
    let inputs = replica
        .unconfirmed()
        .filter(|call| call.part() == Part::Cell && !call.wants_reply);
    inputs.count() as u64
}

/// What a script acts through.
pub struct Bot {
    tally: Arc<Mutex<Tally>>,
    random: fastrand::Rng,
    claims_drawn_ticks: bool,
    calls: Vec<(Cow<'static, str>, Value, Expected)>,
    /// The part to send an echo to.
    next_echo: Option<Part>,
    /// For each echo under way, the number that it carries.
    echoes: BTreeMap<(Part, u64), u64>,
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
        self.calls.push((name.into(), args, Expected::ReplyInOrder));
    }

    /// Makes a call that the game may answer after later ones.
    pub fn call_unordered(&mut self, name: impl Into<Cow<'static, str>>, args: Value) {
        self.calls.push((name.into(), args, Expected::Reply));
    }

    /// Makes a call that asks for no reply, and so is not checked. Do not mix this with calls that
    /// want a reply from the same part: it would put their numbers out of step.
    pub fn send(&mut self, name: &'static str, args: Value) {
        self.calls.push((name.into(), args, Expected::Nothing));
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

    /// Counts one case of a figure that is the share of cases for which something holds.
    pub fn share(&mut self, figure: &'static str, holds: bool) {
        let mut tally = self.tally();
        let share = tally.shares.entry(figure).or_default();
        share.cases += 1;
        share.holding += u64::from(holds);
    }

    /// Adds a sample to a figure that is their 99th percentile, to two decimals.
    pub fn sample(&mut self, figure: &'static str, value: f64) {
        let hundredths = (value * 100.0).ceil() as u64;
        *self
            .tally()
            .samples
            .entry(figure)
            .or_default()
            .entry(hundredths)
            .or_default() += 1;
    }

    /// The next number in one of the script's own series. The number must come back through
    /// [`answered`](Self::answered).
    pub fn number(&mut self, series: u8) -> u64 {
        self.ledger(Series::Script(series)).send()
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

    /// Sends a number that the engine sends back, to the base part or the cell part.
    pub(super) fn echo(&mut self, replica: &Replica) {
        self.next_echo = replica.part_for_echo(self.random.bool());
    }

    pub(super) fn note_panic(&mut self, NamedCall { name, args }: NamedCall) {
        let args = args.to_string();
        let mut tally = self.tally();
        tally
            .report
            .panics
            .entry(name)
            .or_insert(Panics { count: 0, args })
            .count += 1;
    }

    pub(super) fn new(tally: Arc<Mutex<Tally>>, claims_drawn_ticks: bool) -> Self {
        Self {
            tally,
            random: crate::seeded_rng(),
            claims_drawn_ticks,
            calls: Default::default(),
            next_echo: None,
            echoes: Default::default(),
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
        client.claims_drawn_tick = self.claims_drawn_ticks;

        let mut companions = JoinSet::new();
        let mut result = self
            .play_until((gate, stop), &mut client, &mut *script, &mut companions)
            .await;
        if !script.knows_the_game() {
            if matches!(&result, Err(Error::Closed(close)) if close.code == "kicked") {
                self.count("kicked", 1);
                self.ledgers.clear();
                result = Ok(());
            }
            self.forgive_open_calls(client.replica());
        }
        let inputs_lost = unconfirmed_inputs(&*script, client.replica());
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
        if inputs_lost > 0 {
            tally.faults[Series::Replies(Part::Cell).level()].lost += inputs_lost;
            tally.note("inputs were never confirmed".to_owned());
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

    /// A call that has run and has no reply yet is the game's affair, and is not lost.
    fn forgive_open_calls(&mut self, replica: &Replica) {
        let unconfirmed =
            BTreeSet::from_iter(replica.unconfirmed().map(|it| (it.part(), it.number)));
        for (part, number) in &self.unordered - &unconfirmed {
            if let Some(ledger) = self.ledgers.get_mut(&Series::Replies(part)) {
                ledger.forgive(number);
                self.count("calls_left_open", 1);
            }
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
            ..Self::new(Arc::clone(&self.tally), self.claims_drawn_ticks)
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
        let mut drawings = time::interval(DRAW_PERIOD);
        drawings.set_missed_tick_behavior(time::MissedTickBehavior::Skip);
        loop {
            tokio::select! {
                events = client.next() => self.observe(&events?, client.replica(), script),
                _ = drawings.tick(), if script.draws() && !stop.is_cancelled() => {
                    let before = client.replica().unconfirmed_count();
                    script.draw(client, self)?;
                    self.tally().report.calls_sent += (client.replica().unconfirmed_count() - before) as u64;
                }
                now = acts.tick() => {
                    let heard_at = self.framed.map(|framed| framed.at).or(self.is_awaited.then_some(started));
                    if heard_at.is_some_and(|at| now > at + SILENCE_MAX) {
                        return Err(Error::Broken(format!("the cell has sent nothing for {SILENCE_MAX:?}")));
                    } else if client.replica().base().is_none() {
                        continue;
                    } else if !stop.is_cancelled() {
                        if !script.draws() {
                            client.playback = None;
                        }
                        let act = if client.replica().me().is_some() { Script::act } else { Script::idle };
                        act(script, client.replica(), self);
                        self.answered_at = now;
                    } else if self.is_awaited && now < started + LAST_REPLY_TIMEOUT {
                        continue;
                    } else if self.is_answered(script, client.replica()) || now > self.answered_at + LAST_REPLY_TIMEOUT {
                        return Ok(());
                    }
                }
            }

            for script in std::mem::take(&mut self.companions) {
                companions.spawn(self.companion(gate.clone(), script, stop.clone()));
            }
            self.send_calls(client, script).await?;
        }
    }

    async fn send_calls(
        &mut self,
        client: &mut Client,
        script: &mut dyn Script,
    ) -> Result<(), Error> {
        if let Some(part) = self.next_echo.take() {
            let carried = self.ledger(Series::Echoes(part)).send();
            let numbered = client.queue_for(part, ECHO, &carried.into(), true)?;
            self.echoes.insert(numbered, carried);
            self.ledger(Series::Replies(part)).send();
            self.tally().report.calls_sent += 1;
        }
        for (name, args, expected) in std::mem::take(&mut self.calls) {
            self.tally().report.calls_sent += 1;
            if expected == Expected::Nothing {
                client.send_by_name(&name, &args).await?;
                continue;
            }
            let (part, number) = client.call_by_name(&name, &args).await?;
            if expected == Expected::Reply {
                self.unordered.insert((part, number));
            }
            self.ledger(Series::Replies(part)).send();
            script.note_sent(part, number, &name, args);
        }
        Ok(())
    }

    fn ledger(&mut self, series: Series) -> &mut Ledger {
        self.ledgers.entry(series).or_default()
    }

    fn observe(&mut self, events: &[Event], replica: &Replica, script: &mut dyn Script) {
        let now = Instant::now();
        let space = replica.space().unwrap_or_default();
        for event in events {
            match event {
                Event::Reply {
                    part,
                    number,
                    outcome,
                    ..
                } => {
                    self.answer(Series::Replies(*part), *number);
                    if let Some(carried) = self.echoes.remove(&(*part, *number)) {
                        // A change of avatar refuses the echoes that are under way.
                        let echoed = outcome.as_ref().ok().and_then(Value::as_u64);
                        self.answer(Series::Echoes(*part), echoed.unwrap_or(carried));
                    }
                }
                // Calls to the new avatar and its cell part are numbered from the start.
                Event::Control(_) => {
                    for part in [Part::Avatar, Part::Cell] {
                        self.ledgers.remove(&Series::Replies(part));
                    }
                    self.bases.retain(|base| *base != Part::Avatar);
                    self.framed = None;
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
        if !script.knows_the_game() && std::mem::take(&mut self.is_awaited) {
            self.tally().report.players_connected += 1;
        }
    }

    fn resynced(&self, shard: &str) {
        let mut tally = self.tally();
        tally.report.resyncs += 1;
        tally.note(format!("{shard} started its clients afresh"));
    }

    fn answer(&mut self, series: Series, number: u64) {
        self.answered_at = Instant::now();
        let verdict = self.ledger(series).answer(number);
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

    fn is_answered(&self, script: &dyn Script, replica: &Replica) -> bool {
        self.ledgers.values().all(|ledger| ledger.unanswered() == 0)
            && unconfirmed_inputs(script, replica) == 0
    }

    fn tally(&self) -> MutexGuard<'_, Tally> {
        Tally::lock(&self.tally)
    }
}
