//! Decides when a shard's changed records are due in the cache and in SQL. The caller passes the
//! time in.
//!
//! - Each store has at most one save in flight, and neither store waits for the other.
//! - A store gets a save once a period, and only if it lacks a change.
//! - A commit makes the save to SQL due at once, or shortly after a failed save.
//! - A version that is in SQL needs no checkpoint, so `cache.saved` rises with `sql.saved`.

use std::time::Duration;

use cellmesh_proto::persistence::Depth;
use tokio::time::Instant;

/// Leaves 200 ms for a checkpoint to land, so that a crash loses less than a second.
const CHECKPOINT_PERIOD: Duration = Duration::from_millis(800);
/// A checkpoint that takes longer is taken to be waiting on a store rather than using the CPU, so a
/// move stops waiting for it.
const CHECKPOINT_PATIENCE: Duration = Duration::from_millis(250);
const COMMIT_RETRY_DELAY: Duration = Duration::from_millis(250);
const RETRY_DELAY_MAX: Duration = Duration::from_secs(3);

pub(crate) struct Schedule {
    /// The shard's latest version that changed a record.
    pub(crate) changed: u64,
    /// The shard's latest version with a commit, which must not wait for the write-behind period.
    pub(crate) committed: u64,
    pub(crate) cache: SaveSchedule,
    pub(crate) sql: SaveSchedule,
}

/// The state of the saves to one store: the cache or SQL.
pub(crate) struct SaveSchedule {
    /// All changes up to this version are in this store, or in SQL.
    pub(crate) saved: u64,
    /// Whether a save is in flight.
    pub(crate) is_busy: bool,
    /// The time between saves. `None` if the world has no such store.
    period: Option<Duration>,
    due_at: Instant,
    /// The earliest start of a commit's save. A failure pushes this back.
    free_at: Instant,
}

impl SaveSchedule {
    pub(crate) fn due_in(&self, now: Instant) -> Duration {
        self.due_at.saturating_duration_since(now)
    }

    /// Continues the schedule of the shard's previous owner, after a move.
    pub(crate) fn carry_on(&mut self, saved: u64, due_in: Duration, now: Instant) {
        self.saved = saved;
        self.due_at = now + due_in.min(self.period.unwrap_or_default());
    }
}

impl Schedule {
    /// `phase`, from 0 to 1, delays the first saves by that share of their period, so that many
    /// shards do not save at once.
    pub(crate) fn new(has_cache: bool, write_behind: Duration, phase: f64, now: Instant) -> Self {
        let with_period = |period: Option<Duration>| SaveSchedule {
            saved: 0,
            is_busy: false,
            period,
            free_at: now,
            due_at: now + period.unwrap_or_default().mul_f64(phase),
        };
        Self {
            changed: 0,
            committed: 0,
            cache: with_period(has_cache.then_some(CHECKPOINT_PERIOD)),
            sql: with_period(Some(write_behind)),
        }
    }

    fn of_depth(&mut self, depth: Depth) -> &mut SaveSchedule {
        if depth == Depth::Checkpoint {
            &mut self.cache
        } else {
            &mut self.sql
        }
    }

    /// The time and depth of the next save, if a store is idle and lacks a change.
    pub(crate) fn next(&self) -> Option<(Instant, Depth)> {
        let mut next: Option<(Instant, Depth)> = None;
        for (store, depth) in [(&self.sql, Depth::Store), (&self.cache, Depth::Checkpoint)] {
            if store.period.is_none() || store.is_busy || store.saved >= self.changed {
                continue;
            }
            let is_urgent = depth == Depth::Store && self.awaits_commit();
            let at = if is_urgent {
                store.free_at
            } else {
                store.due_at
            };
            if next.is_none_or(|(earliest, _)| at < earliest) {
                next = Some((at, depth));
            }
        }
        next
    }

    pub(crate) fn awaits_commit(&self) -> bool {
        self.committed > self.sql.saved
    }

    /// Whether a checkpoint is in flight that began less than `CHECKPOINT_PATIENCE` ago.
    pub(crate) fn is_checkpointing(&self, now: Instant) -> bool {
        self.cache.is_busy && now + CHECKPOINT_PERIOD < self.cache.due_at + CHECKPOINT_PATIENCE
    }

