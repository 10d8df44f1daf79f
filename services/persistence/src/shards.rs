//! The shards' rows. A compare-and-swap on one is the only way that a shard changes owner.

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

/// What a claim checks of a shard. All zero if it has no row.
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

    pub(crate) async fn swap(&self, from: Fence, owner: u64) -> Result<Shard> {
        // The row is written even by a swap that loses, so that it waits for one that is under way.
        let swap = "UPDATE shards SET owner = CASE WHEN epoch = $2 THEN $3 ELSE owner END,
                                      epoch = CASE WHEN epoch = $2 THEN epoch + 1 ELSE epoch END
                    WHERE id = $1 RETURNING id, owner, epoch, generation";
        Ok(self
            .fetch_optional(swap, row![from.shard, from.epoch, owner])
            .await?
            .map(shard)
            .unwrap_or_default())
    }

    /// Starts a new generation, unless the epoch has moved on. An instance must have a row, and be open.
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

/// Reads a row, and keeps it from changing until the transaction ends.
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
