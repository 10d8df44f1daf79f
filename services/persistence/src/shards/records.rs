//! The records' rows: saves, loads, and the claims that decide hand-offs.
//!
//! A record's row names its holder, and its hop, which rises with each hand-off. Invariants:
//!
//! - A save or a claim locks its shard's row and checks the epoch in the same transaction, so a
//!   replaced owner writes nothing.
//! - A save updates a record only if the holder and the hop still match. Only a claim changes
//!   those.
//! - A claim wins only if it raises the hop and its source's offer still stands. So at most one
//!   claim wins each hop.
//! - Saves and claims can be retried: a save applies only the call changes that are newer than
//!   SQL's version, and a winning claim is recognised by its token.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use cellmesh_proto::{
    Micros, ShardId,
    persistence::{Depth, Fence},
    shard::{Address, Claim, Id, Record, Records, Residence},
};
use sqlx::Result;

use crate::{
    game_data::projections,
    outbox::{self, Done},
    shards::instances,
    shards::ownership,
    shards::tombstones,
    sql::{Cell, Database, Mode, Transaction, id_of, row},
};

/// Entities in one page of a scan.
const SCANNED_MAX: u64 = 128;
/// The most idle entities that one save reads back for the cache.
const IDLE_READ_BACK_MAX: usize = 32;

/// Locks the rows of the shards whose fences hold, and returns the versions that they had.
macro_rules! raise_versions {
    ($condition:literal) => {
        concat!(
            "WITH saves (shard, fence, version, settled, lets_go, base, projects, complete) AS (VALUES {rows})
             UPDATE shards SET
                 settled_generation = generation,
                 prior_version = saved_version,
                 saved_version = CASE WHEN saved_version < version THEN version ELSE saved_version END,
                 settled_version = CASE WHEN settled_version < settled THEN settled ELSE settled_version END,
                 complete_projections =
                     CASE WHEN projects = 1 AND saved_version <= version THEN complete ELSE complete_projections END,
                 owner = CASE WHEN lets_go = 1 THEN NULL ELSE owner END,
                 epoch = epoch + lets_go
             FROM saves WHERE id = shard AND epoch = fence AND saved_version >= base ",
            $condition,
            " RETURNING id, prior_version"
        )
    };
}

const RAISE_VERSIONS: &str = raise_versions!("");
/// Waits for no row, so it cannot deadlock in whatever order it locks them.
const RAISE_UNLOCKED_VERSIONS: &str = raise_versions!(
    "AND id IN (SELECT id FROM shards WHERE id IN (SELECT shard FROM saves) FOR UPDATE SKIP LOCKED)"
);

/// The writer's epoch is out of date, or SQL lacks the version that its records build on.
pub(crate) struct Stale;

/// A shard's changes, on their way to SQL.
pub(crate) struct Save {
    /// The shard, and the epoch in which the writer owns it.
    pub(crate) fence: Fence,
    /// The version that the writer knows SQL to have.
    pub(crate) base: u64,
    pub(crate) records: Records,
    pub(crate) depth: Depth,
    pub(crate) now: Micros,
}

impl Save {
    fn shard_row(&self) -> [Cell; 8] {
        let Self { fence, records, .. } = self;
        debug_assert!(
            records.settled_version <= records.version,
            "a save settles hand-offs that its shard has not begun"
        );
        row![
            fence.shard,
            fence.epoch,
            records.version,
            records.settled_version,
            i64::from(self.depth != Depth::Store),
            self.base,
            i64::from(records.complete_projections.is_some()),
            records.complete_projections.as_deref().unwrap_or_default()
        ]
    }

    /// The entities that go idle in this save, whose records are read back for the cache.
    fn idle_entities(&self) -> BTreeSet<Id> {
        let records = self.records.records.iter();
        let idle = records.filter(|record| record.residence() == Residence::Idle);
        idle.map(|record| key(record).0)
            .take(IDLE_READ_BACK_MAX)
            .collect()
    }
}

/// What a save has done, for the [cache of idle entities](crate::shards::idle).
#[derive(Default)]
pub(crate) struct Saved {
    pub(crate) prior_version: u64,
    pub(crate) version: u64,
    pub(crate) changed: Vec<Id>,
    /// All parts of each entity that has a newly idle part, grouped by entity.
    pub(crate) idle: Vec<Record>,
    pub(crate) done: Done,
}

type Row = (Vec<u8>, i64, i64, i64, Vec<u8>);

