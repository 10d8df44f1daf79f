//! Where shards should run: a pure function of the pods, their shards and the measured load.

use cellmesh_proto::{MemberId, ShardId};

/// A shard's weight on top of its load, in microseconds a second, so that idle shards are spread by
/// count.
const SHARD_WEIGHT: u64 = 50_000;
/// A shard counts as busy from this load on.
const BUSY_LOAD: u32 = 20_000;

#[derive(Clone, Debug)]
pub(crate) struct Pod {
    pub(crate) id: MemberId,
    pub(crate) draining: bool,
    /// The newest pod has another version of the game. An outdated pod is the last choice for a
    /// shard, since moving there would take the shard back a version.
    pub(crate) is_outdated: bool,
    /// The pod's shards, each with its load in microseconds a second.
    pub(crate) shards: Vec<(ShardId, u32)>,
    /// Shards that an operator has moved to this pod. Balancing leaves them here.
    pub(crate) pinned: Vec<ShardId>,
    /// Cells of split spaces. Each exists to use another pod, and so counts as busy.
    pub(crate) split: Vec<ShardId>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Step {
    Adopt {
        shard: ShardId,
        to: MemberId,
    },
    Move {
        shard: ShardId,
        from: MemberId,
        to: MemberId,
    },
}

fn weight(load: u32) -> u64 {
    SHARD_WEIGHT + u64::from(load)
}

impl Pod {
    pub(crate) fn weight(&self) -> u64 {
        self.shards.iter().map(|(_, load)| weight(*load)).sum()
    }

    /// A shard's load, which for a cell of a split space is at least that of a busy shard.
    fn demand(&self, index: usize) -> u32 {
        let (shard, load) = self.shards[index];
        if self.split.contains(&shard) {
            load.max(BUSY_LOAD)
        } else {
            load
        }
    }

    /// The index of the shard with the highest demand.
    fn busiest(&self) -> Option<usize> {
        (0..self.shards.len()).max_by_key(|index| self.demand(*index))
    }

    /// The least demand for which `spread_busy` moves a shard to this pod: the shard must be busy,
    /// and over twice as busy as any here. The margin keeps noise in the load from moving shards.
    fn spread_threshold(&self) -> u32 {
        let highest = self.busiest().map_or(0, |index| self.demand(index));
        BUSY_LOAD.max(highest.saturating_mul(2).saturating_add(1))
    }

    fn can_give(&self, shard: ShardId, earlier: &[Step]) -> bool {
        let has_moved =
            |step: &Step| matches!(step, Step::Move { shard: moved, .. } if *moved == shard);
        !self.pinned.contains(&shard) && !earlier.iter().any(has_moved)
    }

