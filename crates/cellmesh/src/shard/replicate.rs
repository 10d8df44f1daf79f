//! Composing each client's frame.

use bytes::Bytes;
use cellmesh_proto::{
    Micros, SECOND,
    client::{self, Enter, Frame, Update},
    movement::Packer,
    shard::Id,
};

use super::{Entity, Shard, World, entity::Which, link::Link};
use crate::{Space, blueprint::synced_fields, component::Audience};

/// An entity leaves a view this much further out than it enters, so that pacing on the edge costs nothing.
const HYSTERESIS: f32 = 1.1;
/// A base part sends a frame at least this often. The gate's receipt shows that the session is alive.
const HEARTBEAT_PERIOD: Micros = 5 * SECOND;

impl Shard {
    pub(super) fn replicate(&mut self) {
        self.index_positions();
        self.encode_changes();
        self.compose_frames();
    }

    pub(super) fn send_frames(&mut self) {
        let part = self.world.own_part();
        for (id, entity) in &mut self.world.entities {
            if let Some(link) = &mut entity.link {
                link.send_frames(id.part(part), self.world.now, &mut self.out);
            }
        }
    }

    pub(super) fn index_positions(&mut self) {
        let Some(bucket_side) = self.world.space().map(|space| space.view_radius / 2.0) else { return };
        let own_id = self.world.own_id();
        let placed = self.world.entities.iter().enumerate().filter(|(_, (id, _))| **id != own_id);
        self.world.proximity.rebuild(bucket_side, placed.map(|(index, (_, entity))| (index, entity.pose.position)));
    }

    /// Passes on what entities broadcast in their last step, since they will be in no view when frames are made.
    pub(super) fn say_last_words(&mut self, leavers: &[Id]) {
        for leaver in leavers {
            for event in std::mem::take(&mut self.world.entities[leaver].shown.broadcasts) {
                let others = self.world.entities.iter_mut().filter(|(id, _)| *id != leaver);
                let links = others.filter_map(|(_, entity)| entity.link.as_mut());
                links.filter(|link| link.seen.contains(&Some(*leaver))).for_each(|link| link.push_event(event.clone()));
            }
        }
    }

    /// Encodes each entity's changes once, for all the frames that will carry them.
    fn encode_changes(&mut self) {
        let Some(precision) = self.world.space().map(|space| space.precision) else { return };
        for index in 0..self.world.entities.len() {
            let changed = fields(&self.world, &self.world.entities[index], Audience::AllClients, Which::Changed);
            let Entity { pose, shown, .. } = &mut self.world.entities[index];
            let pose = pose.quantized(precision);
            shown.movement.set(shown.pose, pose);
            (shown.pose, shown.changed_fields) = (pose, changed);
        }
    }

    fn compose_frames(&mut self) {
        // For each entity, the last viewer that was found to have it in view.
        let mut seen_by = vec![usize::MAX; self.world.entities.len()];
        for viewer in 0..self.world.entities.len() {
            let Some(mut link) = self.world.entities[viewer].link.take() else { continue };
            if link.is_congested() {
                link.in_sync = false;
            } else {
                let frame = Composer::new(&self.world, viewer, &mut link, &mut seen_by).compose();
                let has_news = frame.reset || frame.schema.is_some() || frame.updates.len() + frame.events.len() > 0;
                if has_news || self.world.space.is_some() || self.world.now >= link.framed_at + HEARTBEAT_PERIOD {
                    link.push_frame(Frame { tick: self.tick, ..frame }, self.world.now);
                }
            }
            self.world.entities[viewer].link = Some(link);
        }
        for entity in self.world.entities.values_mut() {
            entity.unsynced.fill(0);
            entity.shown.broadcasts.clear();
        }
    }
}

struct Composer<'a> {
    world: &'a World,
    viewer: usize,
    link: &'a mut Link,
    seen_by: &'a mut [usize],
    frame: Frame,
    /// No short id below this is free.
    first_free: usize,
}

