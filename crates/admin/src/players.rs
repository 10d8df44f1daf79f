//! Telling, kicking and banning players.

use std::net::IpAddr;

use axum::Json;
use cellmesh_mesh::{random_bytes, telemetry::Trace};
use cellmesh_proto::{
    SECOND,
    client::{Close, Notice},
    mesh::{Member, Service},
    network_of,
    operations::{self, AddBanRequest, Count, Expulsion, Moment, Name, gate_client::GateClient},
    shard::{Call, Id, Part, Purpose, response::Outcome},
};
use prost::Message;
use serde::{Deserialize, Serialize};
use serde_json::json;
use tonic::Status;

use crate::{
    Admin, Answer, State,
    access::{Operator, Reader},
    failure::Failure,
    request::{Body, check_text},
    timestamp,
};

const BAN_SECONDS_MAX: u64 = 100 * 365 * 24 * 3600;

#[derive(Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Kick {
    account: String,
    #[serde(default)]
    reason: String,
}

pub(crate) fn read_account(text: &str) -> Result<Id, Failure> {
    let unfit = || {
        Failure::bad_input(format!(
            "`{text:.80}` is no account's 32 hex digits; `cellmesh ctl players` lists them"
        ))
    };
    text.parse()
        .ok()
        .filter(|id: &Id| id.has_base())
        .ok_or_else(unfit)
}

pub(crate) async fn kick(admin: State, operator: Operator, Body(request): Body<Kick>) -> Answer {
    check_text("reason", &request.reason)?;
    let account = read_account(&request.account)?;
    admin
        .change(
            operator,
            "kick",
            json!(request),
            move |admin, trace| async move {
                let reason = if request.reason.is_empty() {
                    "An operator has ended the session."
                } else {
                    &request.reason
                };
                let was_in = admin
                    .log_out(account, &Close::new("kicked", reason), &trace)
                    .await?;
                let absent = || {
                    Failure::not_found(format!("nobody is logged in with the account {account}"))
                };
                was_in
                    .then(|| json!({ "account": account.to_string() }))
                    .ok_or_else(absent)
            },
        )
        .await
}

#[derive(Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Ban {
    target: String,
    #[serde(default)]
    reason: String,
    seconds: Option<u64>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    shorten: bool,
}

#[derive(Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Unban {
    target: String,
}

fn read_target(text: &str) -> Result<String, Failure> {
    let address = text
        .strip_suffix("/64")
        .filter(|it| it.contains(':'))
        .unwrap_or(text)
        .parse::<IpAddr>()
        .map(network_of);
    let unfit = |_| {
        Failure::bad_input(format!(
            "`{text:.80}` is neither an account's 32 hex digits nor an IP address"
        ))
    };
    address
        .or_else(|_| read_account(text).map(|account| account.to_string()))
        .map_err(unfit)
}

pub(crate) async fn ban(admin: State, operator: Operator, Body(request): Body<Ban>) -> Answer {
    check_text("reason", &request.reason)?;
    let target = read_target(&request.target)?;
    let seconds = request.seconds;
    let by = operator.name.clone();
    if seconds.is_some_and(|seconds| !(1..=BAN_SECONDS_MAX).contains(&seconds)) {
        return Err(Failure::bad_input(
            "a ban lasts from a second to a hundred years, or for ever",
        ));
    }

    admin
        .change(
            operator,
            "ban",
            json!(request),
            move |admin, trace| async move {
                let account = target.parse::<Id>().ok();
                if let Some(account) = account {
                    admin.check_account(account).await?;
                }

                let since = admin.node.now();
                let until = seconds.map(|seconds| since + seconds * SECOND);
                let ban = operations::Ban {
                    target: target.clone(),
                    reason: request.reason,
                    operator: by,
                    since,
                    until,
                };
                let ban = &AddBanRequest {
                    ban: Some(ban),
                    may_shorten: request.shorten,
                };
                let close = admin
                    .admin_store(
                        |mut admin_store| async move { admin_store.add_ban(ban.clone()).await },
                    )
                    .await?;

                let kicked = admin
                    .expel(Expulsion {
                        target: target.clone(),
                        close: Some(close.clone()),
                        seconds,
                    })
                    .await;

                // A disconnected player has no connection to close but could still resume, so end
                // the session too.
                if let Some(account) = account {
                    admin.log_out(account, &close, &trace).await?;
                }
                Ok(json!({ "target": target, "until": until.map(timestamp), "kicked": kicked? }))
            },
        )
        .await
}

