//! TLS and credentials: at the gate, between services, and for the stores.

use std::{fs, os::unix::fs::PermissionsExt, process::Command};

use cellmesh_proto::{
    mesh::Service::{Base, GameCell, Gate, Pathfinding, Persistence},
    persistence::{ListShardsRequest, persistence_client::PersistenceClient},
};
use cellmesh_tests::{ADMIN_TOKEN, Pod, Process, certify, eventually, free_port, mesh_secret};
use tempfile::TempDir;

use crate::{BINARY, stores};

async fn bots_can_play(gate: &str, authority: &str) -> bool {
    let mut bots = Command::new(BINARY);
    bots.env_clear().env("SSL_CERT_FILE", authority).args([
        "bots",
        "--players",
        "1",
        "--seconds",
        "1",
        "--gate",
        gate,
    ]);
    Process::start("bots", &mut bots).exited().await.success()
}

#[tokio::test(flavor = "multi_thread")]
async fn every_link_has_tls_or_a_secret_and_no_secret_is_logged() {
    let folder = TempDir::new().unwrap();
    let mut cluster = stores().await;
    fs::set_permissions(folder.path(), fs::Permissions::from_mode(0o755)).unwrap();
    let [ca, crt, key] = certify(folder.path(), "stores");
    let gate_files = certify(folder.path(), "gate");

    let (port, etcd, peer) = (
        free_port().to_string(),
        format!("https://127.0.0.1:{}", free_port()),
        format!("http://127.0.0.1:{}", free_port()),
    );
    let mut redis = Command::new("redis-server");
    redis.args([
        "--bind",
        "127.0.0.1",
        "--port",
        "0",
        "--tls-port",
        &port,
        "--save",
        "",
        "--requirepass",
        "redis-password",
    ]);
    let redis = Process::start(
        "redis",
        redis.args([
            "--tls-cert-file",
            &crt,
            "--tls-key-file",
            &key,
            "--tls-ca-cert-file",
            &ca,
        ]),
    );
    let mut command = Command::new("etcd");
    command
        .arg("--data-dir")
        .arg(folder.path().join("etcd"))
        .args([
            "--cert-file",
            &crt,
            "--key-file",
            &key,
            "--bcrypt-cost",
            "4",
        ]);
    let etcd_process = Process::start(
        "etcd",
        command.args([
            "--listen-client-urls",
            &etcd,
            "--advertise-client-urls",
            &etcd,
            "--listen-peer-urls",
            &peer,
        ]),
    );
    tokio::join!(
        redis.logs("Ready to accept"),
        etcd_process.logs("ready to serve client requests")
    );
    cellmesh_mesh::tls::install();
    let tls = etcd_client::TlsOptions::new()
        .ca_certificate(etcd_client::Certificate::from_pem(fs::read(&ca).unwrap()));
    let mut root = etcd_client::Client::connect(
        [&etcd],
        Some(etcd_client::ConnectOptions::new().with_tls(tls)),
    )
    .await
    .unwrap();
    root.user_add("root", "etcd-password", None).await.unwrap();
    root.user_grant_role("root", "root").await.unwrap();
    root.auth_enable().await.unwrap();

    // PostgreSQL accepts only a key file that it owns and that nobody else can read, so the server
    // copies the files itself.
    for (from, to) in [(&crt, "server.crt"), (&key, "server.key")] {
        cluster.postgres.query(&format!(
            "COPY (SELECT 1) TO PROGRAM 'umask 77; cp {from} {to}'"
        ));
    }
    cluster.postgres.query("ALTER SYSTEM SET ssl = on");
    cluster
        .postgres
        .query("CREATE ROLE game SUPERUSER LOGIN PASSWORD 'sql-password'");
    cluster.postgres.query("COPY (VALUES ('hostssl all game samenet scram-sha-256'), ('host all cellmesh samenet trust')) TO PROGRAM 'cat >pg_hba.conf'");
    cluster.postgres.query("SELECT pg_reload_conf()");
    let database = format!(
        "{}?sslmode=verify-full&sslrootcert={ca}",
        cluster
            .postgres
            .url
            .replace("cellmesh@", "game:sql-password@")
    );

    let redis_url = format!("rediss://127.0.0.1:{port}");
    let settings = [
        ("RUST_LOG", "debug"),
        ("CELLMESH_DATABASE_URL", &database),
        ("CELLMESH_ETCD", &etcd),
        ("CELLMESH_ETCD_CA", &ca),
        ("CELLMESH_ETCD_USER", "root"),
        ("CELLMESH_ETCD_PASSWORD", "etcd-password"),
        ("CELLMESH_REDIS_URL", &redis_url),
        ("CELLMESH_REDIS_PASSWORD", "redis-password"),
        ("CELLMESH_REDIS_CA", &ca),
        ("CELLMESH_REDIS_CERT", &crt),
        ("CELLMESH_REDIS_KEY", &key),
        ("CELLMESH_TLS_CERT", &gate_files[1]),
        ("CELLMESH_TLS_KEY", &gate_files[2]),
    ];
    cluster
        .env
        .extend(settings.map(|(name, value)| (name, value.to_owned())));
    let pods =
        [Gate, Base, GameCell, Pathfinding, Persistence].map(|service| cluster.spawn(service));
    futures_util::future::join_all(pods.iter().map(Pod::ready)).await;
    let [gate, .., persistence] = &pods;

    let (web, tcp) = (
        format!("wss://{}/ws", gate.logged("web").await),
        gate.logged("tcp").await,
    );
    eventually("a game over TLS", async || {
        bots_can_play(&web, &gate_files[0]).await.then_some(())
    })
    .await;
    assert!(
        !bots_can_play(&format!("tcp://{tcp}"), &gate_files[0]).await
            && !bots_can_play(&web, &ca).await
    );
    assert!(
        pods[2].metric("cellmesh_save_failures").await == 0.0
            && persistence
                .metric("cellmesh_checkpoint_seconds_count")
                .await
                > 0.0
    );
    let renewed = certify(folder.path(), "gate");
    eventually("the new certificate", async || {
        bots_can_play(&format!("tls://{tcp}"), &renewed[0])
            .await
            .then_some(())
    })
    .await;

    let secrets = [
        "etcd-password",
        "redis-password",
        "sql-password",
        ADMIN_TOKEN,
        "PRIVATE KEY",
        &mesh_secret(),
    ];
    for (pod, secret) in pods
        .iter()
        .flat_map(|pod| secrets.map(|secret| (pod, secret)))
    {
        assert!(
            !pod.log().contains(secret),
            "{} has logged {secret}",
            pod.name
        );
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn without_the_mesh_secret_nobody_calls_a_service_or_joins() {
    let mut cluster = stores().await;
    let persistence = cluster.add(Persistence).await;
    cluster
        .observer
        .until("a member", |view| {
            view.all().iter().any(|it| it.name == persistence.name)
        })
        .await;
    let address = cluster
        .observer
        .node
        .view()
        .all()
        .iter()
        .find(|it| it.name == persistence.name)
        .unwrap()
        .address
        .clone();
    let mut stranger = PersistenceClient::connect(format!("http://{address}"))
        .await
        .unwrap();
    assert!(
        stranger
            .list_shards(ListShardsRequest {})
            .await
            .unwrap_err()
            .message()
            .contains("mesh's secret")
    );

    cluster.env.push((
        "CELLMESH_MESH_SECRET",
        "another secret of thirty-two characters".to_owned(),
    ));
    let stranger = cluster.spawn(Base);
    stranger.logs("secret").await;
    assert_eq!(stranger.admin("/readyz").await.unwrap().0, 503);
}

#[tokio::test(flavor = "multi_thread")]
async fn the_admin_port_takes_tls() {
    let folder = TempDir::new().unwrap();
    let [authority, certificate, key] = certify(folder.path(), "admin");
    let cluster = stores().await;
    let pod = cluster.spawn_with(
        Persistence,
        &[
            ("CELLMESH_ADMIN_TLS_CERT", certificate),
            ("CELLMESH_ADMIN_TLS_KEY", key),
        ],
    );
    pod.logs("\"ready\"").await;
    assert_eq!(pod.admin("/readyz").await, None);

    let mut ctl = Command::new(BINARY);
    ctl.env_clear().args([
        "ctl",
        "pods",
        "--admin",
        &format!("https://{}", pod.logged("admin").await),
    ]);
    ctl.env("CELLMESH_ADMIN_TOKEN", cellmesh_tests::ADMIN_TOKEN);
    assert!(!ctl.output().unwrap().status.success());
    let listed = ctl.env("CELLMESH_ADMIN_CA", authority).output().unwrap();
    assert!(
        String::from_utf8_lossy(&listed.stdout).contains(&pod.name),
        "{listed:?}"
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn a_change_of_the_mesh_secret_loses_no_call() {
    const NEW: &str = "the next secret of the mesh";
    let old = cellmesh_tests::mesh_secret();
    let mut cluster = stores().await;
    let [gate, mut base, mut cell, _pathfinding, _persistence] = {
        cluster
            .env
            .push(("CELLMESH_MESH_SECRET", format!("{old},{NEW}")));
        cluster.add_all().await
    };
    let mut bots = cellmesh_tests::Bots::start(gate.tcp().await, 4).await;

    cluster
        .env
        .push(("CELLMESH_MESH_SECRET", format!("{NEW},{old}")));
    let _replacements = [
        cluster.add(Base).await,
        cluster.add(cellmesh_proto::mesh::Service::GameCell).await,
    ];
    tokio::join!(base.terminate(), cell.terminate());
    bots.play_on().await;
    bots.expect_nothing_lost().await;
}
