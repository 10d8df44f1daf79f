//! The shards that run on this pod, and the way to them.

use std::{
    collections::BTreeMap,
    sync::{
        Arc, Mutex,
        atomic::{AtomicBool, Ordering},
    },
    time::Duration,
};

use cellmesh_mesh::lock;
use cellmesh_proto::{
    Destination, ShardId,
    machine::Activity,
    mesh::Holding,
    shard::{Area, Mail, MailBatch},
};
use tokio::{
    sync::{OwnedSemaphorePermit, Semaphore, mpsc, oneshot, watch},
    time::{self, Instant},
};
use tokio_util::sync::CancellationToken;
use tonic::Status;

use crate::{Host, loaded_game::LoadedGame, runner::Order};

/// What may wait for one shard.
const INBOX_BATCHES_MAX: usize = 16_384;
const INBOX_BYTES_MAX: usize = 64 << 20;
const FORWARDS_MAX: u32 = 3;
/// A step that takes this long fails the pod's health.
const STUCK_AFTER: Duration = Duration::from_secs(30);
/// How long balancing leaves a shard where an operator has put it.
const PIN_TIME: Duration = Duration::from_secs(600);
const LOAD_PERIOD: Duration = Duration::from_secs(2);
/// A change of load by less than this and an eighth is not announced, for each announcement goes to every pod.
const LOAD_NOISE: u32 = 2000;
const REMINDER_PERIOD: Duration = Duration::from_secs(2);

#[derive(Default)]
pub(crate) struct Table {
    slots: Mutex<BTreeMap<ShardId, SlotState>>,
    /// Shards that run or are about to.
    occupied: watch::Sender<usize>,
    closed: AtomicBool,
    release: CancellationToken,
}

struct SlotState {
    holding: Holding,
    busy: Duration,
    /// In microseconds a second. That of the holding follows it in steps.
    load: u32,
    seated_at: Instant,
    stepping_since: Option<Instant>,
    activity: Option<Arc<dyn Activity>>,
    inbox: mpsc::Sender<(MailBatch, OwnedSemaphorePermit)>,
    inbox_bytes: Arc<Semaphore>,
    orders: mpsc::Sender<Order>,
    fenced: CancellationToken,
}

/// The right to run a shard on this pod. Mail gathers from the moment that it is taken; dropping it frees the shard.
pub(crate) struct ShardSlot {
    pub(crate) host: Arc<Host>,
    pub(crate) shard: ShardId,
    pub(crate) name: String,
    pub(crate) inbox: mpsc::Receiver<(MailBatch, OwnedSemaphorePermit)>,
    pub(crate) orders: mpsc::Receiver<Order>,
    /// Another pod has announced a later epoch, or SQL has gone back.
    pub(crate) fenced: CancellationToken,
    /// The pod is stopping and nobody has taken over.
    pub(crate) release: CancellationToken,
}

/// A shard that runs here, and the way to stop it without a save.
pub(crate) struct Running {
    pub(crate) id: ShardId,
    pub(crate) generation: u64,
    pub(crate) fenced: CancellationToken,
}

#[derive(Debug, thiserror::Error)]
pub(crate) enum NoSlot {
    #[error("this pod's game has no such shard")]
    Unknown,
    #[error("this pod has the shard already")]
    Taken,
    #[error("this pod is draining")]
    Draining,
}

impl Table {
    pub(crate) fn len(&self) -> usize {
        *self.occupied.borrow()
    }

    pub(crate) fn running(&self) -> Vec<Running> {
        let slots = lock(&self.slots);
        let announced = slots.iter().filter(|(_, slot)| slot.holding.epoch > 0);
        announced
            .map(|(id, slot)| Running {
                id: *id,
                generation: slot.holding.generation,
                fenced: slot.fenced.clone(),
            })
            .collect()
    }

    /// Takes no further shard.
    pub(crate) fn close(&self) {
        let _slots = lock(&self.slots);
        self.closed.store(true, Ordering::Relaxed);
    }

    pub(crate) async fn emptied(&self) {
        let _ = self
            .occupied
            .subscribe()
            .wait_for(|count| *count == 0)
            .await;
    }

    pub(crate) fn release_all(&self) {
        self.release.cancel();
    }

