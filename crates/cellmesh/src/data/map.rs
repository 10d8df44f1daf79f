//! A tracked map.

use std::{
    borrow::Borrow,
    cmp::Ordering,
    collections::BTreeMap,
    fmt, iter,
    ops::{Bound, Index, RangeBounds},
};

use cellmesh_proto::client::Shape;

use super::{
    Data, Decoded, Edits, Iter, Reader, Shapes, Wire, Writer,
    tree::{Stamped, Tree},
};

/// A map, sorted by key, whose changes are tracked. Finding and syncing a change costs in
/// proportion to the change, however large the map is.
///
/// Reaching, inserting and removing an entry take logarithmic time, and cloning takes constant
/// time. Clients see a value that is changed in place as modified, and one that is inserted over
/// another as replaced.
///
/// ```
/// let mut stock = cellmesh::Map::<String, u32>::new();
/// *stock.get_or_default("arrow".to_owned()) += 20;
/// assert_eq!(stock["arrow"], 20);
/// ```
#[derive(Clone)]
pub struct Map<K, V>(Tree<(K, V)>);

impl<K, V> Map<K, V> {
    /// An empty map.
    pub fn new() -> Self {
        Self(Tree::default())
    }

    /// The number of entries.
    pub fn len(&self) -> usize {
        self.0.len()
    }

    /// Whether there are no entries.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// The entries, in ascending order of key.
    pub fn iter(&self) -> <&Self as IntoIterator>::IntoIter {
        self.into_iter()
    }

    /// The keys, in ascending order.
    pub fn keys(&self) -> impl DoubleEndedIterator<Item = &K> + Clone {
        self.iter().map(|(key, _)| key)
    }

    /// The values, in ascending order of key.
    pub fn values(&self) -> impl DoubleEndedIterator<Item = &V> + Clone {
        self.iter().map(|(_, value)| value)
    }

    /// The value for a key.
    pub fn get<Q: Ord + ?Sized>(&self, key: &Q) -> Option<&V>
    where
        K: Borrow<Q>,
    {
        self.0.get(self.search(key).ok()?).map(|(_, value)| value)
    }

    /// Whether there is an entry for a key.
    pub fn contains_key<Q: Ord + ?Sized>(&self, key: &Q) -> bool
    where
        K: Borrow<Q>,
    {
        self.search(key).is_ok()
    }

    /// The entries whose keys are in a range, in ascending order of key.
    pub fn range(&self, range: impl RangeBounds<K>) -> impl DoubleEndedIterator<Item = (&K, &V)>
    where
        K: Ord,
    {
        let count_below = |bound: &K| self.0.partition_point(|(key, _)| key < bound);
        let count_up_to = |bound: &K| self.0.partition_point(|(key, _)| key <= bound);
        let start = match range.start_bound() {
            Bound::Included(bound) => count_below(bound),
            Bound::Excluded(bound) => count_up_to(bound),
            Bound::Unbounded => 0,
        };
        let end = match range.end_bound() {
            Bound::Included(bound) => count_up_to(bound),
            Bound::Excluded(bound) => count_below(bound),
            Bound::Unbounded => self.len(),
        };
        (start..end).filter_map(|index| self.0.get(index).map(|(key, value)| (key, value)))
    }

    /// Removes every entry.
    pub fn clear(&mut self) {
        *self = Self::new();
    }

    /// The index of a key, or else the index at which to insert it.
    fn search<Q: Ord + ?Sized>(&self, key: &Q) -> Result<usize, usize>
    where
        K: Borrow<Q>,
    {
        let index = self.0.partition_point(|(other, _)| other.borrow() < key);
        if self
            .0
            .get(index)
            .is_some_and(|(other, _)| other.borrow() == key)
        {
            Ok(index)
        } else {
            Err(index)
        }
    }
}

impl<K: Ord + Clone, V: Clone> Map<K, V> {
    /// The value for a key, to modify.
    pub fn get_mut<Q: Ord + ?Sized>(&mut self, key: &Q) -> Option<&mut V>
    where
        K: Borrow<Q>,
    {
        self.0
            .get_mut(self.search(key).ok()?)
            .map(|stamped| &mut stamped.item.1)
    }

    /// The value for a key, to modify. If there is none, the default is added first.
    pub fn get_or_default(&mut self, key: K) -> &mut V
    where
        V: Default,
    {
        let index = self.search(&key).unwrap_or_else(|index| {
            self.0.insert(index, (key, V::default()));
            index
        });
        &mut self
            .0
            .get_mut(index)
            .expect("the entry was found or added")
            .item
            .1
    }

    /// The entries, to modify. This visits them all, though only what changes is sent.
    pub fn iter_mut(&mut self) -> impl DoubleEndedIterator<Item = (&K, &mut V)> {
        self.0.iter_mut().map(|(key, value)| (&*key, value))
    }

