//! The sequence behind `List` and `Map`: a copy-on-write B-tree, indexed by position.
//!
//! Clones share every node that neither has changed. So cloning takes constant time, and comparing
//! two clones visits only the nodes that differ. Changes are tracked by that comparison alone:
//! there is no change log that an assignment, a swap or a clone could bypass.
//!
//! Invariants:
//! - All leaves are at the same depth, and no node is empty. An empty tree has no root.
//! - A branch's `len` is the number of items below it.
//! - An item keeps its stamp when it is modified or cloned, and a new item gets a new stamp.

use std::{
    slice,
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering},
    },
};

use rustc_hash::FxHashSet;

/// The most items in a leaf, or children of a branch. Nodes are never merged, only dropped when
/// empty.
const WIDTH_MAX: usize = 32;

/// An item with its identity. The stamp tells a modified item from another that has replaced it.
#[derive(Clone)]
pub(super) struct Stamped<T> {
    pub(super) stamp: u64,
    pub(super) item: T,
}

impl<T> Stamped<T> {
    pub(super) fn new(item: T) -> Self {
        // Stamps are only compared for equality, so this global counter cannot make a shard
        // nondeterministic.
        static STAMPS: AtomicU64 = AtomicU64::new(0);
        Self {
            stamp: STAMPS.fetch_add(1, Ordering::Relaxed),
            item,
        }
    }
}

#[derive(Clone)]
pub(super) struct Tree<T>(Option<Arc<Node<T>>>);

#[derive(Clone)]
enum Node<T> {
    Leaf(Vec<Stamped<T>>),
    Branch {
        len: usize,
        children: Vec<Arc<Node<T>>>,
    },
}

/// Items with their indexes, in order.
pub(super) type Placed<'a, T> = Vec<(usize, &'a Stamped<T>)>;

impl<T> Default for Tree<T> {
    fn default() -> Self {
        Self(None)
    }
}

impl<T> FromIterator<T> for Tree<T> {
    fn from_iter<I: IntoIterator<Item = T>>(items: I) -> Self {
        fn gather<A, B>(items: impl Iterator<Item = A>, into: impl Fn(Vec<A>) -> B) -> Vec<Arc<B>> {
            let mut items = items.peekable();
            std::iter::from_fn(|| {
                items
                    .peek()
                    .is_some()
                    .then(|| into(items.by_ref().take(WIDTH_MAX).collect()))
            })
            .map(Arc::new)
            .collect()
        }

        let mut level = gather(items.into_iter().map(Stamped::new), Node::Leaf);
        while level.len() > 1 {
            level = gather(level.into_iter(), Node::branch);
        }
        Self(level.pop())
    }
}

impl<T> Tree<T> {
    pub(super) fn len(&self) -> usize {
        self.0.as_deref().map_or(0, Node::len)
    }

    pub(super) fn get(&self, index: usize) -> Option<&T> {
        let (leaf, index) = self
            .0
            .as_deref()
            .filter(|root| index < root.len())?
            .leaf_at(index);
        Some(&leaf[index].item)
    }

