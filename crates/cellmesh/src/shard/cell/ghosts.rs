//! Ghosts: read-only copies of the entities of other cells, with their public fields. Views and
//! queries find them as they find entities, and mail for one goes to its owner.
//!
//! The news of a cell that has handed an entity on may come after that of the next cell. The
//! entity's hop tells which counts.
//!
//! Invariants:
//!
//! - No entity has a ghost in the cell that runs it.
//! - Each ghost has one lease, which names its owner.
//! - A ghost that has gone stays until the end of the tick, for its last broadcasts.

use bytes::Bytes;
use cellmesh_proto::{
    Micros, SECOND, ShardId,
    shard::{Border, GhostRemoval, GhostUpdate, Id, Part, shard_state},
};
use rustc_hash::FxHashMap;

use crate::{
    Pose, Vec3,
    component::read_fields,
    data::{Decoded, Reader},
    shard::{
        Role, Shard,
        domain::{Address, Hop, Malformed, NO_TRACE, all, required},
        entities::{Entities, EntityRef, Exit, Key, NewEntity},
        replication::RecentBroadcast,
        world::World,
    },
};

/// Each ghost is sent whole this often, which mends whatever a crash has left wrong.
pub(super) const RENEWAL_PERIOD: Micros = 5 * SECOND;
/// A ghost that is not renewed for this long goes. A dead pod's cells are back sooner. The ghost of a
/// [building](super::buildings) needs no renewal.
const LIFETIME: Micros = 3 * RENEWAL_PERIOD;
/// How long a ghost stays that whole news has left out, since it may be on its way to another owner.
const DOUBT_TIME: Micros = SECOND;

/// Has an entry for each ghost in the store.
#[derive(Default)]
pub(super) struct Ghosts(FxHashMap<Id, Lease>);

struct Lease {
    owner: ShardId,
    expires_at: Micros,
}

impl Ghosts {
    pub(super) fn insert(
        &mut self,
        world: &mut World,
        id: Id,
        owner: ShardId,
        ghost: NewEntity,
    ) -> Key {
        self.0.insert(
            id,
            Lease {
                owner,
                expires_at: world.now + LIFETIME,
            },
        );
        world.entities.insert_ghost(id, ghost)
    }

    /// Has a cell's ghosts go, unless they are renewed soon.
    pub(super) fn doubt(&mut self, owner: ShardId, now: Micros) {
        for lease in self.0.values_mut().filter(|lease| lease.owner == owner) {
            lease.expires_at = now + DOUBT_TIME;
        }
    }

    pub(super) fn expire(&self, world: &mut World) {
        for (id, lease) in &self.0 {
            if lease.expires_at <= world.now && *id != world.space_id() {
                let key = key_of(&world.entities, *id);
                world.entities.visit_at(key).1.set_exit(Exit::Destroyed);
            }
        }
    }

    pub(super) fn save(&self, world: &World) -> Vec<shard_state::Ghost> {
        let save = |ghost: EntityRef<'_>| {
            let update = GhostUpdate {
                recent_broadcasts: Vec::new(),
                ..update_of(ghost, None, world.now)
            };
            shard_state::Ghost {
                owner: self.0[&ghost.id()].owner.0,
                update: Some(update),
            }
        };
        world.entities.ghosts().map(save).collect()
    }
}

fn key_of(entities: &Entities, id: Id) -> Key {
    entities.ghost(id).expect("each lease has its ghost").key()
}

/// The cell that runs a cell part, if that part has a ghost here.
pub(crate) fn ghost_owner(role: &Role, world: &World, part: Address) -> Option<ShardId> {
    if part.part != Part::Cell {
        return None;
    }
    let lease = role.as_cell()?.ghosts.0.get(&part.id)?;
    world
        .entities
        .ghost(part.id)?
        .is_present()
        .then_some(lease.owner)
}

/// Lets the viewers of a ghost go on with the entity that has come.
pub(crate) fn replace_ghost(shard: &mut Shard, id: Id) {
    if let Some(ghost) = shard.world.entities.replace_ghost(id) {
        let lease = shard.role.cell_mut().ghosts.0.remove(&id);
        assert!(lease.is_some(), "the ghost of {id} had no lease");
        shard
            .world
            .entities
            .visit(id)
            .replicated
            .succeed(&ghost.runtime.replicated);
    }
}