    /// Called when the cache has lost checkpoints. The next checkpoint is due at once, and holds
    /// all that SQL lacks.
    pub(crate) fn restart_cache(&mut self, now: Instant) {
        self.cache.saved = self.sql.saved;
        self.cache.is_busy = false;
        self.cache.due_at = now;
    }

    pub(crate) fn begin(&mut self, depth: Depth, now: Instant) {
        let store = self.of_depth(depth);
        assert!(!store.is_busy, "a store has at most one save in flight");
        store.is_busy = true;
        store.due_at = now + store.period.unwrap_or_default();
    }

    /// Notes the end of a save. `saved` is the version that it held, or `None` if it failed.
    pub(crate) fn end(&mut self, depth: Depth, saved: Option<u64>, now: Instant) {
        let store = self.of_depth(depth);
        store.is_busy = false;
        match saved {
            Some(version) => {
                store.saved = store.saved.max(version);
                self.cache.saved = self.cache.saved.max(version);
            }
            None => {
                store.due_at = now + store.period.unwrap_or_default().min(RETRY_DELAY_MAX);
                store.free_at = now + COMMIT_RETRY_DELAY;
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const SECOND: Duration = Duration::from_secs(1);

    fn changed(has_cache: bool) -> (Schedule, Instant) {
        let now = Instant::now();
        (
            Schedule {
                changed: 1,
                ..Schedule::new(has_cache, 30 * SECOND, 0.0, now)
            },
            now,
        )
    }

    #[test]
    fn checkpoints_go_on_while_sql_hangs() {
        let (mut schedule, now) = changed(true);
        schedule.begin(Depth::Store, now);
        for at in (0..50).map(|count| now + count * CHECKPOINT_PERIOD) {
            assert_eq!(schedule.next(), Some((at, Depth::Checkpoint)));
            schedule.begin(Depth::Checkpoint, at);
            schedule.end(Depth::Checkpoint, Some(schedule.changed), at);
            schedule.changed += 1;
        }
    }

    #[test]
    fn a_checkpoint_holds_up_a_move_until_it_lands_or_seems_to_hang() {
        let (mut schedule, now) = changed(true);
        assert!(!schedule.is_checkpointing(now));
        schedule.begin(Depth::Checkpoint, now);
        assert!(schedule.is_checkpointing(now + CHECKPOINT_PATIENCE / 2));
        assert!(!schedule.is_checkpointing(now + CHECKPOINT_PATIENCE));
        schedule.end(Depth::Checkpoint, Some(1), now);
        assert!(!schedule.is_checkpointing(now));
    }

    #[test]
    fn a_commit_waits_only_for_the_save_before_it_and_for_a_moment_after_a_failure() {
        let (mut schedule, now) = changed(false);
        schedule.begin(Depth::Store, now);
        schedule.changed = 2;
        schedule.committed = 2;
        assert_eq!(schedule.next(), None);
        schedule.end(Depth::Store, Some(1), now);
        assert_eq!(schedule.next(), Some((now, Depth::Store)));
        schedule.begin(Depth::Store, now);
        schedule.end(Depth::Store, None, now);
        assert_eq!(
            schedule.next(),
            Some((now + COMMIT_RETRY_DELAY, Depth::Store))
        );
    }

    #[test]
    fn a_failed_write_to_sql_is_tried_again_long_before_the_next_period() {
        let (mut schedule, now) = changed(false);
        schedule.begin(Depth::Store, now);
        schedule.end(Depth::Store, None, now);
        assert_eq!(schedule.next(), Some((now + 3 * SECOND, Depth::Store)));
    }

    #[test]
    fn what_is_in_sql_needs_no_checkpoint_and_what_is_checkpointed_still_goes_to_sql() {
        for (depth, next) in [
            (Depth::Store, None),
            (Depth::Checkpoint, Some(Depth::Store)),
        ] {
            let (mut schedule, now) = changed(true);
            schedule.begin(depth, now);
            schedule.end(depth, Some(1), now);
            assert_eq!(schedule.next().map(|(_, depth)| depth), next);
        }
    }
}
