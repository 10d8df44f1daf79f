//! What a game keeps in SQL besides its entities' records, and its queries on that.
//!
//! A query runs at once, on a snapshot. Every write is part of a save, and comes through the
//! [`outbox`](crate::outbox).

pub(crate) mod analytics;
pub(crate) mod boards;
pub(crate) mod claims;
mod cursors;
pub(crate) mod gifts;
pub(crate) mod projections;
pub(crate) mod tables;

use cellmesh_proto::shard::{
    ExternalRequest, ExternalResult,
    external_request::{Body, Find},
    external_result,
};
use sqlx::Result;

use self::cursors::CursorCipher;
use crate::sql::{Database, Mode, Transaction};

impl Database {
    pub(crate) async fn read(&self, request: ExternalRequest) -> Result<ExternalResult> {
        let mut transaction = self.begin_as(Mode::Snapshot).await?;
        let is_complete = projections::are_complete(&mut transaction, request.needs()).await?;
        let result = match request.body {
            _ if !is_complete => ExternalResult::denial(external_result::Cause::NotIndexedYet, ""),
            Some(Body::Find(find)) => self.find(&mut transaction, find).await?,
            Some(Body::Lookup(lookup)) => external_result::Body::Profiles(
                projections::look_up(&mut transaction, &lookup.entities).await?,
            )
            .into(),
            Some(Body::Ranking(ranking)) => {
                external_result::Body::Standings(boards::rank(&mut transaction, ranking).await?)
                    .into()
            }
            _ => ExternalResult::default(),
        };
        transaction.commit().await?;
        Ok(result)
    }

    async fn find(&self, transaction: &mut Transaction, mut find: Find) -> Result<ExternalResult> {
        let cipher = find
            .is_secret
            .then(|| CursorCipher::new(&self.key, find.index));
        if let (Some(cipher), Some(cursor)) = (&cipher, &find.after) {
            let Some(last) = cipher.decrypt(cursor) else {
                return Ok(ExternalResult::denial(
                    external_result::Cause::BadCursor,
                    "",
                ));
            };
            find.after = Some(last);
        }
        let mut page = projections::find(transaction, find.past_cursor()).await?;
        if let Some(cipher) = &cipher {
            page.next = page.next.map(|last| cipher.encrypt(&last));
        }
        Ok(external_result::Body::Page(page).into())
    }
}
