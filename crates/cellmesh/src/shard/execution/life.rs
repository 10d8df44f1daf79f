//! How a part begins and ends in this shard, and the hooks for both.

use std::sync::Arc;

use bytes::Bytes;
use cellmesh_nav::Plot;
use cellmesh_proto::shard::{EntityState, Id};
use prost::Message as _;

use super::{
    calls::{self, ASK_TIMEOUT, Asker, CallResult},
    dispatch::{self, Work},
    timers::{self, Timer, TimerKind, Wait},
};
use crate::{
    EntityId, Fault, Message, Pose,
    data::{self, Reader, Wire},
    hooks::{Destroyed, EnteredSpace, LeftSpace, LeftView, Loaded, Ready},
    ids::Side,
    message::Topic,
    shard::{
        Shard,
        base::{self, BaseState},
        cell,
        domain::{Address, Call, Continuity, NO_TRACE, Trace},
        entities::{Components, Entity, Exit, HooksRun, NewEntity},
        handoff::{self, Reason},
        mail::{self, Payload},
        replication,
        storage::{self, DurableCall, DurableKind, SavedPart, Unreadable},
    },
};

/// An entity that game code has asked for.
pub(crate) struct Creation {
    pub(crate) id: Id,
    pub(crate) kind: usize,
    pub(crate) components: Components,
    pub(crate) origin: Origin,
    /// Who waits for the new id.
    pub(crate) relay: Option<Asker>,
    pub(crate) is_durable: bool,
    /// As in [`DurableCall`].
    pub(crate) is_paid: bool,
}

pub(crate) enum Origin {
    /// A cell part alone, in this cell.
    Spawn { pose: Pose, footprint: Box<[Plot]> },
    /// A base part, in its home shard.
    Create { name: String, owner: Option<Id> },
    /// The own entity of a new instance.
    Open { template: usize },
}

/// Puts a part into the shard, whether it is new, restored or has come from another shard.
pub(crate) fn insert(shard: &mut Shard, id: Id, mut entity: NewEntity) {
    let state = &mut entity.state;
    state.runtime.replicated.start(
        shard.world.layout(entity.kind),
        &state.presence,
        shard.world.now,
    );
    shard.world.ground.set_built(&state.footprint, true);
    shard.world.entities.insert(id, entity);
    timers::resume(shard, id);
}

/// Takes a part out of the shard, with no hooks.
pub(crate) fn take_out(shard: &mut Shard, id: Id) -> Option<Entity> {
    let entity = shard.world.entities.remove(id)?;
    shard.world.ground.set_built(&entity.footprint, false);
    for timer in &entity.timers {
        shard.execution.timers.remove(id, timer);
    }
    Some(entity)
}

/// Makes what exists by itself and is not there yet: a permanent space's own entity, and the
/// services whose home this is.
pub(crate) fn create_permanent_entities(shard: &mut Shard) {
    let blueprint = Arc::clone(&shard.world.blueprint);
    let own_id = shard.world.own_id();
    if let Some(space) = shard.world.space()
        && !space.is_template
        && shard.world.is_first_cell()
        && !shard.world.entities.contains(own_id)
    {
        let kind = blueprint.kind_of_space(space);
        insert(
            shard,
            own_id,
            NewEntity::new(kind, shard.world.layout(kind)),
        );
        queue_arrival_hooks(shard, own_id, &Reason::First, &NO_TRACE);
    }

    for (kind, plan) in blueprint
        .kinds
        .iter()
        .enumerate()
        .filter(|(_, plan)| plan.is_service)
    {
        let id = Id::of_service(plan.name);
        if shard.world.is_home_of(id) && !shard.world.entities.contains(id) {
            create_base(
                shard,
                id,
                NewEntity::new(kind, shard.world.layout(kind)),
                &NO_TRACE,
            );
        }
    }
}

