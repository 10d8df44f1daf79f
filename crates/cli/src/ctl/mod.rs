//! `cellmesh ctl`.

mod api;
mod archive;
mod call;
mod data;
mod observe;
mod print;
mod tables;

use std::{
    io::{self, Write},
    process::ExitCode,
};

use anyhow::Result;
use serde_json::{Value, json};

use self::{
    api::Api,
    print::{table, text},
};
use crate::args::{Ctl, CtlCommand, CtlTables, CtlTokens};

/// A command's result, as JSON for scripts and as text for people.
struct Answer {
    value: Value,
    words: String,
}

fn say(value: Value, words: impl FnOnce(&Value) -> String) -> Answer {
    Answer {
        words: words(&value),
        value,
    }
}

fn list(rows: Value, columns: &[&str]) -> Answer {
    say(rows, |rows| table(rows, columns))
}

pub(crate) async fn run(Ctl { remote, command }: Ctl) -> Result<ExitCode> {
    let Answer { value, words } = match command {
        CtlCommand::Export(args) => archive::copy_world(&args, true).await?,
        CtlCommand::Import(args) => archive::copy_world(&args, false).await?,
        CtlCommand::Observe(command) => {
            observe::run(&Api::new(&remote)?, command, remote.json).await?;
            return Ok(ExitCode::SUCCESS);
        }
        command => ask(&Api::new(&remote)?, command).await?,
    };

    // Ignore a closed pipe: a reader such as `head` may have read enough.
    let written = writeln!(
        io::stdout(),
        "{}",
        if remote.json {
            print::json(&value)
        } else {
            words
        }
    );
    written.or_else(|error| {
        if error.kind() == io::ErrorKind::BrokenPipe {
            Ok(())
        } else {
            Err(error)
        }
    })?;

    Ok(if value.get("refusal").is_some() {
        ExitCode::FAILURE
    } else {
        ExitCode::SUCCESS
    })
}

async fn ask(api: &Api, command: CtlCommand) -> Result<Answer> {
    Ok(match command {
        CtlCommand::Pods => {
            let columns =
                ["name", "service", "address", "version", "shards", "entities", "load", "players", "draining"];
            list(api.get(&["pods"], &[]).await?, &columns)
        }
        CtlCommand::Shards => {
            let columns = ["name", "owner", "entities", "load", "epoch", "generation", "version", "pinned"];
            list(api.get(&["shards"], &[]).await?, &columns)
        }
        CtlCommand::Players { search, limit } => data::players(api, search, limit).await?,
        CtlCommand::Player { account, event } => say(api.get(&["players", &account], &[("event", event)]).await?, print::json),
        CtlCommand::Entity { entity } => say(api.get(&["entities", &entity], &[]).await?, print::json),
        CtlCommand::Move { shard, to } => say(api.post(&["move"], json!({ "shard": shard, "to": to })).await?, |it| {
            let [shard, from, to, pause] = ["shard", "from", "to", "pause_ms"].map(|key| text(&it[key]));
            format!("Moved {shard} from {from} to {to}, with a pause of {pause} ms.")
        }),
        CtlCommand::Drain { pod, undo } => {
            say(api.post(&["drain"], json!({ "pod": pod, "undo": undo })).await?, |_| {
                format!(
                    "{pod} {}.",
                    if undo { "takes work again" } else { "is giving its work away; `pods` shows what is left" }
                )
            })
        }
        CtlCommand::Kick { account, reason } => {
            say(api.post(&["kick"], json!({ "account": account, "reason": reason })).await?, |_| {
                format!("Kicked {account}.")
            })
        }
        CtlCommand::Ban { target, reason, seconds, shorten } => say(
            api.post(&["ban"], json!({ "target": target, "reason": reason, "seconds": seconds, "shorten": shorten }))
                .await?,
            |it| {
                let until = it["until"].as_str().map_or("for ever".to_owned(), |until| format!("until {until}"));
                format!("Banned {} {until}. Connections closed: {}.", text(&it["target"]), it["kicked"])
            },
        ),
        CtlCommand::Unban { target } => {
            say(api.post(&["unban"], json!({ "target": target })).await?, |_| format!("Lifted the ban on {target}."))
        }
        CtlCommand::Bans => list(api.get(&["bans"], &[]).await?, &["target", "since", "until", "by", "reason"]),
        CtlCommand::Broadcast { text } => say(api.post(&["broadcast"], json!({ "text": text })).await?, |it| {
            format!("Players told: {}.", it["players"])
        }),
        CtlCommand::Calls => list(api.get(&["world"], &[]).await?["calls"].take(), &["name", "kind", "part", "args"]),
        CtlCommand::Call { entity, name, args, key } => {
            let call = json!({ "entity": entity, "name": name, "args": args });
            say(call::send(api, call, key).await?, |it| match (&it["refusal"], &it["reply"]) {
                (Value::Null, Value::Null) => "Done.".to_owned(),
                (Value::Null, reply) => print::json(reply),
                (refusal, _) => format!("Refused: {} ({})", text(&refusal["reason"]), text(&refusal["code"])),
            })
        }
        CtlCommand::Audit { limit, before } => {
            let query = [("limit", Some(limit.to_string())), ("before", before.map(|before| before.to_string()))];
            list(api.get(&["audit"], &query).await?, &["number", "at", "operator", "action", "outcome", "request"])
        }
        CtlCommand::Tokens(CtlTokens::Create { name, scopes }) => {
            say(api.post(&["tokens"], json!({ "name": name, "scopes": scopes })).await?, |it| text(&it["token"]))
        }
        CtlCommand::Tokens(CtlTokens::List) => list(api.get(&["tokens"], &[]).await?, &["name", "scopes", "made"]),
        CtlCommand::Tokens(CtlTokens::Revoke { name }) => {
            say(api.post(&["tokens", "revoke"], json!({ "name": name })).await?, |_| format!("Revoked {name}."))
        }
        CtlCommand::Gifts(command) => data::gifts(api, command).await?,
        CtlCommand::Account(command) => data::account(api, command).await?,
        CtlCommand::Stats { days } => data::stats(api, days).await?,
        CtlCommand::Console => {
            api.get(&["world"], &[]).await?;
            say(json!({ "url": api.console() }), |_| api.console())
        }
        CtlCommand::Tables(CtlTables::Show) => say(api.get(&["tables"], &[]).await?, print::json),
        CtlCommand::Tables(CtlTables::Push { folder, dry_run: false }) => tables::push(api, &folder).await?,
        CtlCommand::Tables(CtlTables::Push { folder, dry_run: true }) => tables::preview(api, &folder).await?,
        CtlCommand::Export(_) | CtlCommand::Import(_) | CtlCommand::Observe(_) => unreachable!("`run` has taken these"),
    })
}
