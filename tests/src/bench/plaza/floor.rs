//! A baseline for what Plaza's sockets alone cost: a server that discards its input, and writes one
//! ready-made frame to each socket twenty times a second.

use std::time::Duration;

use anyhow::Result;
use cellmesh_proto::{
    client::{Frame, Part, Pose, ServerMessage, server_message::Body},
    movement::{Delta, Packer},
};
use prost::Message;
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::{TcpListener, TcpStream, tcp::OwnedWriteHalf},
    time,
};

const TICK: Duration = Duration::from_millis(50);
const UPDATES: u32 = 55;

fn on_the_wire(body: Body) -> Vec<u8> {
    let message = ServerMessage { body: Some(body) }.encode_to_vec();
    let length = if message.len() < 126 {
        vec![message.len() as u8]
    } else {
        [&[126], &(message.len() as u16).to_be_bytes()[..]].concat()
    };
    [vec![0x82], length, message].concat()
}

async fn greet(mut socket: TcpStream) -> Result<OwnedWriteHalf> {
    socket.set_nodelay(true)?;
    tokio_tungstenite::accept_async(&mut socket).await?;
    socket
        .write_all(&on_the_wire(Body::Welcome(Default::default())))
        .await?;
    let (mut reader, writer) = socket.into_split();
    tokio::spawn(async move {
        while reader
            .read(&mut [0; 512])
            .await
            .is_ok_and(|bytes| bytes > 0)
        {}
    });
    Ok(writer)
}

pub(crate) async fn serve() -> Result<std::convert::Infallible> {
    let listener = TcpListener::bind("127.0.0.1:0").await?;
    let mut moves = Packer::default();
    println!("listening {}", listener.local_addr()?.port());
    for id in 0..UPDATES {
        moves.push(
            id,
            &Delta::between(
                Pose::default(),
                Pose {
                    x: 9,
                    z: 9,
                    ..Pose::default()
                },
            ),
        );
    }
    let frame = on_the_wire(Body::Frame(Frame {
        part: Part::Cell.into(),
        moves: moves.finish().into(),
        ..Frame::default()
    }));

    let mut writers = Vec::new();
    let mut ticks = time::interval(TICK);
    loop {
        tokio::select! {
            accepted = listener.accept() => writers.push(greet(accepted?.0).await?),
            _ = ticks.tick() => writers.retain(|writer| writer.try_write(&frame).is_ok()),
        }
    }
}
