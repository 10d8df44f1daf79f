//! What viewers know of an entity, and what this step adds.
//!
//! Most viewers have had every frame, and share this step's edits. One that has not, or that comes
//! from another cell, catches up by the entity's *revision*: a number that rises with each change
//! that others can see, and that is the same in every cell.
//!
//! Invariant: between steps there are no edits or broadcasts, and `previous_revision` is `revision`.

use std::sync::LazyLock;

use bytes::Bytes;
use cellmesh_proto::{
    Micros, SECOND,
    client::Event,
    shard::{self as wire, Id, Throttle},
};

use super::scope::Audience;
use crate::{
    blueprint::{Layout, SyncedField},
    component::{ComponentSpec, Field, Fields},
    data::{Edits, Writer},
    shard::{
        domain::{Malformed, required},
        entities::{ComponentsRef, Presence, write_field},
    },
};

/// How long a broadcast is kept for viewers that change cells.
const BROADCAST_MEMORY: Micros = SECOND;

#[derive(Default)]
pub(crate) struct Replicated {
    revision: u64,
    /// The revision at the start of this step, which this step's edits build on.
    previous_revision: u64,
    /// For each of the layout's revised fields, the revision that last changed it.
    field_revisions: Vec<u64>,
    standing: Standing,
    /// Boxed, since most entities never change a field that others see, and are much smaller without it.
    changes: Option<Box<RecentChanges>>,
}

/// What an entity has changed or said lately.
#[derive(Default)]
struct RecentChanges {
    /// By slot. Empty until a field that others can see first changes.
    components: Vec<ShownComponent>,
    /// The fields with a sync rate that were sent a moment ago.
    throttles: Vec<Throttle>,
    /// This step's edits, by audience.
    edits: [Bytes; Audience::ALL.len()],
    /// This step's calls to its viewers.
    broadcasts: Vec<Event>,
    recent_broadcasts: Vec<RecentBroadcast>,
    /// The revision that viewers here have, if later ones were made in another cell.
    viewers_have: Option<u64>,
}

/// One component as viewers know it.
#[derive(Default)]
struct ShownComponent {
    /// Its synced fields. `None` while they are as in the store.
    copy: Option<Box<dyn Fields>>,
    /// A bit for each field that has changed since it was shown.
    unsynced: u64,
    /// Whether viewers know the entity to have it, if it has come or gone since.
    was_present: Option<bool>,
}

/// What ghosts have of an entity besides its fields, and whose change is therefore a revision.
#[derive(Clone, Copy, Default, PartialEq)]
pub(super) struct Standing {
    team: Option<Id>,
    importance: Option<f32>,
}

impl Standing {
    pub(super) fn of(presence: &Presence) -> Self {
        Self {
            team: presence.team,
            importance: presence.importance,
        }
    }
}

/// A broadcast, with the revision that it came with.
#[derive(Clone)]
pub(crate) struct RecentBroadcast {
    pub(crate) revision: u64,
    event: Event,
}

/// What is the same for all entities in one step.
pub(super) struct Encoder {
    pub(super) now: Micros,
    /// Without any, no edits are kept.
    pub(super) has_viewers: bool,
    /// Whether there are other cells, whose viewers may have to catch up on broadcasts.
    pub(super) keeps_broadcasts: bool,
    pub(super) edits: Edits,
}

/// Taking note of changes.
impl Replicated {
    fn changes(&self) -> &RecentChanges {
        static NONE: LazyLock<RecentChanges> = LazyLock::new(RecentChanges::default);
        self.changes.as_deref().unwrap_or_else(|| &NONE)
    }

    fn changes_mut(&mut self) -> &mut RecentChanges {
        self.changes.get_or_insert_default()
    }

    /// Begins for an entity of which it is not known what changed when.
    pub(crate) fn start(&mut self, layout: &Layout, presence: &Presence, now: Micros) {
        self.start_at(
            layout,
            if self.revision == 0 {
                now
            } else {
                self.revision
            },
        );
        self.standing = Standing::of(presence);
    }

    pub(crate) fn start_at(&mut self, layout: &Layout, revision: u64) {
        self.revision = revision;
        self.previous_revision = revision;
        self.field_revisions = vec![revision; layout.revised.len()];
        if let Some(changes) = &mut self.changes {
            changes.viewers_have = None;
        }
    }

    /// `changed` has a bit for each field that is about to change in `old`.
    pub(crate) fn note_change(
        &mut self,
        slot: usize,
        spec: &ComponentSpec,
        changed: u64,
        old: &dyn Fields,
    ) {
        let visible = changed & (spec.synced | spec.public);
        if visible != 0 {
            let shown = self.component(slot);
            shown.unsynced |= visible;
            if visible & spec.synced != 0 && shown.copy.is_none() {
                shown.copy = Some(spec.copy_of(old, spec.synced));
            }
        }
    }

