//! What SQL shows of an entity to queries and to people. It goes with each save.

use bytes::Bytes;
use cellmesh_proto::shard::{EntityState, Projection, projection::IndexKey};
use prost::Message;

use crate::{
    outside::keys,
    shard::{
        Shard,
        entities::{EntityRef, Selection},
    },
};

pub(super) fn of_running(shard: &Shard, entity: EntityRef<'_>) -> Bytes {
    if !entity.id().has_base() {
        return Bytes::new();
    }
    let layout = entity.layout();
    let components = entity.components();
    let mut projection = Projection {
        kind: layout.kind_name.to_owned(),
        fields: components.encode(Selection::Persisted, entity.unknown_fields.as_deref()),
        ..Projection::default()
    };
    let Some(base) = shard.role.as_base() else {
        return projection.encode_to_vec().into();
    };

    projection.name = entity.base().name.clone();
    projection.account = entity.base().owner;
    projection.online = entity.control.is_some();
    projection.public = components.encode(Selection::Profile, None);
    // An earlier version of the game may have had indexes that this one lacks.
    projection.replaces_keys = !layout.indexes.is_empty() || base.is_reprojecting();
    for index in &layout.indexes {
        let Some(component) = components.get(index.slot) else {
            continue;
        };
        let mut key = Vec::new();
        for field in index.fields {
            keys::push(&mut key, component.field(*field));
        }
        key.extend(entity.id().to_bytes());
        projection.keys.push(IndexKey {
            index: index.id,
            key: key.into(),
        });
    }
    projection.encode_to_vec().into()
}

/// An offline cell part has only its persisted fields.
pub(super) fn of_offline(state: &EntityState) -> Bytes {
    let projection = Projection {
        kind: state.kind.clone(),
        fields: state.components.clone(),
        ..Projection::default()
    };
    projection.encode_to_vec().into()
}