impl<'a> Composer<'a> {
    fn new(world: &'a World, viewer: usize, link: &'a mut Link, seen_by: &'a mut [usize]) -> Self {
        let part = if world.space.is_some() { client::Part::Cell } else { client::Part::Base };
        let events = std::mem::take(&mut link.events);
        let frame = Frame { part: part.into(), last_call: link.last_call, events, ..Frame::default() };
        Self { world, viewer, link, seen_by, frame, first_free: 0 }
    }

    fn compose(mut self) -> Frame {
        let (world, blueprint) = (self.world, &self.world.blueprint);
        if self.link.schema_digest != blueprint.schema_digest {
            (self.link.schema_digest, self.link.in_sync) = (blueprint.schema_digest, false);
            self.frame.schema = Some(blueprint.schema.clone());
        }
        if self.link.in_sync {
            self.update_seen();
        } else {
            self.link.in_sync = true;
            self.link.seen.clear();
            (self.frame.reset, self.frame.space) = (true, world.space().map(describe));
            self.enter(self.viewer);
            world.entities.get_index_of(&world.own_id()).into_iter().for_each(|space| self.enter(space));
        }
        if let Some(space) = world.space() {
            for index in world.proximity.within(world.entities[self.viewer].pose.position, space.view_radius) {
                if self.seen_by[index] != self.viewer {
                    self.enter(index);
                }
            }
        }
        self.frame
    }

    fn update_seen(&mut self) {
        let world = self.world;
        let centre = world.entities[self.viewer].pose.position;
        let reach = world.space().map_or(0.0, |space| space.view_radius * HYSTERESIS);
        let mut moves = Packer::default();
        for (short_id, seen) in (0..).zip(&mut self.link.seen) {
            let Some(id) = *seen else { continue };
            let in_view = |(.., entity): &(usize, &Id, &Entity)| {
                entity.pose.position.ground_distance_squared(centre) <= reach * reach || id == world.own_id()
            };
            let Some((index, _, entity)) = world.entities.get_full(&id).filter(in_view) else {
                *seen = None;
                self.frame.leaves.push(short_id);
                continue;
            };
            self.seen_by[index] = self.viewer;
            moves.push(short_id, &entity.shown.movement);
            let changed = if index == self.viewer {
                fields(world, entity, Audience::Owner, Which::Changed)
            } else {
                entity.shown.changed_fields.clone()
            };
            self.frame.updates.extend(changed.map(|fields| Update { short_id, fields }));
            if index != self.viewer {
                self.frame.events.extend_from_slice(&entity.shown.broadcasts);
            }
        }
        self.frame.moves = moves.finish().into();
    }

    fn enter(&mut self, index: usize) {
        let Some((&id, entity)) = self.world.entities.get_index(index) else { return };
        let seen = &mut self.link.seen;
        let short_id = (self.first_free..seen.len()).find(|short_id| seen[*short_id].is_none()).unwrap_or_else(|| {
            seen.push(None);
            seen.len() - 1
        });
        (seen[short_id], self.first_free, self.seen_by[index]) = (Some(id), short_id + 1, self.viewer);
        let audience = if index == self.viewer { Audience::Owner } else { Audience::AllClients };
        self.frame.enters.push(Enter {
            short_id: short_id as u32,
            entity: Bytes::copy_from_slice(&id.to_bytes()),
            kind: entity.kind as u32,
            pose: self.world.space.map(|_| entity.shown.pose),
            fields: fields(self.world, entity, audience, Which::All).unwrap_or_default(),
        });
        if index != self.viewer {
            self.frame.events.extend_from_slice(&entity.shown.broadcasts);
        }
    }
}

fn fields(world: &World, entity: &Entity, audience: Audience, which: Which) -> Option<Bytes> {
    if which == Which::Changed && entity.unsynced.iter().all(|bits| *bits == 0) {
        return None;
    }
    // The schema lists a kind's base fields before its cell fields.
    let base = &world.blueprint.kinds[entity.kind].parts.base;
    let first_number = if world.space.is_some() { synced_fields(base).count() } else { 0 };
    entity.encode_synced(world.part(entity.kind), first_number, audience, which)
}

fn describe(space: &Space) -> client::Space {
    let Space { tick_hz, precision, view_radius, .. } = *space;
    client::Space { name: space.name.clone(), tick_hz, precision, view_radius }
}
