//! The loop around one shard: it supplies the clock and carries out what the shard asks for.
//!
//! A runner is opened (restored, but not stepping), and is started once SQL has given this pod the
//! shard's epoch. It ends in one of four ways:
//!
//! | Cause                                        | Last save                              |
//! |----------------------------------------------|----------------------------------------|
//! | The shard has moved away                     | None: the snapshot holds everything    |
//! | The shard is fenced, or SQL refuses its save | None: this copy is stale               |
//! | The pod stops with nowhere to move the shard | `Depth::Release`                       |
//! | The shard's space has closed                 | `Depth::Close`                         |
//!
//! Orders, reloads and saves all happen between steps, so each sees a consistent shard.

mod moving;
mod recording;

use std::{ops::ControlFlow, sync::Arc, time::Duration};

use bytes::Bytes;
use cellmesh_mesh::telemetry::wall_clock;
use cellmesh_proto::{
    ShardId,
    machine::Machine,
    persistence::{Depth, Fence, LoadRequest, SaveRequest},
    shard::{
        Answer, Inputs, MailBatch, Outputs,
        mail_batch::{NextTick, Origin},
    },
};
use prost::Message;
use tokio::{sync::watch, time::Instant};

pub(crate) use self::recording::Recordings;
use self::{
    moving::{Copying, Moving},
    recording::Recorder,
};
use crate::{
    copies::Opened,
    loaded_game::LoadedGame,
    orders::Order,
    requests::Requests,
    saves::{self, Event, Finished, Saves},
    sleep,
    table::ShardSlot,
};

/// The most mail batches that one step takes.
const STEP_BATCHES_MAX: usize = 4096;
const FOR_EVER: Duration = Duration::from_secs(24 * 3600);

pub(crate) struct Runner {
    slot: ShardSlot,
    machine: Box<dyn Machine>,
    loaded_game: watch::Receiver<Arc<LoadedGame>>,
    epoch: u64,
    generation: u64,
    /// The number of the last step.
    version: u64,
    saves: Saves,
    entities: u32,
    requests: Requests,
    wake_at: Instant,
    /// Set while a cell is idle: the time of its next tick, which `wake_at` has passed over.
    idle_tick_at: Option<Instant>,
    /// What has come for the next step, besides what waits in the inbox and in `requests`.
    batch: Option<MailBatch>,
    answers: Vec<Answer>,
    copying: Option<Copying>,
    recorder: Recorder,
    step_time: Duration,
    /// Whether the shard's space has closed.
    closed: bool,
}

impl Runner {
    pub(crate) fn new(slot: ShardSlot, generation: u64, opened: Opened, saves: Saves) -> Self {
        slot.watch(opened.machine.activity(), &opened.loaded_game);
        Self {
            recorder: Recorder::new(&slot.host.recordings, slot.shard),
            slot,
            machine: opened.machine,
            loaded_game: opened.later_games,
            epoch: 0,
            generation,
            version: 0,
            saves,
            entities: 0,
            requests: Requests::default(),
            wake_at: Instant::now(),
            idle_tick_at: None,
            batch: None,
            answers: Vec::new(),
            copying: None,
            step_time: Duration::ZERO,
            closed: false,
        }
    }

    /// Runs the shard. SQL must already have given this pod `epoch`.
    pub(crate) fn start(mut self, epoch: u64, load: u32) {
        self.enter_epoch(epoch, load);
        self.slot.host.threads.clone().spawn(self.run());
    }

    fn enter_epoch(&mut self, epoch: u64, load: u32) {
        assert!(epoch >= self.epoch, "a shard's epoch never falls");
        self.epoch = epoch;
        self.requests.set_fence(self.fence());
        self.slot.announce(epoch, self.generation, load);
    }

    pub(crate) fn name(&self) -> &str {
        &self.slot.name
    }

    fn fence(&self) -> Fence {
        Fence {
            shard: self.slot.shard.0,
            epoch: self.epoch,
        }
    }

