//! `cellmesh ctl`.

use std::{path::Path, time::Duration};

use anyhow::{Context, Result, ensure};
use cellmesh_persistence::{
    archive::{self, Contents},
    sqlite_url,
};
use cellmesh_tables::Tables;
use reqwest::{Client, Url};

use crate::{
    args::{Archive, Ctl, CtlTables},
    dev, tables,
};

const PUSH_DEADLINE: Duration = Duration::from_secs(90);

pub(crate) async fn run(command: Ctl) -> Result<()> {
    match command {
        Ctl::Export(args) => copy_world(&args, true).await,
        Ctl::Import(args) => copy_world(&args, false).await,
        Ctl::Tables(CtlTables::Push { folder, admin }) => push_tables(&folder, &admin).await,
    }
}

async fn push_tables(folder: &Path, admin: &Url) -> Result<()> {
    let (tables, client) = (Tables::read_folder(folder)?, Client::builder().no_proxy().timeout(PUSH_DEADLINE).build()?);
    let response = client.put(admin.join("/v1/tables")?).body(tables.encode()).send().await;
    let response = response.with_context(|| format!("cannot reach an admin port at {admin}; name one with --admin"))?;
    let (status, text) = (response.status(), response.text().await?);
    ensure!(
        status.is_success(),
        "{}",
        if text.is_empty() { format!("{admin} answers {status}; is it the admin port?") } else { text }
    );
    println!("Every shard runs with {}.", tables::summary(&tables));
    Ok(())
}

async fn copy_world(Archive { file, data, database_url }: &Archive, exports: bool) -> Result<()> {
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
        None => database_url.clone().context("name the world with --data or --database-url")?,
    };
    let done = if exports { archive::export(&url, file).await? } else { archive::import(&url, file).await? };
    let (Contents { game, base_shards, records, calls }, verb) = (done, if exports { "Exported" } else { "Imported" });
    let game = game.as_deref().unwrap_or("no game");
    println!("{verb} a world of {game} with {base_shards} base shards: {records} records, {calls} durable calls.");
    Ok(())
}
