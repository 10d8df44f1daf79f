//! Which entities run and which are in memory.
//!
//! An idle base part goes to sleep, and is unloaded once it is saved. Mail loads it, and a handler wakes it. Game code
//! sees only the sleep, whose time does not depend on storage.

use std::collections::BTreeMap;

use bytes::Bytes;
use cellmesh_proto::{
    client::Close,
    shard::{self, Address, EntityState, Envelope, Id, Load, Part, Record, Records, Role, request},
};

use super::{Entity, Shard, records};
use crate::hooks::{Loaded, Ready};

/// Envelopes that wait for one entity to load, and entities that load at once, at most. Senders repeat the rest.
const HELD_ENVELOPES_MAX: usize = 64;
const LOADS_MAX: usize = 1024;

#[derive(Default)]
pub(super) struct Residence {
    pub(super) loading: BTreeMap<Id, Vec<Envelope>>,
    /// The cell parts that are in no space. One with no kind is only the hop of a destroyed namesake.
    pub(super) stowed: BTreeMap<Id, Stowed>,
    /// Destroyed parts, each with its hop and the version of its end, until SQL has heard of it.
    pub(super) buried: BTreeMap<Address, (u64, u64)>,
    /// Parts of a kind that the game has taken out, each with the version of its last change. They count as not
    /// existing, and run again when the kind is back.
    pub(super) shelved: BTreeMap<Address, (Record, u64)>,
}

pub(super) struct Stowed {
    pub(super) hop: u64,
    pub(super) state: EntityState,
    pub(super) changed_version: u64,
}

impl Residence {
    pub(super) fn is_empty(&self) -> bool {
        self.stowed.is_empty() && self.buried.is_empty() && self.shelved.is_empty()
    }

    /// Whether an entity's cell part has come home, to stay or to be buried.
    pub(super) fn holds_cell(&self, id: Id) -> bool {
        self.stowed.contains_key(&id) || self.buried.contains_key(&id.part(Part::Cell))
    }

    pub(super) fn stow(&mut self, id: Id, hop: u64, state: EntityState, changed_version: u64) {
        self.stowed.insert(
            id,
            Stowed {
                hop,
                state,
                changed_version,
            },
        );
    }

    pub(super) fn unstow(&mut self, id: Id) -> Option<(u64, EntityState)> {
        self.stowed
            .remove(&id)
            .map(|stowed| (stowed.hop, stowed.state))
    }

    /// A base part takes a stowed cell part with it.
    pub(super) fn bury(&mut self, address: Address, hop: u64, version: u64) {
        self.buried.insert(address, (hop, version));
        if let Some((hop, _)) = self.unstow(address.id()) {
            self.buried
                .insert(address.id().part(Part::Cell), (hop, version));
        }
    }

    /// Makes room for a new entity with an id that may have been used. Only a higher hop can claim the old cell record.
    pub(super) fn clear_grave(&mut self, id: Id, version: u64) {
        self.buried.remove(&id.part(Part::Base));
        let buried = self.buried.remove(&id.part(Part::Cell)).map(|(hop, _)| hop);
        if let Some(hop) = buried.or(self.unstow(id).map(|(hop, _)| hop)) {
            self.stow(id, hop, EntityState::default(), version);
        }
    }
}

/// In memory or not.
impl Shard {
    pub(super) fn settle_in(&mut self, id: Id, mut entity: Entity) {
        entity
            .timers
            .iter()
            .for_each(|timer| self.agenda.add(id, timer));
        for wait in entity
            .timers
            .iter()
            .filter(|wait| !wait.external_request.is_empty())
        {
            self.out.request(
                id,
                wait.id,
                &Bytes::new(),
                request::Body::ExternalRequest(wait.external_request.clone()),
            );
        }
        if let Some(space) = self.world.space() {
            entity.shown.pose = entity.pose.quantized(space.precision);
        }
        if entity.shown.revision == 0 {
            entity.shown.start_at(self.world.now);
        }
        entity.shown.standing = (entity.presence.team, entity.presence.importance);
        self.world.entities.insert(id, entity);
        self.touch(self.address(id));
    }

    pub(super) fn move_out(&mut self, id: Id) -> Option<Entity> {
        let entity = self.world.entities.swap_remove(&id)?;
        entity
            .timers
            .iter()
            .for_each(|timer| self.agenda.remove(id, timer));
        Some(entity)
    }

    pub(super) fn load_for(&mut self, envelope: Envelope) {
        let id = envelope.to.unwrap_or_default().id();
        if self.residence.loading.len() < LOADS_MAX {
            self.start_loading(
                id,
                &envelope
                    .payload
                    .as_ref()
                    .map(|payload| payload.trace.clone())
                    .unwrap_or_default(),
            );
        }
        if let Some(held) = self
            .residence
            .loading
            .get_mut(&id)
            .filter(|held| held.len() < HELD_ENVELOPES_MAX)
        {
            held.push(envelope);
        }
    }

    pub(super) fn start_loading(&mut self, id: Id, trace: &Bytes) {
        self.residence.loading.entry(id).or_insert_with(|| {
            self.out
                .request(id, None, trace, request::Body::Load(Load {}));
            Vec::new()
        });
    }

