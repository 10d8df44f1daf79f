//! How a space's first cell splits, shifts and merges its cells.
//!
//! Each change is a new plan, which is committed before any cell goes by it. Ordinary crossings then
//! do the rest. A split takes two plans: one names the new cell, and the next gives it its part once
//! it runs. A cell that is in no plan empties itself and closes. A crash at any step therefore
//! leaves nothing to undo.
//!
//! | In the plan, a cell is | And |
//! |---|---|
//! | Named, with no part | Is being opened |
//! | Given a part of the space | Runs the entities there |
//! | Absent | Hands its entities on, and closes |

use std::collections::BTreeMap;

use cellmesh_proto::{
    Micros, SECOND, ShardId,
    shard::{Opening, Plan, ShardState, shard_state},
};

use super::{
    neighbours,
    partition::{self, Change, Policy},
};
use crate::shard::{Shard, domain::NO_TRACE, mail, storage};

/// After a change, the cells' reports take this long to show its effect.
const SETTLING_TIME: Micros = 3 * SECOND;
const MERGE_DELAY: Micros = 15 * SECOND;
/// Each cell hears from all others, so their number is limited.
const CELLS_MAX: usize = 64;

pub(crate) fn adopt_committed_plan(shard: &mut Shard) {
    let stored_version = shard.storage.stored_version();
    let cell = shard.role.cell_mut();
    if let Some((plan, _)) = cell
        .neighbours
        .draft
        .take_if(|(_, version)| *version <= stored_version)
    {
        neighbours::adopt_plan(cell, &mut shard.world, plan);
        start_next_cell(shard);
    }
}

/// Drafts the next plan, if the load calls for one.
pub(super) fn consider(shard: &mut Shard) {
    let world = &shard.world;
    let (Some(cell), Some(space)) = (shard.role.as_cell(), world.space()) else {
        return;
    };
    let neighbours = &cell.neighbours;
    if world.lacks_space() || neighbours.draft.is_some() {
        return;
    }

    let stays_whole = space.never_split || cell.instance.is_closing();
    let cells_max = if stays_whole {
        1
    } else {
        (cell.splitting.cells_max as usize).clamp(1, CELLS_MAX)
    };
    let threshold_micros = cell.splitting.above * space.period() as f32;
    let is_fine_whole = neighbours.parts.len() == 1
        && (cells_max == 1 || (cell.tick_micros as f32) < threshold_micros);
    let has_settled =
        world.now >= neighbours.planned_at + SETTLING_TIME && neighbours.all_agree(world.shard);
    let next_cell = neighbours.plan.next_cell.map(ShardId);
    if next_cell.is_none() && (is_fine_whole || !has_settled) {
        return;
    }
    if next_cell.is_some_and(|next| neighbours.status_of(next).is_none()) {
        start_next_cell(shard);
        return;
    }

    let reported = neighbours
        .by_cell
        .iter()
        .filter_map(|(id, neighbour)| Some((*id, neighbour.load.clone()?)));
    let policy = Policy {
        first_cell: world.shard,
        loads: &BTreeMap::from_iter(reported.chain([(world.shard, neighbours::load(cell, world))])),
        threshold_micros,
        cells_max,
        spread_min: 2.0 * space.view_radius,
        may_merge: world.now >= neighbours.planned_at + MERGE_DELAY,
    };
    let mut partition = neighbours
        .plan
        .partition
        .clone()
        .unwrap_or_else(|| partition::leaf(world.shard));
    let mut plan = Plan {
        version: neighbours.plan.version + 1,
        tick_at: shard.schedule.next_tick_at(),
        ..Plan::default()
    };
    let counts = &mut shard.out.metrics.repartitioning;

    if let Some(next) = next_cell {
        // If the load has gone meanwhile, the new cell gets no part, and closes again.
        if neighbours.parts.len() < cells_max
            && let Some(split) = policy.split(&partition, next)
        {
            counts.splits += 1;
            partition = split;
        }
    } else {
        match policy.next(&partition) {
            None => return,
            Some(Change::Split) => plan.next_cell = Some(shard.world.ids.cell().0),
            Some(Change::Merge(merged)) => {
                counts.merges += 1;
                partition = merged;
            }
            Some(Change::Shift(shifted)) => {
                counts.shifts += 1;
                partition = shifted;
            }
        }
    }

    plan.partition = Some(partition);
    shard.role.cell_mut().neighbours.draft = Some((plan, shard.world.version()));
    storage::save_soon(shard);
}

/// Starts the cell that the plan names. Doing so again changes nothing.
fn start_next_cell(shard: &mut Shard) {
    let plan = &shard.role.cell_mut().neighbours.plan;
    let (Some(next), Some(space)) = (plan.next_cell.map(ShardId), shard.world.space()) else {
        return;
    };
    if shard.mail.instances.is_opening(next) {
        return;
    }

    let first_cell = Some(shard.world.first_cell.0);
    let state = ShardState {
        template: space.name.clone(),
        first_cell,
        neighbours: Some(shard_state::Neighbours {
            plan: Some(plan.clone()),
            ..Default::default()
        }),
        ..ShardState::default()
    };
    let name = format!("cell/{}+{:016x}", space.name, next.0);
    let records = storage::first_records(next, state, None);
    mail::request_opening(
        shard,
        Opening {
            shard: next.0,
            name,
            records,
            first_cell,
        },
        &NO_TRACE,
    );
}
