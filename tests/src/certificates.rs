//! Certificates for loopback.

use std::{fs, path::Path};

use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair};

/// Writes a new CA certificate, and a certificate for this machine with its key.
pub fn certify(folder: &Path, name: &str) -> [String; 3] {
    let mut authority = CertificateParams::default();
    authority.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
    authority
        .distinguished_name
        .push(DnType::CommonName, "The tests' authority");
    let authority = CertifiedIssuer::self_signed(authority, KeyPair::generate().unwrap()).unwrap();
    let key = KeyPair::generate().unwrap();
    let own = CertificateParams::new(["127.0.0.1".to_owned()])
        .unwrap()
        .signed_by(&key, &authority)
        .unwrap();
    [
        ("ca", authority.pem()),
        ("crt", own.pem()),
        ("key", key.serialize_pem()),
    ]
    .map(|(ending, pem)| {
        let path = folder.join(format!("{name}.{ending}"));
        fs::write(&path, pem).unwrap();
        path.display().to_string()
    })
}
