//! A player's hold on a part: logging in, losing the connection, coming back and logging out.
//!
//! The account owns the session. It passes its grant to an avatar, and each base part passes its own to its cell part.
//! Every part turns a change of grant into the same hooks.

use bytes::Bytes;
use cellmesh_proto::{
    Micros, SECOND,
    client::Close,
    shard::{self, ControlToken, Id, VoidTokens},
};

use super::{
    Entity, Shard,
    link::{Link, Tether},
};
use crate::{
    EntityId, Refusal,
    blueprint::ACCOUNT,
    hooks::{Disconnect, Login, Logout, Reconnect, Visitor},
    ids::Side,
};

/// A connection counts as lost when its gate has not acknowledged a frame for this long.
const SILENCE_MAX: Micros = 30 * SECOND;
/// An avatar waits this much longer than its account, whose word it normally gets. It may have been rolled back.
const AVATAR_PATIENCE: Micros = 10 * SECOND;
/// How long a recovered account takes no resume, so that it first hears again which tokens are void.
pub(super) const VOIDING_WAIT: Micros = 4 * cellmesh_session::VOIDING_PERIOD;
const ENDED_SESSIONS_MAX: usize = 8;

const REPEAT_PERIOD: Micros = 15 * SECOND;

pub(super) fn expired() -> Close {
    Close::new("expired", "the session is over, and cannot be resumed")
}

fn replaced() -> Close {
    Close::new("replaced", "the same player logged in elsewhere")
}

impl Shard {
    pub(super) fn log_in(&mut self, id: Id, session: Id, login: &shard::Login, trace: &Bytes) {
        let entity = &self.world.entities[&id];
        let (held, resumes) = (Tether::of(entity.control.as_deref()), login.attempt > 0);
        if held.session == Some(session) || entity.base().ended_sessions.contains(&session) {
            return;
        } else if resumes && entity.control.is_none() {
            return self.end_session(id, session, expired());
        } else if resumes
            && held.origin == login.origin
            && login.token_attempt < entity.base().token_floor
        {
            return self.end_session(
                id,
                session,
                Close::new("expired", "that resume token has been used"),
            );
        } else if resumes && (held.origin != login.origin || login.attempt <= entity.base().attempt)
        {
            return self.end_session(id, session, replaced());
        } else if !resumes
            && entity.control.is_some()
            && login.logged_in_at < entity.base().logged_in_at
        {
            // A login that its client gave up on can be overtaken by the next.
            return self.end_session(id, session, replaced());
        }
        // A client that knows a later turn has it from before a rollback, and heeds only one that is later still.
        let turn = if login.turn > held.turn {
            login.turn.saturating_add(1)
        } else {
            held.turn
        };
        let shard::Login {
            name,
            origin,
            visitor,
            ..
        } = login.clone();
        let control = ControlToken {
            account: Some(id),
            session: Some(session),
            origin,
            turn,
            name,
            visitor,
        };
        if let Err(refusal) = self.regrant(id, Some(control), trace) {
            return self.end_session(id, session, Close::new("refused", refusal.reason()));
        }
        let base = self.world.entities[&id].base_mut();
        (base.attempt, base.token_floor, base.logged_in_at) =
            (login.attempt, login.token_attempt, login.logged_in_at);
        if let Some(old) = held.session {
            self.end_session(id, old, replaced());
        }
        if !resumes {
            self.note_visit(id);
        }
    }

    /// Voids the resume tokens from before an attempt, and says whether SQL has that.
    pub(super) fn void_tokens(&mut self, id: Id, tokens: VoidTokens) -> bool {
        let Some(entity) = self.world.entities.get_mut(&id) else {
            return true;
        };
        let is_of_session = entity
            .control
            .as_ref()
            .is_some_and(|control| control.origin == tokens.origin);
        if is_of_session && entity.base().token_floor < tokens.attempt {
            entity.base_mut().token_floor = tokens.attempt;
            entity.committed_version = self.version;
            self.touch(self.address(id));
            self.save_soon();
        }
        self.world.entities[&id].committed_version <= self.commits.stored_version
    }

