//! What clients are told of a game.

use cellmesh_proto::client::{ExposedCall, Field, Kind, Part, Schema};

use super::{Blueprint, KindPlan};

pub(super) fn describe(kind: &KindPlan) -> Kind {
    let mut described = Kind { name: kind.name.to_owned(), ..Kind::default() };
    for (layout, part) in kind.layouts.iter().zip([Part::Base, Part::Cell]) {
        described.fields.extend(layout.synced.iter().map(|field| Field {
            component: layout.components[field.slot].name.to_owned(),
            name: field.spec.name.to_owned(),
            shape: Some((field.spec.shape)()),
        }));
        described.calls.extend(layout.exposed.iter().map(|(name, [args, reply])| ExposedCall {
            name: (*name).to_owned(),
            part: part.into(),
            args: Some(args()),
            reply: Some(reply()),
        }));
    }
    described
}

impl Blueprint {
    /// The schema of a base part, in which its own kind is the only one.
    pub(crate) fn schema_of(&self, kind: usize) -> Schema {
        Schema { game: self.schema.game.clone(), kinds: vec![self.schema.kinds[kind].clone()] }
    }
}