    /// Has a shard do something between two of its steps.
    pub(crate) async fn order<T>(
        &self,
        shard: ShardId,
        order: impl FnOnce(oneshot::Sender<T>) -> Order,
    ) -> Result<T, Status> {
        let not_here = || Status::not_found(format!("{shard} does not run here"));
        let orders = lock(&self.slots)
            .get(&shard)
            .map(|slot| slot.orders.clone())
            .ok_or_else(not_here)?;
        let (outcome, answer) = oneshot::channel();
        orders.send(order(outcome)).await.map_err(|_| not_here())?;
        answer.await.map_err(|_| not_here())
    }
}

impl Host {
    /// The name counts only for a cell that this version of the game does not list: an instance, or another version's.
    pub(crate) fn take_slot(
        self: &Arc<Self>,
        shard: ShardId,
        name: String,
    ) -> Result<ShardSlot, NoSlot> {
        let unlisted = (self.runs_cells() && shard.is_cell()).then_some(name);
        let name = self
            .permanent_shards()
            .remove(&shard)
            .or(unlisted)
            .ok_or(NoSlot::Unknown)?;
        let mut slots = lock(&self.table.slots);
        if slots.contains_key(&shard) {
            return Err(NoSlot::Taken);
        }
        if self.table.closed.load(Ordering::Relaxed) {
            return Err(NoSlot::Draining);
        }
        let (inbox_sender, inbox) = mpsc::channel(INBOX_BATCHES_MAX);
        let (order_sender, orders) = mpsc::channel(1);
        let fenced = CancellationToken::new();
        let slot = SlotState {
            holding: Holding {
                shard: shard.0,
                name: name.clone(),
                ..Holding::default()
            },
            busy: Duration::ZERO,
            load: 0,
            seated_at: Instant::now(),
            stepping_since: None,
            activity: None,
            inbox: inbox_sender,
            inbox_bytes: Arc::new(Semaphore::new(INBOX_BYTES_MAX)),
            orders: order_sender,
            fenced: fenced.clone(),
        };
        slots.insert(shard, slot);
        self.table.occupied.send_replace(slots.len());
        Ok(ShardSlot {
            host: Arc::clone(self),
            shard,
            name,
            inbox,
            orders,
            fenced,
            release: self.table.release.clone(),
        })
    }

    /// Takes a batch from a shard on this pod.
    pub(crate) fn send(&self, batch: MailBatch) {
        if let Some(batch) = self.deliver(batch) {
            self.transport.send(batch);
        }
    }

    /// Takes a batch from another pod, whose sender may not know yet that the shard has left.
    pub(crate) fn receive(&self, batch: MailBatch) {
        if let Some(batch) = self
            .deliver(batch)
            .filter(|batch| batch.forwards < FORWARDS_MAX)
        {
            self.transport.send(MailBatch {
                forwards: batch.forwards + 1,
                ..batch
            });
        }
    }

    /// Gives the batch back if its shard is not here.
    fn deliver(&self, batch: MailBatch) -> Option<MailBatch> {
        let slots = lock(&self.table.slots);
        let Some(Destination::Shard(shard)) = Destination::of(batch.route) else {
            return Some(batch);
        };
        let Some(slot) = slots.get(&shard) else {
            return Some(batch);
        };
        let room = Arc::clone(&slot.inbox_bytes)
            .try_acquire_many_owned(batch.mail.len() as u32)
            .ok();
        if room.is_none_or(|room| slot.inbox.try_send((batch, room)).is_err()) {
            self.metrics.overflows.inc();
        }
        None
    }

    /// Keeps the announced load fresh, and stops shards that turn out to have a newer owner.
    pub(crate) async fn keep_announcing(&self) {
        let mut view = self.node.watch();
        let mut period = time::interval(LOAD_PERIOD);
        loop {
            tokio::select! {
                biased;
                _ = period.tick() => self.take_stock(),
                Ok(()) = view.changed() => self.fence_replaced(),
            }
        }
    }

    /// Reminds the shards here of durable calls that they may not have heard of.
    pub(crate) async fn keep_reminding(&self) {
        loop {
            time::sleep(REMINDER_PERIOD).await;
            for shard in self.storage.call_holders().await.unwrap_or_default() {
                let reminder = Mail {
                    calls_wait: true,
                    ..Mail::default()
                }
                .into_batches(Destination::Shard(shard));
                for batch in reminder {
                    drop(self.deliver(batch));
                }
            }
        }
    }