    pub(super) fn take_loaded(&mut self, id: Id, records: Records) {
        let Some(held) = self.residence.loading.remove(&id) else {
            return;
        };
        // An unreadable entity stays in storage as it is, and is never made anew.
        let readable = self.admit(id, records).inspect_err(|error| {
            self.out.log(
                Some(id),
                &Bytes::new(),
                format!("a stored entity cannot be loaded: {error}"),
            );
        });
        for envelope in held {
            if self.world.entities.contains_key(&id) {
                self.take_envelope(envelope);
            } else if readable.is_ok() {
                self.accept(envelope);
            } else if envelope.from.unwrap_or_default().part() == Part::Client {
                let close = Close::new("unavailable", "the player's record cannot be loaded");
                self.out.kick(envelope.stream.unwrap_or_default(), close);
            }
        }
    }

    fn admit(&mut self, id: Id, loaded: Records) -> Result<(), records::Unreadable> {
        let mut base = None;
        for record in loaded.records {
            let is_gone = record.residence() == shard::Residence::Gone;
            let state = if is_gone {
                EntityState::default()
            } else {
                records::decode_entity(record.data.clone())?
            };
            if self.lacks_kind(&state) {
                self.residence
                    .shelved
                    .insert(record.address.unwrap_or_default(), (record, 0));
            } else if record.address.unwrap_or_default().part() == Part::Base {
                base = (!is_gone).then_some(state);
            } else if !self.residence.holds_cell(id) && !self.directory.contains_key(&id) {
                // Otherwise, what is known in memory of the cell part is newer than what SQL has.
                self.residence.stow(id, record.hop, state, 0);
            }
        }
        base.map_or(Ok(()), |base| self.restore_base(id, base, true))
    }

    pub(super) fn lacks_kind(&self, state: &EntityState) -> bool {
        !state.kind.is_empty() && self.world.blueprint.kind_named(&state.kind).is_none()
    }

    /// Whether a base part has nothing to do until mail comes. Its record then stays in storage at a recovery.
    pub(super) fn can_unload(&self, id: Id, entity: &Entity) -> bool {
        entity.is_dormant()
            && entity.timers.is_empty()
            && entity.base().watchers.is_empty()
            && entity.exit.is_none()
            && !self.directory.contains_key(&id)
            && !self.post.is_sending(id.part(Part::Base))
    }

    pub(super) fn unload_dormant(&mut self, stored_version: u64) {
        self.residence
            .buried
            .retain(|_, &mut (_, version)| version > stored_version);
        let is_live = |record: &Record| record.residence() == shard::Residence::Live;
        self.residence
            .shelved
            .retain(|_, (record, version)| *version > stored_version || is_live(record));
        let unused = |id: Id, entity: &Entity| {
            entity.changed_version <= stored_version && self.can_unload(id, entity)
        };
        let entities = self.world.entities.iter();
        let idle: Vec<Id> = entities
            .filter(|(id, entity)| unused(**id, entity))
            .map(|(id, _)| *id)
            .collect();
        for id in idle {
            self.move_out(id);
            self.post.take(id.part(Part::Base));
        }
        let Residence {
            stowed, loading, ..
        } = &mut self.residence;
        let needed = |id: &Id| self.world.entities.contains_key(id) || loading.contains_key(id);
        stowed.retain(|id, stowed| stowed.changed_version > stored_version || needed(id));
    }
}

/// Awake or not.
impl Shard {
    pub(super) fn keep_awake(&mut self, id: Id) {
        if let Some(base) = &mut self.world.entities[&id].base {
            base.state.awake_until = self
                .world
                .now
                .saturating_add(self.world.blueprint.sleep_after);
        }
    }

    pub(super) fn wake(&mut self, id: Id, trace: &Bytes) {
        let entity = &mut self.world.entities[&id];
        if entity.is_dormant() && entity.is_present() {
            entity.base_mut().dormant = false;
            self.keep_awake(id);
            self.touch(self.address(id));
            let _ = self.hook(id, &Loaded {}, trace);
            let _ = self.hook(id, &Ready { first: false }, trace);
        }
    }

    pub(super) fn sleep(&mut self, id: Id) {
        let entity = &mut self.world.entities[&id];
        let kind = &self.world.blueprint.kinds[entity.kind];
        if !kind.is_service && entity.is_present() {
            entity
                .components
                .keep_only_persisted(kind.layout(crate::ids::Side::Base));
            let base = entity.base_mut();
            (base.dormant, base.watching) = (true, Vec::new());
            self.cancel_all_timers(id);
            self.sever(id, |relation| relation.role() == Role::Publisher);
            self.touch(self.address(id));
        }
    }

    pub(super) fn put_idle_to_sleep(&mut self) {
        let is_idle = |entity: &Entity| {
            let Some(base) = entity.base.as_ref().map(|base| &base.state) else {
                return false;
            };
            let is_needed =
                entity.control.is_some() || base.entry.is_some() || !base.watchers.is_empty();
            let waits = entity
                .timers
                .iter()
                .any(|timer| timer.period == 0 && !timer.shelved);
            !(base.dormant || is_needed || waits) && base.awake_until <= self.world.now
        };
        self.ids_where(is_idle)
            .into_iter()
            .for_each(|id| self.sleep(id));
    }
}
