//! Hierarchies and subscriptions. Each end stores the tie, and tells the other whenever its own end changes.
//!
//! A parent also answers a child that leaves. Their notes may have crossed, and the parent's last word then settles it.

use std::collections::BTreeSet;

use bytes::Bytes;
use cellmesh_proto::shard::{Address, Bond, Call, Id, Part, Role, Tie, note};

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
pub(crate) struct Ties(pub(super) BTreeSet<Tie>);

impl Ties {
    pub(crate) fn others<'a>(
        &'a self,
        role: Role,
        name: &'a str,
    ) -> impl Iterator<Item = Address> + 'a {
        let first = Tie {
            role: role.into(),
            name: name.to_owned(),
            other: None,
        };
        self.0
            .range(first..)
            .take_while(move |tie| tie.role() == role && tie.name == name)
            .filter_map(|tie| tie.other)
    }

    pub(super) fn contains(&self, tie: &Tie) -> bool {
        forms_of(tie).any(|form| self.0.contains(&form))
    }

    fn remove(&mut self, tie: &Tie) -> bool {
        forms_of(tie).filter(|form| self.0.remove(form)).count() > 0
    }
}

/// A child is the same in either of its roles.
fn forms_of(tie: &Tie) -> impl Iterator<Item = Tie> {
    let roles = if is_child(tie) {
        vec![Role::Child, Role::Dependant]
    } else {
        vec![tie.role()]
    };
    roles.into_iter().map(|role| Tie {
        role: role.into(),
        ..tie.clone()
    })
}

fn is_child(tie: &Tie) -> bool {
    matches!(tie.role(), Role::Child | Role::Dependant)
}

impl Shard {
    /// Changes this end, as its own code asks.
    pub(super) fn set_tie(&mut self, id: Id, tie: Tie, holds: bool, trace: &Bytes) {
        if self.change_tie(id, &tie, holds, trace) {
            self.send_bond(
                self.address(id),
                &tie,
                if holds { News::Made } else { News::Ended },
                trace,
            );
        }
    }

    pub(super) fn take_bond(
        &mut self,
        id: Id,
        Bond {
            tie,
            holds,
            fatal,
            is_full,
        }: Bond,
        trace: &Bytes,
    ) {
        let (tie, own) = (tie.unwrap_or_default(), self.address(id));
        let ties = &self.world.entities[&id].ties;
        if holds && ties.0.len() >= TIES_MAX && !ties.contains(&tie) {
            self.out.log(
                Some(id),
                trace,
                format!(
                    "a tie in {} was not made: the part has {TIES_MAX}",
                    tie.name
                ),
            );
            return self.send_bond(own, &tie, News::Full, trace);
        }
        let parent = self.world.entities[&id]
            .ties
            .others(Role::Parent, &tie.name)
            .next();
        if let Some(old) =
            parent.filter(|old| holds && tie.role() == Role::Parent && Some(*old) != tie.other)
        {
            let old = Tie::new(Role::Parent, &tie.name, old);
            self.world.entities[&id].ties.remove(&old);
            self.send_bond(own, &old, News::Ended, trace);
        }
        let changed = self.change_tie(id, &tie, holds, trace);
        if changed && is_child(&tie) {
            self.send_bond(own, &tie, News::Ended, trace);
        } else if changed && fatal {
            self.destroy(id);
        } else if changed && is_full && tie.role() == Role::Publisher {
            let publisher = Mailbox::of(tie.other.unwrap_or_default());
            self.queue_hook(
                id,
                &SubscribeFailed {
                    publisher,
                    event: tie.name,
                },
                trace,
            );
        }
    }

    /// Says whether the tie holds now, or was there to end. Queues the hook.
    fn change_tie(&mut self, id: Id, tie: &Tie, holds: bool, trace: &Bytes) -> bool {
        let (ties, other) = (
            &mut self.world.entities[&id].ties,
            Mailbox::of(tie.other.unwrap_or_default()),
        );
        let held = ties.remove(tie);
        ties.0.extend(holds.then(|| tie.clone()));
        self.touch(self.address(id));
        if held != holds && tie.role() == Role::Parent {
            self.queue(
                id,
                Topic::ParentChanged,
                &tie.name,
                &holds.then_some(other),
                trace,
            );
        } else if held && !holds && is_child(tie) {
            self.queue(id, Topic::ChildLeft, &tie.name, &other, trace);
        }
        held || holds
    }

    /// Tells the other end of one of `own`'s ties.
    pub(super) fn send_bond(&mut self, own: Address, tie: &Tie, news: News, trace: &Bytes) {
        let role = match tie.role() {
            Role::Parent => Role::Child,
            Role::Child | Role::Dependant => Role::Parent,
            Role::Publisher => Role::Subscriber,
            Role::Subscriber | Role::Unspecified => Role::Publisher,
        };
        let bond = Bond {
            tie: Some(Tie::new(role, &tie.name, own)),
            holds: news == News::Made,
            fatal: news == News::Fatal,
            is_full: news == News::Full,
        };
        self.send(
            own,
            tie.other.unwrap_or_default(),
            note::Body::Bond(bond),
            trace,
        );
    }

    /// Ends ties without any hook at this end.
    pub(super) fn sever(&mut self, id: Id, which: impl Fn(&Tie) -> bool) {
        for tie in Vec::from_iter(self.world.entities[&id].ties.0.extract_if(.., which)) {
            let news = if tie.role() == Role::Dependant {
                News::Fatal
            } else {
                News::Ended
            };
            self.send_bond(self.address(id), &tie, news, &Bytes::new());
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
            .ties
            .others(Role::Subscriber, &event.name)
            .filter(|other| other.id() != id);
        for to in Vec::from_iter(own.map(|(_, part)| id.part(part)).chain(subscribers)) {
            self.send(self.address(id), to, note::Body::Call(event.clone()), trace);
        }
    }

    pub(super) fn take_event(&mut self, from: Address, id: Id, event: &Call, trace: &Bytes) {
        if from.id() == id
            || self.world.entities[&id].ties.0.contains(&Tie::new(
                Role::Publisher,
                &event.name,
                from,
            ))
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
            &Tie::new(Role::Publisher, &event.name, from),
            News::Ended,
            trace,
        );
    }
}
