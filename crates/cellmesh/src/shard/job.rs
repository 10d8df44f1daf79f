//! Running one function for some entities: lend it drafts, run it, and keep what it did or none of it.
//!
//! While it runs, a job only reads the world. So jobs that were lent different things can run on different threads.

use std::{
    any::Any,
    panic::{AssertUnwindSafe, catch_unwind},
};

use bytes::Bytes;

use super::{Effect, Mint, Resource, Shard, World, activity::Lanes, limits::Demand, post::Post};
use crate::{
    Ctx, Pose,
    blueprint::{Binding, Blueprint},
    component::Fields,
    function::{Access, Failure, Function, Input, Lender, Loan},
};

pub(super) struct Job<'b> {
    blueprint: &'b Blueprint,
    number: usize,
    turns: Vec<Turn<'b>>,
    /// For each turn, one for each component that the function may change.
    drafts: Vec<Option<Box<dyn Fields>>>,
    resources: Vec<Resource>,
}

struct Turn<'b> {
    index: usize,
    binding: &'b Binding,
    pose: Pose,
    effects: Vec<Effect>,
    result: Result<Bytes, Failure>,
    changed_resources: bool,
    undone: Option<Undone>,
}

/// Why nothing is kept of a turn.
enum Undone {
    Panicked(String),
    OverLimit(String),
    Backlogged,
}

/// What is left to do for one entity when its turn has been kept.
pub(super) struct Done {
    pub(super) index: usize,
    pub(super) effects: Vec<Effect>,
    pub(super) result: Result<Bytes, Failure>,
}

impl<'b> Job<'b> {
    pub(super) fn new(blueprint: &'b Blueprint, number: usize) -> Self {
        let (turns, drafts, resources) = Default::default();
        Self {
            blueprint,
            number,
            turns,
            drafts,
            resources,
        }
    }

    fn function(&self) -> &'b Function {
        &self.blueprint.functions[self.number]
    }

    fn written_slots(&self, binding: &'b Binding) -> impl Iterator<Item = Option<usize>> + use<'b> {
        let needs = self.function().accesses().zip(&binding.places);
        needs
            .filter(|(access, _)| matches!(access, Access::Component { writes: true, .. }))
            .map(|(_, slot)| *slot)
    }

    /// Gives an entity a turn, or names a component that rules it out: one that it lacks, or has though it must not.
    pub(super) fn add(
        &mut self,
        world: &mut World,
        index: usize,
        binding: &'b Binding,
    ) -> Result<(), &'static str> {
        let (side, needs) = (
            world.side(),
            self.function().accesses().zip(&binding.places),
        );
        let entity = &mut world.entities[index];
        for (access, slot) in needs.clone() {
            let has = || slot.is_some_and(|slot| entity.components.get(slot).is_some());
            match access {
                Access::Component {
                    spec,
                    required: true,
                    ..
                } if !has() => return Err(spec.name),
                Access::Returned(spec) if has() => return Err(spec.name),
                _ => {}
            }
        }
        let specs = &self.blueprint.kinds[entity.kind].layout(side).components;
        for slot in self.written_slots(binding) {
            self.drafts
                .push(slot.and_then(|slot| entity.components.lend(slot, &specs[slot])));
        }
        let pose = entity.pose;
        if self.turns.is_empty() {
            let written =
                needs.filter(|(access, _)| matches!(access, Access::Shared { writes: true, .. }));
            self.resources
                .extend(written.filter_map(|(_, place)| Some(world.resources.lend((*place)?))));
        }
        self.turns.push(Turn {
            index,
            binding,
            pose,
            effects: Vec::new(),
            result: Err(Failure::Panicked),
            changed_resources: false,
            undone: None,
        });
        Ok(())
    }

    pub(super) fn is_empty(&self) -> bool {
        self.turns.is_empty()
    }

    pub(super) fn run(
        &mut self,
        world: &World,
        post: &Post,
        lanes: &Lanes,
        mint: &mut Mint,
        input: Input<'_>,
    ) {
        let (function, lane) = (self.function(), lanes.of(self.number));
        let (drafts_each, mut drafts) = (
            self.drafts.len() / self.turns.len().max(1),
            &mut self.drafts[..],
        );
        let mut tiles_taken = 0;
        for turn in &mut self.turns {
            let (&id, entity) = world
                .entities
                .get_index(turn.index)
                .expect("nothing leaves while a job is lent to");
            let drafts = drafts.split_off_mut(..drafts_each).unwrap_or_default();
            let mut ctx = Ctx {
                world,
                id,
                entity,
                caller: input.caller,
                mint,
                effects: Vec::new(),
            };
            let run = || {
                let (pose, resources) = (Some(&mut turn.pose), self.resources.iter_mut());
                let loan = Loan {
                    pose,
                    drafts: drafts.iter_mut(),
                    resources,
                };
                let mut lender = Lender::new(&mut ctx, input, &turn.binding.places, loan);
                ((function.run)(&mut lender), lender.insertions)
            };
            let outcome = lane.during(entity.kind, id, || catch_unwind(AssertUnwindSafe(run)));

            let undone = match outcome {
                Err(panic) => Undone::Panicked(panic_message(&*panic)),
                Ok(_) if !turn.pose.is_finite() => {
                    Undone::Panicked(format!("{:?} is not finite", turn.pose))
                }
                // Only a caller who hears of it can be refused.
                Ok(_) if input.asker.is_some() && adds_to_backlog(world, &ctx.effects) => {
                    Undone::Backlogged
                }
                Ok((result, mut insertions)) => {
                    let reply_bytes = result.as_ref().map_or(0, Bytes::len);
                    let demand = Demand {
                        world,
                        post,
                        id,
                        entity,
                        effects: &ctx.effects,
                        reply_bytes,
                    };
                    match demand.check(&mut tiles_taken) {
                        Err(limit) => Undone::OverLimit(limit),
                        Ok(()) => {
                            ctx.effects.append(&mut insertions);
                            turn.result = result;
                            turn.effects = ctx.effects;
                            for resource in &mut self.resources {
                                turn.changed_resources |= resource.keep();
                            }
                            continue;
                        }
                    }
                }
            };
            turn.undone = Some(undone);
            drafts.fill_with(|| None);
            self.resources.iter_mut().for_each(Resource::undo);
        }
    }
}

