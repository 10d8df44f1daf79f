//! A shard's resources, and the states of its functions.

use bytes::Bytes;

use crate::{
    Data, Space,
    blueprint::Blueprint,
    component::{Fields, Single},
    data::{Decoded, Reader, Unknown, Writer},
};

pub(crate) struct Resources {
    /// By their places in the blueprint. One is missing while a function that changes it runs.
    known: Vec<Option<Resource>>,
    unknown: Unknown,
}

pub(crate) struct Resource {
    place: usize,
    value: Box<dyn Fields>,
    /// An equal copy for the running function to change.
    pub(crate) draft: Box<dyn Fields>,
    /// Only then is it stored, so that settings which the game never changes follow its code.
    was_changed: bool,
}

impl Resource {
    /// Keeps what a function did to the draft, and says whether that was anything.
    pub(super) fn keep(&mut self) -> bool {
        let changed = self.value.differences(&*self.draft);
        self.value.copy(&*self.draft, changed);
        self.was_changed |= changed != 0;
        changed != 0
    }

    pub(super) fn undo(&mut self) {
        self.draft.copy(&*self.value, 1);
    }
}

impl Resources {
    pub(super) fn new(blueprint: &Blueprint, space: Option<&Space>) -> Self {
        let resources = blueprint
            .shared
            .0
            .iter()
            .enumerate()
            .map(|(place, (_, spec, _))| {
                let mut resource = Resource {
                    place,
                    value: (spec.new)(),
                    draft: (spec.new)(),
                    was_changed: false,
                };
                let presets = blueprint
                    .presets
                    .iter()
                    .chain(space.into_iter().flat_map(|space| &space.presets));
                for preset in presets
                    .filter(|preset| preset.spec.type_id == spec.type_id && spec.state.is_none())
                {
                    resource.value.copy(&*preset.value, 1);
                    resource.undo();
                }
                Some(resource)
            });
        Self {
            known: resources.collect(),
            unknown: Unknown::default(),
        }
    }

    pub(crate) fn get<T: Data>(&self, place: usize) -> Option<&T> {
        self.known[place]
            .as_ref()
            .map(|resource| &resource.value.get::<Single<T>>().0)
    }

    pub(super) fn lend(&mut self, place: usize) -> Resource {
        self.known[place]
            .take()
            .expect("functions that change one resource do not run at once")
    }

    pub(super) fn take_back(&mut self, resource: Resource) {
        let place = resource.place;
        self.known[place] = Some(resource);
    }

    pub(super) fn encode(&self, blueprint: &Blueprint) -> Bytes {
        let changed: Vec<_> = self
            .known
            .iter()
            .flatten()
            .filter(|resource| resource.was_changed)
            .collect();
        let mut writer = Writer::default();
        writer.map(changed.len());
        for resource in changed {
            writer.str(&blueprint.shared.0[resource.place].0);
            resource.value.field(0).write(&mut writer);
        }
        self.unknown.added_to(writer.finish())
    }

    pub(super) fn decode(&mut self, blueprint: &Blueprint, bytes: &[u8]) -> Decoded<()> {
        if bytes.is_empty() {
            return Ok(());
        }
        let mut reader = Reader::new(bytes);
        reader.fields(|name, reader| {
            let named = self
                .known
                .iter_mut()
                .flatten()
                .find(|resource| blueprint.shared.0[resource.place].0 == name);
            let Some(resource) = named else {
                return reader.skip_unknown();
            };
            resource.value.field_mut(0).read(reader)?;
            resource.was_changed = true;
            resource.undo();
            Ok(())
        })?;
        if reader.has_met_unknown() {
            self.unknown = Unknown::between(bytes, &self.encode(blueprint));
        }
        Ok(())
    }
}