    /// Adds an entry, and returns the value that it replaces.
    pub fn insert(&mut self, key: K, value: V) -> Option<V> {
        match self.search(&key) {
            Ok(index) => self
                .0
                .get_mut(index)
                .map(|old| std::mem::replace(old, Stamped::new((key, value))).item.1),
            Err(index) => {
                self.0.insert(index, (key, value));
                None
            }
        }
    }

    /// Takes the value for a key.
    pub fn remove<Q: Ord + ?Sized>(&mut self, key: &Q) -> Option<V>
    where
        K: Borrow<Q>,
    {
        self.0
            .remove(self.search(key).ok()?)
            .map(|(_, value)| value)
    }

    /// Keeps only the entries for which `keep` holds.
    pub fn retain(&mut self, mut keep: impl FnMut(&K, &V) -> bool) {
        self.0.retain(|(key, value)| keep(key, value));
    }
}

impl<K, V> Default for Map<K, V> {
    fn default() -> Self {
        Self::new()
    }
}

impl<K: fmt::Debug, V: fmt::Debug> fmt::Debug for Map<K, V> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_map().entries(self).finish()
    }
}

impl<K: PartialEq, V: PartialEq> PartialEq for Map<K, V> {
    fn eq(&self, other: &Self) -> bool {
        self.iter().eq(other)
    }
}

impl<K: Eq, V: Eq> Eq for Map<K, V> {}

impl<K: Borrow<Q>, Q: Ord + ?Sized, V> Index<&Q> for Map<K, V> {
    type Output = V;

    fn index(&self, key: &Q) -> &V {
        self.get(key).expect("the map has no such key")
    }
}

impl<K: Ord, V> FromIterator<(K, V)> for Map<K, V> {
    fn from_iter<I: IntoIterator<Item = (K, V)>>(entries: I) -> Self {
        Self(BTreeMap::from_iter(entries).into_iter().collect())
    }
}

impl<K: Ord, V, const N: usize> From<[(K, V); N]> for Map<K, V> {
    fn from(entries: [(K, V); N]) -> Self {
        entries.into_iter().collect()
    }
}

impl<K: Ord + Clone, V: Clone> Extend<(K, V)> for Map<K, V> {
    fn extend<I: IntoIterator<Item = (K, V)>>(&mut self, entries: I) {
        for (key, value) in entries {
            self.insert(key, value);
        }
    }
}

impl<'a, K, V> IntoIterator for &'a Map<K, V> {
    type Item = (&'a K, &'a V);
    type IntoIter = iter::Map<Iter<'a, (K, V)>, fn(&'a (K, V)) -> (&'a K, &'a V)>;

    fn into_iter(self) -> Self::IntoIter {
        self.0.iter().map(|(key, value)| (key, value))
    }
}

impl<K: Data + Ord, V: Data> Wire for Map<K, V> {
    fn shape(shapes: &mut Shapes) -> Shape {
        shapes.plain("map", &[("key", K::shape), ("value", V::shape)])
    }

    fn encode(&self, writer: &mut Writer) {
        writer.map(self.len());
        for (key, value) in self {
            key.encode(writer);
            value.encode(writer);
        }
    }

    fn decode(reader: &mut Reader<'_>) -> Decoded<Self> {
        reader.nested(|reader| {
            (0..reader.map()?)
                .map(|_| Ok((K::decode(reader)?, V::decode(reader)?)))
                .collect()
        })
    }
}

impl<K: Data + Ord, V: Data> Data for Map<K, V> {
    fn same(&self, other: &Self) -> bool {
        self.0.is_copy_of(&other.0)
    }

    fn diff(&self, new: &Self, edits: &mut Edits) {
        let [old, new] = self
            .0
            .unshared(&new.0)
            .map(|side| side.into_iter().map(|(_, stamped)| stamped));
        let mut old = old.peekable();
        let mut new = new.peekable();

        loop {
            let order = match (old.peek(), new.peek()) {
                (Some(old), Some(new)) => old.item.0.cmp(&new.item.0),
                (Some(_), None) => Ordering::Less,
                (None, _) => Ordering::Greater,
            };
            match (
                old.next_if(|_| order.is_le()),
                new.next_if(|_| order.is_ge()),
            ) {
                (Some(old), Some(new)) if old.stamp == new.stamp => {
                    edits.item(&new.item.0, &old.item.1, &new.item.1)
                }
                (Some(_), Some(new)) => edits.replaced(&new.item.0, &new.item.1),
                (Some(old), None) => edits.removed(&old.item.0),
                (None, Some(new)) => edits.added(&new.item.0, &new.item.1),
                (None, None) => return,
            }
        }
    }
}
