//! Services finding each other.

use std::time::Duration;

use cellmesh_mesh::{Pool, registry::etcd::Follower};
use cellmesh_proto::{
    ShardId,
    mesh::{
        Member,
        Service::{self, GameCell, Pathfinding, Persistence},
    },
    pathfinding::{FindPathsRequest, pathfinding_client::PathfindingClient},
};
use cellmesh_tests::{Bots, Cluster, Etcd, Observer, PATIENCE, Player, eventually, free_port};
use etcd_client::Client;
use prost::Message;
use tonic::Code;

use crate::stores;

const PREFIX: &str = "/members/";

async fn put(etcd: &mut Client, id: u64) -> i64 {
    let put = etcd.put(
        format!("{PREFIX}{id}"),
        Member {
            id,
            ..Member::default()
        }
        .encode_to_vec(),
        None,
    );
    put.await.unwrap().header().unwrap().revision()
}

async fn converge(follower: &mut Follower, expected: &[u64]) {
    let converging = async {
        while !follower
            .members()
            .iter()
            .map(|member| member.id)
            .eq(expected.iter().copied())
        {
            follower.changed().await.unwrap();
        }
    };
    let converged = tokio::time::timeout(PATIENCE, converging).await.is_ok();
    assert!(converged, "{:?} is not {expected:?}", follower.members());
}

#[tokio::test]
async fn the_view_converges_after_changes_between_list_and_watch_and_after_a_compaction() {
    let server = Etcd::start(free_port()).await;
    let mut etcd = Client::connect([&server.url], None).await.unwrap();
    for compacts in [false, true] {
        etcd.delete(
            PREFIX,
            Some(etcd_client::DeleteOptions::new().with_prefix()),
        )
        .await
        .unwrap();
        put(&mut etcd, 9).await;
        put(&mut etcd, 2).await;
        let mut follower = Follower::list(etcd.clone(), PREFIX, Default::default())
            .await
            .unwrap();

        etcd.delete(format!("{PREFIX}2"), None).await.unwrap();
        put(&mut etcd, 3).await;
        let revision = put(&mut etcd, 1).await;
        if compacts {
            etcd.compact(revision, None).await.unwrap();
        }
        converge(&mut follower, &[9, 3, 1]).await;

        put(&mut etcd, 4).await;
        converge(&mut follower, &[9, 3, 1, 4]).await;
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn each_replica_of_a_stateless_service_gets_work() {
    let cluster = stores().await;
    let [gate, _base, _cell, pathfinding, persistence] = &cluster.add_all().await;
    let bots = Bots::start(gate.tcp().await, 10).await;
    let new =
        [Pathfinding, Pathfinding, Persistence, Persistence].map(|service| cluster.spawn(service));
    let searches = [pathfinding, &new[0], &new[1]].map(|pod| (pod, "cellmesh_path_seconds_count"));
    let checkpoints =
        [persistence, &new[2], &new[3]].map(|pod| (pod, "cellmesh_checkpoint_seconds_count"));
    for pod in &new {
        pod.ready().await;
    }
    for (pod, metric) in searches.into_iter().chain(checkpoints) {
        let before = pod.metric(metric).await;
        eventually(&format!("work for {}", pod.name), async || {
            (pod.metric(metric).await > before).then_some(())
        })
        .await;
    }
    bots.expect_nothing_lost().await;
}

#[tokio::test(flavor = "multi_thread")]
async fn a_peer_that_accepts_and_never_answers_costs_a_deadline_and_stops_nothing() {
    let cluster = stores().await;
    // The kernel accepts connections for a listener that is bound, although nothing serves it.
    let mute = async |service: Service| {
        let (peer, listening) = Observer::start(&cluster.etcd.url, "cellmesh", service).await;
        peer.node.join().await;
        (peer, listening)
    };
    let (peer, _listening) = mute(Pathfinding).await;
    let search = |channel| async {
        PathfindingClient::new(channel)
            .find_paths(FindPathsRequest::default())
            .await
    };
    let status = Pool::new(&peer.node, Pathfinding)
        .call(Duration::from_millis(200), search)
        .await
        .unwrap_err();
    assert_eq!(
        (status.code(), status.message()),
        (
            Code::DeadlineExceeded,
            "observer did not answer within 200ms"
        )
    );

    let [gate, _base, cell, _others @ ..] = &cluster.add_all().await;
    let mut bots = Bots::start(gate.tcp().await, 5).await;
    let _mutes = (mute(Persistence).await, mute(GameCell).await);
    cell.logs("observer does not answer").await;

    let mut player = Player::log_in(&gate.tcp().await, "").await;
    for x in [27.5, 29.5, 27.5, 29.5] {
        player.walk_to(x, 20.5).await;
    }
    let healthy = cluster.add(GameCell).await;
    cluster
        .observer
        .until("cells on the pod that does answer", |view| {
            healthy.shards(view) > 0
        })
        .await;
    bots.play_on().await;
    bots.expect_nothing_lost().await;
    assert_eq!(
        cluster
            .observer
            .holding(ShardId::of_space("meadow"))
            .await
            .1
            .generation,
        1
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn a_search_waits_for_a_pathfinding_pod() {
    let cluster = stores().await;
    let [gate, _base, cell, mut pathfinding, _persistence] = cluster.add_all().await;
    let mut player = Player::log_in(&gate.tcp().await, "").await;
    pathfinding.terminate().await;
    let replace = async {
        cell.logs("entities wait for their paths").await;
        cluster.add(Pathfinding).await
    };
    tokio::join!(player.walk_to(27.5, 20.5), replace);
}

#[tokio::test(flavor = "multi_thread")]
async fn members_come_back_to_an_etcd_that_was_wiped() {
    let mut cluster = stores().await;
    let [gate, _others @ ..] = &cluster.add_all().await;
    let mut bots = Bots::start(gate.tcp().await, 5).await;

    cluster.etcd.process.signal(cellmesh_tests::Signal::KILL);
    cluster.etcd.process.exited().await;
    bots.play_on().await;
    cluster.etcd = Etcd::start(
        cluster
            .etcd
            .url
            .rsplit(':')
            .next()
            .unwrap()
            .parse()
            .unwrap(),
    )
    .await;
    let (fresh, _listening) =
        Observer::start(&cluster.etcd.url, "cellmesh", Service::Unspecified).await;
    fresh
        .until("every shard", |view| {
            view.holdings().count() == Cluster::REALM_SHARDS
        })
        .await;

    bots.play_on().await;
    bots.expect_nothing_lost().await;
}
