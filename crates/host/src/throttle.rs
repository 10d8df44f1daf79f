//! Limits the logging of a failure that hits every shard at once, such as a store's outage.

use std::{sync::Mutex, time::Duration};

use cellmesh_mesh::lock;
use tokio::time::Instant;

const PERIOD: Duration = Duration::from_secs(10);

#[derive(Default)]
pub(crate) struct Throttle(Mutex<Option<Instant>>);

impl Throttle {
    /// Whether to log the failure this time. True at most once a period.
    pub(crate) fn admits(&self) -> bool {
        let mut logged_at = lock(&self.0);
        let is_due = logged_at.is_none_or(|at| at.elapsed() >= PERIOD);
        if is_due {
            *logged_at = Some(Instant::now());
        }
        is_due
    }
}
