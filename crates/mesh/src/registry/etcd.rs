//! The registry in etcd: one key for each member, under its lease.

use std::{
    collections::{HashMap, HashSet},
    error::Error as _,
    sync::Arc,
    time::Duration,
};

use anyhow::{Context, Result, bail, ensure};
use cellmesh_proto::mesh::Member;
use etcd_client::{
    Certificate, Client, ConnectOptions, EventType, GetOptions, Identity, KeyValue, PutOptions, TlsOptions,
    WatchOptions, WatchStream,
};
use prost::Message;
use tokio::{sync::watch, time};

use super::{EtcdConfig, edit};
use crate::{SIGNATURE_BYTES, Signer, View};

const REQUEST_TIMEOUT: Duration = Duration::from_secs(3);
const RECONNECT_DELAY: Duration = Duration::from_millis(500);
/// Announcements are at least this far apart, so that a burst of moves is one write.
const ANNOUNCE_GAP: Duration = Duration::from_millis(10);

/// The key and length of the field that a signature is in, so that an announcement stays a `Member`.
const SIGNATURE_HEAD: [u8; 2] = [15 << 3 | 2, SIGNATURE_BYTES as u8];

pub(super) struct Settings {
    endpoints: Vec<String>,
    prefix: String,
    lease: Duration,
    options: ConnectOptions,
}

impl Settings {
    pub(super) fn new(EtcdConfig { endpoints, cluster, lease, user, tls }: EtcdConfig) -> Result<Self> {
        let is_encrypted = endpoints.iter().any(|endpoint| endpoint.starts_with("https://"));
        for endpoint in &endpoints {
            ensure!(!endpoint.contains('@'), "give etcd's credentials with --etcd-user and --etcd-password");
            let scheme = if is_encrypted { "https" } else { "http" };
            let uri = endpoint.parse::<tonic::transport::Uri>().ok();
            let usable = uri.is_some_and(|uri| uri.host().is_some() && uri.scheme_str().unwrap_or("http") == scheme);
            ensure!(usable, "`{endpoint}` is not an etcd address; write it as {scheme}://HOST:PORT");
        }
        ensure!(!cluster.is_empty() && !cluster.contains('/'), "a cluster's name cannot be empty or contain a slash");
        ensure!(
            is_encrypted || tls.authority.is_none() && tls.identity.is_none(),
            "etcd's TLS needs https:// endpoints"
        );

        // etcd closes a connection that pings more often than every 5 s.
        let options = ConnectOptions::new().with_keep_alive(Duration::from_secs(10), REQUEST_TIMEOUT);
        let mut options = options.with_require_leader(true);
        if let Some((name, password)) = user {
            options = options.with_user(name, password.expose()).with_auto_token_refresh(true);
        }
        if is_encrypted {
            let authority = tls.read_authority()?.map(Certificate::from_pem);
            let trust =
                authority.map_or(TlsOptions::new().with_native_roots(), |it| TlsOptions::new().ca_certificate(it));
            let identity = tls.read_identity()?.map(|(certificate, key)| Identity::from_pem(certificate, key));
            options = options.with_tls(identity.into_iter().fold(trust, TlsOptions::identity));
        }
        Ok(Self { endpoints, prefix: format!("/cellmesh/{cluster}/members/"), lease, options })
    }
}

/// The members under a prefix, kept up to date by listing once and watching from that revision.
pub struct Follower {
    client: Client,
    prefix: String,
    signer: Signer,
    /// The keys that hold no member of this mesh.
    strangers: HashSet<Vec<u8>>,
    /// By key, with the revision that made the key.
    members: HashMap<Vec<u8>, (i64, Member)>,
    revision: i64,
    watch: Option<WatchStream>,
}

impl Follower {
    /// Lists the members.
    pub async fn list(mut client: Client, prefix: &str, signer: Signer) -> Result<Self> {
        let listing = in_time(client.get(prefix, Some(GetOptions::new().with_prefix()))).await?;
        let revision = listing.header().map_or(0, |header| header.revision());
        let (prefix, (strangers, members)) = (prefix.to_owned(), Default::default());
        let mut follower = Self { client, prefix, signer, strangers, members, revision, watch: None };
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
            *self = Self::list(self.client.clone(), &self.prefix, self.signer.clone()).await?;
        }
        for event in response.events() {
            match (event.event_type(), event.kv()) {
                (EventType::Put, Some(pair)) => self.put(pair),
                (EventType::Delete, Some(pair)) => {
                    drop((self.members.remove(pair.key()), self.strangers.remove(pair.key())))
                }
                (_, None) => {}
            }
        }
        Ok(())
    }

    fn put(&mut self, pair: &KeyValue) {
        let (value, key) = (pair.value(), String::from_utf8_lossy(pair.key()));
        let (signed, trailer) = value.split_at(value.len().saturating_sub(SIGNATURE_HEAD.len() + SIGNATURE_BYTES));
        let is_signed = self.signer.accepts(&key, signed, trailer.strip_prefix(&SIGNATURE_HEAD).unwrap_or_default());
        match Member::decode(value) {
            Ok(member) if is_signed => drop(self.members.insert(pair.key().to_vec(), (pair.create_revision(), member))),
            _ if !self.strangers.insert(pair.key().to_vec()) => {}
            Ok(member) => tracing::warn!(%key, pod = member.name, "a member lacks this mesh's secret; ignored"),
            Err(error) => tracing::warn!(%key, %error, "not a member; ignored"),
        }
    }
}

pub(super) async fn run(
    settings: Arc<Settings>,
    signer: Signer,
    own: watch::Receiver<Option<Member>>,
    view: watch::Sender<Arc<View>>,
) {
    let mut closing = own.clone();
    let mut session = Session { settings, signer, own, view, lease: None };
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
    settings: Arc<Settings>,
    signer: Signer,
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
        let Settings { endpoints, prefix, lease: ttl, options } = &*self.settings;
        let mut client = in_time(Client::connect(endpoints, Some(options.clone()))).await?;
        let lease = match self.lease {
            Some((_, lease)) if in_time(client.lease_time_to_live(lease, None)).await?.ttl() > 0 => lease,
            _ => in_time(client.lease_grant(ttl.as_secs().cast_signed(), None)).await?.id(),
        };
        self.lease = Some((client.clone(), lease));
        let mut follower = Follower::list(client.clone(), prefix, self.signer.clone()).await?;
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
            failure = announce(client, prefix, &self.signer, lease, &mut self.own) => failure,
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
    signer: &Signer,
    lease: i64,
    own: &mut watch::Receiver<Option<Member>>,
) -> Result<T> {
    loop {
        let member = own.borrow_and_update().clone();
        if let Some(member) = member {
            let (key, options) = (format!("{prefix}{:016x}", member.id), PutOptions::new().with_lease(lease));
            let mut value = member.encode_to_vec();
            if signer.is_keyed() {
                value.extend([&SIGNATURE_HEAD[..], &signer.sign(&key, &value)].concat());
            }
            in_time(client.put(key, value, Some(options))).await?;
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
