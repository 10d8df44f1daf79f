//! Handing a client from an account to an avatar, and back.

use bytes::Bytes;
use cellmesh_proto::shard::{Attach, ControlToken, HandBack, Id, Part, payload};

use super::Shard;
use crate::{
    EntityId, Fault, Refusal,
    blueprint::ACCOUNT,
    hooks::{ClientReturned, Login},
};

/// The account's side.
impl Shard {
    pub(super) fn give_client(&mut self, id: Id, avatar: Option<Id>, trace: &Bytes) {
        let entity = &mut self.world.entities[&id];
        let previous = entity.base().avatar;
        let Some(control) = entity.control.as_mut().filter(|_| previous != avatar) else {
            return;
        };
        control.turn = self.world.now.max(control.turn.saturating_add(1));
        entity.base_mut().avatar = avatar;
        // The gate learns of a turn from the first frame of whoever has it.
        entity.link.iter_mut().for_each(|link| link.framed_at = 0);
        previous
            .into_iter()
            .for_each(|previous| self.send_grant(id, previous, None, trace));
        self.attach_avatar(id, trace);
        self.attach(id, trace);
        self.save_soon();
    }

    pub(super) fn attach_avatar(&mut self, id: Id, trace: &Bytes) {
        let entity = &self.world.entities[&id];
        if let Some(avatar) = entity.base().avatar {
            self.send_grant(id, avatar, entity.control.as_deref().cloned(), trace);
        }
    }

    fn send_grant(
        &mut self,
        account: Id,
        avatar: Id,
        control: Option<ControlToken>,
        trace: &Bytes,
    ) {
        let attach = payload::Body::Attach(Attach {
            control,
            ..Attach::default()
        });
        self.send(
            account.part(Part::Base),
            avatar.part(Part::Base),
            attach,
            trace,
        );
    }

    pub(super) fn take_hand_back(
        &mut self,
        avatar: Id,
        id: Id,
        HandBack { turn, refusal }: HandBack,
        trace: &Bytes,
    ) {
        let entity = &self.world.entities[&id];
        if entity.base().avatar == Some(avatar)
            && entity
                .control
                .as_ref()
                .is_some_and(|control| control.turn == turn)
        {
            self.give_client(id, None, trace);
            let returned = ClientReturned {
                avatar: EntityId(avatar),
                refusal: refusal.map(Refusal::from_wire),
            };
            self.queue_hook(id, &returned, trace);
        }
    }
}

/// The avatar's side.
impl Shard {
    pub(super) fn take_client(
        &mut self,
        account: Id,
        id: Id,
        control: Option<ControlToken>,
        trace: &Bytes,
    ) {
        let entity = &self.world.entities[&id];
        // The account repeats its grant, and that may have crossed with what has happened here.
        if let Some(control) = &control {
            let is_lost = control
                .session
                .is_some_and(|session| entity.base().ended_sessions.contains(&session));
            if entity.control.is_none() && control.turn == entity.base().spent_turn {
                return self.hand_back(id, control, None, trace);
            } else if is_lost
                && entity
                    .control
                    .as_ref()
                    .is_some_and(|held| held.turn == control.turn)
            {
                return;
            }
        }
        let is_free = entity.kind != ACCOUNT
            && entity
                .control
                .as_ref()
                .is_none_or(|held| held.account == Some(account));
        let verdict = if !is_free {
            Err(Fault::InUse.into())
        } else if control.is_some() && !self.world.layout(entity.kind).takes::<Login>() {
            // The id may have come from a client, and be that of a guild or a service.
            Err(Fault::NotAnAvatar.into())
        } else {
            self.regrant(id, control.clone(), trace)
        };
        if let (Some(control), Err(refusal)) = (control, verdict) {
            self.hand_back(id, &control, Some(refusal), trace);
        }
    }

    pub(super) fn hand_back(
        &mut self,
        id: Id,
        control: &ControlToken,
        refusal: Option<Refusal>,
        trace: &Bytes,
    ) {
        if let Some(entity) = self.world.resident_mut(id.part(Part::Base)) {
            entity.base_mut().spent_turn = control.turn;
        }
        let hand_back = payload::Body::HandBack(HandBack {
            turn: control.turn,
            refusal: refusal.map(Refusal::into_wire),
        });
        self.send(
            id.part(Part::Base),
            control.account.unwrap_or_default().part(Part::Base),
            hand_back,
            trace,
        );
    }
}
