//! Handing a cell part to another shard: entering the world, teleporting, and going home at a logout.
//!
//! 1. The source freezes the part and offers it, again and again.
//! 2. The target claims its record in SQL. That compare-and-swap is the only commit point.
//! 3. The target runs the part if the claim won. Either way it tells the source, which drops its copy.

use std::collections::BTreeMap;

use bytes::Bytes;
use cellmesh_proto::{
    Micros, SECOND, ShardId,
    shard::{
        self, Claim, EntityState, Id, Part, Record, Residence, Settlement, Transfer, request, shard_state::Arrival,
    },
};

use super::{
    Entity, Shard,
    entity::Exit,
    records::{self, Detail},
};
use crate::{blueprint::PLAYER, hooks::Ready};

const OFFER_PERIOD: Micros = SECOND / 2;

#[derive(Default)]
pub(super) struct Handoffs {
    pub(super) departures: BTreeMap<Id, Departure>,
    /// Claims that are on their way to SQL.
    pub(super) arrivals: BTreeMap<Id, Arrival>,
    /// Players whose cell part may have to enter the world at the end of this step, with the trace that asked.
    entering: BTreeMap<Id, Bytes>,
}

pub(super) struct Departure {
    pub(super) target: ShardId,
    /// The hop that the record has here.
    pub(super) hop: u64,
    pub(super) data: Bytes,
    pub(super) changed_version: u64,
    pub(super) trace: Bytes,
    pub(super) offer_at: Micros,
}

impl Handoffs {
    pub(super) fn involves(&self, id: Id) -> bool {
        self.departures.contains_key(&id) || self.arrivals.contains_key(&id) || self.entering.contains_key(&id)
    }

    pub(super) fn retry_at(&self) -> Option<Micros> {
        self.departures.values().map(|departure| departure.offer_at).min()
    }

    pub(super) fn may_enter(&mut self, id: Id, trace: &Bytes) {
        self.entering.insert(id, trace.clone());
    }
}

/// The source's side.
impl Shard {
    /// Takes out the entities that go in this step. It runs after all game code, when no local note is left.
    pub(super) fn remove_leavers(&mut self) {
        for (id, trace) in std::mem::take(&mut self.handoffs.entering) {
            self.enter_world(id, &trace);
        }
        let leavers = self.world.entities.iter().filter(|(_, entity)| entity.exit.is_some());
        let leavers: Vec<Id> = leavers.map(|(id, _)| *id).collect();
        if !leavers.is_empty() {
            self.say_last_words(&leavers);
        }
        for id in leavers {
            if !self.world.entities[&id].is_present() && self.world.home(id) != self.world.shard {
                self.report(id, &Bytes::new());
            }
            let Some(mut entity) = self.move_out(id) else { continue };
            match entity.exit.take() {
                Some(Exit::Teleport(place)) => self.teleport(id, entity, place),
                Some(Exit::Home) => {
                    let state = EntityState { unready: true, ..self.entity_state(&entity, Detail::Persisted) };
                    self.depart(id, entity.hop, self.world.home(id), state, &Bytes::new());
                }
                _ => {
                    self.post.end_inbound(id.part(Part::Cell));
                    self.residence.bury(id.part(Part::Cell), entity.hop, self.version);
                }
            }
        }
    }

    fn teleport(&mut self, id: Id, mut entity: Entity, place: shard::Place) {
        entity.path = None;
        if let Some(link) = &mut entity.link {
            link.in_sync = false;
            link.seen.clear();
        }
        let target = ShardId::of_space(&place.space);
        let state = EntityState { place: Some(place), ..self.entity_state(&entity, Detail::Exact) };
        self.depart(id, entity.hop, target, state, &Bytes::new());
    }

    /// Sends a player's cell part out, if its session wants that and it is at home or was never made.
    fn enter_world(&mut self, id: Id, trace: &Bytes) {
        let Some(Entity { link: Some(link), account: Some(account), .. }) = self.world.entities.get(&id) else {
            return;
        };
        let Some(entry) = account.entry.clone().filter(|_| !self.directory.contains_key(&id)) else { return };
        let link = shard::Link { session: Some(link.session), delivered: account.cell_delivered, ..Default::default() };
        let (hop, state) = self.residence.unstow(id).unwrap_or_else(|| {
            let kind = self.world.blueprint.kinds[PLAYER].name.to_owned();
            (0, EntityState { kind, unready: true, ..EntityState::default() })
        });
        let place = state.place.clone().filter(|place| self.world.blueprint.has_space(&place.space)).unwrap_or(entry);
        let target = ShardId::of_space(&place.space);
        self.depart(id, hop, target, EntityState { place: Some(place), link: Some(link), ..state }, trace);
    }

