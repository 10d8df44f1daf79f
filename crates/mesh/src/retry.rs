//! Retrying through an outage.

use std::time::Duration;

use backon::{ConstantBuilder, Retryable};

/// The policy for work that has no way to give up. The delay does not grow, because play is
/// waiting and must go on as soon as the outage ends.
pub fn for_ever(delay: Duration) -> ConstantBuilder {
    ConstantBuilder::new().with_delay(delay).without_max_times()
}

/// Repeats an attempt until it succeeds, and shows each failure to `notice`.
pub async fn until_ok<T, E, F>(
    delay: Duration,
    attempt: impl FnMut() -> F,
    mut notice: impl FnMut(&E),
) -> T
where
    F: Future<Output = Result<T, E>>,
{
    let retries = attempt.retry(for_ever(delay));
    match retries.notify(|error, _| notice(error)).await {
        Ok(value) => value,
        Err(_) => unreachable!("the retries never run out"),
    }
}