    fn take_stock(&self) {
        let mut slots = lock(&self.table.slots);
        for slot in slots.values_mut() {
            let load =
                (std::mem::take(&mut slot.busy) / LOAD_PERIOD.as_secs() as u32).as_micros() as u32;
            slot.load = slot.load.midpoint(load);
            if slot.holding.load == 0
                || slot.load.abs_diff(slot.holding.load) > LOAD_NOISE + slot.load / 8
            {
                slot.holding.load = slot.load;
            }
            slot.holding.pinned &= slot.seated_at.elapsed() < PIN_TIME;
        }
        let busy = slots
            .values()
            .map(|slot| f64::from(slot.load) / 1e6)
            .sum::<f64>();
        self.metrics
            .tick_load
            .set(busy / f64::from(self.config.cells_per_pod));
        self.announce(&slots);
        let stuck = slots.values().find(|slot| {
            slot.stepping_since
                .is_some_and(|since| since.elapsed() > STUCK_AFTER)
        });
        self.node.health().set_stuck(stuck.map(|slot| {
            let running = slot
                .activity
                .as_ref()
                .and_then(|activity| activity.running());
            let running =
                running.unwrap_or_else(|| "none of the game's functions just now".to_owned());
            format!(
                "{} has been in one step for over {STUCK_AFTER:?}, running {running}",
                slot.holding.name
            )
        }));
    }

    fn fence_replaced(&self) {
        let view = self.node.view();
        for (shard, slot) in lock(&self.table.slots)
            .iter()
            .filter(|(_, slot)| slot.holding.epoch > 0)
        {
            if view
                .route(*shard)
                .is_some_and(|(epoch, _)| epoch > slot.holding.epoch)
            {
                slot.fenced.cancel();
            }
        }
    }

    fn announce(&self, slots: &BTreeMap<ShardId, SlotState>) {
        let running: Vec<_> = slots
            .values()
            .map(|slot| slot.holding.clone())
            .filter(|held| held.epoch > 0)
            .collect();
        self.metrics.shards.set(running.len() as i64);
        self.metrics.entities.set(
            running
                .iter()
                .map(|holding| i64::from(holding.entities))
                .sum(),
        );
        self.node.amend(|member| member.shards = running);
    }
}

impl ShardSlot {
    /// Notes what the shard runs on from now on.
    pub(crate) fn watch(&self, activity: Arc<dyn Activity>, loaded_game: &LoadedGame) {
        if let Some(slot) = lock(&self.host.table.slots).get_mut(&self.shard) {
            slot.holding.version = loaded_game.version.clone();
            slot.holding.tables = loaded_game.tables;
            slot.activity = Some(activity);
        }
    }

    pub(crate) fn announce(&mut self, epoch: u64, generation: u64, load: u32) {
        let mut slots = lock(&self.host.table.slots);
        if let Some(slot) = slots.get_mut(&self.shard) {
            slot.holding.epoch = epoch;
            slot.holding.generation = generation;
            slot.load = slot.load.max(load);
            slot.holding.load = slot.load;
        }
        self.host.announce(&slots);
    }

    pub(crate) fn pin(&self) {
        lock(&self.host.table.slots)
            .entry(self.shard)
            .and_modify(|slot| slot.holding.pinned = true);
    }

    pub(crate) fn begin_step(&self) -> Instant {
        let now = Instant::now();
        if let Some(slot) = lock(&self.host.table.slots).get_mut(&self.shard) {
            slot.stepping_since = Some(now);
        }
        now
    }

    pub(crate) fn end_step(&self, took: Duration, entities: u32, area: Option<Area>) {
        self.host.metrics.time_step(took);
        if let Some(slot) = lock(&self.host.table.slots).get_mut(&self.shard) {
            slot.busy += took;
            slot.stepping_since = None;
            slot.holding.entities = entities;
            slot.holding.area = area;
        }
    }

    pub(crate) fn load(&self) -> u32 {
        lock(&self.host.table.slots)
            .get(&self.shard)
            .map_or(0, |slot| slot.load)
    }
}

impl Drop for ShardSlot {
    fn drop(&mut self) {
        let mut slots = lock(&self.host.table.slots);
        slots.remove(&self.shard);
        self.host.announce(&slots);
        // Under the lock, so that no later batch overtakes these on the way to the new owner.
        while let Ok((batch, _)) = self.inbox.try_recv() {
            if batch.forwards < FORWARDS_MAX {
                self.host.transport.send(MailBatch {
                    forwards: batch.forwards + 1,
                    ..batch
                });
            }
        }
        self.host.table.occupied.send_replace(slots.len());
    }
}
