//! Members of etcd fail, and pods lose their connection to it.

use std::{fs, net::TcpListener, time::Duration};

use cellmesh_proto::mesh::Service::{self, Base, GameCell, Gate, Pathfinding, Persistence};
use cellmesh_tests::{
    Bots, Etcd, EtcdCluster, Observer, Pod, Relay, Signal, eventually, free_port,
};
use etcd_client::{Client, ConnectOptions};
use tempfile::NamedTempFile;
use tokio::time;

use super::{bazaar, commit, count, merchant, within};
use crate::stores;

/// Longer than a lease and a recovery.
const OBSERVATION: Duration = Duration::from_secs(8);
const ETCD_IS_UP: &str = r#"store="etcd"} 1"#;

async fn reaches_etcd(pod: &Pod) -> bool {
    pod.admin("/metrics").await.unwrap().1.contains(ETCD_IS_UP)
}

#[tokio::test(flavor = "multi_thread")]
async fn nobody_notices_a_dead_follower_a_dead_leader_or_a_silent_member() {
    let mut cluster = stores().await;
    let mut etcd = EtcdCluster::start_on("127.0.0.1").await;
    cluster.env.push(("CELLMESH_ETCD", etcd.urls()));
    cluster.observer = Observer::start(&etcd.urls(), "cellmesh", Service::Unspecified)
        .await
        .0;
    let mut pods = Vec::from(cluster.add_all().await);
    pods.extend([cluster.add(Base).await, cluster.add(GameCell).await]);
    let mut bots = Bots::start(pods[0].tcp().await, 4).await;

    let follower = (etcd.leader().await + 1) % 3;
    let outage = async {
        time::sleep(OBSERVATION).await;
        assert_eq!(
            pods[0].metric("cellmesh_etcd_members_unreachable").await,
            1.0
        );
    };
    etcd.members[follower].process.restart_after(outage).await;
    let leader = etcd.leader().await;
    etcd.members[leader]
        .process
        .restart_after(time::sleep(OBSERVATION))
        .await;
    for offset in [1, 0] {
        let silent = &etcd.members[(etcd.leader().await + offset) % 3].process;
        silent.signal(Signal::STOP);
        time::sleep(OBSERVATION).await;
        silent.signal(Signal::CONT);
    }
    // A leader that wakes may still expire the leases whose renewals it missed.
    time::sleep(OBSERVATION / 2).await;

    bots.play_on().await;
    bots.expect_nothing_lost().await;
    assert_eq!(
        cluster.postgres.query("SELECT max(generation) FROM shards"),
        "1"
    );
    for pod in &pods {
        assert_eq!(pod.admin("/readyz").await.unwrap().0, 200);
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_name_whose_first_address_swallows_connections_is_no_obstacle() {
    let cluster = bazaar().await;
    let port = cluster.etcd.address.port();
    let _silent = TcpListener::bind(("127.0.0.2", port)).unwrap();
    let hosts = NamedTempFile::new().unwrap();
    fs::write(&hosts, "127.0.0.2 etcd.test\n127.0.0.1 etcd.test\n").unwrap();
    let env = [
        ("LD_PRELOAD", "libnss_wrapper.so".to_owned()),
        ("NSS_WRAPPER_HOSTS", hosts.path().display().to_string()),
        ("CELLMESH_ETCD", format!("http://etcd.test:{port}")),
    ];

    let pod = cluster.spawn_with(Pathfinding, &env);
    pod.ready().await;
    let is_reported =
        async || (pod.metric("cellmesh_etcd_members_unreachable").await == 1.0).then_some(());
    eventually("the dead address to be reported", is_reported).await;
    assert!(!pod.log().contains("cannot use etcd"), "{}", pod.log());
}

#[tokio::test(flavor = "multi_thread")]
async fn pods_that_lose_only_etcd_go_on_through_a_peer() {
    let mut cluster = bazaar().await;
    let _peer = cluster.add(Pathfinding).await;
    let relay = Relay::to(cluster.etcd.address);
    cluster
        .env
        .push(("CELLMESH_ETCD", relay.stand_in(&cluster.etcd.url)));
    let [gate, base, mut cell, _pathfinding, persistence] = cluster.add_all().await;
    cluster.env.pop();
    let mut player = merchant(&gate.tcp().await, 1).await;
    count(&mut player, "CountInCell", 7).await;

    relay.set_frozen(true);
    let _replacement = cluster.add(GameCell).await;
    let replace = async {
        cell.terminate().await;
        assert_eq!(count(&mut player, "CountInCell", 8).await, 7);
    };
    within(10, "a call to a replaced game pod", replace).await;
    time::sleep(OBSERVATION).await;
    commit(&mut player).await;
    assert_eq!(
        cluster.postgres.query("SELECT max(generation) FROM shards"),
        "1"
    );

    for pod in [&gate, &base, &persistence] {
        assert!(!reaches_etcd(pod).await);
        assert_eq!(pod.admin("/readyz").await.unwrap().0, 200);
    }
    relay.set_frozen(false);
    eventually("the gate to go to etcd itself again", async || {
        reaches_etcd(&gate).await.then_some(())
    })
    .await;
}

#[tokio::test(flavor = "multi_thread")]
async fn announcements_do_not_fill_an_etcd_that_never_compacts() {
    const QUOTA_BYTES: usize = 8 << 20;
    let peer = format!("http://127.0.0.1:{}", free_port());
    let flags = [
        "--initial-cluster",
        &format!("default={peer}"),
        "--quota-backend-bytes",
        &QUOTA_BYTES.to_string(),
    ];
    let etcd = Etcd::start_member("127.0.0.1", free_port(), &peer, &flags).await;
    let (observer, _listening) = Observer::start(&etcd.url, "cellmesh", Service::Pathfinding).await;

    let padding = "x".repeat(64 << 10);
    for round in 0..3 * QUOTA_BYTES / padding.len() {
        let version = format!("{round}{padding}");
        observer
            .node
            .announce(|member| member.version.clone_from(&version));
        observer
            .until("an announcement", |view| {
                view.all().iter().any(|member| member.version == version)
            })
            .await;
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn an_etcd_that_answers_reads_and_refuses_writes_is_an_outage_until_it_takes_one() {
    let cluster = bazaar().await;
    let (observer, _listening) =
        Observer::start(&cluster.etcd.url, "cellmesh", Service::Pathfinding).await;
    // This announcement is larger than etcd accepts in one request.
    observer
        .node
        .announce(|member| member.version = "x".repeat(1600 << 10));
    observer
        .until("an outage", |view| {
            view.outage()
                .is_some_and(|reason| reason.contains("too large"))
        })
        .await;

    observer
        .node
        .announce(|member| member.version = "small".to_owned());
    let is_back = |view: &cellmesh_mesh::View| {
        view.outage().is_none() && view.all().iter().any(|member| member.version == "small")
    };
    observer.until("the end of the outage", is_back).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn the_first_service_gives_an_etcd_of_its_own_a_password() {
    let mut cluster = bazaar().await;
    let settings = [
        ("CELLMESH_ETCD_USER", "root"),
        ("CELLMESH_ETCD_PASSWORD", "sesame"),
        ("CELLMESH_ETCD_ENABLE_AUTH", "true"),
    ];
    cluster
        .env
        .extend(settings.map(|(name, value)| (name, value.to_owned())));
    let _pods = [
        cluster.add(Pathfinding).await,
        cluster.add(Persistence).await,
    ];

    let read = async |options| {
        Client::connect([&cluster.etcd.url], options)
            .await?
            .get("/", None)
            .await
    };
    eventually("etcd to ask for a password", async || {
        read(None).await.err()
    })
    .await;
    read(Some(ConnectOptions::new().with_user("root", "sesame")))
        .await
        .unwrap();
    cluster.add(Gate).await;
}
