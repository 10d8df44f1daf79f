//! The source's side of handing a cell part to another shard: entering the world, teleporting, and going home.
//!
//! 1. The source freezes the part and offers it, again and again.
//! 2. The target claims its record in SQL. That compare-and-swap is the only commit point.
//! 3. The target runs the part if the claim won. Either way it tells the source, which drops its copy.
//!
//! A source that is refused or hears nothing cannot know that no claim is on its way. So it makes a claim of its own for
//! the same hop, and the winner has the part.

use std::collections::BTreeMap;

use bytes::Bytes;
use cellmesh_proto::{
    Micros, SECOND, ShardId, client,
    shard::{
        self, EntityState, HandoffAck, HandoffFailure, HandoffReason, Id, Part, Place, Presence,
        Transfer,
        shard_state::{Arrival, DirectoryEntry},
        stored::Body,
    },
};

use super::{
    Entity, Shard,
    entity::Exit,
    records::{self, Detail},
};
use crate::{Fault, Message, Refusal, SpaceId, Vec3, hooks::TeleportFailed};

const OFFER_PERIOD: Micros = SECOND / 2;
/// Longer than a dead pod's cells take to come back.
pub(super) const PATIENCE: Micros = 15 * SECOND;

#[derive(Default)]
pub(super) struct Handoffs {
    pub(super) departures: BTreeMap<Id, Departure>,
    /// Claims that are on their way to SQL.
    pub(super) arrivals: BTreeMap<Id, Arrival>,
    /// A durable call has found its entity between two cells.
    pub(super) has_put_off_calls: bool,
    /// Entities whose cell part may have to enter the world at the end of this step, with the trace that asked.
    entering: BTreeMap<Id, Bytes>,
}

pub(super) struct Departure {
    pub(super) frozen: shard::Departure,
    /// The hop that the record has here.
    pub(super) hop: u64,
    pub(super) changed_version: u64,
    pub(super) trace: Bytes,
    /// Zero until it has been offered.
    pub(super) offer_at: Micros,
}

impl Handoffs {
    pub(super) fn involves(&self, id: Id) -> bool {
        self.departures.contains_key(&id)
            || self.arrivals.contains_key(&id)
            || self.entering.contains_key(&id)
    }

    /// The last version, up to `version`, whose departures are all settled.
    pub(super) fn settled_version(&self, version: u64) -> u64 {
        self.departures
            .values()
            .map(|departure| departure.changed_version.saturating_sub(1))
            .fold(version, u64::min)
    }

    pub(super) fn is_idle(&self) -> bool {
        self.departures.is_empty() && self.arrivals.is_empty()
    }

    /// Whether an entity has run here that is not this shard's in SQL yet.
    pub(super) fn is_unclaimed(&self, id: Id) -> bool {
        self.arrivals
            .get(&id)
            .is_some_and(|arrival| arrival.is_running)
    }

    pub(super) fn unclaimed_mut(&mut self, id: Id) -> Option<&mut Arrival> {
        self.arrivals
            .get_mut(&id)
            .filter(|arrival| arrival.is_running)
    }

    /// The cell that an entity is crossing to, and that may be running it already.
    pub(super) fn crossed_to(&self, id: Id) -> Option<ShardId> {
        let frozen = &self
            .departures
            .get(&id)
            .filter(|_| !self.arrivals.contains_key(&id))?
            .frozen;
        frozen.is_crossing.then_some(ShardId(frozen.target))
    }

    pub(super) fn is_offering_to(&self, cell: ShardId) -> bool {
        self.departures
            .values()
            .any(|departure| departure.frozen.target == cell.0)
    }

    pub(super) fn retry_at(&self, stored_version: u64) -> Option<Micros> {
        let free = self
            .departures
            .values()
            .filter(|departure| departure.frozen.commit_version <= stored_version);
        free.map(|departure| departure.offer_at).min()
    }

    pub(super) fn may_enter(&mut self, id: Id, trace: &Bytes) {
        self.entering.insert(id, trace.clone());
    }
}

/// Setting out.
impl Shard {
    /// The last wish in a tick holds. One that is destroyed or called home goes nowhere.
    pub(super) fn wish_to_teleport(&mut self, id: Id, place: Place) {
        let entity = &mut self.world.entities[&id];
        match entity.exit {
            Some(Exit::Destroyed | Exit::Home(_)) => {}
            _ if place.space == self.world.first_cell.0 && !entity.has_taken_leave => {
                (entity.exit, entity.pose.position) = (None, Vec3::restored(place.position));
            }
            _ => {
                entity.exit = Some(Exit::Teleport(Place {
                    facing: entity.pose.facing,
                    ..place
                }))
            }
        }
        self.touch(self.address(id));
    }

