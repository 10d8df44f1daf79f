//! Getting each envelope to its entity.
//!
//! A sender writes to the shard that last answered, or else to the entity's home, which always knows where it is. A
//! envelope that finds its entity in transit is dropped: the sender still has it, and sends it again.

use bytes::Bytes;
use cellmesh_proto::{
    Destination, ShardId,
    shard::{
        Address, Attach, Call, Envelope, Mail, Part, Payload, Progress, Purpose, Receipt,
        RelationChange, payload,
    },
};

use super::{Due, Shard, backlog, calls::asker_of, relations::News};
use crate::{Fault, SpaceId, message::Topic};

/// Notes that one step delivers within the shard, at most. The rest go round through the host, so that entities
/// which call each other for ever cannot hold up the tick.
pub(super) const LOCAL_NOTES_MAX: u32 = 100_000;
const FORWARDS_MAX: u32 = 3;

pub(super) enum Whereabouts {
    Here,
    Elsewhere(ShardId),
    InTransit,
    /// Perhaps in storage.
    Unloaded,
    /// Destroyed, out of the world or never made.
    Nowhere,
}

/// Why a part that is nowhere takes no call.
pub(super) fn absence_of(part: Address) -> Fault {
    if part.part() == Part::Cell && part.id().has_base() {
        Fault::NotInASpace
    } else {
        Fault::NoSuchEntity
    }
}

/// Receiving.
impl Shard {
    pub(super) fn take_mail(&mut self, mail: Mail) {
        if mail.calls_wait {
            self.fetch_calls();
        }
        for receipt in &mail.frame_receipts {
            self.take_frame_receipt(receipt);
        }
        for envelope in mail.envelopes {
            self.take_envelope(envelope);
        }
        let Some(Destination::Shard(sender)) = Destination::of(mail.sender) else {
            return;
        };
        mail.location_reports
            .into_iter()
            .for_each(|bulletin| self.check_bulletin(sender, bulletin));
        mail.doubted
            .into_iter()
            .for_each(|id| self.report_again(id));
        for receipt in &mail.receipts {
            if self.post.acknowledge(receipt, sender, self.world.now) {
                self.touch(receipt.from.unwrap_or_default());
            }
        }
        mail.handoff_acks
            .into_iter()
            .for_each(|handoff_ack| self.take_settlement(handoff_ack));
        mail.transfers
            .into_iter()
            .for_each(|transfer| self.take_transfer(sender, transfer));
    }

    pub(super) fn take_envelope(&mut self, envelope: Envelope) {
        let to = envelope.to.unwrap_or_default();
        // What a durable call does must be saved at once, and where it goes on to must be sure.
        if matches!(
            envelope.payload,
            Some(Payload {
                body: Some(payload::Body::Durable(_)),
                ..
            })
        ) && to.part() == Part::Cell
            && self.handoffs.involves(to.id())
        {
            return self.handoffs.has_put_off_calls = true;
        }
        match self.locate(to) {
            Whereabouts::Elsewhere(shard) => self.forward(envelope, shard),
            Whereabouts::InTransit => {}
            Whereabouts::Unloaded => self.load_for(envelope),
            Whereabouts::Here | Whereabouts::Nowhere => self.accept(envelope),
        }
    }

    fn forward(&mut self, envelope: Envelope, shard: ShardId) {
        if let Some(Payload {
            body: Some(payload::Body::Durable(call)),
            ..
        }) = envelope.payload
        {
            self.file(*call, Some(shard));
        } else if envelope.forwards < FORWARDS_MAX {
            self.out.mail_for(shard).envelopes.push(Envelope {
                forwards: envelope.forwards + 1,
                ..envelope
            });
        }
    }

    /// Takes an envelope whose entity is here, or does not exist.
    pub(super) fn accept(&mut self, envelope: Envelope) {
        if !self.must_wait(&envelope) {
            self.on_account_of(backlog::payer(&envelope), |shard| {
                shard.open_envelope(envelope)
            });
        }
    }

    fn open_envelope(&mut self, envelope: Envelope) {
        let (from, to) = (
            envelope.from.unwrap_or_default(),
            envelope.to.unwrap_or_default(),
        );
        if let Some(Payload {
            body: Some(payload::Body::Durable(call)),
            ..
        }) = envelope.payload
        {
            self.take_durable(*call);
        } else if from.part() == Part::Client {
            self.take_client_envelope(&envelope);
        } else {
            let (fresh, progress) = self.post.accept(&envelope, self.world.now);
            self.acknowledge(&envelope, progress);
            if fresh {
                self.touch(to);
                self.open_note(from, to, envelope.payload.unwrap_or_default());
            }
        }
        self.deliver_local();
    }

