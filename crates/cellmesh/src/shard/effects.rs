//! Carrying out what game code has asked for. None of this runs game code: hooks that it causes are queued.

use bytes::Bytes;
use cellmesh_proto::{
    Micros,
    pathfinding::Tile,
    shard::{
        Address, Asker, Call, DurableCall, Entry, ExternalRequest, Id, PathQuery, Place, Relation,
        Timer, payload,
    },
};

use super::{Birth, Due, Shard};
use crate::{Clients, Fault, Refusal, SpaceId, component::Fields};

pub(crate) enum Effect {
    Send(Address, payload::Body),
    Ask(Timer),
    GiveUp(Id),
    /// With a call to this part for afterwards.
    Commit(Option<Call>),
    SendDurably(Box<DurableCall>),
    Respond(Asker, Result<Bytes, Refusal>),
    Tell(Clients, Call),
    Publish(Call),
    /// Makes a tie, or ends it.
    Relation(Relation, bool),
    StartTimer(Timer),
    CancelTimer(Id),
    /// Starts one, or cancels it.
    DurableTimer(Id, Option<(Micros, Call)>),
    /// One that is not answered, with an id that puts it in order.
    ExternalRequest(Id, Box<ExternalRequest>),
    /// A score or an event.
    Journal(Box<ExternalRequest>),
    FindPath(PathQuery),
    SetWalkable(Tile, bool),
    SetComponent(usize, Option<Box<dyn Fields>>),
    SetTeam(Option<Id>),
    SetViewRadius(Option<f32>),
    SetImportance(f32),
    Make(Box<Birth>),
    Destroy,
    Enter(Option<Entry>),
    Teleport(Place),
    FailTeleport(SpaceId, Refusal),
    Give(Option<Id>),
    Watch(Id, bool),
    Kick(String),
}

impl Effect {
    pub(super) fn commits(&self) -> bool {
        matches!(
            self,
            Self::Commit(_) | Self::SendDurably(_) | Self::DurableTimer(..)
        ) || matches!(self, Self::Make(birth) if birth.is_durable)
    }

    /// Whether it changes the entity itself, as a write to a field does.
    pub(super) fn changes_entity(&self) -> bool {
        matches!(self, Self::SetComponent(..) | Self::Destroy)
    }

    /// Notes in a durable call that its function has changed something, which only a handler of the outcome can give back.
    pub(super) fn mark_as_paid(&mut self) {
        match self {
            Self::SendDurably(call) => call.is_paid = true,
            Self::Make(birth) => birth.is_paid = true,
            _ => {}
        }
    }

    /// Whether it leaves something that waits: for SQL, for another entity or for an answer.
    pub(super) fn queues(&self) -> bool {
        self.commits()
            || matches!(
                self,
                Self::Send(..) | Self::Ask(_) | Self::ExternalRequest(..) | Self::Journal(_)
            )
    }
}

impl Shard {
    pub(super) fn apply_all(&mut self, index: usize, effects: Vec<Effect>, trace: &Bytes) {
        let commits = effects.iter().any(Effect::commits);
        effects
            .into_iter()
            .for_each(|effect| self.apply(index, effect, commits, trace));
    }

    fn apply(&mut self, index: usize, effect: Effect, commits: bool, trace: &Bytes) {
        let side = self.world.side();
        let (&id, entity) = self
            .world
            .entities
            .get_index_mut(index)
            .expect("entities leave only between functions");
        let own = id.part(side.part());
        if commits {
            entity.committed_version = self.version;
            self.handoffs
                .unclaimed_mut(id)
                .into_iter()
                .for_each(|arrival| arrival.commits = true);
        }
        match effect {
            Effect::Send(to, body) => self.send(own, to, body, trace),
            Effect::Ask(wait) => self.ask(id, wait, None, trace),
            Effect::GiveUp(ask) => self.end_wait(id, ask, Err(Fault::Timeout.into()), trace),
            Effect::Commit(None) => self.commit(),
            Effect::Commit(Some(sequel)) => {
                self.send_after_commit(own, own, payload::Body::Call(sequel), trace)
            }
            Effect::SendDurably(call) => self.send_durably(id, *call, trace),
            Effect::Respond(asker, result) if commits => {
                self.respond_after_commit(id, asker, result, trace)
            }
            Effect::Respond(asker, result) => self.respond(own, asker, result, trace),
            Effect::Tell(clients, call) => self.tell(own, clients, call, trace),
            Effect::Publish(event) => self.publish(id, &event, trace),
            Effect::Relation(relation, holds) => self.set_tie(id, relation, holds, trace),
            Effect::StartTimer(timer) => self.start_timer(id, timer),
            Effect::CancelTimer(timer) => drop(self.take_timer(id, timer)),
            Effect::DurableTimer(timer, Some((due, call))) => {
                self.start_durable_timer(id, timer, due, call, trace)
            }
            Effect::DurableTimer(timer, None) => self.cancel_durable_timer(id, timer),
            Effect::ExternalRequest(order, external_request) => {
                self.file_unanswered(order, &external_request)
            }
            Effect::Journal(external_request) => self.add_to_journal(*external_request),
            Effect::FindPath(query) => self.find_path(id, query, trace),
            Effect::SetWalkable(tile, walkable) => self.set_walkable(tile, walkable),
            Effect::SetComponent(slot, value) => {
                let spec = &self.world.blueprint.kinds[entity.kind]
                    .layout(side)
                    .components[slot];
                entity.components.set(slot, spec, value);
            }
            Effect::SetTeam(team) => entity.presence.team = team,
            Effect::SetViewRadius(radius) => entity.presence.view_radius = radius,
            Effect::SetImportance(importance) => entity.presence.importance = Some(importance),
            Effect::Make(mut birth) => {
                // A crossing would save the new entity before the commit that it is a part of.
                birth.entity.committed_version = entity.committed_version;
                self.make(id, *birth, trace);
            }
            Effect::Destroy => self.destroy(id),
            Effect::Enter(entry) => self.set_entry(id, entry, trace),
            Effect::Teleport(place) => self.wish_to_teleport(id, place),
            Effect::FailTeleport(space, refusal) => self.fail_teleport(id, space, refusal, trace),
            Effect::Give(avatar) => self.give_client(id, avatar, trace),
            Effect::Watch(other, wanted) => self.watch(id, other, wanted, trace),
            Effect::Kick(reason) => self.due.push(Due::Kick {
                id,
                reason,
                trace: trace.clone(),
            }),
        }
    }
}
