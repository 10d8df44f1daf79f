//! What a handler or a system can see and do.

use std::{any::TypeId, fmt, time::Duration};

use cellmesh_proto::{
    Micros,
    shard::{Id, Part, PathQuery, Place, Timer},
};

use crate::{
    Call, ClientCall, Component, Kind, Refusal, Space, Vec3,
    blueprint::PLAYER,
    call,
    shard::{Effect, Entity, Mint, Pose, World},
};

/// An entity, wherever it is. The default stands for none that exists.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct EntityId(pub(crate) Id);

impl fmt::Debug for EntityId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(&self.0, f)
    }
}

impl fmt::Display for EntityId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

/// A timer, to [cancel](Ctx::cancel) it by.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct TimerId(pub(crate) Id);

/// A path search, to know its answer by.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct PathId(pub(crate) Id);

/// The running entity's view of the world.
///
/// Reads show the world as it was before this handler or system began. What it asks for happens when it returns,
/// and not at all if it panics. The methods that need a position panic in a base part.
pub struct Ctx<'a> {
    pub(crate) world: &'a World,
    pub(crate) mint: &'a mut Mint,
    pub(crate) id: Id,
    pub(crate) pose: Pose,
    pub(crate) effects: Vec<Effect>,
}

/// Itself and time.
impl Ctx<'_> {
    /// The running entity.
    pub fn id(&self) -> EntityId {
        EntityId(self.id)
    }

    /// The time since the Unix epoch. It stands still during a tick and never goes back in a shard.
    pub fn now(&self) -> Duration {
        Duration::from_micros(self.world.now)
    }

    /// The length of a tick, in seconds.
    pub fn tick_seconds(&self) -> f32 {
        1.0 / self.settings().tick_hz as f32
    }

    /// A random number from 0 up to 1, without 1. It is not fit for secrets.
    pub fn random(&mut self) -> f32 {
        self.mint.random.f32()
    }

    /// Calls this part once, after a delay. The timer goes wherever the entity goes, and ends at a logout.
    pub fn after(&mut self, delay: Duration, call: impl Call) -> TimerId {
        self.start_timer(micros(delay), 0, &call)
    }

    /// Calls this part again and again. After a pause longer than the period, it fires once and does not catch up.
    pub fn every(&mut self, period: Duration, call: impl Call) -> TimerId {
        self.start_timer(micros(period), micros(period).max(1000), &call)
    }

    /// Stops one of this part's timers. One that has ended is ignored.
    pub fn cancel(&mut self, timer: TimerId) {
        self.effects.push(Effect::CancelTimer(timer.0));
    }

    fn start_timer(&mut self, delay: Micros, period: Micros, call: &impl Call) -> TimerId {
        let (id, due) = (self.mint.id(), self.world.now.saturating_add(delay.max(1)));
        self.effects.push(Effect::StartTimer(Timer { id: Some(id), due, period, call: Some(call::encode(call)) }));
        TimerId(id)
    }
}

/// Calls.
impl Ctx<'_> {
    /// A player's base part. Mail loads it if it is offline.
    pub fn base(&mut self, entity: EntityId) -> Mailbox<'_> {
        Mailbox { effects: &mut self.effects, entity: entity.0, part: Part::Base }
    }

    /// An entity's cell part, on whatever pod. Mail to one that is destroyed or logged out is dropped.
    pub fn cell(&mut self, entity: EntityId) -> Mailbox<'_> {
        Mailbox { effects: &mut self.effects, entity: entity.0, part: Part::Cell }
    }

    /// A player's client, if it has one.
    pub fn client(&mut self, entity: EntityId) -> Clients<'_> {
        Clients { effects: &mut self.effects, entity: Some(entity.0) }
    }

    /// Every client that sees this entity, its own among them.
    pub fn viewers(&mut self) -> Clients<'_> {
        Clients { effects: &mut self.effects, entity: None }
    }
}

