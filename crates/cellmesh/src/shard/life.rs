//! How a part begins, and how it takes its leave.

use std::sync::Arc;

use bytes::Bytes;
use cellmesh_proto::{
    client::Close,
    shard::{
        Address, Asker, Base, Call, DurableCall, EntityState, HandoffReason, Id, Part, Purpose,
        Timer, payload,
    },
};
use prost::Message as _;

use super::{ASK_TIMEOUT, Entity, Shard, calls::asker_of, components::Components, entity::Exit};
use crate::{
    EntityId, Fault, Message, Refusal,
    data::{self, Wire},
    hooks::{Destroyed, EnteredSpace, LeftSpace, LeftView, Loaded, Ready},
    ids::Side,
    message::Topic,
};

/// An entity that game code has asked for.
pub(crate) struct Birth {
    pub(crate) id: Id,
    pub(crate) entity: Entity,
    pub(crate) origin: Origin,
    pub(crate) relay: Option<Asker>,
    pub(crate) is_durable: bool,
    /// As in [`DurableCall`].
    pub(crate) is_paid: bool,
}

pub(crate) enum Origin {
    Spawn,
    /// With its name.
    Create(String),
    /// As the own entity of an instance of this template.
    Open(usize),
}

/// Beginning.
impl Shard {
    pub(super) fn new_entity(&self, kind: usize) -> Entity {
        Entity::new(kind, self.world.layout(kind))
    }

    /// Makes what exists by itself and is not there yet: a permanent space's own entity, or this shard's services.
    pub(super) fn found(&mut self) {
        let (blueprint, own_id) = (Arc::clone(&self.world.blueprint), self.world.own_id());
        if let Some(space) = self.world.space().filter(|it| {
            !it.is_template
                && own_id == self.world.space_id()
                && !self.world.entities.contains_key(&own_id)
        }) {
            self.settle_in(own_id, self.new_entity(blueprint.kind_of_space(space)));
            self.begin(own_id, HandoffReason::First, &Bytes::new());
        }
        for (kind, plan) in blueprint
            .kinds
            .iter()
            .enumerate()
            .filter(|(_, plan)| plan.is_service)
        {
            let id = EntityId::of_service(plan.name).0;
            if self.world.home(id) == self.world.shard && !self.world.entities.contains_key(&id) {
                self.create_base(id, self.new_entity(kind), &Bytes::new());
            }
        }
    }

    pub(super) fn make(&mut self, maker: Id, birth: Birth, trace: &Bytes) {
        if let Origin::Create(name) = &birth.origin {
            return self.order_creation(maker, name.clone(), &birth, trace);
        }
        let Birth {
            id,
            entity,
            origin,
            relay,
            is_durable,
            ..
        } = birth;
        let mut made = Ok(data::encode(&EntityId(id)));
        match origin {
            Origin::Open(template) => self.open_instance(id, template, &entity, trace),
            // A space that replaced each monster that goes would never be empty.
            _ if self.instances.closing || self.world.is_vacant() => {
                made = Err(Fault::NoSuchSpace.into())
            }
            _ => {
                self.settle_in(id, entity);
                self.begin(id, HandoffReason::First, trace);
            }
        }
        match relay {
            Some(asker) if is_durable => self.respond_after_commit(maker, asker, made, trace),
            Some(asker) => self.respond(self.address(maker), asker, made, trace),
            None if is_durable => self.commit(),
            None => {}
        }
    }

    fn order_creation(&mut self, maker: Id, name: String, birth: &Birth, trace: &Bytes) {
        let Birth {
            id,
            ref entity,
            relay,
            is_durable,
            is_paid,
            ..
        } = *birth;
        let kind = &self.world.blueprint.kinds[entity.kind];
        let (purpose, args) = (Purpose::Creation.into(), data::encode(&name));
        let call = Call {
            name: kind.name.to_owned(),
            args,
            purpose,
            ..Call::default()
        };
        let state = EntityState {
            kind: kind.name.to_owned(),
            components: entity.components.encode(kind.layout(Side::Base), false),
            base: Some(
                Base {
                    name,
                    owner: entity.base().owner,
                    ..Base::default()
                }
                .into(),
            ),
            ..EntityState::default()
        };
        let (to, args) = (id.part(Part::Base), state.encode_to_vec().into());
        if is_durable {
            let (id, to, call) = (Some(self.mint.id()), Some(to), Some(Call { args, ..call }));
            self.send_durably(
                maker,
                DurableCall {
                    id,
                    to,
                    call,
                    relay,
                    is_paid,
                    ..DurableCall::default()
                },
                trace,
            );
        } else if relay.is_some() || self.takes(maker, Topic::Created, &call.name) {
            let (ticket, due) = (Some(self.mint.id()), self.world.after(ASK_TIMEOUT));
            let wait = Timer {
                id: ticket,
                due,
                call: Some(call),
                asked: Some(to),
                relay: relay.map(Box::new),
                ..Timer::default()
            };
            self.ask(maker, wait, Some(args), trace);
        } else {
            self.send(
                self.address(maker),
                to,
                payload::Body::Call(Call { args, ..call }),
                trace,
            );
        }
    }

