//! Composing each client's frame in a cell, within its budget of bytes.
//!
//! For each viewer:
//!
//! 1. Review the entities in view: drop those that have left, and list those with news.
//! 2. Gather the newcomers. Both steps leave out most buildings, unless a [survey](super::survey) is due.
//! 3. If all that is over the budget, rank both lists, and put off what does not fit. An entity that
//!    is put off gets a [`Lag`], from which a later frame catches up.
//!
//! In a tick that the client's [pace](super::pace) skips, all in view are put off. There is a frame
//! then only for events, or to say that an entity has gone.

use std::collections::BTreeMap;

use bytes::{Bytes, BytesMut};
use cellmesh_proto::{
    Micros,
    client::{self, Enter, Frame, Update},
    movement::{Delta, Packer},
    shard::Id,
};
use prost::Message;

use super::{
    hot_rows::{HotRow, HotRows},
    interest::{self, Interest},
    link::{Lag, Link, Seen},
    rewind,
    scope::Audience,
    survey::Covered,
};
use crate::{
    Vec3,
    shard::{
        Shard,
        entities::{Entities, EntityRef, Key},
    },
};

/// What an entity that enters a view is taken to cost, and one that has to catch up.
const ENTER_BYTES: usize = 64;
const CATCH_UP_BYTES: usize = 16;
/// The same for one that has only moved meanwhile.
const CATCH_UP_MOVE_BYTES: usize = 5;
/// What an update costs besides its edits.
const UPDATE_BYTES: usize = 6;
/// A client that has just changed cells goes on seeing, for this many ticks, an entity of which
/// this cell has yet to hear.
const PATIENCE_TICKS: u32 = 10;
/// Every so many ticks the newcomers go in the reverse order, so that none waits for ever.
/// Buildings do not keep coming, and so stay nearest first.
const REVERSE_PERIOD: u64 = 4;
/// Frames are cut from buffers of this size. A frame that waits for its receipt keeps one alive.
const BUFFER_BYTES: usize = 32 << 10;
/// A new buffer is begun when the last has less room than this.
const BUFFER_ROOM_MIN: usize = 1 << 10;

pub(super) fn compose_views(shard: &mut Shard, viewers: &[Key]) {
    if viewers.is_empty() {
        return;
    }
    shard.world.entities.index_positions();
    interest::pass_on_broadcasts(shard, |world, viewer, speaker| {
        // A frame carries the broadcasts of those in its view. A stalled link gets no frame, and a
        // skipped tick lets no newcomer into the view, so those broadcasts would be lost.
        let link = viewer.runtime.links.own.as_deref();
        link.is_some_and(|link| {
            link.is_stalled() || link.skips_tick(world) && !link.sees(speaker.id())
        })
    });

    let take_link = |key: &Key| {
        Some((
            *key,
            shard.world.entities.visit_at(*key).1.links.own.take()?,
        ))
    };
    let mut links = Vec::from_iter(viewers.iter().filter_map(take_link));
    let interest = Interest::new(&shard.world, shard.execution.visibility_probe());
    if let (Some(interest), Some(cell)) = (interest, shard.role.as_cell()) {
        shard.replication.hot_rows.begin_tick(&shard.world.entities);
        let mut scene = Scene {
            interest: &interest,
            entities: &shard.world.entities,
            is_split: cell.is_split(),
            recently_gone: cell.recently_gone(),
            hot_rows: &mut shard.replication.hot_rows,
            buffer: &mut shard.replication.frame_buffer,
            lists: Lists::default(),
        };
        for (viewer, link) in &mut links {
            if link.is_stalled() {
                link.in_sync = false;
            } else {
                scene.compose(*viewer, link, shard.schedule.tick());
            }
        }
        interest.report_panic(&mut shard.out);
    }

    for (viewer, link) in links {
        shard.world.entities.visit_at(viewer).1.links.own = Some(link);
    }
}

