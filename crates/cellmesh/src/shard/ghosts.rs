//! Ghosts: read-only copies of the entities of other cells, with their public fields. Views and queries find them as they do
//! entities, and mail for one goes to its owner.

use bytes::Bytes;
use cellmesh_proto::{
    Micros, SECOND, ShardId,
    shard::{Border, GhostRemoval, GhostUpdate, Id, RecentBroadcast, shard_state},
};

use super::{Entity, Shard, borders::RENEWAL_PERIOD, entity::Exit};
use crate::{Pose, Vec3};

/// A ghost that is not renewed for this long goes. That is longer than a dead pod's cells take to come back.
const LIFETIME: Micros = 3 * RENEWAL_PERIOD;
/// How long a cell that has been recovered has for renewing its ghosts.
const DOUBT_TIME: Micros = SECOND;

pub(super) struct Ghost {
    /// Its `exit` is set once it has gone. It stays until the end of the tick, for its last broadcasts and for the indexes.
    pub(super) entity: Entity,
    pub(super) owner: ShardId,
    /// The entity itself is here now.
    pub(super) has_come: bool,
    expires_at: Micros,
}

pub(super) fn read_id(bytes: &[u8]) -> Id {
    bytes.try_into().map(Id::from_bytes).unwrap_or_default()
}

fn read_pose(bytes: &[u8]) -> Pose {
    let &[x, y, z, facing] = bytes.as_chunks().0 else {
        return Pose::default();
    };
    let [x, y, z, facing] = [x, y, z, facing].map(f32::from_le_bytes);
    Pose {
        position: Vec3::new(x, y, z),
        facing,
    }
}

impl Ghost {
    /// Notes what has happened since the revision that it had.
    fn advance(&mut self, revision: u64, recent_broadcasts: Vec<RecentBroadcast>) {
        let shown = &mut self.entity.shown;
        shown.recent_broadcasts.extend(
            recent_broadcasts
                .into_iter()
                .filter(|echo| echo.revision > shown.revision),
        );
        shown
            .viewers_have
            .get_or_insert(std::mem::replace(&mut shown.revision, revision));
    }
}

impl Shard {
    /// The cell that has an entity, if it has a ghost here.
    pub(super) fn owner_of(world: &super::World, id: Id) -> Option<ShardId> {
        world
            .ghosts
            .get(&id)
            .filter(|ghost| !ghost.has_come && ghost.entity.is_present())
            .map(|ghost| ghost.owner)
    }

    pub(super) fn take_likenesses(&mut self, owner: ShardId, border: Border) {
        border
            .ghost_updates
            .into_iter()
            .for_each(|update| self.take_likeness(owner, update));
        for [id, pose] in border.moves.as_chunks::<16>().0.as_chunks().0 {
            if let Some(ghost) = self
                .world
                .ghosts
                .get_mut(&Id::from_bytes(*id))
                .filter(|ghost| ghost.owner == owner)
            {
                ghost.entity.pose = read_pose(pose);
            }
        }
        for GhostRemoval {
            entity,
            hop,
            successor,
            recent_broadcasts,
        } in border.ghost_removals
        {
            let Some(ghost) = self
                .world
                .ghosts
                .get_mut(&read_id(&entity))
                .filter(|it| it.entity.hop <= hop)
            else {
                continue;
            };
            match (successor, recent_broadcasts.last()) {
                (Some(successor), _) => (ghost.owner, ghost.entity.hop) = (ShardId(successor), hop),
                (None, last) => {
                    ghost.advance(
                        last.map_or(0, |echo| echo.revision)
                            .max(ghost.entity.shown.revision),
                        recent_broadcasts,
                    );
                    ghost.entity.exit = Some(Exit::Destroyed);
                }
            }
        }
    }

