//! Decides the world's time.
//!
//! The world's time is the database server's clock plus an offset. Timers use the world's time plus
//! a lead. Both numbers are in the single row of the `clock` table.
//!
//! | Event                                   | Offset           | Lead                            |
//! |-----------------------------------------|------------------|---------------------------------|
//! | The server's clock jumps                | Cancels the jump | Unchanged                       |
//! | Most pods' clocks agree with the server | Returns to zero  | Absorbs any step back in time   |
//!
//! So no single clock can move the world's time, a correction of all clocks is followed, and the
//! timers' time never goes back.

use std::sync::atomic::AtomicU64;

use cellmesh_mesh::{CLOCK_TOLERANCE, Clock, View, telemetry::Metrics};
use cellmesh_proto::{Micros, SECOND, mesh::WorldTime};
use prometheus_client::metrics::gauge::Gauge;
use sqlx::Result;
use tokio::time::Instant;

use crate::sql::{Transaction, row};

const TOLERANCE: i64 = CLOCK_TOLERANCE.cast_signed();

/// One reading of the server's clock and of the `clock` row.
#[derive(Clone, Copy)]
pub(crate) struct Reading {
    asked_at: Instant,
    answered_at: Instant,
    server_time: i64,
    revision: i64,
    offset: i64,
    lead: i64,
}

impl Reading {
    /// The timers' time, which never goes back.
    pub(crate) fn steady(&self) -> Micros {
        (self.server_time + self.offset + self.lead).cast_unsigned()
    }

    /// By how much the server's clock has jumped since an earlier reading, or zero.
    fn jump_since(&self, earlier: &Self) -> i64 {
        let least = (self.asked_at - earlier.answered_at).as_micros() as i64;
        let most = (self.answered_at - earlier.asked_at).as_micros() as i64;
        let passed = self.server_time - earlier.server_time;
        let jump = passed - passed.clamp(least, most);
        if jump.abs() > TOLERANCE { jump } else { 0 }
    }

    /// Clears the offset if most pods' clocks agree with the server's. `skews` says how far each
    /// pod's clock is ahead of the world's time.
    fn follow_majority(&mut self, skews: &[i64]) {
        let agreeing = skews
            .iter()
            .filter(|skew| (*skew + self.offset).abs() <= TOLERANCE)
            .count();
        if 2 * agreeing > skews.len() {
            self.lead = (self.lead + self.offset).max(0);
            self.offset = 0;
        }
    }
}

pub(crate) struct Timekeeper {
    last: Option<Reading>,
    server_skew: Gauge<f64, AtomicU64>,
}

impl Timekeeper {
    pub(crate) fn new(metrics: &Metrics) -> Self {
        let help = "How far the database server's clock is ahead of the world's time";
        Self {
            last: None,
            server_skew: metrics.add("sql_clock_skew_seconds", help, Gauge::default()),
        }
    }

    /// Reads the time, and updates the row if the server's clock has jumped or has been confirmed.
    pub(crate) async fn read(&self, transaction: &mut Transaction, view: &View) -> Result<Reading> {
        loop {
            let found = select(transaction).await?;
            let mut wanted = found;
            match self.last {
                // Only if the row is unchanged: another replica may have handled the same jump.
                Some(last) if last.revision == found.revision => {
                    wanted.offset -= found.jump_since(&last)
                }
                Some(_) => {}
                None => {
                    // On the first reading, the heartbeats show whether the clock was set back.
                    let select = "SELECT COALESCE(max(at), 0) FROM heartbeats";
                    let (latest,): (i64,) = transaction.fetch_one(select, []).await?;
                    let set_back = latest - found.steady().cast_signed();
                    if set_back > TOLERANCE {
                        wanted.offset += set_back;
                    }
                }
            }

            wanted.follow_majority(&Vec::from_iter(
                view.all()
                    .iter()
                    .map(|pod| pod.clock_skew * SECOND.cast_signed()),
            ));
            if (wanted.server_time + wanted.offset, wanted.lead)
                == (found.server_time + found.offset, found.lead)
            {
                return Ok(found);
            }

            let update = "UPDATE clock SET revision = revision + 1, utc_offset = $2, lead = $3 WHERE revision = $1";
            if transaction
                .execute(update, row![found.revision, wanted.offset, wanted.lead])
                .await?
                == 1
            {
                return Ok(Reading {
                    revision: found.revision + 1,
                    ..wanted
                });
            }
        }
    }

    /// Sets this pod's clock from a reading. The reading's transaction must have committed.
    pub(crate) fn adopt(&mut self, reading: Reading, clock: &Clock) {
        let seconds = -reading.offset as f64 / SECOND as f64;
        if self.last.map_or(0, |last| last.offset) != reading.offset {
            match reading.offset {
                0 => tracing::info!("the world's time follows the database's clock again"),
                _ => tracing::warn!(
                    seconds,
                    "the database's clock has jumped; the world follows once most pods' clocks do"
                ),
            }
        }
        self.server_skew.set(seconds);

        // Add the time that has passed since the reading, which includes the commit.
        let waited = reading.answered_at.elapsed();
        let utc =
            (reading.server_time + reading.offset).cast_unsigned() + waited.as_micros() as Micros;
        clock.adjust(
            WorldTime {
                utc,
                lead: reading.lead.cast_unsigned(),
            },
            reading.asked_at + waited,
        );
        self.last = Some(reading);
    }
}

async fn select(transaction: &mut Transaction) -> Result<Reading> {
    let select = if transaction.is_sqlite() {
        "SELECT CAST(unixepoch('subsec') * 1000000 AS BIGINT), revision, utc_offset, lead FROM clock"
    } else {
        "SELECT CAST(extract(epoch FROM clock_timestamp()) * 1000000 AS BIGINT), revision, utc_offset, lead FROM clock"
    };
    let asked_at = Instant::now();
    let (server_time, revision, offset, lead) = transaction.fetch_one(select, []).await?;
    Ok(Reading {
        asked_at,
        answered_at: Instant::now(),
        server_time,
        revision,
        offset,
        lead,
    })
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;

    const DAY: i64 = 86_400_000_000;

    fn reading(asked_at: Instant, server_time: i64) -> Reading {
        Reading {
            asked_at,
            answered_at: asked_at,
            server_time,
            revision: 0,
            offset: 0,
            lead: 0,
        }
    }

    #[test]
    fn a_jump_is_told_from_a_slow_answer() {
        let start = Instant::now();
        let first = reading(start, DAY);
        let later = start + Duration::from_secs(1);
        let slow = Reading {
            answered_at: later + Duration::from_secs(60),
            ..reading(later, DAY + 50_000_000)
        };
        assert_eq!(slow.jump_since(&first), 0);
        assert_eq!(reading(later, 2 * DAY + 1_000_000).jump_since(&first), DAY);
    }

    #[test]
    fn a_clock_that_was_set_back_is_followed_only_with_a_majority_and_timers_go_on_evenly() {
        let mut time = Reading {
            offset: DAY,
            ..reading(Instant::now(), 5 * DAY)
        };
        time.follow_majority(&[-DAY, -DAY, 0, 0]);
        assert_eq!((time.offset, time.steady()), (DAY, 6 * DAY as u64));
        time.follow_majority(&[-DAY, -DAY, 0]);
        assert_eq!((time.offset, time.steady()), (0, 6 * DAY as u64));
    }
}
