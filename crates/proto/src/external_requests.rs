//! The rules of external requests that the persistence service and the test world share.

use bytes::Bytes;
use prost::Message;

use crate::{
    Micros, SECOND,
    shard::{
        CallChange, DurableCall, ExternalRequest, ExternalResult, Id, Response,
        external_request::{self, scoring::Change},
        external_result::{Body, Cause, Denial},
        response::Outcome,
    },
};

/// The size limit of a request to an endpoint, and of the response.
pub const HTTP_BODY_BYTES_MAX: usize = 256 << 10;
/// For how long a durable request is retried.
pub const HTTP_PATIENCE: Micros = 72 * 3600 * SECOND;
/// Profiles or standings in one answer, at most.
pub const PAGE_MAX: u32 = 200;
/// A page ends early when its profiles have this many bytes.
pub const PAGE_BYTES_MAX: usize = 1 << 20;

/// Normalises a gift code, so that case, punctuation and look-alike letters do not matter.
pub fn plain_code(typed: &str) -> String {
    let plain = |letter: char| match letter.to_ascii_uppercase() {
        'O' => '0',
        'I' | 'L' => '1',
        letter => letter,
    };
    typed
        .chars()
        .filter(|letter| letter.is_alphanumeric())
        .take(65)
        .map(plain)
        .collect()
}

/// The backoff before a durable request's next attempt: one second, doubling up to about four
/// minutes.
pub fn http_backoff(attempts: u32) -> Micros {
    SECOND << attempts.saturating_sub(1).min(8)
}

impl ExternalResult {
    /// The result of a refused request.
    pub fn denial(cause: Cause, detail: impl Into<String>) -> Self {
        Body::Denial(Denial {
            cause: cause.into(),
            detail: detail.into(),
        })
        .into()
    }

    /// The result of a successful claim: MessagePack's nil.
    pub fn granted() -> Self {
        Body::Value(Bytes::from_static(&[0xc0])).into()
    }

    /// Whether the result is a transient failure, which is worth a retry.
    pub fn is_transient(&self) -> bool {
        match &self.body {
            Some(Body::Denial(denial)) => {
                matches!(denial.cause(), Cause::Unreachable | Cause::Overloaded)
            }
            Some(Body::Http(response)) => matches!(response.status, 408 | 429 | 500..),
            _ => false,
        }
    }
}

impl From<Body> for ExternalResult {
    fn from(body: Body) -> Self {
        Self { body: Some(body) }
    }
}

impl DurableCall {
    /// The account that this call's external request is for.
    pub fn account(&self) -> Option<Id> {
        ExternalRequest::decode(self.external_request.clone())
            .ok()?
            .account
    }

    /// Attaches the result of this call's external request, for the way back to the sender.
    pub fn answered(self, external_result: &ExternalResult) -> Self {
        let outcome = Some(Outcome::Value(external_result.encode_to_vec().into()));
        Self {
            response: Some(Response {
                asker: None,
                outcome,
            }),
            ..self
        }
    }
}

impl CallChange {
    /// A key that sorts the changes of one save in the order in which they were made.
    pub fn order(&self) -> (u64, u64) {
        (self.version, self.id.unwrap_or_default().low)
    }
}

/// Whether a shard's [complete projections](crate::shard::Records::complete_projections) have all
/// that a query needs.
pub fn has_projections(complete: &[u8], needs: &[i64]) -> bool {
    needs
        .iter()
        .all(|id| complete.as_chunks().0.contains(&id.to_be_bytes()))
}

impl ExternalRequest {
    /// The ids of the indexes and public fields that the request reads.
    pub fn needs(&self) -> &[i64] {
        match &self.body {
            Some(external_request::Body::Find(find)) => &find.needs,
            Some(external_request::Body::Lookup(lookup)) => &lookup.needs,
            _ => &[],
        }
    }
}

impl external_request::Find {
    /// Narrows the key range to the keys after the cursor, which must already be decrypted. No
    /// cursor can widen the range, so a forged one cannot get past the query's filters.
    #[must_use]
    pub fn past_cursor(mut self) -> Self {
        match self.after.take() {
            Some(last) if self.descending => self.to = self.to.min(last),
            Some(last) => self.from = self.from.max([&last[..], &[0]].concat().into()),
            None => {}
        }
        self
    }
}

impl external_request::Scoring {
    /// The new score, given the old one. `None` removes the entity from the board.
    pub fn after(&self, old: Option<i64>) -> Option<i64> {
        Some(match self.change? {
            Change::Set(score) => score,
            Change::Add(points) => old.unwrap_or(0).saturating_add(points),
            Change::Best(score) => old.map_or(score, |old| old.max(score)),
        })
    }
}

impl external_request::Http {
    /// The denial for a request that may not be sent: its path is unsafe, or it is too large.
    pub fn fault(&self) -> Option<ExternalResult> {
        // A server may decode an escaped slash and then follow `..` out of the endpoint's path.
        let climbs = |segment: &String| {
            segment
                .split(['/', '\\'])
                .any(|piece| ["", ".", ".."].contains(&piece.trim()))
        };
        let bytes = self
            .path
            .iter()
            .chain(&self.query)
            .map(String::len)
            .sum::<usize>()
            + self.body.len();

        if self
            .path
            .iter()
            .any(|segment| climbs(segment) || segment.contains(char::is_control))
        {
            Some(ExternalResult::denial(Cause::BadPath, ""))
        } else {
            (bytes > HTTP_BODY_BYTES_MAX)
                .then(|| ExternalResult::denial(Cause::TooLarge, "It is the request."))
        }
    }
}

impl crate::shard::external_request::Key {
    /// What decides whether two claims are for the same key.
    pub fn digest(&self) -> [u8; 32] {
        crate::digest(&[self.space.as_bytes(), self.key.as_bytes()])
    }
}
