//! Where shards should run: a pure function of the pods, their shards and the measured load.

use cellmesh_proto::{MemberId, ShardId};

/// A shard's weight on top of its load, in microseconds a second, so that idle shards are spread by
/// count.
const SHARD_WEIGHT: u64 = 50_000;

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
        while let Some(step) = even_out(&mut pods, &steps) {
            steps.push(step);
        }
    }
    steps
}

/// Plans one move to the lightest pod, from the heaviest pod that has a shard worth moving.
fn even_out(pods: &mut [Pod], earlier: &[Step]) -> Option<Step> {
    pods.sort_by_key(|pod| (pod.is_outdated, pod.weight(), pod.id));
    let (light, others) = pods.split_first_mut()?;
    let is_fresh = |id: ShardId| {
        !earlier
            .iter()
            .any(|step| matches!(step, Step::Move { shard, .. } if *shard == id))
    };

    others.iter_mut().rev().find_map(|heavy| {
        let gap = heavy.weight().saturating_sub(light.weight());
        // A move must be a clear gain, so that noise in the load cannot bounce a shard between
        // pods.
        let is_worthwhile =
            |load: u32| weight(load) + SHARD_WEIGHT / 2 + u64::from(load) / 4 <= gap;
        let movable = heavy.shards.iter().enumerate().filter(|(_, (id, load))| {
            is_worthwhile(*load) && is_fresh(*id) && !heavy.pinned.contains(id)
        });
        // Moving half of the gap would leave the two pods equal.
        let (index, _) = movable.min_by_key(|(_, (_, load))| weight(*load).abs_diff(gap / 2))?;
        let (shard, load) = heavy.shards.swap_remove(index);
        light.shards.push((shard, load));
        Some(Step::Move {
            shard,
            from: heavy.id,
            to: light.id,
        })
    })
}

#[cfg(test)]
mod tests {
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
            }
        };
        (0..).zip(loads).map(pod).collect()
    }

    /// Carries out plans until one is empty. Returns each pod's loads and the number of steps.
    fn settle(mut pods: Vec<Pod>, mut orphans: Vec<ShardId>) -> (Vec<Vec<u32>>, usize) {
        let mut count = 0;
        while let steps @ [_, ..] = &plan(pods.clone(), &std::mem::take(&mut orphans))[..] {
            count += steps.len();
            for step in steps {
                let (shard, to) = match *step {
                    Step::Adopt { shard, to } => ((shard, 0), to),
                    Step::Move { shard, from, to } => {
                        let held = &mut pods[from.0 as usize].shards;
                        (
                            held.remove(held.iter().position(|(id, _)| *id == shard).unwrap()),
                            to,
                        )
                    }
                };
                pods[to.0 as usize].shards.push(shard);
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
    fn noise_moves_nothing() {
        assert_eq!(
            plan(pods(&[&[9_000, 12_000, 3_000], &[1_000, 2_000]]), &[]),
            []
        );
    }
}