    pub(crate) fn note_presence(&mut self, slot: usize, was_present: bool) {
        self.component(slot).was_present.get_or_insert(was_present);
    }

    fn component(&mut self, slot: usize) -> &mut ShownComponent {
        if self.changes_mut().components.len() <= slot {
            self.changes_mut()
                .components
                .resize_with(slot + 1, ShownComponent::default);
        }
        &mut self.changes_mut().components[slot]
    }

    pub(super) fn add_broadcast(&mut self, event: Event) {
        self.changes_mut().broadcasts.push(event);
    }
}

/// Encoding a step's changes.
impl Replicated {
    /// Brings what is shown up to date, and encodes the changes once for all frames.
    pub(super) fn encode_step(
        &mut self,
        components: ComponentsRef<'_>,
        standing: Standing,
        encoder: &mut Encoder,
    ) {
        if self.changes.is_none() && standing == self.standing {
            return;
        }
        // From the time, so that it passes every revision that was shown before a rollback.
        let revision = encoder.now.max(self.revision + 1);
        let has_unsynced = self
            .changes_mut()
            .components
            .iter()
            .any(|shown| shown.unsynced != 0 || shown.was_present.is_some());
        let has_field_changes = has_unsynced || !self.changes_mut().throttles.is_empty();
        if has_field_changes {
            self.encode_fields(components, revision, encoder);
        }
        if has_field_changes
            || standing != self.standing
            || !self.changes_mut().broadcasts.is_empty()
        {
            self.revision = revision;
            self.standing = standing;
        }

        if encoder.keeps_broadcasts {
            let changes = self.changes_mut();
            let recent = changes.broadcasts.iter().map(|event| RecentBroadcast {
                revision,
                event: event.clone(),
            });
            changes.recent_broadcasts.extend(recent);
        }
        self.encode_arrears(components, encoder.now);
    }

    fn encode_fields(
        &mut self,
        components: ComponentsRef<'_>,
        revision: u64,
        encoder: &mut Encoder,
    ) {
        let layout = components.layout;
        self.changes_mut()
            .components
            .resize_with(layout.components.len(), ShownComponent::default);

        // The fields that only other entities see need a revision, and no edit.
        for (place, field) in layout.revised.iter().enumerate().skip(layout.synced.len()) {
            let shown = &mut self.changes_mut().components[field.slot];
            let has_changed = shown.unsynced & field.bit() != 0 || shown.was_present.is_some();
            shown.unsynced &= !field.bit();
            if has_changed {
                self.field_revisions[place] = revision;
            }
        }

        let mut by_audience: [Vec<u8>; Audience::ALL.len()] = Default::default();
        for (place, field) in layout.synced.iter().enumerate() {
            let edits = encoder.edits.field(field.number);
            if !self.encode_field(field, components.get(field.slot), encoder.now, edits) {
                continue;
            }
            self.field_revisions[place] = revision;
            if field.spec.period > 0 && !edits.written().is_empty() {
                self.changes_mut()
                    .throttles
                    .retain(|throttle| throttle.field as usize != field.number);
                self.changes_mut().throttles.push(Throttle {
                    field: field.number as u32,
                    until: encoder.now + field.spec.period,
                    behind: false,
                });
            }
            for audience in Audience::ALL {
                if encoder.has_viewers && field.spec.scope.includes(audience) {
                    by_audience[audience as usize].extend_from_slice(edits.written());
                }
            }
            edits.written().clear();
        }

        self.changes_mut().edits = by_audience.map(Bytes::from);
        self.changes_mut()
            .throttles
            .retain(|throttle| throttle.until > encoder.now);
        for shown in &mut self.changes_mut().components {
            shown.was_present = None;
        }
    }

    /// Writes one field's edits, and says whether viewers now have another value of it.
    fn encode_field(
        &mut self,
        field: &SyncedField,
        component: Option<&dyn Fields>,
        now: Micros,
        edits: &mut Edits,
    ) -> bool {
        let changes = self.changes_mut();
        let shown = &mut changes.components[field.slot];
        let bit = 1 << field.index;
        let is_unsynced = shown.unsynced & bit != 0;
        let was_present = shown.was_present.unwrap_or(component.is_some());

        let Some(component) = component else {
            if was_present {
                edits.hidden();
            }
            shown.copy = None;
            shown.unsynced &= !bit;
            return was_present || is_unsynced;
        };

        let value = component.field(field.index);
        let throttle = changes
            .throttles
            .iter()
            .find(|throttle| throttle.field as usize == field.number);
        if !was_present {
            edits.added_with(|writer| value.write(writer));
        } else if throttle.is_some_and(|throttle| throttle.until > now) {
            return false;
        } else if throttle.is_some_and(|throttle| throttle.behind) {
            edits.modified_with(|writer| value.write(writer));
        } else if is_unsynced && let Some(copy) = &shown.copy {
            copy.field(field.index).edit(value, edits);
        } else {
            return false;
        }

        if let Some(copy) = &mut shown.copy {
            copy.copy(component, bit);
        }
        shown.unsynced &= !bit;
        true
    }

