//! Brings a database's schema up to date. Never edit a migration that has been released.
//!
//! A migration must leave the previous release able to run, so that a rollback works: a release
//! ignores the migrations that it does not know. A migration that cannot do so has a description
//! that starts with [`BREAKING`]. Such a migration runs only if the operator has accepted it, and
//! earlier releases then refuse the database.

use std::borrow::Cow;

use sqlx::{
    AssertSqlSafe, ConnectOptions, Connection, Database, Executor, FromRow, IntoArguments,
    SqlSafeStr,
    migrate::{Migrate, MigrateError, Migration, MigrationType, Migrator},
};

use super::connection::{Address, IDLE_TIMEOUT, LOCK_TIMEOUT};

const BREAKING: &str = "breaking";
/// The first release refuses a database whose `_sqlx_migrations` lists more than its own
/// migrations, so later ones are recorded in `LATER_TABLE`.
const FIRST_RELEASE_COUNT: usize = 3;
const LATER_TABLE: &str = "migrations";
/// The PostgreSQL advisory lock for migrating, just below the external requests' locks.
const LOCK: i64 = i64::from_be_bytes(*b"cellmesh") - 1;

/// A migration's text for each database.
#[derive(Clone, Copy)]
pub(super) struct Step {
    description: &'static str,
    postgres: &'static str,
    sqlite: &'static str,
}

macro_rules! step {
    ($number:literal, $name:literal) => {
        Step {
            description: $name,
            postgres: include_str!(concat!(
                "../../migrations/postgres/",
                $number,
                "_",
                $name,
                ".sql"
            )),
            sqlite: include_str!(concat!(
                "../../migrations/sqlite/",
                $number,
                "_",
                $name,
                ".sql"
            )),
        }
    };
}

pub(super) const STEPS: [Step; 5] = [
    step!("0001", "world"),
    step!("0002", "operations"),
    step!("0003", "data"),
    step!("0004", "failures"),
    step!("0005", "support"),
];

/// Lists the later migrations that a database has had, as `(version, description)`.
pub(super) const SELECT_LATER: &str =
    "SELECT version, description FROM migrations ORDER BY version";

#[derive(Debug, thiserror::Error)]
pub(super) enum Error {
    #[error(transparent)]
    Sql(#[from] sqlx::Error),
    #[error("is from a newer Cellmesh, whose migration {0} this one cannot run on")]
    Newer(i64),
    #[error(
        "needs migration {0}, after which no earlier release can run on it; nothing has been changed. \
         Back it up, and start persistence with --accept-migration {0}"
    )]
    NotAccepted(usize),
    #[error("cannot be migrated: {0}")]
    Migrate(MigrateError),
}

impl From<MigrateError> for Error {
    fn from(error: MigrateError) -> Self {
        match error {
            MigrateError::Execute(error) => Self::Sql(error),
            MigrateError::ExecuteMigration(error, _) if super::is_transient(&error) => {
                Self::Sql(error)
            }
            MigrateError::VersionMissing(version) => Self::Newer(version),
            error => Self::Migrate(error),
        }
    }
}

/// Runs the missing migrations, all or nothing. `accepted` is the last breaking migration that the
/// operator has agreed to.
pub(super) async fn run(address: &Address, steps: &[Step], accepted: usize) -> Result<(), Error> {
    match address {
        Address::Sqlite(options) => {
            let mut connection = options.connect().await?;
            connection.execute("PRAGMA journal_mode = WAL").await?;
            let mut transaction = connection.begin().await?;
            apply::<sqlx::Sqlite>(&mut transaction, steps, |step| step.sqlite, accepted).await?;
            transaction.commit().await?;
            Ok(connection.close().await?)
        }
        // A pooler keeps only a transaction on one server process. So use a single transaction, a
        // lock scoped to it, and no prepared statements.
        Address::Postgres(options) => {
            let mut connection = options
                .clone()
                .statement_cache_capacity(0)
                .connect()
                .await?;
            let mut transaction = connection.begin().await?;
            let prologue = format!(
                "SET LOCAL idle_in_transaction_session_timeout = {}; SET LOCAL lock_timeout = {};
                 SET LOCAL client_min_messages = warning; SELECT pg_advisory_xact_lock({LOCK})",
                IDLE_TIMEOUT.as_millis(),
                LOCK_TIMEOUT.as_millis(),
            );
            transaction
                .execute(sqlx::raw_sql(AssertSqlSafe(prologue)))
                .await?;
            apply::<sqlx::Postgres>(&mut transaction, steps, |step| step.postgres, accepted)
                .await?;
            transaction.commit().await?;
            Ok(connection.close().await?)
        }
    }
}

