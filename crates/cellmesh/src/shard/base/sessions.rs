//! A player's session, which the account owns.
//!
//! | The account has | The player is | And then |
//! |---|---|---|
//! | No control token | Logged out | A login that the game accepts makes it connected |
//! | A token with a session | Connected | A lost connection makes it away, and a new login or a resume replaces the session |
//! | A token without one | Away | A login or a resume makes it connected, and the reconnect window's end logs it out |
//!
//! Invariant: a session that has ended is never taken up again, although its login may come twice.

use cellmesh_proto::{
    Micros, SECOND,
    client::Close,
    shard::{Id, Login, VoidTokens},
};

use super::{ControlToken, avatars, control, watches};
use crate::shard::{
    Shard,
    domain::{NO_TRACE, Trace},
    entities::EntityRef,
    storage,
};

const ENDED_SESSIONS_MAX: usize = 8;
/// How often a part tells its avatar and those that it watches of its client, which they forget
/// when they are rolled back.
const REPEAT_PERIOD: Micros = 15 * SECOND;

pub(super) fn expired() -> Close {
    Close::new("expired", "the session is over, and cannot be resumed")
}

fn replaced() -> Close {
    Close::new("replaced", "the same player logged in elsewhere")
}

fn ended() -> Close {
    Close::new("unavailable", "the session has ended")
}

pub(super) fn log_in(shard: &mut Shard, id: Id, session: Id, login: &Login, trace: &Trace) {
    let account = shard.world.entities.of(id);
    let old = ControlToken::binding(account.control.as_deref());
    if old.session == Some(session) || account.base().ended_sessions.contains(&session) {
        return;
    }
    if let Err(close) = check_login(account, login) {
        end_session(shard, id, session, close);
        return;
    }

    // A client that knows a later turn has it from before a rollback, and heeds only a later one still.
    let turn = if login.turn > old.turn {
        login.turn.saturating_add(1)
    } else {
        old.turn
    };
    let token = ControlToken {
        account: id,
        session: Some(session),
        origin: login.origin,
        turn,
        name: login.name.clone(),
        visitor: login.visitor.clone(),
    };
    if let Err(refusal) = control::change(shard, id, Some(token), trace) {
        end_session(shard, id, session, Close::new("refused", refusal.reason()));
        return;
    }

    let account = &mut shard.world.entities.change(id).base_mut().account;
    account.attempt = login.attempt;
    account.token_floor = login.token_attempt;
    account.logged_in_at = login.logged_in_at;
    if let Some(old) = old.session {
        end_session(shard, id, old, replaced());
    }
    if login.attempt == 0 {
        storage::record_visit(shard, id);
    }
}

fn check_login(entity: EntityRef<'_>, login: &Login) -> Result<(), Close> {
    let account = &entity.base().account;
    let is_resume = login.attempt > 0;
    let Some(control) = &entity.control else {
        return if is_resume { Err(expired()) } else { Ok(()) };
    };

    if !is_resume {
        // A login that its client gave up on can be overtaken by the next.
        return if login.logged_in_at < account.logged_in_at {
            Err(replaced())
        } else {
            Ok(())
        };
    }
    if control.origin != login.origin {
        return Err(replaced());
    }
    if login.token_attempt < account.token_floor {
        return Err(Close::new("expired", "that resume token has been used"));
    }
    if login.attempt <= account.attempt {
        return Err(replaced());
    }
    Ok(())
}

/// Voids the resume tokens from before an attempt, and says whether SQL has that.
pub(super) fn void_tokens(shard: &mut Shard, id: Id, tokens: VoidTokens) -> bool {
    let Some(entity) = shard.world.entities.get(id) else {
        return true;
    };
    let is_of_session = entity
        .control
        .as_ref()
        .is_some_and(|control| control.origin == tokens.origin);
    if is_of_session && entity.base().account.token_floor < tokens.attempt {
        let version = shard.world.version();
        let entity = shard.world.entities.change(id);
        entity.base_mut().account.token_floor = tokens.attempt;
        entity.runtime.committed_version = version;
        storage::save_soon(shard);
    }
    shard.world.entities.of(id).runtime.committed_version <= shard.storage.stored_version()
}

pub(crate) fn lose_client(shard: &mut Shard, id: Id, trace: &Trace) {
    let Some(token) = shard.world.entities.of(id).control.as_deref().cloned() else {
        return;
    };
    close_connection(shard, id, ended());
    if let Some(session) = token.session {
        note_ended(shard, id, session);
    }
    // Only a login can be refused.
    let _ = control::change(
        shard,
        id,
        Some(ControlToken {
            session: None,
            ..token
        }),
        trace,
    );
    log_out_if_due(shard, id, trace);
}

fn log_out_if_due(shard: &mut Shard, id: Id, trace: &Trace) {
    if shard
        .world
        .entities
        .of(id)
        .base()
        .log_out_at
        .is_some_and(|at| at <= shard.world.now)
    {
        log_out(shard, id, trace);
    }
}

/// For a base part that decides this by itself.
pub(super) fn log_out(shard: &mut Shard, id: Id, trace: &Trace) {
    let Some(token) = shard.world.entities.of(id).control.as_deref().cloned() else {
        return;
    };
    close_connection(shard, id, ended());
    if token.account != id {
        avatars::hand_back(shard, id, &token, None, trace);
    }
    let _ = control::change(shard, id, None, trace);
}

pub(crate) fn kick(shard: &mut Shard, id: Id, close: Close, trace: &Trace) {
    close_connection(shard, id, close);
    log_out(shard, id, trace);
}

/// Only an account does. An avatar has its connection on loan.
fn close_connection(shard: &mut Shard, id: Id, close: Close) {
    let entity = shard.world.entities.of(id);
    if let Some(session) = entity.session()
        && entity.is_account()
        && !entity.base().ended_sessions.contains(&session)
    {
        end_session(shard, id, session, close);
    }
}

fn end_session(shard: &mut Shard, id: Id, session: Id, close: Close) {
    note_ended(shard, id, session);
    shard.out.kick(session, close);
}

fn note_ended(shard: &mut Shard, id: Id, session: Id) {
    let ended = &mut shard.world.entities.change(id).base_mut().ended_sessions;
    ended.retain(|other| *other != session);
    ended.insert(0, session);
    ended.truncate(ENDED_SESSIONS_MAX);
}

/// Logs out those of these entities whose players have stayed away, and repeats the others' control tokens.
pub(crate) fn check_sessions(shard: &mut Shard, ids: &[Id]) {
    let now = shard.world.now;
    for &id in ids {
        log_out_if_due(shard, id, &NO_TRACE);

        let entity = shard.world.entities.of(id);
        let has_others = entity.base().avatar().is_some() || !entity.base().watching.is_empty();
        let is_due = entity
            .runtime
            .reported_at
            .is_none_or(|at| at + REPEAT_PERIOD <= now);
        if has_others && entity.runtime.links.own.is_some() && is_due {
            shard.world.entities.visit(id).reported_at = Some(now);
            avatars::attach_avatar(shard, id, &NO_TRACE);
            watches::renew(shard, id, &NO_TRACE);
        }
    }
}
