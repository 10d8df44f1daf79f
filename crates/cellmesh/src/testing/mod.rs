//! A whole world in a test: the engine's real shards and sessions, with fake clients, a fake clock, a network that can
//! be made faulty, and storage in memory. It opens no socket, and a seed decides everything.
//!
//! ```
//! use cellmesh::{prelude::*, testing::World};
//!
//! #[derive(Component, Default)]
//! struct Purse {
//!     #[sync(owner)]
//!     gold: u64,
//! }
//!
//! #[derive(Call)]
//! #[call(exposed, reply = u64)]
//! struct Dig;
//!
//! #[handler]
//! fn dig(_: Dig, purse: &mut Purse) -> u64 {
//!     purse.gold += 1;
//!     purse.gold
//! }
//!
//! struct Miner;
//!
//! impl Kind for Miner {
//!     const NAME: &str = "Miner";
//!
//!     fn define(parts: &mut Parts) {
//!         parts.base().with::<Purse>().on(dig);
//!     }
//! }
//!
//! let mut world = World::new(Game::new::<Miner>("mine"));
//! let ada = world.log_in("ada");
//! assert_eq!(world.call(ada, Dig), Ok(1));
//! world.move_all();
//! assert_eq!(world.call(ada, Dig), Ok(2));
//! assert_eq!(world[ada].own::<Purse>().gold, 2);
//! ```

mod client;
mod control;
#[cfg(test)]
mod fenced_copy;
mod files;
mod host;
mod import;
mod inspect;
mod line;
mod operator;
mod outside;
mod players;
mod recorder;
mod rehearsal;
mod replay;
pub(crate) mod store;

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use cellmesh_proto::{
    Destination, Micros, SECOND, ShardId,
    machine::Library,
    shard::{Mail, MailBatch, Manifest, Records},
};
pub use client::{Client, ClientId, Ticket};
pub use control::Shard;
pub use files::OpenError;
pub use outside::{GiftLimits, HttpRequest};
use prost::Message;
pub use rehearsal::{Rehearsal, Report};
pub use replay::{Departure, Replay};

use self::{host::Host, operator::Operator, recorder::Recorder, store::Store};
use crate::{
    Game,
    blueprint::{Blueprint, micros},
};

/// The world by names, as a client in any language knows it. The Rust SDK has the same types.
pub mod replica {
    pub use cellmesh_replica::{
        Change, ChangeKind, Close, Entity, EntityId, Event, Outcome, Part, Refusal, Replica, Value,
        named,
    };
}

const BASE_SHARDS: u32 = 4;
/// How far the clock goes in one step, which is also how long a batch takes.
const STEP: Micros = 10_000;
/// The first of January 2030.
const START: Micros = 1_893_456_000 * SECOND;
/// How long a wait may take, on the fake clock.
const PATIENCE: Micros = 300 * SECOND;

/// A game that runs on four base shards and a cell for each space.
///
/// Time passes only in the methods that say so. A method that waits panics after five minutes of the game's time. So does
/// any step in which the engine logs an error, such as a handler's panic, unless errors are [expected](Self::expect_errors).
pub struct World {
    /// What new pods run.
    code: Code,
    now: Micros,
    random: fastrand::Rng,
    faults: f32,
    /// Of each space that may split.
    cells: u32,
    saves: bool,
    has_storage: bool,
    hosts: BTreeMap<ShardId, Host>,
    store: Store,
    network: Vec<(Micros, MailBatch)>,
    clients: Vec<Client>,
    operator: Operator,
    endpoints: outside::Endpoints,
    searcher: cellmesh_nav::Searcher,
    /// By the space's name and the tiles that have changed.
    terrains: BTreeMap<String, host::KnownTerrain>,
    /// `None` while errors are not expected.
    errors: Option<Vec<String>>,
    /// Those of the errors that are a system's panics.
    system_panics: std::collections::BTreeSet<String>,
    recorder: Recorder,
    /// How many shards have been opened.
    runs: u64,
}

/// One version of the game. A rehearsal loads it from a file, so only bytes pass to it, as from a pod.
struct Code {
    library: Arc<dyn Library>,
    manifest: Manifest,
}

impl Code {
    fn new(library: Arc<dyn Library>) -> Self {
        let manifest = Manifest::decode(library.manifest()).expect("a library has a manifest");
        Self { library, manifest }
    }

    #[track_caller]
    fn of(game: Game) -> Self {
        Self::new(check(game).into_library("test"))
    }
}

impl World {
    /// Starts a game, with the seed 0.
    ///
    /// # Panics
    /// If the game is not valid, with what is wrong.
    #[track_caller]
    pub fn new(game: Game) -> Self {
        Self::with_seed(game, 0)
    }

    /// As [`new`](Self::new). The seed decides the game's random numbers and the network's faults.
    #[track_caller]
    pub fn with_seed(game: Game, seed: u64) -> Self {
        let mut world = Self::unopened(Code::of(game), Store::new(BASE_SHARDS), seed);
        world.open_missing();
        world.step();
        world
    }

