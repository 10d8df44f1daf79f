//! Hierarchies and subscriptions. Each end stores the tie, and tells the other whenever its own end changes.
//!
//! A parent also answers a child that leaves. Their notes may have crossed, and the parent's last word then settles it.

use std::collections::BTreeSet;

use bytes::Bytes;
use cellmesh_proto::shard::{Address, Call, Id, Part, Relation, RelationChange, Role, payload};

use super::{Shard, limits::TIES_MAX};
use crate::{Caller, Mailbox, function::Input, hooks::SubscribeFailed, ids::Side, message::Topic};

/// What one end of a tie tells the other.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum News {
    Made,
    Ended,
    /// The parent has gone, and its dependant must follow.
    Fatal,
    /// This end has no room for it.
    Full,
}

#[derive(Default)]
pub(crate) struct Ties(pub(super) BTreeSet<Relation>);

impl Ties {
    pub(crate) fn others<'a>(
        &'a self,
        role: Role,
        name: &'a str,
    ) -> impl Iterator<Item = Address> + 'a {
        let first = Relation {
            role: role.into(),
            name: name.to_owned(),
            other: None,
        };
        self.0
            .range(first..)
            .take_while(move |relation| relation.role() == role && relation.name == name)
            .filter_map(|relation| relation.other)
    }

    pub(super) fn contains(&self, relation: &Relation) -> bool {
        forms_of(relation).any(|form| self.0.contains(&form))
    }

    fn remove(&mut self, relation: &Relation) -> bool {
        forms_of(relation)
            .filter(|form| self.0.remove(form))
            .count()
            > 0
    }
}

/// A child is the same in either of its roles.
fn forms_of(relation: &Relation) -> impl Iterator<Item = Relation> {
    let roles = if is_child(relation) {
        vec![Role::Child, Role::Dependant]
    } else {
        vec![relation.role()]
    };
    roles.into_iter().map(|role| Relation {
        role: role.into(),
        ..relation.clone()
    })
}

fn is_child(relation: &Relation) -> bool {
    matches!(relation.role(), Role::Child | Role::Dependant)
}

impl Shard {
    /// Changes this end, as its own code asks.
    pub(super) fn set_tie(&mut self, id: Id, relation: Relation, holds: bool, trace: &Bytes) {
        if self.change_tie(id, &relation, holds, trace) {
            self.send_bond(
                self.address(id),
                &relation,
                if holds { News::Made } else { News::Ended },
                trace,
            );
        }
    }

    pub(super) fn take_bond(
        &mut self,
        id: Id,
        RelationChange {
            relation,
            holds,
            fatal,
            is_full,
        }: RelationChange,
        trace: &Bytes,
    ) {
        let (relation, own) = (relation.unwrap_or_default(), self.address(id));
        let relations = &self.world.entities[&id].relations;
        if holds && relations.0.len() >= TIES_MAX && !relations.contains(&relation) {
            self.out.log(
                Some(id),
                trace,
                format!(
                    "a tie in {} was not made: the part has {TIES_MAX}",
                    relation.name
                ),
            );
            return self.send_bond(own, &relation, News::Full, trace);
        }
        let parent = self.world.entities[&id]
            .relations
            .others(Role::Parent, &relation.name)
            .next();
        if let Some(old) = parent
            .filter(|old| holds && relation.role() == Role::Parent && Some(*old) != relation.other)
        {
            let old = Relation::new(Role::Parent, &relation.name, old);
            self.world.entities[&id].relations.remove(&old);
            self.send_bond(own, &old, News::Ended, trace);
        }
        let changed = self.change_tie(id, &relation, holds, trace);
        if changed && is_child(&relation) {
            self.send_bond(own, &relation, News::Ended, trace);
        } else if changed && fatal {
            self.destroy(id);
        } else if changed && is_full && relation.role() == Role::Publisher {
            let publisher = Mailbox::of(relation.other.unwrap_or_default());
            self.queue_hook(
                id,
                &SubscribeFailed {
                    publisher,
                    event: relation.name,
                },
                trace,
            );
        }
    }

