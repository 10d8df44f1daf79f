//! Components: named groups of fields.

use std::any::{Any, TypeId, type_name};

use cellmesh_proto::{Micros, client::Shape};

use crate::{
    Data,
    data::{Decoded, Edits, Reader, Shapes, Writer},
    shard::{Column, Scope},
};

/// A group of fields in one part of an entity. Derive it.
///
/// Assigning to a field is enough: the engine finds the change, and syncs and saves it.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a component",
    note = "derive `Component` for it"
)]
pub trait Component: Fields + Default {
    /// What other entities can read of the component: a struct with a reference to each public
    /// field.
    type Public<'a>: Copy;
    #[doc(hidden)]
    const NAME: &'static str;
    #[doc(hidden)]
    const FIELDS: &'static [FieldSpec];
    /// For each index, the positions of its fields in `FIELDS`.
    #[doc(hidden)]
    const INDEXES: &'static [&'static [usize]];

    #[doc(hidden)]
    fn public(&self) -> Self::Public<'_>;

    /// A mask with a bit set for each field that differs in `other`.
    #[doc(hidden)]
    fn changed_fields(&self, other: &Self) -> u64;

    /// Copies from `other` the fields whose bits are set in `which`.
    #[doc(hidden)]
    fn copy_fields(&mut self, other: &Self, which: u64);
}

/// A component, resource or state whose type is known only at run time.
#[allow(missing_docs)]
pub trait Fields: Any + Send + Sync {
    fn field(&self, index: usize) -> &dyn Field;
    fn field_mut(&mut self, index: usize) -> &mut dyn Field;
    /// A mask with a bit set for each field that differs in `other`, which must have the same type.
    fn differences(&self, other: &dyn Fields) -> u64;
}

impl dyn Fields {
    /// Downcasts to `T`. The blueprint guarantees the type, so a mismatch panics.
    pub fn get<T: Fields>(&self) -> &T {
        (self as &dyn Any)
            .downcast_ref()
            .unwrap_or_else(|| wrong_type::<T>())
    }

    pub(crate) fn get_mut<T: Fields>(&mut self) -> &mut T {
        (self as &mut dyn Any)
            .downcast_mut()
            .unwrap_or_else(|| wrong_type::<T>())
    }

    /// Copies the fields whose bits are set in `which`. `from` must have the same type.
    pub(crate) fn copy(&mut self, from: &dyn Fields, mut which: u64) {
        while which != 0 {
            let index = which.trailing_zeros() as usize;
            self.field_mut(index).assign(from.field(index));
            which &= which - 1;
        }
    }
}

/// A field whose type is known only at run time. A field that is passed to its methods must have
/// the same type.
#[allow(missing_docs)]
pub trait Field: Any {
    fn write(&self, writer: &mut Writer);
    fn read(&mut self, reader: &mut Reader<'_>) -> Decoded<()>;
    fn assign(&mut self, from: &dyn Field);
    fn edit(&self, new: &dyn Field, edits: &mut Edits);
}

#[allow(missing_docs)]
impl dyn Field {
    pub fn get<T: Data>(&self) -> &T {
        (self as &dyn Any)
            .downcast_ref()
            .unwrap_or_else(|| wrong_type::<T>())
    }

    pub fn get_mut<T: Data>(&mut self) -> &mut T {
        (self as &mut dyn Any)
            .downcast_mut()
            .unwrap_or_else(|| wrong_type::<T>())
    }
}

impl<T: Data> Field for T {
    fn write(&self, writer: &mut Writer) {
        self.encode(writer);
    }

    fn read(&mut self, reader: &mut Reader<'_>) -> Decoded<()> {
        T::decode(reader).map(|value| *self = value)
    }

    fn assign(&mut self, from: &dyn Field) {
        self.clone_from(from.get());
    }

    fn edit(&self, new: &dyn Field, edits: &mut Edits) {
        let new = new.get();
        if !self.same(new) {
            self.diff(new, edits);
        }
    }
}

fn wrong_type<T>() -> ! {
    unreachable!(
        "the blueprint has another type in the place of {}",
        type_name::<T>()
    )
}

/// Panics for an index that `FIELDS` does not have.
pub fn no_field(index: usize) -> ! {
    unreachable!("the component has no field {index}")
}

/// A resource or a state, as a component of one field.
#[derive(Default)]
pub(crate) struct Single<T>(pub(crate) T);

impl<T: Data> Fields for Single<T> {
    fn field(&self, _: usize) -> &dyn Field {
        &self.0
    }

