//! Values that can be stored and sent: MessagePack, with structs as maps by name.

mod codec;

use std::collections::BTreeMap;

use bytes::Bytes;
use cellmesh_proto::{
    client::{Shape, shape::Member},
    shard::Id,
};
pub use codec::{DataError, Decoded, Reader, Writer};

use crate::{EntityId, PathId, TimerId};

/// A value that can be a field, an argument or a reply. Derive it for your own structs and enums.
///
/// It is there for `bool`, the integers up to 64 bits, floats, `String`, [`EntityId`], [`Vec3`](crate::Vec3), and
/// `Option`, `Vec` and `BTreeMap` of these. A type cannot contain itself, and `Some(None)` comes back as `None`.
pub trait Data: Sized + 'static {
    #[doc(hidden)]
    fn shape() -> Shape;
    #[doc(hidden)]
    fn encode(&self, writer: &mut Writer);
    #[doc(hidden)]
    fn decode(reader: &mut Reader<'_>) -> Decoded<Self>;
}

pub(crate) fn encode(value: &impl Data) -> Bytes {
    let mut writer = Writer::default();
    value.encode(&mut writer);
    writer.finish()
}

/// Describes a type to clients.
pub fn shape<const N: usize>(r#type: &str, name: &str, members: [(&str, Shape); N]) -> Shape {
    let members = members.into_iter().map(|(name, shape)| Member { name: name.to_owned(), shape: Some(shape) });
    Shape { r#type: r#type.to_owned(), name: name.to_owned(), members: members.collect() }
}

macro_rules! scalar {
    ($($type:ty, $shape:expr, |$value:ident, $writer:ident| $encode:expr, |$reader:ident| $decode:expr;)*) => {$(
        impl Data for $type {
            fn shape() -> Shape {
                shape($shape, "", [])
            }

            fn encode(&self, $writer: &mut Writer) {
                let $value = self;
                $encode;
            }

            fn decode($reader: &mut Reader<'_>) -> Decoded<Self> {
                $decode
            }
        }
    )*};
}

macro_rules! integers {
    ($method:ident: $($type:ty),*) => {
        scalar! { $($type, stringify!($type), |value, writer| writer.$method((*value).into()), |reader| reader.int();)* }
    };
}

macro_rules! ids {
    ($($type:ty),*) => {
        scalar! {
            $($type, "entity", |id, writer| writer.id(id.0.to_bytes()), |reader| reader.id().map(Id::from_bytes).map(Self);)*
        }
    };
}

integers!(uint: u8, u16, u32, u64);
integers!(int: i8, i16, i32, i64);
ids!(EntityId, TimerId, PathId);
scalar! {
    (), "unit", |_value, writer| writer.nil(), |reader| reader.skip();
    bool, "bool", |value, writer| writer.bool(*value), |reader| reader.bool();
    f32, "f32", |value, writer| writer.f32(*value), |reader| reader.float(f32::MAX.into()).map(|value| value as f32);
    f64, "f64", |value, writer| writer.f64(*value), |reader| reader.float(f64::MAX);
    String, "string", |value, writer| writer.str(value), |reader| reader.str().map(str::to_owned);
}

impl<T: Data> Data for Option<T> {
    fn shape() -> Shape {
        shape("option", "", [("item", T::shape())])
    }

    fn encode(&self, writer: &mut Writer) {
        match self {
            Some(value) => value.encode(writer),
            None => writer.nil(),
        }
    }

    fn decode(reader: &mut Reader<'_>) -> Decoded<Self> {
        if reader.take_nil() { Ok(None) } else { T::decode(reader).map(Some) }
    }
}

impl<T: Data> Data for Vec<T> {
    fn shape() -> Shape {
        shape("list", "", [("item", T::shape())])
    }

    fn encode(&self, writer: &mut Writer) {
        writer.array(self.len());
        self.iter().for_each(|item| item.encode(writer));
    }

    fn decode(reader: &mut Reader<'_>) -> Decoded<Self> {
        (0..reader.array()?).map(|index| T::decode(reader).map_err(|error| error.within(index))).collect()
    }
}

impl<K: Data + Ord, V: Data> Data for BTreeMap<K, V> {
    fn shape() -> Shape {
        shape("map", "", [("key", K::shape()), ("value", V::shape())])
    }

    fn encode(&self, writer: &mut Writer) {
        writer.map(self.len());
        for (key, value) in self {
            key.encode(writer);
            value.encode(writer);
        }
    }

    fn decode(reader: &mut Reader<'_>) -> Decoded<Self> {
        (0..reader.map()?).map(|_| Ok((K::decode(reader)?, V::decode(reader)?))).collect()
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use rmpv::Value;

    use super::*;
    use crate::Data;

    #[derive(Data, Debug, Default, PartialEq)]
    struct Order {
        count: u8,
        price: f32,
        tags: Vec<Option<String>>,
        stock: BTreeMap<i64, u64>,
    }

    fn from_client(fields: &[(&str, Value)]) -> Result<Order, String> {
        let map = Value::Map(fields.iter().map(|(name, value)| ((*name).into(), value.clone())).collect());
        let mut bytes = Vec::new();
        rmpv::encode::write_value(&mut bytes, &map).unwrap();
        Order::decode(&mut Reader::untrusted(&bytes)).map_err(|error| error.to_string())
    }

    #[test]
    fn skips_unknown_fields_and_defaults_missing_ones() {
        let unknown = Value::Array(vec![Value::Map(vec![(1.into(), Value::Binary(vec![1, 2]))]), Value::Nil]);
        assert_eq!(from_client(&[("new", unknown), ("price", 3.into())]), Ok(Order { price: 3.0, ..Order::default() }));
    }

    #[test]
    fn names_the_place_and_the_fault() {
        let error = |name, value| from_client(&[(name, value)]).unwrap_err();
        assert_eq!(error("count", 256.into()), "`count`: 256 is out of range for u8");
        assert_eq!(error("tags", Value::Array(vec![true.into()])), "`tags.0`: expected a string, found a bool");
        assert_eq!(error("price", f64::NAN.into()), "`price`: NaN is not a finite number in range");
        assert_eq!(error("price", 1e39.into()), "`price`: 1e39 is not a finite number in range");
    }

    #[test]
    fn a_huge_length_costs_nothing() {
        let error = Vec::<u8>::decode(&mut Reader::untrusted(&[0xdd, 0xff, 0xff, 0xff, 0xff])).unwrap_err();
        assert_eq!(error.to_string(), "`0`: the value is cut short");
    }

    proptest! {
        #[test]
        fn round_trips(count: u8, price in -1e30f32..1e30, tags: Vec<Option<String>>, stock: BTreeMap<i64, u64>) {
            let order = Order { count, price, tags, stock };
            prop_assert_eq!(Order::decode(&mut Reader::new(&encode(&order))).unwrap(), order);
        }

        #[test]
        fn refuses_every_truncation(tags: Vec<Option<String>>, cut: proptest::sample::Index) {
            let bytes = encode(&Order { tags, ..Order::default() });
            prop_assert!(Order::decode(&mut Reader::new(&bytes[..cut.index(bytes.len())])).is_err());
        }
    }
}
