//! Where to draw entities between two frames.
//!
//! Playback trails the frames by the gap between two of them, and by a margin for late ones that
//! follows the jitter of their arrivals. It waits for a late frame rather than extrapolate, and never
//! runs backwards. docs/protocol.md gives the same rules to all SDKs.

use std::{
    collections::{HashMap, VecDeque},
    f32::consts::{PI, TAU},
    time::Duration,
};

use crate::{EntityId, Event, Part, Replica};

const DELAY_TICKS_MIN: f64 = 2.0;
/// The delay is at most the longer of these two.
const DELAY_TICKS_MAX: f64 = 12.0;
const DELAY_SECONDS_MAX: f64 = 0.5;
/// The weight of each new frame in the moving averages of arrival times and of their jitter.
const ARRIVAL_WEIGHT: f64 = 0.1;
const JITTER_WEIGHT: f64 = 1.0 / 16.0;
/// The margin for late frames, in mean deviations of the arrival times.
const JITTER_MARGIN: f64 = 3.0;
/// Playback runs faster by at most this share while its delay shrinks.
const CATCH_UP_RATE: f64 = 0.1;
/// A frame this far off its expected time is a stall or a rollback, which smoothing would take too
/// long to follow.
const RESYNC_SECONDS: f64 = 0.5;

/// Where an entity stands and which way it faces.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Pose {
    /// x, y and z, in metres.
    pub position: [f32; 3],
    /// In radians: 0 faces +z, and a quarter turn faces +x.
    pub facing: f32,
}

/// The poses in the last few ticks of the player's space. Times count from any fixed moment.
#[derive(Debug, Default)]
pub struct Playback {
    timeline: Option<Timeline>,
    /// Newest first.
    frames: VecDeque<Poses>,
}

#[derive(Debug)]
struct Poses {
    tick: f64,
    by_entity: HashMap<EntityId, Pose>,
}

impl Playback {
    /// Records the poses if `events` end with a cell frame. A reset or a handover clears the
    /// history.
    pub fn observe(&mut self, events: &[Event], replica: &Replica, now: Duration) {
        let is_reset =
            |event: &Event| matches!(event, Event::Reset(Part::Cell) | Event::Control(_));
        if events.iter().any(is_reset) {
            *self = Self::default();
        }
        if events.last() != Some(&Event::Frame(Part::Cell)) {
            return;
        }
        let Some(tick_hz) = replica.tick_hz() else {
            return;
        };

        let tick = replica.tick() as f64;
        let now = now.as_secs_f64();
        let timeline = match &mut self.timeline {
            Some(timeline) => {
                timeline.observe(tick, now);
                timeline
            }
            none => none.insert(Timeline::new(tick_hz, tick, now)),
        };

        self.frames
            .truncate(2 * timeline.delay_ticks_max() as usize);
        let poses = replica.entities().map(|entity| {
            let pose = Pose {
                position: entity.position(),
                facing: entity.facing(),
            };
            (entity.id(), pose)
        });
        self.frames.push_front(Poses {
            tick,
            by_entity: poses.collect(),
        });
    }

    /// Moves on to what should be drawn at a time.
    pub fn advance(&mut self, now: Duration) {
        if let Some(timeline) = &mut self.timeline {
            timeline.advance(now.as_secs_f64());
        }
    }

    /// The tick that playback has [advanced](Self::advance) to, or else the newest. Just after a reset
    /// that is the first frame's, since there is nothing earlier to draw.
    pub fn drawn_tick(&self) -> Option<f64> {
        let timeline = self.timeline.as_ref()?;
        let tick = timeline.drawn_tick.unwrap_or(timeline.newest_tick);
        Some(tick.max(self.frames.back()?.tick))
    }

    /// An entity's pose at the [drawn tick](Self::drawn_tick), if the entity is in view.
    pub fn pose(&self, entity: EntityId) -> Option<Pose> {
        let tick = self.drawn_tick()?;

        // Walk back to the two frames around that tick, or to the first that has the entity.
        let newest = self.frames.front()?;
        let mut after = *newest.by_entity.get(&entity)?;
        let mut after_tick = newest.tick;
        for frame in self.frames.iter().skip(1) {
            let Some(&before) = frame.by_entity.get(&entity) else {
                break;
            };
            if frame.tick <= tick {
                let share = (tick - frame.tick) / (after_tick - frame.tick);
                return Some(interpolate(before, after, share as f32));
            }
            after = before;
            after_tick = frame.tick;
        }
        Some(after)
    }
}

