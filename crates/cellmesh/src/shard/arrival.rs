//! The target's side of a hand-off, which [`departure`](super::departure) describes.

use bytes::Bytes;
use cellmesh_proto::{
    ShardId,
    shard::{
        Claim, EntityState, HandoffAck, HandoffFailure, HandoffReason, Id, Part, Record, Residence,
        Transfer, request, shard_state::Arrival,
    },
};

use super::{
    Shard,
    crossing::RETRY_DELAY,
    link::Link,
    partition,
    records::{self, Unreadable},
    restore::Built,
};
use crate::{Fault, Refusal, SpaceId, Vec3, hooks::Evicted, ids::Side};

impl Shard {
    pub(super) fn take_transfer(&mut self, sender: ShardId, transfer: Transfer) {
        let Transfer {
            entity,
            hop,
            source_generation,
            on_behalf_of,
            ..
        } = transfer;
        let source = on_behalf_of.map_or(sender, ShardId);
        if self
            .handoffs
            .arrivals
            .contains_key(&entity.unwrap_or_default())
        {
            return;
        }
        // Once claimed, a record that cannot be read would be lost. Unclaimed, it stays safe with its source.
        let readable = records::decode_entity(transfer.data.clone()).and_then(|state| {
            match self.world.side() {
                Side::Cell => Built::new(&self.world.blueprint, Side::Cell, &state).map(|_| state),
                Side::Base => Ok(state),
            }
        });
        // A space that closes gathers its entities in its first cell.
        let is_gathered = self.neighbours.has_peers()
            && readable
                .as_ref()
                .is_ok_and(|state| state.crossing.is_some());
        let is_shut = self.instances.closing && !is_gathered || self.world.is_vacant();
        let fault = match readable {
            // The source offers it to the first cell again, which by then knows better.
            _ if on_behalf_of.is_some() && (is_shut || self.is_retired()) => return,
            _ if is_shut => Fault::NoSuchSpace,
            Ok(state) => {
                if let Some(cell) = self.cell_to_enter(&state) {
                    let transfer = Transfer {
                        on_behalf_of: Some(source.0),
                        ..transfer
                    };
                    return self.out.mail_for(cell).transfers.push(transfer);
                }
                let is_running = self.can_run_at_once(source, &transfer, &state);
                self.claim(Arrival {
                    transfer: Some(transfer),
                    source: source.0,
                    is_running,
                    ..Arrival::default()
                });
                is_running.then(|| self.run_at_once(entity.unwrap_or_default(), hop, state));
                return self.deliver_local();
            }
            Err(error) => {
                self.out.log(
                    entity,
                    &transfer.trace,
                    format!("an entity cannot enter: {error}"),
                );
                Fault::InternalError
            }
        };
        let refusal = Some(Refusal::from(fault).into_wire());
        self.out.mail_for(source).handoff_acks.push(HandoffAck {
            entity,
            hop,
            source_generation,
            refusal,
        });
    }

    /// Another cell, if one who enters this space belongs there. Its first hooks then find its surroundings.
    fn cell_to_enter(&self, state: &EntityState) -> Option<ShardId> {
        let enters = self.world.shard == self.world.first_cell && state.crossing.is_none();
        let (partition, place) = self
            .neighbours
            .plan
            .partition
            .as_ref()
            .zip(state.place)
            .filter(|_| enters)?;
        Some(partition::cell_at(
            partition,
            Vec3::restored(place.position),
        ))
        .filter(|cell| self.neighbours.is_ready(*cell))
    }

    pub(super) fn claim(&mut self, mut arrival: Arrival) {
        let token = Some(*arrival.token.get_or_insert_with(|| self.mint.id()));
        let Transfer {
            entity,
            hop,
            data,
            source_generation,
            source_version,
            trace,
            ..
        } = arrival.transfer.clone().unwrap_or_default();
        let id = entity.unwrap_or_default();
        let record = Record {
            address: Some(id.part(Part::Cell)),
            hop,
            residence: Residence::Live.into(),
            data,
            ..Record::default()
        };
        let claim = Claim {
            record: Some(record),
            token,
            source: arrival.source,
            source_generation,
            source_version,
        };
        self.out
            .request(id, token, &trace, request::Body::Claim(claim));
        self.handoffs.arrivals.insert(id, arrival);
    }

