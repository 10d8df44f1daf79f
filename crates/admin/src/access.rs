//! Tokens, and what each may do.

use std::sync::Arc;

use anyhow::ensure;
use axum::{
    Json,
    extract::FromRequestParts,
    http::{HeaderMap, StatusCode, header, request::Parts},
};
use bytes::Bytes;
use cellmesh_mesh::{Secret, random_bytes};
use cellmesh_proto::operations::{ListTokensRequest, Name, Token};
use serde::{Deserialize, Serialize};
use serde_json::json;
use sha2::{Digest, Sha256};

use crate::{Admin, Answer, State, failure::Failure, request::Body, timestamp};

const ROOT: &str = "admin";
const ROOT_BYTES_MIN: usize = 16;
/// The prefix of the tokens that are stored in SQL. Any other token is refused without a query.
const PREFIX: &str = "cellmesh_";
const NAME_BYTES_MAX: usize = 64;

/// Hashes a token. Only hashes are compared, so a comparison's timing reveals nothing about the
/// token.
fn digest(token: &str) -> Bytes {
    Sha256::digest(token).to_vec().into()
}

pub(crate) struct RootToken(Bytes);

impl RootToken {
    pub(crate) fn new(token: &Secret) -> anyhow::Result<Self> {
        let is_fit = token.expose().len() >= ROOT_BYTES_MIN
            && token.expose().bytes().all(|byte| byte.is_ascii_graphic());
        ensure!(
            is_fit,
            "the admin token needs at least {ROOT_BYTES_MIN} characters, in ASCII and without spaces"
        );
        Ok(Self(digest(token.expose())))
    }
}

/// A caller who has presented a valid token.
pub(crate) struct Operator {
    pub(crate) name: String,
    pub(crate) scopes: Vec<String>,
}

impl Operator {
    pub(crate) async fn of(admin: &Admin, headers: &HeaderMap) -> Result<Self, Failure> {
        let refuse = |reason: &str| Failure(StatusCode::UNAUTHORIZED, reason.to_owned());
        let root = admin
            .root
            .as_ref()
            .ok_or_else(|| refuse("this pod has no --admin-token, so its API is closed"))?;
        let shown = headers
            .get(header::AUTHORIZATION)
            .and_then(|header| header.to_str().ok()?.split_once(' '));
        let shown = shown
            .filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer"))
            .map(|(_, token)| token.trim());
        let token =
            shown.ok_or_else(|| refuse("this needs a token, as `Authorization: Bearer TOKEN`"))?;

        let wanted = &ListTokensRequest {
            sha256: digest(token),
        };
        if wanted.sha256 == root.0 {
            return Ok(Self {
                name: ROOT.to_owned(),
                scopes: ["read", "operate", "observe", "tokens"]
                    .map(str::to_owned)
                    .into(),
            });
        }

        let found = if token.starts_with(PREFIX) {
            admin
                .admin_store(|mut admin_store| async move {
                    admin_store.list_tokens(wanted.clone()).await
                })
                .await?
                .tokens
                .pop()
        } else {
            None
        };

        let Token {
            name, mut scopes, ..
        } = found.ok_or_else(|| refuse("that token is wrong, or has been revoked"))?;
        if scopes
            .iter()
            .any(|scope| scope == "operate" || scope == "observe")
            && scopes.iter().all(|scope| scope != "read")
        {
            scopes.insert(0, "read".to_owned());
        }
        Ok(Self { name, scopes })
    }

    pub(crate) fn may(&self, scope: &str) -> Result<(), Failure> {
        let refuse = || {
            Failure(
                StatusCode::FORBIDDEN,
                format!("the token `{}` lacks the scope `{scope:.80}`", self.name),
            )
        };
        if self.scopes.iter().any(|held| held == scope) {
            Ok(())
        } else {
            Err(refuse())
        }
    }
}

impl FromRequestParts<Arc<Admin>> for Operator {
    type Rejection = Failure;