    pub(super) fn fail_teleport(
        &mut self,
        id: Id,
        space: SpaceId,
        refusal: Refusal,
        trace: &Bytes,
    ) {
        if !self.takes(id, TeleportFailed::TOPIC, TeleportFailed::NAME) {
            self.out
                .log(Some(id), trace, format!("a teleport has failed: {refusal}"));
        }
        self.queue_hook(id, &TeleportFailed { space, refusal }, trace);
    }

    pub(super) fn teleport(&mut self, id: Id, mut entity: Entity, place: Place) {
        entity.path = None;
        entity.link.iter_mut().for_each(|link| link.forget_view());
        let mut state = EntityState {
            throttles: Vec::new(),
            ..self.entity_state(&entity, Detail::Exact)
        };
        let origin = state.place.replace(place);
        if !self.world.first_cell.is_instance() {
            state.presence.get_or_insert_default().return_to = origin;
        }
        state.set_reason(HandoffReason::Teleport);
        self.depart(
            id,
            entity.hop,
            ShardId(place.space),
            state,
            origin,
            &Bytes::new(),
        );
    }

    pub(super) fn go_home(
        &mut self,
        id: Id,
        mut entity: Entity,
        reason: HandoffReason,
        failure: Option<HandoffFailure>,
    ) {
        entity.link.iter_mut().for_each(|link| link.forget_view());
        let (link, reason) = (
            entity.link.as_ref().map(|link| link.snapshot().into()),
            reason.into(),
        );
        let failure = failure.map(Box::new);
        let state = EntityState {
            link,
            reason,
            failure,
            ..self.entity_state(&entity, Detail::Persisted)
        };
        self.depart(
            id,
            entity.hop,
            self.world.home(id),
            state,
            None,
            &Bytes::new(),
        );
    }

    pub(super) fn send_out_entering(&mut self) {
        for (id, trace) in std::mem::take(&mut self.handoffs.entering) {
            self.enter_world(id, &trace);
        }
    }

    /// Sends a cell part out, if its base part wants that and it is at home or was never made.
    fn enter_world(&mut self, id: Id, trace: &Bytes) {
        let entity = self
            .world
            .entities
            .get(&id)
            .filter(|_| !self.directory.contains_key(&id));
        let Some((kind, entry)) =
            entity.and_then(|entity| Some((entity.kind, entity.base().entry?)))
        else {
            return;
        };
        self.provide_cell_link(id);
        let link = self.world.entities[&id]
            .base
            .as_mut()
            .and_then(|base| base.cell_link.take())
            .map(|mut link| {
                // One who has only just come home is told so. A new view of the same space would look like a recovery.
                if link.tick > 0 && !link.in_sync && !link.is_stalled() {
                    let frame = link.begin_frame(client::Part::Cell);
                    link.push_frame(frame, self.world.now);
                }
                link.forget_view();
                link.snapshot()
            });
        let (hop, mut state) = self.residence.unstow(id).unwrap_or_default();
        if state.kind.is_empty() {
            (state.kind, state.reason) = (
                self.world.blueprint.kinds[kind].name.to_owned(),
                HandoffReason::First.into(),
            );
        }
        let origin = state.place;
        let resumed = origin.filter(|place| {
            entry.resumes && self.world.blueprint.may_have_cell(ShardId(place.space))
        });
        let return_to = state
            .presence
            .and_then(|presence| presence.return_to)
            .filter(|_| resumed.is_some());
        let presence = Some(Presence {
            entry: entry.id,
            entered_hop: hop + 1,
            return_to,
            ..Presence::default()
        });
        let (place, control) = (
            resumed.or(entry.place),
            self.attachment(id).control.map(Box::new),
        );
        let link = link.map(Box::new);
        let target = ShardId(place.unwrap_or_default().space);
        self.depart(
            id,
            hop,
            target,
            EntityState {
                place,
                link,
                control,
                presence,
                ..state
            },
            origin,
            trace,
        );
    }

