//! A game's values, which are MessagePack, as JSON and back. docs/admin.md has the forms.

mod shaped;

use cellmesh_proto::extensions::{ENTITY, WIDE_INT, WIDE_UINT};
use rmpv::Value as Packed;
use serde_json::Value;
pub use shaped::{example, pack_as};

/// The largest integer that every reader of JSON takes exactly.
const EXACT_MAX: u64 = 1 << 53;

/// Converts MessagePack to JSON. Returns null if the bytes are not valid.
pub fn unpack(mut bytes: &[u8]) -> Value {
    rmpv::decode::read_value(&mut bytes).map_or(Value::Null, |value| to_json(&value))
}

/// The fields of an entity's encoded components as JSON, each by a name such as `Purse.gold`.
pub fn fields(components: &[u8]) -> std::collections::BTreeMap<String, String> {
    let components = unpack(components);
    let mut fields = std::collections::BTreeMap::new();
    for (component, own) in components.as_object().into_iter().flatten() {
        for (name, value) in own.as_object().into_iter().flatten() {
            fields.insert(format!("{component}.{name}"), value.to_string());
        }
    }
    fields
}

fn to_json(value: &Packed) -> Value {
    match value {
        Packed::Nil => Value::Null,
        Packed::Boolean(value) => (*value).into(),
        Packed::Integer(number) => {
            let exact = number
                .as_i64()
                .filter(|number| number.unsigned_abs() <= EXACT_MAX);
            exact.map_or_else(|| number.to_string().into(), Value::from)
        }
        // Convert through the shortest decimal digits, or 0.1 would come out as 0.10000000149.
        Packed::F32(number) => number
            .to_string()
            .parse::<f64>()
            .map_or(Value::Null, Value::from),
        Packed::F64(number) => (*number).into(),
        // PostgreSQL refuses NUL in a text.
        Packed::String(text) => String::from_utf8_lossy(text.as_bytes())
            .replace('\0', "\u{fffd}")
            .into(),
        Packed::Array(items) => items.iter().map(to_json).collect(),
        Packed::Map(entries) => {
            let entries = Vec::from_iter(
                entries
                    .iter()
                    .map(|(key, value)| (to_json(key), to_json(value))),
            );
            if entries
                .iter()
                .all(|(key, _)| key.is_string() || key.is_number())
            {
                let name = |key: Value| key.as_str().map_or_else(|| key.to_string(), str::to_owned);
                entries
                    .into_iter()
                    .map(|(key, value)| (name(key), value))
                    .collect()
            } else {
                entries
                    .into_iter()
                    .map(|entry| Value::from(<[Value; 2]>::from(entry)))
                    .collect()
            }
        }
        Packed::Ext(r#type, bytes) => {
            match (*r#type, bytes[..].try_into().map(u128::from_be_bytes)) {
                (WIDE_UINT, Ok(number)) => number.to_string().into(),
                (WIDE_INT, Ok(number)) => number.cast_signed().to_string().into(),
                _ => hex::encode(bytes).into(),
            }
        }
        Packed::Binary(bytes) => hex::encode(bytes).into(),
    }
}

/// Converts JSON to MessagePack without a shape to guide it. Returns no bytes if the text is not
/// JSON.
pub fn pack_text(text: &[u8]) -> Vec<u8> {
    serde_json::from_slice(text)
        .map(|value| encode(&plain(&value)))
        .unwrap_or_default()
}

fn plain(value: &Value) -> Packed {
    match value {
        Value::Null => Packed::Nil,
        Value::Bool(value) => (*value).into(),
        Value::Number(it) => (it.as_u64().map(Packed::from))
            .or(it.as_i64().map(Packed::from))
            .unwrap_or_else(|| it.as_f64().unwrap_or_default().into()),
        Value::String(text) => text.as_str().into(),
        Value::Array(items) => items.iter().map(plain).collect(),
        Value::Object(entries) => Packed::Map(
            entries
                .iter()
                .map(|(key, value)| (key.as_str().into(), plain(value)))
                .collect(),
        ),
    }
}

fn encode(value: &Packed) -> Vec<u8> {
    let mut bytes = Vec::new();
    rmpv::encode::write_value(&mut bytes, value).expect("a Vec takes any bytes");
    bytes
}