    async fn run(mut self) {
        let on_demand = self.slot.host.role.steps_on_demand();
        // The first step only resends unacknowledged mail. It gets no input, which would make a
        // cell tick early.
        self.feed(Vec::new(), Vec::new());

        loop {
            if self.closed {
                return self.let_go(Depth::Close).await;
            }

            // A replay is exact only if it and the shard both start from the same snapshot.
            if self.copying.is_none() && self.recorder.update() {
                self.reload();
                continue;
            }

            let ShardSlot {
                inbox,
                orders,
                fenced,
                release,
                ..
            } = &mut self.slot;
            // Orders wait for a save in flight, which would lengthen a move's pause: a write to SQL
            // locks the row that the move swaps, and a cell's checkpoint competes for the CPU.
            let is_saving =
                self.saves.is_writing_to_sql() || (!on_demand && self.saves.is_checkpointing());

            let takes_orders = !is_saving && self.copying.is_none();
            let takes_input = on_demand || self.idle_tick_at.is_some();

            tokio::select! {
                biased;
                () = fenced.cancelled() => break,
                () = release.cancelled() => {
                    self.step();
                    let depth = if self.closed { Depth::Close } else { Depth::Release };
                    return self.let_go(depth).await;
                }
                Some(order) = orders.recv(), if takes_orders => match order {
                    Order::Move(order) => {
                        if self.go_on_moving(Moving::new(order)).await.is_break() {
                            return;
                        }
                    }
                    Order::Peek(answer) => drop(answer.send(self.machine.snapshot())),
                    Order::Inspect(what, answer) => {
                        let found = self.machine.inspect(what.encode_to_vec().into());
                        let _ = answer.send(found);
                    }
                },
                Some((moving, result)) = moving::until_copied(&mut self.copying), if !is_saving => {
                    if self.on_copied(moving, result).await.is_break() {
                        return;
                    }
                }
                Ok(()) = self.loaded_game.changed() => self.reload(),
                () = self.recorder.changed() => {}
                event = self.saves.next() => {
                    if self.on_save(event).is_break() {
                        break;
                    }
                }
                () = sleep::until(self.wake_at) => self.step(),
                Some(answers) = self.requests.next(), if takes_input => {
                    self.answers = answers;
                    self.wake_for_input();
                }
                Some((batch, _)) = inbox.recv(), if takes_input => {
                    self.batch = Some(batch);
                    self.wake_for_input();
                }
            }
        }

        tracing::warn!(
            shard = self.slot.name,
            "another pod has taken over, or SQL has gone back; dropping this copy"
        );
    }

    /// Switches to the current code and tables by snapshot and restore, like a move within this pod.
    fn reload(&mut self) {
        let loaded_game = Arc::clone(&self.loaded_game.borrow_and_update());
        let time = self.slot.host.node.clock().read();
        let seed = self.slot.host.seed(self.slot.shard, self.generation);
        let snapshot = self.machine.snapshot();
        match loaded_game.library.open(seed.clone(), snapshot.clone()) {
            Ok(machine) => {
                self.recorder
                    .note_opening(time.utc + time.lead, seed, snapshot);
                self.slot.watch(machine.activity(), &loaded_game);
                self.machine = machine;
                self.requests = Requests::default();
                self.answers.clear();
                self.enter_epoch(self.epoch, 0);
                self.feed(Vec::new(), Vec::new());
            }
            Err(reason) => {
                tracing::error!(shard = self.slot.name, "staying on the old code: {reason}")
            }
        }
    }

    /// Starts a save, or handles its outcome. Breaks if the shard is no longer this pod's.
    fn on_save(&mut self, event: Event) -> ControlFlow<()> {
        let host = &self.slot.host;
        match event {
            Event::Due(depth) => self.saves.start(host, self.save_request(depth)),
            Event::Finished(depth, result) => {
                match self.saves.finish(host, &self.slot.name, depth, result) {
                    Finished::Fenced => return ControlFlow::Break(()),
                    Finished::Committed if host.role.steps_on_demand() => {
                        self.wake_at = Instant::now()
                    }
                    Finished::Committed | Finished::Other => {}
                }
            }
        }
        ControlFlow::Continue(())
    }

