//! Composing each client's frame in a cell, within its budget.

use std::collections::BTreeMap;

use bytes::Bytes;
use cellmesh_proto::{
    Micros,
    client::{self, Enter, Frame, Update},
    movement::{Delta, Packer},
    shard::{Id, Lag},
};

use super::{
    Entity,
    link::{Link, Seen},
    view::Eyes,
    world::GHOST,
};
use crate::{Space, Vec3, component::Audience};

/// What an entity that enters a view is taken to cost, and one that has to catch up.
const ENTER_BYTES: usize = 64;
const CATCH_UP_BYTES: usize = 16;
/// What an update costs besides its edits.
const UPDATE_BYTES: usize = 6;
/// A client that has just changed cells goes on seeing, for so many ticks, an entity of which this cell has yet to hear.
const PATIENCE_TICKS: u32 = 10;
/// Every so many ticks, those that wait to enter a view go in the reverse order, so that none waits for ever.
const REVERSE_PERIOD: u64 = 4;

/// All that most viewers need of an entity, side by side with that of the others.
struct Glance<'a> {
    id: Id,
    entity: &'a Entity,
    index: usize,
    position: Vec3,
    movement: Delta,
    /// It is there, on no team, and has at most moved.
    is_plain: bool,
}

/// One tick's scene, and room to work in.
pub(super) struct Stage<'a> {
    eyes: &'a Eyes<'a>,
    gone: &'a BTreeMap<Id, Micros>,
    /// The entities, then the ghosts.
    glances: Vec<Glance<'a>>,
    /// For each of those, the last viewer that was found to have it in view.
    seen_by: Vec<usize>,
    /// Of the viewer in hand: the short ids that have only moved, with their places; those that have more news; the places that
    /// enter; and the movement that goes with that news.
    walkers: Vec<(u32, u32)>,
    due: Vec<u32>,
    newcomers: Vec<usize>,
    moves: Vec<(u32, Delta)>,
}

impl<'a> Stage<'a> {
    pub(super) fn new(eyes: &'a Eyes<'a>, gone: &'a BTreeMap<Id, Micros>) -> Self {
        const NOBODY: Id = Id { high: 0, low: 0 };
        let ghosts = eyes
            .world
            .ghosts
            .iter()
            .map(|(id, ghost)| (if ghost.has_come { &NOBODY } else { id }, &ghost.entity));
        let all = (0..).zip(&eyes.world.entities).chain((GHOST..).zip(ghosts));
        let glances = all.map(|(index, (&id, entity)): (usize, (&Id, &Entity))| {
            let is_quiet = entity.shown.revision == entity.shown.before.1
                && entity.shown.broadcasts.is_empty();
            let is_plain = is_quiet
                && entity.presence.team.is_none()
                && entity.is_present()
                && id != eyes.world.space_id();
            let (position, movement) = (entity.pose.position, entity.shown.movement);
            Glance {
                id,
                entity,
                index,
                position,
                movement,
                is_plain,
            }
        });
        let (glances, (walkers, due, newcomers, moves)) =
            (Vec::from_iter(glances), Default::default());
        Self {
            eyes,
            gone,
            seen_by: vec![usize::MAX; glances.len()],
            glances,
            walkers,
            due,
            newcomers,
            moves,
        }
    }

    pub(super) fn compose(&mut self, viewer: usize, link: &mut Link, tick: u64) {
        let Eyes { world, space, .. } = *self.eyes;
        let frame = link.begin_view(client::Part::Cell, &world.blueprint, || {
            world.blueprint.schema.clone()
        });
        link.tick = if frame.reset { tick } else { link.tick + 1 };
        let budget = (space.bytes_per_second / space.tick_hz) as usize;
        let mut composer = Composer {
            stage: self,
            viewer,
            frame: Frame {
                tick: link.tick,
                ..frame
            },
            link,
            first_free: 0,
        };
        composer.fill(budget);
        let Composer {
            mut frame, link, ..
        } = composer;
        frame.events.extend(link.take_events());
        link.push_frame(frame, world.now);
    }

