//! Exports a whole world to a file, and imports one. `archive.proto` defines the format.

mod rows;

use std::{fmt::Display, path::Path};

use anyhow::{Context, Result, anyhow, bail, ensure};
use cellmesh_proto::{
    archive::{Entry, Header, Record, Seal, Shard, entry::Body},
    shard::CallChange,
};
use futures_util::{SinkExt, TryStreamExt};
use prost::Message;
use sha2::{Digest, Sha256};
use tokio::{
    fs::{self, File},
    io::{AsyncReadExt, AsyncWriteExt},
};
use tokio_util::codec::{FramedRead, FramedWrite, LengthDelimitedCodec};

use crate::{
    game_data::tables,
    outbox::calls,
    shards::records,
    sql::{Database, Mode, Purpose, Transaction, id_of, row},
};

const MAGIC: &[u8; 15] = b"cellmesh world\n";
const FORMAT: u32 = 1;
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

fn codec() -> LengthDelimitedCodec {
    LengthDelimitedCodec::builder()
        .max_frame_length(2 * cellmesh_mesh::MESSAGE_BYTES_MAX)
        .new_codec()
}

fn digest(hash: &mut Sha256, entry: &[u8]) {
    hash.update((entry.len() as u32).to_be_bytes());
    hash.update(entry);
}

/// Writes a consistent snapshot of SQL to a new file. The world may be running.
pub async fn export(database_url: &str, path: &Path) -> Result<Contents> {
    let database = Database::open(database_url, Purpose::Export).await?;
    let file = File::create_new(path)
        .await
        .with_context(|| format!("cannot create {}", path.display()))?;
    let written = write_world(&database, file).await;
    if written.is_err() {
        let _ = fs::remove_file(path).await;
    }
    database.close().await;
    written.with_context(|| format!("cannot export to {}", path.display()))
}

async fn write_world(database: &Database, mut file: File) -> Result<Contents> {
    file.write_all(MAGIC).await?;
    let mut file = FramedWrite::new(file, codec());
    let mut hash = Sha256::new();

    // Writes one entry. `None` writes the closing seal: the checksum of all earlier entries.
    let mut put = async |body: Option<Body>| {
        let body = body.unwrap_or_else(|| {
            Body::Seal(Seal {
                sha256: hash.clone().finalize().to_vec().into(),
            })
        });
        let entry = Entry { body: Some(body) }.encode_to_vec();
        digest(&mut hash, &entry);
        file.feed(bytes::Bytes::from(entry)).await
    };

    let mut transaction = database.begin_as(Mode::Export).await?;
    let (game,): (Option<String>,) = transaction.fetch_one("SELECT game FROM world", []).await?;
    let mut contents = Contents {
        game: game.clone(),
        base_shards: database.base_shards,
        ..Contents::default()
    };
    put(Some(Body::Header(Header {
        format: FORMAT,
        game,
        base_shards: database.base_shards,
    })))
    .await?;

    let shards =
        "SELECT id, epoch, generation, saved_version, name, closed_at FROM shards ORDER BY id";
    for (id, epoch, generation, saved_version, name, closed_at) in
        transaction.fetch(shards, []).await?
    {
        let [id, epoch, generation, saved_version] =
            [id, epoch, generation, saved_version].map(i64::cast_unsigned);
        put(Some(Body::Shard(Shard {
            id,
            name,
            epoch,
            generation,
            saved_version,
            closed_at,
        })))
        .await?;
    }
    let select = "SELECT holder, entity, part, hop, residence, data FROM records ORDER BY holder, entity, part";
    let mut rows = transaction.rows(select, []);
    while let Some((holder, entity, part, hop, residence, data)) = rows.next().await? {
        let record = Some(records::record((entity, part, hop, residence, data)));
        put(Some(Body::Record(Record {
            holder: i64::cast_unsigned(holder),
            record,
        })))
        .await?;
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
        put(Some(Body::Call(call))).await?;
        contents.calls += 1;
    }
    drop(rows);

    let mut rows = transaction.rows("SELECT replaces, digest, data FROM pushed_tables", []);
    while let Some(row) = rows.next().await? {
        put(Some(Body::Tables(tables::pushed(row)))).await?;
    }
    drop(rows);

    for (table, columns) in rows::TABLES {
        let mut rows = transaction.rows(rows::select(table, columns), []);
        while let Some(row) = rows.next_untyped().await? {
            put(Some(Body::Row(rows::read(table, columns, &row)))).await?;
        }
    }

    transaction.commit().await?;
    put(None).await?;
    SinkExt::<bytes::Bytes>::flush(&mut file).await?;
    file.get_ref().sync_all().await?;
    Ok(contents)
}

/// Imports an archive into a database that holds no world yet, in one transaction.
pub async fn import(database_url: &str, path: &Path) -> Result<Contents> {
    let cannot = || format!("cannot import {}", path.display());
    let mut reader = Reader::open(path).await.with_context(cannot)?;
    let Body::Header(header) = reader.next().await.with_context(cannot)? else {
        return Err(damaged("no header")).with_context(cannot);
    };
    let format = header.format;
    ensure!(
        format <= FORMAT,
        "{} has format {format}, and this version of Cellmesh reads up to {FORMAT}",
        path.display()
    );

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
    let mut holder = 0u64;
    let mut batch = Vec::new();
    loop {
        let body = reader.next().await?;
        if batch.len() >= BATCH_MAX
            || !matches!(&body, Body::Record(record) if record.holder == holder)
        {
            records::write(transaction, holder, std::mem::take(&mut batch)).await?;
        }
        match body {
            Body::Header(_) => return Err(damaged("a second header")),
            Body::Shard(shard) => insert_shard(transaction, shard).await?,
            Body::Record(record) => {
                holder = record.holder;
                contents.records += 1;
                batch.extend(record.record);
            }
            Body::Call(call) => calls::keep(transaction, &call)
                .await
                .map(|()| contents.calls += 1)?,
            Body::Tables(pushed) => tables::write(transaction, pushed).await?,
            Body::Row(row) => rows::write(transaction, row).await?,
            Body::Seal(_) => return Ok(contents),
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

struct Reader {
    entries: FramedRead<File, LengthDelimitedCodec>,
    hash: Sha256,
}

fn damaged(cause: impl Display) -> anyhow::Error {
    anyhow!("the file is damaged or cut short: {cause}")
}

impl Reader {
    async fn open(path: &Path) -> Result<Self> {
        let mut file = File::open(path).await?;
        let mut magic = Vec::new();
        (&mut file)
            .take(MAGIC.len() as u64)
            .read_to_end(&mut magic)
            .await?;
        if magic != MAGIC {
            bail!("it is not a file that `cellmesh ctl export` wrote");
        }
        Ok(Self {
            entries: FramedRead::new(file, codec()),
            hash: Sha256::new(),
        })
    }

    /// Reads the next entry. A seal is returned only if its checksum matches the earlier entries.
    async fn next(&mut self) -> Result<Body> {
        let entry = self
            .entries
            .try_next()
            .await
            .map_err(damaged)?
            .ok_or_else(|| damaged("it has no end"))?;
        let body = Entry::decode(&entry[..])
            .map_err(damaged)?
            .body
            .ok_or_else(|| damaged("an entry is empty"))?;
        if matches!(&body, Body::Seal(seal) if seal.sha256[..] != self.hash.clone().finalize()[..])
        {
            return Err(damaged("its checksum does not fit"));
        }
        digest(&mut self.hash, &entry);
        Ok(body)
    }
}
