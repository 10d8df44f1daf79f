//! How often a client in a space gets a frame.
//!
//! A client gets one in each tick, unless its gate is behind or its network is slow. The cell then
//! *skips* ticks: what has changed waits in the world, where it cannot go stale, and not in a queue.
//! Calls and replies are never put off for that.
//!
//! The pace goes along with the link in a move or a crossing. A client works out speeds from the ticks
//! between two frames, so a skipped tick that was forgotten would look like a jump.

use cellmesh_proto::{
    Micros, SECOND,
    shard::{self as wire, FrameReceipt},
};

/// A gate is behind once it has left a frame unacknowledged for this long. That is a few times what
/// it takes a gate that keeps up.
const UNACKNOWLEDGED_MAX: Micros = 2 * SECOND / 5;
/// Ticks begin up to this much early or late.
const TICK_JITTER: Micros = 5_000;

#[derive(Default)]
pub(super) struct FramePace {
    /// As in [`FrameReceipt`].
    frame_gap: Micros,
    pub(super) can_skip_ticks: bool,
    /// How many ticks have had no frame since the last one.
    pub(super) skipped_ticks: u64,
}

impl FramePace {
    pub(super) fn take_receipt(&mut self, receipt: &FrameReceipt) {
        self.frame_gap = receipt.frame_gap.into();
        self.can_skip_ticks = receipt.can_skip_ticks;
    }

    /// Whether a tick at this time should have no frame.
    pub(super) fn skips(
        &self,
        framed_at: Micros,
        unacknowledged_since: Option<Micros>,
        now: Micros,
    ) -> bool {
        let is_gate_behind =
            unacknowledged_since.is_some_and(|since| now > since + UNACKNOWLEDGED_MAX);
        is_gate_behind || now + TICK_JITTER < framed_at + self.frame_gap
    }

    pub(super) fn save(&self) -> wire::FramePace {
        wire::FramePace {
            frame_gap: self.frame_gap,
            can_skip_ticks: self.can_skip_ticks,
            skipped_ticks: self.skipped_ticks,
        }
    }

    pub(super) fn restore(saved: wire::FramePace) -> Self {
        Self {
            frame_gap: saved.frame_gap,
            can_skip_ticks: saved.can_skip_ticks,
            skipped_ticks: saved.skipped_ticks,
        }
    }
}
