//! Describing a kind of entity.

use std::any::TypeId;

use crate::{Component, Handler, Input, System, component::ComponentSpec, input::InputSpec};

/// A kind of entity.
///
/// Which parts an entity has follows from how it is made: [`spawn`](crate::Ctx::spawn) makes only a
/// cell part, and [`create`](crate::Ctx::create) a base part, which can then enter the world and be
/// given a client.
pub trait Kind: 'static {
    /// The kind's name, for clients and in storage.
    const NAME: &'static str;

    /// Declares the components, handlers and systems of the kind's parts.
    fn define(parts: &mut Parts);
}

/// The two parts of a [`Kind`] that run on the server.
#[derive(Debug)]
pub struct Parts {
    pub(crate) base: Part,
    pub(crate) cell: Part,
    pub(crate) is_service: bool,
    pub(crate) uses: Vec<fn() -> KindSpec>,
}

impl Parts {
    /// The part without a position, which stays put while the cell part travels.
    pub fn base(&mut self) -> &mut Part {
        &mut self.base
    }

    /// The part that is in a space.
    pub fn cell(&mut self) -> &mut Part {
        &mut self.cell
    }

    /// Plugs in a module: a function that adds its own components, handlers and systems to these
    /// parts.
    ///
    /// Anything that two modules both add is added once. If a module is later removed, the game
    /// still opens data that was stored with it: the module's components, kinds and repeating
    /// timers are kept unchanged, in case the module is added again.
    pub fn add(&mut self, module: impl FnOnce(&mut Self)) -> &mut Self {
        module(self);
        self
    }

    /// Adds to the game another kind, which this kind creates or calls.
    pub fn uses<K: Kind>(&mut self) -> &mut Self {
        self.uses.push(KindSpec::of::<K>);
        self
    }

    /// Makes this kind a service: one entity that exists from the first start on, and never sleeps.
    /// Everyone reaches it as [`EntityId::service`](crate::EntityId::service).
    pub fn service(&mut self) -> &mut Self {
        self.is_service = true;
        self
    }

    /// Makes this kind a building, which is made with [`Ctx::place`](crate::Ctx::place) and blocks the
    /// tiles that it stands on. While nothing changes it, a building costs a tick nothing.
    pub fn building(&mut self) -> &mut Self {
        self.cell.is_building = true;
        self
    }
}

/// The components, handlers and systems of one part.
#[derive(Debug)]
pub struct Part {
    pub(crate) components: Vec<ComponentSpec>,
    pub(crate) handlers: Vec<Handler>,
    pub(crate) systems: Vec<System>,
    /// The game is not valid with more than one.
    pub(crate) inputs: Vec<InputSpec>,
    pub(crate) rewinds: bool,
    pub(crate) is_building: bool,
}

impl Part {
    const EMPTY: Self = Self {
        components: Vec::new(),
        handlers: Vec::new(),
        systems: Vec::new(),
        inputs: Vec::new(),
        rewinds: false,
        is_building: false,
    };

    /// Adds a component that every entity of the kind has.
    pub fn with<C: Component>(&mut self) -> &mut Self {
        self.declare(ComponentSpec::of::<C>(false))
    }

    /// Adds a component that an entity has only once it is [inserted](crate::Ctx::insert). Until
    /// then, the systems and hooks that take the component skip the entity, and the calls that take
    /// it are refused.
    pub fn optional<C: Component>(&mut self) -> &mut Self {
        self.declare(ComponentSpec::of::<C>(true))
    }

    /// Adds a [`#[handler]`](macro@crate::handler). The handlers of an event or a hook run in the
    /// order in which they were added.
    pub fn on(&mut self, handler: fn() -> Handler) -> &mut Self {
        let handler = handler();
        if self
            .handlers
            .iter()
            .all(|known| known.function.identity != handler.function.identity)
        {
            self.handlers.push(handler);
        }
        self
    }

    /// Adds a [`#[system]`](macro@crate::system). The system runs after the systems added before
    /// it, for all kinds that have it.
    pub fn system(&mut self, system: fn() -> System) -> &mut Self {
        let system = system();
        if self
            .systems
            .iter()
            .all(|known| known.0.identity != system.0.identity)
        {
            self.systems.push(system);
        }
        self
    }

    /// For a cell part: adds a component that its client fills in for each tick. Systems get the
    /// client's inputs one in each tick, in order. A part has at most one type of input.
    ///
    /// In a tick for which no input has come, and in handlers, the component has its default, but
    /// for the fields with `#[hold]`.
    pub fn input<I: Input>(&mut self) -> &mut Self {
        let spec = InputSpec::of::<I>();
        if self
            .inputs
            .iter()
            .all(|known| known.type_id != spec.type_id)
        {
            self.inputs.push(spec);
        }
        self.with::<I>()
    }

    /// For a cell part: keeps the poses in which clients have lately been shown it, for
    /// [`Query::as_drawn`](crate::Query::as_drawn).
    pub fn rewind(&mut self) -> &mut Self {
        self.rewinds = true;
        self
    }

    pub(crate) fn declare(&mut self, spec: ComponentSpec) -> &mut Self {
        match self
            .components
            .iter_mut()
            .find(|known| known.type_id == spec.type_id)
        {
            Some(known) => known.optional &= spec.optional,
            None => self.components.push(spec),
        }
        self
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
        let mut parts = Parts {
            base: Part::EMPTY,
            cell: Part::EMPTY,
            is_service: false,
            uses: Vec::new(),
        };
        K::define(&mut parts);
        Self {
            name: K::NAME,
            type_id: TypeId::of::<K>(),
            parts,
        }
    }
}