    async fn from_request_parts(parts: &mut Parts, admin: &Arc<Admin>) -> Result<Self, Failure> {
        Self::of(admin, &parts.headers).await
    }
}

/// An operator with the scope `read`.
pub(crate) struct Reader(pub(crate) Operator);

impl FromRequestParts<Arc<Admin>> for Reader {
    type Rejection = Failure;

    async fn from_request_parts(parts: &mut Parts, admin: &Arc<Admin>) -> Result<Self, Failure> {
        let operator = Operator::of(admin, &parts.headers).await?;
        operator.may("read").map(|()| Self(operator))
    }
}

#[derive(Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct NewToken {
    name: String,
    scopes: Vec<String>,
}

#[derive(Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Named {
    name: String,
}

pub(crate) fn check_name(what: &str, name: &str) -> Result<(), Failure> {
    let is_fit = |byte: u8| byte.is_ascii_alphanumeric() || b"-_.@".contains(&byte);
    let is_fit = (1..=NAME_BYTES_MAX).contains(&name.len())
        && name.bytes().all(is_fit)
        && !name.starts_with('.');
    if !is_fit {
        return Err(Failure::bad_input(format!(
            "{what} is 1 to {NAME_BYTES_MAX} letters, digits and - _ . @, with no dot first"
        )));
    }
    Ok(())
}

pub(crate) async fn list(admin: State, operator: Operator) -> Answer {
    operator.may("tokens")?;
    let tokens = admin
        .admin_store(|mut admin_store| async move {
            admin_store.list_tokens(ListTokensRequest::default()).await
        })
        .await?;
    let row = |token: Token| json!({ "name": token.name, "scopes": token.scopes, "made": timestamp(token.made_at) });
    Ok(Json(tokens.tokens.into_iter().map(row).collect()))
}

pub(crate) async fn create(
    admin: State,
    operator: Operator,
    Body(request): Body<NewToken>,
) -> Answer {
    operator.may("tokens")?;
    check_name("a token's name", &request.name)?;
    let is_known = |scope: &String| match scope.strip_prefix("call:") {
        Some(call) => check_name("", call).is_ok(),
        None => ["read", "operate", "observe"].contains(&&**scope),
    };
    if request.scopes.is_empty() || !request.scopes.iter().all(is_known) {
        return Err(Failure::bad_input(
            "a token needs scopes, each `read`, `operate`, `observe` or `call:NAME`",
        ));
    }

    admin
        .change(
            operator,
            "token create",
            json!(request),
            |admin, _| async move {
                let NewToken { name, scopes } = request;
                let secret = format!("{PREFIX}{}", hex::encode(random_bytes::<24>()));
                let token = &Token {
                    name,
                    sha256: digest(&secret),
                    scopes,
                    made_at: admin.node.now(),
                };
                if token.name == ROOT
                    || admin
                        .admin_store(|mut it| async move { it.add_token(token.clone()).await })
                        .await?
                        .count
                        == 0
                {
                    return Err(Failure::conflict(format!(
                        "there is a token `{}` already",
                        token.name
                    )));
                }
                Ok(json!({ "name": token.name, "scopes": token.scopes, "token": secret }))
            },
        )
        .await
}

pub(crate) async fn revoke(admin: State, operator: Operator, Body(request): Body<Named>) -> Answer {
    operator.may("tokens")?;
    check_name("a token's name", &request.name)?;
    admin
        .change(
            operator,
            "token revoke",
            json!(request),
            |admin, _| async move {
                let token = &Name { name: request.name };
                match admin
                    .admin_store(|mut admin_store| async move {
                        admin_store.revoke_token(token.clone()).await
                    })
                    .await?
                    .count
                {
                    0 => Err(Failure::not_found(format!(
                        "there is no token `{}` to revoke",
                        token.name
                    ))),
                    _ => Ok(json!({ "name": token.name })),
                }
            },
        )
        .await
}
