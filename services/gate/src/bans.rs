//! The bans that a gate can enforce without asking storage.
//!
//! A login is checked against SQL. A resume must work without SQL, so each gate keeps a copy of the
//! banned addresses. A gate is also told at once when a ban is added or lifted, which covers the
//! time until the copy is refreshed.

use std::{collections::HashMap, convert::Infallible, net::IpAddr, sync::Mutex, time::Duration};

use cellmesh_mesh::{Storage, lock, retry};
use cellmesh_proto::{
    Micros,
    client::Close,
    network_of,
    persistence::{AddressBans, address_bans::Ban},
};
use tokio::time::{self, Instant};

use crate::{Gate, connection::Connection};

/// How long a new ban is remembered. Outlasts any login that storage admitted just before the ban.
const BAN_MEMORY: Duration = Duration::from_secs(60);
/// How long a lifted ban is remembered. Outlasts any stale copy of storage's list.
const LIFT_MEMORY: Duration = Duration::from_secs(10);
const READ_PERIOD: Duration = Duration::from_secs(2);
const RETRY_DELAY: Duration = Duration::from_millis(200);

#[derive(Default)]
pub(crate) struct Bans(Mutex<State>);

#[derive(Default)]
struct State {
    /// The copy of storage's list, by address.
    addresses: HashMap<String, Ban>,
    digest: u64,
    /// Operators' latest actions by target, each with the time to forget it. `None` means that the
    /// ban was lifted. These override `addresses`.
    recent: HashMap<String, (Option<Close>, Instant)>,
}

impl State {
    fn forget_old(&mut self) {
        self.recent.retain(|_, (_, until)| *until > Instant::now());
    }
}

fn targets(connection: &Connection) -> [String; 2] {
    [
        connection.player.account.unwrap_or_default().to_string(),
        network_of(connection.address),
    ]
}

impl Bans {
    /// Fetches the banned addresses, retrying until storage answers.
    pub(crate) async fn fetch(storage: &Storage) -> Self {
        let list = retry::until_ok(RETRY_DELAY, || storage.address_bans(0), |_| {}).await;
        let bans = Self::default();
        bans.replace(list);
        bans
    }

    fn replace(&self, AddressBans { digest, bans }: AddressBans) {
        let mut state = lock(&self.0);
        state.digest = digest;
        state.addresses = bans
            .into_iter()
            .map(|ban| (ban.address.clone(), ban))
            .collect();
    }

    pub(crate) fn lift(&self, target: String) {
        lock(&self.0)
            .recent
            .insert(target, (None, Instant::now() + LIFT_MEMORY));
    }

    pub(crate) fn against_address(&self, address: IpAddr, now: Micros) -> Option<Close> {
        let network = network_of(address);
        let mut state = lock(&self.0);
        state.forget_old();
        match state.recent.get(&network) {
            Some((close, _)) => close.clone(),
            None => state
                .addresses
                .get(&network)
                .filter(|ban| ban.until.is_none_or(|until| now < until))?
                .close
                .clone(),
        }
    }

    pub(crate) fn recent_against(&self, connection: &Connection) -> Option<Close> {
        let mut state = lock(&self.0);
        state.forget_old();
        targets(connection)
            .iter()
            .find_map(|target| state.recent.get(target)?.0.clone())
    }
}

impl Gate {
    /// Bans an account or an address, closes its connections, and returns how many were closed.
    pub(crate) fn ban(&self, target: &str, seconds: Option<u64>, close: &Close) -> usize {
        let until = Instant::now()
            + seconds
                .map_or(BAN_MEMORY, Duration::from_secs)
                .min(BAN_MEMORY);
        lock(&self.bans.0)
            .recent
            .insert(target.to_owned(), (Some(close.clone()), until));
        let mut connections = self.registry.open_connections();
        connections.retain(|connection| targets(connection).iter().any(|own| own == target));
        for connection in &connections {
            self.close(connection, close);
        }
        connections.len()
    }

    /// Follows storage's list, and closes the connections of any ban that this gate was not told
    /// of.
    pub(crate) async fn keep_bans(&self) -> Infallible {
        loop {
            time::sleep(READ_PERIOD).await;
            let known = lock(&self.bans.0).digest;
            let Some(list) = self
                .storage
                .address_bans(known)
                .await
                .ok()
                .filter(|list| list.digest != known)
            else {
                continue;
            };
            self.bans.replace(list);
            for connection in self.registry.open_connections() {
                if let Some(close) = self
                    .bans
                    .against_address(connection.address, self.node.now())
                {
                    self.close(&connection, &close);
                }
            }
        }
    }
}
