//! The parameters of SQL statements.

use cellmesh_proto::shard::Id;

/// One parameter. Nulls are typed, because PostgreSQL requires it.
#[derive(Clone)]
pub(crate) enum Cell {
    Integer(Option<i64>),
    Text(Option<String>),
    Bytes(Option<Vec<u8>>),
    /// One or more cells of one type. Only PostgreSQL has arrays.
    Array(Vec<Cell>),
}

impl Cell {
    /// About how many bytes it takes.
    pub(super) fn len(&self) -> usize {
        match self {
            Self::Integer(_) => size_of::<i64>(),
            Self::Text(text) => text.as_ref().map_or(0, String::len),
            Self::Bytes(bytes) => bytes.as_ref().map_or(0, Vec::len),
            Self::Array(cells) => cells.iter().map(Self::len).sum(),
        }
    }
}

macro_rules! cells {
    ($($type:ty: |$value:ident| $cell:expr;)*) => {$(
        impl From<$type> for Cell {
            fn from($value: $type) -> Self {
                $cell
            }
        }
    )*};
}

cells! {
    i64: |number| Self::Integer(Some(number));
    Option<i64>: |number| Self::Integer(number);
    u64: |number| Some(number).into();
    Option<u64>: |number| Self::Integer(number.map(u64::cast_signed));
    &str: |text| Some(text).into();
    Option<&str>: |text| Self::Text(text.map(clean));
    &[u8]: |bytes| Self::Bytes(Some(bytes.to_vec()));
    Id: |id| Some(id).into();
    Option<Id>: |id| Self::Bytes(id.map(|id| id.to_bytes().to_vec()));
}

/// Builds an array of `Cell`s from values.
macro_rules! row {
    ($($value:expr),* $(,)?) => { [$($crate::sql::Cell::from($value)),*] };
}
pub(crate) use row;

/// Replaces NUL characters. PostgreSQL rejects them in text, so a save with one would fail for
/// ever.
pub(crate) fn clean(text: &str) -> String {
    text.replace('\0', "\u{fffd}")
}

/// Reads a column that holds an id.
pub(crate) fn id_of(bytes: Vec<u8>) -> Id {
    bytes.try_into().map(Id::from_bytes).unwrap_or_default()
}
