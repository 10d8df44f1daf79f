//! Stores that go away.

use cellmesh_client::{Event, Part, named};
use cellmesh_proto::mesh::Service::{Base, GameCell};
use cellmesh_tests::{Bots, Etcd, Player, Signal, eventually};

use crate::stores;

#[tokio::test(flavor = "multi_thread")]
async fn play_goes_on_with_each_store_down_and_commits_and_moves_catch_up() {
    let mut cluster = stores().await;
    let [gate, _base, mut cell, _others @ ..] = cluster.add_all().await;
    let address = gate.tcp().await;
    let _spare = cluster.add(GameCell).await;
    let mut player = Player::log_in(&address, "").await;
    let mut bots = Bots::start(address.clone(), 4).await;
    for store in [&mut cluster.etcd.process, &mut cluster.redis.process] {
        let play = async {
            bots.play_on().await;
            let mut newcomer = Player::log_in(&address, "").await;
            newcomer
                .ask(
                    "SendMail",
                    named([("to", "Ada".into()), ("item", 1.into())]),
                )
                .await
                .unwrap();
        };
        store.restart_after(play).await;
    }
    player.wait_ticks(1).await;

    let mut creating = None;
    let outage = async {
        creating = player
            .0
            .call_by_name("CreateHero", &named([("name", "Second".into())]))
            .await
            .ok();
        cell.signal(Signal::TERM);
        let until = player.0.replica().tick() + 200;
        while player.0.replica().tick() < until {
            assert!(
                !player
                    .0
                    .next()
                    .await
                    .unwrap()
                    .iter()
                    .any(|event| matches!(event, Event::Reply { .. }))
            );
        }
        assert!(cell.is_running());
    };
    cluster.postgres.process.restart_after(outage).await;
    player.reply(creating.unwrap()).await.unwrap();
    assert!(cell.exited().await.success());
    bots.play_on().await;
    bots.expect_nothing_lost().await;
}

#[tokio::test(flavor = "multi_thread")]
async fn checkpoints_are_whole_again_after_redis_is_wiped() {
    let cluster = stores().await;
    let [gate, base, _others @ ..] = &cluster.add_all().await;
    let mut player = Player::log_in(&gate.tcp().await, "").await;
    let discard = |item: u32| named([("item", item.into())]);
    player.ask("Discard", discard(1)).await.unwrap();
    player.wait_ticks(40).await;
    cluster.redis.wipe();
    // Any change triggers the next checkpoint, even if the bag is unchanged.
    for _ in 0..3 {
        player.ask("RelayFromBase", named([])).await.unwrap();
        player.wait_ticks(20).await;
    }
    base.signal(Signal::KILL);
    let _replacement = cluster.spawn(Base);
    while !player
        .0
        .next()
        .await
        .unwrap()
        .contains(&Event::Reset(Part::Avatar))
    {}
    assert_eq!(
        player.ask("Discard", discard(1)).await.unwrap_err().code,
        "no_such_item"
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn a_crash_while_redis_is_down_goes_back_to_what_was_written_behind() {
    let mut cluster = stores().await;
    let [gate, base, _others @ ..] = &cluster.add_all().await;
    let mut player = Player::log_in(&gate.tcp().await, "").await;
    cluster.redis.process.stop();
    let discard = named([("item", 1.into())]);
    player.ask("Discard", discard.clone()).await.unwrap();
    player.wait_ticks(32 * 20).await;
    base.signal(Signal::KILL);
    let _replacement = cluster.spawn(Base);
    while !player
        .0
        .next()
        .await
        .unwrap()
        .contains(&Event::Reset(Part::Avatar))
    {}
    assert_eq!(
        player.ask("Discard", discard).await.unwrap_err().code,
        "no_such_item"
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn an_acknowledged_letter_survives_the_death_of_every_pod_with_redis_and_etcd_wiped() {
    let mut cluster = stores().await;
    let pods = cluster.add_all().await;
    let mut player = Player::log_in(&pods[0].tcp().await, "").await;
    player
        .ask(
            "SendMail",
            named([("to", "Ada".into()), ("item", 1.into())]),
        )
        .await
        .unwrap();
    drop(pods);
    cluster.redis.wipe();
    let port = cluster
        .etcd
        .url
        .rsplit(':')
        .next()
        .unwrap()
        .parse()
        .unwrap();
    cluster.etcd.process.stop();
    cluster.etcd = Etcd::start(port).await;
    eventually("an empty registry", async || {
        (cluster.observer.node.view().holdings().count() == 0).then_some(())
    })
    .await;

    let pods = cluster.add_all().await;
    let mut player = Player::log_in(&pods[0].tcp().await, &player.token()).await;
    assert_eq!(
        player
            .ask("Discard", named([("item", 1.into())]))
            .await
            .unwrap_err()
            .code,
        "no_such_item"
    );
    player
        .ask("TakeMail", named([("letter", 1.into())]))
        .await
        .unwrap();
}
