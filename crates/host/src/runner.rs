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

use std::{ops::ControlFlow, sync::Arc, time::Duration};

use bytes::Bytes;
use cellmesh_mesh::telemetry::Trace;
use cellmesh_proto::{
    machine::Machine,
    mesh::{MoveResponse, Snapshot},
    persistence::{Depth, Fence, LoadRequest, SaveRequest},
    shard::{Answer, Inputs, MailBatch, Outputs, Repartitioning, mail_batch::Origin},
};
use prost::Message;
use tokio::{sync::watch, time::Instant};
use tonic::Status;

use crate::{
    loaded_game::LoadedGame,
    moves::{self, Moved},
    orders::{Move, Order},
    requests::Requests,
    saves::{self, Event, Finished, Saves},
    sleep,
    spans::Spans,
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
    saves: Saves,
    entities: u32,
    requests: Requests,
    wake_at: Instant,
    step_time: Duration,
    /// Whether the shard's space has closed.
    closed: bool,
}

fn seed(ShardSlot { host, shard, .. }: &ShardSlot, generation: u64) -> Bytes {
    let seed = crate::seed(&host.node, *shard, generation, host.world.base_shards);
    cellmesh_proto::shard::Seed {
        reports_unknown_arguments: host.config.reports_unknown_arguments,
        ..seed
    }
    .encode_to_vec()
    .into()
}

impl Runner {
    /// Restores a shard on the shard threads, without starting it. A failure gives the slot back.
    pub(crate) async fn open(
        slot: ShardSlot,
        generation: u64,
        records: Bytes,
        saves: Saves,
    ) -> Result<Self, (ShardSlot, String)> {
        let mut versions = slot.host.loaded_game.subscribe();
        let seed = seed(&slot, generation);
        let loaded_game = Arc::clone(&versions.borrow_and_update());
        let library = Arc::clone(&loaded_game.library);
        let opening = slot
            .host
            .threads
            .spawn(async move { library.open(seed, records) });
        match opening.await.unwrap_or_else(|panic| Err(panic.to_string())) {
            Ok(machine) => {
                slot.watch(machine.activity(), &loaded_game);
                let requests = Requests::default();
                let wake_at = Instant::now();
                Ok(Self {
                    slot,
                    machine,
                    loaded_game: versions,
                    epoch: 0,
                    generation,
                    saves,
                    entities: 0,
                    requests,
                    wake_at,
                    step_time: Duration::ZERO,
                    closed: false,
                })
            }
            Err(reason) => Err((slot, reason)),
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

            tokio::select! {
                biased;
                () = fenced.cancelled() => break,
                () = release.cancelled() => {
                    self.step(None, None);
                    let depth = if self.closed { Depth::Close } else { Depth::Release };
                    return self.let_go(depth).await;
                }
                Some(order) = orders.recv(), if !is_saving => match order {
                    Order::Move(order) => {
                        if self.move_away(order).await.is_break() {
                            return;
                        }
                    }
                    Order::Peek(answer) => drop(answer.send(self.machine.snapshot())),
                    Order::Inspect(what, answer) => drop(answer.send(self.machine.inspect(what.encode_to_vec().into()))),
                },
                Ok(()) = self.loaded_game.changed() => self.reload(),
                event = self.saves.next() => {
                    if self.on_save(event).is_break() {
                        break;
                    }
                }
                () = sleep::until(self.wake_at) => self.step(None, None),
                Some(answers) = self.requests.next(), if on_demand => self.step(None, Some(answers)),
                Some((batch, _)) = inbox.recv(), if on_demand => self.step(Some(batch), None),
            }
        }

        tracing::warn!(
            shard = self.slot.name,
            "another pod has taken over, or SQL has gone back; dropping this copy"
        );
    }

