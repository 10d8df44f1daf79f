//! A link to a gate that carries only so many bytes a second towards its one client.

use std::{
    net::SocketAddr,
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering},
    },
    time::Duration,
};

use tokio::{
    io::{self, AsyncReadExt, AsyncWriteExt},
    net::{TcpListener, TcpSocket},
    time::{self, Instant},
};
use tokio_util::task::AbortOnDropHandle;

/// The link itself holds little, so what it cannot carry waits at the gate.
const BUFFER_BYTES: u32 = 2048;
const PACKET_BYTES: usize = 256;

pub struct SlowLink {
    /// Where the client connects.
    pub url: String,
    bytes_per_second: Arc<AtomicU64>,
    _task: AbortOnDropHandle<io::Result<()>>,
}

impl SlowLink {
    /// A link with no limit yet, to a gate's URL.
    pub async fn to(url: &str) -> Self {
        let address = url.split('/').nth(2).unwrap();
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let bytes_per_second = Arc::new(AtomicU64::new(u64::MAX));
        Self {
            url: url.replace(address, &listener.local_addr().unwrap().to_string()),
            bytes_per_second: Arc::clone(&bytes_per_second),
            _task: AbortOnDropHandle::new(tokio::spawn(carry(
                listener,
                address.parse().unwrap(),
                bytes_per_second,
            ))),
        }
    }

    pub fn limit(&self, bytes_per_second: u64) {
        self.bytes_per_second
            .store(bytes_per_second, Ordering::Relaxed);
    }
}

async fn carry(
    listener: TcpListener,
    gate: SocketAddr,
    bytes_per_second: Arc<AtomicU64>,
) -> io::Result<()> {
    let (mut client, _) = listener.accept().await?;
    let socket = TcpSocket::new_v4()?;
    socket.set_recv_buffer_size(BUFFER_BYTES)?;
    let mut gate = socket.connect(gate).await?;
    client.set_nodelay(true)?;
    gate.set_nodelay(true)?;
    let (mut from_client, mut to_client) = client.split();
    let (mut from_gate, mut to_gate) = gate.split();

    let downwards = async {
        let mut packet = [0; PACKET_BYTES];
        let mut free_at = Instant::now();
        loop {
            let bytes = from_gate.read(&mut packet).await?;
            if bytes == 0 {
                return Ok(());
            }
            let seconds = bytes as f64 / bytes_per_second.load(Ordering::Relaxed) as f64;
            // The timer's own lateness does not count against the link.
            let earliest = Instant::now() - Duration::from_millis(2);
            free_at = free_at.max(earliest) + Duration::from_secs_f64(seconds);
            time::sleep_until(free_at).await;
            to_client.write_all(&packet[..bytes]).await?;
        }
    };
    tokio::select! {
        result = downwards => result,
        result = io::copy(&mut from_client, &mut to_gate) => result.map(drop),
    }
}