    pub(super) fn iter(&self) -> Iter<'_, T> {
        Iter {
            tree: self,
            front: [].iter(),
            back: [].iter(),
            unopened: 0..self.len(),
        }
    }

    /// The index of the first item for which `before` is false. All items for which it is true must
    /// come first.
    pub(super) fn partition_point(&self, before: impl Fn(&T) -> bool) -> usize {
        let mut next = self.0.as_deref();
        let mut passed = 0;
        while let Some(node) = next {
            match node {
                Node::Leaf(items) => {
                    return passed + items.partition_point(|stamped| before(&stamped.item));
                }
                Node::Branch { children, .. } => {
                    let child = children.partition_point(|child| before(child.last()));
                    passed += children[..child]
                        .iter()
                        .map(|child| child.len())
                        .sum::<usize>();
                    next = children.get(child).map(Arc::as_ref);
                }
            }
        }
        passed
    }

    pub(super) fn is_copy_of(&self, other: &Self) -> bool {
        self.0.as_ref().map(Arc::as_ptr) == other.0.as_ref().map(Arc::as_ptr)
    }

    /// For each of the two trees, the items in the leaves that the other tree does not share.
    pub(super) fn unshared<'a>(&'a self, other: &'a Self) -> [Placed<'a, T>; 2] {
        let mut sides =
            [self, other].map(|tree| Vec::from_iter(tree.0.as_deref().map(|root| (0, root))));
        loop {
            let [old, new] = sides.each_ref().map(|side| {
                side.iter()
                    .map(|(_, node)| std::ptr::from_ref(*node))
                    .collect::<FxHashSet<_>>()
            });
            for (side, shared) in sides.iter_mut().zip([new, old]) {
                side.retain(|(_, node)| !shared.contains(&std::ptr::from_ref(*node)));
            }

            // Expand the highest nodes first. A shared node has the same height in both trees, so
            // it is then recognised as shared before it is expanded.
            let heights = sides
                .each_ref()
                .map(|side| side.first().map_or(0, |(_, node)| node.height()));
            let highest = heights[0].max(heights[1]);
            if highest == 0 {
                return sides.map(|side| {
                    side.into_iter()
                        .flat_map(|(at, leaf)| (at..).zip(leaf.leaf_at(0).0))
                        .collect()
                });
            }

            for (side, _) in sides
                .iter_mut()
                .zip(heights)
                .filter(|(_, height)| *height == highest)
            {
                *side = side
                    .iter()
                    .flat_map(|(at, branch)| branch.children_from(*at))
                    .collect();
            }
        }
    }
}

impl<T: Clone> Tree<T> {
    pub(super) fn get_mut(&mut self, mut index: usize) -> Option<&mut Stamped<T>> {
        let mut node = Arc::make_mut(self.0.as_mut().filter(|root| index < root.len())?);
        loop {
            match node {
                Node::Leaf(items) => return items.get_mut(index),
                Node::Branch { children, .. } => {
                    let child = Node::child_at(children, &mut index);
                    node = Arc::make_mut(&mut children[child]);
                }
            }
        }
    }

    pub(super) fn iter_mut(&mut self) -> impl DoubleEndedIterator<Item = &mut T> {
        let mut level = Vec::from_iter(self.0.as_mut());
        let mut leaves = Vec::new();
        while !level.is_empty() {
            for node in std::mem::take(&mut level) {
                match Arc::make_mut(node) {
                    Node::Leaf(items) => leaves.push(items),
                    Node::Branch { children, .. } => level.extend(children),
                }
            }
        }
        leaves
            .into_iter()
            .flatten()
            .map(|stamped| &mut stamped.item)
    }

    pub(super) fn insert(&mut self, index: usize, item: T) {
        assert!(
            index <= self.len(),
            "the index {index} is beyond the length {}",
            self.len()
        );
        let root = self
            .0
            .get_or_insert_with(|| Arc::new(Node::Leaf(Vec::new())));
        if let Some(sibling) = Arc::make_mut(root).insert(index, Stamped::new(item)) {
            *root = Arc::new(Node::branch(vec![Arc::clone(root), sibling]));
        }
    }

    pub(super) fn remove(&mut self, index: usize) -> Option<T> {
        let item = Arc::make_mut(self.0.as_mut().filter(|root| index < root.len())?).remove(index);
        self.0.take_if(|root| root.len() == 0);
        while let Some(Node::Branch { children, .. }) = self.0.as_deref()
            && let [only] = &children[..]
        {
            self.0 = Some(Arc::clone(only));
        }
        Some(item)
    }

    pub(super) fn retain(&mut self, mut keep: impl FnMut(&T) -> bool) {
        let unwanted: Vec<_> = self
            .iter()
            .enumerate()
            .filter(|(_, item)| !keep(item))
            .map(|(at, _)| at)
            .collect();
        for index in unwanted.into_iter().rev() {
            self.remove(index);
        }
    }
}

impl<T> Node<T> {
    fn branch(children: Vec<Arc<Self>>) -> Self {
        Self::Branch {
            len: children.iter().map(|child| child.len()).sum(),
            children,
        }
    }

    fn len(&self) -> usize {
        match self {
            Self::Leaf(items) => items.len(),
            Self::Branch { len, .. } => *len,
        }
    }

    fn children(&self) -> &[Arc<Self>] {
        match self {
            Self::Leaf(_) => &[],
            Self::Branch { children, .. } => children,
        }
    }

