//! TLS certificates in files: for connecting to a store, and for serving a port.

use std::{
    fs,
    path::{Path, PathBuf},
    sync::{Arc, Mutex},
    time::Duration,
};

use anyhow::{Context, Result, ensure};
use rustls::{
    ServerConfig,
    crypto::{CryptoProvider, ring},
    pki_types::{CertificateDer, PrivateKeyDer, pem::PemObject},
};
use tokio_rustls::TlsAcceptor;

use crate::lock;

const RENEWAL_PERIOD: Duration = Duration::from_secs(2);

/// Installs the crypto provider for every library in the process that speaks TLS. Call this before
/// any of those libraries starts.
pub fn install() {
    let _ = provider().install_default();
}

/// The crypto provider that `install` installs.
#[allow(
    deprecated,
    reason = "ring has no post-quantum key exchange, but builds wherever a C compiler does"
)]
pub fn provider() -> CryptoProvider {
    ring::default_provider()
}

/// The PEM files that a TLS client needs.
#[derive(Clone, Debug, Default)]
pub struct Files {
    /// The certificate authority of the server's certificate, if the system does not trust it.
    pub authority: Option<PathBuf>,
    /// The client's own certificate and key, for a server that asks for one.
    pub identity: Option<(PathBuf, PathBuf)>,
}

impl Files {
    /// Reads the authority's certificate.
    pub fn read_authority(&self) -> Result<Option<Vec<u8>>> {
        self.authority.as_deref().map(read_certificates).transpose()
    }

    /// Reads the client's certificate and key.
    pub fn read_identity(&self) -> Result<Option<(Vec<u8>, Vec<u8>)>> {
        self.identity
            .as_ref()
            .map(|(certificate, key)| Ok((read_certificates(certificate)?, read(key)?)))
            .transpose()
    }
}

/// Reads a file. An error names the file.
pub fn read(file: &Path) -> Result<Vec<u8>> {
    fs::read(file).with_context(|| format!("cannot read {}", file.display()))
}

/// Reads a PEM file that holds at least one certificate.
pub fn read_certificates(file: &Path) -> Result<Vec<u8>> {
    let pem = read(file)?;
    ensure!(
        CertificateDer::from_pem_slice(&pem).is_ok(),
        "{} holds no certificate in PEM",
        file.display()
    );
    Ok(pem)
}

/// A port's certificate chain and key, from PEM files that may be renewed while the port runs.
pub struct Certificate {
    chain: PathBuf,
    key: PathBuf,
    protocols: &'static [&'static str],
    acceptor: Mutex<TlsAcceptor>,
}

impl Certificate {
    /// Reads the files. `protocols` are offered by ALPN.
    pub fn read(chain: PathBuf, key: PathBuf, protocols: &'static [&'static str]) -> Result<Self> {
        let acceptor = Mutex::new(acceptor(&chain, &key, protocols)?);
        Ok(Self {
            chain,
            key,
            protocols,
            acceptor,
        })
    }

    /// An acceptor for the server's side of a handshake, with the last valid certificate.
    pub fn acceptor(&self) -> TlsAcceptor {
        lock(&self.acceptor).clone()
    }

    /// Reads the files again whenever they change.
    pub async fn keep_current(&self) {
        let mut known = None;
        loop {
            let contents = [
                tokio::fs::read(&self.chain).await.ok(),
                tokio::fs::read(&self.key).await.ok(),
            ];
            let before = known.replace(contents);
            if before != known {
                match acceptor(&self.chain, &self.key, self.protocols) {
                    Ok(renewed) => {
                        *lock(&self.acceptor) = renewed;
                        if before.is_some() {
                            tracing::info!("the certificate has been renewed");
                        }
                    }
                    Err(error) => tracing::warn!("keeping the old certificate: {error:#}"),
                }
            }
            tokio::time::sleep(RENEWAL_PERIOD).await;
        }
    }
}

fn acceptor(certificate: &Path, key: &Path, protocols: &[&str]) -> Result<TlsAcceptor> {
    let chain =
        CertificateDer::pem_slice_iter(&read_certificates(certificate)?).collect::<Result<_, _>>();
    let chain = chain.with_context(|| format!("{} is damaged", certificate.display()))?;

    // Discard the library's error, which may quote the key.
    let secret = PrivateKeyDer::from_pem_slice(&read(key)?).ok();
    let secret =
        secret.with_context(|| format!("{} holds no private key in PEM", key.display()))?;

    let config = ServerConfig::builder_with_provider(provider().into())
        .with_safe_default_protocol_versions()?;
    let config = config.with_no_client_auth().with_single_cert(chain, secret);
    let mut config = config
        .with_context(|| format!("{} does not fit {}", key.display(), certificate.display()))?;
    config.alpn_protocols = protocols
        .iter()
        .map(|name| name.as_bytes().to_vec())
        .collect();
    Ok(Arc::new(config).into())
}