pub(crate) fn record((entity, part, hop, residence, data): Row) -> Record {
    let address = Address {
        entity: entity.try_into().ok().map(Id::from_bytes),
        part: part as i32,
    };
    Record {
        address: Some(address),
        hop: hop.cast_unsigned(),
        residence: residence as i32,
        data: data.into(),
        ..Record::default()
    }
}

fn key(record: &Record) -> (Id, i64) {
    let address = record.address.unwrap_or_default();
    (address.id(), address.part.into())
}

impl Database {
    /// Writes a save in one transaction. Any depth but `Store` also gives up the ownership.
    pub(crate) async fn store(&self, save: &Save) -> Result<Result<Saved, Stale>> {
        let mut transaction = self.begin_as(Mode::ByIndex).await?;
        let saved = store_all(&mut transaction, RAISE_VERSIONS, &[save])
            .await?
            .remove(0);
        if saved.is_some() && save.depth == Depth::Close {
            instances::close(&mut transaction, save.fence.shard, save.now).await?;
        }
        transaction.commit().await?;
        Ok(saved.ok_or(Stale))
    }

    /// Writes saves that share no row in one transaction. Gives `None` for a save that is stale, or
    /// whose shard's row is locked.
    pub(super) async fn store_together(&self, saves: &[Arc<Save>]) -> Result<Vec<Option<Saved>>> {
        let mut transaction = self.begin_as(Mode::ByIndex).await?;
        let raise = if self.is_sqlite() {
            RAISE_VERSIONS
        } else {
            RAISE_UNLOCKED_VERSIONS
        };
        let saves = Vec::from_iter(saves.iter().map(Arc::as_ref));
        let saved = store_all(&mut transaction, raise, &saves).await?;
        transaction.commit().await?;
        Ok(saved)
    }

    /// The parts of an entity that a shard holds.
    pub(crate) async fn load(&self, shard: u64, entity: Id) -> Result<Vec<Record>> {
        let mut transaction = self.begin_as(Mode::ByIndex).await?;
        let records = read(&mut transaction, shard, BTreeSet::from([entity])).await?;
        transaction.end_reading();
        Ok(records)
    }

    /// All parts of the entities that a shard does not start with, up to about `bytes_max`.
    pub(crate) async fn idle_records(
        &self,
        shard: ShardId,
        bytes_max: usize,
    ) -> Result<Vec<Record>> {
        let select = "SELECT entity, part, hop, residence, data FROM records
                      WHERE holder = $1 AND entity NOT IN (SELECT entity FROM records WHERE holder = $1 AND residence = $2)
                      ORDER BY entity, part";
        let mut transaction = self.begin().await?;
        let mut rows = transaction.rows(select, row![shard.0, Residence::Live as i64]);
        let mut records = Vec::new();
        let mut bytes = 0;
        while let Some(record) = rows.next().await?.map(record) {
            let entity = |record: &Record| record.address.unwrap_or_default().entity;
            if bytes >= bytes_max && records.last().map(entity) != Some(entity(&record)) {
                break;
            }
            bytes += record.data.len();
            records.push(record);
        }
        drop(rows);
        transaction.commit().await?;
        Ok(records)
    }

    pub(crate) async fn scan(&self, shard: u64, after: Option<Id>) -> Result<Vec<Id>> {
        let select = "SELECT entity FROM records WHERE holder = $1 AND part = 1 AND entity > $2 ORDER BY entity LIMIT $3";
        let rows = self
            .fetch(select, row![shard, after.unwrap_or_default(), SCANNED_MAX])
            .await?;
        Ok(rows.into_iter().map(|(entity,)| id_of(entity)).collect())
    }

    /// The records that a shard starts with: for each entity with a live part in the shard, all the
    /// parts that the shard holds.
    pub(crate) async fn live_records(&self, shard: u64) -> Result<Vec<Record>> {
        let select = "SELECT entity, part, hop, residence, data FROM records
                      WHERE holder = $1 AND residence <> $3
                        AND entity IN (SELECT entity FROM records WHERE holder = $1 AND residence = $2)
                      ORDER BY entity, part";
        let rows = self
            .fetch(
                select,
                row![shard, Residence::Live as i64, Residence::Gone as i64],
            )
            .await?;
        Ok(rows.into_iter().map(record).collect())
    }