    /// Makes this step's edits and broadcasts cover what has happened in another cell.
    pub(super) fn encode_arrears(&mut self, components: ComponentsRef<'_>, now: Micros) {
        let Some(changes) = &mut self.changes else {
            return;
        };
        if let Some(since) = changes.viewers_have.take() {
            self.changes_mut().edits = Audience::ALL
                .map(|audience| self.catch_up(components, Some((audience, since)), audience));
            self.changes_mut().broadcasts = self.events_since(since, now).cloned().collect();
            self.previous_revision = since;
        }
        self.changes_mut()
            .recent_broadcasts
            .retain(|recent| now < recent.revision + BROADCAST_MEMORY);
    }

    /// All frames of the step have been made.
    pub(super) fn end_step(&mut self) {
        self.previous_revision = self.revision;
        if let Some(changes) = &mut self.changes {
            changes.edits = Default::default();
            changes.broadcasts.clear();
        }
    }

    /// When a field that is held back may go.
    pub(super) fn throttled_until(&self) -> Option<Micros> {
        self.changes()
            .throttles
            .iter()
            .map(|throttle| throttle.until)
            .min()
    }
}

/// Reading, once the step's changes are encoded.
impl Replicated {
    pub(crate) fn revision(&self) -> u64 {
        self.revision
    }

    pub(super) fn previous_revision(&self) -> u64 {
        self.previous_revision
    }

    pub(super) fn edits(&self, audience: Audience) -> &Bytes {
        &self.changes().edits[audience as usize]
    }

    pub(super) fn broadcasts(&self) -> &[Event] {
        &self.changes().broadcasts
    }

    pub(crate) fn broadcasts_since(
        &self,
        revision: u64,
        now: Micros,
    ) -> impl Iterator<Item = &RecentBroadcast> {
        let is_wanted = move |recent: &&RecentBroadcast| {
            recent.revision > revision && now < recent.revision + BROADCAST_MEMORY
        };
        self.changes().recent_broadcasts.iter().filter(is_wanted)
    }

    pub(super) fn events_since(&self, revision: u64, now: Micros) -> impl Iterator<Item = &Event> {
        self.broadcasts_since(revision, now)
            .map(|recent| &recent.event)
    }

    /// The broadcasts of an entity that goes in this step, and so gets no further revision.
    pub(crate) fn last_broadcasts(&self) -> Vec<RecentBroadcast> {
        let last = |event: &Event| RecentBroadcast {
            revision: self.revision + 1,
            event: event.clone(),
        };
        self.changes().broadcasts.iter().map(last).collect()
    }

    /// A field as viewers know it, which is older than the store's while it is throttled.
    fn shown<'a>(&'a self, component: &'a dyn Fields, slot: usize, index: usize) -> &'a dyn Field {
        let copy = self
            .changes()
            .components
            .get(slot)
            .and_then(|shown| shown.copy.as_deref());
        copy.unwrap_or(component).field(index)
    }

    /// The edits for a viewer who has nothing yet, or who `has` what one audience had at a revision.
    pub(super) fn catch_up(
        &self,
        components: ComponentsRef<'_>,
        has: Option<(Audience, u64)>,
        audience: Audience,
    ) -> Bytes {
        let mut edits = Edits::default();
        for (field, &revision) in components.layout.synced.iter().zip(&self.field_revisions) {
            let sees = field.spec.scope.includes(audience);
            let component = if sees {
                components.get(field.slot)
            } else {
                None
            };
            let value = component.map(|component| self.shown(component, field.slot, field.index));

            if let Some((_, since)) = has.filter(|(before, _)| field.spec.scope.includes(*before)) {
                if revision > since || !sees {
                    edits.field(field.number).refreshed(value);
                }
            } else if let Some(value) = value {
                edits
                    .field(field.number)
                    .added_with(|writer| value.write(writer));
            }
        }
        std::mem::take(edits.written()).into()
    }
}

