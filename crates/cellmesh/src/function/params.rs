//! The types that a handler or a system can take, and the source of each.

use std::any::{TypeId, type_name};

use fixedbitset::FixedBitSet;

use super::{Access, Current, Invocation, Need, SharedSpec, Source};
use crate::{
    Call, Component, Ctx, Data, Pose, Query, Responder,
    component::{ComponentSpec, Single},
    data::shape_of,
    query::Lookup,
    shard::{Asker, Table, World},
};

const BOUND: &str = "the blueprint lets a function take each thing once, and only if it is there";

/// A parameter of a function that runs for the message `M`, which is `()` for a system.
#[allow(missing_docs)]
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be a parameter here",
    note = "take `&mut Ctx`, `&Pose`, `Query<C>`, or a reference to a component, perhaps in an `Option`",
    note = "any other value needs `#[resource]` or `#[state]`; only the handler of a call `C` takes a `Responder<C>`"
)]
pub trait Param<'a, 'w, M> {
    type Source: Source;

    fn need() -> Need;

    fn source(invocation: &mut Invocation<'w>) -> Self::Source;

    fn get(source: &'a mut Self::Source, current: &mut Current<'a, 'w>) -> Self;
}

#[diagnostic::do_not_recommend]
impl<'a, 'w, M> Param<'a, 'w, M> for &'a mut Ctx<'w> {
    type Source = ();

    fn need() -> Need {
        Need(Access::Ctx)
    }

    fn source(invocation: &mut Invocation<'w>) {
        invocation.next_place();
    }

    #[inline]
    fn get(_: &mut (), current: &mut Current<'a, 'w>) -> Self {
        current.ctx.take().expect(BOUND)
    }
}

#[diagnostic::do_not_recommend]
impl<'a, 'w, M> Param<'a, 'w, M> for &'a Ctx<'w> {
    type Source = ();

    fn need() -> Need {
        Need(Access::Ctx)
    }

    fn source(invocation: &mut Invocation<'w>) {
        invocation.next_place();
    }

    #[inline]
    fn get(_: &mut (), current: &mut Current<'a, 'w>) -> Self {
        current.ctx.take().expect(BOUND)
    }
}

impl<T> Source for &[T] {}

impl<C: Component> Source for &mut [C] {}

impl Source for &mut [Pose] {
    #[inline]
    fn is_valid(&self, row: usize) -> bool {
        self[row].is_finite()
    }
}

#[diagnostic::do_not_recommend]
impl<'a, 'w: 'a, M> Param<'a, 'w, M> for &'a Pose {
    type Source = &'w [Pose];

    fn need() -> Need {
        Need(Access::Pose { writes: false })
    }

    fn source(invocation: &mut Invocation<'w>) -> Self::Source {
        invocation.next_place();
        invocation.ctx.table.poses()
    }

    #[inline]
    fn get(poses: &'a mut Self::Source, current: &mut Current<'a, 'w>) -> Self {
        &poses[current.row]
    }
}

#[diagnostic::do_not_recommend]
impl<'a, 'w: 'a, M> Param<'a, 'w, M> for &'a mut Pose {
    type Source = &'w mut [Pose];

    fn need() -> Need {
        Need(Access::Pose { writes: true })
    }

    fn source(invocation: &mut Invocation<'w>) -> Self::Source {
        invocation.next_place();
        invocation.loan.poses.take().expect(BOUND)
    }

    #[inline]
    fn get(poses: &'a mut Self::Source, current: &mut Current<'a, 'w>) -> Self {
        &mut poses[current.row]
    }
}

fn component<C: Component>(writes: bool, required: bool) -> Need {
    Need(Access::Component {
        spec: ComponentSpec::of::<C>(false),
        writes,
        required,
    })
}

/// The column of an optional component, and the set of rows that have the component. `None` if the
/// kind has no such column.
pub struct Optional<'w, Slice>(Option<(Slice, &'w FixedBitSet)>);

impl<Slice> Source for Optional<'_, Slice> {}

fn values<'w, C: Component>(invocation: &mut Invocation<'w>) -> Optional<'w, &'w [C]> {
    let table = invocation.ctx.table;
    Optional(
        invocation
            .next_place()
            .map(|slot| (table.values(slot).as_slice(), table.present(slot))),
    )
}

fn drafts<'w, C: Component>(invocation: &mut Invocation<'w>) -> Optional<'w, &'w mut [C]> {
    let table = invocation.ctx.table;
    invocation.next_place();
    let lent = invocation.loan.components.next().expect(BOUND).as_mut();
    Optional(lent.map(|(slot, drafts)| (drafts.as_vec_mut().as_mut_slice(), table.present(*slot))))
}

#[diagnostic::do_not_recommend]
impl<'a, 'w: 'a, M, C: Component> Param<'a, 'w, M> for &'a C {
    type Source = &'w [C];

    fn need() -> Need {
        component::<C>(false, true)
    }

    fn source(invocation: &mut Invocation<'w>) -> Self::Source {
        let (column, _) = values(invocation).0.expect(BOUND);
        column
    }

    #[inline]
    fn get(column: &'a mut Self::Source, current: &mut Current<'a, 'w>) -> Self {
        &column[current.row]
    }
}

#[diagnostic::do_not_recommend]
impl<'a, 'w: 'a, M, C: Component> Param<'a, 'w, M> for &'a mut C {
    type Source = &'w mut [C];

    fn need() -> Need {
        component::<C>(true, true)
    }

    fn source(invocation: &mut Invocation<'w>) -> Self::Source {
        let (column, _) = drafts(invocation).0.expect(BOUND);
        column
    }

