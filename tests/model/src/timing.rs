//! Timing several pieces of work in turns, so that all see the same machine.

use std::time::Duration;

use rustix::time::{ClockId, clock_gettime};

pub(crate) const ROUNDS: u32 = 15;

/// The median processor time of each, in seconds.
pub(crate) fn medians<const N: usize>(works: [&mut dyn FnMut(); N]) -> [f64; N] {
    medians_by(ClockId::ProcessCPUTime, works)
}

pub(crate) fn medians_by<const N: usize>(
    clock: ClockId,
    mut works: [&mut dyn FnMut(); N],
) -> [f64; N] {
    let now = || Duration::try_from(clock_gettime(clock)).expect("the clock is not negative");
    let mut times = [const { Vec::new() }; N];
    for _ in 0..ROUNDS {
        for (work, times) in works.iter_mut().zip(&mut times) {
            let started = now();
            work();
            times.push(now() - started);
        }
    }
    times.map(|mut times| {
        times.sort_unstable();
        times[times.len() / 2].as_secs_f64()
    })
}