    /// The news of a cell that has handed an entity on may come after that of the next. The hop tells which counts.
    fn take_likeness(&mut self, owner: ShardId, update: GhostUpdate) {
        let (id, kind) = (
            read_id(&update.entity),
            self.world.blueprint.kind_named(&update.kind),
        );
        let is_new = !self.world.ghosts.contains_key(&id);
        if self.world.entities.contains_key(&id) {
            return;
        } else if let Some(kind) = kind.filter(|_| is_new) {
            self.add_ghost(
                id,
                owner,
                Entity {
                    pose: read_pose(&update.pose),
                    ..self.new_entity(kind)
                },
            );
        }
        // One that is back from a crash may have a lower hop than its ghost, and has a higher revision.
        let is_later = |ghost: &&mut Ghost| {
            ghost.entity.hop <= update.hop
                || kind.is_some() && ghost.entity.shown.revision < update.revision
        };
        let Some(ghost) = self.world.ghosts.get_mut(&id).filter(is_later) else {
            return;
        };
        let (layout, entity) = (
            self.world.blueprint.kinds[ghost.entity.kind].layout(crate::ids::Side::Cell),
            &mut ghost.entity,
        );
        (ghost.owner, entity.hop, entity.pose) = (owner, update.hop, read_pose(&update.pose));
        if kind.is_some() {
            (ghost.expires_at, ghost.has_come, entity.exit) =
                (self.world.now + LIFETIME, false, None);
        }
        if update.revision <= entity.shown.revision {
            return;
        }
        entity.presence.team = (!update.team.is_empty()).then(|| read_id(&update.team));
        entity.presence.importance = Some(update.importance);
        let revise = |place: usize| entity.shown.revisions[place] = update.revision;
        if let Err(error) = entity
            .components
            .decode_public(layout, &update.components, revise)
        {
            self.out.log(
                Some(id),
                &Bytes::new(),
                format!("a ghost cannot be read: {error}"),
            );
        }
        ghost.advance(update.revision, update.recent_broadcasts);
        if is_new {
            ghost.entity.shown.start_at(update.revision);
            ghost.entity.shown.viewers_have = None;
        }
    }

    pub(super) fn add_ghost(&mut self, id: Id, owner: ShardId, mut entity: Entity) {
        entity.shown.pose = entity
            .pose
            .quantized(self.world.space().map_or(1.0, |space| space.precision));
        self.world.ghosts.insert(
            id,
            Ghost {
                entity,
                owner,
                has_come: false,
                expires_at: self.world.now + LIFETIME,
            },
        );
    }

    /// Lets the viewers of a ghost go on with the entity that has come.
    pub(super) fn succeed_ghost(&mut self, id: Id) {
        let Some((ghost, entity)) = self
            .world
            .ghosts
            .get_mut(&id)
            .zip(self.world.entities.get_mut(&id))
        else {
            return;
        };
        let shown = &ghost.entity.shown;
        (entity.shown.pose, entity.shown.viewers_have) = (
            shown.pose,
            Some(shown.viewers_have.unwrap_or(shown.revision)),
        );
        (ghost.has_come, ghost.entity.exit) = (true, Some(Exit::Destroyed));
    }

    pub(super) fn doubt_ghosts_of(&mut self, owner: ShardId) {
        let theirs = self
            .world
            .ghosts
            .values_mut()
            .filter(|ghost| ghost.owner == owner);
        theirs.for_each(|ghost| ghost.expires_at = self.world.now + DOUBT_TIME);
    }

    pub(super) fn expire_ghosts(&mut self) {
        let space_id = self.world.space_id();
        let expired = self
            .world
            .ghosts
            .iter_mut()
            .filter(|(id, ghost)| ghost.expires_at <= self.world.now && **id != space_id);
        expired.for_each(|(_, ghost)| ghost.entity.exit = Some(Exit::Destroyed));
    }

    /// Takes out the ghosts that have gone, and says whether there were any.
    pub(super) fn sweep_ghosts(&mut self) -> bool {
        let gone = Vec::from_iter(
            self.world
                .ghosts
                .iter()
                .filter(|(_, it)| !it.entity.is_present())
                .map(|(id, _)| *id),
        );
        for id in &gone {
            self.world.ghosts.swap_remove(id);
            self.neighbours
                .gone
                .extend((!self.world.entities.contains_key(id)).then_some((*id, self.world.now)));
        }
        !gone.is_empty()
    }

    pub(super) fn save_ghosts(&self) -> Vec<shard_state::Ghost> {
        let saved = self.world.ghosts.iter().map(|(id, ghost)| {
            let update = GhostUpdate {
                recent_broadcasts: Vec::new(),
                ..self.world.update(*id, &ghost.entity, None)
            };
            shard_state::Ghost {
                owner: ghost.owner.0,
                update: Some(update),
            }
        });
        saved.collect()
    }

    pub(super) fn restore_ghosts(&mut self, saved: Vec<shard_state::Ghost>) {
        saved.into_iter().for_each(|ghost| {
            self.take_likeness(ShardId(ghost.owner), ghost.update.unwrap_or_default())
        });
    }
}