/// What all of one tick's frames are made from.
struct Scene<'a> {
    interest: &'a Interest<'a>,
    entities: &'a Entities,
    is_split: bool,
    recently_gone: &'a BTreeMap<Id, Micros>,
    hot_rows: &'a mut HotRows,
    buffer: &'a mut BytesMut,
    lists: Lists,
}

/// The work for one frame. Each list is empty again when the frame is made.
#[derive(Default)]
struct Lists {
    /// The short ids that have at most moved, in order, each with the index of its hot row.
    walkers: Vec<(u32, u32)>,
    /// The short ids that have more news.
    due: Vec<u32>,
    newcomers: Vec<Key>,
    /// The movement that goes with that news.
    moves: Vec<(u32, Delta)>,
    packer: Packer,
    /// Its memory is used again once the frame has been encoded.
    packed: BytesMut,
}

impl Scene<'_> {
    fn compose(&mut self, viewer: Key, link: &mut Link, tick: u64) {
        let Interest { world, space, .. } = *self.interest;
        let viewer = self.entities.at(viewer);
        self.hot_rows.begin_frame();

        let reach = self.interest.radius(viewer) * (1.0 + space.hysteresis);
        let changes = self.entities.building_changes();
        link.survey.notice(changes, reach);

        let is_skipped = link.skips_tick(world);
        let mut leaves = Vec::new();
        if is_skipped {
            let mut composer = Composer::new(self, viewer, link, Frame::default());
            composer.put_off_all();
            leaves = composer.frame.leaves;
            if leaves.is_empty() && !link.events.has_news() {
                link.pace.skipped_ticks += 1;
                return;
            }
        }

        link.pass_skipped_ticks(world.now);
        let framed_at = link.framed_at;
        let mut frame = link.begin_view(client::Part::Cell, &world.blueprint, || {
            world.blueprint.schema.clone()
        });
        // Calls that are on their way claim ticks of the history, so those go on through a reset.
        let may_renumber = frame.reset && link.history.is_empty();
        link.tick = if may_renumber { tick } else { link.tick + 1 };
        frame.tick = link.tick;
        frame.leaves = leaves;

        let mut composer = Composer::new(self, viewer, link, frame);
        if is_skipped {
            composer.update_always_seen();
        } else {
            composer.fill((space.bytes_per_second / space.tick_hz) as usize);
        }
        let mut frame = composer.frame;
        frame.moves = self.pack_moves();
        frame.events.extend(link.take_events());
        if world.blueprint.has_inputs && viewer.layout().input.is_some() {
            frame.input_ack = Some(link.input_ack(viewer.pose().position, space.period()));
        }
        if world.blueprint.rewinds_in(space) {
            rewind::record_frame(link, world, space);
        }

        if self.buffer.capacity() < BUFFER_ROOM_MIN {
            *self.buffer = BytesMut::with_capacity(BUFFER_BYTES);
        }
        link.push_frame_in(frame, self.buffer, world.now);
        if is_skipped {
            // Frames that have only events must not keep a whole one from coming.
            link.framed_at = framed_at;
        }
    }

    fn hot_row(&mut self, key: Key) -> &mut HotRow {
        self.hot_rows
            .get(key, self.interest)
            .expect("the key is of this tick")
    }

    fn mark_seen(&mut self, key: Key) {
        self.hot_row(key).seen_in_frame = self.hot_rows.frame();
    }

    /// Merges the two lists of movement, since short ids must rise.
    fn pack_moves(&mut self) -> Bytes {
        let Lists {
            walkers,
            moves,
            packer,
            packed,
            ..
        } = &mut self.lists;
        moves.sort_by_key(|(short_id, _)| *short_id);
        let mut others = moves.drain(..).peekable();
        for (short_id, index) in walkers.drain(..) {
            while let Some((earlier, delta)) = others.next_if(|(other, _)| *other < short_id) {
                packer.push(earlier, &delta);
            }
            packer.push(short_id, self.hot_rows.movement(index));
        }
        for (short_id, delta) in others {
            packer.push(short_id, &delta);
        }
        packer.drain_into(packed);
        packed.split().freeze()
    }
}

