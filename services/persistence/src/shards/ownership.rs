//! The shards' rows. A compare-and-swap on its row is the only way that a shard changes owner.
//!
//! | Column               | Meaning                                                            |
//! |----------------------|--------------------------------------------------------------------|
//! | `epoch`              | Rises at each change of owner. A write with another epoch is stale |
//! | `generation`         | Rises at each recovery, but not in a move                          |
//! | `settled_generation` | The generation of the last save, whose checkpoint a recovery reads |
//! | `saved_version`      | The shard's version at its last save                               |
//! | `settled_version`    | The shard's hand-offs up to this version are acknowledged          |
//!
//! A move uses `swap`, and a recovery uses `fence_off`. Each names the epoch that it expects, so of
//! several attempts from one epoch exactly one wins.

use cellmesh_proto::{
    ShardId,
    persistence::{Fence, Shard},
};
use sqlx::Result;

use crate::sql::{Database, Transaction, row};

type Row = (i64, Option<i64>, i64, i64);

fn shard((id, owner, epoch, generation): Row) -> Shard {
    let [id, epoch, generation] = [id, epoch, generation].map(i64::cast_unsigned);
    Shard {
        id,
        owner: owner.map(i64::cast_unsigned),
        epoch,
        generation,
        name: String::new(),
    }
}

/// A shard whose last owner has just been fenced.
pub(crate) struct Fenced {
    pub(crate) row: Shard,
    pub(crate) settled_generation: u64,
    pub(crate) saved_version: u64,
}

/// The columns of a shard's row that a claim checks. All zero if the shard has no row.
#[derive(Default)]
pub(crate) struct Held {
    pub(crate) epoch: u64,
    pub(crate) generation: u64,
    pub(crate) settled_version: u64,
}

impl Database {
    /// Gives the world to a game if it has none, and returns the game that it belongs to.
    pub(crate) async fn dedicate(&self, game: &str) -> Result<String> {
        let update = "UPDATE world SET game = COALESCE(game, $1) RETURNING game";
        let (owner,) = self
            .fetch_optional(update, row![game])
            .await?
            .ok_or(sqlx::Error::RowNotFound)?;
        Ok(owner)
    }

    pub(crate) async fn list_shards(&self) -> Result<Vec<Shard>> {
        let select =
            "SELECT id, owner, epoch, generation, name FROM shards WHERE closed_at IS NULL";
        let named = |(id, owner, epoch, generation, name)| Shard {
            name,
            ..shard((id, owner, epoch, generation))
        };
        Ok(self
            .fetch(select, [])
            .await?
            .into_iter()
            .map(named)
            .collect())
    }

    /// Gives the shard to `owner` if its epoch is still `from.epoch`. Returns the row either way.
    pub(crate) async fn swap(&self, from: Fence, owner: u64) -> Result<Shard> {
        // Even a losing swap writes the row, so that it waits for any swap that is in progress.
        let swap = "UPDATE shards SET owner = CASE WHEN epoch = $2 THEN $3 ELSE owner END,
                                      epoch = CASE WHEN epoch = $2 THEN epoch + 1 ELSE epoch END
                    WHERE id = $1 RETURNING id, owner, epoch, generation";
        Ok(self
            .fetch_optional(swap, row![from.shard, from.epoch, owner])
            .await?
            .map(shard)
            .unwrap_or_default())
    }

    /// Gives the shard to `owner` in a new generation. Returns `None` if the epoch has changed, or
    /// if the shard is an instance that is not open.
    pub(crate) async fn fence_off(
        &self,
        from: Fence,
        owner: u64,
        name: &str,
    ) -> Result<Option<Fenced>> {
        let fence = if ShardId(from.shard).is_instance() {
            "UPDATE shards SET name = $2, owner = $3, epoch = epoch + 1, generation = generation + 1
             WHERE id = $1 AND epoch = $4 AND closed_at IS NULL
             RETURNING epoch, generation, settled_generation, saved_version"
        } else {
            "INSERT INTO shards (id, name, owner, epoch, generation) VALUES ($1, $2, $3, 1, 1)
             ON CONFLICT (id) DO UPDATE SET owner = $3, epoch = shards.epoch + 1, generation = shards.generation + 1
             WHERE shards.epoch = $4 RETURNING epoch, generation, settled_generation, saved_version"
        };
        let found = self
            .fetch_optional(fence, row![from.shard, name, owner, from.epoch])
            .await?;
        Ok(found.map(|row: (i64, i64, i64, i64)| {
            let [epoch, generation, settled_generation, saved_version] =
                <[i64; 4]>::from(row).map(i64::cast_unsigned);
            let row = Shard {
                id: from.shard,
                owner: Some(owner),
                epoch,
                generation,
                name: String::new(),
            };
            Fenced {
                row,
                settled_generation,
                saved_version,
            }
        }))
    }
}

/// Reads a shard's row, and locks it against changes until the transaction ends.
pub(crate) async fn hold(transaction: &mut Transaction, id: u64) -> Result<Held> {
    let select = if transaction.is_sqlite() {
        "SELECT epoch, generation, settled_version FROM shards WHERE id = $1"
    } else {
        "SELECT epoch, generation, settled_version FROM shards WHERE id = $1 FOR SHARE"
    };
    let held = transaction
        .fetch_optional(select, row![id])
        .await?
        .map(|row: (i64, i64, i64)| {
            let [epoch, generation, settled_version] =
                <[i64; 3]>::from(row).map(i64::cast_unsigned);
            Held {
                epoch,
                generation,
                settled_version,
            }
        });
    Ok(held.unwrap_or_default())
}
