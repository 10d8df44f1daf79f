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
/// What a request reads is what SQL has: all commits, and other changes after at most 30 s.
impl Ctx<'_> {
    /// Makes a request. `call` goes nowhere: it comes back in the [`Reply`](crate::Reply), as if it had been
    /// [asked](Self::ask) and the request's outcome were its own.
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

    /// As [`request`](Self::request), with the promises of a [durable call](Self::send_durably): it is committed with this
    /// function's changes, and its outcome is handled exactly once.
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

    /// From a base part: frees a key that this entity has claimed, unless for ever, and [commits](Self::commit).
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

    /// From a base part: changes this entity's score on a leaderboard, and gives it a label there. That is saved together
    /// with this function's other changes, so [commit](Self::commit) if it must show at once.
    pub fn score(&mut self, board: Board, score: Score, label: &str) {
        self.only_in(Side::Base, "score");
        self.effects.push(Effect::Journal(Box::new(
            self.external_request(board.scoring(score, label), None),
        )));
    }

    /// Records an event for analysts, with the time, this entity and its account. No handler gets it.
    ///
    /// A function that records one of more than 4 KiB is undone.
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
            // The key goes to a service that other worlds may use too, and they issue the same ids.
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
