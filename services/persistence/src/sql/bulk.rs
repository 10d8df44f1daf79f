//! Statements for many rows, which have `VALUES {rows}` in the place of those.

use sqlx::{AssertSqlSafe, SqlSafeStr, SqlStr};

use super::Cell;

const PLACE: &str = "VALUES {rows}";
/// The limits of one statement. A single larger row goes alone.
const SQLITE_ROWS_MAX: usize = 64;
const POSTGRES_ROWS_MAX: usize = 4096;
const POSTGRES_BYTES_MAX: usize = 4 << 20;

/// Lists the rows, in statements whose sizes are powers of two, so that few need preparing.
pub(super) fn for_sqlite<const N: usize>(
    statement: &'static str,
    rows: Vec<[Cell; N]>,
) -> Vec<(SqlStr, Vec<Cell>)> {
    let mut rows = rows.into_iter();
    let mut statements = Vec::new();
    while let Some(power) = rows.len().min(SQLITE_ROWS_MAX).checked_ilog2() {
        let size = 1 << power;
        let lists = (0..size).map(|row| format!("({})", numbered("$", row * N + 1, N)));
        let values = format!("VALUES {}", Vec::from_iter(lists).join(", "));
        let cells = rows.by_ref().take(size).flatten().collect();
        statements.push((safe(statement.replace(PLACE, &values)), cells));
    }
    statements
}

/// Passes an array for each column, so that one prepared statement takes any number of rows.
pub(super) fn for_postgres<const N: usize>(
    statement: &'static str,
    rows: Vec<[Cell; N]>,
) -> Vec<(SqlStr, Vec<Cell>)> {
    let mut rows = rows.into_iter().peekable();
    let mut statements = Vec::new();
    while rows.peek().is_some() {
        let mut columns: [Vec<Cell>; N] = std::array::from_fn(|_| Vec::new());
        let mut bytes = 0;
        while bytes < POSTGRES_BYTES_MAX
            && columns[0].len() < POSTGRES_ROWS_MAX
            && let Some(row) = rows.next()
        {
            for (column, cell) in columns.iter_mut().zip(row) {
                bytes += cell.len();
                column.push(cell);
            }
        }

        // The columns get the names that they have in a `VALUES` list.
        let select = format!(
            "SELECT * FROM unnest({}) AS given ({})",
            numbered("$", 1, N),
            numbered("column", 1, N)
        );
        let arrays = columns.into_iter().map(Cell::Array).collect();
        statements.push((safe(statement.replace(PLACE, &select)), arrays));
    }
    statements
}

/// Such as `$4, $5, $6`.
fn numbered(prefix: &str, first: usize, count: usize) -> String {
    let items = (first..first + count).map(|number| format!("{prefix}{number}"));
    Vec::from_iter(items).join(", ")
}

/// The text is made of constants and numbers.
fn safe(statement: String) -> SqlStr {
    AssertSqlSafe(statement).into_sql_str()
}
