//! The order of a game's systems, and which of them can run at once.

use std::{any::TypeId, collections::BTreeSet};

use super::{Binding, KindPlan, distinct};
use crate::{
    Pose, System,
    function::{Access, Function},
    ids::Side,
};

/// Stages of systems, in order. No system changes what another system in its stage reads or writes.
pub(crate) type Schedule = Vec<Vec<Planned>>;

#[derive(Debug)]
pub(crate) struct Planned {
    /// An index into the blueprint's functions.
    pub(crate) function: usize,
    /// The index of each kind that has the system, with the system's binding in that kind.
    pub(crate) kinds: Vec<(usize, Binding)>,
}

/// The schedules of base shards and of cells.
pub(super) fn plan(
    kinds: &[KindPlan],
    orders: &[Vec<System>],
    functions: &[Function],
) -> Result<[Schedule; 2], String> {
    // Each part orders its own systems, and the game can add further ordering constraints.
    let mut lists: Vec<Vec<usize>> = Vec::new();
    for layout in kinds.iter().flat_map(|kind| &kind.layouts) {
        lists.push(
            layout
                .systems
                .iter()
                .map(|binding| binding.function)
                .collect(),
        );
    }
    for order in orders {
        let mut list = Vec::new();
        for System(system) in order {
            let Some(index) = functions
                .iter()
                .position(|function| function.identity == system.identity)
            else {
                return Err(format!(
                    "the system `{}` is given an order, but no kind has it",
                    system.name
                ));
            };
            list.push(index);
        }
        lists.push(list);
    }

    let order = merge(&lists).map_err(|stuck| {
        let names = Vec::from_iter(stuck.into_iter().map(|system| functions[system].name));
        format!(
            "the orders given for the systems `{}` contradict each other",
            names.join("`, `")
        )
    })?;
    distinct(
        "systems",
        order.iter().map(|system| functions[*system].name),
    )?;
    Ok([Side::Base, Side::Cell].map(|side| into_stages(&order, kinds, side, functions)))
}

/// Merges the lists into one order that respects them all, always taking from the first list whose
/// head is not blocked. On a cycle, the error holds the blocked systems.
fn merge(lists: &[Vec<usize>]) -> Result<Vec<usize>, Vec<usize>> {
    let mut rests = Vec::from_iter(lists.iter().map(Vec::as_slice));
    let mut order = Vec::new();
    loop {
        rests.retain(|rest| !rest.is_empty());
        if rests.is_empty() {
            return Ok(order);
        }

        let heads = rests.iter().map(|rest| rest[0]);
        let waits = |head: &usize| rests.iter().any(|rest| rest[1..].contains(head));
        let Some(next) = heads.clone().find(|head| !waits(head)) else {
            return Err(BTreeSet::from_iter(heads).into_iter().collect());
        };
        for rest in &mut rests {
            if rest[0] == next {
                *rest = &rest[1..];
            }
        }
        order.push(next);
    }
}

fn into_stages(
    order: &[usize],
    kinds: &[KindPlan],
    side: Side,
    functions: &[Function],
) -> Schedule {
    let mut schedule = Schedule::new();
    for &function in order {
        let mut next = Planned {
            function,
            kinds: Vec::new(),
        };
        for (index, kind) in kinds.iter().enumerate() {
            if let Some(binding) = kind
                .layout(side)
                .systems
                .iter()
                .find(|system| system.function == function)
            {
                next.kinds.push((index, binding.clone()));
            }
        }
        if next.kinds.is_empty() {
            continue;
        }

        match schedule.last_mut() {
            Some(stage) if !stage.iter().any(|other| conflict(other, &next, functions)) => {
                stage.push(next)
            }
            _ => schedule.push(vec![next]),
        }
    }
    schedule
}

/// Something that a system reads or writes.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Target {
    /// A component or the pose of the entities that the system runs for.
    Own(TypeId),
    /// A component or the pose of any entity, read through a query.
    Any(TypeId),
    /// A resource or a state, by its index.
    Shared(usize),
}

/// A system's targets, each with whether the system writes to it. Effects and returned components
/// are left out, because they are applied only after all systems have run.
fn targets(system: &Planned, functions: &[Function]) -> Vec<(Target, bool)> {
    let pose = TypeId::of::<Pose>();
    let (_, binding) = &system.kinds[0];
    let mut targets = Vec::new();
    for (access, place) in functions[system.function].accesses().zip(&binding.places) {
        match access {
            Access::Pose { writes } => targets.push((Target::Own(pose), *writes)),
            Access::Component { spec, writes, .. } => {
                targets.push((Target::Own(spec.type_id), *writes))
            }
            Access::Query(types) => {
                for type_id in types.iter().chain([&pose]) {
                    targets.push((Target::Any(*type_id), false));
                }
            }
            Access::Shared { writes, .. } => {
                targets.extend(place.map(|index| (Target::Shared(index), *writes)))
            }
            Access::Ctx | Access::Responder | Access::Returned(_) => {}
        }
    }
    targets
}

/// Whether one of two systems writes what the other reads or writes.
fn conflict(first: &Planned, second: &Planned, functions: &[Function]) -> bool {
    let share_a_kind = first
        .kinds
        .iter()
        .any(|(kind, _)| second.kinds.iter().any(|(other, _)| kind == other));
    let others = targets(second, functions);
    for (target, writes) in targets(first, functions) {
        for &(other, other_writes) in &others {
            let overlap = match (target, other) {
                (Target::Own(one), Target::Own(other)) => one == other && share_a_kind,
                (Target::Own(one) | Target::Any(one), Target::Own(other) | Target::Any(other)) => {
                    one == other
                }
                _ => target == other,
            };
            if overlap && (writes || other_writes) {
                return true;
            }
        }
    }
    false
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn merging_keeps_every_order_or_names_the_cycle() {
        assert_eq!(
            merge(&[vec![0, 1], vec![2, 1, 3], vec![3, 4]]),
            Ok(vec![0, 2, 1, 3, 4])
        );
        assert_eq!(merge(&[vec![5, 0, 1], vec![1, 0]]), Err(vec![0, 1]));
    }
}
