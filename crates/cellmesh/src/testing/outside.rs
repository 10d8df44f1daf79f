//! Fakes for a studio's servers, and for an operator's work on a game's data.

use std::collections::BTreeMap;

use bytes::Bytes;
use cellmesh_proto::{
    external_requests::{HTTP_BODY_BYTES_MAX, HTTP_PATIENCE, http_backoff, plain_code},
    shard::{
        Call, DurableCall, ExternalRequest, ExternalResult, Id, Part, Purpose,
        external_request::{self, Body},
        external_result::{self, Cause},
    },
};
use prost::Message;

use super::{
    World,
    store::{GiftBatch, Outgoing},
};
use crate::{Data, EntityId, Event, Time, data, ids};

type Endpoint = Box<dyn FnMut(HttpRequest) -> Option<(u16, String)> + Send>;

#[derive(Default)]
pub(super) struct Endpoints(BTreeMap<String, Endpoint>);

/// A request that a [fake endpoint](World::serve) receives.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct HttpRequest {
    /// The HTTP method, such as `POST`.
    pub method: String,
    /// The segments of the URL's path.
    pub path: Vec<String>,
    /// The query parameters, as names and values.
    pub query: Vec<(String, String)>,
    /// The body, which is JSON unless the game gave raw bytes.
    pub body: Bytes,
    /// A key that stays the same across the retries of one request.
    pub idempotency_key: String,
}

/// The limits of a batch of gift codes.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct GiftLimits {
    /// How many accounts may redeem one code. The default is 1.
    pub per_code: usize,
    /// How many of the codes one account may redeem. The default is 1.
    pub per_player: usize,
    /// When the codes expire. The default is never.
    pub expires: Option<Time>,
}

impl Default for GiftLimits {
    fn default() -> Self {
        Self {
            per_code: 1,
            per_player: 1,
            expires: None,
        }
    }
}

/// The outside world.
impl World {
    /// Adds or replaces a fake endpoint. The closure returns a status and a body, or `None` to act
    /// as unreachable.
    pub fn serve(
        &mut self,
        name: &str,
        endpoint: impl FnMut(HttpRequest) -> Option<(u16, String)> + Send + 'static,
    ) {
        self.endpoints.0.insert(name.to_owned(), Box::new(endpoint));
    }

    /// Makes a batch of gift codes.
    ///
    /// # Panics
    /// If the game's [check](crate::Game::checked_gifts) refuses the reward.
    #[track_caller]
    pub fn add_gifts(&mut self, codes: &[&str], reward: impl Data, limits: GiftLimits) {
        let GiftLimits {
            per_code,
            per_player,
            expires,
        } = limits;
        let reward = data::encode(&reward);
        if let Err(reason) = self.code.library.check_gift(reward.clone()) {
            panic!("the game refuses the reward: {reason}");
        }
        let codes = codes.iter().map(|code| plain_code(code)).collect();
        let expires_at = expires.map(|time| time.0);
        self.store.add_gifts(GiftBatch {
            codes,
            reward,
            expires_at,
            per_code,
            per_player,
        });
    }

    /// The events of one type that were [recorded](crate::Ctx::record) and have been saved, each
    /// with its entity.
    pub fn recorded<E: Event>(&self) -> Vec<(EntityId, E)> {
        let events = self
            .store
            .game_data
            .events()
            .iter()
            .filter(|(_, event)| event.name == E::NAME);
        let read = |fields| data::decode(fields).expect("an event has its type");
        events
            .map(|(by, event)| (EntityId(by.entity.unwrap_or_default()), read(&event.fields)))
            .collect()
    }

    /// Erases an account with what it [owns](crate::Making::owned), as an operator would. Time
    /// passes until that is done.
    #[track_caller]
    pub fn erase(&mut self, EntityId(account): EntityId) {
        let owned = self.store.game_data.owned_by(account);
        for entity in owned.into_iter().chain([account]) {
            let id = Id::hashed(ids::digest(&[&entity.to_bytes(), &self.now.to_be_bytes()]));
            let call = Call {
                purpose: Purpose::Erasure.into(),
                ..Call::default()
            };
            self.store
                .submit(DurableCall::from_outside(id, entity.part(Part::Base), call));
            self.wait_for(|world| world.store.outcome(id));
        }
        self.store.game_data.erase_events(account);
        self.store
            .outgoing
            .retain(|request| request.call.account() != Some(account));
    }

    pub(super) fn run_external_request(&mut self, external_request: Bytes) -> ExternalResult {
        match ExternalRequest::decode(external_request).expect("a shard sends an ExternalRequest") {
            ExternalRequest {
                body: Some(Body::Http(request)),
                ..
            } => self.endpoints.send(request),
            request => self.store.ask(request),
        }
    }

    pub(super) fn send_durable_requests(&mut self) {
        let now = self.now;
        let due = Vec::from_iter(
            self.store
                .outgoing
                .extract_if(.., |request| request.due <= now),
        );
        for Outgoing { call, attempts, .. } in due {
            let request = call.external_request.clone();
            let asked_at = ExternalRequest::decode(request.clone())
                .unwrap_or_default()
                .at;
            let result = self.run_external_request(request);
            if result.is_transient() && now < asked_at + HTTP_PATIENCE {
                let attempts = attempts + 1;
                self.store.outgoing.push(Outgoing {
                    call,
                    due: now + http_backoff(attempts),
                    attempts,
                });
            } else {
                self.store.answer(call, &result);
            }
        }
    }
}

impl Endpoints {
    fn send(&mut self, request: external_request::Http) -> ExternalResult {
        let Some(endpoint) = self.0.get_mut(&request.endpoint) else {
            return ExternalResult::denial(
                Cause::NoSuchEndpoint,
                format!("It is `{}`.", request.endpoint),
            );
        };
        if let Some(fault) = request.fault() {
            return fault;
        }
        let external_request::Http {
            method,
            path,
            query,
            body,
            content_type,
            key,
            ..
        } = request;
        let is_packed = content_type.is_empty() && !body.is_empty();
        let body = if is_packed {
            cellmesh_json::unpack(&body).to_string().into()
        } else {
            body
        };
        let query = query
            .as_chunks()
            .0
            .iter()
            .map(|[name, value]| (name.clone(), value.clone()))
            .collect();
        match endpoint(HttpRequest {
            method,
            path,
            query,
            body,
            idempotency_key: key.unwrap_or_default().to_string(),
        }) {
            None => ExternalResult::denial(Cause::Unreachable, ""),
            Some((_, body)) if body.len() > HTTP_BODY_BYTES_MAX => {
                ExternalResult::denial(Cause::TooLarge, "It is the response.")
            }
            Some((status, body)) => {
                let packed = cellmesh_json::pack_text(body.as_bytes()).into();
                external_result::Body::Http(external_result::Http {
                    status: status.into(),
                    body: body.into(),
                    packed,
                })
                .into()
            }
        }
    }
}