/// One viewer's frame.
struct Composer<'s, 'a> {
    scene: &'s mut Scene<'a>,
    viewer: EntityRef<'a>,
    link: &'s mut Link,
    frame: Frame,
    /// No short id below this is free.
    first_free: usize,
}

impl<'s, 'a> Composer<'s, 'a> {
    fn new(
        scene: &'s mut Scene<'a>,
        viewer: EntityRef<'a>,
        link: &'s mut Link,
        frame: Frame,
    ) -> Self {
        Self {
            scene,
            viewer,
            link,
            frame,
            first_free: 0,
        }
    }

    /// Notes what the client has of each entity in view, and passes on their broadcasts.
    fn put_off_all(&mut self) {
        let interest = self.scene.interest;
        for short_id in 0..self.link.seen.len() {
            if self.link.survey.is_resting(short_id) {
                continue;
            }
            let Some(seen) = &self.link.seen[short_id] else {
                continue;
            };
            let is_plain = self
                .scene
                .hot_rows
                .get(seen.hint, interest)
                .is_some_and(|row| row.id == seen.id && row.is_plain);
            if !is_plain {
                let Some((entity, _)) = self.listen_to(short_id) else {
                    continue;
                };
                if !entity.is_present() {
                    self.leave(short_id);
                    continue;
                }
            }
            self.put_off(short_id as u32);
        }
    }

    /// A reply must not come before what its call has done to the caller.
    fn update_always_seen(&mut self) {
        let always_seen = [self.viewer.id(), self.scene.interest.world.space_id()];
        for short_id in 0..self.link.seen.len() {
            if let Some(seen) = &self.link.seen[short_id]
                && always_seen.contains(&seen.id)
                && self.scene.entities.find(seen.id).is_some()
            {
                self.update(short_id as u32);
            }
        }
    }

    fn fill(&mut self, budget: usize) {
        if self.frame.reset {
            self.describe_space();
            self.link.seen.clear();
            self.link.survey.forget();
        }
        let position = self.viewer.pose().position;
        let radius = self.scene.interest.radius(self.viewer);
        let survey = self.link.survey.begin_if_due(position, radius);
        let news_bytes = self.review();

        let space_entity = self
            .scene
            .entities
            .find(self.scene.interest.world.space_id());
        for always_seen in [Some(self.viewer), space_entity].into_iter().flatten() {
            if !self.scene.hot_rows.is_seen(always_seen.key()) {
                self.enter(always_seen.key());
            }
        }

        let mut newcomers = self.gather_newcomers(survey.as_ref());
        let mut due = std::mem::take(&mut self.scene.lists.due);
        let is_short = news_bytes + ENTER_BYTES * newcomers.len() > budget;
        if is_short {
            for (short_id, index) in self.scene.lists.walkers.drain(..) {
                if self.scene.hot_rows.movement(index).packed_len() > 0 {
                    due.push(short_id);
                }
            }
            due.sort_unstable();
            self.rank(&mut due, &mut newcomers);
        }

        // However small the budget is, the first of each list goes.
        let newcomers_share = budget.saturating_sub(news_bytes).max(budget / 2);
        let mut spent = 0;
        let mut waiting = newcomers.drain(..);
        for key in waiting.by_ref() {
            spent += self.enter(key);
            if spent >= newcomers_share {
                break;
            }
        }
        // A visibility rule can change its mind at any time.
        if survey.is_some() && waiting.len() == 0 && self.scene.interest.space.visibility.is_none()
        {
            self.link.survey.complete(position, radius);
        }
        drop(waiting);
        let mut has_room = true;
        for short_id in due.drain(..) {
            if has_room {
                spent += self.update(short_id);
                has_room = !is_short || spent < budget;
            } else {
                self.put_off(short_id);
            }
        }

        self.scene.lists.due = due;
        self.scene.lists.newcomers = newcomers;
    }

