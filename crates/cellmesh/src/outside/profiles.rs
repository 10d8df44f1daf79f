//! What can be read of an entity without loading it.

use std::marker::PhantomData;

use bytes::Bytes;
use cellmesh_proto::{
    client::Shape,
    errands::PAGE_MAX,
    shard::{Id, errand, finding},
};

use super::{Request, Task};
use crate::{
    Component, Data, EntityId,
    data::{Decoded, Reader, Shapes, Wire, Writer},
};

/// A request for the [`Profile`]s of some entities, in their order. One that does not exist or has no `C` is left out.
#[derive(Debug)]
#[must_use]
pub struct Profiles<C>(Vec<Id>, PhantomData<C>);

impl<C: Component + Data> Profiles<C> {
    /// # Panics
    /// If there are more than 200.
    pub fn of(entities: impl IntoIterator<Item = EntityId>) -> Self {
        let entities = Vec::from_iter(entities.into_iter().map(|entity| entity.0));
        assert!(entities.len() <= PAGE_MAX as usize, "one request takes at most {PAGE_MAX} profiles");
        Self(entities, PhantomData)
    }
}

impl<C: Component + Data> Task for Profiles<C> {
    type Reply = Vec<Profile<C>>;

    fn errand(self) -> errand::Body {
        errand::Body::Lookup(errand::Lookup { entities: self.0, component: <C as Component>::NAME.to_owned() })
    }
}

impl<C: Component + Data> Request for Profiles<C> {}

/// Where a page has ended. It can go to a client and back. It holds the values of the index's fields there.
#[derive(Data, Clone, Debug, Default, PartialEq, Eq)]
pub struct Cursor(pub(super) Bytes);

/// The derive takes no generic type. These are known to clients as `ProfileOfLot` and `PageOfLot`.
macro_rules! generic_data {
    ($($(#[$doc:meta])* pub struct $name:ident<C> { $($(#[$about:meta])* pub $field:ident: $type:ty,)* })*) => {$(
        $(#[$doc])*
        #[derive(Clone, Debug, Default, PartialEq, Eq)]
        #[non_exhaustive]
        pub struct $name<C> { $($(#[$about])* pub $field: $type,)* }

        impl<C: Component + Data> Wire for $name<C> {
            fn shape(shapes: &mut Shapes) -> Shape {
                let name = format!("{}Of{}", stringify!($name), <C as Component>::NAME);
                shapes.named::<Self>("struct", &name, &[$((stringify!($field), <$type>::shape)),*])
            }

            fn encode(&self, writer: &mut Writer) {
                writer.map([$(stringify!($field)),*].len());
                $(writer.str(stringify!($field)); self.$field.encode(writer);)*
            }

            fn decode(reader: &mut Reader<'_>) -> Decoded<Self> {
                let mut value = Self::default();
                reader.fields(|name, reader| match name {
                    $(stringify!($field) => Wire::decode(reader).map(|field| value.$field = field),)*
                    _ => reader.skip_unknown(),
                })?;
                Ok(value)
            }
        }

        impl<C: Component + Data> Data for $name<C> {
            fn same(&self, other: &Self) -> bool {
                $(self.$field.same(&other.$field))&&*
            }
        }
    )*};
}

generic_data! {
    /// An entity's base part, as SQL has it.
    pub struct Profile<C> {
        /// The entity.
        pub id: EntityId,
        /// Whether a player is logged in as it, or controls it.
        pub online: bool,
        /// Those of its fields that are both persisted and public. The others have their types' defaults.
        pub fields: C,
    }

    /// Part of what a [`Find`](super::Find) has found.
    pub struct Page<C> {
        /// In the index's order.
        pub profiles: Vec<Profile<C>>,
        /// For [`after`](super::Find::after). `None` on the last page.
        pub next: Option<Cursor>,
    }
}

pub(super) fn encode_list(found: &finding::Profiles, component: &str) -> Bytes {
    let fields = |public| Reader::new(public).member(component).ok()??.raw().ok();
    let profiles = Vec::from_iter(found.profiles.iter().filter_map(|it| Some((it, fields(&it.public)?))));
    let mut writer = Writer::default();
    writer.array(profiles.len());
    for (profile, fields) in profiles {
        writer.map(3);
        writer.str("id");
        EntityId(profile.entity.unwrap_or_default()).encode(&mut writer);
        writer.str("online");
        writer.bool(profile.online);
        writer.str("fields");
        writer.raw(fields);
    }
    writer.finish()
}

pub(super) fn encode_page(found: &finding::Profiles, component: &str) -> Bytes {
    let mut writer = Writer::default();
    writer.map(2);
    writer.str("profiles");
    writer.raw(&encode_list(found, component));
    writer.str("next");
    found.next.encode(&mut writer);
    writer.finish()
}
