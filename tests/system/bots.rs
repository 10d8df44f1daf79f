//! `cellmesh bots` must notice a server that loses, duplicates or reorders calls. A proxy injects
//! those faults in front of a correct server.

use std::{
    io::ErrorKind,
    sync::atomic::{AtomicUsize, Ordering},
    time::Duration,
};

use bytes::Bytes;
use cellmesh_client::{GateAddress, bots::Run};
use cellmesh_proto::client::{
    Call, ClientMessage, Close, ServerMessage, client_message::Body, event, server_message,
};
use futures_util::{SinkExt, StreamExt};
use prost::Message;
use serde_json::{Value, json};
use tempfile::TempDir;
use tokio::{
    net::{TcpListener, TcpStream},
    task::JoinHandle,
};
use tokio_util::codec::LengthDelimitedCodec;

use crate::{BINARY, dev::Dev, stage::Stage};

#[derive(Clone, Copy, Debug)]
enum Fault {
    None,
    Drop,
    Double,
    Swap,
    Kick,
}

/// Applies a fault to the first targeted item that passes through.
struct Tamper<T> {
    fault: Fault,
    held: Option<T>,
}

impl<T: Clone> Tamper<T> {
    /// Returns the items to forward in place of `item`, or `None` to end the session.
    fn pass(&mut self, item: T, is_victim: bool) -> Option<Vec<T>> {
        if !is_victim {
            return Some(vec![item]);
        }
        Some(match std::mem::replace(&mut self.fault, Fault::None) {
            Fault::None => [item].into_iter().chain(self.held.take()).collect(),
            Fault::Drop => vec![],
            Fault::Double => vec![item.clone(), item],
            Fault::Swap => self.held.replace(item).into_iter().collect(),
            Fault::Kick => return None,
        })
    }
}

/// Serves one client, and applies the fault to a call named `victim`, in either direction. Calls
/// are renumbered in order for the gate, and replies get the client's numbers back, so neither side
/// sees a broken protocol.
async fn proxy(gate: &GateAddress, victim: &'static str, fault: Fault) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let address = format!("tcp://{}", listener.local_addr().unwrap());
    let codec = LengthDelimitedCodec::builder();
    let mut gate = codec.new_framed(
        TcpStream::connect(gate.to_string().trim_start_matches("tcp://"))
            .await
            .unwrap(),
    );
    let _proxy: JoinHandle<Option<()>> = tokio::spawn(async move {
        let mut client = codec.new_framed(listener.accept().await.unwrap().0);
        let mut calls = Tamper { fault, held: None };
        let mut events = Tamper { fault, held: None };
        // For each part, the client's number of each call that the gate got.
        let mut numbers: [Vec<u64>; 4] = Default::default();
        loop {
            tokio::select! {
                bytes = client.next() => {
                    let bytes = bytes?.ok()?.freeze();
                    let mut message = ClientMessage::decode(bytes).unwrap();
                    // A client that can resume counts its events, and would miscount the tampered
                    // ones.
                    if let Some(Body::Hello(hello)) = &mut message.body {
                        hello.capabilities = 0;
                    }
                    let Some(Body::Call(call)) = message.body else {
                        gate.send(Bytes::from(message.encode_to_vec())).await.ok()?;
                        continue;
                    };
                    let Some(passed) = calls.pass(call.clone(), call.name == victim) else {
                        let body = Some(server_message::Body::Close(Close::new("kicked", "by the proxy")));
                        client.send(Bytes::from(ServerMessage { body }.encode_to_vec())).await.ok()?;
                        continue;
                    };
                    for call in passed {
                        let sent = &mut numbers[call.part as usize];
                        sent.push(call.number);
                        let body = Some(Body::Call(Call { number: sent.len() as u64, ..call }));
                        gate.send(Bytes::from(ClientMessage { body }.encode_to_vec())).await.ok()?;
                    }
                }
                bytes = gate.next() => {
                    let mut message = ServerMessage::decode(bytes?.ok()?).unwrap();
                    if let Some(server_message::Body::Frame(frame)) = &mut message.body {
                        for mut event in std::mem::take(&mut frame.events) {
                            if let Some(event::Body::Reply(reply)) = &mut event.body {
                                reply.number = numbers[frame.part as usize][reply.number as usize - 1];
                            }
                            let is_victim = matches!(&event.body, Some(event::Body::Call(call)) if call.name == victim);
                            frame.events.extend(events.pass(event, is_victim)?);
                        }
                    }
                    client.send(Bytes::from(message.encode_to_vec())).await.ok()?;
                }
            }
        }
    });
    address
}

