//! The game as this pod runs it now: its code, with either its built-in tables or pushed ones.

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use anyhow::{Context, Result};
use bytes::Bytes;
use cellmesh_mesh::Storage;
use cellmesh_proto::{ShardId, machine::Library, persistence::FetchTablesRequest, shard::Manifest};
use prost::Message;
use tokio::time;
use tonic::Status;

use crate::{Host, paths::Digested};

const TABLES_POLL_PERIOD: Duration = Duration::from_secs(1);

#[derive(Clone)]
pub(crate) struct LoadedGame {
    pub(crate) library: Arc<dyn Library>,
    pub(crate) game: String,
    pub(crate) version: String,
    /// Digest of the tables in use.
    pub(crate) tables: u64,
    /// Digest of the tables that the game was built with, or 0 if it has none.
    pub(crate) built_in_tables: u64,
    /// Digest of the last pushed tables, even if they were rejected, so they are fetched only once.
    offered_tables: u64,
    /// The names of the permanent spaces' cells.
    pub(crate) cells: BTreeMap<ShardId, String>,
    /// Grids and meshes, by the name of their space or template.
    pub(crate) terrains: Arc<BTreeMap<String, Digested>>,
}

/// Reads a game's manifest.
pub fn manifest_of(library: &dyn Library) -> Result<Manifest> {
    Manifest::decode(library.manifest()).context("the game's manifest cannot be read")
}

impl LoadedGame {
    pub(crate) fn new(library: Arc<dyn Library>) -> Result<Self> {
        let Manifest {
            game,
            version,
            tables,
            spaces,
            ..
        } = manifest_of(&*library)?;

        let cells = spaces
            .iter()
            .filter_map(|space| Some((ShardId(space.shard?), format!("cell/{}", space.name))));
        let cells = cells.collect();
        let terrains = spaces
            .into_iter()
            .filter_map(|space| Some((space.name, Digested::new(space.terrain?))));
        let terrains = Arc::new(terrains.collect());

        Ok(Self {
            library,
            game,
            version,
            tables,
            built_in_tables: tables,
            offered_tables: tables,
            cells,
            terrains,
        })
    }

    pub(crate) async fn with_tables(&self, rows: Bytes) -> Result<Self, String> {
        let library = Arc::clone(&self.library);
        let built_in_tables = self.built_in_tables;
        let reading = tokio::task::spawn_blocking(move || library.with_tables(rows)).await;
        let library = reading.map_err(|panic| panic.to_string())??;
        Self::new(library)
            .map(|it| Self {
                built_in_tables,
                ..it
            })
            .map_err(|error| error.to_string())
    }

    /// Switches to the latest pushed tables, if they are new. Tables that the game rejects are
    /// logged and skipped.
    pub(crate) async fn catch_up(&mut self, storage: &Storage) -> Result<(), Status> {
        let request = FetchTablesRequest {
            built_in: self.built_in_tables,
            known: self.offered_tables,
        };
        let pushed = if self.built_in_tables == 0 {
            None
        } else {
            storage.fetch_tables(request).await?
        };
        let Some(pushed) = pushed else { return Ok(()) };

        self.offered_tables = pushed.digest;
        match self.with_tables(pushed.rows).await {
            Ok(loaded_game) => *self = loaded_game,
            Err(reason) => tracing::error!("the tables that were pushed are passed over: {reason}"),
        }
        Ok(())
    }
}

impl Host {
    pub(crate) fn loaded_game(&self) -> Arc<LoadedGame> {
        Arc::clone(&self.loaded_game.borrow())
    }

    /// Publishes new code and newly pushed tables. Each shard reloads between two of its steps.
    pub(crate) async fn keep_current(&self) {
        let mut libraries = self.config.library.clone();
        let mut next = LoadedGame::clone(&self.loaded_game());
        loop {
            tokio::select! {
                biased;
                Ok(()) = libraries.changed() => match LoadedGame::new(Arc::clone(&libraries.borrow_and_update())) {
                    Ok(loaded_game) => next = loaded_game,
                    Err(error) => tracing::error!("{error:#}"),
                },
                () = time::sleep(TABLES_POLL_PERIOD) => {}
            }

            // While SQL is unreachable, the current tables stay in use.
            let _ = next.catch_up(&self.storage).await;
            if !Arc::ptr_eq(&next.library, &self.loaded_game().library) {
                tracing::info!(
                    version = next.version,
                    tables = format!("{:016x}", next.tables),
                    "reloading"
                );
                self.node
                    .announce(|member| member.version.clone_from(&next.version));
                self.loaded_game.send_replace(Arc::new(next.clone()));
            }
        }
    }
}
