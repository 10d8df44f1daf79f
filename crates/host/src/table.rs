//! The shards on this pod, with their inboxes and what the registry is told about them.
//!
//! A pod has at most one slot for each shard:
//!
//! | State    | Begins with                     | Mail for the shard       | In the registry |
//! |----------|---------------------------------|--------------------------|-----------------|
//! | Reserved | `take_slot`; the epoch is 0     | Queues in the inbox      | No              |
//! | Running  | `announce`, with SQL's epoch    | Goes into steps          | Yes             |
//! | Free     | Dropping the `ShardSlot`        | Goes to the transport    | No              |
//!
//! A running shard is fenced, which stops it without a save, once another pod announces a later
//! epoch. Mail that finds an inbox full is dropped, and its sender sends it again.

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

use crate::{Host, loaded_game::LoadedGame, orders::Order};

/// With `INBOX_BYTES_MAX`, limits the mail that may wait for one shard.
const INBOX_BATCHES_MAX: usize = 16_384;
const INBOX_BYTES_MAX: usize = 64 << 20;
/// How often a batch may be forwarded, so that stale routes cannot keep it circling.
const FORWARDS_MAX: u32 = 3;
/// A step that takes this long fails the pod's health check.
const STUCK_AFTER: Duration = Duration::from_secs(30);
/// How long balancing leaves a shard where an operator has put it.
const PIN_TIME: Duration = Duration::from_secs(600);
const LOAD_PERIOD: Duration = Duration::from_secs(2);
/// A load is announced again only when it has changed by more than this plus an eighth, because
/// each announcement goes to every pod.
const LOAD_NOISE: u32 = 2000;
const REMINDER_PERIOD: Duration = Duration::from_secs(2);

#[derive(Default)]
pub(crate) struct Table {
    slots: Mutex<BTreeMap<ShardId, SlotState>>,
    /// The number of slots, whether reserved or running.
    occupied: watch::Sender<usize>,
    closed: AtomicBool,
    release: CancellationToken,
}

/// The table's side of a `ShardSlot`.
struct SlotState {
    /// What the registry is told about the shard.
    holding: Holding,
    /// The time spent in steps since the load was last measured.
    busy: Duration,
    /// Smoothed step time, in microseconds a second. `holding.load` follows only its larger
    /// changes.
    load: u32,
    taken_at: Instant,
    stepping_since: Option<Instant>,
    activity: Option<Arc<dyn Activity>>,
    inbox: mpsc::Sender<(MailBatch, OwnedSemaphorePermit)>,
    inbox_bytes: Arc<Semaphore>,
    orders: mpsc::Sender<Order>,
    fenced: CancellationToken,
}

/// The right to run a shard on this pod. Mail queues from the moment the slot is taken. Dropping
/// the slot forwards the queued mail and withdraws the shard from the registry.
pub(crate) struct ShardSlot {
    pub(crate) host: Arc<Host>,
    pub(crate) shard: ShardId,
    pub(crate) name: String,
    pub(crate) inbox: mpsc::Receiver<(MailBatch, OwnedSemaphorePermit)>,
    pub(crate) orders: mpsc::Receiver<Order>,
    /// Cancelled when another pod announces a later epoch, or SQL rolls back.
    pub(crate) fenced: CancellationToken,
    /// Cancelled when the pod is stopping and no other pod has taken its shards in time.
    pub(crate) release: CancellationToken,
}

/// A shard that runs here, with the token that stops it without a save.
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

    /// Refuses further shards. Takes the lock, so that no `take_slot` is halfway through.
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
    /// Reserves a slot. `name` is used only for a cell that this version of the game does not list:
    /// an instance, or another version's space.
    pub(crate) fn take_slot(
        self: &Arc<Self>,
        shard: ShardId,
        name: String,
    ) -> Result<ShardSlot, NoSlot> {
        let unlisted = (self.role.runs_listed_cells() && shard.is_cell()).then_some(name);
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
            taken_at: Instant::now(),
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

    /// Routes a batch from a shard on this pod, locally if the receiver is here too.
    pub(crate) fn send(&self, batch: MailBatch) {
        if let Some(batch) = self.deliver(batch) {
            self.transport.send(batch);
        }
    }

    /// Routes a batch from another pod. Forwards the batch if its shard has left this pod.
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

    /// Puts a batch in its shard's inbox, or gives the batch back if the shard is not here.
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

    /// Periodically tells the shards here that SQL holds durable calls for them, in case they
    /// missed the sender's notice.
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

    /// Measures and announces the load, expires pins, and reports a stuck step.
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
            slot.holding.pinned &= slot.taken_at.elapsed() < PIN_TIME;
        }

        let busy = slots
            .values()
            .map(|slot| f64::from(slot.load) / 1e6)
            .sum::<f64>();
        self.metrics
            .tick_load
            .set(busy / f64::from(self.config.capacity));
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

    /// Fences each shard for which another pod has announced a later epoch.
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
    /// Records the game version and tables that the shard now runs, and the handle that tells which
    /// function a stuck step is in.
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
        let mut slots = lock(&self.host.table.slots);
        let Some(slot) = slots.get_mut(&self.shard) else {
            return;
        };
        slot.busy += took;
        slot.stepping_since = None;
        slot.holding.entities = entities;
        let was_split = std::mem::replace(&mut slot.holding.area, area).is_some();
        // Placement would otherwise take the pod of a cell that has just come for a quiet one.
        if was_split != area.is_some() {
            self.host.announce(&slots);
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

        // Forward under the lock, so that no later batch overtakes these on the way to the new
        // owner.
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
