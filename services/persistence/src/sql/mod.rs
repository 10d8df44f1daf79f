//! Access to the database. Other modules use the same statements for PostgreSQL and SQLite.
//!
//! Every statement runs in a transaction. The transaction sets deadlines at the server, checks that
//! the server is the primary, and keeps the statement on one server process behind a pooler.

mod bulk;
mod cell;
mod connection;
mod grouping;
mod migrations;
mod pool;
mod spans;
mod transaction;
mod workloads;

use std::{io, path::Path, sync::Arc, time::Duration};

use bytes::Bytes;
use reqwest::Url;
use sqlx::{ConnectOptions, Result, SqlSafeStr, sqlite::SqliteConnectOptions};
use tokio::time;

pub(crate) use self::{
    cell::{Cell, clean, id_of, row},
    grouping::Grouper,
    pool::Mode,
    transaction::{Columns, Transaction},
    workloads::{CONNECTIONS, Workload, Workloads},
};
use self::{connection::Address, pool::Pool};

/// Generous, because building an index on a large table is slow.
const MIGRATION_TIMEOUT: Duration = Duration::from_secs(900);

/// PostgreSQL's error codes.
const UNDEFINED_TABLE: &str = "42P01";
const LOCK_TIMED_OUT: &str = "55P03";
const STATEMENT_TIMED_OUT: &str = "57014";
const TRANSACTION_TIMED_OUT: &str = "25P03";

#[derive(Clone)]
pub(crate) struct Database {
    pool: Arc<Pool>,
    pub(crate) world_id: u64,
    pub(crate) key: Bytes,
    pub(crate) base_shards: u32,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Purpose {
    /// To run a world, which is made if there is none.
    Serve {
        base_shards: u32,
        connections: usize,
        accepted_migration: usize,
    },
    Export,
    Import,
}

#[derive(Debug, thiserror::Error)]
pub(crate) enum OpenError {
    /// The database is unreachable, so a retry may succeed.
    #[error("{0}")]
    Away(String),
    #[error("{0}")]
    Unusable(String),
}

/// The URL of a SQLite file, which is made if it is missing.
pub fn sqlite_url(file: &Path) -> io::Result<String> {
    let options = SqliteConnectOptions::new()
        .filename(std::path::absolute(file)?)
        .create_if_missing(true);
    Ok(options.to_url_lossy().to_string())
}

impl Database {
    pub(crate) async fn open(url: &str, purpose: Purpose) -> Result<Self, OpenError> {
        let is_known = |url: &Url| ["postgres", "postgresql", "sqlite"].contains(&url.scheme());
        let url = url.parse().ok().filter(is_known).ok_or_else(|| {
            OpenError::Unusable(
                "the database's URL must be postgres://USER@HOST:PORT/NAME or sqlite://FILE"
                    .to_owned(),
            )
        })?;
        let opening = Opening { url, purpose };
        let address = Address::parse(&opening.url).map_err(|error| opening.failed(error))?;

        let connections = match purpose {
            Purpose::Serve { connections, .. } if !address.is_sqlite() => connections,
            _ => 1,
        };
        let pool = Arc::new(Pool::new(address, connections));
        let mut database = Self {
            pool,
            world_id: 0,
            key: Bytes::new(),
            base_shards: 0,
        };

        match purpose {
            Purpose::Export => opening.check_exportable(&database).await?,
            Purpose::Import => opening.migrate(&database, 0).await?,
            Purpose::Serve {
                accepted_migration, ..
            } => opening.migrate(&database, accepted_migration).await?,
        }

        database
            .read_world(purpose)
            .await
            .map_err(|error| opening.failed(error))?;
        if let Purpose::Serve {
            base_shards: wanted,
            ..
        } = purpose
            && wanted != database.base_shards
        {
            let made = database.base_shards;
            return Err(opening.unusable(format!(
                "was made with {made} base shards, and cannot change to {wanted}"
            )));
        }
        Ok(database)
    }

    async fn read_world(&mut self, purpose: Purpose) -> Result<()> {
        let mut transaction = self
            .begin_as(if purpose == Purpose::Export {
                Mode::Export
            } else {
                Mode::Ordinary
            })
            .await?;
        if let Purpose::Serve { base_shards, .. } = purpose {
            let insert = "INSERT INTO world (singleton, id, base_shards) VALUES (1, $1, $2) ON CONFLICT DO NOTHING";
            transaction
                .execute(
                    insert,
                    row![cellmesh_mesh::random_id(), i64::from(base_shards)],
                )
                .await?;
            let key = cellmesh_mesh::random_bytes::<32>();
            transaction
                .execute(
                    "UPDATE world SET key = $1 WHERE key IS NULL",
                    row![&key[..]],
                )
                .await?;
        }

        let world = transaction
            .fetch_optional("SELECT id, base_shards, key FROM world", [])
            .await?;
        let (id, base_shards, key): (i64, i64, Option<Vec<u8>>) = world.unwrap_or_default();
        self.world_id = id.cast_unsigned();
        self.base_shards = base_shards as u32;
        self.key = key.unwrap_or_default().into();
        transaction.commit().await
    }

    pub(crate) async fn begin(&self) -> Result<Transaction> {
        self.begin_as(Mode::Ordinary).await
    }

    pub(crate) async fn begin_as(&self, mode: Mode) -> Result<Transaction> {
        self.pool.begin(mode).await
    }

    /// [`Transaction::execute`], in a transaction of its own.
    pub(crate) async fn execute(
        &self,
        statement: impl SqlSafeStr,
        cells: impl Into<Vec<Cell>>,
    ) -> Result<u64> {
        let mut transaction = self.begin().await?;
        let changed = transaction.execute(statement, cells).await?;
        transaction.commit().await?;
        Ok(changed)
    }

