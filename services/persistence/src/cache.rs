//! Checkpoints in Redis: one hash for each generation of each shard, holding the records and calls that SQL does not have yet.
//!
//! Redis never fences. An owner that has been replaced writes to its own generation's hash, which nobody reads again.

use std::{sync::LazyLock, time::Duration};

use anyhow::Context;
use bytes::Bytes;
use cellmesh_mesh::{Secret, tls};
use cellmesh_proto::shard::Records;
use prost::Message;
use redis::{
    AsyncCommands, ClientTlsConfig, ErrorKind, IntoConnectionInfo, RedisResult, Script, TlsCertificates,
    aio::{ConnectionManager, ConnectionManagerConfig},
};

const TIMEOUT: Duration = Duration::from_secs(2);
/// Only a hash that is abandoned lives this long.
const EXPIRY_SECONDS: u64 = 30 * 24 * 3600;
/// A value is its version in this many decimal digits, and then `Records` with one record or one call.
const VERSION_DIGITS: usize = 15;

/// A checkpoint that arrives late must not replace a newer one, and one whose forerunner is lost must not be taken.
static WRITE: LazyLock<Script> = LazyLock::new(|| {
    Script::new(
        "local held = tonumber(redis.call('HGET', KEYS[1], 'version') or 0)
         if held > tonumber(ARGV[1]) then return 1 end
         if held < tonumber(ARGV[3]) then return 0 end
         for i = 4, #ARGV, 1000 do redis.call('HSET', KEYS[1], unpack(ARGV, i, math.min(i + 999, #ARGV))) end
         redis.call('HSET', KEYS[1], 'version', ARGV[1])
         redis.call('EXPIRE', KEYS[1], ARGV[2])
         return 1",
    )
});

/// Usually the whole hash is in SQL now. If a checkpoint came meanwhile, what that wrote stays.
static TRIM: LazyLock<Script> = LazyLock::new(|| {
    Script::new(
        "local function stored(field)
           return tonumber(string.sub(redis.call('HGET', KEYS[1], field) or '0', 1, ARGV[2])) <= tonumber(ARGV[1])
         end
         if stored('version') then redis.call('UNLINK', KEYS[1]) return end
         for _, field in ipairs(redis.call('HKEYS', KEYS[1])) do
           if stored(field) then redis.call('HDEL', KEYS[1], field) end
         end",
    )
});

/// The way to Redis.
#[derive(Clone, Debug)]
pub struct RedisConfig {
    /// `redis://` or `rediss://`.
    pub url: Secret,
    /// Wins over one in the URL.
    pub password: Option<Secret>,
    /// For `rediss://`.
    pub tls: tls::Files,
}

impl From<String> for RedisConfig {
    fn from(url: String) -> Self {
        Self { url: url.into(), password: None, tls: tls::Files::default() }
    }
}

pub(crate) struct Cache {
    redis: ConnectionManager,
    world_id: u64,
}

impl Cache {
    /// Connects on first use, for Redis may start later and the world runs without it.
    pub(crate) fn connect(RedisConfig { url, password, tls }: &RedisConfig) -> anyhow::Result<ConnectionManager> {
        let mut place = url
            .expose()
            .into_connection_info()
            .ok()
            .context("the Redis URL must be redis:// or rediss://[USER@]HOST:PORT")?;
        if let Some(password) = password {
            let settings = place.redis_settings().clone().set_password(password.expose());
            place = place.set_redis_settings(settings);
        }
        let client_tls =
            tls.read_identity()?.map(|(client_cert, client_key)| ClientTlsConfig { client_cert, client_key });
        let client = match (tls.read_authority()?, client_tls) {
            (None, None) => redis::Client::open(place)?,
            (root_cert, client_tls) => redis::Client::build_with_tls(place, TlsCertificates { client_tls, root_cert })
                .context("Redis's TLS needs a rediss:// URL, and valid PEM files")?,
        };
        let config = ConnectionManagerConfig::new().set_number_of_retries(0);
        let config = config.set_response_timeout(Some(TIMEOUT)).set_connection_timeout(Some(TIMEOUT));
        Ok(ConnectionManager::new_lazy_with_config(client, config)?)
    }

    pub(crate) fn new(redis: ConnectionManager, world_id: u64) -> Self {
        Self { redis, world_id }
    }

    fn key(&self, shard: u64, generation: u64) -> String {
        format!("cellmesh:{:016x}:{shard:x}:{generation}", self.world_id)
    }

    /// Says whether it was taken: only if the hash has reached the version `needed`.
    pub(crate) async fn write(&self, shard: u64, generation: u64, needed: u64, records: Records) -> RedisResult<bool> {
        let mut write = WRITE.key(self.key(shard, generation));
        let version = format!("{:0VERSION_DIGITS$}", records.version);
        write.arg(&version).arg(EXPIRY_SECONDS).arg(needed);
        let value = |item: Records| [version.as_bytes(), &item.encode_to_vec()].concat();
        for record in records.records {
            write.arg(record.address.unwrap_or_default().encode_to_vec());
            write.arg(value(Records { records: vec![record], ..Records::default() }));
        }
        for call in records.calls {
            write.arg(format!("call {}", call.id.unwrap_or_default()));
            write.arg(value(Records { calls: vec![call], ..Records::default() }));
        }
        write.invoke_async(&mut self.redis.clone()).await
    }

    /// Forgets what is no newer than a version that SQL has.
    pub(crate) async fn trim(&self, shard: u64, generation: u64, version: u64) -> RedisResult<()> {
        TRIM.key(self.key(shard, generation))
            .arg(version)
            .arg(VERSION_DIGITS)
            .invoke_async(&mut self.redis.clone())
            .await
    }

    /// The records that are newer than a version.
    pub(crate) async fn read(&self, shard: u64, generation: u64, after_version: u64) -> RedisResult<Records> {
        let read = || async { self.redis.clone().hvals::<_, Vec<Vec<u8>>>(self.key(shard, generation)).await };
        // The first use of a broken connection fails, and makes a new one.
        let values = match read().await {
            Err(_) => read().await?,
            Ok(values) => values,
        };
        let mut newer = Records { version: after_version, ..Records::default() };
        for value in values.into_iter().filter(|value| value.len() > VERSION_DIGITS) {
            let mut digits = Bytes::from(value);
            let item = Records::decode(digits.split_off(VERSION_DIGITS)).ok();
            let version = str::from_utf8(&digits).ok().and_then(|digits| digits.parse::<u64>().ok());
            let (version, item) = version.zip(item).ok_or((ErrorKind::UnexpectedReturnType, "not a checkpoint"))?;
            if version > after_version {
                newer.version = newer.version.max(version);
                newer.records.extend(item.records);
                newer.calls.extend(item.calls);
            }
        }
        Ok(newer)
    }
}
