//! Tokens from the studio's identity providers.

use std::{path::PathBuf, sync::Arc, time::Duration};

use anyhow::{Context, Result, anyhow, ensure};
use cellmesh_mesh::{Secret, http, tls};
use cellmesh_proto::{Micros, SECOND, client::Close};
use jsonwebtoken::{AlgorithmFamily, DecodingKey, Validation, errors::ErrorKind, jwk::Jwk};
use reqwest::Url;
use serde::Deserialize;
use serde_json::Value;
use tokio::{
    sync::{Notify, watch},
    time,
};

const SECRET_BYTES_MIN: usize = 32;
const SUBJECT_BYTES_MAX: usize = 255;
const LEEWAY_SECONDS: f64 = 30.0;
const KEY_SET_BYTES_MAX: usize = 1 << 20;
const FETCH_DEADLINE: Duration = Duration::from_secs(5);
/// How often the keys are refreshed. A token with an unknown key triggers an earlier fetch, but
/// fetches stay at least `FETCH_GAP` apart.
const FETCH_PERIOD: Duration = Duration::from_secs(300);
const FETCH_GAP: Duration = Duration::from_secs(2);

/// What a token is checked against.
#[derive(Debug)]
pub enum KeySource {
    /// For HS256, HS384 and HS512.
    Secret(Secret),
    /// An RSA, EC or Ed25519 public key in PEM.
    File(PathBuf),
    /// The provider's JWKS.
    Set(Url),
}

/// An identity provider.
pub struct Provider {
    issuers: Vec<String>,
    audiences: Vec<String>,
    key_set: Option<Url>,
    keys: watch::Sender<Keys>,
    wanted: Notify,
}

#[derive(Default)]
struct Keys {
    /// Each key, with its key id if it has one.
    known: Vec<(Option<String>, Arc<DecodingKey>)>,
    /// The last fetch failed, so the provider may have keys that are not in `known`.
    is_stale: bool,
}

#[derive(Deserialize)]
struct Claims {
    sub: String,
    /// Seconds since the Unix epoch.
    exp: Option<f64>,
    nbf: Option<f64>,
}

/// Whom a token stands for.
pub(crate) struct Identity {
    pub(crate) issuer: String,
    pub(crate) subject: String,
}

/// Checks a token against the keys of its issuer's provider alone, so that no provider can speak
/// for another.
pub(crate) async fn verify(
    providers: &[Provider],
    token: &str,
    now: Micros,
) -> Result<Identity, Close> {
    let claims = jsonwebtoken::dangerous::insecure_decode::<Value>(token)
        .map_err(|error| refusal(error.kind()))?
        .claims;
    let named = match &claims["iss"] {
        Value::Array(issuers) => &issuers[..],
        Value::Null => return Err(refusal(&ErrorKind::MissingRequiredClaim("iss".to_owned()))),
        issuer => std::slice::from_ref(issuer),
    };

    for provider in providers {
        if let Some(issuer) = provider
            .issuers
            .iter()
            .find(|issuer| named.iter().any(|named| named == *issuer))
        {
            let subject = provider.verify(token, now).await?;
            return Ok(Identity {
                issuer: provider.first_spelling(issuer).to_owned(),
                subject,
            });
        }
    }
    Err(refusal(&ErrorKind::InvalidIssuer))
}

impl Provider {
    /// Tokens must name one of these issuers, and one of these audiences.
    pub fn new(issuers: Vec<String>, audiences: Vec<String>, source: KeySource) -> Result<Self> {
        let (key, key_set) = match source {
            KeySource::Secret(secret) => {
                let secret = secret.expose().as_bytes();
                ensure!(
                    secret.len() >= SECRET_BYTES_MIN,
                    "a JWT secret needs at least {SECRET_BYTES_MIN} characters"
                );
                (Some(DecodingKey::from_secret(secret)?), None)
            }
            KeySource::File(file) => {
                let pem = tls::read(&file)?;
                let readers = [
                    DecodingKey::from_rsa_pem,
                    DecodingKey::from_ec_pem,
                    DecodingKey::from_ed_pem,
                ];
                let is_public = !String::from_utf8_lossy(&pem).contains("PRIVATE KEY");
                let key = if is_public {
                    readers.into_iter().find_map(|read| read(&pem).ok())
                } else {
                    None
                };
                (
                    Some(key.with_context(|| {
                        format!("{} holds no public key in PEM", file.display())
                    })?),
                    None,
                )
            }
            KeySource::Set(url) => {
                ensure!(
                    matches!(url.scheme(), "http" | "https"),
                    "a JWKS needs an https:// or http:// URL"
                );
                (None, Some(url))
            }
        };

        let keys = Keys {
            known: Vec::from_iter(key.map(|key| (None, Arc::new(key)))),
            is_stale: false,
        };
        Ok(Self {
            issuers,
            audiences,
            key_set,
            keys: watch::Sender::new(keys),
            wanted: Notify::new(),
        })
    }

    /// The issuers whose tokens this provider checks.
    pub fn issuers(&self) -> &[String] {
        &self.issuers
    }

    /// The first configured spelling of an issuer. Google writes its issuer with and without
    /// `https://`, and a player must have the same account under both.
    fn first_spelling<'a>(&'a self, issuer: &'a str) -> &'a str {
        let bare = |issuer: &'a str| issuer.strip_prefix("https://").unwrap_or(issuer);
        self.issuers
            .iter()
            .find(|listed| bare(listed) == bare(issuer))
            .map_or(issuer, String::as_str)
    }

