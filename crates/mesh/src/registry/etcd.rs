//! The registry in etcd: one key for each member, under its lease.

use std::{collections::HashMap, error::Error as _, sync::Arc, time::Duration};

use anyhow::{Context, Result, bail, ensure};
use cellmesh_proto::mesh::Member;
use etcd_client::{Client, ConnectOptions, EventType, GetOptions, KeyValue, PutOptions, WatchOptions, WatchStream};
use prost::Message;
use tokio::{sync::watch, time};

use super::edit;
use crate::View;

const REQUEST_TIMEOUT: Duration = Duration::from_secs(3);
const RECONNECT_DELAY: Duration = Duration::from_millis(500);
/// Announcements are at least this far apart, so that a burst of moves is one write.
const ANNOUNCE_GAP: Duration = Duration::from_millis(10);

#[derive(Clone, Debug)]
pub(super) struct Settings {
    endpoints: Vec<String>,
    prefix: String,
    lease: Duration,
}

impl Settings {
    pub(super) fn new(endpoints: Vec<String>, cluster: &str, lease: Duration) -> Result<Self> {
        for endpoint in &endpoints {
            let uri = endpoint.parse::<tonic::transport::Uri>().ok();
            let usable = uri.is_some_and(|uri| uri.host().is_some() && uri.scheme_str().is_none_or(|s| s == "http"));
            ensure!(usable, "`{endpoint}` is not an etcd address; write it as http://HOST:PORT");
        }
        ensure!(!cluster.is_empty() && !cluster.contains('/'), "a cluster's name cannot be empty or contain a slash");
        Ok(Self { endpoints, prefix: format!("/cellmesh/{cluster}/members/"), lease })
    }
}

/// The members under a prefix, kept up to date by listing once and watching from that revision.
pub struct Follower {
    client: Client,
    prefix: String,
    /// By key, with the revision that made the key.
    members: HashMap<Vec<u8>, (i64, Member)>,
    revision: i64,
    watch: Option<WatchStream>,
}

impl Follower {
    /// Lists the members.
    pub async fn list(mut client: Client, prefix: &str) -> Result<Self> {
        let listing = in_time(client.get(prefix, Some(GetOptions::new().with_prefix()))).await?;
        let revision = listing.header().map_or(0, |header| header.revision());
        let mut follower = Self { client, prefix: prefix.to_owned(), members: HashMap::new(), revision, watch: None };
        listing.kvs().iter().for_each(|pair| follower.put(pair));
        Ok(follower)
    }

    /// The members, in the order of joining.
    pub fn members(&self) -> Vec<Member> {
        let mut members: Vec<_> = self.members.values().collect();
        members.sort_by_key(|(joined, _)| *joined);
        members.into_iter().map(|(_, member)| member.clone()).collect()
    }

    /// Waits for the next changes since the listing, and lists again if etcd has compacted them away.
    pub async fn changed(&mut self) -> Result<()> {
        let watch = match &mut self.watch {
            Some(watch) => watch,
            None => {
                let options = WatchOptions::new().with_prefix().with_start_revision(self.revision + 1);
                self.watch.insert(in_time(self.client.watch(self.prefix.as_str(), Some(options))).await?)
            }
        };
        let response = watch.message().await.map_err(explain)?.context("it ended the watch")?;
        if response.canceled() || response.compact_revision() > 0 {
            *self = Self::list(self.client.clone(), &self.prefix).await?;
        }
        for event in response.events() {
            match (event.event_type(), event.kv()) {
                (EventType::Put, Some(pair)) => self.put(pair),
                (EventType::Delete, Some(pair)) => drop(self.members.remove(pair.key())),
                (_, None) => {}
            }
        }
        Ok(())
    }

    fn put(&mut self, pair: &KeyValue) {
        match Member::decode(pair.value()) {
            Ok(member) => drop(self.members.insert(pair.key().to_vec(), (pair.create_revision(), member))),
            Err(error) => tracing::warn!(key = %String::from_utf8_lossy(pair.key()), %error, "not a member; ignored"),
        }
    }
}

