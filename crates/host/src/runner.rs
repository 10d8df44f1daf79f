//! The loop around one shard: it supplies the clock and carries out what the shard asks for.

use std::{sync::Arc, time::Duration};

use bytes::Bytes;
use cellmesh_mesh::telemetry::Trace;
use cellmesh_proto::{
    machine::Machine,
    persistence::{Depth, Fence, LoadRequest},
    shard::{Answer, Inputs, Inspection, Outputs, Parcel, Retiling, parcel::Origin},
};
use prost::Message;
use tokio::{
    sync::{oneshot, watch},
    time::{self, Instant},
};

use crate::{
    edition::Edition,
    moves::{Move, Moved},
    requests::Requests,
    saves::Saves,
    spans::Spans,
    table::Seat,
};

/// Parcels in one step, at most.
const STEP_PARCELS_MAX: usize = 4096;
const FOR_EVER: Duration = Duration::from_secs(24 * 3600);

/// A timer takes up to a millisecond even for a time that has passed, and a commit would pay that twice.
pub(crate) async fn until(at: Instant) {
    if at > Instant::now() {
        time::sleep_until(at).await
    } else {
        tokio::task::coop::consume_budget().await
    }
}

pub(crate) enum Order {
    Move(Move),
    /// Asks for a snapshot.
    Peek(oneshot::Sender<Bytes>),
    Inspect(Inspection, oneshot::Sender<Bytes>),
}

pub(crate) struct Runner {
    pub(crate) seat: Seat,
    pub(crate) machine: Box<dyn Machine>,
    editions: watch::Receiver<Arc<Edition>>,
    epoch: u64,
    pub(crate) generation: u64,
    pub(crate) saves: Saves,
    pub(crate) entities: u32,
    requests: Requests,
    wake_at: Instant,
    step_time: Duration,
    /// Its space has closed.
    closed: bool,
}

fn seed(Seat { host, shard, .. }: &Seat, generation: u64) -> Bytes {
    let seed = crate::seed(&host.node, *shard, generation, host.world.base_shards);
    cellmesh_proto::shard::Seed {
        reports_unknown_arguments: host.config.reports_unknown_arguments,
        ..seed
    }
    .encode_to_vec()
    .into()
}

impl Runner {
    /// Restores a shard on the shard threads. It does not run yet.
    pub(crate) async fn open(
        seat: Seat,
        generation: u64,
        records: Bytes,
        saves: Saves,
    ) -> Result<Self, (Seat, String)> {
        let (mut editions, seed) = (seat.host.edition.subscribe(), seed(&seat, generation));
        let edition = Arc::clone(&editions.borrow_and_update());
        let library = Arc::clone(&edition.library);
        let opening = seat
            .host
            .threads
            .spawn(async move { library.open(seed, records) });
        match opening.await.unwrap_or_else(|panic| Err(panic.to_string())) {
            Ok(machine) => {
                seat.watch(machine.activity(), &edition);
                let (requests, wake_at) = (Requests::default(), Instant::now());
                Ok(Self {
                    seat,
                    machine,
                    editions,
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
            Err(reason) => Err((seat, reason)),
        }
    }

    /// Runs the shard, now that SQL has given this pod the epoch.
    pub(crate) fn start(mut self, epoch: u64, load: u32) {
        self.enter_epoch(epoch, load);
        self.seat.host.threads.clone().spawn(self.run());
    }

    pub(crate) fn enter_epoch(&mut self, epoch: u64, load: u32) {
        self.epoch = epoch;
        self.requests.set_fence(self.fence());
        self.seat.announce(epoch, self.generation, load);
    }

    pub(crate) fn fence(&self) -> Fence {
        Fence {
            shard: self.seat.shard.0,
            epoch: self.epoch,
        }
    }

    async fn run(mut self) {
        // A cell takes its mail at the next tick. A base shard has no tick, and takes it at once.
        let on_demand = !self.seat.shard.is_cell();
        // The first step only sends again what is unacknowledged. With mail, a cell would tick ahead of its time.
        self.feed(Vec::new(), Vec::new());
        loop {
            if self.closed {
                return self.let_go(Depth::Close).await;
            }
            let (
                Seat {
                    inbox,
                    orders,
                    fenced,
                    release,
                    ..
                },
                schedule,
            ) = (&mut self.seat, &self.saves.schedule);
            // A move would stand still for longer: a write to SQL holds the row that it swaps, and a cell's checkpoint takes
            // the processor that it needs.
            let is_saving =
                schedule.sql.is_busy || !on_demand && schedule.is_checkpointing(Instant::now());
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
                        if self.move_away(order).await == Moved::Away {
                            return;
                        }
                    }
                    Order::Peek(answer) => drop(answer.send(self.machine.snapshot())),
                    Order::Inspect(what, answer) => drop(answer.send(self.machine.inspect(what.encode_to_vec().into()))),
                },
                Ok(()) = self.editions.changed() => self.reload(),
                event = self.saves.next() => {
                    if self.on_save(event).is_break() {
                        break;
                    }
                }
                () = until(self.wake_at) => self.step(None, None),
                Some(answers) = self.requests.next(), if on_demand => self.step(None, Some(answers)),
                Some((parcel, _)) = inbox.recv(), if on_demand => self.step(Some(parcel), None),
            }
        }
        tracing::warn!(
            shard = self.seat.name,
            "another pod has taken over; dropping this copy"
        );
    }

