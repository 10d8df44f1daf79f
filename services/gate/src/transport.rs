//! TCP and WebSocket, each as a stream and a sink of whole messages.

use std::{future::ready, sync::Arc, time::Instant};

use axum::{
    Extension,
    extract::{
        State, WebSocketUpgrade,
        ws::{Message, WebSocket},
    },
    http::HeaderMap,
    response::Response,
};
use bytes::{Bytes, BytesMut};
use cellmesh_proto::client::Close;
use futures_util::{SinkExt, StreamExt};
use tokio::io::{AsyncRead, AsyncWrite};
use tokio_tungstenite::tungstenite::{self, error::ProtocolError};
use tokio_util::codec::{FramedRead, FramedWrite, LengthDelimitedCodec, LengthDelimitedCodecError};

use crate::{Gate, connection, door::Peer, entrance::Arrival};

/// The largest message from a client.
const MESSAGE_BYTES_MAX: usize = 64 << 10;
/// Clients send little, and there are many of them.
const READ_BUFFER_BYTES: usize = 2048;
/// WebSocket pings that a client may send beyond one a second.
const PINGS_BURST: u64 = 100;

fn too_large() -> Close {
    Close::new("too_large", format!("a message has at most {MESSAGE_BYTES_MAX} bytes"))
}

pub(crate) async fn serve_stream(
    gate: Arc<Gate>,
    arrival: Arrival,
    (reader, writer): (impl AsyncRead + Unpin, impl AsyncWrite + Unpin),
) {
    let codec = |bytes_max| LengthDelimitedCodec::builder().max_frame_length(bytes_max).new_codec();
    let incoming =
        FramedRead::with_capacity(reader, codec(MESSAGE_BYTES_MAX), READ_BUFFER_BYTES).filter_map(|message| {
            ready(match message.map(BytesMut::freeze) {
                Ok(message) => Some(Ok(message)),
                Err(error) => error.downcast::<LengthDelimitedCodecError>().ok().map(|_| Err(too_large())),
            })
        });
    connection::serve(gate, arrival, incoming, FramedWrite::new(writer, codec(u32::MAX as usize))).await;
}

pub(crate) async fn upgrade(
    State(gate): State<Arc<Gate>>,
    Extension(peer): Extension<Peer>,
    headers: HeaderMap,
    upgrade: WebSocketUpgrade,
) -> Response {
    // The time starts anew, for a proxy may have opened its socket long ago, for other requests.
    let arrival = Arrival::now(gate.policy.proxies.client_of(peer.address, &headers));
    let upgrade = upgrade.max_message_size(MESSAGE_BYTES_MAX).max_frame_size(MESSAGE_BYTES_MAX);
    upgrade.read_buffer_size(READ_BUFFER_BYTES).on_upgrade(move |socket| serve_websocket(gate, arrival, socket, peer))
}

async fn serve_websocket(gate: Arc<Gate>, arrival: Arrival, socket: WebSocket, _peer: Peer) {
    let (sink, incoming) = socket.split();
    let (opened, mut pings) = (Instant::now(), 0);
    let incoming = incoming.filter_map(move |message| {
        ready(match message {
            // The library answers each one, and keeps without limit the answers that the client does not read.
            Ok(Message::Ping(_)) => {
                pings += 1;
                let flood = || Err(Close::new("too_many_calls", "WebSocket pings come faster than one a second"));
                (pings > PINGS_BURST + opened.elapsed().as_secs()).then(flood)
            }
            Ok(Message::Binary(message)) => Some(Ok(message)),
            Ok(Message::Text(_)) => Some(Err(Close::new("malformed", "a WebSocket message must be binary"))),
            Ok(_) => None,
            Err(error) => fault(error).map(Err),
        })
    });
    let sink = sink.with(|message: Bytes| ready(Ok::<_, axum::Error>(Message::Binary(message))));
    connection::serve(gate, arrival, incoming, sink).await;
}

/// What the client did wrong, if it is not just gone.
fn fault(error: axum::Error) -> Option<Close> {
    match *error.into_inner().downcast().ok()? {
        tungstenite::Error::Capacity(_) => Some(too_large()),
        tungstenite::Error::Protocol(ProtocolError::ResetWithoutClosingHandshake) => None,
        error @ (tungstenite::Error::Protocol(_) | tungstenite::Error::Utf8(_)) => {
            Some(Close::new("malformed", error.to_string()))
        }
        _ => None,
    }
}
