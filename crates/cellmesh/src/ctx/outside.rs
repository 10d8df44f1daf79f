//! Requests that leave the shard.

use std::time::Duration;

use cellmesh_proto::shard::{
    ExternalRequest, Id, external_request::AnalyticsEvent, external_request::Body,
};
use prost::Message;

use crate::{
    Asking, Call, Ctx, Event, Sending, data,
    ids::{Side, digest},
    outside::{Board, Claim, DurableRequest, Request, Score},
    shard::{ASK_TIMEOUT, Address, DurableKind, Effect},
};

/// Stored data and the [`outside`](crate::outside) world.
///
/// A request reads from SQL, so it sees every commit, and other changes after at most 30 s.
impl Ctx<'_> {
    /// Makes an external request. `call` is not sent anywhere: it comes back in the
    /// [`Reply`](crate::Reply), with the request's outcome as its result, as if it had been
    /// [asked](Self::ask).
    pub fn request<R: Request, C: Call<Reply = R::Reply>>(
        &mut self,
        request: R,
        call: C,
    ) -> Asking<'_, C> {
        let id = self.ids.id();
        let body = request.external_request();
        let extra_millis = if let Body::Http(http) = &body {
            http.deadline_millis.into()
        } else {
            0
        };
        let external_request = self.external_request(body, Some(id)).encode_to_vec().into();
        self.wait_for(id, Address::outside(), &call, Some(external_request))
            .timeout(ASK_TIMEOUT + Duration::from_millis(extra_millis))
    }

    /// Like [`request`](Self::request), with the guarantees of a [durable
    /// call](Self::send_durably): the request is committed with this function's changes, and its
    /// outcome is handled exactly once.
    pub fn request_durably<R: DurableRequest, C: Call<Reply = R::Reply>>(
        &mut self,
        request: R,
        call: C,
    ) -> Sending<'_, C> {
        let id = self.ids.id();
        let body = request.external_request();
        if !matches!(body, Body::Http(_)) {
            assert!(
                self.world.side() == Side::Base,
                "a claim or a gift code is for a base part"
            );
        }
        let external_request = self.external_request(body, Some(id)).encode_to_vec().into();
        self.push_durable_call(
            id,
            Address::outside(),
            DurableKind::External(external_request),
            &call,
        )
    }

    /// From a base part: frees a key that this entity has claimed, and [commits](Self::commit). A
    /// key that was claimed [for ever](Claim::for_ever) stays claimed.
    pub fn release_claim(&mut self, claim: Claim) {
        self.only_in(Side::Base, "release_claim");
        let id = self.ids.id();
        let external_request = self.external_request(Body::Release(claim.0), None);
        self.effects.extend([
            Effect::Unanswered {
                order: id,
                request: Box::new(external_request),
            },
            Effect::Commit,
        ]);
    }

    /// From a base part: changes this entity's score and label on a leaderboard. The change is
    /// saved together with this function's other changes, so [commit](Self::commit) if it must show
    /// at once.
    pub fn score(&mut self, board: Board, score: Score, label: &str) {
        self.only_in(Side::Base, "score");
        self.effects.push(Effect::Journal(Box::new(
            self.external_request(board.scoring(score, label), None),
        )));
    }

    /// Records an analytics event, with the time, this entity and its account. No handler receives
    /// the event.
    ///
    /// A function that records an event of more than 4 KiB is undone.
    pub fn record<E: Event>(&mut self, event: E) {
        let event = AnalyticsEvent {
            name: E::NAME.to_owned(),
            fields: data::encode(&event),
        };
        self.effects.push(Effect::Journal(Box::new(
            self.external_request(Body::Record(event), None),
        )));
    }

    fn external_request(&self, mut body: Body, key: Option<Id>) -> ExternalRequest {
        if let Body::Http(http) = &mut body {
            // Other worlds issue the same ids and may use the same service, so the time is hashed
            // into the idempotency key.
            http.key = key
                .map(|id| Id::from_bytes(digest(&[&id.to_bytes(), &self.world.now.to_be_bytes()])));
        }
        ExternalRequest {
            entity: Some(self.entity().id()),
            account: self.entity().account(),
            at: self.world.utc(),
            body: Some(body),
        }
    }
}
