//! A real client that plays the bazaar, and records in the ledger what the game tells it.

use std::{
    collections::BTreeMap,
    sync::{Arc, Mutex},
    time::Duration,
};

use cellmesh_client::{Client, Error, Event, GateAddress, Login, Part, Value, named};
use cellmesh_mesh::lock;
use tokio::time::{self, Instant};
use tokio_util::sync::CancellationToken;

use super::{Ledger, SPACES, audit::Deal};

const PERIOD: Duration = Duration::from_millis(50);
/// How long to wait for replies before asking again. A call that a crash has lost is never
/// answered, and only the answer to a later call shows that.
const REPLY_PATIENCE: Duration = Duration::from_secs(3);

/// What a trader does, as the chance of each action in each twentieth of a second.
#[derive(Clone, Copy)]
pub(crate) struct Habits {
    pub(crate) acts: f32,
    pub(crate) counts: f32,
    pub(crate) logs_out: f32,
    /// The time between two plain commits, which show whether the world makes progress.
    pub(crate) commit_period: Duration,
}

pub(crate) struct Trader {
    number: u64,
    habits: Habits,
    random: fastrand::Rng,
    ledger: Arc<Mutex<Ledger>>,
    /// One counter for the base part, and one for the cell part.
    counters: [Counter; 2],
    /// When each commit that is not answered yet was sent, by its call's number.
    open_commits: BTreeMap<u64, Instant>,
    commit_at: Instant,
}

/// Numbered calls to one part, each of which replies with the number that ran before it.
#[derive(Default)]
struct Counter {
    /// When each call was sent. Count 1 is at index 0.
    sent_at: Vec<Instant>,
    /// The count in each call that is not answered yet, by the call's own number.
    open: BTreeMap<u64, u64>,
    last_answered: u64,
}

impl Trader {
    pub(crate) fn new(number: u64, seed: u64, habits: Habits, ledger: &Arc<Mutex<Ledger>>) -> Self {
        let mut random = fastrand::Rng::with_seed(seed << 16 ^ number);
        let commit_at = Instant::now() + habits.commit_period.mul_f32(random.f32());
        Self {
            number,
            habits,
            random,
            ledger: Arc::clone(ledger),
            counters: Default::default(),
            open_commits: BTreeMap::new(),
            commit_at,
        }
    }

    /// Plays until `stop` is cancelled and the game has committed that this trader has no offer
    /// open.
    pub(crate) async fn run(mut self, gate: GateAddress, stop: CancellationToken) {
        loop {
            let login = Login::guest("")
                .with_token(format!("{:032x}", self.number))
                .call_timeout(Duration::MAX);
            if let Ok(mut client) = Client::connect(&gate, login).await {
                let played = self.play(&mut client, &stop).await;
                let unanswered: usize = self
                    .counters
                    .iter_mut()
                    .map(|counter| std::mem::take(&mut counter.open).len())
                    .sum();
                self.open_commits.clear();
                lock(&self.ledger).calls_lost += unanswered as u64;
                match played {
                    Ok(true) => return,
                    Ok(false) => drop(client.log_out().await),
                    Err(error) => lock(&self.ledger).sessions_lost.push(error.to_string()),
                }
            }
            time::sleep(PERIOD * self.random.u32(5..80)).await;
        }
    }

    /// Plays one session. Returns true if the trader has settled up, and false if it only logs out
    /// for a while.
    async fn play(&mut self, client: &mut Client, stop: &CancellationToken) -> Result<bool, Error> {
        let mut next_at = Instant::now();
        let mut leave_by = None;
        let mut settling = None;
        loop {
            if let Ok(events) = time::timeout_at(next_at, client.next()).await {
                for event in events? {
                    match event {
                        Event::Reply {
                            part,
                            number,
                            outcome: Ok(_),
                            ..
                        } if settling == Some((part, number)) => {
                            return Ok(true);
                        }
                        event => self.observe(event),
                    }
                }
                continue;
            }

            next_at = Instant::now() + PERIOD;
            let Some(account) = client.replica().account() else {
                continue;
            };
            lock(&self.ledger)
                .merchants
                .insert(self.number, account.id());
            if leave_by.is_none()
                && (stop.is_cancelled() || self.random.f32() < self.habits.logs_out)
            {
                leave_by = Some(Instant::now() + REPLY_PATIENCE);
            }

            let is_counting = self.counters.iter().any(|counter| !counter.open.is_empty());
            match leave_by {
                None => self.act(client).await?,
                Some(at)
                    if !client.is_connected()
                        || (is_counting || settling.is_some()) && Instant::now() < at => {}
                Some(_) if is_counting => {
                    self.count(client).await?;
                    leave_by = Some(Instant::now() + REPLY_PATIENCE);
                }
                Some(_) if stop.is_cancelled() => {
                    settling = Some(client.call_by_name("SettleUp", &named([])).await?);
                    leave_by = Some(Instant::now() + REPLY_PATIENCE);
                }
                Some(_) => {
                    return client
                        .call_by_name("Donate", &named([("gold", 1.into())]))
                        .await
                        .map(|_| false);
                }
            }
        }
    }