/// Runs `cellmesh bots`. Returns whether it succeeded, and its counts of lost, duplicated and
/// reordered calls and of disconnects.
async fn bots(gate: String, scenario: &str) -> (bool, Value) {
    let mut command = tokio::process::Command::new(BINARY);
    command.args([
        "bots",
        "--gate",
        &gate,
        "--scenario",
        scenario,
        "--players",
        "1",
        "--seconds",
        "6",
        "--json",
    ]);
    let output = command.output().await.unwrap();
    let report: Value = serde_json::from_slice(&output.stdout).unwrap();
    assert!(
        report["calls_sent"].as_u64().unwrap() > 0 && report["players"] == 1,
        "{report}"
    );
    let counts = [
        "calls_lost",
        "calls_duplicated",
        "calls_reordered",
        "disconnects",
    ]
    .map(|key| report[key].clone());
    (output.status.success(), json!(counts))
}

#[tokio::test]
async fn bots_catch_a_dropped_a_doubled_and_a_swapped_call() {
    let data = TempDir::new().unwrap();
    let dev = Dev::start(data.path()).await;
    let expectations = [
        (Fault::None, (true, json!([0, 0, 0, 0]))),
        (Fault::Drop, (false, json!([1, 0, 0, 0]))),
        (Fault::Double, (false, json!([0, 1, 0, 0]))),
        (Fault::Swap, (false, json!([0, 0, 1, 0]))),
    ];
    let workshop = Stage::sqlite(vec![("CELLMESH_GAME", "workshop".to_owned())]).await;
    let gate = &dev.tcp;
    let victims = [
        (gate, "realm", "EchoCell"),
        (gate, "realm", "RelayFromBase"),
        (gate, "realm", "Echoed"),
        (&workshop.tcp, "schema", "cellmesh.Echo"),
    ];
    let cases = victims
        .into_iter()
        .flat_map(|victim| expectations.clone().map(|case| (victim, case)));
    let runs = cases.map(|((gate, scenario, victim), (fault, expected))| async move {
        assert_eq!(
            bots(proxy(gate, victim, fault).await, scenario).await,
            expected,
            "{fault:?} of {victim}"
        );
    });
    futures_util::future::join_all(runs).await;

    let (succeeded, counts) = bots(proxy(gate, "EchoBase", Fault::Kick).await, "realm").await;
    assert_eq!((succeeded, &counts[3]), (false, &json!(1)));
}

#[tokio::test]
async fn a_bot_waits_for_a_gate_that_is_not_routed_yet_but_not_for_ever() {
    let data = TempDir::new().unwrap();
    let dev = Dev::start(data.path()).await;
    let play = |failures: usize| {
        let (dials, gate) = (
            AtomicUsize::new(0),
            dev.tcp.to_string().replace("tcp://", ""),
        );
        let dial = move || {
            let is_routed = dials.fetch_add(1, Ordering::Relaxed) >= failures;
            let gate = gate.clone();
            async move {
                if is_routed {
                    TcpStream::connect(gate).await
                } else {
                    Err(ErrorKind::HostUnreachable.into())
                }
            }
        };
        let run = Run::new(
            GateAddress::dialled("gate", dial),
            1,
            Duration::from_secs(3),
            cellmesh_realm_bot::script,
        );
        run.play(std::future::pending(), |_| ())
    };
    let (late, never) = tokio::join!(play(2), play(usize::MAX));
    assert!(late.holds(), "{late:#?}");
    assert!(
        !never.holds() && never.problems[0].contains("cannot connect to gate"),
        "{never:#?}"
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn bots_play_a_game_that_has_no_scenario_and_list_its_panics() {
    let stage = Stage::sqlite(vec![("CELLMESH_GAME", "workshop".to_owned())]).await;
    let mut command = tokio::process::Command::new(BINARY);
    let gate = stage.tcp.to_string();
    command.args([
        "bots",
        "--gate",
        &gate,
        "--players",
        "3",
        "--seconds",
        "3",
        "--json",
    ]);
    let output = command.output().await.unwrap();

    let report: Value = serde_json::from_slice(&output.stdout).unwrap();
    assert!(output.status.success(), "{report}");
    for counter in ["calls_accepted", "calls_refused"] {
        assert!(report["counters"][counter].as_u64() > Some(0), "{report}");
    }
    let panics = report["panics"].as_object().unwrap();
    assert_eq!(Vec::from_iter(panics.keys()), ["Shatter"]);
}
