//! Gathering what all sessions send to one shard into one batch.
//!
//! A message between pods costs about as much as fifty of the envelopes in it. The sessions' send
//! windows bound how much can wait here.

use std::{collections::BTreeMap, convert::Infallible, sync::Mutex, time::Duration};

use cellmesh_mesh::{Node, Transport, lock};
use cellmesh_proto::{
    Destination, ShardId,
    shard::{Envelope, FrameReceipt, Mail},
};
use tokio::{sync::Notify, time};

/// How long mail for a cell waits for more to join it. The delay costs little, because a cell reads
/// mail only at its next tick.
const GATHERING_TIME: Duration = Duration::from_millis(5);

#[derive(Default)]
pub(crate) struct Batcher {
    mail: Mutex<BTreeMap<ShardId, Mail>>,
    has_mail: Notify,
    /// Cuts the wait short for an envelope to a base shard, which handles mail as soon as it
    /// arrives.
    is_urgent: Notify,
}

impl Batcher {
    pub(crate) fn add_envelope(&self, to: ShardId, envelope: Envelope) {
        self.add(to, |mail| mail.envelopes.push(envelope));
        if !to.is_cell() {
            self.is_urgent.notify_one();
        }
    }

    pub(crate) fn add_receipts(&self, to: ShardId, receipts: Vec<FrameReceipt>) {
        self.add(to, |mail| mail.frame_receipts.extend(receipts));
    }

    fn add(&self, to: ShardId, put: impl FnOnce(&mut Mail)) {
        let mut mail = lock(&self.mail);
        if mail.is_empty() {
            self.has_mail.notify_one();
        }
        put(mail.entry(to).or_default());
    }

    pub(crate) async fn keep_sending(&self, node: &Node) -> Infallible {
        let transport = Transport::new(node);
        let sender = Destination::Gate(node.id()).route();
        loop {
            self.has_mail.notified().await;
            let _ = time::timeout(GATHERING_TIME, self.is_urgent.notified()).await;
            let gathered = std::mem::take(&mut *lock(&self.mail));
            for (to, mail) in gathered {
                for it in (Mail { sender, ..mail }.into_batches(Destination::Shard(to))) {
                    transport.send(it);
                }
            }
        }
    }
}
