//! A space as a tree of rectangles, and how that should change with the load.

use std::collections::BTreeMap;

use cellmesh_proto::{
    ShardId,
    shard::{Partition, Rect, border::Load},
};

use crate::Vec3;

/// Two neighbours merge when together they take less than this share of what splits one.
const MERGE_BELOW: f32 = 0.4;
/// A border shifts when a cell beside it takes this share of that, and one side has this much more of the work than is fair.
const SHIFT_ABOVE: f32 = 0.5;
const IMBALANCE_MAX: f32 = 0.15;

/// A rectangle on the ground plane, by axis: x, then z.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Bounds {
    pub(super) min: [f32; 2],
    pub(super) max: [f32; 2],
}

impl Bounds {
    pub(super) const ALL: Self = Self {
        min: [f32::NEG_INFINITY; 2],
        max: [f32::INFINITY; 2],
    };
    pub(super) const NONE: Self = Self {
        min: Self::ALL.max,
        max: Self::ALL.min,
    };

    pub(super) fn of(rect: Option<Rect>) -> Self {
        rect.map_or(Self::NONE, |rect| Self {
            min: [rect.min_x, rect.min_z],
            max: [rect.max_x, rect.max_z],
        })
    }

    pub(super) fn rect(self) -> Rect {
        Rect {
            min_x: self.min[0],
            min_z: self.min[1],
            max_x: self.max[0],
            max_z: self.max[1],
        }
    }

    pub(super) fn contains(&self, Vec3 { x, z, .. }: Vec3) -> bool {
        self.min[0] <= x && x <= self.max[0] && self.min[1] <= z && z <= self.max[1]
    }

    pub(super) fn grown(self, by: f32) -> Self {
        if self == Self::NONE {
            self
        } else {
            Self {
                min: self.min.map(|min| min - by),
                max: self.max.map(|max| max + by),
            }
        }
    }

    pub(super) fn joined(self, other: Self) -> Self {
        Self {
            min: [0, 1].map(|it| self.min[it].min(other.min[it])),
            max: [0, 1].map(|it| self.max[it].max(other.max[it])),
        }
    }

    pub(super) fn with(self, Vec3 { x, z, .. }: Vec3) -> Self {
        self.joined(Self {
            min: [x, z],
            max: [x, z],
        })
    }
}

pub(super) fn leaf(cell: ShardId) -> Partition {
    Partition {
        cell: cell.0,
        ..Partition::default()
    }
}

pub(super) fn cell_at(partition: &Partition, position: Vec3) -> ShardId {
    let is_high = [position.x, position.z][partition.axis as usize % 2] >= partition.at;
    partition
        .halves
        .get(usize::from(is_high))
        .map_or(ShardId(partition.cell), |half| cell_at(half, position))
}

pub(super) fn cells(partition: &Partition, bounds: Bounds) -> Vec<(ShardId, Bounds)> {
    let [low, high] = &partition.halves[..] else {
        return vec![(ShardId(partition.cell), bounds)];
    };
    let axis = partition.axis as usize % 2;
    let mut below = bounds;
    let mut above = bounds;
    let at = partition.at.max(bounds.min[axis]).min(bounds.max[axis]);
    below.max[axis] = at;
    above.min[axis] = at;
    [cells(low, below), cells(high, above)].concat()
}

/// What to do next.
#[derive(Debug, PartialEq)]
pub(super) enum Change {
    /// Once there is a cell for it: [`Policy::split`].
    Split,
    Merge(Partition),
    Shift(Partition),
}

pub(super) struct Policy<'a> {
    pub(super) first_cell: ShardId,
    pub(super) loads: &'a BTreeMap<ShardId, Load>,
    /// A cell splits when its tick takes this long.
    pub(super) threshold_micros: f32,
    pub(super) cells_max: usize,
    /// Work that lies closer together than this is not cut, for each half would need ghosts of all the other.
    pub(super) spread_min: f32,
    /// Whether the last change is so long ago that quiet cells may merge.
    pub(super) may_merge: bool,
}

