//! Listening, and dividing a process's limit on open files among its ports.
//!
//! Each port has a budget of sockets. When the budget is used up, a new socket evicts an idle one,
//! so silent sockets can never block a port.
//!
//! | A socket is | While | Can be evicted |
//! |---|---|---|
//! | Idle | No `InUse` guard exists, as just after it is accepted | Once idle for `GRACE` |
//! | In use | At least one `InUse` guard exists | No |
//!
//! If every socket is in use, the new socket is dropped.

use std::{
    collections::{BTreeMap, HashMap},
    io,
    net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr},
    sync::{Arc, LazyLock, Mutex},
    time::Duration,
};

use anyhow::{Context, Result};
use cellmesh_proto::network_of;
use prometheus_client::metrics::{counter::Counter, family::Family};
use socket2::{Domain, Socket, Type};
use tokio::{
    net::{TcpListener, TcpStream},
    sync::{OwnedSemaphorePermit, Semaphore},
    time::{self, Instant},
};
use tokio_util::sync::CancellationToken;

use crate::lock;

const BACKLOG: i32 = 4096;
const OPEN_FILES_WANTED: u64 = 1 << 20;
/// The limit that is assumed where the system does not tell.
const OPEN_FILES_USUAL: u64 = 1024;
/// A socket is not evicted until it has been idle for this long, so that a new one has time to
/// speak.
const GRACE: Duration = Duration::from_millis(100);
const DELAY_AFTER_ACCEPT_FAILS: Duration = Duration::from_millis(250);

/// How many sockets each sort of port may have open.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Budget {
    /// The admin port.
    pub admin: usize,
    /// The gRPC port.
    pub peers: usize,
    /// A gate's two ports together.
    pub clients: usize,
}

impl Budget {
    /// This process's budget. The first call raises the soft limit on open files as far as it goes.
    pub fn of_process() -> Self {
        static LIMIT: LazyLock<u64> = LazyLock::new(|| {
            rlimit::increase_nofile_limit(OPEN_FILES_WANTED).unwrap_or(OPEN_FILES_USUAL)
        });
        Self::within((*LIMIT).min(OPEN_FILES_WANTED) as usize)
    }

    fn within(open_files: usize) -> Self {
        let admin = (open_files / 16).clamp(4, 1024);
        let peers = (open_files / 8).clamp(8, 4096);
        // Reserved for the process's own files, and its connections to peers and stores.
        let own = peers.max(32);
        Self {
            admin,
            peers,
            clients: open_files.saturating_sub(admin + peers + own),
        }
    }
}

/// Binds a port. An error names the address and its `purpose`. `::` stands for every address of
/// both families.
pub async fn listen(address: SocketAddr, purpose: &str) -> Result<TcpListener> {
    bind(address).with_context(|| format!("cannot listen on {address} for {purpose}"))
}

fn bind(address: SocketAddr) -> io::Result<TcpListener> {
    let is_dual_stack = address.ip() == Ipv6Addr::UNSPECIFIED;
    let socket = match Socket::new(Domain::for_address(address), Type::STREAM, None) {
        // On a kernel without IPv6, every address means every IPv4 address.
        Err(_) if is_dual_stack => return bind((Ipv4Addr::UNSPECIFIED, address.port()).into()),
        socket => socket?,
    };

    if is_dual_stack {
        socket.set_only_v6(false)?;
    }
    #[cfg(unix)]
    socket.set_reuse_address(true)?;
    socket.set_nonblocking(true)?;
    socket.bind(&address.into())?;
    socket.listen(BACKLOG)?;
    TcpListener::from_std(socket.into())
}

/// Counts the sockets that were closed to make room, by port.
pub(crate) type Evictions = Family<[(&'static str, &'static str); 1], Counter>;

/// The open sockets of a port.
#[derive(Clone)]
pub struct Sockets {
    room: Arc<Semaphore>,
    idle: Arc<Mutex<Idle>>,
    evictions: Counter,
}

/// The sockets that may be closed, by their peer's network, the longest idle first.
#[derive(Default)]
struct Idle {
    by_network: HashMap<String, BTreeMap<IdleKey, CancellationToken>>,
    count: u64,
}

/// Since when a socket has been idle, and a serial number to break ties.
type IdleKey = (Instant, u64);

impl Idle {
    fn insert(&mut self, network: &str, evicted: &CancellationToken) -> IdleKey {
        self.count += 1;
        let key = (Instant::now(), self.count);
        self.by_network
            .entry(network.to_owned())
            .or_default()
            .insert(key, evicted.clone());
        key
    }

    fn remove(&mut self, network: &str, key: IdleKey) -> Option<CancellationToken> {
        let sockets = self.by_network.get_mut(network)?;
        let removed = sockets.remove(&key);
        if sockets.is_empty() {
            self.by_network.remove(network);
        }
        removed
    }

    /// The longest-idle socket of the network with the most idle sockets, so that a flood from one
    /// address evicts only its own sockets.
    fn next_victim(&self) -> Option<(String, IdleKey)> {
        let oldest = |sockets: &BTreeMap<IdleKey, _>| sockets.keys().next().copied();
        let (network, sockets) = self
            .by_network
            .iter()
            .max_by_key(|(_, sockets)| (sockets.len(), std::cmp::Reverse(oldest(sockets))))?;
        Some((network.clone(), oldest(sockets)?))
    }
}

