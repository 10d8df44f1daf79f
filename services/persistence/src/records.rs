//! The records' rows. Every write locks and checks its shard's row in the same transaction.

use std::collections::{BTreeMap, BTreeSet};

use cellmesh_proto::{
    ShardId,
    persistence::{Depth, Fence},
    shard::{Address, Claim, Id, Record, Records, Residence},
};
use futures_util::TryStreamExt;
use sqlx::{AnyConnection, Result};

use crate::{
    bulk::{self, row},
    database::{Database, id_of},
    errands::Done,
    projections, spaces,
};

/// Entities in one page of a scan.
const SCANNED_MAX: u64 = 128;
/// Entities that one save reads back for the cache, at most.
const IDLE_READ_BACK_MAX: usize = 32;

/// The writer's epoch is out of date.
pub(crate) struct Stale;

/// What a save has done, for the [cache of idle entities](crate::idle).
#[derive(Default)]
pub(crate) struct Saved {
    pub(crate) prior_version: u64,
    pub(crate) version: u64,
    pub(crate) changed: Vec<Id>,
    /// All parts of each entity of which one has gone idle, entity by entity.
    pub(crate) idle: Vec<Record>,
    pub(crate) done: Done,
}

type Row = (Vec<u8>, i64, i64, i64, Vec<u8>);

pub(crate) fn record((entity, part, hop, residence, data): Row) -> Record {
    let address = Address { entity: entity.try_into().ok().map(Id::from_bytes), part: part as i32 };
    Record {
        address: Some(address),
        hop: hop.cast_unsigned(),
        residence: residence as i32,
        data: data.into(),
        ..Record::default()
    }
}

fn key(record: &Record) -> (Vec<u8>, i64) {
    let address = record.address.unwrap_or_default();
    (address.id().to_bytes().to_vec(), address.part.into())
}

impl Database {
    pub(crate) async fn store(&self, fence: Fence, records: Records, depth: Depth) -> Result<Result<Saved, Stale>> {
        let (shard, version) = (fence.shard.cast_signed(), records.version.cast_signed());
        let mut transaction = self.pool.begin().await?;
        let prior_version: Option<i64> = sqlx::query_scalar(
            "UPDATE shards SET settled_generation = generation, prior_version = saved_version,
                               saved_version = CASE WHEN saved_version < $3 THEN $3 ELSE saved_version END,
                               owner = CASE WHEN $4 = 1 THEN NULL ELSE owner END,
                               epoch = epoch + $4
             WHERE id = $1 AND epoch = $2 RETURNING prior_version",
        )
        .bind(shard)
        .bind(fence.epoch.cast_signed())
        .bind(version)
        .bind(i64::from(depth != Depth::Store))
        .fetch_optional(&mut *transaction)
        .await?;
        let Some(prior_version) = prior_version.map(i64::cast_unsigned) else { return Ok(Err(Stale)) };
        let mut saved = Saved { prior_version, version: prior_version.max(records.version), ..Saved::default() };
        // Otherwise a save that timed out has arrived after the one that replaced it.
        if prior_version <= records.version {
            let id = |record: &Record| record.address.unwrap_or_default().id();
            let idle = records.records.iter().filter(|record| record.residence() == Residence::Idle);
            let idle = BTreeSet::from_iter(idle.map(id).take(IDLE_READ_BACK_MAX));
            saved.changed = records.records.iter().map(id).collect();
            write(&mut transaction, shard, records.records).await?;
            // An earlier save may have landed unheard, and its calls have run since.
            let changes = records.calls.into_iter().filter(|change| change.version > prior_version);
            saved.done = self.change_calls(&mut transaction, fence.shard, changes.collect()).await?;
            for entity in idle {
                saved.idle.extend(load(&mut *transaction, fence.shard, entity).await?);
            }
        }
        if depth == Depth::Close {
            spaces::close(&mut transaction, shard).await?;
        }
        transaction.commit().await.map(|()| Ok(saved))
    }

    /// The entities that a shard does not start with, each with all its parts, up to a size.
    pub(crate) async fn idle_records(&self, shard: ShardId, bytes_max: usize) -> Result<Vec<Record>> {
        let select = sqlx::query_as(
            "SELECT entity, part, hop, residence, data FROM records
             WHERE holder = $1 AND entity NOT IN (SELECT entity FROM records WHERE holder = $1 AND residence = $2)
             ORDER BY entity, part",
        );
        let mut rows = select.bind(shard.0.cast_signed()).bind(Residence::Live as i64).fetch(&self.pool);
        let (mut records, mut bytes) = (Vec::new(), 0);
        while let Some(record) = rows.try_next().await?.map(record) {
            let entity = |record: &Record| record.address.unwrap_or_default().entity;
            if bytes >= bytes_max && records.last().map(entity) != Some(entity(&record)) {
                break;
            }
            bytes += record.data.len();
            records.push(record);
        }
        Ok(records)
    }

    pub(crate) async fn scan(&self, shard: u64, after: Option<Id>) -> Result<Vec<Id>> {
        let select =
            "SELECT entity FROM records WHERE holder = $1 AND part = 1 AND entity > $2 ORDER BY entity LIMIT $3";
        let rows =
            bulk::one(&mut *self.pool.acquire().await?, select, row![shard, after.unwrap_or_default(), SCANNED_MAX])
                .await?;
        Ok(bulk::read(rows)?.into_iter().map(|(entity,)| id_of(entity)).collect())
    }

