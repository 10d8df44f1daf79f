//! Getting each letter to its entity.
//!
//! A sender writes to the shard that last answered, or else to the entity's home, which always knows where it is. A
//! letter that finds its entity in transit is dropped: the sender still has it, and sends it again.

use bytes::Bytes;
use cellmesh_proto::{
    Destination, ShardId,
    shard::{
        Address, Attach, Bond, Call, Letter, Mail, Note, Part, Progress, Purpose, Receipt, note,
    },
};

use super::{Due, Shard, backlog, calls::asker_of, ties::News};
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
        for letter in mail.letters {
            self.take_letter(letter);
        }
        let Some(Destination::Shard(sender)) = Destination::of(mail.sender) else {
            return;
        };
        mail.bulletins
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
        mail.settlements
            .into_iter()
            .for_each(|settlement| self.take_settlement(settlement));
        mail.transfers
            .into_iter()
            .for_each(|transfer| self.take_transfer(sender, transfer));
    }

    pub(super) fn take_letter(&mut self, letter: Letter) {
        let to = letter.to.unwrap_or_default();
        // What a durable call does must be saved at once, and where it goes on to must be sure.
        if matches!(
            letter.note,
            Some(Note {
                body: Some(note::Body::Durable(_)),
                ..
            })
        ) && to.part() == Part::Cell
            && self.handoffs.involves(to.id())
        {
            return self.handoffs.has_put_off_calls = true;
        }
        match self.locate(to) {
            Whereabouts::Elsewhere(shard) => self.forward(letter, shard),
            Whereabouts::InTransit => {}
            Whereabouts::Unloaded => self.load_for(letter),
            Whereabouts::Here | Whereabouts::Nowhere => self.accept(letter),
        }
    }

    fn forward(&mut self, letter: Letter, shard: ShardId) {
        if let Some(Note {
            body: Some(note::Body::Durable(call)),
            ..
        }) = letter.note
        {
            self.file(*call, Some(shard));
        } else if letter.forwards < FORWARDS_MAX {
            self.out.mail_for(shard).letters.push(Letter {
                forwards: letter.forwards + 1,
                ..letter
            });
        }
    }

    /// Takes a letter whose entity is here, or does not exist.
    pub(super) fn accept(&mut self, letter: Letter) {
        if !self.must_wait(&letter) {
            self.on_account_of(backlog::payer(&letter), |shard| shard.open_letter(letter));
        }
    }

    fn open_letter(&mut self, letter: Letter) {
        let (from, to) = (
            letter.from.unwrap_or_default(),
            letter.to.unwrap_or_default(),
        );
        if let Some(Note {
            body: Some(note::Body::Durable(call)),
            ..
        }) = letter.note
        {
            self.take_durable(*call);
        } else if from.part() == Part::Client {
            self.take_client_letter(&letter);
        } else {
            let (fresh, progress) = self.post.accept(&letter, self.world.now);
            self.acknowledge(&letter, progress);
            if fresh {
                self.touch(to);
                self.open_note(from, to, letter.note.unwrap_or_default());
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
                .then(|| home.heir(self.world.base_shards)),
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
            (Part::Base, _) if away.is_some_and(|away| away.doomed) => Whereabouts::InTransit,
            (Part::Base, _) if id.has_base() && !self.residence.buried.contains_key(&to) => {
                Whereabouts::Unloaded
            }
            _ => Whereabouts::Nowhere,
        }
    }

    pub(super) fn acknowledge(&mut self, letter: &Letter, progress: Progress) {
        if let Some(reply_to) = Destination::of(letter.reply_to) {
            let Letter {
                from,
                to,
                stream,
                turn,
                ..
            } = *letter;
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
        while let Some((from, to, note)) = self.local.pop_front() {
            self.open_note(from, to, note);
            self.run_due();
        }
    }

    fn open_note(&mut self, from: Address, to: Address, Note { trace, body }: Note) {
        let (id, Some(body)) = (to.id(), body) else {
            return;
        };
        match (to.part(), body) {
            (Part::Home, note::Body::Whereabouts(report)) => {
                self.take_whereabouts(id, report, &trace)
            }
            (Part::Shard, note::Body::Bequest(bequest)) => {
                self.take_whereabouts(
                    bequest.entity.unwrap_or_default(),
                    bequest.whereabouts.unwrap_or_default(),
                    &trace,
                );
            }
            (Part::Shard, note::Body::Border(border)) => {
                self.take_border(ShardId(from.id().high), *border)
            }
            (Part::Shard, note::Body::Proclaim(call)) => self.proclaim(&call, &trace),
            (Part::Shard, note::Body::Broadcast(call)) => self.tell_accounts(call),
            (Part::Client, note::Body::Call(call)) => self.tell_own(id.part(Part::Base), call),
            (Part::Base, note::Body::Call(call)) if call.purpose() == Purpose::Creation => {
                self.take_creation(from, id, &call, &trace);
            }
            (_, note::Body::Response(response)) => self.take_response(to, response, &trace),
            (_, body) if !self.world.is_present(to) => self.bounce(from, to, body, &trace),
            (
                _,
                note::Body::Call(Call {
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
            (_, note::Body::Call(event)) if event.purpose() == Purpose::Event => {
                self.take_event(from, id, &event, &trace)
            }
            (_, note::Body::Call(call)) => {
                if from.id() != id {
                    self.keep_awake(id);
                }
                self.take_call(from, id, &call, &trace);
            }
            (Part::Base, note::Body::Attach(attach)) => {
                self.take_client(from.id(), id, attach.grant, &trace)
            }
            (_, note::Body::Attach(attach)) => self.take_attach(id, attach, &trace),
            (_, note::Body::HandBack(hand_back)) => {
                self.take_hand_back(from.id(), id, hand_back, &trace)
            }
            (_, note::Body::Watch(watch)) => self.take_watch(from.id(), id, watch, &trace),
            (_, note::Body::Bond(bond)) => self.take_bond(id, bond, &trace),
            (_, note::Body::Broadcast(call)) => self.broadcast(id, call),
            (_, note::Body::Teleport(place)) => self.wish_to_teleport(id, place),
            (_, note::Body::CloseSpace(_)) if id == self.world.space_id() => self.destroy(id),
            _ => {}
        }
    }

    /// Answers for a part that does not exist, so that nobody waits for it or stays tied to it.
    fn bounce(&mut self, from: Address, to: Address, body: note::Body, trace: &Bytes) {
        let fault = absence_of(to);
        match body {
            note::Body::Call(event)
                if event.purpose() == Purpose::Event && from.id() != to.id() =>
            {
                self.refuse_event(from, to, &event, trace);
            }
            note::Body::Call(call) => {
                let sender = self.bouncer();
                asker_of(from, &call)
                    .into_iter()
                    .for_each(|asker| self.respond(sender, asker, Err(fault.into()), trace));
            }
            note::Body::Bond(Bond {
                tie: Some(tie),
                holds: true,
                ..
            }) => self.send_bond(to, &tie, News::Ended, trace),
            note::Body::Attach(Attach {
                grant: Some(grant), ..
            }) if to.part() == Part::Base => {
                self.hand_back(to.id(), &grant, Some(fault.into()), trace);
            }
            note::Body::Teleport(place) => {
                self.fail_teleport(
                    from.id(),
                    SpaceId::of(ShardId(place.space)),
                    fault.into(),
                    trace,
                );
            }
            note::Body::Watch(watch) if watch.session.or(watch.origin).is_some() => {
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
    pub(super) fn send(&mut self, from: Address, to: Address, body: note::Body, trace: &Bytes) {
        let is_local =
            self.world.is_present(to) && self.local_budget > 0 && self.post.pending(from, to) == 0;
        if !is_local && !self.can_exist(to) {
            return self.bounce(from, to, body, trace);
        }
        let note = Note {
            trace: trace.clone(),
            body: Some(body),
        };
        if is_local {
            self.local_budget -= 1;
            return self.local.push_back((from, to, note));
        }
        self.touch(from);
        self.post
            .send(from, to, note, &mut self.mint, self.world.now);
    }

    /// A client can name any id. Mail to one whose home is no shard would be sent again for ever.
    pub(super) fn can_exist(&self, to: Address) -> bool {
        match to.part() {
            _ if to.id().has_base() => true,
            Part::Cell | Part::Home => self.world.blueprint.may_have_cell(ShardId(to.id().high)),
            part => matches!(part, Part::Shard | Part::Outside),
        }
    }

    pub(super) fn send_letters(&mut self) {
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
        post.poll(world.now, |last_seen_in, letter| {
            let to = letter.to.unwrap_or_default();
            let listed = directory
                .get(&to.id())
                .filter(|_| to.part() == Part::Cell)
                .map(|away| ShardId(away.shard));
            let here = world.resident(to).map(|_| world.shard);
            let haunting = Self::owner_of(world, to.id()).filter(|_| to.part() == Part::Cell);
            let shard = here.or(haunting).or(listed).or(last_seen_in);
            let shard =
                shard.unwrap_or_else(|| instances.route(world.home(to.id()), world.base_shards));
            out.mail_for(shard)
                .letters
                .push(Letter { reply_to, ..letter });
        });
    }
}
