//! Identifying a client: guest tokens, JWTs and resume tokens.

use bytes::Bytes;
use cellmesh_mesh::{SIGNATURE_BYTES, Signer, random_bytes};
use cellmesh_proto::{
    Micros, PROTOCOL_VERSION,
    client::{Close, Hello},
    persistence::AdmitRequest,
    shard::{Id, ResumeToken},
};
use prost::Message;
use sha2::{Digest, Sha256};

use crate::{Provider, jwt};

const NAME_BYTES_MAX: usize = 64;
const TOKEN_DIGITS: usize = 32;
const RESUME: &str = "resume";

/// Who may log in.
pub struct Logins {
    /// Whether players may log in without an identity.
    pub guests: bool,
    /// The identity providers whose JWTs are accepted.
    pub providers: Vec<Provider>,
}

impl Default for Logins {
    fn default() -> Self {
        Self {
            guests: true,
            providers: Vec::new(),
        }
    }
}

fn bad_login(reason: impl Into<String>) -> Close {
    Close::new("bad_login", reason)
}

pub(crate) fn check(hello: &Hello) -> Result<(), Close> {
    if hello.version != PROTOCOL_VERSION {
        let reason = format!(
            "the client speaks version {}, and this gate {PROTOCOL_VERSION}",
            hello.version
        );
        Err(Close::new("unsupported_version", reason))
    } else if hello.name.len() > NAME_BYTES_MAX {
        Err(bad_login(format!(
            "a name has at most {NAME_BYTES_MAX} bytes"
        )))
    } else {
        Ok(())
    }
}

impl Logins {
    /// Checks the tokens of a login. Returns the admission request for storage, and the guest token
    /// to give the client.
    pub(crate) async fn identify(
        &self,
        hello: &Hello,
        now: Micros,
    ) -> Result<(AdmitRequest, String), Close> {
        let token = match hello.guest_token.as_str() {
            "" => hex::encode(random_bytes::<{ TOKEN_DIGITS / 2 }>()),
            token
                if token.len() == TOKEN_DIGITS
                    && token.bytes().all(|byte| byte.is_ascii_hexdigit()) =>
            {
                token.to_lowercase()
            }
            _ => {
                return Err(bad_login(format!(
                    "a guest token is {TOKEN_DIGITS} hex digits"
                )));
            }
        };

        let request = AdmitRequest {
            account: Some(guest(&token)),
            is_guest: true,
            ..AdmitRequest::default()
        };
        match hello.id_token.as_str() {
            "" if self.guests => Ok((request, token)),
            "" => Err(bad_login("this game has no guests; log in with a JWT")),
            _ if self.providers.is_empty() => {
                Err(bad_login("this game takes no JWT; log in as a guest"))
            }
            id_token => {
                let jwt::Identity { issuer, subject } =
                    jwt::verify(&self.providers, id_token, now).await?;
                let is_guest = !hello.guest_token.is_empty();
                Ok((
                    AdmitRequest {
                        issuer,
                        subject,
                        is_guest,
                        ..request
                    },
                    String::new(),
                ))
            }
        }
    }
}

/// A guest's entity id is a hash of its token. So no token needs storing, and the id, which other
/// players see, does not reveal the token.
fn guest(token: &str) -> Id {
    let hash = Sha256::digest(format!("guest:{token}"));
    Id::hashed(std::array::from_fn(|index| hash[index]))
}

pub(crate) fn resume_token(signer: &Signer, pass: &ResumeToken) -> Bytes {
    let pass = pass.encode_to_vec();
    [signer.sign(RESUME, &pass), pass].concat().into()
}

pub(crate) fn read_resume_token(signer: &Signer, token: &[u8]) -> Result<ResumeToken, Close> {
    let signed = token
        .split_at_checked(SIGNATURE_BYTES)
        .filter(|(signature, pass)| signer.accepts(RESUME, pass, signature));
    signed
        .and_then(|(_, pass)| ResumeToken::decode(pass).ok())
        .ok_or_else(|| bad_login("that is no resume token of this world"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn a_token_stands_for_the_same_stored_player_in_every_release() {
        let hello = Hello {
            guest_token: "000102030405060708090A0B0C0D0E0F".to_owned(),
            ..Hello::default()
        };
        let account = Logins::default()
            .identify(&hello, 0)
            .await
            .unwrap()
            .0
            .account
            .unwrap();
        assert_eq!(account.to_string(), "8a4ea01e62d57830b2b65537ff903ace");
    }

    #[test]
    fn no_bit_of_a_resume_token_can_be_changed() {
        let signer = Signer::new("a key", [&[7; 32][..]]).unwrap();
        let pass = ResumeToken {
            account: Some(guest("a")),
            attempt: 3,
            ..ResumeToken::default()
        };
        let token = resume_token(&signer, &pass);
        assert_eq!(read_resume_token(&signer, &token), Ok(pass));
        for bit in 0..token.len() * 8 {
            let mut forged = token.to_vec();
            forged[bit / 8] ^= 1 << (bit % 8);
            assert!(
                read_resume_token(&signer, &forged).is_err()
                    && read_resume_token(&signer, &token[..bit / 8]).is_err()
            );
        }
    }
}
