//! An address in front of a server, whose traffic a test can delay, swallow, or send elsewhere.

use std::{
    net::{IpAddr, SocketAddr},
    time::Duration,
};

use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::{
        TcpListener, TcpStream,
        tcp::{OwnedReadHalf, OwnedWriteHalf},
    },
    runtime::{Builder, Runtime},
    sync::{mpsc, watch},
    time::{self, Instant},
};

pub struct Relay {
    pub address: SocketAddr,
    settings: watch::Sender<Settings>,
    /// The relay has its own runtime, because tests block theirs while `psql` runs.
    runtime: Option<Runtime>,
}

#[derive(Clone, Copy)]
struct Settings {
    target: SocketAddr,
    delay: Duration,
    is_frozen: bool,
}

impl Relay {
    /// Listens on a free port of the target's host.
    pub fn to(target: SocketAddr) -> Self {
        Self::listening_at((target.ip(), 0), target)
    }

    pub fn listening_at(address: (IpAddr, u16), target: SocketAddr) -> Self {
        let listener = std::net::TcpListener::bind(address).unwrap();
        listener.set_nonblocking(true).unwrap();
        let address = listener.local_addr().unwrap();
        let (settings, current) = watch::channel(Settings {
            target,
            delay: Duration::ZERO,
            is_frozen: false,
        });
        let runtime = Builder::new_multi_thread()
            .worker_threads(1)
            .enable_all()
            .build()
            .unwrap();
        runtime.spawn(async move {
            let listener = TcpListener::from_std(listener).unwrap();
            while let Ok((client, _)) = listener.accept().await {
                tokio::spawn(connect(client, current.clone()));
            }
        });
        Self {
            address,
            settings,
            runtime: Some(runtime),
        }
    }

    /// Rewrites a URL of the target so that it goes through the relay.
    pub fn stand_in(&self, url: &str) -> String {
        url.replace(
            &self.settings.borrow().target.to_string(),
            &self.address.to_string(),
        )
    }

    /// Sends new connections to another target. Open connections stay where they are, as when a DNS
    /// name changes.
    pub fn retarget(&self, target: SocketAddr) {
        self.settings
            .send_modify(|settings| settings.target = target);
    }

    /// Delays the traffic by this much in each direction.
    pub fn set_delay(&self, delay: Duration) {
        self.settings.send_modify(|settings| settings.delay = delay);
    }

    /// While the relay is frozen nothing passes, not even the end of a connection.
    pub fn set_frozen(&self, is_frozen: bool) {
        self.settings
            .send_modify(|settings| settings.is_frozen = is_frozen);
    }
}

impl Drop for Relay {
    fn drop(&mut self) {
        if let Some(runtime) = self.runtime.take() {
            runtime.shutdown_background();
        }
    }
}

async fn connect(client: TcpStream, settings: watch::Receiver<Settings>) -> std::io::Result<()> {
    let target = settings.borrow().target;
    let server = TcpStream::connect(target).await?;
    client.set_nodelay(true)?;
    server.set_nodelay(true)?;
    let (from_client, to_client) = client.into_split();
    let (from_server, to_server) = server.into_split();
    tokio::join!(
        carry(from_client, to_server, settings.clone()),
        carry(from_server, to_client, settings)
    );
    Ok(())
}

async fn carry(
    mut from: OwnedReadHalf,
    mut to: OwnedWriteHalf,
    mut settings: watch::Receiver<Settings>,
) {
    let (sender, mut on_the_way) = mpsc::channel(256);
    let current = settings.clone();
    let read = async move {
        let mut buffer = vec![0; 64 << 10];
        while let Ok(length @ 1..) = from.read(&mut buffer).await {
            let due_at = Instant::now() + current.borrow().delay;
            if sender
                .send((due_at, buffer[..length].to_vec()))
                .await
                .is_err()
            {
                return;
            }
        }
    };
    let write = async move {
        loop {
            let next = on_the_way.recv().await;
            let _ = settings.wait_for(|settings| !settings.is_frozen).await;
            let Some((due_at, bytes)) = next else { return };
            if due_at > Instant::now() {
                time::sleep_until(due_at).await;
            }
            if to.write_all(&bytes).await.is_err() {
                return;
            }
        }
    };
    tokio::join!(read, write);
}
