//! Live shards moving between processes.

use cellmesh_client::{Client, Login, named};
use cellmesh_proto::{
    ShardId,
    mesh::{
        AdoptRequest, AdoptResponse, MoveRequest, MoveResponse, ReceiveResponse,
        Service::{Base, GameCell, Persistence},
        host_server::{Host, HostServer},
    },
    persistence::{Chunk, Fence},
};
use cellmesh_tests::{Bots, Cluster, Observer, Player, Signal, eventually};
use tonic::{Code, Request, Response, Status, Streaming};

use crate::{BINARY, stores};

/// Only a crash recovery starts a new generation, so every shard must still be in its first.
fn assert_never_recovered(cluster: &Cluster) {
    assert_eq!(
        cluster.postgres.query("SELECT max(generation) FROM shards"),
        "1"
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn scaling_up_and_down_under_players_loses_nothing() {
    let cluster = stores().await;
    let [gate, mut base, mut cell, _pathfinding, mut persistence] = cluster.add_all().await;
    let mut bots = Bots::start(gate.websocket().await, 20).await;
    bots.until(|report| report.counters.get("hits_seen") > Some(&0))
        .await;

    let mut new = [GameCell, GameCell, Base, Persistence].map(|service| cluster.spawn(service));
    cluster
        .observer
        .until("shards on each new pod", |view| {
            new[..3].iter().all(|pod| pod.shards(view) > 0)
        })
        .await;
    new[3].ready().await;
    bots.play_on().await;
    tokio::join!(
        cell.terminate(),
        new[0].terminate(),
        base.terminate(),
        persistence.terminate()
    );
    cluster
        .observer
        .until("the rest to take over", |view| {
            new[1].shards(view) == Cluster::REALM_CELLS
                && new[2].shards(view) == Cluster::BASE_SHARDS
        })
        .await;

    bots.play_on().await;
    bots.until(|report| {
        ["gold_looted", "portals_taken"]
            .iter()
            .all(|name| report.counters.get(name) > Some(&0))
    })
    .await;
    bots.expect_nothing_lost().await;
    assert_never_recovered(&cluster);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_shard_that_keeps_moving_is_still_checkpointed() {
    let cluster = stores().await;
    let meadow = ShardId::of_space("meadow");
    let _pods = (cluster.add_all().await, cluster.add(GameCell).await);
    let pattern = format!("cellmesh:*:{:x}:1", meadow.0);
    let mut versions = Vec::new();
    eventually("checkpoints between moves", async || {
        cluster.observer.move_elsewhere(meadow).await.ok()?;
        versions.push(cluster.redis.command(&[
            "HGET",
            &cluster.redis.command(&["KEYS", &pattern]),
            "version",
        ]));
        versions.dedup();
        (versions.len() > 4).then_some(())
    })
    .await;
}

#[tokio::test(flavor = "multi_thread")]
async fn shards_that_go_there_and_straight_back_under_players_lose_nothing() {
    let cluster = stores().await;
    let [gate, others @ ..] = &cluster.add_all().await;
    let _pods = (others, cluster.add(GameCell).await, cluster.add(Base).await);
    let bots = Bots::start(gate.tcp().await, 12).await;

    let shards = [
        ShardId::of_space("meadow"),
        ShardId(0),
        ShardId(1),
        ShardId(2),
    ];
    let observer = &cluster.observer;
    let ping_pong = |shard| async move {
        for _ in 0..60 {
            observer.move_elsewhere(shard).await.unwrap();
        }
    };
    futures_util::future::join_all(shards.map(ping_pong)).await;

    bots.expect_nothing_lost().await;
    assert_never_recovered(&cluster);
    let announced = |view: &cellmesh_mesh::View| {
        [Base, GameCell]
            .into_iter()
            .flat_map(|service| view.members(service))
            .map(|member| member.shards.len())
            .sum::<usize>()
    };
    let counts = |view: &cellmesh_mesh::View| [announced(view), view.holdings().count()];
    observer
        .until("one owner for each shard", |view| {
            counts(view) == [Cluster::REALM_SHARDS; 2]
        })
        .await;
    assert!(observer.holding(shards[0]).await.1.epoch > 60);
}

#[tokio::test(flavor = "multi_thread")]
async fn clients_that_drop_while_their_shards_move_leave_no_orphans() {
    let cluster = stores().await;
    let [gate, others @ ..] = &cluster.add_all().await;
    let _pods = (others, cluster.add(GameCell).await);
    let address = gate.tcp().await;
    let mut tokens = Vec::new();
    let come_and_go = async {
        for frames in 0..12 {
            let mut client = Client::connect(&address, Login::guest("Ada"))
                .await
                .unwrap();
            for _ in 0..frames / 2 {
                client.next().await.unwrap();
            }
            tokens.push(client.guest_token().to_owned());
        }
        // Counts the cell parts of offline players, which base shards hold.
        let offline = format!(
            "SELECT count(*) FROM records WHERE part = 2 AND holder < {}",
            Cluster::BASE_SHARDS
        );
        eventually("every hero to go home", async || {
            (cluster.postgres.query(&offline) == "12").then_some(())
        })
        .await;
    };
    tokio::select! {
        () = come_and_go => {}
        () = async { loop { cluster.observer.move_elsewhere(ShardId::of_space("meadow")).await.unwrap(); } } => {}
    }

    let mut player = Player::log_in(&address, &tokens[0]).await;
    player.wait_ticks(2).await;
    assert_eq!(
        player
            .0
            .replica()
            .entities()
            .filter(|entity| entity.kind() == "Hero")
            .count(),
        1
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn a_pod_that_drains_for_longer_than_its_lease_is_not_taken_for_dead() {
    let mut cluster = stores().await;
    cluster.env.extend([
        ("CELLMESH_LEASE_SECONDS", "3".to_owned()),
        ("CELLMESH_DRAIN_SECONDS", "80".to_owned()),
    ]);
    let [gate, _base, mut cell, _pathfinding, _persistence] = cluster.add_all().await;
    let bots = Bots::start(gate.tcp().await, 5).await;
    let mut player = Player::log_in(&gate.tcp().await, "").await;

    cell.signal(Signal::TERM);
    player.wait_ticks(3 * 3 * 20).await;
    assert_eq!(
        cell.admin("/readyz").await,
        Some((503, "game-cell: draining\n".to_owned()))
    );
    let _replacement = cluster.spawn(GameCell);
    assert!(cell.exited().await.success());

    player.walk_to(28.5, 20.5).await;
    bots.expect_nothing_lost().await;
    assert_never_recovered(&cluster);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_cell_of_2000_entities_and_one_of_64_mib_move() {
    let output = tokio::process::Command::new(BINARY)
        .args(["moves", "--moves", "3"])
        .output()
        .await
        .unwrap();
    assert!(
        output.status.success(),
        "{}",
        String::from_utf8_lossy(&output.stderr)
    );
    let report: serde_json::Value = serde_json::from_slice(&output.stdout).unwrap();
    assert!(report["large_snapshot_bytes"].as_u64().unwrap() > 64 << 20);
}

/// A move target that accepts a whole snapshot and then fails with the given code.
struct FailingTarget(Code);

#[tonic::async_trait]
impl Host for FailingTarget {
    async fn adopt(&self, _: Request<AdoptRequest>) -> Result<Response<AdoptResponse>, Status> {
        Err(Status::aborted("no"))
    }

    async fn r#move(&self, _: Request<MoveRequest>) -> Result<Response<MoveResponse>, Status> {
        Err(Status::aborted("no"))
    }

    async fn prepare(
        &self,
        _: Request<Streaming<Chunk>>,
    ) -> Result<Response<ReceiveResponse>, Status> {
        Ok(Response::new(ReceiveResponse {}))
    }

    async fn receive(
        &self,
        request: Request<Streaming<Chunk>>,
    ) -> Result<Response<ReceiveResponse>, Status> {
        let mut chunks = request.into_inner();
        while chunks.message().await?.is_some() {}
        if self.0 == Code::DeadlineExceeded {
            std::future::pending::<()>().await;
        }
        Err(Status::new(self.0, "failing on purpose"))
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_failed_move_resumes_the_source_and_a_late_swap_loses() {
    let cluster = stores().await;
    let [gate, _others @ ..] = &cluster.add_all().await;
    let mut bots = Bots::start(gate.tcp().await, 5).await;
    let meadow = ShardId::of_space("meadow");

    // Only a refusal proves that the target will not swap the owner later. After any other failure,
    // the source takes the next epoch itself, so that a late swap loses.
    for (failure, epoch) in [
        (Code::Aborted, 1),
        (Code::Unavailable, 2),
        (Code::DeadlineExceeded, 3),
    ] {
        let (target, listening) =
            Observer::start(&cluster.etcd.url, "cellmesh", Default::default()).await;
        listening
            .with(HostServer::new(FailingTarget(failure)))
            .serve()
            .unwrap();
        target.node.join().await;
        let (source, before) = cluster.observer.holding(meadow).await;
        let view = target.node.view();
        let attempt = async || {
            let status = target
                .order_move(meadow, &source, view.member(target.node.id()).unwrap())
                .await
                .unwrap_err();
            Some(status.code()).filter(|code| *code != Code::NotFound)
        };
        assert_eq!(
            eventually("the source to know the target", attempt).await,
            failure
        );
        target
            .until("the source's epoch", |view| {
                view.route(meadow).is_some_and(|route| route.0 == epoch)
            })
            .await;

        if failure != Code::Aborted {
            let late = Fence {
                shard: meadow.0,
                epoch: before.epoch,
            };
            let swapped = cellmesh_mesh::Storage::new(&target.node)
                .swap(late, &Default::default())
                .await;
            assert_eq!(
                swapped,
                cellmesh_mesh::Swapped::Lost {
                    epoch,
                    owner: Some(cellmesh_proto::MemberId(source.id))
                }
            );
        }
        cluster
            .observer
            .until("the new epoch", |view| {
                view.route(meadow).is_some_and(|route| route.0 == epoch)
            })
            .await;
        bots.play_on().await;
    }
    let mut player = Player::log_in(&gate.tcp().await, "").await;
    player.ask("EchoCell", named([])).await.unwrap();
    bots.expect_nothing_lost().await;
    assert_never_recovered(&cluster);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_drain_does_not_wait_for_a_redis_that_hangs() {
    let cluster = stores().await;
    let [gate, mut base, mut cell, _pathfinding, _persistence] = cluster.add_all().await;
    let mut bots = Bots::start(gate.tcp().await, 10).await;
    cluster.redis.process.signal(Signal::STOP);
    cell.logs("a save has failed").await;

    let _new = (cluster.add(GameCell).await, cluster.add(Base).await);
    tokio::join!(cell.terminate(), base.terminate());
    bots.play_on().await;
    bots.expect_nothing_lost().await;
    assert_never_recovered(&cluster);
}
