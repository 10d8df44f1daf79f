//! Running game code, and carrying out what it asked for.

use std::{
    mem,
    panic::{AssertUnwindSafe, catch_unwind},
    sync::Arc,
};

use bytes::Bytes;
use cellmesh_proto::shard::{Address, Call, Id, Note, Part, PathQuery, Place, Timer, note};

use super::{Entity, Shard, entity::Exit, link::call_event};
use crate::{
    Ctx,
    call::{self, Named},
    handler::{Arguments, Components, Failure, Function},
    hooks::{self, Ready},
};

/// Something that a handler or system asked for.
pub(crate) enum Effect {
    Send(Address, Call),
    Broadcast(Call),
    StartTimer(Timer),
    CancelTimer(Id),
    FindPath(PathQuery),
    Spawn(Id, Box<Entity>),
    Despawn,
    Enter(Place),
    Teleport(Place),
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Caller {
    Client,
    Server,
}

impl Shard {
    /// Runs the entity's handlers for a call, until one fails.
    pub(super) fn call(&mut self, id: Id, call: &Call, caller: Caller, trace: &Bytes) -> Result<Bytes, Failure> {
        let Some((index, _, entity)) = self.world.entities.get_full(&id).filter(|(.., entity)| entity.is_present())
        else {
            return Ok(Bytes::new());
        };
        let blueprint = Arc::clone(&self.world.blueprint);
        let kind = &blueprint.kinds[entity.kind];
        let part = if self.world.space.is_some() { &kind.parts.cell } else { &kind.parts.base };
        let arguments = Arguments { bytes: &call.args, from_client: caller == Caller::Client };

        let mut result = if hooks::NAMES.contains(&&*call.name) && caller == Caller::Server {
            Ok(Bytes::new())
        } else {
            Err(Failure::Unknown)
        };
        let permitted = |exposed: bool| exposed || caller == Caller::Server;
        for handler in part.handlers.iter().filter(|handler| handler.call == call.name && permitted(handler.exposed)) {
            let function = &handler.function;
            let outcome = self.invoke(index, function, trace, |ctx, parts| (function.run)(arguments, ctx, parts));
            result = outcome.unwrap_or(Err(Failure::Panicked));
            if result.is_err() {
                break;
            }
        }
        // A client is told of its own mistakes. Those of the server would go unseen.
        let complaint = match &result {
            Err(Failure::Unknown) => format!("{} has no handler for {} in this part", kind.name, call.name),
            Err(Failure::BadArguments(error)) => {
                format!("{} got a {} that it cannot read: {error}", kind.name, call.name)
            }
            _ => return result,
        };
        if caller == Caller::Server {
            self.out.log(Some(id), trace, complaint);
        }
        result
    }

    /// Calls one of the engine's hooks, where a refusal means nothing.
    pub(super) fn hook(&mut self, id: Id, hook: &impl Named, trace: &Bytes) {
        let _ = self.call(id, &call::encode(hook), Caller::Server, trace);
    }

    pub(super) fn run_systems(&mut self) {
        let blueprint = Arc::clone(&self.world.blueprint);
        for index in 0..self.world.entities.len() {
            for system in &blueprint.kinds[self.world.entities[index].kind].parts.cell.systems {
                if self.world.entities[index].exit.is_none() {
                    self.invoke(index, &system.0, &Bytes::new(), system.0.run);
                }
            }
            self.deliver_local();
        }
    }

    /// Runs one function on the entity's drafts. All that it did is kept, or none of it if it panics.
    fn invoke<F, T>(
        &mut self,
        index: usize,
        function: &Function<F>,
        trace: &Bytes,
        run: impl FnOnce(&mut Ctx<'_>, Components<'_>) -> T,
    ) -> Option<T> {
        let (&id, entity) = self.world.entities.get_index_mut(index)?;
        let (mut drafts, pose) = (mem::take(&mut entity.drafts), entity.pose);
        let mut ctx = Ctx { world: &self.world, mint: &mut self.mint, id, pose, effects: Vec::new() };
        let components = Components { all: &mut drafts, needs: &function.needs };
        let result = catch_unwind(AssertUnwindSafe(|| run(&mut ctx, components)));
        let Ctx { pose, effects, .. } = ctx;

        let entity = &mut self.world.entities[index];
        entity.drafts = drafts;
        let written = function.needs.iter().filter(|need| need.writes).map(|need| need.slot);
        let value = match result {
            Ok(value) => value,
            Err(panic) => {
                for slot in written {
                    entity.drafts[slot].copy_changes(&*entity.values[slot]);
                }
                let text = panic.downcast_ref::<String>().map(String::as_str).or(panic.downcast_ref().copied());
                let message = format!("`{}` panicked and was undone: {}", function.name, text.unwrap_or("no message"));
                self.out.log(Some(id), trace, message);
                return None;
            }
        };
        let mut changed = mem::replace(&mut entity.pose, pose) != pose || !effects.is_empty();
        for slot in written {
            let fields = entity.values[slot].copy_changes(&*entity.drafts[slot]);
            entity.unsynced[slot] |= fields;
            changed |= fields != 0;
        }
        if changed {
            (entity.changed_version, self.changed_version) = (self.version, self.version);
        }
        for effect in effects {
            self.apply(index, id, effect, trace);
        }
        Some(value)
    }

    fn apply(&mut self, index: usize, id: Id, effect: Effect, trace: &Bytes) {
        let entity = &mut self.world.entities[index];
        match effect {
            Effect::Send(to, call) if to == id.part(Part::Client) => {
                entity.link.iter_mut().for_each(|link| link.push_event(call_event(call.clone())));
            }
            Effect::Send(to, call) => self.send(self.address(id), to, note::Body::Call(call), trace),
            Effect::Broadcast(call) => {
                // Its own client gets it at once, in order with the calls that are for that client alone.
                entity.link.iter_mut().for_each(|link| link.push_event(call_event(call.clone())));
                entity.shown.broadcasts.push(call_event(call));
            }
            Effect::StartTimer(timer) => self.start_timer(id, timer),
            Effect::CancelTimer(timer) => self.cancel_timer(id, timer),
            Effect::FindPath(query) => self.find_path(id, query, trace),
            Effect::Spawn(id, entity) => self.spawn(id, *entity, trace),
            Effect::Despawn => entity.exit = Some(Exit::Destroyed),
            Effect::Enter(place) => self.wish_to_enter(id, place, trace),
            Effect::Teleport(place) => {
                entity.exit.get_or_insert(Exit::Teleport(place));
            }
        }
    }

    /// Adds a new entity. `Ready` is its first call, ahead of any that its maker sends after the spawn.
    fn spawn(&mut self, id: Id, entity: Entity, trace: &Bytes) {
        self.settle_in(id, entity);
        self.queue_ready(id, trace);
    }

    pub(super) fn queue_ready(&mut self, id: Id, trace: &Bytes) {
        let ready = Note { trace: trace.clone(), body: Some(note::Body::Call(call::encode(&Ready {}))) };
        self.local.push_back((self.address(id), ready));
    }

    pub(super) fn create_space_entity(&mut self) {
        let id = self.world.own_id();
        let Some(space) = self.world.space().filter(|_| !self.world.entities.contains_key(&id)) else { return };
        let kind = self.world.blueprint.kind_of((space.kind)().type_id).expect("a space adds its kind to the game");
        self.spawn(id, Entity::new(kind, self.world.part(kind)), &Bytes::new());
    }
}