    /// Makes this period's calls. The trader goes on calling while disconnected, up to the client's
    /// limit of unconfirmed calls.
    async fn act(&mut self, client: &mut Client) -> Result<(), Error> {
        if client.replica().unconfirmed().count() > 900 {
            return Ok(());
        }
        if self.random.f32() < self.habits.counts {
            self.count(client).await?;
        }
        if self.commit_at <= Instant::now() {
            self.commit_at = Instant::now() + self.habits.commit_period;
            let (_, number) = client.call_by_name("Commit", &named([])).await?;
            self.open_commits.insert(number, Instant::now());
        }
        if self.random.f32() < self.habits.acts {
            let (name, args) = self.choose();
            client.call_by_name(name, &args).await?;
        }
        Ok(())
    }

    async fn count(&mut self, client: &mut Client) -> Result<(), Error> {
        for (counter, name) in self.counters.iter_mut().zip(["CountInBase", "CountInCell"]) {
            counter.sent_at.push(Instant::now());
            let count = counter.sent_at.len() as u64;
            counter.open.insert(
                client
                    .call_by_name(name, &named([("count", count.into())]))
                    .await?
                    .1,
                count,
            );
        }
        Ok(())
    }

    fn choose(&mut self) -> (&'static str, Value) {
        let gold = self.random.u64(1..50);
        let price = self.random.u64(1..50);
        match self.random.u8(..12) {
            0 => ("FillPocket", named([("gold", gold.into())])),
            1 => ("EmptyPocket", named([])),
            2 => ("Donate", named([("gold", gold.into())])),
            10 => ("Lend", named([("gold", gold.into())])),
            11 => ("Pledge", named([("gold", gold.into())])),
            3 | 4 => (
                "Travel",
                named([("space", self.random.u64(..=SPACES.len() as u64).into())]),
            ),
            _ => {
                let mut ledger = lock(&self.ledger);
                let (&buyer, &to) = self
                    .random
                    .choice(&ledger.merchants)
                    .expect("it is among them itself");
                let number = ledger.deals.len();
                ledger.deals.push(Deal {
                    seller: self.number,
                    buyer,
                    gold,
                    price,
                    is_acknowledged: false,
                });
                (
                    "Offer",
                    named([
                        ("to", to.into()),
                        ("number", number.into()),
                        ("gold", gold.into()),
                        ("price", price.into()),
                    ]),
                )
            }
        }
    }

    fn observe(&mut self, event: Event) {
        let mut ledger = lock(&self.ledger);
        match event {
            Event::Resumed => ledger.resumes += 1,
            Event::Call { args, .. } => {
                ledger.deals[args["number"].as_u64().unwrap() as usize].is_acknowledged = true
            }
            Event::Reply {
                part: Part::Base,
                number,
                outcome: Ok(_),
                ..
            } if self.open_commits.contains_key(&number) => {
                let answered = self
                    .open_commits
                    .remove(&number)
                    .map(|sent_at| (sent_at, Instant::now()));
                ledger
                    .commits
                    .entry(self.number)
                    .or_default()
                    .extend(answered);
            }
            Event::Reply {
                part,
                number,
                outcome,
                ..
            } => {
                let counter = &mut self.counters[usize::from(part == Part::Cell)];
                counter.take_reply(
                    number,
                    outcome.ok().and_then(|before| before.as_u64()),
                    &mut ledger,
                );
            }
            _ => {}
        }
    }
}

impl Counter {
    fn take_reply(&mut self, number: u64, before: Option<u64>, ledger: &mut Ledger) {
        let Some(count) = self.open.remove(&number) else {
            return ledger.calls_repeated += u64::from(before.is_some());
        };

        let later = self.open.split_off(&number);
        ledger.calls_lost += std::mem::replace(&mut self.open, later).len() as u64;
        ledger.calls_answered += 1;

        let Some(before) = before else { return };
        if before >= count {
            ledger
                .disorders
                .push(format!("call {count} has run after call {before}"));
        } else if before < self.last_answered {
            let sent_at = |count: u64| self.sent_at[count.saturating_sub(1) as usize];
            ledger.rollbacks.push((
                Instant::now(),
                sent_at(self.last_answered) - sent_at(before),
            ));
        }
        self.last_answered = count;
    }
}
