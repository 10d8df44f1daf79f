//! Exports a whole world to a file, and imports one. `archive.proto` defines the format.

mod rows;

use std::{
    fs::{self, File},
    io::{BufReader, BufWriter},
    path::Path,
};

use anyhow::{Context, Result, ensure};
use cellmesh_proto::{
    archive::{Entry, Header, Record, Shard, entry::Body},
    sealed::{self, ARCHIVE, damaged},
    shard::CallChange,
};

use crate::{
    game_data::tables,
    outbox::calls,
    shards::records,
    sql::{Database, Mode, Purpose, Transaction, id_of, row},
};

/// The most records in one write during an import.
const BATCH_MAX: usize = 64;

/// A summary of an archive.
#[derive(Debug, Default)]
pub struct Contents {
    /// The game's name, if one has run.
    pub game: Option<String>,
    /// The number of base shards, which the persistence service must be given.
    pub base_shards: u32,
    /// The number of records: parts of entities, and shards' own states.
    pub records: u64,
    /// The number of pending durable calls.
    pub calls: u64,
}

/// Writes a consistent snapshot of SQL to a new file. The world may be running.
pub async fn export(database_url: &str, path: &Path) -> Result<Contents> {
    let database = Database::open(database_url, Purpose::Export).await?;
    let file =
        File::create_new(path).with_context(|| format!("cannot create {}", path.display()))?;
    let written = write_world(&database, file).await;
    if written.is_err() {
        let _ = fs::remove_file(path);
    }
    database.close().await;
    written.with_context(|| format!("cannot export to {}", path.display()))
}

async fn write_world(database: &Database, file: File) -> Result<Contents> {
    let mut file = sealed::Writer::new(ARCHIVE, BufWriter::new(file))?;
    let mut put = |body: Body| file.put(&Entry { body: Some(body) });

    let mut transaction = database.begin_as(Mode::Export).await?;
    let (game,): (Option<String>,) = transaction.fetch_one("SELECT game FROM world", []).await?;
    let mut contents = Contents {
        game: game.clone(),
        base_shards: database.base_shards,
        ..Contents::default()
    };
    put(Body::Header(Header {
        format: ARCHIVE.version,
        game,
        base_shards: database.base_shards,
    }))?;

    let shards =
        "SELECT id, epoch, generation, saved_version, name, closed_at FROM shards ORDER BY id";
    for (id, epoch, generation, saved_version, name, closed_at) in
        transaction.fetch(shards, []).await?
    {
        let [id, epoch, generation, saved_version] =
            [id, epoch, generation, saved_version].map(i64::cast_unsigned);
        put(Body::Shard(Shard {
            id,
            name,
            epoch,
            generation,
            saved_version,
            closed_at,
        }))?;
    }
    let select = "SELECT holder, entity, part, hop, residence, data FROM records ORDER BY holder, entity, part";
    let mut rows = transaction.rows(select, []);
    while let Some((holder, entity, part, hop, residence, data)) = rows.next().await? {
        let record = Some(records::record((entity, part, hop, residence, data)));
        put(Body::Record(Record {
            holder: i64::cast_unsigned(holder),
            record,
        }))?;
        contents.records += 1;
    }
    drop(rows);

    let mut rows = transaction.rows(
        "SELECT id, holder, data, due, timer_of FROM calls ORDER BY id",
        [],
    );
    while let Some::<(_, i64, Vec<u8>, i64, Option<_>)>((id, holder, data, due, timer_of)) =
        rows.next().await?
    {
        let id = Some(id_of(id));
        let holder = Some(holder.cast_unsigned());
        let timer_of = timer_of.map(id_of);
        let call = CallChange {
            id,
            holder,
            data: data.into(),
            due: due.cast_unsigned(),
            timer_of,
            ..Default::default()
        };
        put(Body::Call(call))?;
        contents.calls += 1;
    }
    drop(rows);

    let mut rows = transaction.rows("SELECT replaces, digest, data FROM pushed_tables", []);
    while let Some(row) = rows.next().await? {
        put(Body::Tables(tables::pushed(row)))?;
    }
    drop(rows);

    for (table, columns) in rows::TABLES {
        let mut rows = transaction.rows(rows::select(table, columns), []);
        while let Some(row) = rows.next_untyped().await? {
            put(Body::Row(rows::read(table, columns, &row)))?;
        }
    }

    transaction.commit().await?;
    file.seal()?.get_ref().sync_all()?;
    Ok(contents)
}

