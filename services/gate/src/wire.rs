//! A client's socket, in whole messages. It holds a buffer only while something is half read or
//! half written.

use std::{
    future::poll_fn,
    io,
    mem::MaybeUninit,
    pin::Pin,
    task::{Context, Poll, ready},
};

use bytes::{Buf, Bytes, BytesMut};
use cellmesh_proto::{Micros, SECOND, client::Close};
use tokio::{
    io::{AsyncRead, AsyncWrite, AsyncWriteExt, DuplexStream, ReadBuf},
    net::TcpStream,
};
use tokio_rustls::server::TlsStream;
use tokio_util::either::Either;

use crate::{
    Limits,
    framing::{Framing, HEADER_BYTES_MAX, Piece},
    limits::Pace,
};

const READ_BYTES: usize = 4096;
/// WebSocket pings that a client may send beyond one a second.
const PINGS_BURST: u64 = 100;

pub(crate) trait Duplex: AsyncRead + AsyncWrite + Send + Unpin {
    /// The socket underneath, unless this is a pipe.
    fn tcp(&self) -> Option<&TcpStream>;
}

impl Duplex for TlsStream<TcpStream> {
    fn tcp(&self) -> Option<&TcpStream> {
        Some(self.get_ref().0)
    }
}

impl Duplex for DuplexStream {
    fn tcp(&self) -> Option<&TcpStream> {
        None
    }
}

/// A plain TCP stream, or a boxed TLS stream or pipe.
pub(crate) type Socket = Either<TcpStream, Box<dyn Duplex>>;

/// The next message from a client. An error is the client's fault. `None` means that the socket has
/// ended or broken.
pub(crate) type Incoming = Option<Result<Bytes, Close>>;

pub(crate) struct Wire {
    socket: Socket,
    framing: Framing,
    received: BytesMut,
    unsent: BytesMut,
    /// When the first piece came.
    began_at: Option<Micros>,
    pace: Pace,
    pings: u64,
}

impl Wire {
    /// `received` holds any bytes that have already been read from the socket.
    pub(crate) fn new(socket: Socket, framing: Framing, received: &[u8], limits: Limits) -> Self {
        let pace = Pace::new(limits);
        Self {
            socket,
            framing,
            received: received.into(),
            unsent: BytesMut::new(),
            began_at: None,
            pace,
            pings: 0,
        }
    }

    pub(crate) async fn next(&mut self, now: Micros) -> Incoming {
        poll_fn(|context| self.poll_next(now, context)).await
    }

    pub(crate) fn poll_next(&mut self, now: Micros, context: &mut Context<'_>) -> Poll<Incoming> {
        loop {
            match self.take(now) {
                Err(close) => return Poll::Ready(Some(Err(close))),
                Ok(Some(Piece::Message(message))) => return Poll::Ready(Some(Ok(message))),
                Ok(Some(Piece::End)) => return Poll::Ready(None),
                Ok(Some(Piece::Filler)) => {}
                Ok(Some(Piece::Ping(ping))) => {
                    self.framing.put_pong(&ping, &mut self.unsent);
                    let _ = self.poll_flush(context);
                }
                Ok(None) if ready!(self.poll_read(context)).is_ok_and(|bytes| bytes > 0) => {}
                Ok(None) => return Poll::Ready(None),
            }
        }
    }

    fn take(&mut self, now: Micros) -> Result<Option<Piece>, Close> {
        if self.received.is_empty() {
            self.received = BytesMut::new();
            return Ok(None);
        }
        let Some(piece) = self.framing.take(&mut self.received)? else {
            return Ok(None);
        };

        let age = now.saturating_sub(*self.began_at.get_or_insert(now));
        self.pings += u64::from(matches!(piece, Piece::Ping(_)));
        if self.pings > PINGS_BURST + age / SECOND {
            Err(Close::new(
                "too_many_calls",
                "WebSocket pings come faster than one a second",
            ))
        } else if self.pace.allows(age) {
            Ok(Some(piece))
        } else {
            Err(Close::new(
                "too_many_calls",
                format!(
                    "messages come faster than {} a second",
                    self.pace.per_second
                ),
            ))
        }
    }

    fn poll_read(&mut self, context: &mut Context<'_>) -> Poll<io::Result<usize>> {
        let mut space = [MaybeUninit::uninit(); READ_BYTES];
        let mut buffer = ReadBuf::uninit(&mut space);
        ready!(Pin::new(&mut self.socket).poll_read(context, &mut buffer))?;
        self.received.extend_from_slice(buffer.filled());
        Poll::Ready(Ok(buffer.filled().len()))
    }

    /// How much of what was written has arrived, if the kernel tells.
    pub(crate) fn progress(&self) -> Option<cellmesh_tcp_info::TcpProgress> {
        match &self.socket {
            Either::Left(socket) => cellmesh_tcp_info::progress(socket),
            Either::Right(stream) => cellmesh_tcp_info::progress(stream.tcp()?),
        }
    }

    /// Adds messages to what the next flush writes.
    pub(crate) fn queue(&mut self, messages: &[Bytes]) {
        self.unsent.reserve(
            messages
                .iter()
                .map(|message| HEADER_BYTES_MAX + message.len())
                .sum(),
        );
        for message in messages.iter() {
            self.framing.put_message(message, &mut self.unsent);
        }
    }

    pub(crate) async fn flush(&mut self) -> io::Result<()> {
        poll_fn(|context| self.poll_flush(context)).await
    }

    pub(crate) fn poll_flush(&mut self, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        while !self.unsent.is_empty() {
            match ready!(Pin::new(&mut self.socket).poll_write(context, &self.unsent))? {
                0 => return Poll::Ready(Err(io::ErrorKind::WriteZero.into())),
                written => self.unsent.advance(written),
            }
        }
        self.unsent = BytesMut::new();
        Pin::new(&mut self.socket).poll_flush(context)
    }

    /// Writes what is left, and says that no more will come.
    pub(crate) async fn end(&mut self) -> io::Result<()> {
        self.framing.put_end(&mut self.unsent);
        self.flush().await?;
        self.socket.shutdown().await
    }
}
