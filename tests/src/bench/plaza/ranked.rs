//! How soon a long ranked queue is matched, and what the hub's other requests wait meanwhile.

use std::time::Duration;

use anyhow::{Result, ensure};
use cellmesh_client::{Client, Replica, named};
use cellmesh_proto::mesh::Service::Gate;
use serde_json::{Value, json};
use tokio::{
    task::JoinSet,
    time::{self, Instant},
};

use super::{percentile, players, world::World};
use crate::ladder::{GATHERING_TIME, MODE};

const PLAYERS: usize = 10_000;
/// The last few wait for their windows to widen, or have nobody left to play.
const PLAYERS_TIMED: usize = PLAYERS * 99 / 100;
const PROBE_PERIOD: Duration = Duration::from_millis(5);
const PATIENCE: Duration = Duration::from_mins(2);

pub(super) async fn run() -> Result<Value> {
    let world = World::start("ladder", &[]).await?;
    let gate = world.pod(Gate).tcp().await;
    let clients = players::log_in_all(&gate, PLAYERS as u32).await?;
    let mut bystander = players::log_in(&gate, PLAYERS as u32).await?;

    let first_match_at = Instant::now() + GATHERING_TIME;
    let mut waiting = JoinSet::from_iter(clients.into_iter().map(wait_for_match));
    let matching = async {
        let mut matched = Vec::new();
        while matched.len() < PLAYERS_TIMED
            && let Some(player) = waiting.join_next().await
        {
            let (client, queued_at, spread) = player??;
            ensure!(
                queued_at < first_match_at,
                "matching began before all were queued"
            );
            matched.push((client, spread));
        }
        Ok((matched, first_match_at.elapsed()))
    };

    let mut delays = Delays::default();
    let (matched, time) = tokio::select! {
        result = time::timeout(PATIENCE, matching) => result??,
        Err(error) = probe_hub(&mut bystander, first_match_at, &mut delays) => return Err(error),
    };
    let spreads = matched.iter().map(|(_, spread)| spread);
    Ok(json!({
        "players": PLAYERS,
        "seconds_to_match_99_percent": time.as_secs_f64(),
        "skill_spread_mean": spreads.sum::<f64>() / matched.len() as f64,
        "hub_request_ms_p50": percentile(&mut delays.via_hub, 50),
        "hub_request_ms_p99": percentile(&mut delays.via_hub, 99),
        "other_request_ms_p50": percentile(&mut delays.elsewhere, 50),
        "other_request_ms_p99": percentile(&mut delays.elsewhere, 99),
    }))
}

/// Returns when the player was queued, and how far apart the skills in its match are.
async fn wait_for_match(mut client: Client) -> Result<(Client, Instant, f64)> {
    fn room(replica: &Replica) -> &cellmesh_client::Value {
        replica.base().map_or(&cellmesh_client::Value::Nil, |base| {
            base.field("Lobby", "room")
        })
    }

    players::ask(&mut client, "JoinQueue", &named([("mode", MODE.into())])).await?;
    let queued_at = Instant::now();
    players::until(&mut client, |replica| {
        !room(replica)["battlefield"].is_nil()
    })
    .await?;

    let members = room(client.replica())["members"]
        .as_array()
        .into_iter()
        .flatten();
    let skills =
        Vec::from_iter(members.filter_map(|member| member["ratings"][MODE]["skill"].as_f64()));
    ensure!(skills.len() == 4, "a match has {} players", skills.len());
    let spread = skills.iter().copied().fold(f64::MIN, f64::max)
        - skills.iter().copied().fold(f64::MAX, f64::min);
    Ok((client, queued_at, spread))
}

#[derive(Default)]
struct Delays {
    via_hub: Vec<Duration>,
    /// Of a request that only the player's own base part handles. It shows what the machine's load costs.
    elsewhere: Vec<Duration>,
}

/// Times requests from `start` on.
async fn probe_hub(client: &mut Client, start: Instant, delays: &mut Delays) -> Result<()> {
    players::ask(client, "FormParty", &named([])).await?;
    loop {
        let requests = [
            ("SetReady", &mut delays.via_hub),
            ("BrowseRooms", &mut delays.elsewhere),
        ];
        for (call, delays) in requests {
            time::sleep(PROBE_PERIOD).await;
            let asked_at = Instant::now();
            players::ask(client, call, &named([])).await?;
            if asked_at >= start {
                delays.push(asked_at.elapsed());
            }
        }
    }
}