pub(super) fn create(shard: &mut Shard, maker: Id, creation: Creation, trace: &Trace) {
    let id = creation.id;
    let mut result = Ok(data::encode(&EntityId(id)));
    match creation.origin {
        Origin::Create { ref name, owner } => {
            order_creation(shard, maker, &creation, name, owner, trace);
            return;
        }
        Origin::Open { template } => {
            mail::open_instance(shard, id, template, &creation.components, trace)
        }
        // A space that replaced each monster that goes would never be empty.
        Origin::Spawn { .. } if cell::is_closing(&shard.role) || shard.world.lacks_space() => {
            result = Err(Fault::NoSuchSpace.into())
        }
        Origin::Spawn { pose, footprint } => {
            debug_assert!(
                !footprint
                    .iter()
                    .any(|plot| shard.world.ground.footprints().covers(*plot)),
                "two buildings have been placed on one tile"
            );
            let mut state = Entity {
                footprint,
                ..Entity::default()
            };
            // A crossing would otherwise save the new entity before the commit that it is a part of.
            state.runtime.committed_version =
                shard.world.entities.of(maker).runtime.committed_version;
            state.runtime.spawned_in = Some(shard.world.version());
            let entity = NewEntity {
                kind: creation.kind,
                pose,
                components: creation.components,
                state,
            };
            insert(shard, id, entity);
            queue_arrival_hooks(shard, id, &Reason::First, trace);
        }
    }

    match (creation.relay, creation.is_durable) {
        (Some(asker), true) => calls::respond_after_commit(shard, maker, asker, result, trace),
        (Some(asker), false) => {
            calls::respond(shard, shard.world.address(maker), asker, result, trace)
        }
        (None, true) => storage::commit(shard),
        (None, false) => {}
    }
}

/// Asks the new entity's home to make it. The order is a call named after the kind, whose arguments
/// are the entity's record.
fn order_creation(
    shard: &mut Shard,
    maker: Id,
    creation: &Creation,
    name: &str,
    owner: Option<Id>,
    trace: &Trace,
) {
    let layout = shard.world.blueprint.kinds[creation.kind].layout(Side::Base);
    let kind = layout.kind_name;
    let mut base = BaseState::default();
    base.name = name.to_owned();
    base.owner = owner;
    let part = SavedPart {
        base: Some(Box::new(base)),
        ..SavedPart::of_new(&creation.components, layout)
    };
    let order = Call {
        name: kind.to_owned(),
        args: EntityState::from(part).encode_to_vec().into(),
    };
    let from = shard.world.address(maker);
    let to = Address::base(creation.id);

    if creation.is_durable {
        let mut call =
            DurableCall::new(shard.world.ids.id(), from, to, DurableKind::Creation, order);
        call.relay = creation.relay;
        call.is_paid = creation.is_paid;
        storage::send_durably(shard, call, trace);
        return;
    }

    let mut ticket = None;
    if creation.relay.is_some() || dispatch::takes(&shard.world, maker, Topic::Created, kind) {
        let call = Call::new(kind, &name.to_owned());
        let wait = Wait {
            topic: Topic::Created,
            call,
            asked: to,
            request: None,
            relay: creation.relay,
        };
        let timer = Timer {
            id: shard.world.ids.id(),
            due: Some(shard.world.after(ASK_TIMEOUT)),
            kind: TimerKind::Wait(Box::new(wait)),
            trace: trace.clone(),
        };
        ticket = Some(timer.id);
        timers::start(shard, maker, timer);
    }
    mail::send(shard, from, to, Payload::Create { order, ticket }, trace);
}

/// The answer waits in the queue, so that the maker hears of the entity after its `Ready`.
pub(crate) fn take_creation(
    shard: &mut Shard,
    id: Id,
    order: &Call,
    asker: Option<Asker>,
    trace: &Trace,
) {
    let result = create_as_ordered(shard, id, order.args.clone(), trace);
    if let Some(asker) = asker {
        dispatch::queue_work(shard, id, Work::Respond(asker, result), trace);
    }
}