    pub(super) fn take_creation(&mut self, from: Address, id: Id, call: &Call, trace: &Bytes) {
        let (result, trace) = (self.create_as_ordered(id, call, trace), trace.clone());
        self.due
            .extend(asker_of(from, call).map(|asker| super::Due::Relay {
                id,
                asker,
                result,
                trace,
            }));
    }

    pub(super) fn create_as_ordered(
        &mut self,
        id: Id,
        call: &Call,
        trace: &Bytes,
    ) -> Result<Bytes, Refusal> {
        let state = EntityState::decode(call.args.clone()).map_err(Into::into);
        match state.and_then(|state| self.build_entity(state, None, true)) {
            _ if self.world.entities.contains_key(&id) => Err(Fault::NameTaken.into()),
            Ok(entity) => {
                self.create_base(id, entity, trace);
                Ok(data::encode(&EntityId(id)))
            }
            Err(error) => {
                self.out.log(
                    Some(id),
                    trace,
                    format!("an entity cannot be created: {error}"),
                );
                Err(Fault::InternalError.into())
            }
        }
    }

    pub(super) fn create_base(&mut self, id: Id, entity: Entity, trace: &Bytes) {
        self.residence.clear_grave(id, self.version);
        self.settle_in(id, entity);
        // An erasure finds an account's possessions in SQL.
        if self.world.entities[&id].base_mut().owner.is_some() {
            self.save_soon();
        }
        self.keep_awake(id);
        self.queue_hook(id, &Ready { first: true }, trace);
    }

    /// Queues a hook for each component that a running part has, and that its stored ones lack.
    pub(super) fn install(&mut self, id: Id, stored: &[u8]) {
        let blueprint = Arc::clone(&self.world.blueprint);
        let layout = blueprint.kinds[self.world.entities[&id].kind].layout(self.world.side());
        for spec in layout
            .components
            .iter()
            .filter(|it| !it.optional && layout.handles(Topic::Installed, it.name))
        {
            if !Components::is_among(spec.name, stored) {
                self.queue(id, Topic::Installed, spec.name, &(), &Bytes::new());
            }
        }
    }

    /// Queues the hooks of a cell part that has just come.
    pub(super) fn begin(&mut self, id: Id, reason: HandoffReason, trace: &Bytes) {
        if reason == HandoffReason::Return {
            self.queue_hook(id, &Loaded {}, trace);
        }
        if reason != HandoffReason::Teleport {
            self.queue_hook(
                id,
                &Ready {
                    first: reason == HandoffReason::First,
                },
                trace,
            );
        }
        if id != self.world.own_id() {
            self.queue_hook(
                id,
                &EnteredSpace {
                    entity: EntityId(id),
                },
                trace,
            );
            self.hook_space(
                id,
                &EnteredSpace {
                    entity: EntityId(id),
                },
                trace,
            );
        }
    }

    /// Queues a hook about an entity for the space's own, which may be in another cell.
    fn hook_space<M: Message + Wire>(&mut self, about: Id, hook: &M, trace: &Bytes) {
        let Some(space) = self
            .world
            .space()
            .filter(|_| self.world.shard != self.world.first_cell && !self.world.is_vacant())
        else {
            return self.queue_hook(self.world.space_id(), hook, trace);
        };
        if self
            .world
            .layout(self.world.blueprint.kind_of_space(space))
            .takes::<M>()
        {
            let call = Call {
                name: M::NAME.to_owned(),
                args: data::encode(hook),
                purpose: Purpose::Hook.into(),
                ..Call::default()
            };
            self.send(
                self.address(about),
                self.world.space_id().part(Part::Cell),
                payload::Body::Call(call),
                trace,
            );
        }
    }
}

