//! Detecting stale mail: mail from a shard's former owner, which was only paused when the shard was
//! recovered elsewhere.

use std::{collections::HashMap, time::Duration};

use cellmesh_proto::{ShardId, shard::mail_batch::Origin};
use tokio::time::Instant;

use crate::View;

/// How long a generation seen in mail is remembered. Long enough for the registry to catch up, but
/// no longer, because restoring the database lowers generations.
const MEMORY: Duration = Duration::from_secs(10);

/// The generation of each shard that mail has lately come from.
pub(crate) struct Generations {
    heard: HashMap<ShardId, (u64, Instant)>,
    pruned_at: Instant,
}

impl Default for Generations {
    fn default() -> Self {
        Self {
            heard: HashMap::new(),
            pruned_at: Instant::now(),
        }
    }
}

impl Generations {
    /// Whether neither the registry nor other mail has shown a later generation of the sender.
    pub(crate) fn is_current(&mut self, origin: Origin, view: &View) -> bool {
        let now = Instant::now();
        if now >= self.pruned_at + MEMORY {
            self.heard
                .retain(|_, (_, heard_at)| now < *heard_at + MEMORY);
            self.pruned_at = now;
        }

        let shard = ShardId(origin.shard);
        let heard = self
            .heard
            .get(&shard)
            .map_or(0, |(generation, _)| *generation);
        let is_current = origin.generation >= heard.max(view.generation(shard));
        if is_current {
            self.heard.insert(shard, (origin.generation, now));
        }
        is_current
    }
}

#[cfg(test)]
mod tests {
    use cellmesh_proto::{
        MESH_PROTOCOL,
        mesh::{Holding, Member},
    };

    use super::*;

    #[test]
    fn a_later_generation_in_the_registry_or_in_mail_makes_an_earlier_one_stale() {
        let mut view = View::default();
        let shards = vec![Holding {
            shard: 7,
            generation: 2,
            ..Holding::default()
        }];
        view.update(vec![Member {
            protocol: MESH_PROTOCOL,
            shards,
            ..Member::default()
        }]);

        let mut generations = Generations::default();
        let verdicts = [1, 2, 3, 2].map(|generation| {
            generations.is_current(
                Origin {
                    shard: 7,
                    generation,
                },
                &view,
            )
        });
        assert_eq!(verdicts, [false, true, true, false]);
    }
}
