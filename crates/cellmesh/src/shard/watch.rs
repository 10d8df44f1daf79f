//! Showing a base part to other players' clients. The watched entity has a link of its own to each session.

use bytes::Bytes;
use cellmesh_proto::{
    client::{self, Frame},
    shard::{ControlToken, Id, Part, Watch, Watcher, payload},
};

use super::{
    Shard,
    link::{Link, Tether},
};
use crate::{EntityId, hooks::WatchFailed};

/// Parts that watch one entity, at most.
const WATCHERS_MAX: usize = 65_536;

fn watch_for(control: Option<&ControlToken>) -> Watch {
    let Tether {
        session, origin, ..
    } = Tether::of(control);
    Watch {
        session,
        origin,
        ..Watch::default()
    }
}

/// The watcher's side.
impl Shard {
    pub(super) fn watch(&mut self, id: Id, other: Id, wanted: bool, trace: &Bytes) {
        let entity = &mut self.world.entities[&id];
        let (watch, watching) = (
            watch_for(entity.control.as_deref().filter(|_| wanted)),
            &mut entity.base_mut().watching,
        );
        watching.retain(|watched| *watched != other);
        watching.extend(wanted.then_some(other));
        self.send_watch(id, other, watch, trace);
    }

    /// Tells all that a part watches which session it has now.
    pub(super) fn renew_watches(&mut self, id: Id, trace: &Bytes) {
        let entity = &self.world.entities[&id];
        let (watch, watching) = (
            watch_for(entity.control.as_deref()),
            entity.base().watching.clone(),
        );
        watching
            .into_iter()
            .for_each(|other| self.send_watch(id, other, watch, trace));
    }

    fn send_watch(&mut self, from: Id, to: Id, watch: Watch, trace: &Bytes) {
        self.send(
            from.part(Part::Base),
            to.part(Part::Base),
            payload::Body::Watch(watch),
            trace,
        );
    }
}

/// The watched entity's side.
impl Shard {
    pub(super) fn take_watch(&mut self, from: Id, id: Id, watch: Watch, trace: &Bytes) {
        let Watch {
            session,
            origin,
            ended,
            is_full,
        } = watch;
        if is_full {
            self.queue_hook(
                id,
                &WatchFailed {
                    entity: EntityId(from),
                },
                trace,
            );
        }
        self.touch(self.address(id));
        let base = self.world.entities[&id].base.get_or_insert_default();
        let watchers = &mut base.state.watchers;
        if ended {
            return base.state.watching.retain(|watched| *watched != from);
        }
        let old = watchers
            .iter()
            .position(|it| it.entity == Some(from))
            .and_then(|at| watchers.swap_remove(at).session);
        if session.or(origin).is_some() && watchers.len() >= WATCHERS_MAX {
            self.out.log(
                Some(id),
                trace,
                format!("{from} cannot watch it: {WATCHERS_MAX} do already"),
            );
            return self.send_watch(
                id,
                from,
                Watch {
                    ended: true,
                    is_full: true,
                    ..Watch::default()
                },
                trace,
            );
        }
        let (tether, now) = (
            Tether {
                session,
                origin,
                turn: 0,
            },
            self.world.now,
        );
        if let Some(client) = tether.client() {
            watchers.push(Watcher {
                session: Some(client),
                entity: Some(from),
            });
            let link = base
                .watch_links
                .entry(client)
                .or_insert_with(|| Link::new(tether, &mut self.mint, now));
            link.connect(session, &mut self.mint, now);
            link.heard_at = now;
        }
        let unused = old.filter(|old| watchers.iter().all(|watcher| watcher.session != Some(*old)));
        unused
            .and_then(|old| base.watch_links.remove(&old))
            .into_iter()
            .for_each(|link| self.part_with(id, link));
        if tether.client().is_some() {
            self.wake(id, trace);
            self.keep_awake(id);
        }
    }

    pub(super) fn end_watch(&mut self, id: Id, watcher: Id, trace: &Bytes) {
        self.send_watch(
            id,
            watcher,
            Watch {
                ended: true,
                ..Watch::default()
            },
            trace,
        );
    }

    pub(super) fn end_all_watches(&mut self, id: Id) {
        let base = self.world.entities[&id].base.get_or_insert_default();
        let (watchers, links) = (
            std::mem::take(&mut base.state.watchers),
            std::mem::take(&mut base.watch_links),
        );
        links
            .into_values()
            .for_each(|link| self.part_with(id, link));
        watchers.into_iter().for_each(|watcher| {
            self.end_watch(id, watcher.entity.unwrap_or_default(), &Bytes::new())
        });
    }

    /// Forgets a client that is gone.
    pub(super) fn drop_watchers(&mut self, id: Id, client: Id) {
        let base = self.world.entities[&id].base.get_or_insert_default();
        base.watch_links.remove(&client);
        base.state
            .watchers
            .retain(|watcher| watcher.session != Some(client));
        self.touch(self.address(id));
    }

    /// Makes a link's last frame, unless it has had none on this connection.
    fn part_with(&mut self, id: Id, mut link: Box<Link>) {
        if link.schema_digest != 0 {
            let entity = Bytes::copy_from_slice(&id.to_bytes());
            let frame = Frame {
                reset: false,
                leaves: vec![0],
                entity,
                ..link.begin_frame(client::Part::Watched)
            };
            link.push_frame(frame, self.world.now);
            self.closing_links.push((id, link));
        }
    }
}
