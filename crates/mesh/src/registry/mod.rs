//! Where members announce themselves: etcd, or memory when all of them are in one process.

#[cfg(feature = "etcd")]
pub mod etcd;

use std::{
    sync::{Arc, Mutex},
    time::Duration,
};

use cellmesh_proto::{MemberId, mesh::Member};
use tokio::sync::watch;

use crate::{
    Channel, Secret, Signer, View, health::Stores, lock, network::Connector, telemetry::Metrics,
    tls,
};

/// How to connect to etcd.
#[derive(Clone, Debug, Default)]
pub struct EtcdConfig {
    /// URLs that begin with `http://` or `https://`.
    pub endpoints: Vec<String>,
    /// A name that keeps apart the worlds that share an etcd.
    pub cluster: String,
    /// How long a member may be silent before it is taken for dead.
    pub lease: Duration,
    /// A user's name and password.
    pub user: Option<(String, Secret)>,
    /// Turns etcd's authentication on if it is off, with `user` as its root.
    pub enable_auth: bool,
    /// The certificates for `https://` endpoints.
    pub tls: tls::Files,
}

/// One node's side of a registry.
#[cfg_attr(not(feature = "etcd"), expect(dead_code))]
pub(crate) struct Participant {
    pub(crate) signer: Signer,
    /// The entry to announce, if any. Dropping the sender withdraws the announcement.
    pub(crate) own: watch::Receiver<Option<Member>>,
    pub(crate) view: watch::Sender<Arc<View>>,
    pub(crate) connector: Connector,
    pub(crate) upstream: Upstream,
    /// The member that this node has last found dead.
    pub(crate) expelled: watch::Receiver<Option<MemberId>>,
    pub(crate) metrics: Metrics,
    pub(crate) stores: Stores,
}

/// A node's own connection to etcd, while it has one. Peers that cannot reach etcd send their
/// requests through it.
#[derive(Clone, Default)]
pub(crate) struct Upstream(Arc<Mutex<Option<Channel>>>);

impl Upstream {
    pub(crate) fn get(&self) -> Option<Channel> {
        lock(&self.0).clone()
    }

    #[cfg(feature = "etcd")]
    fn set(&self, channel: Option<Channel>) {
        *lock(&self.0) = channel;
    }
}

/// A registry to join.
#[derive(Clone)]
pub struct Registry(Backend);

#[derive(Clone)]
enum Backend {
    Memory(watch::Sender<Vec<Member>>),
    Relayed(watch::Sender<Option<Member>>, watch::Receiver<Vec<Member>>),
    #[cfg(feature = "etcd")]
    Etcd(Arc<etcd::Settings>),
}

impl Registry {
    /// A registry for the nodes of this process alone.
    pub fn in_memory() -> Self {
        Self(Backend::Memory(watch::Sender::default()))
    }

    /// One node's end of a registry that a simulator keeps. The simulator reads the node's
    /// announcement from `own`, and supplies `members`.
    pub fn relayed(
        own: watch::Sender<Option<Member>>,
        members: watch::Receiver<Vec<Member>>,
    ) -> Self {
        Self(Backend::Relayed(own, members))
    }

    /// A registry in etcd, under a prefix of the cluster's name.
    pub fn etcd(config: EtcdConfig) -> anyhow::Result<Self> {
        #[cfg(feature = "etcd")]
        return Ok(Self(Backend::Etcd(Arc::new(etcd::Settings::new(config)?))));
        #[cfg(not(feature = "etcd"))]
        {
            let _ = config;
            anyhow::bail!(
                "this build cannot use etcd; build it with `make build`, or with `--features etcd`"
            )
        }
    }

    /// Keeps a node's view and announcement up to date, until the announcement is withdrawn.
    pub(crate) async fn run(self, node: Participant) {
        match self.0 {
            Backend::Memory(members) => run_in_memory(members, node.own, node.view).await,
            Backend::Relayed(relay, members) => {
                run_relayed(relay, members, node.own, node.view).await
            }
            #[cfg(feature = "etcd")]
            Backend::Etcd(settings) => etcd::run(settings, node).await,
        }
    }
}

fn edit(view: &watch::Sender<Arc<View>>, change: impl FnOnce(&mut View)) {
    view.send_modify(|view| change(Arc::make_mut(view)));
}

async fn run_relayed(
    relay: watch::Sender<Option<Member>>,
    mut members: watch::Receiver<Vec<Member>>,
    mut own: watch::Receiver<Option<Member>>,
    view: watch::Sender<Arc<View>>,
) {
    edit(&view, |view| view.trust_after(Duration::ZERO));
    loop {
        tokio::select! {
            biased;
            Ok(()) = members.changed() => edit(&view, |view| view.update(members.borrow_and_update().clone())),
            changed = own.changed() => match changed {
                Ok(()) => drop(relay.send_replace(own.borrow_and_update().clone())),
                Err(_) => return drop(relay.send_replace(None)),
            },
        }
    }
}

async fn run_in_memory(
    members: watch::Sender<Vec<Member>>,
    mut own: watch::Receiver<Option<Member>>,
    view: watch::Sender<Arc<View>>,
) {
    edit(&view, |view| view.trust_after(Duration::ZERO));
    let mut all = members.subscribe();
    all.mark_changed();
    loop {
        tokio::select! {
            _ = all.changed() => edit(&view, |view| view.update(all.borrow_and_update().clone())),
            changed = own.changed() => {
                let member = own.borrow_and_update().clone();
                members.send_modify(|members| {
                    let Some(member) = member else { return };
                    match members.iter().position(|known| known.id == member.id) {
                        Some(index) if changed.is_err() => drop(members.remove(index)),
                        Some(index) => members[index] = member,
                        None => members.push(member),
                    }
                });
                if changed.is_err() {
                    return;
                }
            }
        }
    }
}
