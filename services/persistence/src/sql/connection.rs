//! One connection to PostgreSQL or SQLite.

use std::{env, net::IpAddr, time::Duration};

use futures_util::{StreamExt, stream::BoxStream};
use reqwest::Url;
use sqlx::{
    ConnectOptions, Connection as _, Executor, PgConnection, Postgres, Result, SqlStr, Sqlite,
    SqliteConnection,
    any::AnyRow,
    postgres::PgArguments,
    postgres::{PgConnectOptions, PgSslMode},
    query::Query,
    sqlite::SqliteArguments,
    sqlite::SqliteConnectOptions,
};

use super::Cell;

/// The server ends a transaction whose client is silent for this long, and so frees the locks of a
/// pod that has vanished.
pub(super) const IDLE_TIMEOUT: Duration = Duration::from_secs(5);
/// Shorter than `IDLE_TIMEOUT`, so that a vanished pod's other transactions give up instead of
/// inheriting its locks one after another.
pub(super) const LOCK_TIMEOUT: Duration = Duration::from_secs(2);
pub(super) const STATEMENT_TIMEOUT: Duration = Duration::from_secs(30);

/// Where a database is, and how to log in.
#[derive(Clone)]
pub(super) enum Address {
    Postgres(Box<PgConnectOptions>),
    Sqlite(Box<SqliteConnectOptions>),
}

impl Address {
    pub(super) fn parse(url: &Url) -> Result<Self> {
        if url.scheme() == "sqlite" {
            // Without `secure_delete`, erased data would stay in the file's free pages.
            let options = SqliteConnectOptions::from_url(url)?.pragma("secure_delete", "ON");
            return Ok(Self::Sqlite(Box::new(options.disable_statement_logging())));
        }

        // PgBouncer refuses a client that sets `extra_float_digits`.
        let mut options = PgConnectOptions::from_url(url)?
            .extra_float_digits(None)
            .disable_statement_logging();
        if options.get_application_name().is_none() {
            options = options.application_name("cellmesh");
        }

        // Verify a remote server's certificate, unless the operator has chosen a mode.
        let names_mode = url
            .query_pairs()
            .any(|(key, _)| key == "sslmode" || key == "ssl-mode");
        if !names_mode && env::var_os("PGSSLMODE").is_none() && !is_local(&options) {
            options = options.ssl_mode(PgSslMode::VerifyFull);
        }
        Ok(Self::Postgres(Box::new(options)))
    }

    pub(super) fn is_sqlite(&self) -> bool {
        matches!(self, Self::Sqlite(_))
    }

    pub(super) async fn connect(&self) -> Result<Connection> {
        match self {
            Self::Sqlite(options) => Ok(Connection::Sqlite(options.connect().await?)),
            Self::Postgres(options) => {
                let mut connection = options.connect().await?;
                let is_direct = is_direct(
                    &mut connection,
                    options.get_application_name().unwrap_or_default(),
                )
                .await?;
                Ok(Connection::Postgres {
                    connection,
                    is_direct,
                })
            }
        }
    }
}

fn is_local(options: &PgConnectOptions) -> bool {
    let host = options.get_host().trim_matches(['[', ']']);
    let is_socket = options.get_socket().is_some() || host.starts_with('/');
    is_socket
        || host == "localhost"
        || host
            .parse()
            .is_ok_and(|address: IpAddr| address.is_loopback())
}

/// Whether the connection reaches the server without a pooler. Only then does the application name
/// come from the startup message; a pooler sets the name afterwards.
async fn is_direct(connection: &mut PgConnection, name: &str) -> Result<bool> {
    let select =
        "SELECT setting FROM pg_settings WHERE name = 'application_name' AND source = 'client'";
    let row = connection.fetch_optional(sqlx::raw_sql(select)).await?;
    Ok(row
        .map(|row| sqlx::Row::try_get::<String, _>(&row, 0))
        .transpose()?
        .as_deref()
        == Some(name))
}

pub(super) enum Connection {
    /// Statements stay prepared only if `is_direct`. Behind a pooler, each transaction may reach
    /// another server process.
    Postgres {
        connection: PgConnection,
        is_direct: bool,
    },
    Sqlite(SqliteConnection),
}