/// Space.
impl Ctx<'_> {
    /// The name of the space that this entity is in.
    pub fn space(&self) -> &str {
        &self.settings().name
    }

    /// The own entity of the space that this entity is in.
    pub fn space_entity(&self) -> EntityId {
        self.settings();
        EntityId(self.world.own_id())
    }

    /// Where this entity is.
    pub fn position(&self) -> Vec3 {
        self.settings();
        self.pose.position
    }

    /// Puts this entity somewhere in its space. Walls are the game's to check.
    ///
    /// # Panics
    /// If a coordinate is not finite; so do the other methods that take a position.
    pub fn set_position(&mut self, position: Vec3) {
        self.settings();
        self.pose.position = finite(position);
    }

    /// Which way this entity faces, in radians: 0 is +z and a quarter turn is +x.
    pub fn facing(&self) -> f32 {
        self.settings();
        self.pose.facing
    }

    /// Turns this entity towards a point, unless it stands on it.
    pub fn face(&mut self, point: Vec3) {
        let offset = finite(point) - self.position();
        if offset.x != 0.0 || offset.z != 0.0 {
            self.pose.facing = offset.x.atan2(offset.z);
        }
    }

    /// Whether a point is on an open tile.
    pub fn is_walkable(&self, position: Vec3) -> bool {
        self.settings().grid.as_ref().is_none_or(|grid| grid.is_open(position))
    }

    /// Asks the pathfinding service for the way from here. The answer comes as [`PathFound`](crate::hooks::PathFound),
    /// also if the cell moves meanwhile, but not after a teleport or a later search by the same entity.
    pub fn find_path(&mut self, goal: Vec3) -> PathId {
        let ticket = self.mint.id();
        let query = PathQuery { ticket: Some(ticket), from: self.position().stored(), to: finite(goal).stored() };
        self.effects.push(Effect::FindPath(query));
        PathId(ticket)
    }

    /// The other entities that were within `radius` on the ground plane at the end of the last tick.
    pub fn nearby(&self, radius: f32) -> impl Iterator<Item = EntityId> {
        let indexes = self.world.proximity.within(self.position(), radius);
        let entities = indexes.filter_map(|index| self.world.entities.get_index(index));
        entities.filter(|(id, entity)| **id != self.id && entity.is_present()).map(|(id, _)| EntityId(*id))
    }

    /// Where an entity in this space is.
    pub fn position_of(&self, entity: EntityId) -> Option<Vec3> {
        self.neighbour(entity).map(|entity| entity.pose.position)
    }

    /// Reads a component of an entity in this space. To change it, send that entity a call.
    pub fn get<C: Component>(&self, entity: EntityId) -> Option<&C> {
        let entity = self.neighbour(entity)?;
        Some(entity.values[self.world.part(entity.kind).slot_of(TypeId::of::<C>())?].get())
    }

    fn neighbour(&self, entity: EntityId) -> Option<&Entity> {
        self.settings();
        self.world.entities.get(&entity.0).filter(|entity| entity.is_present())
    }

    fn settings(&self) -> &Space {
        self.world.space().expect("only a cell part has a position and a space")
    }
}