    fn describe_space(&mut self) {
        let interest = self.scene.interest;
        self.frame.space = Some(client::Space {
            name: interest.space.name.clone(),
            tick_hz: interest.space.tick_hz,
            precision: interest.space.precision,
            view_radius: interest.radius(self.viewer),
            entity: Bytes::copy_from_slice(&interest.world.space_id().to_bytes()),
            rewinds: interest.world.blueprint.rewinds_in(interest.space),
        });
    }

    /// Goes through the entities in view, and returns the bytes that their news would take.
    fn review(&mut self) -> usize {
        let interest = self.scene.interest;
        let is_in_reach = interest.reach(self.viewer);
        let has_rule = interest.space.visibility.is_some();
        let frame = self.scene.hot_rows.frame();
        let mut bytes = 0;

        for short_id in 0..self.link.seen.len() {
            if self.link.survey.is_resting(short_id) {
                continue;
            }
            let Some(seen) = &self.link.seen[short_id] else {
                continue;
            };
            let is_usual = seen.audience == Audience::Other && !has_rule;
            let row = match self.scene.hot_rows.get(seen.hint, interest) {
                Some(row)
                    if is_usual
                        && row.id == seen.id
                        && row.is_plain
                        && is_in_reach(row.position) =>
                {
                    row
                }
                _ => {
                    bytes += self.review_closely(short_id);
                    continue;
                }
            };

            row.seen_in_frame = frame;
            match &seen.lag {
                None if row.may_rest => self.link.survey.rest(short_id, row.position),
                None => {
                    bytes += row.movement.packed_len();
                    let index = self.scene.hot_rows.index(seen.hint);
                    self.scene
                        .lists
                        .walkers
                        .push((short_id as u32, index as u32));
                }
                Some(lag) if lag.has_all_up_to(row.revision) => {
                    bytes += CATCH_UP_MOVE_BYTES;
                    self.scene.lists.due.push(short_id as u32);
                }
                Some(_) => bytes += self.review_closely(short_id),
            }
        }
        bytes
    }

    /// Finds an entity of the view, and passes on its broadcasts if it is in sight, which the second
    /// value says. `None` if this cell does not have it.
    fn listen_to(&mut self, short_id: usize) -> Option<(EntityRef<'a>, bool)> {
        let interest = self.scene.interest;
        let viewer = self.viewer;
        let Link { seen, events, .. } = &mut *self.link;
        let seen = seen[short_id].as_mut()?;
        let Some(entity) = self.scene.entities.find(seen.id) else {
            self.wait_for_unknown(short_id);
            return None;
        };
        seen.hint = entity.key();

        let replicated = &entity.state().runtime.replicated;
        let is_own = entity.key() == viewer.key();
        let is_in_sight = is_own
            || seen.id == interest.world.space_id()
            || interest.reach(viewer)(entity.pose().position) && interest.allows(viewer, entity);
        if is_in_sight && !is_own {
            let heard = seen.lag.as_ref().map(|lag| lag.broadcast_revision);
            if let Some(heard) = heard.filter(|heard| *heard != replicated.previous_revision()) {
                events.extend(replicated.events_since(heard, interest.world.now));
            } else {
                events.extend(replicated.broadcasts());
            }
        }
        if let Some(lag) = &mut seen.lag {
            lag.broadcast_revision = lag.broadcast_revision.max(replicated.revision());
        }
        Some((entity, is_in_sight))
    }