    fn field_mut(&mut self, _: usize) -> &mut dyn Field {
        &mut self.0
    }

    fn differences(&self, other: &dyn Fields) -> u64 {
        u64::from(!self.0.same(&other.get::<Self>().0))
    }
}

/// One field's attributes, as the derive has read them.
#[derive(Debug)]
#[allow(missing_docs)]
pub struct FieldSpec {
    pub name: &'static str,
    pub scope: Scope,
    /// The least time between two updates of the field to clients.
    pub period: Micros,
    pub persist: bool,
    pub public: bool,
    pub is_player_name: bool,
    pub shape: fn() -> Shape,
    /// The fields that this field has replaced, newest first.
    pub former: &'static [FormerField],
}

/// A [`Migration`](crate::data::Migration) whose types are known only at run time.
#[derive(Debug)]
#[allow(missing_docs)]
pub struct FormerField {
    pub name: &'static str,
    pub shape: fn(&mut Shapes) -> Shape,
    pub write: fn(&dyn Field, &mut Writer),
    pub read: fn(&mut dyn Field, bool, Reader<'_>) -> Decoded<()>,
}

/// Reads a component from a map of its fields by name.
pub(crate) fn read_fields(
    into: &mut dyn Fields,
    specs: &[FieldSpec],
    reader: &mut Reader<'_>,
) -> Decoded<()> {
    let whole = reader.clone();
    let mut read_bits = 0u64;
    reader.fields(|name, reader| {
        if let Some(index) = specs.iter().position(|field| field.name == name) {
            read_bits |= 1 << index;
            return into.field_mut(index).read(reader);
        }
        let mut formers = specs.iter().flat_map(|field| field.former);
        if formers.any(|former| former.name == name) {
            reader.skip()
        } else {
            reader.skip_unknown()
        }
    })?;

    // A migration must know whether the new field is there too, so former fields are read last.
    for (index, field) in specs.iter().enumerate() {
        let mut has_value = read_bits & (1 << index) != 0;
        for former in field.former {
            if let Some(old) = whole.clone().member(former.name)? {
                (former.read)(into.field_mut(index), has_value, old)?;
                has_value = true;
            }
        }
    }
    Ok(())
}

/// A component's type, as the engine knows it at run time.
#[derive(Clone, Copy, Debug)]
pub(crate) struct ComponentSpec {
    pub(crate) name: &'static str,
    pub(crate) type_id: TypeId,
    pub(crate) fields: &'static [FieldSpec],
    pub(crate) indexes: &'static [&'static [usize]],
    pub(crate) new: fn() -> Box<dyn Fields>,
    pub(crate) new_column: fn() -> Box<dyn Column>,
    /// Whether an entity starts without the component.
    pub(crate) optional: bool,
    /// This mask and the next two have a bit for each field that some client sees, that other
    /// entities see, and that is persisted, respectively.
    pub(crate) synced: u64,
    pub(crate) public: u64,
    pub(crate) persisted: u64,
}

impl ComponentSpec {
    pub(crate) fn of<C: Component>(optional: bool) -> Self {
        let bits = |has: fn(&FieldSpec) -> bool| {
            let mut bits = 0;
            for (index, field) in C::FIELDS.iter().enumerate() {
                bits |= u64::from(has(field)) << index;
            }
            bits
        };
        Self {
            name: C::NAME,
            type_id: TypeId::of::<C>(),
            fields: C::FIELDS,
            indexes: C::INDEXES,
            new: || Box::<C>::default(),
            new_column: || Box::<Vec<C>>::default(),
            optional,
            synced: bits(|field| field.scope != Scope::NOBODY),
            public: bits(|field| field.public),
            persisted: bits(|field| field.persist),
        }
    }

    /// A new component with the fields in `which` copied from `other`, and defaults for the rest.
    pub(crate) fn copy_of(&self, other: &dyn Fields, which: u64) -> Box<dyn Fields> {
        let mut copy = (self.new)();
        let different = copy.differences(other);
        copy.copy(other, which & different);
        copy
    }
}

/// Reads a component from a map of its fields by name.
pub(crate) fn read_component<C: Component>(reader: &mut Reader<'_>) -> Decoded<C> {
    let mut component = C::default();
    read_fields(&mut component, C::FIELDS, reader).map(|()| component)
}
