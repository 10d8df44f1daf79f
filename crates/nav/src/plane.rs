//! The tiles as bits, line by line, with the places where a straight jump must stop.
//!
//! - A closed rim surrounds the tiles, so every scan stops within its own line.
//! - A word's stops follow from its own open bits and those of the eight words around it. They are
//!   stale after `set`, until `refresh`.
//! - A needless stop costs a search one node, and never its shortest path. So `stamp` only adds stops.

/// Lines of tiles, with a closed rim of one tile. A *spot* is the index of a tile's bit, rim
/// included.
#[derive(Clone, Debug)]
pub(crate) struct Plane {
    words: Vec<Word>,
    words_in_line: usize,
}

/// The words that stamps have changed: for each stamp the first, and how many lines it goes down.
#[derive(Default)]
pub(crate) struct UndoLog(Vec<(usize, usize)>);

#[derive(Clone, Copy, Debug, Default)]
struct Word {
    open: u64,
    /// Where a scan must stop, going towards lower spots and towards higher spots: at closed tiles,
    /// and at tiles beside which a wall has just ended.
    stops: [u64; 2],
}

impl Plane {
    /// A plane in which every tile is closed.
    pub(crate) fn new(length: usize, lines: usize) -> Self {
        let words_in_line = (length + 2).div_ceil(64);
        Self {
            words: vec![
                Word {
                    open: 0,
                    stops: [u64::MAX; 2]
                };
                words_in_line * (lines + 2)
            ],
            words_in_line,
        }
    }

    /// The distance from a spot to the same place in the next line.
    pub(crate) fn stride(&self) -> usize {
        self.words_in_line * 64
    }

    /// The spot of a tile, or of a place on the rim.
    pub(crate) fn spot(&self, along: i32, line: i32) -> usize {
        (line + 1) as usize * self.stride() + (along + 1) as usize
    }

    #[inline]
    pub(crate) fn is_open(&self, spot: usize) -> bool {
        self.words[spot / 64].open >> (spot % 64) & 1 == 1
    }

    /// How far it is from an open spot to the next stop in its line, and whether that stop is open.
    #[inline]
    pub(crate) fn scan<const RISING: bool>(&self, from: usize) -> (usize, bool) {
        let first = if RISING { from + 1 } else { from - 1 };
        let mut index = first / 64;
        let bit = first % 64;
        let mut word = &self.words[index];
        let mut stops = word.stops[usize::from(RISING)]
            & if RISING {
                u64::MAX << bit
            } else {
                u64::MAX >> (63 - bit)
            };
        while stops == 0 {
            index = if RISING { index + 1 } else { index - 1 };
            word = &self.words[index];
            stops = word.stops[usize::from(RISING)];
        }
        let bit = if RISING {
            stops.trailing_zeros()
        } else {
            stops.ilog2()
        } as usize;
        (
            if RISING {
                index * 64 + bit - from
            } else {
                from - (index * 64 + bit)
            },
            word.open >> bit & 1 == 1,
        )
    }

    /// The first spot at or after `from` whose state is `open`, or `end` if there is none before
    /// that.
    pub(crate) fn next(&self, from: usize, open: bool, end: usize) -> usize {
        let flip = if open { 0 } else { u64::MAX };
        let mut index = from / 64;
        let mut found = (self.words[from / 64].open ^ flip) & u64::MAX << (from % 64);
        while found == 0 && (index + 1) * 64 < end {
            index += 1;
            found = self.words[index].open ^ flip;
        }
        (index * 64 + found.trailing_zeros() as usize).min(end)
    }

    /// Opens or closes a spot. Returns the index of its word if that has changed.
    pub(crate) fn set(&mut self, spot: usize, open: bool) -> Option<usize> {
        if self.is_open(spot) == open {
            return None;
        }
        self.words[spot / 64].open ^= 1 << (spot % 64);
        Some(spot / 64)
    }

    /// Closes the spots from `first` to `last`, in one line, until they are [undone](Self::undo).
    #[inline]
    pub(crate) fn stamp(&mut self, first: usize, last: usize, log: &mut UndoLog) {
        for index in first / 64..last / 64 + 1 {
            let span = u64::MAX << first.saturating_sub(index * 64)
                & u64::MAX >> (index * 64 + 63).saturating_sub(last);
            let word = self.logged(index, log);
            word.open &= !span;
            word.stops = word.stops.map(|stops| stops | span);
        }

        // In the lines on both sides, a wall now ends just before the span and just after it.
        for (direction, past_end) in [first - 1, last + 1].into_iter().enumerate() {
            if !self.is_open(past_end) {
                continue;
            }
            for beside in [past_end - self.stride(), past_end + self.stride()] {
                self.logged(beside / 64, log).stops[direction] |= 1 << (beside % 64);
            }
        }
    }

    /// As [`stamp`](Self::stamp), for a few lines at once and with no branch on their bits. Bit 0 of
    /// the first mask is the spot `corner`. The masks and a spot on each side must fit in its word.
    #[inline(always)]
    pub(crate) fn stamp_masks<const LINES: usize>(
        &mut self,
        corner: usize,
        masks: [u64; LINES],
        log: &mut UndoLog,
    ) {
        let first = corner / 64 - self.words_in_line;
        log.0.push((first, LINES + 2));
        let mut before = 0;
        let mut own = 0;
        for line in 0..LINES + 2 {
            let after = masks.get(line).map_or(0, |mask| mask << (corner % 64));
            let word = &mut self.words[first + line * self.words_in_line];
            word.open &= !own;
            word.stops[0] |= own | before >> 1 & !before | after >> 1 & !after;
            word.stops[1] |= own | before << 1 & !before | after << 1 & !after;
            before = own;
            own = after;
        }
    }

    #[inline]
    fn logged(&mut self, index: usize, log: &mut UndoLog) -> &mut Word {
        log.0.push((index, 1));
        &mut self.words[index]
    }

    /// Makes this a copy of `original` again.
    pub(crate) fn undo(&mut self, original: &Self, log: &mut UndoLog) {
        for (first, lines) in log.0.drain(..) {
            for line in 0..lines {
                let index = first + line * self.words_in_line;
                self.words[index] = original.words[index];
            }
        }
    }

    /// Recomputes the stops after changes. Each changed word affects the nine words around it, so
    /// with many changes it is cheaper to recompute every word.
    pub(crate) fn refresh(&mut self, changed: &[usize]) {
        let line = self.words_in_line;
        let inner = self.words_in_line..self.words.len() - self.words_in_line;
        if changed.len() * 9 > inner.len() {
            for index in inner {
                self.refresh_word(index);
            }
            return;
        }
        for index in changed {
            let around = [index - line, *index, index + line]
                .into_iter()
                .flat_map(|it| it.saturating_sub(1)..=it + 1);
            for index in around.filter(|index| inner.contains(index)) {
                self.refresh_word(index);
            }
        }
    }

    /// Recomputes one word's stops. Bits that are shifted in from another line land on the rim,
    /// which stops a scan anyway.
    fn refresh_word(&mut self, index: usize) {
        let open = |index: usize| self.words.get(index).map_or(0, |word| word.open);
        let mut stops = [!self.words[index].open; 2];
        for beside in [index - self.words_in_line, index + self.words_in_line] {
            stops[0] |= open(beside) & !(open(beside) >> 1 | open(beside + 1) << 63);
            stops[1] |= open(beside) & !(open(beside) << 1 | open(beside.wrapping_sub(1)) >> 63);
        }
        self.words[index].stops = stops;
    }
}
