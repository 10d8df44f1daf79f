//! Getting each letter to its entity.
//!
//! A sender writes to the shard that last answered, or else to the entity's home, which always knows where it is. A
//! letter that finds its entity in transit is dropped: the sender still has it, and sends it again.

use bytes::Bytes;
use cellmesh_proto::{
    Destination, ShardId, client,
    sequence::Inbox,
    shard::{Address, FrameReceipt, Id, Letter, Mail, Note, Part, Progress, Receipt, note},
};

use super::{Shard, link::call_event, post::PENDING_NOTES_MAX, run::Caller};

/// Notes that one step delivers within the shard, at most. The rest go round through the host, so that entities
/// which call each other for ever cannot hold up the tick.
pub(super) const LOCAL_NOTES_MAX: u32 = 100_000;
const FORWARDS_MAX: u32 = 3;

enum Whereabouts {
    Here,
    Elsewhere(ShardId),
    InTransit,
    /// Perhaps in storage.
    Unloaded,
    /// Destroyed, logged out or never made.
    Nowhere,
}

impl Shard {
    pub(super) fn take_mail(&mut self, mail: Mail) {
        for receipt in &mail.frame_receipts {
            self.take_frame_receipt(receipt);
        }
        for letter in mail.letters {
            self.take_letter(letter);
        }
        let Some(Destination::Shard(sender)) = Destination::of(mail.sender) else { return };
        for receipt in &mail.receipts {
            if self.post.acknowledge(receipt, sender, self.world.now) {
                self.touch(receipt.from.unwrap_or_default());
            }
        }
        mail.settlements.into_iter().for_each(|settlement| self.take_settlement(settlement));
        mail.transfers.into_iter().for_each(|transfer| self.take_transfer(sender, transfer));
    }

    pub(super) fn take_letter(&mut self, letter: Letter) {
        let to = letter.to.unwrap_or_default();
        let from_client = letter.from.unwrap_or_default().part() == Part::Client;
        match self.locate(to) {
            Whereabouts::Elsewhere(shard) if letter.forwards < FORWARDS_MAX => {
                self.out.mail_for(shard).letters.push(Letter { forwards: letter.forwards + 1, ..letter });
            }
            Whereabouts::Elsewhere(_) | Whereabouts::InTransit => {}
            Whereabouts::Unloaded => self.load_for(letter),
            Whereabouts::Here if from_client => self.take_client_letter(letter),
            Whereabouts::Nowhere if from_client => self.refuse_cell_call(&letter),
            Whereabouts::Here | Whereabouts::Nowhere => self.accept(letter),
        }
        self.deliver_local();
    }

    pub(super) fn accept(&mut self, letter: Letter) {
        let (to, (fresh, progress)) = (letter.to.unwrap_or_default(), self.post.accept(&letter, self.world.now));
        self.acknowledge(&letter, progress);
        if fresh {
            self.touch(to);
            self.open_note(to, letter.note.unwrap_or_default());
        }
    }

    fn locate(&self, to: Address) -> Whereabouts {
        let (id, home) = (to.id(), self.world.home(to.id()));
        match to.part() {
            _ if self.world.is_resident(to) => Whereabouts::Here,
            Part::Cell if self.handoffs.involves(id) => Whereabouts::InTransit,
            _ if home != self.world.shard => Whereabouts::Elsewhere(home),
            Part::Cell => self.directory.get(&id).map_or(Whereabouts::Nowhere, |away| Whereabouts::Elsewhere(away.0)),
            Part::Base if id.has_base() => Whereabouts::Unloaded,
            _ => Whereabouts::Nowhere,
        }
    }

    pub(super) fn acknowledge(&mut self, letter: &Letter, progress: Progress) {
        if let Some(reply_to) = Destination::of(letter.reply_to) {
            let Letter { from, to, stream, .. } = *letter;
            self.out.receipt(reply_to, Receipt { from, to, stream, progress: Some(progress) });
        }
    }

    /// Acts on a note. If its entity is not here, there is none.
    fn open_note(&mut self, to: Address, Note { trace, body }: Note) {
        let id = to.id();
        match (to.part(), body) {
            (Part::Home, Some(note::Body::Whereabouts(report))) => self.take_whereabouts(id, report, &trace),
            (Part::Client, Some(note::Body::Call(call))) => {
                if let Some(link) = self.world.resident_mut(id.part(Part::Base)).and_then(|base| base.link.as_mut()) {
                    link.push_event(call_event(call));
                }
            }
            _ if !self.world.is_resident(to) => {}
            (_, Some(note::Body::Call(call))) => drop(self.call(id, &call, Caller::Server, &trace)),
            (_, Some(note::Body::Attach(attach))) => self.take_attach(id, attach.session, &trace),
            _ => {}
        }
    }

