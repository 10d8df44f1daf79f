//! Checkpoints in Redis: one hash for each generation of each shard, holding the records and calls
//! that SQL does not have yet.
//!
//! Besides a field for each record and call, a hash has these numbers:
//!
//! | Field | Holds |
//! |---|---|
//! | `version` | The shard's version at the last checkpoint |
//! | `base` | The version in SQL that the hash builds on |
//! | `writer`, `beat` | The [`Stamp`] of the last checkpoint |
//!
//! Invariants:
//!
//! - SQL at `base`, plus the hash, is the whole shard at `version`. A checkpoint that would leave a
//!   gap is refused.
//! - A checkpoint that arrives late never replaces a newer one.
//! - Redis never fences. An owner that has been replaced writes to its own generation's hash, which
//!   nobody reads again.

mod primary;

use std::{collections::HashMap, convert::Infallible, sync::LazyLock, time::Duration};

use bytes::Bytes;
use cellmesh_mesh::Node;
use cellmesh_proto::shard::Records;
use prost::Message;
use redis::{AsyncCommands, ErrorKind, RedisResult, Script};
use tokio::time;

pub(crate) use self::primary::Redis;
pub use self::primary::RedisConfig;
use crate::heartbeat::Stamp;

/// Each write renews the expiry, so only an abandoned hash expires.
const EXPIRY_SECONDS: u64 = 30 * 24 * 3600;
/// The value of a record's or a call's field is its version, in this many decimal digits, followed
/// by an encoded `Records` with only that item.
const VERSION_DIGITS: usize = 15;
const PROBE_PERIOD: Duration = Duration::from_secs(1);

/// Adds a checkpoint to a hash, unless the hash has a newer one. Returns 0 if the checkpoint's
/// predecessor is lost, and otherwise 1.
static WRITE: LazyLock<Script> = LazyLock::new(|| {
    Script::new(
        "local version, expiry, needed, base, writer, beat = unpack(ARGV, 1, 6)
         local held = tonumber(redis.call('HGET', KEYS[1], 'version') or 0)
         if held > tonumber(version) then return 1 end
         if held < tonumber(needed) then return 0 end
         for i = 7, #ARGV, 1000 do redis.call('HSET', KEYS[1], unpack(ARGV, i, math.min(i + 999, #ARGV))) end
         redis.call('HSET', KEYS[1], 'version', version, 'writer', writer, 'beat', beat)
         if tonumber(redis.call('HGET', KEYS[1], 'base') or -1) < tonumber(base) then
           redis.call('HSET', KEYS[1], 'base', base)
         end
         redis.call('EXPIRE', KEYS[1], expiry)
         return 1",
    )
});

/// Removes from a hash what SQL now has. That is usually all of it, but the fields of a newer
/// checkpoint stay.
static TRIM: LazyLock<Script> = LazyLock::new(|| {
    Script::new(
        "local saved, digits = tonumber(ARGV[1]), tonumber(ARGV[2])
         if tonumber(redis.call('HGET', KEYS[1], 'version') or 0) <= saved then redis.call('UNLINK', KEYS[1]) return end
         for _, field in ipairs(redis.call('HKEYS', KEYS[1])) do
           local value = redis.call('HGET', KEYS[1], field)
           if #value > digits and tonumber(string.sub(value, 1, digits)) <= saved then redis.call('HDEL', KEYS[1], field) end
         end
         if tonumber(redis.call('HGET', KEYS[1], 'base') or -1) < saved then redis.call('HSET', KEYS[1], 'base', ARGV[1]) end",
    )
});

/// Identifies a hash.
#[derive(Clone, Copy)]
pub(crate) struct Key {
    pub(crate) shard: u64,
    pub(crate) generation: u64,
}

/// Changes that SQL does not have yet, and the state of SQL that they build on.
pub(crate) struct Checkpoint {
    pub(crate) records: Records,
    /// The shard's version in SQL.
    pub(crate) base: u64,
    pub(crate) stamp: Stamp,
}

pub(crate) struct Cache {
    redis: Redis,
    world_id: u64,
}

impl Cache {
    pub(crate) fn new(redis: Redis, world_id: u64) -> Self {
        Self { redis, world_id }
    }

