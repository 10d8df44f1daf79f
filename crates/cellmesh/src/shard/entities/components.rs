//! One entity's components, in a table or on their way into one, and their stored form.
//!
//! The stored form is MessagePack: each component's name, to its fields by name.

use bytes::Bytes;

use super::table::ComponentColumns;
use crate::{
    blueprint::Layout,
    component::{ComponentSpec, Field, FieldSpec, Fields, read_fields},
    data::{Decoded, Reader, Unknown, Writer},
};

/// Enough for a small entity's components.
const USUAL_BYTES: usize = 192;

/// `None` for an optional component that the entity lacks.
type BoxedComponent = Option<Box<dyn Fields>>;

/// The components of an entity that is in no table.
pub(crate) struct Components {
    /// By slot.
    values: Vec<BoxedComponent>,
    unknown: Option<Box<Unknown>>,
}

impl Components {
    pub(crate) fn new(layout: &Layout) -> Self {
        let default = |spec: &ComponentSpec| (!spec.optional).then(spec.new);
        Self {
            values: layout.components.iter().map(default).collect(),
            unknown: None,
        }
    }

    pub(crate) fn decode(layout: &Layout, bytes: &[u8]) -> Decoded<Self> {
        let mut components = Self::new(layout);
        if bytes.is_empty() {
            return Ok(components);
        }

        let mut reader = Reader::new(bytes);
        reader.fields(|name, reader| {
            let Some(slot) = layout.components.iter().position(|spec| spec.name == name) else {
                return reader.skip_unknown();
            };
            let spec = &layout.components[slot];
            read_fields(
                &mut **components.values[slot].get_or_insert_with(spec.new),
                spec.fields,
                reader,
            )
        })?;

        if reader.has_met_unknown() {
            let known = components.view(layout).encode(Selection::All, None);
            components.unknown = Some(Box::new(Unknown::between(bytes, &known)));
        }
        Ok(components)
    }

    pub(crate) fn set(&mut self, slot: usize, value: Box<dyn Fields>) {
        self.values[slot] = Some(value);
    }

    pub(crate) fn view<'a>(&'a self, layout: &'a Layout) -> ComponentsRef<'a> {
        ComponentsRef {
            layout,
            place: Place::Boxed(&self.values),
        }
    }

    pub(super) fn into_parts(self) -> (Vec<BoxedComponent>, Option<Box<Unknown>>) {
        (self.values, self.unknown)
    }
}

/// A view of one entity's components.
#[derive(Clone, Copy)]
pub(crate) struct ComponentsRef<'a> {
    pub(crate) layout: &'a Layout,
    place: Place<'a>,
}

#[derive(Clone, Copy)]
enum Place<'a> {
    Row(&'a [ComponentColumns], usize),
    Boxed(&'a [BoxedComponent]),
}

/// Which fields to encode.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Selection {
    All,
    Persisted,
    /// Those that are both persisted and public, which other entities can look up in SQL.
    Profile,
}

impl Selection {
    fn includes(self, field: &FieldSpec) -> bool {
        match self {
            Self::All => true,
            Self::Persisted => field.persist,
            Self::Profile => field.persist && field.public,
        }
    }
}

impl<'a> ComponentsRef<'a> {
    pub(super) fn in_table(
        layout: &'a Layout,
        columns: &'a [ComponentColumns],
        row: usize,
    ) -> Self {
        Self {
            layout,
            place: Place::Row(columns, row),
        }
    }

    pub(crate) fn get(self, slot: usize) -> Option<&'a dyn Fields> {
        match self.place {
            Place::Row(columns, row) => {
                let columns = &columns[slot];
                columns
                    .present
                    .contains(row)
                    .then(|| columns.values.get(row))
            }
            Place::Boxed(values) => values[slot].as_deref(),
        }
    }

    /// `unknown` is what the entity has kept for another version of the game.
    pub(crate) fn encode(self, selection: Selection, unknown: Option<&Unknown>) -> Bytes {
        let is_selected = |spec: &ComponentSpec| {
            selection == Selection::All
                || spec.persisted != 0
                || unknown.is_some_and(|unknown| unknown.is_within(spec.name))
        };
        let specs = self
            .layout
            .components
            .iter()
            .enumerate()
            .filter(|(_, spec)| is_selected(spec));
        let components = specs.filter_map(|(slot, spec)| Some((spec, self.get(slot)?)));

        let mut writer = Writer::with_capacity(USUAL_BYTES);
        writer.map(components.clone().count());
        for (spec, component) in components {
            let fields = spec
                .fields
                .iter()
                .enumerate()
                .filter(|(_, field)| selection.includes(field));
            writer.str(spec.name);
            writer.map(
                fields
                    .clone()
                    .map(|(_, field)| 1 + field.former.len())
                    .sum(),
            );
            for (index, field) in fields {
                write_field(field, component.field(index), &mut writer);
            }
        }

        match unknown {
            Some(unknown) => unknown.added_to(writer.finish()),
            None => writer.finish(),
        }
    }
}

/// Writes a field under its name, and under each former name for an older version of the game.
pub(crate) fn write_field(spec: &FieldSpec, value: &dyn Field, writer: &mut Writer) {
    writer.str(spec.name);
    value.write(writer);
    for former in spec.former {
        (former.write)(value, writer);
    }
}
