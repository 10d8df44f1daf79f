//! Clients that could harm others: a single abusive one, a slow one, or many silent ones.

use std::{net::TcpStream, process::Command, time::Duration};

use cellmesh_client::{Client, Error, Event, Login, named};
use cellmesh_proto::mesh::Service::{Base, GameCell, Gate, Persistence};
use cellmesh_tests::{Greed, Pod, Relay, SlowLink, eventually};
use tokio::time::{self, Instant};

use super::{bazaar, commit, count, merchant};
use crate::{BINARY, stage::refusal};

/// Five times the bound in docs/guarantees.md, because a test shares its machine. Without a limit
/// on the greedy client, a commit waits for tens of seconds.
const COMMIT_TIME_MAX: Duration = Duration::from_secs(5);

#[tokio::test(flavor = "multi_thread")]
async fn a_greedy_client_holds_up_no_commit_of_another_in_its_shard() {
    let mut cluster = bazaar().await;
    let relay = Relay::to(cluster.postgres.address);
    cluster.env.push((
        "CELLMESH_DATABASE_URL",
        relay.stand_in(&cluster.postgres.url),
    ));
    let [gate, ..] = &cluster.add_all().await;
    let mut greedy = merchant(&gate.tcp().await, 1).await;
    let mut modest = merchant(&gate.tcp().await, 2).await;
    relay.set_delay(Duration::from_millis(2));

    for greed in Greed::ALL {
        let time = Duration::from_secs(4);
        let commit_meanwhile = async {
            let end = Instant::now() + time;
            let mut slowest = Duration::ZERO;
            while Instant::now() < end {
                let started = Instant::now();
                commit(&mut modest).await;
                slowest = slowest.max(started.elapsed());
            }
            slowest
        };
        let (indulged, slowest) =
            tokio::join!(greed.indulge(&mut greedy.0, time), commit_meanwhile);
        let (answered, overloaded) = indulged.unwrap();
        eprintln!(
            "{greed:?}: {answered} answered, {overloaded} of them overloaded; the slowest other commit took {slowest:.0?}"
        );
        assert!(
            answered > overloaded && slowest < COMMIT_TIME_MAX,
            "{greed:?}: {answered}, {overloaded}, {slowest:?}"
        );
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn with_sql_away_a_client_of_large_commits_is_refused_and_others_go_on() {
    let mut cluster = bazaar().await;
    let relay = Relay::to(cluster.postgres.address);
    cluster.env.push((
        "CELLMESH_DATABASE_URL",
        relay.stand_in(&cluster.postgres.url),
    ));
    let [gate, base, .., persistence] = &cluster.add_all().await;
    let mut greedy = merchant(&gate.tcp().await, 1).await;
    let mut modest = merchant(&gate.tcp().await, 2).await;
    let before = [gate, base, persistence].map(|pod| (pod, pod.resident_kib()));

    relay.set_frozen(true);
    let play = async {
        modest.wait_ticks(90).await;
        count(&mut modest, "CountInBase", 1).await;
        modest.0.call_by_name("Commit", &named([])).await.unwrap()
    };
    let (indulged, waiting) = tokio::join!(
        Greed::LargeArguments.indulge(&mut greedy.0, Duration::from_secs(10)),
        play
    );
    assert!(indulged.unwrap().1 > 100);
    assert!(base.metric("cellmesh_overloaded_calls_total").await > 100.0);
    for (pod, kib) in before {
        let grown = pod.resident_kib().saturating_sub(kib);
        eprintln!("{} has grown by {} MiB", pod.name, grown >> 10);
        assert!(grown < 64 << 10, "{} has grown by {grown} KiB", pod.name);
    }

    relay.set_frozen(false);
    modest.reply(waiting).await.unwrap();
    eventually("the greedy client to be served again", async || {
        greedy.ask("Commit", named([])).await.ok()
    })
    .await;
}

fn with_open_files(soft: u32, hard: u32) -> Command {
    let mut shell = Command::new("/bin/sh");
    shell
        .arg("-c")
        .arg(format!(
            r#"ulimit -Sn {soft} && ulimit -Hn {hard} && exec "$0" "$@""#
        ))
        .arg(BINARY);
    shell
}

#[tokio::test(flavor = "multi_thread")]
async fn a_gate_raises_its_limit_on_open_files_and_silent_sockets_shut_no_port() {
    let cluster = bazaar().await;
    let _others = [cluster.add(Persistence).await, cluster.add(GameCell).await];
    let gate = Pod::spawn(with_open_files(32, 128), Gate, &cluster.env);
    gate.ready().await;
    let room = gate.metric("cellmesh_connections_max").await as u32;
    assert!((33..128).contains(&room), "{room}");

    let view = cluster
        .observer
        .until("the gate", |view| gate.member(view, Gate).is_some())
        .await;
    let grpc = gate.member(&view, Gate).unwrap().address.clone();
    let ports = [
        gate.logged("web").await,
        gate.logged("tcp").await,
        gate.logged("admin").await,
        grpc,
    ];
    let _silent = Vec::from_iter(
        ports
            .iter()
            .flat_map(|port| (0..150).map(move |_| TcpStream::connect(port).unwrap())),
    );

    // This pod must get through to the gate's gRPC port.
    let _base = cluster.add(Base).await;
    let address = gate.tcp().await;
    let mut players = Vec::new();
    for _ in 0..room {
        players.push(Client::connect(&address, Login::guest("")).await.unwrap());
    }
    let turned_away = Client::connect(&address, Login::guest("")).await;
    assert!(
        matches!(turned_away, Err(Error::Closed(close)) if close.reason == "this gate is full")
    );
    assert_eq!(gate.admin("/readyz").await.unwrap().0, 200);
    assert!(gate.metric("cellmesh_sockets_evicted_total").await > 300.0);
    assert!(!gate.log().contains("cannot accept"), "{}", gate.log());

    players.pop().unwrap().log_out().await.unwrap();
    eventually("room for one more", async || {
        Client::connect(&address, Login::guest("")).await.ok()
    })
    .await;
}

#[tokio::test(flavor = "multi_thread")]
async fn nothing_stays_of_a_new_guest_that_the_game_refuses() {
    let cluster = bazaar().await;
    let [gate, base, ..] = &cluster.add_all().await;
    let address = gate.tcp().await;
    for _ in 0..3 {
        assert_eq!(refusal(&address, Login::guest("thief")).await, "refused");
    }
    // A refused login leaves an existing account intact.
    let mut player = merchant(&address, 1).await;
    count(&mut player, "CountInBase", 7).await;
    player.0.log_out().await.unwrap();
    time::sleep(Duration::from_millis(200)).await;
    assert_eq!(
        refusal(
            &address,
            Login::guest("thief").with_token(format!("{:032x}", 1))
        )
        .await,
        "refused"
    );
    let mut player = merchant(&address, 1).await;
    assert_eq!(count(&mut player, "CountInBase", 8).await, 7);
    commit(&mut player).await;

    for table in [
        "records WHERE part = 1",
        "cellmesh_entities",
        "cellmesh_actives",
    ] {
        assert_eq!(
            cluster
                .postgres
                .query(&format!("SELECT count(*) FROM {table}")),
            "1",
            "{table}"
        );
    }
    assert_eq!(
        cluster
            .postgres
            .query("SELECT sum(count) FROM daily_counts WHERE name = ''"),
        "1"
    );
    eventually("one entity", async || {
        (base.metric("cellmesh_entities").await == 1.0).then_some(())
    })
    .await;
}

#[tokio::test(flavor = "multi_thread")]
async fn a_client_on_a_slow_link_is_counted_as_slowed_and_gets_every_reply() {
    let cluster = bazaar().await;
    let [gate, ..] = &cluster.add_all().await;
    let link = SlowLink::to(&gate.websocket().await.to_string()).await;
    let mut player = merchant(&link.url.parse().unwrap(), 1).await;
    let _other = merchant(&gate.tcp().await, 2).await;
    let metric = r#"cellmesh_slowed_connections{service="gate",cause="network"}"#;
    let slowed = async || gate.metric(metric).await;
    assert_eq!(slowed().await, 0.0);

    link.limit(200);
    let mut calls = 0;
    eventually("a slowed connection", async || {
        calls += 1;
        let args = named([("count", calls.into())]);
        player.0.call_by_name("CountInBase", &args).await.unwrap();
        (slowed().await == 1.0).then_some(())
    })
    .await;

    link.limit(u64::MAX);
    let mut replies = Vec::new();
    while replies.len() < calls as usize {
        for event in player.0.next().await.unwrap() {
            if let Event::Reply { outcome, .. } = event {
                replies.push(outcome.unwrap().as_u64().unwrap());
            }
        }
    }
    assert_eq!(replies, Vec::from_iter(0..calls));
}
