//! Secrets, and signing with them.

use std::{fmt, sync::Arc};

use anyhow::{Result, ensure};
use hmac::{Hmac, KeyInit, Mac};
use sha2::Sha256;

/// The length of a signature.
pub const SIGNATURE_BYTES: usize = 32;
const SECRET_BYTES_MIN: usize = 16;

/// Text that must never reach a log.
#[derive(Clone, PartialEq, Eq)]
pub struct Secret(String);

impl Secret {
    /// The text itself.
    pub fn expose(&self) -> &str {
        &self.0
    }
}

/// Strips trailing line breaks, which a file that holds a secret often has.
impl From<String> for Secret {
    fn from(text: String) -> Self {
        Self(text.trim_end_matches(['\r', '\n']).to_owned())
    }
}

impl fmt::Debug for Secret {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Secret")
    }
}

/// Signs with its first key and accepts any, so that a key can be changed one pod at a time. The
/// default has no key, and accepts everything.
#[derive(Clone, Default)]
pub struct Signer(Arc<[Hmac<Sha256>]>);

impl Signer {
    /// Fails if a key is too short. `what` names the keys in the error.
    pub fn new<'a>(what: &str, keys: impl IntoIterator<Item = &'a [u8]>) -> Result<Self> {
        let prepare = |key: &[u8]| {
            ensure!(
                key.len() >= SECRET_BYTES_MIN,
                "{what} needs at least {SECRET_BYTES_MIN} characters"
            );
            Ok(Hmac::new_from_slice(key)?)
        };
        keys.into_iter()
            .map(prepare)
            .collect::<Result<_>>()
            .map(Self)
    }

    /// Whether the signer has a key.
    pub fn is_keyed(&self) -> bool {
        !self.0.is_empty()
    }

    /// Signs a message. The signature is valid only for this `purpose`, and is empty if the signer
    /// has no key.
    pub fn sign(&self, purpose: &str, message: &[u8]) -> Vec<u8> {
        self.macs(purpose, message)
            .next()
            .map(|mac| mac.finalize().into_bytes().to_vec())
            .unwrap_or_default()
    }

    /// Verifies a signature against every key. The comparison takes constant time.
    pub fn accepts(&self, purpose: &str, message: &[u8], signature: &[u8]) -> bool {
        !self.is_keyed()
            || self
                .macs(purpose, message)
                .any(|mac| mac.verify_slice(signature).is_ok())
    }

    /// Derives a subkey for this `purpose` from each of the signer's keys.
    pub(crate) fn derive(&self, purpose: &str) -> impl Iterator<Item = [u8; SIGNATURE_BYTES]> {
        self.macs(purpose, &[])
            .map(|mac| mac.finalize().into_bytes().into())
    }

    fn macs(&self, purpose: &str, message: &[u8]) -> impl Iterator<Item = Hmac<Sha256>> {
        self.0.iter().map(move |key| {
            key.clone()
                .chain_update(purpose)
                .chain_update([0])
                .chain_update(message)
        })
    }
}

impl fmt::Debug for Signer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Signer")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_signature_holds_for_one_purpose_one_message_and_through_a_change_of_keys() {
        let [old, new] = [&[1; 16][..], &[2; 16]];
        let signer = |keys: &[&[u8]]| Signer::new("a key", keys.iter().copied()).unwrap();
        let signature = signer(&[old, new]).sign("a", b"b");
        assert!(signer(&[new, old]).accepts("a", b"b", &signature));
        assert!(!signer(&[new]).accepts("a", b"b", &signature));
        for (purpose, message, signature) in [
            ("", &b"ab"[..], &signature[..]),
            ("a", b"c", &signature),
            ("a", b"b", &[]),
        ] {
            assert!(!signer(&[old]).accepts(purpose, message, signature));
        }
    }
}
