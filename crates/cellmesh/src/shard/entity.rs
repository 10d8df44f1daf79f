//! One part of one entity, and the encodings of its fields.

use std::f32::consts::TAU;

use bytes::Bytes;
use cellmesh_proto::{
    Micros, client,
    movement::Delta,
    shard::{Account, PathQuery, Place, Timer},
};

use super::link::Link;
use crate::{
    Part, Vec3,
    blueprint::synced_fields,
    component::{Audience, FieldSpec, Fields},
    data::{Decoded, Reader, Writer},
};

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct Pose {
    pub(crate) position: Vec3,
    pub(crate) facing: f32,
}

impl Pose {
    pub(super) fn quantized(self, precision: f32) -> client::Pose {
        let units = |metres: f32| (metres / precision).round() as i32;
        let facing = (self.facing / TAU * 256.0).round() as i32;
        let Vec3 { x, y, z } = self.position;
        client::Pose { x: units(x), y: units(y), z: units(z), facing: facing.rem_euclid(256).cast_unsigned() }
    }
}

/// Why an entity goes at the end of this step.
pub(super) enum Exit {
    Destroyed,
    Teleport(Place),
    Home,
}

pub(crate) struct Entity {
    pub(crate) kind: usize,
    pub(crate) pose: Pose,
    /// The components as the last finished function left them. All reads, saves and frames use these.
    pub(crate) values: Vec<Box<dyn Fields>>,
    /// Equal copies for the running function to change. Comparing finds its changes; copying back undoes a panic.
    pub(crate) drafts: Vec<Box<dyn Fields>>,
    /// For each component, the fields that changed since the last frame.
    pub(super) unsynced: Vec<u64>,
    pub(super) hop: u64,
    pub(super) changed_version: u64,
    pub(super) timers: Vec<Timer>,
    pub(super) path: Option<PathQuery>,
    pub(super) link: Option<Box<Link>>,
    pub(super) account: Option<Box<Account>>,
    pub(super) exit: Option<Exit>,
    /// When its home is next told where it is.
    pub(super) report_at: Micros,
    pub(super) shown: Shown,
}

/// What viewers know of an entity, and what this tick adds. Every viewer gets every frame, so they all share it.
#[derive(Default)]
pub(super) struct Shown {
    pub(super) pose: client::Pose,
    pub(super) movement: Delta,
    pub(super) changed_fields: Option<Bytes>,
    pub(super) broadcasts: Vec<client::Event>,
}

impl Entity {
    pub(crate) fn new(kind: usize, part: &Part) -> Self {
        let defaults = || part.components.iter().map(|component| (component.new)()).collect();
        Self {
            kind,
            pose: Pose::default(),
            values: defaults(),
            drafts: defaults(),
            unsynced: vec![0; part.components.len()],
            hop: 0,
            changed_version: 0,
            timers: Vec::new(),
            path: None,
            link: None,
            account: None,
            exit: None,
            report_at: 0,
            shown: Shown::default(),
        }
    }

    pub(crate) fn is_present(&self) -> bool {
        !matches!(self.exit, Some(Exit::Destroyed))
    }

    /// The fields by name, for a record.
    pub(super) fn encode_components(&self, part: &Part, keep: impl Fn(&FieldSpec) -> bool) -> Bytes {
        let mut writer = Writer::default();
        writer.map(part.components.len());
        for (component, value) in part.components.iter().zip(&self.values) {
            let kept = || component.fields.iter().enumerate().filter(|(_, field)| keep(field));
            writer.str(component.name);
            writer.map(kept().count());
            for (index, field) in kept() {
                writer.str(field.name);
                value.encode_field(index, &mut writer);
            }
        }
        writer.finish()
    }

    pub(super) fn decode_components(&mut self, part: &Part, bytes: &[u8]) -> Decoded<()> {
        if bytes.is_empty() {
            return Ok(());
        }
        Reader::new(bytes).fields(|name, reader| {
            let Some(slot) = part.components.iter().position(|component| component.name == name) else {
                return reader.skip();
            };
            let fields = part.components[slot].fields;
            reader.fields(|name, reader| match fields.iter().position(|field| field.name == name) {
                Some(index) => self.values[slot].decode_field(index, reader),
                None => reader.skip(),
            })?;
            self.drafts[slot].copy_changes(&*self.values[slot]);
            Ok(())
        })
    }

    pub(super) fn keep_only_persisted(&mut self, part: &Part) {
        let persisted = self.encode_components(part, |field| field.persist);
        Self { values: self.values, drafts: self.drafts, .. } = Self::new(self.kind, part);
        self.decode_components(part, &persisted).expect("a field reads what it has written");
    }

    /// The fields that a client may see, by their numbers in the schema, or `None` if there are none to send.
    pub(super) fn encode_synced(
        &self,
        part: &Part,
        first_number: usize,
        audience: Audience,
        which: Which,
    ) -> Option<Bytes> {
        let fields = (first_number..).zip(synced_fields(part)).filter(|&(_, (slot, index))| {
            let wanted = which == Which::All || self.unsynced[slot] >> index & 1 == 1;
            wanted && part.components[slot].fields[index].audience >= audience
        });
        let count = Some(fields.clone().count()).filter(|count| *count > 0 || which == Which::All)?;
        let mut writer = Writer::default();
        writer.map(count);
        for (number, (slot, index)) in fields {
            writer.uint(number as u64);
            self.values[slot].encode_field(index, &mut writer);
        }
        Some(writer.finish())
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Which {
    All,
    Changed,
}
