//! Running the systems of one tick.

use std::{sync::Arc, time::Instant};

use bytes::Bytes;
use cellmesh_proto::shard::Timing;

use super::{Mint, Shard, World, activity::Lanes, job::Job, post::Post};
use crate::{blueprint::Planned, function::Input};

/// One system's work in a tick.
struct Pass<'b> {
    job: Job<'b>,
    name: &'static str,
    mint: Mint,
    nanos: u64,
}

impl Pass<'_> {
    fn run(&mut self, world: &World, post: &Post, lanes: &Lanes) {
        #[expect(
            clippy::disallowed_methods,
            reason = "what it measures goes to the metrics, and never into the game"
        )]
        let started = Instant::now();
        self.job
            .run(world, post, lanes, &mut self.mint, Input::from_engine(&[]));
        self.nanos = started.elapsed().as_nanos() as u64;
    }
}

impl Shard {
    /// Each system has its own ids and random numbers, and its effects wait for the last system. So nothing depends on
    /// whether those that do not conflict run at once or in turn.
    pub(super) fn run_systems(&mut self) {
        let blueprint = Arc::clone(&self.world.blueprint);
        let (schedule, parallel) = (
            blueprint.schedule(self.world.side()),
            self.world.space().is_some_and(|it| it.parallel),
        );
        let count = schedule.iter().map(Vec::len).sum();
        let mut mints =
            Vec::from_iter((0..count).map(|index| self.mint.share(index, count))).into_iter();
        let (mut asked, no_trace) = (Vec::new(), Bytes::new());
        for together in schedule
            .iter()
            .flat_map(|run| run.chunks(if parallel { run.len() } else { 1 }))
        {
            let passes = together.iter().zip(mints.by_ref()).map(|(system, mint)| {
                let job = self.gather(Job::new(&blueprint, system.function), system);
                Pass {
                    job,
                    name: blueprint.functions[system.function].name,
                    mint,
                    nanos: 0,
                }
            });
            let mut passes: Vec<_> = passes.filter(|pass| !pass.job.is_empty()).collect();
            let (world, post, lanes) = (&self.world, &self.post, &*self.lanes);
            match &mut passes[..] {
                [] => {}
                [only] => only.run(world, post, lanes),
                [first, others @ ..] => super::spread::pool().in_place_scope(|scope| {
                    others
                        .iter_mut()
                        .for_each(|pass| scope.spawn(move |_| pass.run(world, post, lanes)));
                    first.run(world, post, lanes);
                }),
            }
            for Pass {
                job,
                name,
                mint,
                nanos,
            } in passes
            {
                self.mint.pass(&mint);
                self.out.timing(Timing {
                    system: name.to_owned(),
                    nanos,
                });
                self.keep(job, &no_trace, |done| {
                    asked.extend((!done.effects.is_empty()).then_some(done))
                });
            }
        }
        asked
            .into_iter()
            .for_each(|done| self.apply_all(done.index, done.effects, &no_trace));
        self.deliver_local();
    }

    fn gather<'b>(&mut self, mut job: Job<'b>, system: &'b Planned) -> Job<'b> {
        for index in 0..self.world.entities.len() {
            let entity = &self.world.entities[index];
            let runs = entity.exit.is_none() && !entity.is_dormant();
            if let Some(binding) = system.by_kind[entity.kind].as_ref().filter(|_| runs) {
                let _ = job.add(&mut self.world, index, binding);
            }
        }
        job
    }
}
