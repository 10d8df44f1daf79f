//! Operators' tokens, and the audit log.

use cellmesh_proto::{
    operations::{AuditEntry, ReadAuditRequest, Token},
    shard::Id,
};
use serde_json::Value;
use sqlx::Result;

use crate::sql::{Database, row};

pub(super) type AuditRow = (
    i64,
    i64,
    String,
    String,
    String,
    Option<String>,
    Option<String>,
);

pub(super) fn audit_entry(
    (at, nonce, operator, action, request, outcome, trace): AuditRow,
) -> AuditEntry {
    AuditEntry {
        at: at.cast_unsigned(),
        nonce: nonce.cast_unsigned(),
        operator,
        action,
        request,
        outcome,
        trace,
    }
}

/// The account or the entity that a request in the audit log was aimed at.
pub(crate) fn subject_of(request: &str) -> Option<Id> {
    let request: Value = request.parse().ok()?;
    if let Some(entity) = request["entity"].as_str() {
        return Some(Id::from_operator(entity));
    }
    let account = request["account"].as_str().or(request["target"].as_str());
    account?.parse().ok()
}

impl Database {
    pub(crate) async fn write_audit(&self, entry: AuditEntry) -> Result<()> {
        let AuditEntry {
            at,
            nonce,
            operator,
            action,
            request,
            outcome,
            trace,
        } = entry;
        let upsert = "INSERT INTO audit (at, nonce, operator, action, request, outcome, trace, subject) VALUES ($1, $2, $3, $4, $5, $6, $7, $8)
                      ON CONFLICT (at, nonce) DO UPDATE SET outcome = $6 WHERE audit.outcome IS NULL";
        let cells = row![
            at,
            nonce,
            &*operator,
            &*action,
            &*request,
            outcome.as_deref(),
            trace.as_deref(),
            subject_of(&request)
        ];
        self.execute(upsert, cells).await.map(drop)
    }

    pub(crate) async fn read_audit(
        &self,
        ReadAuditRequest { before, limit }: ReadAuditRequest,
    ) -> Result<Vec<AuditEntry>> {
        // The next page starts below this page's last time, so this page must include every entry
        // with that time, even beyond the limit.
        let select = "SELECT at, nonce, operator, action, request, outcome, trace FROM audit
                      WHERE at < $1
                        AND at >= (SELECT min(at) FROM (SELECT at FROM audit WHERE at < $1 ORDER BY at DESC LIMIT $2) page)
                      ORDER BY at DESC, nonce";
        Ok(self
            .fetch(select, row![before, i64::from(limit)])
            .await?
            .into_iter()
            .map(audit_entry)
            .collect())
    }

    pub(crate) async fn add_token(
        &self,
        Token {
            name,
            sha256,
            scopes,
            made_at,
        }: Token,
    ) -> Result<u64> {
        let insert = "INSERT INTO tokens (name, sha256, scopes, made_at) VALUES ($1, $2, $3, $4)
                      ON CONFLICT (name) DO UPDATE SET made_at = $4 WHERE tokens.sha256 = $2";
        self.execute(
            insert,
            row![&*name, &sha256[..], &*scopes.join(" "), made_at],
        )
        .await
    }

    pub(crate) async fn revoke_token(&self, name: String) -> Result<u64> {
        self.execute("DELETE FROM tokens WHERE name = $1", row![&*name])
            .await
    }

    /// Lists the token with this digest, or all tokens if the digest is empty.
    pub(crate) async fn list_tokens(&self, sha256: &[u8]) -> Result<Vec<Token>> {
        let rows = if sha256.is_empty() {
            self.fetch("SELECT name, scopes, made_at FROM tokens ORDER BY name", [])
                .await?
        } else {
            self.fetch(
                "SELECT name, scopes, made_at FROM tokens WHERE sha256 = $1",
                row![sha256],
            )
            .await?
        };
        let token = |(name, scopes, made_at): (String, String, i64)| Token {
            name,
            scopes: scopes.split(' ').map(str::to_owned).collect(),
            made_at: made_at.cast_unsigned(),
            ..Token::default()
        };
        Ok(rows.into_iter().map(token).collect())
    }
}
