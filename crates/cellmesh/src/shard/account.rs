//! Sessions: logging in and out, and keeping a player's cell part in step with its base part.
//!
//! The base part owns the session. The cell part reports which session it serves, and is told whenever that is
//! wrong, so the two agree again after any rollback.

use bytes::Bytes;
use cellmesh_proto::{
    Micros, SECOND, ShardId,
    client::Close,
    shard::{self, Attach, Id, Part, Place, Whereabouts, note},
};

use super::{Shard, entity::Exit, link::Link, run::Caller};
use crate::{
    call,
    handler::Failure,
    hooks::{Login, Logout},
};

/// A session ends when its gate has not acknowledged a frame for this long.
const SILENCE_MAX: Micros = 30 * SECOND;
const REPORT_PERIOD: Micros = 10 * SECOND;
const ENDED_SESSIONS_MAX: usize = 8;

impl Shard {
    pub(super) fn log_in(&mut self, id: Id, session: Id, login: &shard::Login, trace: &Bytes) {
        let entity = &mut self.world.entities[&id];
        let account = entity.account.get_or_insert_default();
        if account.ended_sessions.contains(&session) || entity.link.as_ref().is_some_and(|link| link.session == session)
        {
            return;
        }
        // The handler's calls go to the new client, but the old one stays unless the login is accepted.
        let previous = entity.link.replace(Link::new(session, &mut self.mint, self.world.now));
        let entry = account.entry.take();
        self.touch(self.address(id));
        let reason = match self.call(id, &call::encode(&Login { name: login.name.clone() }), Caller::Server, trace) {
            Ok(_) => None,
            Err(Failure::Refused(refusal)) => Some(refusal.reason.into_owned()),
            Err(_) => Some("the login failed on the server".to_owned()),
        };
        if let Some(reason) = reason {
            let entity = &mut self.world.entities[&id];
            entity.link = previous;
            entity.account.get_or_insert_default().entry = entry;
            return self.end_session(id, session, Close::new("refused", reason));
        }
        if let Some(previous) = previous {
            self.end_session(id, previous.session, Close::new("replaced", "the same player logged in elsewhere"));
        }
        self.world.entities[&id].account.get_or_insert_default().cell_delivered = 0;
        self.attach(id, trace);
    }

    pub(super) fn log_out(&mut self, id: Id, trace: &Bytes) {
        let Some(link) = self.world.entities[&id].link.take() else { return };
        self.end_session(id, link.session, Close::new("unavailable", "the session has ended"));
        self.hook(id, &Logout {}, trace);
        self.cancel_all_timers(id);
        let entity = &mut self.world.entities[&id];
        entity.keep_only_persisted(&self.world.blueprint.kinds[entity.kind].parts.base);
        entity.account.get_or_insert_default().entry = None;
        self.attach(id, trace);
    }

    fn end_session(&mut self, id: Id, session: Id, close: Close) {
        let ended = &mut self.world.entities[&id].account.get_or_insert_default().ended_sessions;
        ended.insert(0, session);
        ended.truncate(ENDED_SESSIONS_MAX);
        self.touch(self.address(id));
        self.out.kick(session, close);
    }

    pub(super) fn end_silent_sessions(&mut self) {
        let mut ended = Vec::new();
        for (&id, entity) in &self.world.entities {
            let Some(link) = &entity.link else { continue };
            if link.is_overrun() {
                self.out.kick(link.session, Close::new("too_slow", "too many calls wait for this client"));
            }
            if self.world.space.is_none() && self.world.now > link.heard_at + SILENCE_MAX {
                ended.push(id);
            }
        }
        ended.into_iter().for_each(|id| self.log_out(id, &Bytes::new()));
    }

    pub(super) fn session_of(&self, id: Id) -> Option<Id> {
        self.world.entities.get(&id)?.link.as_ref().map(|link| link.session)
    }

    /// Tells the cell part, if it is out in the world, which session it serves now.
    fn attach(&mut self, id: Id, trace: &Bytes) {
        if self.directory.contains_key(&id) {
            let attach = note::Body::Attach(Attach { session: self.session_of(id) });
            self.send(id.part(Part::Base), id.part(Part::Cell), attach, trace);
        }
    }

    pub(super) fn wish_to_enter(&mut self, id: Id, place: Place, trace: &Bytes) {
        let entity = &mut self.world.entities[&id];
        if entity.link.is_some() {
            entity.account.get_or_insert_default().entry = Some(place);
            self.handoffs.may_enter(id, trace);
        }
    }

    pub(super) fn take_attach(&mut self, id: Id, session: Option<Id>, trace: &Bytes) {
        let entity = &mut self.world.entities[&id];
        match session {
            Some(session) => {
                entity.exit.take_if(|exit| matches!(exit, Exit::Home));
                if entity.link.as_ref().is_none_or(|link| link.session != session) {
                    entity.link = Some(Link::new(session, &mut self.mint, self.world.now));
                }
            }
            None => {
                if entity.link.take().is_some() {
                    self.hook(id, &Logout {}, trace);
                }
                // An entity on its way to another space goes home from there, when its report is answered.
                self.world.entities[&id].exit.get_or_insert(Exit::Home);
            }
        }
    }

    pub(super) fn report_whereabouts(&mut self) {
        let is_due =
            |id: &Id, report_at: Micros| report_at <= self.world.now && self.world.home(*id) != self.world.shard;
        let entities = self.world.entities.iter();
        let due: Vec<Id> = entities.filter(|(id, entity)| is_due(id, entity.report_at)).map(|(id, _)| *id).collect();
        for id in due {
            self.world.entities[&id].report_at = self.world.now + REPORT_PERIOD;
            if !self.post.has_pending(id.part(Part::Cell), id.part(Part::Home)) {
                self.report(id, &Bytes::new());
            }
        }
    }

    pub(super) fn report(&mut self, id: Id, trace: &Bytes) {
        let entity = &mut self.world.entities[&id];
        entity.report_at = self.world.now + REPORT_PERIOD;
        let (shard, hop) = (entity.is_present().then_some(self.world.shard.0), entity.hop);
        let report = note::Body::Whereabouts(Whereabouts { shard, hop, session: self.session_of(id) });
        self.send(id.part(Part::Cell), id.part(Part::Home), report, trace);
    }

    pub(super) fn take_whereabouts(&mut self, id: Id, report: Whereabouts, trace: &Bytes) {
        let cell = id.part(Part::Cell);
        let came_home = self.world.is_resident(cell) || self.residence.is_stowed(id);
        if came_home || self.directory.get(&id).is_some_and(|&(_, hop)| hop > report.hop) {
            return;
        }
        match report.shard {
            Some(shard) => self.directory.insert(id, (ShardId(shard), report.hop)),
            None => self.directory.remove(&id),
        };
        self.post.redirect(id.part(Part::Base), cell);
        if id.has_base() && (report.session.is_none() || report.session != self.session_of(id)) {
            self.attach(id, trace);
        }
    }
}
