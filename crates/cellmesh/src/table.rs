//! Designers' tables.

use std::{
    any::{Any, TypeId},
    borrow::Borrow,
    collections::BTreeMap,
    fmt,
    ops::Index,
    slice,
    sync::Arc,
};

use sha2::{Digest, Sha256};

use crate::{
    Data,
    data::{self, DataError, Decoded, Reader, Unknown},
};

/// A row of a table. `cellmesh tables gen` writes these types.
pub trait Row: Data {
    /// The table's name.
    const TABLE: &'static str;
    /// The type of its key column, or `()` if it has none or several.
    type Key: Ord + Clone + Send + Sync;

    /// The value of the row's key column.
    fn key(&self) -> &Self::Key;
}

/// The rows of one table, from [`Ctx::table`](crate::Ctx::table).
///
/// A table can be replaced between two ticks. So keep keys in components, and look rows up when
/// they are needed.
pub struct Table<R: Row> {
    rows: Vec<R>,
    places: BTreeMap<R::Key, usize>,
}

impl<R: Row> Table<R> {
    /// The row with this key. `table[key]` is the same, and panics if there is none.
    pub fn get<Q: Ord + ?Sized>(&self, key: &Q) -> Option<&R>
    where
        R::Key: Borrow<Q>,
    {
        self.places.get(key).map(|place| &self.rows[*place])
    }

    /// All rows, in the order of their file.
    pub fn rows(&self) -> &[R] {
        &self.rows
    }

    fn read(mut reader: Reader<'_>) -> Decoded<Arc<dyn Any + Send + Sync>> {
        let mut table = Self {
            rows: Vec::new(),
            places: BTreeMap::new(),
        };
        for number in 1..=reader.array()? {
            let given = reader.raw()?;
            let row: R = data::decode(given)
                .map_err(|error| DataError::new(format!("in entry {number}, {error}")))?;
            if let Some(column) = Unknown::between(&data::encode(&row), given).example() {
                return Err(DataError::new(format!("the column `{column}` is missing")));
            }
            let earlier = table.places.insert(row.key().clone(), table.rows.len());
            if let Some(earlier) = earlier
                && size_of::<R::Key>() > 0
            {
                return Err(DataError::new(format!(
                    "entries {} and {number} have the same key",
                    earlier + 1
                )));
            }
            table.rows.push(row);
        }
        Ok(Arc::new(table))
    }
}

impl<R: Row<Key: Borrow<Q>>, Q: Ord + fmt::Debug + ?Sized> Index<&Q> for Table<R> {
    type Output = R;

    #[track_caller]
    fn index(&self, key: &Q) -> &R {
        let Some(row) = self.get(key) else {
            panic!("the table `{}` has no row {key:?}", R::TABLE)
        };
        row
    }
}

impl<'a, R: Row> IntoIterator for &'a Table<R> {
    type Item = &'a R;
    type IntoIter = slice::Iter<'a, R>;

    fn into_iter(self) -> Self::IntoIter {
        self.rows.iter()
    }
}

impl<R: Row + fmt::Debug> fmt::Debug for Table<R> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_list().entries(self).finish()
    }
}

type Read = fn(Reader<'_>) -> Decoded<Arc<dyn Any + Send + Sync>>;

/// A game's tables, with the rows that are built into the game. `cellmesh tables gen` writes the
/// function that makes this.
#[derive(Debug, Default)]
#[must_use]
pub struct Tables {
    pub(crate) built_in: &'static [u8],
    readers: Vec<(&'static str, TypeId, Read)>,
}

impl Tables {
    /// `rows` is a MessagePack map from each table's name to the list of its rows.
    #[doc(hidden)]
    pub fn new(rows: &'static [u8]) -> Self {
        Self {
            built_in: rows,
            readers: Vec::new(),
        }
    }

    /// Adds a table.
    #[doc(hidden)]
    pub fn add<R: Row>(&mut self) {
        self.readers
            .push((R::TABLE, TypeId::of::<R>(), Table::<R>::read));
    }

    /// Decodes the game's tables from `rows`. Tables and columns that the game lacks are ignored,
    /// because they may be meant for its next version.
    pub(crate) fn read(&self, rows: &[u8]) -> Result<Arc<Contents>, String> {
        let mut contents = Contents::default();
        for (name, type_id, read) in &self.readers {
            let table = Reader::new(rows)
                .member(name)
                .and_then(|found| found.map(read).transpose());
            let table = table
                .map_err(|error| format!("the table `{name}` does not fit the game: {error}"))?;
            contents.tables.push((
                *type_id,
                table.ok_or_else(|| format!("the table `{name}` is missing"))?,
            ));
        }

        if !contents.tables.is_empty() {
            contents.digest = Sha256::digest(rows)[..8]
                .iter()
                .fold(0, |digest, byte| digest << 8 | u64::from(*byte));
        }
        Ok(Arc::new(contents))
    }
}

/// The tables that a shard runs with.
#[derive(Debug, Default)]
pub(crate) struct Contents {
    tables: Vec<(TypeId, Arc<dyn Any + Send + Sync>)>,
    /// A digest of the encoded rows, or zero if the game has no tables.
    pub(crate) digest: u64,
}

/// The rows that a world runs with now, for code that has no [`Ctx`](crate::Ctx).
#[derive(Debug)]
pub struct LiveTables<'a>(pub(crate) &'a Contents);

impl LiveTables<'_> {
    /// As [`Ctx::table`](crate::Ctx::table).
    pub fn table<R: Row>(&self) -> &Table<R> {
        self.0.table()
    }
}

impl Contents {
    pub(crate) fn table<R: Row>(&self) -> &Table<R> {
        let found = self
            .tables
            .iter()
            .find(|(type_id, _)| *type_id == TypeId::of::<R>());
        let table = found.and_then(|(_, table)| table.downcast_ref());
        table.unwrap_or_else(|| {
            panic!(
                "the game has no table `{}`: add it with `Game::tables`",
                R::TABLE
            )
        })
    }
}