    fn give(&mut self, index: usize, to: &mut Self) -> Step {
        let (shard, load) = self.shards.swap_remove(index);
        to.shards.push((shard, load));
        to.split
            .extend(self.split.extract_if(.., |cell| *cell == shard));
        Step::Move {
            shard,
            from: self.id,
            to: to.id,
        }
    }
}

/// Gives each orphan a pod and empties the draining pods. If neither is needed, balances the load.
/// No shard appears in more than one step.
pub(crate) fn plan(pods: Vec<Pod>, orphans: &[ShardId]) -> Vec<Step> {
    let (draining, mut pods): (Vec<_>, Vec<_>) = pods.into_iter().partition(|pod| pod.draining);
    let leaving = draining
        .iter()
        .flat_map(|pod| pod.shards.iter().map(|&shard| (shard, Some(pod.id))));
    let mut unplaced: Vec<_> = orphans
        .iter()
        .map(|&shard| ((shard, 0), None))
        .chain(leaving)
        .collect();
    unplaced.sort_by_key(|((_, load), _)| std::cmp::Reverse(*load));

    let mut steps = Vec::new();
    for ((shard, load), from) in unplaced {
        let Some(pod) = pods
            .iter_mut()
            .min_by_key(|pod| (pod.is_outdated, pod.weight()))
        else {
            return steps;
        };
        pod.shards.push((shard, load));
        steps.push(
            from.map_or(Step::Adopt { shard, to: pod.id }, |from| Step::Move {
                shard,
                from,
                to: pod.id,
            }),
        );
    }

    if steps.is_empty() {
        while let Some(step) =
            spread_busy(&mut pods, &steps).or_else(|| even_out(&mut pods, &steps))
        {
            steps.push(step);
        }
    }
    steps
}

/// Plans one move to the quietest pod, from a pod that has several far busier shards. Weight alone
/// would not, if idle shards make the quiet pod look as heavy.
fn spread_busy(pods: &mut [Pod], earlier: &[Step]) -> Option<Step> {
    pods.sort_by_cached_key(|pod| {
        (
            pod.is_outdated,
            pod.spread_threshold(),
            pod.weight(),
            pod.id,
        )
    });
    let (quiet, others) = pods.split_first_mut()?;
    let threshold = quiet.spread_threshold();

    for busy in others.iter_mut().rev() {
        let far_busier: Vec<usize> = (0..busy.shards.len())
            .filter(|index| busy.demand(*index) >= threshold)
            .collect();
        if far_busier.len() < 2 {
            continue;
        }
        let movable = far_busier
            .into_iter()
            .filter(|index| busy.can_give(busy.shards[*index].0, earlier));
        if let Some(index) = movable.min_by_key(|index| busy.shards[*index].1) {
            return Some(busy.give(index, quiet));
        }
    }
    None
}

/// Plans one move to the lightest pod, from the heaviest pod that has a shard worth moving.
fn even_out(pods: &mut [Pod], earlier: &[Step]) -> Option<Step> {
    pods.sort_by_cached_key(|pod| (pod.is_outdated, pod.weight(), pod.id));
    let (light, others) = pods.split_first_mut()?;

    for heavy in others.iter_mut().rev() {
        let gap = heavy.weight().saturating_sub(light.weight());
        // A move must be a clear gain, so that noise in the load cannot bounce a shard between
        // pods.
        let is_worthwhile =
            |load: u32| weight(load) + SHARD_WEIGHT / 2 + u64::from(load) / 4 <= gap;
        // The busiest shard stays, because `spread_busy` could move it back.
        let busiest = heavy
            .busiest()
            .filter(|index| heavy.demand(*index) >= BUSY_LOAD);
        // A space splits to use more pods, so evening out must not gather its cells on one.
        let keeps_split_cells = heavy.split.len() <= light.split.len();
        let movable = (0..heavy.shards.len()).filter(|index| {
            let (shard, load) = heavy.shards[*index];
            let must_stay =
                busiest == Some(*index) || (keeps_split_cells && heavy.split.contains(&shard));
            is_worthwhile(load) && !must_stay && heavy.can_give(shard, earlier)
        });
        // Moving half of the gap would leave the two pods equal.
        let best = movable.min_by_key(|index| weight(heavy.shards[*index].1).abs_diff(gap / 2));
        if let Some(index) = best {
            return Some(heavy.give(index, light));
        }
    }
    None
}

#[cfg(test)]
mod tests {
    use proptest::{collection::vec, prelude::*};

    use super::*;

    fn pods(loads: &[&[u32]]) -> Vec<Pod> {
        let mut shards = (0..).map(ShardId);
        let pod = |(id, loads): (u64, &&[u32])| {
            let shards = loads
                .iter()
                .map(|load| (shards.next().unwrap(), *load))
                .collect();
            Pod {
                id: MemberId(id),
                draining: false,
                is_outdated: false,
                shards,
                pinned: Vec::new(),
                split: Vec::new(),
            }
        };
        (0..).zip(loads).map(pod).collect()
    }

    /// Carries out plans until one is empty. Returns each pod's loads and the number of steps.
    fn settle(mut pods: Vec<Pod>, mut orphans: Vec<ShardId>) -> (Vec<Vec<u32>>, usize) {
        let mut count = 0;
        while let steps @ [_, ..] = &plan(pods.clone(), &std::mem::take(&mut orphans))[..] {
            count += steps.len();
            assert!(count < 1000, "shards keep moving: {steps:?} in {pods:?}");
            for step in steps {
                match *step {
                    Step::Adopt { shard, to } => pods[to.0 as usize].shards.push((shard, 0)),
                    Step::Move { shard, from, to } => {
                        let ends = [from.0 as usize, to.0 as usize];
                        let [from, to] = pods.get_disjoint_mut(ends).unwrap();
                        let index = from.shards.iter().position(|(id, _)| *id == shard);
                        from.give(index.unwrap(), to);
                    }
                }
            }
        }
        (
            pods.iter()
                .map(|pod| pod.shards.iter().map(|(_, load)| *load).collect())
                .collect(),
            count,
        )
    }

    #[test]
    fn new_pods_get_their_share_with_the_fewest_moves() {
        assert_eq!(
            settle(pods(&[&[0; 8], &[], &[], &[]]), vec![]),
            (vec![vec![0; 2]; 4], 6)
        );
    }

    #[test]
    fn orphans_are_spread() {
        assert_eq!(
            settle(pods(&[&[], &[]]), (0..4).map(ShardId).collect()),
            (vec![vec![0; 2]; 2], 4)
        );
    }

    #[test]
    fn a_draining_pod_is_emptied_and_gets_nothing() {
        let mut pods = pods(&[&[5, 6], &[7]]);
        pods[0].draining = true;
        assert_eq!(settle(pods, vec![ShardId(9)]).0, [vec![], vec![7, 6, 5, 0]]);
    }

