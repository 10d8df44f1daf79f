//! Pushing designers' tables to a running world.

use std::{collections::BTreeMap, time::Duration};

use bytes::Bytes;
use cellmesh_mesh::{Node, Storage, View};
use cellmesh_proto::{
    mesh::{CheckTablesRequest, game_client::GameClient},
    persistence::PushedTables,
};
use serde_json::json;
use tokio::time;
use tonic::Status;

use crate::{Answer, State, access::Operator};

pub(crate) const BYTES_MAX: usize = 32 << 20;
const CHECK_DEADLINE: Duration = Duration::from_secs(10);
const SPREAD_DEADLINE: Duration = Duration::from_secs(15);

pub(crate) async fn put(admin: State, operator: Operator, rows: Bytes) -> Answer {
    let request = json!({ "bytes": rows.len() });
    admin
        .change(operator, "tables push", request, |admin, _| async move {
            Ok(json!({ "tables": format!("{:016x}", push(&admin.node, rows).await?) }))
        })
        .await
}

/// Has each running version of the game check the rows, stores the rows, and waits until every
/// shard uses them. Returns the rows' digest.
async fn push(node: &Node, rows: Bytes) -> Result<u64, Status> {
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