    /// Says whether the tie holds now, or was there to end. Queues the hook.
    fn change_tie(&mut self, id: Id, relation: &Relation, holds: bool, trace: &Bytes) -> bool {
        let (relations, other) = (
            &mut self.world.entities[&id].relations,
            Mailbox::of(relation.other.unwrap_or_default()),
        );
        let held = relations.remove(relation);
        relations.0.extend(holds.then(|| relation.clone()));
        self.touch(self.address(id));
        if held != holds && relation.role() == Role::Parent {
            self.queue(
                id,
                Topic::ParentChanged,
                &relation.name,
                &holds.then_some(other),
                trace,
            );
        } else if held && !holds && is_child(relation) {
            self.queue(id, Topic::ChildLeft, &relation.name, &other, trace);
        }
        held || holds
    }

    /// Tells the other end of one of `own`'s ties.
    pub(super) fn send_bond(
        &mut self,
        own: Address,
        relation: &Relation,
        news: News,
        trace: &Bytes,
    ) {
        let role = match relation.role() {
            Role::Parent => Role::Child,
            Role::Child | Role::Dependant => Role::Parent,
            Role::Publisher => Role::Subscriber,
            Role::Subscriber | Role::Unspecified => Role::Publisher,
        };
        let relation_change = RelationChange {
            relation: Some(Relation::new(role, &relation.name, own)),
            holds: news == News::Made,
            fatal: news == News::Fatal,
            is_full: news == News::Full,
        };
        self.send(
            own,
            relation.other.unwrap_or_default(),
            payload::Body::RelationChange(relation_change),
            trace,
        );
    }

    /// Ends ties without any hook at this end.
    pub(super) fn sever(&mut self, id: Id, which: impl Fn(&Relation) -> bool) {
        for relation in Vec::from_iter(self.world.entities[&id].relations.0.extract_if(.., which)) {
            let news = if relation.role() == Role::Dependant {
                News::Fatal
            } else {
                News::Ended
            };
            self.send_bond(self.address(id), &relation, news, &Bytes::new());
        }
    }

    pub(super) fn publish(&mut self, id: Id, event: &Call, trace: &Bytes) {
        let (entity, side) = (&self.world.entities[&id], self.world.side());
        let handles = |side| {
            self.world.blueprint.kinds[entity.kind]
                .layout(side)
                .handles(Topic::Event, &event.name)
        };
        let to_base = id.has_base() && handles(Side::Base);
        let to_cell = (side == Side::Cell || entity.base().entry.is_some()) && handles(Side::Cell);
        let own = [(to_base, Part::Base), (to_cell, Part::Cell)]
            .into_iter()
            .filter(|(wanted, _)| *wanted);
        let subscribers = entity
            .relations
            .others(Role::Subscriber, &event.name)
            .filter(|other| other.id() != id);
        for to in Vec::from_iter(own.map(|(_, part)| id.part(part)).chain(subscribers)) {
            self.send(
                self.address(id),
                to,
                payload::Body::Call(event.clone()),
                trace,
            );
        }
    }

    pub(super) fn take_event(&mut self, from: Address, id: Id, event: &Call, trace: &Bytes) {
        if from.id() == id
            || self.world.entities[&id]
                .relations
                .0
                .contains(&Relation::new(Role::Publisher, &event.name, from))
        {
            let input = Input {
                args: &event.args,
                caller: Caller::Entity(Mailbox::of(from)),
                asker: None,
            };
            let _ = self.dispatch(id, Topic::Event, &event.name, input, trace);
        } else {
            self.refuse_event(from, self.address(id), event, trace);
        }
    }

    pub(super) fn refuse_event(&mut self, from: Address, to: Address, event: &Call, trace: &Bytes) {
        self.send_bond(
            to,
            &Relation::new(Role::Publisher, &event.name, from),
            News::Ended,
            trace,
        );
    }
}
