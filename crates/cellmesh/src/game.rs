//! Describing a game.

use std::any::TypeId;

use crate::{Component, Handler, Space, System, component::ComponentSpec};

/// A whole game: its kinds of entity and its spaces. The server checks it when it starts.
#[derive(Debug)]
#[must_use]
pub struct Game {
    pub(crate) name: String,
    /// The player's kind comes first.
    pub(crate) kinds: Vec<KindSpec>,
    pub(crate) spaces: Vec<Space>,
}

impl Game {
    /// A game in which each client controls an entity of kind `Player`, made at its first login.
    ///
    /// A database keeps the name of its game and refuses any other.
    pub fn new<Player: Kind>(name: impl Into<String>) -> Self {
        Self { name: name.into(), kinds: vec![KindSpec::of::<Player>()], spaces: Vec::new() }
    }

    /// Adds a kind that can be [spawned](crate::Ctx::spawn).
    pub fn kind<K: Kind>(mut self) -> Self {
        self.add(KindSpec::of::<K>());
        self
    }

    /// Adds a space, which exists from the first start on.
    pub fn space(mut self, space: Space) -> Self {
        self.add((space.kind)());
        self.spaces.push(space);
        self
    }

    fn add(&mut self, kind: KindSpec) {
        if self.kinds.iter().all(|known| known.type_id != kind.type_id) {
            self.kinds.push(kind);
        }
    }
}

/// A kind of entity.
pub trait Kind: 'static {
    /// Its name for clients and in storage.
    const NAME: &'static str;

    /// Says what its parts are made of.
    fn define(parts: &mut Parts);
}

/// The two parts of a [`Kind`] that run on the server.
#[derive(Debug)]
pub struct Parts {
    pub(crate) base: Part,
    pub(crate) cell: Part,
}

impl Parts {
    /// The part without a position, which stays put while the other travels. Only the player's kind has one.
    pub fn base(&mut self) -> &mut Part {
        &mut self.base
    }

    /// The part that is in a space.
    pub fn cell(&mut self) -> &mut Part {
        &mut self.cell
    }
}

/// The components, handlers and systems of one part.
#[derive(Debug)]
pub struct Part {
    pub(crate) components: Vec<ComponentSpec>,
    pub(crate) handlers: Vec<Handler>,
    pub(crate) systems: Vec<System>,
}

impl Part {
    const EMPTY: Self = Self { components: Vec::new(), handlers: Vec::new(), systems: Vec::new() };

    /// Adds a component.
    pub fn with<C: Component>(&mut self) -> &mut Self {
        self.components.push(ComponentSpec::of::<C>());
        self
    }

    /// Adds a [`#[handler]`](macro@crate::handler).
    pub fn on(&mut self, handler: fn() -> Handler) -> &mut Self {
        self.handlers.push(handler());
        self
    }

    /// Adds a [`#[system]`](macro@crate::system) to a cell part. An entity's systems run in the order of adding.
    pub fn system(&mut self, system: fn() -> System) -> &mut Self {
        self.systems.push(system());
        self
    }

    pub(crate) fn slot_of(&self, component: TypeId) -> Option<usize> {
        self.components.iter().position(|spec| spec.type_id == component)
    }
}

#[derive(Debug)]
pub(crate) struct KindSpec {
    pub(crate) name: &'static str,
    pub(crate) type_id: TypeId,
    pub(crate) parts: Parts,
}

impl KindSpec {
    pub(crate) fn of<K: Kind>() -> Self {
        let mut parts = Parts { base: Part::EMPTY, cell: Part::EMPTY };
        K::define(&mut parts);
        Self { name: K::NAME, type_id: TypeId::of::<K>(), parts }
    }
}