    fn children_from(&self, at: usize) -> impl Iterator<Item = (usize, &Self)> {
        self.children().iter().scan(at, |at, child| {
            Some((std::mem::replace(at, *at + child.len()), &**child))
        })
    }

    fn height(&self) -> usize {
        self.children()
            .first()
            .map_or(0, |child| 1 + child.height())
    }

    fn last(&self) -> &T {
        match self {
            Self::Leaf(items) => &items[items.len() - 1].item,
            Self::Branch { children, .. } => children[children.len() - 1].last(),
        }
    }

    /// Which child holds `index`, or the last child if `index` is past the end. Makes `index`
    /// relative to that child.
    fn child_at(children: &[Arc<Self>], index: &mut usize) -> usize {
        let mut child = 0;
        while child + 1 < children.len() && *index >= children[child].len() {
            *index -= children[child].len();
            child += 1;
        }
        child
    }

    fn leaf_at(&self, mut index: usize) -> (&[Stamped<T>], usize) {
        match self {
            Self::Leaf(items) => (items, index),
            Self::Branch { children, .. } => {
                children[Self::child_at(children, &mut index)].leaf_at(index)
            }
        }
    }
}

impl<T: Clone> Node<T> {
    /// Returns the right half, if this node had to split.
    fn insert(&mut self, mut index: usize, item: Stamped<T>) -> Option<Arc<Self>> {
        match self {
            Self::Leaf(items) => {
                items.insert(index, item);
                (items.len() > WIDTH_MAX)
                    .then(|| Arc::new(Self::Leaf(items.split_off(WIDTH_MAX / 2))))
            }
            Self::Branch { len, children } => {
                *len += 1;
                let child = Self::child_at(children, &mut index);
                let sibling = Arc::make_mut(&mut children[child]).insert(index, item)?;
                children.insert(child + 1, sibling);
                let right = (children.len() > WIDTH_MAX)
                    .then(|| Self::branch(children.split_off(WIDTH_MAX / 2)))?;
                *len -= right.len();
                Some(Arc::new(right))
            }
        }
    }

    fn remove(&mut self, mut index: usize) -> T {
        match self {
            Self::Leaf(items) => items.remove(index).item,
            Self::Branch { len, children } => {
                *len -= 1;
                let child = Self::child_at(children, &mut index);
                let item = Arc::make_mut(&mut children[child]).remove(index);
                if children[child].len() == 0 {
                    children.remove(child);
                }
                item
            }
        }
    }
}

/// The items of a [`List`](crate::List), or the entries of a [`Map`](crate::Map), in order.
pub struct Iter<'a, T> {
    tree: &'a Tree<T>,
    front: slice::Iter<'a, Stamped<T>>,
    back: slice::Iter<'a, Stamped<T>>,
    /// The indexes of the items between the leaves of `front` and `back`.
    unopened: std::ops::Range<usize>,
}

impl<'a, T> Iterator for Iter<'a, T> {
    type Item = &'a T;

    fn next(&mut self) -> Option<&'a T> {
        if self.front.len() == 0 && !self.unopened.is_empty() {
            self.front = self
                .tree
                .0
                .as_deref()?
                .leaf_at(self.unopened.start)
                .0
                .iter();
            self.unopened.start += self.front.len();
        }
        self.front
            .next()
            .or_else(|| self.back.next())
            .map(|stamped| &stamped.item)
    }

    fn size_hint(&self) -> (usize, Option<usize>) {
        let len = self.front.len() + self.unopened.len() + self.back.len();
        (len, Some(len))
    }
}

impl<T> DoubleEndedIterator for Iter<'_, T> {
    fn next_back(&mut self) -> Option<Self::Item> {
        if self.back.len() == 0 && !self.unopened.is_empty() {
            self.back = self
                .tree
                .0
                .as_deref()?
                .leaf_at(self.unopened.end - 1)
                .0
                .iter();
            self.unopened.end -= self.back.len();
        }
        self.back
            .next_back()
            .or_else(|| self.front.next_back())
            .map(|stamped| &stamped.item)
    }
}

impl<T> ExactSizeIterator for Iter<'_, T> {}

impl<T> Clone for Iter<'_, T> {
    fn clone(&self) -> Self {
        Self {
            tree: self.tree,
            front: self.front.clone(),
            back: self.back.clone(),
            unopened: self.unopened.clone(),
        }
    }
}