    /// Kept out of line, so that the usual case stays a tight loop.
    #[inline(never)]
    fn review_closely(&mut self, short_id: usize) -> usize {
        let Some((entity, is_in_sight)) = self.listen_to(short_id) else {
            return 0;
        };
        if !is_in_sight || !entity.is_present() {
            self.leave(short_id);
            return 0;
        }
        let Some(seen) = &self.link.seen[short_id] else {
            return 0;
        };

        self.scene.mark_seen(entity.key());
        let mut bytes = self.scene.hot_row(entity.key()).movement.packed_len()
            + update_bytes(entity.runtime.replicated.edits(seen.audience));
        if seen.lag.is_some() {
            bytes += CATCH_UP_BYTES;
        }

        // What a client must not see any more cannot wait.
        let is_always_seen =
            entity.key() == self.viewer.key() || seen.id == self.scene.interest.world.space_id();
        if is_always_seen || Audience::of(self.viewer, entity) != seen.audience {
            self.update(short_id as u32);
            return 0;
        }
        if bytes > 0 {
            self.scene.lists.due.push(short_id as u32);
        }
        bytes
    }

    /// Keeps an entity that this cell does not have in view for a moment, if the client has it from
    /// another cell and its ghost may yet come.
    fn wait_for_unknown(&mut self, short_id: usize) {
        let interest = self.scene.interest;
        let mut is_expected = false;
        if let Some(Seen {
            id, lag: Some(lag), ..
        }) = &mut self.link.seen[short_id]
            && self.scene.is_split
            && !self.scene.recently_gone.contains_key(id)
        {
            lag.ticks += 1;
            let position =
                Vec3::new(lag.pose.x as f32, 0.0, lag.pose.z as f32) * interest.space.precision;
            is_expected = *id == interest.world.space_id()
                || lag.ticks <= PATIENCE_TICKS && interest.reach(self.viewer)(position);
        }
        if !is_expected {
            self.leave(short_id);
        }
    }

    /// Only a survey gathers buildings, and only beyond the ground that is `covered`.
    fn gather_newcomers(&mut self, covered: Option<&Covered>) -> Vec<Key> {
        let Scene {
            interest, entities, ..
        } = *self.scene;
        let centre = self.viewer.pose().position;
        let radius = interest.radius(self.viewer);
        let mut newcomers = std::mem::take(&mut self.scene.lists.newcomers);
        for bucket in entities.near(centre, radius, false) {
            for &key in bucket {
                // One test that seldom passes is quicker than two that each pass half the time.
                if entities.is_within(key, centre, radius) & !self.scene.hot_rows.is_seen(key) {
                    newcomers.push(key);
                }
            }
        }
        if let Some(covered) = covered {
            for (key, position) in entities.buildings_within(centre, radius) {
                if !covered.contains(position) && !self.scene.hot_rows.is_seen(key) {
                    newcomers.push(key);
                }
            }
        }
        newcomers.retain(|key| {
            entities.at(*key).is_present() && interest.allows(self.viewer, entities.at(*key))
        });
        newcomers
    }

    /// The near and the important come first, and those that have waited.
    fn rank(&self, due: &mut [u32], newcomers: &mut [Key]) {
        let centre = self.viewer.pose().position;
        let least_distance = self.scene.interest.radius(self.viewer) / 10.0;
        let remoteness = |key: Key, ticks: u32| {
            let entity = self.scene.entities.at(key);
            let distance = least_distance
                + centre
                    .ground_distance_squared(entity.pose().position)
                    .sqrt();
            // The bits of positive floats are in the floats' order.
            (distance / (entity.presence.importance() * (ticks + 1) as f32)).to_bits()
        };

        due.sort_by_cached_key(|short_id| {
            let seen = self.link.seen[*short_id as usize].as_ref()?;
            Some(remoteness(
                seen.hint,
                seen.lag.as_ref().map_or(0, |lag| lag.ticks),
            ))
        });
        newcomers.sort_by_cached_key(|key| remoteness(*key, 0));
        if self.link.tick.is_multiple_of(REVERSE_PERIOD) && !self.frame.reset {
            let is_building = |key: &Key| self.scene.entities.at(*key).layout().is_building;
            newcomers.sort_by_key(is_building);
            let others = newcomers.partition_point(|key| !is_building(key));
            newcomers[..others].reverse();
        }
    }

