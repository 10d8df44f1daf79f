//! The gate's certificate, which may be renewed under it.

use std::{
    path::PathBuf,
    sync::{Arc, Mutex},
    time::Duration,
};

use anyhow::{Context, Result};
use cellmesh_mesh::{lock, tls};
use rustls::{
    ServerConfig,
    pki_types::{CertificateDer, PrivateKeyDer, pem::PemObject},
};
use tokio_rustls::TlsAcceptor;

const RENEWAL_PERIOD: Duration = Duration::from_secs(2);

/// A chain of certificates and its key, each in a PEM file.
pub struct Tls {
    files: [PathBuf; 2],
    acceptor: Mutex<TlsAcceptor>,
}

impl Tls {
    /// Reads the files.
    pub fn read(certificate: PathBuf, key: PathBuf) -> Result<Self> {
        let files = [certificate, key];
        Ok(Self { acceptor: Mutex::new(acceptor(&files)?), files })
    }

    pub(crate) fn acceptor(&self) -> TlsAcceptor {
        lock(&self.acceptor).clone()
    }

    pub(crate) async fn keep_current(&self) {
        let contents =
            async || [tokio::fs::read(&self.files[0]).await.ok(), tokio::fs::read(&self.files[1]).await.ok()];
        let mut known = None;
        loop {
            let before = known.replace(contents().await);
            match (before != known).then(|| acceptor(&self.files)) {
                Some(Ok(renewed)) => {
                    *lock(&self.acceptor) = renewed;
                    before.inspect(|_| tracing::info!("the certificate has been renewed"));
                }
                Some(Err(error)) => tracing::warn!("keeping the old certificate: {error:#}"),
                None => {}
            }
            tokio::time::sleep(RENEWAL_PERIOD).await;
        }
    }
}

fn acceptor([certificate, key]: &[PathBuf; 2]) -> Result<TlsAcceptor> {
    let chain = CertificateDer::pem_slice_iter(&tls::read_certificates(certificate)?).collect::<Result<_, _>>();
    let chain = chain.with_context(|| format!("{} is damaged", certificate.display()))?;
    // The library's own error may quote the key.
    let secret = PrivateKeyDer::from_pem_slice(&tls::read(key)?).ok();
    let secret = secret.with_context(|| format!("{} holds no private key in PEM", key.display()))?;
    let config = ServerConfig::builder_with_provider(tls::provider().into()).with_safe_default_protocol_versions()?;
    let config = config.with_no_client_auth().with_single_cert(chain, secret);
    let config = config.with_context(|| format!("{} does not fit {}", key.display(), certificate.display()))?;
    Ok(Arc::new(config).into())
}
