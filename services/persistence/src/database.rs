//! Opening the database. The statements elsewhere are the same for PostgreSQL and SQLite.

use std::{path::Path, time::Duration};

use sqlx::{
    AnyConnection, AnyPool, ConnectOptions, Connection, SqlSafeStr,
    any::{AnyConnectOptions, AnyPoolOptions},
    migrate::{MigrateError, Migration, MigrationType, Migrator},
    sqlite::SqliteConnectOptions,
};

const CONNECTIONS: u32 = 8;
const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);

/// Each migration's description, and its text for PostgreSQL and for SQLite. Never edit one that is released.
const MIGRATIONS: [(&str, &str, &str); 1] = [(
    "world",
    include_str!("../migrations/postgres/0001_world.sql"),
    include_str!("../migrations/sqlite/0001_world.sql"),
)];

#[derive(Clone)]
pub(crate) struct Database {
    pub(crate) pool: AnyPool,
    /// SQLite has one connection, so its transactions run in turn and need no row locks.
    pub(crate) is_sqlite: bool,
    pub(crate) world_id: u64,
    pub(crate) base_shards: u32,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Purpose {
    /// To run a world with this many base shards, which is made if there is none.
    Serve(u32),
    Export,
    Import,
}

#[derive(Debug, thiserror::Error)]
pub(crate) enum OpenError {
    /// Waiting may help.
    #[error("{0}")]
    Away(String),
    #[error("{0}")]
    Unusable(String),
}

/// The URL of a SQLite file, which is made if it is missing.
pub fn sqlite_url(file: &Path) -> std::io::Result<String> {
    let options = SqliteConnectOptions::new().filename(std::path::absolute(file)?).create_if_missing(true);
    Ok(options.to_url_lossy().to_string())
}

impl Database {
    pub(crate) async fn open(url: &str, purpose: Purpose) -> Result<Self, OpenError> {
        sqlx::any::install_default_drivers();
        let known =
            |options: &AnyConnectOptions| ["postgres", "postgresql", "sqlite"].contains(&options.database_url.scheme());
        let options = url.parse::<AnyConnectOptions>().ok().filter(known).ok_or_else(|| {
            OpenError::Unusable("the database's URL must be postgres://USER@HOST:PORT/NAME or sqlite://FILE".to_owned())
        })?;
        let url = &options.database_url;
        let is_sqlite = url.scheme() == "sqlite";
        // The URL itself may hold a password.
        let port = url.port().map(|port| format!(":{port}")).unwrap_or_default();
        let place = format!("the database at {}{port}{}", url.host_str().unwrap_or_default(), url.path());
        let failed = |error: sqlx::Error| match error {
            sqlx::Error::Configuration(_) => OpenError::Unusable(format!("cannot use {place}: {error}")),
            _ if is_sqlite => OpenError::Unusable(format!("cannot use {place}: {error}")),
            _ => OpenError::Away(format!("cannot use {place}: {error}")),
        };

        // A pool would hide the cause of a failure behind its own timeout.
        let connecting = tokio::time::timeout(CONNECT_TIMEOUT, AnyConnection::connect_with(&options)).await;
        let mut connection =
            connecting.map_err(|_| OpenError::Away(format!("{place} does not answer")))?.map_err(failed)?;
        let no_world = || OpenError::Unusable(format!("{place} holds no world"));
        if purpose == Purpose::Export {
            sqlx::query("SELECT base_shards FROM world").fetch_one(&mut connection).await.map_err(|_| no_world())?;
        }
        if is_sqlite {
            sqlx::query("PRAGMA journal_mode = WAL").execute(&mut connection).await.map_err(failed)?;
        }
        migrator(is_sqlite).run_direct(None, &mut connection, false).await.map_err(|error| match error {
            MigrateError::Execute(error) => failed(error),
            MigrateError::VersionMissing(_) => OpenError::Unusable(format!("{place} is from a newer Cellmesh")),
            error => OpenError::Unusable(format!("cannot migrate {place}: {error}")),
        })?;
        if let Purpose::Serve(base_shards) = purpose {
            let insert =
                sqlx::query("INSERT INTO world (singleton, id, base_shards) VALUES (1, $1, $2) ON CONFLICT DO NOTHING");
            let insert = insert.bind(cellmesh_mesh::random_id().cast_signed()).bind(i64::from(base_shards));
            insert.execute(&mut connection).await.map_err(failed)?;
        }
        let world = sqlx::query_as("SELECT id, base_shards FROM world").fetch_optional(&mut connection).await;
        let (world_id, base_shards): (i64, i64) = world.map_err(failed)?.unwrap_or_default();
        let base_shards = base_shards as u32;
        connection.close().await.map_err(failed)?;
        if let Purpose::Serve(wanted) = purpose
            && wanted != base_shards
        {
            let fault = format!("{place} was made with {base_shards} base shards, and cannot change to {wanted}");
            return Err(OpenError::Unusable(fault));
        }

        // All are opened at once and kept: by the last saves of an uninstall, the database's name is gone from DNS.
        let connections = if is_sqlite || !matches!(purpose, Purpose::Serve(_)) { 1 } else { CONNECTIONS };
        let pool = AnyPoolOptions::new()
            .max_connections(connections)
            .min_connections(connections)
            .idle_timeout(None)
            .max_lifetime(None)
            .acquire_timeout(CONNECT_TIMEOUT)
            .connect_lazy_with(options.clone().disable_statement_logging());
        Ok(Self { pool, is_sqlite, world_id: world_id.cast_unsigned(), base_shards })
    }
}

fn migrator(is_sqlite: bool) -> Migrator {
    let migrations = (1..).zip(MIGRATIONS).map(|(version, (description, postgres, sqlite))| {
        let sql = if is_sqlite { sqlite } else { postgres };
        Migration::new(version, description.into(), MigrationType::Simple, sql.into_sql_str(), false)
    });
    Migrator::with_migrations(migrations.collect())
}