    /// Decides hand-off claims for the shard in `fence`, and returns whether each has won.
    pub(crate) async fn claim(
        &self,
        fence: Fence,
        claims: &[Claim],
        now: Micros,
    ) -> Result<Result<Vec<bool>, Stale>> {
        let mut transaction = self.begin().await?;
        // Lock shards and then records, each in key order, as every transaction does, to avoid
        // deadlocks.
        let mut held = BTreeMap::new();
        for shard in claims
            .iter()
            .map(|claim| claim.source)
            .chain([fence.shard])
            .collect::<BTreeSet<_>>()
        {
            held.insert(shard, ownership::hold(&mut transaction, shard).await?);
        }
        if held[&fence.shard].epoch != fence.epoch {
            return transaction.commit().await.map(|()| Err(Stale));
        }

        let mut order: Vec<usize> = (0..claims.len()).collect();
        order.sort_by_key(|index| claims[*index].record.as_ref().map(|record| record.address));
        let mut won = vec![false; claims.len()];
        let mut taken = Vec::new();
        for index in order {
            let claim = &claims[index];
            // An offer is void if its source has been recovered since, because the source then runs
            // the record itself. It is also void once the source has acknowledged the hand-off's
            // outcome.
            let source = &held[&claim.source];
            debug_assert!(
                claim.record.as_ref().is_none_or(|record| record.hop > 0),
                "a claim raises the hop"
            );
            let offer_stands = source.generation == claim.source_generation
                && source.settled_version < claim.source_version;
            if offer_stands && take(&mut transaction, fence.shard, claim).await? {
                taken.push(claim);
                won[index] = true;
            } else {
                won[index] = has_won_before(&mut transaction, claim).await?;
            }
        }

        tombstones::note_handoffs(&mut transaction, taken, now).await?;
        transaction.commit().await.map(|()| Ok(won))
    }
}

/// Gives `None` for each save whose shard's row the statement `raise` passes over.
async fn store_all(
    transaction: &mut Transaction,
    raise: &'static str,
    saves: &[&Save],
) -> Result<Vec<Option<Saved>>> {
    let shard_rows = saves.iter().map(|save| save.shard_row()).collect();
    let raised: Vec<(i64, i64)> = transaction.fetch_bulk(raise, shard_rows).await?;
    let prior_versions = BTreeMap::from_iter(raised);

    let mut outcomes = Vec::new();
    let mut records = Vec::new();
    let mut call_rows = outbox::calls::Batch::default();
    for save in saves {
        let shard = save.fence.shard;
        let Some(prior_version) = prior_versions.get(&shard.cast_signed()) else {
            outcomes.push(None);
            continue;
        };
        let prior_version = prior_version.cast_unsigned();
        let mut saved = Saved {
            prior_version,
            version: prior_version.max(save.records.version),
            ..Saved::default()
        };

        // Skip a save that timed out and has now arrived after its replacement.
        if prior_version <= save.records.version {
            saved.changed = save
                .records
                .records
                .iter()
                .map(|record| key(record).0)
                .collect();
            records.extend(save.records.records.iter().map(|record| (shard, record)));

            // An earlier save may have landed without the writer hearing of it. Its calls may have
            // run since, and must not be filed again.
            let calls = save.records.calls.iter();
            let changes = calls
                .filter(|change| change.version > prior_version)
                .cloned()
                .collect();
            saved.done = outbox::change_calls(transaction, shard, changes, &mut call_rows).await?;
        }
        outcomes.push(Some(saved));
    }
    write(transaction, records).await?;
    call_rows.flush(transaction).await?;

    for (save, saved) in saves.iter().zip(&mut outcomes) {
        if let Some(saved) = saved
            && !saved.changed.is_empty()
        {
            saved.idle = read(transaction, save.fence.shard, save.idle_entities()).await?;
        }
    }
    Ok(outcomes)
}

/// The parts that a shard holds of some entities, grouped by entity.
async fn read(
    transaction: &mut Transaction,
    shard: u64,
    entities: BTreeSet<Id>,
) -> Result<Vec<Record>> {
    let select = "SELECT holder, entity, part, hop, residence, data FROM records WHERE entity IN (VALUES {rows})
                  ORDER BY entity, part";
    let rows = transaction
        .fetch_bulk(select, entities.into_iter().map(|id| row![id]).collect())
        .await?;
    let own = |(holder, entity, part, hop, residence, data): (i64, _, _, _, _, _)| {
        (holder.cast_unsigned() == shard).then(|| record((entity, part, hop, residence, data)))
    };
    Ok(rows.into_iter().filter_map(own).collect())
}