pub(crate) fn create_as_ordered(
    shard: &mut Shard,
    id: Id,
    record: Bytes,
    trace: &Trace,
) -> CallResult {
    if shard.world.entities.contains(id) {
        return Err(Fault::NameTaken.into());
    }
    match read_order(shard, record) {
        Ok(entity) => {
            create_base(shard, id, entity, trace);
            Ok(data::encode(&EntityId(id)))
        }
        Err(error) => {
            shard.out.log_error(
                Some(id),
                trace,
                format!("an entity cannot be created: {error}"),
            );
            Err(Fault::InternalError.into())
        }
    }
}

fn read_order(shard: &mut Shard, record: Bytes) -> Result<NewEntity, Unreadable> {
    let part = SavedPart::try_from(EntityState::decode(record)?)?;
    part.into_entity(shard, None, Continuity::RolledBack)
}

pub(crate) fn create_base(shard: &mut Shard, id: Id, mut entity: NewEntity, trace: &Trace) {
    // An erasure finds an account's possessions in SQL.
    if entity.state.base_mut().owner.is_some() {
        storage::save_soon(shard);
    }
    base::make_room_for_namesake(shard, id);
    insert(shard, id, entity);
    base::keep_awake(&mut shard.world, id);
    dispatch::queue_hook(shard, id, &Ready { first: true }, trace);
}

/// Queues `Installed` for each component that a running part has, and that its record lacked.
pub(crate) fn queue_installed_hooks(shard: &mut Shard, id: Id, stored_components: &[u8]) {
    let layout = Arc::clone(shard.world.entities.of(id).layout());
    for spec in &layout.components {
        if spec.optional || !layout.handles(Topic::Installed, spec.name) {
            continue;
        }
        let was_stored = Reader::new(stored_components)
            .member(spec.name)
            .is_ok_and(|found| found.is_some());
        if !was_stored {
            dispatch::queue(shard, id, Topic::Installed, spec.name, &(), &NO_TRACE);
        }
    }
}

/// Queues the hooks of a cell part that has just come into this space.
pub(crate) fn queue_arrival_hooks(shard: &mut Shard, id: Id, reason: &Reason, trace: &Trace) {
    if let Reason::Return = reason {
        dispatch::queue_hook(shard, id, &Loaded {}, trace);
    }
    if !matches!(reason, Reason::Teleport) {
        dispatch::queue_hook(
            shard,
            id,
            &Ready {
                first: matches!(reason, Reason::First),
            },
            trace,
        );
    }
    if id != shard.world.own_id() {
        let entered = EnteredSpace {
            entity: EntityId(id),
        };
        dispatch::queue_hook(shard, id, &entered, trace);
        tell_space(shard, id, &entered, trace);
    }
}

/// Gives a hook about an entity to the space's own entity, which may be in another cell.
fn tell_space<M: Message + Wire>(shard: &mut Shard, about: Id, hook: &M, trace: &Trace) {
    let world = &shard.world;
    if world.is_first_cell() || world.lacks_space() {
        dispatch::queue_hook(shard, world.space_id(), hook, trace);
    } else if world.space().is_some_and(|space| {
        world
            .layout(world.blueprint.kind_of_space(space))
            .takes::<M>()
    }) {
        let from = world.address(about);
        let to = Address::cell(world.space_id());
        mail::send(
            shard,
            from,
            to,
            Payload::Hook(Call::new(M::NAME, hook)),
            trace,
        );
    }
}

/// Has an entity go at the end of the step. For an instance's own entity, closes the space.
pub(crate) fn destroy(shard: &mut Shard, id: Id) {
    if !shard.world.can_destroy(shard.world.entities.of(id)) {
        return;
    }
    if id == shard.world.own_id() {
        cell::close(shard);
    } else {
        shard.world.entities.visit(id).set_exit(Exit::Destroyed);
    }
}

/// Runs the last hooks of the entities that go in this step, and takes the entities out.
pub(crate) fn remove_leavers(shard: &mut Shard) {
    // A last hook can make further entities go, or turn a teleport into a destruction.
    loop {
        let owing = shard.world.entities.visited_where(owes_hooks);
        if owing.is_empty() {
            break;
        }
        for id in owing {
            run_last_hooks(shard, id);
            mail::deliver_local(shard);
        }
    }

    let leavers = shard.world.entities.visited_where(Entity::is_leaving);
    if !leavers.is_empty() {
        replication::pass_on_last_broadcasts(shard);
    }
    for id in leavers {
        remove(shard, id);
    }
}

