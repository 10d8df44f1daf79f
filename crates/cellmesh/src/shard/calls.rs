//! Calls that are answered, and calls to clients.

use std::time::Duration;

use bytes::Bytes;
use cellmesh_proto::{
    ShardId,
    client::{self, Outcome},
    shard::{Address, Asker, Call, Id, Part, Purpose, Response, Timer, payload, request, response},
};

use super::{
    Shard,
    link::{Link, call_event},
};
use crate::{
    AskId, Caller, Clients, Fault, Mailbox, Refusal,
    blueprint::ACCOUNT,
    function::{Failure, Input},
    message::{Settled, Topic},
    outside::Denied,
};

pub(crate) const ASK_TIMEOUT: Duration = Duration::from_secs(10);

pub(super) fn asker_of(from: Address, call: &Call) -> Option<Asker> {
    call.ticket.map(|ticket| Asker {
        part: Some(from),
        ticket: Some(ticket),
        ..Asker::default()
    })
}

pub(super) fn response_of(asker: Option<Asker>, result: Result<Bytes, Refusal>) -> Response {
    let outcome = result.map_or_else(
        |it| response::Outcome::Refusal(it.into_wire()),
        response::Outcome::Value,
    );
    Response {
        asker,
        outcome: Some(outcome),
    }
}

pub(super) fn result_of(response: Response) -> Option<Result<Bytes, Refusal>> {
    Some(match response.outcome? {
        response::Outcome::Value(value) => Ok(value),
        response::Outcome::Refusal(refusal) => Err(Refusal::from_wire(refusal)),
    })
}

/// The refusal of a client's call whose handler has run. If that passed the call on and heard nothing, the effect is open.
fn after_running(refusal: Refusal) -> client::Refusal {
    let is_open =
        refusal.cause() == Some(Fault::Timeout) || refusal.cause() == Some(Denied::Unreachable);
    refusal.into_wire().with_outcome(if is_open {
        Outcome::Unknown
    } else {
        Outcome::Ran
    })
}

/// What handles the outcome of a call.
pub(super) fn outcome_topic(call: &Call) -> Topic {
    if call.purpose() == Purpose::Creation {
        Topic::Created
    } else {
        Topic::Reply
    }
}

/// Between entities.
impl Shard {
    pub(super) fn take_call(&mut self, from: Address, id: Id, call: &Call, trace: &Bytes) {
        let caller = if call.purpose() == Purpose::Sequel {
            Caller::Engine
        } else {
            Caller::Entity(Mailbox::of(from))
        };
        let input = Input {
            args: &call.args,
            caller,
            asker: asker_of(from, call),
        };
        if let Some(asker) = input.asker
            && let Err(refusal) = self.check_kind(id, &call.name)
        {
            return self.respond(self.address(id), asker, Err(refusal), trace);
        }
        self.answer(id, &call.name, input, trace);
        if input.asker.is_none() {
            self.shelve_if_unknown(id, call, caller.mailbox().map(Mailbox::address));
        }
    }

    /// Runs a call, and tells whoever waits what came of it.
    pub(super) fn answer(&mut self, id: Id, name: &str, input: Input<'_>, trace: &Bytes) {
        let commits = self.commits.count;
        let result = match self.run_handlers(id, Topic::Call, name, input, trace) {
            Ok(None) => return,
            Ok(Some(reply)) => Ok(reply),
            Err(Failure::Refused(refusal)) => Err(refusal),
            Err(failure) => {
                let refusal = self.explain(id, name, input.caller, failure, trace);
                if let Some(asker) = input.asker {
                    self.refuse_unrun(self.address(id), asker, refusal, trace);
                }
                return;
            }
        };
        match input.asker {
            Some(asker) if self.commits.count > commits => {
                self.respond_after_commit(id, asker, result, trace)
            }
            Some(asker) => self.respond(self.address(id), asker, result, trace),
            None => {}
        }
    }

    /// Refuses a call that has had no effect. A client is told that, and so knows that it may send the call again.
    pub(super) fn refuse_unrun(
        &mut self,
        from: Address,
        asker: Asker,
        refusal: Refusal,
        trace: &Bytes,
    ) {
        if asker.ticket.is_some() {
            return self.respond(from, asker, Err(refusal), trace);
        }
        self.reply_to_client(
            from,
            asker,
            Err(refusal.into_wire().with_outcome(Outcome::NotRun)),
        );
    }

    fn reply_to_client(
        &mut self,
        part: Address,
        asker: Asker,
        result: Result<Bytes, client::Refusal>,
    ) {
        let is_askers = |link: &&mut Link| {
            (link.tether.client(), link.tether.turn) == (asker.session, asker.turn)
        };
        if let Some(link) = self.link_of(part).filter(is_askers) {
            link.reply(&asker, result);
        }
    }

    /// Sends the call of a wait, with other arguments if those are given.
    pub(super) fn ask(&mut self, id: Id, wait: Timer, args: Option<Bytes>, trace: &Bytes) {
        let (to, call) = (
            wait.asked.unwrap_or_default(),
            wait.call.clone().unwrap_or_default(),
        );
        let call = Call {
            ticket: wait.id,
            args: args.unwrap_or(call.args),
            ..call
        };
        let external_request = wait.external_request.clone();
        self.start_timer(id, wait);
        if external_request.is_empty() {
            self.send(self.address(id), to, payload::Body::Call(call), trace);
        } else {
            self.out.request(
                id,
                call.ticket,
                trace,
                request::Body::ExternalRequest(external_request),
            );
        }
    }

