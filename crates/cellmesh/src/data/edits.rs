//! Writing edits, as docs/protocol.md describes them.
#![allow(missing_docs, reason = "only generated code names these")]

use super::{Data, Wire, Writer};
use crate::component::Field;
use cellmesh_proto::client::{EditKind, HeadBits};

/// The low bits of an edit's head are its kind, and the rest is the number of its field.
const KIND_BITS: u32 = HeadBits::EditKind as u32;

/// Collects encoded edits, and tracks the field and the path within it that the next edit is for.
#[derive(Debug, Default)]
pub struct Edits {
    written: Writer,
    field: usize,
    path: Writer,
    steps: usize,
}

impl Edits {
    /// Writes what differs between two values of a struct's field or an enum's variant.
    pub fn member<T: Data>(&mut self, name: &str, old: &T, new: &T) {
        if !old.same(new) {
            self.variant(name, |edits| old.diff(new, edits));
        }
    }

    pub fn variant(&mut self, name: &str, edit: impl FnOnce(&mut Self)) {
        self.step(|path| path.str(name), edit);
    }

    pub fn modified(&mut self, value: &impl Wire) {
        self.modified_with(|writer| value.encode(writer));
    }

    pub(crate) fn modified_with(&mut self, value: impl FnOnce(&mut Writer)) {
        value(self.begin(EditKind::Modified));
    }

    pub(crate) fn added_with(&mut self, value: impl FnOnce(&mut Writer)) {
        value(self.begin(EditKind::Added));
    }

    /// Writes a field's current value, or that the field is hidden, for a client that may already
    /// be up to date.
    pub(crate) fn refreshed(&mut self, value: Option<&dyn Field>) {
        self.written.array(1 + usize::from(value.is_some()));
        self.written
            .uint((self.field as u64) << KIND_BITS | EditKind::Replaced as u64);
        if let Some(value) = value {
            value.write(&mut self.written);
        }
    }

    pub(crate) fn hidden(&mut self) {
        self.begin(EditKind::Removed);
    }

    pub(super) fn added(&mut self, at: &impl Wire, item: &impl Wire) {
        self.step(
            |path| at.encode(path),
            |edits| item.encode(edits.begin(EditKind::Added)),
        );
    }

    pub(super) fn replaced(&mut self, at: &impl Wire, item: &impl Wire) {
        self.step(
            |path| at.encode(path),
            |edits| item.encode(edits.begin(EditKind::Replaced)),
        );
    }

    pub(super) fn removed(&mut self, at: &impl Wire) {
        self.step(|path| at.encode(path), Self::hidden);
    }

    pub(super) fn item<T: Data>(&mut self, at: &impl Wire, old: &T, new: &T) {
        if !old.same(new) {
            self.step(|path| at.encode(path), |edits| old.diff(new, edits));
        }
    }

    /// Selects the field that the next edits are for, by its number in the schema.
    pub(crate) fn field(&mut self, number: usize) -> &mut Self {
        self.field = number;
        self
    }

    pub(crate) fn written(&mut self) -> &mut Vec<u8> {
        self.written.bytes()
    }

    fn step(&mut self, step: impl FnOnce(&mut Writer), edit: impl FnOnce(&mut Self)) {
        let len = self.path.bytes().len();
        step(&mut self.path);
        self.steps += 1;
        edit(self);
        self.steps -= 1;
        self.path.bytes().truncate(len);
    }

    fn begin(&mut self, change: EditKind) -> &mut Writer {
        self.written
            .array(1 + self.steps + usize::from(!matches!(change, EditKind::Removed)));
        self.written
            .uint((self.field as u64) << KIND_BITS | change as u64);
        self.written.raw(self.path.bytes());
        &mut self.written
    }
}
