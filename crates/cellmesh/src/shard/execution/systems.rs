//! Running the systems of one tick.
//!
//! Each system has its own ids and random numbers, and all effects wait for the last system. The
//! result therefore does not depend on whether systems that share nothing run at once or in turn.

use std::{sync::Arc, time::Instant};

use cellmesh_proto::shard::Timing;

use super::{activity::Probes, effects, job::Job, limits::Limits};
use crate::{
    blueprint::{Blueprint, Planned},
    function::Input,
    shard::{
        Shard,
        domain::NO_TRACE,
        mail, threads,
        world::{IdGenerator, World},
    },
};

/// One system's work in a tick.
struct SystemRun<'b> {
    name: &'static str,
    job: Job<'b>,
    ids: IdGenerator,
    nanos: u64,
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
            nanos: 0,
        }
    }

    fn run(&mut self, limits: Limits<'_>, probes: &Probes) {
        #[expect(
            clippy::disallowed_methods,
            reason = "what it measures goes to the metrics, and never into the game"
        )]
        let started = Instant::now();
        self.job
            .run(limits, probes, &mut self.ids, Input::from_engine(&[]));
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

pub(crate) fn run_systems(shard: &mut Shard) {
    let blueprint = Arc::clone(&shard.world.blueprint);
    let schedule = blueprint.schedule(shard.world.side());
    let is_parallel = shard.world.space().is_some_and(|space| space.parallel);
    let count = schedule.iter().map(Vec::len).sum();
    let mut shares =
        Vec::from_iter((0..count).map(|index| shard.world.ids.share(index, count))).into_iter();
    shard.world.entities.update_running();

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

            for SystemRun {
                name,
                job,
                ids,
                nanos,
            } in runs
            {
                shard.world.ids.skip_past(&ids);
                shard.out.metrics.timings.push(Timing {
                    system: name.to_owned(),
                    nanos,
                });
                job.finish(&mut shard.world, &mut shard.out, &NO_TRACE, |key, kept| {
                    asked.push((key, kept.effects))
                });
            }
        }
    }

    for (key, effects) in asked {
        effects::apply_all(shard, key, effects, &NO_TRACE);
    }
    mail::deliver_local(shard);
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
