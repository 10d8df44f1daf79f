//! Opening the database. The statements elsewhere are the same for PostgreSQL and SQLite.

use std::{cmp::Ordering, path::Path, time::Duration};

use bytes::Bytes;
use cellmesh_proto::shard::Id;
use sqlx::{
    AnyConnection, AnyPool, ConnectOptions, Connection, SqlSafeStr,
    any::{AnyConnectOptions, AnyPoolOptions},
    migrate::{MigrateError, Migration, MigrationType, Migrator},
    sqlite::SqliteConnectOptions,
};

const CONNECTIONS: u32 = 8;
const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);
const IS_NEWER: &str = "is from a newer Cellmesh";
/// PostgreSQL's code for that.
const UNDEFINED_TABLE: &str = "42P01";

macro_rules! migration {
    ($number:literal, $name:literal) => {
        (
            $name,
            include_str!(concat!("../migrations/postgres/", $number, "_", $name, ".sql")),
            include_str!(concat!("../migrations/sqlite/", $number, "_", $name, ".sql")),
        )
    };
}

/// Each migration's description, and its text for PostgreSQL and for SQLite. Never edit one that is released.
const MIGRATIONS: [(&str, &str, &str); 3] =
    [migration!("0001", "world"), migration!("0002", "operations"), migration!("0003", "data")];

#[derive(Clone)]
pub(crate) struct Database {
    pub(crate) pool: AnyPool,
    /// SQLite has one connection, so its transactions run in turn and need no row locks.
    pub(crate) is_sqlite: bool,
    pub(crate) world_id: u64,
    pub(crate) key: Bytes,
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
        let failed = |error: sqlx::Error| {
            // PostgreSQL's errors also name a line of its own source.
            let cause = error.as_database_error().map_or_else(|| error.to_string(), |it| it.message().to_owned());
            let lacks_file = is_sqlite && purpose != Purpose::Export && cause == "unable to open database file";
            let cause = if lacks_file && url.query().is_none() { cause + "; to make it, add ?mode=rwc" } else { cause };
            let is_lasting = is_sqlite || matches!(error, sqlx::Error::Configuration(_));
            (if is_lasting { OpenError::Unusable } else { OpenError::Away })(format!("cannot use {place}: {cause}"))
        };

        // A pool would hide the cause of a failure behind its own timeout.
        let connecting = tokio::time::timeout(CONNECT_TIMEOUT, AnyConnection::connect_with(&options)).await;
        let mut connection =
            connecting.map_err(|_| OpenError::Away(format!("{place} does not answer")))?.map_err(failed)?;
        let unusable = |why: &str| OpenError::Unusable(format!("{place} {why}"));
        if purpose == Purpose::Export {
            // It only reads, so that a backup needs no other right and never migrates a world under its services.
            let applied = sqlx::query_scalar("SELECT count(*) FROM _sqlx_migrations, world").fetch_one(&mut connection);
            let applied: i64 =
                applied.await.or_else(|error| if is_no_table(&error) { Ok(0) } else { Err(failed(error)) })?;
            match (applied as usize).cmp(&MIGRATIONS.len()) {
                _ if applied == 0 => return Err(unusable("holds no world")),
                Ordering::Less => return Err(unusable("is from an older Cellmesh; export it with that")),
                Ordering::Greater => return Err(unusable(IS_NEWER)),
                Ordering::Equal => {}
            }
        } else {
            if is_sqlite {
                sqlx::query("PRAGMA journal_mode = WAL").execute(&mut connection).await.map_err(failed)?;
            }
            migrator(is_sqlite).run_direct(None, &mut connection, false).await.map_err(|error| match error {
                MigrateError::Execute(error) => failed(error),
                MigrateError::VersionMissing(_) => unusable(IS_NEWER),
                error => OpenError::Unusable(format!("cannot migrate {place}: {error}")),
            })?;
        }
        if let Purpose::Serve(base_shards) = purpose {
            let insert =
                sqlx::query("INSERT INTO world (singleton, id, base_shards) VALUES (1, $1, $2) ON CONFLICT DO NOTHING");
            let insert = insert.bind(cellmesh_mesh::random_id().cast_signed()).bind(i64::from(base_shards));
            insert.execute(&mut connection).await.map_err(failed)?;
            let set_key = sqlx::query("UPDATE world SET key = $1 WHERE key IS NULL");
            set_key
                .bind(cellmesh_mesh::random_bytes::<32>().to_vec())
                .execute(&mut connection)
                .await
                .map_err(failed)?;
        }
        let world = sqlx::query_as("SELECT id, base_shards, key FROM world").fetch_optional(&mut connection).await;
        let (world_id, base_shards, key): (i64, i64, Option<Vec<u8>>) = world.map_err(failed)?.unwrap_or_default();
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
            // Or what is erased would stay in the file's free pages.
            .after_connect(move |connection, _| {
                let pragma = sqlx::query("PRAGMA secure_delete = ON");
                Box::pin(async move { if is_sqlite { pragma.execute(connection).await.map(drop) } else { Ok(()) } })
            })
            .connect_lazy_with(options.clone().disable_statement_logging());
        Ok(Self {
            pool,
            is_sqlite,
            world_id: world_id.cast_unsigned(),
            key: key.unwrap_or_default().into(),
            base_shards,
        })
    }
}

pub(crate) fn id_of(bytes: Vec<u8>) -> Id {
    bytes.try_into().map(Id::from_bytes).unwrap_or_default()
}

fn is_no_table(error: &sqlx::Error) -> bool {
    let error = error.as_database_error();
    error.is_some_and(|it| {
        it.code().is_some_and(|code| code == UNDEFINED_TABLE) || it.message().starts_with("no such table")
    })
}

fn migrator(is_sqlite: bool) -> Migrator {
    let migrations = (1..).zip(MIGRATIONS).map(|(version, (description, postgres, sqlite))| {
        let sql = if is_sqlite { sqlite } else { postgres };
        Migration::new(version, description.into(), MigrationType::Simple, sql.into_sql_str(), false)
    });
    Migrator::with_migrations(migrations.collect())
}
