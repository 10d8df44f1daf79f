//! `Data` for the types of the standard library.

use std::time::Duration;

use bytes::Bytes;
use cellmesh_proto::{client::Shape, shard::Id};

use super::{Data, DataError, Decoded, Edits, Reader, Shapes, Wire, Writer};
use crate::{AskId, EntityId, PathId, SpaceId, Team, TimerId, TradeId};

macro_rules! scalar {
    ($($type:ty, $shape:expr, |$value:ident, $writer:ident| $encode:expr, |$reader:ident| $decode:expr, $key:expr;)*) => {$(
        impl Wire for $type {
            const NULLABLE: bool = size_of::<Self>() == 0;

            fn shape(shapes: &mut Shapes) -> Shape {
                shapes.plain($shape, &[])
            }

            fn encode(&self, $writer: &mut Writer) {
                let $value = self;
                $encode;
            }

            fn decode($reader: &mut Reader<'_>) -> Decoded<Self> {
                $decode
            }
        }

        impl Data for $type {
            #[inline]
            fn same(&self, other: &Self) -> bool {
                $key(self) == $key(other)
            }
        }
    )*};
}

macro_rules! integers {
    ($method:ident: $($type:ty: $shape:literal),*) => {
        scalar! { $($type, $shape, |value, writer| writer.$method(*value as _), |reader| reader.int(), itself;)* }
    };
}

macro_rules! ids {
    ($($type:ty),*) => {
        scalar! {
            $($type, "entity", |id, writer| writer.id(id.0.to_bytes()),
                |reader| reader.id().map(Id::from_bytes).map(Self), itself;)*
        }
    };
}

fn itself<T>(value: &T) -> &T {
    value
}

integers!(uint: u8: "u8", u16: "u16", u32: "u32", u64: "u64", usize: "u64");
integers!(int: i8: "i8", i16: "i16", i32: "i32", i64: "i64", isize: "i64");
integers!(wide_uint: u128: "u128");
integers!(wide_int: i128: "i128");
ids!(EntityId, TimerId, PathId, AskId, SpaceId, Team, TradeId);
scalar! {
    (), "unit", |_value, writer| writer.nil(), |reader| reader.skip(), itself;
    bool, "bool", |value, writer| writer.bool(*value), |reader| reader.bool(), itself;
    // Floats are compared by their bits, or else a NaN would count as changed in every tick.
    f32, "f32", |value, writer| writer.f32(*value), |reader| reader.f32(), |value: &f32| value.to_bits();
    f64, "f64", |value, writer| writer.f64(*value), |reader| reader.f64(), |value: &f64| value.to_bits();
    String, "string", |value, writer| writer.str(value), |reader| reader.str().map(str::to_owned), itself;
    Bytes, "bytes", |value, writer| writer.bin(value), |reader| reader.bin().map(Bytes::copy_from_slice), itself;
    Duration, "u128", |value, writer| writer.wide_uint(value.as_nanos()), |reader| duration(reader.int()?), itself;
}

fn duration(nanos: u128) -> Decoded<Duration> {
    let fits = nanos <= Duration::MAX.as_nanos();
    fits.then(|| Duration::from_nanos_u128(nanos))
        .ok_or_else(|| DataError::new("the duration is out of range"))
}

impl<T: Data> Wire for Option<T> {
    const NULLABLE: bool = true;

    fn shape(shapes: &mut Shapes) -> Shape {
        shapes.plain("option", &[("item", T::shape)])
    }

    fn encode(&self, writer: &mut Writer) {
        const {
            assert!(
                !T::NULLABLE,
                "an `Option` of an `Option` or of `()` cannot be stored: use an enum"
            )
        }
        match self {
            Some(value) => value.encode(writer),
            None => writer.nil(),
        }
    }

    fn decode(reader: &mut Reader<'_>) -> Decoded<Self> {
        if reader.take_nil() {
            Ok(None)
        } else {
            T::decode(reader).map(Some)
        }
    }
}

impl<T: Data> Data for Option<T> {
    fn same(&self, other: &Self) -> bool {
        match (self, other) {
            (Some(value), Some(other)) => value.same(other),
            _ => self.is_none() && other.is_none(),
        }
    }

    fn diff(&self, new: &Self, edits: &mut Edits) {
        match (self, new) {
            (Some(old), Some(new)) => old.diff(new, edits),
            _ => edits.modified(new),
        }
    }
}

impl<T: Data> Wire for Box<T> {
    const NULLABLE: bool = T::NULLABLE;

    fn shape(shapes: &mut Shapes) -> Shape {
        T::shape(shapes)
    }

    fn encode(&self, writer: &mut Writer) {
        T::encode(self, writer);
    }

    fn decode(reader: &mut Reader<'_>) -> Decoded<Self> {
        T::decode(reader).map(Self::new)
    }
}

impl<T: Data> Data for Box<T> {
    fn same(&self, other: &Self) -> bool {
        T::same(self, other)
    }

    fn diff(&self, new: &Self, edits: &mut Edits) {
        T::diff(self, new, edits);
    }
}

impl<T: Data> Wire for Vec<T> {
    fn shape(shapes: &mut Shapes) -> Shape {
        shapes.plain("list", &[("item", T::shape)])
    }

    fn encode(&self, writer: &mut Writer) {
        writer.array(self.len());
        for item in self.iter() {
            item.encode(writer);
        }
    }

    fn decode(reader: &mut Reader<'_>) -> Decoded<Self> {
        reader.nested(|reader| {
            (0..reader.array()?)
                .map(|index| T::decode(reader).map_err(|error| error.within(index)))
                .collect()
        })
    }
}

/// A `Vec`'s items have no identity. The diff skips the common prefix and suffix, pairs the items
/// between them by index as modified, and reports any surplus as added or removed.
impl<T: Data> Data for Vec<T> {
    fn same(&self, other: &Self) -> bool {
        self.len() == other.len() && self.iter().zip(other).all(|(item, other)| item.same(other))
    }

    fn diff(&self, new: &Self, edits: &mut Edits) {
        let head = self
            .iter()
            .zip(new)
            .take_while(|(old, new)| old.same(new))
            .count();
        let old = &self[head..];
        let new = &new[head..];

        let tail = old
            .iter()
            .rev()
            .zip(new.iter().rev())
            .take_while(|(old, new)| old.same(new))
            .count();
        let old = &old[..old.len() - tail];
        let new = &new[..new.len() - tail];

        for index in 0..old.len().max(new.len()) {
            match (old.get(index), new.get(index)) {
                (Some(old), Some(new)) => edits.item(&(head + index), old, new),
                (_, Some(new)) => edits.added(&(head + index), new),
                (_, None) => edits.removed(&(head + new.len())),
            }
        }
    }
}
