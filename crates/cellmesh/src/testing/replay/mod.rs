//! Running a recording again.

mod comparison;

use std::{
    collections::{BTreeMap, VecDeque},
    path::Path,
    sync::Arc,
};

use cellmesh_proto::{
    ShardId,
    recording::{Entry, Opening, Step, entry::Body},
    sealed::{RECORDING, damaged},
    shard::{Digest, Inputs, Record, Records, Seed},
};
use prost::Message;

use self::comparison::Comparison;
pub use self::comparison::Departure;
use super::{
    OpenError, check,
    files::{check_game, read_entries},
    inspect::Shards,
};
use crate::{
    Census, Component, EntityId, Game, Kind, Vec3,
    blueprint::Blueprint,
    shard::{Extent, Shard},
};

/// A recording from `cellmesh ctl record`, `cellmesh dev --record` or `cellmesh rehearse --record`,
/// which runs tick by tick under this version of the game.
///
/// Each shard starts from its recorded snapshot, and gets the time and the mail that it got then.
/// What it sends goes nowhere. Where the recording has a move or a recovery, the shard starts again
/// from the snapshot that it had there.
pub struct Replay {
    blueprint: Arc<Blueprint>,
    /// Whether the recording has the entities that sleep too.
    is_whole: bool,
    entries: VecDeque<Body>,
    shards: BTreeMap<ShardId, Running>,
    /// The parts that sleep in storage, oldest record first.
    stored: Vec<Record>,
    /// The cell whose ticks are counted.
    lead: Option<ShardId>,
    tick: u64,
    departure: Option<Departure>,
    errors: Vec<String>,
}

struct Running {
    run: u64,
    shard: Shard,
    comparison: Comparison,
}

impl Replay {
    /// Reads a recording, and stands at its tick 0.
    ///
    /// # Panics
    /// If the game is not valid.
    #[track_caller]
    pub fn open(game: Game, path: impl AsRef<Path>) -> Result<Self, OpenError> {
        let path = path.as_ref();
        let blueprint = check(game);
        let entries = read_entries(RECORDING, path).map_err(|error| OpenError::new(path, error))?;
        Self::start(blueprint, entries).map_err(|cause| OpenError::new(path, cause))
    }

    fn start(blueprint: Arc<Blueprint>, entries: Vec<Entry>) -> Result<Self, String> {
        let Some(Body::Header(header)) = entries.first().and_then(|entry| entry.body.as_ref())
        else {
            return Err(damaged("no header").to_string());
        };
        RECORDING
            .check_version(header.format)
            .map_err(|error| error.to_string())?;
        check_game(&header.game, &blueprint.schema.game)?;

        let mut replay = Self {
            blueprint,
            is_whole: header.is_whole,
            entries: in_order_of_time(entries),
            shards: BTreeMap::new(),
            stored: Vec::new(),
            lead: None,
            tick: 0,
            departure: None,
            errors: Vec::new(),
        };
        replay.shards = replay.first_snapshots()?;
        let is_before_steps = |body: &mut Body| !matches!(body, Body::Step(_));
        while let Some(body) = replay.entries.pop_front_if(is_before_steps) {
            replay.apply(body);
        }
        Ok(replay)
    }

    /// The shards that were there when the recording began, so that tick 0 has them all. They joined it
    /// one after another, and so some snapshots come after others' steps.
    ///
    /// Every later snapshot is tried too, so that no step can fail.
    fn first_snapshots(&self) -> Result<BTreeMap<ShardId, Running>, String> {
        let mut shards = BTreeMap::new();
        for body in &self.entries {
            if let Body::Opening(opening) = body {
                let running = self.restore(opening)?;
                shards.entry(running.shard.world.shard).or_insert(running);
            }
        }
        let times = shards.values().map(|running| running.shard.world.now);
        let began_at = times.min().ok_or("it has no shard")?;
        shards.retain(|_, running| running.shard.world.now <= began_at + START_SPREAD);
        Ok(shards)
    }

    /// How many ticks have been replayed. With several spaces, they are those of the first to tick.
    /// With none, each step of a base shard counts.
    pub fn tick(&self) -> u64 {
        self.tick
    }

    /// Replays the next tick. Returns `false` if the recording has ended.
    pub fn step(&mut self) -> bool {
        let before = self.tick;
        while self.tick == before
            && let Some(body) = self.entries.pop_front()
        {
            self.apply(body);
        }
        self.tick > before
    }

    /// Replays up to a tick. A cell that was idle has left ticks out, so this may pass the tick.
    ///
    /// # Panics
    /// If the recording ends before that tick.
    #[track_caller]
    pub fn run_to(&mut self, tick: u64) {
        while self.tick < tick {
            assert!(self.step(), "the recording ends at tick {}", self.tick);
        }
    }

    /// Replays until something holds, and says whether it came to that before the end.
    pub fn run_until(&mut self, holds: impl Fn(&Self) -> bool) -> bool {
        while !holds(self) {
            if !self.step() {
                return holds(self);
            }
        }
        true
    }

