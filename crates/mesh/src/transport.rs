//! Carrying mail batches between pods, several to a request, on one long-lived stream to each peer.
//!
//! Delivery is best effort. The sender still holds whatever is dropped here, and sends it again.

use std::{
    collections::{BTreeMap, HashMap},
    sync::{Arc, Mutex},
    time::Duration,
};

use cellmesh_proto::{
    Destination, MemberId, ShardId,
    mesh::{
        DeliverRequest, DeliverResponse, Member,
        mail_delivery_client::MailDeliveryClient,
        mail_delivery_server::{MailDelivery, MailDeliveryServer},
    },
    shard::MailBatch,
};
use futures_util::StreamExt;
use prometheus_client::metrics::counter::Counter;
use tokio::{
    sync::{OwnedSemaphorePermit, Semaphore, mpsc},
    time::Instant,
};
use tokio_stream::wrappers::ReceiverStream;
use tonic::{Request, Response, Status, Streaming};

use crate::{Node, chunks::TOTAL_BYTES_MAX, generations::Generations, lock};

/// Limits on the batches, and their bytes, that may wait for one peer.
const QUEUE_BATCHES_MAX: usize = 8192;
const QUEUE_BYTES_MAX: usize = 32 << 20;
const DELIVERY_BATCHES_MAX: usize = 256;
/// Hints expire, because the registry never catches up with a hint about a space that has closed.
const HINT_LIFETIME: Duration = Duration::from_secs(600);
const RECONNECT_DELAY: Duration = Duration::from_millis(100);

/// Sends batches to the pod that they are for.
#[derive(Clone)]
pub struct Transport {
    node: Node,
    state: Arc<Mutex<State>>,
    dropped: Counter,
    /// The runtime on which the streams run, whichever thread sends.
    io: tokio::runtime::Handle,
}

#[derive(Default)]
struct State {
    links: BTreeMap<MemberId, Link>,
    /// Epochs and owners that this pod learned first-hand, and the registry may not show yet.
    hints: HashMap<ShardId, ((u64, MemberId), Instant)>,
}

struct Link {
    queue: mpsc::Sender<(MailBatch, OwnedSemaphorePermit)>,
    bytes: Arc<Semaphore>,
}

impl Transport {
    /// A transport with no connection yet.
    pub fn new(node: &Node) -> Self {
        let dropped = node.metrics().add(
            "parcels_dropped",
            "Batches of mail with no route or no room; they are sent again",
            Counter::default(),
        );
        Self {
            dropped,
            ..Self::unmetered(node)
        }
    }

    /// A transport that does not count its dropped batches, for reminders whose loss is harmless.
    pub fn unmetered(node: &Node) -> Self {
        Self {
            node: node.clone(),
            state: Default::default(),
            dropped: Default::default(),
            io: tokio::runtime::Handle::current(),
        }
    }

    /// Records a shard's new owner, so that mail goes there before the registry shows the move.
    pub fn hint(&self, shard: ShardId, epoch: u64, owner: MemberId) {
        let view = self.node.view();
        let mut state = lock(&self.state);
        state.hints.retain(|shard, (hint, given_at)| {
            view.member(hint.1).is_some()
                && view.route(*shard) < Some(*hint)
                && given_at.elapsed() < HINT_LIFETIME
        });
        state.hints.insert(shard, ((epoch, owner), Instant::now()));
    }

    /// Queues a batch, or drops it if there is no route or no room.
    pub fn send(&self, batch: MailBatch) {
        if self.try_send(batch).is_none() {
            self.dropped.inc();
        }
    }

    fn try_send(&self, batch: MailBatch) -> Option<()> {
        let view = self.node.view();
        let mut state = lock(&self.state);
        let peer = match Destination::of(batch.route)? {
            Destination::Gate(gate) => gate,
            Destination::Shard(shard) => {
                view.route(shard)
                    .max(state.hints.get(&shard).map(|(hint, _)| *hint))?
                    .1
            }
        };

        if state
            .links
            .get(&peer)
            .is_none_or(|link| link.queue.is_closed())
        {
            state.links.retain(|peer, _| view.member(*peer).is_some());
            state.links.insert(peer, self.connect(view.member(peer)?)?);
        }

        let link = state.links.get(&peer)?;
        // A batch that is larger than the queue's limit is admitted only when the queue is empty.
        let room = Arc::clone(&link.bytes)
            .try_acquire_many_owned(batch.mail.len().min(QUEUE_BYTES_MAX) as u32)
            .ok()?;
        link.queue.try_send((batch, room)).ok()
    }

    fn connect(&self, peer: &Member) -> Option<Link> {
        let _io = self.io.enter();
        let (queue, receiver) = mpsc::channel(QUEUE_BATCHES_MAX);
        let mut client = MailDeliveryClient::new(self.node.channel(peer).ok()?);
        let name = peer.name.clone();

        // The task shares the receiver with the stream, so that the queue closes only when the task
        // ends. After a failure, that delays the reconnect.
        let receiver = Arc::new(Mutex::new(
            ReceiverStream::new(receiver).ready_chunks(DELIVERY_BATCHES_MAX),
        ));
        let shared = Arc::clone(&receiver);
        let deliveries =
            futures_util::stream::poll_fn(move |context| lock(&shared).poll_next_unpin(context))
                .map(|queued| DeliverRequest {
                    batches: queued.into_iter().map(|(batch, _room)| batch).collect(),
                });

        tokio::spawn(async move {
            if let Err(status) = client.deliver(deliveries).await {
                tracing::debug!(
                    peer = name,
                    "a stream to a peer has ended: {}",
                    status.message()
                );
                tokio::time::sleep(RECONNECT_DELAY).await;
            }
            lock(&receiver).get_mut().close();
        });
        Some(Link {
            queue,
            bytes: Arc::new(Semaphore::new(QUEUE_BYTES_MAX)),
        })
    }
}

/// The gRPC service that hands each batch from a peer to `receive`, which must not block. Batches
/// from an owner that has been replaced are dropped.
pub fn mail_service(
    node: &Node,
    receive: impl Fn(MailBatch) + Send + Sync + 'static,
) -> MailDeliveryServer<impl MailDelivery> {
    let help = "Batches of mail that were dropped because their sender's shard has been recovered elsewhere";
    let stale: Counter = node
        .metrics()
        .add("stale_parcels", help, Counter::default());
    let generations = Mutex::new(Generations::default());
    let node = node.clone();

    let receive_current = move |batch: MailBatch| {
        if batch
            .origin
            .is_none_or(|origin| lock(&generations).is_current(origin, &node.view()))
        {
            receive(batch);
        } else {
            stale.inc();
        }
    };
    MailDeliveryServer::new(Receiver(receive_current)).max_decoding_message_size(TOTAL_BYTES_MAX)
}

struct Receiver<F>(F);

#[tonic::async_trait]
impl<F: Fn(MailBatch) + Send + Sync + 'static> MailDelivery for Receiver<F> {
    async fn deliver(
        &self,
        request: Request<Streaming<DeliverRequest>>,
    ) -> Result<Response<DeliverResponse>, Status> {
        let mut deliveries = request.into_inner();
        while let Some(delivery) = deliveries.message().await? {
            for batch in delivery.batches {
                self.0(batch);
            }
        }
        Ok(Response::new(DeliverResponse {}))
    }
}
