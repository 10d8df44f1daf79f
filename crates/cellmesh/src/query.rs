//! Reading other entities.

use std::{any::TypeId, marker::PhantomData, ops::Deref};

use crate::{
    Component, Data, EntityId, Pose, Team, Vec3,
    shard::{DrawnView, EntityRef, Key, World},
};

/// The other entities in this space that have `Q`: a component, a tuple of components and `Option`s
/// of them, or `()` for all. Take it as a parameter of a handler or a system in a cell part.
///
/// A query shows their public fields as they were before this handler or system began, so the order
/// of entities makes no difference. To change another entity, send it a call.
pub struct Query<'w, Q = ()> {
    world: &'w World,
    /// The running entity, which the query leaves out.
    except: Option<Key>,
    /// Present if poses are rewound.
    drawn: Option<DrawnView<'w>>,
    lookup: PhantomData<fn() -> Q>,
}

impl<Q> Clone for Query<'_, Q> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<Q> Copy for Query<'_, Q> {}

impl<'w, Q: Lookup> Query<'w, Q> {
    pub(crate) fn new(world: &'w World, except: Option<Key>) -> Self {
        Self {
            world,
            except,
            drawn: None,
            lookup: PhantomData,
        }
    }

    /// The same query, with other entities in the poses in which this entity's client has drawn
    /// them. A shot that hits on the player's screen then hits here too.
    ///
    /// In the handler of a client's call, that is the moment of the call. In a system it is the
    /// moment of this tick's [input](crate::Part::input). Anywhere else it is the present.
    ///
    /// Only the kinds that have [`rewind`](crate::Part::rewind) go back, by at most the space's
    /// [`rewind_max`](crate::Space::rewind_max). Their fields stay as they are now. An entity that
    /// the client did not have in view is found where it is now.
    #[must_use]
    pub fn as_drawn(self) -> Self {
        let own = self.except.map(|key| self.world.entities.at(key));
        Self {
            drawn: own.and_then(|own| DrawnView::of(own, self.world)),
            ..self
        }
    }

    /// The entity with this id, if it matches the query.
    pub fn get(self, entity: EntityId) -> Option<Other<'w, Q>> {
        self.look_at(self.world.entities.find(entity.0)?)
    }

    /// All matching entities, including the space's own entity if it has `Q`. In a space of several
    /// cells, this method and [`get`](Self::get) find only the entities in this cell or within a
    /// view radius of it.
    pub fn iter(self) -> impl Iterator<Item = Other<'w, Q>> {
        let tables = self.world.entities.tables().iter();
        tables
            .flat_map(|table| table.iter())
            .filter_map(move |entity| self.look_at(entity))
    }

    /// The matching entities within `radius` of a point, on the ground plane.
    ///
    /// The search uses a spatial grid, so its cost depends only on what it finds. The grid is updated
    /// before the systems run and at the end of each tick. So a system finds what a handler has just
    /// spawned or moved, and does not go by where another system has moved it since.
    ///
    /// In a space that has split, the search reaches only as far as this entity's view is
    /// guaranteed to.
    pub fn within(self, centre: Vec3, radius: f32) -> impl Iterator<Item = Other<'w, Q>> {
        let entities = &self.world.entities;
        // The spatial grid has only the present, so rewound entities are tested one by one.
        let present = entities
            .within(centre, radius)
            .filter_map(move |key| self.look_at(entities.at(key)))
            .filter(|other| other.drawn_pose.is_none());
        let rewound = (self.drawn.into_iter().flat_map(DrawnView::ids))
            .filter_map(move |id| self.get(EntityId(id)))
            .filter(move |other| {
                other.position().ground_distance_squared(centre) <= radius * radius
            });
        present.chain(rewound)
    }

    /// The nearest matching entity [`within`](Self::within) a radius, by straight-line distance.
    pub fn nearest(self, centre: Vec3, radius: f32) -> Option<Other<'w, Q>> {
        self.within(centre, radius).min_by(|a, b| {
            a.position()
                .distance(centre)
                .total_cmp(&b.position().distance(centre))
        })
    }

    #[inline]
    fn look_at(self, entity: EntityRef<'w>) -> Option<Other<'w, Q>> {
        let public = Q::find(Subject(entity))?;
        if Some(entity.key()) == self.except || !entity.is_present() {
            return None;
        }
        Some(Other {
            entity,
            drawn_pose: self.drawn.and_then(|drawn| drawn.pose_of(entity.id())),
            public,
        })
    }
}

/// An entity that a [`Query`] has found. It dereferences to references to the public fields of `Q`.
pub struct Other<'w, Q: Lookup> {
    entity: EntityRef<'w>,
    drawn_pose: Option<Pose>,
    public: Q::Public<'w>,
}

