//! The connection to the Redis primary.
//!
//! A connection is dropped at its first error, including READONLY. The next request then finds the
//! primary again, by its host name or by asking the sentinels.

use std::{sync::Mutex, time::Duration};

use anyhow::{Context, Result};
use cellmesh_mesh::{Secret, lock, tls};
use futures_util::future::join_all;
use redis::{
    AsyncConnectionConfig, Client, ClientTlsConfig, ConnectionAddr, ConnectionInfo, ErrorKind,
    IntoConnectionInfo, RedisResult, TlsCertificates, aio::MultiplexedConnection,
};

const TIMEOUT: Duration = Duration::from_secs(2);
/// An unresponsive sentinel delays each new connection by this long.
const SENTINEL_TIMEOUT: Duration = Duration::from_millis(500);
const SENTINEL_PORT: u16 = 26379;
const URL_FORMS: &str = "the Redis URL must be redis:// or rediss://[USER@]HOST:PORT, \
                         or redis+sentinel:// or rediss+sentinel://[USER@]HOST:PORT,HOST:PORT/NAME";

/// How to connect to Redis.
#[derive(Clone, Debug)]
pub struct RedisConfig {
    /// `redis://` or `rediss://`, or either with `+sentinel`.
    pub url: Secret,
    /// Overrides a password in the URL.
    pub password: Option<Secret>,
    /// The password for logging in to the sentinels.
    pub sentinel_password: Option<Secret>,
    /// Certificates for `rediss://`.
    pub tls: tls::Files,
}

impl From<String> for RedisConfig {
    fn from(url: String) -> Self {
        Self {
            url: url.into(),
            password: None,
            sentinel_password: None,
            tls: tls::Files::default(),
        }
    }
}

/// Connects on first use, because Redis may start later and the world can run without it.
pub(crate) struct Redis {
    /// With sentinels, the address here is a placeholder for the one that they report.
    server: ConnectionInfo,
    sentinels: Option<Sentinels>,
    certificates: Option<TlsCertificates>,
    current: Mutex<Option<(ConnectionAddr, MultiplexedConnection)>>,
}

struct Sentinels {
    clients: Vec<Client>,
    /// The name under which the sentinels monitor the primary.
    name: String,
}

impl Redis {
    pub(crate) fn new(config: &RedisConfig) -> Result<Self> {
        let identity = config.tls.read_identity()?;
        let client_tls = identity.map(|(client_cert, client_key)| ClientTlsConfig {
            client_cert,
            client_key,
        });
        let certificates = match (config.tls.read_authority()?, client_tls) {
            (None, None) => None,
            (root_cert, client_tls) => Some(TlsCertificates {
                client_tls,
                root_cert,
            }),
        };
        let tls_needs = "Redis's TLS needs a rediss:// URL, and valid PEM files";

        let url = config.url.expose();
        let (url, sentinels) = match url.split_once("+sentinel://") {
            None => (url.to_owned(), None),
            Some((scheme, rest)) => {
                let (user, rest) = rest.split_at(rest.rfind('@').map_or(0, |at| at + 1));
                let (hosts, path) = rest
                    .split_once('/')
                    .filter(|(_, path)| !path.is_empty())
                    .context(URL_FORMS)?;
                let (name, database) = path.split_once('/').unwrap_or((path, ""));
                let mut clients = Vec::new();
                for host in hosts.split(',') {
                    let has_port = host
                        .rsplit_once(':')
                        .is_some_and(|(_, port)| !port.ends_with(']'));
                    let port = if has_port {
                        String::new()
                    } else {
                        format!(":{SENTINEL_PORT}")
                    };
                    let sentinel = parse(
                        &format!("{scheme}://{host}{port}"),
                        config.sentinel_password.as_ref(),
                    )?;
                    clients.push(client(sentinel, certificates.clone()).context(tls_needs)?);
                }
                (
                    format!("{scheme}://{user}primary/{database}"),
                    Some(Sentinels {
                        clients,
                        name: name.to_owned(),
                    }),
                )
            }
        };

        let server = parse(&url, config.password.as_ref())?;
        // Build a client only to report bad TLS settings at start-up.
        client(server.clone(), certificates.clone()).context(tls_needs)?;
        Ok(Self {
            server,
            sentinels,
            certificates,
            current: Mutex::default(),
        })
    }