pub(super) async fn run(settings: Settings, own: watch::Receiver<Option<Member>>, view: watch::Sender<Arc<View>>) {
    let mut closing = own.clone();
    let mut session = Session { settings, own, view, lease: None };
    tokio::select! {
        () = session.keep_trying() => {}
        () = async { while closing.changed().await.is_ok() {} } => {}
    }
    if let Some((mut client, lease)) = session.lease
        && let Err(error) = in_time(client.lease_revoke(lease)).await
    {
        tracing::warn!(%error, "cannot leave etcd; the lease will run out instead");
    }
}

struct Session {
    settings: Settings,
    own: watch::Receiver<Option<Member>>,
    view: watch::Sender<Arc<View>>,
    /// Outlives a connection, so that a short outage is no death.
    lease: Option<(Client, i64)>,
}

impl Session {
    async fn keep_trying(&mut self) {
        loop {
            let Err(error) = self.take_part().await;
            let reason = format!("cannot use etcd at {}: {error:#}", self.settings.endpoints.join(","));
            if self.view.borrow().outage() != Some(&reason) {
                tracing::warn!("{reason}; trying again");
                edit(&self.view, |view| view.distrust(reason));
            }
            time::sleep(RECONNECT_DELAY).await;
        }
    }

    async fn take_part(&mut self) -> Result<std::convert::Infallible> {
        let Settings { endpoints, prefix, lease: ttl } = &self.settings;
        // etcd closes a connection that pings more often than every 5 s.
        let options = ConnectOptions::new().with_keep_alive(Duration::from_secs(10), REQUEST_TIMEOUT);
        let mut client = in_time(Client::connect(endpoints, Some(options.with_require_leader(true)))).await?;
        let lease = match self.lease {
            Some((_, lease)) if in_time(client.lease_time_to_live(lease, None)).await?.ttl() > 0 => lease,
            _ => in_time(client.lease_grant(ttl.as_secs().cast_signed(), None)).await?.id(),
        };
        self.lease = Some((client.clone(), lease));
        let mut follower = Follower::list(client.clone(), prefix).await?;
        edit(&self.view, |view| view.trust_after(*ttl));
        tracing::info!("connected to etcd");

        let follow = async {
            loop {
                edit(&self.view, |view| view.update(follower.members()));
                follower.changed().await?;
            }
        };
        tokio::select! {
            failure = follow => failure,
            failure = keep_alive(client.clone(), lease, *ttl) => failure,
            failure = announce(client, prefix, lease, &mut self.own) => failure,
        }
    }
}

async fn keep_alive<T>(mut client: Client, lease: i64, ttl: Duration) -> Result<T> {
    let (mut keeper, mut answers) = in_time(client.lease_keep_alive(lease)).await?;
    loop {
        in_time(keeper.keep_alive()).await?;
        if in_time(answers.message()).await?.is_none_or(|answer| answer.ttl() <= 0) {
            bail!("the lease has run out");
        }
        time::sleep(ttl / 5).await;
    }
}

async fn announce<T>(
    mut client: Client,
    prefix: &str,
    lease: i64,
    own: &mut watch::Receiver<Option<Member>>,
) -> Result<T> {
    loop {
        let member = own.borrow_and_update().clone();
        if let Some(member) = member {
            let (key, options) = (format!("{prefix}{:016x}", member.id), PutOptions::new().with_lease(lease));
            in_time(client.put(key, member.encode_to_vec(), Some(options))).await?;
        }
        time::sleep(ANNOUNCE_GAP).await;
        if own.changed().await.is_err() {
            std::future::pending::<()>().await;
        }
    }
}

async fn in_time<T>(request: impl Future<Output = Result<T, etcd_client::Error>>) -> Result<T> {
    let answer = time::timeout(REQUEST_TIMEOUT, request).await;
    answer.ok().with_context(|| format!("no answer within {REQUEST_TIMEOUT:?}"))?.map_err(explain)
}

/// A gRPC status keeps the cause, such as a refused connection, at the end of its chain of sources.
fn explain(error: etcd_client::Error) -> anyhow::Error {
    let etcd_client::Error::GRpcStatus(status) = &error else { return error.into() };
    let cause = std::iter::successors(status.source(), |error| (*error).source()).last();
    anyhow::anyhow!("{}{}", status.message(), cause.map(|cause| format!(": {cause}")).unwrap_or_default())
}
