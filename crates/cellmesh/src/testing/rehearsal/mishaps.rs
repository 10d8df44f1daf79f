//! What a rehearsal does to a world.

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use cellmesh_proto::{
    machine::Library,
    shard::{Address, Records, Residence, Stored},
};
use prost::Message;

use super::{
    Stage, WARM_UP,
    report::{Trial, counted},
};
use crate::testing::{Code, Shard, World};

/// How long a split or a merge is given.
const REPARTITIONING_TIME: Duration = Duration::from_secs(8);
const CELLS_MAX: u32 = 4;
/// The time between one shard's move and the next.
const MOVE_GAP: Duration = Duration::from_millis(200);
/// The share of batches between pods that a bad network loses.
const NETWORK_FAULTS: f32 = 0.1;
const OUTAGE_TIME: Duration = Duration::from_secs(2);
/// A trial names so many of the fields that a kill has set back.
const FIELDS_SHOWN: usize = 4;

pub(super) enum Mishap {
    /// It shows what is wrong even in calm play.
    Nothing,
    Moves,
    Split,
    Merge,
    KilledGate,
    KilledBase,
    KilledCell,
    BadNetwork,
    /// SQL goes away, and then every pod dies.
    Blackout,
    Upgrade(Arc<dyn Library>),
}

impl Mishap {
    pub(super) fn schedule(rounds: u32, upgrade: Option<&Arc<dyn Library>>) -> Vec<Self> {
        use Mishap::*;

        let mut mishaps = vec![Nothing];
        for round in 0..rounds {
            mishaps.extend([Moves, KilledBase, Split, KilledCell, KilledGate]);
            if round == (rounds - 1) / 2 {
                mishaps.extend(upgrade.cloned().map(Upgrade));
            }
            mishaps.extend([BadNetwork, Merge, KilledBase, Blackout]);
        }
        mishaps
    }

    /// Whether the engine's guarantees let it undo what was not committed.
    pub(super) fn rolls_back(&self) -> bool {
        matches!(self, Self::KilledBase | Self::KilledCell | Self::Blackout)
    }

    pub(super) fn happen(&self, stage: &mut Stage) -> Trial {
        match self {
            Self::Nothing => {
                stage.play(WARM_UP);
                Trial::new("The bots played undisturbed")
            }
            Self::Moves => {
                let count = move_in_turn(stage);
                Trial::new(format!("All {count} shards moved to other pods"))
            }
            Self::Split => repartition(stage, CELLS_MAX),
            Self::Merge => repartition(stage, 1),
            // Each client loses its session with all that is under way in it, and resumes at another gate.
            Self::KilledGate => {
                stage.players.resume_all(&mut stage.world);
                Trial::new("The gate was killed")
            }
            Self::KilledBase => kill_one(stage, "base shard", |shard| !shard.0.is_cell()),
            Self::KilledCell => kill_one(stage, "cell", |shard| shard.0.is_cell()),
            Self::BadNetwork => {
                stage.world.set_network_faults(NETWORK_FAULTS);
                Trial::new("The network lost, repeated and delayed mail between pods")
            }
            Self::Blackout => {
                stage.world.set_storage_outage(true);
                stage.play(OUTAGE_TIME);
                let shards = stage.world.shards();
                let trial = kill(
                    &mut stage.world,
                    &shards,
                    "SQL was away, and then every pod was killed",
                );
                stage.world.set_storage_outage(false);
                trial
            }
            Self::Upgrade(library) => upgrade(stage, library),
        }
    }
}

fn move_in_turn(stage: &mut Stage) -> usize {
    let mut shards = stage.world.shards();
    stage.random.shuffle(&mut shards);
    for shard in &shards {
        stage.world.move_shard(*shard);
        stage.play(MOVE_GAP);
    }
    shards.len()
}

fn repartition(stage: &mut Stage, cells_max: u32) -> Trial {
    let cells = |world: &World| world.shards().iter().filter(|it| it.0.is_cell()).count();
    let before = cells(&stage.world);
    stage.world.set_cells(cells_max);
    stage.play(REPARTITIONING_TIME);
    let verb = if cells_max > 1 { "split" } else { "merge" };
    match cells(&stage.world) {
        after if after != before => Trial::new(format!(
            "Spaces were made to {verb}, which took the cells from {before} to {after}"
        )),
        _ if cells_max > 1 => Trial::skipped(
            "No split was tried: that takes a space without `never_split`, whose entities are spread over two view radii",
        ),
        _ => Trial::skipped("No merge was tried, as no space is split"),
    }
}

fn kill_one(stage: &mut Stage, what: &str, is_wanted: fn(&Shard) -> bool) -> Trial {
    let candidates = Vec::from_iter(stage.world.shards().into_iter().filter(is_wanted));
    match stage.random.choice(candidates) {
        Some(shard) => kill(&mut stage.world, &[shard], &format!("A {what} was killed")),
        None => Trial::skipped(format!("There was no {what} to kill")),
    }
}

fn kill(world: &mut World, shards: &[Shard], story: &str) -> Trial {
    let before = fields_in(world, shards);
    for shard in shards {
        world.crash(*shard);
    }
    let after = fields_in(world, shards);

    let mut set_back = BTreeMap::<&str, usize>::new();
    for (key @ (_, field), value) in &before {
        if after.get(key).is_some_and(|restored| restored != value) {
            *set_back.entry(field).or_default() += 1;
        }
    }
    let mut trial = Trial::new(story);
    if !set_back.is_empty() {
        let mut named = Vec::from_iter(set_back.iter().map(|(field, count)| {
            format!(
                "{field} in {}",
                counted(*count as u64, "entity", "entities")
            )
        }));
        if named.len() > FIELDS_SHOWN {
            named.splice(FIELDS_SHOWN.., ["more".to_owned()]);
        }
        let fields = named.join(", ");
        trial
            .setbacks
            .push(format!("uncommitted changes went back: {fields}"));
    }
    trial
}

/// Each field of each part that these shards run, as JSON.
fn fields_in(world: &World, shards: &[Shard]) -> BTreeMap<(Option<Address>, String), String> {
    let mut fields = BTreeMap::new();
    for shard in shards {
        let snapshot = Records::decode(&world.snapshot(*shard)[..]).unwrap_or_default();
        for record in snapshot.records {
            if record.residence() == Residence::Live
                && let Some(state) = Stored::entity_in(record.data)
            {
                let own = cellmesh_json::fields(&state.components).into_iter();
                fields.extend(own.map(|(name, value)| ((record.address, name), value)));
            }
        }
    }
    fields
}

/// As a new pod does, tries the new version on every shard before it takes any.
fn upgrade(stage: &mut Stage, library: &Arc<dyn Library>) -> Trial {
    let mut trial = Trial::new("The new version was rolled out, shard by shard");
    let code = Code::new(Arc::clone(library));
    let world = &mut stage.world;
    for shard in world.shards() {
        let seed = world.seed(shard.0, world.hosts[&shard.0].generation, world.now);
        if let Err(reason) = library.open(seed, world.snapshot(shard).into()) {
            let fault = format!("the new version cannot restore {shard:?}: {reason}");
            trial.faults.push(fault);
            return trial;
        }
    }
    world.deploy_code(code);
    move_in_turn(stage);
    trial
}