impl Policy<'_> {
    pub(super) fn next(&self, partition: &Partition) -> Option<Change> {
        let count = cells(partition, Bounds::ALL).len();
        let quietest = self.best(partition, &|node| {
            let [low, high] = &node.halves[..] else {
                return None;
            };
            let survivor = if high.cell == self.first_cell.0 {
                high
            } else {
                low
            };
            (low.halves.len() + high.halves.len() == 0)
                .then(|| (-self.micros(node).sum::<f32>(), survivor.clone()))
        });
        match quietest {
            Some((micros, merged))
                if count > self.cells_max
                    || self.may_merge && -micros < MERGE_BELOW * self.threshold_micros =>
            {
                Some(Change::Merge(merged))
            }
            _ if count < self.cells_max && self.split(partition, ShardId(0)).is_some() => {
                Some(Change::Split)
            }
            _ => self
                .best(partition, &|node| self.shifted(node))
                .map(|(_, shifted)| Change::Shift(shifted)),
        }
    }

    /// Cuts the busiest cell that can be cut, at the median of its work.
    pub(super) fn split(&self, partition: &Partition, new: ShardId) -> Option<Partition> {
        let split = self.best(partition, &|node| {
            let load = self.loads.get(&ShardId(node.cell)).filter(|load| {
                node.halves.is_empty() && load.micros as f32 >= self.threshold_micros
            })?;
            let axis = u32::from(self.spread(node, 1) > self.spread(node, 0));
            // Between two entities, and not on one.
            let at = self
                .quantile(node, axis, 0.45)?
                .midpoint(self.quantile(node, axis, 0.55)?);
            let cut = Partition {
                cell: 0,
                axis,
                at,
                halves: vec![node.clone(), leaf(new)],
            };
            (self.spread(node, axis) >= self.spread_min).then_some((load.weight as f32, cut))
        });
        split.map(|(_, partition)| partition)
    }

    fn shifted(&self, node: &Partition) -> Option<(f32, Partition)> {
        let low = node.halves.first()?;
        let weight = |part: &Partition| {
            self.loads_in(part)
                .map(|load| load.weight as f32)
                .sum::<f32>()
        };
        let fair = cells(low, Bounds::ALL).len() as f32 / cells(node, Bounds::ALL).len() as f32;
        let imbalance = (weight(low) / weight(node) - fair).abs();
        let at = self.quantile(node, node.axis, fair)?;
        let is_busy = self
            .micros(node)
            .any(|micros| micros >= SHIFT_ABOVE * self.threshold_micros);
        let helps = self.spread(node, node.axis) >= self.spread_min
            && (at - node.at).abs() >= self.spread_min / 16.0;
        (is_busy && helps && imbalance > IMBALANCE_MAX)
            .then(|| (imbalance, Partition { at, ..node.clone() }))
    }

    /// The tiling with the one node replaced whose replacement has the highest score.
    fn best(
        &self,
        node: &Partition,
        offer: &impl Fn(&Partition) -> Option<(f32, Partition)>,
    ) -> Option<(f32, Partition)> {
        let within = node.halves.iter().enumerate().filter_map(|(side, half)| {
            let (score, half) = self.best(half, offer)?;
            let mut node = node.clone();
            node.halves[side] = half;
            Some((score, node))
        });
        within.chain(offer(node)).max_by(|a, b| a.0.total_cmp(&b.0))
    }

    fn loads_in(&self, node: &Partition) -> impl Iterator<Item = &Load> {
        cells(node, Bounds::ALL)
            .into_iter()
            .filter_map(|(cell, _)| self.loads.get(&cell))
    }

    fn micros(&self, node: &Partition) -> impl Iterator<Item = f32> {
        self.loads_in(node).map(|load| load.micros as f32)
    }

    /// How far apart the middle three quarters of the work lie.
    fn spread(&self, node: &Partition, axis: u32) -> f32 {
        self.quantile(node, axis, 0.875)
            .zip(self.quantile(node, axis, 0.125))
            .map_or(0.0, |(high, low)| high - low)
    }

    fn quantile(&self, node: &Partition, axis: u32, share: f32) -> Option<f32> {
        let samples = self.loads_in(node).flat_map(|load| {
            [&load.xs, &load.zs][axis as usize % 2]
                .iter()
                .map(|at| (*at, load.weight))
        });
        quantiles(samples.collect(), [share].into_iter()).pop()
    }
}

