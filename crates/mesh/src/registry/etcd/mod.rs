//! The registry in etcd: one key for each member, under its lease.
//!
//! A node uses one connection at a time, and drops it at the first request that fails or is slow.
//! The lease outlives the connection, so other nodes do not notice a switch. [`connect`] finds the
//! next connection.
//!
//! | State | Meaning |
//! |---|---|
//! | Direct | Connected to etcd, and relays for peers |
//! | Relayed | Connected through a peer, until a survey finds that etcd answers again |
//! | Reconnecting | Without a connection for less than `OUTAGE_AFTER`; the view is still trusted |
//! | Outage | Never connected, or unable to connect or write for longer; the view is distrusted |
//!
//! Invariants:
//!
//! - After an outage or a new lease, the view is not complete for one further lease, so that other
//!   pods can rejoin before they are taken for dead.
//! - A node does not join while any pod of another protocol version is registered.

mod compaction;
mod connect;
mod follower;

use std::{convert::Infallible, error::Error as _, sync::Arc, time::Duration};

use anyhow::{Context, Result, bail};
use cellmesh_proto::{MemberId, mesh::Member};
use etcd_client::{Client, PutOptions};
use prometheus_client::metrics::gauge::Gauge;
use tokio::{
    sync::watch,
    time::{self, Instant},
};

pub(super) use self::connect::Settings;
pub use self::follower::{Follower, announcement};
use self::{
    compaction::Compactor,
    connect::{Connection, Dialler},
};
use super::{Participant, edit};
use crate::View;

/// Short enough to find another member of etcd within the default lease.
const REQUEST_TIMEOUT: Duration = Duration::from_millis(1500);
const RECONNECT_DELAY: Duration = Duration::from_millis(250);
/// How long a connection may be lost before that counts as an outage. Longer than an election in
/// etcd.
const OUTAGE_AFTER: Duration = Duration::from_secs(3);
/// Announcements are at least this far apart, so that a burst of moves is one write.
const ANNOUNCE_GAP: Duration = Duration::from_millis(10);
/// How often every etcd address is probed.
const SURVEY_PERIOD: Duration = Duration::from_secs(5);

pub(super) async fn run(settings: Arc<Settings>, node: Participant) {
    let mut withdrawn = node.own.clone();
    let metrics = node.metrics.clone();
    let is_up = node.stores.get_or_create(&[("store", "etcd")]).clone();
    let mut session = Session {
        dialler: Dialler::new(Arc::clone(&settings), node.connector.clone()),
        is_up,
        unreachable: metrics.add(
            "etcd_members_unreachable",
            "Addresses of etcd that do not answer",
            Gauge::default(),
        ),
        foreign: metrics.add(
            "other_protocol_pods",
            "Pods of another version of the protocol",
            Gauge::default(),
        ),
        announcer: Announcer {
            own: node.own.clone(),
            has_joined: false,
            unwritten_since: None,
            compactor: Compactor::default(),
        },
        lease: None,
        settings,
        node,
    };

    tokio::select! {
        never = session.keep_trying() => match never {},
        () = async { while withdrawn.changed().await.is_ok() {} } => {}
    }

    if let Some((mut client, lease)) = session.lease
        && let Err(error) = with_timeout(client.lease_revoke(lease)).await
    {
        tracing::warn!(%error, "cannot leave etcd; the lease will run out instead");
    }
}

struct Session {
    settings: Arc<Settings>,
    node: Participant,
    dialler: Dialler,
    announcer: Announcer,
    /// The lease's id, with the client that last used it, through which it is revoked on leaving.
    lease: Option<(Client, i64)>,
    is_up: Gauge,
    unreachable: Gauge,
    foreign: Gauge,
}

impl Session {
    async fn keep_trying(&mut self) -> Infallible {
        let mut lost_at = None;
        loop {
            let error = match self.open().await {
                Ok((connection, lease, follower)) => {
                    let ended = self.take_part(connection, lease, follower).await;
                    self.node.upstream.set(None);
                    lost_at = Some(Instant::now());
                    let Err(error) = ended else { continue };
                    error
                }
                Err(error) => error,
            };

            let reason = format!(
                "cannot use etcd at {}: {error:#}",
                self.settings.endpoints()
            );
            if lost_at.is_some_and(|at| at.elapsed() < OUTAGE_AFTER) && !self.announcer.is_stuck() {
                tracing::debug!("{reason}; trying its other members");
            } else if self.node.view.borrow().outage() != Some(&reason) {
                tracing::warn!("{reason}; trying again");
                self.is_up.set(0);
                edit(&self.node.view, |view| view.distrust(reason));
            }
            time::sleep(RECONNECT_DELAY).await;
        }
    }

