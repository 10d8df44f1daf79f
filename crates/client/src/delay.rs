//! Making a connection slow, to try a game on a bad network.

use std::io;

use bytes::BytesMut;
use tokio::{
    io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt},
    sync::mpsc,
    time::{self, Instant},
};

use crate::Latency;

/// At most this many reads are on their way in each direction. A sender then waits.
const CHUNKS_MAX: usize = 1024;
const CHUNK_BYTES: usize = 16 << 10;

/// Carries bytes both ways between two streams, each delayed and in order, until both ways have ended.
pub async fn relay_with_latency(
    one: impl AsyncRead + AsyncWrite,
    other: impl AsyncRead + AsyncWrite,
    latency: Latency,
) {
    let (from_one, to_one) = tokio::io::split(one);
    let (from_other, to_other) = tokio::io::split(other);
    // Each end learns of a failure when its stream closes.
    let _ = tokio::join!(
        carry(from_one, to_other, latency),
        carry(from_other, to_one, latency)
    );
}

async fn carry(
    mut from: impl AsyncRead + Unpin,
    mut to: impl AsyncWrite + Unpin,
    latency: Latency,
) -> io::Result<()> {
    let (sender, mut on_the_way) = mpsc::channel(CHUNKS_MAX);
    let read = async move {
        let mut random = crate::seeded_rng();
        let mut buffer = BytesMut::with_capacity(CHUNK_BYTES);
        while let Ok(1..) = from.read_buf(&mut buffer).await {
            let due_at = Instant::now() + latency.one_way(random.f64());
            if sender.send((due_at, buffer.split())).await.is_err() {
                break;
            }
            buffer.reserve(CHUNK_BYTES / 4);
        }
        Ok(())
    };
    let write = async move {
        while let Some((due_at, chunk)) = on_the_way.recv().await {
            time::sleep_until(due_at).await;
            to.write_all(&chunk).await?;
        }
        to.shutdown().await
    };
    tokio::try_join!(read, write).map(drop)
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;

    #[tokio::test(start_paused = true)]
    async fn round_trips_vary_within_the_jitter_and_the_last_bytes_outlive_their_sender() {
        let (mut client, near) = tokio::io::duplex(64);
        let (far, mut server) = tokio::io::duplex(64);
        let latency = Latency::new(Duration::from_millis(100), Duration::from_millis(20));
        tokio::spawn(relay_with_latency(near, far, latency));

        let mut times = Vec::new();
        for byte in 0..200 {
            let sent_at = Instant::now();
            client.write_u8(byte).await.unwrap();
            let echo = server.read_u8().await.unwrap();
            server.write_u8(echo).await.unwrap();
            assert_eq!(client.read_u8().await.unwrap(), byte);
            times.push(sent_at.elapsed().as_millis());
        }
        times.sort_unstable();
        assert!(
            (80..95).contains(&times[0]) && (106..=122).contains(&times[199]),
            "{times:?}"
        );

        for byte in 0..50 {
            server.write_u8(byte).await.unwrap();
            time::sleep(Duration::from_millis(1)).await;
        }
        drop(server);
        let mut rest = Vec::new();
        client.read_to_end(&mut rest).await.unwrap();
        assert_eq!(rest, Vec::from_iter(0..50));
    }
}
