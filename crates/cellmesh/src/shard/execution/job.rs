//! Running one function for some entities, and keeping all that it did for each, or none of it.
//!
//! A job has three stages:
//!
//! 1. It borrows the drafts and resources that the function may change.
//! 2. It runs, and only reads the world. Jobs that borrow different things can thus run at once.
//! 3. It gives them back, and the store keeps what differs.

use std::{
    any::Any,
    ops::Range,
    panic::{AssertUnwindSafe, catch_unwind},
};

use bytes::Bytes;

use super::{
    Effect,
    activity::{Probe, Probes},
    limits::{Demand, Limits},
};
use crate::{
    Ctx,
    blueprint::Binding,
    function::{Failure, Function, Incoming, Invocation, Loan},
    shard::{
        domain::Trace,
        entities::{Drafts, EntityRef, Key, Resource},
        outgoing::Outgoing,
        world::{IdGenerator, World},
    },
    trace::{self, Notes},
};

pub(super) struct Job<'b> {
    function: &'b Function,
    groups: Vec<Group<'b>>,
    resources: Vec<Resource>,
    stops: Vec<Stop>,
}

/// The entities of one kind.
struct Group<'b> {
    kind: usize,
    binding: &'b Binding,
    rows: Vec<Range<usize>>,
    drafts: Drafts,
}

/// An entity at which the function's loop has stopped. A handler stops at its only one.
struct Stop {
    key: Key,
    outcome: Result<Kept, Undone>,
}

/// What is left to do for an entity whose changes are kept.
pub(super) struct Kept {
    pub(super) effects: Vec<Effect>,
    pub(super) reply: Result<Bytes, Failure>,
}

/// Why nothing is kept for an entity.
enum Undone {
    Panicked { panic: String, is_system: bool },
    OverLimit(String),
    Backlogged,
}

impl<'b> Job<'b> {
    pub(super) fn new(function: &'b Function) -> Self {
        Self {
            function,
            groups: Vec::new(),
            resources: Vec::new(),
            stops: Vec::new(),
        }
    }

    pub(super) fn is_empty(&self) -> bool {
        self.groups.is_empty()
    }

    /// Adds rows of one kind, and borrows what the function may change for them.
    pub(super) fn add(
        &mut self,
        world: &mut World,
        kind: usize,
        binding: &'b Binding,
        rows: Vec<Range<usize>>,
    ) {
        if self.groups.is_empty() {
            self.resources.extend(
                binding
                    .changed_resources
                    .iter()
                    .map(|index| world.resources.lend(*index)),
            );
        }
        let drafts = world.entities.lend_drafts(
            kind,
            binding.changed_slots.iter().copied(),
            binding.changes_pose,
        );
        self.groups.push(Group {
            kind,
            binding,
            rows,
            drafts,
        });
    }

    /// Returns what the function has logged and added to its trace.
    pub(super) fn run(
        &mut self,
        limits: Limits<'_>,
        probes: &Probes,
        ids: &mut IdGenerator,
        input: Incoming<'_>,
    ) -> Notes {
        let Some(first) = self.groups.first() else {
            return Notes::default();
        };
        let probe = probes.of(first.binding.function);
        trace::capture(probe, input.is_traced, || {
            self.run_groups(limits, probe, ids, input)
        })
    }

