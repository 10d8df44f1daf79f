//! A shard as records. A snapshot, a checkpoint and a row in SQL are all made of these.

use std::convert::Infallible;

use bytes::Bytes;
use cellmesh_proto::STORED_FORMAT as FORMAT;
use cellmesh_proto::shard::{
    Address, EntityState, Id, Part, Place, Presence, Record, Records, Residence, ShardState,
    Stored, shard_state::ClosingLink, stored::Body,
};
use prost::Message;

use super::{Entity, Shard, link::Link, spread};
use crate::{Pose, data::DataError, ids::Side};

#[derive(Debug, thiserror::Error)]
pub(crate) enum Unreadable {
    #[error("a record is damaged: {0}")]
    Damaged(#[from] prost::DecodeError),
    #[error("a record has format {0}, and this version of Cellmesh reads up to {FORMAT}")]
    NewerFormat(u32),
    #[error("a record does not hold what its key says")]
    Misplaced,
    #[error("the game has no kind `{0}`")]
    UnknownKind(String),
    #[error("in a {0}, {1}")]
    Field(String, DataError),
}

#[derive(Clone, Copy)]
pub(crate) enum Extent {
    Since(u64),
    Snapshot,
}

/// How much of an entity a record holds.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Detail {
    /// What outlives a logout.
    Persisted,
    /// All but what clients have seen.
    Checkpoint,
    Exact,
}

pub(super) fn encode(body: Body, changed_version: u64) -> Bytes {
    Stored {
        format: FORMAT,
        body: Some(body),
        changed_version,
    }
    .encode_to_vec()
    .into()
}

pub(super) fn decode(data: &[u8]) -> Result<Stored, Unreadable> {
    // A decoded field points into its buffer. Were that a whole snapshot, one timer would keep all of it alive.
    let stored = Stored::decode(Bytes::copy_from_slice(data))?;
    if stored.format > FORMAT {
        Err(Unreadable::NewerFormat(stored.format))
    } else {
        Ok(stored)
    }
}

pub(crate) fn decode_entity(data: Bytes) -> Result<EntityState, Unreadable> {
    match decode(&data)?.body {
        Some(Body::Entity(state)) => Ok(state),
        _ => Err(Unreadable::Misplaced),
    }
}

impl Shard {
    pub(crate) fn records(&self, extent: Extent) -> Records {
        let wanted = |version: u64| !matches!(extent, Extent::Since(since) if version <= since);
        let record =
            |address: Address, hop: u64, residence: Residence, version: u64, body: Body| {
                let data = encode(
                    body,
                    if matches!(extent, Extent::Snapshot) {
                        version
                    } else {
                        0
                    },
                );
                Record {
                    address: Some(address),
                    hop,
                    residence: residence.into(),
                    data,
                    projection: Bytes::new(),
                }
            };
        let (own, state) = (
            self.world.own_id().part(Part::Shard),
            Body::Shard(self.shard_state(matches!(extent, Extent::Snapshot)).into()),
        );
        let mut records = vec![record(own, 0, Residence::Live, self.changed_version, state)];

        let entities = Vec::from_iter(
            self.world
                .entities
                .iter()
                .filter(|(_, entity)| wanted(entity.changed_version)),
        );
        let record_of = |&(&id, entity): &(&Id, &Entity)| {
            let (residence, detail) = match extent {
                Extent::Snapshot => (Residence::Live, Detail::Exact),
                Extent::Since(_) if self.can_unload(id, entity) => {
                    (Residence::Idle, Detail::Persisted)
                }
                Extent::Since(_) => (Residence::Live, Detail::Checkpoint),
            };
            let streams = Some(self.post.export(self.address(id)));
            let state = Body::Entity(EntityState {
                streams,
                ..self.entity_state(entity, detail)
            });
            let projection = if detail == Detail::Exact {
                Bytes::new()
            } else {
                self.project(id, entity)
            };
            Record {
                projection,
                ..record(
                    self.address(id),
                    entity.hop,
                    residence,
                    entity.changed_version,
                    state,
                )
            }
        };
        records.reserve(entities.len());
        let Ok(()) = spread::map_in_order(&entities, record_of, |record| {
            records.push(record);
            Ok::<_, Infallible>(())
        });
        for (id, stowed) in self
            .residence
            .stowed
            .iter()
            .filter(|(_, stowed)| wanted(stowed.changed_version))
        {
            let state = Body::Entity(stowed.state.clone());
            let projection = Self::project_stowed(&stowed.state);
            records.push(Record {
                projection,
                ..record(
                    id.part(Part::Cell),
                    stowed.hop,
                    Residence::Idle,
                    stowed.changed_version,
                    state,
                )
            });
        }
        for (id, departure) in self
            .handoffs
            .departures
            .iter()
            .filter(|(_, it)| wanted(it.changed_version))
        {
            let frozen = Body::Departure(departure.frozen.clone());
            records.push(record(
                id.part(Part::Cell),
                departure.hop,
                Residence::Live,
                departure.changed_version,
                frozen,
            ));
        }
        for (&address, &(hop, version)) in self
            .residence
            .buried
            .iter()
            .filter(|(_, (_, version))| wanted(*version))
        {
            records.push(record(
                address,
                hop,
                Residence::Gone,
                version,
                Body::Entity(EntityState::default()),
            ));
        }
        for (shelved, version) in self
            .residence
            .shelved
            .values()
            .filter(|(_, version)| wanted(*version))
        {
            let (address, state) = (
                shelved.address.unwrap_or_default(),
                decode_entity(shelved.data.clone()),
            );
            records.extend(state.map(|it| {
                record(
                    address,
                    shelved.hop,
                    shelved.residence(),
                    *version,
                    Body::Entity(it),
                )
            }));
        }
        if matches!(extent, Extent::Since(_)) {
            records.retain(|record| {
                !self
                    .handoffs
                    .is_unclaimed(record.address.unwrap_or_default().id())
            });
        }
        let calls = self
            .durable
            .changes()
            .filter(|change| wanted(change.version))
            .cloned()
            .collect();
        let settled_version = self.handoffs.settled_version(self.version);
        let complete = self
            .complete_projections()
            .iter()
            .flat_map(|id| id.to_be_bytes());
        let complete_projections = (self.world.side() == Side::Base).then(|| complete.collect());
        Records {
            version: self.version,
            records,
            calls,
            settled_version,
            complete_projections,
        }
    }

