//! Clients that break the protocol.

use bytes::Bytes;
use cellmesh_client::{Client, GateAddress, Login};
use cellmesh_proto::client::{
    Call, ClientMessage, Hello, Part, Ping, ServerMessage, client_message::Body, server_message,
};
use cellmesh_tests::{Bots, Player};
use futures_util::{SinkExt, StreamExt};
use prost::Message as _;
use tempfile::TempDir;
use tokio::{io::AsyncWriteExt, net::TcpStream};
use tokio_tungstenite::tungstenite::Message;
use tokio_util::codec::LengthDelimitedCodec;

use crate::{dev::Dev, stage::close_code};

fn encode(body: Body) -> Vec<u8> {
    ClientMessage { body: Some(body) }.encode_to_vec()
}

fn hello(edit: impl FnOnce(&mut Hello)) -> Vec<u8> {
    let mut hello = Hello {
        version: 1,
        name: "Eve".to_owned(),
        ..Hello::default()
    };
    edit(&mut hello);
    encode(Body::Hello(hello))
}

/// The code of the `Close` that ends these messages, which must give a reason.
fn code(messages: Vec<Bytes>) -> String {
    match ServerMessage::decode(messages.last().unwrap().clone())
        .unwrap()
        .body
    {
        Some(server_message::Body::Close(close)) if !close.reason.is_empty() => close.code,
        other => panic!("the last message is {other:?}"),
    }
}

/// Sends each message after the first answer to the one before it, and reads to the end.
async fn over_tcp(gate: &GateAddress, messages: &[Vec<u8>]) -> String {
    let socket = TcpStream::connect(gate.to_string().trim_start_matches("tcp://"))
        .await
        .unwrap();
    let mut framed = LengthDelimitedCodec::builder().new_framed(socket);
    let mut answers = Vec::new();
    for message in messages {
        framed.send(Bytes::from(message.clone())).await.unwrap();
        answers.push(framed.next().await.unwrap().unwrap().freeze());
    }
    while let Some(Ok(answer)) = framed.next().await {
        answers.push(answer.freeze());
    }
    code(answers)
}

/// Makes a call that the game lacks, which no SDK would send, and waits for its refusal.
pub(crate) async fn call_unknown(gate: &GateAddress, name: &str) {
    let address = gate.to_string().replace("tcp://", "");
    let socket = TcpStream::connect(address).await.unwrap();
    let mut framed = LengthDelimitedCodec::builder().new_framed(socket);
    framed.send(Bytes::from(hello(|_| {}))).await.unwrap();
    framed.next().await.unwrap().unwrap();

    let call = Body::Call(Call {
        part: Part::Base.into(),
        number: 1,
        name: name.to_owned(),
        ..Call::default()
    });
    framed.send(Bytes::from(encode(call))).await.unwrap();
    let is_refusal = |answer: &[u8]| String::from_utf8_lossy(answer).contains("unknown_call");
    while !is_refusal(&framed.next().await.unwrap().unwrap()) {}
}

async fn over_websocket(gate: &GateAddress, messages: impl IntoIterator<Item = Message>) -> String {
    let mut socket = tokio_tungstenite::connect_async(gate.to_string())
        .await
        .unwrap()
        .0;
    let mut answers = Vec::new();
    for message in messages {
        socket.send(message).await.unwrap();
        answers.push(socket.next().await.unwrap().unwrap().into_data());
    }
    while let Some(Ok(Message::Binary(answer))) = socket.next().await {
        answers.push(answer);
    }
    code(answers)
}

#[tokio::test(flavor = "multi_thread")]
async fn a_bad_message_closes_that_connection_alone_and_says_why() {
    let data = TempDir::new().unwrap();
    let dev = Dev::start(data.path()).await;
    let mut bystanders = Bots::start(dev.websocket.clone(), 3).await;
    let call = |part: Part, number| {
        encode(Body::Call(Call {
            part: part.into(),
            number,
            ..Call::default()
        }))
    };
    let good = || hello(|_| {});
    let cases = [
        ("malformed", vec![vec![0xff; 9]]),
        ("malformed", vec![vec![]]),
        ("malformed", vec![encode(Body::Ping(Ping::default()))]),
        ("malformed", vec![good(), vec![0x0a, 0x7f]]),
        ("malformed", vec![good(), good()]),
        ("malformed", vec![good(), call(Part::Cell, 2)]),
        ("malformed", vec![good(), call(Part::Unspecified, 1)]),
        ("too_large", vec![vec![0; (64 << 10) + 1]]),
        ("too_large", vec![good(), vec![0; 100 << 10]]),
        (
            "unsupported_version",
            vec![hello(|hello| hello.version = 2)],
        ),
        (
            "bad_login",
            vec![hello(|hello| hello.guest_token = "guess".to_owned())],
        ),
        (
            "bad_login",
            vec![hello(|hello| hello.name = "n".repeat(65))],
        ),
        (
            "bad_login",
            vec![hello(|hello| hello.id_token = "a.b.c".to_owned())],
        ),
        ("refused", vec![hello(|hello| hello.name = " ".to_owned())]),
    ];
    for (expected, messages) in cases {
        let binary = messages.iter().cloned().map(Message::binary);
        let codes = tokio::join!(
            over_tcp(&dev.tcp, &messages),
            over_websocket(&dev.websocket, binary)
        );
        assert_eq!([codes.0, codes.1], [expected; 2]);
    }
    assert_eq!(
        over_websocket(&dev.websocket, [Message::text("hello")]).await,
        "malformed"
    );

    let (mut socket, _) = tokio_tungstenite::connect_async(dev.websocket.to_string())
        .await
        .unwrap();
    for _ in 0..1000 {
        socket.feed(Message::Ping(Bytes::new())).await.unwrap();
    }
    socket.flush().await.unwrap();
    let close = socket
        .map(Result::unwrap)
        .filter(|answer| std::future::ready(!answer.is_pong()))
        .next()
        .await
        .unwrap();
    assert_eq!(code(vec![close.into_data()]), "too_many_calls");

    // The length alone is enough: the gate does not wait for 4 GiB.
    let mut socket = TcpStream::connect(dev.tcp.to_string().trim_start_matches("tcp://"))
        .await
        .unwrap();
    socket.write_all(&[0xff; 4]).await.unwrap();
    let answer = LengthDelimitedCodec::builder()
        .new_read(socket)
        .next()
        .await
        .unwrap()
        .unwrap();
    assert_eq!(code(vec![answer.freeze()]), "too_large");

    bystanders.play_on().await;
    bystanders.expect_nothing_lost().await;
}

#[tokio::test]
async fn a_client_is_told_when_it_is_replaced_and_when_the_gate_stops() {
    let data = TempDir::new().unwrap();
    let mut dev = Dev::start(data.path()).await;
    let mut first = Player::log_in(&dev.tcp, "").await;
    let mut second = Client::connect(
        &dev.websocket,
        Login::guest("Ada")
            .with_token(first.token())
            .resume_for(std::time::Duration::ZERO),
    )
    .await
    .unwrap();
    assert_eq!(close_code(&mut first.0).await, "replaced");
    dev.process.terminate().await;
    assert_eq!(close_code(&mut second).await, "shutting_down");
}