/// Takes out the ghosts that have gone.
pub(super) fn sweep(shard: &mut Shard) {
    let entities = &mut shard.world.entities;
    let cell = shard.role.cell_mut();
    debug_assert_eq!(
        cell.ghosts.0.len(),
        entities.ghost_count(),
        "a ghost and its lease have parted"
    );
    if cell.ghosts.0.is_empty() {
        return;
    }
    let ghosts = entities
        .visited()
        .into_iter()
        .filter(|key| entities.is_ghost(*key))
        .map(|key| entities.at(key));
    for id in Vec::from_iter(
        ghosts
            .filter(|ghost| !ghost.is_present())
            .map(|ghost| ghost.id()),
    ) {
        entities.remove_ghost(id);
        cell.ghosts.0.remove(&id);
        cell.neighbours.recently_gone.insert(id, shard.world.now);
    }
}

/// What has changed in an entity after a revision, or all of it.
pub(super) fn update_of(entity: EntityRef<'_>, since: Option<u64>, now: Micros) -> GhostUpdate {
    let replicated = &entity.runtime.replicated;
    GhostUpdate {
        entity: Bytes::copy_from_slice(&entity.id().to_bytes()),
        hop: entity.hop.0,
        revision: replicated.revision(),
        kind: if since.is_none() {
            entity.layout().kind_name.to_owned()
        } else {
            String::new()
        },
        components: replicated.encode_public(entity.components(), since),
        team: entity
            .presence
            .team
            .iter()
            .flat_map(|team| team.to_bytes())
            .collect(),
        importance: entity.presence.importance(),
        recent_broadcasts: replicated
            .broadcasts_since(since.unwrap_or(0), now)
            .cloned()
            .map(Into::into)
            .collect(),
        pose: Bytes::copy_from_slice(&encode_pose(entity.pose())),
    }
}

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

fn decode_pose(bytes: &[u8]) -> Result<Pose, Malformed> {
    let &[x, y, z, facing] = bytes.as_chunks().0 else {
        return Err(Malformed("a ghost's pose"));
    };
    let [x, y, z, facing] = [x, y, z, facing].map(f32::from_le_bytes);
    Ok(Pose {
        position: Vec3::new(x, y, z),
        facing,
    })
}

fn decode_id(bytes: &[u8]) -> Result<Id, Malformed> {
    bytes
        .try_into()
        .map(Id::from_bytes)
        .map_err(|_| Malformed("a ghost's id"))
}

pub(super) fn take_news(
    shard: &mut Shard,
    owner: ShardId,
    border: Border,
) -> Result<(), Malformed> {
    for update in border.ghost_updates {
        take_update(shard, owner, update)?;
    }

    let leases = &shard.role.cell_mut().ghosts.0;
    for [id, pose] in border.moves.as_chunks::<16>().0.as_chunks().0 {
        let id = Id::from_bytes(*id);
        if leases.get(&id).is_some_and(|lease| lease.owner == owner) {
            let key = key_of(&shard.world.entities, id);
            shard.world.entities.set_pose(key, decode_pose(pose)?);
        }
    }

    for removal in border.ghost_removals {
        take_removal(shard, removal)?;
    }
    Ok(())
}

pub(super) fn restore(shard: &mut Shard, saved: Vec<shard_state::Ghost>) -> Result<(), Malformed> {
    for ghost in saved {
        take_update(
            shard,
            ShardId(ghost.owner),
            required(ghost.update, "a ghost's state")?,
        )?;
    }
    Ok(())
}

