//! Designers' tables in a running world: what is live, what a push would change, and the push.

mod changes;

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use axum::Json;
use base64::prelude::{BASE64_STANDARD, Engine};
use bytes::Bytes;
use cellmesh_mesh::{Node, Storage, View, chunks};
use cellmesh_proto::{
    mesh::{CheckTablesRequest, DescribeRequest, LiveTables, game_client::GameClient},
    persistence::PushedTables,
};
use cellmesh_tables::Tables;
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::{task::spawn_blocking, time};
use tonic::{Response, Status};

use crate::{
    Admin, Answer, State,
    access::{Operator, Reader},
    failure::Failure,
    request::{Body, Parameters},
};

pub(crate) const BYTES_MAX: usize = 32 << 20;
/// So many rows of a live table are shown.
const ROWS_SHOWN: usize = 1000;
const CHECK_DEADLINE: Duration = Duration::from_secs(10);
const SPREAD_DEADLINE: Duration = Duration::from_secs(15);

fn hex(digest: u64) -> String {
    format!("{digest:016x}")
}

/// Runs work that is too long for a network thread.
async fn aside<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> Result<T, Failure> {
    let done = spawn_blocking(work).await;
    done.map_err(|panic| Failure::unavailable(panic.to_string()))
}

pub(crate) async fn live(admin: State, _: Reader) -> Answer {
    let LiveTables {
        digest,
        is_pushed,
        rows,
    } = admin.live_tables().await?;
    let mut tables = Vec::new();
    if let Value::Object(by_name) = aside(move || cellmesh_json::unpack(&rows)).await? {
        for (name, rows) in by_name {
            let rows = rows.as_array().map_or(&[][..], Vec::as_slice);
            let shown = &rows[..rows.len().min(ROWS_SHOWN)];
            tables.push(json!({ "name": name, "total": rows.len(), "rows": shown }));
        }
    }
    let digest = (digest != 0).then(|| hex(digest));
    Ok(Json(
        json!({ "digest": digest, "pushed": is_pushed, "tables": tables }),
    ))
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Upload {
    /// In Base64, by their names.
    files: BTreeMap<String, String>,
}

pub(crate) async fn preview(
    admin: State,
    operator: Operator,
    Body(upload): Body<Upload>,
) -> Answer {
    operator.may("operate")?;
    let mut files = BTreeMap::new();
    for (name, text) in upload.files {
        let unfit = |_| Failure::bad_input(format!("the file `{name:.80}` is not in Base64"));
        let bytes = BASE64_STANDARD.decode(text).map_err(unfit)?;
        files.insert(name, bytes);
    }
    let tables = aside(move || Tables::read_files(&files)).await?;
    let tables = tables.map_err(|problems| Failure::bad_input(problems.to_string()))?;
    let rows = Bytes::from(tables.encode());
    check(&admin.node, rows.clone()).await?;

    let live = admin.live_tables().await?;
    aside(move || {
        let [before, after] = [&live.rows, &rows].map(|rows| cellmesh_json::unpack(rows));
        let changes = changes::between(&before, &after, &tables.keys().collect());
        Json(json!({ "live": hex(live.digest), "rows": BASE64_STANDARD.encode(rows), "changes": changes }))
    })
    .await
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Push {
    /// The digest of the tables that the operator has compared these with.
    replacing: Option<String>,
}

pub(crate) async fn put(
    admin: State,
    operator: Operator,
    Parameters(Push { replacing }): Parameters<Push>,
    rows: Bytes,
) -> Answer {
    operator.may("operate")?;
    // Of two pushes through this pod, the second compares with what the first has put in place.
    let turn = Arc::clone(&admin.table_pushes).lock_owned().await;
    let live = admin.live_tables().await?;
    let new_rows = rows.clone();
    let changed = aside(move || {
        let [before, after] = [&live.rows, &new_rows].map(|rows| cellmesh_json::unpack(rows));
        let changes = changes::between(&before, &after, &BTreeMap::new());
        Vec::from_iter(changes.into_iter().map(|change| change.table))
    });
    let request =
        json!({ "bytes": rows.len(), "replaces": hex(live.digest), "changed": changed.await? });

    admin
        .change(
            operator,
            "tables push",
            request,
            move |admin, _| async move {
                let _turn = turn;
                if replacing.is_some_and(|expected| expected != hex(live.digest)) {
                    return Err(Failure::conflict(
                        "nothing has changed: other tables have gone live since the preview",
                    ));
                }
                Ok(json!({ "tables": hex(push(&admin.node, rows).await?) }))
            },
        )
        .await
}

impl Admin {
    /// The tables that the newest version of the game runs with.
    async fn live_tables(&self) -> Result<LiveTables, Failure> {
        let read = |channel| async {
            let stream = GameClient::new(channel)
                .read_tables(DescribeRequest {})
                .await?;
            chunks::join(stream.into_inner()).await.map(Response::new)
        };
        Ok(self.ask(&self.newest_host()?, read).await?)
    }
}

/// Has each running version of the game check the rows.
async fn check(node: &Node, rows: Bytes) -> Result<PushedTables, Status> {
    let view = node.view();
    let mut tables = PushedTables {
        rows,
        ..PushedTables::default()
    };
    for (version, member) in
        BTreeMap::from_iter(view.hosts().map(|member| (&member.version, member)))
    {
        let mut game = GameClient::new(node.channel(member)?);
        let checked = time::timeout(
            CHECK_DEADLINE,
            game.check_tables(CheckTablesRequest {
                rows: tables.rows.clone(),
            }),
        );
        let checked = checked.await.unwrap_or_else(|_| {
            Err(Status::unavailable(format!(
                "{} does not answer",
                member.name
            )))
        });
        let refused = |status: Status| {
            Status::new(
                status.code(),
                format!(
                    "nothing has changed: in version {version}, {}",
                    status.message()
                ),
            )
        };
        let checked = checked.map_err(refused)?.into_inner();
        tables.replaces.push(checked.built_in);
        tables.digest = checked.checked;
    }

    if tables.replaces.is_empty() {
        return Err(Status::unavailable(
            "nothing has changed: no base or game-cell pod is running",
        ));
    }
    Ok(tables)
}

/// Checks and stores the rows, and waits until every shard uses them. Returns the rows' digest.
async fn push(node: &Node, rows: Bytes) -> Result<u64, Status> {
    let tables = check(node, rows).await?;
    Storage::new(node).store_tables(&tables).await?;

    let behind = |view: &View| {
        view.holdings()
            .filter(|(_, holding)| holding.tables != tables.digest)
            .count()
    };
    let spread = time::timeout(SPREAD_DEADLINE, node.until(|view| behind(view) == 0)).await;
    spread.map(|()| tables.digest).map_err(|_| {
        Status::unavailable(format!(
            "the tables are stored, and {} shards have yet to take them",
            behind(&node.view())
        ))
    })
}
