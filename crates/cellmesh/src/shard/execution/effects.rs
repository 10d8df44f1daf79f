//! What game code can ask for, and the folder that carries out each. None of it runs game code.

use cellmesh_proto::{
    Micros,
    shard::{ExternalRequest, Id},
};

use super::{
    calls::{self, Asker, CallResult},
    dispatch::{self, Work},
    life::{self, Creation},
    paths::{self, PathSearch},
    timers::{self, Timer},
};
use crate::{
    Clients, Fault, Refusal, SpaceId,
    component::Fields,
    shard::{
        Shard,
        base::{self, Entry},
        cell,
        domain::{Address, Call, Place, Trace},
        entities::Key,
        handoff,
        mail::{self, Payload, Relation},
        observation, replication,
        storage::{self, DurableCall},
    },
};

pub(crate) enum Effect {
    Send(Address, Payload),
    /// Sends the call of a timer that is a [`Wait`](super::Wait), and starts the timer.
    Ask(Timer),
    GiveUp {
        ask: Id,
    },
    Respond(Asker, CallResult),
    Tell(Clients, Call),
    Publish(Call),
    Relate(Relation),
    Unrelate(Relation),
    StartTimer(Timer),
    CancelTimer(Id),
    FindPath {
        ticket: Id,
        search: PathSearch,
    },

    Commit,
    /// Commits, and then makes a call to the running part.
    AfterCommit(Call),
    SendDurably(Box<DurableCall>),
    StartDurableTimer {
        timer: Id,
        due: Micros,
        call: Call,
    },
    CancelDurableTimer(Id),
    /// A request that gets no answer. SQL takes those of one step in the order of their ids.
    Unanswered {
        order: Id,
        request: Box<ExternalRequest>,
    },
    /// A score or an analytics event.
    Journal(Box<ExternalRequest>),

    SetComponent {
        slot: usize,
        value: Option<Box<dyn Fields>>,
    },
    SetTeam(Option<Id>),
    SetViewRadius(Option<f32>),
    SetImportance(f32),
    /// For a tile or a door.
    SetWalkable {
        place: u32,
        walkable: bool,
    },

    Create(Box<Creation>),
    Destroy,
    EnterWorld(Entry),
    LeaveWorld,
    Teleport(Place),
    FailTeleport(SpaceId, Refusal),

    /// Hands an account's client to an avatar, or takes it back.
    GiveClient {
        avatar: Option<Id>,
    },
    Watch(Id),
    Unwatch(Id),
    Kick {
        reason: String,
    },
}

impl Effect {
    pub(super) fn commits(&self) -> bool {
        match self {
            Self::Commit
            | Self::AfterCommit(_)
            | Self::SendDurably(_)
            | Self::StartDurableTimer { .. }
            | Self::CancelDurableTimer(_) => true,
            Self::Create(creation) => creation.is_durable,
            _ => false,
        }
    }

    /// Whether it leaves something that waits: for SQL, for another entity or for an answer.
    pub(super) fn queues(&self) -> bool {
        self.commits()
            || matches!(
                self,
                Self::Send(..) | Self::Ask(_) | Self::Unanswered { .. } | Self::Journal(_)
            )
    }

    /// Whether it changes the entity itself, as a write to a field does.
    pub(super) fn changes_entity(&self) -> bool {
        matches!(self, Self::SetComponent { .. } | Self::Destroy)
    }

    /// Notes in a durable call that its function has changed something, which may be its payment.
    pub(super) fn mark_as_paid(&mut self) {
        match self {
            Self::SendDurably(call) => call.is_paid = true,
            Self::Create(creation) => creation.is_paid = true,
            _ => {}
        }
    }
}

