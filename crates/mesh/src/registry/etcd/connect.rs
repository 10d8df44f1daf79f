//! Connecting to etcd, directly or through a peer.
//!
//! Every address of every endpoint is tried at once, and the first member to answer a read wins. If
//! none is quick to, peers are asked to relay, so that a node which has lost only etcd stays a
//! member and goes on seeing the others.

use std::{
    net::SocketAddr,
    sync::{Arc, Mutex},
    time::Duration,
};

use anyhow::{Context, Result, anyhow, ensure};
use cellmesh_proto::mesh::Member;
use etcd_client::{Client, ConnectOptions};
use futures_util::{FutureExt, StreamExt, future::join_all, stream::FuturesUnordered};
use tokio::{net, time};
use tonic::transport::{Certificate, ClientTlsConfig, Endpoint, Identity, Uri};
use tonic_health::pb::{HealthCheckRequest, health_client::HealthClient};
use tower::{ServiceExt, util::BoxCloneSyncService};

use super::{REQUEST_TIMEOUT, with_timeout};
use crate::{
    Channel, Secret, lock,
    network::{self, Connector},
    random_id,
    registry::EtcdConfig,
};

/// The head start that direct connections have over relays through peers.
const RELAY_DELAY: Duration = Duration::from_millis(500);
/// The gap between asking one peer and the next, without waiting for an answer. The first few peers
/// may have lost etcd too.
const RELAY_STAGGER: Duration = Duration::from_millis(60);
const RELAYS_TRIED: usize = 16;
const LOOKUP_TIMEOUT: Duration = Duration::from_millis(500);
/// The DNS timeout for a name that has no cached address to fall back on.
const FIRST_LOOKUP_TIMEOUT: Duration = Duration::from_secs(10);
/// etcd closes a connection that pings more often than every 5 s.
const PING_PERIOD: Duration = Duration::from_secs(10);
const ROOT: &str = "root";

/// An [`EtcdConfig`] that has been checked.
pub(crate) struct Settings {
    endpoints: Vec<Uri>,
    pub(super) prefix: String,
    pub(super) lease: Duration,
    user: Option<(String, Secret)>,
    enables_auth: bool,
    tls: Option<ClientTlsConfig>,
}

impl Settings {
    pub(crate) fn new(
        EtcdConfig {
            endpoints,
            cluster,
            lease,
            user,
            enable_auth,
            tls,
        }: EtcdConfig,
    ) -> Result<Self> {
        let is_encrypted = endpoints
            .iter()
            .any(|endpoint| endpoint.starts_with("https://"));
        let scheme = if is_encrypted { "https" } else { "http" };
        let parse = |endpoint: &String| {
            ensure!(
                !endpoint.contains('@'),
                "give etcd's credentials with --etcd-user and --etcd-password"
            );
            let is_usable =
                |uri: &Uri| uri.host().is_some() && uri.scheme_str().unwrap_or("http") == scheme;
            let authority = endpoint
                .parse()
                .ok()
                .filter(is_usable)
                .and_then(|uri| uri.into_parts().authority);
            let uri =
                authority.and_then(|authority| format!("{scheme}://{authority}").parse().ok());
            uri.with_context(|| {
                format!("`{endpoint}` is not an etcd address; write it as {scheme}://HOST:PORT")
            })
        };
        let endpoints = endpoints.iter().map(parse).collect::<Result<_>>()?;

        ensure!(
            !cluster.is_empty() && !cluster.contains('/'),
            "a cluster's name cannot be empty or contain a slash"
        );
        ensure!(
            is_encrypted || tls.authority.is_none() && tls.identity.is_none(),
            "etcd's TLS needs https:// endpoints"
        );
        ensure!(
            !enable_auth || user.as_ref().is_some_and(|(name, _)| name == ROOT),
            "--etcd-enable-auth needs --etcd-user {ROOT} and --etcd-password"
        );

        let mut trust = match tls.read_authority()? {
            Some(authority) => {
                ClientTlsConfig::new().ca_certificate(Certificate::from_pem(authority))
            }
            None => ClientTlsConfig::new().with_native_roots(),
        };
        if let Some((certificate, key)) = tls.read_identity()? {
            trust = trust.identity(Identity::from_pem(certificate, key));
        }

        let prefix = format!("/cellmesh/{cluster}/members/");
        Ok(Self {
            endpoints,
            prefix,
            lease,
            user,
            enables_auth: enable_auth,
            tls: is_encrypted.then_some(trust),
        })
    }

    /// The endpoints as one string, for log and error messages.
    pub(super) fn endpoints(&self) -> String {
        let shown = self
            .endpoints
            .iter()
            .map(|uri| uri.to_string().trim_end_matches('/').to_owned());
        Vec::from_iter(shown).join(",")
    }

    /// Makes the configured user etcd's root, and turns authentication on. Several nodes may do so
    /// at once.
    pub(super) async fn enable_auth(&self, mut client: Client) -> Result<()> {
        let password = self
            .user
            .as_ref()
            .map_or("", |(_, password)| password.expose());
        // The user and the role may exist already. Any other failure also fails the grant below.
        let _ = with_timeout(client.user_add(ROOT, password, None)).await;
        let _ = with_timeout(client.role_add(ROOT)).await;
        with_timeout(client.user_grant_role(ROOT, ROOT)).await?;
        with_timeout(client.auth_enable()).await?;
        tracing::info!("etcd asks for a password from now on");
        Ok(())
    }

    fn channel(&self, endpoint: &Uri, address: SocketAddr) -> Result<Channel> {
        let scheme = endpoint.scheme_str().unwrap_or_default();
        let mut builder = Endpoint::from_shared(format!("{scheme}://{address}"))?
            .origin(endpoint.clone())
            .connect_timeout(REQUEST_TIMEOUT)
            .http2_keep_alive_interval(PING_PERIOD);
        if let Some(tls) = &self.tls {
            builder = builder.tls_config(tls.clone().domain_name(host(endpoint)))?;
        }
        Ok(network::boxed(builder.connect_lazy()))
    }

