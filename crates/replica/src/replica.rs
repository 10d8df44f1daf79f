//! The series of frames that a client gets, and the calls that it has under way.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use cellmesh_proto::{
    client::{Call, Control, Enter, Frame, Kind, Space, event, reply, server_message},
    movement,
};

use crate::{Broken, Change, Entity, EntityId, Part, Refusal, Value, broken, decode, encode};

/// Something that a message from the server has brought.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
#[allow(missing_docs)]
pub enum Event {
    /// The client has been handed to this entity. All that the cell and avatar parts had shown is gone.
    Control(EntityId),
    /// The part has started afresh, and all that it had shown is gone.
    Reset(Part),
    /// An entity has come into view, or is watched from now on.
    Entered(EntityId),
    Left(EntityId),
    Changed(Change),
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
    logged_in_as: Option<EntityId>,
    account: Series,
    /// Present while the client is with another entity than the one that logged in.
    avatar: Option<Series>,
    cell: Series,
    watched: BTreeMap<EntityId, Series>,
    turn: u32,
    space: Option<Space>,
    tick: u64,
}

#[derive(Debug, Default)]
struct Series {
    kinds: Vec<Arc<Kind>>,
    /// By short id.
    entities: BTreeMap<u32, Entity>,
    calls: u64,
    unanswered: BTreeSet<u64>,
}

impl Replica {
    /// The base part of the entity that logged in.
    pub fn account(&self) -> Option<&Entity> {
        self.account.own()
    }

    /// The base part of the entity in control: the avatar, or else the account.
    pub fn base(&self) -> Option<&Entity> {
        self.avatar.as_ref().unwrap_or(&self.account).own()
    }

    /// The cell part of the entity in control, while it is in a space.
    pub fn me(&self) -> Option<&Entity> {
        self.cell.own()
    }

    /// Everything in view, with the player and the space's own entity.
    pub fn entities(&self) -> impl Iterator<Item = &Entity> + Clone {
        self.cell.entities.values()
    }

    /// An entity, if it is in view.
    pub fn entity(&self, id: EntityId) -> Option<&Entity> {
        self.entities().find(|entity| entity.id == id)
    }

    /// The base parts that the client watches.
    pub fn watched(&self) -> impl Iterator<Item = &Entity> {
        self.watched.values().filter_map(Series::own)
    }

    /// The name of the player's space, or of its template.
    pub fn space(&self) -> Option<&str> {
        self.space.as_ref().map(|space| space.name.as_str())
    }

    /// The own entity of the player's space.
    pub fn space_entity(&self) -> Option<EntityId> {
        EntityId::read(&self.space.as_ref()?.entity).ok()
    }

    /// The cell's tick, as of its last frame.
    pub fn tick(&self) -> u64 {
        self.tick
    }

    /// The part that takes a call: one of the entity in control, or else the account's base part.
    pub fn part_for(&self, call: &str) -> Option<Part> {
        let part_in = |entity: Option<&Entity>| Some(entity?.kind.calls.iter().find(|it| it.name == call)?.part());
        match part_in(self.base().or(self.me())) {
            Some(Part::Base) if self.avatar.is_some() => Some(Part::Avatar),
            part => part.or_else(|| part_in(self.account()).filter(|part| *part == Part::Base)),
        }
    }

    /// Numbers a call, which must then be sent. One [`Event::Reply`] will have its part and number, if the game answers.
    pub fn call(&mut self, part: Part, name: &str, args: &Value) -> Call {
        let series = match (part, &mut self.avatar) {
            (Part::Cell, _) => &mut self.cell,
            (Part::Avatar, Some(avatar)) => avatar,
            _ => &mut self.account,
        };
        series.calls += 1;
        series.unanswered.insert(series.calls);
        let (number, name, args) = (series.calls, name.to_owned(), encode(args).into());
        Call { part: part.into(), number, name, args, wants_reply: true, turn: self.turn }
    }

    /// Takes in a message. A `Pong` or a `Close` changes nothing.
    pub fn apply(&mut self, message: server_message::Body) -> Result<Vec<Event>, Broken> {
        match message {
            server_message::Body::Welcome(welcome) => self.logged_in_as = Some(EntityId::read(&welcome.entity)?),
            server_message::Body::Control(control) => return self.change_control(&control),
            server_message::Body::Frame(frame) => return self.apply_frame(frame),
            server_message::Body::Pong(_) | server_message::Body::Close(_) => {}
        }
        Ok(Vec::new())
    }

