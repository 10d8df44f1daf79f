//! Showing a base part to other players' clients.
//!
//! A watcher tells the watched entity which client it has, and again whenever that changes. The
//! watched entity keeps one link to each client, however many of that client's parts watch it.

use cellmesh_proto::shard::{self as wire, Id};

use super::{ControlToken, residence, state::Watcher};
use crate::{
    EntityId,
    hooks::WatchFailed,
    shard::{
        Shard,
        domain::{Address, NO_TRACE, Trace},
        execution,
        mail::{self, Payload},
        replication::{self, Link, SessionBinding},
        world::World,
    },
};

/// Parts that watch one entity, at most.
const WATCHERS_MAX: usize = 65_536;

#[derive(Clone, Copy)]
pub(crate) enum Watch {
    /// From a watcher: show yourself to this client.
    Show(SessionBinding),
    /// From a watcher that has stopped watching, or has no client.
    Stop,
    /// From the watched entity, which has gone.
    Ended,
    /// From the watched entity, which has as many watchers as it may.
    Full,
}

impl Watch {
    fn to(session: Option<Id>, origin: Option<Id>) -> Self {
        let binding = SessionBinding {
            session,
            origin,
            turn: 0,
        };
        if binding.client().is_some() {
            Self::Show(binding)
        } else {
            Self::Stop
        }
    }

    fn for_player(token: Option<&ControlToken>) -> Self {
        let binding = ControlToken::binding(token);
        Self::to(binding.session, binding.origin)
    }
}

/// At the watcher: starts or ends a watch.
pub(crate) fn set_watching(shard: &mut Shard, id: Id, other: Id, is_wanted: bool, trace: &Trace) {
    let entity = shard.world.entities.change(id);
    let mut watch = Watch::Stop;
    entity
        .base_mut()
        .watching
        .retain(|watched| *watched != other);
    if is_wanted {
        entity.base_mut().watching.push(other);
        watch = Watch::for_player(entity.control.as_deref());
    }
    send_watch(shard, id, other, watch, trace);
}

/// At the watcher: tells all that it watches which client it has now.
pub(super) fn renew(shard: &mut Shard, id: Id, trace: &Trace) {
    let entity = shard.world.entities.of(id);
    let watch = Watch::for_player(entity.control.as_deref());
    for other in entity.base().watching.clone() {
        send_watch(shard, id, other, watch, trace);
    }
}

pub(crate) fn send_watch(shard: &mut Shard, from: Id, to: Id, watch: Watch, trace: &Trace) {
    mail::send(
        shard,
        Address::base(from),
        Address::base(to),
        Payload::Watch(watch),
        trace,
    );
}

pub(crate) fn take_watch(shard: &mut Shard, from: Id, id: Id, watch: Watch, trace: &Trace) {
    match watch {
        Watch::Show(binding) => set_watcher(shard, id, from, Some(binding), trace),
        Watch::Stop => set_watcher(shard, id, from, None, trace),
        Watch::Ended | Watch::Full => {
            shard
                .world
                .entities
                .change(id)
                .base_mut()
                .watching
                .retain(|watched| *watched != from);
            if let Watch::Full = watch {
                execution::queue_hook(
                    shard,
                    id,
                    &WatchFailed {
                        entity: EntityId(from),
                    },
                    trace,
                );
            }
        }
    }
}

/// At the watched entity: notes which client a watcher has, if any.
fn set_watcher(
    shard: &mut Shard,
    id: Id,
    watcher: Id,
    binding: Option<SessionBinding>,
    trace: &Trace,
) {
    let World {
        entities, ids, now, ..
    } = &mut shard.world;
    let entity = entities.change(id);
    let watchers = &mut entity.base.get_or_insert_default().watchers;
    let position = watchers.iter().position(|known| known.entity == watcher);
    let old_client = position.map(|position| watchers.swap_remove(position).client);

    if binding.is_some() && watchers.len() >= WATCHERS_MAX {
        shard.out.log_error(
            Some(id),
            trace,
            format!("{watcher} cannot watch it: {WATCHERS_MAX} do already"),
        );
        send_watch(shard, id, watcher, Watch::Full, trace);
        return;
    }
    let links = &mut entity.runtime.links.watches;
    if let Some(binding) = binding
        && let Some(client) = binding.client()
    {
        watchers.push(Watcher {
            entity: watcher,
            client,
        });
        let link = links
            .entry(client)
            .or_insert_with(|| Link::new(binding, ids, *now));
        link.connect(binding.session, ids, *now);
        link.note_heard(*now);
    }

    if let Some(old_client) = old_client
        && watchers.iter().all(|other| other.client != old_client)
        && let Some(unused) = links.remove(&old_client)
    {
        replication::close_watch_link(shard, id, unused);
    }
    if binding.is_some() {
        residence::wake(shard, id, trace);
        residence::keep_awake(&mut shard.world, id);
    }
}

/// At a watched entity that has been destroyed.
pub(super) fn end_all(shard: &mut Shard, id: Id) {
    let entity = shard.world.entities.change(id);
    let watchers = std::mem::take(&mut entity.base_mut().watchers);
    for link in std::mem::take(&mut entity.runtime.links.watches).into_values() {
        replication::close_watch_link(shard, id, link);
    }
    for watcher in watchers {
        send_watch(shard, id, watcher.entity, Watch::Ended, &NO_TRACE);
    }
}

/// At the watched entity: forgets a client that is gone.
pub(crate) fn drop_watchers(world: &mut World, id: Id, client: Id) {
    let entity = world.entities.change(id);
    entity.runtime.links.watches.remove(&client);
    entity
        .base_mut()
        .watchers
        .retain(|watcher| watcher.client != client);
}

impl From<wire::Watch> for Watch {
    fn from(watch: wire::Watch) -> Self {
        match watch {
            wire::Watch { is_full: true, .. } => Self::Full,
            wire::Watch { ended: true, .. } => Self::Ended,
            _ => Self::to(watch.session, watch.origin),
        }
    }
}

impl From<Watch> for wire::Watch {
    fn from(watch: Watch) -> Self {
        match watch {
            Watch::Show(binding) => Self {
                session: binding.session,
                origin: binding.origin,
                ..Self::default()
            },
            Watch::Stop => Self::default(),
            Watch::Ended => Self {
                ended: true,
                ..Self::default()
            },
            Watch::Full => Self {
                ended: true,
                is_full: true,
                ..Self::default()
            },
        }
    }
}
