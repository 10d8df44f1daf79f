//! The open list: tiles by the estimated cost of a path through them.

use std::{cmp::Reverse, collections::BinaryHeap};

/// That leaves 40 bits of a key, which hold the cost of any path on the largest grid.
const TILE_BITS: u32 = 24;

#[derive(Default)]
pub(crate) struct Queue {
    heap: BinaryHeap<Reverse<u64>>,
    /// Those whose estimate is that of the last one taken. None can be lower, so they need no sorting; and taking the
    /// newest first heads straight for the goal among paths of one length.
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