impl Sockets {
    pub(crate) fn new(capacity: usize, evictions: Counter) -> Self {
        Self {
            room: Arc::new(Semaphore::new(capacity)),
            idle: Arc::default(),
            evictions,
        }
    }

    /// Accepts the next socket for which there is room, and returns it with its peer's address and
    /// its slot. The socket starts out idle.
    pub async fn accept(&self, listener: &TcpListener) -> (TcpStream, IpAddr, Arc<Slot>) {
        loop {
            let (socket, peer) = match listener.accept().await {
                Ok(accepted) => accepted,
                Err(error) => {
                    tracing::warn!(%error, "cannot accept a connection");
                    time::sleep(DELAY_AFTER_ACCEPT_FAILS).await;
                    continue;
                }
            };
            let Some(permit) = self.make_room().await else {
                continue;
            };
            // A socket that has already been reset fails here, and again at its first read.
            let _ = socket.set_nodelay(true);
            let address = peer.ip().to_canonical();
            return (socket, address, Arc::new(Slot::new(self, address, permit)));
        }
    }

    /// Takes a permit, evicting an idle socket if necessary. `None` if every socket is in use.
    async fn make_room(&self) -> Option<OwnedSemaphorePermit> {
        loop {
            if let Ok(permit) = Arc::clone(&self.room).try_acquire_owned() {
                return Some(permit);
            }
            let (network, key @ (idle_since, _)) = lock(&self.idle).next_victim()?;
            if idle_since.elapsed() >= GRACE
                && let Some(evicted) = lock(&self.idle).remove(&network, key)
            {
                evicted.cancel();
                self.evictions.inc();
            }
            if let Ok(permit) = time::timeout(GRACE, Arc::clone(&self.room).acquire_owned()).await {
                return permit.ok();
            }
        }
    }
}

/// One socket's place in its port's budget, which is freed on drop.
pub struct Slot {
    idle: Arc<Mutex<Idle>>,
    network: String,
    usage: Mutex<Usage>,
    evicted: CancellationToken,
    _permit: OwnedSemaphorePermit,
}

enum Usage {
    Idle(IdleKey),
    /// The number of `InUse` guards.
    InUse(usize),
}

/// A guard that protects a socket from eviction.
pub struct InUse(Arc<Slot>);

impl Slot {
    fn new(sockets: &Sockets, address: IpAddr, permit: OwnedSemaphorePermit) -> Self {
        let network = network_of(address);
        let evicted = CancellationToken::new();
        let usage = Mutex::new(Usage::Idle(lock(&sockets.idle).insert(&network, &evicted)));
        Self {
            idle: Arc::clone(&sockets.idle),
            network,
            usage,
            evicted,
            _permit: permit,
        }
    }

    /// Runs the socket's work until it finishes. Returns `None` if the socket is evicted first.
    pub async fn unless_evicted<T>(&self, work: impl Future<Output = T>) -> Option<T> {
        self.evicted.run_until_cancelled(work).await
    }

    /// Marks the socket as in use for as long as the guard is kept.
    #[must_use]
    pub fn in_use(self: &Arc<Self>) -> InUse {
        let mut usage = lock(&self.usage);
        *usage = match *usage {
            Usage::InUse(guards) => Usage::InUse(guards + 1),
            Usage::Idle(key) => {
                lock(&self.idle).remove(&self.network, key);
                Usage::InUse(1)
            }
        };
        InUse(Arc::clone(self))
    }
}

impl Drop for InUse {
    fn drop(&mut self) {
        let slot = &self.0;
        let mut usage = lock(&slot.usage);
        *usage = match *usage {
            Usage::InUse(guards @ 2..) => Usage::InUse(guards - 1),
            _ => Usage::Idle(lock(&slot.idle).insert(&slot.network, &slot.evicted)),
        };
    }
}

impl Drop for Slot {
    fn drop(&mut self) {
        if let Usage::Idle(key) = *lock(&self.usage) {
            lock(&self.idle).remove(&self.network, key);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_low_limit_leaves_room_for_the_process_itself() {
        assert_eq!(
            Budget::within(1024),
            Budget {
                admin: 64,
                peers: 128,
                clients: 704
            }
        );
        assert_eq!(Budget::within(16).clients, 0);
    }

    #[tokio::test]
    async fn a_full_port_closes_its_oldest_idle_socket_and_none_that_is_in_use() {
        let listener = listen(([127, 0, 0, 1], 0).into(), "a test").await.unwrap();
        let sockets = Sockets::new(3, Counter::default());
        let accept = async || {
            let _caller = TcpStream::connect(listener.local_addr().unwrap())
                .await
                .unwrap();
            sockets.accept(&listener).await.2
        };
        let used = accept().await;
        let oldest = accept().await;
        let newer = accept().await;
        let _guard = used.in_use();
        tokio::spawn(async move { oldest.unless_evicted(std::future::pending::<()>()).await });

        accept().await;
        assert_eq!(
            (used.evicted.is_cancelled(), newer.evicted.is_cancelled()),
            (false, false)
        );
        assert_eq!(sockets.evictions.get(), 1);
    }
}
