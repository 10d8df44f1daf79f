//! The flags for authenticating players, operators and services.

use std::{env, net::IpAddr, path::PathBuf};

use anyhow::{Context, Result, bail, ensure};
use cellmesh_gate::{KeySource, Limits, Logins, Policy, Provider, Proxies, Regions};
use cellmesh_mesh::{
    Secret,
    tls::{self, Certificate},
};
use cellmesh_persistence::RedisConfig;
use clap::{Args, value_parser};
use ipnet::IpNet;
use reqwest::Url;

#[derive(Args)]
#[command(next_help_heading = "Players")]
pub(crate) struct Access {
    /// Whether players may log in without an identity [default: true, unless JWTs are accepted]
    #[arg(long, env = "CELLMESH_GUESTS", value_name = "BOOL", num_args = 0..=1, default_missing_value = "true")]
    guests: Option<bool>,
    /// Accept JWTs whose `iss` is this, or one of several with commas between them
    #[arg(
        long,
        env = "CELLMESH_JWT_ISSUER",
        value_name = "TEXT",
        value_delimiter = ','
    )]
    jwt_issuer: Vec<String>,
    /// The `aud` that a JWT must have, or one of several with commas between them
    #[arg(
        long,
        env = "CELLMESH_JWT_AUDIENCE",
        value_name = "TEXT",
        value_delimiter = ','
    )]
    jwt_audience: Vec<String>,
    /// The secret that JWTs are signed with
    #[arg(
        long,
        env = "CELLMESH_JWT_SECRET",
        value_name = "SECRET",
        hide_env_values = true
    )]
    jwt_secret: Option<Secret>,
    /// The public key that verifies JWTs, in PEM, instead of --jwt-secret
    #[arg(long, env = "CELLMESH_JWT_KEY", value_name = "FILE")]
    jwt_key: Option<PathBuf>,
    /// Where the issuer publishes its keys, instead of --jwt-secret or --jwt-key
    #[arg(long, env = "CELLMESH_JWT_JWKS", value_name = "URL")]
    jwt_jwks: Option<Url>,
    /// Further JWT providers with keys of their own, with commas between them. Each is described by
    /// CELLMESH_JWT_<NAME>_ISSUER, _AUDIENCE, and one of _SECRET, _KEY and _JWKS
    #[arg(
        long,
        env = "CELLMESH_JWT_PROVIDERS",
        value_name = "NAME",
        value_delimiter = ','
    )]
    jwt_providers: Vec<String>,
    /// Accept clients only over TLS, with this chain of certificates in PEM. A renewed file is
    /// picked up
    #[arg(long, env = "CELLMESH_TLS_CERT", value_name = "FILE")]
    tls_cert: Option<PathBuf>,
    /// The private key for --tls-cert
    #[arg(long, env = "CELLMESH_TLS_KEY", value_name = "FILE")]
    tls_key: Option<PathBuf>,
    /// The most connections from one address to one gate [default: 256 for a public address, and no
    /// limit for a private one]
    #[arg(long, env = "CELLMESH_CONNECTIONS_PER_ADDRESS", value_name = "N", value_parser = value_parser!(u32).range(1..))]
    connections_per_address: Option<u32>,
    /// The most calls a second from one connection, beyond a burst of 2,000
    #[arg(long, env = "CELLMESH_CALLS_PER_SECOND", value_name = "N", default_value_t = Limits::CALLS_PER_SECOND)]
    #[arg(value_parser = value_parser!(u32).range(2..=1_000_000))]
    calls_per_second: u32,
    /// The networks of the proxies whose X-Forwarded-For is trusted, with commas between them
    #[arg(long, env = "CELLMESH_TRUSTED_PROXIES", value_name = "CIDR", value_delimiter = ',', value_parser = network)]
    trusted_proxies: Vec<IpNet>,
    /// The trusted proxies begin each connection with a header of the PROXY protocol
    #[arg(long, env = "CELLMESH_PROXY_PROTOCOL")]
    proxy_protocol: bool,
    /// A database in MaxMind's format, which gives each address its country
    #[arg(long, env = "CELLMESH_REGIONS", value_name = "FILE")]
    regions: Option<PathBuf>,
}

