//! TCP and WebSocket, each as a stream and a sink of whole messages.

use std::{fmt, future::ready, io, pin::Pin, str::FromStr, sync::Arc};

use bytes::{Bytes, BytesMut};
use futures_util::{Sink, SinkExt, Stream, StreamExt, TryStreamExt, future::BoxFuture};
use tokio::{
    io::{AsyncRead, AsyncWrite},
    net::TcpStream,
};
use tokio_tungstenite::tungstenite::{Error as WsError, Message, http::Uri, protocol::WebSocketConfig};
use tokio_util::codec::{LengthDelimitedCodec, LengthDelimitedCodecError};

use crate::Error;

const MESSAGE_BYTES_MAX: usize = 64 << 20;
const READ_BUFFER_BYTES: usize = 16 << 10;

/// `ws://HOST:PORT/ws` or `tcp://HOST:PORT`.
#[derive(Clone)]
pub struct GateAddress(String, Option<Dial>);

type Dial = Arc<dyn Fn() -> BoxFuture<'static, io::Result<Pin<Box<dyn Transport>>>> + Send + Sync>;

impl GateAddress {
    /// A gate's TCP port, over streams that `dial` opens: through TLS or a proxy, or to one gate after another.
    pub fn dialled<F, S>(name: &str, dial: impl Fn() -> F + Send + Sync + 'static) -> Self
    where
        F: Future<Output = io::Result<S>> + Send + 'static,
        S: AsyncRead + AsyncWrite + Send + 'static,
    {
        Self(name.to_owned(), Some(Arc::new(move || Box::pin(futures_util::TryFutureExt::map_ok(dial(), framed)))))
    }
}

impl fmt::Debug for GateAddress {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

impl FromStr for GateAddress {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let is_usable = |uri: Uri| match uri.scheme_str() {
            Some("ws") => uri.host().is_some(),
            Some("tcp") => uri.port().is_some() && uri.path() == "/",
            _ => false,
        };
        text.parse()
            .is_ok_and(is_usable)
            .then(|| Self(text.to_owned(), None))
            .ok_or("use ws://HOST:PORT/ws or tcp://HOST:PORT")
    }
}

impl fmt::Display for GateAddress {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

pub(crate) trait Transport: Stream<Item = Result<Bytes, Error>> + Sink<Bytes, Error = Error> + Send {}
impl<T: Stream<Item = Result<Bytes, Error>> + Sink<Bytes, Error = Error> + Send> Transport for T {}

fn broken(error: impl fmt::Display) -> Error {
    Error::Broken(error.to_string())
}

/// `HTTP`, read as a length, is over a gigabyte.
fn unframed(error: io::Error) -> Error {
    error
        .downcast::<LengthDelimitedCodecError>()
        .map_or_else(broken, |_| broken("that is no gate's TCP port; is it the WebSocket port?"))
}

fn framed(socket: impl AsyncRead + AsyncWrite + Send + 'static) -> Pin<Box<dyn Transport>> {
    let framed = LengthDelimitedCodec::builder().max_frame_length(MESSAGE_BYTES_MAX).new_framed(socket);
    Box::pin(SinkExt::<Bytes>::sink_map_err(framed.map_ok(BytesMut::freeze).map_err(unframed), broken))
}

pub(crate) async fn connect(gate: &GateAddress) -> Result<Pin<Box<dyn Transport>>, Error> {
    let failed = |error: &dyn fmt::Display| Error::Connect(gate.clone(), error.to_string());
    if let Some(dial) = &gate.1 {
        return dial().await.map_err(|error| failed(&error));
    } else if let Some(address) = gate.0.strip_prefix("tcp://") {
        let socket = TcpStream::connect(address.trim_end_matches('/')).await.map_err(|error| failed(&error))?;
        socket.set_nodelay(true).map_err(broken)?;
        return Ok(framed(socket));
    }
    let config = WebSocketConfig::default().read_buffer_size(READ_BUFFER_BYTES).max_frame_size(Some(MESSAGE_BYTES_MAX));
    let connecting = tokio_tungstenite::connect_async_with_config(&gate.0, Some(config), true);
    let (socket, _) = connecting.await.map_err(|error| match error {
        WsError::Http(answer) => failed(&format_args!("it answers {}; a gate's WebSocket is at /ws", answer.status())),
        WsError::Protocol(_) | WsError::HttpFormat(_) => failed(&"it does not speak WebSocket; is that the TCP port?"),
        other => failed(&other),
    })?;
    let socket = socket.sink_map_err(broken).with(|message: Bytes| ready(Ok(Message::Binary(message))));
    Ok(Box::pin(socket.filter_map(|message| {
        ready(match message {
            Ok(Message::Binary(message)) => Some(Ok(message)),
            Ok(_) => None,
            Err(error) => Some(Err(broken(error))),
        })
    })))
}
