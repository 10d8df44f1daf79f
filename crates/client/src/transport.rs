//! TCP and WebSocket, each as a stream and a sink of whole messages.

use std::{
    fmt,
    future::ready,
    io,
    pin::Pin,
    str::FromStr,
    sync::{Arc, LazyLock},
    time::Duration,
};

use bytes::{Bytes, BytesMut};
use futures_util::{
    Sink, SinkExt, Stream, StreamExt, TryStreamExt, future::BoxFuture, stream::FuturesUnordered,
};
use tokio::{
    io::{AsyncRead, AsyncWrite, DuplexStream},
    net::TcpStream,
    time,
};
use tokio_rustls::{
    TlsConnector,
    client::TlsStream,
    rustls::{ClientConfig, RootCertStore, crypto::ring},
};
use tokio_tungstenite::tungstenite::{
    Error as WsError, Message, http::Uri, protocol::WebSocketConfig,
};
use tokio_util::{
    codec::{LengthDelimitedCodec, LengthDelimitedCodecError},
    either::Either,
};

use crate::{Error, Latency, relay_with_latency};

const MESSAGE_BYTES_MAX: usize = 64 << 20;
const READ_BUFFER_BYTES: usize = 16 << 10;
/// How long an attempt to connect may hang before another starts beside it. A custom dialler gets
/// longer, since it may include a handshake.
const CONNECT_STAGGER: Duration = Duration::from_millis(250);
const DIAL_STAGGER: Duration = Duration::from_secs(1);

/// `ws://HOST:PORT/ws` or `tcp://HOST:PORT`; with TLS, `wss://` or `tls://`.
///
/// TLS trusts what the system does, or the certificates in the file that `SSL_CERT_FILE` names.
#[derive(Clone)]
pub struct GateAddress {
    name: String,
    dial: Option<Dial>,
    latency: Latency,
}

type Dial = Arc<dyn Fn() -> BoxFuture<'static, io::Result<Pin<Box<dyn Socket>>>> + Send + Sync>;

trait Socket: AsyncRead + AsyncWrite + Send {}
impl<T: AsyncRead + AsyncWrite + Send> Socket for T {}

impl GateAddress {
    /// A gate's TCP port, over streams that `dial` opens: through a proxy or a TLS of your own, or
    /// to one gate after another.
    pub fn dialled<F, S>(name: &str, dial: impl Fn() -> F + Send + Sync + 'static) -> Self
    where
        F: Future<Output = io::Result<S>> + Send + 'static,
        S: AsyncRead + AsyncWrite + Send + 'static,
    {
        let dial: Dial = Arc::new(move || {
            let dialling = dial();
            Box::pin(async { Ok(Box::pin(dialling.await?) as Pin<Box<dyn Socket>>) })
        });
        Self {
            name: name.to_owned(),
            dial: Some(dial),
            latency: Latency::default(),
        }
    }

    /// The same gate, over a network that is made slower by this much.
    #[must_use]
    pub fn with_latency(self, latency: Latency) -> Self {
        Self { latency, ..self }
    }
}

impl fmt::Debug for GateAddress {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.name.fmt(f)
    }
}

impl FromStr for GateAddress {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let is_usable = |uri: Uri| match uri.scheme_str() {
            Some("ws" | "wss") => uri.host().is_some(),
            Some("tcp" | "tls") => uri.port().is_some() && uri.path() == "/",
            _ => false,
        };
        text.parse()
            .is_ok_and(is_usable)
            .then(|| Self {
                name: text.to_owned(),
                dial: None,
                latency: Latency::default(),
            })
            .ok_or("use ws://HOST:PORT/ws or tcp://HOST:PORT, or wss:// or tls://")
    }
}

impl fmt::Display for GateAddress {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.name.fmt(f)
    }
}

pub(crate) trait Transport:
    Stream<Item = Result<Bytes, Error>> + Sink<Bytes, Error = Error> + Send
{
}
impl<T: Stream<Item = Result<Bytes, Error>> + Sink<Bytes, Error = Error> + Send> Transport for T {}

fn broken(error: impl fmt::Display) -> Error {
    Error::Broken(error.to_string())
}

/// Explains a framing error. The usual cause is the wrong port: `HTTP`, read as a length, is over a
/// gigabyte.
fn unframed(error: io::Error) -> Error {
    error.downcast::<LengthDelimitedCodecError>().map_or_else(broken, |_| {
        broken("that is no gate's plain TCP port; does it need tls://, or is it the WebSocket port?")
    })
}

