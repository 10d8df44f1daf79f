//! Transactions and their statements, each with a client-side deadline.

use std::{io, sync::Arc, time::Duration};

use futures_util::{TryStreamExt, stream::BoxStream};
use sqlx::{AssertSqlSafe, Error, FromRow, Result, SqlSafeStr, SqlStr, any::AnyRow};
use tokio::{sync::OwnedSemaphorePermit, time};
use tokio_util::sync::CancellationToken;

use super::{
    Cell,
    connection::{Connection, STATEMENT_TIMEOUT},
    pool::{Pool, timed_out},
};

/// Longer than the server's own deadline, whose error is more informative.
const ANSWER_TIMEOUT: Duration = STATEMENT_TIMEOUT.saturating_add(Duration::from_secs(5));
/// The most rows in one bulk statement.
const ROWS_MAX: usize = 64;

/// A tuple that a row can be decoded into.
pub(crate) trait Columns: for<'r> FromRow<'r, AnyRow> + Send {}

impl<T: for<'r> FromRow<'r, AnyRow> + Send> Columns for T {}

/// An open transaction. Dropping it without a commit rolls it back by closing its connection.
pub(crate) struct Transaction {
    pool: Arc<Pool>,
    connection: Connection,
    server_lost: CancellationToken,
    _permit: OwnedSemaphorePermit,
}

impl Transaction {
    pub(super) fn new(
        pool: Arc<Pool>,
        connection: Connection,
        server_lost: CancellationToken,
        permit: OwnedSemaphorePermit,
    ) -> Self {
        Self {
            pool,
            connection,
            server_lost,
            _permit: permit,
        }
    }

    /// SQLite has one connection, so its transactions run in turn and need no locks.
    pub(crate) fn is_sqlite(&self) -> bool {
        self.pool.address.is_sqlite()
    }

    /// Runs a statement with these cells for `$1` and so on, and returns how many rows it has
    /// changed.
    pub(crate) async fn execute(
        &mut self,
        statement: impl SqlSafeStr,
        cells: impl Into<Vec<Cell>>,
    ) -> Result<u64> {
        in_time(
            &self.server_lost,
            self.connection
                .execute(statement.into_sql_str(), cells.into()),
        )
        .await
    }

    /// The rows of a statement, one at a time.
    pub(crate) fn rows(
        &mut self,
        statement: impl SqlSafeStr,
        cells: impl Into<Vec<Cell>>,
    ) -> Rows<'_> {
        Rows {
            stream: self.connection.rows(statement.into_sql_str(), cells.into()),
            server_lost: &self.server_lost,
        }
    }

    pub(crate) async fn fetch<T: Columns>(
        &mut self,
        statement: impl SqlSafeStr,
        cells: impl Into<Vec<Cell>>,
    ) -> Result<Vec<T>> {
        let rows = self.connection.rows(statement.into_sql_str(), cells.into());
        let rows: Vec<AnyRow> = in_time(&self.server_lost, rows.try_collect()).await?;
        rows.iter().map(T::from_row).collect()
    }

    pub(crate) async fn fetch_optional<T: Columns>(
        &mut self,
        statement: impl SqlSafeStr,
        cells: impl Into<Vec<Cell>>,
    ) -> Result<Option<T>> {
        Ok(self.fetch(statement, cells).await?.into_iter().next())
    }

    pub(crate) async fn fetch_one<T: Columns>(
        &mut self,
        statement: impl SqlSafeStr,
        cells: impl Into<Vec<Cell>>,
    ) -> Result<T> {
        self.fetch_optional(statement, cells)
            .await?
            .ok_or(Error::RowNotFound)
    }

    /// As [`execute`](Self::execute), for a statement that has `{rows}` in the place of a `VALUES`
    /// list.
    pub(crate) async fn execute_bulk<const N: usize>(
        &mut self,
        statement: &'static str,
        rows: Vec<[Cell; N]>,
    ) -> Result<u64> {
        let mut changed = 0;
        for (statement, cells) in batches(statement, rows) {
            changed += self.execute(statement, cells).await?;
        }
        Ok(changed)
    }

    /// As [`fetch`](Self::fetch), for a statement that has `{rows}` in the place of a `VALUES`
    /// list.
    pub(crate) async fn fetch_bulk<T: Columns, const N: usize>(
        &mut self,
        statement: &'static str,
        rows: Vec<[Cell; N]>,
    ) -> Result<Vec<T>> {
        let mut returned = Vec::new();
        for (statement, cells) in batches(statement, rows) {
            returned.extend(self.fetch::<T>(statement, cells).await?);
        }
        Ok(returned)
    }

    pub(crate) async fn commit(mut self) -> Result<()> {
        in_time(
            &self.server_lost,
            self.connection.run_script("COMMIT".into_sql_str()),
        )
        .await?;
        self.pool.give_back(self.connection);
        Ok(())
    }
}

/// The rows of one statement.
pub(crate) struct Rows<'a> {
    stream: BoxStream<'a, Result<AnyRow>>,
    server_lost: &'a CancellationToken,
}

impl Rows<'_> {
    pub(crate) async fn next<T: Columns>(&mut self) -> Result<Option<T>> {
        self.next_untyped()
            .await?
            .as_ref()
            .map(T::from_row)
            .transpose()
    }

    pub(crate) async fn next_untyped(&mut self) -> Result<Option<AnyRow>> {
        in_time(self.server_lost, self.stream.try_next()).await
    }
}

async fn in_time<T>(
    server_lost: &CancellationToken,
    request: impl Future<Output = Result<T>>,
) -> Result<T> {
    match server_lost
        .run_until_cancelled(time::timeout(ANSWER_TIMEOUT, request))
        .await
    {
        Some(Ok(answer)) => answer,
        Some(Err(_)) => Err(timed_out(ANSWER_TIMEOUT)),
        None => {
            Err(io::Error::new(io::ErrorKind::TimedOut, "the server has stopped answering").into())
        }
    }
}

/// Splits rows into statements whose sizes are powers of two, so that few distinct statements need
/// preparing.
fn batches<const N: usize>(
    statement: &'static str,
    rows: Vec<[Cell; N]>,
) -> Vec<(SqlStr, Vec<Cell>)> {
    let places = |row: usize| {
        format!(
            "({})",
            Vec::from_iter((1..=N).map(|at| format!("${}", row * N + at))).join(", ")
        )
    };
    let mut rows = rows.into_iter();
    let mut batches = Vec::new();
    while let Some(power) = rows.len().min(ROWS_MAX).checked_ilog2() {
        let size = 1 << power;
        let statement =
            statement.replace("{rows}", &Vec::from_iter((0..size).map(places)).join(", "));
        batches.push((
            AssertSqlSafe(statement).into_sql_str(),
            rows.by_ref().take(size).flatten().collect(),
        ));
    }
    batches
}