fn owes_hooks(entity: &Entity) -> bool {
    match entity.runtime.exit() {
        None => false,
        Some(Exit::Destroyed) => entity.runtime.hooks_run() < HooksRun::Destroyed,
        Some(Exit::Teleport(_) | Exit::Home(_)) => entity.runtime.hooks_run() < HooksRun::LeftSpace,
    }
}

fn run_last_hooks(shard: &mut Shard, id: Id) {
    let is_in_space = shard.world.side() == Side::Cell && id != shard.world.own_id();
    if is_in_space && shard.world.entities.of(id).runtime.hooks_run() == HooksRun::None {
        for other in std::mem::take(&mut shard.world.entities.change(id).view) {
            let _ = dispatch::run_hook(
                shard,
                id,
                &LeftView {
                    entity: EntityId(other),
                },
                &NO_TRACE,
            );
        }
        let left = LeftSpace {
            entity: EntityId(id),
        };
        let _ = dispatch::run_hook(shard, id, &left, &NO_TRACE);
        tell_space(shard, id, &left, &NO_TRACE);
    }

    // A hook may have called a teleport off.
    let Some(leaving) = &mut shard.world.entities.visit(id).leaving else {
        return;
    };
    let is_destroyed = matches!(leaving.exit, Exit::Destroyed);
    leaving.hooks_run = if is_destroyed {
        HooksRun::Destroyed
    } else {
        HooksRun::LeftSpace
    };
    if is_destroyed {
        let _ = dispatch::run_hook(shard, id, &Destroyed {}, &NO_TRACE);
    }
    if !shard.world.entities.of(id).is_present() {
        let_go(
            shard,
            id,
            if is_destroyed {
                Fault::NoSuchEntity
            } else {
                Fault::NotInASpace
            },
        );
    }
}

/// Tells all who depend on a part that it will take no more mail.
fn let_go(shard: &mut Shard, id: Id, fault: Fault) {
    mail::end_relations(shard, id, |_| true);
    let timers = shard.world.entities.change(id).timers.iter_mut();
    for asker in Vec::from_iter(timers.filter_map(|timer| timer.wait_mut()?.relay.take())) {
        calls::respond(
            shard,
            shard.world.address(id),
            asker,
            Err(fault.into()),
            &NO_TRACE,
        );
    }
    if shard.world.side() == Side::Base {
        base::let_go_of_destroyed(shard, id);
    }
}

fn remove(shard: &mut Shard, id: Id) {
    let is_guest = !shard.world.is_home_of(id);
    if is_guest && !id.has_base() && !shard.world.entities.of(id).is_present() {
        mail::report_location(shard, id, &NO_TRACE);
    }
    if shard.world.side() == Side::Cell {
        cell::note_departure(shard, id);
    }

    let leaving = shard
        .world
        .entities
        .visit(id)
        .leaving
        .take()
        .expect("only leavers are removed");
    match leaving.exit {
        Exit::Teleport(place) => handoff::teleport(shard, id, *place),
        Exit::Home(failure) => handoff::go_home(shard, id, Reason::Return, failure),
        // The base part learns of the destruction when its cell part comes home.
        Exit::Destroyed if is_guest && id.has_base() => {
            handoff::go_home(shard, id, Reason::Destroyed, None)
        }
        Exit::Destroyed => {
            let entity = take_out(shard, id).expect("only resident parts leave");
            if shard.world.side() == Side::Base {
                storage::forget_destroyed(shard, id);
            }
            shard.mail.let_streams_lapse(shard.world.address(id));

            // Storage need never hear of an entity that has come and gone between two saves.
            match entity.runtime.spawned_in {
                Some(version) if !shard.storage.has_recorded(version) => shard.world.mark_changed(),
                _ => storage::add_tombstone(shard, shard.world.address(id), entity.hop),
            }
        }
    }
}