    /// Switches to new code or tables by snapshot and restore, like a move within this pod.
    fn reload(&mut self) {
        let loaded_game = Arc::clone(&self.loaded_game.borrow_and_update());
        match loaded_game
            .library
            .open(seed(&self.slot, self.generation), self.machine.snapshot())
        {
            Ok(machine) => {
                self.slot.watch(machine.activity(), &loaded_game);
                self.machine = machine;
                self.requests = Requests::default();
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

    /// Pauses the shard for a [move](moves). Breaks if the shard is no longer this pod's.
    async fn move_away(&mut self, order: Move) -> ControlFlow<()> {
        let Move {
            target,
            pin,
            channel,
            trace,
            outcome,
        } = order;
        // Do not pause the shard for a caller that has stopped waiting.
        if outcome.is_closed() {
            return ControlFlow::Continue(());
        }

        let paused_at = Instant::now();
        let host = Arc::clone(&self.slot.host);
        let span = host.node.tracer().child(&trace, "snapshot");
        let snapshot = Snapshot {
            from: Some(self.fence()),
            generation: self.generation,
            records: self.machine.snapshot(),
            load: self.slot.load(),
            name: self.slot.name.clone(),
            pinned: pin,
            ..self.saves.for_move(paused_at)
        };
        let snapshot_bytes = snapshot.records.len() as u64;
        drop(span.with("bytes", || snapshot_bytes.cast_signed()));

        let trace_id = trace.id();
        let hand_over = moves::hand_over(host.storage.clone(), target, channel, snapshot, trace);
        let moved = host
            .io
            .spawn(hand_over)
            .await
            .unwrap_or_else(|panic| Moved::Lost {
                winner: None,
                cause: Status::internal(panic.to_string()),
            });

        let pause = paused_at.elapsed();
        let label = if let Moved::Arrived { .. } = moved {
            "moved"
        } else {
            "failed"
        };
        host.metrics.pause_seconds.observe(pause.as_secs_f64());
        host.metrics
            .moves
            .get_or_create(&[("outcome", label)])
            .inc();

        match moved {
            Moved::Arrived { epoch } => {
                let pause_ms = pause.as_secs_f64() * 1e3;
                tracing::info!(shard = self.slot.name, to = %target, pause_ms, snapshot_bytes, trace_id, "moved");
                host.transport.hint(self.slot.shard, epoch, target);
                let _ = outcome.send(Ok(MoveResponse {
                    pause_micros: pause.as_micros() as u64,
                    snapshot_bytes,
                    entities: self.entities,
                }));
                ControlFlow::Break(())
            }
            Moved::Stayed { epoch, cause } => {
                self.enter_epoch(epoch, 0);
                let _ = outcome.send(Err(cause));
                ControlFlow::Continue(())
            }
            Moved::Lost { winner, cause } => {
                if let Some((epoch, owner)) = winner {
                    host.transport.hint(self.slot.shard, epoch, owner);
                }
                let _ = outcome.send(Err(cause));
                ControlFlow::Break(())
            }
        }
    }

    /// Steps with the given inputs, plus the mail and answers that are already waiting.
    fn step(&mut self, batch: Option<MailBatch>, answers: Option<Vec<Answer>>) {
        let waiting =
            std::iter::from_fn(|| self.slot.inbox.try_recv().ok()).map(|(batch, _)| batch);
        let batches = batch
            .into_iter()
            .chain(waiting)
            .take(STEP_BATCHES_MAX)
            .collect();
        let answers = answers
            .into_iter()
            .flatten()
            .chain(self.requests.ready())
            .collect();
        self.feed(batches, answers);
    }

    /// Runs one step, and acts on its outputs.
    fn feed(&mut self, batches: Vec<MailBatch>, answers: Vec<Answer>) {
        let started = self.slot.begin_step();
        let host = self.slot.host.clone();
        let mut spans = Spans::new(host.node.tracer(), &self.slot.name);
        let mail = batches.into_iter().map(|batch| spans.mail(batch)).collect();
        let answers = answers
            .into_iter()
            .map(|answer| spans.answer(answer))
            .collect();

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
        };

        let outputs = self.machine.step(inputs.encode_to_vec().into());
        let outputs = Outputs::decode(outputs).expect("a shard returns Outputs");
        drop(spans);

        self.saves
            .note_step(outputs.changed_version, outputs.commit_version, started);
        self.entities = outputs.entities;
        self.closed = outputs.closed;
        self.wake_at = started
            + outputs
                .wake_after
                .map_or(FOR_EVER, Duration::from_micros)
                .min(FOR_EVER);

        let shard = self.slot.shard.0;
        let generation = self.generation;
        for batch in outputs.batches {
            host.send(MailBatch {
                origin: Some(Origin { shard, generation }),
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
            outputs.requests,
        );

        for timing in outputs.timings {
            host.metrics
                .time_system(&timing.system, Duration::from_nanos(timing.nanos));
        }
        for log in outputs.logs {
            host.metrics.game_errors.inc();
            let entity = log.entity.map(|id| id.to_string());
            let trace_id = Trace(log.trace).id();
            tracing::error!(shard = self.slot.name, entity, trace_id, "{}", log.message);
        }

        let Repartitioning {
            splits,
            merges,
            shifts,
            handoffs,
        } = outputs.repartitioning.unwrap_or_default();
        for (change, count) in [("split", splits), ("merge", merges), ("shift", shifts)] {
            if count == 0 {
                continue;
            }
            tracing::info!(shard = self.slot.name, change, "changing the space's cells");
            host.metrics
                .repartitions
                .get_or_create(&[("change", change)])
                .inc_by(count.into());
        }
        host.metrics
            .overloaded_calls
            .inc_by(outputs.overloaded_calls.into());
        host.metrics.handoffs.inc_by(handoffs.into());

        self.step_time = started.elapsed();
        self.slot
            .end_step(self.step_time, outputs.entities, outputs.area);
    }
}
