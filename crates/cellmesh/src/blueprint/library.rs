//! The interface through which the host loads a game and opens its shards.

use std::{panic, sync::Arc};

use bytes::Bytes;
use cellmesh_abi::Linking;
use cellmesh_proto::{
    ShardId,
    machine::{Library, Machine},
    shard::{Manifest, Records, Seed, manifest},
};
use prost::Message;

use super::Blueprint;
use crate::{Game, shard::Shard, table::Contents};

/// Checks a game and makes it ready to run, or says what is wrong with it.
pub fn link(game: Game, version: &str) -> Linking {
    let blueprint = Blueprint::check(game)?;
    Ok(Arc::new(Linked {
        tables: Arc::clone(&blueprint.built_in_tables),
        blueprint,
        version: version.to_owned(),
    }))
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
    version: String,
}

impl Library for Linked {
    fn manifest(&self) -> Bytes {
        let spaces = self.blueprint.spaces.iter().map(|space| manifest::Space {
            name: space.name.clone(),
            shard: (!space.is_template).then(|| ShardId::of_space(&space.name).0),
            grid: space.grid.as_ref().map(|grid| grid.walkable.clone()),
            never_split: space.never_split,
        });
        let manifest = Manifest {
            game: self.blueprint.schema.game.clone(),
            spaces: spaces.collect(),
            version: self.version.clone(),
            tables: self.tables.digest,
            declarations: self.blueprint.declarations(),
            schema: Some(self.blueprint.schema.clone()),
        };
        manifest.encode_to_vec().into()
    }

    fn with_tables(&self, rows: Bytes) -> Linking {
        Ok(Arc::new(Self {
            tables: self.blueprint.tables.read(&rows)?,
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
}
