//! The `AdminStore` gRPC service: the SQL behind the admin API.

mod access;
mod accounts;
pub(crate) mod operators;
mod players;

use std::sync::Arc;

use cellmesh_proto::{
    client::Close,
    operations::{
        AddBanRequest, AuditEntries, AuditEntry, Bans, Count, Erasure, FindAccountsRequest,
        GiftBatches, Gifts, History, Json, ListTokensRequest, Moment, Name, Nothing, PlayerNames,
        ReadAccountRequest, ReadAuditRequest, ReadHistoryRequest, ReadStatsRequest, Submission,
        Submitted, Token, Tokens, admin_store_server::AdminStore,
    },
    shard::{Id, Scanned},
};
use tonic::{Request, Response, Status};

use crate::sql::{Workload, Workloads};

pub(crate) struct Service(pub(crate) Arc<Workloads>);

fn count(rows: u64) -> Count {
    Count { count: rows as u32 }
}

/// Implements the service. Each method runs one piece of SQL work in the queries' workload.
macro_rules! methods {
    ($($method:ident($db:ident, $request:ident: $input:ty) -> $output:ty = $work:expr;)*) => {
        #[tonic::async_trait]
        impl AdminStore for Service {$(
            async fn $method(&self, request: Request<$input>) -> Result<Response<$output>, Status> {
                let $request = request.into_inner();
                self.0.run(Workload::Queries, |$db| async move { Ok(Result::<_, Status>::Ok($work)) }).await?.map(Response::new)
            }
        )*}
    };
}

methods! {
    add_ban(db, ban: AddBanRequest) -> Close = match db.add_ban(ban).await? {
        Ok(close) => close,
        Err(longer) => return Ok(Err(Status::already_exists(longer))),
    };
    lift_ban(db, target: Name) -> Count = count(db.lift_ban(target.name).await?);
    list_bans(db, moment: Moment) -> Bans = Bans { bans: db.list_bans(moment.now).await? };
    write_audit(db, entry: AuditEntry) -> Nothing = db.write_audit(entry).await.map(|()| Nothing {})?;
    read_audit(db, page: ReadAuditRequest) -> AuditEntries = AuditEntries { entries: db.read_audit(page).await? };
    add_token(db, token: Token) -> Count = count(db.add_token(token).await?);
    revoke_token(db, token: Name) -> Count = count(db.revoke_token(token.name).await?);
    list_tokens(db, wanted: ListTokensRequest) -> Tokens = Tokens { tokens: db.list_tokens(&wanted.sha256).await? };
    submit(db, submission: Submission) -> Submitted = db.submit(submission).await?;
    add_gifts(db, batch: Gifts) -> Nothing = match db.add_gifts(batch).await? {
        Ok(()) => Nothing {},
        Err(taken) => return Ok(Err(Status::already_exists(taken))),
    };
    list_gifts(db, only: Name) -> GiftBatches = GiftBatches { batches: db.list_gifts(&only.name).await? };
    expire_gifts(db, batch: Gifts) -> Count = count(db.expire_gifts(batch).await?);
    find_accounts(db, it: FindAccountsRequest) -> Scanned = Scanned { entities: db.find_accounts(it).await? };
    list_names(db, accounts: Scanned) -> PlayerNames = PlayerNames { names: db.list_names(accounts.entities).await? };
    read_history(db, it: ReadHistoryRequest) -> History = db.read_history(it).await?;
    list_owned(db, account: Id) -> Scanned = Scanned { entities: db.owned(account).await? };
    read_account(db, it: ReadAccountRequest) -> Json =
        Json { text: db.read_account(it.account.unwrap_or_default(), it.skipped_events).await?.to_string() };
    erase_account(db, it: Erasure) -> Count = count(db.erase_account(it.account.unwrap_or_default(), it.now).await?);
    read_stats(db, it: ReadStatsRequest) -> Json = Json { text: db.stats(it.days, it.now).await?.to_string() };
}
