//! Components: named groups of fields.

use std::any::{Any, TypeId, type_name};

use cellmesh_proto::client::Shape;

use crate::data::{Decoded, Reader, Writer};

/// A group of fields in one part of an entity. Derive it.
///
/// Assigning to a field is enough: the engine finds the change, and syncs and saves it.
pub trait Component: Fields + Default {
    #[doc(hidden)]
    const NAME: &'static str;
    #[doc(hidden)]
    const FIELDS: &'static [FieldSpec];
}

/// A component whose type is known only at run time.
pub trait Fields: Any + Send + Sync {
    /// Writes the value of `FIELDS[index]`.
    fn encode_field(&self, index: usize, writer: &mut Writer);
    /// Reads the value of `FIELDS[index]`.
    fn decode_field(&mut self, index: usize, reader: &mut Reader<'_>) -> Decoded<()>;
    /// Becomes equal to another of its type, and returns a bit for each field that differed.
    fn copy_changes(&mut self, from: &dyn Fields) -> u64;
}

impl dyn Fields {
    /// The component, which the blueprint has shown to be a `C`.
    pub fn get<C: Component>(&self) -> &C {
        (self as &dyn Any).downcast_ref().unwrap_or_else(|| wrong_slot::<C>())
    }

    /// As [`get`](Self::get), to be changed.
    pub fn get_mut<C: Component>(&mut self) -> &mut C {
        (self as &mut dyn Any).downcast_mut().unwrap_or_else(|| wrong_slot::<C>())
    }
}

fn wrong_slot<C>() -> ! {
    unreachable!("the blueprint has another component in the slot of {}", type_name::<C>())
}

/// What the derive says of one field.
#[derive(Debug)]
#[allow(missing_docs)]
pub struct FieldSpec {
    pub name: &'static str,
    pub audience: Audience,
    pub persist: bool,
    pub shape: fn() -> Shape,
}

/// Which clients see a field. Each includes the one before it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[allow(missing_docs)]
pub enum Audience {
    Nobody,
    Owner,
    AllClients,
}

/// Assigns only if the values differ, and says whether they did.
pub fn copy_if_changed<T: Clone + PartialEq>(to: &mut T, from: &T) -> bool {
    let changed = to != from;
    if changed {
        to.clone_from(from);
    }
    changed
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct ComponentSpec {
    pub(crate) name: &'static str,
    pub(crate) type_id: TypeId,
    pub(crate) fields: &'static [FieldSpec],
    pub(crate) new: fn() -> Box<dyn Fields>,
}

impl ComponentSpec {
    pub(crate) fn of<C: Component>() -> Self {
        Self { name: C::NAME, type_id: TypeId::of::<C>(), fields: C::FIELDS, new: || Box::<C>::default() }
    }
}