fn network(text: &str) -> Result<IpNet, &'static str> {
    let text = text.trim();
    text.parse()
        .or_else(|_| text.parse::<IpAddr>().map(IpNet::from))
        .or(Err("expected a network such as 10.0.0.0/8"))
}

fn both<A, B>(first: Option<A>, second: Option<B>, flags: &str) -> Result<Option<(A, B)>> {
    ensure!(
        first.is_some() == second.is_some(),
        "{flags} need each other"
    );
    Ok(first.zip(second))
}

/// Builds a JWT provider, or returns `None` if none of its settings is given. `needs` is the error
/// for an incomplete or ambiguous set, and names the flags or variables to give.
fn provider(
    issuers: &[String],
    audiences: &[String],
    keys: [Option<KeySource>; 3],
    needs: &str,
) -> Result<Option<Provider>> {
    let list = |texts: &[String]| {
        Vec::from_iter(
            texts
                .iter()
                .map(|text| text.trim().to_owned())
                .filter(|it| !it.is_empty()),
        )
    };
    let issuers = list(issuers);
    let audiences = list(audiences);
    let mut keys = keys.into_iter().flatten();
    match (
        issuers.is_empty(),
        audiences.is_empty(),
        keys.next(),
        keys.next(),
    ) {
        (true, true, None, _) => Ok(None),
        (false, false, Some(key), None) => Provider::new(issuers, audiences, key).map(Some),
        _ => bail!("{needs}"),
    }
}

fn named_provider(name: &str) -> Result<Provider> {
    let fits_a_variable = name
        .chars()
        .all(|it| it.is_ascii_alphanumeric() || it == '_');
    ensure!(
        fits_a_variable,
        "its name may have only letters, digits and _"
    );
    let prefix = format!("CELLMESH_JWT_{}", name.to_uppercase());
    let setting = |what: &str| {
        env::var(format!("{prefix}_{what}"))
            .ok()
            .filter(|value| !value.is_empty())
    };
    let list = |what| {
        Vec::from_iter(
            setting(what)
                .unwrap_or_default()
                .split(',')
                .map(str::to_owned),
        )
    };
    let key_set = setting("JWKS")
        .map(|url| url.parse())
        .transpose()
        .with_context(|| format!("{prefix}_JWKS is not a URL"))?;
    let keys = [
        setting("SECRET").map(|secret| KeySource::Secret(secret.into())),
        setting("KEY").map(|file| KeySource::File(file.into())),
        key_set.map(KeySource::Set),
    ];
    let needs = format!(
        "it needs {prefix}_ISSUER, {prefix}_AUDIENCE, and one of {prefix}_SECRET, _KEY and _JWKS"
    );
    provider(&list("ISSUER"), &list("AUDIENCE"), keys, &needs)?.context(needs)
}

/// A provider that was silently ignored could leave guests switched on.
fn refuse_unlisted_providers(listed: &[String]) -> Result<()> {
    for (variable, _) in env::vars_os() {
        let variable = variable.to_string_lossy();
        if let Some(name) = variable
            .strip_prefix("CELLMESH_JWT_")
            .and_then(|rest| rest.strip_suffix("_ISSUER"))
        {
            let is_listed = listed.iter().any(|it| it.trim().eq_ignore_ascii_case(name));
            ensure!(
                is_listed,
                "{variable} is set, but --jwt-providers does not list `{}`",
                name.to_lowercase()
            );
        }
    }
    Ok(())
}

