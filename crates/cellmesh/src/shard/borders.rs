//! What a cell tells the other cells of its space after each tick.

use bytes::Bytes;
use cellmesh_proto::{
    Micros, SECOND, ShardId,
    shard::{Border, GhostRemoval, GhostUpdate, Id, Part, Standing, payload},
};

use super::{
    Entity, Shard, World,
    crossing::Crossings,
    neighbours::{Haunting, Peer},
    partition::Bounds,
};
use crate::{Pose, Vec3};

const REPORT_PERIOD: Micros = SECOND;
/// Each ghost is sent whole this often, which mends whatever a crash has left wrong.
pub(super) const RENEWAL_PERIOD: Micros = 5 * SECOND;
/// A peer with so many unacknowledged notes gets no more, and afterwards all that has changed meanwhile.
const BACKLOG_MAX: usize = 64;

pub(super) fn encode_pose(
    Pose {
        position: Vec3 { x, y, z },
        facing,
    }: Pose,
) -> [u8; 16] {
    let mut bytes = [0; 16];
    bytes
        .as_chunks_mut()
        .0
        .copy_from_slice(&[x, y, z, facing].map(f32::to_le_bytes));
    bytes
}

impl World {
    /// What has changed since a revision, or all of it.
    pub(super) fn update(&self, id: Id, entity: &Entity, since: Option<u64>) -> GhostUpdate {
        let (kind, shown) = (&self.blueprint.kinds[entity.kind], &entity.shown);
        let is_wanted = |place: usize| since.is_none_or(|since| shown.revisions[place] > since);
        GhostUpdate {
            entity: Bytes::copy_from_slice(&id.to_bytes()),
            hop: entity.hop,
            revision: shown.revision,
            kind: if since.is_none() {
                kind.name.to_owned()
            } else {
                String::new()
            },
            components: entity
                .components
                .encode_public(self.layout(entity.kind), is_wanted),
            team: entity
                .presence
                .team
                .iter()
                .flat_map(|team| team.to_bytes())
                .collect(),
            importance: entity.importance(),
            recent_broadcasts: shown.echoes_since(since.unwrap_or(0)).cloned().collect(),
            pose: Bytes::copy_from_slice(&encode_pose(entity.pose)),
        }
    }
}

impl Shard {
    pub(super) fn send_borders(&mut self, crossings: &Crossings) {
        let (own, now, margin) = (
            self.world.own_id().part(Part::Shard),
            self.world.now,
            self.margin(self.view_radius()),
        );
        let is_ready = self
            .neighbours
            .cells
            .keys()
            .all(|cell| *cell == self.world.shard || self.neighbours.agrees(*cell));
        let (generation, plan_version, reach) = (
            self.mint.generation,
            self.neighbours.plan.version,
            self.reach(crossings),
        );
        let mut load = None;
        let last_words = std::mem::take(&mut self.neighbours.last_words);
        for cell in Vec::from_iter(self.neighbours.peers.keys().copied()) {
            let to = Id::of_shard(cell).part(Part::Shard);
            if self.post.pending(own, to) >= BACKLOG_MAX {
                self.neighbours
                    .peers
                    .entry(cell)
                    .and_modify(|peer| peer.report_at = 0);
                continue;
            }
            let is_offering = crossings.values().any(|target| *target == cell)
                || self.handoffs.is_offering_to(cell);
            let standing = Some(Standing {
                generation,
                plan_version,
                reach: Some(reach.rect()),
                is_ready,
                is_offering,
            });
            let planned = self
                .neighbours
                .cells
                .get(&cell)
                .map_or(Bounds::NONE, |bounds| bounds.grown(margin));
            let Some(peer) = self.neighbours.peers.get_mut(&cell) else {
                continue;
            };
            let reach = planned.joined(Bounds::of(peer.standing.and_then(|it| it.reach)));
            let mut border = Border {
                standing,
                ..peer.haunt(&self.world, reach, self.version)
            };
            for farewell in &mut border.ghost_removals {
                farewell.recent_broadcasts = last_words
                    .get(&super::ghosts::read_id(&farewell.entity))
                    .cloned()
                    .unwrap_or_default();
            }
            for (id, successor) in crossings {
                border.ghost_removals.extend(
                    peer.subscriptions
                        .get(id)
                        .map(|it| farewell(*id, it.hop + 1, Some(*successor))),
                );
            }

            let (is_new, is_due) = (
                std::mem::replace(&mut peer.told, standing) != standing,
                peer.report_at <= now,
            );
            if (is_new || is_due)
                && peer
                    .standing
                    .is_none_or(|it| it.plan_version < plan_version)
            {
                border.plan = Some(self.neighbours.plan.clone());
            }
            let may_know_nothing = peer.report_at == 0;
            if is_due {
                peer.report_at = now + REPORT_PERIOD;
                border.load = Some(load.get_or_insert_with(|| self.load()).clone());
            }
            self.tell_tiles(cell, is_due, may_know_nothing, &mut border);
            if is_new
                || border
                    != (Border {
                        standing,
                        ..Border::default()
                    })
            {
                self.send(
                    own,
                    to,
                    payload::Body::Border(Box::new(border)),
                    &Bytes::new(),
                );
            }
        }
    }

