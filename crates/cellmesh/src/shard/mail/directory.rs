//! Each home's record of where its entities' cell parts are.
//!
//! A cell part reports where it is and what it believes of its base part, on arrival and every few
//! seconds. The home corrects whatever is wrong. The two therefore agree again after any rollback.
//!
//! Invariant: a report with a lower hop never replaces one with a higher hop.

use std::collections::BTreeMap;

use cellmesh_proto::{
    Micros, SECOND, ShardId,
    shard::{self as wire, Id, LocationReport, Part, shard_state},
};

use super::{Payload, delivery, streams::Pair};
use crate::shard::{
    Shard,
    base::{self, ControlToken},
    domain::{Address, Hop, Malformed, NO_TRACE, Trace, optional, required},
    entities::Entity,
    world::World,
};

const REPORT_PERIOD: Micros = 10 * SECOND;

/// The entities whose home this shard is, and whose cell parts are elsewhere.
#[derive(Default)]
pub(crate) struct Directory(BTreeMap<Id, DirectoryEntry>);

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct DirectoryEntry {
    pub(crate) shard: ShardId,
    pub(crate) hop: Hop,
    /// The cell part must follow its base part, and is destroyed when it comes home.
    pub(crate) is_base_destroyed: bool,
}

/// Where a cell part is, and what it believes of its base part.
#[derive(Clone, PartialEq)]
pub(crate) struct Location {
    /// `None` when the entity has been destroyed.
    pub(crate) shard: Option<ShardId>,
    pub(crate) hop: Hop,
    pub(crate) control: Option<ControlToken>,
    pub(crate) entry: Option<Id>,
}

impl Directory {
    pub(crate) fn get(&self, id: Id) -> Option<DirectoryEntry> {
        self.0.get(&id).copied()
    }

    pub(crate) fn contains(&self, id: Id) -> bool {
        self.0.contains_key(&id)
    }

    pub(crate) fn entries(&self) -> &BTreeMap<Id, DirectoryEntry> {
        &self.0
    }

    /// Notes that a cell part sets out from its home.
    pub(crate) fn insert(&mut self, id: Id, shard: ShardId, hop: Hop) {
        self.0.insert(
            id,
            DirectoryEntry {
                shard,
                hop,
                is_base_destroyed: false,
            },
        );
    }

    /// Notes that a cell part has come home.
    pub(crate) fn remove(&mut self, id: Id) -> Option<DirectoryEntry> {
        self.0.remove(&id)
    }

    pub(crate) fn mark_base_destroyed(&mut self, id: Id) {
        if let Some(entry) = self.0.get_mut(&id) {
            entry.is_base_destroyed = true;
        }
    }

    pub(super) fn save(&self) -> Vec<shard_state::DirectoryEntry> {
        let save = |(id, entry): (&Id, &DirectoryEntry)| shard_state::DirectoryEntry {
            entity: Some(*id),
            shard: entry.shard.0,
            hop: entry.hop.0,
            base_destroyed: entry.is_base_destroyed,
        };
        self.0.iter().map(save).collect()
    }

    pub(crate) fn restore(
        &mut self,
        saved: Vec<shard_state::DirectoryEntry>,
    ) -> Result<(), Malformed> {
        for entry in saved {
            let id = required(entry.entity, "a directory entry's entity")?;
            self.0.insert(
                id,
                DirectoryEntry {
                    shard: ShardId(entry.shard),
                    hop: Hop(entry.hop),
                    is_base_destroyed: entry.base_destroyed,
                },
            );
        }
        Ok(())
    }
}

/// At the home: takes a report that came as a numbered message.
pub(super) fn take_location(shard: &mut Shard, id: Id, location: Location, trace: &Trace) {
    let known = shard.mail.directory.get(id);
    let is_stale = known.is_some_and(|known| known.hop > location.hop);
    if is_stale
        || shard.world.resident(Address::cell(id)).is_some()
        || base::has_cell_part_at_home(shard, id)
    {
        return;
    }

    if let Some(cell) = location.shard {
        let is_base_destroyed = known.is_some_and(|known| known.is_base_destroyed);
        shard.mail.directory.0.insert(
            id,
            DirectoryEntry {
                shard: cell,
                hop: location.hop,
                is_base_destroyed,
            },
        );
    } else {
        shard.mail.directory.remove(id);
    }
    shard.mail.streams.redirect(Pair {
        from: Address::base(id),
        to: Address::cell(id),
    });

    let expected = base::attachment(shard, id);
    if id.has_base() && (expected.control != location.control || expected.entry != location.entry) {
        base::attach_cell_part(shard, id, trace);
    }
}

