//! Doing many callers' jobs in one transaction.
//!
//! A job that finds a worker free begins at once, so nothing waits for company. The jobs that come
//! while all workers are busy form the next group.

use std::{
    collections::VecDeque,
    panic::AssertUnwindSafe,
    sync::{Arc, Mutex},
};

use cellmesh_mesh::lock;
use futures_util::{FutureExt, future::BoxFuture};
use tokio::sync::oneshot;
use tonic::Status;

/// The most jobs in one group.
const JOBS_MAX: usize = 128;

/// Does a group of jobs, and gives their results in the same order.
type Work<Job, Output> = Box<dyn Fn(Vec<Job>) -> BoxFuture<'static, Vec<Output>> + Send + Sync>;

pub(crate) struct Grouper<Job, Output> {
    work: Work<Job, Output>,
    state: Mutex<State<Job, Output>>,
}

struct State<Job, Output> {
    /// At most one job for each call that is under way.
    waiting: VecDeque<(Job, oneshot::Sender<Output>)>,
    free_workers: usize,
}

impl<Job: Send + 'static, Output: Send + 'static> Grouper<Job, Output> {
    pub(crate) fn new(workers: usize, work: Work<Job, Output>) -> Arc<Self> {
        let state = State {
            waiting: VecDeque::new(),
            free_workers: workers,
        };
        Arc::new(Self {
            work,
            state: Mutex::new(state),
        })
    }

    pub(crate) async fn run(self: &Arc<Self>, job: Job) -> Result<Output, Status> {
        let (sender, output) = oneshot::channel();
        {
            let mut state = lock(&self.state);
            state.waiting.retain(|(_, caller)| !caller.is_closed());
            state.waiting.push_back((job, sender));
            if state.free_workers > 0 {
                state.free_workers -= 1;
                tokio::spawn(Arc::clone(self).keep_working());
            }
        }
        output
            .await
            .map_err(|_| Status::internal("a group of jobs has ended without a result"))
    }

    async fn keep_working(self: Arc<Self>) {
        while let Some((jobs, callers)) = self.next_group() {
            // After a panic the group's callers get an error, and the worker goes on.
            let outputs = AssertUnwindSafe((self.work)(jobs)).catch_unwind().await;
            for (caller, output) in callers.into_iter().zip(outputs.unwrap_or_default()) {
                let _ = caller.send(output);
            }
        }
    }

    /// Frees the worker if no job waits.
    fn next_group(&self) -> Option<(Vec<Job>, Vec<oneshot::Sender<Output>>)> {
        let mut state = lock(&self.state);
        if state.waiting.is_empty() {
            state.free_workers += 1;
            return None;
        }
        let count = state.waiting.len().min(JOBS_MAX);
        Some(state.waiting.drain(..count).unzip())
    }
}