/// The places below which these shares of the weight lie.
pub(super) fn quantiles(
    mut samples: Vec<(f32, u64)>,
    shares: impl Iterator<Item = f32>,
) -> Vec<f32> {
    samples.sort_by(|a, b| a.0.total_cmp(&b.0));
    let total = samples.iter_mut().fold(0, |below, (_, weight)| {
        *weight += below;
        *weight
    });
    let place = |share: f32| {
        samples.get(samples.partition_point(|(_, below)| (*below as f32) < share * total as f32))
    };
    shares.filter_map(place).map(|(at, _)| *at).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Work that lies evenly from one x to another.
    fn load(micros: u32, from: f32, to: f32) -> Load {
        let xs = (0..=10)
            .map(|step| from + (to - from) * step as f32 / 10.0)
            .collect();
        Load {
            micros,
            weight: micros.into(),
            xs,
            zs: vec![0.0],
            ..Load::default()
        }
    }

    fn halves(at: f32) -> Partition {
        Partition {
            cell: 0,
            axis: 0,
            at,
            halves: vec![leaf(ShardId(2)), leaf(ShardId(1))],
        }
    }

    fn next(partition: &Partition, loads: &[(u64, Load)], cells_max: usize) -> Option<Change> {
        let loads = &loads
            .iter()
            .map(|(cell, load)| (ShardId(*cell), load.clone()))
            .collect();
        let policy = Policy {
            first_cell: ShardId(1),
            loads,
            threshold_micros: 1000.0,
            cells_max,
            spread_min: 50.0,
            may_merge: true,
        };
        match policy.next(partition) {
            Some(Change::Split) => policy.split(partition, ShardId(1)).map(Change::Shift),
            other => other,
        }
    }

    #[test]
    fn a_busy_cell_is_cut_at_the_median_unless_that_cannot_help() {
        let whole = leaf(ShardId(2));
        assert_eq!(
            next(&whole, &[(2, load(1000, 0.0, 400.0))], 4),
            Some(Change::Shift(halves(200.0)))
        );
        assert_eq!(next(&whole, &[(2, load(999, 0.0, 400.0))], 4), None);
        assert_eq!(next(&whole, &[(2, load(9000, 0.0, 400.0))], 1), None);
        assert_eq!(next(&whole, &[(2, load(9000, 0.0, 40.0))], 4), None);
    }

    #[test]
    fn halves_merge_into_the_first_cell_only_well_below_the_threshold_or_above_the_limit() {
        let both = |micros| {
            [
                (2, load(micros, 0.0, 200.0)),
                (1, load(micros, 200.0, 400.0)),
            ]
        };
        assert_eq!(next(&halves(200.0), &both(200), 4), None);
        assert_eq!(
            next(&halves(200.0), &both(199), 4),
            Some(Change::Merge(leaf(ShardId(1))))
        );
        assert_eq!(
            next(&halves(200.0), &both(900), 1),
            Some(Change::Merge(leaf(ShardId(1))))
        );
    }

    #[test]
    fn a_border_shifts_into_the_busier_side() {
        let loads = [(2, load(900, 0.0, 200.0)), (1, load(100, 200.0, 400.0))];
        assert_eq!(
            next(&halves(200.0), &loads, 4),
            Some(Change::Shift(halves(120.0)))
        );
    }
}