    /// Connects, makes sure of a lease, and lists the members.
    async fn open(&mut self) -> Result<(Connection, i64, Follower)> {
        let own_id = self.node.own.borrow().as_ref().map(|member| member.id);
        let mut peers = self.node.view.borrow().all().to_vec();
        peers.retain(|peer| Some(peer.id) != own_id);
        let connection = self.dialler.connect(&peers).await?;
        let mut client = connection.client.clone();

        let ttl = self.settings.lease;
        let (lease, is_new) = match self.lease {
            Some((_, lease))
                if with_timeout(client.lease_time_to_live(lease, None))
                    .await?
                    .ttl()
                    >= 0 =>
            {
                (lease, false)
            }
            _ => (
                with_timeout(client.lease_grant(ttl.as_secs().cast_signed(), None))
                    .await?
                    .id(),
                true,
            ),
        };
        self.lease = Some((client.clone(), lease));
        let follower =
            Follower::list(client, &self.settings.prefix, self.node.signer.clone()).await?;

        self.node.upstream.set(connection.direct.clone());
        // An etcd that answers reads but refuses writes is still in an outage.
        let is_outage = self.node.view.borrow().outage().is_some();
        if is_outage && self.announcer.is_stuck() {
            return Ok((connection, lease, follower));
        }

        // Whatever cost this node its lease may have cost the other pods theirs, so give them time
        // to rejoin.
        if is_new || is_outage {
            edit(&self.node.view, |view| view.trust_after(ttl));
        }
        let was_direct = self.is_up.set(connection.direct.is_some().into()) == 1;
        match (&connection.direct, was_direct) {
            (Some(_), false) => tracing::info!("connected to etcd"),
            (Some(_), true) => {}
            (None, _) => tracing::warn!(
                "cannot reach etcd at {}; going through a peer",
                self.settings.endpoints()
            ),
        }
        Ok((connection, lease, follower))
    }

    /// Follows the members, renews the lease and announces this node. Returns an error when the
    /// connection fails, or `Ok` when the caller should reconnect at once, as when a direct
    /// connection is possible again.
    async fn take_part(
        &mut self,
        connection: Connection,
        lease: i64,
        mut follower: Follower,
    ) -> Result<()> {
        let Connection {
            client,
            direct,
            lacks_auth,
        } = connection;
        let view = self.node.view.subscribe();
        let mut expelled = self.node.expelled.clone();
        expelled.mark_unchanged();
        let follow = async {
            loop {
                edit(&self.node.view, |view| view.update(follower.members()));
                self.foreign
                    .set(self.node.view.borrow().foreign().len() as i64);
                follower.changed().await?;
            }
        };

        let survey = async {
            loop {
                time::sleep(SURVEY_PERIOD).await;
                let (answering, all) = self.dialler.survey().await;
                self.unreachable.set((all - answering) as i64);
                if direct.is_none() && answering > 0 {
                    return Ok(());
                }
            }
        };

        // Wait for a complete view first: pods of another version may have no password, and would
        // lose their leases.
        let enable_auth = async {
            while !view.borrow().is_complete() {
                time::sleep(RECONNECT_DELAY).await;
            }
            self.settings.enable_auth(client.clone()).await
        };

        tokio::select! {
            biased;
            failure = follow => failure,
            failure = keep_alive(client.clone(), lease, self.settings.lease) => failure,
            outcome = self.announcer.run(client.clone(), lease, &self.settings.prefix, &self.node) => outcome,
            never = keep_expelling(client.clone(), &self.settings.prefix, expelled) => match never {},
            outcome = enable_auth, if lacks_auth => outcome,
            outcome = survey => outcome,
        }
    }
}