    #[inline]
    fn get(column: &'a mut Self::Source, current: &mut Current<'a, 'w>) -> Self {
        &mut column[current.row]
    }
}

#[diagnostic::do_not_recommend]
impl<'a, 'w: 'a, M, C: Component> Param<'a, 'w, M> for Option<&'a C> {
    type Source = Optional<'w, &'w [C]>;

    fn need() -> Need {
        component::<C>(false, false)
    }

    fn source(invocation: &mut Invocation<'w>) -> Self::Source {
        values(invocation)
    }

    #[inline]
    fn get(source: &'a mut Self::Source, current: &mut Current<'a, 'w>) -> Self {
        let (column, present) = source.0?;
        present.contains(current.row).then(|| &column[current.row])
    }
}

#[diagnostic::do_not_recommend]
impl<'a, 'w: 'a, M, C: Component> Param<'a, 'w, M> for Option<&'a mut C> {
    type Source = Optional<'w, &'w mut [C]>;

    fn need() -> Need {
        component::<C>(true, false)
    }

    fn source(invocation: &mut Invocation<'w>) -> Self::Source {
        drafts(invocation)
    }

    #[inline]
    fn get(source: &'a mut Self::Source, current: &mut Current<'a, 'w>) -> Self {
        let (column, present) = source.0.as_mut()?;
        present
            .contains(current.row)
            .then(|| &mut column[current.row])
    }
}

/// The source of a [`Query`].
pub struct Others<'w> {
    world: &'w World,
    table: &'w Table,
}

impl Source for Others<'_> {}

#[diagnostic::do_not_recommend]
impl<'a, 'w, M, Q: Lookup> Param<'a, 'w, M> for Query<'w, Q> {
    type Source = Others<'w>;

    fn need() -> Need {
        Need(Access::Query(Q::types()))
    }

    fn source(invocation: &mut Invocation<'w>) -> Self::Source {
        invocation.next_place();
        Others {
            world: invocation.ctx.world,
            table: invocation.ctx.table,
        }
    }

    #[inline]
    fn get(others: &'a mut Self::Source, current: &mut Current<'a, 'w>) -> Self {
        Query::new(others.world, Some(others.table.entity(current.row).key()))
    }
}

/// The source of a [`Responder`].
pub struct Waiting(Option<Asker>);

impl Source for Waiting {}

#[diagnostic::do_not_recommend]
impl<'a, 'w, C: Call> Param<'a, 'w, C> for Responder<C> {
    type Source = Waiting;

    fn need() -> Need {
        Need(Access::Responder)
    }

    fn source(invocation: &mut Invocation<'w>) -> Waiting {
        invocation.next_place();
        Waiting(invocation.input.asker)
    }

    fn get(waiting: &mut Waiting, _: &mut Current<'a, 'w>) -> Self {
        Self::new(waiting.0)
    }
}

/// A parameter with `#[resource]` or `#[state]`.
#[allow(missing_docs)]
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be a resource or a state",
    note = "take a reference to a type that has `Data` and `Default`, since it moves with its shard"
)]
pub trait Shared<'a, 'w> {
    type Source: Source;

    fn need(state: Option<&'static str>) -> Need;

    fn source(invocation: &mut Invocation<'w>) -> Self::Source;

    fn get(source: &'a mut Self::Source, current: &mut Current<'a, 'w>) -> Self;
}

impl SharedSpec {
    pub(crate) fn of<T: Data + Default>(state: Option<&'static str>) -> Self {
        Self {
            type_name: type_name::<T>(),
            stored_as: T::STORED_AS,
            shape: shape_of::<T>,
            type_id: TypeId::of::<T>(),
            state,
            new: || Box::<Single<T>>::default(),
        }
    }
}

/// The source of a resource that is only read.
pub struct ReadResource<'w, T>(&'w T);

impl<T> Source for ReadResource<'_, T> {}

#[diagnostic::do_not_recommend]
impl<'a, 'w: 'a, T: Data + Default> Shared<'a, 'w> for &'a T {
    type Source = ReadResource<'w, T>;

    fn need(state: Option<&'static str>) -> Need {
        Need(Access::Shared {
            spec: SharedSpec::of::<T>(state),
            writes: false,
        })
    }

    fn source(invocation: &mut Invocation<'w>) -> Self::Source {
        let index = invocation.next_place().expect(BOUND);
        ReadResource(invocation.ctx.world.resources.get(index).expect(BOUND))
    }

    #[inline]
    fn get(source: &'a mut Self::Source, _: &mut Current<'a, 'w>) -> Self {
        source.0
    }
}

/// The source of a resource that is changed.
pub struct ChangedResource<'w, T> {
    value: &'w mut T,
    draft: &'w mut T,
    is_changed: &'w mut bool,
}

impl<T: Data> Source for ChangedResource<'_, T> {
    #[inline]
    fn keep(&mut self) {
        if !self.value.same(self.draft) {
            self.value.clone_from(self.draft);
            *self.is_changed = true;
        }
    }
}

#[diagnostic::do_not_recommend]
impl<'a, 'w: 'a, T: Data + Default> Shared<'a, 'w> for &'a mut T {
    type Source = ChangedResource<'w, T>;

    fn need(state: Option<&'static str>) -> Need {
        Need(Access::Shared {
            spec: SharedSpec::of::<T>(state),
            writes: true,
        })
    }

    fn source(invocation: &mut Invocation<'w>) -> Self::Source {
        invocation.next_place();
        let (value, draft, is_changed) = invocation.loan.resources.next().expect(BOUND).parts();
        ChangedResource {
            value,
            draft,
            is_changed,
        }
    }

    #[inline]
    fn get(source: &'a mut Self::Source, _: &mut Current<'a, 'w>) -> Self {
        source.draft
    }
}
