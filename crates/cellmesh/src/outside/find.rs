//! Queries by declared indexes.

use std::{
    marker::PhantomData,
    ops::{Bound, RangeBounds},
};

use cellmesh_proto::{external_requests::PAGE_MAX, shard::external_request};

use super::{
    Cursor, Page, Request, Task,
    keys::{self, END},
};
use crate::{Component, Data};

const PAGE: u32 = 20;

/// A sorted index of the entities whose base part has some component. Declare it on that component:
/// `#[index(ByPrice: sort, price)]`.
///
/// The index's fields must be persisted, and be numbers, texts, ids, times, enums without values,
/// or options of these. `None` sorts first, and an enum sorts by its variants' names.
pub trait Index: 'static {
    /// The component that declares it, which must also derive `Data`.
    type Component: Component + Data;
    /// The types of its fields, as `(First, (Second, ()))`.
    #[doc(hidden)]
    type Fields;
    #[doc(hidden)]
    const PLACES: &'static [usize];
}

/// A request for a [`Page`] of the entities in an index, online or not, as SQL has them.
///
/// Fix the index's first fields with [`equal`](Self::equal), and optionally bound the next field
/// with [`within`](Self::within). The remaining fields give the order.
#[derive(Debug)]
#[must_use]
pub struct Find<I: Index, Open = <I as Index>::Fields> {
    from: Vec<u8>,
    to: Vec<u8>,
    after: Option<Cursor>,
    descending: bool,
    limit: u32,
    open: PhantomData<(I, Open)>,
}

impl<I: Index> Find<I> {
    /// Every entity in the index, 20 to a page.
    pub fn all() -> Self {
        Self {
            from: Vec::new(),
            to: END.into(),
            after: None,
            descending: false,
            limit: PAGE,
            open: PhantomData,
        }
    }
}

impl<I: Index, Next: Data, Rest> Find<I, (Next, Rest)> {
    /// Keeps only the entities whose next field has this value.
    pub fn equal(self, value: Next) -> Find<I, Rest> {
        let keys = [self.key(&value, &[]), self.key(&value, &END)];
        self.between(keys)
    }

    /// Keeps only the entities whose next field is in a range.
    pub fn within(self, range: impl RangeBounds<Next>) -> Find<I, ()> {
        let from = match range.start_bound() {
            Bound::Included(value) => self.key(value, &[]),
            Bound::Excluded(value) => self.key(value, &END),
            Bound::Unbounded => self.from.clone(),
        };
        let to = match range.end_bound() {
            Bound::Included(value) => self.key(value, &END),
            Bound::Excluded(value) => self.key(value, &[]),
            Bound::Unbounded => self.to.clone(),
        };
        self.between([from, to])
    }

    fn key(&self, value: &Next, suffix: &[u8]) -> Vec<u8> {
        let mut key = self.from.clone();
        keys::push(&mut key, value);
        [&key, suffix].concat()
    }

    fn between<Open>(self, [from, to]: [Vec<u8>; 2]) -> Find<I, Open> {
        Find {
            from,
            to,
            after: self.after,
            descending: self.descending,
            limit: self.limit,
            open: PhantomData,
        }
    }
}

impl<I: Index, Open> Find<I, Open> {
    /// The highest first.
    pub fn descending(self) -> Self {
        Self {
            descending: true,
            ..self
        }
    }

    /// The number of entities on a page: from 1 to 200.
    pub fn limit(self, limit: u32) -> Self {
        Self {
            limit: limit.clamp(1, PAGE_MAX),
            ..self
        }
    }

    /// Continues from the cursor of an earlier page of the same query. The filters hold for any
    /// cursor, so it may come from a client.
    pub fn after(self, after: Option<Cursor>) -> Self {
        Self { after, ..self }
    }
}

impl<I: Index, Open> Task for Find<I, Open> {
    type Reply = Page<I::Component>;

    fn external_request(self) -> external_request::Body {
        let component = <I::Component as Component>::NAME;
        let fields = <I::Component as Component>::FIELDS;
        let index = keys::index_id(component, fields, I::PLACES);
        external_request::Body::Find(external_request::Find {
            index,
            from: self.from.into(),
            to: self.to.into(),
            descending: self.descending,
            limit: self.limit,
            component: component.to_owned(),
            is_secret: I::PLACES.iter().any(|place| !fields[*place].public),
            after: self.after.map(|Cursor(last)| last),
            needs: keys::profile_ids(component, fields)
                .chain([index])
                .collect(),
        })
    }
}

impl<I: Index, Open> Request for Find<I, Open> {}
