//! Running the systems of one tick.
//!
//! Each system has its own ids and random numbers, and all effects wait for the last system. The
//! result therefore does not depend on whether systems that share nothing run at once or in turn.

use std::sync::{Arc, atomic::Ordering};

use cellmesh_proto::shard::Timing;

use super::{activity::Probes, effects, job::Job, limits::Limits};
use crate::{
    blueprint::{Blueprint, Planned},
    function::Incoming,
    shard::{
        Shard,
        domain::NO_TRACE,
        observation::{TailedStates, stopwatch},
        threads,
        world::{IdGenerator, World},
    },
    trace::Notes,
};

/// One system's work in a tick.
struct SystemRun<'b> {
    name: &'static str,
    job: Job<'b>,
    ids: IdGenerator,
    has_used_ids_or_chance: bool,
    nanos: u64,
    notes: Notes,
}

impl<'b> SystemRun<'b> {
    fn new(
        blueprint: &'b Blueprint,
        world: &mut World,
        system: &'b Planned,
        ids: IdGenerator,
    ) -> Self {
        let function = &blueprint.functions[system.function];
        let mut job = Job::new(function);
        for (kind, binding) in &system.kinds {
            let rows = world.entities.tables()[*kind]
                .select(&binding.required_slots, &binding.returned_slots);
            if !rows.is_empty() {
                job.add(world, *kind, binding, rows);
            }
        }
        Self {
            name: function.name,
            job,
            ids,
            has_used_ids_or_chance: false,
            nanos: 0,
            notes: Notes::default(),
        }
    }

    fn run(&mut self, limits: Limits<'_>, probes: &Probes) {
        let started = stopwatch();
        let ids_before = self.ids.clone();
        self.notes = self
            .job
            .run(limits, probes, &mut self.ids, Incoming::for_system());
        self.has_used_ids_or_chance = self.ids != ids_before;
        self.nanos = started.elapsed().as_nanos() as u64;
    }
}

/// Whether some system has an entity to run for. A base shard ticks only then.
pub(crate) fn has_system_work(world: &mut World) -> bool {
    world.entities.update_running();
    let systems = world.blueprint.schedule(world.side()).iter().flatten();
    systems
        .flat_map(|system| &system.kinds)
        .any(|(kind, _)| world.entities.tables()[*kind].has_running())
}

/// Says whether the systems have gone by the world's state alone, and have asked for nothing. If
/// they have also changed nothing, they would do the same in the next tick.
pub(crate) fn run_systems(shard: &mut Shard) -> bool {
    shard.world.clock_was_read.store(false, Ordering::Relaxed);
    let mut has_used_ids_or_chance = false;
    let blueprint = Arc::clone(&shard.world.blueprint);
    let schedule = blueprint.schedule(shard.world.side());
    let is_parallel = shard.world.space().is_some_and(|space| space.parallel);
    let count = schedule.iter().map(Vec::len).sum();
    let mut shares =
        Vec::from_iter((0..count).map(|index| shard.world.ids.share(index, count))).into_iter();
    shard.world.entities.update_running();

    let tailed = TailedStates::take(&shard.observation, &shard.world);
    let mut asked = Vec::new();
    for stage in schedule {
        for together in stage.chunks(if is_parallel { stage.len() } else { 1 }) {
            let mut runs = Vec::new();
            for (system, ids) in together.iter().zip(&mut shares) {
                let run = SystemRun::new(&blueprint, &mut shard.world, system, ids);
                if !run.job.is_empty() {
                    runs.push(run);
                }
            }

            run_at_once(&mut runs, Limits::of(shard), &shard.execution.probes);

            for run in runs {
                has_used_ids_or_chance |= run.has_used_ids_or_chance;
                shard.world.ids.skip_past(&run.ids);
                shard.out.metrics.timings.push(Timing {
                    system: run.name.to_owned(),
                    nanos: run.nanos,
                });
                shard.observation.log(run.notes.lines, &NO_TRACE);
                run.job
                    .finish(&mut shard.world, &mut shard.out, &NO_TRACE, |key, kept| {
                        asked.push((key, kept.effects))
                    });
            }
        }
    }

    let has_read_clock = shard.world.clock_was_read.load(Ordering::Relaxed);
    let are_systems_repeatable = asked.is_empty() && !has_used_ids_or_chance && !has_read_clock;
    for (key, effects) in asked {
        effects::apply_all(shard, key, effects, &NO_TRACE);
    }
    tailed.report_changes(&mut shard.observation, &shard.world);
    are_systems_repeatable
}

fn run_at_once(runs: &mut [SystemRun<'_>], limits: Limits<'_>, probes: &Probes) {
    match runs {
        [] => {}
        [only] => only.run(limits, probes),
        [first, others @ ..] => threads::pool().in_place_scope(|scope| {
            for run in others {
                scope.spawn(move |_| run.run(limits, probes));
            }
            first.run(limits, probes);
        }),
    }
}
