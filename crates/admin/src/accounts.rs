//! Exporting an account with all that it owns, and erasing it.

use axum::extract::Path;
use cellmesh_mesh::{random_bytes, telemetry::Trace};
use cellmesh_proto::{
    client::Close,
    operations::{Erasure, ReadAccountRequest},
    shard::{Call, Id, Part, Purpose, response::Outcome},
};
use serde_json::{Value, json};

use crate::{
    Admin, Answer, BULK_DEADLINE, State, access::Operator, failure::Failure, players::read_account,
};

pub(crate) async fn export(
    admin: State,
    operator: Operator,
    Path(account): Path<String>,
) -> Answer {
    let account = read_account(&account)?;
    admin
        .change(
            operator,
            "account export",
            json!({ "account": account.to_string() }),
            move |admin, _| async move {
                admin.check_account(account).await?;
                let mut entities = Vec::new();
                for id in [account].into_iter().chain(admin.owned(account).await?) {
                    entities.extend(admin.describe(id).await?);
                }

                let mut all = Value::Null;
                let mut events = Vec::new();
                while all["events"].as_array().is_none_or(|page| !page.is_empty()) {
                    let page = ReadAccountRequest {
                        account: Some(account),
                        skipped_events: events.len() as u64,
                    };
                    let page = admin
                        .admin_store_within(BULK_DEADLINE, |mut it| async move {
                            it.read_account(page).await
                        })
                        .await?;
                    all = page
                        .text
                        .parse()
                        .map_err(|_| Failure::unavailable("storage has answered with no JSON"))?;
                    events.extend(all["events"].as_array().into_iter().flatten().cloned());
                }

                all["account"] = account.to_string().into();
                all["entities"] = entities.into();
                all["events"] = events.into();
                Ok(all)
            },
        )
        .await
}

/// Erases an account. Each step is idempotent, so repeating the request finishes an erasure that
/// failed half way.
pub(crate) async fn erase(admin: State, operator: Operator, Path(account): Path<String>) -> Answer {
    let account = read_account(&account)?;
    admin
        .change(
            operator,
            "account erase",
            json!({ "account": account.to_string() }),
            move |admin, trace| async move {
                let mut entities = 0;
                if admin.find(account.part(Part::Base)).await?.is_some() {
                    admin.check_account(account).await?;
                    admin
                        .log_out(
                            account,
                            &Close::new("kicked", "The account has been deleted."),
                            &trace,
                        )
                        .await?;
                    entities += admin.destroy(account, &trace).await?;
                }

                // Repeat until none is left, because an owned entity may be creating another right
                // now.
                loop {
                    let before = entities;
                    for id in admin.owned(account).await? {
                        entities += admin.destroy(id, &trace).await?;
                    }
                    if entities == before {
                        break;
                    }
                }

                let erasure = Erasure {
                    account: Some(account),
                    now: admin.node.now(),
                };
                let rows = admin
                    .admin_store_within(BULK_DEADLINE, |mut it| async move {
                        it.erase_account(erasure).await
                    })
                    .await?
                    .count;
                let erased =
                    json!({ "account": account.to_string(), "entities": entities, "rows": rows });
                (entities + rows > 0)
                    .then_some(erased)
                    .ok_or_else(|| Failure::not_found(format!("there is no account {account}")))
            },
        )
        .await
}

impl Admin {
    async fn owned(&self, account: Id) -> Result<Vec<Id>, Failure> {
        Ok(self
            .admin_store(|mut admin_store| async move { admin_store.list_owned(account).await })
            .await?
            .entities)
    }

    /// Destroys an entity. Returns 1 if the entity existed, and otherwise 0.
    async fn destroy(&self, id: Id, trace: &Trace) -> Result<u32, Failure> {
        let erasure = Call {
            purpose: Purpose::Erasure.into(),
            ..Call::default()
        };
        let outcome = self
            .submit(
                Id::hashed(random_bytes()),
                id.part(Part::Base),
                erasure,
                trace,
            )
            .await?
            .outcome;
        Ok(matches!(outcome, Outcome::Value(_)).into())
    }
}
