//! Reading and writing MessagePack a token at a time.
#![allow(missing_docs, reason = "only generated code names these")]

use std::{any::type_name, fmt};

use bytes::{Buf, Bytes};
use cellmesh_proto::extensions::{ENTITY, WIDE_INT, WIDE_UINT};
use rmp::{Marker, encode};

/// How deep a client may nest a value. Recursive types are decoded by recursion, so this bounds the
/// stack.
const UNTRUSTED_DEPTH_MAX: u32 = cellmesh_proto::client::Limit::ArgumentDepth as u32;
/// How many items a client's list or map may have. This bounds memory, since one byte on the wire
/// can decode to a large struct of defaults.
const UNTRUSTED_ITEMS_MAX: u32 = cellmesh_proto::client::Limit::ArgumentItems as u32;

pub type Decoded<T> = Result<T, DataError>;

/// Why decoding failed, and the path to the place in the value where it did.
#[derive(Debug, thiserror::Error)]
pub struct DataError {
    path: String,
    problem: String,
}

impl fmt::Display for DataError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.path.is_empty() {
            f.write_str(&self.problem)
        } else {
            write!(f, "`{}`: {}", self.path, self.problem)
        }
    }
}

impl DataError {
    pub(crate) fn new(problem: impl Into<String>) -> Self {
        Self {
            path: String::new(),
            problem: problem.into(),
        }
    }

    pub fn no_variant(name: &str, variant: &str) -> Self {
        Self::new(format!("{name} has no variant `{variant:.64}`"))
    }

    pub(crate) fn within(self, step: impl fmt::Display) -> Self {
        let dot = if self.path.is_empty() { "" } else { "." };
        Self {
            path: format!("{step:.64}{dot}{}", self.path),
            ..self
        }
    }
}

impl From<bytes::TryGetError> for DataError {
    fn from(_: bytes::TryGetError) -> Self {
        Self::new("the value is cut short")
    }
}

#[derive(Debug, Default)]
pub struct Writer(encode::ByteBuf);

macro_rules! writes {
    ($($method:ident($($value:ident: $type:ty)?) => $function:ident($($argument:expr)?);)*) => {$(
        pub fn $method(&mut self $(, $value: $type)?) {
            // Writing to memory cannot fail.
            let _ = encode::$function(&mut self.0 $(, $argument)?);
        }
    )*};
}

impl Writer {
    pub(crate) fn with_capacity(bytes: usize) -> Self {
        Self(encode::ByteBuf::with_capacity(bytes))
    }

    writes! {
        nil() => write_nil();
        bool(value: bool) => write_bool(value);
        uint(value: u64) => write_uint(value);
        int(value: i64) => write_sint(value);
        f32(value: f32) => write_f32(value);
        f64(value: f64) => write_f64(value);
        str(value: &str) => write_str(value);
        bin(value: &[u8]) => write_bin(value);
        array(len: usize) => write_array_len(len as u32);
        map(len: usize) => write_map_len(len as u32);
    }

    pub(super) fn id(&mut self, id: [u8; 16]) {
        self.extension(ENTITY, id);
    }

    pub(super) fn wide_uint(&mut self, value: u128) {
        match u64::try_from(value) {
            Ok(value) => self.uint(value),
            Err(_) => self.extension(WIDE_UINT, value.to_be_bytes()),
        }
    }

    pub(super) fn wide_int(&mut self, value: i128) {
        match i64::try_from(value) {
            Ok(value) => self.int(value),
            Err(_) => self.extension(WIDE_INT, value.to_be_bytes()),
        }
    }

    fn extension(&mut self, r#type: i8, bytes: [u8; 16]) {
        self.raw(&[Marker::FixExt16.to_u8(), r#type.cast_unsigned()]);
        self.raw(&bytes);
    }

    /// Appends bytes that are already encoded.
    pub(crate) fn raw(&mut self, encoded: &[u8]) {
        self.bytes().extend_from_slice(encoded);
    }

    pub(crate) fn bytes(&mut self) -> &mut Vec<u8> {
        self.0.as_mut_vec()
    }

    pub(crate) fn finish(self) -> Bytes {
        self.0.into_vec().into()
    }
}

enum Token<'a> {
    Nil,
    Bool(bool),
    Int(i128),
    WideUint(u128),
    Entity([u8; 16]),
    Float(f64),
    Str(&'a [u8]),
    Bin(&'a [u8]),
    Array(u32),
    Map(u32),
}

impl Token<'_> {
    fn is_not<T>(&self, expected: &str) -> Decoded<T> {
        let found = match self {
            Self::Nil => "nil",
            Self::Bool(_) => "a bool",
            Self::Int(_) | Self::WideUint(_) => "an integer",
            Self::Entity(_) => "an entity id",
            Self::Float(_) => "a float",
            Self::Str(_) => "a string",
            Self::Bin(_) => "bytes",
            Self::Array(_) => "a list",
            Self::Map(_) => "a map",
        };
        Err(DataError::new(format!(
            "expected {expected}, found {found}"
        )))
    }
}

#[derive(Clone, Debug)]
pub struct Reader<'a> {
    rest: &'a [u8],
    untrusted: bool,
    depth: u32,
    met_unknown: bool,
}

macro_rules! reads {
    ($($method:ident -> $type:ty, $token:ident, $expected:literal;)*) => {$(
        pub fn $method(&mut self) -> Decoded<$type> {
            match self.token()? {
                Token::$token(value) => Ok(value),
                other => other.is_not($expected),
            }
        }
    )*};
}

impl<'a> Reader<'a> {
    pub(crate) fn new(bytes: &'a [u8]) -> Self {
        Self {
            rest: bytes,
            untrusted: false,
            depth: 0,
            met_unknown: false,
        }
    }