    pub(super) fn locate(&self, to: Address) -> Whereabouts {
        let (id, home) = (to.id(), self.world.home(to.id()));
        // Only a sender who knows that a space has closed writes to its heir.
        let is_home = [
            Some(home),
            home.is_instance()
                .then(|| home.fallback_home(self.world.base_shards)),
        ]
        .contains(&Some(self.world.shard));
        let away = self.directory.get(&id);
        match (to.part(), self.world.resident(to)) {
            // Its name can be given again, but only when all of it has gone.
            (Part::Base, Some(entity)) if !entity.is_present() => Whereabouts::InTransit,
            (_, Some(_)) => Whereabouts::Here,
            _ if self.residence.shelved.contains_key(&to) => Whereabouts::Nowhere,
            (Part::Cell, _) if self.handoffs.involves(id) => self
                .handoffs
                .crossed_to(id)
                .map_or(Whereabouts::InTransit, Whereabouts::Elsewhere),
            (part, _) if !is_home => {
                let owner = Self::owner_of(&self.world, id).filter(|_| part == Part::Cell);
                Whereabouts::Elsewhere(
                    owner.unwrap_or_else(|| self.instances.route(home, self.world.base_shards)),
                )
            }
            (Part::Cell, _) => away.map_or(Whereabouts::Nowhere, |away| {
                Whereabouts::Elsewhere(ShardId(away.shard))
            }),
            (Part::Base, _) if away.is_some_and(|away| away.base_destroyed) => {
                Whereabouts::InTransit
            }
            (Part::Base, _) if id.has_base() && !self.residence.buried.contains_key(&to) => {
                Whereabouts::Unloaded
            }
            _ => Whereabouts::Nowhere,
        }
    }

    pub(super) fn acknowledge(&mut self, envelope: &Envelope, progress: Progress) {
        if let Some(reply_to) = Destination::of(envelope.reply_to) {
            let Envelope {
                from,
                to,
                stream,
                turn,
                ..
            } = *envelope;
            self.out.receipt(
                reply_to,
                Receipt {
                    from,
                    to,
                    stream,
                    turn,
                    progress: Some(progress),
                },
            );
        }
    }

    pub(super) fn deliver_local(&mut self) {
        self.run_due();
        while let Some((from, to, payload)) = self.local.pop_front() {
            self.open_note(from, to, payload);
            self.run_due();
        }
    }

    fn open_note(&mut self, from: Address, to: Address, Payload { trace, body }: Payload) {
        let (id, Some(body)) = (to.id(), body) else {
            return;
        };
        match (to.part(), body) {
            (Part::Home, payload::Body::Location(report)) => {
                self.take_whereabouts(id, report, &trace)
            }
            (Part::Shard, payload::Body::DirectoryTransfer(directory_transfer)) => {
                self.take_whereabouts(
                    directory_transfer.entity.unwrap_or_default(),
                    directory_transfer.location.unwrap_or_default(),
                    &trace,
                );
            }
            (Part::Shard, payload::Body::Border(border)) => {
                self.take_border(ShardId(from.id().high), *border)
            }
            (Part::Shard, payload::Body::Proclaim(call)) => self.proclaim(&call, &trace),
            (Part::Shard, payload::Body::Broadcast(call)) => self.tell_accounts(call),
            (Part::Client, payload::Body::Call(call)) => self.tell_own(id.part(Part::Base), call),
            (Part::Base, payload::Body::Call(call)) if call.purpose() == Purpose::Creation => {
                self.take_creation(from, id, &call, &trace);
            }
            (_, payload::Body::Response(response)) => self.take_response(to, response, &trace),
            (_, body) if !self.world.is_present(to) => self.bounce(from, to, body, &trace),
            (
                _,
                payload::Body::Call(Call {
                    name,
                    args,
                    purpose,
                    ..
                }),
            ) if purpose == Purpose::Hook as i32 => {
                self.due.push(Due::Hook {
                    id,
                    topic: Topic::Hook,
                    name,
                    args,
                    trace,
                });
            }
            (_, payload::Body::Call(event)) if event.purpose() == Purpose::Event => {
                self.take_event(from, id, &event, &trace)
            }
            (_, payload::Body::Call(call)) => {
                if from.id() != id {
                    self.keep_awake(id);
                }
                self.take_call(from, id, &call, &trace);
            }
            (Part::Base, payload::Body::Attach(attach)) => {
                self.take_client(from.id(), id, attach.control, &trace)
            }
            (_, payload::Body::Attach(attach)) => self.take_attach(id, attach, &trace),
            (_, payload::Body::HandBack(hand_back)) => {
                self.take_hand_back(from.id(), id, hand_back, &trace)
            }
            (_, payload::Body::Watch(watch)) => self.take_watch(from.id(), id, watch, &trace),
            (_, payload::Body::RelationChange(relation_change)) => {
                self.take_bond(id, relation_change, &trace)
            }
            (_, payload::Body::Broadcast(call)) => self.broadcast(id, call),
            (_, payload::Body::Teleport(place)) => self.wish_to_teleport(id, place),
            (_, payload::Body::CloseSpace(_)) if id == self.world.space_id() => self.destroy(id),
            _ => {}
        }
    }

