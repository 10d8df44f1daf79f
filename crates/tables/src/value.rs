//! Values that have a type.

use rmp::encode::{self, ByteBuf};
use serde::{Serialize, Serializer};

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Value {
    Null,
    Bool(bool),
    Int(i64),
    Float(f64),
    Text(String),
    List(Vec<Value>),
    Struct(Vec<(String, Value)>),
}

impl Value {
    /// A spreadsheet keeps 5 and 5.0 alike, so a whole number is an integer however it is written.
    pub(crate) fn number(value: f64) -> Option<Self> {
        let is_whole = value.fract() == 0.0 && value.abs() < (1u64 << f64::MANTISSA_DIGITS) as f64;
        value.is_finite().then_some(if is_whole {
            Self::Int(value as i64)
        } else {
            Self::Float(value)
        })
    }

    pub(crate) fn member(&self, name: &str) -> Option<&Self> {
        let Self::Struct(members) = self else {
            return None;
        };
        members
            .iter()
            .find(|(own, _)| own == name)
            .map(|(_, value)| value)
    }

    /// As MessagePack.
    pub(crate) fn encode(&self) -> Vec<u8> {
        let mut bytes = ByteBuf::new();
        self.write(&mut bytes);
        bytes.into_vec()
    }

    /// The results are ignored, because writing to memory cannot fail.
    fn write(&self, bytes: &mut ByteBuf) {
        match self {
            Self::Null => _ = encode::write_nil(bytes),
            Self::Bool(value) => _ = encode::write_bool(bytes, *value),
            Self::Int(value) => _ = encode::write_sint(bytes, *value),
            Self::Float(value) => _ = encode::write_f64(bytes, *value),
            Self::Text(value) => _ = encode::write_str(bytes, value),
            Self::List(items) => {
                _ = encode::write_array_len(bytes, items.len() as u32);
                for item in items.iter() {
                    item.write(bytes);
                }
            }
            Self::Struct(members) => {
                _ = encode::write_map_len(bytes, members.len() as u32);
                for (name, value) in members {
                    _ = encode::write_str(bytes, name);
                    value.write(bytes);
                }
            }
        }
    }
}

impl Serialize for Value {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self {
            Self::Null => serializer.serialize_none(),
            Self::Bool(value) => value.serialize(serializer),
            Self::Int(value) => value.serialize(serializer),
            Self::Float(value) => value.serialize(serializer),
            Self::Text(value) => value.serialize(serializer),
            Self::List(items) => items.serialize(serializer),
            Self::Struct(members) => {
                serializer.collect_map(members.iter().map(|(name, value)| (name, value)))
            }
        }
    }
}