impl Access {
    pub(crate) fn policy(self) -> Result<Policy> {
        let keys = [
            self.jwt_secret.map(KeySource::Secret),
            self.jwt_key.map(KeySource::File),
            self.jwt_jwks.map(KeySource::Set),
        ];
        let needs = "JWTs need --jwt-issuer, --jwt-audience, and one of --jwt-secret, --jwt-key and --jwt-jwks";
        let mut providers =
            Vec::from_iter(provider(&self.jwt_issuer, &self.jwt_audience, keys, needs)?);
        for name in self
            .jwt_providers
            .iter()
            .map(|name| name.trim())
            .filter(|name| !name.is_empty())
        {
            let new = named_provider(name)
                .with_context(|| format!("the JWT provider `{name}` cannot be used"))?;
            if let Some(shared) = providers
                .iter()
                .flat_map(Provider::issuers)
                .find(|it| new.issuers().contains(it))
            {
                bail!(
                    "two JWT providers have the issuer {shared}; give one of them all of its audiences"
                );
            }
            providers.push(new);
        }
        refuse_unlisted_providers(&self.jwt_providers)?;
        let guests = self.guests.unwrap_or(providers.is_empty());
        ensure!(
            guests || !providers.is_empty(),
            "without guests and without --jwt-issuer, nobody could log in"
        );
        ensure!(
            !self.proxy_protocol || !self.trusted_proxies.is_empty(),
            "--proxy-protocol needs --trusted-proxies"
        );
        let tls = both(self.tls_cert, self.tls_key, "--tls-cert and --tls-key")?;
        Ok(Policy {
            tls: tls
                .map(|(certificate, key)| Certificate::read(certificate, key, &[]))
                .transpose()?,
            logins: Logins { guests, providers },
            limits: Limits {
                connections_per_address: self.connections_per_address,
                calls_per_second: self.calls_per_second,
            },
            proxies: Proxies {
                trusted: self.trusted_proxies,
                send_header: self.proxy_protocol,
            },
            regions: self
                .regions
                .as_deref()
                .map(Regions::read)
                .transpose()?
                .unwrap_or_default(),
        })
    }
}

#[derive(Args)]
#[command(next_help_heading = "Operators")]
pub(crate) struct AdminArgs {
    /// The token that `cellmesh ctl` and the console must present. Without it they are refused;
    /// `cellmesh dev` makes one
    #[arg(
        long,
        env = "CELLMESH_ADMIN_TOKEN",
        value_name = "TOKEN",
        hide_env_values = true
    )]
    pub(crate) admin_token: Option<Secret>,
    /// Where people reach Jaeger, for the console's links
    #[arg(long, env = "CELLMESH_TRACES_URL", value_name = "URL")]
    traces_url: Option<Url>,
    /// Serve the admin port only over TLS, with this chain of certificates in PEM. A renewed file
    /// is picked up
    #[arg(long, env = "CELLMESH_ADMIN_TLS_CERT", value_name = "FILE")]
    admin_tls_cert: Option<PathBuf>,
    /// The private key for --admin-tls-cert
    #[arg(long, env = "CELLMESH_ADMIN_TLS_KEY", value_name = "FILE")]
    admin_tls_key: Option<PathBuf>,
}

impl AdminArgs {
    pub(crate) fn tls(&self) -> Result<Option<Certificate>> {
        let files = both(
            self.admin_tls_cert.clone(),
            self.admin_tls_key.clone(),
            "--admin-tls-cert and --admin-tls-key",
        )?;
        files
            .map(|(certificate, key)| {
                Certificate::read(certificate, key, cellmesh_admin::PROTOCOLS)
            })
            .transpose()
    }

    pub(crate) fn traces_url(&self) -> Result<Option<String>> {
        let is_web = self
            .traces_url
            .as_ref()
            .is_none_or(|url| matches!(url.scheme(), "http" | "https"));
        is_web
            .then_some(())
            .context("--traces-url takes an http:// or https:// URL")?;
        Ok(self
            .traces_url
            .as_ref()
            .map(|url| url.as_str().trim_end_matches('/').to_owned()))
    }
}