/// Imports an archive into a database that holds no world yet, in one transaction.
pub async fn import(database_url: &str, path: &Path) -> Result<Contents> {
    let cannot = || format!("cannot import {}", path.display());
    let file = File::open(path).with_context(cannot)?;
    let mut reader = Reader::new(ARCHIVE, BufReader::new(file)).with_context(cannot)?;
    let Some(Body::Header(header)) = next_body(&mut reader).with_context(cannot)? else {
        return Err(damaged("no header")).with_context(cannot);
    };
    ARCHIVE.check_version(header.format).with_context(cannot)?;

    let database = Database::open(database_url, Purpose::Import).await?;
    let mut transaction = database.begin_as(Mode::Import).await?;
    let contents = read_world(&mut transaction, header, reader)
        .await
        .with_context(cannot)?;
    transaction.commit().await?;
    database.close().await;
    Ok(contents)
}

async fn read_world(
    transaction: &mut Transaction,
    header: Header,
    mut reader: Reader,
) -> Result<Contents> {
    let Header {
        game, base_shards, ..
    } = header;
    let insert = "INSERT INTO world (singleton, id, game, base_shards) VALUES (1, $1, $2, $3) ON CONFLICT DO NOTHING";
    let cells = row![
        cellmesh_mesh::random_id(),
        game.as_deref(),
        i64::from(base_shards)
    ];
    let is_new = transaction.execute(insert, cells).await? == 1;
    ensure!(
        is_new,
        "the database holds a world already; import into one that no service has started on"
    );

    let mut contents = Contents {
        game,
        base_shards,
        ..Contents::default()
    };
    let mut batch = Vec::new();
    loop {
        let body = next_body(&mut reader)?;
        if batch.len() >= BATCH_MAX || !matches!(body, Some(Body::Record(_))) {
            let records = batch.iter().map(|(holder, record)| (*holder, record));
            records::write(transaction, records.collect()).await?;
            batch.clear();
        }
        let Some(body) = body else {
            return Ok(contents);
        };
        match body {
            Body::Header(_) | Body::Seal(_) => {
                return Err(damaged("an entry is out of place").into());
            }
            Body::Shard(shard) => insert_shard(transaction, shard).await?,
            Body::Record(record) => {
                contents.records += 1;
                batch.extend(record.record.map(|part| (record.holder, part)));
            }
            Body::Call(call) => calls::keep(transaction, &call)
                .await
                .map(|()| contents.calls += 1)?,
            Body::Tables(pushed) => tables::write(transaction, pushed).await?,
            Body::Row(row) => rows::write(transaction, row).await?,
        }
    }
}

async fn insert_shard(transaction: &mut Transaction, shard: Shard) -> sqlx::Result<()> {
    let Shard {
        id,
        name,
        epoch,
        generation,
        saved_version,
        closed_at,
    } = shard;
    let insert = "INSERT INTO shards (id, name, epoch, generation, saved_version, closed_at) VALUES ($1, $2, $3, $4, $5, $6)";
    transaction
        .execute(
            insert,
            row![id, &*name, epoch, generation, saved_version, closed_at],
        )
        .await
        .map(drop)
}

type Reader = sealed::Reader<BufReader<File>>;

/// `None` at the end.
fn next_body(reader: &mut Reader) -> Result<Option<Body>> {
    let Some(Entry { body }) = reader.next_entry()? else {
        return Ok(None);
    };
    Ok(Some(body.ok_or_else(|| damaged("an entry is empty"))?))
}
