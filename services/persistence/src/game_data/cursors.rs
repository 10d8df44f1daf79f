//! Encrypts the cursors of an index on private fields. A cursor is the last entry's index key, and
//! games hand cursors to clients.

use bytes::Bytes;
use cellmesh_mesh::random_bytes;
use cellmesh_proto::digest;
use ring::aead::{Aad, CHACHA20_POLY1305, LessSafeKey, NONCE_LEN, Nonce, UnboundKey};

/// An index key is padded to a multiple of this, so that its length does not reveal the size of a
/// number or a text.
const PADDING: usize = 256;
/// Separates an index key from its padding of zeros.
const END_OF_KEY: u8 = 0x80;

pub(crate) struct CursorCipher(LessSafeKey);

impl CursorCipher {
    pub(crate) fn new(world_key: &[u8], index: i64) -> Self {
        let key = digest::<32>(&[b"cursor", world_key, &index.to_be_bytes()]);
        Self(LessSafeKey::new(
            UnboundKey::new(&CHACHA20_POLY1305, &key).expect("the key has 32 bytes"),
        ))
    }

    pub(crate) fn encrypt(&self, last: &[u8]) -> Bytes {
        let nonce = random_bytes::<NONCE_LEN>();
        let mut sealed = [last, &[END_OF_KEY]].concat();
        sealed.resize(sealed.len().next_multiple_of(PADDING), 0);
        let sealing = self.0.seal_in_place_append_tag(
            Nonce::assume_unique_for_key(nonce),
            Aad::empty(),
            &mut sealed,
        );
        sealing.expect("a cursor is short");
        [&nonce[..], &sealed].concat().into()
    }

    /// Returns `None` if the cursor was not made for this index.
    pub(crate) fn decrypt(&self, cursor: &[u8]) -> Option<Bytes> {
        let (nonce, sealed) = cursor.split_first_chunk::<NONCE_LEN>()?;
        let mut sealed = sealed.to_vec();
        let padded = self
            .0
            .open_in_place(
                Nonce::assume_unique_for_key(*nonce),
                Aad::empty(),
                &mut sealed,
            )
            .ok()?;
        let end = padded.iter().rposition(|byte| *byte == END_OF_KEY)?;
        Some(Bytes::copy_from_slice(&padded[..end]))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_cursor_shows_nothing_of_its_key_and_fits_only_its_index() {
        let cipher = CursorCipher::new(b"world", 1);
        let cursor = cipher.encrypt(b"hidden rating\x80\0");
        assert!(!cursor.windows(6).any(|bytes| bytes == b"hidden"));
        assert_eq!(cursor.len(), cipher.encrypt(b"x").len());
        assert_eq!(cipher.decrypt(&cursor).unwrap(), b"hidden rating\x80\0"[..]);
        assert_eq!(CursorCipher::new(b"world", 2).decrypt(&cursor), None);
        assert_eq!(cipher.decrypt(b"short"), None);
    }
}
