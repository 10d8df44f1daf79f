//! What a node knows of the mesh at one moment.

use std::{collections::HashMap, time::Duration};

use cellmesh_proto::{
    MemberId, ShardId,
    mesh::{Holding, Member, Service},
};
use tokio::time::Instant;

/// How long a route outlasts the last announcement of a space that can close.
const INSTANCE_GAP_MAX: Duration = Duration::from_secs(30);

/// The members and who runs each shard, by their own announcements.
#[derive(Clone, Debug)]
pub struct View {
    /// In the order of joining.
    members: Vec<Member>,
    /// The epoch and owner of each shard.
    routes: HashMap<ShardId, (u64, MemberId)>,
    /// Since when each of those that nobody announces has been so.
    gaps: HashMap<ShardId, Instant>,
    /// From when on a member that is missing may be taken for dead, or why the registry cannot be followed.
    trusted_from: Result<Instant, String>,
}

impl Default for View {
    fn default() -> Self {
        let (members, routes, gaps) = Default::default();
        Self { members, routes, gaps, trusted_from: Err("connecting to the registry".to_owned()) }
    }
}

impl View {
    /// Takes in the members as they are now, in the order of joining.
    pub(crate) fn update(&mut self, members: Vec<Member>) {
        let mut routes = HashMap::new();
        for member in &members {
            for holding in &member.shards {
                let route = (holding.epoch, MemberId(member.id));
                let best = routes.entry(ShardId(holding.shard)).or_insert(route);
                *best = route.max(*best);
            }
        }
        self.members = members;
        // In a move nobody may announce a shard for a moment. Its last owner knows where it went.
        let mut gaps = HashMap::new();
        for (&shard, &route) in self.routes.iter().filter(|(_, (_, owner))| self.member(*owner).is_some()) {
            let since = self.gaps.get(&shard).copied().unwrap_or_else(Instant::now);
            if !routes.contains_key(&shard) && (!shard.is_instance() || since.elapsed() < INSTANCE_GAP_MAX) {
                routes.insert(shard, route);
                gaps.insert(shard, since);
            }
        }
        (self.routes, self.gaps) = (routes, gaps);
    }

    pub(crate) fn trust_after(&mut self, delay: Duration) {
        self.trusted_from = Ok(Instant::now() + delay);
    }

    #[cfg(feature = "etcd")]
    pub(crate) fn distrust(&mut self, reason: String) {
        self.trusted_from = Err(reason);
    }

    /// Why the registry cannot be followed, if it cannot.
    pub fn outage(&self) -> Option<&str> {
        self.trusted_from.as_ref().err().map(String::as_str)
    }

    /// Whether every living member has had the time to show itself since the registry was last out of reach.
    pub fn is_complete(&self) -> bool {
        self.trusted_from.as_ref().is_ok_and(|from| *from <= Instant::now())
    }

    /// All members, in the order of joining.
    pub fn all(&self) -> &[Member] {
        &self.members
    }

    /// The members of one service, in the order of joining.
    pub fn members(&self, service: Service) -> impl Iterator<Item = &Member> {
        self.members.iter().filter(move |member| member.service() == service)
    }

    /// The members that run the game.
    pub fn hosts(&self) -> impl Iterator<Item = &Member> {
        self.members(Service::Base).chain(self.members(Service::GameCell))
    }

    /// A member, if it is alive.
    pub fn member(&self, id: MemberId) -> Option<&Member> {
        self.members.iter().find(|member| member.id == id.0)
    }

    /// The elected member of a service: the oldest that is not draining.
    pub fn leader(&self, service: Service) -> Option<MemberId> {
        self.members(service).find(|member| !member.draining).map(|member| MemberId(member.id))
    }

    /// The highest epoch that is known of a shard, and its owner then.
    pub fn route(&self, shard: ShardId) -> Option<(u64, MemberId)> {
        self.routes.get(&shard).copied()
    }

    /// Whether some member says that it runs a shard.
    pub fn is_announced(&self, shard: ShardId) -> bool {
        self.routes.contains_key(&shard) && !self.gaps.contains_key(&shard)
    }

    /// Each announced shard with its owner.
    pub fn holdings(&self) -> impl Iterator<Item = (&Member, &Holding)> {
        let all = self.members.iter().flat_map(|member| member.shards.iter().map(move |holding| (member, holding)));
        all.filter(|(member, holding)| self.route(ShardId(holding.shard)) == Some((holding.epoch, MemberId(member.id))))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn member(id: u64, epochs: &[u64]) -> Member {
        let shards = epochs.iter().map(|&epoch| Holding { shard: 7, epoch, ..Holding::default() }).collect();
        Member { id, shards, ..Member::default() }
    }

    #[test]
    fn a_route_follows_the_highest_epoch_and_outlasts_a_gap_but_not_its_owner() {
        let mut view = View::default();
        view.update(vec![member(1, &[5]), member(2, &[4])]);
        assert_eq!(view.route(ShardId(7)), Some((5, MemberId(1))));
        view.update(vec![member(1, &[]), member(2, &[])]);
        assert_eq!(view.route(ShardId(7)), Some((5, MemberId(1))));
        view.update(vec![member(2, &[])]);
        assert_eq!(view.route(ShardId(7)), None);
    }
}
