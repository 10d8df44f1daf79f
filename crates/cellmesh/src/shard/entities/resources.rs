//! A shard's resources, and the states of its functions.

use bytes::Bytes;

use crate::{
    Data, Space,
    blueprint::Blueprint,
    component::{Fields, Single},
    data::{Decoded, Reader, Unknown, Writer},
};

/// A resource is a component with one field.
const ITS_FIELD: u64 = 1;

pub(crate) struct Resources {
    /// In the blueprint's order. One is absent while a function that changes it runs.
    known: Vec<Option<Resource>>,
    /// Those that only another version of the game has.
    unknown: Unknown,
}

pub(crate) struct Resource {
    index: usize,
    value: Box<dyn Fields>,
    /// An equal copy, which the running function changes.
    draft: Box<dyn Fields>,
    /// Only a changed resource is stored, so that settings follow the game's code.
    was_ever_changed: bool,
    is_changed_by_job: bool,
}

impl Resource {
    /// The value, the draft, and the flag to set when the draft is kept.
    pub(crate) fn parts<T: Data>(&mut self) -> (&mut T, &mut T, &mut bool) {
        let value = &mut self.value.get_mut::<Single<T>>().0;
        let draft = &mut self.draft.get_mut::<Single<T>>().0;
        (value, draft, &mut self.is_changed_by_job)
    }

    /// Keeps what a function did to the draft, and says whether that was anything.
    pub(crate) fn keep(&mut self) -> bool {
        let changed = self.value.differences(&*self.draft);
        self.value.copy(&*self.draft, changed);
        self.is_changed_by_job |= changed != 0;
        changed != 0
    }

    pub(crate) fn undo(&mut self) {
        self.draft.copy(&*self.value, ITS_FIELD);
    }
}

impl Resources {
    pub(crate) fn new(blueprint: &Blueprint, space: Option<&Space>) -> Self {
        let presets = blueprint
            .presets
            .iter()
            .chain(space.into_iter().flat_map(|space| &space.presets));
        let mut known = Vec::new();
        for (index, shared) in blueprint.shared.iter().enumerate() {
            let spec = &shared.spec;
            let mut resource = Resource {
                index,
                value: (spec.new)(),
                draft: (spec.new)(),
                was_ever_changed: false,
                is_changed_by_job: false,
            };
            for preset in presets.clone() {
                if preset.spec.type_id == spec.type_id && spec.state.is_none() {
                    resource.value.copy(&*preset.value, ITS_FIELD);
                    resource.undo();
                }
            }
            known.push(Some(resource));
        }
        Self {
            known,
            unknown: Unknown::default(),
        }
    }

    pub(crate) fn get<T: Data>(&self, index: usize) -> Option<&T> {
        Some(&self.known[index].as_ref()?.value.get::<Single<T>>().0)
    }

    pub(crate) fn lend(&mut self, index: usize) -> Resource {
        self.known[index]
            .take()
            .expect("functions that change one resource do not run at once")
    }

    /// Says whether the resource has changed meanwhile.
    pub(crate) fn take_back(&mut self, mut resource: Resource) -> bool {
        let has_changed = std::mem::take(&mut resource.is_changed_by_job);
        resource.was_ever_changed |= has_changed;
        let index = resource.index;
        self.known[index] = Some(resource);
        has_changed
    }

    pub(crate) fn encode(&self, blueprint: &Blueprint) -> Bytes {
        let changed = self
            .known
            .iter()
            .flatten()
            .filter(|resource| resource.was_ever_changed);
        let mut writer = Writer::default();
        writer.map(changed.clone().count());
        for resource in changed {
            writer.str(&blueprint.shared[resource.index].name);
            resource.value.field(0).write(&mut writer);
        }
        self.unknown.added_to(writer.finish())
    }

    pub(crate) fn decode(&mut self, blueprint: &Blueprint, bytes: &[u8]) -> Decoded<()> {
        if bytes.is_empty() {
            return Ok(());
        }
        let mut reader = Reader::new(bytes);
        reader.fields(|name, reader| {
            let mut known = self.known.iter_mut().flatten();
            let Some(resource) =
                known.find(|resource| blueprint.shared[resource.index].name == name)
            else {
                return reader.skip_unknown();
            };
            resource.value.field_mut(0).read(reader)?;
            resource.was_ever_changed = true;
            resource.undo();
            Ok(())
        })?;
        if reader.has_met_unknown() {
            self.unknown = Unknown::between(bytes, &self.encode(blueprint));
        }
        Ok(())
    }
}
