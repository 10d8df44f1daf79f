//! Round bodies, and the queries that find them.

use cellmesh::{Lookup, Other, prelude::*};

use crate::{Cast, Hit};

/// How far from a shape the spatial grid is searched for bodies that touch it. The grid has the
/// centres as of the last tick, so this is the largest radius, and as much again for a tick's move.
const SEARCH_MARGIN: f32 = 2.0 * Body::RADIUS_MAX;

/// A circle on the ground, which blocks walkers and stops rays.
#[derive(Component, Clone, Debug, Default)]
#[non_exhaustive]
pub struct Body {
    /// In metres, up to [`RADIUS_MAX`](Self::RADIUS_MAX). Nothing touches a body whose radius is 0.
    #[sync(all_clients)]
    pub radius: f32,
}

impl Body {
    /// A larger radius counts as this one.
    pub const RADIUS_MAX: f32 = 4.0;

    /// A body of a radius, in metres.
    pub fn new(radius: f32) -> Self {
        Self { radius }
    }
}

/// What a query for bodies can ask for: [`Body`], or a tuple that begins with it.
pub trait WithBody: Lookup {
    #[doc(hidden)]
    fn stated_radius(public: &Self::Public<'_>) -> f32;
}

impl WithBody for Body {
    fn stated_radius(body: &Self::Public<'_>) -> f32 {
        *body.radius
    }
}

macro_rules! tuples {
    ($(($($rest:ident),*))*) => {$(
        impl<$($rest: Lookup),*> WithBody for (Body, $($rest),*) {
            fn stated_radius((body, ..): &Self::Public<'_>) -> f32 {
                *body.radius
            }
        }
    )*};
}

tuples!((A)(A, B)(A, B, C));

pub(crate) fn radius_of<Q: WithBody>(other: &Other<'_, Q>) -> f32 {
    Q::stated_radius(other).clamp(0.0, Body::RADIUS_MAX)
}

/// What a [`Query`] for bodies can do besides. Like any query, these find the ghosts of other cells'
/// entities, and go by the past after [`as_drawn`](Query::as_drawn).
pub trait Bodies<'w, Q: WithBody> {
    /// The bodies that a circle touches. Walls do not shield them.
    fn overlapping(self, centre: Vec3, radius: f32) -> impl Iterator<Item = Other<'w, Q>>;

    /// The first thing in the way of a ray or a sweep: a tile that blocks sight, or a body for which
    /// `can_hit` holds.
    fn first_hit(
        self,
        ctx: &Ctx,
        cast: Cast,
        can_hit: impl FnMut(&Other<'w, Q>) -> bool,
    ) -> Option<Hit>;
}

impl<'w, Q: WithBody> Bodies<'w, Q> for Query<'w, Q> {
    fn overlapping(self, centre: Vec3, radius: f32) -> impl Iterator<Item = Other<'w, Q>> {
        self.within(centre, radius + SEARCH_MARGIN)
            .filter(move |other| {
                let offset = other.position() - centre;
                let own_radius = radius_of(other);
                own_radius > 0.0 && offset.x.hypot(offset.z) <= radius + own_radius
            })
    }

    fn first_hit(
        self,
        ctx: &Ctx,
        cast: Cast,
        mut can_hit: impl FnMut(&Other<'w, Q>) -> bool,
    ) -> Option<Hit> {
        let mut first = ctx.grid().and_then(|grid| cast.against_grid(grid));

        let (centre, reach) = cast.bounding_circle(first.as_ref());
        for other in self.overlapping(centre, reach) {
            if let Some(hit) = cast.against_circle(other.position(), radius_of(&other))
                && first
                    .as_ref()
                    .is_none_or(|first| hit.distance < first.distance)
                && can_hit(&other)
            {
                first = Some(Hit {
                    entity: Some(other.id()),
                    ..hit
                });
            }
        }
        first
    }
}
