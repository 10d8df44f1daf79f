//! The schema that describes a game to clients, and digests that detect changes between versions.

use std::{collections::BTreeSet, hash::BuildHasher};

use cellmesh_proto::client::{ExposedCall, Field, Kind, Part, Schema};
use prost::Message;

use super::{Blueprint, KindPlan};
use crate::{
    Space,
    ids::{self, Side},
    outside::keys,
};

/// A digest of everything that a client's replica depends on. A client that has seen a different
/// digest starts afresh.
pub(super) fn digest(schema: &Schema, kinds: &[KindPlan], spaces: &[Space]) -> u64 {
    let fields = kinds
        .iter()
        .flat_map(|kind| &kind.layouts)
        .flat_map(|layout| &layout.synced);
    let scopes = Vec::from_iter(fields.map(|field| field.spec.scope));
    let spaces = Vec::from_iter(spaces.iter().map(|space| {
        [
            space.tick_hz,
            space.precision.to_bits(),
            space.view_radius.to_bits(),
            u32::from(space.rewind_max > 0),
        ]
    }));
    let rewinds = Vec::from_iter(kinds.iter().map(|kind| kind.layout(Side::Cell).rewinds));
    rustc_hash::FxBuildHasher.hash_one((schema.encode_to_vec(), scopes, spaces, rewinds))
}

pub(super) fn describe(kind: &KindPlan) -> Kind {
    let mut described = Kind {
        name: kind.name.to_owned(),
        ..Kind::default()
    };
    for (layout, part) in kind.layouts.iter().zip([Part::Base, Part::Cell]) {
        described
            .fields
            .extend(layout.synced.iter().map(|field| Field {
                component: layout.components[field.slot].name.to_owned(),
                name: field.spec.name.to_owned(),
                shape: Some((field.spec.shape)()),
            }));
        described.calls.extend(
            layout
                .exposed
                .iter()
                .map(|(name, [args, reply])| ExposedCall {
                    name: (*name).to_owned(),
                    part: part.into(),
                    args: Some(args()),
                    reply: Some(reply()),
                }),
        );
    }
    described
}

impl Blueprint {
    /// The schema that is sent for a base part, which lists only that part's kind.
    pub(crate) fn schema_of(&self, kind: usize) -> Schema {
        Schema {
            game: self.schema.game.clone(),
            kinds: vec![self.schema.kinds[kind].clone()],
        }
    }
}

/// A digest of the definitions of the indexes and the public profiles.
pub(super) fn projection_digest(kinds: &[KindPlan]) -> u64 {
    let mut all = Vec::new();
    for (kind, layout) in kinds
        .iter()
        .map(|kind| (kind.name.as_bytes(), kind.layout(Side::Base)))
    {
        for spec in &layout.components {
            let is_indexed =
                |place: usize| spec.indexes.iter().any(|places| places.contains(&place));
            let shown = spec
                .fields
                .iter()
                .enumerate()
                .filter(|(place, it)| it.persist && it.public || is_indexed(*place));
            all.extend(shown.map(|(_, field)| {
                ids::digest::<8>(&[kind, spec.name.as_bytes(), &keys::fingerprint(field)])
            }));
        }
        for &(slot, index) in &layout.player_names {
            let spec = &layout.components[slot];
            let [component, field] = [spec.name, spec.fields[index].name].map(str::as_bytes);
            all.push(ids::digest::<8>(&[b"player name", kind, component, field]));
        }
        all.extend(
            layout
                .indexes
                .iter()
                .map(|index| ids::digest::<8>(&[kind, &index.id.to_be_bytes()])),
        );
    }
    all.sort_unstable();
    u64::from_be_bytes(ids::digest(&[all.as_flattened()]))
}

/// The ids of the indexes and of the fields in public profiles.
pub(super) fn projections(kinds: &[KindPlan]) -> Vec<i64> {
    let mut ids = BTreeSet::new();
    for layout in kinds.iter().map(|kind| kind.layout(Side::Base)) {
        ids.extend(layout.indexes.iter().map(|index| index.id));
        ids.extend(
            layout
                .components
                .iter()
                .flat_map(|spec| keys::profile_ids(spec.name, spec.fields)),
        );
    }
    ids.into_iter().collect()
}