async fn keep_alive(mut client: Client, lease: i64, ttl: Duration) -> Result<()> {
    let (mut keeper, mut answers) = with_timeout(client.lease_keep_alive(lease)).await?;
    loop {
        with_timeout(keeper.keep_alive()).await?;
        if with_timeout(answers.message())
            .await?
            .is_none_or(|answer| answer.ttl() <= 0)
        {
            bail!("the lease has run out");
        }
        time::sleep(ttl / 5).await;
    }
}

/// Revokes the lease of each member that this node finds dead. A member that lives after all
/// notices, and takes a new lease.
async fn keep_expelling(
    mut client: Client,
    prefix: &str,
    mut expelled: watch::Receiver<Option<MemberId>>,
) -> Infallible {
    while expelled.changed().await.is_ok() {
        let Some(member) = *expelled.borrow_and_update() else {
            continue;
        };
        if let Err(error) = revoke_lease_of(&mut client, follower::key_of(prefix, member)).await {
            tracing::debug!(%error, "cannot end a dead pod's lease; it will run out instead");
        }
    }
    std::future::pending().await
}

async fn revoke_lease_of(client: &mut Client, key: String) -> Result<()> {
    let found = with_timeout(client.get(key, None)).await?;
    if let Some(entry) = found.kvs().first() {
        with_timeout(client.lease_revoke(entry.lease())).await?;
    }
    Ok(())
}

/// Writes a node's own key.
struct Announcer {
    own: watch::Receiver<Option<Member>>,
    has_joined: bool,
    /// When the first of the writes since the last success began. `None` if the last write
    /// succeeded.
    unwritten_since: Option<Instant>,
    compactor: Compactor,
}

impl Announcer {
    fn is_stuck(&self) -> bool {
        self.unwritten_since
            .is_some_and(|since| since.elapsed() >= OUTAGE_AFTER)
    }

    /// Returns `Ok` when a write has ended an outage, so that the session starts afresh.
    async fn run(
        &mut self,
        mut client: Client,
        lease: i64,
        prefix: &str,
        node: &Participant,
    ) -> Result<()> {
        loop {
            if !self.has_joined {
                await_own_protocol(node.view.subscribe()).await;
            }
            let member = self.own.borrow_and_update().clone();
            if let Some(member) = member {
                let (key, value) = announcement(prefix, &member, &node.signer);
                let bytes = key.len() + value.len();
                let was_stuck = self.is_stuck();
                self.unwritten_since.get_or_insert_with(Instant::now);
                let written =
                    with_timeout(client.put(key, value, Some(PutOptions::new().with_lease(lease))))
                        .await?;
                self.has_joined = true;
                self.unwritten_since = None;
                self.compactor.note_write(
                    &client,
                    written.header().map_or(0, |header| header.revision()),
                    bytes,
                );
                if was_stuck {
                    return Ok(());
                }
            }

            time::sleep(ANNOUNCE_GAP).await;
            if self.own.changed().await.is_err() {
                std::future::pending::<()>().await;
            }
        }
    }
}

/// Waits until no pod of another version of the protocol is left.
async fn await_own_protocol(mut view: watch::Receiver<Arc<View>>) {
    let obstacle = view.borrow().obstacle();
    if let Some(obstacle) = obstacle {
        tracing::warn!("waiting: {obstacle}");
        let _ = view.wait_for(|view| view.foreign().is_empty()).await;
    }
}

async fn with_timeout<T>(
    request: impl Future<Output = Result<T, etcd_client::Error>>,
) -> Result<T> {
    let answer = time::timeout(REQUEST_TIMEOUT, request).await;
    answer
        .ok()
        .with_context(|| format!("no answer within {REQUEST_TIMEOUT:?}"))?
        .map_err(explain)
}

/// Adds the root cause, such as a refused connection, to an error's message. A gRPC status keeps
/// the cause at the end of its chain of sources.
fn explain(error: etcd_client::Error) -> anyhow::Error {
    let etcd_client::Error::GRpcStatus(status) = &error else {
        return error.into();
    };
    let cause = std::iter::successors(status.source(), |error| (*error).source()).last();
    anyhow::anyhow!(
        "{}{}",
        status.message(),
        cause.map(|cause| format!(": {cause}")).unwrap_or_default()
    )
}