fn take_update(shard: &mut Shard, owner: ShardId, update: GhostUpdate) -> Result<(), Malformed> {
    let id = decode_id(&update.entity)?;
    let hop = Hop(update.hop);
    let pose = decode_pose(&update.pose)?;
    let world = &mut shard.world;
    let ghosts = &mut shard.role.cell_mut().ghosts;
    if world.entities.contains(id) {
        return Ok(());
    }

    // Only an update that has all fields names the kind.
    let kind = world.blueprint.kind_named(&update.kind);
    let is_new = world.entities.ghost(id).is_none();
    if is_new {
        let Some(kind) = kind else { return Ok(()) };
        let mut ghost = NewEntity {
            pose,
            ..NewEntity::new(kind, world.layout(kind))
        };
        ghost
            .state
            .runtime
            .replicated
            .start_at(world.layout(kind), 0);
        ghosts.insert(world, id, owner, ghost);
    }

    // An entity that is back from a crash may have a lower hop than its ghost, but a higher revision.
    let key = key_of(&world.entities, id);
    let has_new_revision = world.entities.at(key).runtime.replicated.revision() < update.revision;
    if hop < world.entities.at(key).hop && !(kind.is_some() && has_new_revision) {
        return Ok(());
    }

    let lease = ghosts.0.get_mut(&id).expect("each ghost has its lease");
    lease.owner = owner;
    let is_building = owner == world.first_cell && world.entities.at(key).layout().is_building;
    world.entities.set_pose(key, pose);
    let ghost = world.entities.change_at(key);
    ghost.hop = hop;
    if kind.is_some() {
        lease.expires_at = if is_building {
            Micros::MAX
        } else {
            world.now + LIFETIME
        };
        ghost.runtime.leaving = None;
    }
    if !has_new_revision {
        return Ok(());
    }

    ghost.presence.team = if update.team.is_empty() {
        None
    } else {
        Some(decode_id(&update.team)?)
    };
    ghost.presence.importance = Some(update.importance);
    if let Err(error) = take_fields(&mut world.entities, key, &update.components) {
        shard.out.log_error(
            Some(id),
            &NO_TRACE,
            format!("a ghost cannot be read: {error}"),
        );
    }
    let (components, runtime) = world.entities.visit_at(key);
    runtime
        .replicated
        .date_changes(components.layout, update.revision);
    runtime
        .replicated
        .advance(update.revision, all(update.recent_broadcasts)?);
    if is_new {
        runtime
            .replicated
            .start_at(components.layout, update.revision);
    }
    Ok(())
}

/// `encoded` names each component that the entity has, with the fields that have changed.
fn take_fields(entities: &mut Entities, key: Key, encoded: &[u8]) -> Decoded<()> {
    let layout = std::sync::Arc::clone(entities.at(key).layout());
    for (slot, spec) in layout.components.iter().enumerate() {
        let old = entities.at(key).components().get(slot);
        if let Some(mut fields) = Reader::new(encoded).member(spec.name)? {
            let mut value = old.map_or_else(spec.new, |old| spec.copy_of(old, spec.public));
            read_fields(&mut *value, spec.fields, &mut fields)?;
            entities.set_component(key, slot, Some(value));
        } else if spec.optional && old.is_some() {
            entities.set_component(key, slot, None);
        }
    }
    Ok(())
}

fn take_removal(shard: &mut Shard, removal: GhostRemoval) -> Result<(), Malformed> {
    let id = decode_id(&removal.entity)?;
    let hop = Hop(removal.hop);
    let Some(key) = shard
        .world
        .entities
        .ghost(id)
        .filter(|ghost| ghost.hop <= hop)
        .map(|ghost| ghost.key())
    else {
        return Ok(());
    };
    let ghost = shard.world.entities.change_at(key);

    if let Some(successor) = removal.successor {
        ghost.hop = hop;
        shard
            .role
            .cell_mut()
            .ghosts
            .0
            .get_mut(&id)
            .expect("each ghost has its lease")
            .owner = ShardId(successor);
        return Ok(());
    }
    let broadcasts: Vec<RecentBroadcast> = all(removal.recent_broadcasts)?;
    let replicated = &mut ghost.runtime.replicated;
    let revision = broadcasts
        .last()
        .map_or(0, |last| last.revision)
        .max(replicated.revision());
    replicated.advance(revision, broadcasts);
    ghost.runtime.set_exit(Exit::Destroyed);
    Ok(())
}