    fn depart(&mut self, id: Id, hop: u64, target: ShardId, state: EntityState, trace: &Bytes) {
        let state = EntityState { streams: Some(self.post.take(id.part(Part::Cell))), ..state };
        let data = records::encode(shard::stored::Body::Entity(state), 0);
        let departure =
            Departure { target, hop, data, changed_version: self.version, trace: trace.clone(), offer_at: 0 };
        self.handoffs.departures.insert(id, departure);
        if self.world.home(id) == self.world.shard {
            self.directory.insert(id, (target, hop + 1));
        }
        self.changed_version = self.version;
    }

    pub(super) fn offer_departures(&mut self) {
        let due = self.handoffs.departures.iter_mut().filter(|(_, departure)| departure.offer_at <= self.world.now);
        for (&id, departure) in due {
            departure.offer_at = self.world.now + OFFER_PERIOD;
            self.out.mail_for(departure.target).transfers.push(Transfer {
                entity: Some(id),
                hop: departure.hop + 1,
                data: departure.data.clone(),
                source_generation: self.mint.generation,
                trace: departure.trace.clone(),
            });
        }
    }

    pub(super) fn take_settlement(&mut self, settlement: Settlement) {
        let id = settlement.entity.unwrap_or_default();
        // A claim on behalf of an earlier generation loses just because of that, and the record stays here.
        let ours = settlement.source_generation == self.mint.generation;
        if ours && self.handoffs.departures.get(&id).is_some_and(|departure| departure.hop + 1 == settlement.hop) {
            self.handoffs.departures.remove(&id);
        }
    }
}

/// The target's side.
impl Shard {
    pub(super) fn take_transfer(&mut self, source: ShardId, transfer: Transfer) {
        let id = transfer.entity.unwrap_or_default();
        if self.handoffs.arrivals.contains_key(&id) {
            return;
        }
        // Once claimed, a record that cannot be read would be lost. Unclaimed, it stays safe with its source.
        let readable = records::decode_entity(transfer.data.clone()).and_then(|state| match self.world.space {
            Some(_) => self.build_entity(&state).map(drop),
            None => Ok(()),
        });
        if let Err(error) = readable {
            return self.out.log(Some(id), &transfer.trace, format!("an entity cannot enter: {error}"));
        }
        self.claim(Arrival { transfer: Some(transfer), source: source.0, token: None });
    }

    pub(super) fn claim(&mut self, mut arrival: Arrival) {
        let token = Some(*arrival.token.get_or_insert_with(|| self.mint.id()));
        let Transfer { entity, hop, data, source_generation, trace } = arrival.transfer.clone().unwrap_or_default();
        let id = entity.unwrap_or_default();
        let record = Record { address: Some(id.part(Part::Cell)), hop, residence: Residence::Live.into(), data };
        let claim = Claim { record: Some(record), token, source: arrival.source, source_generation };
        self.out.request(id, token, &trace, request::Body::Claim(claim));
        self.handoffs.arrivals.insert(id, arrival);
    }

    pub(super) fn take_claimed(&mut self, id: Id, token: Id, won: bool) {
        if self.handoffs.arrivals.get(&id).is_none_or(|arrival| arrival.token != Some(token)) {
            return;
        }
        let Some(Arrival { transfer: Some(transfer), source, .. }) = self.handoffs.arrivals.remove(&id) else { return };
        let Transfer { entity, hop, data, source_generation, trace } = transfer;
        self.out.mail_for(ShardId(source)).settlements.push(Settlement { entity, hop, source_generation });
        if !won {
            return;
        }
        // It has been elsewhere since it left here, whether or not that settlement has come yet.
        self.handoffs.departures.remove(&id);
        self.directory.remove(&id);
        if let Err(error) = self.arrive(id, hop, data, &trace) {
            self.out.log(Some(id), &trace, format!("an entity that has entered cannot be run: {error}"));
        }
    }

    fn arrive(&mut self, id: Id, hop: u64, data: Bytes, trace: &Bytes) -> Result<(), records::Unreadable> {
        let mut state = records::decode_entity(data)?;
        self.post.import(state.streams.take().unwrap_or_default(), false, self.world.now);
        if self.world.space.is_none() {
            self.residence.stow(id, hop, state, self.version);
            self.changed_version = self.version;
            self.handoffs.may_enter(id, trace);
            return Ok(());
        }
        let unready = state.unready;
        self.restore_entity(id, hop, state)?;
        if self.world.home(id) != self.world.shard {
            self.report(id, trace);
        }
        if unready {
            self.hook(id, &Ready {}, trace);
        }
        Ok(())
    }
}
