//! A world that starts from a studio's real data.

use std::{
    env, fs,
    path::Path,
    process::{self, Command},
    sync::atomic::{AtomicU32, Ordering},
};

use cellmesh_proto::{
    SECOND,
    archive::{Entry, entry::Body},
    sealed::{ARCHIVE, damaged},
    shard::{Part, Record, Residence, Stored, stored},
};
use prost::Message;

use super::{
    Code, OpenError, World, check,
    files::{check_game, read_entries},
    store::Store,
};
use crate::{
    Game,
    blueprint::Blueprint,
    ids::Side,
    shard::{SavedPart, Unreadable},
};

impl World {
    /// Starts a game on a copy of a stored world: a file from `cellmesh ctl export`, or the data
    /// folder of `cellmesh dev`. Nothing is written back.
    ///
    /// It is an error if this version of the game cannot read any stored entity, even one that
    /// sleeps. The clock goes on from the world's last save.
    ///
    /// A folder is read by running `cellmesh ctl export`. That program must be on the `PATH`, or be
    /// named by the variable `CELLMESH_BIN`.
    ///
    /// # Panics
    /// If the game is not valid.
    #[track_caller]
    pub fn open(game: Game, path: impl AsRef<Path>) -> Result<Self, OpenError> {
        let path = path.as_ref();
        let blueprint = check(game);
        let entries = if path.is_dir() {
            export_folder(path)
        } else {
            read_entries(ARCHIVE, path).map_err(|error| error.to_string())
        };
        let world = entries.and_then(|entries| Self::import(blueprint, entries));
        let mut world = world.map_err(|cause| OpenError::new(path, cause))?;
        world.step();
        Ok(world)
    }

    fn import(blueprint: std::sync::Arc<Blueprint>, entries: Vec<Entry>) -> Result<Self, String> {
        let mut bodies = entries.into_iter().filter_map(|entry| entry.body);
        let Some(Body::Header(header)) = bodies.next() else {
            return Err(damaged("no header").to_string());
        };
        ARCHIVE
            .check_version(header.format)
            .map_err(|error| error.to_string())?;
        if let Some(game) = &header.game {
            check_game(game, &blueprint.schema.game)?;
        }

        let mut code = Code::new(blueprint.clone().into_library("test"));
        let mut last_save = None;
        let mut stored = Vec::new();
        for body in bodies {
            match body {
                Body::Tables(pushed)
                    if pushed.replaces.contains(&blueprint.built_in_tables.digest) =>
                {
                    code = Code::new(code.library.with_tables(pushed.rows)?);
                }
                Body::Record(ref row) => {
                    let record = row.record.clone().unwrap_or_default();
                    let saved_at = check_record(&blueprint, &record).map_err(|error| {
                        let entity = record.address.unwrap_or_default().id();
                        format!("this version cannot read the entity {entity}: {error}")
                    })?;
                    last_save = last_save.max(saved_at);
                    stored.push(body);
                }
                body => stored.push(body),
            }
        }

        let mut world = Self::unopened(code, Store::import(header.base_shards, stored), 0);
        if let Some(saved_at) = last_save {
            world.now = saved_at.next_multiple_of(SECOND);
        }
        world.try_open_missing()?;
        Ok(world)
    }
}

/// For a shard's own record, returns when it was saved.
fn check_record(blueprint: &Blueprint, record: &Record) -> Result<Option<u64>, Unreadable> {
    if record.residence() == Residence::Gone {
        return Ok(None);
    }
    match Stored::decode(record.data.clone())?.body {
        Some(stored::Body::Shard(state)) => return Ok(Some(state.now)),
        Some(stored::Body::Entity(state)) => {
            let part = SavedPart::try_from(state)?;
            let is_base = record.address.unwrap_or_default().part() == Part::Base;
            // The engine keeps an entity of an unknown kind as it is.
            if blueprint.kind_named(&part.kind).is_some() {
                part.decode(blueprint, if is_base { Side::Base } else { Side::Cell })?;
            }
        }
        _ => {}
    }
    Ok(None)
}

/// Only the `cellmesh` program has SQLite, which would add a minute to the build of every game.
fn export_folder(folder: &Path) -> Result<Vec<Entry>, String> {
    static EXPORTS: AtomicU32 = AtomicU32::new(0);

    let number = EXPORTS.fetch_add(1, Ordering::Relaxed);
    let file = folder.join(format!("test-{}-{number}.world", process::id()));
    let program = env::var_os("CELLMESH_BIN").unwrap_or_else(|| "cellmesh".into());
    let mut export = Command::new(&program);
    export
        .args(["ctl", "export", "--data"])
        .arg(folder)
        .arg(&file);
    let output = export.output().map_err(|error| {
        format!(
            "a folder is read by the program {}, which cannot be run ({error}); put it on the PATH, or name it in CELLMESH_BIN",
            program.display()
        )
    })?;
    if !output.status.success() {
        let said = String::from_utf8_lossy(&output.stderr);
        return Err(said.trim().trim_start_matches("error: ").to_owned());
    }
    let entries = read_entries(ARCHIVE, &file);
    let _ = fs::remove_file(file);
    entries.map_err(|error| error.to_string())
}
