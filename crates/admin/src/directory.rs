//! Finding players, whether they are connected or not, and showing all about one.

use std::{cmp::Reverse, time::Duration};

use axum::{Json, extract::Path};
use cellmesh_proto::{
    mesh::Service,
    operations::{
        FindAccountsRequest, ListPlayersRequest, Player, PlayerName, ReadHistoryRequest,
        gate_client::GateClient,
    },
    shard::{Id, Scanned},
};
use serde::Deserialize;
use serde_json::{Value, json};

use crate::{
    Admin, Answer, State, Store,
    access::Reader,
    audit::{self, page_size},
    failure::Failure,
    players::read_account,
    request::Parameters,
    timestamp,
};

/// Short, because those who are connected are listed even while SQL is away.
const NAMES_DEADLINE: Duration = Duration::from_secs(2);

#[derive(Deserialize)]
pub(crate) struct Search {
    #[serde(default)]
    search: String,
    limit: Option<u32>,
}

/// A player who is connected, and the name of its gate.
struct Session {
    gate: String,
    player: Player,
}

#[derive(Default)]
struct Connected {
    /// How many match, which may be more than `sessions` has.
    total: u32,
    /// Newest first.
    sessions: Vec<Session>,
    /// A gate that has not answered.
    silent_gate: Option<String>,
}

pub(crate) async fn list(
    admin: State,
    _: Reader,
    Parameters(Search { search, limit }): Parameters<Search>,
) -> Answer {
    let search = search.trim();
    let limit = page_size(limit)?;
    let mut incomplete = None;
    let mut note_failure = |Failure(_, reason)| incomplete = Some(reason);

    // One more than the limit, so that `total` shows whether there are more.
    let found = admin.find_accounts(search, limit + 1).await;
    let found = found.map_err(&mut note_failure).unwrap_or_default();
    // The gates list all who were found, so that none of those is taken for offline.
    let Connected {
        total: connected,
        sessions,
        silent_gate,
    } = admin.sessions(search, &found, limit).await;
    if let Some(gate) = silent_gate {
        note_failure(Failure::unavailable(format!(
            "{gate} does not answer, so its players show as offline"
        )));
    }
    let is_offline = |account: &&Id| {
        let mut connected = sessions.iter().map(|session| session.player.account);
        !connected.any(|other| other == Some(**account))
    };
    let offline = Vec::from_iter(found.iter().filter(is_offline));
    let total = connected as usize + offline.len();

    let online = sessions
        .iter()
        .map(|it| (it.player.account.unwrap_or_default(), Some(it)));
    let all = online.chain(offline.into_iter().map(|account| (*account, None)));
    let shown = Vec::from_iter(all.take(limit as usize));
    let accounts = shown.iter().map(|(account, _)| *account).collect();
    let names = admin.names_of(accounts).await;
    let names = names.map_err(&mut note_failure).unwrap_or_default();

    let rows = shown
        .into_iter()
        .map(|(account, session)| row(account, session, &names));
    Ok(Json(
        json!({ "total": total, "incomplete": incomplete, "players": Value::from_iter(rows) }),
    ))
}

#[derive(Deserialize)]
pub(crate) struct Filter {
    #[serde(default)]
    event: String,
}

pub(crate) async fn show(
    admin: State,
    _: Reader,
    Path(account): Path<String>,
    Parameters(Filter { event }): Parameters<Filter>,
) -> Answer {
    let account = read_account(&account)?;
    let kind = admin.check_account(account).await?;
    let request = &ReadHistoryRequest {
        event,
        account: Some(account),
        now: admin.node.now(),
    };
    let history =
        admin.admin_store(|mut store| async move { store.read_history(request.clone()).await });
    let (history, names) = tokio::try_join!(history, admin.names_of(vec![account]))?;
    let sessions = admin.sessions(&account.to_string(), &[], 1).await.sessions;

    let mut entities = Vec::new();
    for (id, kind) in [(account.to_string(), kind)]
        .into_iter()
        .chain(history.owned)
    {
        let named = names.iter().find(|it| it.entity == id.parse().ok());
        entities.push(json!({ "id": id, "kind": kind, "name": named.map(|it| &it.name) }));
    }
    let identities = history.identities.iter();
    let identities = identities.map(|it| json!({ "issuer": it.issuer, "subject": it.subject }));
    let bans = history.ban.iter().map(|ban| {
        json!({ "reason": ban.reason, "since": timestamp(ban.since), "until": ban.until.map(timestamp) })
    });
    let gifts = history
        .gifts
        .iter()
        .map(|it| json!({ "batch": it.batch, "at": timestamp(it.at) }));
    let events = history.events.iter().map(|event| {
        json!({
            "at": timestamp(event.at),
            "name": event.name,
            "entity": event.entity.unwrap_or_default().to_string(),
            "fields": event.fields.parse::<Value>().ok(),
        })
    });
    Ok(Json(json!({
        "account": account.to_string(),
        "player": row(account, sessions.first(), &names),
        "entities": entities,
        "identities": Value::from_iter(identities),
        "bans": Value::from_iter(bans),
        "events": Value::from_iter(events),
        "gifts": Value::from_iter(gifts),
        "audit": Value::from_iter(history.audit.into_iter().map(audit::row)),
    })))
}