fn interpolate(from: Pose, to: Pose, share: f32) -> Pose {
    let shortest_turn = (to.facing - from.facing + PI).rem_euclid(TAU) - PI;
    Pose {
        position: std::array::from_fn(|axis| {
            from.position[axis] + (to.position[axis] - from.position[axis]) * share
        }),
        facing: (from.facing + shortest_turn * share).rem_euclid(TAU),
    }
}

/// Maps local time, in seconds, to the ticks of one space.
#[derive(Debug)]
struct Timeline {
    tick_seconds: f64,
    newest_tick: f64,
    /// When the newest frame should have arrived, with jitter smoothed out.
    newest_at: f64,
    /// The mean deviation of the arrival times.
    jitter: f64,
    delay_ticks: f64,
    drawn_tick: Option<f64>,
}

impl Timeline {
    fn new(tick_hz: u32, tick: f64, now: f64) -> Self {
        Self {
            tick_seconds: 1.0 / f64::from(tick_hz.max(1)),
            newest_tick: tick,
            newest_at: now,
            jitter: 0.0,
            delay_ticks: DELAY_TICKS_MIN,
            drawn_tick: None,
        }
    }

    fn delay_ticks_max(&self) -> f64 {
        DELAY_TICKS_MAX.max(DELAY_SECONDS_MAX / self.tick_seconds)
    }

    fn observe(&mut self, tick: f64, now: f64) {
        let gap = tick - std::mem::replace(&mut self.newest_tick, tick);
        let expected_at = self.newest_at + gap * self.tick_seconds;
        let lateness = now - expected_at;
        if lateness.abs() > RESYNC_SECONDS {
            self.newest_at = now;
        } else {
            self.newest_at = expected_at + lateness * ARRIVAL_WEIGHT;
            self.jitter += (lateness.abs() - self.jitter) * JITTER_WEIGHT;
        }

        let margin = (JITTER_MARGIN * self.jitter / self.tick_seconds).max(1.0);
        let wanted = (gap + margin).clamp(DELAY_TICKS_MIN, self.delay_ticks_max());
        self.delay_ticks = wanted.max(self.delay_ticks - gap * CATCH_UP_RATE);
    }

    fn advance(&mut self, now: f64) {
        let due = self.newest_tick + (now - self.newest_at) / self.tick_seconds - self.delay_ticks;
        let onward = self.drawn_tick.map_or(due, |drawn| drawn.max(due));
        self.drawn_tick = Some(onward.min(self.newest_tick));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_move_is_spread_over_the_ticks_that_its_frame_has_skipped() {
        let entity = EntityId([1; 16]);
        let frame = |tick: f64, x: f32| {
            let pose = Pose {
                position: [x, 0.0, 0.0],
                facing: 0.0,
            };
            Poses {
                tick,
                by_entity: HashMap::from([(entity, pose)]),
            }
        };
        let mut timeline = Timeline::new(8, 10.0, -0.5);
        timeline.observe(14.0, 0.0);
        let mut playback = Playback {
            timeline: Some(timeline),
            frames: VecDeque::from([frame(14.0, 8.0), frame(10.0, 0.0)]),
        };
        let xs = [0, 1, 2, 4, 5, 9].map(|ticks| {
            playback.advance(ticks * Duration::from_millis(125));
            playback.pose(entity).unwrap().position[0]
        });
        assert_eq!(xs, [0.0, 0.0, 2.0, 6.0, 8.0, 8.0]);
    }

    #[test]
    fn it_draws_the_ticks_of_the_shared_vectors() {
        let path = concat!(
            env!("CARGO_MANIFEST_DIR"),
            "/../../clients/vectors/playback.json"
        );
        let cases: Vec<serde_json::Value> =
            serde_json::from_slice(&std::fs::read(path).unwrap()).unwrap();
        assert!(!cases.is_empty());
        for case in cases {
            let mut timeline = None::<Timeline>;
            for step in case["steps"].as_array().unwrap() {
                let now = step["at_ms"].as_f64().unwrap() / 1000.0;
                match (step["frame_tick"].as_f64(), &mut timeline) {
                    (Some(tick), Some(timeline)) => timeline.observe(tick, now),
                    (Some(tick), None) => {
                        let tick_hz = case["tick_hz"].as_u64().unwrap() as u32;
                        timeline = Some(Timeline::new(tick_hz, tick, now));
                    }
                    (None, timeline) => {
                        let timeline = timeline.as_mut().unwrap();
                        timeline.advance(now);
                        let error =
                            timeline.drawn_tick.unwrap() - step["drawn_tick"].as_f64().unwrap();
                        assert!(error.abs() < 1e-6, "{}: {step}", case["name"]);
                    }
                }
            }
        }
    }
}
