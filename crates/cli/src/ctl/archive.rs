//! `cellmesh ctl export` and `import`, which work on the database itself.

use anyhow::{Context, Result, ensure};
use cellmesh_persistence::{
    archive::{self, Contents},
    sqlite_url,
};
use serde_json::json;

use super::Answer;
use crate::{args::Archive, dev};

pub(super) async fn copy_world(
    Archive {
        file,
        data,
        database_url,
    }: &Archive,
    exports: bool,
) -> Result<Answer> {
    let url = match data {
        Some(folder) if exports => {
            let database = folder.join(dev::DATABASE_FILE);
            ensure!(
                database.is_file(),
                "{} holds no world: it is no folder with a {}",
                folder.display(),
                dev::DATABASE_FILE
            );
            sqlite_url(&database)?
        }
        Some(folder) => {
            std::fs::create_dir_all(folder)
                .with_context(|| format!("cannot keep the world in {}", folder.display()))?;
            sqlite_url(&folder.join(dev::DATABASE_FILE))?
        }
        None => database_url
            .clone()
            .context("name the world with --data or --database-url")?,
    };

    let done = if exports {
        archive::export(&url, file).await?
    } else {
        archive::import(&url, file).await?
    };
    let Contents {
        game,
        base_shards,
        records,
        calls,
    } = done;

    let verb = if exports { "Exported" } else { "Imported" };
    let name = game.as_deref().unwrap_or("no game");
    let words = format!(
        "{verb} a world of {name} with {base_shards} base shards: {records} records, {calls} durable calls."
    );
    Ok(Answer {
        value: json!({ "game": game, "base_shards": base_shards, "records": records, "calls": calls }),
        words,
    })
}
