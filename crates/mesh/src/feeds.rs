//! Streams to an operator, which never hold up the pod that writes them.

use std::sync::Arc;

use futures_util::{StreamExt, stream::BoxStream};
use prost::Message;
use tokio::sync::{OwnedSemaphorePermit, Semaphore, mpsc, watch};
use tonic::{Response, Status};

use crate::MESSAGE_BYTES_MAX;

/// How many streams of one kind a pod serves at once.
const FEEDS_MAX: usize = 16;
/// How many bytes may wait for one reader.
const WAITING_BYTES_MAX: usize = 2 * MESSAGE_BYTES_MAX;
/// What a waiting item costs besides its encoded size.
const ITEM_OVERHEAD_BYTES: usize = 256;

/// What a reader gets. It ends with an error rather than leave anything out.
pub type FeedStream<T> = BoxStream<'static, Result<T, Status>>;

/// The writing end of one stream.
pub struct Feed<Wish, T> {
    /// What the reader has asked for.
    pub wish: Wish,
    room: Arc<Semaphore>,
    items: mpsc::UnboundedSender<Result<(T, OwnedSemaphorePermit), Status>>,
}

impl<Wish, T: Message> Feed<Wish, T> {
    /// Queues an item, or ends the stream if there is no room for it.
    pub fn send(&self, item: T) {
        if self.room.is_closed() {
            return;
        }
        let bytes = item.encoded_len() + ITEM_OVERHEAD_BYTES;
        let room = if bytes > MESSAGE_BYTES_MAX {
            Err(format!("an item has over {} MiB", MESSAGE_BYTES_MAX >> 20))
        } else {
            let room = Arc::clone(&self.room).try_acquire_many_owned(bytes as u32);
            room.map_err(|_| "the stream is read too slowly".to_owned())
        };
        if room.is_err() {
            self.room.close();
        }
        let queued = room.map(|room| (item, room));
        let _ = self.items.send(queued.map_err(Status::resource_exhausted));
    }
}

/// The open streams of one kind, as a [`watch`] channel holds them.
pub type OpenFeeds<Wish, T> = Vec<Arc<Feed<Wish, T>>>;

/// Opens streams of one kind, and forgets each when its reader hangs up.
pub struct Feeds<Wish, T>(watch::Sender<OpenFeeds<Wish, T>>);

impl<Wish, T> Default for Feeds<Wish, T> {
    fn default() -> Self {
        Self(watch::Sender::default())
    }
}

impl<Wish: Send + Sync + 'static, T: Message + 'static> Feeds<Wish, T> {
    /// Answers a streaming gRPC call.
    pub fn open(&self, wish: Wish) -> Result<Response<FeedStream<T>>, Status> {
        let (items, mut receiver) = mpsc::unbounded_channel();
        let feed = Arc::new(Feed {
            wish,
            room: Arc::new(Semaphore::new(WAITING_BYTES_MAX)),
            items,
        });
        let has_room = self.0.send_if_modified(|feeds| {
            let has_room = feeds.len() < FEEDS_MAX;
            feeds.extend(has_room.then(|| Arc::clone(&feed)));
            has_room
        });
        if !has_room {
            let reason = format!("{FEEDS_MAX} such streams are open already");
            return Err(Status::resource_exhausted(reason));
        }

        let feeds = self.0.clone();
        tokio::spawn(async move {
            feed.items.closed().await;
            feeds.send_modify(|feeds| feeds.retain(|other| !Arc::ptr_eq(other, &feed)));
        });
        let queued = futures_util::stream::poll_fn(move |context| receiver.poll_recv(context));
        let items = queued.map(|queued| queued.map(|(item, _room)| item));
        Ok(Response::new(items.boxed()))
    }

    /// The open streams whose wish is met.
    pub fn wishing(&self, is_met: impl Fn(&Wish) -> bool) -> OpenFeeds<Wish, T> {
        let feeds = self.0.borrow();
        let met = feeds.iter().filter(|feed| is_met(&feed.wish));
        met.cloned().collect()
    }

    /// Tells of each stream that opens or ends.
    pub fn watch(&self) -> watch::Receiver<OpenFeeds<Wish, T>> {
        self.0.subscribe()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn a_slow_reader_gets_an_error_and_nothing_after_a_gap() {
        let feeds = Feeds::default();
        let stream = feeds.open(()).unwrap().into_inner();
        let feed = feeds.wishing(|()| true).remove(0);
        let large = bytes::Bytes::from(vec![0; MESSAGE_BYTES_MAX * 3 / 4]);
        for item in [&large, &large, &large, &bytes::Bytes::new()] {
            feed.send(item.clone());
        }

        let verdicts = stream.map(|item| item.is_ok()).ready_chunks(9).next().await;
        assert_eq!(verdicts.unwrap(), [true, true, false]);
        feeds.watch().wait_for(Vec::is_empty).await.unwrap();
    }
}
