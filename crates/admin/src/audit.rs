//! The audit log. No change is made until its entry is in SQL.

use std::sync::Arc;

use axum::Json;
use cellmesh_mesh::{random_id, telemetry::Trace};
use cellmesh_proto::operations::{AuditEntry, ReadAuditRequest};
use serde::Deserialize;
use serde_json::{Value, json};

use crate::{
    Admin, Answer, State,
    access::{Operator, Reader},
    failure::Failure,
    request::Parameters,
    timestamp,
};

const PAGE: u32 = 100;
const PAGE_MAX: u32 = 1000;
/// The log keeps only this much of a longer request.
const REQUEST_BYTES_MAX: usize = 16 << 10;

/// A change that has been carried out.
pub(crate) struct Done {
    pub(crate) answer: Value,
    /// The outcome to record in the audit log.
    pub(crate) outcome: String,
}

impl Admin {
    /// Carries out an audited action that needs the scope `operate`.
    pub(crate) async fn change<F>(
        self: &Arc<Self>,
        operator: Operator,
        action: &'static str,
        request: Value,
        act: impl FnOnce(Arc<Self>, Trace) -> F + Send + 'static,
    ) -> Answer
    where
        F: Future<Output = Result<Value, Failure>> + Send,
    {
        operator.may("operate")?;
        let act = |admin, trace| async {
            Ok(Done {
                answer: act(admin, trace).await?,
                outcome: "done".to_owned(),
            })
        };
        self.audited(operator, action, request, act).await
    }

    /// Logs an action, carries it out, and logs its outcome. The work runs in its own task, so it
    /// finishes even if the caller hangs up.
    pub(crate) async fn audited<F>(
        self: &Arc<Self>,
        operator: Operator,
        action: &'static str,
        request: Value,
        act: impl FnOnce(Arc<Self>, Trace) -> F + Send + 'static,
    ) -> Answer
    where
        F: Future<Output = Result<Done, Failure>> + Send,
    {
        let admin = Arc::clone(self);
        let mut request = request.to_string();
        if request.len() > REQUEST_BYTES_MAX {
            request =
                json!({ "start": &request[..request.floor_char_boundary(REQUEST_BYTES_MAX)] })
                    .to_string();
        }

        let work = async move {
            let mut span = admin
                .node
                .tracer()
                .always(format_args!("ctl {action}"))
                .with("user.name", || operator.name.clone());
            let at = admin.node.now();
            let nonce = random_id();
            let trace = span.trace().id();
            let mut entry = AuditEntry {
                at,
                nonce,
                operator: operator.name,
                action: action.to_owned(),
                request,
                outcome: None,
                trace,
            };

            let unlogged = |failure: Failure| {
                format!(
                    "nothing has changed, for the audit log cannot be written: {}",
                    failure.1
                )
            };
            admin
                .write_audit(&entry)
                .await
                .map_err(|failure| Failure::unavailable(unlogged(failure)))?;

            let result = act(Arc::clone(&admin), span.trace()).await;
            let outcome = match &result {
                Ok(done) => done.outcome.clone(),
                Err(failure) => failure.1.clone(),
            };
            if let Err(Failure(status, _)) = &result {
                span.fail(status.as_str());
            }

            tracing::info!(
                operator = entry.operator,
                action,
                outcome,
                trace_id = entry.trace,
                "audit"
            );
            entry.outcome = Some(outcome.replace('\0', ""));
            let _ = admin.write_audit(&entry).await;
            result.map(|done| Json(done.answer))
        };
        tokio::spawn(work)
            .await
            .unwrap_or_else(|panic| Err(Failure::unavailable(panic.to_string())))
    }

    async fn write_audit(&self, entry: &AuditEntry) -> Result<(), Failure> {
        self.admin_store(
            |mut admin_store| async move { admin_store.write_audit(entry.clone()).await },
        )
        .await
        .map(drop)
    }
}

#[derive(Deserialize)]
pub(crate) struct Page {
    before: Option<u64>,
    limit: Option<u32>,
}

pub(crate) fn page_size(limit: Option<u32>) -> Result<u32, Failure> {
    Some(limit.unwrap_or(PAGE))
        .filter(|limit| *limit <= PAGE_MAX)
        .ok_or_else(|| Failure::bad_input(format!("`limit` is at most {PAGE_MAX}")))
}

pub(crate) async fn list(admin: State, _: Reader, Parameters(page): Parameters<Page>) -> Answer {
    let page = ReadAuditRequest {
        before: page.before.unwrap_or(u64::MAX).min(i64::MAX as u64),
        limit: page_size(page.limit)?,
    };
    let page = admin
        .admin_store(|mut admin_store| async move { admin_store.read_audit(page).await })
        .await?;
    Ok(Json(page.entries.into_iter().map(row).collect()))
}

pub(crate) fn row(entry: AuditEntry) -> Value {
    json!({
        "number": entry.at,
        "at": timestamp(entry.at),
        "operator": entry.operator,
        "action": entry.action,
        "request": serde_json::from_str::<Value>(&entry.request).ok(),
        "outcome": entry.outcome,
        "trace": entry.trace,
    })
}