    /// [`Transaction::fetch`], in a transaction of its own.
    pub(crate) async fn fetch<T: Columns>(
        &self,
        statement: impl SqlSafeStr,
        cells: impl Into<Vec<Cell>>,
    ) -> Result<Vec<T>> {
        let mut transaction = self.begin().await?;
        let rows = transaction.fetch(statement, cells).await?;
        transaction.commit().await?;
        Ok(rows)
    }

    pub(crate) async fn fetch_optional<T: Columns>(
        &self,
        statement: impl SqlSafeStr,
        cells: impl Into<Vec<Cell>>,
    ) -> Result<Option<T>> {
        Ok(self.fetch(statement, cells).await?.into_iter().next())
    }

    pub(crate) fn is_sqlite(&self) -> bool {
        self.pool.address.is_sqlite()
    }

    pub(crate) async fn close(&self) {
        self.pool.close().await;
    }
}

/// The steps of opening a database. Keeps the URL, so that errors can name the database.
struct Opening {
    url: Url,
    purpose: Purpose,
}

impl Opening {
    async fn migrate(&self, database: &Database, accepted: usize) -> Result<(), OpenError> {
        // An empty transaction fails quickly if the server is down or is not the primary.
        let probe = async { database.begin().await?.commit().await };
        probe.await.map_err(|error| self.failed(error))?;
        let migrating = migrations::run(&database.pool.address, &migrations::STEPS, accepted);
        match time::timeout(MIGRATION_TIMEOUT, migrating).await {
            Ok(Ok(())) => Ok(()),
            Ok(Err(migrations::Error::Sql(error))) => Err(self.failed(error)),
            Ok(Err(error)) => Err(self.unusable(error)),
            Err(_) => Err(self.failed(pool::timed_out(MIGRATION_TIMEOUT))),
        }
    }

    /// Checks the schema without migrating. An export only reads, so that a backup needs no write
    /// access and never migrates a world while its services run.
    async fn check_exportable(&self, database: &Database) -> Result<(), OpenError> {
        if self
            .read_if_there::<(i64,)>(database, "SELECT id FROM world")
            .await?
            .is_empty()
        {
            return Err(self.unusable("holds no world"));
        }
        let applied = self
            .read_if_there(database, migrations::SELECT_LATER)
            .await?;
        migrations::check_known(&applied, &migrations::STEPS).map_err(|error| self.unusable(error))
    }

    /// Runs a query, treating a missing table as empty.
    async fn read_if_there<T: Columns>(
        &self,
        database: &Database,
        select: &'static str,
    ) -> Result<Vec<T>, OpenError> {
        let mut transaction = database
            .begin_as(Mode::Export)
            .await
            .map_err(|error| self.failed(error))?;
        match transaction.fetch(select, []).await {
            Err(error) if is_no_table(&error) => Ok(Vec::new()),
            rows => rows.map_err(|error| self.failed(error)),
        }
    }

    /// Names the database for an error message. The full URL may hold a password.
    fn place(&self) -> String {
        let port = self
            .url
            .port()
            .map(|port| format!(":{port}"))
            .unwrap_or_default();
        format!(
            "the database at {}{port}{}",
            self.url.host_str().unwrap_or_default(),
            self.url.path()
        )
    }

    fn unusable(&self, why: impl std::fmt::Display) -> OpenError {
        OpenError::Unusable(format!("{} {why}", self.place()))
    }

    fn failed(&self, error: sqlx::Error) -> OpenError {
        let is_sqlite = self.url.scheme() == "sqlite";
        let mut message = format!("cannot use {}: {}", self.place(), cause(&error));
        let lacks_file = is_sqlite && message.ends_with("unable to open database file");
        if lacks_file && self.purpose != Purpose::Export && self.url.query().is_none() {
            message += "; to make it, add ?mode=rwc";
        } else if matches!(error, sqlx::Error::Tls(_)) || message.contains("certificate") {
            message += "; a server on another host must show a certificate that the system or ?sslrootcert=FILE vouches \
                        for, unless the URL sets sslmode";
        }

        if is_sqlite || matches!(error, sqlx::Error::Configuration(_)) {
            OpenError::Unusable(message)
        } else {
            OpenError::Away(message)
        }
    }
}

/// An error's message, without the location in PostgreSQL's source that sqlx appends.
pub(crate) fn cause(error: &sqlx::Error) -> String {
    match error {
        sqlx::Error::Database(error) => error.message().to_owned(),
        sqlx::Error::Io(error) => error.to_string(),
        error => error.to_string(),
    }
}

fn has_code(error: &sqlx::Error, codes: &[&str]) -> bool {
    error
        .as_database_error()
        .and_then(|error| error.code())
        .is_some_and(|code| codes.contains(&&*code))
}

/// Whether the error is a timeout, at the client or at the server.
pub(crate) fn is_timeout(error: &sqlx::Error) -> bool {
    matches!(error, sqlx::Error::Io(error) if error.kind() == io::ErrorKind::TimedOut)
        || has_code(
            error,
            &[LOCK_TIMED_OUT, STATEMENT_TIMED_OUT, TRANSACTION_TIMED_OUT],
        )
}

/// Whether the error is transient, so that the same statement may succeed later.
fn is_transient(error: &sqlx::Error) -> bool {
    is_timeout(error) || matches!(error, sqlx::Error::Io(_))
}

fn is_no_table(error: &sqlx::Error) -> bool {
    has_code(error, &[UNDEFINED_TABLE]) || cause(error).starts_with("no such table")
}