    /// Goes on with new code or tables: a move that stays on this pod.
    fn reload(&mut self) {
        let edition = Arc::clone(&self.editions.borrow_and_update());
        match edition
            .library
            .open(seed(&self.seat, self.generation), self.machine.snapshot())
        {
            Ok(machine) => {
                self.seat.watch(machine.activity(), &edition);
                (self.machine, self.requests) = (machine, Requests::default());
                self.enter_epoch(self.epoch, 0);
                self.feed(Vec::new(), Vec::new());
            }
            Err(reason) => {
                tracing::error!(shard = self.seat.name, "staying on the old code: {reason}")
            }
        }
    }

    /// Has a base shard step at once. A cell's next tick is soon enough.
    pub(crate) fn wake_soon(&mut self) {
        if !self.seat.shard.is_cell() {
            self.wake_at = Instant::now();
        }
    }

    /// Steps with these, and all else that waits.
    fn step(&mut self, parcel: Option<Parcel>, answers: Option<Vec<Answer>>) {
        let waiting =
            std::iter::from_fn(|| self.seat.inbox.try_recv().ok()).map(|(parcel, _)| parcel);
        let parcels = parcel
            .into_iter()
            .chain(waiting)
            .take(STEP_PARCELS_MAX)
            .collect();
        let answers = answers
            .into_iter()
            .flatten()
            .chain(self.requests.ready())
            .collect();
        self.feed(parcels, answers);
    }

    fn feed(&mut self, parcels: Vec<Parcel>, answers: Vec<Answer>) {
        let (started, host) = (self.seat.begin_step(), self.seat.host.clone());
        let mut spans = Spans::new(host.node.tracer(), &self.seat.name);
        let mail = parcels
            .into_iter()
            .map(|parcel| spans.mail(parcel))
            .collect();
        let answers = answers
            .into_iter()
            .map(|answer| spans.answer(answer))
            .collect();
        let (stored_version, step_micros) = (
            self.saves.schedule.sql.saved,
            self.step_time.as_micros() as u32,
        );
        let splitting = self.seat.shard.is_cell().then(|| host.splitting());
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
        (self.saves.schedule.changed, self.entities) = (outputs.changed_version, outputs.entities);
        (self.saves.schedule.committed, self.closed) = (outputs.commit_version, outputs.closed);
        if self.saves.schedule.awaits_commit() {
            self.saves.committing_since.get_or_insert(started);
        }
        self.wake_at = started
            + outputs
                .wake_after
                .map_or(FOR_EVER, Duration::from_micros)
                .min(FOR_EVER);
        let (shard, generation) = (self.seat.shard.0, self.generation);
        for parcel in outputs.parcels {
            host.send(Parcel {
                origin: Some(Origin { shard, generation }),
                ..parcel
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
            let (entity, trace_id) = (log.entity.map(|id| id.to_string()), Trace(log.trace).id());
            tracing::error!(shard = self.seat.name, entity, trace_id, "{}", log.message);
        }
        let Retiling {
            splits,
            merges,
            shifts,
            handoffs,
        } = outputs.retiling.unwrap_or_default();
        for (change, count) in [("split", splits), ("merge", merges), ("shift", shifts)]
            .into_iter()
            .filter(|(_, count)| *count > 0)
        {
            tracing::info!(shard = self.seat.name, change, "changing the space's cells");
            host.metrics
                .retilings
                .get_or_create(&[("change", change)])
                .inc_by(count.into());
        }
        host.metrics
            .overloaded_calls
            .inc_by(outputs.overloaded_calls.into());
        host.metrics.handoffs.inc_by(handoffs.into());
        self.step_time = started.elapsed();
        self.seat
            .end_step(self.step_time, outputs.entities, outputs.area);
    }
}