    fn save_request(&self, depth: Depth) -> SaveRequest {
        let since_version = self.saves.saved_version(depth);
        SaveRequest {
            fence: Some(self.fence()),
            generation: self.generation,
            depth: depth.into(),
            records: self.machine.changes(since_version),
            since_version,
            stored_version: self.saves.saved_version(Depth::Store),
            now: self.slot.host.node.now(),
            trims_cache: true,
            traces: Vec::new(),
        }
    }

    /// Saves the shard to SQL and gives it up.
    async fn let_go(self, depth: Depth) {
        let host = Arc::clone(&self.slot.host);
        let save = saves::save_last(
            Arc::clone(&host),
            self.slot.name.clone(),
            self.save_request(depth),
        );
        let _ = host.io.spawn(save).await;
    }

    /// A base shard takes its input at once, and an idle cell in its next tick.
    fn wake_for_input(&mut self) {
        match self.idle_tick_at.take() {
            Some(tick_at) => self.wake_at = tick_at,
            None => self.step(),
        }
    }

    /// Steps with the mail and the answers that are waiting.
    fn step(&mut self) {
        let mut batches = Vec::from_iter(self.batch.take());
        while batches.len() < STEP_BATCHES_MAX
            && let Ok((batch, _)) = self.slot.inbox.try_recv()
        {
            batches.push(batch);
        }
        let mut answers = std::mem::take(&mut self.answers);
        answers.extend(self.requests.ready());
        self.feed(batches, answers);
    }

    /// Runs one step, and acts on its outputs.
    fn feed(&mut self, mail: Vec<MailBatch>, answers: Vec<Answer>) {
        let started = self.slot.begin_step();
        let host = self.slot.host.clone();
        let stored_version = self.saves.saved_version(Depth::Store);
        let step_micros = self.step_time.as_micros() as u32;
        let splitting = host.role.splitting(&host.node.view());
        let time = host.node.clock().read();
        let inputs = Inputs {
            now: time.utc + time.lead,
            clock_lead: time.lead,
            mail,
            answers,
            stored_version,
            step_micros,
            splitting,
            wall_clock: wall_clock(),
            tailed: host
                .tails
                .wishing(|_| true)
                .iter()
                .map(|feed| feed.wish)
                .collect(),
            wants_digest: self.recorder.is_on(),
        };

        let inputs = Bytes::from(inputs.encode_to_vec());
        let outputs = self.machine.step(inputs.clone());
        let mut outputs = Outputs::decode(outputs).expect("a shard returns Outputs");
        self.recorder
            .note_step(time.utc + time.lead, inputs, outputs.digest.clone());
        if let Some(area) = outputs.area {
            self.recorder.set_first_cell(ShardId(area.first_cell));
        }

        self.saves
            .note_step(outputs.changed_version, outputs.commit_version, started);
        for trace in outputs.commit_traces.drain(..) {
            self.saves.trace_commit(&host, trace);
        }
        self.version = outputs.version;
        self.entities = outputs.entities;
        self.closed = outputs.closed;
        let after = |micros: u64| started + Duration::from_micros(micros).min(FOR_EVER);
        self.wake_at = after(outputs.wake_after.unwrap_or(u64::MAX));
        self.idle_tick_at = None;
        if let Some(idle_for) = outputs.idle_for {
            self.idle_tick_at = Some(std::mem::replace(&mut self.wake_at, after(idle_for)));
        }

        let mut next_tick = None;
        if !host.role.steps_on_demand() {
            next_tick = outputs.wake_after.map(|wake_after| NextTick {
                at: time.utc + wake_after,
                after: wake_after.saturating_sub(started.elapsed().as_micros() as u64),
            });
        }
        let shard = self.slot.shard.0;
        let generation = self.generation;
        for batch in outputs.batches.drain(..) {
            host.send(MailBatch {
                origin: Some(Origin { shard, generation }),
                next_tick,
                ..batch
            });
        }

        self.requests.start(
            &host,
            LoadRequest {
                shard,
                entity: None,
                generation,
                stored_version,
            },
            std::mem::take(&mut outputs.requests),
        );

        host.report_step(&self.slot.name, &mut outputs);

        self.step_time = started.elapsed();
        self.slot
            .end_step(self.step_time, outputs.entities, outputs.area);
    }
}
