//! Spaces that open and close while the game runs.
//!
//! SQL knows which are open. A shard whose mail to one goes unanswered asks. Mail for the entities that were made in a
//! closed space goes to its heir, a base shard, which has been told where the survivors are.

use std::collections::BTreeMap;

use bytes::Bytes;
use cellmesh_proto::{
    Micros, SECOND, ShardId,
    pathfinding::Tile,
    shard::{
        EntityState, HandoffFailure, HandoffReason, Id, Inquiry, InstanceStatus, Location,
        LocationReport, Opening, Part, Record, Residence, ShardState, payload, request,
        shard_state::DirectoryEntry, stored::Body,
    },
};

use super::{Entity, Shard, entity::Exit, records};
use crate::{blueprint::micros, ids::Side};

const INQUIRY_PERIOD: Micros = SECOND;
/// A space of which there is no trace may be about to open. After this long it is taken never to have been.
const ABSENCE_MAX: Micros = 30 * SECOND;
/// What is known of a space is forgotten this long after the last inquiry.
const MEMORY: Micros = 60 * SECOND;
/// Spaces that a shard knows or asks about, at most. Mail to others waits its turn.
const KNOWN_MAX: usize = 4096;

#[derive(Default)]
pub(super) struct Instances {
    /// Those that this shard's entities have opened, until SQL has them.
    pub(super) openings: BTreeMap<ShardId, Opening>,
    /// Not stored: it can be asked again.
    known: BTreeMap<ShardId, Known>,

    /// Of a vacant cell, which has no grid: the tiles that had been opened, and those closed.
    pub(super) vacated_tiles: Option<[Vec<Tile>; 2]>,

    // If this shard is an instance itself:
    pub(super) template: String,
    pub(super) empty_since: Option<Micros>,
    pub(super) closing: bool,
    /// The directory as the heir has been told it.
    bequeathed: BTreeMap<Id, DirectoryEntry>,
}

#[derive(Default)]
struct Known {
    /// `None` while an inquiry is under way.
    answered_at: Option<Micros>,
    absent_since: Option<Micros>,
    closed: bool,
}

impl Instances {
    pub(super) fn is_closed(&self, shard: ShardId) -> bool {
        self.known.get(&shard).is_some_and(|known| known.closed)
    }

    /// Where to write to an entity's home.
    pub(super) fn route(&self, home: ShardId, base_shards: u32) -> ShardId {
        if self.is_closed(home) {
            home.fallback_home(base_shards)
        } else {
            home
        }
    }
}

/// From outside.
impl Shard {
    pub(super) fn open_instance(
        &mut self,
        id: Id,
        template: usize,
        entity: &Entity,
        trace: &Bytes,
    ) {
        let (kind, template) = (
            &self.world.blueprint.kinds[entity.kind],
            self.world.blueprint.spaces[template].name.clone(),
        );
        let own = EntityState {
            kind: kind.name.to_owned(),
            components: entity.components.encode(kind.layout(Side::Cell), false),
            reason: HandoffReason::First.into(),
            ..EntityState::default()
        };
        let name = format!("cell/{template}#{:016x}", id.high);
        let bodies = [
            (
                Part::Shard,
                Body::Shard(
                    ShardState {
                        template,
                        ..Default::default()
                    }
                    .into(),
                ),
            ),
            (Part::Cell, Body::Entity(own)),
        ];
        let records = bodies.map(|(part, body)| Record {
            address: Some(id.part(part)),
            hop: 0,
            residence: Residence::Live.into(),
            data: records::encode(body, 0),
            ..Record::default()
        });
        self.request_opening(
            Opening {
                shard: id.high,
                name,
                records: records.into(),
                first_cell: None,
            },
            trace,
        );
    }

    pub(super) fn request_opening(&mut self, opening: Opening, trace: &Bytes) {
        let shard = ShardId(opening.shard);
        self.out.request(
            Id::of_shard(shard),
            None,
            trace,
            request::Body::Open(opening.clone()),
        );
        self.instances.openings.insert(shard, opening);
    }

    /// Asks what has become of a shard that does not answer, if it is one that can close.
    pub(super) fn inquire(&mut self, shard: ShardId) {
        let Instances {
            openings, known, ..
        } = &mut self.instances;
        let is_due = known.get(&shard).map_or(known.len() < KNOWN_MAX, |known| {
            !known.closed
                && known
                    .answered_at
                    .is_some_and(|at| at + INQUIRY_PERIOD <= self.world.now)
        });
        if is_due
            && shard.is_instance()
            && shard != self.world.shard
            && !openings.contains_key(&shard)
        {
            known.entry(shard).or_default().answered_at = None;
            self.out.request(
                Id::of_shard(shard),
                None,
                &Bytes::new(),
                request::Body::Inquire(Inquiry {}),
            );
        }
    }