/// Coming and going.
impl Ctx<'_> {
    /// Makes an entity in this space.
    ///
    /// # Panics
    /// If the kind is the player's, or was not given to [`Game::kind`](crate::Game::kind).
    pub fn spawn<K: Kind>(&mut self, position: Vec3) -> Spawn<'_> {
        self.settings();
        let kind = self.world.blueprint.kind_of(TypeId::of::<K>()).filter(|kind| *kind != PLAYER);
        let kind = kind.unwrap_or_else(|| panic!("{} cannot be spawned: it was not given to `Game::kind`", K::NAME));
        let (id, part) = (self.mint.id(), self.world.part(kind));
        let mut entity = Box::new(Entity::new(kind, part));
        entity.pose.position = finite(position);
        self.effects.push(Effect::Spawn(id, entity));
        let Some(Effect::Spawn(_, entity)) = self.effects.last_mut() else { unreachable!("it was just pushed") };
        Spawn { id, part, entity }
    }

    /// Destroys this entity. It handles no further call.
    ///
    /// # Panics
    /// If it is a player or the space's own entity.
    pub fn despawn(&mut self) {
        assert!(!self.id.has_base() && self.id != self.world.own_id(), "only a spawned entity can be despawned");
        self.effects.push(Effect::Despawn);
    }

    /// From a base part with a client: brings the cell part back to where it logged out. The first time, or if that
    /// space is no longer in the game, it starts at the place given here. At a logout it leaves by itself.
    ///
    /// # Errors
    /// If the game has no such space.
    pub fn enter_world(&mut self, first_space: &str, first_position: Vec3) -> Result<(), Refusal> {
        assert!(self.world.space().is_none(), "only a base part can enter the world; a cell part teleports");
        self.effects.push(Effect::Enter(self.place(first_space, first_position)?));
        Ok(())
    }

    /// Takes this cell part to a space on any pod at the end of the tick, with its fields, timers and mail.
    ///
    /// # Errors
    /// If the game has no such space.
    pub fn teleport(&mut self, space: &str, position: Vec3) -> Result<(), Refusal> {
        assert!(self.id != self.world.own_id(), "a space's own entity cannot teleport");
        let place = self.place(space, position)?;
        if space == self.space() {
            self.pose.position = position;
        } else {
            self.effects.push(Effect::Teleport(place));
        }
        Ok(())
    }

    fn place(&self, space: &str, position: Vec3) -> Result<Place, Refusal> {
        if !self.world.blueprint.has_space(space) {
            return Err(Refusal::new("no_such_space", format!("There is no space named `{space}`.")));
        }
        Ok(Place { space: space.to_owned(), position: finite(position).stored(), facing: self.pose.facing })
    }
}

/// One part of one entity, to send calls to. Calls from one part to another run once each, in order.
#[must_use]
pub struct Mailbox<'a> {
    effects: &'a mut Vec<Effect>,
    entity: Id,
    part: Part,
}

impl Mailbox<'_> {
    /// Sends a call.
    pub fn send(self, call: impl Call) {
        self.effects.push(Effect::Send(self.entity.part(self.part), call::encode(&call)));
    }
}

/// One or more clients, to send calls to.
#[must_use]
pub struct Clients<'a> {
    effects: &'a mut Vec<Effect>,
    entity: Option<Id>,
}

impl Clients<'_> {
    /// Sends a call.
    pub fn send(self, call: impl ClientCall) {
        let call = call::encode(&call);
        self.effects.push(match self.entity {
            Some(entity) => Effect::Send(entity.part(Part::Client), call),
            None => Effect::Broadcast(call),
        });
    }
}

/// An entity that is about to be made. Components that are not given have their defaults.
pub struct Spawn<'a> {
    id: Id,
    part: &'a crate::Part,
    entity: &'a mut Entity,
}

impl Spawn<'_> {
    /// Gives a component its first value.
    ///
    /// # Panics
    /// If the kind has no such component.
    pub fn with<C: Component>(self, component: C) -> Self {
        let slot = self.part.slot_of(TypeId::of::<C>()).unwrap_or_else(|| panic!("the kind has no {}", C::NAME));
        self.entity.values[slot].copy_changes(&component);
        self.entity.drafts[slot] = Box::new(component);
        self
    }

    /// The new entity.
    pub fn id(&self) -> EntityId {
        EntityId(self.id)
    }
}

fn finite(position: Vec3) -> Vec3 {
    assert!(position.is_finite(), "{position:?} is not a finite position");
    position
}

fn micros(duration: Duration) -> Micros {
    duration.as_micros().try_into().unwrap_or(Micros::MAX)
}