/// Ending.
impl Shard {
    pub(super) fn destroy(&mut self, id: Id) {
        match self.world.can_destroy(id, &self.world.entities[&id]) {
            true if id == self.world.own_id() => self.instances.closing = true,
            true => self.world.entities[&id].exit = Some(Exit::Destroyed),
            false => {}
        }
    }

    /// Takes out the entities that go in this step. No game code runs after their last hooks.
    pub(super) fn remove_leavers(&mut self) {
        let owes_hooks = |entity: &Entity| match entity.exit {
            Some(Exit::Destroyed) => !entity.is_mourned,
            _ => entity.exit.is_some() && !entity.has_taken_leave,
        };
        while let owing @ [_, ..] = &self.ids_where(owes_hooks)[..] {
            for &id in owing {
                self.take_leave(id);
                self.deliver_local();
            }
        }
        let leavers = self.ids_where(|entity| entity.exit.is_some());
        if !leavers.is_empty() {
            self.say_last_words();
        }
        leavers.into_iter().for_each(|id| self.remove(id));
        self.send_out_entering();
    }

    pub(super) fn ids_where(&self, holds: impl Fn(&Entity) -> bool) -> Vec<Id> {
        self.world
            .entities
            .iter()
            .filter(|(_, entity)| holds(entity))
            .map(|(id, _)| *id)
            .collect()
    }

    fn take_leave(&mut self, id: Id) {
        let (own_id, no_trace) = (self.world.own_id(), Bytes::new());
        if self.world.side() == Side::Cell
            && id != own_id
            && !self.world.entities[&id].has_taken_leave
        {
            for other in std::mem::take(&mut self.world.entities[&id].view) {
                let _ = self.hook(
                    id,
                    &LeftView {
                        entity: EntityId(other),
                    },
                    &no_trace,
                );
            }
            let _ = self.hook(
                id,
                &LeftSpace {
                    entity: EntityId(id),
                },
                &no_trace,
            );
            self.hook_space(
                id,
                &LeftSpace {
                    entity: EntityId(id),
                },
                &no_trace,
            );
        }
        let entity = &mut self.world.entities[&id];
        (entity.has_taken_leave, entity.is_mourned) =
            (true, matches!(entity.exit, Some(Exit::Destroyed)));
        let fault = if entity.is_mourned {
            Fault::NoSuchEntity
        } else {
            Fault::NotInASpace
        };
        if entity.is_mourned {
            let _ = self.hook(id, &Destroyed {}, &no_trace);
        }
        if self.world.entities[&id].is_present() {
            return;
        }
        self.sever(id, |_| true);
        for asker in Vec::from_iter(
            self.world.entities[&id]
                .timers
                .iter_mut()
                .filter_map(|wait| Some(*wait.relay.take()?)),
        ) {
            self.respond(self.address(id), asker, Err(fault.into()), &no_trace);
        }
        if self.world.side() == Side::Base {
            self.directory
                .entry(id)
                .and_modify(|away| away.base_destroyed = true);
            self.close_connection(id, Close::new("kicked", "the account has been deleted"));
            self.log_out(id, &no_trace);
            self.attach(id, &no_trace);
            self.end_all_watches(id);
        }
    }

    fn remove(&mut self, id: Id) {
        let is_away = self.world.home(id) != self.world.shard;
        if is_away && !id.has_base() && !self.world.entities[&id].is_present() {
            self.report(id, &Bytes::new());
        }
        let Some(mut entity) = self.move_out(id) else {
            return;
        };
        if self.neighbours.has_peers() {
            self.neighbours.gone.insert(id, self.world.now);
            self.neighbours
                .last_words
                .insert(id, entity.shown.last_words().collect());
        }
        match entity.exit.take() {
            Some(Exit::Teleport(place)) => self.teleport(id, entity, place),
            Some(Exit::Home(failure)) => self.go_home(id, entity, HandoffReason::Return, failure),
            _ if is_away && id.has_base() => self.go_home(id, entity, HandoffReason::Last, None),
            _ => {
                (self.world.side() == Side::Base).then(|| self.forget(id));
                self.post.end_inbound(self.address(id));
                self.residence
                    .bury(self.address(id), entity.hop, self.version);
                self.changed_version = self.version;
            }
        }
    }
}