fn framed(socket: impl AsyncRead + AsyncWrite + Send + 'static) -> Pin<Box<dyn Transport>> {
    let framed = LengthDelimitedCodec::builder()
        .max_frame_length(MESSAGE_BYTES_MAX)
        .new_framed(socket);
    Box::pin(SinkExt::<Bytes>::sink_map_err(
        framed.map_ok(BytesMut::freeze).map_err(unframed),
        broken,
    ))
}

/// Starts a further attempt every `stagger`, and returns the first to finish. A load balancer goes
/// on sending connections to a gate whose node has vanished, and those connections hang.
async fn first_to_end<F: Future>(stagger: Duration, attempt: impl Fn() -> F) -> F::Output {
    let mut attempts = FuturesUnordered::new();
    loop {
        attempts.push(attempt());
        if let Ok(Some(outcome)) = time::timeout(stagger, attempts.next()).await {
            return outcome;
        }
    }
}

async fn open(uri: &Uri) -> io::Result<Either<TcpStream, Box<TlsStream<TcpStream>>>> {
    static TLS: LazyLock<TlsConnector> = LazyLock::new(|| {
        let mut roots = RootCertStore::empty();
        roots.add_parsable_certificates(rustls_native_certs::load_native_certs().certs);
        #[allow(
            deprecated,
            reason = "ring has no post-quantum key exchange, but builds wherever a C compiler does"
        )]
        let config = ClientConfig::builder_with_provider(ring::default_provider().into())
            .with_safe_default_protocol_versions();
        Arc::new(
            config
                .expect("ring has the default versions")
                .with_root_certificates(roots)
                .with_no_client_auth(),
        )
        .into()
    });

    let host = uri.host().unwrap_or_default().trim_matches(['[', ']']);
    let has_tls = matches!(uri.scheme_str(), Some("wss" | "tls"));
    let port = uri.port_u16().unwrap_or(if has_tls { 443 } else { 80 });
    let socket = first_to_end(CONNECT_STAGGER, || TcpStream::connect((host, port))).await?;
    socket.set_nodelay(true)?;
    if !has_tls {
        return Ok(Either::Left(socket));
    }
    let name = host.to_owned().try_into().map_err(io::Error::other)?;
    Ok(Either::Right(Box::new(TLS.connect(name, socket).await?)))
}

fn delayed<S: Socket + 'static>(socket: S, latency: Latency) -> Either<S, DuplexStream> {
    if latency == Latency::default() {
        return Either::Left(socket);
    }
    let (own_end, relayed_end) = tokio::io::duplex(READ_BUFFER_BYTES);
    tokio::spawn(relay_with_latency(relayed_end, socket, latency));
    Either::Right(own_end)
}

pub(crate) async fn connect(gate: &GateAddress) -> Result<Pin<Box<dyn Transport>>, Error> {
    let failed = |error: &dyn fmt::Display| Error::Connect(gate.clone(), error.to_string());
    if let Some(dial) = &gate.dial {
        let socket = first_to_end(DIAL_STAGGER, || dial())
            .await
            .map_err(|error| failed(&error))?;
        return Ok(framed(delayed(socket, gate.latency)));
    }

    let uri = gate.name.parse::<Uri>().map_err(|error| failed(&error))?;
    let socket = open(&uri).await.map_err(|error| failed(&error))?;
    let socket = delayed(socket, gate.latency);
    if matches!(uri.scheme_str(), Some("tcp" | "tls")) {
        return Ok(framed(socket));
    }

    let config = WebSocketConfig::default()
        .read_buffer_size(READ_BUFFER_BYTES)
        .max_frame_size(Some(MESSAGE_BYTES_MAX));
    let connecting = tokio_tungstenite::client_async_with_config(&gate.name, socket, Some(config));
    let (socket, _) = connecting.await.map_err(|error| match error {
        WsError::Http(answer) => failed(&format_args!(
            "it answers {}; a gate's WebSocket is at /ws",
            answer.status()
        )),
        WsError::Protocol(_) | WsError::HttpFormat(_) => {
            failed(&"it does not speak WebSocket; does it need wss://, or is that the TCP port?")
        }
        other => failed(&other),
    })?;

    let socket = socket
        .sink_map_err(broken)
        .with(|message: Bytes| ready(Ok(Message::Binary(message))));
    Ok(Box::pin(socket.filter_map(|message| {
        ready(match message {
            Ok(Message::Binary(message)) => Some(Ok(message)),
            Ok(_) => None,
            Err(error) => Some(Err(broken(error))),
        })
    })))
}