    fn view_radius(&self) -> f32 {
        self.world.space().map_or(0.0, |space| space.view_radius)
    }

    /// How far beyond a cell its ghosts must reach: as far as one who hangs over the border sees, and a few ticks' walk.
    fn margin(&self, view_radius: f32) -> f32 {
        self.world.space().map_or(0.0, |space| {
            view_radius * (1.0 + space.hysteresis) + 2.0 * space.overhang()
        })
    }

    /// Where this cell needs ghosts: around its part, and around those who see further or wait to cross.
    fn reach(&self, crossings: &Crossings) -> Bounds {
        let (radius, own) = (
            self.view_radius(),
            self.neighbours
                .cells
                .get(&self.world.shard)
                .copied()
                .unwrap_or(Bounds::NONE),
        );
        let usual = own.grown(self.world.space().map_or(0.0, |space| space.overhang()));
        let is_unusual = |(id, entity): &(&Id, &Entity)| {
            (entity.presence.view_radius.is_some() || !usual.contains(entity.pose.position))
                && !crossings.contains_key(*id)
                && **id != self.world.space_id()
        };
        let parts = self
            .neighbours
            .former_part
            .into_iter()
            .fold(own, Bounds::joined);
        self.world.entities.iter().filter(is_unusual).fold(
            parts.grown(self.margin(radius)),
            |reach, (_, entity)| {
                let margin = self.margin(entity.presence.view_radius.unwrap_or(radius));
                reach.joined(Bounds::NONE.with(entity.pose.position).grown(margin))
            },
        )
    }
}

impl Peer {
    /// Brings its ghosts up to date.
    fn haunt(&mut self, world: &World, reach: Bounds, version: u64) -> Border {
        let (mut border, mut moves, space_id) = (Border::default(), Vec::new(), world.space_id());
        let outer = reach.grown(world.space().map_or(0.0, |space| space.overhang()));
        for (&id, entity) in world
            .entities
            .iter()
            .filter(|(id, entity)| outer.contains(entity.pose.position) || **id == space_id)
        {
            let known = match self.subscriptions.get_mut(&id) {
                Some(known) => known,
                None if reach.contains(entity.pose.position) || id == space_id => {
                    self.subscriptions.entry(id).or_default()
                }
                None => continue,
            };
            if known.revision == 0 || known.hop != entity.hop || known.renew_at <= world.now {
                border.ghost_updates.push(world.update(id, entity, None));
                // By the id, so that those which came together do not stay together.
                known.renew_at = world.now + RENEWAL_PERIOD
                    - (id.low ^ id.high).wrapping_mul(0x9e37_79b9) % (RENEWAL_PERIOD / 4);
            } else if known.revision != entity.shown.revision {
                border
                    .ghost_updates
                    .push(world.update(id, entity, Some(known.revision)));
            } else if known.pose != entity.pose {
                moves.extend_from_slice([id.to_bytes(), encode_pose(entity.pose)].as_flattened());
            }
            *known = Haunting {
                hop: entity.hop,
                revision: entity.shown.revision,
                pose: entity.pose,
                version,
                ..*known
            };
        }
        self.subscriptions.retain(|id, known| {
            border
                .ghost_removals
                .extend((known.version != version).then(|| farewell(*id, known.hop, None)));
            known.version == version
        });
        Border {
            moves: moves.into(),
            ..border
        }
    }
}

fn farewell(id: Id, hop: u64, successor: Option<ShardId>) -> GhostRemoval {
    let (entity, successor) = (
        Bytes::copy_from_slice(&id.to_bytes()),
        successor.map(|cell| cell.0),
    );
    GhostRemoval {
        entity,
        hop,
        successor,
        recent_broadcasts: Vec::new(),
    }
}
