//! The open list: tiles by the estimated cost of a path through them.

use std::{cmp::Reverse, collections::BinaryHeap};

/// A key is an estimate followed by a packed tile. The 40 bits left for the estimate hold the cost
/// of any path on the largest grid.
const TILE_BITS: u32 = 24;

#[derive(Default)]
pub(crate) struct Queue {
    heap: BinaryHeap<Reverse<u64>>,
    /// The keys whose estimate equals that of the last key taken. No estimate can be lower, so
    /// these need no sorting. Taking the newest first heads straight for the goal among paths of
    /// equal length.
    level: Vec<u64>,
    last: u64,
}

impl Queue {
    pub(crate) fn clear(&mut self) {
        self.heap.clear();
        self.level.clear();
        self.last = 0;
    }

    #[inline]
    pub(crate) fn push(&mut self, estimate: u64, tile: u32) {
        let key = estimate << TILE_BITS | u64::from(tile);
        if estimate == self.last {
            self.level.push(key)
        } else {
            self.heap.push(Reverse(key))
        }
    }

    #[inline]
    pub(crate) fn pop(&mut self) -> Option<(u64, u32)> {
        let key = self
            .level
            .pop()
            .or_else(|| self.heap.pop().map(|Reverse(key)| key))?;
        self.last = key >> TILE_BITS;
        Some((self.last, (key & ((1 << TILE_BITS) - 1)) as u32))
    }
}
