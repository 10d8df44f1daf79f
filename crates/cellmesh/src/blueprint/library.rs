//! The interface through which the host loads a game and opens its shards.

use std::{panic, sync::Arc};

use bytes::Bytes;
use cellmesh_abi::Linking;
use cellmesh_proto::{
    ShardId,
    machine::{Bot, Library, Machine},
    shard::{Manifest, Records, Seed, manifest},
};
use prost::Message;

use super::Blueprint;
use crate::{Census, Game, shard::Shard, table::Contents};

/// Checks a game and makes it ready to run, or says what is wrong with it.
pub fn link(game: Game, version: &str) -> Linking {
    Ok(Blueprint::check(game)?.into_library(version))
}

impl Blueprint {
    pub(crate) fn into_library(self: Arc<Self>, version: &str) -> Arc<dyn Library> {
        Arc::new(Linked {
            tables: Arc::clone(&self.built_in_tables),
            table_rows: Bytes::from_static(self.tables.built_in),
            blueprint: self,
            version: version.to_owned(),
        })
    }
}

/// Logs an error if the game was compiled without overflow checks, which shows in `overflowing_sum`
/// not panicking.
pub fn check_overflow(overflowing_sum: fn() -> u8) {
    let hook = panic::take_hook();
    panic::set_hook(Box::new(|_| {}));
    let wraps = panic::catch_unwind(overflowing_sum).is_ok();
    panic::set_hook(hook);
    if wraps {
        log::error!(
            "this game's arithmetic wraps on overflow; add `overflow-checks = true` under `[profile.release]` in its \
             workspace's Cargo.toml"
        );
    }
}

#[derive(Clone)]
struct Linked {
    blueprint: Arc<Blueprint>,
    tables: Arc<Contents>,
    /// What `tables` was read from.
    table_rows: Bytes,
    version: String,
}

impl Library for Linked {
    fn manifest(&self) -> Bytes {
        let spaces = self.blueprint.spaces.iter().map(|space| manifest::Space {
            name: space.name.clone(),
            shard: (!space.is_template).then(|| ShardId::of_space(&space.name).0),
            terrain: (space.terrain.as_ref()).map(|it| it.for_searches().encode_to_vec().into()),
            never_split: space.never_split,
        });
        let manifest = Manifest {
            game: self.blueprint.schema.game.clone(),
            spaces: spaces.collect(),
            version: self.version.clone(),
            tables: self.tables.digest,
            declarations: self.blueprint.declarations(),
            schema: Some(self.blueprint.schema.clone()),
            has_bot: self.blueprint.bot.is_some(),
            invariants: self
                .blueprint
                .invariants
                .iter()
                .map(|it| it.name.to_owned())
                .collect(),
        };
        manifest.encode_to_vec().into()
    }

    fn table_rows(&self) -> Bytes {
        self.table_rows.clone()
    }

    fn with_tables(&self, rows: Bytes) -> Linking {
        Ok(Arc::new(Self {
            tables: self.blueprint.tables.read(&rows)?,
            table_rows: rows,
            ..self.clone()
        }))
    }

    fn check_gift(&self, reward: Bytes) -> Result<(), String> {
        self.blueprint.check_gift(&reward, &self.tables)
    }

    fn open(&self, seed: Bytes, records: Bytes) -> Result<Box<dyn Machine>, String> {
        let seed = Seed::decode(seed).map_err(|error| error.to_string())?;
        let records = Records::decode(records).map_err(|error| error.to_string())?;
        let mut shard = Shard::open(Arc::clone(&self.blueprint), seed, records)
            .map_err(|error| error.to_string())?;
        shard.world.tables = Arc::clone(&self.tables);
        Ok(Box::new(shard))
    }

    fn new_bot(&self, seed: u64) -> Result<Box<dyn Bot>, String> {
        let new_bot = self.blueprint.bot.ok_or("the game has no bot")?;
        Ok(new_bot(seed))
    }

    fn check_invariants(&self, records: Bytes) -> Result<(), String> {
        let records = Records::decode(records).map_err(|error| error.to_string())?;
        Census::new(records.records).check(&self.blueprint.invariants)
    }
}
