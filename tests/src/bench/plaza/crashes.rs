//! How long players stand still when a process is killed beside a live one.

use std::time::Duration;

use anyhow::{Context, Result, ensure};
use cellmesh_client::Client;
use cellmesh_proto::{
    ShardId,
    mesh::Service::{self, Base, GameCell, Gate},
};
use cellmesh_replica::named;
use cellmesh_tests::Signal;
use serde_json::{Value, json};
use tokio::{
    task::JoinSet,
    time::{self, Instant},
};

use super::{
    SETTLING_TIME, players,
    walkers::{Manner, Walkers},
    world::World,
};

const PLAYERS: u32 = 1000;
/// Enough that nearly each base shard has one.
const CALLERS: u32 = 256;
const CALL_PERIOD: Duration = Duration::from_millis(50);
/// Longer than a lease, so that a freeze which lasts that long is measured too.
const WATCHING_TIME: Duration = Duration::from_secs(8);

pub(super) async fn run(rounds: u32) -> Result<Value> {
    let mut world = World::start("plaza", &[]).await?;
    let gate = world.pod(Gate).websocket().await;
    let mut walkers = Walkers::start(&gate.to_string(), PLAYERS, Manner::Playing).await?;

    let mut cell_freezes = Vec::new();
    let mut base_freezes = Vec::new();
    for _ in 0..rounds {
        add_spare(&mut world, GameCell).await?;
        walkers.take()?;
        kill_owner(&world, GameCell, ShardId::of_space("square")).await?;
        time::sleep(WATCHING_TIME).await;
        cell_freezes.push(walkers.take()?.longest_gap.as_millis());

        add_spare(&mut world, Base).await?;
        let mut calling = JoinSet::new();
        for client in players::log_in_all(&gate, CALLERS).await? {
            calling.spawn(longest_wait(
                client,
                Instant::now() + SETTLING_TIME + WATCHING_TIME,
            ));
        }
        time::sleep(SETTLING_TIME).await;
        kill_owner(&world, Base, ShardId(1)).await?;
        let waits = calling
            .join_all()
            .await
            .into_iter()
            .collect::<Result<Vec<_>>>()?;
        base_freezes.extend(waits.into_iter().max().map(|wait| wait.as_millis()));
    }

    Ok(json!({
        "crash_freeze_ms": cell_freezes.iter().chain(&base_freezes).max(),
        "crashes": { "game_cell_ms": cell_freezes, "base_ms": base_freezes },
    }))
}

/// Adds a pod, and waits until it has been there for long enough to take others for dead.
async fn add_spare(world: &mut World, service: Service) -> Result<()> {
    world.add(service).await;
    time::sleep(WATCHING_TIME).await;
    let pods = world.cluster.observer.node.view().members(service).count();
    ensure!(pods == 2, "there are {pods} {} pods", service.name());
    Ok(())
}

async fn kill_owner(world: &World, service: Service, shard: ShardId) -> Result<()> {
    let (owner, _) = world.cluster.observer.holding(shard).await;
    let pod = world.pods(service).find(|pod| pod.name == owner.name);
    pod.context("the shard's owner is no known pod")?
        .signal(Signal::KILL);
    Ok(())
}

async fn longest_wait(mut client: Client, until: Instant) -> Result<Duration> {
    let mut longest = Duration::ZERO;
    while Instant::now() < until {
        let started = Instant::now();
        players::ask(&mut client, "WhoAmI", &named([])).await?;
        longest = longest.max(started.elapsed());
        time::sleep(CALL_PERIOD).await;
    }
    Ok(longest)
}
