//! Calls that are answered, and calls to clients.

use std::time::Duration;

use bytes::Bytes;
use cellmesh_proto::{
    ShardId,
    shard::{Address, Asker, Call, Id, Part, Purpose, Response, Timer, note, request, response},
};

use super::{Shard, link::call_event};
use crate::{
    AskId, Caller, Clients, Fault, Mailbox, Refusal,
    blueprint::ACCOUNT,
    function::Input,
    message::{Settled, Topic},
};

pub(crate) const ASK_TIMEOUT: Duration = Duration::from_secs(10);

pub(super) fn asker_of(from: Address, call: &Call) -> Option<Asker> {
    call.ticket.map(|ticket| Asker { part: Some(from), ticket: Some(ticket), ..Asker::default() })
}

pub(super) fn response_of(asker: Option<Asker>, result: Result<Bytes, Refusal>) -> Response {
    let outcome = result.map_or_else(|it| response::Outcome::Refusal(it.into_wire()), response::Outcome::Value);
    Response { asker, outcome: Some(outcome) }
}

pub(super) fn result_of(response: Response) -> Option<Result<Bytes, Refusal>> {
    Some(match response.outcome? {
        response::Outcome::Value(value) => Ok(value),
        response::Outcome::Refusal(refusal) => Err(Refusal::from_wire(refusal)),
    })
}

/// What handles the outcome of a call.
pub(super) fn outcome_topic(call: &Call) -> Topic {
    if call.purpose() == Purpose::Creation { Topic::Created } else { Topic::Reply }
}

/// Between entities.
impl Shard {
    pub(super) fn take_call(&mut self, from: Address, id: Id, call: &Call, trace: &Bytes) {
        let caller = if call.purpose() == Purpose::Sequel { Caller::Engine } else { Caller::Entity(Mailbox::of(from)) };
        let input = Input { args: &call.args, caller, asker: asker_of(from, call) };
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
        let result = self.dispatch(id, Topic::Call, name, input, trace).transpose();
        match input.asker.zip(result) {
            Some((asker, result)) if self.commits.count > commits => {
                self.respond_after_commit(id, asker, result, trace)
            }
            Some((asker, result)) => self.respond(self.address(id), asker, result, trace),
            None => {}
        }
    }

    /// Sends the call of a wait, with other arguments if those are given.
    pub(super) fn ask(&mut self, id: Id, wait: Timer, args: Option<Bytes>, trace: &Bytes) {
        let (to, call) = (wait.asked.unwrap_or_default(), wait.call.clone().unwrap_or_default());
        let call = Call { ticket: wait.id, args: args.unwrap_or(call.args), ..call };
        let errand = wait.errand.clone();
        match self.start_timer(id, wait) {
            Ok(()) if !errand.is_empty() => self.out.request(id, call.ticket, trace, request::Body::Errand(errand)),
            Ok(()) => self.send(self.address(id), to, note::Body::Call(call), trace),
            Err(wait) => self.settle(id, *wait, Err(Fault::Overloaded.into()), trace),
        }
    }

    pub(super) fn respond(&mut self, from: Address, asker: Asker, result: Result<Bytes, Refusal>, trace: &Bytes) {
        let (to, response) = (asker.part.unwrap_or_default(), response_of(Some(asker), result));
        if to == from && asker.ticket.is_none() {
            // At once, so that it keeps its place among the calls to that client.
            self.take_response(to, response, trace);
        } else {
            self.send(from, to, note::Body::Response(response), trace);
        }
    }

    pub(super) fn take_response(&mut self, to: Address, response: Response, trace: &Bytes) {
        let Some((asker, result)) = response.asker.zip(result_of(response)) else { return };
        match asker.ticket {
            Some(ticket) if self.world.is_present(to) => self.end_wait(to.id(), ticket, result, trace),
            Some(_) => {}
            None => {
                let link = self
                    .link_of(to)
                    .filter(|link| (link.tether.client(), link.tether.turn) == (asker.session, asker.turn));
                link.into_iter().for_each(|link| link.reply(&asker, result.clone()));
            }
        }
    }

    pub(super) fn end_wait(&mut self, id: Id, ticket: Id, result: Result<Bytes, Refusal>, trace: &Bytes) {
        if let Some(wait) = self.take_timer(id, ticket) {
            self.settle(id, wait, result, trace);
        }
    }

    /// Ends a wait: its part is told, and then whoever it was asking for.
    pub(super) fn settle(&mut self, id: Id, wait: Timer, result: Result<Bytes, Refusal>, trace: &Bytes) {
        let (call, from) = (wait.call.unwrap_or_default(), Mailbox::of(wait.asked.unwrap_or_default()));
        let topic = outcome_topic(&call);
        if wait.relay.is_none() && !self.takes(id, topic, &call.name) {
            self.out.log(Some(id), trace, format!("{0} was asked, but no handler takes `Reply<{0}>`", call.name));
        }
        let settled = Settled::new(AskId(wait.id.unwrap_or_default()), from, call.args, result.clone());
        self.touch(self.address(id));
        self.queue(id, topic, &call.name, &settled, trace);
        self.due.extend(wait.relay.map(|asker| super::Due::Relay { id, asker: *asker, result, trace: trace.clone() }));
    }
}

/// To clients.
impl Shard {
    pub(super) fn tell(&mut self, from: Address, clients: Clients, call: Call, trace: &Bytes) {
        let (to, body) = match clients {
            Clients::Of(entity) if entity.0 == from.id() => return self.tell_own(from, call),
            Clients::Of(entity) => (entity.0.part(Part::Client), note::Body::Call(call)),
            Clients::Seeing(part) if part.address() == from => return self.broadcast(from.id(), call),
            Clients::Seeing(part) => (part.address(), note::Body::Broadcast(call)),
            Clients::In(space) => (space.cell().address(), note::Body::Broadcast(call)),
            Clients::Everyone => (Id::of_shard(ShardId(0)).part(Part::Shard), note::Body::Proclaim(call)),
        };
        self.send(from, to, body, trace);
    }

    pub(super) fn tell_own(&mut self, part: Address, call: Call) {
        if let Some(link) = self.world.resident_mut(part).and_then(|entity| entity.link.as_mut()) {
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
            self.send(self.world.own_id().part(Part::Shard), to, note::Body::Broadcast(call.clone()), trace);
        }
    }

    pub(super) fn tell_accounts(&mut self, call: Call) {
        let (accounts, event) = (self.world.entities.values_mut().filter(|it| it.kind == ACCOUNT), call_event(call));
        accounts.filter_map(|account| account.link.as_mut()).for_each(|link| link.events.push(event.clone()));
    }
}
