//! Spreading the work on a large shard's records over the pod's cores, for the shard stands still meanwhile.

use std::sync::{
    LazyLock,
    atomic::{AtomicU32, Ordering::Relaxed},
    mpsc,
};

use rayon_core::{ThreadPool, ThreadPoolBuilder};

/// For fewer items, waking other threads costs more than it saves.
const ITEMS_MIN: usize = 2048;
const BATCH: usize = 128;

/// Zero stands for the machine's cores.
static THREADS: AtomicU32 = AtomicU32::new(0);

/// Sets how many threads [`pool`] will have. All shards of a pod ask for the same.
pub(super) fn limit(count: u32) {
    THREADS.store(count, Relaxed);
}

/// The threads that the shards of this game share. They start at first use.
pub(super) fn pool() -> &'static ThreadPool {
    static POOL: LazyLock<ThreadPool> = LazyLock::new(|| {
        let builder = ThreadPoolBuilder::new().num_threads(THREADS.load(Relaxed) as usize);
        builder
            .thread_name(|_| "systems".to_owned())
            .build()
            .expect("the system starts threads")
    });
    &POOL
}

/// Maps each item on any core, and hands the results to `take` on this thread, in order, until that fails.
pub(super) fn map_in_order<T: Sync, R: Send, E>(
    items: &[T],
    map: impl Fn(&T) -> R + Sync,
    take: impl FnMut(R) -> Result<(), E>,
) -> Result<(), E> {
    if items.len() < ITEMS_MIN {
        return items.iter().map(map).try_for_each(take);
    }
    let map = &map;
    pool().in_place_scope_fifo(|scope| {
        let batches = Vec::from_iter(items.chunks(BATCH).map(|batch| {
            let (sender, results) = mpsc::sync_channel(1);
            scope.spawn_fifo(move |_| drop(sender.send(Vec::from_iter(batch.iter().map(map)))));
            results
        }));
        batches.into_iter().flatten().flatten().try_for_each(take)
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn results_come_in_order_until_one_is_refused() {
        for count in [3, ITEMS_MIN + 1] {
            let items = Vec::from_iter(0..=count);
            let mut taken = Vec::new();
            let take = |double: usize| {
                (double < 2 * count)
                    .then(|| taken.push(double / 2))
                    .ok_or(double)
            };
            assert_eq!(map_in_order(&items, |item| 2 * item, take), Err(2 * count));
            assert_eq!(taken, items[..count]);
        }
    }
}
