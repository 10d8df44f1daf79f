//! Starting, stopping and dying.

use std::process::Command;

use cellmesh_client::Event;
use cellmesh_proto::{
    ShardId,
    mesh::Service::{self, Base, GameCell, Gate, Pathfinding, Persistence},
};
use cellmesh_tests::{Cluster, Etcd, Player, Pod, Postgres, Redis, Signal, eventually, free_port};
use tonic::transport::Endpoint;
use tonic_health::pb::{
    HealthCheckRequest, health_check_response::ServingStatus, health_client::HealthClient,
};
use tonic_reflection::pb::v1::{
    ServerReflectionRequest, server_reflection_client::ServerReflectionClient,
    server_reflection_request::MessageRequest, server_reflection_response::MessageResponse,
};

use crate::{BINARY, stores};

async fn unready_because(pod: &Pod, reason: &str) {
    let says_so = |(status, body): &(u16, String)| *status == 503 && body.contains(reason);
    eventually(&format!("{} to say `{reason}`", pod.name), async || {
        pod.admin("/readyz").await.filter(says_so)
    })
    .await;
    assert_eq!(pod.admin("/healthz").await.unwrap().0, 200);
}

#[tokio::test(flavor = "multi_thread")]
async fn services_that_start_before_their_stores_say_what_they_wait_for() {
    let [etcd, redis, postgres] = [(); 3].map(|()| free_port());
    let env = [
        ("CELLMESH_ETCD", format!("http://127.0.0.1:{etcd}")),
        ("CELLMESH_REDIS_URL", format!("redis://127.0.0.1:{redis}")),
        (
            "CELLMESH_DATABASE_URL",
            Postgres::url_at(postgres).replace("cellmesh@", "cellmesh:hunter2@"),
        ),
    ];
    let pods = [Gate, Base, GameCell, Pathfinding, Persistence]
        .map(|service| Pod::spawn(Command::new(BINARY), service, &env));
    let [gate, base, _, _, persistence] = &pods;
    unready_because(gate, &format!("cannot use etcd at http://127.0.0.1:{etcd}")).await;
    assert!(
        gate.logs("cannot use etcd")
            .await
            .contains("Connection refused")
    );

    let _etcd = Etcd::start(etcd).await;
    unready_because(base, "no persistence pod is running").await;
    unready_because(
        persistence,
        &format!("cannot use the database at 127.0.0.1:{postgres}/postgres"),
    )
    .await;

    let _postgres = Postgres::start(postgres).await;
    gate.ready().await;
    let _player = Player::log_in(&gate.tcp().await, "").await;
    let _redis = Redis::start(redis).await;
    let keys = || {
        Command::new("redis-cli")
            .args(["-p", &redis.to_string(), "keys", "cellmesh:*"])
            .output()
            .unwrap()
            .stdout
    };
    eventually("a checkpoint", async || {
        keys().starts_with(b"cellmesh:").then_some(())
    })
    .await;
    assert!(!persistence.log().contains("hunter2"));
}

