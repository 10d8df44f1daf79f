//! Sleeping until a time that may have passed.

use tokio::time::{self, Instant};

/// Takes no timer if `at` has passed. Even an expired timer takes up to a millisecond, and a commit
/// would pay that twice.
pub(crate) async fn until(at: Instant) {
    if at > Instant::now() {
        time::sleep_until(at).await
    } else {
        tokio::task::coop::consume_budget().await
    }
}
