//! The world's time.
//!
//! Persistence reads the time from the database, and every other node reads it from persistence.
//! Between two readings the time advances by the monotonic clock. A node's own wall clock is only
//! compared with the world's time, so that a wrong wall clock is reported.

use std::{sync::atomic::AtomicU64, time::Duration};

use cellmesh_proto::{
    Micros, SECOND,
    mesh::{
        ReadClockRequest, Service, WorldTime,
        clock_client::ClockClient,
        clock_server::{self, ClockServer},
    },
};
use prometheus_client::metrics::gauge::Gauge;
use tokio::{
    sync::watch,
    time::{self, Instant},
};
use tonic::{Request, Response, Status};

use crate::{Node, Pool};

/// Two clocks that differ by no more than this agree.
pub const CLOCK_TOLERANCE: Micros = 2 * SECOND;

const READ_PERIOD: Duration = Duration::from_secs(2);
const FIRST_READ_PERIOD: Duration = Duration::from_millis(50);
const READ_DEADLINE: Duration = Duration::from_secs(2);
/// A base or game-cell pod that has heard from no persistence pod for this long can save nothing,
/// so it reports that it is not ready.
const SILENCE_MAX: Duration = Duration::from_secs(10);

/// A node's copy of the world's clock.
pub struct Clock {
    wall_clock: Box<dyn Fn() -> Duration + Send + Sync>,
    /// The world's time at one monotonic instant. `None` until the first reading.
    anchor: watch::Sender<Option<(Instant, WorldTime)>>,
}

impl Clock {
    pub(crate) fn new(wall_clock: Box<dyn Fn() -> Duration + Send + Sync>) -> Self {
        Self {
            wall_clock,
            anchor: watch::Sender::new(None),
        }
    }

    fn own_time(&self) -> Micros {
        (self.wall_clock)().as_micros() as Micros
    }

    /// The world's time, once it is known.
    pub fn known(&self) -> Option<WorldTime> {
        let (at, time) = (*self.anchor.borrow())?;
        Some(WorldTime {
            utc: time.utc + at.elapsed().as_micros() as Micros,
            ..time
        })
    }

    /// The world's time. Until the first reading this falls back on the machine's clock, and no
    /// shard runs.
    pub fn read(&self) -> WorldTime {
        self.known().unwrap_or_else(|| WorldTime {
            utc: self.own_time(),
            lead: 0,
        })
    }

    /// Waits until the world's time is known.
    pub async fn until_set(&self) {
        let _ = self.anchor.subscribe().wait_for(Option::is_some).await;
    }

    /// Applies a reading that was requested at `asked_at`, and has just arrived.
    ///
    /// The true time lies between the reading and the reading plus one round trip. The clock moves
    /// only as far as it must to be in that interval, so a slow answer never disturbs a correct
    /// clock.
    pub fn adjust(&self, reading: WorldTime, asked_at: Instant) {
        let latest = reading.utc + asked_at.elapsed().as_micros() as Micros;
        let utc = self
            .known()
            .map_or(reading.utc, |own| own.utc.clamp(reading.utc, latest));
        self.anchor.send_replace(Some((
            Instant::now(),
            WorldTime {
                utc,
                lead: reading.lead,
            },
        )));
    }

    /// Microseconds by which the machine's own clock is ahead of the world's time.
    fn skew(&self) -> i64 {
        self.known().map_or(0, |time| {
            self.own_time().cast_signed() - time.utc.cast_signed()
        })
    }
}

/// Follows persistence's clock, unless the node is persistence.
pub(crate) async fn keep_time(node: Node) {
    if node.service() == Service::Persistence {
        return;
    }
    let pool = Pool::new(&node, Service::Persistence);
    let mut heard_at = Instant::now();
    loop {
        let read = |channel| async {
            let asked_at = Instant::now();
            let reading = ClockClient::new(channel)
                .read_clock(ReadClockRequest {})
                .await?;
            node.clock().adjust(reading.into_inner(), asked_at);
            Ok(())
        };
        let failure = pool.call(READ_DEADLINE, read).await.err();
        if failure.is_none() {
            heard_at = Instant::now();
        }

        if matches!(node.service(), Service::Base | Service::GameCell) {
            let is_cut_off = failure.is_some() && heard_at.elapsed() > SILENCE_MAX;
            node.health().set_fault(
                "persistence",
                is_cut_off.then(|| "no persistence pod answers".to_owned()),
            );
        }

        time::sleep(if node.clock().known().is_some() {
            READ_PERIOD
        } else {
            FIRST_READ_PERIOD
        })
        .await;
    }
}

/// Reports how wrong the machine's own clock is: in the log, as a metric, and to the other members.
pub(crate) async fn keep_comparing(node: Node) {
    let help = "How far this pod's clock is ahead of the world's time";
    let gauge = node.metrics().add(
        "clock_skew_seconds",
        help,
        Gauge::<f64, AtomicU64>::default(),
    );
    let mut reported = 0;
    loop {
        let skew = node.clock().skew();
        gauge.set(skew as f64 / SECOND as f64);
        // Announce only changes of more than a second, because each announcement goes to every pod.
        if skew.abs_diff(reported) > SECOND {
            reported = skew;
            let seconds = (skew as f64 / SECOND as f64).round() as i64;
            node.amend(|member| member.clock_skew = seconds);
            if skew.unsigned_abs() > CLOCK_TOLERANCE {
                tracing::warn!(
                    seconds,
                    "this pod's clock differs from the world's time, which goes on regardless"
                );
            } else {
                tracing::info!("this pod's clock agrees with the world's time");
            }
        }
        time::sleep(READ_PERIOD / 2).await;
    }
}

/// The gRPC service that tells other nodes the world's time.
pub fn clock_service(node: &Node) -> ClockServer<impl clock_server::Clock> {
    ClockServer::new(ClockService(node.clone()))
}

struct ClockService(Node);

#[tonic::async_trait]
impl clock_server::Clock for ClockService {
    async fn read_clock(
        &self,
        _: Request<ReadClockRequest>,
    ) -> Result<Response<WorldTime>, Status> {
        self.0
            .clock()
            .known()
            .map(Response::new)
            .ok_or_else(|| Status::unavailable("SQL has not told the time yet"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test(start_paused = true)]
    async fn a_slow_answer_leaves_the_clock_alone_and_a_correction_moves_it() {
        let clock = Clock::new(Box::new(|| Duration::from_secs(86_400)));
        let time = |seconds| WorldTime {
            utc: seconds * SECOND,
            lead: 0,
        };
        clock.adjust(time(100), Instant::now());

        let asked_at = Instant::now();
        time::advance(Duration::from_secs(9)).await;
        clock.adjust(time(101), asked_at);
        assert_eq!(clock.read(), time(109));

        clock.adjust(time(50), Instant::now());
        assert_eq!((clock.read(), clock.skew()), (time(50), 86_350_000_000));
    }
}
