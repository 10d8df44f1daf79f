//! JSON that must fit one of a game's types.

use cellmesh_proto::client::Shape;
use rmpv::Value as Packed;
use serde_json::{Value, json};

use crate::{ENTITY, WIDE_INT, WIDE_UINT, encode};

/// Converts JSON to MessagePack of the given shape, or says where and how it does not fit. Unlike a
/// client's call, the JSON may have no unknown field: that is most likely a typo, and the intended
/// field would silently get its default.
pub fn pack_as(shape: &Shape, value: &Value, name: &str) -> Result<Vec<u8>, String> {
    lower(shape, value, name, &[]).map(|value| encode(&value))
}

fn member<'a>(shape: &'a Shape, name: &str) -> Option<&'a Shape> {
    shape
        .members
        .iter()
        .find(|member| member.name == name)?
        .shape
        .as_ref()
}

fn names(shape: &Shape) -> String {
    Vec::from_iter(shape.members.iter().map(|member| &*member.name)).join(", ")
}

fn lower(shape: &Shape, value: &Value, path: &str, enclosing: &[&Shape]) -> Result<Packed, String> {
    let must_be = |what: &str| format!("`{path}` must be {what}");
    let inner = |name: &str, value: &Value, step: &str| {
        let unknown = || format!("`{path}` has no `{name:.64}`; it has: {}", names(shape));
        lower(
            member(shape, name).ok_or_else(unknown)?,
            value,
            &format!("{path}{step:.64}"),
            &[enclosing, &[shape]].concat(),
        )
    };
    let entry = |key: &Value, value: &Value| {
        Ok((
            inner("key", key, "'s key")?,
            inner("value", value, &format!("[{key}]"))?,
        ))
    };
    match (&*shape.r#type, value) {
        ("ref", _) => {
            let target = enclosing
                .iter()
                .rfind(|it| it.name == shape.name)
                .ok_or_else(|| must_be("of a known type"))?;
            lower(target, value, path, enclosing)
        }
        ("unit" | "option", Value::Null) => Ok(Packed::Nil),
        ("option", _) => inner("item", value, ""),
        ("bool", Value::Bool(value)) => Ok((*value).into()),
        ("string", Value::String(text)) => Ok(text.as_str().into()),
        ("f32" | "f64", Value::Number(number)) => Ok(number.as_f64().unwrap_or_default().into()),
        ("bytes", Value::String(digits)) => hex::decode(digits)
            .map(Packed::Binary)
            .map_err(|_| must_be("hex digits")),
        ("entity", _) => {
            let id = value
                .as_str()
                .and_then(|digits| hex::decode(digits).ok())
                .filter(|id| id.len() == 16);
            id.map(|id| Packed::Ext(ENTITY, id))
                .ok_or_else(|| must_be("an entity's 32 hex digits"))
        }
        ("list", Value::Array(items)) => items
            .iter()
            .enumerate()
            .map(|(index, item)| inner("item", item, &format!("[{index}]")))
            .collect(),
        ("map", Value::Object(entries)) => entries
            .iter()
            .map(|(key, value)| entry(&key.as_str().into(), value))
            .collect::<Result<_, _>>()
            .map(Packed::Map),
        ("map", Value::Array(pairs))
            if pairs
                .iter()
                .all(|pair| pair.as_array().is_some_and(|it| it.len() == 2)) =>
        {
            pairs
                .iter()
                .map(|pair| entry(&pair[0], &pair[1]))
                .collect::<Result<_, _>>()
                .map(Packed::Map)
        }
        ("enum", Value::String(name)) => {
            inner(name, &Value::Null, &format!(".{name}")).map(|_| name.as_str().into())
        }
        ("struct" | "enum", Value::Object(fields))
            if shape.r#type == "struct" || fields.len() == 1 =>
        {
            let field = |(name, value): (&String, _)| {
                Ok((
                    name.as_str().into(),
                    inner(name, value, &format!(".{name}"))?,
                ))
            };
            fields
                .iter()
                .map(field)
                .collect::<Result<_, _>>()
                .map(Packed::Map)
        }
        ("enum", _) => Err(must_be(&format!("one of {}", names(shape)))),
        ("struct" | "map", _) => Err(must_be("an object")),
        (other, _) => integer(other, value).ok_or_else(|| must_be(&format!("a valid {other}"))),
    }
}

