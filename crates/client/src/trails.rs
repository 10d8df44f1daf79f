//! Where to draw entities between two frames.

use std::{
    collections::{HashMap, VecDeque},
    f32::consts::{PI, TAU},
    time::Instant,
};

use crate::{EntityId, Event, Part, Replica};

/// Playback trails the newest frame by this much, so that a frame that is a tick late goes unseen.
const DELAY_TICKS: f64 = 2.0;
const SMOOTHING: f64 = 0.1;
/// A frame this far off its expected time is a stall or a rollback, which smoothing would take too
/// long to follow.
const RESYNC_SECONDS: f64 = 0.5;
const TICKS_KEPT: usize = 32;

/// Where an entity stands and which way it faces.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Pose {
    /// x, y and z, in metres.
    pub position: [f32; 3],
    /// In radians: 0 faces +z, and a quarter turn faces +x.
    pub facing: f32,
}

/// The poses in the last few ticks of the player's space. A [`Client`](crate::Client) keeps one.
#[derive(Debug, Default)]
pub(crate) struct Trails {
    /// When the first frame since the last reset came.
    began: Option<Instant>,
    tick_seconds: f64,
    /// When the newest frame should have arrived, in seconds after `began`, with jitter smoothed
    /// out.
    newest_at: f64,
    /// How many ticks behind the newest frame playback last was.
    behind: Option<f64>,
    /// Newest first.
    ticks: VecDeque<HashMap<EntityId, Pose>>,
}

impl Trails {
    /// Records the poses if `events` end with a cell frame. A reset or a handover clears the
    /// history.
    pub(crate) fn observe(&mut self, events: &[Event], replica: &Replica, now: Instant) {
        if events
            .iter()
            .any(|event| matches!(event, Event::Reset(Part::Cell) | Event::Control(_)))
        {
            *self = Self::default();
        }
        let Some(tick_hz) = replica
            .tick_hz()
            .filter(|_| events.last() == Some(&Event::Frame(Part::Cell)))
        else {
            return;
        };

        self.tick_seconds = 1.0 / f64::from(tick_hz.max(1));
        let expected = if self.began.is_some() {
            self.newest_at + self.tick_seconds
        } else {
            0.0
        };
        let lateness = now
            .duration_since(*self.began.get_or_insert(now))
            .as_secs_f64()
            - expected;
        self.newest_at = expected
            + if lateness.abs() > RESYNC_SECONDS {
                lateness
            } else {
                lateness * SMOOTHING
            };

        self.behind = self.behind.map(|behind| behind + 1.0);
        self.ticks.truncate(TICKS_KEPT - 1);
        let poses = replica.entities().map(|entity| {
            (
                entity.id(),
                Pose {
                    position: entity.position(),
                    facing: entity.facing(),
                },
            )
        });
        self.ticks.push_front(poses.collect());
    }

    /// An entity's pose, interpolated two ticks behind the server. Playback waits for a late frame
    /// rather than extrapolate, and never runs backwards.
    pub(crate) fn pose_at(&mut self, entity: EntityId, now: Instant) -> Option<Pose> {
        let since_newest = now.duration_since(self.began?).as_secs_f64() - self.newest_at;
        let due = DELAY_TICKS - since_newest / self.tick_seconds;
        let behind = *self
            .behind
            .insert(self.behind.map_or(due, |before| before.min(due)).max(0.0));

        let trail = || self.ticks.iter().map_while(|poses| poses.get(&entity));
        let [to, from] =
            [behind.floor(), behind.ceil()].map(|ticks| trail().take(ticks as usize + 1).last());
        let to = to?;
        let from = from?;

        let share = (behind.ceil() - behind) as f32;
        let turn = (to.facing - from.facing + PI).rem_euclid(TAU) - PI;
        Some(Pose {
            position: std::array::from_fn(|axis| {
                from.position[axis] + (to.position[axis] - from.position[axis]) * share
            }),
            facing: (from.facing + turn * share).rem_euclid(TAU),
        })
    }
}
