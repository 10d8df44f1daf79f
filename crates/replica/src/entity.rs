//! An entity, as far as a client sees it.

use std::{fmt, sync::Arc};

use cellmesh_proto::client::{Kind, Pose};
use cellmesh_proto::extensions::ENTITY;

use crate::{Broken, Value, broken};

/// The id of an entity.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct EntityId(pub [u8; 16]);

impl EntityId {
    /// The id that a value holds, if it is one.
    pub fn of(value: &Value) -> Option<Self> {
        value
            .as_ext()
            .filter(|(r#type, _)| *r#type == ENTITY)
            .and_then(|(_, bytes)| Self::read(bytes).ok())
    }

    pub(crate) fn read(bytes: &[u8]) -> Result<Self, Broken> {
        bytes
            .try_into()
            .map(Self)
            .map_err(|_| broken("an entity id is not 16 bytes"))
    }
}

impl fmt::Debug for EntityId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:032x}", u128::from_be_bytes(self.0))
    }
}

impl fmt::Display for EntityId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Debug::fmt(self, f)
    }
}

impl From<EntityId> for Value {
    fn from(id: EntityId) -> Self {
        Self::Ext(ENTITY, id.0.to_vec())
    }
}

/// One part of an entity that the client sees.
#[derive(Clone, Debug)]
pub struct Entity {
    pub(crate) id: EntityId,
    pub(crate) kind: Arc<Kind>,
    pub(crate) pose: Pose,
    pub(crate) precision: f32,
    /// Indexed by the field's number in the kind. `None` for a field that the client is not shown.
    pub(crate) fields: Vec<Option<Value>>,
}

impl Entity {
    /// The entity's id.
    pub fn id(&self) -> EntityId {
        self.id
    }

    /// The name of the entity's kind.
    pub fn kind(&self) -> &str {
        &self.kind.name
    }

    /// x, y and z, in metres.
    pub fn position(&self) -> [f32; 3] {
        [self.pose.x, self.pose.y, self.pose.z].map(|units| units as f32 * self.precision)
    }

    /// In radians: 0 faces +z, and a quarter turn faces +x.
    pub fn facing(&self) -> f32 {
        (self.pose.facing % 256) as f32 / 256.0 * std::f32::consts::TAU
    }

    /// A field's value, or nil if this client does not see such a field.
    pub fn field(&self, component: &str, name: &str) -> &Value {
        self.fields()
            .find(|field| (field.0, field.1) == (component, name))
            .map_or(&Value::Nil, |field| field.2)
    }

    /// The component, name and value of each field that this client sees.
    pub fn fields(&self) -> impl Iterator<Item = (&str, &str, &Value)> {
        let fields = self.kind.fields.iter().zip(&self.fields);
        fields.filter_map(|(field, value)| Some((&*field.component, &*field.name, value.as_ref()?)))
    }
}
