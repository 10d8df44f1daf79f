//! Keeps the fields that another version of the game stored and this version does not know.
//!
//! Decoding drops such fields. They are found by comparing the stored bytes with the same value
//! encoded again, and are merged back in when the value is saved, so that an older version does not
//! erase a newer version's data.

use std::collections::BTreeMap;

use bytes::Bytes;

use super::{Reader, Writer};

/// The unknown members of one value, at any depth.
#[derive(Debug, Default)]
pub(crate) struct Unknown {
    /// The name and the value of each unknown member at this level, both encoded.
    members: Vec<[Vec<u8>; 2]>,
    /// Unknown members deeper down, by the map key that leads to them. A list's items have no key,
    /// so an item goes by its known content and the number of equal items before it.
    within: BTreeMap<(Vec<u8>, usize), Self>,
}

/// An encoded map key or list item, and the number of equal ones before it.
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
    /// The members that `stored` has and `known` lacks. `known` is `stored`, decoded and encoded
    /// again.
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

    /// Whether any unknown member is nested inside the member `name`.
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

    /// Merges the unknown members back into an encoded value. A member whose parent is gone is
    /// dropped.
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
