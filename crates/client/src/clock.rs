//! Estimates the server's time from pings. The recent sample with the shortest round trip wins,
//! since it has the least error.

use std::{
    collections::VecDeque,
    time::{Duration, SystemTime},
};

use cellmesh_proto::{Micros, client::Pong};
use tokio::time::Instant;

const SAMPLES_MAX: usize = 8;

pub(crate) struct Clock {
    started: Instant,
    /// Newest first: a round trip, and the server's time at `started` as estimated from it.
    samples: VecDeque<(Micros, Micros)>,
}

impl Clock {
    pub(crate) fn new() -> Self {
        Self {
            started: Instant::now(),
            samples: VecDeque::new(),
        }
    }

    /// The local time since `started`. A ping carries it and the pong echoes it, which gives the
    /// round trip.
    pub(crate) fn nonce(&self) -> Micros {
        self.started.elapsed().as_micros() as Micros
    }

    /// Starts afresh from a `Welcome`, since the new connection may be to a gate with another
    /// clock.
    pub(crate) fn take_welcome(&mut self, server_micros: Micros) {
        self.samples = [(Micros::MAX, server_micros.saturating_sub(self.nonce()))].into();
    }

    pub(crate) fn take_pong(
        &mut self,
        Pong {
            nonce,
            server_micros,
        }: Pong,
    ) {
        let round_trip = self.nonce().saturating_sub(nonce);
        self.samples.truncate(SAMPLES_MAX - 1);
        self.samples.push_front((
            round_trip,
            server_micros.saturating_sub(nonce.saturating_add(round_trip / 2)),
        ));
    }

    pub(crate) fn round_trip(&self) -> Option<Duration> {
        self.samples
            .front()
            .filter(|(trip, _)| *trip < Micros::MAX)
            .map(|(trip, _)| Duration::from_micros(*trip))
    }

    pub(crate) fn now(&self) -> SystemTime {
        let at_start = self
            .samples
            .iter()
            .min()
            .map_or(0, |(_, at_start)| *at_start);
        SystemTime::UNIX_EPOCH + Duration::from_micros(at_start) + self.started.elapsed()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test(start_paused = true)]
    async fn it_keeps_the_time_of_the_shared_vectors() {
        let text = std::fs::read(concat!(
            env!("CARGO_MANIFEST_DIR"),
            "/../../clients/vectors/clock.json"
        ))
        .unwrap();
        for case in serde_json::from_slice::<Vec<serde_json::Value>>(&text).unwrap() {
            let mut clock = Clock::new();
            for message in [&case["welcome"]]
                .into_iter()
                .chain(case["pongs"].as_array().unwrap())
            {
                let [received, server_micros] =
                    ["received_micros", "server_micros"].map(|key| message[key].as_u64().unwrap());
                tokio::time::advance(Duration::from_micros(received - clock.nonce())).await;
                match message["sent_micros"].as_u64() {
                    Some(nonce) => clock.take_pong(Pong {
                        nonce,
                        server_micros,
                    }),
                    None => clock.take_welcome(server_micros),
                }
                let now = clock
                    .now()
                    .duration_since(SystemTime::UNIX_EPOCH)
                    .unwrap()
                    .as_micros() as i64;
                assert_eq!(
                    now - received as i64,
                    message["offset_micros"],
                    "{}",
                    case["name"]
                );
            }
        }
    }

    #[tokio::test(start_paused = true)]
    async fn the_shortest_round_trip_sets_the_time() {
        let mut clock = Clock::new();
        for (up, down) in [(300, 100), (10, 10), (20, 500)] {
            let nonce = clock.nonce();
            tokio::time::advance(Duration::from_millis(up + down)).await;
            clock.take_pong(Pong {
                nonce,
                server_micros: 7_000_000 + nonce + up * 1000,
            });
        }
        assert_eq!(
            clock.now(),
            SystemTime::UNIX_EPOCH + Duration::from_millis(7940)
        );
        assert_eq!(clock.round_trip(), Some(Duration::from_millis(520)));
    }
}