/// Converts an integer of the named type. It may be given as a string, as map keys and large
/// integers must be.
fn integer(r#type: &str, value: &Value) -> Option<Packed> {
    let spare = 128u32
        .checked_sub(r#type.strip_prefix(['u', 'i'])?.parse().ok()?)
        .filter(|spare| *spare < 128)?;
    let digits = value
        .as_str()
        .map_or_else(|| value.to_string(), str::to_owned);
    Some(if r#type.starts_with('u') {
        let number = digits
            .parse::<u128>()
            .ok()
            .filter(|number| number.leading_zeros() >= spare)?;
        u64::try_from(number).map_or_else(
            |_| Packed::Ext(WIDE_UINT, number.to_be_bytes().into()),
            Packed::from,
        )
    } else {
        let number = digits
            .parse::<i128>()
            .ok()
            .filter(|number| number << spare >> spare == *number)?;
        i64::try_from(number).map_or_else(
            |_| Packed::Ext(WIDE_INT, number.to_be_bytes().into()),
            Packed::from,
        )
    })
}

/// A value of this shape, for people to fill in.
pub fn example(shape: &Shape) -> Value {
    let members = || {
        shape
            .members
            .iter()
            .filter_map(|member| Some((member.name.clone(), example(member.shape.as_ref()?))))
    };
    match &*shape.r#type {
        "unit" | "option" | "ref" => Value::Null,
        "bool" => false.into(),
        "string" | "bytes" => "".into(),
        "entity" => "0".repeat(32).into(),
        "list" => members()
            .map(|(_, item)| item)
            .filter(|item| !item.is_null())
            .collect(),
        "map" => json!({}),
        "struct" => members().collect(),
        "enum" => members().next().map_or(Value::Null, |(name, it)| {
            if it.is_null() {
                name.into()
            } else {
                json!({ name: it })
            }
        }),
        _ => 0.into(),
    }
}

#[cfg(test)]
mod tests {
    use cellmesh_proto::client::shape::Member;

    use super::*;
    use crate::unpack;

    fn shape(r#type: &str, members: &[(&str, Shape)]) -> Shape {
        let members = members.iter().map(|(name, shape)| Member {
            name: (*name).to_owned(),
            shape: Some(shape.clone()),
        });
        Shape {
            r#type: r#type.to_owned(),
            name: String::new(),
            members: members.collect(),
        }
    }

    fn grant() -> Shape {
        let plain = |r#type| shape(r#type, &[]);
        let again = Shape {
            name: "Grant".to_owned(),
            ..plain("ref")
        };
        let members = [
            ("gold", plain("u8")),
            ("debt", plain("i128")),
            ("to", plain("entity")),
            (
                "counts",
                shape("map", &[("key", plain("i16")), ("value", plain("f64"))]),
            ),
            (
                "mode",
                shape("enum", &[("Now", plain("unit")), ("After", plain("u64"))]),
            ),
            ("more", shape("list", &[("item", again)])),
        ];
        Shape {
            name: "Grant".to_owned(),
            ..shape("struct", &members)
        }
    }

    #[test]
    fn a_value_comes_back_as_it_was_given() {
        let given = json!({
            "gold": 255, "debt": "-18446744073709551617", "to": "ab".repeat(16), "counts": {"-3": 0.5},
            "more": [{"mode": "Now"}, {"mode": {"After": "18446744073709551615"}}],
        });
        for value in [given, example(&grant())] {
            assert_eq!(unpack(&pack_as(&grant(), &value, "args").unwrap()), value);
        }
    }

    #[test]
    fn a_mismatch_is_named() {
        for (value, fault) in [
            (
                json!({"gld": 1}),
                "`args` has no `gld`; it has: gold, debt, to, counts, mode, more",
            ),
            (
                json!({"more": [{"gold": 256}]}),
                "`args.more[0].gold` must be a valid u8",
            ),
            (json!({"gold": 1.5}), "`args.gold` must be a valid u8"),
            (
                json!({"counts": {"32768": 1}}),
                "`args.counts's key` must be a valid i16",
            ),
            (
                json!({"mode": "After"}),
                "`args.mode.After` must be a valid u64",
            ),
            (
                json!({"to": "Ada"}),
                "`args.to` must be an entity's 32 hex digits",
            ),
            (json!([]), "`args` must be an object"),
        ] {
            assert_eq!(pack_as(&grant(), &value, "args").unwrap_err(), fault);
        }
    }
}