/// At the home: takes a periodic report. That has no number, so that it causes no save. If the
/// home disagrees, it asks for a numbered one.
pub(crate) fn check_location(
    shard: &mut Shard,
    cell: ShardId,
    report: LocationReport,
) -> Result<(), Malformed> {
    let id = required(report.entity, "a report's entity")?;
    let reported: Location = required(report.location, "a report's location")?;
    let attach = base::attachment(shard, id);
    let listed_in = shard.mail.directory.get(id).map(|entry| entry.shard);
    if reported
        != (Location {
            shard: listed_in,
            hop: attach.hop,
            control: attach.control,
            entry: attach.entry,
        })
    {
        shard.out.mail_for(cell).wanted_locations.push(id);
    }
    Ok(())
}

/// When a cell part that is away from its home next reports where it is.
pub(crate) fn next_report_at(entity: &Entity, now: Micros) -> Micros {
    entity
        .runtime
        .reported_at
        .map_or(now, |at| at + REPORT_PERIOD)
}

/// In a cell: makes the periodic reports that are due among these entities.
pub(crate) fn report_locations(shard: &mut Shard, ids: &[Id]) {
    let now = shard.world.now;
    for &id in ids {
        let entity = shard.world.entities.of(id);
        let has_reported = entity.runtime.reported_at.is_some();
        if next_report_at(&entity, now) > now || shard.world.is_home_of(id) {
            continue;
        }
        shard.world.entities.visit(id).reported_at = Some(now);

        // A home that is no base shard can close, and only a numbered message finds its fallback home.
        if has_reported && id.has_base() {
            let report = LocationReport {
                entity: Some(id),
                location: Some(location_of(&shard.world, id).into()),
            };
            shard
                .out
                .mail_for(shard.world.home(id))
                .location_reports
                .push(report);
        } else {
            report_location_again(shard, id);
        }
    }
}

/// Reports, unless the part has left, is not yet this shard's in SQL, or has a report under way.
pub(crate) fn report_location_again(shard: &mut Shard, id: Id) {
    let part = Address::cell(id);
    let is_under_way = shard.mail.pending(part, Address::new(id, Part::Home)) > 0;
    if shard.world.resident(part).is_some() && !shard.handoffs.is_unclaimed(id) && !is_under_way {
        report_location(shard, id, &NO_TRACE);
    }
}

pub(crate) fn report_location(shard: &mut Shard, id: Id, trace: &Trace) {
    shard.world.entities.visit(id).reported_at = Some(shard.world.now);
    let location = Payload::Location(Box::new(location_of(&shard.world, id)));
    delivery::send(
        shard,
        Address::cell(id),
        Address::new(id, Part::Home),
        location,
        trace,
    );
}

fn location_of(world: &World, id: Id) -> Location {
    let entity = world.entities.of(id);
    Location {
        // A destroyed part that has a base part still has to go home.
        shard: (entity.is_present() || id.has_base()).then_some(world.shard),
        hop: entity.hop,
        control: entity.control.as_deref().cloned(),
        entry: entity.presence.entry,
    }
}

impl TryFrom<wire::Location> for Location {
    type Error = Malformed;

    fn try_from(location: wire::Location) -> Result<Self, Malformed> {
        Ok(Self {
            shard: location.shard.map(ShardId),
            hop: Hop(location.hop),
            control: optional(location.control)?,
            entry: location.entry,
        })
    }
}

impl From<Location> for wire::Location {
    fn from(location: Location) -> Self {
        Self {
            shard: location.shard.map(|shard| shard.0),
            hop: location.hop.0,
            control: location.control.map(Into::into),
            entry: location.entry,
        }
    }
}
