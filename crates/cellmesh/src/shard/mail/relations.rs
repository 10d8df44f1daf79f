//! Hierarchies and subscriptions.
//!
//! Each end stores the relation, with opposite roles, and tells the other whenever its own end
//! changes. A parent also answers a child that leaves: their messages may have crossed, and the
//! parent's last word then settles it.

use std::collections::BTreeSet;

use cellmesh_proto::shard::{self as wire, Id, Role};

use super::{Payload, delivery};
use crate::{
    Caller,
    function::Incoming,
    hooks::SubscribeFailed,
    ids::Side,
    message::Topic,
    shard::{
        Shard,
        domain::{Address, Call, Malformed, NO_TRACE, Trace, required},
        execution::{self, RELATIONS_MAX},
    },
};

/// One end of a relation.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Relation {
    /// What the other part is to this one.
    pub(crate) role: Role,
    /// The name of the hierarchy or the event.
    name: String,
    other: Address,
}

/// What one end tells the other. The relation is as the receiver has it.
#[derive(Clone)]
pub(crate) struct RelationChange {
    pub(super) relation: Relation,
    pub(super) change: Change,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Change {
    Made,
    Ended,
    /// The parent has gone, and its dependant must follow.
    ParentGone,
    /// The sender has no room for the relation.
    Full,
}

impl Relation {
    pub(crate) fn new(role: Role, name: &str, other: Address) -> Self {
        Self {
            role,
            name: name.to_owned(),
            other,
        }
    }

    fn is_to_child(&self) -> bool {
        matches!(self.role, Role::Child | Role::Dependant)
    }

    /// A child is the same child whether or not it is a dependant, so it has a second form.
    fn other_form(&self) -> Option<Self> {
        let role = match self.role {
            Role::Child => Role::Dependant,
            Role::Dependant => Role::Child,
            _ => return None,
        };
        Some(Self {
            role,
            ..self.clone()
        })
    }
}

#[derive(Clone, Default)]
pub(crate) struct Relations(BTreeSet<Relation>);

impl Relations {
    pub(crate) fn len(&self) -> usize {
        self.0.len()
    }

    /// The parts that have a role for this one, in a hierarchy or for an event.
    pub(crate) fn others<'a>(
        &'a self,
        role: Role,
        name: &'a str,
    ) -> impl Iterator<Item = Address> + 'a {
        let first = Relation::new(
            role,
            name,
            Address::new(Id::default(), wire::Part::Unspecified),
        );
        let relations = self
            .0
            .range(first..)
            .take_while(move |relation| relation.role == role && relation.name == name);
        relations.map(|relation| relation.other)
    }

    pub(crate) fn contains(&self, relation: &Relation) -> bool {
        self.0.contains(relation)
            || relation
                .other_form()
                .is_some_and(|form| self.0.contains(&form))
    }

    fn remove(&mut self, relation: &Relation) -> bool {
        self.0.remove(relation)
            || relation
                .other_form()
                .is_some_and(|form| self.0.remove(&form))
    }

    pub(crate) fn save(&self) -> Vec<wire::Relation> {
        self.0.iter().cloned().map(Into::into).collect()
    }

    pub(crate) fn restore(saved: Vec<wire::Relation>) -> Result<Self, Malformed> {
        crate::shard::domain::all(saved).map(Self)
    }
}

/// Makes or ends a relation, as the part's own code asks.
pub(crate) fn set_relation(
    shard: &mut Shard,
    id: Id,
    relation: &Relation,
    holds: bool,
    trace: &Trace,
) {
    if change_own_end(shard, id, relation, holds, trace) {
        let change = if holds { Change::Made } else { Change::Ended };
        tell_other_end(shard, shard.world.address(id), relation, change, trace);
    }
}

pub(super) fn take_change(
    shard: &mut Shard,
    id: Id,
    RelationChange { relation, change }: RelationChange,
    trace: &Trace,
) {
    let own = shard.world.address(id);
    let relations = &shard.world.entities.of(id).state().relations;
    let holds = change == Change::Made;
    if holds && relations.len() >= RELATIONS_MAX && !relations.contains(&relation) {
        let message = format!(
            "a relation in {} was not made: the part has {RELATIONS_MAX}",
            relation.name
        );
        shard.out.log_error(Some(id), trace, message);
        tell_other_end(shard, own, &relation, Change::Full, trace);
        return;
    }

    // A child has one parent in each hierarchy.
    let old_parent = relations.others(Role::Parent, &relation.name).next();
    if holds
        && relation.role == Role::Parent
        && let Some(old_parent) = old_parent.filter(|old| *old != relation.other)
    {
        let old = Relation::new(Role::Parent, &relation.name, old_parent);
        shard.world.entities.change(id).relations.remove(&old);
        tell_other_end(shard, own, &old, Change::Ended, trace);
    }

    if !change_own_end(shard, id, &relation, holds, trace) {
        return;
    }
    if relation.is_to_child() {
        tell_other_end(shard, own, &relation, Change::Ended, trace);
    } else if change == Change::ParentGone {
        execution::destroy(shard, id);
    } else if change == Change::Full && relation.role == Role::Publisher {
        let failed = SubscribeFailed {
            publisher: relation.other.mailbox(),
            event: relation.name,
        };
        execution::queue_hook(shard, id, &failed, trace);
    }
}

