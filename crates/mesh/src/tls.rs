//! What a client of a store needs for TLS.

use std::{
    fs,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, ensure};
use rustls::{
    crypto::{CryptoProvider, ring},
    pki_types::{CertificateDer, pem::PemObject},
};

/// Chooses the cryptography for every library in the process that speaks TLS. It must come before any of them starts.
pub fn install() {
    let _ = provider().install_default();
}

/// That cryptography.
#[allow(deprecated, reason = "ring has no post-quantum key exchange, but builds wherever a C compiler does")]
pub fn provider() -> CryptoProvider {
    ring::default_provider()
}

/// PEM files.
#[derive(Clone, Debug, Default)]
pub struct Files {
    /// What has signed the server's certificate, if the system does not trust that.
    pub authority: Option<PathBuf>,
    /// The client's own certificate and key, for a server that asks for one.
    pub identity: Option<(PathBuf, PathBuf)>,
}

impl Files {
    /// The contents of the first.
    pub fn read_authority(&self) -> Result<Option<Vec<u8>>> {
        self.authority.as_deref().map(read_certificates).transpose()
    }

    /// The contents of the other two.
    pub fn read_identity(&self) -> Result<Option<(Vec<u8>, Vec<u8>)>> {
        self.identity.as_ref().map(|(certificate, key)| Ok((read_certificates(certificate)?, read(key)?))).transpose()
    }
}

/// Reads a file, or says which and why not.
pub fn read(file: &Path) -> Result<Vec<u8>> {
    fs::read(file).with_context(|| format!("cannot read {}", file.display()))
}

/// Reads a PEM file that holds at least one certificate.
pub fn read_certificates(file: &Path) -> Result<Vec<u8>> {
    let pem = read(file)?;
    ensure!(CertificateDer::from_pem_slice(&pem).is_ok(), "{} holds no certificate in PEM", file.display());
    Ok(pem)
}
