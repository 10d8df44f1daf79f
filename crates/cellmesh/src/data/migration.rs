//! A field that has replaced one of another type.
//!
//! Both the old field and the new field are written. So an older version of the game can read what
//! a newer version stored, and the newer version can tell whether the older one has changed the
//! value since.
#![allow(missing_docs, reason = "only generated code names these")]

use std::panic::{AssertUnwindSafe, catch_unwind};

use cellmesh_proto::client::Shape;

use super::{Data, DataError, Decoded, Edits, Reader, Shapes, Writer, encode};
use crate::shard::panic_message;

pub struct Migration<Old, New> {
    from: &'static str,
    with: fn(Old) -> New,
    back: fn(&New) -> Old,
}

impl<Old: Data, New: Data> Migration<Old, New> {
    pub fn new(from: &'static str, with: fn(Old) -> New, back: fn(&New) -> Old) -> Self {
        Self { from, with, back }
    }

    pub fn shape(&self, shapes: &mut Shapes) -> Shape {
        Old::shape(shapes)
    }

    /// Writes the old field, with its name.
    pub fn write(&self, new: &New, writer: &mut Writer) {
        writer.str(self.from);
        self.write_value(new, writer);
    }

    /// Sets `new` from the old field if the new field was not stored, or if an older version has
    /// changed the old field since. Otherwise `new` is kept.
    pub fn read(&self, new: &mut New, has_new: bool, mut old: Reader<'_>) -> Decoded<()> {
        let old = match Old::decode(&mut old) {
            Err(_) if has_new => return Ok(()),
            old => old.map_err(|error| error.within(self.from))?,
        };
        if !has_new
            || self
                .old(new)
                .is_some_and(|written| encode(&written) != encode(&old))
        {
            *new = catch_unwind(AssertUnwindSafe(|| (self.with)(old))).map_err(|panic| {
                DataError::new(format!(
                    "its migration panicked: {}",
                    panic_message(&*panic)
                ))
                .within(self.from)
            })?;
        }
        Ok(())
    }

    pub fn diff(&self, before: &New, after: &New, edits: &mut Edits) {
        if !before.same(after) {
            edits.variant(self.from, |edits| {
                edits.modified_with(|writer| self.write_value(after, writer))
            });
        }
    }

    /// A save cannot fail, so a `back` that panics writes nil. The older version then refuses the
    /// value.
    fn write_value(&self, new: &New, writer: &mut Writer) {
        match self.old(new) {
            Some(old) => old.encode(writer),
            None => writer.nil(),
        }
    }

    fn old(&self, new: &New) -> Option<Old> {
        catch_unwind(AssertUnwindSafe(|| (self.back)(new))).ok()
    }
}