    /// Answers for a part that does not exist, so that nobody waits for it or stays tied to it.
    fn bounce(&mut self, from: Address, to: Address, body: payload::Body, trace: &Bytes) {
        let fault = absence_of(to);
        match body {
            payload::Body::Call(event)
                if event.purpose() == Purpose::Event && from.id() != to.id() =>
            {
                self.refuse_event(from, to, &event, trace);
            }
            payload::Body::Call(call) => {
                let sender = self.bouncer();
                asker_of(from, &call)
                    .into_iter()
                    .for_each(|asker| self.respond(sender, asker, Err(fault.into()), trace));
            }
            payload::Body::RelationChange(RelationChange {
                relation: Some(relation),
                holds: true,
                ..
            }) => self.send_bond(to, &relation, News::Ended, trace),
            payload::Body::Attach(Attach {
                control: Some(control),
                ..
            }) if to.part() == Part::Base => {
                self.hand_back(to.id(), &control, Some(fault.into()), trace);
            }
            payload::Body::Teleport(place) => {
                self.fail_teleport(
                    from.id(),
                    SpaceId::of(ShardId(place.space)),
                    fault.into(),
                    trace,
                );
            }
            payload::Body::Watch(watch) if watch.session.or(watch.origin).is_some() => {
                self.end_watch(to.id(), from.id(), trace)
            }
            _ => {}
        }
    }

    /// The sender of refusals on behalf of those who are not here.
    pub(super) fn bouncer(&self) -> Address {
        self.world.own_id().part(Part::Home)
    }
}

/// Sending.
impl Shard {
    pub(super) fn send(&mut self, from: Address, to: Address, body: payload::Body, trace: &Bytes) {
        let is_local =
            self.world.is_present(to) && self.local_budget > 0 && self.post.pending(from, to) == 0;
        if !is_local && !self.can_exist(to) {
            return self.bounce(from, to, body, trace);
        }
        let payload = Payload {
            trace: trace.clone(),
            body: Some(body),
        };
        if is_local {
            self.local_budget -= 1;
            return self.local.push_back((from, to, payload));
        }
        self.touch(from);
        self.post
            .send(from, to, payload, &mut self.mint, self.world.now);
    }

    /// A client can name any id. Mail to one whose home is no shard would be sent again for ever.
    pub(super) fn can_exist(&self, to: Address) -> bool {
        match to.part() {
            _ if to.id().has_base() => true,
            Part::Cell | Part::Home => self.world.blueprint.may_have_cell(ShardId(to.id().high)),
            part => matches!(part, Part::Shard | Part::Outside),
        }
    }

    pub(super) fn send_envelopes(&mut self) {
        let silent = self
            .post
            .silent(self.world.now)
            .map(|to| self.world.home(to.id()));
        Vec::from_iter(silent)
            .into_iter()
            .for_each(|home| self.inquire(home));

        let Self {
            post,
            world,
            directory,
            instances,
            out,
            ..
        } = self;
        let reply_to = Destination::Shard(world.shard).route();
        post.poll(world.now, |last_seen_in, envelope| {
            let to = envelope.to.unwrap_or_default();
            let listed = directory
                .get(&to.id())
                .filter(|_| to.part() == Part::Cell)
                .map(|away| ShardId(away.shard));
            let here = world.resident(to).map(|_| world.shard);
            let haunting = Self::owner_of(world, to.id()).filter(|_| to.part() == Part::Cell);
            let shard = here.or(haunting).or(listed).or(last_seen_in);
            let shard =
                shard.unwrap_or_else(|| instances.route(world.home(to.id()), world.base_shards));
            out.mail_for(shard).envelopes.push(Envelope {
                reply_to,
                ..envelope
            });
        });
    }
}
