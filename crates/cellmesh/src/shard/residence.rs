//! Which entities are in memory: loading those that get mail, and unloading those that are idle and saved.

use std::collections::BTreeMap;

use bytes::Bytes;
use cellmesh_proto::{
    client::Close,
    shard::{Address, EntityState, Id, Letter, Load, Part, Records, note, request},
};

use super::{Entity, Shard, records};
use crate::{blueprint::PLAYER, hooks::Ready};

/// Letters that wait for one entity to load, and entities that load at once, at most. Senders repeat the rest.
const HELD_LETTERS_MAX: usize = 64;
const LOADS_MAX: usize = 1024;

#[derive(Default)]
pub(super) struct Residence {
    loading: BTreeMap<Id, Vec<Letter>>,
    /// The cell parts of players who are in no space.
    pub(super) stowed: BTreeMap<Id, Stowed>,
    /// Destroyed parts, each with its hop and the version of its end, until SQL has heard of it.
    pub(super) buried: BTreeMap<Address, (u64, u64)>,
}

pub(super) struct Stowed {
    pub(super) hop: u64,
    pub(super) state: EntityState,
    pub(super) changed_version: u64,
}

impl Residence {
    pub(super) fn is_empty(&self) -> bool {
        self.stowed.is_empty() && self.buried.is_empty()
    }

    pub(super) fn is_stowed(&self, id: Id) -> bool {
        self.stowed.contains_key(&id)
    }

    pub(super) fn stow(&mut self, id: Id, hop: u64, state: EntityState, changed_version: u64) {
        self.stowed.insert(id, Stowed { hop, state, changed_version });
    }

    pub(super) fn unstow(&mut self, id: Id) -> Option<(u64, EntityState)> {
        self.stowed.remove(&id).map(|stowed| (stowed.hop, stowed.state))
    }

    pub(super) fn bury(&mut self, address: Address, hop: u64, version: u64) {
        self.buried.insert(address, (hop, version));
    }
}

impl Shard {
    pub(super) fn settle_in(&mut self, id: Id, mut entity: Entity) {
        entity.timers.iter().for_each(|timer| self.agenda.add(id, timer));
        if let Some(space) = self.world.space() {
            entity.shown.pose = entity.pose.quantized(space.precision);
        }
        self.world.entities.insert(id, entity);
        self.touch(self.address(id));
    }

    pub(super) fn move_out(&mut self, id: Id) -> Option<Entity> {
        let entity = self.world.entities.swap_remove(&id)?;
        entity.timers.iter().for_each(|timer| self.agenda.remove(id, timer));
        Some(entity)
    }

    pub(super) fn load_for(&mut self, letter: Letter) {
        let id = letter.to.unwrap_or_default().id();
        if !self.residence.loading.contains_key(&id) && self.residence.loading.len() < LOADS_MAX {
            let trace = letter.note.as_ref().map(|note| note.trace.clone()).unwrap_or_default();
            self.out.request(id, None, &trace, request::Body::Load(Load {}));
            self.residence.loading.insert(id, Vec::new());
        }
        if let Some(held) = self.residence.loading.get_mut(&id).filter(|held| held.len() < HELD_LETTERS_MAX) {
            held.push(letter);
        }
    }

    pub(super) fn take_loaded(&mut self, id: Id, records: Records) {
        let Some(held) = self.residence.loading.remove(&id) else { return };
        // An unreadable player stays in storage as it is, and is never made anew.
        let readable = self.admit(id, records).inspect_err(|error| {
            self.out.log(Some(id), &Bytes::new(), format!("a stored entity cannot be loaded: {error}"));
        });
        for letter in held {
            let note = letter.note.clone().unwrap_or_default();
            let from_client = letter.from.unwrap_or_default().part() == Part::Client;
            let is_login = matches!(note.body, Some(note::Body::Login(_)));
            if is_login && readable.is_ok() && !self.world.entities.contains_key(&id) {
                self.settle_in(id, Entity::new(PLAYER, self.world.part(PLAYER)));
                self.hook(id, &Ready {}, &note.trace);
            }
            if self.world.entities.contains_key(&id) {
                self.take_letter(letter);
            } else if from_client {
                let close = Close::new("unavailable", "the player's record cannot be loaded");
                self.out.kick(letter.stream.unwrap_or_default(), close);
            } else if readable.is_ok() {
                self.accept(letter);
            }
        }
    }

    fn admit(&mut self, id: Id, loaded: Records) -> Result<(), records::Unreadable> {
        let mut base = None;
        for record in loaded.records {
            let is_base = record.address.unwrap_or_default().part() == Part::Base;
            // What is known in memory of the cell part is newer than what SQL has.
            let known = self.residence.is_stowed(id) || self.directory.contains_key(&id);
            if is_base {
                base = Some(records::decode_entity(record.data)?);
            } else if !known {
                self.residence.stow(id, record.hop, records::decode_entity(record.data)?, 0);
            }
        }
        let Some(mut base) = base else { return Ok(()) };
        let streams = base.streams.take().unwrap_or_default();
        self.restore_entity(id, 0, base)?;
        self.post.import(streams, true, self.world.now);
        Ok(())
    }

    /// Whether a base part has nothing to do until mail comes. Its record then stays in storage at a recovery.
    pub(super) fn is_idle(&self, id: Id, entity: &Entity) -> bool {
        self.world.space.is_none()
            && entity.link.is_none()
            && entity.timers.is_empty()
            && !self.directory.contains_key(&id)
            && !self.post.is_sending(id.part(Part::Base))
    }

    pub(super) fn unload_idle(&mut self, stored_version: u64) {
        self.residence.buried.retain(|_, &mut (_, version)| version > stored_version);
        let unused = |id: Id, entity: &Entity| entity.changed_version <= stored_version && self.is_idle(id, entity);
        let entities = self.world.entities.iter();
        let idle: Vec<Id> = entities.filter(|(id, entity)| unused(**id, entity)).map(|(id, _)| *id).collect();
        for id in idle {
            self.move_out(id);
            self.post.take(id.part(Part::Base));
        }
        let Residence { stowed, loading, .. } = &mut self.residence;
        let needed = |id: &Id| self.world.entities.contains_key(id) || loading.contains_key(id);
        stowed.retain(|id, stowed| stowed.changed_version > stored_version || needed(id));
    }
}
