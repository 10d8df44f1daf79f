//! What a handler or a system can see and do.

mod building;
mod calls;
mod clients;
mod durable;
mod ground;
mod hierarchy;
mod life;
mod outside;
mod paths;
mod space;
mod timers;

use std::{any::TypeId, time::Duration};

pub use building::{Footprint, PlaceError};
pub use calls::Asking;
use cellmesh_nav::Footprints;
pub use durable::Sending;
pub use hierarchy::Hierarchy;
pub use life::Making;
pub use paths::Searching;

use crate::{
    Caller, Component, EntityId, Mailbox, Row, Table, Time,
    blueprint::Layout,
    ids::Side,
    shard::{self, Effect, EntityRef, IdGenerator, World},
};

/// The running entity's access to the rest of the world.
///
/// Reads see the state from before the handler or system began. Changes and calls are queued, and
/// applied in order when the handler returns or, for a system, when all systems have run. They are
/// discarded if the function panics. A method meant for a base part panics in a cell part, and vice
/// versa.
pub struct Ctx<'w> {
    pub(crate) world: &'w World,
    /// The running entity is a row of this table.
    pub(crate) table: &'w shard::Table,
    pub(crate) row: usize,
    pub(crate) caller: Caller,
    pub(crate) ids: &'w mut IdGenerator,
    pub(crate) effects: Vec<Effect>,
    /// The tiles of the buildings among those effects. A system can place none, and has `None`.
    pub(crate) placed: Option<Footprints>,
}

/// Identity, time, random numbers, tables and optional components.
impl<'w> Ctx<'w> {
    /// The running entity.
    #[inline]
    pub fn id(&self) -> EntityId {
        EntityId(self.entity().id())
    }

    /// The mailbox of the running part.
    pub fn mailbox(&self) -> Mailbox {
        self.address().mailbox()
    }

    /// Where the message that is being handled came from.
    pub fn caller(&self) -> Caller {
        self.caller
    }

    /// The time since the Unix epoch. This clock stands still during a tick and never goes back in
    /// a shard.
    #[inline]
    pub fn now(&self) -> Duration {
        self.world.note_clock_read();
        Duration::from_micros(self.world.now)
    }

    /// The current time, as a calendar [`Time`]. If the world's clock was ahead and is corrected,
    /// this value goes back with the clock, while [`now`](Self::now) stays ahead by the size of the
    /// correction.
    pub fn utc(&self) -> Time {
        self.world.note_clock_read();
        Time(self.world.utc())
    }

    /// The time from one run of this part's systems to the next, in seconds.
    #[inline]
    pub fn tick_seconds(&self) -> f32 {
        match self.world.space() {
            Some(space) => 1.0 / space.tick_hz as f32,
            None => self.world.blueprint.base_tick as f32 / 1e6,
        }
    }

    /// A random number in `0.0..1.0`. Not cryptographically secure.
    #[inline]
    pub fn random(&mut self) -> f32 {
        self.ids.random.f32()
    }

    /// A random number in `0..bound`.
    ///
    /// # Panics
    /// If `bound` is zero.
    #[inline]
    pub fn random_below(&mut self, bound: usize) -> usize {
        self.ids.random.u64(..bound as u64) as usize
    }

    /// One of the game's tables.
    ///
    /// # Panics
    /// If the table was not added with [`Game::tables`](crate::Game::tables).
    pub fn table<R: Row>(&self) -> &'w Table<R> {
        self.world.tables.table()
    }

    /// Inserts an [optional](crate::Part::optional) component into this part, or replaces the value
    /// of a component that the part already has.
    ///
    /// # Panics
    /// If the part's definition does not include the component.
    pub fn insert<C: Component>(&mut self, component: C) {
        self.effects.push(Effect::SetComponent {
            slot: slot_of::<C>(self.layout()),
            value: Some(Box::new(component)),
        });
    }

    /// Removes an [optional](crate::Part::optional) component, if this part has it.
    ///
    /// # Panics
    /// If the part's definition does not include the component as optional.
    pub fn remove<C: Component>(&mut self) {
        let slot = slot_of::<C>(self.layout());
        assert!(
            self.layout().components[slot].optional,
            "{} is not optional, so it cannot be removed",
            C::NAME
        );
        self.effects
            .push(Effect::SetComponent { slot, value: None });
    }

    #[inline]
    fn entity(&self) -> EntityRef<'w> {
        self.table.entity(self.row)
    }

    fn address(&self) -> shard::Address {
        self.world.address(self.entity().id())
    }

    fn layout(&self) -> &'w Layout {
        self.table.layout()
    }

    fn only_in(&self, side: Side, method: &str) {
        let part = if side == Side::Base { "base" } else { "cell" };
        assert!(
            self.world.side() == side,
            "`Ctx::{method}` is for a {part} part"
        );
    }
}

fn slot_of<C: Component>(layout: &Layout) -> usize {
    let slot = layout.slot_of(TypeId::of::<C>());
    slot.unwrap_or_else(|| {
        panic!(
            "the part has no {}: add it with `.with()` or `.optional()`",
            C::NAME
        )
    })
}
