//! Statements that take many rows at once.

use cellmesh_proto::shard::Id;
use sqlx::{AnyConnection, AssertSqlSafe, Result, any::AnyRow};

/// Rows in one statement, at most.
const ROWS_MAX: usize = 64;

#[derive(Clone)]
pub(crate) enum Cell {
    Integer(i64),
    Text(String),
    Bytes(Option<Vec<u8>>),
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
    i64: |number| Self::Integer(number);
    u64: |number| Self::Integer(number.cast_signed());
    &str: |text| Self::Text(clean(text));
    &[u8]: |bytes| Self::Bytes(Some(bytes.to_vec()));
    Id: |id| Some(id).into();
    Option<Id>: |id| Self::Bytes(id.map(|id| id.to_bytes().to_vec()));
}

/// An array of cells.
macro_rules! row {
    ($($value:expr),* $(,)?) => { [$($crate::bulk::Cell::from($value)),*] };
}
pub(crate) use row;

/// PostgreSQL takes no zero in a text, and a save that had one would fail for ever.
pub(crate) fn clean(text: &str) -> String {
    text.replace('\0', "\u{fffd}")
}

/// Runs a statement that has `{rows}` in the place of a `VALUES` list, in batches, and gathers what it returns.
pub(crate) async fn run<const N: usize>(
    connection: &mut AnyConnection,
    statement: &'static str,
    rows: Vec<[Cell; N]>,
) -> Result<Vec<AnyRow>> {
    let (mut rows, mut returned) = (rows.into_iter(), Vec::new());
    // The sizes are powers of two, so that few different statements need preparing.
    while let Some(size) = rows.len().min(ROWS_MAX).checked_ilog2().map(|power| 1 << power) {
        let places =
            |row: usize| format!("({})", Vec::from_iter((1..=N).map(|at| format!("${}", row * N + at))).join(", "));
        let statement = statement.replace("{rows}", &Vec::from_iter((0..size).map(places)).join(", "));
        let query = bind(sqlx::query(AssertSqlSafe(statement)), rows.by_ref().take(size).flatten());
        returned.extend(query.fetch_all(&mut *connection).await?);
    }
    Ok(returned)
}

/// Runs a statement once, with these for `$1` and so on.
pub(crate) async fn one<const N: usize>(
    connection: &mut AnyConnection,
    statement: &'static str,
    cells: [Cell; N],
) -> Result<Vec<AnyRow>> {
    bind(sqlx::query(statement), cells).fetch_all(connection).await
}

type Query<'q> = sqlx::query::Query<'q, sqlx::Any, sqlx::any::AnyArguments>;

fn bind(query: Query<'_>, cells: impl IntoIterator<Item = Cell>) -> Query<'_> {
    cells.into_iter().fold(query, |query, cell| match cell {
        Cell::Integer(number) => query.bind(number),
        Cell::Text(text) => query.bind(text),
        Cell::Bytes(bytes) => query.bind(bytes),
    })
}

/// Reads rows as tuples.
pub(crate) fn read<T: for<'r> sqlx::FromRow<'r, AnyRow>>(rows: Vec<AnyRow>) -> Result<Vec<T>> {
    rows.iter().map(T::from_row).collect()
}