    pub(super) fn take_fate(&mut self, shard: ShardId, instance_status: InstanceStatus) {
        let (now, known) = (
            self.world.now,
            self.instances.known.entry(shard).or_default(),
        );
        known.answered_at = Some(now);
        known.absent_since = (instance_status == InstanceStatus::Unspecified)
            .then(|| known.absent_since.unwrap_or(now));
        known.closed = instance_status == InstanceStatus::Closed
            || known
                .absent_since
                .is_some_and(|since| since + ABSENCE_MAX <= now);
        if known.closed | self.instances.openings.remove(&shard).is_some() {
            self.changed_version = self.version;
            self.post
                .redirect_where(|to| self.world.home(to.id()) == shard);
            let waiting = self
                .handoffs
                .departures
                .values_mut()
                .filter(|departure| departure.frozen.target == shard.0);
            waiting.for_each(|departure| departure.offer_at = 0);
        }
    }
}

/// From inside.
impl Shard {
    pub(super) fn check_instances(&mut self) {
        let (now, instances) = (self.world.now, &mut self.instances);
        instances
            .known
            .retain(|_, known| known.answered_at.is_none_or(|at| now < at + MEMORY));
        let Some(space) = self.world.space().filter(|_| {
            self.world.shard.is_instance() && self.world.shard == self.world.first_cell
        }) else {
            return;
        };
        let has_others = self
            .neighbours
            .peers
            .values()
            .any(|peer| peer.load.as_ref().is_none_or(|load| load.players > 0));
        let is_empty = !has_others
            && !self
                .world
                .entities
                .keys()
                .chain(self.handoffs.arrivals.keys())
                .any(|id| id.has_base());
        instances.empty_since = is_empty.then(|| instances.empty_since.unwrap_or(now));
        instances.closing |= instances
            .empty_since
            .is_some_and(|since| now - since >= micros(space.close_when_empty_for));
    }

    /// The space's own entity sees all others off, and goes last.
    pub(super) fn empty_if_closing(&mut self) {
        if !self.instances.closing && !self.world.is_vacant() {
            return;
        }
        let (own_id, space) = (self.world.own_id(), self.world.first_cell.0);
        let is_last = !self.neighbours.has_peers()
            && self.world.entities.len()
                + self.handoffs.departures.len()
                + self.handoffs.arrivals.len()
                == 1;
        for (id, entity) in self
            .world
            .entities
            .iter_mut()
            .filter(|(id, _)| **id != own_id || is_last)
        {
            entity.exit.get_or_insert(
                match entity
                    .presence
                    .return_to
                    .filter(|place| place.space != space)
                {
                    Some(place) => Exit::Teleport(place),
                    None if id.has_base() => Exit::Home(Some(HandoffFailure {
                        space,
                        refusal: None,
                    })),
                    None => Exit::Destroyed,
                },
            );
        }
    }

    /// Says whether nothing is left here that anyone could miss.
    pub(super) fn finish_closing(&mut self) -> bool {
        let under_way = self.handoffs.departures.len()
            + self.handoffs.arrivals.len()
            + self.instances.openings.len();
        if !self.instances.closing || self.world.entities.len() + under_way > 0 || self.awaits_sql()
        {
            return false;
        }
        let told = std::mem::replace(&mut self.instances.bequeathed, self.directory.clone());
        let moved = self
            .directory
            .iter()
            .filter(|(id, away)| told.get(id) != Some(away));
        let gone = told
            .iter()
            .filter(|(id, _)| !self.directory.contains_key(id));
        let news = moved
            .map(|(_, away)| (away, Some(away.shard)))
            .chain(gone.map(|(_, away)| (away, None)));
        let bequests = Vec::from_iter(news.map(|(away, shard)| LocationReport {
            entity: away.entity,
            location: Some(Location {
                shard,
                hop: away.hop,
                ..Location::default()
            }),
        }));
        let [own, fallback_home] = [
            self.world.shard,
            self.world.shard.fallback_home(self.world.base_shards),
        ]
        .map(|it| Id::of_shard(it).part(Part::Shard));
        bequests.into_iter().for_each(|directory_transfer| {
            self.send(
                own,
                fallback_home,
                payload::Body::DirectoryTransfer(directory_transfer),
                &Bytes::new(),
            )
        });
        // Callers could keep it busy refusing for ever. One whose refusal is lost times out.
        let bouncer = self.bouncer();
        self.post.wind_up(|sender| sender != bouncer)
    }
}