    pub(super) fn respond(
        &mut self,
        from: Address,
        asker: Asker,
        result: Result<Bytes, Refusal>,
        trace: &Bytes,
    ) {
        let (to, response) = (
            asker.part.unwrap_or_default(),
            response_of(Some(asker), result),
        );
        if to == from && asker.ticket.is_none() {
            // At once, so that it keeps its place among the calls to that client.
            self.take_response(to, response, trace);
        } else {
            self.send(from, to, payload::Body::Response(response), trace);
        }
    }

    pub(super) fn take_response(&mut self, to: Address, response: Response, trace: &Bytes) {
        let Some((asker, result)) = response.asker.zip(result_of(response)) else {
            return;
        };
        match asker.ticket {
            Some(ticket) if self.world.is_present(to) => {
                self.end_wait(to.id(), ticket, result, trace)
            }
            Some(_) => {}
            None => self.reply_to_client(to, asker, result.map_err(after_running)),
        }
    }

    pub(super) fn end_wait(
        &mut self,
        id: Id,
        ticket: Id,
        result: Result<Bytes, Refusal>,
        trace: &Bytes,
    ) {
        if let Some(wait) = self.take_timer(id, ticket) {
            self.settle(id, wait, result, trace);
        }
    }

    /// Ends a wait: its part is told, and then whoever it was asking for.
    pub(super) fn settle(
        &mut self,
        id: Id,
        wait: Timer,
        result: Result<Bytes, Refusal>,
        trace: &Bytes,
    ) {
        let (call, from) = (
            wait.call.unwrap_or_default(),
            Mailbox::of(wait.asked.unwrap_or_default()),
        );
        let topic = outcome_topic(&call);
        if wait.relay.is_none() && !self.takes(id, topic, &call.name) {
            self.out.log(
                Some(id),
                trace,
                format!(
                    "{0} was asked, but no handler takes `Reply<{0}>`",
                    call.name
                ),
            );
        }
        let settled = Settled::new(
            AskId(wait.id.unwrap_or_default()),
            from,
            call.args,
            result.clone(),
        );
        self.touch(self.address(id));
        self.queue(id, topic, &call.name, &settled, trace);
        self.due.extend(wait.relay.map(|asker| super::Due::Relay {
            id,
            asker: *asker,
            result,
            trace: trace.clone(),
        }));
    }
}

impl Clients {
    /// The part that a call to these clients is sent to, unless the sender tells them itself.
    pub(super) fn relay(self, sender: Address) -> Option<Address> {
        match self {
            Self::Of(entity) if entity.0 == sender.id() => None,
            Self::Of(entity) => Some(entity.0.part(Part::Client)),
            Self::Seeing(part) if part.address() == sender => None,
            Self::Seeing(part) => Some(part.address()),
            Self::In(space) => Some(space.cell().address()),
            Self::Everyone => Some(Id::of_shard(ShardId(0)).part(Part::Shard)),
        }
    }
}

/// To clients.
impl Shard {
    pub(super) fn tell(&mut self, from: Address, clients: Clients, call: Call, trace: &Bytes) {
        let Some(to) = clients.relay(from) else {
            return match clients {
                Clients::Of(_) => self.tell_own(from, call),
                _ => self.broadcast(from.id(), call),
            };
        };
        let body = match clients {
            Clients::Of(_) => payload::Body::Call(call),
            Clients::Seeing(_) | Clients::In(_) => payload::Body::Broadcast(call),
            Clients::Everyone => payload::Body::Proclaim(call),
        };
        self.send(from, to, body, trace);
    }

    pub(super) fn tell_own(&mut self, part: Address, call: Call) {
        if let Some(link) = self
            .world
            .resident_mut(part)
            .and_then(|entity| entity.link.as_mut())
        {
            link.events.push(call_event(call));
        }
    }

    /// Its own client gets it at once, in order with the calls that are for that client alone.
    pub(super) fn broadcast(&mut self, id: Id, call: Call) {
        let (entity, event) = (&mut self.world.entities[&id], call_event(call));
        let own_client = entity.link.as_mut().map(|link| {
            link.events.push(event.clone());
            link.client()
        });
        match &mut entity.base {
            Some(base) => (base.watch_links.values_mut())
                .filter(|link| Some(link.client()) != own_client)
                .for_each(|link| link.events.push(event.clone())),
            None => entity.shown.broadcasts.push(event),
        }
    }

    /// One shard passes these on, so that every client gets them in one order, and no sender needs a stream to each.
    pub(super) fn proclaim(&mut self, call: &Call, trace: &Bytes) {
        for shard in (0..self.world.base_shards.into()).map(ShardId) {
            let to = Id::of_shard(shard).part(Part::Shard);
            self.send(
                self.world.own_id().part(Part::Shard),
                to,
                payload::Body::Broadcast(call.clone()),
                trace,
            );
        }
    }

    pub(super) fn tell_accounts(&mut self, call: Call) {
        let (accounts, event) = (
            self.world
                .entities
                .values_mut()
                .filter(|it| it.kind == ACCOUNT),
            call_event(call),
        );
        accounts
            .filter_map(|account| account.link.as_mut())
            .for_each(|link| link.events.push(event.clone()));
    }
}