async fn apply<DB: Database<Connection: Migrate, Arguments: IntoArguments<DB>>>(
    connection: &mut DB::Connection,
    steps: &[Step],
    text: fn(&Step) -> &'static str,
    accepted: usize,
) -> Result<(), Error>
where
    for<'c> &'c mut DB::Connection: Executor<'c, Database = DB>,
    (i64, String): for<'r> FromRow<'r, DB::Row>,
{
    let mut first: Vec<Migration> = Vec::from_iter((1..).zip(steps).map(|(version, step)| {
        Migration::new(
            version,
            step.description.into(),
            MigrationType::Simple,
            text(step).into_sql_str(),
            false,
        )
    }));
    let later = first.split_off(FIRST_RELEASE_COUNT);

    let first_table = "_sqlx_migrations";
    connection.ensure_migrations_table(first_table).await?;
    connection.ensure_migrations_table(LATER_TABLE).await?;
    let applied: Vec<(i64, String)> = sqlx::query_as(SELECT_LATER)
        .fetch_all(&mut *connection)
        .await?;
    check_known(&applied, steps)?;

    let is_new = connection
        .list_applied_migrations(first_table)
        .await?
        .is_empty();
    let done = accepted.max(FIRST_RELEASE_COUNT + applied.len());
    let last_breaking = steps
        .iter()
        .rposition(|step| step.description.starts_with(BREAKING))
        .map(|index| index + 1);
    if let Some(version) = last_breaking.filter(|version| !is_new && *version > done) {
        return Err(Error::NotAccepted(version));
    }

    let mut migrator = Migrator::with_migrations(first);
    migrator
        .set_locking(false)
        .run_direct(None, connection, false)
        .await?;
    let mut migrator = Migrator::with_migrations(later);
    migrator.dangerous_set_table_name(Cow::Borrowed(LATER_TABLE));
    Ok(migrator
        .set_locking(false)
        .set_ignore_missing(true)
        .run_direct(None, connection, false)
        .await?)
}

/// Fails if the database has had a breaking migration that is not among these steps.
pub(super) fn check_known(applied: &[(i64, String)], steps: &[Step]) -> Result<(), Error> {
    let mut unknown = applied
        .iter()
        .filter(|(version, _)| *version > steps.len() as i64);
    unknown
        .find(|(_, description)| description.starts_with(BREAKING))
        .map_or(Ok(()), |(version, _)| Err(Error::Newer(*version)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn an_older_release_runs_after_any_migration_but_a_breaking_one_which_must_be_accepted() {
        let folder = tempfile::tempdir().unwrap();
        let url = crate::sqlite_url(&folder.path().join("world.sqlite")).unwrap();
        let address = Address::parse(&url.parse().unwrap()).unwrap();
        let step = |description, sqlite| Step {
            description,
            postgres: "",
            sqlite,
        };
        let next = [&STEPS[..], &[step("pets", "CREATE TABLE pets (name TEXT)")]].concat();
        let last = [&next[..], &[step("breaking_pets", "DROP TABLE pets")]].concat();

        run(&address, &next, 0).await.unwrap();
        run(&address, &STEPS, 0).await.unwrap();

        assert!(
            matches!(run(&address, &last, 0).await, Err(Error::NotAccepted(version)) if version == last.len())
        );
        run(&address, &next, 0).await.unwrap();

        run(&address, &last, last.len()).await.unwrap();
        run(&address, &last, 0).await.unwrap();
        assert!(matches!(
            run(&address, &next, 0).await,
            Err(Error::Newer(_))
        ));
    }
}
