//! Unique claims: keys, such as names or receipts, that only one entity can own.
//!
//! The `claims` table has one row for each key's digest, and the first insert wins. An ordinary
//! claim ends when its owner releases it or is destroyed. A `for_ever` claim never ends. The claims
//! of hand-offs are unrelated, and are in `records`.

use cellmesh_proto::shard::{
    ExternalRequest, ExternalResult, Id, external_request::Key, external_result::Cause,
};
use sqlx::Result;

use crate::sql::{Transaction, id_of, row};

/// How much of a key is stored as text for people to read. Only the digest decides uniqueness.
const SHOWN_BYTES_MAX: usize = 256;

pub(crate) async fn claim(
    transaction: &mut Transaction,
    by: &ExternalRequest,
    key: &Key,
) -> Result<ExternalResult> {
    let insert = "INSERT INTO claims (digest, purpose, key, entity, account, for_ever, at) VALUES {rows} ON CONFLICT DO NOTHING";
    let [purpose, shown] =
        [&key.space, &key.key].map(|text| &text[..text.floor_char_boundary(SHOWN_BYTES_MAX)]);
    let digest = &key.digest()[..];
    let row = row![
        digest,
        purpose,
        shown,
        by.entity,
        by.account,
        i64::from(key.for_ever),
        by.at
    ];
    if transaction.execute_bulk(insert, vec![row]).await? == 1 {
        return Ok(ExternalResult::granted());
    }

    let owner = transaction
        .fetch("SELECT entity FROM claims WHERE digest = $1", row![digest])
        .await?;
    let is_own = owner
        .into_iter()
        .any(|(owner,): (Option<_>,)| owner.map(id_of) == by.entity);
    Ok(ExternalResult::denial(
        if is_own {
            Cause::AlreadyOwn
        } else {
            Cause::Taken
        },
        "",
    ))
}

pub(crate) async fn release(transaction: &mut Transaction, entity: Id, key: &Key) -> Result<()> {
    let delete = "DELETE FROM claims WHERE digest = $1 AND entity = $2 AND for_ever = 0";
    transaction
        .execute(delete, row![&key.digest()[..], entity])
        .await
        .map(drop)
}

pub(crate) async fn release_all(transaction: &mut Transaction, entity: Id) -> Result<()> {
    transaction
        .execute(
            "DELETE FROM claims WHERE entity = $1 AND for_ever = 0",
            row![entity],
        )
        .await?;
    // Permanent claims stay, but lose their owner: a later entity with the same id must not find
    // them to be its own.
    transaction
        .execute(
            "UPDATE claims SET entity = NULL WHERE entity = $1",
            row![entity],
        )
        .await
        .map(drop)
}
