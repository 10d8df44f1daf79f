//! One part's components, each in up to three copies.
//!
//! A function changes a *draft*. When it returns, the fields that differ go into the *value*, which all reads and saves
//! use; after a panic the draft is dropped. When a frame is made, the fields that differ from what was last *shown*
//! become edits. Collections share their storage between the copies.

use bytes::Bytes;
use cellmesh_proto::{Micros, shard::Throttle};

use crate::{
    blueprint::Layout,
    component::{Audience, ComponentSpec, Field, FieldSpec, Fields, read_fields},
    data::{Decoded, Edits, Reader, Unknown, Writer},
};

const ALL: u64 = u64::MAX;
/// Of a small entity's components, encoded.
const USUAL_BYTES: usize = 192;

pub(crate) struct Components {
    slots: Vec<Slot>,
    /// The components and fields that only another version of the game has.
    unknown: Option<Box<Unknown>>,
    /// Fields with a sync rate that were sent a moment ago.
    throttles: Vec<Throttle>,
}

struct Slot {
    /// The default, while the component is absent.
    value: Box<dyn Fields>,
    present: bool,
    /// Equal to the value, if it is here.
    draft: Option<Box<dyn Fields>>,
    /// The synced fields as viewers know them. Until one first changes, that is the value.
    shown: Option<Box<dyn Fields>>,
    shown_present: bool,
    /// A bit for each field that has changed since it was shown, if clients or other entities see it.
    unsynced: u64,
}

impl Slot {
    fn new(value: Box<dyn Fields>, present: bool) -> Self {
        Self {
            value,
            present,
            draft: None,
            shown: None,
            shown_present: present,
            unsynced: 0,
        }
    }

    fn assign(&mut self, spec: &ComponentSpec, from: &dyn Fields, which: u64) -> bool {
        let changed = self.value.differences(from) & which;
        if changed & spec.synced != 0 {
            self.shown
                .get_or_insert_with(|| spec.copy_of(&*self.value, spec.synced));
        }
        self.unsynced |= changed & (spec.synced | spec.public);
        self.value.copy(from, changed);
        changed != 0
    }
}

impl Components {
    pub(super) fn new(layout: &Layout) -> Self {
        let slots = layout
            .components
            .iter()
            .map(|spec| Slot::new((spec.new)(), !spec.optional));
        Self {
            slots: slots.collect(),
            unknown: None,
            throttles: Vec::new(),
        }
    }

    pub(crate) fn get(&self, slot: usize) -> Option<&dyn Fields> {
        Some(&self.slots[slot])
            .filter(|slot| slot.present)
            .map(|slot| &*slot.value)
    }

    /// For an entity that nobody has seen or run yet.
    pub(crate) fn start_with(&mut self, slot: usize, value: Box<dyn Fields>) {
        self.slots[slot] = Slot::new(value, true);
    }

    pub(super) fn lend(&mut self, slot: usize, spec: &ComponentSpec) -> Option<Box<dyn Fields>> {
        let slot = Some(&mut self.slots[slot]).filter(|slot| slot.present)?;
        Some(
            slot.draft
                .take()
                .unwrap_or_else(|| spec.copy_of(&*slot.value, ALL)),
        )
    }

    /// Keeps what a function did to a draft, and says whether that was anything.
    pub(super) fn keep(
        &mut self,
        slot: usize,
        spec: &ComponentSpec,
        draft: Box<dyn Fields>,
    ) -> bool {
        let slot = &mut self.slots[slot];
        let changed = slot.assign(spec, &*draft, ALL);
        slot.draft = Some(draft);
        changed
    }

    pub(crate) fn set(
        &mut self,
        slot: usize,
        spec: &ComponentSpec,
        value: Option<Box<dyn Fields>>,
    ) {
        self.slots[slot].present = value.is_some();
        self.keep(slot, spec, value.unwrap_or_else(spec.new));
    }

    pub(super) fn keep_only_persisted(&mut self, layout: &Layout) {
        for (slot, spec) in self.slots.iter_mut().zip(&layout.components) {
            slot.assign(spec, &*(spec.new)(), !spec.persisted);
            (slot.draft, slot.present) = (
                None,
                slot.present && (!spec.optional || spec.persisted != 0),
            );
        }
    }
}

