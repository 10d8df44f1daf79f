//! `cellmesh bots` must notice a server that breaks the promise. A proxy makes one out of a sound server.

use bytes::Bytes;
use cellmesh_client::GateAddress;
use cellmesh_proto::client::{Call, ClientMessage, client_message::Body};
use futures_util::{SinkExt, StreamExt};
use prost::Message;
use serde_json::{Value, json};
use tempfile::TempDir;
use tokio::net::{TcpListener, TcpStream};
use tokio_util::codec::LengthDelimitedCodec;

use crate::{BINARY, dev::Dev};

#[derive(Clone, Copy, Debug)]
enum Fault {
    None,
    Drop,
    Double,
    Swap,
    HangUp,
}

/// Serves one client, and does the fault to its first `victim` call. It numbers the calls anew, so that the gate sees
/// nothing wrong.
async fn proxy(gate: &GateAddress, victim: &'static str, mut fault: Fault) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let address = format!("tcp://{}", listener.local_addr().unwrap());
    let (mut from_gate, to_gate) =
        TcpStream::connect(gate.to_string().trim_start_matches("tcp://")).await.unwrap().into_split();
    tokio::spawn(async move {
        let (from_client, mut to_client) = listener.accept().await.unwrap().0.into_split();
        tokio::spawn(async move { tokio::io::copy(&mut from_gate, &mut to_client).await });
        let codec = LengthDelimitedCodec::builder();
        let (mut from_client, mut to_gate) = (codec.new_read(from_client), codec.new_write(to_gate));
        let (mut numbers, mut held) = ([0; 3], None::<Call>);
        while let Some(Ok(bytes)) = from_client.next().await {
            let Some(Body::Call(call)) = ClientMessage::decode(&bytes[..]).unwrap().body else {
                to_gate.send(bytes.freeze()).await.unwrap();
                continue;
            };
            let calls = match if call.name == victim { std::mem::replace(&mut fault, Fault::None) } else { Fault::None }
            {
                Fault::None => [call].into_iter().chain(held.take()).collect(),
                Fault::Drop => vec![],
                Fault::Double => vec![call.clone(), call],
                Fault::Swap => held.replace(call).into_iter().collect(),
                Fault::HangUp => return,
            };
            for call in calls {
                numbers[call.part as usize] += 1;
                let body = Some(Body::Call(Call { number: numbers[call.part as usize], ..call }));
                to_gate.send(Bytes::from(ClientMessage { body }.encode_to_vec())).await.unwrap();
            }
        }
    });
    address
}

/// Whether it succeeded, and its counts of lost, duplicated and reordered calls and of disconnects.
async fn bots(gate: String) -> (bool, Value) {
    let mut command = tokio::process::Command::new(BINARY);
    command.args(["bots", "--gate", &gate, "--scenario", "realm", "--players", "1", "--seconds", "6", "--json"]);
    let output = command.output().await.unwrap();
    let report: Value = serde_json::from_slice(&output.stdout).unwrap();
    assert!(report["calls_sent"].as_u64().unwrap() > 0 && report["players"] == 1, "{report}");
    let counts = ["calls_lost", "calls_duplicated", "calls_reordered", "disconnects"].map(|key| report[key].clone());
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
    let cases =
        ["EchoCell", "RelayFromBase"].into_iter().flat_map(|victim| expectations.clone().map(|case| (victim, case)));
    let gate = &dev.tcp;
    let runs = cases.map(|(victim, (fault, expected))| async move {
        assert_eq!(bots(proxy(gate, victim, fault).await).await, expected, "{fault:?} of {victim}");
    });
    futures_util::future::join_all(runs).await;

    let (succeeded, counts) = bots(proxy(gate, "EchoBase", Fault::HangUp).await).await;
    assert_eq!((succeeded, &counts[3]), (false, &json!(1)));
}