    fn pack_moves(&mut self) -> Bytes {
        self.moves.sort_by_key(|(short_id, _)| *short_id);
        let mut packer = Packer::with_capacity(self.walkers.len() + self.moves.len());
        let mut walkers = self.walkers.drain(..).peekable();
        for (next, delta) in self.moves.drain(..).chain([(u32::MAX, Delta::default())]) {
            while let Some((short_id, place)) = walkers.next_if(|(short_id, _)| *short_id < next) {
                packer.push(short_id, &self.glances[place as usize].movement);
            }
            packer.push(next, &delta);
        }
        packer.finish().into()
    }

    fn place(&self, index: usize) -> usize {
        index
            .checked_sub(GHOST)
            .map_or(index, |place| self.eyes.world.entities.len() + place)
    }
}

struct Composer<'s, 'a> {
    stage: &'s mut Stage<'a>,
    viewer: usize,
    link: &'s mut Link,
    frame: Frame,
    /// No short id below this is free.
    first_free: usize,
}

impl<'a> Composer<'_, 'a> {
    fn fill(&mut self, budget: usize) {
        let (eyes, viewer) = (self.stage.eyes, self.viewer);
        if self.frame.reset {
            let (entity, view_radius) = (
                eyes.world.space_id().to_bytes().to_vec().into(),
                eyes.radius(viewer),
            );
            let Space {
                tick_hz, precision, ..
            } = *eyes.space;
            self.frame.space = Some(client::Space {
                name: eyes.space.name.clone(),
                tick_hz,
                precision,
                view_radius,
                entity,
            });
            self.link.seen.clear();
        }
        let mut cost = self.review();
        for place in [
            Some(viewer),
            eyes.world
                .find(eyes.world.space_id())
                .map(|it| self.stage.place(it)),
        ]
        .into_iter()
        .flatten()
        {
            (self.stage.seen_by[place] != viewer).then(|| self.enter(place));
        }
        let (mut due, mut newcomers) = (
            std::mem::take(&mut self.stage.due),
            std::mem::take(&mut self.stage.newcomers),
        );
        let (stage, here) = (&*self.stage, self.stage.glances[viewer].position);
        let is_new = |index: usize| stage.seen_by[stage.place(index)] != viewer;
        eyes.world
            .proximity
            .gather(here, eyes.radius(viewer), is_new, &mut newcomers);
        newcomers.retain(|index| eyes.allows(viewer, *index));
        newcomers
            .iter_mut()
            .for_each(|index| *index = stage.place(*index));
        cost += ENTER_BYTES * newcomers.len();

        let (is_short, mut spent) = (cost > budget, 0);
        if is_short {
            let has_moved = |(_, place): &(u32, u32)| {
                self.stage.glances[*place as usize].movement.packed_len() > 0
            };
            due.extend(
                self.stage
                    .walkers
                    .drain(..)
                    .filter(has_moved)
                    .map(|(short_id, _)| short_id),
            );
            due.sort_unstable();
            self.rank(&mut due, &mut newcomers);
        }
        // However small the budget is, the first of each goes.
        let share = budget
            .saturating_sub(cost - ENTER_BYTES * newcomers.len())
            .max(budget / 2);
        for place in newcomers.drain(..) {
            spent += self.enter(place);
            if spent >= share {
                break;
            }
        }
        let mut has_room = true;
        for short_id in due.drain(..) {
            if has_room {
                spent += self.update(short_id);
                has_room = !is_short || spent < budget;
            } else {
                self.put_off(short_id);
            }
        }
        (self.stage.due, self.stage.newcomers) = (due, newcomers);
        self.frame.moves = self.stage.pack_moves();
    }

    /// Lets go of what is out of view, passes on broadcasts, and lists who has news. Returns what those would cost.
    fn review(&mut self) -> usize {
        let (eyes, viewer, mut cost) = (self.stage.eyes, self.viewer, 0);
        let (is_in_reach, has_rule) = (eyes.reach(viewer), eyes.space.visibility.is_some());
        for short_id in 0..self.link.seen.len() {
            let Some(seen) = &mut self.link.seen[short_id] else {
                continue;
            };
            if self
                .stage
                .glances
                .get(seen.hint as usize)
                .is_none_or(|glance| glance.id != seen.id)
            {
                seen.hint = eyes
                    .world
                    .find(seen.id)
                    .map_or(u32::MAX, |index| self.stage.place(index) as u32);
            }
            let is_usual = seen.lag.is_none() && seen.audience == Audience::Other && !has_rule;
            match self.stage.glances.get(seen.hint as usize) {
                Some(glance) if is_usual && glance.is_plain && is_in_reach(glance.position) => {
                    self.stage.seen_by[seen.hint as usize] = viewer;
                    cost += glance.movement.packed_len();
                    self.stage.walkers.push((short_id as u32, seen.hint));
                }
                _ => cost += self.review_closely(short_id),
            }
        }
        cost
    }

    #[inline(never)]
    fn review_closely(&mut self, short_id: usize) -> usize {
        let (eyes, viewer, Link { seen, events, .. }) =
            (self.stage.eyes, self.viewer, &mut *self.link);
        let Some(Seen {
            id,
            hint,
            lag,
            audience,
        }) = &mut seen[short_id]
        else {
            return 0;
        };
        let is_always_seen = *hint as usize == viewer || *id == eyes.world.space_id();
        let Some(glance) = self.stage.glances.get(*hint as usize) else {
            let is_expected = lag
                .as_mut()
                .filter(|_| !self.stage.gone.contains_key(id))
                .is_some_and(|lag| {
                    let client::Pose { x, z, .. } = lag.pose.unwrap_or_default();
                    lag.ticks += 1;
                    is_always_seen
                        || lag.ticks <= PATIENCE_TICKS
                            && eyes.reach(viewer)(
                                Vec3::new(x as f32, 0.0, z as f32) * eyes.space.precision,
                            )
                });
            (!is_expected).then(|| self.leave(short_id));
            return 0;
        };
        let (entity, shown) = (glance.entity, &glance.entity.shown);
        let is_in_sight = is_always_seen
            || eyes.reach(viewer)(glance.position) && eyes.allows(viewer, glance.index);
        if is_in_sight && *hint as usize != viewer {
            match lag {
                Some(lag) if lag.heard != shown.before.1 => {
                    shown
                        .echoes_since(lag.heard)
                        .filter_map(|echo| echo.event.clone())
                        .for_each(|it| events.push(it));
                }
                _ => shown
                    .broadcasts
                    .iter()
                    .for_each(|event| events.push(event.clone())),
            }
        }
        if !is_in_sight || !entity.is_present() {
            self.leave(short_id);
            return 0;
        }
        self.stage.seen_by[*hint as usize] = viewer;
        lag.iter_mut()
            .for_each(|lag| lag.heard = lag.heard.max(shown.revision));
        let (is_behind, before, hint) = (lag.is_some(), *audience, *hint);
        let edits = shown.edits[before as usize].len();
        let cost = shown.movement.packed_len()
            + edits
            + edits.min(1) * UPDATE_BYTES
            + usize::from(is_behind) * CATCH_UP_BYTES;
        // What a client must not see any more cannot wait.
        if is_always_seen || self.audience(hint as usize) != before {
            self.update(short_id as u32);
            return 0;
        }
        self.stage.due.extend((cost > 0).then_some(short_id as u32));
        cost
    }

    /// The near and the important come first, and those that have waited.
    fn rank(&self, due: &mut [u32], newcomers: &mut [usize]) {
        let (here, unit) = (
            self.stage.glances[self.viewer].position,
            self.stage.eyes.radius(self.viewer) / 10.0,
        );
        let remoteness = |place: usize, ticks: u32| {
            let Glance {
                position, entity, ..
            } = self.stage.glances[place];
            ((unit + here.ground_distance_squared(position).sqrt())
                / (entity.importance() * (ticks + 1) as f32))
                .to_bits()
        };
        due.sort_by_cached_key(|short_id| {
            let seen = self.link.seen[*short_id as usize].as_ref();
            seen.map(|seen| {
                remoteness(
                    seen.hint as usize,
                    seen.lag.as_ref().map_or(0, |lag| lag.ticks),
                )
            })
        });
        newcomers.sort_by_cached_key(|place| remoteness(*place, 0));
        if self.link.tick.is_multiple_of(REVERSE_PERIOD) && !self.frame.reset {
            newcomers.reverse();
        }
    }

    fn audience(&self, place: usize) -> Audience {
        match place {
            _ if place == self.viewer => Audience::Owner,
            _ if self.stage.glances[self.viewer]
                .entity
                .is_teammate_of(self.stage.glances[place].entity) =>
            {
                Audience::Teammate
            }
            _ => Audience::Other,
        }
    }

    /// Returns the bytes that it takes.
    fn update(&mut self, short_id: u32) -> usize {
        let Some(seen) = &self.link.seen[short_id as usize] else {
            return 0;
        };
        let glance = &self.stage.glances[seen.hint as usize];
        if glance.is_plain && seen.lag.is_none() && seen.audience == Audience::Other {
            self.stage.moves.push((short_id, glance.movement));
            return glance.movement.packed_len();
        }
        let (entity, shown, audience) = (
            glance.entity,
            &glance.entity.shown,
            self.audience(seen.hint as usize),
        );
        let Some(seen) = &mut self.link.seen[short_id as usize] else {
            return 0;
        };
        let (before, lag) = (
            std::mem::replace(&mut seen.audience, audience),
            seen.lag.take(),
        );
        let movement = lag.as_ref().map_or(shown.movement, |lag| {
            Delta::between(lag.pose.unwrap_or_default(), shown.pose)
        });
        let edits = match lag.as_ref().map_or(shown.before.1, |lag| lag.revision) {
            since if since == shown.before.1 && audience == before => {
                shown.edits[audience as usize].clone()
            }
            since => entity.catch_up(
                self.stage.eyes.world.layout(entity.kind),
                Some((before, since)),
                audience,
            ),
        };
        // The client has been told more by another cell than this one knows yet.
        seen.lag = lag.filter(|lag| lag.heard > shown.revision).map(|lag| {
            Lag {
                pose: Some(shown.pose),
                ticks: 0,
                ..*lag
            }
            .into()
        });
        let cost = movement.packed_len() + edits.len() + edits.len().min(1) * UPDATE_BYTES;
        self.stage.moves.push((short_id, movement));
        self.frame
            .updates
            .extend((!edits.is_empty()).then_some(Update { short_id, edits }));
        cost
    }

    fn put_off(&mut self, short_id: u32) {
        let Some(Seen { hint, lag, .. }) = &mut self.link.seen[short_id as usize] else {
            return;
        };
        let shown = &self.stage.glances[*hint as usize].entity.shown;
        let (pose, revision) = (Some(shown.before.0), shown.before.1);
        lag.get_or_insert_with(|| {
            Lag {
                short_id,
                pose,
                revision,
                heard: shown.revision,
                ticks: 0,
            }
            .into()
        })
        .ticks += 1;
    }

    fn leave(&mut self, short_id: usize) {
        self.link.seen[short_id] = None;
        self.frame.leaves.push(short_id as u32);
    }

    /// Returns the bytes that it takes.
    fn enter(&mut self, place: usize) -> usize {
        let (audience, seen) = (self.audience(place), &mut self.link.seen);
        let Glance { id, entity, .. } = self.stage.glances[place];
        let short_id = (self.first_free..seen.len())
            .find(|short_id| seen[*short_id].is_none())
            .unwrap_or_else(|| {
                seen.push(None);
                seen.len() - 1
            });
        (self.first_free, self.stage.seen_by[place]) = (short_id + 1, self.viewer);
        seen[short_id] = Some(Seen {
            id,
            audience,
            hint: place as u32,
            lag: None,
        });
        if place != self.viewer {
            entity
                .shown
                .broadcasts
                .iter()
                .for_each(|event| self.link.events.push(event.clone()));
        }
        let enter = Enter {
            short_id: short_id as u32,
            entity: Bytes::copy_from_slice(&id.to_bytes()),
            kind: entity.kind as u32,
            pose: Some(entity.shown.pose),
            edits: entity.catch_up(self.stage.eyes.world.layout(entity.kind), None, audience),
        };
        prost::Message::encoded_len(&*self.frame.enters.push_mut(enter)) + 2
    }
}
