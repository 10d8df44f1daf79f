//! Calls with plausible arguments, for a game of which only the schema is known.
//!
//! Most values come from what the client sees: entities in view, places near them, and the texts and
//! numbers in its own fields and in replies. A few are extreme, since players send those too.

use std::collections::VecDeque;

use cellmesh_proto::client::{ExposedCall, Shape};

use crate::{Entity, EntityId, Part, Replica, Value};

/// How far from the player, or from another entity, a position may be. In metres.
const SPREAD: f32 = 8.0;
/// Entities are mostly picked among so many of the nearest.
const NEAREST: usize = 6;
/// So many values from replies and the server's calls are remembered.
const HEARD_MAX: usize = 64;
/// So many values are gathered from the fields of one entity.
const VALUES_PER_ENTITY_MAX: usize = 64;
/// From this depth on, options and collections are empty, so that a recursive type ends.
const DEPTH_MAX: usize = 4;
const EXTREME_CHANCE: f32 = 0.02;

pub(crate) struct Improviser {
    random: fastrand::Rng,
    heard: VecDeque<Value>,
}

/// What one call's arguments are made from.
struct Material<'a> {
    random: &'a mut fastrand::Rng,
    /// The nearest first.
    entities: Vec<EntityId>,
    /// Texts, integers and entities.
    known: Vec<Value>,
    place: [f32; 3],
}

impl Improviser {
    pub(crate) fn new(seed: u64) -> Self {
        Self {
            random: fastrand::Rng::with_seed(seed),
            heard: VecDeque::new(),
        }
    }

    /// Remembers the texts, integers and entities in a value that the server has sent.
    pub(crate) fn hear(&mut self, value: &Value) {
        let mut found = Vec::new();
        gather(value, &mut found, HEARD_MAX / 4);
        self.heard.extend(found);
        self.heard
            .drain(..self.heard.len().saturating_sub(HEARD_MAX));
    }

    /// `None` if the client can make no call now.
    pub(crate) fn next_call(&mut self, replica: &Replica) -> Option<(String, Value)> {
        let call = self.pick_call(replica)?;
        let own_place = replica.me().map(Entity::position).unwrap_or_default();
        let distance = |entity: &Entity| {
            let [x, _, z] = entity.position();
            (x - own_place[0]).hypot(z - own_place[2])
        };
        let is_other = |entity: &&Entity| {
            Some(entity.id()) != replica.me().map(Entity::id)
                && Some(entity.id()) != replica.space_entity()
        };
        let mut others = Vec::from_iter(replica.entities().filter(is_other));
        others.sort_by(|a, b| distance(a).total_cmp(&distance(b)));

        let nearby = self
            .random
            .choice(&others[..others.len().min(NEAREST)])
            .copied();
        let mut known = Vec::from(self.heard.clone());
        let own = [replica.account(), replica.base(), replica.me(), nearby];
        for entity in own.into_iter().flatten().chain(replica.watched()) {
            let limit = known.len() + VALUES_PER_ENTITY_MAX;
            for (.., value) in entity.fields() {
                gather(value, &mut known, limit);
            }
        }

        let [x, y, z] = match nearby {
            Some(entity) if self.random.bool() => entity.position(),
            _ => own_place,
        };
        let spread = SPREAD * self.random.f32().powi(2);
        let mut offset = || spread * (2.0 * self.random.f32() - 1.0);
        let place = [x + offset(), y, z + offset()];

        let entities = others
            .into_iter()
            .chain(replica.watched())
            .chain(replica.base());
        let mut material = Material {
            random: &mut self.random,
            entities: entities.map(Entity::id).collect(),
            known,
            place,
        };
        Some((
            call.name.clone(),
            material.value(call.args.as_ref()?, "", &[]),
        ))
    }

    /// An account's calls, such as choosing another avatar, would often end the play, so they are
    /// rare once an avatar plays.
    fn pick_call<'r>(&mut self, replica: &'r Replica) -> Option<&'r ExposedCall> {
        let caller = if self.random.f32() < 0.03 {
            replica.account()?
        } else {
            replica.base()?
        };
        let is_in_space = replica.me().is_some_and(|me| me.id() == caller.id());
        let calls = caller.kind.calls.iter();
        let possible = calls.filter(|call| is_in_space || call.part() != Part::Cell);
        self.random.choice(Vec::from_iter(possible))
    }
}

