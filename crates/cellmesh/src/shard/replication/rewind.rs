//! What a client has lately been shown, so that a query can see the world as the client drew it.
//!
//! The history belongs to the client's link, and not to the entities or to the cell. It therefore
//! has just what this client was sent: a ghost that was a tick behind, a move that its budget put
//! off, a tick that it skipped. And it goes along with the link in a move or a crossing.
//!
//! With each call, a client says which tick it has drawn. That tick holds while the call's
//! handler runs, or for an input, while the systems of its tick do.
//!
//! Invariant: the frames' ticks rise, and each frame's poses are sorted by id.

use std::{
    collections::VecDeque,
    f32::consts::{PI, TAU},
};

use bytes::{Buf, BufMut};
use cellmesh_proto::{
    Micros,
    client::{self, TickFraction},
    shard::{self as wire, Id},
};

use super::link::Link;
use crate::{
    Pose, Space,
    shard::{entities::EntityRef, world::World},
};

const SAVED_POSE_BYTES: usize = 32;

#[derive(Default)]
pub(crate) struct History {
    frames: VecDeque<ShownFrame>,
    /// In ticks.
    drawn_tick: Option<f64>,
}

struct ShownFrame {
    tick: u64,
    made_at: Micros,
    poses: Vec<(Id, client::Pose)>,
}

impl ShownFrame {
    fn pose_of(&self, id: Id) -> Option<client::Pose> {
        let index = self.poses.binary_search_by_key(&id, |(id, _)| *id).ok()?;
        Some(self.poses[index].1)
    }
}

impl History {
    /// `drawn_tick` is as in [`client::Call`].
    pub(crate) fn set_drawn_tick(&mut self, drawn_tick: u64) {
        let steps_per_tick = f64::from(TickFraction::Steps as i32);
        self.drawn_tick = (drawn_tick > 0).then_some(drawn_tick as f64 / steps_per_tick);
    }

    pub(crate) fn clear_drawn_tick(&mut self) {
        self.drawn_tick = None;
    }

    pub(super) fn is_empty(&self) -> bool {
        self.frames.is_empty()
    }

    pub(super) fn save(&self) -> Vec<wire::ShownFrame> {
        let mut saved = Vec::new();
        for frame in &self.frames {
            let mut poses = Vec::with_capacity(frame.poses.len() * SAVED_POSE_BYTES);
            for (id, pose) in &frame.poses {
                poses.put_slice(&id.to_bytes());
                poses.put_i32(pose.x);
                poses.put_i32(pose.y);
                poses.put_i32(pose.z);
                poses.put_u32(pose.facing);
            }
            saved.push(wire::ShownFrame {
                tick: frame.tick,
                made_at: frame.made_at,
                poses: poses.into(),
            });
        }
        saved
    }

    pub(super) fn restore(saved: &[wire::ShownFrame]) -> Self {
        let read_pose = |bytes: &[u8; SAVED_POSE_BYTES]| {
            let mut bytes = &bytes[..];
            let id = Id::from_bytes(bytes.get_u128().to_be_bytes());
            let pose = client::Pose {
                x: bytes.get_i32(),
                y: bytes.get_i32(),
                z: bytes.get_i32(),
                facing: bytes.get_u32(),
            };
            (id, pose)
        };
        let frames = saved.iter().map(|frame| ShownFrame {
            tick: frame.tick,
            made_at: frame.made_at,
            poses: frame.poses.as_chunks().0.iter().map(read_pose).collect(),
        });
        Self {
            frames: frames.collect(),
            drawn_tick: None,
        }
    }
}

/// Notes the poses that a client has once it has taken the link's newest frame.
pub(super) fn record_frame(link: &mut Link, world: &World, space: &Space) {
    let frames = &mut link.history.frames;
    let is_too_old = |frame: &mut ShownFrame| frame.made_at + space.rewind_max < world.now;
    let mut poses = Vec::new();
    while let Some(old) = frames.pop_front_if(is_too_old) {
        poses = old.poses;
    }

    poses.clear();
    // The first in view is the client's own entity, which no query of its own finds.
    for seen in link.seen.iter().skip(1).flatten() {
        let entity = world.entities.find(seen.id);
        if entity.is_some_and(|entity| !entity.layout().rewinds) {
            continue;
        }
        let pose = match &seen.lag {
            Some(lag) => Some(lag.pose),
            None => entity.map(|entity| entity.pose().quantized(space.precision)),
        };
        poses.extend(pose.map(|pose| (seen.id, pose)));
    }
    poses.sort_unstable_by_key(|(id, _)| *id);

    frames.push_back(ShownFrame {
        tick: link.tick,
        made_at: world.now,
        poses,
    });
}

/// The moment that a client has drawn, between two of its frames.
#[derive(Clone, Copy)]
pub(crate) struct DrawnView<'w> {
    before: &'w ShownFrame,
    after: &'w ShownFrame,
    /// How far the moment is from `before` to `after`, from 0 to 1.
    share: f32,
    precision: f32,
}

impl<'w> DrawnView<'w> {
    /// What the client of an entity says it has drawn. A tick that is too old, or ahead of the newest
    /// frame, gets the nearest frame that it may have.
    pub(crate) fn of(entity: EntityRef<'w>, world: &World) -> Option<Self> {
        let space = world.space()?;
        let History { frames, drawn_tick } = &entity.state().runtime.links.own.as_ref()?.history;
        let tick = (*drawn_tick)?;

        let oldest = frames.partition_point(|frame| frame.made_at + space.rewind_max < world.now);
        let next = frames.partition_point(|frame| frame.tick as f64 <= tick);
        let before = frames.get(next.saturating_sub(1).max(oldest))?;
        let after = frames.get(next.max(oldest)).unwrap_or(before);
        let share = match after.tick - before.tick {
            0 => 0.0,
            ticks => (tick - before.tick as f64) / ticks as f64,
        };
        Some(Self {
            before,
            after,
            share: share as f32,
            precision: space.precision,
        })
    }

    /// The entities that the client has drawn, of the kinds that rewind.
    pub(crate) fn ids(self) -> impl Iterator<Item = Id> {
        let ids_of = |frame: &'w ShownFrame| frame.poses.iter().map(|(id, _)| *id);
        let about_to_leave =
            ids_of(self.before).filter(move |id| self.after.pose_of(*id).is_none());
        ids_of(self.after).chain(about_to_leave)
    }

    pub(crate) fn pose_of(self, id: Id) -> Option<Pose> {
        let before = self.before.pose_of(id);
        let after = self.after.pose_of(id);
        let from = Pose::dequantized(before.or(after)?, self.precision);
        let to = Pose::dequantized(after.or(before)?, self.precision);

        let shortest_turn = (to.facing - from.facing + PI).rem_euclid(TAU) - PI;
        Some(Pose {
            position: from.position + (to.position - from.position) * self.share,
            facing: from.facing + shortest_turn * self.share,
        })
    }
}