impl<Q: Lookup> Other<'_, Q> {
    /// The entity's id.
    pub fn id(&self) -> EntityId {
        EntityId(self.entity.id())
    }

    /// The entity's position.
    pub fn position(&self) -> Vec3 {
        self.pose().position
    }

    /// Which way the entity faces, as in [`Pose`].
    pub fn facing(&self) -> f32 {
        self.pose().facing
    }

    /// The entity's team.
    pub fn team(&self) -> Option<Team> {
        self.entity.presence.team.map(Team)
    }

    #[inline]
    fn pose(&self) -> Pose {
        self.drawn_pose.unwrap_or_else(|| self.entity.pose())
    }
}

impl<'w, Q: Lookup> Deref for Other<'w, Q> {
    type Target = Q::Public<'w>;

    fn deref(&self) -> &Self::Target {
        &self.public
    }
}

/// The input to a space's [visibility rule](crate::Space::visibility): a viewer, and a target
/// within the viewer's radius.
pub struct Sight<'w> {
    pub(crate) world: &'w World,
    pub(crate) viewer: EntityRef<'w>,
    pub(crate) target: EntityRef<'w>,
}

impl<'w> Sight<'w> {
    /// The viewer, if it has `Q`.
    pub fn viewer<Q: Lookup>(&self) -> Option<Other<'w, Q>> {
        self.all().look_at(self.viewer)
    }

    /// The target, if it has `Q`.
    pub fn target<Q: Lookup>(&self) -> Option<Other<'w, Q>> {
        self.all().look_at(self.target)
    }

    /// Every entity in the space that has `Q`, such as the scouts that lift a fog of war. In a
    /// space that has split, only this cell's entities and its ghosts.
    pub fn all<Q: Lookup>(&self) -> Query<'w, Q> {
        Query::new(self.world, None)
    }

    /// A resource of this cell, if the game has one of that type.
    pub fn resource<T: Data>(&self) -> Option<&'w T> {
        self.world
            .resources
            .get(self.world.blueprint.shared.resource(TypeId::of::<T>())?)
    }

    /// Whether the viewer and the target are on the same team.
    pub fn are_teammates(&self) -> bool {
        self.viewer.is_teammate_of(&self.target)
    }

    /// Whether no wall stands between the viewer and the target.
    pub fn has_line_of_sight(&self) -> bool {
        let from = self.viewer.pose().position;
        let to = self.target.pose().position;
        self.world.ground.can_see(from, to)
    }
}

/// An entity that a query is matching against its [`Lookup`].
#[derive(Clone, Copy)]
pub struct Subject<'w>(EntityRef<'w>);

/// What a [`Query`] can ask for: a component, an `Option` of one, a tuple of up to four of these,
/// or `()`.
#[diagnostic::on_unimplemented(
    message = "a query cannot ask for `{Self}`",
    note = "name components without `&`, as in `Query<(Vitals, Option<Shield>)>`; other entities are read-only"
)]
pub trait Lookup {
    /// What the query yields: for each component, a struct with a reference to each public field.
    type Public<'w>: Copy;

    #[doc(hidden)]
    fn types() -> Vec<TypeId>;
    #[doc(hidden)]
    fn find(subject: Subject<'_>) -> Option<Self::Public<'_>>;
}

#[diagnostic::do_not_recommend]
impl<C: Component> Lookup for C {
    type Public<'w> = C::Public<'w>;

    fn types() -> Vec<TypeId> {
        vec![TypeId::of::<C>()]
    }

    #[inline]
    fn find(Subject(entity): Subject<'_>) -> Option<C::Public<'_>> {
        let slot = entity.layout().slot_of(TypeId::of::<C>())?;
        Some(entity.component::<C>(slot)?.public())
    }
}

#[diagnostic::do_not_recommend]
impl<C: Component> Lookup for Option<C> {
    type Public<'w> = Option<C::Public<'w>>;

    fn types() -> Vec<TypeId> {
        C::types()
    }

    fn find(subject: Subject<'_>) -> Option<Self::Public<'_>> {
        Some(C::find(subject))
    }
}

macro_rules! tuples {
    ($(($($type:ident),*))*) => {$(
        #[diagnostic::do_not_recommend]
        impl<$($type: Lookup),*> Lookup for ($($type,)*) {
            type Public<'w> = ($($type::Public<'w>,)*);

            fn types() -> Vec<TypeId> {
                std::iter::empty()$(.chain($type::types()))*.collect()
            }

            fn find(_subject: Subject<'_>) -> Option<Self::Public<'_>> {
                Some(($($type::find(_subject)?,)*))
            }
        }
    )*};
}

tuples!(()(A, B)(A, B, C)(A, B, C, D));