/// Carries out one function's effects for one entity, in their order.
pub(super) fn apply_all(shard: &mut Shard, key: Key, effects: Vec<Effect>, trace: &Trace) {
    if effects.is_empty() {
        return;
    }
    let id = shard.world.entities.at(key).id();
    let version = shard.world.version();
    let commits = effects.iter().any(Effect::commits);

    // An entity that has asked for anything is saved, whether or not that changes it.
    let entity = shard.world.entities.change_at(key);
    if commits {
        shard.observation.awaits_commit(trace);
        entity.runtime.committed_version = version;
        if let Some(deferred) = shard.handoffs.deferred_for(id) {
            deferred.commits = true;
        }
    }
    for effect in effects {
        apply(shard, id, key, effect, commits, trace);
    }
}

fn apply(shard: &mut Shard, id: Id, key: Key, effect: Effect, commits: bool, trace: &Trace) {
    let own = shard.world.address(id);
    match effect {
        Effect::Send(to, payload) => mail::send(shard, own, to, payload, trace),
        Effect::Ask(timer) => calls::ask(shard, id, timer, trace),
        Effect::GiveUp { ask } => {
            calls::end_wait(shard, id, ask, Err(Fault::Timeout.into()), trace)
        }
        Effect::Respond(asker, result) if commits => {
            calls::respond_after_commit(shard, id, asker, result, trace)
        }
        Effect::Respond(asker, result) => calls::respond(shard, own, asker, result, trace),
        Effect::Tell(clients, call) => replication::tell(shard, own, clients, call, trace),
        Effect::Publish(event) => mail::publish(shard, id, &event, trace),
        Effect::Relate(relation) => mail::set_relation(shard, id, &relation, true, trace),
        Effect::Unrelate(relation) => mail::set_relation(shard, id, &relation, false, trace),
        Effect::StartTimer(timer) => {
            let trace = observation::as_link(trace);
            timers::start(shard, id, Timer { trace, ..timer })
        }
        Effect::CancelTimer(timer) => timers::cancel(shard, id, timer),
        Effect::FindPath { ticket, search } => paths::find(shard, id, ticket, search, trace),

        Effect::Commit => storage::commit(shard),
        Effect::AfterCommit(call) => {
            storage::send_after_commit(shard, own, own, Payload::AfterCommit(call), trace)
        }
        Effect::SendDurably(call) => storage::send_durably(shard, *call, trace),
        Effect::StartDurableTimer { timer, due, call } => {
            storage::start_durable_timer(shard, id, timer, due, call, &observation::as_link(trace))
        }
        Effect::CancelDurableTimer(timer) => storage::cancel_durable_timer(shard, id, timer),
        Effect::Unanswered { order, request } => storage::file_unanswered(shard, order, &request),
        Effect::Journal(request) => storage::add_to_journal(shard, *request),

        Effect::SetComponent { slot, value } => {
            shard.world.entities.set_component(key, slot, value)
        }
        Effect::SetTeam(team) => shard.world.entities.change_at(key).presence.team = team,
        Effect::SetViewRadius(radius) => {
            shard.world.entities.change_at(key).presence.view_radius = radius
        }
        Effect::SetImportance(importance) => {
            shard.world.entities.change_at(key).presence.importance = Some(importance)
        }
        Effect::SetWalkable { place, walkable } => cell::set_walkable(shard, place, walkable),

        Effect::Create(creation) => life::create(shard, id, *creation, trace),
        Effect::Destroy => life::destroy(shard, id),
        Effect::EnterWorld(entry) => base::set_entry(shard, id, Some(entry), trace),
        Effect::LeaveWorld => base::set_entry(shard, id, None, trace),
        Effect::Teleport(place) => handoff::request_teleport(&mut shard.world, id, place),
        Effect::FailTeleport(space, refusal) => {
            handoff::fail_teleport(shard, id, space, refusal, trace)
        }

        Effect::GiveClient { avatar } => base::give_client(shard, id, avatar, trace),
        Effect::Watch(other) => base::set_watching(shard, id, other, true, trace),
        Effect::Unwatch(other) => base::set_watching(shard, id, other, false, trace),
        Effect::Kick { reason } => dispatch::queue_work(shard, id, Work::Kick { reason }, trace),
    }
}
