//! What a node knows of the mesh at one moment.

use std::{collections::HashMap, time::Duration};

use cellmesh_proto::{
    MESH_PROTOCOL, MemberId, ShardId,
    mesh::{Holding, Member, Service},
};
use tokio::time::Instant;

/// How long the route to an instance is kept after its last announcement. The instance may have
/// closed.
const INSTANCE_GAP_MAX: Duration = Duration::from_secs(30);
/// How long a member whose lease has run out is given to rejoin with a new lease.
const REJOIN_TIME: Duration = Duration::from_secs(3);

/// The members and who runs each shard, by their own announcements.
#[derive(Clone, Debug)]
pub struct View {
    /// In the order of joining.
    members: Vec<Member>,
    /// Pods of another protocol version, which do not count as members.
    foreign: Vec<Member>,
    /// The members that have recently left, each with the time when it left.
    departed: Vec<(Member, Instant)>,
    /// The highest announced generation of each shard.
    generations: HashMap<ShardId, u64>,
    /// The epoch and owner of each shard.
    routes: HashMap<ShardId, (u64, MemberId)>,
    /// The shards in `routes` that no member announces, and since when.
    gaps: HashMap<ShardId, Instant>,
    /// From when on a member that is missing may be taken for dead, or why the registry cannot be
    /// followed.
    trusted_from: Result<Instant, String>,
}

impl Default for View {
    fn default() -> Self {
        Self {
            members: Vec::new(),
            foreign: Vec::new(),
            departed: Vec::new(),
            generations: HashMap::new(),
            routes: HashMap::new(),
            gaps: HashMap::new(),
            trusted_from: Err("connecting to the registry".to_owned()),
        }
    }
}

impl View {
    /// Replaces the members with the current list, which is in the order of joining.
    pub(crate) fn update(&mut self, mut members: Vec<Member>) {
        self.foreign = members
            .extract_if(.., |member| member.protocol != MESH_PROTOCOL)
            .collect();

        self.generations.clear();
        let mut routes = HashMap::new();
        for member in &members {
            for holding in &member.shards {
                let route = (holding.epoch, MemberId(member.id));
                let best = routes.entry(ShardId(holding.shard)).or_insert(route);
                *best = route.max(*best);
                let generation = self.generations.entry(ShardId(holding.shard)).or_default();
                *generation = holding.generation.max(*generation);
            }
        }

        self.departed
            .retain(|(_, left_at)| left_at.elapsed() < REJOIN_TIME);
        for before in std::mem::replace(&mut self.members, members) {
            if self.member(MemberId(before.id)).is_none() {
                self.departed.push((before, Instant::now()));
            }
        }

        // During a move, a shard may briefly be announced by nobody. Keep routing to its last
        // owner, which knows where it went.
        let mut gaps = HashMap::new();
        for (&shard, &route) in self
            .routes
            .iter()
            .filter(|(_, (_, owner))| self.member(*owner).is_some())
        {
            let since = self.gaps.get(&shard).copied().unwrap_or_else(Instant::now);
            if !routes.contains_key(&shard)
                && (!shard.is_instance() || since.elapsed() < INSTANCE_GAP_MAX)
            {
                routes.insert(shard, route);
                gaps.insert(shard, since);
            }
        }
        self.routes = routes;
        self.gaps = gaps;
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

    /// Whether a pod that is missing from the view may be taken for dead. True once every pod has
    /// had time to announce itself since the registry's last outage, and no pod speaks another
    /// protocol version.
    pub fn is_complete(&self) -> bool {
        self.foreign.is_empty()
            && self
                .trusted_from
                .as_ref()
                .is_ok_and(|from| *from <= Instant::now())
    }

    /// The pods of another version of the protocol.
    pub fn foreign(&self) -> &[Member] {
        &self.foreign
    }

    /// Why a pod that has not joined yet must wait, if it must.
    pub(crate) fn obstacle(&self) -> Option<String> {
        let Some(pod) = self.foreign.first() else {
            return self.outage().map(str::to_owned);
        };
        Some(format!(
            "{} speaks version {} of the protocol between pods, and this pod {MESH_PROTOCOL}; stop every pod of that \
             version, as CHANGELOG.md says under \"Upgrading\"",
            pod.name,
            pod.protocol.max(1)
        ))
    }

    /// The members that left so recently that they may only have lost their lease.
    pub fn just_departed(&self) -> impl Iterator<Item = &Member> {
        self.departed
            .iter()
            .filter(|(_, left_at)| left_at.elapsed() < REJOIN_TIME)
            .map(|(member, _)| member)
    }

    /// The highest generation of a shard that any member announces, or zero.
    pub(crate) fn generation(&self, shard: ShardId) -> u64 {
        self.generations.get(&shard).copied().unwrap_or_default()
    }

    /// All members, in the order of joining.
    pub fn all(&self) -> &[Member] {
        &self.members
    }

    /// The members of one service, in the order of joining.
    pub fn members(&self, service: Service) -> impl Iterator<Item = &Member> {
        self.members
            .iter()
            .filter(move |member| member.service() == service)
    }

    /// The members that run the game.
    pub fn hosts(&self) -> impl Iterator<Item = &Member> {
        self.members(Service::Base)
            .chain(self.members(Service::GameCell))
    }

    /// A member, if it is alive.
    pub fn member(&self, id: MemberId) -> Option<&Member> {
        self.members.iter().find(|member| member.id == id.0)
    }

    /// The elected member of a service: the oldest that is not draining.
    pub fn leader(&self, service: Service) -> Option<MemberId> {
        self.members(service)
            .find(|member| !member.draining)
            .map(|member| MemberId(member.id))
    }

    /// A shard's highest known epoch, and its owner in that epoch.
    pub fn route(&self, shard: ShardId) -> Option<(u64, MemberId)> {
        self.routes.get(&shard).copied()
    }

    /// Whether some member says that it runs a shard.
    pub fn is_announced(&self, shard: ShardId) -> bool {
        self.routes.contains_key(&shard) && !self.gaps.contains_key(&shard)
    }

    /// Each announced shard with its owner.
    pub fn holdings(&self) -> impl Iterator<Item = (&Member, &Holding)> {
        let all = self
            .members
            .iter()
            .flat_map(|member| member.shards.iter().map(move |holding| (member, holding)));
        all.filter(|(member, holding)| {
            self.route(ShardId(holding.shard)) == Some((holding.epoch, MemberId(member.id)))
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn member(id: u64, epochs: &[u64]) -> Member {
        let shards = epochs
            .iter()
            .map(|&epoch| Holding {
                shard: 7,
                epoch,
                ..Holding::default()
            })
            .collect();
        Member {
            id,
            shards,
            protocol: MESH_PROTOCOL,
            ..Member::default()
        }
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

    #[test]
    fn a_pod_of_another_protocol_gets_no_work_and_is_not_taken_for_dead() {
        let mut view = View::default();
        view.trust_after(Duration::ZERO);
        view.update(vec![
            Member {
                protocol: MESH_PROTOCOL + 1,
                ..member(1, &[5])
            },
            member(2, &[]),
        ]);
        assert_eq!(
            (view.all().len(), view.route(ShardId(7)), view.is_complete()),
            (1, None, false)
        );
        view.update(vec![member(2, &[])]);
        assert!(view.is_complete());
    }
}
