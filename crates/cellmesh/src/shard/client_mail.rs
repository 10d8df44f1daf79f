//! What comes from a gate: a client's envelopes, and receipts for frames.

use bytes::Bytes;
use cellmesh_proto::{
    client::Close,
    shard::{Address, Call, Envelope, FrameReceipt, Id, Part, Payload, VoidTokens, payload},
};

use super::{
    Shard,
    link::{Link, Tether},
    sessions::expired,
};
use crate::{Caller, EntityId, Fault, blueprint::ACCOUNT, function::Input, ids::Side};

/// A client keeps each call until a frame confirms it, and a base part that has no news sends few.
const CALLS_BETWEEN_FRAMES_MAX: u64 = 64;

impl Shard {
    pub(super) fn take_client_envelope(&mut self, envelope: &Envelope) {
        let (to, session) = (
            envelope.to.unwrap_or_default(),
            envelope.stream.unwrap_or_default(),
        );
        let (id, Payload { trace, body }) = (to.id(), envelope.payload.clone().unwrap_or_default());
        let is_for_account = to.part() == Part::Base && envelope.turn == 0;
        match &body {
            Some(payload::Body::VoidTokens(tokens)) => {
                if self.void_tokens(id, *tokens) {
                    self.out.mail_for_gate_of(session).voided.push(session.low);
                }
                return;
            }
            Some(payload::Body::Login(login))
                if is_for_account && !self.residence.shelved.contains_key(&to) =>
            {
                if login.attempt > 0 {
                    // Whoever has a token has had the Welcome that brought it.
                    self.void_tokens(
                        id,
                        VoidTokens {
                            origin: login.origin,
                            attempt: login.token_attempt,
                        },
                    );
                    if self
                        .world
                        .entities
                        .get(&id)
                        .is_some_and(|it| self.world.now < it.base().resumes_from)
                    {
                        return;
                    }
                }
                let is_new = !self.world.entities.contains_key(&id);
                if is_new {
                    if login.attempt > 0 {
                        return self.out.kick(session, expired());
                    }
                    self.create_base(id, self.new_entity(ACCOUNT), &trace);
                    self.deliver_local();
                }
                self.log_in(id, session, login, &trace);
                // The game has refused the very first login, so there is no player to keep an account for.
                if is_new && self.world.entities[&id].control.is_none() {
                    self.destroy(id);
                }
            }
            _ if to.part() == Part::Cell && self.world.side() == Side::Base => {
                self.provide_cell_link(id)
            }
            _ => {}
        }
        let is_its = |link: &&mut Link| {
            (link.tether.session, link.tether.turn) == (Some(session), envelope.turn)
        };
        let Some(link) = self.link_of(to).filter(is_its) else {
            // Another part may not have heard of the session yet. An account knows that it is over.
            if is_for_account {
                self.out
                    .kick(session, Close::new("unavailable", "the session has ended"));
            }
            return;
        };
        let body = body.filter(|_| link.inbox.accept(envelope.number, envelope.floor));
        let progress = link.inbox.progress();
        match body {
            // A client that resumes sends again what it does not know to have run.
            Some(payload::Body::Call(call)) if call.client_number > link.last_call => {
                link.last_call = call.client_number;
                if link.last_call.is_multiple_of(CALLS_BETWEEN_FRAMES_MAX) {
                    link.framed_at = 0;
                }
                let asker = link.asker(to, &call);
                match self
                    .world
                    .resident(to)
                    .and_then(|entity| entity.control.as_ref()?.account)
                {
                    Some(account) => {
                        let input = Input {
                            args: &call.args,
                            caller: Caller::Client(EntityId(account)),
                            asker: Some(asker),
                        };
                        if self.reports_unknown_arguments {
                            self.report_unknown_arguments(id, &call, &trace);
                        }
                        self.world.is_caller_over_budget = self.is_over_budget(to);
                        self.answer(id, &call.name, input, &trace);
                        self.world.is_caller_over_budget = false;
                    }
                    None => {
                        let refusal = Fault::NotInASpace
                            .because(format!("{:.64}: the entity is in no space", call.name));
                        self.refuse_unrun(to, asker, refusal, &trace);
                    }
                }
            }
            Some(payload::Body::Disconnect(goodbye)) if goodbye.logout => self.log_out(id, &trace),
            Some(payload::Body::Disconnect(_)) => self.lose_client(id, &trace),
            _ => {}
        }
        self.acknowledge(envelope, progress);
    }

