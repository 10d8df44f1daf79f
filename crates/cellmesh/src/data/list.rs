//! A tracked list.

use std::{
    fmt,
    ops::{Index, IndexMut},
};

use cellmesh_proto::client::Shape;
use rustc_hash::FxHashSet;

use super::{
    Data, Decoded, Edits, Iter, Reader, Shapes, Wire, Writer,
    tree::{Stamped, Tree},
};

/// A sequence whose changes are tracked. Finding and syncing a change costs in proportion to the
/// change, however long the list is.
///
/// Reaching, inserting and removing an item take logarithmic time, and cloning takes constant time.
/// Clients see an item that is changed in place as modified, and one that is swapped for another
/// item as replaced.
///
/// ```
/// let mut scores: cellmesh::List<u32> = [3, 1].into();
/// scores.push(4);
/// scores[0] += 1;
/// assert_eq!(scores.iter().sum::<u32>(), 9);
/// ```
#[derive(Clone)]
pub struct List<T>(Tree<T>);

impl<T> List<T> {
    /// An empty list.
    pub fn new() -> Self {
        Self(Tree::default())
    }

    /// The number of items.
    pub fn len(&self) -> usize {
        self.0.len()
    }

    /// Whether there are no items.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// The item at an index.
    pub fn get(&self, index: usize) -> Option<&T> {
        self.0.get(index)
    }

    /// The last item.
    pub fn last(&self) -> Option<&T> {
        self.get(self.len().checked_sub(1)?)
    }

    /// The items, in order.
    pub fn iter(&self) -> Iter<'_, T> {
        self.0.iter()
    }

    /// Removes every item.
    pub fn clear(&mut self) {
        *self = Self::new();
    }
}

impl<T: Clone> List<T> {
    /// The item at an index, to modify.
    pub fn get_mut(&mut self, index: usize) -> Option<&mut T> {
        self.0.get_mut(index).map(|stamped| &mut stamped.item)
    }

    /// The items, to modify. This visits them all, though only what changes is sent.
    pub fn iter_mut(&mut self) -> impl DoubleEndedIterator<Item = &mut T> {
        self.0.iter_mut()
    }

    /// Adds an item at the end.
    pub fn push(&mut self, item: T) {
        self.insert(self.len(), item);
    }

    /// Takes the last item.
    pub fn pop(&mut self) -> Option<T> {
        self.0.remove(self.len().checked_sub(1)?)
    }

    /// Adds an item before an index.
    ///
    /// # Panics
    /// If the index is greater than the length.
    pub fn insert(&mut self, index: usize, item: T) {
        self.0.insert(index, item);
    }

    /// Takes the item at an index.
    ///
    /// # Panics
    /// If the index is out of bounds.
    pub fn remove(&mut self, index: usize) -> T {
        self.0
            .remove(index)
            .unwrap_or_else(|| beyond(index, self.len()))
    }

    /// Replaces the item at an index, and returns the old item.
    ///
    /// # Panics
    /// If the index is out of bounds.
    pub fn replace(&mut self, index: usize, item: T) -> T {
        let len = self.len();
        std::mem::replace(
            self.0.get_mut(index).unwrap_or_else(|| beyond(index, len)),
            Stamped::new(item),
        )
        .item
    }

    /// Keeps only the items for which `keep` holds.
    pub fn retain(&mut self, keep: impl FnMut(&T) -> bool) {
        self.0.retain(keep);
    }

    /// Sorts the items, keeping the order of equal ones. Clients see each place that changes as
    /// replaced.
    pub fn sort_by_key<K: Ord>(&mut self, mut key: impl FnMut(&T) -> K) {
        let before = self.clone();
        let mut sorted: Vec<_> = before.iter().enumerate().collect();
        sorted.sort_by_key(|(_, item)| key(item));
        for (to, (_, item)) in sorted
            .into_iter()
            .enumerate()
            .filter(|(to, (from, _))| to != from)
        {
            self.replace(to, item.clone());
        }
    }
}