    pub(crate) async fn run<T, F>(
        &self,
        request: impl FnOnce(MultiplexedConnection) -> F,
    ) -> RedisResult<T>
    where
        F: Future<Output = RedisResult<T>>,
    {
        let kept = lock(&self.current)
            .as_ref()
            .map(|(_, connection)| connection.clone());
        let connection = match kept {
            Some(connection) => connection,
            None => self.connect().await?,
        };
        request(connection)
            .await
            .inspect_err(|_| *lock(&self.current) = None)
    }

    /// Drops the connection if the sentinels name another primary. An old primary that is cut off
    /// from the sentinels would go on accepting writes.
    pub(crate) async fn follow_sentinels(&self) {
        if self.sentinels.is_some()
            && let Ok(primary) = self.primary().await
        {
            lock(&self.current).take_if(|(address, _)| *address != primary);
        }
    }

    async fn connect(&self) -> RedisResult<MultiplexedConnection> {
        let address = self.primary().await?;
        let client = client(
            self.server.clone().set_addr(address.clone()),
            self.certificates.clone(),
        )?;
        let connection = open(&client, TIMEOUT).await?;
        Ok(lock(&self.current)
            .get_or_insert((address, connection))
            .1
            .clone())
    }

    /// The primary's address. With sentinels, takes the address that most of them report, because
    /// an isolated sentinel still reports the old primary.
    async fn primary(&self) -> RedisResult<ConnectionAddr> {
        let mut address = self.server.addr().clone();
        let Some(Sentinels { clients, name }) = &self.sentinels else {
            return Ok(address);
        };

        let answers = join_all(clients.iter().map(|sentinel| ask_sentinel(sentinel, name))).await;
        let named = Vec::from_iter(answers.iter().flatten());
        let Some(chosen) = named
            .iter()
            .max_by_key(|one| named.iter().filter(|other| other == one).count())
        else {
            let failure = answers.into_iter().find_map(Result::err);
            return Err(failure.unwrap_or_else(|| {
                (ErrorKind::InvalidClientConfig, "no sentinel is given").into()
            }));
        };
        if let ConnectionAddr::Tcp(host, port) | ConnectionAddr::TcpTls { host, port, .. } =
            &mut address
        {
            let (chosen_host, chosen_port) = chosen;
            host.clone_from(chosen_host);
            *port = *chosen_port;
        }
        Ok(address)
    }
}

async fn ask_sentinel(sentinel: &Client, name: &str) -> RedisResult<(String, u16)> {
    let mut connection = open(sentinel, SENTINEL_TIMEOUT).await?;
    let mut ask = redis::cmd("SENTINEL");
    let primary: Option<_> = ask
        .arg("GET-MASTER-ADDR-BY-NAME")
        .arg(name)
        .query_async(&mut connection)
        .await?;
    primary.ok_or_else(|| {
        (
            ErrorKind::InvalidClientConfig,
            "the sentinels know no such primary",
            name.to_owned(),
        )
            .into()
    })
}

fn parse(url: &str, password: Option<&Secret>) -> Result<ConnectionInfo> {
    let server = url.into_connection_info().ok().context(URL_FORMS)?;
    let Some(password) = password else {
        return Ok(server);
    };
    let settings = server
        .redis_settings()
        .clone()
        .set_password(password.expose());
    Ok(server.set_redis_settings(settings))
}

fn client(server: ConnectionInfo, certificates: Option<TlsCertificates>) -> RedisResult<Client> {
    match certificates {
        None => Client::open(server),
        Some(certificates) => Client::build_with_tls(server, certificates),
    }
}

async fn open(client: &Client, timeout: Duration) -> RedisResult<MultiplexedConnection> {
    let config = AsyncConnectionConfig::new()
        .set_response_timeout(Some(timeout))
        .set_connection_timeout(Some(timeout));
    client
        .get_multiplexed_async_connection_with_config(&config)
        .await
}
