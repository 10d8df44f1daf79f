//! The commands for a game's data: players, gift codes, accounts and statistics.

use anyhow::Result;
use reqwest::Method;
use serde_json::json;

use super::{
    Answer,
    api::Api,
    list,
    print::{self, table, text},
    say,
};
use crate::args::{CtlAccount, CtlGifts};

pub(super) async fn players(api: &Api, search: Option<String>, limit: u32) -> Result<Answer> {
    let query = [("search", search), ("limit", Some(limit.to_string()))];
    Ok(say(api.get(&["players"], &query).await?, |found| {
        let columns = [
            "account", "online", "playing", "subject", "address", "region", "gate", "since",
            "name", "names",
        ];
        let rows = table(&found["players"], &columns);
        let shown = found["players"].as_array().map_or(0, Vec::len);
        let mut words = format!("{rows}\n{shown} of {} shown.", found["total"]);
        if !found["incomplete"].is_null() {
            let reason = text(&found["incomplete"]);
            words += &format!(" This may be incomplete: {reason}");
        }
        words
    }))
}

pub(super) async fn gifts(api: &Api, command: CtlGifts) -> Result<Answer> {
    Ok(match command {
        CtlGifts::Create {
            name,
            reward,
            count,
            code,
            per_code,
            per_player,
            expires,
        } => {
            let batch = json!({
                "name": name, "reward": reward, "count": count, "code": code,
                "per_code": per_code, "per_player": per_player, "expires": expires,
            });
            say(api.post(&["gifts"], batch).await?, |it| {
                format!(
                    "Codes made: {}. `cellmesh ctl gifts export {name}` prints them.",
                    it["size"]
                )
            })
        }
        CtlGifts::List => {
            let columns = [
                "name",
                "size",
                "redeemed",
                "per_code",
                "per_player",
                "expires",
                "reward",
            ];
            list(api.get(&["gifts"], &[]).await?, &columns)
        }
        CtlGifts::Export { name } => say(api.get(&["gifts", &name], &[]).await?, |it| {
            let codes = it["codes"].as_array().into_iter().flatten();
            codes.fold("code,uses".to_owned(), |lines, it| {
                lines + &format!("\n{},{}", text(&it["code"]), it["uses"])
            })
        }),
        CtlGifts::Expire { name } => say(
            api.post(&["gifts", &name, "expire"], json!({})).await?,
            |_| format!("The codes of {name} have expired."),
        ),
    })
}

pub(super) async fn account(api: &Api, command: CtlAccount) -> Result<Answer> {
    Ok(match command {
        CtlAccount::Export { account } => {
            say(api.get(&["accounts", &account], &[]).await?, print::json)
        }
        CtlAccount::Erase { account, .. } => say(
            api.send(api.request(Method::DELETE, &["accounts", &account]))
                .await?,
            |it| {
                format!(
                    "Erased {account}. Entities: {}. Other rows: {}.",
                    it["entities"], it["rows"]
                )
            },
        ),
    })
}

pub(super) async fn stats(api: &Api, days: u32) -> Result<Answer> {
    Ok(say(
        api.get(&["stats"], &[("days", Some(days.to_string()))])
            .await?,
        |it| {
            format!(
                "{}\n\n{}",
                table(&it["actives"], &["day", "accounts"]),
                table(&it["events"], &["day", "name", "count"])
            )
        },
    ))
}