    pub(super) fn lose_client(&mut self, id: Id, trace: &Bytes) {
        let Some(control) = self.world.entities[&id].control.as_deref().cloned() else {
            return;
        };
        self.close_connection(id, Close::new("unavailable", "the session has ended"));
        control
            .session
            .into_iter()
            .for_each(|session| self.note_ended(id, session));
        let _ = self.regrant(
            id,
            Some(ControlToken {
                session: None,
                ..control
            }),
            trace,
        );
        if self.world.entities[&id]
            .base()
            .log_out_at
            .is_some_and(|at| at <= self.world.now)
        {
            self.log_out(id, trace);
        }
    }

    /// For a base part that decides this by itself.
    pub(super) fn log_out(&mut self, id: Id, trace: &Bytes) {
        let Some(control) = self.world.entities[&id].control.as_deref().cloned() else {
            return;
        };
        self.close_connection(id, Close::new("unavailable", "the session has ended"));
        if control.account != Some(id) {
            self.hand_back(id, &control, None, trace);
        }
        let _ = self.regrant(id, None, trace);
    }

    pub(super) fn kick(&mut self, id: Id, close: Close, trace: &Bytes) {
        self.close_connection(id, close);
        self.log_out(id, trace);
    }

    /// Only an account does: to an avatar, a connection is lent.
    pub(super) fn close_connection(&mut self, id: Id, close: Close) {
        let entity = &self.world.entities[&id];
        let is_open = |session: &Id| {
            entity.kind == ACCOUNT && !entity.base().ended_sessions.contains(session)
        };
        entity
            .session()
            .filter(is_open)
            .into_iter()
            .for_each(|session| self.end_session(id, session, close.clone()));
    }

    fn end_session(&mut self, id: Id, session: Id, close: Close) {
        self.note_ended(id, session);
        self.out.kick(session, close);
    }

    fn note_ended(&mut self, id: Id, session: Id) {
        let ended = &mut self.world.entities[&id].base_mut().ended_sessions;
        ended.retain(|ended| *ended != session);
        ended.insert(0, session);
        ended.truncate(ENDED_SESSIONS_MAX);
        self.touch(self.address(id));
    }

    /// Changes a part's grant, runs the hook for that, and passes it on. After a refusal the grant is as it was.
    pub(super) fn regrant(
        &mut self,
        id: Id,
        new: Option<ControlToken>,
        trace: &Bytes,
    ) -> Result<(), Refusal> {
        let (old, is_base) = (
            self.world.entities[&id].control.as_deref().cloned(),
            self.world.side() == Side::Base,
        );
        if old == new {
            return Ok(());
        }
        self.wake(id, trace);
        let is_account = is_base && self.world.entities[&id].kind == ACCOUNT;
        let entry = self.world.entities[&id].base().entry;
        // The handler's calls go to the new client, but the old one stays unless the login is accepted.
        let old_link = self.set_grant(id, new.clone(), None);
        let verdict = match (&old, new) {
            (
                None,
                Some(ControlToken {
                    name,
                    account,
                    visitor,
                    ..
                }),
            ) if is_base => {
                let (account, visitor) =
                    (EntityId(account.unwrap_or_default()), Visitor::of(visitor));
                self.hook(
                    id,
                    &Login {
                        name,
                        account,
                        visitor,
                    },
                    trace,
                )
            }
            (
                Some(old),
                Some(ControlToken {
                    session: Some(session),
                    name,
                    visitor,
                    ..
                }),
            ) if old.session != Some(session) => self
                .hook(
                    id,
                    &Reconnect {
                        name,
                        visitor: Visitor::of(visitor),
                    },
                    trace,
                )
                .or_else(|refusal| if is_account { Err(refusal) } else { Ok(None) }),
            (
                Some(ControlToken {
                    session: Some(_), ..
                }),
                Some(ControlToken { session: None, .. }),
            ) => self.hook(id, &Disconnect {}, trace).or(Ok(None)),
            (Some(_), None) => self.hook(id, &Logout {}, trace).or(Ok(None)),
            _ => Ok(None),
        };
        if verdict.is_err() {
            self.set_grant(id, old, old_link);
        }
        if is_base {
            self.follow_grant(id, verdict.is_err().then_some(entry), trace);
        }
        verdict.map(drop)
    }

