//! A rehearsal's bots, and the count of what becomes of their calls.

use std::{collections::BTreeMap, time::Duration};

use cellmesh_proto::{ECHO, Micros, SECOND};
use cellmesh_replica::{Event, NamedCall, Part, Pilot, Value};

use super::report::Trial;
use crate::testing::{ClientId, STEP, World};

/// A bot acts once in so many steps of the world, which is ten times a second.
const STEPS_PER_TURN: usize = 10;
/// A kill may undo a login that is younger than this, which ends its session.
const YOUNG_SESSION: Micros = 6 * SECOND;

pub(super) struct Players {
    bots: Vec<Player>,
    random: fastrand::Rng,
    steps: usize,
    findings: Findings,
    pub(super) totals: Totals,
}

struct Player {
    user: String,
    client: ClientId,
    pilot: Pilot,
    logged_in_at: Micros,
    /// The numbers of the echoes that have not come back. The engine answers these in order, which
    /// the game's own calls need not be.
    echoes: BTreeMap<Part, Vec<u64>>,
    unanswered: usize,
}

#[derive(Default)]
pub(super) struct Totals {
    pub(super) players: usize,
    pub(super) accepted: u64,
    pub(super) refused: u64,
    /// By the call's name: how often it has made a handler panic, and its first such arguments.
    pub(super) panics: BTreeMap<String, (u64, Value)>,
}

/// What has gone wrong in the present trial.
#[derive(Default)]
struct Findings {
    out_of_order: usize,
    problems: Vec<String>,
}

impl Players {
    pub(super) fn new(world: &mut World, count: u32, seed: u64) -> Self {
        let mut random = fastrand::Rng::with_seed(seed);
        let log_in = |number| Player::log_in(world, format!("Bot {number}"), &mut random);
        let bots = Vec::from_iter((1..=count).map(log_in));
        Self {
            totals: Totals {
                players: bots.len(),
                ..Totals::default()
            },
            bots,
            random,
            steps: 0,
            findings: Findings::default(),
        }
    }

    pub(super) fn play(&mut self, world: &mut World, time: Duration) {
        for _ in 0..time.as_micros() as Micros / STEP {
            self.steps += 1;
            let first = self.steps % STEPS_PER_TURN;
            for index in (first..self.bots.len()).step_by(STEPS_PER_TURN) {
                self.take_events_of(world, index);
                if let Err(problem) = self.bots[index].act(world, &mut self.random) {
                    self.findings.problems.push(problem);
                }
            }
            world.step();
        }
    }

    pub(super) fn resume_all(&self, world: &mut World) {
        for bot in &self.bots {
            world.resume(bot.client);
        }
    }

    pub(super) fn take_events(&mut self, world: &mut World) {
        for index in 0..self.bots.len() {
            self.take_events_of(world, index);
        }
    }

    fn take_events_of(&mut self, world: &mut World, index: usize) {
        let bot = &mut self.bots[index];
        for event in world.clients[bot.client.0].take_events() {
            let call = bot.pilot.observe(&event);
            let Event::Reply {
                part,
                number,
                outcome,
                ..
            } = event
            else {
                continue;
            };
            let Some(NamedCall { name, args }) = call else {
                let echoes = bot.echoes.entry(part).or_default();
                let is_next = echoes.first() == Some(&number);
                let is_echo = outcome.is_ok_and(|value| value.as_str() == Some(ECHO));
                self.findings.out_of_order += usize::from(is_echo && !is_next);
                echoes.retain(|echo| *echo != number);
                continue;
            };
            bot.unanswered -= 1;
            match outcome {
                Ok(_) => self.totals.accepted += 1,
                Err(refusal) if refusal.code == "internal_error" => {
                    self.totals.panics.entry(name).or_insert((0, args)).0 += 1;
                }
                Err(_) => self.totals.refused += 1,
            }
        }

        if let Some(close) = world[bot.client].closed().cloned() {
            let is_young = world.now < bot.logged_in_at + YOUNG_SESSION;
            let is_expected = match &*close.code {
                // The game's own doing.
                "kicked" => true,
                "refused" => false,
                _ => is_young,
            };
            if !is_expected {
                let problem = format!(
                    "a player was disconnected: {} ({})",
                    close.reason, close.code
                );
                self.findings.problems.push(problem);
            }
            *bot = Player::log_in(world, bot.user.clone(), &mut self.random);
        }
    }

    pub(super) fn are_answered(&self) -> bool {
        let is_answered = |bot: &Player| bot.unanswered == 0 && bot.missing_echoes() == 0;
        self.bots.iter().all(is_answered)
    }

    /// Adds what has been found to a trial, and starts afresh for the next.
    pub(super) fn judge(&mut self, has_rolled_back: bool, trial: &mut Trial) {
        let Findings {
            out_of_order,
            mut problems,
        } = std::mem::take(&mut self.findings);
        problems.sort();
        problems.dedup();
        trial.faults.extend(problems);

        let mut lost = 0;
        let mut unanswered = BTreeMap::<String, usize>::new();
        for bot in &mut self.bots {
            lost += bot.missing_echoes();
            bot.echoes.clear();
            bot.unanswered = 0;
            for call in bot.pilot.take_unanswered() {
                *unanswered.entry(call.name).or_default() += 1;
            }
        }
        if !has_rolled_back && lost > 0 {
            trial.faults.push(format!("{lost} calls were lost"));
        }
        if !has_rolled_back && out_of_order > 0 {
            trial.faults.push(format!(
                "{out_of_order} calls were repeated or out of order"
            ));
        }
        // A game may keep a call open for as long as it likes.
        for (name, count) in unanswered {
            trial
                .setbacks
                .push(format!("{count} calls of {name} got no reply"));
        }
    }
}

impl Player {
    fn log_in(world: &mut World, user: String, random: &mut fastrand::Rng) -> Self {
        let own_bot = world.code.library.new_bot(random.u64(..)).ok();
        Self {
            client: world.connect(&user, &user),
            pilot: Pilot::new(own_bot, random.u64(..)),
            logged_in_at: world.now,
            echoes: BTreeMap::new(),
            unanswered: 0,
            user,
        }
    }

    fn act(&mut self, world: &mut World, random: &mut fastrand::Rng) -> Result<(), String> {
        let now = world.now;
        let client = &mut world.clients[self.client.0];
        let Some(part) = client.replica().part_for_echo(random.bool()) else {
            return Ok(());
        };
        let number = client.call_part(part, ECHO, &ECHO.into(), now);
        self.echoes.entry(part).or_default().push(number);

        for call in self.pilot.act(client.replica())? {
            let part = client.part_for(&call.name);
            let number = client.call_part(part, &call.name, &call.args, now);
            self.pilot.note_sent(part, number, call);
            self.unanswered += 1;
        }
        Ok(())
    }

    fn missing_echoes(&self) -> usize {
        self.echoes.values().map(Vec::len).sum()
    }
}