    /// A reader for a client's bytes. It limits depth and length, and refuses floats that are not
    /// finite, since one NaN would spread to everything computed from it.
    pub(crate) fn untrusted(bytes: &'a [u8]) -> Self {
        Self {
            untrusted: true,
            ..Self::new(bytes)
        }
    }

    reads! {
        bool -> bool, Bool, "a bool";
        bin -> &'a [u8], Bin, "bytes";
        id -> [u8; 16], Entity, "an entity id";
    }

    pub fn array(&mut self) -> Decoded<u32> {
        match self.token()? {
            Token::Array(len) => self.within_limit(len),
            other => other.is_not("a list"),
        }
    }

    pub fn map(&mut self) -> Decoded<u32> {
        match self.token()? {
            Token::Map(len) => self.within_limit(len),
            other => other.is_not("a map"),
        }
    }

    fn within_limit(&self, items: u32) -> Decoded<u32> {
        if self.untrusted && items > UNTRUSTED_ITEMS_MAX {
            return Err(DataError::new(format!(
                "{items} items are more than {UNTRUSTED_ITEMS_MAX}"
            )));
        }
        Ok(items)
    }

    pub(crate) fn is_untrusted(&self) -> bool {
        self.untrusted
    }

    pub fn take_nil(&mut self) -> bool {
        self.rest
            .strip_prefix(&[Marker::Null.to_u8()])
            .map(|rest| self.rest = rest)
            .is_some()
    }

    pub fn int<T: TryFrom<i128> + TryFrom<u128>>(&mut self) -> Decoded<T> {
        let beyond = |value: &dyn fmt::Display| {
            DataError::new(format!("{value} is out of range for {}", type_name::<T>()))
        };
        match self.token()? {
            Token::Int(value) => T::try_from(value).map_err(|_| beyond(&value)),
            Token::WideUint(value) => T::try_from(value).map_err(|_| beyond(&value)),
            other => other.is_not("an integer"),
        }
    }

    pub fn f32(&mut self) -> Decoded<f32> {
        self.float(f32::MAX.into()).map(|value| value as f32)
    }

    pub fn f64(&mut self) -> Decoded<f64> {
        self.float(f64::MAX)
    }

    fn float(&mut self, max: f64) -> Decoded<f64> {
        match self.token()? {
            Token::Int(value) => Ok(value as f64),
            Token::Float(value) if !self.untrusted || value.abs() <= max => Ok(value),
            Token::Float(value) => Err(DataError::new(format!(
                "{value:e} is not a finite number in range"
            ))),
            other => other.is_not("a number"),
        }
    }

    pub fn str(&mut self) -> Decoded<&'a str> {
        match self.token()? {
            Token::Str(bytes) => {
                str::from_utf8(bytes).map_err(|_| DataError::new("the string is not UTF-8"))
            }
            other => other.is_not("a string"),
        }
    }

    pub(super) fn nested<T>(&mut self, read: impl FnOnce(&mut Self) -> Decoded<T>) -> Decoded<T> {
        if self.untrusted && self.depth == UNTRUSTED_DEPTH_MAX {
            return Err(DataError::new(format!(
                "the value nests deeper than {UNTRUSTED_DEPTH_MAX}"
            )));
        }
        self.depth += 1;
        let value = read(self);
        self.depth -= 1;
        value
    }

    /// Reads a map from names to values. `field` must read or skip each value.
    pub fn fields(&mut self, mut field: impl FnMut(&str, &mut Self) -> Decoded<()>) -> Decoded<()> {
        self.nested(|reader| {
            (0..reader.map()?).try_for_each(|_| {
                let name = reader.str()?;
                field(name, reader).map_err(|error| error.within(name))
            })
        })
    }

