//! What a pod takes for granted of its machine and its network.

use std::{
    io::{BufRead, BufReader},
    net::TcpListener,
};

use cellmesh_client::GateAddress;
use cellmesh_proto::mesh::Service::{Base, GameCell, Gate, Pathfinding, Persistence};

use super::{bazaar, commit, merchant};

#[tokio::test(flavor = "multi_thread")]
async fn a_world_runs_on_ipv6_and_a_gate_takes_both_families() {
    let mut cluster = bazaar().await;
    // On a kernel without IPv6, only the IPv4 half is tested.
    let own = if TcpListener::bind("[::1]:0").is_ok() {
        "::1"
    } else {
        "127.0.0.1"
    };
    cluster.env.extend([
        ("CELLMESH_BIND", "::".to_owned()),
        ("CELLMESH_ADVERTISE", own.to_owned()),
    ]);
    let [gate, ..] = &cluster.add_all().await;
    let port = gate
        .logged("tcp")
        .await
        .rsplit(':')
        .next()
        .unwrap()
        .parse()
        .unwrap();
    for (number, host) in [(1, own), (2, "127.0.0.1")] {
        let address: GateAddress = format!(
            "tcp://{}",
            std::net::SocketAddr::new(host.parse().unwrap(), port)
        )
        .parse()
        .unwrap();
        commit(&mut merchant(&address, number).await).await;
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_service_without_a_secret_listens_on_loopback_only() {
    let cluster = bazaar().await;
    let mut command = std::process::Command::new(crate::BINARY);
    command.env_clear().args([
        "pathfinding",
        "--etcd",
        &cluster.etcd.url,
        "--bind",
        "0.0.0.0",
        "--advertise",
        "127.0.0.1",
    ]);
    let output = command.output().unwrap();
    assert!(
        !output.status.success()
            && String::from_utf8_lossy(&output.stderr).contains("--mesh-secret")
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn threads_follow_the_cpus_that_a_pod_was_given() {
    let cluster = bazaar().await;
    let _persistence = cluster.add(Persistence).await;
    for service in [Base, GameCell, Pathfinding] {
        let [small, large] = ["1", "32"]
            .map(|cpus| cluster.spawn_with(service, &[("CELLMESH_CPUS", cpus.to_owned())]));
        tokio::join!(small.ready(), large.ready());
        assert!(
            small.threads() <= 8 && large.threads() >= 16,
            "{service:?}: {}, {}",
            small.threads(),
            large.threads()
        );
    }
}

/// The head of the first request that reaches a listener, in lower case.
async fn first_request(listener: TcpListener) -> String {
    let read = move || {
        let lines = BufReader::new(listener.accept().unwrap().0)
            .lines()
            .map(Result::unwrap);
        Vec::from_iter(lines.take_while(|line| !line.is_empty()))
            .join("\n")
            .to_lowercase()
    };
    tokio::time::timeout(cellmesh_tests::PATIENCE, tokio::task::spawn_blocking(read))
        .await
        .unwrap()
        .unwrap()
}

#[tokio::test(flavor = "multi_thread")]
async fn requests_name_their_sender_and_follow_the_proxy_variables() {
    let cluster = bazaar().await;
    let _persistence = cluster.add(Persistence).await;
    let listen = || {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let address = listener.local_addr().unwrap();
        (listener, address)
    };
    let gate_with = |keys: String, proxy: String, exempt: &str| {
        let jwt = [
            ("CELLMESH_JWT_ISSUER", "studio".to_owned()),
            ("CELLMESH_JWT_AUDIENCE", "game".to_owned()),
        ];
        let proxies = [
            ("HTTPS_PROXY", proxy.clone()),
            ("HTTP_PROXY", proxy),
            ("NO_PROXY", exempt.to_owned()),
        ];
        cluster.spawn_with(
            Gate,
            &[&jwt[..], &proxies, &[("CELLMESH_JWT_JWKS", keys)]].concat(),
        )
    };

    let (proxy, proxy_address) = listen();
    let (provider, provider_address) = listen();
    let _proxied = gate_with(
        format!("https://{provider_address}/keys"),
        format!("http://{proxy_address}"),
        "",
    );
    assert!(
        first_request(proxy)
            .await
            .starts_with(&format!("connect {provider_address} "))
    );
    let _direct = gate_with(
        format!("http://{provider_address}/keys"),
        format!("http://{proxy_address}"),
        "127.0.0.1",
    );
    assert!(
        first_request(provider)
            .await
            .contains("user-agent: cellmesh/")
    );

    let (proxy, proxy_address) = listen();
    let (_collector, collector_address) = listen();
    let traces = [
        (
            "OTEL_EXPORTER_OTLP_ENDPOINT",
            format!("http://{collector_address}"),
        ),
        ("OTEL_EXPORTER_OTLP_PROTOCOL", "grpc".to_owned()),
        ("HTTP_PROXY", format!("http://{proxy_address}")),
    ];
    // Recovering a shard is always traced.
    let _base = cluster.spawn_with(Base, &traces);
    assert!(
        first_request(proxy)
            .await
            .starts_with(&format!("connect {collector_address} "))
    );
}
