//! Running one function for some entities: lend it drafts, run it, and keep what it did or none of it.
//!
//! While it runs, a job only reads the world. So jobs that were lent different things can run on different threads.

use std::{
    any::Any,
    panic::{AssertUnwindSafe, catch_unwind},
};

use bytes::Bytes;

use super::{Effect, Mint, Resource, Shard, World, activity::Lanes};
use crate::{
    Ctx, Fault, Pose,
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
    changed_resources: bool,
    /// How many turns were undone because too much waits.
    overloaded: u32,
}

struct Turn<'b> {
    index: usize,
    binding: &'b Binding,
    pose: Pose,
    effects: Vec<Effect>,
    result: Result<Bytes, Failure>,
    panic: Option<String>,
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
        Self { blueprint, number, turns, drafts, resources, changed_resources: false, overloaded: 0 }
    }

    fn function(&self) -> &'b Function {
        &self.blueprint.functions[self.number]
    }

    fn written_slots(&self, binding: &'b Binding) -> impl Iterator<Item = Option<usize>> + use<'b> {
        let needs = self.function().accesses().zip(&binding.places);
        needs.filter(|(access, _)| matches!(access, Access::Component { writes: true, .. })).map(|(_, slot)| *slot)
    }

    /// Gives an entity a turn, or names a component that rules it out: one that it lacks, or has though it must not.
    pub(super) fn add(&mut self, world: &mut World, index: usize, binding: &'b Binding) -> Result<(), &'static str> {
        let (side, needs) = (world.side(), self.function().accesses().zip(&binding.places));
        let entity = &mut world.entities[index];
        for (access, slot) in needs.clone() {
            let has = || slot.is_some_and(|slot| entity.components.get(slot).is_some());
            match access {
                Access::Component { spec, required: true, .. } if !has() => return Err(spec.name),
                Access::Returned(spec) if has() => return Err(spec.name),
                _ => {}
            }
        }
        let specs = &self.blueprint.kinds[entity.kind].layout(side).components;
        for slot in self.written_slots(binding) {
            self.drafts.push(slot.and_then(|slot| entity.components.lend(slot, &specs[slot])));
        }
        let pose = entity.pose;
        if self.turns.is_empty() {
            let written = needs.filter(|(access, _)| matches!(access, Access::Shared { writes: true, .. }));
            self.resources.extend(written.filter_map(|(_, place)| Some(world.resources.lend((*place)?))));
        }
        self.turns.push(Turn {
            index,
            binding,
            pose,
            effects: Vec::new(),
            result: Err(Failure::Panicked),
            panic: None,
        });
        Ok(())
    }

    pub(super) fn is_empty(&self) -> bool {
        self.turns.is_empty()
    }

    pub(super) fn run(&mut self, world: &World, lanes: &Lanes, mint: &mut Mint, input: Input<'_>) {
        let (function, lane) = (self.function(), lanes.of(self.number));
        let (drafts_each, mut drafts) = (self.drafts.len() / self.turns.len().max(1), &mut self.drafts[..]);
        for turn in &mut self.turns {
            let (&id, entity) = world.entities.get_index(turn.index).expect("nothing leaves while a job is lent to");
            let drafts = drafts.split_off_mut(..drafts_each).unwrap_or_default();
            let mut ctx = Ctx { world, id, entity, caller: input.caller, mint, effects: Vec::new() };
            let run = || {
                let (pose, resources) = (Some(&mut turn.pose), self.resources.iter_mut());
                let loan = Loan { pose, drafts: drafts.iter_mut(), resources };
                let mut lender = Lender::new(&mut ctx, input, &turn.binding.places, loan);
                ((function.run)(&mut lender), lender.insertions)
            };
            let outcome = lane.during(entity.kind, id, || catch_unwind(AssertUnwindSafe(run)));
            // Only a caller who hears of it can be refused.
            let is_too_much = input.asker.is_some()
                && (world.is_backlogged && ctx.effects.iter().any(Effect::commits)
                    || world.is_caller_over_budget && ctx.effects.iter().any(Effect::queues));
            match outcome.map_err(|panic| panic_message(&*panic)) {
                Ok((result, mut insertions)) if turn.pose.is_finite() && !is_too_much => {
                    ctx.effects.append(&mut insertions);
                    (turn.result, turn.effects) = (result, ctx.effects);
                    self.resources.iter_mut().for_each(|resource| self.changed_resources |= resource.keep());
                }
                undone => {
                    if undone.is_ok() && is_too_much {
                        self.overloaded += 1;
                        let refusal = Fault::Overloaded.because("Too much waits to be saved.".to_owned());
                        (turn.result, turn.pose) = (Err(Failure::Refused(refusal)), entity.pose);
                    } else {
                        turn.panic = Some(undone.err().unwrap_or_else(|| format!("{:?} is not finite", turn.pose)));
                    }
                    drafts.fill_with(|| None);
                    self.resources.iter_mut().for_each(Resource::undo);
                }
            }
        }
    }
}

pub(crate) fn panic_message(panic: &(dyn Any + Send)) -> String {
    let text = panic.downcast_ref::<String>().map(String::as_str).or(panic.downcast_ref().copied());
    text.unwrap_or("no message").to_owned()
}

impl Shard {
    /// Takes back what a job was lent, and keeps the changes of each turn that did not panic.
    pub(super) fn keep(&mut self, mut job: Job<'_>, trace: &Bytes, mut finish: impl FnMut(Done)) {
        let (function, side) = (job.function(), self.world.side());
        let moves = function.accesses().any(|access| matches!(access, Access::Pose { writes: true }));
        let mut drafts = std::mem::take(&mut job.drafts).into_iter();
        for Turn { index, binding, pose, effects, result, panic } in std::mem::take(&mut job.turns) {
            let (&id, entity) =
                self.world.entities.get_index_mut(index).expect("nothing leaves while a job is lent to");
            let (kind, mut changed) = (&job.blueprint.kinds[entity.kind], !effects.is_empty());
            for (slot, draft) in job.written_slots(binding).zip(drafts.by_ref()).filter_map(|(slot, it)| slot.zip(it)) {
                changed |= entity.components.keep(slot, &kind.layout(side).components[slot], draft);
            }
            match panic {
                Some(panic) => {
                    let message = format!("`{}` panicked for a {} and was undone: {panic}", function.name, kind.name);
                    self.out.log(Some(id), trace, message);
                }
                None if moves => changed |= std::mem::replace(&mut entity.pose, pose) != pose,
                None => {}
            }
            if changed {
                (entity.changed_version, self.changed_version) = (self.version, self.version);
            }
            finish(Done { index, effects, result });
        }
        self.out.overloaded_calls += job.overloaded;
        if job.changed_resources {
            self.changed_version = self.version;
        }
        job.resources.into_iter().for_each(|resource| self.world.resources.take_back(resource));
    }
}