/// Gives a record to a shard, unless the record has already reached the claim's hop.
async fn take(transaction: &mut Transaction, holder: u64, claim: &Claim) -> Result<bool> {
    let Some(record) = &claim.record else {
        return Ok(false);
    };
    let (entity, part) = key(record);
    let upsert =
        "INSERT INTO records (entity, part, holder, hop, residence, claim, data) VALUES ($1, $2, $3, $4, $5, $6, $7)
                  ON CONFLICT (entity, part) DO UPDATE SET holder = $3, hop = $4, residence = $5, claim = $6, data = $7
                  WHERE records.hop < $4";
    let token = claim.token.unwrap_or_default();
    let cells = row![
        entity,
        part,
        holder,
        record.hop,
        i64::from(record.residence),
        token,
        &record.data[..]
    ];
    Ok(transaction.execute(upsert, cells).await? == 1)
}

/// Whether this is a retry of a claim that won, and whose answer was lost.
async fn has_won_before(transaction: &mut Transaction, claim: &Claim) -> Result<bool> {
    let Some((entity, part)) = claim.record.as_ref().map(key) else {
        return Ok(false);
    };
    let select = "SELECT hop FROM records WHERE entity = $1 AND part = $2 AND claim = $3";
    let cells = row![entity, part, claim.token.unwrap_or_default()];
    Ok(transaction
        .fetch_optional::<(i64,)>(select, cells)
        .await?
        .is_some())
}

/// Writes records, each for the shard that holds it, except those that another shard has claimed since.
pub(crate) async fn write(
    transaction: &mut Transaction,
    records: Vec<(u64, &Record)>,
) -> Result<()> {
    let mut sorted = BTreeMap::new();
    for (holder, record) in records {
        let address = record.address;
        let earlier = sorted.insert(address, (holder, record));
        debug_assert!(earlier.is_none(), "a save has two records of {address:?}");
    }

    // A record that never left its first shard has no copy that could come back, so it needs no
    // tombstone.
    let (erased, kept): (Vec<_>, Vec<_>) = sorted
        .values()
        .copied()
        .partition(|(_, record)| record.residence() == Residence::Gone && record.hop == 0);

    let mut written = upsert(transaction, kept).await?;

    let delete = "DELETE FROM records WHERE hop = 0 AND (entity, part, holder) IN (VALUES {rows}) RETURNING entity, part";
    let rows = erased.iter().map(|(holder, record)| {
        let (entity, part) = key(record);
        row![entity, part, *holder]
    });
    let deleted = transaction.fetch_bulk(delete, rows.collect()).await?;
    written.extend(only(erased, deleted));
    projections::write(transaction, written).await
}

/// Returns the records that were written.
async fn upsert<'r>(
    transaction: &mut Transaction,
    records: Vec<(u64, &'r Record)>,
) -> Result<Vec<&'r Record>> {
    macro_rules! upsert {
        () => {
            "INSERT INTO records (entity, part, holder, hop, residence, data) VALUES {rows}
             ON CONFLICT (entity, part) DO UPDATE SET residence = excluded.residence, data = excluded.data
             WHERE records.holder = excluded.holder AND records.hop = excluded.hop"
        };
    }
    let rows = || {
        let row = |(holder, record): &(u64, &Record)| {
            let (entity, part) = key(record);
            row![
                entity,
                part,
                *holder,
                record.hop,
                i64::from(record.residence),
                &record.data[..]
            ]
        };
        Vec::from_iter(records.iter().map(row))
    };

    // Nearly always all records are written, and reading their keys back would cost as much as sending them.
    if transaction.execute_bulk(upsert!(), rows()).await? == records.len() as u64 {
        return Ok(records.into_iter().map(|(_, record)| record).collect());
    }
    let returning = concat!(upsert!(), " RETURNING entity, part");
    let written = transaction.fetch_bulk(returning, rows()).await?;
    Ok(only(records, written))
}

/// The records whose keys a statement has returned.
fn only(records: Vec<(u64, &Record)>, keys: Vec<(Vec<u8>, i64)>) -> Vec<&Record> {
    let keys = BTreeSet::from_iter(keys.into_iter().map(|(entity, part)| (id_of(entity), part)));
    let records = records.into_iter().map(|(_, record)| record);
    records
        .filter(|record| keys.contains(&key(record)))
        .collect()
}