    fn run_groups(
        &mut self,
        limits: Limits<'_>,
        probe: &Probe,
        ids: &mut IdGenerator,
        input: Incoming<'_>,
    ) {
        let world = limits.world;
        let mut tiles_taken = 0;
        for group in &mut self.groups {
            let table = &world.entities.tables()[group.kind];
            let mut rows = &group.rows[..];
            let mut next_row = 0;

            // One `catch_unwind` covers all rows up to the next stop.
            while let Some(first) = rows.first() {
                let row = first.start.max(next_row);
                let ctx = Ctx {
                    world,
                    table,
                    row,
                    caller: input.caller,
                    ids,
                    effects: Vec::new(),
                    placed: (!input.is_system).then(Default::default),
                };
                let loan = Loan {
                    components: group.drafts.components.iter_mut(),
                    poses: group.drafts.poses.as_deref_mut(),
                    resources: self.resources.iter_mut(),
                };
                let mut invocation =
                    Invocation::new(ctx, input, loan, &group.binding.places, rows, probe);
                let run = AssertUnwindSafe(|| (self.function.run)(&mut invocation));
                let returned = probe.during(group.kind, table.ids()[row], || catch_unwind(run));
                let Some((row, effects)) = invocation.into_stop() else {
                    break;
                };

                let entity = table.entity(row);
                let mut outcome = match returned {
                    Ok(reply) => check(
                        limits,
                        entity,
                        &group.drafts,
                        input,
                        Kept { effects, reply },
                        &mut tiles_taken,
                    ),
                    Err(panic) => Err(Undone::Panicked {
                        panic: panic_message(&*panic),
                        is_system: input.is_system,
                    }),
                };
                if let Ok(kept) = &mut outcome {
                    let mut has_paid = kept.effects.iter().any(Effect::changes_entity);
                    for resource in &mut self.resources {
                        has_paid |= resource.keep();
                    }
                    if kept.effects.iter().any(Effect::commits)
                        && (has_paid || group.drafts.has_changed_fields(table, row))
                    {
                        for effect in &mut kept.effects {
                            effect.mark_as_paid();
                        }
                    }
                } else {
                    group.drafts.undo(table, row);
                    for resource in &mut self.resources {
                        resource.undo();
                    }
                }
                self.stops.push(Stop {
                    key: entity.key(),
                    outcome,
                });

                next_row = row + 1;
                rows = &rows[rows.partition_point(|range| range.end <= next_row)..];
            }
        }
    }

    /// Gives back what was borrowed, and hands `take` each entity at which the function stopped.
    pub(super) fn finish(
        self,
        world: &mut World,
        out: &mut Outgoing,
        trace: &Trace,
        mut take: impl FnMut(Key, Kept),
    ) {
        for group in self.groups {
            world
                .entities
                .apply_drafts(group.kind, group.drafts, &group.rows);
        }
        for resource in self.resources {
            if world.resources.take_back(resource) {
                world.mark_changed();
            }
        }

        for Stop { key, outcome } in self.stops {
            let kept = outcome.unwrap_or_else(|undone| {
                let failure = undone.report(self.function, world.entities.at(key), out, trace);
                Kept {
                    effects: Vec::new(),
                    reply: Err(failure),
                }
            });
            take(key, kept);
        }
    }
}

/// Decides whether a function that has returned may be kept.
fn check(
    limits: Limits<'_>,
    entity: EntityRef<'_>,
    drafts: &Drafts,
    input: Incoming<'_>,
    kept: Kept,
    tiles_taken: &mut usize,
) -> Result<Kept, Undone> {
    if let Some(poses) = &drafts.poses
        && let pose = poses[entity.key().row()]
        && !pose.is_finite()
    {
        return Err(Undone::Panicked {
            panic: format!("{pose:?} is not finite"),
            is_system: input.is_system,
        });
    }

    // Only a caller who hears of it can be refused.
    if input.asker.is_some() {
        let adds_to_backlog =
            limits.storage.is_backlogged() && kept.effects.iter().any(Effect::commits);
        let adds_to_budget = input.is_over_budget && kept.effects.iter().any(Effect::queues);
        if adds_to_backlog || adds_to_budget {
            return Err(Undone::Backlogged);
        }
    }

    let reply_bytes = kept.reply.as_ref().map_or(0, Bytes::len);
    let demand = Demand {
        limits,
        entity,
        effects: &kept.effects,
        reply_bytes,
    };
    demand.check(tiles_taken).map_err(Undone::OverLimit)?;
    Ok(kept)
}

impl Undone {
    fn report(
        self,
        function: &Function,
        entity: EntityRef<'_>,
        out: &mut Outgoing,
        trace: &Trace,
    ) -> Failure {
        let name = function.name;
        let kind = entity.layout().kind_name;
        match self {
            Self::Panicked { panic, is_system } => {
                let message = format!("`{name}` panicked for a {kind} and was undone: {panic}");
                if is_system {
                    out.log_system_panic(entity.id(), message);
                } else {
                    out.log_error(Some(entity.id()), trace, message);
                }
                Failure::Panicked
            }
            Self::OverLimit(limit) => {
                out.log_error(
                    Some(entity.id()),
                    trace,
                    format!("`{name}` was undone for a {kind}: {limit}"),
                );
                Failure::OverLimit(limit)
            }
            Self::Backlogged => {
                out.metrics.overloaded_calls += 1;
                Failure::Backlogged
            }
        }
    }
}

pub(crate) fn panic_message(panic: &(dyn Any + Send)) -> String {
    let text = panic
        .downcast_ref::<String>()
        .map(String::as_str)
        .or(panic.downcast_ref().copied());
    text.unwrap_or("no message").to_owned()
}
