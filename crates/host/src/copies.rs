//! The target's copies of shards that are about to [move](crate::moves) here.

use std::{
    collections::HashMap,
    sync::{Arc, Mutex},
    time::Duration,
};

use bytes::Bytes;
use cellmesh_mesh::lock;
use cellmesh_proto::{ShardId, machine::Machine, mesh::Snapshot};
use tokio::{sync::watch, time};
use tokio_util::task::AbortOnDropHandle;

use crate::{Host, loaded_game::LoadedGame};

/// A copy is dropped if its move does not go on within this time.
const LIFETIME: Duration = Duration::from_secs(30);

/// A shard that has been opened, and has not stepped.
pub(crate) struct Opened {
    pub(crate) machine: Box<dyn Machine>,
    /// The game that it was opened with.
    pub(crate) loaded_game: Arc<LoadedGame>,
    /// Tells of each later game.
    pub(crate) later_games: watch::Receiver<Arc<LoadedGame>>,
}

/// At most one for each shard.
#[derive(Default)]
pub(crate) struct Copies(Mutex<HashMap<ShardId, KeptCopy>>);

struct KeptCopy {
    opened: Opened,
    /// The generation and version of its last snapshot, which no other state of the shard has.
    state: (u64, u64),
    _expiry: AbortOnDropHandle<()>,
}

impl Host {
    /// Opens a shard on the shard threads.
    pub(crate) async fn open(
        &self,
        shard: ShardId,
        generation: u64,
        records: Bytes,
    ) -> Result<Opened, String> {
        let mut later_games = self.loaded_game.subscribe();
        let loaded_game = Arc::clone(&later_games.borrow_and_update());
        let library = Arc::clone(&loaded_game.library);
        let seed = self.seed(shard, generation);
        let opening = self
            .threads
            .spawn(async move { library.open(seed, records) });
        let machine = opening.await.map_err(|panic| panic.to_string())??;
        Ok(Opened {
            machine,
            loaded_game,
            later_games,
        })
    }

    /// Opens a whole snapshot, or brings the copy that a delta builds on up to date.
    pub(crate) async fn open_snapshot(&self, snapshot: &Snapshot) -> Result<Opened, String> {
        let shard = ShardId(snapshot.from.unwrap_or_default().shard);
        let records = snapshot.records.clone();
        let copy = lock(&self.copies.0).remove(&shard);
        let Some(copied_version) = snapshot.builds_on else {
            return self.open(shard, snapshot.generation, records).await;
        };

        let copy = copy.filter(|copy| copy.state == (snapshot.generation, copied_version));
        let mut opened = copy.ok_or("this pod has no copy to build on")?.opened;
        let time = self.node.clock().read();
        let catching_up = self.threads.spawn(async move {
            opened.machine.catch_up(time.utc + time.lead, records)?;
            Ok(opened)
        });
        catching_up.await.map_err(|panic| panic.to_string())?
    }

    pub(crate) fn keep_copy(self: &Arc<Self>, snapshot: &Snapshot, opened: Opened) {
        let shard = ShardId(snapshot.from.unwrap_or_default().shard);
        let host = Arc::clone(self);
        let expiry = tokio::spawn(async move {
            time::sleep(LIFETIME).await;
            lock(&host.copies.0).remove(&shard);
        });
        let copy = KeptCopy {
            opened,
            state: (snapshot.generation, snapshot.version),
            _expiry: AbortOnDropHandle::new(expiry),
        };
        lock(&self.copies.0).insert(shard, copy);
    }
}
