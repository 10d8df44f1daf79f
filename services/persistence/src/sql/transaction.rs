//! Transactions and their statements, each with a client-side deadline.

use std::{io, sync::Arc, time::Duration};

use futures_util::{TryStreamExt, stream::BoxStream};
use sqlx::{Error, FromRow, Result, SqlSafeStr, SqlStr, any::AnyRow};
use tokio::{sync::OwnedSemaphorePermit, time};
use tokio_util::sync::CancellationToken;

use super::{
    Cell, bulk,
    connection::{Connection, STATEMENT_TIMEOUT},
    pool::{Pool, timed_out},
    spans::StatementSpans,
};

/// Longer than the server's own deadline, whose error is more informative.
const ANSWER_TIMEOUT: Duration = STATEMENT_TIMEOUT.saturating_add(Duration::from_secs(5));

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
        let statement = statement.into_sql_str();
        let spans = StatementSpans::start(statement.as_str(), self.is_sqlite());
        let changed = self.connection.execute(statement, cells.into());
        spans.end(in_time(&self.server_lost, changed).await)
    }

    /// The rows of a statement, one at a time.
    pub(crate) fn rows(
        &mut self,
        statement: impl SqlSafeStr,
        cells: impl Into<Vec<Cell>>,
    ) -> Rows<'_> {
        let statement = statement.into_sql_str();
        Rows {
            _spans: StatementSpans::start(statement.as_str(), self.is_sqlite()),
            stream: self.connection.rows(statement, cells.into()),
            server_lost: &self.server_lost,
        }
    }

    pub(crate) async fn fetch<T: Columns>(
        &mut self,
        statement: impl SqlSafeStr,
        cells: impl Into<Vec<Cell>>,
    ) -> Result<Vec<T>> {
        let statement = statement.into_sql_str();
        let spans = StatementSpans::start(statement.as_str(), self.is_sqlite());
        let rows = self.connection.rows(statement, cells.into());
        let rows: Vec<AnyRow> = spans.end(in_time(&self.server_lost, rows.try_collect()).await)?;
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
        for (statement, cells) in self.statements_for(statement, rows) {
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
        for (statement, cells) in self.statements_for(statement, rows) {
            returned.extend(self.fetch::<T>(statement, cells).await?);
        }
        Ok(returned)
    }

    fn statements_for<const N: usize>(
        &self,
        statement: &'static str,
        rows: Vec<[Cell; N]>,
    ) -> Vec<(SqlStr, Vec<Cell>)> {
        if self.is_sqlite() {
            bulk::for_sqlite(statement, rows)
        } else {
            bulk::for_postgres(statement, rows)
        }
    }

    pub(crate) async fn commit(mut self) -> Result<()> {
        let spans = StatementSpans::start("COMMIT", self.is_sqlite());
        let committed = self.connection.run_script("COMMIT".into_sql_str());
        spans.end(in_time(&self.server_lost, committed).await)?;
        self.pool.give_back(self.connection);
        Ok(())
    }

    /// Ends a transaction that has only read. Its rows hold whatever comes of that, so the caller
    /// need not wait for the round trip.
    pub(crate) fn end_reading(self) {
        tokio::spawn(self.commit());
    }
}

/// The rows of one statement.
pub(crate) struct Rows<'a> {
    stream: BoxStream<'a, Result<AnyRow>>,
    server_lost: &'a CancellationToken,
    _spans: StatementSpans,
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