impl Connection {
    /// Runs statements that take no parameters, in one round trip, and returns their rows.
    pub(super) async fn run_script(&mut self, script: SqlStr) -> Result<Vec<AnyRow>> {
        let script = sqlx::raw_sql(script);
        match self {
            Self::Postgres { connection, .. } => connection
                .fetch_all(script)
                .await?
                .iter()
                .map(AnyRow::try_from)
                .collect(),
            Self::Sqlite(connection) => connection
                .fetch_all(script)
                .await?
                .iter()
                .map(AnyRow::try_from)
                .collect(),
        }
    }

    /// Returns how many rows have changed.
    pub(super) async fn execute(&mut self, statement: SqlStr, cells: Vec<Cell>) -> Result<u64> {
        Ok(match self {
            Self::Postgres {
                connection,
                is_direct,
            } => connection
                .execute(postgres_query(statement, cells).persistent(*is_direct))
                .await?
                .rows_affected(),
            Self::Sqlite(connection) => connection
                .execute(sqlite_query(statement, cells))
                .await?
                .rows_affected(),
        })
    }

    pub(super) fn rows(
        &mut self,
        statement: SqlStr,
        cells: Vec<Cell>,
    ) -> BoxStream<'_, Result<AnyRow>> {
        match self {
            Self::Postgres {
                connection,
                is_direct,
            } => {
                let rows =
                    connection.fetch(postgres_query(statement, cells).persistent(*is_direct));
                rows.map(|row| AnyRow::try_from(&row?)).boxed()
            }
            Self::Sqlite(connection) => connection
                .fetch(sqlite_query(statement, cells))
                .map(|row| AnyRow::try_from(&row?))
                .boxed(),
        }
    }

    pub(super) async fn close(self) -> Result<()> {
        match self {
            Self::Postgres { connection, .. } => connection.close().await,
            Self::Sqlite(connection) => connection.close().await,
        }
    }
}

fn sqlite_query(statement: SqlStr, cells: Vec<Cell>) -> Query<'static, Sqlite, SqliteArguments> {
    let mut query = sqlx::query(statement);
    for cell in cells {
        query = match cell {
            Cell::Integer(number) => query.bind(number),
            Cell::Text(text) => query.bind(text),
            Cell::Bytes(bytes) => query.bind(bytes),
            Cell::Array(_) => unreachable!("SQLite gets its rows as lists"),
        };
    }
    query
}

fn postgres_query(statement: SqlStr, cells: Vec<Cell>) -> Query<'static, Postgres, PgArguments> {
    /// The values of cells that are all of one variant.
    macro_rules! values {
        ($cells:ident, $variant:path) => {
            Vec::from_iter($cells.into_iter().map(|cell| match cell {
                $variant(value) => value,
                _ => unreachable!("a column has one type"),
            }))
        };
    }

    let mut query = sqlx::query(statement);
    for cell in cells {
        query = match cell {
            Cell::Integer(number) => query.bind(number),
            Cell::Text(text) => query.bind(text),
            Cell::Bytes(bytes) => query.bind(bytes),
            Cell::Array(cells) => match cells[0] {
                Cell::Integer(_) => query.bind(values!(cells, Cell::Integer)),
                Cell::Text(_) => query.bind(values!(cells, Cell::Text)),
                Cell::Bytes(_) => query.bind(values!(cells, Cell::Bytes)),
                Cell::Array(_) => unreachable!("arrays do not nest"),
            },
        };
    }
    query
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_certificate_of_another_host_is_verified_unless_the_url_says_otherwise() {
        for (url, is_verified) in [
            ("postgres://u@db.example.com/w", true),
            ("postgres://u@[2001:db8::1]/w", true),
            ("postgres://u@localhost/w?host=db.example.com", true),
            ("postgres://u@db.example.com/w?sslmode=require", false),
            ("postgres://u@127.0.0.1/w", false),
            ("postgres://u@[::1]/w", false),
            ("postgres:///w?host=/run/postgresql", false),
        ] {
            let Ok(Address::Postgres(options)) = Address::parse(&url.parse().unwrap()) else {
                panic!("{url}")
            };
            assert_eq!(
                matches!(options.get_ssl_mode(), PgSslMode::VerifyFull),
                is_verified,
                "{url}"
            );
        }
    }
}
