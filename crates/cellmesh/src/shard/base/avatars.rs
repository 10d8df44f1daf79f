//! Handing a client from an account to an avatar, and back.
//!
//! Each handing over starts a new *turn*. A message of an earlier turn has crossed with what has
//! happened since, and is ignored.

use cellmesh_proto::shard::Id;

use super::{Attach, ControlToken, cell_part, control};
use crate::{
    EntityId, Fault, Refusal,
    hooks::{ClientReturned, Login},
    shard::{
        Shard,
        domain::{Address, Trace},
        execution,
        mail::{self, Payload},
        storage,
    },
};

/// At the account: hands the client to an avatar, or takes it back.
pub(crate) fn give_client(shard: &mut Shard, id: Id, avatar: Option<Id>, trace: &Trace) {
    let now = shard.world.now;
    let account = shard.world.entities.change(id);
    let previous = account.base().avatar();
    if previous == avatar {
        return;
    }
    let Some(token) = &mut account.control else {
        return;
    };
    token.turn = now.max(token.turn.saturating_add(1));
    account.base_mut().account.avatar = avatar;
    // The gate learns of a turn from the first frame of whoever has it.
    if let Some(link) = &mut account.runtime.links.own {
        link.request_frame();
    }

    if let Some(previous) = previous {
        send_token(shard, id, previous, None, trace);
    }
    attach_avatar(shard, id, trace);
    cell_part::attach_cell_part(shard, id, trace);
    storage::save_soon(shard);
}

/// At the account: tells its avatar, if it has one, how things stand.
pub(super) fn attach_avatar(shard: &mut Shard, id: Id, trace: &Trace) {
    let account = shard.world.entities.of(id);
    if let Some(avatar) = account.base().avatar() {
        let token = account.control.as_deref().cloned();
        send_token(shard, id, avatar, token, trace);
    }
}

fn send_token(
    shard: &mut Shard,
    account: Id,
    avatar: Id,
    control: Option<ControlToken>,
    trace: &Trace,
) {
    let attach = Box::new(Attach {
        control,
        ..Attach::default()
    });
    mail::send(
        shard,
        Address::base(account),
        Address::base(avatar),
        Payload::Attach(attach),
        trace,
    );
}

/// At the account.
pub(crate) fn take_hand_back(
    shard: &mut Shard,
    avatar: Id,
    id: Id,
    turn: u64,
    refusal: Option<Refusal>,
    trace: &Trace,
) {
    let account = shard.world.entities.of(id);
    if account.base().avatar() == Some(avatar)
        && account
            .control
            .as_ref()
            .is_some_and(|token| token.turn == turn)
    {
        give_client(shard, id, None, trace);
        execution::queue_hook(
            shard,
            id,
            &ClientReturned {
                avatar: EntityId(avatar),
                refusal,
            },
            trace,
        );
    }
}

/// At the avatar: takes an account's token, or its word that the client has gone.
pub(crate) fn take_client(
    shard: &mut Shard,
    account: Id,
    id: Id,
    token: Option<ControlToken>,
    trace: &Trace,
) {
    let avatar = shard.world.entities.of(id);
    let is_free = !avatar.is_account()
        && avatar
            .control
            .as_ref()
            .is_none_or(|held| held.account == account);
    let Some(token) = token else {
        if is_free {
            let _ = control::change(shard, id, None, trace);
        }
        return;
    };

    // The account repeats its token, and that may have crossed with what has happened here.
    let is_handed_back = avatar.control.is_none() && token.turn == avatar.base().spent_turn;
    let is_lost = token
        .session
        .is_some_and(|session| avatar.base().ended_sessions.contains(&session));
    if is_handed_back {
        hand_back(shard, id, &token, None, trace);
        return;
    }
    if is_lost
        && avatar
            .control
            .as_ref()
            .is_some_and(|held| held.turn == token.turn)
    {
        return;
    }

    let verdict = if !is_free {
        Err(Fault::InUse.into())
    } else if !avatar.layout().takes::<Login>() {
        // The id may have come from a client, and be that of a guild or a service.
        Err(Fault::NotAnAvatar.into())
    } else {
        control::change(shard, id, Some(token.clone()), trace)
    };
    if let Err(refusal) = verdict {
        hand_back(shard, id, &token, Some(refusal), trace);
    }
}

/// At the avatar, or on behalf of one that does not exist.
pub(crate) fn hand_back(
    shard: &mut Shard,
    id: Id,
    token: &ControlToken,
    refusal: Option<Refusal>,
    trace: &Trace,
) {
    if shard.world.resident(Address::base(id)).is_some() {
        shard.world.entities.change(id).base_mut().spent_turn = token.turn;
    }
    let hand_back = Payload::HandBack {
        turn: token.turn,
        refusal: refusal.map(Box::new),
    };
    mail::send(
        shard,
        Address::base(id),
        Address::base(token.account),
        hand_back,
        trace,
    );
}