    /// The call runs all the same, as it would for a client of another version.
    fn report_unknown_arguments(&mut self, id: Id, call: &Call, trace: &Bytes) {
        let exposed = &self.world.blueprint.schema.kinds[self.world.entities[&id].kind].calls;
        let Some(shape) = exposed
            .iter()
            .find(|it| it.name == call.name)
            .and_then(|it| it.args.as_ref())
        else {
            return;
        };
        let Ok(mut args) = cellmesh_replica::decode(&call.args) else {
            return;
        };
        if let Some(unknown) = cellmesh_replica::remove_unknown_names(shape, &mut args) {
            self.out.log(
                Some(id),
                trace,
                format!("a client has called {}, and {unknown}", call.name),
            );
        }
    }

    /// The link of a part that is here, or of a cell part that is in no space and whose base part is here.
    pub(super) fn link_of(&mut self, part: Address) -> Option<&mut Link> {
        let is_own = part.part() == self.world.side().part();
        let entity = self.world.entities.get_mut(&part.id())?;
        if is_own {
            entity.link.as_deref_mut()
        } else {
            entity.base.as_mut()?.cell_link.as_deref_mut()
        }
    }

    /// Gives a cell part that is at home the link that its client should have, or none.
    pub(super) fn provide_cell_link(&mut self, id: Id) {
        let tether = Tether::of(self.attachment(id).control.as_ref());
        if let Some(base) = self
            .world
            .entities
            .get_mut(&id)
            .and_then(|entity| entity.base.as_mut())
        {
            Link::follow(&mut base.cell_link, tether, &mut self.mint, self.world.now);
        }
    }

    /// As [`provide_cell_link`](Self::provide_cell_link), if the cell part has a link here already.
    pub(super) fn renew_cell_link(&mut self, id: Id) {
        if self
            .world
            .entities
            .get(&id)
            .and_then(|entity| entity.base.as_ref())
            .is_some_and(|it| it.cell_link.is_some())
        {
            self.provide_cell_link(id);
        }
    }

    pub(super) fn take_frame_receipt(&mut self, receipt: &FrameReceipt) {
        let (id, session, now) = (
            receipt.entity.unwrap_or_default(),
            receipt.session.unwrap_or_default(),
            self.world.now,
        );
        // Says whether the link is the receipt's, and has been turned down.
        let is_unwanted = |link: &mut Box<Link>| {
            let is_this = Some(link.frame_stream) == receipt.stream;
            if let Some(progress) = receipt.progress.filter(|_| is_this) {
                link.heard_at = now;
                link.frames.acknowledge(progress, now);
                link.events.confirm(receipt.event);
            }
            is_this && receipt.progress.is_none()
        };
        self.closing_links
            .retain_mut(|(_, link)| !is_unwanted(link) && !link.frames.pending().is_empty());
        let Some(entity) = self.world.entities.get_mut(&id) else {
            return;
        };
        let lost_client = entity.link.as_mut().is_some_and(is_unwanted);
        // A cell part waits to hear from its base part, which may have a new session for it.
        let Some(base) = &mut entity.base else { return };
        if let Some(tether) = base
            .cell_link
            .as_mut()
            .and_then(|link| is_unwanted(link).then_some(link.tether))
        {
            Link::follow(
                &mut base.cell_link,
                Tether {
                    session: None,
                    ..tether
                },
                &mut self.mint,
                now,
            );
        }
        // A gate that has lost the connection knows no origin. The watcher will say where its client has gone.
        let watch = base
            .watch_links
            .get_mut(&session)
            .and_then(|link| is_unwanted(link).then_some(link.tether));
        if watch.is_some_and(|tether| tether.origin.is_none()) {
            self.drop_watchers(id, session);
        }
        if lost_client {
            self.lose_client(id, &Bytes::new());
            self.deliver_local();
        }
    }
}
