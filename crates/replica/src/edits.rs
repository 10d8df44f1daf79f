//! Applying edits, as docs/protocol.md describes them.

use cellmesh_proto::client::{EditKind, HeadBits};
use std::{fmt, mem, sync::Arc};

use cellmesh_proto::client::Kind;

use crate::{Broken, Entity, EntityId, Value, broken, read};

/// What has happened to a field, or to something in one.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ChangeKind {
    /// An item has been inserted, or the field is shown from now on.
    Added,
    /// An item has been removed, or the field is hidden from now on.
    Removed,
    /// Another item has taken an item's place.
    Replaced,
    /// The same item or field has a new value.
    Modified,
}

/// One change to an entity that the client already saw.
#[derive(Clone, PartialEq)]
#[non_exhaustive]
pub struct Change {
    /// The entity whose field changed.
    pub entity: EntityId,
    /// What has happened.
    pub kind: ChangeKind,
    /// The path into the field's value: indexes, keys, and names of fields and variants.
    pub path: Vec<Value>,
    /// The value before the change. `None` for an addition.
    pub old: Option<Value>,
    /// The value after the change. `None` for a removal.
    pub new: Option<Value>,
    schema: Arc<Kind>,
    number: usize,
}

impl Change {
    /// The names of the component and of the field.
    pub fn field(&self) -> (&str, &str) {
        let field = &self.schema.fields[self.number];
        (&field.component, &field.name)
    }
}

impl fmt::Debug for Change {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (component, field) = self.field();
        write!(f, "{:?} {component}.{field}", self.kind)?;
        self.path
            .iter()
            .try_for_each(|step| write!(f, "[{step}]"))?;
        self.new.iter().try_for_each(|new| write!(f, " = {new}"))
    }
}

impl Entity {
    pub(crate) fn edit(
        &mut self,
        mut edits: &[u8],
        mut changed: impl FnMut(Change),
    ) -> Result<(), Broken> {
        while !edits.is_empty() {
            let Value::Array(mut path) = read(&mut edits)? else {
                return Err(broken("an edit is not an array"));
            };
            let head = path
                .first()
                .and_then(Value::as_u64)
                .ok_or_else(|| broken("an edit has no head"))? as usize;
            path.remove(0);
            let kinds = 1 << HeadBits::EditKind as u32;
            let kind = match EditKind::try_from((head % kinds) as i32)
                .expect("each value of the low bits is a kind")
            {
                EditKind::Added => ChangeKind::Added,
                EditKind::Removed => ChangeKind::Removed,
                EditKind::Replaced => ChangeKind::Replaced,
                EditKind::Modified => ChangeKind::Modified,
            };
            let number = head / kinds;

            // Replacing a whole field is a refresh: compare the values to find out what changed.
            let is_refresh = kind == ChangeKind::Replaced && path.len() <= 1;
            let new = path.pop_if(|_| kind != ChangeKind::Removed);
            let field = self
                .fields
                .get_mut(number)
                .ok_or_else(|| broken("a field is not in the schema"))?;
            let kind = match (&*field, &new) {
                _ if !is_refresh => kind,
                (old, new) if old == new => continue,
                (None, _) => ChangeKind::Added,
                (_, None) => ChangeKind::Removed,
                _ => ChangeKind::Modified,
            };

            let old = apply(field, kind, &path, new.clone())
                .ok_or_else(|| broken("an edit does not fit its field"))?;
            changed(Change {
                entity: self.id,
                kind,
                path,
                old,
                new,
                schema: Arc::clone(&self.kind),
                number,
            });
        }
        Ok(())
    }
}

/// Applies one edit. Returns the previous value, if there was one, or the outer `None` if the edit
/// does not fit the field.
fn apply(
    field: &mut Option<Value>,
    kind: ChangeKind,
    path: &[Value],
    new: Option<Value>,
) -> Option<Option<Value>> {
    let Some((last, way)) = path.split_last() else {
        return (field.is_none() == (kind == ChangeKind::Added)).then(|| mem::replace(field, new));
    };
    let parent = way.iter().try_fold(field.as_mut()?, child)?;
    match (kind, parent) {
        (ChangeKind::Added, Value::Array(items)) => {
            items.insert(index(last).filter(|index| *index <= items.len())?, new?);
            Some(None)
        }
        (ChangeKind::Added, Value::Map(entries)) if entries.iter().all(|(key, _)| key != last) => {
            entries.push((last.clone(), new?));
            Some(None)
        }
        (ChangeKind::Removed, Value::Array(items)) => Some(Some(
            items.remove(index(last).filter(|index| *index < items.len())?),
        )),
        (ChangeKind::Removed, Value::Map(entries)) => Some(Some(
            entries
                .remove(entries.iter().position(|(key, _)| key == last)?)
                .1,
        )),
        (ChangeKind::Replaced | ChangeKind::Modified, parent) => {
            Some(Some(mem::replace(child(parent, last)?, new?)))
        }
        _ => None,
    }
}

fn index(step: &Value) -> Option<usize> {
    step.as_u64()?.try_into().ok()
}

fn child<'a>(parent: &'a mut Value, step: &Value) -> Option<&'a mut Value> {
    match parent {
        Value::Array(items) => items.get_mut(index(step)?),
        Value::Map(entries) => entries
            .iter_mut()
            .find(|(key, _)| key == step)
            .map(|(_, value)| value),
        _ => None,
    }
}
