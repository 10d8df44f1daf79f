//! A look at all entities of a world at once, for a game's invariants.

use std::collections::BTreeMap;

use bytes::Bytes;
use cellmesh_proto::shard::{Address, Record, Residence, Stored};

use crate::{Component, EntityId, component::read_component, data::Reader};

/// Every entity of a world, whether it runs or sleeps. One that sleeps has only its persisted
/// fields.
#[derive(Debug)]
pub struct Census {
    /// The encoded components of each part.
    parts: Vec<(EntityId, Bytes)>,
}

/// What a game says must hold whenever no call is under way.
#[derive(Debug)]
pub(crate) struct Invariant {
    pub(crate) name: &'static str,
    pub(crate) check: fn(&Census) -> Result<(), String>,
}

impl Census {
    /// Of two records of one part, that of the later hop counts, and else the later one.
    pub(crate) fn new(records: impl IntoIterator<Item = Record>) -> Self {
        let mut newest = BTreeMap::<Address, Record>::new();
        for record in records {
            let address = record.address.unwrap_or_default();
            if newest.get(&address).is_none_or(|it| it.hop <= record.hop) {
                newest.insert(address, record);
            }
        }
        let existing = newest
            .into_iter()
            .filter(|(_, record)| record.residence() != Residence::Gone);
        let parts = existing.filter_map(|(address, record)| {
            Some((
                EntityId(address.id()),
                Stored::entity_in(record.data)?.components,
            ))
        });
        Self {
            parts: parts.collect(),
        }
    }

    /// Each entity that has the component, with a copy of it.
    ///
    /// # Panics
    /// If a stored value does not fit its field's type.
    pub fn all<C: Component>(&self) -> impl Iterator<Item = (EntityId, C)> {
        let parts = self.parts.iter();
        parts.filter_map(|(id, components)| Some((*id, read(*id, components)?)))
    }

    /// A copy of one entity's component.
    ///
    /// # Panics
    /// As [`all`](Self::all) does.
    pub fn get<C: Component>(&self, entity: EntityId) -> Option<C> {
        let first = self.parts.partition_point(|(id, _)| id.0 < entity.0);
        let mut parts = self.parts[first..]
            .iter()
            .take_while(|(id, _)| *id == entity);
        parts.find_map(|(_, components)| read(entity, components))
    }

    /// An error has a line for each invariant that is broken.
    pub(crate) fn check(&self, invariants: &[Invariant]) -> Result<(), String> {
        let mut broken = Vec::new();
        for Invariant { name, check } in invariants {
            if let Err(finding) = check(self) {
                broken.push(format!("\"{name}\" does not hold: {finding}"));
            }
        }
        if broken.is_empty() {
            return Ok(());
        }
        Err(broken.join("\n"))
    }
}

fn read<C: Component>(entity: EntityId, components: &[u8]) -> Option<C> {
    let mut reader = Reader::new(components).member(C::NAME).ok()??;
    match read_component(&mut reader) {
        Ok(component) => Some(component),
        Err(error) => panic!("the {} of {entity} cannot be read: {error}", C::NAME),
    }
}