    #[test]
    fn in_a_roll_shards_go_only_to_the_new_version() {
        let mut pods = pods(&[&[1, 2], &[], &[3, 4]]);
        pods[0].draining = true;
        pods[1].is_outdated = true;
        assert_eq!(
            settle(pods, vec![ShardId(9)]).0,
            [vec![], vec![], vec![3, 4, 2, 1, 0]]
        );
    }

    #[test]
    fn with_nowhere_to_go_shards_stay() {
        let mut pods = pods(&[&[5]]);
        pods[0].draining = true;
        assert_eq!(plan(pods, &[ShardId(9)]), []);
    }

    #[test]
    fn a_busy_cell_gets_a_pod_to_itself() {
        assert_eq!(
            settle(pods(&[&[600_000, 0, 0], &[0, 0, 0]]), vec![]).0,
            [vec![600_000], vec![0; 5]]
        );
    }

    #[test]
    fn an_empty_pod_gets_a_shard_even_if_the_heaviest_has_none_to_give() {
        assert_eq!(
            settle(pods(&[&[900_000], &[0, 0], &[]]), vec![]).0,
            [vec![900_000], vec![0], vec![0]]
        );
    }

    #[test]
    fn balancing_leaves_a_pinned_shard_and_a_drain_does_not() {
        let mut pods = pods(&[&[1, 2, 3, 4], &[]]);
        pods[0].pinned = (0..3).map(ShardId).collect();
        assert_eq!(settle(pods.clone(), vec![]).0, [vec![1, 2, 3], vec![4]]);
        pods[0].draining = true;
        assert_eq!(settle(pods, vec![]).0[0].len(), 0);
    }

    #[test]
    fn idle_shards_do_not_keep_a_pod_from_taking_one_of_two_busy_ones() {
        let settled = settle(pods(&[&[30_000, 40_000], &[0, 0, 0]]), vec![]).0;
        for loads in settled {
            assert_eq!(loads.iter().filter(|load| **load > 0).count(), 1);
        }
    }

    #[test]
    fn the_cells_of_a_split_space_get_a_pod_each_however_light_they_are() {
        let mut pods = pods(&[&[900, 800], &[700, 0], &[600, 0], &[0, 0]]);
        for (pod, cells) in pods.iter_mut().zip([&[0, 1][..], &[2], &[4]]) {
            pod.split = cells.iter().copied().map(ShardId).collect();
        }
        let first_step = Step::Move {
            shard: ShardId(1),
            from: MemberId(0),
            to: MemberId(3),
        };
        assert_eq!(plan(pods, &[])[0], first_step);
    }

    #[test]
    fn a_slightly_busy_shard_does_not_keep_a_pod_from_taking_a_far_busier_one() {
        for slight in [17_000, 37_000] {
            let pods = pods(&[&[178_000, 117_000], &[slight, 5_000, 2_000, 7_000]]);
            let settled = settle(pods, vec![]).0;
            assert!(settled[0].contains(&178_000), "{settled:?}");
            assert!(settled[1].contains(&117_000), "{settled:?}");
        }
    }

    #[test]
    fn a_new_cell_is_not_moved_in_with_another_cell_of_a_split_space() {
        let mut pods = pods(&[&[145_000], &[0, 21_000, 3_000, 2_000, 4_000]]);
        pods[0].split = vec![ShardId(0)];
        pods[1].split = vec![ShardId(1)];
        let settled = settle(pods, vec![]).0;
        assert!(settled[1].contains(&0), "{settled:?}");
    }

    #[test]
    fn loads_that_hover_around_busy_move_nothing() {
        assert_eq!(plan(pods(&[&[22_000, 22_000], &[17_000, 17_000]]), &[]), []);
    }

    #[test]
    fn noise_moves_nothing() {
        assert_eq!(
            plan(pods(&[&[9_000, 12_000, 3_000], &[1_000, 2_000]]), &[]),
            []
        );
    }

    /// A load, whether the shard is pinned, and whether it is a cell of a split space.
    fn any_shard() -> impl Strategy<Value = (u32, bool, bool)> {
        let load = prop_oneof![0..10_000u32, 0..60_000u32, 0..1_000_000u32];
        (load, prop::bool::weighted(0.2), prop::bool::weighted(0.3))
    }

    proptest! {
        #[test]
        fn balancing_comes_to_rest(held in vec(vec(any_shard(), 0..10), 1..6)) {
            let mut pods = pods(&vec![&[][..]; held.len()]);
            let mut ids = (0..).map(ShardId);
            for (pod, shards) in pods.iter_mut().zip(held) {
                for ((load, is_pinned, is_split), id) in shards.into_iter().zip(&mut ids) {
                    pod.shards.push((id, load));
                    pod.pinned.extend(is_pinned.then_some(id));
                    pod.split.extend(is_split.then_some(id));
                }
            }
            // A shard that moves there and back trips the limit in `settle`.
            settle(pods, vec![]);
        }
    }
}
