//! Records of which rows have changed, whose cost follows the changes and not the rows.

use std::ops::Range;

use fixedbitset::FixedBitSet;

use crate::shard::domain::Version;

/// The rows that have been marked in this step.
#[derive(Default)]
pub(super) struct DirtyRows {
    is_marked: Vec<bool>,
    /// Each marked row. A removal can leave one here twice, or one that is not marked any more.
    list: Vec<u32>,
}

impl DirtyRows {
    /// Adds a row, which is marked.
    pub(super) fn push(&mut self) {
        self.is_marked.push(false);
        self.mark(self.is_marked.len() - 1);
    }

    #[inline]
    pub(super) fn mark(&mut self, row: usize) {
        if !self.is_marked[row] {
            self.is_marked[row] = true;
            self.list.push(row as u32);
        }
    }

    #[inline]
    pub(super) fn contains(&self, row: usize) -> bool {
        self.is_marked[row]
    }

    pub(super) fn swap_remove(&mut self, row: usize) {
        let was_marked = self.is_marked.swap_remove(row);
        if !was_marked && self.is_marked.get(row) == Some(&true) {
            self.list.push(row as u32);
        }
    }

    pub(super) fn iter(&self) -> impl Iterator<Item = usize> {
        self.list
            .iter()
            .map(|row| *row as usize)
            .filter(|row| self.is_marked.get(*row) == Some(&true))
    }

    /// Unmarks a row, and returns it.
    #[inline]
    pub(super) fn pop(&mut self) -> Option<usize> {
        loop {
            let row = self.list.pop()? as usize;
            if self.is_marked.get_mut(row).is_some_and(std::mem::take) {
                return Some(row);
            }
        }
    }
}

/// The version that last changed each row.
#[derive(Default)]
pub(super) struct Versions {
    rows: Vec<Version>,
    /// At least the highest version in each block of rows, so that a save can skip whole blocks.
    blocks: Vec<Version>,
}

impl Versions {
    const BLOCK_ROWS: usize = 256;

    pub(super) fn get(&self, row: usize) -> Version {
        self.rows[row]
    }

    pub(super) fn push(&mut self, version: Version) {
        self.rows.push(version);
        self.blocks
            .resize(self.rows.len().div_ceil(Self::BLOCK_ROWS), version);
        self.set(self.rows.len() - 1, version);
    }

    /// `version` is that of the present step, so no other is higher.
    #[inline]
    pub(super) fn set(&mut self, row: usize, version: Version) {
        self.rows[row] = version;
        self.blocks[row / Self::BLOCK_ROWS] = version;
    }

    /// Lowers a row's version.
    pub(super) fn restore(&mut self, row: usize, version: Version) {
        self.rows[row] = version;
    }

    pub(super) fn swap_remove(&mut self, row: usize) {
        self.rows.swap_remove(row);
        if let Some(moved) = self.rows.get(row) {
            let block = &mut self.blocks[row / Self::BLOCK_ROWS];
            *block = (*block).max(*moved);
        }
    }

    pub(super) fn swap(&mut self, a: usize, b: usize) {
        self.rows.swap(a, b);
        for row in [a, b] {
            let block = &mut self.blocks[row / Self::BLOCK_ROWS];
            *block = (*block).max(self.rows[row]);
        }
    }

    pub(super) fn rows_after(&self, version: Version) -> impl Iterator<Item = usize> {
        let blocks = self
            .blocks
            .iter()
            .enumerate()
            .filter(move |(_, highest)| **highest > version);
        blocks
            .flat_map(|(block, _)| {
                block * Self::BLOCK_ROWS..self.rows.len().min((block + 1) * Self::BLOCK_ROWS)
            })
            .filter(move |row| self.rows[*row] > version)
    }
}

/// Moves the last row's bit to a row that is removed.
pub(super) fn swap_remove_bit(bits: &mut FixedBitSet, row: usize, last: usize) {
    bits.copy_bit(last, row);
    bits.remove(last);
}

/// The rows of a set as ranges, over which a loop is tighter than over single bits.
pub(super) fn ranges(rows: &FixedBitSet) -> Vec<Range<usize>> {
    const BLOCK_BITS: usize = fixedbitset::Block::BITS as usize;

    let mut ranges: Vec<Range<usize>> = Vec::new();
    for (index, block) in rows.as_slice().iter().enumerate() {
        let mut rest = *block;
        let mut position = index * BLOCK_BITS;
        while rest != 0 {
            let gap = rest.trailing_zeros();
            let length = (rest >> gap).trailing_ones();
            let start = position + gap as usize;
            position = start + length as usize;
            rest = rest.unbounded_shr(gap + length);

            match ranges.last_mut() {
                Some(last) if last.end == start => last.end = position,
                _ => ranges.push(start..position),
            }
        }
    }
    ranges
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #[test]
        fn ranges_hold_just_the_rows_of_a_set(runs in prop::collection::vec(0usize..140, 0..9)) {
            let flags = runs.iter().zip([true, false].into_iter().cycle()).flat_map(|(count, flag)| vec![flag; *count]);
            let rows = FixedBitSet::from_iter(flags.enumerate().filter(|(_, flag)| *flag).map(|(row, _)| row));
            prop_assert!(ranges(&rows).into_iter().flatten().eq(rows.ones()));
        }

        #[test]
        fn marks_and_versions_follow_their_rows_through_removals(steps in prop::collection::vec((0..3, 0usize..600), 0..200)) {
            let mut marks = DirtyRows::default();
            let mut versions = Versions::default();
            let mut model = vec![false; 600];
            for _ in &model {
                marks.push();
                versions.push(Version(1));
            }
            while marks.pop().is_some() {}

            for (action, row) in steps {
                let row = row % model.len();
                if action == 0 {
                    model.swap_remove(row);
                    marks.swap_remove(row);
                    versions.swap_remove(row);
                } else {
                    model[row] = true;
                    marks.mark(row);
                    versions.set(row, Version(2));
                }
            }
            let expected = Vec::from_iter((0..model.len()).filter(|row| model[*row]));
            let mut marked = Vec::from_iter(std::iter::from_fn(|| marks.pop()));
            marked.sort_unstable();
            prop_assert_eq!(&marked, &expected);
            prop_assert_eq!(Vec::from_iter(versions.rows_after(Version(1))), expected);
        }
    }
}