    fn change_control(&mut self, control: &Control) -> Result<Vec<Event>, Broken> {
        let entity = EntityId::read(&control.entity)?;
        let avatar = std::mem::replace(&mut self.avatar, (Some(entity) != self.logged_in_as).then(Series::default));
        let old = [(Part::Avatar, avatar.unwrap_or_default()), (Part::Cell, std::mem::take(&mut self.cell))];
        (self.turn, self.space) = (control.turn, None);
        let refusal = Refusal::new("not_in_control", "The client has been handed to another entity.");
        let unanswered =
            old.into_iter().flat_map(|(part, series)| series.unanswered.into_iter().map(move |it| (part, it)));
        let refusals = unanswered.map(|(part, number)| Event::Reply { part, number, outcome: Err(refusal.clone()) });
        Ok(refusals.chain([Event::Control(entity)]).collect())
    }

    fn apply_frame(&mut self, frame: Frame) -> Result<Vec<Event>, Broken> {
        let part = frame.part();
        let watched = (part == Part::Watched).then(|| EntityId::read(&frame.entity)).transpose()?;
        if part == Part::Cell {
            if frame.reset {
                self.space = frame.space.clone();
            } else if self.space.is_some() && frame.tick != self.tick + 1 {
                return Err(Broken(format!("tick {} follows tick {}", frame.tick, self.tick)));
            }
            self.tick = frame.tick;
        }
        let series = match (part, watched) {
            (_, Some(entity)) => self.watched.entry(entity).or_default(),
            (Part::Avatar, _) => self.avatar.as_mut().ok_or_else(|| broken("a frame is from no avatar"))?,
            (Part::Cell, _) => &mut self.cell,
            _ => &mut self.account,
        };
        let events = series.apply(frame, self.space.as_ref().map_or(0.0, |space| space.precision));
        self.watched.retain(|_, series| series.own().is_some());
        events
    }
}

impl Series {
    fn own(&self) -> Option<&Entity> {
        self.entities.get(&0)
    }

    fn apply(&mut self, frame: Frame, precision: f32) -> Result<Vec<Event>, Broken> {
        let (part, mut events) = (frame.part(), Vec::new());
        if frame.reset {
            self.entities.clear();
            events.push(Event::Reset(part));
        }
        if let Some(schema) = frame.schema {
            self.kinds = schema.kinds.into_iter().map(Arc::new).collect();
        }
        let unknown = || broken("a short id is not in view");
        for short_id in frame.leaves {
            events.push(Event::Left(self.entities.remove(&short_id).ok_or_else(unknown)?.id));
        }
        for enter in frame.enters {
            let id = self.enter(enter, precision)?;
            events.extend(matches!(part, Part::Cell | Part::Watched).then_some(Event::Entered(id)));
        }
        for step in movement::unpack(&frame.moves).ok_or_else(|| broken("movement cannot be read"))? {
            step.apply(&mut self.entities.get_mut(&step.short_id).ok_or_else(unknown)?.pose);
        }
        for update in frame.updates {
            let entity = self.entities.get_mut(&update.short_id).ok_or_else(unknown)?;
            entity.edit(&update.edits, |change| events.push(Event::Changed(change)))?;
        }
        for body in frame.events.into_iter().filter_map(|event| event.body) {
            events.push(self.read_event(part, body)?);
        }
        events.push(Event::Frame(part));
        Ok(events)
    }

    fn enter(&mut self, enter: Enter, precision: f32) -> Result<EntityId, Broken> {
        let id = EntityId::read(&enter.entity)?;
        let kind = self.kinds.get(enter.kind as usize).ok_or_else(|| broken("a kind is not in the schema"))?;
        let (pose, fields) = (enter.pose.unwrap_or_default(), vec![None; kind.fields.len()]);
        let mut entity = Entity { id, kind: Arc::clone(kind), pose, precision, fields };
        entity.edit(&enter.edits, drop)?;
        self.entities.insert(enter.short_id, entity).map_or(Ok(id), |_| Err(broken("a short id is given twice")))
    }

    fn read_event(&mut self, part: Part, body: event::Body) -> Result<Event, Broken> {
        Ok(match body {
            event::Body::Call(call) => Event::Call { args: decode(&call.args)?, name: call.name },
            event::Body::Reply(reply) => {
                self.unanswered.remove(&reply.number);
                let outcome = match reply.outcome.ok_or_else(|| broken("a reply has no outcome"))? {
                    reply::Outcome::Value(value) => Ok(decode(&value)?),
                    reply::Outcome::Refusal(refusal) => Err(refusal),
                };
                Event::Reply { part, number: reply.number, outcome }
            }
        })
    }
}
