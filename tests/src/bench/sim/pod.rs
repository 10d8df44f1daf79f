//! One service on a runtime of its own, and its view of the registry.

use std::{
    num::NonZeroUsize,
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering::Relaxed},
    },
    time::Duration,
};

use cellmesh_mesh::{Environment, Listening, Node, NodeConfig, clock_service, registry::Registry};
use cellmesh_proto::{
    MemberId,
    mesh::{Member, Service, WorldTime},
};
use tokio::{
    io::DuplexStream,
    runtime::{Builder, Runtime},
    sync::{mpsc, watch},
    task::JoinHandle,
    time::{self, Instant},
};

use super::wire::Port;
use crate::bazaar;

/// Milliseconds since the simulation began.
pub(super) type Millis = u64;

/// The step by which all clocks advance together.
pub(super) const QUANTUM: Millis = 10;
/// The first of January 2030.
const START: Duration = Duration::from_secs(1_893_456_000);

/// A runtime whose clock advances only when it is told to.
pub(super) struct Clockwork {
    pub(super) runtime: Runtime,
    now: Millis,
}

impl Clockwork {
    pub(super) fn new(now: Millis) -> Self {
        Self {
            runtime: Builder::new_current_thread()
                .enable_time()
                .start_paused(true)
                .build()
                .unwrap(),
            now,
        }
    }

    /// Runs the quantum that ends at `now`. Any earlier time since the last run is skipped in one
    /// jump, since the pod was paused then.
    pub(super) fn run_until(&mut self, now: Millis) {
        let paused = (now - std::mem::replace(&mut self.now, now)).saturating_sub(QUANTUM);
        self.runtime.block_on(async {
            if paused > 0 {
                time::advance(Duration::from_millis(paused)).await;
            }
            time::sleep(Duration::from_millis(QUANTUM)).await;
        });
    }
}

pub(super) struct Pod {
    pub(super) service: Service,
    pub(super) node: Node,
    pub(super) clockwork: Clockwork,
    pub(super) port: Arc<Port>,
    pub(super) main: JoinHandle<anyhow::Result<()>>,
    pub(super) clients: mpsc::Sender<DuplexStream>,
    pub(super) announced: watch::Receiver<Option<Member>>,
    pub(super) members: watch::Sender<Vec<Member>>,
    /// The milliseconds by which the pod's wall clock is ahead.
    pub(super) clock_error: Arc<AtomicU64>,
    pub(super) paused_until: Millis,
    pub(super) cut_from_etcd_until: Millis,
}

impl Pod {
    /// Starts a pod whose wall clock is `skew` ahead. A persistence pod's reading of the world's
    /// time is ahead by a tenth of `skew`.
    pub(super) fn start(service: Service, port: Arc<Port>, now: Millis, skew: Millis) -> Self {
        let clockwork = Clockwork::new(now);
        let MemberId(id) = port.id;
        let (own, announced) = watch::channel(None);
        let (members, view) = watch::channel(Vec::new());
        let name = format!("{}-{id}", service.name());
        let listen = ([127, 0, 0, 1], 0).into();
        let config = NodeConfig {
            name,
            listen,
            advertise: None,
            drain: Duration::from_secs(20),
            signer: Default::default(),
            cpus: NonZeroUsize::MIN,
        };
        let (clients, pipes) = mpsc::channel(1024);

        let entered = clockwork.runtime.enter();
        let clock_error = Arc::new(AtomicU64::new(skew));
        let error = Arc::clone(&clock_error);
        let started = Instant::now();
        let wall_clock = Box::new(move || {
            START
                + Duration::from_millis(now)
                + started.elapsed()
                + Duration::from_millis(error.load(Relaxed))
        });
        let environment = Environment {
            id: port.id,
            wall_clock,
            network: Some(Arc::clone(&port) as _),
        };

        let listening =
            Listening::simulated(service, config, Registry::relayed(own, view), environment);
        let node = listening.node();
        let main = tokio::spawn(serve(listening, pipes));
        if service == Service::Persistence {
            let utc = (START + Duration::from_millis(now + skew / 10)).as_micros() as u64;
            node.clock().adjust(WorldTime { utc, lead: 0 }, started);
        }
        drop(entered);

        Self {
            service,
            node,
            clockwork,
            port,
            main,
            clients,
            announced,
            members,
            clock_error,
            paused_until: 0,
            cut_from_etcd_until: 0,
        }
    }
}

async fn serve(listening: Listening, pipes: mpsc::Receiver<DuplexStream>) -> anyhow::Result<()> {
    let node = listening.node();
    let library = cellmesh::__private::link(bazaar::game(), "1").map_err(anyhow::Error::msg)?;
    let host = cellmesh_base::Config {
        library: watch::channel(library).1,
        write_behind: Duration::from_secs(5),
        // Small enough that some shards are copied ahead, and some not.
        paused_move_bytes_max: 1 << 10,
        capacity: 2,
        reports_unknown_arguments: false,
    };
    match node.service() {
        Service::Gate => cellmesh_gate::run_on_pipes(listening, pipes).await?,
        Service::Base => cellmesh_base::run(listening, host).await?,
        Service::GameCell => cellmesh_game_cell::run(listening, host, 0.0).await?,
        // A persistence pod only serves the clock, since the wire takes storage calls straight to
        // the store.
        _ => {
            listening.with(clock_service(&node)).serve()?;
            node.join().await;
            node.drain().await;
        }
    }
    node.leave().await;
    Ok(())
}
