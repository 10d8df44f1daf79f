//! What a client knows of the world, built up from frames. It has no socket.

use std::{collections::BTreeMap, fmt, sync::Arc};

use cellmesh_proto::{
    client::{Enter, Frame, Kind, Pose, Space, event, reply},
    movement,
};

use crate::{Error, Part, Refusal, Value};

/// An entity, as the server knows it.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct EntityId(pub [u8; 16]);

impl fmt::Debug for EntityId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:032x}", u128::from_be_bytes(self.0))
    }
}

impl From<EntityId> for Value {
    fn from(id: EntityId) -> Self {
        Self::Binary(id.0.to_vec())
    }
}

/// One part of an entity that the client sees.
#[derive(Clone, Debug)]
pub struct Entity {
    id: EntityId,
    kind: Arc<Kind>,
    pose: Pose,
    precision: f32,
    fields: Vec<Value>,
}

impl Entity {
    /// Which entity it is.
    pub fn id(&self) -> EntityId {
        self.id
    }

    /// The name of its kind.
    pub fn kind(&self) -> &str {
        &self.kind.name
    }

    /// x, y and z, in metres.
    pub fn position(&self) -> [f32; 3] {
        [self.pose.x, self.pose.y, self.pose.z].map(|units| units as f32 * self.precision)
    }

    /// A field's value, or nil if this client does not see such a field.
    pub fn field(&self, component: &str, name: &str) -> &Value {
        let index = self.kind.fields.iter().position(|field| field.name == name && field.component == component);
        index.map_or(&Value::Nil, |index| &self.fields[index])
    }

    fn set_fields(&mut self, bytes: &[u8]) -> Result<(), Error> {
        let Value::Map(fields) = decode(bytes)? else { return Err(broken("fields are not a map")) };
        for (index, value) in fields {
            let field = index.as_u64().and_then(|index| self.fields.get_mut(index as usize));
            *field.ok_or_else(|| broken("a field is not in the schema"))? = value;
        }
        Ok(())
    }
}

/// Something that a frame brought, besides the changes to the [`Replica`].
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
#[allow(missing_docs)]
pub enum Event {
    /// The part has started afresh, and all that it had shown is gone.
    Reset(Part),
    Entered(EntityId),
    Left(EntityId),
    Reply {
        part: Part,
        number: u64,
        outcome: Result<Value, Refusal>,
    },
    Call {
        name: String,
        args: Value,
    },
    /// The last event of each frame.
    Frame(Part),
}

/// The entities that a client sees.
#[derive(Debug, Default)]
pub struct Replica {
    base: Side,
    cell: Side,
    space: Option<Space>,
    tick: u64,
}

#[derive(Debug, Default)]
struct Side {
    kinds: Vec<Arc<Kind>>,
    /// By short id.
    entities: BTreeMap<u32, Entity>,
}

fn broken(problem: &str) -> Error {
    Error::Protocol(problem.to_owned())
}

fn decode(mut bytes: &[u8]) -> Result<Value, Error> {
    if bytes.is_empty() {
        return Ok(Value::Nil);
    }
    rmpv::decode::read_value(&mut bytes).map_err(|error| Error::Protocol(format!("a value cannot be read: {error}")))
}

impl Replica {
    /// The player's base part.
    pub fn base(&self) -> Option<&Entity> {
        self.base.entities.get(&0)
    }

    /// The player's cell part.
    pub fn me(&self) -> Option<&Entity> {
        self.cell.entities.get(&0)
    }

    /// Everything in view, with the player and the space's own entity.
    pub fn entities(&self) -> impl Iterator<Item = &Entity> + Clone {
        self.cell.entities.values()
    }

    /// An entity, if it is in view.
    pub fn entity(&self, id: EntityId) -> Option<&Entity> {
        self.entities().find(|entity| entity.id == id)
    }

    /// The name of the player's space.
    pub fn space(&self) -> Option<&str> {
        self.space.as_ref().map(|space| space.name.as_str())
    }

    /// The cell's tick, as of its last frame.
    pub fn tick(&self) -> u64 {
        self.tick
    }

    /// The part of the player that takes a call.
    pub fn part_for(&self, call: &str) -> Option<Part> {
        let calls = &self.base().or(self.me())?.kind.calls;
        calls.iter().find(|exposed| exposed.name == call).map(|exposed| exposed.part())
    }

    /// Takes in a frame. Fails if it does not follow from the frames before it.
    pub fn apply(&mut self, frame: Frame) -> Result<Vec<Event>, Error> {
        let (part, mut events) = (frame.part(), Vec::new());
        let side = if part == Part::Base { &mut self.base } else { &mut self.cell };
        if frame.reset {
            side.entities.clear();
            events.push(Event::Reset(part));
        } else if part == Part::Cell && frame.tick != self.tick + 1 {
            return Err(Error::Protocol(format!("tick {} follows tick {}", frame.tick, self.tick)));
        }
        if part == Part::Cell {
            (self.tick, self.space) = (frame.tick, frame.space.or(self.space.take()));
        }
        if let Some(schema) = frame.schema {
            side.kinds = schema.kinds.into_iter().map(Arc::new).collect();
        }
        let unknown = || broken("a short id is not in view");
        for short_id in frame.leaves {
            events.push(Event::Left(side.entities.remove(&short_id).ok_or_else(unknown)?.id));
        }
        for enter in frame.enters {
            let id = side.enter(enter, self.space.as_ref().map_or(0.0, |space| space.precision))?;
            events.extend((part == Part::Cell).then_some(Event::Entered(id)));
        }
        for step in movement::unpack(&frame.moves).ok_or_else(|| broken("movement cannot be read"))? {
            step.apply(&mut side.entities.get_mut(&step.short_id).ok_or_else(unknown)?.pose);
        }
        for update in frame.updates {
            side.entities.get_mut(&update.short_id).ok_or_else(unknown)?.set_fields(&update.fields)?;
        }
        for body in frame.events.into_iter().filter_map(|event| event.body) {
            events.push(read_event(body)?);
        }
        events.push(Event::Frame(part));
        Ok(events)
    }
}

impl Side {
    fn enter(&mut self, enter: Enter, precision: f32) -> Result<EntityId, Error> {
        let id = EntityId(enter.entity[..].try_into().map_err(|_| broken("an entity id is not 16 bytes"))?);
        let kind = self.kinds.get(enter.kind as usize).ok_or_else(|| broken("a kind is not in the schema"))?;
        let (pose, fields) = (enter.pose.unwrap_or_default(), vec![Value::Nil; kind.fields.len()]);
        let mut entity = Entity { id, kind: Arc::clone(kind), pose, precision, fields };
        entity.set_fields(&enter.fields)?;
        self.entities.insert(enter.short_id, entity).map_or(Ok(id), |_| Err(broken("a short id is given twice")))
    }
}

fn read_event(body: event::Body) -> Result<Event, Error> {
    Ok(match body {
        event::Body::Call(call) => Event::Call { args: decode(&call.args)?, name: call.name },
        event::Body::Reply(reply) => {
            let (part, number) = (reply.part(), reply.number);
            let outcome = match reply.outcome.ok_or_else(|| broken("a reply has no outcome"))? {
                reply::Outcome::Value(value) => Ok(decode(&value)?),
                reply::Outcome::Refusal(refusal) => Err(refusal),
            };
            Event::Reply { part, number, outcome }
        }
    })
}