    /// Logs in, and reads a key to test the connection: only an etcd member with a quorum can
    /// answer a read.
    async fn open(&self, channel: Channel, is_direct: bool) -> Result<Connection> {
        let client = |options: ConnectOptions| {
            let channel = BoxCloneSyncService::new(channel.clone().map_err(Into::into));
            with_timeout(Client::from_channel(
                etcd_client::Channel::Custom(channel),
                Some(options.with_require_leader(true)),
            ))
        };

        let mut options = ConnectOptions::new();
        if let Some((name, password)) = &self.user {
            options = options
                .with_user(name, password.expose())
                .with_auto_token_refresh(true);
        }

        let (mut client, lacks_auth) = match client(options).await {
            Err(error)
                if self.enables_auth
                    && error.to_string().contains("authentication is not enabled") =>
            {
                (client(ConnectOptions::new()).await?, true)
            }
            opened => (opened?, false),
        };
        with_timeout(client.get(self.prefix.as_str(), None)).await?;
        Ok(Connection {
            client,
            direct: is_direct.then_some(channel),
            lacks_auth,
        })
    }
}

fn host(endpoint: &Uri) -> &str {
    endpoint.host().unwrap_or_default().trim_matches(['[', ']'])
}

/// A connection to etcd that has just answered a read.
pub(super) struct Connection {
    pub(super) client: Client,
    /// The channel to etcd. `None` if the connection goes through a peer.
    pub(super) direct: Option<Channel>,
    /// Authentication is off, and this node is to turn it on.
    pub(super) lacks_auth: bool,
}

pub(super) struct Dialler {
    settings: Arc<Settings>,
    connector: Connector,
    /// What each endpoint's name last resolved to, for use while DNS is down.
    addresses: Vec<Mutex<Vec<SocketAddr>>>,
}

impl Dialler {
    pub(super) fn new(settings: Arc<Settings>, connector: Connector) -> Self {
        let addresses = settings
            .endpoints
            .iter()
            .map(|_| Mutex::default())
            .collect();
        Self {
            settings,
            connector,
            addresses,
        }
    }

    /// Races direct and relayed connections. If all fail, returns a direct attempt's error, which
    /// says more than a relay's.
    pub(super) async fn connect(&self, peers: &[Member]) -> Result<Connection> {
        let mut attempts = FuturesUnordered::new();
        for index in 0..self.addresses.len() {
            attempts.push(
                self.connect_directly(index)
                    .map(|outcome| outcome.map_err(Some))
                    .boxed(),
            );
        }

        let first = random_id() as usize % peers.len().max(1);
        let relays = peers
            .iter()
            .cycle()
            .skip(first)
            .take(RELAYS_TRIED.min(peers.len()));
        for (position, peer) in (0..).zip(relays) {
            attempts.push(
                self.connect_through(peer, RELAY_DELAY + position * RELAY_STAGGER)
                    .map(|outcome| outcome.map_err(|_| None))
                    .boxed(),
            );
        }

        let mut failure = None;
        while let Some(outcome) = attempts.next().await {
            match outcome {
                Ok(connection) => return Ok(connection),
                Err(error) => failure = failure.or(error),
            }
        }
        Err(failure.unwrap_or_else(|| anyhow!("no endpoint is given")))
    }

    async fn connect_directly(&self, index: usize) -> Result<Connection> {
        let channels = self.channels(index).await?;
        let attempts = channels
            .into_iter()
            .map(|channel| self.settings.open(channel, true).boxed());
        Ok(futures_util::future::select_ok(attempts).await?.0)
    }

    async fn connect_through(&self, peer: &Member, delay: Duration) -> Result<Connection> {
        time::sleep(delay).await;
        self.settings
            .open(self.connector.connect(peer)?, false)
            .await
    }

    /// A new channel to each address of an endpoint. There is at least one.
    async fn channels(&self, index: usize) -> Result<Vec<Channel>> {
        let endpoint = &self.settings.endpoints[index];
        let known = &self.addresses[index];
        let port = endpoint
            .port_u16()
            .unwrap_or(if self.settings.tls.is_some() { 443 } else { 80 });
        let patience = if lock(known).is_empty() {
            FIRST_LOOKUP_TIMEOUT
        } else {
            LOOKUP_TIMEOUT
        };
        if let Ok(Ok(found)) =
            time::timeout(patience, net::lookup_host((host(endpoint), port))).await
        {
            *lock(known) = found.collect();
        }

        let known = lock(known);
        ensure!(
            !known.is_empty(),
            "DNS has no address for {}",
            host(endpoint)
        );
        known
            .iter()
            .map(|address| self.settings.channel(endpoint, *address))
            .collect()
    }

    /// How many of etcd's addresses answer, and how many there are.
    pub(super) async fn survey(&self) -> (usize, usize) {
        let answers = async |channel: Channel| {
            let mut health = HealthClient::new(channel);
            matches!(
                time::timeout(REQUEST_TIMEOUT, health.check(HealthCheckRequest::default())).await,
                Ok(Ok(_))
            )
        };
        let mut probes = Vec::new();
        let mut unresolved = 0;
        for index in 0..self.addresses.len() {
            match self.channels(index).await {
                Ok(channels) => probes.extend(channels.into_iter().map(&answers)),
                Err(_) => unresolved += 1,
            }
        }

        let all = probes.len() + unresolved;
        (
            join_all(probes)
                .await
                .into_iter()
                .filter(|has_answered| *has_answered)
                .count(),
            all,
        )
    }
}