    pub(super) fn take_claimed(&mut self, id: Id, token: Id, won: bool) {
        if self
            .handoffs
            .arrivals
            .get(&id)
            .is_none_or(|arrival| arrival.token != Some(token))
        {
            return;
        }
        let Some(mut arrival @ Arrival { source, .. }) = self.handoffs.arrivals.remove(&id) else {
            return;
        };
        let Transfer {
            entity,
            hop,
            data,
            source_generation,
            trace,
            ..
        } = arrival.transfer.take().unwrap_or_default();
        let handoff_ack = HandoffAck {
            entity,
            hop,
            source_generation,
            refusal: None,
        };
        if source == self.world.shard.0 {
            self.take_settlement(handoff_ack);
        } else {
            self.out
                .mail_for(ShardId(source))
                .handoff_acks
                .push(handoff_ack);
        }
        if arrival.is_running {
            return self.confirm(id, hop, arrival, won);
        } else if !won {
            return;
        }
        // It has been elsewhere since it left here, whether or not that settlement has come yet.
        self.handoffs.departures.remove(&id);
        // A crossing that has had to wait for its claim may have run elsewhere meanwhile, so it is as after a crash.
        let arrive = |state: EntityState| {
            let rolled_back = state.crossing.is_some();
            self.arrive(id, hop, state, None, rolled_back, &trace)
        };
        let arrived = records::decode_entity(data).and_then(arrive);
        match arrived {
            Err(error) => self.out.log(
                Some(id),
                &trace,
                format!("an entity that has entered cannot be run: {error}"),
            ),
            Ok(()) if self.world.home(id) != self.world.shard => self.report(id, &trace),
            Ok(()) => self.renew_cell_link(id),
        }
    }

    /// Takes in a cell part whose record is this shard's: from a claim, a snapshot or storage. Its components may be built already.
    pub(super) fn arrive(
        &mut self,
        id: Id,
        hop: u64,
        mut state: EntityState,
        built: Option<Built>,
        rolled_back: bool,
        trace: &Bytes,
    ) -> Result<(), Unreadable> {
        self.post.import(
            state.streams.take().unwrap_or_default(),
            rolled_back,
            self.world.now,
        );
        let base_destroyed = self
            .directory
            .remove(&id)
            .is_some_and(|away| away.base_destroyed);
        self.changed_version = self.version;
        let (reason, failure) = (state.reason(), state.failure.take().map(|failure| *failure));
        if base_destroyed {
            self.residence.bury(id.part(Part::Cell), hop, self.version);
        } else if self.world.side() == Side::Base {
            self.come_home(id, hop, state, failure, rolled_back, trace);
        } else {
            let (query, components) = (state.path.take(), state.components.clone());
            let mut entity = self.build_entity(state, built, rolled_back)?;
            entity.hop = hop;
            if reason == HandoffReason::Crossing && failure.is_some() {
                entity.stays_until = self.world.now + RETRY_DELAY;
            }
            self.settle_in(id, entity);
            self.succeed_ghost(id);
            query
                .into_iter()
                .for_each(|query| self.find_path(id, *query, trace));
            if matches!(
                reason,
                HandoffReason::Unspecified | HandoffReason::Teleport | HandoffReason::Crossing
            ) {
                self.install(id, &components);
            }
            if reason == HandoffReason::Crossing {
                return Ok(());
            } else if reason != HandoffReason::Unspecified {
                self.begin(id, reason, trace);
            }
            if let Some(HandoffFailure {
                space,
                refusal: Some(refusal),
            }) = failure
            {
                self.fail_teleport(
                    id,
                    SpaceId::of(ShardId(space)),
                    Refusal::from_wire(refusal),
                    trace,
                );
            }
        }
        Ok(())
    }

    fn come_home(
        &mut self,
        id: Id,
        hop: u64,
        mut state: EntityState,
        failure: Option<HandoffFailure>,
        rolled_back: bool,
        trace: &Bytes,
    ) {
        let (link, presence) = (state.link.take(), state.presence.unwrap_or_default());
        let link = link.map(|link| {
            if rolled_back {
                Link::rolled_back(*link)
            } else {
                *link
            }
        });
        let has_ended = state.reason() == HandoffReason::Last;
        (state.control, state.reason) = (
            None,
            if has_ended {
                HandoffReason::Return.into()
            } else {
                state.reason
            },
        );

        if let Some(base) = self
            .world
            .entities
            .get_mut(&id)
            .and_then(|entity| entity.base.as_mut())
        {
            base.cell_link = link
                .map(|link| Link::restore(link, &mut self.mint, self.world.now))
                .or(base.cell_link.take());
            let entry = base.state.entry.filter(|entry| entry.id == presence.entry);
            match entry.zip(failure) {
                _ if has_ended => self.destroy(id),
                // It has tried to go back to where it was. Next it tries where it was before that, and then the entry's place.
                Some((
                    entry,
                    HandoffFailure {
                        space,
                        refusal: Some(_),
                    },
                )) if entry.place.is_some_and(|place| place.space != space) => {
                    state.place = presence.return_to.filter(|place| place.space != space);
                }
                Some((_, HandoffFailure { space, refusal })) => {
                    base.state.entry = None;
                    self.touch(self.address(id));
                    match (SpaceId::of(ShardId(space)), refusal) {
                        (space, Some(refusal)) => {
                            self.fail_teleport(id, space, Refusal::from_wire(refusal), trace)
                        }
                        (space, None) => self.queue_hook(id, &Evicted { space }, trace),
                    }
                }
                None => {}
            }
        }
        self.residence.stow(id, hop, state, self.version);
        self.handoffs.may_enter(id, trace);
    }
}