    pub(super) fn depart(
        &mut self,
        id: Id,
        hop: u64,
        target: ShardId,
        state: EntityState,
        origin: Option<Place>,
        trace: &Bytes,
    ) {
        let state = EntityState {
            streams: Some(self.post.take(id.part(Part::Cell))),
            ..state
        };
        // A crossing is never given up, for its target may have run it for all that time.
        let (is_crossing, give_up_at) = (
            state.crossing.is_some(),
            target.is_cell().then_some(self.world.now + PATIENCE),
        );
        let (give_up_at, commit_version) = if is_crossing {
            (Some(Micros::MAX), 0)
        } else {
            (give_up_at, self.commits.version)
        };
        let data = records::encode(Body::Entity(state), 0);
        let frozen = shard::Departure {
            target: target.0,
            data,
            origin,
            give_up_at,
            commit_version,
            is_crossing,
        };
        let departure = Departure {
            frozen,
            hop,
            changed_version: self.version,
            trace: trace.clone(),
            offer_at: 0,
        };
        self.handoffs.departures.insert(id, departure);
        if self.world.home(id) == self.world.shard {
            self.directory.insert(
                id,
                DirectoryEntry {
                    entity: Some(id),
                    shard: target.0,
                    hop: hop + 1,
                    base_destroyed: false,
                },
            );
        }
        self.changed_version = self.version;
    }
}

/// Waiting for the target.
impl Shard {
    pub(super) fn offer_departures(&mut self) {
        let (now, stored_version) = (self.world.now, self.commits.stored_version);
        let Handoffs {
            departures,
            arrivals,
            ..
        } = &mut self.handoffs;
        let is_ours = |id: &Id| arrivals.get(id).is_none_or(|arrival| !arrival.is_running);
        let departures = departures
            .iter_mut()
            .filter(|(id, it)| it.frozen.commit_version <= stored_version && is_ours(id));
        let due = departures
            .filter(|(_, departure)| departure.offer_at <= now)
            .map(|(id, departure)| {
                (
                    *id,
                    std::mem::replace(&mut departure.offer_at, now + OFFER_PERIOD) != 0,
                    departure.frozen.clone(),
                )
            });
        for (
            id,
            is_repeat,
            shard::Departure {
                target,
                data,
                give_up_at,
                ..
            },
        ) in Vec::from_iter(due)
        {
            let target = ShardId(target);
            if self.instances.is_closed(target) {
                self.turn_back(id, Fault::NoSuchSpace.into());
            } else if give_up_at.is_some_and(|at| at <= now) {
                self.turn_back(id, Fault::Timeout.into());
            } else {
                let transfer = self.transfer(id, data);
                self.out.mail_for(target).transfers.push(transfer);
                is_repeat.then(|| self.inquire(target));
            }
        }
    }

    fn transfer(&self, id: Id, data: Bytes) -> Transfer {
        let departure = &self.handoffs.departures[&id];
        Transfer {
            entity: Some(id),
            hop: departure.hop + 1,
            data,
            source_generation: self.mint.generation,
            source_version: departure.changed_version,
            trace: departure.trace.clone(),
            on_behalf_of: None,
        }
    }

    pub(super) fn take_settlement(
        &mut self,
        HandoffAck {
            entity,
            hop,
            source_generation,
            refusal,
        }: HandoffAck,
    ) {
        let id = entity.unwrap_or_default();
        let departure = self
            .handoffs
            .departures
            .get(&id)
            .filter(|departure| departure.hop + 1 == hop);
        // A claim on behalf of an earlier generation loses just because of that, and the record stays here.
        let Some(departure) = departure.filter(|_| source_generation == self.mint.generation)
        else {
            return;
        };
        match refusal {
            Some(refusal) if departure.frozen.give_up_at.is_some() => {
                self.turn_back(id, Refusal::from_wire(refusal))
            }
            Some(_) => {}
            None => {
                self.handoffs.departures.remove(&id);
                // The next save tells SQL so, which may then let go of the entity's tombstone.
                self.changed_version = self.version;
                if std::mem::take(&mut self.handoffs.has_put_off_calls) {
                    self.fetch_calls();
                }
            }
        }
    }

    fn turn_back(&mut self, id: Id, refusal: Refusal) {
        let shard::Departure {
            target,
            data,
            origin,
            ..
        } = self.handoffs.departures[&id].frozen.clone();
        let state = records::decode_entity(data)
            .ok()
            .filter(|_| !self.handoffs.arrivals.contains_key(&id));
        if let Some(state) = state {
            let failure = Some(HandoffFailure {
                space: target,
                refusal: Some(refusal.into_wire()),
            });
            let data = records::encode(
                Body::Entity(EntityState {
                    place: origin,
                    failure: failure.map(Box::new),
                    ..state
                }),
                0,
            );
            self.claim(Arrival {
                transfer: Some(self.transfer(id, data)),
                source: self.world.shard.0,
                ..Arrival::default()
            });
        }
    }
}
