//! Who a client is.

use bytes::Bytes;
use cellmesh_mesh::random_id;
use cellmesh_proto::{
    CAN_RESUME, PROTOCOL_VERSION,
    client::{Close, Hello, Welcome},
    shard::Id,
};
use sha2::{Digest, Sha256};

const NAME_BYTES_MAX: usize = 64;
const TOKEN_DIGITS: usize = 32;

/// Checks a hello, and gives the player's entity and what to say if the game accepts it.
///
/// A guest's entity id is a hash of its token. So no token is stored, and an id, which others see, gives none away.
pub(crate) fn identify(hello: &Hello) -> Result<(Id, Welcome), Close> {
    if hello.version != PROTOCOL_VERSION {
        let reason = format!("the client speaks version {}, and this gate {PROTOCOL_VERSION}", hello.version);
        return Err(Close::new("unsupported_version", reason));
    }
    if hello.name.len() > NAME_BYTES_MAX {
        return Err(Close::new("bad_login", format!("a name has at most {NAME_BYTES_MAX} bytes")));
    }
    let guest_token = match hello.guest_token.as_str() {
        "" => format!("{:016x}{:016x}", random_id(), random_id()),
        token if token.len() == TOKEN_DIGITS && token.bytes().all(|byte| byte.is_ascii_hexdigit()) => {
            token.to_lowercase()
        }
        _ => return Err(Close::new("bad_login", format!("a guest token is {TOKEN_DIGITS} hex digits"))),
    };
    let hash = Sha256::digest(format!("guest:{guest_token}"));
    let id = Id::hashed(std::array::from_fn(|index| hash[index]));
    let entity = Bytes::copy_from_slice(&id.to_bytes());
    let capabilities = hello.capabilities & CAN_RESUME;
    Ok((id, Welcome { version: PROTOCOL_VERSION, capabilities, guest_token, entity, resume_token: Bytes::new() }))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_token_stands_for_the_same_stored_player_in_every_release() {
        let hello =
            Hello { version: 1, guest_token: "000102030405060708090A0B0C0D0E0F".to_owned(), ..Hello::default() };
        assert_eq!(identify(&hello).unwrap().0.to_string(), "8a4ea01e62d57830b2b65537ff903ace");
    }
}
