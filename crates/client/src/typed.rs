//! What the types from `cellmesh codegen` are made of.

use std::collections::BTreeMap;

use bytes::Bytes;
use cellmesh_proto::extensions::{WIDE_INT, WIDE_UINT};

use crate::{Entity, EntityId, Value};

/// A type of the game's that converts to and from a dynamic value.
pub trait Data: Sized + Default {
    /// The value to send to the server.
    fn to_value(&self) -> Value;

    /// `None` if `value` has another type. A field that is missing or has another type gets its
    /// default.
    fn from_value(value: &Value) -> Option<Self>;
}

/// A call from a client.
pub trait Call: Data {
    /// The call's name on the wire.
    const NAME: &'static str;
    /// What the game answers.
    type Reply: Data;
}

/// A call from the server.
pub trait ServerCall: Data {
    /// The call's name on the wire.
    const NAME: &'static str;
}

/// The fields of a component that clients may see.
pub trait Component: Data {
    /// The component's name on the wire.
    const NAME: &'static str;

    /// The component as this client sees it in one part of an entity, or `None` if the client sees
    /// none of its fields. Hidden fields have their defaults.
    fn of(entity: &Entity) -> Option<Self> {
        let own = entity
            .fields()
            .filter(|(component, ..)| *component == Self::NAME);
        let fields = Vec::from_iter(own.map(|(_, name, value)| (name.into(), value.clone())));
        Self::from_value(&Value::Map(
            Some(fields).filter(|fields| !fields.is_empty())?,
        ))
    }
}

/// A value for which Rust has no type, such as a list that contains itself.
#[derive(Clone, Debug, PartialEq)]
pub struct Untyped(pub Value);

impl Default for Untyped {
    fn default() -> Self {
        Self(Value::Nil)
    }
}

macro_rules! data {
    ($($({$($generics:tt)*})? $type:ty: |$this:ident| $to:expr, |$value:ident| $from:expr;)*) => {$(
        impl<$($($generics)*)?> Data for $type {
            fn to_value(&self) -> Value {
                let $this = self;
                $to
            }

            fn from_value($value: &Value) -> Option<Self> {
                $from
            }
        }
    )*};
}

macro_rules! integers {
    ($extension:ident, $wide:ty: $($type:ty)*) => {
        data! {$($type: |this| integer(<$wide>::from(*this), $extension, <$wide>::to_be_bytes), |value| read_integer(value);)*}
    };
}

fn integer<T: Copy + TryInto<u64> + TryInto<i64>>(
    number: T,
    extension: i8,
    bytes: fn(T) -> [u8; 16],
) -> Value {
    let narrow = TryInto::<u64>::try_into(number).map(Value::from).ok();
    let narrow = narrow.or_else(|| TryInto::<i64>::try_into(number).map(Value::from).ok());
    narrow.unwrap_or_else(|| Value::Ext(extension, bytes(number).into()))
}

fn read_integer<T: TryFrom<u128> + TryFrom<i128>>(value: &Value) -> Option<T> {
    match value.as_ext() {
        Some((WIDE_UINT, bytes)) => T::try_from(u128::from_be_bytes(bytes.try_into().ok()?)).ok(),
        Some((WIDE_INT, bytes)) => T::try_from(i128::from_be_bytes(bytes.try_into().ok()?)).ok(),
        _ => T::try_from(
            value
                .as_u64()
                .map(i128::from)
                .or(value.as_i64().map(i128::from))?,
        )
        .ok(),
    }
}