/// `names` may have those of other accounts too.
fn row(account: Id, session: Option<&Session>, names: &[PlayerName]) -> Value {
    let player = session.map(|session| &session.player);
    let visitor = player.and_then(|player| player.visitor.as_ref());
    let playing = player.and_then(|player| player.playing);
    let is_given = |text: &&String| !text.is_empty();

    let own = Vec::from_iter(names.iter().filter(|it| it.account == Some(account)));
    let in_play = own.iter().find(|it| it.entity == playing).or(own.first());
    let login_name = player.map(|player| &player.name).filter(is_given);
    let name = login_name.or(in_play.map(|it| &it.name));
    json!({
        "account": account.to_string(),
        "online": session.is_some(),
        "names": Vec::from_iter(own.iter().map(|it| &it.name)),
        "name": name.cloned().unwrap_or_default(),
        "playing": playing.map(|id| id.to_string()),
        "subject": visitor.map(|visitor| &visitor.subject).filter(is_given),
        "address": visitor.map(|visitor| &visitor.address),
        "region": visitor.map(|visitor| &visitor.region).filter(is_given),
        "gate": session.map(|session| &session.gate),
        "since": player.map(|player| timestamp(player.since)),
        "trace": player.and_then(|player| player.trace.as_ref()),
    })
}

impl Admin {
    /// Takes an account's id, a connected player's avatar or login name, or a whole player name.
    pub(crate) async fn account_of(&self, player: &str) -> Result<Id, Failure> {
        const CANDIDATES_MAX: u32 = 1000;

        let id = player.parse::<Id>().ok();
        let sessions = self.sessions(player, &[], CANDIDATES_MAX).await.sessions;
        let is_meant = |it: &&Player| it.name == player || id.is_some() && it.playing == id;
        let connected = sessions.iter().map(|session| &session.player);
        let mut accounts = Vec::from_iter(connected.filter(is_meant).filter_map(|it| it.account));
        if id.is_none() {
            let found = self.find_accounts(player, CANDIDATES_MAX).await?;
            let mut names = self.names_of(found).await?;
            names.retain(|it| it.name.to_lowercase() == player.to_lowercase());
            accounts.extend(names.iter().filter_map(|it| it.account));
        }
        accounts.sort_unstable();
        accounts.dedup();

        match (&accounts[..], id) {
            ([account], _) => Ok(*account),
            (_, Some(id)) => self.check_account(id).await.map(|_| id),
            ([], None) => Err(Failure::not_found(format!(
                "no player is called `{player:.80}`; `cellmesh ctl players` finds accounts"
            ))),
            (several, None) => Err(Failure::bad_input(format!(
                "{} players are called `{player:.80}`; give an account from `cellmesh ctl players`",
                several.len()
            ))),
        }
    }

    /// The accounts that have this id, or a name that starts so.
    async fn find_accounts(&self, search: &str, limit: u32) -> Result<Vec<Id>, Failure> {
        if search.is_empty() {
            return Ok(Vec::new());
        }
        if let Ok(account) = read_account(search) {
            return match self.check_account(account).await {
                Ok(_) => Ok(vec![account]),
                Err(Failure(status, _)) if status.is_client_error() => Ok(Vec::new()),
                Err(failure) => Err(failure),
            };
        }
        let request = &FindAccountsRequest {
            search: search.to_owned(),
            limit,
        };
        let find = |mut store: Store| async move { store.find_accounts(request.clone()).await };
        Ok(self
            .admin_store_within(NAMES_DEADLINE, find)
            .await?
            .entities)
    }

    async fn names_of(&self, accounts: Vec<Id>) -> Result<Vec<PlayerName>, Failure> {
        if accounts.is_empty() {
            return Ok(Vec::new());
        }
        let request = &Scanned { entities: accounts };
        let list = |mut store: Store| async move { store.list_names(request.clone()).await };
        Ok(self.admin_store_within(NAMES_DEADLINE, list).await?.names)
    }

    /// The connected players who match a search or are among `accounts`. Each gate sends its newest `limit`, and all of `accounts`.
    async fn sessions(&self, search: &str, accounts: &[Id], limit: u32) -> Connected {
        let request = &ListPlayersRequest {
            search: search.to_owned(),
            accounts: accounts.to_vec(),
            limit,
        };
        let list = |channel| async { GateClient::new(channel).list_players(request.clone()).await };
        let mut connected = Connected::default();
        for (gate, answer) in self.ask_each(&[Service::Gate], list).await {
            let Ok(answer) = answer else {
                connected.silent_gate = Some(gate.name);
                continue;
            };
            connected.total += answer.total;
            for player in answer.players {
                let gate = gate.name.clone();
                connected.sessions.push(Session { gate, player });
            }
        }
        connected
            .sessions
            .sort_by_key(|session| Reverse(session.player.since));
        connected
    }
}