/// Storing.
impl Components {
    /// The fields by name, for a record.
    pub(super) fn encode(&self, layout: &Layout, persisted_only: bool) -> Bytes {
        let slots = self.slots.iter().zip(&layout.components);
        let may_persist = |spec: &ComponentSpec| {
            spec.persisted != 0
                || self
                    .unknown
                    .as_ref()
                    .is_some_and(|unknown| unknown.is_within(spec.name))
        };
        let kept =
            slots.filter(|(slot, spec)| slot.present && (!persisted_only || may_persist(spec)));
        let mut writer = Writer::with_capacity(USUAL_BYTES);
        writer.map(kept.clone().count());
        for (slot, spec) in kept {
            let fields = spec
                .fields
                .iter()
                .enumerate()
                .filter(|(_, field)| field.persist || !persisted_only);
            writer.str(spec.name);
            writer.map(
                fields
                    .clone()
                    .map(|(_, field)| 1 + field.former.len())
                    .sum(),
            );
            fields.for_each(|(index, field)| {
                write_field(field, slot.value.field(index), &mut writer)
            });
        }
        self.unknown
            .iter()
            .fold(writer.finish(), |known, unknown| unknown.added_to(known))
    }

    /// Each component, with the fields that are both persisted and public.
    pub(super) fn encode_profile(&self, layout: &Layout) -> Bytes {
        let kept = self
            .slots
            .iter()
            .zip(&layout.components)
            .filter(|(slot, spec)| slot.present && spec.persisted != 0);
        let mut writer = Writer::default();
        writer.map(kept.clone().count());
        for (slot, spec) in kept {
            let fields = spec
                .fields
                .iter()
                .enumerate()
                .filter(|(_, field)| field.persist && field.public);
            writer.str(spec.name);
            writer.map(
                fields
                    .clone()
                    .map(|(_, field)| 1 + field.former.len())
                    .sum(),
            );
            fields.for_each(|(index, field)| {
                write_field(field, slot.value.field(index), &mut writer)
            });
        }
        writer.finish()
    }

    pub(super) fn decode(&mut self, layout: &Layout, bytes: &[u8]) -> Decoded<()> {
        if bytes.is_empty() {
            return Ok(());
        }
        let mut reader = Reader::new(bytes);
        reader.fields(|name, reader| {
            let Some(slot) = layout
                .components
                .iter()
                .position(|component| component.name == name)
            else {
                return reader.skip_unknown();
            };
            let (fields, slot) = (layout.components[slot].fields, &mut self.slots[slot]);
            (slot.present, slot.shown_present) = (true, true);
            read_fields(&mut *slot.value, fields, reader)
        })?;
        self.unknown = reader
            .has_met_unknown()
            .then(|| Box::new(Unknown::between(bytes, &self.encode(layout, false))));
        Ok(())
    }

    pub(super) fn is_among(wanted: &str, encoded: &[u8]) -> bool {
        Reader::new(encoded)
            .member(wanted)
            .is_ok_and(|found| found.is_some())
    }

    /// A snapshot has no shown copies, so a field that is held back is later sent whole.
    pub(super) fn save_throttles(&self, layout: &Layout) -> Vec<Throttle> {
        let is_unsynced = |number: u32| {
            let field = layout
                .synced
                .iter()
                .find(|field| field.number == number as usize);
            field.is_some_and(|field| self.slots[field.slot].unsynced >> field.index & 1 == 1)
        };
        self.throttles
            .iter()
            .map(|it| Throttle {
                behind: it.behind || is_unsynced(it.field),
                ..*it
            })
            .collect()
    }

    pub(super) fn restore_throttles(&mut self, throttles: Vec<Throttle>) {
        self.throttles = throttles;
    }
}

/// Showing.
impl Components {
    /// When a field that is held back may go.
    pub(super) fn throttled_until(&self) -> Option<Micros> {
        self.throttles.iter().map(|throttle| throttle.until).min()
    }

