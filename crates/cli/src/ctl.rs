//! `cellmesh ctl`.

use anyhow::{Context, Result, ensure};
use cellmesh_persistence::{
    archive::{self, Contents},
    sqlite_url,
};

use crate::{
    args::{Archive, Ctl},
    dev,
};

pub(crate) async fn run(command: Ctl) -> Result<()> {
    let (Ctl::Export(args) | Ctl::Import(args)) = &command;
    let (Archive { file, data, database_url }, exports) = (args, matches!(command, Ctl::Export(_)));
    let url = match data {
        Some(folder) if exports => {
            let database = folder.join(dev::DATABASE_FILE);
            ensure!(database.is_file(), "{} holds no world", folder.display());
            sqlite_url(&database)?
        }
        Some(folder) => {
            std::fs::create_dir_all(folder)
                .with_context(|| format!("cannot keep the world in {}", folder.display()))?;
            sqlite_url(&folder.join(dev::DATABASE_FILE))?
        }
        None => database_url.clone().context("name the world with --data or --database-url")?,
    };
    let done = if exports { archive::export(&url, file).await? } else { archive::import(&url, file).await? };
    let (Contents { game, base_shards, records, calls }, verb) = (done, if exports { "Exported" } else { "Imported" });
    let game = game.as_deref().unwrap_or("no game");
    println!("{verb} a world of {game} with {base_shards} base shards: {records} records, {calls} durable calls.");
    Ok(())
}
