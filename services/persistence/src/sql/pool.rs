//! The connection pool.
//!
//! A connection returns to the pool only after a commit. If its transaction fails, times out or is
//! abandoned, the connection is closed, which also rolls the transaction back. So after any
//! failure, the next attempt finds the server afresh.

use std::{
    io,
    sync::{Arc, Mutex},
    time::Duration,
};

use cellmesh_mesh::lock;
use sqlx::{AssertSqlSafe, Error, Result, Row, SqlSafeStr, SqlStr};
use tokio::{
    sync::{OwnedSemaphorePermit, Semaphore},
    time,
};
use tokio_util::sync::CancellationToken;

use super::{
    Transaction,
    connection::{Address, Connection, IDLE_TIMEOUT, LOCK_TIMEOUT, STATEMENT_TIMEOUT},
};

/// The deadline for connecting and for starting a transaction. It is short, because neither waits
/// for a lock or the disk.
pub(super) const CONNECT_TIMEOUT: Duration = Duration::from_secs(3);
/// Longer than `IDLE_TIMEOUT`, because an export or import waits for its file between statements.
const ARCHIVE_IDLE_TIMEOUT: Duration = Duration::from_secs(60);

/// A plain index scan also marks the dead entries that it meets, so that the next one skips them.
const INDEX_SCANS_ONLY: &str = "SET LOCAL enable_seqscan = off; SET LOCAL enable_bitmapscan = off;
    SET LOCAL enable_hashjoin = off; SET LOCAL enable_mergejoin = off; SET LOCAL jit = off;
    SET LOCAL plan_cache_mode = force_generic_plan;";

/// What a transaction is for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Mode {
    Ordinary,
    /// Like `Ordinary`, for statements that find all their rows by an index. The planner is told
    /// so, since by its statistics `calls` is nearly empty, while a busy world fills it with dead rows.
    ByIndex,
    /// Only reads, from a consistent snapshot.
    Snapshot,
    /// Like `Snapshot`, but with no deadline for statements, and allowed on a standby.
    Export,
    Import,
}

pub(super) struct Pool {
    pub(super) address: Address,
    room: Arc<Semaphore>,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    /// A stack of unused connections. They never expire, because during an uninstall the database's
    /// name leaves DNS before the last saves, so reconnecting would fail.
    idle: Vec<Connection>,
    /// Cancelled when the server stops answering, to fail every transaction that is waiting for it.
    server_lost: CancellationToken,
}

pub(super) fn timed_out(after: Duration) -> Error {
    io::Error::new(
        io::ErrorKind::TimedOut,
        format!("no answer within {after:?}"),
    )
    .into()
}

impl Pool {
    pub(super) fn new(address: Address, connections: usize) -> Self {
        Self {
            address,
            room: Arc::new(Semaphore::new(connections)),
            state: Mutex::default(),
        }
    }

    pub(super) async fn begin(self: &Arc<Self>, mode: Mode) -> Result<Transaction> {
        let permit = Arc::clone(&self.room)
            .acquire_owned()
            .await
            .map_err(|_| Error::PoolClosed)?;
        let kept = lock(&self.state).idle.pop();
        if let Some(mut connection) = kept {
            match self.start(&mut connection, mode).await {
                Ok(()) => return Ok(self.lend(connection, permit)),
                // The server has restarted or failed over, so the other idle connections are dead
                // too.
                Err(_) => lock(&self.state).idle.clear(),
            }
        }

        let connecting = time::timeout(CONNECT_TIMEOUT, self.address.connect());
        let mut connection = connecting.await.map_err(|_| timed_out(CONNECT_TIMEOUT))??;
        self.start(&mut connection, mode).await?;
        Ok(self.lend(connection, permit))
    }

    fn lend(self: &Arc<Self>, connection: Connection, permit: OwnedSemaphorePermit) -> Transaction {
        Transaction::new(
            Arc::clone(self),
            connection,
            lock(&self.state).server_lost.clone(),
            permit,
        )
    }

    async fn start(&self, connection: &mut Connection, mode: Mode) -> Result<()> {
        if self.address.is_sqlite() {
            return connection
                .run_script("BEGIN".into_sql_str())
                .await
                .map(drop);
        }

        let Ok(rows) = time::timeout(
            CONNECT_TIMEOUT,
            connection.run_script(postgres_prologue(mode)),
        )
        .await
        else {
            std::mem::take(&mut lock(&self.state).server_lost).cancel();
            return Err(timed_out(CONNECT_TIMEOUT));
        };

        // Even a read must not go to a former primary, whose records may be stale.
        let is_read_only = rows?
            .last()
            .map(|row| row.try_get::<bool, _>(0))
            .transpose()?
            == Some(true);
        if is_read_only && mode != Mode::Export {
            return Err(
                io::Error::other("the server is read-only, so it is not the primary").into(),
            );
        }
        Ok(())
    }

    pub(super) fn give_back(&self, connection: Connection) {
        lock(&self.state).idle.push(connection);
    }

    pub(super) async fn close(&self) {
        self.room.close();
        let idle = std::mem::take(&mut lock(&self.state).idle);
        for connection in idle {
            let _ = connection.close().await;
        }
    }
}

/// The script that begins a transaction, sets its deadlines at the server, and asks whether the
/// server is read-only. The settings are `LOCAL`, because a pooler shares the session.
fn postgres_prologue(mode: Mode) -> SqlStr {
    let isolation = if matches!(mode, Mode::Snapshot | Mode::Export) {
        " ISOLATION LEVEL REPEATABLE READ"
    } else {
        ""
    };
    let (idle, statement) = match mode {
        Mode::Ordinary | Mode::ByIndex | Mode::Snapshot => {
            (IDLE_TIMEOUT.as_millis(), STATEMENT_TIMEOUT.as_millis())
        }
        Mode::Export | Mode::Import => (ARCHIVE_IDLE_TIMEOUT.as_millis(), 0),
    };
    let lock = LOCK_TIMEOUT.as_millis();
    let planning = if mode == Mode::ByIndex {
        INDEX_SCANS_ONLY
    } else {
        ""
    };

    // `tcp_user_timeout` covers a client that vanishes while the server is sending to it.
    AssertSqlSafe(format!(
        "BEGIN{isolation}; SET LOCAL idle_in_transaction_session_timeout = {idle}; SET LOCAL tcp_user_timeout = {idle};
         SET LOCAL lock_timeout = {lock}; SET LOCAL statement_timeout = {statement}; {planning}
         SELECT current_setting('transaction_read_only') = 'on'"
    ))
    .into_sql_str()
}
