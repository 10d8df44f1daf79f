//! `cellmesh dev --latency-ms`: a relay in front of each of the gate's ports.

use std::net::{Ipv4Addr, SocketAddr};

use anyhow::Result;
use cellmesh_client::{Latency, relay_with_latency};
use cellmesh_mesh::listen;
use tokio::{
    net::{TcpListener, TcpStream},
    time,
};

/// The listener that the gate should have, so that clients of `public` reach it with a latency.
pub(crate) async fn behind(public: TcpListener, latency: Latency) -> Result<TcpListener> {
    if latency == Latency::default() {
        return Ok(public);
    }
    let inner = listen((Ipv4Addr::LOCALHOST, 0).into(), "delayed clients").await?;
    let gate = inner.local_addr()?;
    tokio::spawn(async move {
        loop {
            match public.accept().await {
                Ok((client, _)) => drop(tokio::spawn(relay(client, gate, latency))),
                // Most likely all file descriptors are in use.
                Err(_) => time::sleep(time::Duration::from_millis(100)).await,
            }
        }
    });
    Ok(inner)
}

async fn relay(client: TcpStream, gate: SocketAddr, latency: Latency) -> std::io::Result<()> {
    let gate = TcpStream::connect(gate).await?;
    client.set_nodelay(true)?;
    gate.set_nodelay(true)?;
    relay_with_latency(client, gate, latency).await;
    Ok(())
}
