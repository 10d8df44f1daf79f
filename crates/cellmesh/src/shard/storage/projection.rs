//! What SQL shows of an entity to queries and to people. It goes with each save.

use std::collections::BTreeSet;

use bytes::Bytes;
use cellmesh_proto::{
    player_names,
    shard::{Projection, projection::IndexKey},
};
use prost::Message;

use super::SavedPart;
use crate::{
    blueprint::ACCOUNT,
    data::{Reader, Writer},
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
    projection.replaces_keys =
        !layout.indexes.is_empty() || !layout.player_names.is_empty() || base.is_reprojecting();
    projection.keys = name_keys(entity);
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

/// An entity that is neither an account nor owned by one is no player, and has none.
fn name_keys(entity: EntityRef<'_>) -> Vec<IndexKey> {
    if entity.kind() != ACCOUNT && entity.base().owner.is_none() {
        return Vec::new();
    }
    let mut keys = BTreeSet::new();
    for &(slot, index) in &entity.layout().player_names {
        let Some(component) = entity.components().get(slot) else {
            continue;
        };
        // The field may be of any type that is stored as text.
        let mut writer = Writer::default();
        component.field(index).write(&mut writer);
        let encoded = writer.finish();
        let name = Reader::new(&encoded).str().unwrap_or_default();
        keys.extend(player_names::keys(name, entity.id()));
    }
    let index_key = |key: Vec<u8>| IndexKey {
        index: player_names::INDEX,
        key: key.into(),
    };
    keys.into_iter().map(index_key).collect()
}

/// An offline cell part has only its persisted fields.
pub(super) fn of_offline(part: &SavedPart) -> Bytes {
    let projection = Projection {
        kind: part.kind.clone(),
        fields: part.components.clone(),
        ..Projection::default()
    };
    projection.encode_to_vec().into()
}
