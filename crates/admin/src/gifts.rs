//! Batches of gift codes. A code is worth money, so only the scope `operate` can see codes, and
//! they never appear in the audit log.

use axum::{Json, extract::Path};
use bytes::Bytes;
use cellmesh_mesh::random_bytes;
use cellmesh_proto::{
    external_requests::plain_code,
    mesh::{CheckGiftRequest, game_client::GameClient},
    operations::{Gifts, Name, gifts::Code},
    shard::declaration::Sort,
};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use tonic::Status;

use crate::{
    Admin, Answer, BULK_DEADLINE, State,
    access::{Operator, Reader, check_name},
    failure::Failure,
    request::Body,
    timestamp,
};

const CODES_MAX: u32 = 100_000;
/// Crockford's base 32, which has no two characters that look alike.
const ALPHABET: &[u8; 32] = b"0123456789ABCDEFGHJKMNPQRSTVWXYZ";

#[derive(Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct NewBatch {
    name: String,
    reward: Value,
    count: Option<u32>,
    #[serde(skip_serializing)]
    code: Option<String>,
    per_code: Option<u32>,
    per_player: Option<u32>,
    expires: Option<String>,
}

/// A code with 80 random bits, as four groups of four characters.
fn new_code() -> String {
    let letters = random_bytes::<16>().map(|byte| char::from(ALPHABET[usize::from(byte % 32)]));
    Vec::from_iter(letters.chunks(4).map(String::from_iter)).join("-")
}

impl NewBatch {
    fn check(&self, now: u64) -> Result<Gifts, Failure> {
        check_name("a batch's name", &self.name)?;
        let is_typable = |code: &str| {
            code.bytes()
                .all(|byte| byte.is_ascii_alphanumeric() || byte == b'-')
        };
        let codes = match (self.count, &self.code) {
            (Some(count @ 1..=CODES_MAX), None) => (0..count).map(|_| new_code()).collect(),
            (None, Some(code))
                if is_typable(code) && code.len() <= 64 && plain_code(code).len() >= 4 =>
            {
                vec![code.clone()]
            }
            (None, Some(_)) => {
                return Err(Failure::bad_input(
                    "a code is 4 to 64 letters and digits, and perhaps dashes",
                ));
            }
            _ => {
                return Err(Failure::bad_input(format!(
                    "a batch needs either a `count` from 1 to {CODES_MAX}, or one `code`"
                )));
            }
        };

        let [per_code, per_player] =
            [self.per_code, self.per_player].map(|limit| limit.unwrap_or(1));
        if per_code == 0 || per_player == 0 {
            return Err(Failure::bad_input(
                "`per_code` and `per_player` are at least 1",
            ));
        }

        let expires_at = self.expires.as_ref().map(|text| {
            let time = text
                .parse::<jiff::Timestamp>()
                .ok()
                .and_then(|time| u64::try_from(time.as_microsecond()).ok());
            let unfit = || {
                Failure::bad_input(
                    "`expires` is a time in the future, such as 2031-03-01T09:00:00Z",
                )
            };
            time.filter(|time| *time > now).ok_or_else(unfit)
        });

        let name = self.name.clone();
        let codes = codes
            .into_iter()
            .map(|code| Code { code, uses: 0 })
            .collect();
        Ok(Gifts {
            name,
            made_at: now,
            expires_at: expires_at.transpose()?,
            per_code,
            per_player,
            codes,
            ..Gifts::default()
        })
    }
}

fn describe(batch: &Gifts) -> Value {
    json!({
        "name": batch.name,
        "reward": cellmesh_json::unpack(&batch.reward),
        "size": batch.size,
        "redeemed": batch.redeemed,
        "per_code": batch.per_code,
        "per_player": batch.per_player,
        "made": timestamp(batch.made_at),
        "expires": batch.expires_at.map(timestamp),
    })
}

fn unknown(name: &str) -> Failure {
    Failure::not_found(format!("there is no batch `{name}`"))
}

impl Admin {
    /// Has the game check a reward against its own rules and tables.
    async fn check_reward(&self, reward: &Bytes) -> Result<(), Failure> {
        let request = &CheckGiftRequest {
            reward: reward.clone(),
        };
        let check = |channel| async { GameClient::new(channel).check_gift(request.clone()).await };
        match self.ask(&self.newest_host()?, check).await {
            Ok(_) => Ok(()),
            Err(status) => {
                Err(Status::new(status.code(), format!("reward: {}", status.message())).into())
            }
        }
    }

    async fn gifts(&self, name: &str) -> Result<Vec<Gifts>, Failure> {
        let only = &Name {
            name: name.to_owned(),
        };
        Ok(self
            .admin_store_within(BULK_DEADLINE, |mut it| async move {
                it.list_gifts(only.clone()).await
            })
            .await?
            .batches)
    }
}

pub(crate) async fn create(
    admin: State,
    operator: Operator,
    Body(request): Body<NewBatch>,
) -> Answer {
    operator.may("operate")?;
    let batch = request.check(admin.node.now())?;
    admin
        .change(
            operator,
            "gifts create",
            json!(request),
            move |admin, _| async move {
                let shape = admin
                    .manifest()
                    .await?
                    .declarations
                    .into_iter()
                    .find(|declaration| declaration.sort() == Sort::Gift);
                let shape = shape.and_then(|shape| shape.shape);
                let shape = shape.ok_or_else(|| {
                    Failure::conflict("the game takes no gift codes: it has no `Game::gifts`")
                })?;
                let reward = cellmesh_json::pack_as(&shape, &request.reward, "reward")
                    .map_err(Failure::bad_input)?
                    .into();
                admin.check_reward(&reward).await?;

                let batch = &Gifts {
                    reward,
                    size: batch.codes.len() as u64,
                    ..batch
                };
                admin
                    .admin_store_within(BULK_DEADLINE, |mut it| async move {
                        it.add_gifts(batch.clone()).await
                    })
                    .await?;
                Ok(describe(batch))
            },
        )
        .await
}

pub(crate) async fn list(admin: State, _: Reader) -> Answer {
    Ok(Json(admin.gifts("").await?.iter().map(describe).collect()))
}

pub(crate) async fn export(admin: State, operator: Operator, Path(name): Path<String>) -> Answer {
    check_name("a batch's name", &name)?;
    admin
        .change(
            operator,
            "gifts export",
            json!({ "name": name }),
            |admin, _| async move {
                let batch = admin
                    .gifts(&name)
                    .await?
                    .pop()
                    .ok_or_else(|| unknown(&name))?;
                let mut described = describe(&batch);
                described["codes"] = batch
                    .codes
                    .into_iter()
                    .map(|it| json!({ "code": it.code, "uses": it.uses }))
                    .collect();
                Ok(described)
            },
        )
        .await
}

pub(crate) async fn expire(admin: State, operator: Operator, Path(name): Path<String>) -> Answer {
    check_name("a batch's name", &name)?;
    admin
        .change(
            operator,
            "gifts expire",
            json!({ "name": name }),
            |admin, _| async move {
                let batch = &Gifts {
                    name,
                    expires_at: Some(admin.node.now()),
                    ..Gifts::default()
                };
                match admin
                    .admin_store(|mut admin_store| async move {
                        admin_store.expire_gifts(batch.clone()).await
                    })
                    .await?
                    .count
                {
                    0 => Err(unknown(&batch.name)),
                    _ => Ok(
                        json!({ "name": batch.name, "expires": batch.expires_at.map(timestamp) }),
                    ),
                }
            },
        )
        .await
}
