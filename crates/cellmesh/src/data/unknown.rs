//! What another version of the game has stored and this one does not know. It is written back with the rest.

use std::collections::BTreeMap;

use bytes::Bytes;

use super::{Reader, Writer};

/// The unknown members of one value, at any depth.
#[derive(Debug, Default)]
pub(crate) struct Unknown {
    /// Each with its name, both encoded.
    members: Vec<[Vec<u8>; 2]>,
    /// By a map's key. A list's items have no key, so they go by their known content and how many before have the same.
    within: BTreeMap<(Vec<u8>, usize), Self>,
}

/// With how many before it are the same.
type Key<'a> = (&'a [u8], usize);

/// A map's keys and values, or a list's items, each of which is its own key.
struct Collection<'a> {
    is_map: bool,
    items: Vec<(Key<'a>, &'a [u8])>,
}

impl<'a> Collection<'a> {
    fn of(bytes: &'a [u8]) -> Option<Self> {
        let is_map = Reader::new(bytes).map().is_ok();
        let mut reader = Reader::new(bytes);
        let mut counts = BTreeMap::new();
        let len = if is_map { reader.map() } else { reader.array() }.ok()?;
        let items = (0..len).map(|_| {
            let key = reader.raw().ok()?;
            let earlier = *counts
                .entry(key)
                .and_modify(|count| *count += 1)
                .or_insert(0);
            Some((
                (key, earlier),
                if is_map { reader.raw().ok()? } else { key },
            ))
        });
        Some(Self {
            is_map,
            items: items.collect::<Option<_>>()?,
        })
    }
}

impl Unknown {
    /// What is in a stored value, and missing once that has been read and written again.
    pub(crate) fn between(stored: &[u8], known: &[u8]) -> Self {
        let mut unknown = Self::default();
        let both = (stored != known)
            .then(|| Collection::of(stored).zip(Collection::of(known)))
            .flatten();
        let Some((stored, known)) = both.filter(|(stored, known)| stored.is_map == known.is_map)
        else {
            return unknown;
        };
        let by_key = BTreeMap::from_iter(known.items.iter().copied());
        for (index, (key, value)) in stored.items.into_iter().enumerate() {
            let same = if known.is_map {
                by_key.get(&key).map(|it| (key, *it))
            } else {
                known.items.get(index).copied()
            };
            match same.map(|((key, earlier), known)| ((key, earlier), Self::between(value, known)))
            {
                Some(((key, earlier), within)) if !within.is_empty() => {
                    unknown.within.insert((key.to_vec(), earlier), within);
                }
                None if known.is_map && Reader::new(key.0).str().is_ok() => {
                    unknown.members.push([key.0.to_vec(), value.to_vec()]);
                }
                _ => {}
            }
        }
        unknown
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.members.is_empty() && self.within.is_empty()
    }

    /// Whether any of it is inside this member.
    pub(crate) fn is_within(&self, name: &str) -> bool {
        self.within
            .keys()
            .any(|(key, _)| Reader::new(key).str().is_ok_and(|key| key == name))
    }

    /// The name of one unknown member.
    pub(crate) fn example(&self) -> Option<&str> {
        let own = self
            .members
            .first()
            .and_then(|[name, _]| Reader::new(name).str().ok());
        own.or_else(|| self.within.values().find_map(Self::example))
    }

    /// Puts it back into an encoded value, wherever its place is still there.
    pub(crate) fn added_to(&self, known: Bytes) -> Bytes {
        if self.is_empty() {
            return known;
        }
        let mut writer = Writer::default();
        self.write(&known, &mut writer);
        writer.finish()
    }

    fn write(&self, known: &[u8], writer: &mut Writer) {
        let Some(Collection { is_map, items }) = Collection::of(known) else {
            writer.raw(known);
            return;
        };
        let members = if is_map { &self.members[..] } else { &[] };
        if is_map {
            writer.map(items.len() + members.len())
        } else {
            writer.array(items.len())
        }
        for ((key, earlier), value) in items {
            writer.raw(if is_map { key } else { &[] });
            match self.within.get(&(key.to_vec(), earlier)) {
                Some(within) => within.write(value, writer),
                None => writer.raw(value),
            }
        }
        for encoded in members.iter().flatten() {
            writer.raw(encoded);
        }
    }
}
