//! What SQL shows of an entity to queries and to people. It goes with each save.
//!
//! When a version of the game projects otherwise than the last, a base shard loads each entity that it has stored, a page
//! at a time, and saves it again. None of them wakes.

use bytes::Bytes;
use cellmesh_proto::shard::{
    EntityState, Fetch, Id, Part, Projection, Scanned, ShardState, projection::IndexKey, request,
};
use prost::Message;

use super::{Entity, Shard, delivery::Whereabouts};
use crate::{ids::Side, outside::keys};

#[derive(Default)]
pub(super) struct Reprojection {
    /// The entities up to here are done. Absent when all are.
    pub(super) done: Option<Fetch>,
    stage: Stage,
    /// Meanwhile: the indexes and public fields that all stored entities had before, and still have.
    complete: Vec<i64>,
}

#[derive(Default)]
enum Stage {
    #[default]
    Ready,
    Scanning,
    Loading(Vec<Id>),
    /// Until SQL has this version.
    Saving(u64),
}

impl Shard {
    pub(super) fn project(&self, id: Id, entity: &Entity) -> Bytes {
        let (layout, is_base) = (
            self.world.layout(entity.kind),
            self.world.side() == Side::Base,
        );
        if !id.has_base() {
            return Bytes::new();
        }
        let key = |(index, slot, places): &(i64, usize, &[usize])| {
            let (component, mut key) = (entity.components.get(*slot)?, Vec::new());
            places
                .iter()
                .for_each(|place| keys::push(&mut key, component.field(*place)));
            Some(IndexKey {
                index: *index,
                key: [&key[..], &id.to_bytes()].concat().into(),
            })
        };
        let projection = Projection {
            kind: self.world.blueprint.kinds[entity.kind].name.to_owned(),
            fields: entity.components.encode(layout, true),
            name: entity.base().name.clone(),
            account: entity.base().owner,
            online: is_base && entity.control.is_some(),
            public: if is_base {
                entity.components.encode_profile(layout)
            } else {
                Bytes::new()
            },
            keys: layout.indexes.iter().filter_map(key).collect(),
            replaces_keys: !layout.indexes.is_empty() || self.reprojection.done.is_some(),
        };
        projection.encode_to_vec().into()
    }

    /// Of a cell part that is in no space, and so has only its persisted fields.
    pub(super) fn project_stowed(state: &EntityState) -> Bytes {
        let projection = Projection {
            kind: state.kind.clone(),
            fields: state.components.clone(),
            ..Default::default()
        };
        projection.encode_to_vec().into()
    }

    /// The indexes and public fields that SQL has for all of this shard's entities. A query for any other is refused.
    pub(super) fn complete_projections(&self) -> &[i64] {
        match self.reprojection.done {
            _ if self.world.side() == Side::Cell => &[],
            Some(_) => &self.reprojection.complete,
            None => &self.world.blueprint.projections,
        }
    }

    pub(super) fn restore_reprojection(&mut self, state: &ShardState) {
        let blueprint = &self.world.blueprint;
        let has_stored = self.world.side() == Side::Base && state.version > 0;
        let projects_otherwise = has_stored && state.projected != blueprint.projection_digest;
        self.reprojection.done = if projects_otherwise {
            Some(Fetch::default())
        } else {
            state.reprojecting
        };
        let kept = state
            .complete_projections
            .iter()
            .filter(|id| blueprint.projections.contains(id));
        self.reprojection.complete = kept.copied().collect();
    }

    pub(super) fn reproject(&mut self) {
        let Some(done) = self.reprojection.done else {
            return;
        };
        match &self.reprojection.stage {
            Stage::Loading(page)
                if page
                    .iter()
                    .all(|id| !self.residence.loading.contains_key(id)) =>
            {
                self.reprojection.done = Some(Fetch {
                    after: page.last().copied(),
                });
                self.reprojection.stage = Stage::Saving(self.version);
                self.save_soon();
            }
            Stage::Saving(version) if *version > self.commits.stored_version => {}
            Stage::Ready | Stage::Saving(_) => {
                self.save_soon();
                self.reprojection.stage = Stage::Scanning;
                self.out.request(
                    self.world.own_id(),
                    None,
                    &Bytes::new(),
                    request::Body::Scan(done),
                );
            }
            Stage::Scanning | Stage::Loading(_) => {}
        }
    }

    pub(super) fn take_scanned(&mut self, Scanned { entities }: Scanned) {
        for &id in &entities {
            match self.locate(id.part(Part::Base)) {
                Whereabouts::Unloaded => self.start_loading(id, &Bytes::new()),
                _ => self.touch(id.part(Part::Base)),
            }
        }
        if entities.is_empty() {
            self.reprojection = Reprojection::default();
            self.save_soon();
        } else {
            self.reprojection.stage = Stage::Loading(entities);
        }
    }
}
