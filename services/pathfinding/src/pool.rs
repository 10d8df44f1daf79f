//! The threads that search, and the queue of batches that wait for one.

use std::sync::{Arc, Mutex};

use cellmesh_mesh::lock;
use cellmesh_nav::Searcher;
use tokio::sync::{Semaphore, oneshot};
use tonic::Status;

/// The most queries that may run or wait. A batch that would exceed this is refused, and its caller
/// tries another pod.
const ADMITTED_MAX: usize = 4096;

pub(crate) struct Pool {
    admitted: Semaphore,
    threads: Arc<Semaphore>,
    /// Searchers that are not in use, kept so that their buffers are reused.
    idle: Arc<Mutex<Vec<Searcher>>>,
}

impl Pool {
    pub(crate) fn new(threads: usize) -> Self {
        Self {
            admitted: Semaphore::new(ADMITTED_MAX),
            threads: Arc::new(Semaphore::new(threads)),
            idle: Arc::default(),
        }
    }

    /// Runs a batch on one thread. Dropping the future takes the batch out of the queue, or stops
    /// it before its next query.
    pub(crate) async fn run<Grid, Query: Send + 'static, Path: Send + 'static>(
        &self,
        prepare: impl FnOnce() -> Result<Grid, Status> + Send + 'static,
        queries: Vec<Query>,
        search: impl Fn(&mut Searcher, &Grid, Query) -> Path + Send + 'static,
    ) -> Result<Vec<Path>, Status> {
        let admitted = self
            .admitted
            .try_acquire_many(queries.len().clamp(1, ADMITTED_MAX + 1) as u32);
        let _admitted =
            admitted.map_err(|_| Status::resource_exhausted("too many searches wait"))?;

        let thread = Arc::clone(&self.threads).acquire_owned().await;
        let idle = Arc::clone(&self.idle);
        let (caller, answer) = oneshot::channel();
        tokio::task::spawn_blocking(move || {
            let mut searcher = lock(&idle).pop().unwrap_or_default();
            let wanted = queries.into_iter().take_while(|_| !caller.is_closed());
            let paths = prepare().map(|grid| {
                wanted
                    .map(|query| search(&mut searcher, &grid, query))
                    .collect()
            });
            lock(&idle).push(searcher);
            drop(thread);
            let _ = caller.send(paths);
        });

        answer
            .await
            .map_err(|_| Status::internal("a search has panicked"))?
    }
}

#[cfg(test)]
mod tests {
    use std::sync::mpsc;

    use tonic::Code;

    use super::*;

    #[tokio::test]
    async fn a_full_pod_sheds_load_and_a_cancelled_batch_frees_it_after_one_query() {
        let pool = Pool::new(1);
        let (go_on, turnstile) = mpsc::channel::<()>();
        let (report, mut started) = tokio::sync::mpsc::unbounded_channel();
        let search = move |_: &mut Searcher, (): &(), query: usize| {
            report.send(query).unwrap();
            let _ = turnstile.recv();
        };
        let double = || pool.run(|| Ok(()), vec![1, 2], |_, (), query| 2 * query);
        let mut batch = Box::pin(pool.run(|| Ok(()), Vec::from_iter(0..ADMITTED_MAX - 1), search));
        tokio::select! {
            _ = &mut batch => panic!("the batch has passed the turnstile"),
            first = started.recv() => assert_eq!(first, Some(0)),
        }
        assert_eq!(double().await.unwrap_err().code(), Code::ResourceExhausted);
        drop(batch);
        drop(go_on);
        assert_eq!(
            (double().await.unwrap(), started.recv().await),
            (vec![2, 4], None)
        );
    }
}
