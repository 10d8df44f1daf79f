//! The order of a game's systems, and which of them can run at once.

use std::any::TypeId;

use super::{Binding, KindPlan, distinct};
use crate::{
    Pose, System,
    function::{Access, Function},
    ids::Side,
};

/// Runs of systems, in order, none of which changes what another in its run takes.
pub(crate) type Schedule = Vec<Vec<Planned>>;

#[derive(Debug)]
pub(crate) struct Planned {
    pub(crate) function: usize,
    pub(crate) by_kind: Vec<Option<Binding>>,
}

pub(super) fn plan(
    kinds: &[KindPlan],
    orders: &[Vec<System>],
    functions: &[Function],
) -> Result<[Schedule; 2], String> {
    let number = |System(system): &System| {
        let number = functions
            .iter()
            .position(|function| function.identity == system.identity);
        number.ok_or_else(|| {
            format!(
                "the system `{}` is given an order, but no kind has it",
                system.name
            )
        })
    };
    let mut lists: Vec<Vec<usize>> = (kinds.iter().flat_map(|kind| &kind.layouts))
        .map(|layout| {
            layout
                .systems
                .iter()
                .map(|binding| binding.function)
                .collect()
        })
        .collect();
    for order in orders {
        lists.push(order.iter().map(number).collect::<Result<_, _>>()?);
    }
    let order = merge(&lists).map_err(|stuck| {
        let names: Vec<_> = stuck
            .into_iter()
            .map(|system| functions[system].name)
            .collect();
        format!(
            "the orders given for the systems `{}` contradict each other",
            names.join("`, `")
        )
    })?;
    distinct(
        "systems",
        order.iter().map(|system| functions[*system].name),
    )?;
    Ok([Side::Base, Side::Cell].map(|side| {
        let mut schedule = Schedule::new();
        for &function in &order {
            let binding = |kind: &KindPlan| {
                kind.layout(side)
                    .systems
                    .iter()
                    .find(|system| system.function == function)
                    .cloned()
            };
            let next = Planned {
                function,
                by_kind: kinds.iter().map(binding).collect(),
            };
            match schedule.last_mut() {
                _ if next.by_kind.iter().all(Option::is_none) => {}
                Some(run) if !run.iter().any(|other| conflict(other, &next, functions)) => {
                    run.push(next)
                }
                _ => schedule.push(vec![next]),
            }
        }
        schedule
    }))
}

/// One order that keeps each of these, taking from the earliest list that can go on. An error has what waits for itself.
fn merge(lists: &[Vec<usize>]) -> Result<Vec<usize>, Vec<usize>> {
    let (mut rests, mut order): (Vec<&[usize]>, _) =
        (lists.iter().map(Vec::as_slice).collect(), Vec::new());
    loop {
        rests.retain(|rest| !rest.is_empty());
        let Some(next) = rests
            .iter()
            .map(|rest| rest[0])
            .find(|head| rests.iter().all(|rest| !rest[1..].contains(head)))
        else {
            let stuck: std::collections::BTreeSet<_> = rests.iter().map(|rest| rest[0]).collect();
            return if stuck.is_empty() {
                Ok(order)
            } else {
                Err(stuck.into_iter().collect())
            };
        };
        for rest in rests.iter_mut().filter(|rest| rest[0] == next) {
            *rest = &rest[1..];
        }
        order.push(next);
    }
}

/// Something that a system takes.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Thing {
    /// A component or the pose, of the entities that it runs for.
    Own(TypeId),
    /// The same, of any entity.
    Any(TypeId),
    Shared(usize),
}

/// What it takes, and whether it changes that. What it asks of its `Ctx` or returns waits until all systems have run.
fn things(system: &Planned, functions: &[Function]) -> Vec<(Thing, bool)> {
    let pose = TypeId::of::<Pose>();
    let places = system
        .by_kind
        .iter()
        .flatten()
        .take(1)
        .flat_map(|it| &it.places);
    let things = functions[system.function]
        .accesses()
        .zip(places)
        .flat_map(|(access, place)| match access {
            Access::Pose { writes } => vec![(Thing::Own(pose), *writes)],
            Access::Component { spec, writes, .. } => vec![(Thing::Own(spec.type_id), *writes)],
            Access::Query(types) => types
                .iter()
                .chain([&pose])
                .map(|type_id| (Thing::Any(*type_id), false))
                .collect(),
            Access::Shared { writes, .. } => place
                .iter()
                .map(|place| (Thing::Shared(*place), *writes))
                .collect(),
            Access::Ctx | Access::Responder | Access::Returned(_) => Vec::new(),
        });
    things.collect()
}

fn conflict(a: &Planned, b: &Planned, functions: &[Function]) -> bool {
    let share_a_kind = a
        .by_kind
        .iter()
        .zip(&b.by_kind)
        .any(|(a, b)| a.is_some() && b.is_some());
    let overlap = |a: Thing, b: Thing| match (a, b) {
        (Thing::Own(a), Thing::Own(b)) => a == b && share_a_kind,
        (Thing::Own(a) | Thing::Any(a), Thing::Own(b) | Thing::Any(b)) => a == b,
        _ => a == b,
    };
    let others = things(b, functions);
    things(a, functions).into_iter().any(|(a, a_writes)| {
        others
            .iter()
            .any(|&(b, b_writes)| (a_writes || b_writes) && overlap(a, b))
    })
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