    fn take_client_letter(&mut self, letter: Letter) {
        let (to, session) = (letter.to.unwrap_or_default(), letter.stream.unwrap_or_default());
        let (id, Note { trace, body }) = (to.id(), letter.note.clone().unwrap_or_default());
        if let Some(note::Body::Login(login)) = &body {
            self.log_in(id, session, login, &trace);
        }
        let Some(link) = self.world.entities[&id].link.as_mut().filter(|link| link.session == session) else {
            // A cell may not have heard of the session yet. A base part knows that it is over.
            if to.part() == Part::Base {
                self.out.kick(session, client::Close::new("unavailable", "the session has ended"));
            }
            return;
        };
        let fresh = link.inbox.accept(letter.number, letter.floor);
        let progress = link.inbox.progress();
        self.acknowledge(&letter, progress);
        match body.filter(|_| fresh) {
            Some(note::Body::Call(call)) => {
                let result = self.call(id, &call, Caller::Client, &trace);
                if let Some(link) = &mut self.world.entities[&id].link {
                    link.last_call = call.client_number;
                    link.reply(
                        if to.part() == Part::Base { client::Part::Base } else { client::Part::Cell },
                        &call,
                        result,
                    );
                }
            }
            Some(note::Body::Disconnect(_)) => self.log_out(id, &trace),
            _ => {}
        }
    }

    /// Answers a client's call to a cell part that is in no space.
    fn refuse_cell_call(&mut self, letter: &Letter) {
        let base = self.world.resident_mut(letter.to.unwrap_or_default().id().part(Part::Base));
        let Some((Some(link), Some(account))) = base.map(|base| (&mut base.link, &mut base.account)) else { return };
        if Some(link.session) != letter.stream {
            return;
        }
        let mut inbox = Inbox::resume(account.cell_delivered);
        let fresh = inbox.accept(letter.number, letter.floor);
        account.cell_delivered = inbox.progress().delivered;
        if let (true, Some(Note { body: Some(note::Body::Call(call)), .. })) = (fresh, &letter.note) {
            let refusal =
                crate::Refusal::new("not_in_a_space", format!("{:.64}: the entity is in no space", call.name));
            link.reply(client::Part::Cell, call, Err(crate::handler::Failure::Refused(refusal)));
        }
        self.acknowledge(letter, inbox.progress());
    }

    fn take_frame_receipt(&mut self, receipt: &FrameReceipt) {
        let (id, now) = (receipt.entity.unwrap_or_default(), self.world.now);
        let link = self.world.entities.get_mut(&id).and_then(|entity| entity.link.as_mut());
        let Some(link) = link.filter(|link| Some(link.frame_stream) == receipt.stream) else { return };
        match receipt.progress {
            Some(progress) => {
                link.heard_at = now;
                link.frames.acknowledge(progress, now);
            }
            None if self.world.space.is_none() => self.log_out(id, &Bytes::new()),
            None => {}
        }
        self.deliver_local();
    }

    pub(super) fn send(&mut self, from: Address, to: Address, body: note::Body, trace: &Bytes) {
        let note = Note { trace: trace.clone(), body: Some(body) };
        if self.world.is_resident(to) && self.local_budget > 0 && !self.post.has_pending(from, to) {
            self.local_budget -= 1;
            return self.local.push_back((to, note));
        }
        if !self.can_exist(to.id()) {
            return;
        }
        self.touch(from);
        if !self.post.send(from, to, note, &mut self.mint, self.world.now) {
            let message = format!("a call to {} was dropped: {PENDING_NOTES_MAX} wait for it already", to.id());
            self.out.log(Some(from.id()), trace, message);
        }
    }

    /// A client can name any id. Mail to one whose home is no shard would be sent again for ever.
    fn can_exist(&self, id: Id) -> bool {
        id.has_base() || self.world.blueprint.spaces.iter().any(|space| ShardId::of_space(&space.name).0 == id.high)
    }

    pub(super) fn deliver_local(&mut self) {
        while let Some((to, note)) = self.local.pop_front() {
            self.open_note(to, note);
        }
    }

    pub(super) fn send_letters(&mut self) {
        let Self { post, world, directory, out, .. } = self;
        let reply_to = Destination::Shard(world.shard).route();
        post.poll(world.now, |last_seen_in, letter| {
            let to = letter.to.unwrap_or_default();
            let listed = directory.get(&to.id()).filter(|_| to.part() == Part::Cell).map(|away| away.0);
            let here = world.is_resident(to).then_some(world.shard);
            let shard = here.or(listed).or(last_seen_in).unwrap_or_else(|| world.home(to.id()));
            out.mail_for(shard).letters.push(Letter { reply_to, ..letter });
        });
    }
}