/// Queues the hook, and says whether the relation holds now or was there to end.
fn change_own_end(
    shard: &mut Shard,
    id: Id,
    relation: &Relation,
    holds: bool,
    trace: &Trace,
) -> bool {
    let relations = &mut shard.world.entities.change(id).relations;
    let held = relations.remove(relation);
    if holds {
        relations.0.insert(relation.clone());
    }

    let other = relation.other.mailbox();
    if held != holds && relation.role == Role::Parent {
        execution::queue(
            shard,
            id,
            Topic::ParentChanged,
            &relation.name,
            &holds.then_some(other),
            trace,
        );
    } else if held && !holds && relation.is_to_child() {
        execution::queue(shard, id, Topic::ChildLeft, &relation.name, &other, trace);
    }
    held || holds
}

/// `relation` is as `own` has it.
pub(super) fn tell_other_end(
    shard: &mut Shard,
    own: Address,
    relation: &Relation,
    change: Change,
    trace: &Trace,
) {
    let role = match relation.role {
        Role::Parent => Role::Child,
        Role::Child | Role::Dependant => Role::Parent,
        Role::Publisher => Role::Subscriber,
        Role::Subscriber | Role::Unspecified => Role::Publisher,
    };
    let news = RelationChange {
        relation: Relation::new(role, &relation.name, own),
        change,
    };
    delivery::send(shard, own, relation.other, Payload::Relation(news), trace);
}

/// Ends some of a part's relations, with no hook at this end.
pub(crate) fn end_relations(shard: &mut Shard, id: Id, which: impl Fn(&Relation) -> bool) {
    for relation in Vec::from_iter(
        shard
            .world
            .entities
            .change(id)
            .relations
            .0
            .extract_if(.., which),
    ) {
        let change = if relation.role == Role::Dependant {
            Change::ParentGone
        } else {
            Change::Ended
        };
        tell_other_end(shard, shard.world.address(id), &relation, change, &NO_TRACE);
    }
}

/// Sends an event to the entity's own parts that handle it, and to its subscribers.
pub(crate) fn publish(shard: &mut Shard, id: Id, event: &Call, trace: &Trace) {
    let entity = shard.world.entities.of(id);
    let kind = &shard.world.blueprint.kinds[entity.kind()];
    let is_in_world = shard.world.side() == Side::Cell || entity.base().entry.is_some();

    let mut receivers = Vec::new();
    if id.has_base() && kind.layout(Side::Base).handles(Topic::Event, &event.name) {
        receivers.push(Address::base(id));
    }
    if is_in_world && kind.layout(Side::Cell).handles(Topic::Event, &event.name) {
        receivers.push(Address::cell(id));
    }
    receivers.extend(
        entity
            .relations
            .others(Role::Subscriber, &event.name)
            .filter(|other| other.id != id),
    );

    for to in receivers {
        delivery::send(
            shard,
            shard.world.address(id),
            to,
            Payload::Event(event.clone()),
            trace,
        );
    }
}

pub(super) fn take_event(shard: &mut Shard, from: Address, id: Id, event: &Call, trace: &Trace) {
    let subscription = Relation::new(Role::Publisher, &event.name, from);
    if from.id == id
        || shard
            .world
            .entities
            .of(id)
            .relations
            .contains(&subscription)
    {
        let input = Incoming::new(&event.args, Caller::Entity(from.mailbox()), None);
        let _ = execution::dispatch(shard, id, Topic::Event, &event.name, input, trace);
    } else {
        refuse_event(shard, from, shard.world.address(id), event, trace);
    }
}

/// Tells a publisher that the receiver of its event is no subscriber.
pub(super) fn refuse_event(
    shard: &mut Shard,
    from: Address,
    to: Address,
    event: &Call,
    trace: &Trace,
) {
    tell_other_end(
        shard,
        to,
        &Relation::new(Role::Publisher, &event.name, from),
        Change::Ended,
        trace,
    );
}

impl TryFrom<wire::Relation> for Relation {
    type Error = Malformed;

    fn try_from(relation: wire::Relation) -> Result<Self, Malformed> {
        Ok(Self {
            role: relation.role(),
            other: required(relation.other, "a relation's other end")?,
            name: relation.name,
        })
    }
}

impl From<Relation> for wire::Relation {
    fn from(relation: Relation) -> Self {
        Self {
            role: relation.role.into(),
            name: relation.name,
            other: Some(relation.other.into()),
        }
    }
}

impl TryFrom<wire::RelationChange> for RelationChange {
    type Error = Malformed;

    fn try_from(news: wire::RelationChange) -> Result<Self, Malformed> {
        let change = match news {
            wire::RelationChange { holds: true, .. } => Change::Made,
            wire::RelationChange { fatal: true, .. } => Change::ParentGone,
            wire::RelationChange { is_full: true, .. } => Change::Full,
            _ => Change::Ended,
        };
        Ok(Self {
            relation: required(news.relation, "a change's relation")?,
            change,
        })
    }
}

impl From<RelationChange> for wire::RelationChange {
    fn from(RelationChange { relation, change }: RelationChange) -> Self {
        Self {
            relation: Some(relation.into()),
            holds: change == Change::Made,
            fatal: change == Change::ParentGone,
            is_full: change == Change::Full,
        }
    }
}
