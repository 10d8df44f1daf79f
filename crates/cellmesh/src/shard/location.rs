//! Keeping a cell part and its home in step.
//!
//! The cell part reports where it is and what it believes, and is told whenever that is wrong. So the two agree again
//! after any rollback.

use bytes::Bytes;
use cellmesh_proto::{
    Micros, SECOND, ShardId,
    shard::{
        Attach, ControlToken, Entry, Id, Location, LocationReport, Part, payload,
        shard_state::DirectoryEntry,
    },
};

use super::{Shard, entity::Exit};

const REPORT_PERIOD: Micros = 10 * SECOND;

/// The home's side.
impl Shard {
    pub(super) fn set_entry(&mut self, id: Id, entry: Option<Entry>, trace: &Bytes) {
        let wish = &mut self.world.entities[&id].base_mut().entry;
        match entry.filter(|_| wish.is_some()) {
            Some(Entry { resumes: true, .. }) => {}
            Some(Entry {
                place: Some(place), ..
            }) if self.directory.contains_key(&id) => {
                self.send(
                    id.part(Part::Base),
                    id.part(Part::Cell),
                    payload::Body::Teleport(place),
                    trace,
                );
            }
            _ => {
                *wish = entry;
                self.attach(id, trace);
            }
        }
    }

    /// How things should stand with a cell part whose base part would be here.
    pub(super) fn attachment(&self, id: Id) -> Attach {
        let DirectoryEntry {
            hop,
            base_destroyed,
            ..
        } = self.directory.get(&id).copied().unwrap_or_default();
        let Some(entity) = self
            .world
            .entities
            .get(&id)
            .filter(|entity| entity.is_present())
        else {
            return Attach {
                destroyed: base_destroyed,
                hop,
                ..Attach::default()
            };
        };
        // While an account's client is with an avatar, its own cell part goes without.
        let without_client = |control: ControlToken| ControlToken {
            session: None,
            origin: None,
            ..control
        };
        let control = entity.control.as_deref().cloned();
        let control = if entity.base().avatar.is_some() {
            control.map(without_client)
        } else {
            control
        };
        Attach {
            control,
            entry: entity.base().entry.and_then(|entry| entry.id),
            destroyed: false,
            hop,
        }
    }

    /// Tells the cell part how things stand, if it is out in the world. Otherwise it may have to go there.
    pub(super) fn attach(&mut self, id: Id, trace: &Bytes) {
        let attach = self.attachment(id);
        if self.directory.contains_key(&id) {
            self.send(
                id.part(Part::Base),
                id.part(Part::Cell),
                payload::Body::Attach(attach),
                trace,
            );
        } else if attach.entry.is_some() {
            self.handoffs.may_enter(id, trace);
        }
    }

    pub(super) fn check_bulletin(
        &mut self,
        cell: ShardId,
        LocationReport { entity, location }: LocationReport,
    ) {
        let id = entity.unwrap_or_default();
        let (
            shard,
            Attach {
                control,
                entry,
                hop,
                ..
            },
        ) = (
            self.directory.get(&id).map(|away| away.shard),
            self.attachment(id),
        );
        if location
            != Some(Location {
                shard,
                hop,
                control,
                entry,
            })
        {
            self.out.mail_for(cell).doubted.push(id);
        }
    }

    pub(super) fn take_whereabouts(&mut self, id: Id, report: Location, trace: &Bytes) {
        let (cell, known) = (
            id.part(Part::Cell),
            self.directory.get(&id).copied().unwrap_or_default(),
        );
        let came_home = self.world.resident(cell).is_some() || self.residence.holds_cell(id);
        if came_home || known.hop > report.hop {
            return;
        }
        match report.shard {
            Some(shard) => self.directory.insert(
                id,
                DirectoryEntry {
                    entity: Some(id),
                    shard,
                    hop: report.hop,
                    ..known
                },
            ),
            None => self.directory.remove(&id),
        };
        self.post.redirect(id.part(Part::Base), cell);
        let Attach { control, entry, .. } = self.attachment(id);
        if id.has_base() && (control, entry) != (report.control, report.entry) {
            self.attach(id, trace);
        }
    }
}

/// The cell part's side.
impl Shard {
    pub(super) fn take_attach(&mut self, id: Id, attach: Attach, trace: &Bytes) {
        let presence = self.world.entities[&id].presence;
        if attach.hop < presence.entered_hop {
            return;
        } else if attach.destroyed {
            return self.destroy(id);
        }
        let _ = self.regrant(id, attach.control, trace);
        // An entity on its way to another space goes home from there, when its report is answered.
        if attach.entry != presence.entry {
            self.world.entities[&id]
                .exit
                .get_or_insert(Exit::Home(None));
        }
    }

    pub(super) fn report_whereabouts(&mut self) {
        let is_due = |id: &Id, report_at: Micros| {
            report_at <= self.world.now && self.world.home(*id) != self.world.shard
        };
        let entities = self.world.entities.iter();
        let due: Vec<Id> = entities
            .filter(|(id, entity)| is_due(id, entity.report_at))
            .map(|(id, _)| *id)
            .collect();
        for id in due {
            let has_reported = std::mem::replace(
                &mut self.world.entities[&id].report_at,
                self.world.now + REPORT_PERIOD,
            ) > 0;
            // A home that is no base shard can close, and only an envelope finds its heir.
            if has_reported && id.has_base() {
                let bulletin = LocationReport {
                    entity: Some(id),
                    location: Some(self.location(id)),
                };
                self.out
                    .mail_for(self.world.home(id))
                    .location_reports
                    .push(bulletin);
            } else {
                self.report_again(id);
            }
        }
    }

    /// Unless it has left, or a report is under way.
    pub(super) fn report_again(&mut self, id: Id) {
        let (cell, home) = (id.part(Part::Cell), id.part(Part::Home));
        if self.world.resident(cell).is_some()
            && !self.handoffs.is_unclaimed(id)
            && self.post.pending(cell, home) == 0
        {
            self.report(id, &Bytes::new());
        }
    }

    pub(super) fn report(&mut self, id: Id, trace: &Bytes) {
        self.world.entities[&id].report_at = self.world.now + REPORT_PERIOD;
        self.send(
            id.part(Part::Cell),
            id.part(Part::Home),
            payload::Body::Location(self.location(id)),
            trace,
        );
    }

    fn location(&self, id: Id) -> Location {
        let entity = &self.world.entities[&id];
        Location {
            shard: (entity.is_present() || id.has_base()).then_some(self.world.shard.0),
            hop: entity.hop,
            control: entity.control.as_deref().cloned(),
            entry: entity.presence.entry,
        }
    }
}
