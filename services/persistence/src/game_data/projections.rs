//! Projections: the queryable copy of each entity's persisted fields, profile and index keys.

use std::collections::{BTreeMap, BTreeSet};

use cellmesh_proto::{
    digest,
    external_requests::{PAGE_BYTES_MAX, PAGE_MAX, has_projections},
    shard::{
        Id, Part, Projection, Record, Residence,
        external_request::Find,
        external_result::{Profile, Profiles},
    },
};
use prost::Message;
use sqlx::Result;

use crate::sql::{Transaction, id_of, row};

/// Updates the projections and index keys of records that have just been written.
pub(crate) async fn write(transaction: &mut Transaction, records: Vec<&Record>) -> Result<()> {
    let mut gone = Vec::new();
    let mut rows = Vec::new();
    let mut unindexed = BTreeSet::new();
    let mut keys = BTreeMap::new();
    for record in records {
        let address = record.address.unwrap_or_default();
        let id = address.id();
        let part = i64::from(address.part);
        let is_base = address.part() == Part::Base;
        if record.residence() == Residence::Gone && id.has_base() {
            gone.push(row![id, part]);
            if is_base {
                unindexed.insert(id);
            }
        } else if let Some(it) = Projection::decode(record.projection.clone())
            .ok()
            .filter(|it| !it.kind.is_empty())
        {
            let digest = i64::from_be_bytes(digest(&[&record.projection]));
            let fields = cellmesh_json::unpack(&it.fields);
            let online = i64::from(it.online);
            let fields = fields.to_string();
            rows.push(row![
                id,
                part,
                digest,
                &*it.kind,
                &*it.name,
                it.account,
                online,
                &*fields,
                &it.public[..]
            ]);
            keys.extend((is_base && it.replaces_keys).then_some((id, it.keys)));
        }
    }

    transaction
        .execute_bulk(
            "DELETE FROM projections WHERE (entity, part) IN (VALUES {rows})",
            gone,
        )
        .await?;

    macro_rules! upsert {
        () => {
            "INSERT INTO projections (entity, part, digest, kind, name, account, online, fields, public) VALUES {rows}
             ON CONFLICT (entity, part) DO UPDATE SET digest = excluded.digest, kind = excluded.kind,
                 name = excluded.name, account = excluded.account, online = excluded.online,
                 fields = excluded.fields, public = excluded.public
             WHERE projections.digest <> excluded.digest"
        };
    }
    let mut changed = Vec::new();
    if keys.is_empty() {
        transaction.execute_bulk(upsert!(), rows).await?;
    } else {
        changed = transaction
            .fetch_bulk(concat!(upsert!(), " RETURNING entity"), rows)
            .await?;
    }
    let changed = changed.into_iter().map(|(entity,)| id_of(entity));

    // Index keys are rewritten only for the entities whose projection has changed.
    let keys = Vec::from_iter(changed.filter_map(|id| keys.remove_entry(&id)));
    unindexed.extend(keys.iter().map(|(id, _)| *id));

    let unindexed = unindexed.into_iter().map(|id| row![id]).collect();
    transaction
        .execute_bulk(
            "DELETE FROM index_keys WHERE entity IN (VALUES {rows})",
            unindexed,
        )
        .await?;

    let keys = keys
        .iter()
        .flat_map(|(id, keys)| keys.iter().map(|key| row![key.index, &key.key[..], *id]))
        .collect();
    transaction
        .execute_bulk(
            "INSERT INTO index_keys (index_id, key, entity) VALUES {rows}",
            keys,
        )
        .await
        .map(drop)
}

/// Whether every base shard has backfilled these indexes and public fields for all its entities.
pub(crate) async fn are_complete(transaction: &mut Transaction, needs: &[i64]) -> Result<bool> {
    if needs.is_empty() {
        return Ok(true);
    }
    let select =
        "SELECT DISTINCT complete_projections FROM shards WHERE complete_projections IS NOT NULL";
    let lists: Vec<(Vec<u8>,)> = transaction.fetch(select, []).await?;
    Ok(lists
        .iter()
        .all(|(complete,)| has_projections(complete, needs)))
}

fn profile((entity, online, public): (Vec<u8>, i64, Vec<u8>)) -> Profile {
    Profile {
        entity: Some(id_of(entity)),
        online: online == 1,
        public: public.into(),
    }
}

pub(crate) async fn look_up(transaction: &mut Transaction, entities: &[Id]) -> Result<Profiles> {
    let select = "SELECT entity, online, public FROM projections WHERE part = 1 AND entity IN (VALUES {rows})";
    let entities = &entities[..entities.len().min(PAGE_MAX as usize)];
    let rows = transaction
        .fetch_bulk(select, entities.iter().map(|id| row![*id]).collect())
        .await?;
    let found = BTreeMap::from_iter(rows.into_iter().map(profile).map(|it| (it.entity, it)));
    Ok(Profiles {
        profiles: entities
            .iter()
            .filter_map(|id| found.get(&Some(*id)).cloned())
            .collect(),
        next: None,
    })
}

pub(crate) async fn find(transaction: &mut Transaction, find: Find) -> Result<Profiles> {
    // The limit is in the subquery, so that no query plan joins more than one page.
    macro_rules! select {
        ($order:literal) => {
            concat!(
                "SELECT key, page.entity, online, public FROM (SELECT key, entity FROM index_keys",
                " WHERE index_id = $1 AND key >= $2 AND key < $3 ORDER BY key ",
                $order,
                " LIMIT $4) page",
                " JOIN projections ON projections.entity = page.entity AND part = 1 ORDER BY key ",
                $order
            )
        };
    }
    let select = if find.descending {
        select!("DESC")
    } else {
        select!("ASC")
    };

    let limit = find.limit.clamp(1, PAGE_MAX);
    let rows: Vec<(Vec<u8>, _, _, Vec<u8>)> = transaction
        .fetch(
            select,
            row![
                find.index,
                &find.from[..],
                &find.to[..],
                i64::from(limit + 1)
            ],
        )
        .await?;

    let mut page = Profiles::default();
    let mut last = Vec::new();
    let mut bytes = 0;
    for (key, entity, online, public) in rows {
        if page.profiles.len() >= limit as usize || bytes >= PAGE_BYTES_MAX {
            return Ok(Profiles {
                next: Some(last.into()),
                ..page
            });
        }
        last = key;
        bytes += public.len();
        page.profiles.push(profile((entity, online, public)));
    }
    Ok(page)
}