    /// All that a shard starts with: each part that it holds of each entity that has a live one there.
    pub(crate) async fn live_records(&self, shard: u64) -> Result<Vec<Record>> {
        let select = sqlx::query_as(
            "SELECT entity, part, hop, residence, data FROM records
             WHERE holder = $1 AND residence <> $3
               AND entity IN (SELECT entity FROM records WHERE holder = $1 AND residence = $2)
             ORDER BY entity, part",
        );
        let select = select.bind(shard.cast_signed()).bind(Residence::Live as i64).bind(Residence::Gone as i64);
        Ok(select.fetch_all(&self.pool).await?.into_iter().map(record).collect())
    }

    pub(crate) async fn claim(&self, fence: Fence, claims: &[Claim]) -> Result<Result<Vec<bool>, Stale>> {
        let mut transaction = self.pool.begin().await?;
        // Shards, then records, each in the order of their keys: the same order as in every other transaction.
        let mut rows = BTreeMap::new();
        for shard in claims.iter().map(|claim| claim.source).chain([fence.shard]).collect::<BTreeSet<_>>() {
            rows.insert(shard, self.hold(&mut transaction, shard).await?);
        }
        if rows[&fence.shard].epoch != fence.epoch {
            return Ok(Err(Stale));
        }
        let mut order: Vec<usize> = (0..claims.len()).collect();
        order.sort_by_key(|index| claims[*index].record.as_ref().map(|record| record.address));
        let mut won = vec![false; claims.len()];
        for index in order {
            let claim = &claims[index];
            // A source that has been recovered since its offer has read this record, and runs it.
            let offer_stands = rows[&claim.source].generation == claim.source_generation;
            won[index] = claim_one(&mut transaction, fence.shard.cast_signed(), claim, offer_stands).await?;
        }
        transaction.commit().await.map(|()| Ok(won))
    }
}

pub(crate) async fn load(
    from: impl sqlx::Executor<'_, Database = sqlx::Any>,
    shard: u64,
    entity: Id,
) -> Result<Vec<Record>> {
    let select =
        sqlx::query_as("SELECT entity, part, hop, residence, data FROM records WHERE entity = $1 AND holder = $2");
    let select = select.bind(entity.to_bytes().to_vec()).bind(shard.cast_signed());
    Ok(select.fetch_all(from).await?.into_iter().map(record).collect())
}

async fn claim_one(transaction: &mut AnyConnection, holder: i64, claim: &Claim, offer_stands: bool) -> Result<bool> {
    let Some(record) = &claim.record else { return Ok(false) };
    let ((entity, part), token) = (key(record), claim.token.unwrap_or_default().to_bytes().to_vec());
    if offer_stands {
        let upsert = sqlx::query(
            "INSERT INTO records (entity, part, holder, hop, residence, claim, data) VALUES ($1, $2, $3, $4, $5, $6, $7)
             ON CONFLICT (entity, part) DO UPDATE SET holder = $3, hop = $4, residence = $5, claim = $6, data = $7
             WHERE records.hop < $4",
        );
        let upsert = upsert.bind(&entity).bind(part).bind(holder).bind(record.hop.cast_signed());
        let upsert = upsert.bind(i64::from(record.residence)).bind(&token).bind(&record.data[..]);
        if upsert.execute(&mut *transaction).await?.rows_affected() == 1 {
            return Ok(true);
        }
    }
    // It may be this very claim that won, and its answer that was lost.
    let earlier = sqlx::query("SELECT hop FROM records WHERE entity = $1 AND part = $2 AND claim = $3");
    Ok(earlier.bind(entity).bind(part).bind(token).fetch_optional(transaction).await?.is_some())
}

/// Writes a shard's records, but none that another shard has claimed since.
pub(crate) async fn write(transaction: &mut AnyConnection, holder: i64, records: Vec<Record>) -> Result<()> {
    let sorted: BTreeMap<_, _> = records.into_iter().map(|record| (record.address, record)).collect();
    // A record that never left its first shard has no copy that could come back, so it needs no tombstone.
    let (erased, kept): (Vec<_>, Vec<_>) =
        sorted.values().partition(|record| record.residence() == Residence::Gone && record.hop == 0);
    let upsert = "INSERT INTO records (entity, part, holder, hop, residence, data) VALUES {rows}
                  ON CONFLICT (entity, part) DO UPDATE SET residence = excluded.residence, data = excluded.data
                  WHERE records.holder = excluded.holder AND records.hop = excluded.hop RETURNING entity, part";
    let rows = kept.into_iter().map(|record| {
        let (entity, part) = key(record);
        row![&entity[..], part, holder, record.hop, i64::from(record.residence), &record.data[..]]
    });
    let mut written = bulk::run(transaction, upsert, rows.collect()).await?;
    let delete =
        "DELETE FROM records WHERE hop = 0 AND (entity, part, holder) IN (VALUES {rows}) RETURNING entity, part";
    let rows = erased.into_iter().map(key).map(|(entity, part)| row![&entity[..], part, holder]);
    written.extend(bulk::run(transaction, delete, rows.collect()).await?);
    let address = |(entity, part): (Vec<u8>, i64)| Some(Address { entity: Some(id_of(entity)), part: part as i32 });
    let written = bulk::read(written)?.into_iter().filter_map(|key| sorted.get(&address(key)));
    projections::write(transaction, written.collect()).await
}