    /// Replays the rest. An error is the first [departure](Self::departure).
    pub fn finish(&mut self) -> Result<(), Departure> {
        while self.step() {}
        self.departure.clone().map_or(Ok(()), Err)
    }

    /// Where the replay has first done something other than the recording, if it has so far. It
    /// goes on all the same.
    pub fn departure(&self) -> Option<&Departure> {
        self.departure.as_ref()
    }

    /// The errors that the engine has logged so far, such as a handler's panic.
    pub fn errors(&self) -> &[String] {
        &self.errors
    }

    /// A copy of a component of a part that runs in a recorded shard.
    pub fn get<C: Component>(&self, entity: EntityId) -> Option<C> {
        self.running().get(entity)
    }

    /// The position of an entity's cell part.
    pub fn position(&self, entity: EntityId) -> Option<Vec3> {
        self.running().position(entity)
    }

    /// The entities of a kind that have a part in a recorded shard.
    pub fn entities<K: Kind>(&self) -> Vec<EntityId> {
        self.running().entities::<K>()
    }

    /// All entities that the recording has. Only a rehearsal's has those that sleep in storage.
    pub fn census(&self) -> Census {
        let shards = self.shards.values();
        let running = shards.flat_map(|it| it.shard.records(Extent::Snapshot).records);
        Census::new(self.stored.iter().cloned().chain(running))
    }

    /// Checks the game's [invariants](Game::invariant) on the [census](Self::census). An error has a
    /// line for each that is broken. Invariants need not hold while calls are under way, so
    /// [`finish`](Self::finish) first.
    ///
    /// # Panics
    /// Unless a rehearsal has made the recording. No other has all entities.
    #[track_caller]
    pub fn check_invariants(&self) -> Result<(), String> {
        assert!(
            self.is_whole,
            "only a rehearsal's recording has all entities, so invariants cannot be checked on this one"
        );
        self.census().check(&self.blueprint.invariants)
    }

    fn running(&self) -> Shards<'_> {
        Shards(self.shards.values().map(|running| &running.shard).collect())
    }

    fn restore(&self, opening: &Opening) -> Result<Running, String> {
        let seed = Seed::decode(opening.seed.clone()).map_err(|error| error.to_string())?;
        let records =
            Records::decode(opening.records.clone()).map_err(|error| error.to_string())?;
        let id = ShardId(seed.shard);
        let shard = Shard::open(Arc::clone(&self.blueprint), seed, records)
            .map_err(|error| format!("this version cannot restore {id}: {error}"))?;
        Ok(Running {
            run: opening.run,
            comparison: Comparison::new(&shard.world),
            shard,
        })
    }

    fn apply(&mut self, body: Body) {
        match body {
            Body::Opening(opening) => {
                let running = self.restore(&opening).expect("it was tried at the start");
                self.shards.insert(running.shard.world.shard, running);
            }
            Body::Step(step) => self.apply_step(step),
            Body::Stored(stored) => self.stored.extend(stored.records),
            Body::Header(_) | Body::Seal(_) | Body::Failure(_) => {}
        }
    }

    fn apply_step(&mut self, step: Step) {
        let has_cell = self.shards.keys().any(|shard| shard.is_cell());
        // A pod that has lost a shard may have stepped it a little longer.
        let Some((&id, running)) = self.shards.iter_mut().find(|(_, it)| it.run == step.run) else {
            return;
        };
        let inputs = Inputs {
            wants_digest: false,
            ..Inputs::decode(step.inputs).expect("a sealed file is as it was written")
        };
        let ticks_before = running.shard.tick();
        let outputs = running.shard.advance(inputs);
        self.errors
            .extend(outputs.logs.into_iter().map(|log| log.message));

        if !has_cell {
            self.tick += 1;
        } else if id.is_cell() && *self.lead.get_or_insert(id) == id {
            self.tick += running.shard.tick() - ticks_before;
        }
        if self.departure.is_none() {
            let digest = Digest::decode(step.digest).expect("a sealed file is as it was written");
            let compared = running
                .comparison
                .step(&running.shard.world, &digest, self.tick);
            self.departure = compared.err();
        }
        if outputs.closed {
            self.shards.remove(&id);
            self.lead.take_if(|lead| *lead == id);
        }
    }
}

/// The shards that join a recording within this time, in microseconds, are there from its start.
const START_SPREAD: u64 = cellmesh_proto::SECOND / 2;

/// Merges the pods' entries by their times. Those of one run keep their order, even if that pod's
/// clock was set back.
fn in_order_of_time(entries: Vec<Entry>) -> VecDeque<Body> {
    let mut latest = BTreeMap::new();
    let mut timed = Vec::new();
    for Entry { mut now, body } in entries {
        if let Some(Body::Opening(Opening { run, .. }) | Body::Step(Step { run, .. })) = &body {
            let latest = latest.entry(*run).or_insert(now);
            now = now.max(*latest);
            *latest = now;
        }
        timed.extend(body.map(|body| (now, body)));
    }
    timed.sort_by_key(|(now, _)| *now);
    timed.into_iter().map(|(_, body)| body).collect()
}