#[tokio::test(flavor = "multi_thread")]
async fn each_service_has_grpc_health_and_reflection() {
    let cluster = stores().await;
    let _pods = cluster.add_all().await;
    let own_services: [(Service, &str); 5] = [
        (Gate, "cellmesh.mesh.v1.MailDelivery"),
        (Base, "cellmesh.mesh.v1.Host"),
        (GameCell, "cellmesh.mesh.v1.Host"),
        (Pathfinding, "cellmesh.pathfinding.v1.Pathfinding"),
        (Persistence, "cellmesh.persistence.v1.Persistence"),
    ];
    for (service, own) in own_services {
        let view = cluster
            .observer
            .until("the member", |view| view.members(service).next().is_some())
            .await;
        let address = format!("http://{}", view.members(service).next().unwrap().address);
        let channel = Endpoint::from_shared(address)
            .unwrap()
            .connect()
            .await
            .unwrap();
        let health = HealthClient::new(channel.clone())
            .check(HealthCheckRequest::default())
            .await
            .unwrap();
        assert_eq!(health.get_ref().status(), ServingStatus::Serving);

        let request = ServerReflectionRequest {
            message_request: Some(MessageRequest::ListServices(String::new())),
            host: String::new(),
        };
        let mut client = ServerReflectionClient::new(channel);
        let mut answers = client
            .server_reflection_info(futures_util::stream::iter([request]))
            .await
            .unwrap()
            .into_inner();
        let Some(MessageResponse::ListServicesResponse(list)) =
            answers.message().await.unwrap().unwrap().message_response
        else {
            panic!("no list of services")
        };
        let listed = |name: &str| list.service.iter().any(|service| service.name == name);
        assert!(
            own_services
                .iter()
                .filter(|(_, name)| !name.ends_with("MailDelivery"))
                .all(|(_, name)| listed(name) == (*name == own))
        );
        assert!(listed(own) && listed("grpc.health.v1.Health"), "{list:?}");
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn the_last_saves_land_when_every_service_is_stopped_at_once() {
    let mut cluster = stores().await;
    cluster.env.push(("CELLMESH_DRAIN_SECONDS", "1".to_owned()));
    let mut pods = cluster.add_all().await;
    let mut player = Player::log_in(&pods[0].tcp().await, "").await;
    player.hunt().await;
    player.walk_to(28.8, 20.2).await;
    futures_util::future::join_all(pods.iter_mut().map(|pod| pod.terminate())).await;
    assert_eq!(
        cluster
            .postgres
            .query("SELECT count(*) FROM shards WHERE owner IS NOT NULL"),
        "0"
    );

    cluster
        .env
        .retain(|(name, _)| *name != "CELLMESH_REDIS_URL");
    let pods = cluster.add_all().await;
    assert_eq!(
        Player::log_in(&pods[0].tcp().await, &player.token())
            .await
            .state(),
        player.state()
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn the_cells_of_a_killed_pod_come_back_from_their_checkpoints() {
    let cluster = stores().await;
    let [gate, _base, cell, _others @ ..] = &cluster.add_all().await;
    let mut player = Player::log_in(&gate.tcp().await, "").await;
    player.walk_to(26.5, 19.5).await;
    player.wait_ticks(60).await;
    let before = player.state();

    cell.signal(Signal::KILL);
    let _replacement = cluster.spawn(GameCell);
    while !player
        .0
        .next()
        .await
        .unwrap()
        .iter()
        .any(|event| matches!(event, Event::Reset(_)))
    {}
    assert_eq!(player.state(), before);
    assert_eq!(
        cluster
            .observer
            .holding(ShardId::of_space("meadow"))
            .await
            .1
            .generation,
        2
    );
    player.hunt().await;
}

#[tokio::test(flavor = "multi_thread")]
async fn a_pod_that_was_paused_past_its_lease_drops_its_copies_and_rejoins() {
    let cluster = stores().await;
    let [gate, _base, paused, _others @ ..] = &cluster.add_all().await;
    let mut player = Player::log_in(&gate.tcp().await, "").await;

    paused.signal(Signal::STOP);
    cluster
        .observer
        .until("the lease to run out", |view| {
            paused.member(view, GameCell).is_none()
        })
        .await;
    let successor = cluster.add(GameCell).await;
    cluster
        .observer
        .until("the successor", |view| {
            successor.shards(view) == Cluster::REALM_CELLS
        })
        .await;
    while !player
        .0
        .next()
        .await
        .unwrap()
        .iter()
        .any(|event| matches!(event, Event::Reset(_)))
    {}
    paused.signal(Signal::CONT);

    paused.logs("another pod has taken over").await;
    cluster
        .observer
        .until("a fair share for the pod that was paused", |view| {
            paused.shards(view) >= 3
        })
        .await;
    player.walk_to(28.5, 20.5).await;
    assert_eq!(
        cluster.postgres.query("SELECT max(generation) FROM shards"),
        "2"
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn a_handler_that_never_returns_fails_the_health_of_its_pod() {
    let cluster = Cluster::start(BINARY, "crowd").await;
    let _persistence = cluster.add(Persistence).await;
    let cell = cluster.add(GameCell).await;
    let is_unhealthy = async || cell.admin("/healthz").await.unwrap().0 == 503;
    assert!(!is_unhealthy().await);
    cluster
        .observer
        .call_space(ShardId::of_space("warehouse"), "Hang", is_unhealthy)
        .await;
    let id = cellmesh_proto::shard::Id::of_shard(ShardId::of_space("warehouse"));
    assert_eq!(
        cell.admin("/healthz").await.unwrap().1,
        format!(
            "game-cell: cell/warehouse has been in one step for over 30s, running `hang` for Warehouse {id}\n"
        )
    );
}
