//! Gathering what all sessions send to one shard into one batch.
//!
//! A message between pods costs about as much as fifty of the envelopes in it. A base shard handles
//! mail as it arrives, and so gets it at once. A cell reads mail only in its ticks, so its mail waits
//! here until just before the next. The sessions' send windows bound how much can wait.

use std::{collections::BTreeMap, convert::Infallible, sync::Mutex, time::Duration};

use cellmesh_mesh::{Transport, lock};
use cellmesh_proto::{
    Destination, Micros, ShardId,
    shard::{Envelope, FrameReceipt, Mail},
};
use tokio::{sync::Notify, time};

use crate::Gate;

/// How long before a cell's tick its mail goes. What comes later follows in further batches.
const LEAD: Micros = 10_000;
/// How long mail for a cell waits at least, for more to join it.
const GATHERING_TIME: Micros = 5_000;
/// Mail never waits longer than this, which is well below the senders' timeouts.
const HOLD_MAX: Micros = 50_000;
/// Mail that is due this soon goes with what is due now.
const SLACK: Micros = 2_000;

#[derive(Default)]
pub(crate) struct Batcher {
    state: Mutex<State>,
    /// Some mail is due sooner than the sending task knows.
    is_sooner: Notify,
}

#[derive(Default)]
struct State {
    waiting: BTreeMap<ShardId, Waiting>,
    /// For the cells that have lately ticked: the time before which mail would be too early.
    held_until: BTreeMap<ShardId, Micros>,
    /// When the sending task wakes by itself.
    wakes_at: Option<Micros>,
}

struct Waiting {
    mail: Mail,
    due_at: Micros,
}

impl Batcher {
    pub(crate) fn add_envelope(&self, to: ShardId, envelope: Envelope, now: Micros) {
        let gathering_time = if to.is_cell() { GATHERING_TIME } else { 0 };
        self.add(to, now + gathering_time, |mail| {
            mail.envelopes.push(envelope)
        });
    }

    pub(crate) fn add_receipts(&self, to: ShardId, receipts: Vec<FrameReceipt>, now: Micros) {
        self.add(to, now + GATHERING_TIME, |mail| {
            mail.frame_receipts.extend(receipts)
        });
    }

    /// Notes that a cell has ticked, and does so again after a time.
    pub(crate) fn expect_tick(&self, cell: ShardId, after: Micros, now: Micros) {
        let held_until = now + after.saturating_sub(LEAD).min(HOLD_MAX);
        lock(&self.state).held_until.insert(cell, held_until);
    }

    fn add(&self, to: ShardId, due_at: Micros, put: impl FnOnce(&mut Mail)) {
        let State {
            waiting,
            held_until,
            wakes_at,
        } = &mut *lock(&self.state);
        let due_at = held_until
            .get(&to)
            .map_or(due_at, |until| due_at.max(*until));
        let waiting = waiting.entry(to).or_insert_with(|| Waiting {
            mail: Mail::default(),
            due_at,
        });
        waiting.due_at = waiting.due_at.min(due_at);
        put(&mut waiting.mail);

        if wakes_at.is_none_or(|at| due_at < at) {
            *wakes_at = Some(due_at);
            self.is_sooner.notify_one();
        }
    }

    /// Takes the mail that is due, and says when more will be.
    fn take_due(&self, now: Micros) -> (Vec<(ShardId, Waiting)>, Option<Micros>) {
        let state = &mut *lock(&self.state);
        let is_due = |_: &ShardId, waiting: &mut Waiting| waiting.due_at <= now + SLACK;
        let due = state.waiting.extract_if(.., is_due).collect();
        state.held_until.retain(|_, until| *until > now);
        state.wakes_at = state.waiting.values().map(|waiting| waiting.due_at).min();
        (due, state.wakes_at)
    }
}

impl Gate {
    pub(crate) async fn keep_sending(&self) -> Infallible {
        let transport = Transport::new(&self.node);
        let sender = Destination::Gate(self.node.id()).route();
        loop {
            let now = self.registry.now();
            let (due, wakes_at) = self.batcher.take_due(now);
            for (to, Waiting { mail, .. }) in due {
                for batch in (Mail { sender, ..mail }).into_batches(Destination::Shard(to)) {
                    transport.send(batch);
                }
            }

            let is_sooner = self.batcher.is_sooner.notified();
            match wakes_at {
                Some(at) => _ = time::timeout(Duration::from_micros(at - now), is_sooner).await,
                None => is_sooner.await,
            }
        }
    }
}
