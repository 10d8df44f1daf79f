//! The real persistence service on SQLite and Redis. The simulation stands still while it works.

use cellmesh_persistence::Standalone;
use cellmesh_tests::{Redis, free_port};
use sqlx::AnyConnection;
use tempfile::TempDir;
use tokio::runtime::{Builder, Runtime};
use tonic::service::Routes;

use crate::bazaar;

const BASE_SHARDS: u32 = 6;

/// What the seeds on one thread share.
pub(super) struct Stores {
    pub(super) runtime: Runtime,
    redis: Redis,
}

/// One seed's world.
pub(super) struct Database {
    pub(super) store: Standalone,
    pub(super) service: Routes,
    pub(super) sql: AnyConnection,
    _folder: TempDir,
}

impl Stores {
    pub(super) fn start() -> Self {
        let runtime = Builder::new_current_thread().enable_all().build().unwrap();
        Self {
            redis: runtime.block_on(Redis::start(free_port())),
            runtime,
        }
    }

    pub(super) fn open(&self) -> Database {
        self.wipe_redis();
        // In memory if possible, because SQLite waits for the disk at each commit.
        let folder = TempDir::new_in("/dev/shm")
            .or_else(|_| TempDir::new())
            .unwrap();
        let database_url =
            cellmesh_persistence::sqlite_url(&folder.path().join("world.sqlite")).unwrap();
        let config = cellmesh_persistence::Config {
            outside: Default::default(),
            database_url: database_url.clone(),
            redis: Some(self.redis.url.clone().into()),
            base_shards: BASE_SHARDS,
            accepted_migration: 0,
            cache_bytes: 1 << 20,
            preload: true,
        };
        self.runtime.block_on(async {
            let store = Standalone::open(config).await.unwrap();
            let service = Routes::new(store.service());
            Database {
                store,
                service,
                sql: bazaar::connect(&database_url).await,
                _folder: folder,
            }
        })
    }

    pub(super) fn wipe_redis(&self) {
        self.redis.wipe();
    }
}