    /// Brings what is shown up to date, and returns the edits for each audience, unless nothing has changed. `revise` gets
    /// the place of each changed field among the layout's revised ones.
    pub(super) fn show_changes(
        &mut self,
        layout: &Layout,
        now: Micros,
        edits: &mut Edits,
        mut revise: impl FnMut(usize),
    ) -> Option<[Bytes; 3]> {
        if self.throttles.is_empty()
            && self
                .slots
                .iter()
                .all(|it| it.unsynced == 0 && it.present == it.shown_present)
        {
            return None;
        }
        for (place, &(slot, index)) in layout.revised.iter().enumerate().skip(layout.synced.len()) {
            let slot = &mut self.slots[slot];
            (slot.unsynced >> index & 1 == 1 || slot.present != slot.shown_present)
                .then(|| revise(place));
            slot.unsynced &= !(1 << index);
        }
        let mut by_audience: [Vec<u8>; 3] = Default::default();
        for (place, field) in layout.synced.iter().enumerate() {
            let (slot, bit, edits) = (
                &mut self.slots[field.slot],
                1 << field.index,
                edits.field(field.number),
            );
            let (value, throttle) = (
                slot.value.field(field.index),
                self.throttles
                    .iter()
                    .find(|it| it.field as usize == field.number),
            );
            match (slot.shown_present, slot.present, &slot.shown) {
                (false, false, _) if slot.unsynced & bit == 0 => continue,
                (false, false, _) => {}
                (true, false, _) => edits.hidden(),
                (false, true, _) => edits.added_with(|writer| value.write(writer)),
                _ if throttle.is_some_and(|throttle| throttle.until > now) => continue,
                _ if throttle.is_some_and(|throttle| throttle.behind) => {
                    edits.modified_with(|writer| value.write(writer))
                }
                (.., Some(shown)) if slot.unsynced & bit != 0 => {
                    shown.field(field.index).edit(value, edits)
                }
                _ => continue,
            }
            slot.shown
                .iter_mut()
                .for_each(|shown| shown.copy(&*slot.value, bit));
            slot.unsynced &= !bit;
            revise(place);
            if field.spec.period > 0 && !edits.written().is_empty() {
                self.throttles
                    .retain(|throttle| throttle.field as usize != field.number);
                self.throttles.push(Throttle {
                    field: field.number as u32,
                    until: now + field.spec.period,
                    behind: false,
                });
            }
            for audience in Audience::ALL
                .into_iter()
                .filter(|audience| field.spec.scope.includes(*audience))
            {
                by_audience[audience as usize].extend_from_slice(edits.written());
            }
            edits.written().clear();
        }
        self.throttles.retain(|throttle| throttle.until > now);
        self.slots
            .iter_mut()
            .for_each(|slot| slot.shown_present = slot.present);
        Some(by_audience.map(Bytes::from))
    }

    /// A field as viewers and ghosts know it, if they know its component.
    pub(super) fn shown(&self, slot: usize, index: usize) -> Option<&dyn Field> {
        let slot = Some(&self.slots[slot]).filter(|slot| slot.shown_present)?;
        Some(slot.shown.as_ref().unwrap_or(&slot.value).field(index))
    }
}

/// Copying to ghosts.
impl Components {
    /// Each component by name, with its public fields for whose places among the revised ones `wanted` holds.
    pub(super) fn encode_public(&self, layout: &Layout, wanted: impl Fn(usize) -> bool) -> Bytes {
        let present = self
            .slots
            .iter()
            .zip(&layout.components)
            .enumerate()
            .filter(|(_, (slot, _))| slot.shown_present);
        let mut writer = Writer::default();
        writer.map(present.clone().count());
        for (number, (slot, spec)) in present {
            let own = layout
                .revised
                .iter()
                .enumerate()
                .filter(|(place, (slot, _))| *slot == number && wanted(*place));
            let public = own
                .map(|(_, (_, index))| (*index, &spec.fields[*index]))
                .filter(|(_, field)| field.public);
            writer.str(spec.name);
            writer.map(
                public
                    .clone()
                    .map(|(_, field)| 1 + field.former.len())
                    .sum(),
            );
            for (index, field) in public {
                let copy = slot
                    .shown
                    .as_ref()
                    .filter(|_| spec.synced >> index & 1 == 1)
                    .unwrap_or(&slot.value);
                write_field(field, copy.field(index), &mut writer);
            }
        }
        writer.finish()
    }

    /// Takes in that, and names each field that may have changed as `show_changes` does.
    pub(super) fn decode_public(
        &mut self,
        layout: &Layout,
        bytes: &[u8],
        mut revise: impl FnMut(usize),
    ) -> Decoded<()> {
        for (number, (slot, spec)) in self.slots.iter_mut().zip(&layout.components).enumerate() {
            let (mut given, before) = (
                Reader::new(bytes).member(spec.name)?,
                spec.copy_of(&*slot.value, spec.public),
            );
            given
                .iter_mut()
                .try_for_each(|fields| read_fields(&mut *slot.value, spec.fields, fields))?;
            let is_present = given.is_some() || !spec.optional;
            let changed = if is_present == slot.present {
                before.differences(&*slot.value)
            } else {
                ALL
            };
            (slot.present, slot.shown_present) = (is_present, is_present);
            let revised = layout.revised.iter().enumerate();
            revised
                .filter(|(_, (slot, index))| *slot == number && changed >> index & 1 == 1)
                .for_each(|(place, _)| revise(place));
        }
        Ok(())
    }
}

fn write_field(spec: &FieldSpec, value: &dyn Field, writer: &mut Writer) {
    writer.str(spec.name);
    value.write(writer);
    spec.former
        .iter()
        .for_each(|former| (former.write)(value, writer));
}
