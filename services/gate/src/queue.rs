//! The login queue. Without it, a storm of logins would crowd out the saves of players who are
//! already in the game.

use std::{
    sync::atomic::{AtomicU32, Ordering::Relaxed},
    time::Duration,
};

use futures_util::future::BoxFuture;
use tokio::{
    sync::{AcquireError, Semaphore, SemaphorePermit},
    time,
};

/// Logins that the game works on at once for one gate.
const UNDER_WAY_MAX: usize = 32;
/// A login that takes longer than this gives up its permit, so that one dead shard does not stall
/// the queue.
pub(crate) const PERMIT_TIME_MAX: Duration = Duration::from_secs(2);
const NEWS_PERIOD: Duration = Duration::from_secs(1);

pub(crate) struct Queue {
    places: Semaphore,
    /// The number of the last ticket that was issued.
    issued: AtomicU32,
    /// The number of the last ticket that got a permit.
    served: AtomicU32,
}

impl Default for Queue {
    fn default() -> Self {
        Self {
            places: Semaphore::new(UNDER_WAY_MAX),
            issued: 0.into(),
            served: 0.into(),
        }
    }
}

impl Queue {
    /// Joins the queue, which is first come, first served.
    pub(crate) fn join(&self) -> Ticket<'_> {
        let number = self.issued.fetch_add(1, Relaxed).wrapping_add(1);
        Ticket {
            queue: self,
            number,
            place: Box::pin(self.places.acquire()),
        }
    }
}

pub(crate) struct Ticket<'a> {
    queue: &'a Queue,
    number: u32,
    place: BoxFuture<'a, Result<SemaphorePermit<'a>, AcquireError>>,
}

impl<'a> Ticket<'a> {
    /// Waits up to a second for a permit. The error is the ticket's position in the queue.
    pub(crate) async fn wait(&mut self) -> Result<SemaphorePermit<'a>, u32> {
        let Ok(Ok(place)) = time::timeout(NEWS_PERIOD, &mut self.place).await else {
            return Err(self
                .number
                .wrapping_sub(self.queue.served.load(Relaxed))
                .cast_signed()
                .max(1)
                .cast_unsigned());
        };
        self.queue.served.store(self.number, Relaxed);
        Ok(place)
    }
}