    /// An entity without its streams.
    pub(super) fn entity_state(&self, entity: &Entity, detail: Detail) -> EntityState {
        let (layout, Pose { position, facing }) = (self.world.layout(entity.kind), entity.pose);
        let is_cell = self.world.side() == Side::Cell;
        let Presence {
            entry, return_to, ..
        } = entity.presence;
        let persisted = EntityState {
            kind: self.world.blueprint.kinds[entity.kind].name.to_owned(),
            components: entity
                .components
                .encode(layout, detail == Detail::Persisted),
            relations: entity.relations.0.iter().cloned().collect(),
            base: entity.base.as_ref().map(|base| base.state.clone().into()),
            place: is_cell.then(|| Place {
                space: self.world.first_cell.0,
                position: position.stored(),
                facing,
            }),
            presence: Some(Presence {
                entry,
                return_to,
                ..Presence::default()
            }),
            ..EntityState::default()
        };
        if detail == Detail::Persisted {
            return persisted;
        }
        let save = |link: &Link| {
            if detail == Detail::Exact {
                link.snapshot()
            } else {
                link.checkpoint()
            }
        };
        EntityState {
            revision: if detail == Detail::Exact && is_cell {
                entity.shown.revision
            } else {
                0
            },
            timers: entity.timers.clone(),
            path: entity.path.clone(),
            control: entity.control.clone(),
            link: entity.link.as_deref().map(save).map(Box::new),
            cell_link: entity
                .base
                .as_ref()
                .and_then(|base| base.cell_link.as_deref())
                .map(save)
                .map(Box::new),
            watch_links: entity
                .base
                .iter()
                .flat_map(|base| base.watch_links.values())
                .map(|link| save(link))
                .collect(),
            throttles: if detail == Detail::Exact {
                entity.components.save_throttles(layout)
            } else {
                Vec::new()
            },
            presence: Some(entity.presence).filter(|presence| *presence != Presence::default()),
            view: entity.view.iter().flat_map(|id| id.to_bytes()).collect(),
            ..persisted
        }
    }

    fn shard_state(&self, is_snapshot: bool) -> ShardState {
        let parting = |(id, link): &(_, Box<Link>)| ClosingLink {
            entity: Some(*id),
            link: Some(link.snapshot()),
        };
        let [opened, closed] = self.instances.vacated_tiles.clone().unwrap_or_default();
        let mut state = ShardState {
            generation: self.mint.generation,
            version: self.version,
            now: self.world.now,
            tick: self.tick,
            next_tick_at: self.next_tick_at,
            minted: self.mint.next - 1,
            random: self.mint.random.get_seed(),
            streams: Some(
                self.post
                    .export_where(|address| self.world.resident(address).is_none()),
            ),
            directory: self.directory.values().copied().collect(),
            arrivals: self.handoffs.arrivals.values().cloned().collect(),
            resources: self.world.resources.encode(&self.world.blueprint),
            openings: self.instances.openings.values().cloned().collect(),
            closing_links: self.closing_links.iter().map(parting).collect(),
            template: self.instances.template.clone(),
            empty_since: self.instances.empty_since,
            opened,
            closed,
            upkept_at: self.upkept_at,
            closing: self.instances.closing,
            commit_version: self.commits.version,
            held: self.commits.held.iter().cloned().collect(),
            journal: self.journal.clone(),
            projected: if self.world.space.is_none() {
                self.world.blueprint.projection_digest
            } else {
                0
            },
            reprojecting: self.reprojection.done,
            first_cell: (self.world.first_cell != self.world.shard)
                .then_some(self.world.first_cell.0),
            neighbours: (self.neighbours.plan.version > 0 || self.neighbours.draft.is_some())
                .then(|| self.save_seams(is_snapshot)),
            complete_projections: self.complete_projections().to_vec(),
            tile_log: None,
            tile_intakes: Vec::new(),
        };
        self.save_tiles(&mut state);
        state
    }
}