fn gather(value: &Value, found: &mut Vec<Value>, limit: usize) {
    const TEXT_BYTES_MAX: usize = 256;

    if found.len() >= limit {
        return;
    }
    match value {
        Value::Array(items) => {
            for item in items {
                gather(item, found, limit);
            }
        }
        Value::Map(entries) => {
            for (key, value) in entries {
                gather(key, found, limit);
                gather(value, found, limit);
            }
        }
        Value::String(text) if text.as_bytes().len() > TEXT_BYTES_MAX => {}
        Value::String(_) | Value::Integer(_) | Value::Ext(..) => found.push(value.clone()),
        _ => {}
    }
}

impl Material<'_> {
    /// `name` is that of the field, and `enclosing` has the shapes around this one.
    fn value(&mut self, shape: &Shape, name: &str, enclosing: &[&Shape]) -> Value {
        let within = [enclosing, &[shape]].concat();
        let member = |this: &mut Self, index: usize, name: &str| {
            let shape = shape.members.get(index).and_then(|it| it.shape.as_ref());
            shape.map_or(Value::Nil, |shape| this.value(shape, name, &within))
        };
        let is_deep = enclosing.len() >= DEPTH_MAX;
        let count = if is_deep { 0 } else { self.random.usize(..4) };

        match &*shape.r#type {
            "bool" => self.random.bool().into(),
            "string" => self.text(),
            "bytes" => Value::Binary((0..count).map(|_| self.random.u8(..)).collect()),
            "entity" => self.entity(),
            "f32" | "f64" => self.fraction(name).into(),
            "option" if count > 0 => member(self, 0, name),
            "list" => (0..count).map(|_| member(self, 0, name)).collect(),
            "map" => Value::Map(
                (0..count)
                    .map(|_| (member(self, 0, ""), member(self, 1, name)))
                    .collect(),
            ),
            "struct" => {
                let fields = shape.members.iter().enumerate();
                let field = |(index, field): (usize, &cellmesh_proto::client::shape::Member)| {
                    (field.name.as_str().into(), member(self, index, &field.name))
                };
                Value::Map(fields.map(field).collect())
            }
            "enum" if !shape.members.is_empty() => {
                let index = self.random.usize(..shape.members.len());
                let variant = &shape.members[index];
                let tag = Value::from(variant.name.as_str());
                match &variant.shape {
                    Some(payload) if payload.r#type != "unit" => {
                        Value::Map(vec![(tag, member(self, index, ""))])
                    }
                    _ => tag,
                }
            }
            "ref" if enclosing.len() < 2 * DEPTH_MAX => {
                let target = enclosing.iter().rfind(|it| it.name == shape.name);
                target.map_or(Value::Nil, |target| self.value(target, name, &within))
            }
            other => self.integer(other),
        }
    }

    fn known(&mut self, fits: impl Fn(&Value) -> bool) -> Option<Value> {
        let fitting = Vec::from_iter(self.known.iter().filter(|value| fits(value)));
        self.random.choice(fitting).cloned()
    }

    fn text(&mut self) -> Value {
        if self.random.bool()
            && let Some(text) = self.known(Value::is_str)
        {
            return text;
        }
        let mut name = String::from(self.random.uppercase());
        name.extend((0..7).map(|_| self.random.lowercase()));
        name.into()
    }

    fn entity(&mut self) -> Value {
        let prefers_known = self.entities.len() <= 1 || self.random.f32() < 0.3;
        if prefers_known && let Some(id) = self.known(|value| EntityId::of(value).is_some()) {
            return id;
        }
        let reach = if self.random.f32() < 0.7 {
            NEAREST
        } else {
            usize::MAX
        };
        let choice = self
            .random
            .choice(&self.entities[..reach.min(self.entities.len())]);
        choice.copied().unwrap_or_default().into()
    }

    /// An axis is that of a place nearby, or sometimes that of a direction.
    fn fraction(&mut self, name: &str) -> f32 {
        let axis = ["x", "y", "z"].iter().position(|axis| *axis == name);
        match axis {
            Some(axis) if self.random.f32() < 0.85 => self.place[axis],
            _ => 2.0 * self.random.f32() - 1.0,
        }
    }

    /// Nil if the type is no integer.
    fn integer(&mut self, r#type: &str) -> Value {
        let bits = r#type.strip_prefix(['u', 'i']).map(str::parse::<u32>);
        let Some(Ok(bits @ 8..)) = bits else {
            return Value::Nil;
        };
        let is_signed = r#type.starts_with('i');
        let max = u64::MAX >> (64 - bits.min(64) + u32::from(is_signed));
        let chance = self.random.f32();
        if chance < EXTREME_CHANCE {
            return max.into();
        }
        if chance < 0.3
            && let Some(number) = self.known(|it| it.as_u64().is_some_and(|it| it <= max))
        {
            return number;
        }
        self.random.i64(-i64::from(is_signed)..=5).into()
    }
}
