//! Asking the cells for fewer frames when a [pump](crate::pump) or a client's
//! [network](crate::congestion) cannot carry them all, and counting whom that affects.

use std::{convert::Infallible, time::Duration};

use cellmesh_proto::Micros;
use tokio::time;

use crate::{Gate, connection::State, wire::Wire};

const COUNTING_PERIOD: Duration = Duration::from_secs(2);

/// Tells the session what rate of frames its pump and its client's network carry.
pub(crate) fn pace_frames(state: &mut State, now: Micros) {
    if state.congestion.wants_probe(now)
        && let Some(progress) = state.wire.as_ref().and_then(Wire::progress)
    {
        state.congestion.take_probe(progress, now);
    }
    let gap = state.congestion.frame_gap().max(state.pump_gap);
    state.session.set_frame_gap(gap, now);
}

impl Gate {
    /// Keeps the metric `slowed_connections` up to date.
    pub(crate) async fn keep_counting_slowed(&self) -> Infallible {
        loop {
            let mut by_overload = 0;
            let mut by_network = 0;
            for connection in self.registry.open_connections() {
                let state = connection.lock();
                if state.congestion.frame_gap() > state.pump_gap {
                    by_network += 1;
                } else if state.pump_gap > 0 {
                    by_overload += 1;
                }
            }
            for (cause, count) in [("overload", by_overload), ("network", by_network)] {
                self.metrics
                    .slowed
                    .get_or_create(&[("cause", cause)])
                    .set(count);
            }
            time::sleep(COUNTING_PERIOD).await;
        }
    }
}