    /// Returns the link that no longer fits. `spare` is one that was returned so, and fits again.
    fn set_grant(
        &mut self,
        id: Id,
        control: Option<ControlToken>,
        spare: Option<Box<Link>>,
    ) -> Option<Box<Link>> {
        self.touch(self.address(id));
        let is_base = self.world.side() == Side::Base;
        let entity = &mut self.world.entities[&id];
        let tether = Tether::of(control.as_ref());
        let tether = if is_base && entity.kind == ACCOUNT {
            Tether { turn: 0, ..tether }
        } else {
            tether
        };
        entity.control = control.map(Box::new);
        entity.link = spare.or(entity.link.take());
        Link::follow(&mut entity.link, tether, &mut self.mint, self.world.now)
    }

    /// Brings all that depends on a base part's grant into line with it. A refused login puts back the entry before it.
    fn follow_grant(&mut self, id: Id, refused: Option<Option<shard::Entry>>, trace: &Bytes) {
        let entity = &mut self.world.entities[&id];
        let patience = if entity.kind == ACCOUNT {
            0
        } else {
            AVATAR_PATIENCE
        };
        let deadline = self
            .world
            .now
            .saturating_add(self.world.blueprint.reconnect_window)
            .saturating_add(patience);
        let (has_player, is_away) = (entity.control.is_some(), entity.session().is_none());
        let base = entity.base_mut();
        base.log_out_at = (has_player && is_away).then(|| base.log_out_at.unwrap_or(deadline));
        if !has_player {
            base.entry = refused.flatten();
        }
        self.attach_avatar(id, trace);
        self.renew_watches(id, trace);
        self.renew_cell_link(id);
        self.attach(id, trace);
        // A rollback past a login would cost the player its session, and SQL says who is online.
        if !has_player || !is_away {
            self.save_soon();
        }
        if !has_player {
            let base = self.world.entities[&id].base_mut();
            (base.avatar, base.watching) = (None, Vec::new());
            if refused.is_none() {
                self.sleep(id);
            }
        }
    }

    /// An avatar or a watched entity forgets a client when it is rolled back.
    pub(super) fn repeat_grants(&mut self) {
        let (now, no_trace) = (self.world.now, Bytes::new());
        let has_others = |base: &shard::Base| base.avatar.is_some() || !base.watching.is_empty();
        for id in
            self.ids_where(|it| it.report_at <= now && it.link.is_some() && has_others(it.base()))
        {
            self.world.entities[&id].report_at = now + REPEAT_PERIOD;
            self.attach_avatar(id, &no_trace);
            self.renew_watches(id, &no_trace);
        }
    }

    /// The time in which this shard did not run is no silence of a gate's.
    pub(super) fn check_sessions(&mut self, absence: Micros) {
        let now = self.world.now;
        for link in self.world.entities.values_mut().flat_map(Entity::links_mut) {
            link.heard_at = now.min(link.heard_at + absence);
        }
        let is_silent = |link: &Link| now > link.heard_at + SILENCE_MAX;
        self.closing_links.retain(|(_, link)| !is_silent(link));
        for index in 0..self.world.entities.len() {
            let Some((&id, entity)) = self.world.entities.get_index(index) else {
                continue;
            };
            for session in entity
                .links()
                .filter(|link| link.events.is_overrun)
                .filter_map(|it| it.tether.session)
            {
                self.out.kick(
                    session,
                    Close::new("too_slow", "too many calls wait for this client"),
                );
            }
            let Some(base) = &entity.base else { continue };
            let unwatched = Vec::from_iter(
                base.watch_links
                    .values()
                    .filter(|link| is_silent(link))
                    .map(|it| it.client()),
            );
            if entity.session().is_some() && entity.link.as_deref().is_some_and(is_silent) {
                self.lose_client(id, &Bytes::new());
            } else if base.state.log_out_at.is_some_and(|at| at <= now) {
                self.log_out(id, &Bytes::new());
            }
            unwatched
                .into_iter()
                .for_each(|client| self.drop_watchers(id, client));
        }
    }
}
