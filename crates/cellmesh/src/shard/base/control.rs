//! Who controls a part.
//!
//! An account makes a [`ControlToken`] at a login. It passes the token to its avatar, and each base
//! part passes its own to its cell part. Every part turns a change of token into the same hooks.

use cellmesh_proto::{
    Micros, SECOND,
    shard::{self as wire, Id},
};

use super::{Entry, avatars, cell_part, residence, watches};
use crate::{
    EntityId, Refusal,
    hooks::{Disconnect, Login, Logout, Reconnect, Visitor},
    ids::Side,
    shard::{
        Shard,
        domain::{Malformed, Trace, required},
        execution,
        replication::{Link, SessionBinding},
        storage,
        world::World,
    },
};

/// An avatar waits this much longer for its client than its account does. It normally gets the
/// account's word first, but the account may have been rolled back.
const AVATAR_PATIENCE: Micros = 10 * SECOND;

/// A player's hold on a part, from a login to the logout.
#[derive(Clone, PartialEq)]
pub(crate) struct ControlToken {
    pub(crate) account: Id,
    /// `None` while the client is away.
    pub(crate) session: Option<Id>,
    /// The session that logged in, if the client can resume.
    pub(super) origin: Option<Id>,
    /// Rises each time that the account hands the client on or takes it back, even across a rollback.
    pub(crate) turn: u64,
    /// What the login has said.
    pub(super) name: String,
    pub(super) visitor: Option<wire::Visitor>,
}

impl ControlToken {
    pub(super) fn binding(token: Option<&Self>) -> SessionBinding {
        let binding = |token: &Self| SessionBinding {
            session: token.session,
            origin: token.origin,
            turn: token.turn,
        };
        token.map(binding).unwrap_or_default()
    }
}

/// Changes a part's token, runs the hook for that, and passes the token on. If the hook refuses a
/// login, the token is as it was.
pub(super) fn change(
    shard: &mut Shard,
    id: Id,
    new: Option<ControlToken>,
    trace: &Trace,
) -> Result<(), Refusal> {
    let old = shard.world.entities.of(id).control.as_deref().cloned();
    if old == new {
        return Ok(());
    }
    residence::wake(shard, id, trace);
    let entry_before = shard.world.entities.of(id).base().entry;

    // The hook's calls go to the new client, but the old link is kept until the login is accepted.
    let old_link = set_token(&mut shard.world, id, new.clone());
    let verdict = run_hook(shard, id, old.as_ref(), new, trace);
    if verdict.is_err() {
        if old_link.is_some() {
            shard.world.entities.visit(id).links.own = old_link;
        }
        set_token(&mut shard.world, id, old);
    }

    if shard.world.side() == Side::Base {
        let outcome = if verdict.is_ok() {
            Change::Accepted
        } else {
            Change::Refused { entry_before }
        };
        follow_token(shard, id, outcome, trace);
    }
    verdict
}

fn run_hook(
    shard: &mut Shard,
    id: Id,
    old: Option<&ControlToken>,
    new: Option<ControlToken>,
    trace: &Trace,
) -> Result<(), Refusal> {
    let is_base = shard.world.side() == Side::Base;
    let is_account = is_base && shard.world.entities.of(id).is_account();
    match (old, new) {
        (None, Some(new)) if is_base => {
            let login = Login {
                name: new.name,
                account: EntityId(new.account),
                visitor: Visitor::of(new.visitor),
            };
            return execution::run_hook(shard, id, &login, trace);
        }
        (Some(old), Some(new)) if new.session.is_some() && new.session != old.session => {
            let reconnect = Reconnect {
                name: new.name,
                visitor: Visitor::of(new.visitor),
            };
            let verdict = execution::run_hook(shard, id, &reconnect, trace);
            if is_account {
                return verdict;
            }
        }
        (Some(old), Some(new)) if new.session.is_none() && old.session.is_some() => {
            let _ = execution::run_hook(shard, id, &Disconnect {}, trace);
        }
        (Some(_), None) => {
            let _ = execution::run_hook(shard, id, &Logout {}, trace);
        }
        _ => {}
    }
    Ok(())
}

/// Returns the link that no longer fits.
fn set_token(world: &mut World, id: Id, token: Option<ControlToken>) -> Option<Box<Link>> {
    let mut binding = ControlToken::binding(token.as_ref());
    if world.side() == Side::Base && world.entities.of(id).is_account() {
        binding.turn = 0;
    }
    let entity = world.entities.change(id);
    entity.control = token.map(Box::new);
    Link::rebind(
        &mut entity.runtime.links.own,
        binding,
        &mut world.ids,
        world.now,
    )
}

enum Change {
    Accepted,
    /// The hook may have asked to enter the world before it refused.
    Refused {
        entry_before: Option<Entry>,
    },
}

/// Brings all that depends on a base part's token into line with it.
fn follow_token(shard: &mut Shard, id: Id, change: Change, trace: &Trace) {
    let entity = shard.world.entities.of(id);
    let has_player = entity.control.is_some();
    let is_away = has_player && entity.session().is_none();
    let patience = if entity.is_account() {
        0
    } else {
        AVATAR_PATIENCE
    };
    let deadline = shard
        .world
        .now
        .saturating_add(shard.world.blueprint.reconnect_window)
        .saturating_add(patience);

    let base = shard.world.entities.change(id).base_mut();
    base.log_out_at = is_away.then(|| base.log_out_at.unwrap_or(deadline));
    if !has_player {
        base.entry = match change {
            Change::Accepted => None,
            Change::Refused { entry_before } => entry_before,
        };
    }

    avatars::attach_avatar(shard, id, trace);
    watches::renew(shard, id, trace);
    cell_part::renew_offline_link(shard, id);
    cell_part::attach_cell_part(shard, id, trace);

    // A rollback past a login would cost the player its session, and SQL says who is online.
    if !is_away {
        storage::save_soon(shard);
    }
    if !has_player {
        let base = shard.world.entities.change(id).base_mut();
        base.account.avatar = None;
        base.watching.clear();
        if let Change::Accepted = change {
            residence::sleep(shard, id);
        }
    }
}

impl TryFrom<wire::ControlToken> for ControlToken {
    type Error = Malformed;

    fn try_from(token: wire::ControlToken) -> Result<Self, Malformed> {
        let wire::ControlToken {
            account,
            session,
            origin,
            turn,
            name,
            visitor,
        } = token;
        Ok(Self {
            account: required(account, "a control token's account")?,
            session,
            origin,
            turn,
            name,
            visitor,
        })
    }
}

impl From<ControlToken> for wire::ControlToken {
    fn from(
        ControlToken {
            account,
            session,
            origin,
            turn,
            name,
            visitor,
        }: ControlToken,
    ) -> Self {
        Self {
            account: Some(account),
            session,
            origin,
            turn,
            name,
            visitor,
        }
    }
}