    fn name(&self, Key { shard, generation }: Key) -> String {
        format!("cellmesh:{:016x}:{shard:x}:{generation}", self.world_id)
    }

    /// Writes the changes since `since_version`. Returns false if neither the hash nor SQL has that
    /// version.
    pub(crate) async fn write(
        &self,
        key: Key,
        since_version: u64,
        checkpoint: Checkpoint,
    ) -> RedisResult<bool> {
        let Checkpoint {
            records,
            base,
            stamp,
        } = checkpoint;
        let needed = if since_version > base {
            since_version
        } else {
            0
        };
        let version = format!("{:0VERSION_DIGITS$}", records.version);

        let mut write = WRITE.key(self.name(key));
        write
            .arg(&version)
            .arg(EXPIRY_SECONDS)
            .arg(needed)
            .arg(base)
            .arg(stamp.writer)
            .arg(stamp.beat);

        let value = |item: Records| [version.as_bytes(), &item.encode_to_vec()].concat();
        for record in records.records {
            write.arg(record.address.unwrap_or_default().encode_to_vec());
            write.arg(value(Records {
                records: vec![record],
                ..Records::default()
            }));
        }
        for call in records.calls {
            write.arg(format!("call {}", call.id.unwrap_or_default()));
            write.arg(value(Records {
                calls: vec![call],
                ..Records::default()
            }));
        }

        self.redis
            .run(|mut redis| async move { write.invoke_async(&mut redis).await })
            .await
    }

    /// Removes the changes up to `version`, which SQL now has.
    pub(crate) async fn trim(&self, key: Key, version: u64) -> RedisResult<()> {
        let mut trim = TRIM.key(self.name(key));
        trim.arg(version).arg(VERSION_DIGITS);
        self.redis
            .run(|mut redis| async move { trim.invoke_async(&mut redis).await })
            .await
    }

    /// Reads the changes after `after_version`, if there are any.
    pub(crate) async fn read(
        &self,
        key: Key,
        after_version: u64,
    ) -> RedisResult<Option<Checkpoint>> {
        let read = || {
            self.redis
                .run(|mut redis| async move { redis.hgetall(self.name(key)).await })
        };
        // Retry once: the first use of a broken connection fails, and the second reconnects.
        let fields: HashMap<Vec<u8>, Vec<u8>> = match read().await {
            Err(_) => read().await?,
            Ok(fields) => fields,
        };

        let field = |name: &str| number(fields.get(name.as_bytes())?);
        let (Some(base), Some(writer), Some(beat)) =
            (field("base"), field("writer"), field("beat"))
        else {
            return Ok(None);
        };

        let mut records = Records {
            version: after_version,
            ..Records::default()
        };
        for value in fields
            .into_values()
            .filter(|value| value.len() > VERSION_DIGITS)
        {
            let mut digits = Bytes::from(value);
            let item = Records::decode(digits.split_off(VERSION_DIGITS)).ok();
            let (version, item) = number(&digits)
                .zip(item)
                .ok_or((ErrorKind::UnexpectedReturnType, "not a checkpoint"))?;
            if version > after_version {
                records.version = records.version.max(version);
                records.records.extend(item.records);
                records.calls.extend(item.calls);
            }
        }
        Ok((records.version > after_version).then_some(Checkpoint {
            records,
            base,
            stamp: Stamp { writer, beat },
        }))
    }

    /// Writes a key each second, so that a failover is followed and an outage is reported even in
    /// an idle world.
    pub(crate) async fn keep_probing(&self, node: &Node) -> Infallible {
        let is_up = node.health().store_up("redis");
        let key = &format!("cellmesh:{:016x}:probe", self.world_id);
        loop {
            self.redis.follow_sentinels().await;
            let written: RedisResult<()> = self
                .redis
                .run(|mut redis| async move { redis.set_ex(key, 1, 10).await })
                .await;
            let was_up = is_up.set(written.is_ok().into()) == 1;
            if let (Err(error), true) = (written, was_up) {
                tracing::warn!(
                    "Redis takes no writes, so a crash goes back to the last save in SQL: {error}"
                );
            }
            time::sleep(PROBE_PERIOD).await;
        }
    }
}

fn number(digits: &[u8]) -> Option<u64> {
    str::from_utf8(digits).ok()?.parse().ok()
}
