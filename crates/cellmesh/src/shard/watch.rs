//! Showing a base part to other players' clients. The watched entity has a link of its own to each session.

use bytes::Bytes;
use cellmesh_proto::{
    Micros, SECOND,
    client::{self, Frame},
    shard::{Id, Part, Watch, Watcher, note},
};

use super::{Entity, Shard, link::Link};

/// Entities that one part watches, and parts that watch one entity, at most.
const WATCHED_MAX: usize = 64;
const WATCHERS_MAX: usize = 65_536;
const REPEAT_PERIOD: Micros = 15 * SECOND;

/// The watcher's side.
impl Shard {
    pub(super) fn watch(&mut self, id: Id, other: Id, wanted: bool, trace: &Bytes) {
        let entity = &mut self.world.entities[&id];
        let (session, watching) = (entity.session(), &mut entity.base_mut().watching);
        watching.retain(|watched| *watched != other);
        if wanted && watching.len() >= WATCHED_MAX {
            let message = format!("{other} is not watched: {WATCHED_MAX} entities are already");
            return self.out.log(Some(id), trace, message);
        }
        watching.extend(wanted.then_some(other));
        self.send_watch(id, other, Watch { session: session.filter(|_| wanted), ended: false }, trace);
    }

    /// Tells all that a part watches which session it has now.
    pub(super) fn renew_watches(&mut self, id: Id, trace: &Bytes) {
        let entity = &self.world.entities[&id];
        let (watch, watching) = (Watch { session: entity.session(), ended: false }, entity.base().watching.clone());
        watching.into_iter().for_each(|other| self.send_watch(id, other, watch, trace));
    }

    /// A watched entity forgets a session when it is rolled back, or when it cannot reach the gate.
    pub(super) fn repeat_watches(&mut self) {
        let now = self.world.now;
        let is_due = |it: &Entity| it.report_at <= now && it.session().is_some() && !it.base().watching.is_empty();
        for id in self.ids_where(is_due) {
            self.world.entities[&id].report_at = now + REPEAT_PERIOD;
            self.renew_watches(id, &Bytes::new());
        }
    }

    fn send_watch(&mut self, from: Id, to: Id, watch: Watch, trace: &Bytes) {
        self.send(from.part(Part::Base), to.part(Part::Base), note::Body::Watch(watch), trace);
    }
}

/// The watched entity's side.
impl Shard {
    pub(super) fn take_watch(&mut self, from: Id, id: Id, Watch { session, ended }: Watch, trace: &Bytes) {
        self.touch(self.address(id));
        let base = self.world.entities[&id].base.get_or_insert_default();
        let watchers = &mut base.state.watchers;
        if ended {
            return base.state.watching.retain(|watched| *watched != from);
        }
        let old =
            watchers.iter().position(|it| it.entity == Some(from)).and_then(|at| watchers.swap_remove(at).session);
        if watchers.len() >= WATCHERS_MAX {
            self.out.log(Some(id), trace, format!("{from} cannot watch it: {WATCHERS_MAX} do already"));
            return self.end_watch(id, from, trace);
        }
        if let Some(session) = session {
            watchers.push(Watcher { session: Some(session), entity: Some(from) });
            base.watch_links.entry(session).or_insert_with(|| Link::new((session, 0), &mut self.mint, self.world.now));
        }
        let unused = old.filter(|old| watchers.iter().all(|watcher| watcher.session != Some(*old)));
        unused.and_then(|old| base.watch_links.remove(&old)).into_iter().for_each(|link| self.part_with(id, link));
        if session.is_some() {
            self.wake(id, trace);
            self.keep_awake(id);
        }
    }

    pub(super) fn end_watch(&mut self, id: Id, watcher: Id, trace: &Bytes) {
        self.send_watch(id, watcher, Watch { session: None, ended: true }, trace);
    }

    pub(super) fn end_all_watches(&mut self, id: Id) {
        let base = self.world.entities[&id].base.get_or_insert_default();
        let (watchers, links) = (std::mem::take(&mut base.state.watchers), std::mem::take(&mut base.watch_links));
        links.into_values().for_each(|link| self.part_with(id, link));
        watchers.into_iter().for_each(|watcher| self.end_watch(id, watcher.entity.unwrap_or_default(), &Bytes::new()));
    }

    /// Forgets a session whose connection is gone.
    pub(super) fn drop_watchers(&mut self, id: Id, session: Id) {
        let base = self.world.entities[&id].base.get_or_insert_default();
        base.watch_links.remove(&session);
        base.state.watchers.retain(|watcher| watcher.session != Some(session));
        self.touch(self.address(id));
    }

    /// Makes a link's last frame, unless it has had none.
    fn part_with(&mut self, id: Id, mut link: Box<Link>) {
        if link.schema_digest != 0 {
            let entity = Bytes::copy_from_slice(&id.to_bytes());
            let frame = Frame { reset: false, leaves: vec![0], entity, ..link.begin_frame(client::Part::Watched) };
            link.push_frame(frame, self.world.now);
            self.partings.push((id, link));
        }
    }
}
