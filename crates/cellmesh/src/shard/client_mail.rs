//! What comes from a gate: a client's letters, and receipts for frames.

use bytes::Bytes;
use cellmesh_proto::{
    client::Close,
    shard::{Address, FrameReceipt, Id, Letter, Note, Part, note},
};

use super::{Shard, link::Link};
use crate::{Caller, EntityId, Fault, blueprint::ACCOUNT, function::Input, ids::Side};

impl Shard {
    pub(super) fn take_client_letter(&mut self, letter: &Letter) {
        let (to, session) = (letter.to.unwrap_or_default(), letter.stream.unwrap_or_default());
        let (id, Note { trace, body }) = (to.id(), letter.note.clone().unwrap_or_default());
        let is_for_account = to.part() == Part::Base && letter.turn == 0;
        match &body {
            Some(note::Body::Login(login)) if is_for_account && !self.residence.shelved.contains_key(&to) => {
                if !self.world.entities.contains_key(&id) {
                    self.create_base(id, self.new_entity(ACCOUNT), &trace);
                    self.deliver_local();
                }
                self.log_in(id, session, login, &trace);
            }
            _ if to.part() == Part::Cell && self.world.side() == Side::Base => self.provide_cell_link(id),
            _ => {}
        }
        let Some(link) = self.link_of(to).filter(|link| link.key() == (session, letter.turn)) else {
            // Another part may not have heard of the session yet. An account knows that it is over.
            if is_for_account {
                self.out.kick(session, Close::new("unavailable", "the session has ended"));
            }
            return;
        };
        let body = body.filter(|_| link.inbox.accept(letter.number, letter.floor));
        let progress = link.inbox.progress();
        match body {
            Some(note::Body::Call(call)) => {
                link.last_call = call.client_number;
                let asker = link.asker(to, &call);
                match self.world.resident(to).and_then(|entity| entity.grant.as_ref()?.account) {
                    Some(account) => {
                        let input =
                            Input { args: &call.args, caller: Caller::Client(EntityId(account)), asker: Some(asker) };
                        self.answer(id, &call.name, input, &trace);
                    }
                    None => {
                        let refusal =
                            Fault::NotInASpace.because(format!("{:.64}: the entity is in no space", call.name));
                        self.respond(to, asker, Err(refusal), &trace);
                    }
                }
            }
            Some(note::Body::Disconnect(goodbye)) if goodbye.logout => self.log_out(id, &trace),
            Some(note::Body::Disconnect(_)) => self.lose_client(id, &trace),
            _ => {}
        }
        self.acknowledge(letter, progress);
    }

    /// The link of a part that is here, or of a cell part that is in no space and whose base part is here.
    pub(super) fn link_of(&mut self, part: Address) -> Option<&mut Link> {
        let is_own = part.part() == self.world.side().part();
        let entity = self.world.entities.get_mut(&part.id())?;
        if is_own { entity.link.as_deref_mut() } else { entity.base.as_mut()?.cell_link.as_deref_mut() }
    }

    /// Gives a cell part that is at home the link that its client should have, or none.
    pub(super) fn provide_cell_link(&mut self, id: Id) {
        let key = self.attachment(id).grant.and_then(|grant| Some((grant.session?, grant.turn)));
        let Some(base) = self.world.entities.get_mut(&id).and_then(|entity| entity.base.as_mut()) else { return };
        if base.cell_link.as_ref().map(|link| link.key()) != key {
            base.cell_link = key.map(|key| Link::new(key, &mut self.mint, self.world.now));
        }
    }

    pub(super) fn take_frame_receipt(&mut self, receipt: &FrameReceipt) {
        let (id, session, now) =
            (receipt.entity.unwrap_or_default(), receipt.session.unwrap_or_default(), self.world.now);
        // Says whether the link is the receipt's, and has been turned down.
        let is_unwanted = |link: &mut Box<Link>| {
            let is_this = Some(link.frame_stream) == receipt.stream;
            if let Some(progress) = receipt.progress.filter(|_| is_this) {
                link.heard_at = now;
                link.frames.acknowledge(progress, now);
            }
            is_this && receipt.progress.is_none()
        };
        self.partings.retain_mut(|(_, link)| !is_unwanted(link) && !link.frames.pending().is_empty());
        let Some(entity) = self.world.entities.get_mut(&id) else { return };
        let lost_client = entity.link.as_mut().is_some_and(is_unwanted);
        // A cell part waits to hear from its base part, which may have a new session for it.
        let Some(base) = &mut entity.base else { return };
        base.cell_link.take_if(|link| is_unwanted(link));
        if base.watch_links.get_mut(&session).is_some_and(is_unwanted) {
            self.drop_watchers(id, session);
        }
        if lost_client {
            self.lose_client(id, &Bytes::new());
            self.deliver_local();
        }
    }
}
