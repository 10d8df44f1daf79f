//! Finding players by name, and what support staff see of one.
//!
//! `projections` has a row for each part of an entity. Part 1 is the base part, which has the owner.

use std::{collections::BTreeSet, ops::Range};

use cellmesh_proto::{
    operations::{
        Ban, FindAccountsRequest, History, PlayerName, ReadHistoryRequest,
        history::{Event, Identity, Redemption},
    },
    player_names,
    shard::Id,
};
use sqlx::Result;

use super::operators::audit_entry;
use crate::sql::{Database, id_of, row};

/// The most rows in each list of a player's history.
const HISTORY_MAX: i64 = 50;

impl Database {
    /// The accounts that have a matching name, in the order of those names.
    pub(crate) async fn find_accounts(&self, request: FindAccountsRequest) -> Result<Vec<Id>> {
        let Some(Range { mut start, end }) = player_names::range(&request.search) else {
            return Ok(Vec::new());
        };
        // The limit is in the subquery, so that no query plan joins more than one page.
        let select = "SELECT key, coalesce(account, page.entity) FROM (SELECT key, entity FROM index_keys
                          WHERE index_id = $1 AND key >= $2 AND key < $3 ORDER BY key LIMIT $4) page
                      JOIN projections ON projections.entity = page.entity AND part = 1 ORDER BY key";
        let limit = request.limit as usize;
        let mut accounts = Vec::new();
        // An account can match by several keys, so one page may not be enough.
        while accounts.len() < limit {
            let cells = row![player_names::INDEX, &start[..], &end[..], limit as u64];
            let page: Vec<(Vec<u8>, Vec<u8>)> = self.fetch(select, cells).await?;
            let is_last = page.len() < limit;
            for (key, account) in page {
                let account = id_of(account);
                if accounts.len() < limit && !accounts.contains(&account) {
                    accounts.push(account);
                }
                // The first possible key after this one.
                start = [key, vec![0]].concat();
            }
            if is_last {
                break;
            }
        }
        Ok(accounts)
    }

    /// The names of these accounts, and of the entities that they own.
    pub(crate) async fn list_names(&self, accounts: Vec<Id>) -> Result<Vec<PlayerName>> {
        // The keys must be found by entity. Given the index's id, or leave to reorder the joins, a
        // planner without statistics would read the names of all players instead.
        let select = "WITH wanted (account) AS (VALUES {rows}),
                          own AS MATERIALIZED (SELECT account, entity FROM projections WHERE account IN (SELECT account FROM wanted)
                                               UNION SELECT account, account FROM wanted),
                          keys AS MATERIALIZED (SELECT account, own.entity, index_id, key FROM own CROSS JOIN index_keys
                                                WHERE index_keys.entity = own.entity)
                      SELECT account, entity, index_id, key FROM keys";
        let accounts = accounts.into_iter().map(|id| row![id]).collect();
        let mut transaction = self.begin().await?;
        let keys: Vec<(_, _, i64, Vec<u8>)> = transaction.fetch_bulk(select, accounts).await?;
        transaction.commit().await?;

        let mut names = BTreeSet::new();
        for (account, entity, index, key) in keys {
            if index == player_names::INDEX {
                names.insert((player_names::name_in(&key), id_of(account), id_of(entity)));
            }
        }
        let player_name = |(name, account, entity)| PlayerName {
            account: Some(account),
            entity: Some(entity),
            name,
        };
        Ok(names.into_iter().map(player_name).collect())
    }

    pub(crate) async fn read_history(&self, request: ReadHistoryRequest) -> Result<History> {
        let account = request.account.unwrap_or_default();
        let mut history = History::default();

        let select =
            "SELECT entity, kind FROM projections WHERE account = $1 AND part = 1 ORDER BY entity";
        for (entity, kind) in self.fetch(select, row![account]).await? {
            history.owned.insert(id_of(entity).to_string(), kind);
        }

        let select = "SELECT issuer, subject FROM identities WHERE account = $1";
        for (issuer, subject) in self.fetch(select, row![account]).await? {
            history.identities.push(Identity { issuer, subject });
        }

        let select = "SELECT reason, operator, since, until FROM bans WHERE target = $1 AND (until IS NULL OR until > $2)";
        let target = account.to_string();
        let ban: Option<(String, String, i64, Option<i64>)> = self
            .fetch_optional(select, row![&*target, request.now])
            .await?;
        history.ban = ban.map(|(reason, operator, since, until)| Ban {
            target,
            reason,
            operator,
            since: since.cast_unsigned(),
            until: until.map(i64::cast_unsigned),
        });

        let select = "SELECT at, name, entity, fields FROM events WHERE account = $1 AND ($3 = '' OR name = $3) ORDER BY at DESC LIMIT $2";
        let events: Vec<(i64, String, Vec<u8>, String)> = self
            .fetch(select, row![account, HISTORY_MAX, &*request.event])
            .await?;
        for (at, name, entity, fields) in events {
            history.events.push(Event {
                at: at.cast_unsigned(),
                name,
                entity: Some(id_of(entity)),
                fields,
            });
        }

        let select = "SELECT batch, at FROM gift_uses WHERE account = $1 ORDER BY at DESC LIMIT $2";
        let gifts: Vec<(String, i64)> = self.fetch(select, row![account, HISTORY_MAX]).await?;
        for (batch, at) in gifts {
            let at = at.cast_unsigned();
            history.gifts.push(Redemption { batch, at });
        }

        let select = "SELECT at, nonce, operator, action, request, outcome, trace FROM audit
                      WHERE subject IN (SELECT entity FROM projections WHERE account = $1 UNION SELECT $1)
                      ORDER BY at DESC LIMIT $2";
        let entries = self.fetch(select, row![account, HISTORY_MAX]).await?;
        history.audit = entries.into_iter().map(audit_entry).collect();
        Ok(history)
    }
}