fn beyond(index: usize, len: usize) -> ! {
    panic!("the index {index} is not in a list of {len}")
}

impl<T> Default for List<T> {
    fn default() -> Self {
        Self::new()
    }
}

impl<T: fmt::Debug> fmt::Debug for List<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_list().entries(self).finish()
    }
}

impl<T: PartialEq> PartialEq for List<T> {
    fn eq(&self, other: &Self) -> bool {
        self.iter().eq(other)
    }
}

impl<T: Eq> Eq for List<T> {}

impl<T> Index<usize> for List<T> {
    type Output = T;

    fn index(&self, index: usize) -> &T {
        self.get(index).unwrap_or_else(|| beyond(index, self.len()))
    }
}

impl<T: Clone> IndexMut<usize> for List<T> {
    fn index_mut(&mut self, index: usize) -> &mut T {
        let len = self.len();
        self.get_mut(index).unwrap_or_else(|| beyond(index, len))
    }
}

impl<T> FromIterator<T> for List<T> {
    fn from_iter<I: IntoIterator<Item = T>>(items: I) -> Self {
        Self(items.into_iter().collect())
    }
}

impl<T, const N: usize> From<[T; N]> for List<T> {
    fn from(items: [T; N]) -> Self {
        items.into_iter().collect()
    }
}

impl<T: Clone> Extend<T> for List<T> {
    fn extend<I: IntoIterator<Item = T>>(&mut self, items: I) {
        for item in items {
            self.push(item);
        }
    }
}

impl<'a, T> IntoIterator for &'a List<T> {
    type Item = &'a T;
    type IntoIter = Iter<'a, T>;

    fn into_iter(self) -> Iter<'a, T> {
        self.iter()
    }
}

impl<T: Data> Wire for List<T> {
    fn shape(shapes: &mut Shapes) -> Shape {
        Vec::<T>::shape(shapes)
    }

    fn encode(&self, writer: &mut Writer) {
        writer.array(self.len());
        for item in self.iter() {
            item.encode(writer);
        }
    }

    fn decode(reader: &mut Reader<'_>) -> Decoded<Self> {
        Vec::decode(reader).map(Self::from_iter)
    }
}

impl<T: Data> Data for List<T> {
    fn same(&self, other: &Self) -> bool {
        self.0.is_copy_of(&other.0)
    }

    /// Walks both lists in step and matches items by stamp. That is enough because no method
    /// reorders stamped items: the items that both lists have are in the same order in each.
    fn diff(&self, new: &Self, edits: &mut Edits) {
        let sides = self.0.unshared(&new.0);
        let [in_old, in_new]: [FxHashSet<u64>; 2] = sides
            .each_ref()
            .map(|side| side.iter().map(|(_, stamped)| stamped.stamp).collect());
        let [mut old, mut new] = sides.map(|side| side.into_iter().peekable());

        // How far the edits so far have moved the rest of the old list.
        let mut shift = 0;
        loop {
            let gone = old.peek().filter(|(_, old)| !in_new.contains(&old.stamp));
            let gone = gone.map(|(index, _)| index.strict_add_signed(shift));
            match (
                gone,
                new.peek()
                    .copied()
                    .filter(|(_, new)| !in_old.contains(&new.stamp)),
            ) {
                (Some(gone), Some((index, come))) if gone == index => {
                    edits.replaced(&index, &come.item);
                    _ = old.next();
                    _ = new.next();
                }
                (Some(gone), come) if come.is_none_or(|(index, _)| gone < index) => {
                    edits.removed(&gone);
                    _ = old.next();
                    shift -= 1;
                }
                (_, Some((index, come))) => {
                    edits.added(&index, &come.item);
                    _ = new.next();
                    shift += 1;
                }
                (_, None) => {
                    let Some(((_, old), (index, new))) = old.next().zip(new.next()) else {
                        return;
                    };
                    edits.item(&index, &old.item, &new.item);
                }
            }
        }
    }
}