/// Between cells.
impl Replicated {
    /// Each component by name, with its public fields that have changed after a revision, or all of them.
    pub(crate) fn encode_public(&self, components: ComponentsRef<'_>, since: Option<u64>) -> Bytes {
        let layout = components.layout;
        let present =
            (0..layout.components.len()).filter_map(|slot| Some((slot, components.get(slot)?)));
        let mut writer = Writer::default();
        writer.map(present.clone().count());

        for (slot, component) in present {
            let spec = &layout.components[slot];
            let revised = layout.revised.iter().zip(&self.field_revisions);
            let wanted = revised.filter(|(field, revision)| {
                field.slot == slot
                    && spec.public & field.bit() != 0
                    && since.is_none_or(|since| **revision > since)
            });
            writer.str(spec.name);
            writer.map(
                wanted
                    .clone()
                    .map(|(field, _)| 1 + spec.fields[field.index].former.len())
                    .sum(),
            );
            for (field, _) in wanted {
                let is_synced = spec.synced & field.bit() != 0;
                let value = if is_synced {
                    self.shown(component, slot, field.index)
                } else {
                    component.field(field.index)
                };
                write_field(&spec.fields[field.index], value, &mut writer);
            }
        }
        writer.finish()
    }

    /// For a ghost: dates the changes that have been noted, which its owner has shown already.
    pub(crate) fn date_changes(&mut self, layout: &Layout, revision: u64) {
        let Some(changes) = &mut self.changes else {
            return;
        };
        for (field, field_revision) in layout.revised.iter().zip(&mut self.field_revisions) {
            let shown = changes.components.get(field.slot);
            if shown.is_some_and(|shown| {
                shown.unsynced & field.bit() != 0 || shown.was_present.is_some()
            }) {
                *field_revision = revision;
            }
        }
        changes.components.clear();
    }

    /// For a ghost: goes on to a revision, with the broadcasts up to that.
    pub(crate) fn advance(&mut self, revision: u64, broadcasts: Vec<RecentBroadcast>) {
        let old_revision = self.revision;
        self.changes_mut().recent_broadcasts.extend(
            broadcasts
                .into_iter()
                .filter(|recent| recent.revision > old_revision),
        );
        self.changes_mut().viewers_have.get_or_insert(old_revision);
        self.revision = revision;
    }

    /// For an entity that has come: lets the viewers of its ghost go on from what they have.
    pub(crate) fn succeed(&mut self, ghost: &Self) {
        self.changes_mut().viewers_have =
            Some(ghost.changes().viewers_have.unwrap_or(ghost.revision));
    }

    /// For an entity that has left: what its ghost goes on with.
    pub(crate) fn into_ghost(mut self) -> Self {
        if let Some(changes) = &mut self.changes {
            changes.components.clear();
            changes.throttles.clear();
        }
        self
    }

    pub(crate) fn save_crossing(&self, crossing: &mut wire::Crossing) {
        crossing.revisions = self.field_revisions.clone();
        crossing.recent_broadcasts = self
            .changes()
            .recent_broadcasts
            .iter()
            .cloned()
            .map(Into::into)
            .collect();
    }

    /// The revisions of another version of the game, which has other fields, are of no use.
    pub(crate) fn restore_crossing(
        &mut self,
        revisions: Vec<u64>,
        broadcasts: Vec<RecentBroadcast>,
    ) {
        if revisions.len() == self.field_revisions.len() {
            self.field_revisions = revisions;
        }
        self.changes_mut().recent_broadcasts = broadcasts;
    }
}

/// Storing.
impl Replicated {
    /// A snapshot has no shown copies, so a field that is held back is marked to be sent whole.
    pub(crate) fn save_throttles(&self, layout: &Layout) -> Vec<Throttle> {
        let is_unsynced = |number: u32| {
            let field = layout
                .synced
                .iter()
                .find(|field| field.number == number as usize);
            field.is_some_and(|field| {
                self.changes()
                    .components
                    .get(field.slot)
                    .is_some_and(|shown| shown.unsynced >> field.index & 1 == 1)
            })
        };
        let save = |throttle: &Throttle| Throttle {
            behind: throttle.behind || is_unsynced(throttle.field),
            ..*throttle
        };
        self.changes().throttles.iter().map(save).collect()
    }

    /// `revision` is zero if it is not known.
    pub(crate) fn restored(revision: u64, throttles: Vec<Throttle>) -> Self {
        let mut restored = Self {
            revision,
            ..Self::default()
        };
        if !throttles.is_empty() {
            restored.changes_mut().throttles = throttles;
        }
        restored
    }
}

impl TryFrom<wire::RecentBroadcast> for RecentBroadcast {
    type Error = Malformed;

    fn try_from(recent: wire::RecentBroadcast) -> Result<Self, Malformed> {
        Ok(Self {
            revision: recent.revision,
            event: required(recent.event, "a broadcast's event")?,
        })
    }
}

impl From<RecentBroadcast> for wire::RecentBroadcast {
    fn from(recent: RecentBroadcast) -> Self {
        Self {
            revision: recent.revision,
            event: Some(recent.event),
        }
    }
}
