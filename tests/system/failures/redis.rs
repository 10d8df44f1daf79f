//! Redis fails over.

use cellmesh_tests::{Player, Redis, Relay, Sentinel, Signal, eventually, free_port};

use super::{bazaar, count, merchant, within};

/// Waits until a base shard's checkpoint lands on a server.
async fn checkpoint_on(redis: &Redis, player: &mut Player) {
    redis.wipe();
    let has_landed = async || {
        count(player, "CountInBase", fastrand::u64(..)).await;
        (!redis.command(&["KEYS", "cellmesh:*:0:*"]).is_empty()).then_some(())
    };
    eventually("a checkpoint", has_landed).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn checkpoints_leave_a_server_that_has_become_a_replica() {
    let mut cluster = bazaar().await;
    let relay = Relay::to(cluster.redis.address);
    cluster
        .env
        .push(("CELLMESH_REDIS_URL", relay.stand_in(&cluster.redis.url)));
    let [gate, .., persistence] = &cluster.add_all().await;
    let mut player = merchant(&gate.tcp().await, 1).await;
    checkpoint_on(&cluster.redis, &mut player).await;

    let primary = Redis::start(free_port()).await;
    cluster.redis.follow(&primary).await;
    persistence.logs("Redis takes no writes").await;
    assert_eq!(persistence.admin("/readyz").await.unwrap().0, 200);
    relay.retarget(primary.address);
    within(
        10,
        "a checkpoint on the new primary",
        checkpoint_on(&primary, &mut player),
    )
    .await;
}

#[tokio::test(flavor = "multi_thread")]
async fn checkpoints_follow_sentinel_from_a_server_that_hangs() {
    let mut cluster = bazaar().await;
    let replica = Redis::start(free_port()).await;
    replica.follow(&cluster.redis).await;
    let sentinel = Sentinel::watch(&cluster.redis).await;
    cluster
        .env
        .push(("CELLMESH_REDIS_URL", sentinel.url.clone()));
    let [gate, ..] = &cluster.add_all().await;
    let mut player = merchant(&gate.tcp().await, 1).await;
    checkpoint_on(&cluster.redis, &mut player).await;

    cluster.redis.process.signal(Signal::STOP);
    sentinel.process.logs("+switch-master").await;
    within(
        10,
        "a checkpoint after Sentinel's failover",
        checkpoint_on(&replica, &mut player),
    )
    .await;
}
