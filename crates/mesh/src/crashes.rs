//! Noticing that a pod's process has died, without waiting for its lease.
//!
//! The pods of a service form a ring, and each keeps a stream open to the one that joined before
//! it. When that stream ends, it tries the peer's port:
//!
//! | The port | Means | And so |
//! |---|---|---|
//! | Takes the connection | The peer is slow, or only the connection broke | The stream is opened again |
//! | Is silent | The peer's machine or network has failed | The lease decides |
//! | Refuses | No process listens, or a firewall rejects this pod | Other pods try the port |
//!
//! The peer's lease is revoked only if the port refuses those witnesses too. A mistake is safe,
//! since SQL fences the peer, but it costs a rollback.

use std::{convert::Infallible, io::ErrorKind, time::Duration};

use cellmesh_proto::{
    MemberId,
    mesh::Member,
    operations::{CheckPeerRequest, pod_client::PodClient},
};
use futures_util::future::join_all;
use tokio::{net::TcpStream, time};
use tonic_health::pb::{HealthCheckRequest, health_client::HealthClient};

use crate::{Node, View};

const WITNESSES_MAX: usize = 3;
/// How long a port has to refuse a connection. A witness has twice that to answer.
const REFUSAL_TIMEOUT: Duration = Duration::from_millis(150);
/// The time between two checks of a peer to which no stream stays open.
const RECHECK_DELAY: Duration = Duration::from_millis(100);

impl Node {
    /// Watches one other pod of this service, and takes that pod out of the registry if it dies.
    pub async fn watch_for_crashes(&self) -> Infallible {
        // A simulated network has no ports.
        if self.connector().network.is_some() {
            return std::future::pending().await;
        }
        loop {
            let watched = self.predecessor(&self.view()).cloned();
            let id = watched.as_ref().map(|member| member.id);
            let has_changed = |view: &View| self.predecessor(view).map(|member| member.id) != id;
            if let Some(peer) = watched {
                tokio::select! {
                    () = self.until(has_changed) => continue,
                    () = self.until_dead(&peer) => {}
                }
                tracing::warn!(
                    peer = peer.name,
                    "a pod's process has gone; ending its lease"
                );
                self.expel(MemberId(peer.id));
            }
            self.until(has_changed).await;
        }
    }

    fn predecessor<'v>(&self, view: &'v View) -> Option<&'v Member> {
        let ring = Vec::from_iter(view.members(self.service()));
        let own = ring.iter().position(|member| member.id == self.id().0)?;
        let previous = own.checked_sub(1).unwrap_or(ring.len() - 1);
        (previous != own).then(|| ring[previous])
    }

    async fn until_dead(&self, peer: &Member) {
        loop {
            self.until_disconnected(peer).await;
            if refuses_connections(peer).await && self.witnesses_agree(peer).await {
                return;
            }
            time::sleep(RECHECK_DELAY).await;
        }
    }

    async fn until_disconnected(&self, peer: &Member) {
        let Ok(channel) = self.channel(peer) else {
            return;
        };
        let mut health = HealthClient::new(channel);
        if let Ok(answer) = health.watch(HealthCheckRequest::default()).await {
            let mut statuses = answer.into_inner();
            while let Ok(Some(_)) = statuses.message().await {}
        }
    }

    /// Whether at least one other pod finds the peer's port closed, and none finds otherwise.
    async fn witnesses_agree(&self, peer: &Member) -> bool {
        let view = self.view();
        let others = view
            .all()
            .iter()
            .filter(|member| member.id != peer.id && member.id != self.id().0);
        let questions = others.take(WITNESSES_MAX).map(|witness| async {
            let mut client = PodClient::new(self.channel(witness).ok()?);
            let question = client.check_peer(CheckPeerRequest { member: peer.id });
            let answer = time::timeout(2 * REFUSAL_TIMEOUT, question).await.ok()?;
            Some(answer.ok()?.into_inner().refuses_connections)
        });
        let answers = join_all(questions).await;
        answers.contains(&Some(true)) && !answers.contains(&Some(false))
    }
}

pub(crate) async fn refuses_connections(member: &Member) -> bool {
    let connecting = time::timeout(REFUSAL_TIMEOUT, TcpStream::connect(&member.address));
    matches!(connecting.await, Ok(Err(error)) if error.kind() == ErrorKind::ConnectionRefused)
}