    fn unopened(code: Code, store: Store, seed: u64) -> Self {
        let random = fastrand::Rng::with_seed(seed);
        // A shard seeds its random numbers from the time at which it is made.
        let now = START + seed % 1_000_000 * SECOND;
        Self {
            code,
            now,
            random,
            faults: 0.0,
            cells: 1,
            saves: true,
            has_storage: true,
            hosts: Default::default(),
            store,
            network: Default::default(),
            clients: Default::default(),
            operator: Default::default(),
            endpoints: Default::default(),
            searcher: Default::default(),
            terrains: Default::default(),
            errors: None,
            system_panics: Default::default(),
            recorder: Recorder::default(),
            runs: 0,
        }
    }

    /// The time since the Unix epoch, as [`Ctx::now`](crate::Ctx::now) gives it.
    pub fn now(&self) -> Duration {
        Duration::from_micros(self.now)
    }

    /// Lets time pass.
    #[track_caller]
    pub fn run(&mut self, time: Duration) {
        for _ in 0..micros(time).div_ceil(STEP) {
            self.step();
        }
    }

    /// Lets time pass until something holds.
    #[track_caller]
    pub fn run_until(&mut self, holds: impl Fn(&Self) -> bool) {
        self.wait_for(|world| holds(world).then_some(()));
    }

    /// Lets time pass until something is found.
    #[track_caller]
    pub fn wait_for<T>(&mut self, find: impl Fn(&Self) -> Option<T>) -> T {
        for _ in 0..PATIENCE / STEP {
            match find(self) {
                Some(found) => return found,
                None => self.step(),
            }
        }
        panic!(
            "it has not happened in {} s of the game's time",
            PATIENCE / SECOND
        )
    }

    /// From now on, collects the errors that the engine logs and does not panic on them.
    pub fn expect_errors(&mut self) {
        self.errors.get_or_insert_default();
    }

    /// The errors since they were first [expected](Self::expect_errors).
    pub fn errors(&self) -> &[String] {
        self.errors.as_deref().unwrap_or_default()
    }

    /// Lets 10 ms pass.
    #[track_caller]
    pub fn step(&mut self) {
        self.now += STEP;
        let now = self.now;
        let mut sent = Vec::new();
        for (_, batch) in self.network.extract_if(.., |(at, _)| *at <= now) {
            let mail = || Mail::decode(batch.mail.clone()).expect("a batch holds mail");
            match Destination::of(batch.route).expect("a batch has a route") {
                Destination::Gate(gate) => {
                    sent.extend(self.clients[gate.0 as usize].receive(mail(), now))
                }
                Destination::Shard(operator::SHARD) => {
                    sent.extend(self.operator.receive(mail(), now))
                }
                Destination::Shard(shard) => {
                    if let Some(host) = self.hosts.get_mut(&shard) {
                        host.inputs.mail.push(batch.clone());
                    }
                }
            }
        }
        sent.extend(self.clients.iter_mut().flat_map(|client| client.poll(now)));
        sent.extend(self.operator.poll(now, &self.store));
        for shard in self.shards() {
            // First, so that a crash can fall between a step and its commit.
            self.serve_requests(shard.0);
            sent.extend(self.step_shard(shard.0));
        }
        if self.has_storage {
            self.send_durable_requests();
        }
        if self.has_storage && now.is_multiple_of(SECOND) {
            if self.saves {
                self.save_all();
            }
            let reminder = |holder| {
                Mail {
                    calls_wait: true,
                    ..Mail::default()
                }
                .into_batches(Destination::Shard(holder))
            };
            sent.extend(self.store.call_holders(now).into_iter().flat_map(reminder));
        }
        for batch in sent {
            let is_lost = self.random.f32() < self.faults;
            let is_repeated = self.random.f32() < self.faults;
            for _ in 0..usize::from(!is_lost) + usize::from(is_repeated) {
                let delay = if self.random.f32() < self.faults {
                    self.random.u64(..SECOND)
                } else {
                    0
                };
                self.network.push((now + delay, batch.clone()));
            }
        }
    }

    /// Starts each shard that should run and does not.
    #[track_caller]
    fn open_missing(&mut self) {
        if let Err(reason) = self.try_open_missing() {
            panic!("{reason}");
        }
    }

    fn try_open_missing(&mut self) -> Result<(), String> {
        let spaces = self.code.manifest.spaces.iter();
        let permanent = (0..self.store.base_shards.into()).chain(spaces.filter_map(|it| it.shard));
        for shard in Vec::from_iter(permanent.map(ShardId).chain(self.store.open_cells())) {
            if !self.hosts.contains_key(&shard) {
                let (generation, records) = self.store.recover(shard);
                let records = Records {
                    records,
                    ..Records::default()
                };
                self.open_shard(shard, generation, records.encode_to_vec().into(), self.now)?;
            }
        }
        Ok(())
    }
}

#[track_caller]
fn check(game: Game) -> Arc<Blueprint> {
    match Blueprint::check(game) {
        Ok(blueprint) => blueprint,
        Err(fault) => panic!("{fault}"),
    }
}
