//! The types that a handler or a system can take.

use std::any::{TypeId, type_name};

use super::{Access, Lender, Need, SharedSpec};
use crate::{
    Call, Component, Ctx, Data, Pose, Query, Responder,
    component::{ComponentSpec, Single},
    data::shape_of,
    query::Lookup,
};

const ONCE: &str = "the blueprint lets a function take each thing once, and only if it is there";

/// A parameter of a function that runs for the message `M`, which is `()` for a system.
#[allow(missing_docs)]
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be a parameter here",
    note = "take `&mut Ctx`, `&Pose`, `Query<C>`, or a reference to a component, perhaps in an `Option`",
    note = "any other value needs `#[resource]` or `#[state]`; only the handler of a call `C` takes a `Responder<C>`"
)]
pub trait Param<'a, 'w, M> {
    fn need() -> Need;
    fn take(lender: &mut Lender<'a, 'w>) -> Self;
}

macro_rules! params {
    ($(impl[$($generics:tt)*] $type:ty: $access:expr, |$lender:ident, $place:pat_param| $take:expr;)*) => {$(
        #[diagnostic::do_not_recommend]
        impl<'a, 'w: 'a, M, $($generics)*> Param<'a, 'w, M> for $type {
            fn need() -> Need {
                Need($access)
            }

            fn take($lender: &mut Lender<'a, 'w>) -> Self {
                let $place = $lender.next_place();
                $take
            }
        }
    )*};
}

fn component<C: Component>(writes: bool, required: bool) -> Access {
    Access::Component {
        spec: ComponentSpec::of::<C>(false),
        writes,
        required,
    }
}

fn read<'w, C: Component>(lender: &Lender<'_, 'w>, slot: Option<usize>) -> Option<&'w C> {
    Some(lender.entity.components.get(slot?)?.get())
}

fn write<'a, C: Component>(lender: &mut Lender<'a, '_>) -> Option<&'a mut C> {
    Some(lender.loan.drafts.next()?.as_deref_mut()?.get_mut())
}

params! {
    impl[] &'a mut Ctx<'w>: Access::Ctx, |lender, _| lender.ctx.take().expect(ONCE);
    impl[] &'a Ctx<'w>: Access::Ctx, |lender, _| lender.ctx.take().expect(ONCE);
    impl[] &'a mut Pose: Access::Pose { writes: true }, |lender, _| lender.loan.pose.take().expect(ONCE);
    impl[] &'a Pose: Access::Pose { writes: false }, |lender, _| &lender.entity.pose;
    impl[C: Component] &'a mut C: component::<C>(true, true), |lender, _| write(lender).expect(ONCE);
    impl[C: Component] &'a C: component::<C>(false, true), |lender, slot| read(lender, slot).expect(ONCE);
    impl[C: Component] Option<&'a mut C>: component::<C>(true, false), |lender, _| write(lender);
    impl[C: Component] Option<&'a C>: component::<C>(false, false), |lender, slot| read(lender, slot);
    impl[Q: Lookup] Query<'w, Q>: Access::Query(Q::types()), |lender, _| Query::new(lender.world, lender.id);
}

#[diagnostic::do_not_recommend]
impl<C: Call> Param<'_, '_, C> for Responder<C> {
    fn need() -> Need {
        Need(Access::Responder)
    }

    fn take(lender: &mut Lender<'_, '_>) -> Self {
        lender.next_place();
        Self::new(lender.input.asker)
    }
}

/// A parameter with `#[resource]` or `#[state]`.
#[allow(missing_docs)]
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be a resource or a state",
    note = "take a reference to a type that has `Data` and `Default`, since it moves with its shard"
)]
pub trait Shared<'a, 'w> {
    fn need(state: Option<&'static str>) -> Need;
    fn take(lender: &mut Lender<'a, 'w>) -> Self;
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

#[diagnostic::do_not_recommend]
impl<'a, 'w: 'a, T: Data + Default> Shared<'a, 'w> for &'a T {
    fn need(state: Option<&'static str>) -> Need {
        Need(Access::Shared {
            spec: SharedSpec::of::<T>(state),
            writes: false,
        })
    }

    fn take(lender: &mut Lender<'a, 'w>) -> Self {
        lender
            .next_place()
            .and_then(|place| lender.world.resources.get(place))
            .expect(ONCE)
    }
}

#[diagnostic::do_not_recommend]
impl<'a, T: Data + Default> Shared<'a, '_> for &'a mut T {
    fn need(state: Option<&'static str>) -> Need {
        Need(Access::Shared {
            spec: SharedSpec::of::<T>(state),
            writes: true,
        })
    }

    fn take(lender: &mut Lender<'a, '_>) -> Self {
        lender.next_place();
        &mut lender
            .loan
            .resources
            .next()
            .expect(ONCE)
            .draft
            .get_mut::<Single<T>>()
            .0
    }
}