integers!(WIDE_UINT, u128: u8 u16 u32 u64 u128);
integers!(WIDE_INT, i128: i8 i16 i32 i64 i128);
data! {
    (): |_this| Value::Nil, |_value| Some(());
    bool: |this| (*this).into(), |value| value.as_bool();
    f32: |this| (*this).into(), |value| value.as_f64().map(|number| number as f32);
    f64: |this| (*this).into(), |value| value.as_f64();
    String: |this| this.as_str().into(), |value| value.as_str().map(str::to_owned);
    Bytes: |this| Value::Binary(this.to_vec()), |value| value.as_slice().map(Bytes::copy_from_slice);
    EntityId: |this| (*this).into(), |value| EntityId::of(value);
    Untyped: |this| this.0.clone(), |value| Some(Self(value.clone()));
    {T: Data} Option<T>: |this| this.as_ref().map_or(Value::Nil, T::to_value),
        |value| if value.is_nil() { Some(None) } else { T::from_value(value).map(Some) };
    {T: Data} Box<T>: |this| T::to_value(this), |value| T::from_value(value).map(Self::new);
    {T: Data} Vec<T>: |this| this.iter().map(T::to_value).collect(), |value| value.as_array()?.iter().map(T::from_value).collect();
    {K: Data + Ord, V: Data} BTreeMap<K, V>:
        |this| Value::Map(this.iter().map(|(key, value)| (key.to_value(), value.to_value())).collect()),
        |value| value.as_map()?.iter().map(|(key, value)| K::from_value(key).zip(V::from_value(value))).collect();
}

/// Defines one of a game's types. Only generated code uses it.
#[doc(hidden)]
#[macro_export]
macro_rules! define {
    ($(#[$meta:meta])* struct $type:ident { $($name:literal => $field:ident: $its:ty,)* }
        $(is $role:ident $wire:literal $(-> $reply:ty)?)?) => {
        #[derive(Clone, Debug, Default, PartialEq)]
        $(#[$meta])*
        #[allow(dead_code, missing_docs, unreachable_pub)]
        pub struct $type { $(pub $field: $its,)* }

        impl $crate::Data for $type {
            fn to_value(&self) -> $crate::Value {
                $crate::named([$(($name, $crate::Data::to_value(&self.$field)),)*])
            }

            fn from_value(value: &$crate::Value) -> ::std::option::Option<Self> {
                value.is_map().then(|| Self { $($field: $crate::Data::from_value(&value[$name]).unwrap_or_default(),)* })
            }
        }

        $($crate::define!($role $type $wire $($reply)?);)?
    };
    ($(#[$meta:meta])* enum $type:ident { $($name:literal => $variant:ident $(($its:ty))?,)* }) => {
        #[derive(Clone, Debug, Default, PartialEq)]
        $(#[$meta])*
        #[allow(dead_code, missing_docs, unreachable_pub, clippy::large_enum_variant)]
        pub enum $type {
            $($variant $(($its))?,)*
            /// A variant that only a newer version of the game has. The server refuses it.
            #[default]
            Unknown,
        }

        impl $crate::Data for $type {
            fn to_value(&self) -> $crate::Value {
                match self {
                    $($crate::define!(pattern $variant inner $($its)?) => $crate::define!(to $name inner $($its)?),)*
                    // Not nil, which an option would take for `None`.
                    Self::Unknown => $crate::Value::from(""),
                }
            }

            fn from_value(value: &$crate::Value) -> ::std::option::Option<Self> {
                let name = value.as_str().or_else(|| value.as_map()?.first()?.0.as_str())?;
                ::std::option::Option::Some(match name {
                    $($name => Self::$variant $((<$its as $crate::Data>::from_value(&value[$name])?))?,)*
                    _ => Self::Unknown,
                })
            }
        }
    };
    (pattern $variant:ident $inner:ident) => { Self::$variant };
    (pattern $variant:ident $inner:ident $its:ty) => { Self::$variant($inner) };
    (to $name:literal $inner:ident) => { $crate::Value::from($name) };
    (to $name:literal $inner:ident $its:ty) => { $crate::named([($name, $crate::Data::to_value($inner))]) };
    (component $type:ident $wire:literal) => { impl $crate::Component for $type { const NAME: &'static str = $wire; } };
    (server_call $type:ident $wire:literal) => { impl $crate::ServerCall for $type { const NAME: &'static str = $wire; } };
    (call $type:ident $wire:literal $reply:ty) => {
        impl $crate::Call for $type {
            const NAME: &'static str = $wire;
            type Reply = $reply;
        }
    };
}
