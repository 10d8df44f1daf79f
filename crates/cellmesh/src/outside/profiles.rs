//! Profiles: an entity's public fields, read from SQL without loading the entity.

use std::marker::PhantomData;

use bytes::Bytes;
use cellmesh_proto::{
    client::Shape,
    external_requests::PAGE_MAX,
    shard::{Id, external_request, external_result},
};

use super::{Request, Task, keys};
use crate::{
    Component, Data, EntityId,
    data::{Decoded, Reader, Shapes, Wire, Writer},
};

/// A request for the [`Profile`]s of some entities, in the order given. An entity that does not
/// exist or has no `C` is left out.
#[derive(Debug)]
#[must_use]
pub struct Profiles<C>(Vec<Id>, PhantomData<C>);

impl<C: Component + Data> Profiles<C> {
    /// # Panics
    /// If there are more than 200.
    pub fn of(entities: impl IntoIterator<Item = EntityId>) -> Self {
        let entities = Vec::from_iter(entities.into_iter().map(|entity| entity.0));
        assert!(
            entities.len() <= PAGE_MAX as usize,
            "one request takes at most {PAGE_MAX} profiles"
        );
        Self(entities, PhantomData)
    }
}

impl<C: Component + Data> Task for Profiles<C> {
    type Reply = Vec<Profile<C>>;

    fn external_request(self) -> external_request::Body {
        let component = <C as Component>::NAME;
        let needs = keys::profile_ids(component, C::FIELDS).collect();
        external_request::Body::Lookup(external_request::Lookup {
            entities: self.0,
            component: component.to_owned(),
            needs,
        })
    }
}

impl<C: Component + Data> Request for Profiles<C> {}

/// Marks where a page ended. It can go to a client and back, since it reveals no field that is not
/// public.
#[derive(Data, Clone, Debug, Default, PartialEq, Eq)]
pub struct Cursor(pub(super) Bytes);

/// Implements `Data` for generic structs, which the derive does not support. With a component
/// `Lot`, clients know these types as `ProfileOfLot` and `PageOfLot`.
macro_rules! generic_data {
    ($($(#[$doc:meta])* pub struct $name:ident<C> { $($(#[$about:meta])* pub $field:ident: $type:ty = $shape:expr,)* })*) => {$(
        $(#[$doc])*
        #[derive(Clone, Debug, Default, PartialEq, Eq)]
        #[non_exhaustive]
        pub struct $name<C> { $($(#[$about])* pub $field: $type,)* }

        impl<C: Component + Data> Wire for $name<C> {
            fn shape(shapes: &mut Shapes) -> Shape {
                let name = format!("{}Of{}", stringify!($name), <C as Component>::NAME);
                shapes.named::<Self>("struct", &name, &[$((stringify!($field), $shape)),*])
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
        pub id: EntityId = EntityId::shape,
        /// Whether a player is logged in as the entity, or controls it.
        pub online: bool = bool::shape,
        /// The component's fields that are both persisted and public. Its other fields have their
        /// types' defaults, and are not in a client's types.
        pub fields: C = public_shape::<C>,
    }

    /// Part of what a [`Find`](super::Find) has found.
    pub struct Page<C> {
        /// In the index's order.
        pub profiles: Vec<Profile<C>> = Vec::<Profile<C>>::shape,
        /// For [`after`](super::Find::after). `None` on the last page.
        pub next: Option<Cursor> = Option::<Cursor>::shape,
    }
}

/// A component's shape with only the fields that a profile has. For `Lot` it is named `PublicLot`.
fn public_shape<C: Component + Data>(shapes: &mut Shapes) -> Shape {
    let whole = C::shape(shapes);
    if whole.r#type == "ref" {
        return whole;
    }

    let mut shape = Shape {
        name: format!("Public{}", whole.name),
        ..whole.clone()
    };
    let public = C::FIELDS
        .iter()
        .filter(|field| field.public && field.persist);
    let names = Vec::from_iter(
        public.flat_map(|it| it.former.iter().map(|former| former.name).chain([it.name])),
    );
    shape
        .members
        .retain(|member| names.contains(&&*member.name));

    unfold(&mut shape, &whole);
    shape
}

/// Replaces each `ref` to `whole` with `whole` itself. The enclosing shape has been renamed, so
/// those references would dangle.
fn unfold(shape: &mut Shape, whole: &Shape) {
    if shape.r#type == "ref" && shape.name == whole.name {
        shape.clone_from(whole);
    } else {
        for inner in shape
            .members
            .iter_mut()
            .filter_map(|member| member.shape.as_mut())
        {
            unfold(inner, whole);
        }
    }
}

pub(super) fn encode_list(found: &external_result::Profiles, component: &str) -> Bytes {
    let fields = |public| Reader::new(public).member(component).ok()??.raw().ok();
    let profiles = Vec::from_iter(
        found
            .profiles
            .iter()
            .filter_map(|profile| Some((profile, fields(&profile.public)?))),
    );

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

pub(super) fn encode_page(found: &external_result::Profiles, component: &str) -> Bytes {
    let mut writer = Writer::default();
    writer.map(2);
    writer.str("profiles");
    writer.raw(&encode_list(found, component));
    writer.str("next");
    found.next.encode(&mut writer);
    writer.finish()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[derive(crate::Component, crate::Data, Clone, Default)]
    struct Clan {
        #[persist]
        #[public]
        ally: Option<Box<Clan>>,
        #[persist]
        vault: u32,
        #[public]
        mood: u32,
    }

    #[test]
    fn a_profiles_shape_has_just_the_fields_that_arrive() {
        fn outline(shape: &Shape) -> (&str, Vec<&str>) {
            (
                &shape.name,
                shape.members.iter().map(|member| &*member.name).collect(),
            )
        }
        let inner = |shape: &Shape, place: usize| shape.members[place].shape.clone().unwrap();
        let fields = inner(&Profile::<Clan>::shape(&mut Shapes::default()), 2);
        assert_eq!(outline(&fields), ("PublicClan", vec!["ally"]));
        assert_eq!(
            outline(&inner(&inner(&fields, 0), 0)),
            ("Clan", vec!["ally", "vault", "mood"])
        );
    }
}