pub(crate) async fn unban(admin: State, operator: Operator, Body(request): Body<Unban>) -> Answer {
    let target = Name {
        name: read_target(&request.target)?,
    };
    admin
        .change(operator, "unban", json!(request), |admin, _| async move {
            let target = &target;
            let lifted = admin
                .admin_store(
                    |mut admin_store| async move { admin_store.lift_ban(target.clone()).await },
                )
                .await?
                .count;
            admin
                .expel(Expulsion {
                    target: target.name.clone(),
                    ..Expulsion::default()
                })
                .await?;
            let unknown = || Failure::not_found(format!("{} is not banned", target.name));
            (lifted > 0)
                .then(|| json!({ "target": target.name }))
                .ok_or_else(unknown)
        })
        .await
}

pub(crate) async fn bans(admin: State, _: Reader) -> Answer {
    let now = Moment {
        now: admin.node.now(),
    };
    let row = |ban: operations::Ban| {
        let since = timestamp(ban.since);
        let until = ban.until.map(timestamp);
        json!({ "target": ban.target, "reason": ban.reason, "by": ban.operator, "since": since, "until": until })
    };
    let bans = admin
        .admin_store(|mut admin_store| async move { admin_store.list_bans(now).await })
        .await?
        .bans;
    Ok(Json(bans.into_iter().map(row).collect()))
}

#[derive(Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Broadcast {
    text: String,
}

pub(crate) async fn broadcast(
    admin: State,
    operator: Operator,
    Body(request): Body<Broadcast>,
) -> Answer {
    check_text("text", &request.text)?;
    if request.text.trim().is_empty() {
        return Err(Failure::bad_input("`text` is empty"));
    }
    admin
        .change(
            operator,
            "broadcast",
            json!(request),
            |admin, _| async move {
                let notice = &Notice { text: request.text };
                let notify =
                    |channel| async { GateClient::new(channel).notify(notice.clone()).await };
                Ok(json!({ "players": sum(admin.ask_each(&[Service::Gate], notify).await)? }))
            },
        )
        .await
}

fn sum(answers: Vec<(Member, Result<Count, Status>)>) -> Result<u32, Failure> {
    let missed = |gate: &Member, status: Status| {
        format!("it is done, but not at {}: {}", gate.name, status.message())
    };
    let counts = answers.into_iter().map(|(gate, answer)| {
        answer
            .map(|answer| answer.count)
            .map_err(|status| missed(&gate, status))
    });
    counts.sum::<Result<_, _>>().map_err(Failure::unavailable)
}

impl Admin {
    /// Checks that an id is an account's, and returns its kind. Banning an avatar's id by mistake would ban nobody.
    pub(crate) async fn check_account(&self, id: Id) -> Result<String, Failure> {
        let (found, manifest) = tokio::try_join!(self.find(id.part(Part::Base)), self.manifest())?;
        let kind = found
            .ok_or_else(|| Failure::not_found(format!("there is no account {id}")))?
            .state
            .kind;
        let accounts = manifest
            .schema
            .and_then(|schema| schema.kinds.into_iter().next())
            .unwrap_or_default()
            .name;
        if kind != accounts {
            return Err(Failure::bad_input(format!(
                "{id} is a {kind}, and not an account"
            )));
        }
        Ok(kind)
    }

    async fn expel(&self, expulsion: Expulsion) -> Result<u32, Failure> {
        let expel = |channel| async { GateClient::new(channel).expel(expulsion.clone()).await };
        sum(self.ask_each(&[Service::Gate], expel).await)
    }

    /// Ends an account's session. Returns whether the account was logged in.
    pub(crate) async fn log_out(
        &self,
        account: Id,
        close: &Close,
        trace: &Trace,
    ) -> Result<bool, Failure> {
        let kick = Call {
            args: close.encode_to_vec().into(),
            purpose: Purpose::Kick.into(),
            ..Call::default()
        };
        let outcome = self
            .submit(
                Id::hashed(random_bytes()),
                account.part(Part::Base),
                kick,
                trace,
            )
            .await?
            .outcome;
        Ok(matches!(outcome, Outcome::Value(was_in) if cellmesh_json::unpack(&was_in) == true))
    }
}