fn adds_to_backlog(world: &World, effects: &[Effect]) -> bool {
    world.is_backlogged && effects.iter().any(Effect::commits)
        || world.is_caller_over_budget && effects.iter().any(Effect::queues)
}

pub(crate) fn panic_message(panic: &(dyn Any + Send)) -> String {
    let text = panic
        .downcast_ref::<String>()
        .map(String::as_str)
        .or(panic.downcast_ref().copied());
    text.unwrap_or("no message").to_owned()
}

impl Shard {
    /// Takes back what a job was lent, and keeps the changes of each turn that was not undone.
    pub(super) fn keep(&mut self, mut job: Job<'_>, trace: &Bytes, mut finish: impl FnMut(Done)) {
        let (function, side) = (job.function(), self.world.side());
        let moves = function
            .accesses()
            .any(|access| matches!(access, Access::Pose { writes: true }));
        let mut drafts = std::mem::take(&mut job.drafts).into_iter();
        for turn in std::mem::take(&mut job.turns) {
            let Turn {
                index,
                binding,
                pose,
                mut effects,
                mut result,
                changed_resources,
                undone,
            } = turn;
            let (&id, entity) = self
                .world
                .entities
                .get_index_mut(index)
                .expect("nothing leaves while a job is lent to");
            let kind = &job.blueprint.kinds[entity.kind];
            let mut changed_fields = false;
            for (slot, draft) in job
                .written_slots(binding)
                .zip(drafts.by_ref())
                .filter_map(|(slot, it)| slot.zip(it))
            {
                changed_fields |=
                    entity
                        .components
                        .keep(slot, &kind.layout(side).components[slot], draft);
            }
            let has_moved =
                moves && undone.is_none() && std::mem::replace(&mut entity.pose, pose) != pose;
            if changed_fields || has_moved || !effects.is_empty() {
                entity.changed_version = self.version;
                self.changed_version = self.version;
            }
            if changed_resources {
                self.changed_version = self.version;
            }
            if changed_fields || changed_resources || effects.iter().any(Effect::changes_entity) {
                effects.iter_mut().for_each(Effect::mark_as_paid);
            }

            match undone {
                Some(Undone::Panicked(panic)) => {
                    let message = format!(
                        "`{}` panicked for a {} and was undone: {panic}",
                        function.name, kind.name
                    );
                    self.out.log(Some(id), trace, message);
                }
                Some(Undone::OverLimit(limit)) => {
                    let message = format!(
                        "`{}` was undone for a {}: {limit}",
                        function.name, kind.name
                    );
                    self.out.log(Some(id), trace, message);
                    result = Err(Failure::OverLimit(limit));
                }
                Some(Undone::Backlogged) => {
                    self.out.overloaded_calls += 1;
                    result = Err(Failure::Backlogged);
                }
                None => {}
            }
            finish(Done {
                index,
                effects,
                result,
            });
        }
        job.resources
            .into_iter()
            .for_each(|resource| self.world.resources.take_back(resource));
    }
}
