//! How a space's first cell splits, shifts and merges its cells.
//!
//! Each change is a new plan, which is committed before any cell goes by it; ordinary crossings do the rest. A split takes
//! two plans: one names the new cell, and the next gives it its part once it runs. A cell that is in no plan empties itself
//! and closes. So a crash at any step leaves nothing to undo.

use std::collections::BTreeMap;

use bytes::Bytes;
use cellmesh_proto::{
    Micros, SECOND, ShardId,
    shard::{Id, Opening, Part, Plan, Record, Residence, ShardState, shard_state, stored::Body},
};

use super::{
    Shard,
    partition::{self, Change, Policy},
    records,
};

/// After a change, the cells' reports take this long to show its effect.
const SETTLING_TIME: Micros = 3 * SECOND;
const MERGE_DELAY: Micros = 15 * SECOND;
/// Each cell hears from all others.
const CELLS_MAX: usize = 64;

impl Shard {
    pub(super) fn adopt_committed_plan(&mut self) {
        let stored_version = self.commits.stored_version;
        if let Some((plan, _)) = self
            .neighbours
            .draft
            .take_if(|(_, version)| *version <= stored_version)
        {
            self.adopt_plan(plan);
            self.start_next_cell();
        }
    }

    pub(super) fn consider_plan(&mut self) {
        let Some(space) = self
            .world
            .space()
            .filter(|_| !self.world.is_vacant() && self.neighbours.draft.is_none())
        else {
            return;
        };
        let (neighbours, first_cell) = (&self.neighbours, self.world.first_cell);
        let is_whole = space.never_split || self.instances.closing;
        let cells_max = if is_whole {
            1
        } else {
            (self.splitting.cells_max as usize).clamp(1, CELLS_MAX)
        };
        let threshold_micros = self.splitting.above * space.period() as f32;
        let is_idle = neighbours.cells.len() == 1
            && (cells_max == 1 || (neighbours.tick_micros as f32) < threshold_micros);
        let is_settled = self.world.now >= neighbours.planned_at + SETTLING_TIME
            && neighbours
                .cells
                .keys()
                .all(|it| *it == first_cell || neighbours.agrees(*it));
        if neighbours.plan.next_cell.is_none() && (is_idle || !is_settled) {
            return;
        }
        let reported = neighbours
            .peers
            .iter()
            .filter_map(|(cell, peer)| Some((*cell, peer.load.clone()?)));
        let loads = &BTreeMap::from_iter(reported.chain([(first_cell, self.load())]));
        let may_merge = self.world.now >= neighbours.planned_at + MERGE_DELAY;
        let policy = Policy {
            first_cell,
            loads,
            threshold_micros,
            cells_max,
            spread_min: 2.0 * space.view_radius,
            may_merge,
        };
        let partition = neighbours
            .plan
            .partition
            .clone()
            .unwrap_or_else(|| partition::leaf(first_cell));
        let done = &mut self.out.repartitioning;
        let (partition, next_cell) = match neighbours.plan.next_cell.map(ShardId) {
            Some(next) if neighbours.standing_of(next).is_none() => return self.start_next_cell(),
            Some(next) => {
                let split = policy
                    .split(&partition, next)
                    .filter(|_| neighbours.cells.len() < cells_max);
                (
                    split.inspect(|_| done.splits += 1).unwrap_or(partition),
                    None,
                )
            }
            None => match policy.next(&partition) {
                None => return,
                Some(Change::Split) => (partition, Some(self.mint.cell().0)),
                Some(Change::Merge(merged)) => {
                    done.merges += 1;
                    (merged, None)
                }
                Some(Change::Shift(shifted)) => {
                    done.shifts += 1;
                    (shifted, None)
                }
            },
        };
        let plan = Plan {
            version: self.neighbours.plan.version + 1,
            partition: Some(partition),
            next_cell,
            tick_at: self.next_tick_at,
        };
        self.neighbours.draft = Some((plan, self.version));
        self.save_soon();
    }

    /// Doing it again changes nothing.
    fn start_next_cell(&mut self) {
        let next = self
            .neighbours
            .plan
            .next_cell
            .filter(|next| !self.instances.openings.contains_key(&ShardId(*next)));
        let Some((shard, space)) = next.zip(self.world.space()) else {
            return;
        };
        let (first_cell, name) = (
            Some(self.world.first_cell.0),
            format!("cell/{}+{shard:016x}", space.name),
        );
        let neighbours = Some(shard_state::Neighbours {
            plan: Some(self.neighbours.plan.clone()),
            ..Default::default()
        });
        let state = ShardState {
            template: space.name.clone(),
            first_cell,
            neighbours,
            ..ShardState::default()
        };
        let (address, data) = (
            Some(Id::of_shard(ShardId(shard)).part(Part::Shard)),
            records::encode(Body::Shard(state.into()), 0),
        );
        let records = vec![Record {
            address,
            hop: 0,
            residence: Residence::Live.into(),
            data,
            ..Record::default()
        }];
        self.request_opening(
            Opening {
                shard,
                name,
                records,
                first_cell,
            },
            &Bytes::new(),
        );
    }
}
