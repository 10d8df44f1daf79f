//! Operators' tokens, and the log of what they have done.

use cellmesh_proto::operations::{AuditEntry, ReadAuditRequest, Token};
use sqlx::Result;

use crate::database::Database;

type AuditRow = (i64, i64, String, String, String, Option<String>, Option<String>);

impl Database {
    pub(crate) async fn write_audit(&self, entry: AuditEntry) -> Result<()> {
        let upsert = sqlx::query(
            "INSERT INTO audit (at, nonce, operator, action, request, outcome, trace) VALUES ($1, $2, $3, $4, $5, $6, $7)
             ON CONFLICT (at, nonce) DO UPDATE SET outcome = $6 WHERE audit.outcome IS NULL",
        );
        let upsert = upsert.bind(entry.at.cast_signed()).bind(entry.nonce.cast_signed()).bind(entry.operator);
        let upsert = upsert.bind(entry.action).bind(entry.request).bind(entry.outcome).bind(entry.trace);
        upsert.execute(&self.pool).await.map(drop)
    }

    pub(crate) async fn read_audit(
        &self,
        ReadAuditRequest { before, limit }: ReadAuditRequest,
    ) -> Result<Vec<AuditEntry>> {
        let select = sqlx::query_as(
            "SELECT at, nonce, operator, action, request, outcome, trace FROM audit WHERE at < $1 ORDER BY at DESC LIMIT $2",
        );
        let rows = select.bind(before.cast_signed()).bind(i64::from(limit)).fetch_all(&self.pool).await?;
        let entry = |(at, nonce, operator, action, request, outcome, trace): AuditRow| {
            let (at, nonce) = (at.cast_unsigned(), nonce.cast_unsigned());
            AuditEntry { at, nonce, operator, action, request, outcome, trace }
        };
        Ok(rows.into_iter().map(entry).collect())
    }

    pub(crate) async fn add_token(&self, Token { name, sha256, scopes, made_at }: Token) -> Result<u64> {
        let insert = sqlx::query(
            "INSERT INTO tokens (name, sha256, scopes, made_at) VALUES ($1, $2, $3, $4)
             ON CONFLICT (name) DO UPDATE SET made_at = $4 WHERE tokens.sha256 = $2",
        );
        let insert = insert.bind(name).bind(&sha256[..]).bind(scopes.join(" ")).bind(made_at.cast_signed());
        Ok(insert.execute(&self.pool).await?.rows_affected())
    }

    pub(crate) async fn revoke_token(&self, name: String) -> Result<u64> {
        Ok(sqlx::query("DELETE FROM tokens WHERE name = $1").bind(name).execute(&self.pool).await?.rows_affected())
    }

    /// The one with this digest, or with none given all.
    pub(crate) async fn list_tokens(&self, sha256: &[u8]) -> Result<Vec<Token>> {
        let select = if sha256.is_empty() {
            sqlx::query_as("SELECT name, scopes, made_at FROM tokens ORDER BY name")
        } else {
            sqlx::query_as("SELECT name, scopes, made_at FROM tokens WHERE sha256 = $1").bind(sha256)
        };
        let token = |(name, scopes, made_at): (String, String, i64)| Token {
            name,
            scopes: scopes.split(' ').map(str::to_owned).collect(),
            made_at: made_at.cast_unsigned(),
            ..Token::default()
        };
        Ok(select.fetch_all(&self.pool).await?.into_iter().map(token).collect())
    }
}
