//! Filling the store from an exported world. What only operators use, such as bans and the audit
//! log, is left out, and so are analytics events.

use std::collections::BTreeMap;

use bytes::Bytes;
use cellmesh_proto::{
    ShardId,
    archive::{self, entry::Body, row::value::Value},
    shard::{Id, Part, Projection, projection::IndexKey},
};

use super::{
    GiftBatch, Row, ShardRow, Store,
    game_data::{Claim, GameData, Gifts, Score},
};

impl Store {
    pub(in crate::testing) fn import(base_shards: u32, entries: Vec<Body>) -> Self {
        let mut store = Self::new(base_shards);
        let mut tables = BTreeMap::<String, Vec<Columns>>::new();
        for body in entries {
            match body {
                Body::Shard(shard) => {
                    let row = ShardRow {
                        generation: shard.generation,
                        version: shard.saved_version,
                        is_closed: shard.closed_at.is_some(),
                        ..ShardRow::default()
                    };
                    store.shards.insert(ShardId(shard.id), row);
                }
                Body::Record(archive::Record { holder, record }) => {
                    let row = Row {
                        holder: ShardId(holder),
                        record: record.unwrap_or_default(),
                        claim: None,
                    };
                    store
                        .records
                        .insert(row.record.address.unwrap_or_default(), row);
                }
                Body::Call(call) => store.change_call(call),
                Body::Row(row) => tables
                    .entry(row.table)
                    .or_default()
                    .push(Columns(row.values)),
                Body::Header(_) | Body::Tables(_) | Body::Seal(_) => {}
            }
        }

        let rows = |table: &str| tables.get(table).into_iter().flatten();
        let data = &mut store.game_data;
        data.import_projections(rows("projections"), rows("index_keys"));
        data.import_claims(rows("claims"));
        data.import_scores(rows("scores"));
        data.import_gifts(rows("gift_batches"), rows("gift_codes"), rows("gift_uses"));
        store
    }
}

/// One row of an SQL table. A column that is null is absent.
struct Columns(BTreeMap<String, archive::row::Value>);

impl Columns {
    fn get(&self, column: &str) -> Option<&Value> {
        self.0.get(column)?.value.as_ref()
    }

    fn integer(&self, column: &str) -> Option<i64> {
        match self.get(column)? {
            Value::Integer(number) => Some(*number),
            _ => None,
        }
    }

    fn text(&self, column: &str) -> String {
        match self.get(column) {
            Some(Value::Text(text)) => text.clone(),
            _ => String::new(),
        }
    }

    fn bytes(&self, column: &str) -> Bytes {
        match self.get(column) {
            Some(Value::Bytes(bytes)) => bytes.clone(),
            _ => Bytes::new(),
        }
    }

    fn id(&self, column: &str) -> Option<Id> {
        self.bytes(column)[..].try_into().ok().map(Id::from_bytes)
    }
}

impl GameData {
    fn import_projections<'a>(
        &mut self,
        projections: impl Iterator<Item = &'a Columns>,
        keys: impl Iterator<Item = &'a Columns>,
    ) {
        for row in projections.filter(|row| row.integer("part") == Some(Part::Base as i64)) {
            let projection = Projection {
                kind: row.text("kind"),
                name: row.text("name"),
                account: row.id("account"),
                online: row.integer("online") == Some(1),
                public: row.bytes("public"),
                ..Projection::default()
            };
            self.projections
                .insert(row.id("entity").unwrap_or_default(), projection);
        }
        for row in keys {
            if let Some(projection) = self
                .projections
                .get_mut(&row.id("entity").unwrap_or_default())
            {
                projection.keys.push(IndexKey {
                    index: row.integer("index_id").unwrap_or_default(),
                    key: row.bytes("key"),
                });
            }
        }
    }

    fn import_claims<'a>(&mut self, rows: impl Iterator<Item = &'a Columns>) {
        for row in rows {
            let claim = Claim {
                owner: row.id("entity"),
                is_for_ever: row.integer("for_ever") == Some(1),
            };
            self.claims.insert(
                row.bytes("digest")[..].try_into().unwrap_or_default(),
                claim,
            );
        }
    }

    fn import_scores<'a>(&mut self, rows: impl Iterator<Item = &'a Columns>) {
        for row in rows {
            // The place has eight bytes for the score, and then eight for when it was reached.
            let place = row.bytes("place");
            let reached_at = place.get(8..).and_then(<[u8]>::first_chunk);
            let score = Score {
                points: row.integer("score").unwrap_or_default(),
                reached_at: reached_at.map_or(0, |bytes| u64::from_be_bytes(*bytes)),
                label: row.text("label"),
            };
            let entity = row.id("entity").unwrap_or_default();
            self.scores
                .insert((row.text("board"), row.text("season"), entity), score);
        }
    }

    fn import_gifts<'a>(
        &mut self,
        batches: impl Iterator<Item = &'a Columns>,
        codes: impl Iterator<Item = &'a Columns>,
        uses: impl Iterator<Item = &'a Columns>,
    ) {
        let mut by_name = BTreeMap::new();
        for row in batches {
            let batch = GiftBatch {
                codes: Default::default(),
                reward: row.bytes("reward"),
                expires_at: row.integer("expires_at").map(i64::cast_unsigned),
                per_code: row.integer("per_code").unwrap_or_default() as usize,
                per_player: row.integer("per_player").unwrap_or_default() as usize,
            };
            let uses = Vec::new();
            by_name.insert(row.text("name"), Gifts { batch, uses });
        }
        for row in codes {
            if let Some(gifts) = by_name.get_mut(&row.text("batch")) {
                gifts.batch.codes.insert(row.text("plain"));
            }
        }
        for row in uses {
            if let Some(gifts) = by_name.get_mut(&row.text("batch")) {
                let code = cellmesh_proto::external_requests::plain_code(&row.text("code"));
                gifts
                    .uses
                    .push((code, row.id("account").unwrap_or_default()));
            }
        }
        self.gifts = by_name.into_values().collect();
    }
}
