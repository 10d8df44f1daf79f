//! Mistakes on the command line get a message that names the cause.
#![allow(clippy::unwrap_used)]

use std::{net::TcpListener, process::Command};

/// What a command that must fail prints.
fn failure(arguments: &str, env: &[(&str, &str)]) -> String {
    let mut command = Command::new(env!("CARGO_BIN_EXE_cellmesh"));
    let output = command
        .env_clear()
        .envs(env.iter().copied())
        .args(arguments.split(' '))
        .output()
        .unwrap();
    assert!(!output.status.success(), "`{arguments}` succeeded");
    String::from_utf8(output.stderr).unwrap()
}

#[track_caller]
fn assert_says(arguments: &str, env: &[(&str, &str)], expected: &str) {
    let message = failure(arguments, env);
    assert!(message.contains(expected), "`{arguments}` said: {message}");
}

#[test]
fn a_wrong_flag_or_value_is_named() {
    for (arguments, expected) in [
        ("dev --prot 1", "unexpected argument '--prot'"),
        ("dev --port 65534", "65534 is not in 0..=65533"),
        (
            "dev --game chess",
            "there is no game `chess`; this binary has: realm, skirmish",
        ),
        (
            "dev --web-root /no/such/folder",
            "--web-root /no/such/folder is not a folder",
        ),
        (
            "dev --port 0 --data /dev/null/world",
            "cannot keep the world in /dev/null/world",
        ),
        (
            "bots --gate http://127.0.0.1:1",
            "use ws://HOST:PORT/ws or tcp://HOST:PORT",
        ),
        ("bots --scenario chess", "there is no scenario `chess`"),
        (
            "bots --scenario realm --unit-connections",
            "the scenario `realm` has no units to connect",
        ),
        ("bots --unit-connections", "--scenario <NAME>"),
        ("bots --players 0", "0 is not in 1..=100000"),
        ("base", "--etcd <URL>"),
    ] {
        assert_says(arguments, &[], expected);
    }
}

#[test]
fn a_busy_port_is_named() {
    let busy = TcpListener::bind("127.0.0.1:0").unwrap();
    let port = busy.local_addr().unwrap().port();
    let expected = format!(
        "cannot listen on 127.0.0.1:{port} for the page and WebSocket: Address already in use"
    );
    assert_says(&format!("dev --port {port}"), &[], &expected);
}

#[test]
fn bots_that_cannot_connect_fail_and_say_why() {
    let port = TcpListener::bind("127.0.0.1:0")
        .unwrap()
        .local_addr()
        .unwrap()
        .port();
    assert_says(
        &format!("bots --gate tcp://127.0.0.1:{port} --players 2"),
        &[],
        "Connection refused",
    );
}

#[cfg(feature = "etcd")]
#[test]
fn a_service_that_is_set_up_wrongly_says_how() {
    let silent = TcpListener::bind("127.0.0.1:0").unwrap();
    let (etcd, port) = (
        format!("http://{}", silent.local_addr().unwrap()),
        silent.local_addr().unwrap().port(),
    );
    let env = [
        ("CELLMESH_ETCD", etcd.as_str()),
        ("CELLMESH_GRPC_PORT", "0"),
        ("CELLMESH_ADMIN_PORT", "0"),
    ];
    for (arguments, expected) in [
        (
            "pathfinding --etcd ftp://127.0.0.1",
            "`ftp://127.0.0.1` is not an etcd address",
        ),
        (
            &format!("pathfinding --grpc-port {port}"),
            "for gRPC: Address already in use",
        ),
        (
            "pathfinding --advertise 0.0.0.0",
            "give this pod's address with --advertise",
        ),
        (
            "persistence --database-url mysql://127.0.0.1/world",
            "the database's URL must be postgres://",
        ),
        (
            "persistence --database-url sqlite::memory: --redis-url 6379",
            "the Redis URL must be redis://",
        ),
    ] {
        assert_says(arguments, &env, expected);
    }
    for (name, value, expected) in [
        (
            "OTEL_TRACES_EXPORTER",
            "jaeger",
            "OTEL_TRACES_EXPORTER is `jaeger`; use otlp, zipkin or none",
        ),
        (
            "OTEL_TRACES_SAMPLER_ARG",
            "5%",
            "OTEL_TRACES_SAMPLER_ARG is `5%`; use a ratio from 0 to 1",
        ),
    ] {
        assert_says(
            "pathfinding",
            &[
                &env[..],
                &[("OTEL_TRACES_EXPORTER", "zipkin"), (name, value)],
            ]
            .concat(),
            expected,
        );
    }
}