#[derive(Args)]
pub(crate) struct EtcdAccess {
    /// The user name, for an etcd that requires authentication
    #[arg(long, env = "CELLMESH_ETCD_USER", value_name = "NAME")]
    etcd_user: Option<String>,
    /// The password of --etcd-user
    #[arg(
        long,
        env = "CELLMESH_ETCD_PASSWORD",
        value_name = "SECRET",
        hide_env_values = true
    )]
    etcd_password: Option<Secret>,
    /// For an etcd dedicated to this world: if authentication is off, give the user `root` the
    /// password in --etcd-password and turn authentication on
    #[arg(long, env = "CELLMESH_ETCD_ENABLE_AUTH")]
    pub(crate) etcd_enable_auth: bool,
    /// The CA that signed etcd's certificate, in PEM [default: whatever the system trusts]
    #[arg(long, env = "CELLMESH_ETCD_CA", value_name = "FILE")]
    etcd_ca: Option<PathBuf>,
    /// A client certificate to present to etcd
    #[arg(long, env = "CELLMESH_ETCD_CERT", value_name = "FILE")]
    etcd_cert: Option<PathBuf>,
    /// The private key for --etcd-cert
    #[arg(long, env = "CELLMESH_ETCD_KEY", value_name = "FILE")]
    etcd_key: Option<PathBuf>,
}

impl EtcdAccess {
    pub(crate) fn user(&self) -> Result<Option<(String, Secret)>> {
        both(
            self.etcd_user.clone(),
            self.etcd_password.clone(),
            "--etcd-user and --etcd-password",
        )
    }

    pub(crate) fn tls(self) -> Result<tls::Files> {
        Ok(tls::Files {
            authority: self.etcd_ca,
            identity: both(self.etcd_cert, self.etcd_key, "--etcd-cert and --etcd-key")?,
        })
    }
}

#[derive(Args)]
pub(crate) struct RedisAccess {
    /// The Redis for checkpoints: redis://[USER@]HOST:PORT or rediss://. Without Redis, a crash can
    /// lose 30 s instead of 1 s
    #[arg(
        long,
        env = "CELLMESH_REDIS_URL",
        value_name = "URL",
        hide_env_values = true
    )]
    redis_url: Option<Secret>,
    /// Redis's password, if that is not in the URL
    #[arg(
        long,
        env = "CELLMESH_REDIS_PASSWORD",
        value_name = "SECRET",
        hide_env_values = true
    )]
    redis_password: Option<Secret>,
    /// The sentinels' password, for redis+sentinel://HOST:PORT,HOST:PORT/NAME
    #[arg(
        long,
        env = "CELLMESH_REDIS_SENTINEL_PASSWORD",
        value_name = "SECRET",
        hide_env_values = true
    )]
    redis_sentinel_password: Option<Secret>,
    /// The CA that signed Redis's certificate, in PEM [default: whatever the system trusts]
    #[arg(long, env = "CELLMESH_REDIS_CA", value_name = "FILE")]
    redis_ca: Option<PathBuf>,
    /// A client certificate to present to Redis
    #[arg(long, env = "CELLMESH_REDIS_CERT", value_name = "FILE")]
    redis_cert: Option<PathBuf>,
    /// The private key for --redis-cert
    #[arg(long, env = "CELLMESH_REDIS_KEY", value_name = "FILE")]
    redis_key: Option<PathBuf>,
}

impl RedisAccess {
    pub(crate) fn config(self) -> Result<Option<RedisConfig>> {
        let identity = both(
            self.redis_cert,
            self.redis_key,
            "--redis-cert and --redis-key",
        )?;
        let url = self.redis_url.filter(|url| !url.expose().is_empty());
        let tls = tls::Files {
            authority: self.redis_ca,
            identity,
        };
        Ok(url.map(|url| RedisConfig {
            url,
            password: self.redis_password,
            sentinel_password: self.redis_sentinel_password,
            tls,
        }))
    }
}