    /// Verifies a token, and returns its subject.
    async fn verify(&self, token: &str, now: Micros) -> Result<String, Close> {
        let header = jsonwebtoken::decode_header(token).map_err(|error| refusal(error.kind()))?;
        let mut keys = self.keys.subscribe();
        let find = |keys: &Keys| {
            let fits = |(id, key): &&(Option<String>, Arc<DecodingKey>)| {
                (id.is_none() || header.kid.is_none() || *id == header.kid)
                    && key.family().algorithms().contains(&header.alg)
            };
            Vec::from_iter(
                keys.known
                    .iter()
                    .filter(fits)
                    .map(|(_, key)| Arc::clone(key)),
            )
        };

        if self.key_set.is_some() && find(&keys.borrow_and_update()).is_empty() {
            self.wanted.notify_one();
            let _ = keys.changed().await;
        }
        let candidates = find(&keys.borrow());
        let is_stale = keys.borrow().is_stale;
        if candidates.is_empty() && is_stale {
            return Err(Close::new(
                "unavailable",
                "the identity provider's keys cannot be fetched",
            ));
        }

        let mut validation = Validation::new(header.alg);
        validation.set_issuer(&self.issuers);
        validation.set_audience(&self.audiences);
        validation.set_required_spec_claims(&["exp", "iss", "aud", "sub"]);
        // Expiry is checked below, against the world's time. The library would use this pod's
        // clock.
        validation.validate_exp = false;
        let mut verdicts = candidates
            .iter()
            .map(|key| jsonwebtoken::decode::<Claims>(token, key, &validation));
        let verdict = verdicts.find(|verdict| {
            !verdict
                .as_ref()
                .is_err_and(|error| *error.kind() == ErrorKind::InvalidSignature)
        });
        let verdict = verdict.ok_or_else(|| refusal(&ErrorKind::InvalidSignature))?;
        let Claims {
            sub: subject,
            exp,
            nbf,
        } = verdict.map_err(|error| refusal(error.kind()))?.claims;

        let seconds = (now / SECOND) as f64;
        if exp.is_none_or(|exp| exp + LEEWAY_SECONDS < seconds) {
            return Err(refusal(&ErrorKind::ExpiredSignature));
        }
        if nbf.is_some_and(|nbf| nbf - LEEWAY_SECONDS > seconds) {
            return Err(refusal(&ErrorKind::ImmatureSignature));
        }

        let is_fit =
            (1..=SUBJECT_BYTES_MAX).contains(&subject.len()) && !subject.contains(char::is_control);
        is_fit
            .then_some(subject)
            .ok_or_else(|| refusal(&ErrorKind::InvalidSubject))
    }

    /// Keeps the provider's keys up to date. While the provider is down, the last fetched keys stay
    /// valid.
    pub(crate) async fn keep_current(&self) {
        let Some(url) = &self.key_set else { return };
        loop {
            let fetched = fetch(url).await;
            if let Err(error) = &fetched {
                tracing::warn!(
                    host = url.host_str(),
                    "cannot fetch the identity provider's keys: {error:#}"
                );
            }
            self.keys.send_modify(|keys| match fetched {
                Ok(known) => {
                    *keys = Keys {
                        known,
                        is_stale: false,
                    }
                }
                Err(_) => keys.is_stale = true,
            });
            time::sleep(FETCH_GAP).await;
            let _ = time::timeout(FETCH_PERIOD, self.wanted.notified()).await;
        }
    }
}

async fn fetch(url: &Url) -> Result<Vec<(Option<String>, Arc<DecodingKey>)>> {
    #[derive(Deserialize)]
    struct KeySet {
        keys: Vec<Value>,
    }

    let hide_url = |error: reqwest::Error| anyhow!(error.without_url());
    let request = http::client()
        .timeout(FETCH_DEADLINE)
        .build()?
        .get(url.clone());
    let mut response = request
        .send()
        .await
        .and_then(reqwest::Response::error_for_status)
        .map_err(hide_url)?;

    let mut body = Vec::new();
    while let Some(chunk) = response.chunk().await.map_err(hide_url)? {
        body.extend(chunk);
        ensure!(
            body.len() <= KEY_SET_BYTES_MAX,
            "the answer is over {KEY_SET_BYTES_MAX} bytes"
        );
    }

    // Parse each key on its own, so that one of an unknown type does not spoil the rest. Drop HMAC
    // keys, because a published secret would let anyone sign.
    let keys = serde_json::from_slice::<KeySet>(&body)
        .context("the answer is no JWKS")?
        .keys
        .into_iter();
    let keys = keys
        .filter(|key| key["use"] != "enc")
        .flat_map(serde_json::from_value::<Jwk>);
    let keys = keys.filter_map(|jwk| {
        Some((
            jwk.common.key_id.clone(),
            Arc::new(DecodingKey::from_jwk(&jwk).ok()?),
        ))
    });
    Ok(keys
        .filter(|(_, key)| key.family() != AlgorithmFamily::Hmac)
        .collect())
}

fn refusal(kind: &ErrorKind) -> Close {
    let fault = match kind {
        ErrorKind::ExpiredSignature => return Close::new("token_expired", "the JWT has expired"),
        ErrorKind::ImmatureSignature => "is not valid yet".to_owned(),
        ErrorKind::InvalidSignature => {
            "is not signed with a key of the identity provider".to_owned()
        }
        ErrorKind::InvalidIssuer => "is from another issuer".to_owned(),
        ErrorKind::InvalidAudience => "is for another audience".to_owned(),
        ErrorKind::InvalidSubject => {
            format!("needs a `sub` of 1 to {SUBJECT_BYTES_MAX} bytes on one line")
        }
        ErrorKind::MissingRequiredClaim(claim) | ErrorKind::InvalidClaimFormat(claim) => {
            format!("has no valid `{claim}`")
        }
        _ => "cannot be read, or has no `sub`".to_owned(),
    };
    Close::new("bad_login", format!("the JWT {fault}"))
}
