//! Gates that die, drain and are overrun.

use std::{
    sync::atomic::{AtomicU32, AtomicUsize, Ordering::Relaxed},
    time::Duration,
};

use cellmesh_client::{Client, GateAddress, Login, named};
use cellmesh_proto::mesh::Service::{Base, Gate};
use cellmesh_tests::{Bots, Player, Pod, Signal, eventually};
use tokio::net::TcpStream;

use crate::stores;

/// Starts a round-robin load balancer in front of the gates.
async fn balanced(gates: &[&Pod]) -> GateAddress {
    let addresses =
        futures_util::future::join_all(gates.iter().map(|gate| gate.logged("tcp"))).await;
    let turn = AtomicUsize::new(0);
    GateAddress::dialled("the gates", move || {
        TcpStream::connect(addresses[turn.fetch_add(1, Relaxed) % addresses.len()].clone())
    })
}

#[tokio::test(flavor = "multi_thread")]
async fn players_lose_nothing_when_their_gate_is_killed_hangs_or_drains() {
    let cluster = stores().await;
    let [killed, _others @ ..] = &cluster.add_all().await;
    let (hung, mut drained, last) =
        tokio::join!(cluster.add(Gate), cluster.add(Gate), cluster.add(Gate));
    let mut bots = Bots::start(balanced(&[killed, &hung, &drained, &last]).await, 8).await;
    bots.play_on().await;
    killed.signal(Signal::KILL);
    hung.signal(Signal::STOP);
    bots.until(|report| report.resumes >= 4).await;
    // The hung gate still holds the old sockets. Closing them must not end the resumed sessions.
    hung.signal(Signal::CONT);
    drained.terminate().await;
    bots.until(|report| report.resumes >= 6).await;
    bots.play_on().await;
    bots.expect_nothing_lost().await;
}

#[tokio::test(flavor = "multi_thread")]
async fn a_login_waits_neither_for_a_stalled_socket_nor_for_more_than_a_recovery() {
    let cluster = stores().await;
    let [stalled, base, _others @ ..] = &cluster.add_all().await;
    let other = cluster.add(Gate).await;
    let mut first = Player::log_in(&stalled.tcp().await, "").await;
    first
        .ask("Discard", named([("item", 1.into())]))
        .await
        .unwrap();
    first.wait_ticks(40).await;
    stalled.signal(Signal::STOP);
    assert_eq!(
        Player::log_in(&other.tcp().await, &first.token())
            .await
            .state(),
        first.state()
    );

    base.signal(Signal::KILL);
    let _replacement = cluster.spawn(Base);
    let mut third = Player::log_in(&other.tcp().await, &first.token()).await;
    assert_eq!(
        third
            .ask("Discard", named([("item", 1.into())]))
            .await
            .unwrap_err()
            .code,
        "no_such_item"
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn a_storm_of_logins_queues_and_all_get_in() {
    static FURTHEST: AtomicU32 = AtomicU32::new(0);
    let cluster = stores().await;
    let [gate, _, _, _, persistence] = &cluster.add_all().await;
    let address = gate.tcp().await;
    let login = Login::guest("")
        .resume_for(Duration::ZERO)
        .on_queued(|position| _ = FURTHEST.fetch_max(position, Relaxed));
    persistence.signal(Signal::STOP);
    let logins =
        futures_util::future::join_all((0..150).map(|_| Client::connect(&address, login.clone())));
    let release = async {
        eventually("a long queue", async || {
            (FURTHEST.load(Relaxed) >= 50).then_some(())
        })
        .await;
        persistence.signal(Signal::CONT);
    };
    let (clients, ()) = tokio::join!(logins, release);
    assert_eq!(
        (
            clients.iter().filter(|client| client.is_ok()).count(),
            FURTHEST.load(Relaxed) <= 150 - 32
        ),
        (150, true)
    );
}