    /// Reads an enum. `read` gets the variant's name and its value, which is an empty map if there
    /// is only a name.
    pub fn variant<T>(
        &mut self,
        read: impl FnOnce(&str, &mut Reader<'_>) -> Decoded<T>,
    ) -> Decoded<T> {
        let Some(rest) = self.rest.strip_prefix(&[Marker::FixMap(1).to_u8()]) else {
            return read(self.str()?, &mut Reader::new(&[Marker::FixMap(0).to_u8()]));
        };
        self.rest = rest;
        let name = self.str()?;
        self.nested(|reader| read(name, reader))
            .map_err(|error| error.within(name))
    }

    /// A reader at the value of the member `wanted`, if this map from names to values has one.
    pub fn member(mut self, wanted: &str) -> Decoded<Option<Self>> {
        let mut found = None;
        self.fields(|name, reader| {
            found = found
                .take()
                .or_else(|| (name == wanted).then(|| reader.clone()));
            reader.skip()
        })?;
        Ok(found)
    }

    /// Passes over a member that this version of the game does not have.
    pub fn skip_unknown(&mut self) -> Decoded<()> {
        self.met_unknown = true;
        self.skip()
    }

    pub(crate) fn has_met_unknown(&self) -> bool {
        self.met_unknown
    }

    /// The next value, undecoded.
    pub(crate) fn raw(&mut self) -> Decoded<&'a [u8]> {
        let before = self.rest;
        self.skip()
            .map(|()| &before[..before.len() - self.rest.len()])
    }

    /// Passes over one value without recursion, so that no depth of nesting can overflow the stack.
    pub fn skip(&mut self) -> Decoded<()> {
        let mut values: u64 = 1;
        while values > 0 {
            values = (values - 1).saturating_add(match self.token()? {
                Token::Array(len) => len.into(),
                Token::Map(len) => 2 * u64::from(len),
                _ => 0,
            });
        }
        Ok(())
    }

    #[inline(always)]
    fn token(&mut self) -> Decoded<Token<'a>> {
        let rest = &mut self.rest;
        Ok(match Marker::from_u8(rest.try_get_u8()?) {
            Marker::Null => Token::Nil,
            Marker::True => Token::Bool(true),
            Marker::False => Token::Bool(false),
            Marker::FixPos(value) => Token::Int(value.into()),
            Marker::FixNeg(value) => Token::Int(value.into()),
            Marker::U8 => Token::Int(rest.try_get_u8()?.into()),
            Marker::U16 => Token::Int(rest.try_get_u16()?.into()),
            Marker::U32 => Token::Int(rest.try_get_u32()?.into()),
            Marker::U64 => Token::Int(rest.try_get_u64()?.into()),
            Marker::I8 => Token::Int(rest.try_get_i8()?.into()),
            Marker::I16 => Token::Int(rest.try_get_i16()?.into()),
            Marker::I32 => Token::Int(rest.try_get_i32()?.into()),
            Marker::I64 => Token::Int(rest.try_get_i64()?.into()),
            Marker::F32 => Token::Float(rest.try_get_f32()?.into()),
            Marker::F64 => Token::Float(rest.try_get_f64()?),
            Marker::FixStr(len) => Token::Str(take(rest, len.into())?),
            Marker::Str8 => Token::Str(take_counted(rest, 1)?),
            Marker::Str16 => Token::Str(take_counted(rest, 2)?),
            Marker::Str32 => Token::Str(take_counted(rest, 4)?),
            Marker::Bin8 => Token::Bin(take_counted(rest, 1)?),
            Marker::Bin16 => Token::Bin(take_counted(rest, 2)?),
            Marker::Bin32 => Token::Bin(take_counted(rest, 4)?),
            Marker::FixArray(len) => Token::Array(len.into()),
            Marker::Array16 => Token::Array(rest.try_get_u16()?.into()),
            Marker::Array32 => Token::Array(rest.try_get_u32()?),
            Marker::FixMap(len) => Token::Map(len.into()),
            Marker::Map16 => Token::Map(rest.try_get_u16()?.into()),
            Marker::Map32 => Token::Map(rest.try_get_u32()?),
            Marker::FixExt16 => match (rest.try_get_i8()?, rest.try_get_u128()?) {
                (ENTITY, bits) => Token::Entity(bits.to_be_bytes()),
                (WIDE_UINT, bits) => Token::WideUint(bits),
                (WIDE_INT, bits) => Token::Int(bits.cast_signed()),
                (other, _) => {
                    return Err(DataError::new(format!(
                        "the extension type {other} is not supported"
                    )));
                }
            },
            other => {
                return Err(DataError::new(format!(
                    "the MessagePack type {other:?} is not supported"
                )));
            }
        })
    }
}

fn take<'a>(rest: &mut &'a [u8], len: usize) -> Decoded<&'a [u8]> {
    Ok(rest.split_off(..len).ok_or(bytes::TryGetError {
        requested: len,
        available: rest.len(),
    })?)
}

fn take_counted<'a>(rest: &mut &'a [u8], count_bytes: usize) -> Decoded<&'a [u8]> {
    let len = rest.try_get_uint(count_bytes)?;
    take(rest, len as usize)
}