    /// Sends an entity's news, and returns the bytes that it takes.
    fn update(&mut self, short_id: u32) -> usize {
        let Some(seen) = &mut self.link.seen[short_id as usize] else {
            return 0;
        };
        let HotRow {
            mut movement,
            is_plain,
            pose,
            revision,
            ..
        } = *self.scene.hot_row(seen.hint);
        let has_only_moved = is_plain
            && seen
                .lag
                .as_ref()
                .is_none_or(|lag| lag.has_all_up_to(revision));
        if has_only_moved && seen.audience == Audience::Other {
            if let Some(lag) = seen.lag.take() {
                movement = Delta::between(lag.pose, pose);
            }
            self.scene.lists.moves.push((short_id, movement));
            return movement.packed_len();
        }

        let entity = self.scene.entities.at(seen.hint);
        let replicated = &entity.runtime.replicated;
        let audience = Audience::of(self.viewer, entity);
        let old_audience = std::mem::replace(&mut seen.audience, audience);
        let mut since = replicated.previous_revision();
        if let Some(lag) = seen.lag.take() {
            movement = Delta::between(lag.pose, pose);
            since = lag.revision;
            // Another cell has told the client more than this one knows yet.
            if lag.broadcast_revision > replicated.revision() {
                seen.lag = Some(Box::new(Lag {
                    pose,
                    ticks: 0,
                    ..*lag
                }));
            }
        }

        let edits = if since == replicated.previous_revision() && audience == old_audience {
            replicated.edits(audience).clone()
        } else {
            replicated.catch_up(entity.components(), Some((old_audience, since)), audience)
        };
        let bytes = movement.packed_len() + update_bytes(&edits);
        self.scene.lists.moves.push((short_id, movement));
        if !edits.is_empty() {
            self.frame.updates.push(Update { short_id, edits });
        }
        bytes
    }

    fn put_off(&mut self, short_id: u32) {
        let Some(seen) = &mut self.link.seen[short_id as usize] else {
            return;
        };
        let entity = self.scene.entities.at(seen.hint);
        let lag = seen.lag.get_or_insert_with(|| {
            Box::new(Lag {
                pose: entity
                    .shown_pose()
                    .quantized(self.scene.interest.space.precision),
                revision: entity.runtime.replicated.previous_revision(),
                broadcast_revision: entity.runtime.replicated.revision(),
                ticks: 0,
            })
        });
        lag.ticks += 1;
    }

    fn leave(&mut self, short_id: usize) {
        self.link.seen[short_id] = None;
        self.frame.leaves.push(short_id as u32);
    }

    /// Adds an entity to the view under the lowest free short id, and returns the bytes that it takes.
    fn enter(&mut self, key: Key) -> usize {
        const FIELD_HEADER_BYTES: usize = 2;

        let entity = self.scene.entities.at(key);
        let replicated = &entity.runtime.replicated;
        let audience = Audience::of(self.viewer, entity);
        let view = &mut self.link.seen;
        let short_id = (self.first_free..view.len())
            .find(|short_id| view[*short_id].is_none())
            .unwrap_or(view.len());
        if short_id == view.len() {
            view.push(None);
        }
        view[short_id] = Some(Seen {
            id: entity.id(),
            audience,
            hint: key,
            lag: None,
        });
        self.first_free = short_id + 1;
        self.scene.mark_seen(key);
        if key != self.viewer.key() {
            self.link.events.extend(replicated.broadcasts());
        }

        let enter = Enter {
            short_id: short_id as u32,
            entity: Bytes::copy_from_slice(&entity.id().to_bytes()),
            kind: entity.kind() as u32,
            pose: Some(entity.pose().quantized(self.scene.interest.space.precision)),
            edits: replicated.catch_up(entity.components(), None, audience),
        };
        let bytes = enter.encoded_len() + FIELD_HEADER_BYTES;
        self.frame.enters.push(enter);
        bytes
    }
}

fn update_bytes(edits: &Bytes) -> usize {
    if edits.is_empty() {
        0
    } else {
        edits.len() + UPDATE_BYTES
    }
}
