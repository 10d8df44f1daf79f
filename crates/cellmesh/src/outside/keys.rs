//! Index keys: byte strings that sort in the same order as the values they encode.
//!
//! Keys are stored in SQL, so this encoding must not change. A key is its fields' encodings, one
//! after another. Each starts with a tag:
//!
//! | Tag | Value | Followed by |
//! |---|---|---|
//! | 0 | `None` | Nothing |
//! | 1 | A bool | Its MessagePack marker |
//! | 2 | A float | Its `f64` bits: all inverted if negative, else with the sign bit set |
//! | 3 | Text or bytes | The bytes, with 0 escaped as `0, 0xff`, and then `0, 0` |
//! | 0x3f - n | A negative integer | Its n significant bytes, big-endian |
//! | 0x40 + n | Any other integer | Its n significant bytes, big-endian |
//! | 0x70 | An id, or an integer above `u64::MAX` | Its 16 bytes |

use cellmesh_proto::client::Shape;
use prost::Message;
use rmp::Marker;

use crate::{
    component::{Field, FieldSpec},
    data::{Decoded, Reader, Writer},
    ids::digest,
};

/// Appended to a key prefix, this sorts after every key with that prefix: no tag is 0xff, and an
/// entity id has only 16 bytes.
pub(super) const END: [u8; 17] = [0xff; 17];
/// A longer text sorts by its start, and then by a digest.
const TEXT_BYTES_MAX: usize = 128;

/// An index's id in SQL. It is a digest of the component's and the fields' names, so a change of
/// fields makes a new index.
pub(crate) fn index_id(component: &str, fields: &[FieldSpec], places: &[usize]) -> i64 {
    // Types are left out of the id: integers of all widths have the same keys, and no key holds a
    // type's name.
    let field = |place: &usize| [fields[*place].name.as_bytes(), b"\0"].concat();
    i64::from_be_bytes(digest(&[
        component.as_bytes(),
        &places.iter().flat_map(field).collect::<Vec<_>>(),
    ]))
}

/// An id for each field of a component that profiles include: those both persisted and public.
pub(crate) fn profile_ids(component: &str, fields: &[FieldSpec]) -> impl Iterator<Item = i64> {
    let shown = fields.iter().filter(|field| field.persist && field.public);
    shown.map(move |field| {
        i64::from_be_bytes(digest(&[
            b"profile",
            component.as_bytes(),
            field.name.as_bytes(),
        ]))
    })
}

/// Whether the values of a type have an order.
pub(crate) fn is_ordered(shape: &Shape) -> bool {
    let members = || {
        shape
            .members
            .iter()
            .filter_map(|member| member.shape.as_ref())
    };
    match &*shape.r#type {
        "option" => members().all(is_ordered),
        "enum" => members().all(|variant| variant.r#type == "unit"),
        other => !["struct", "list", "map", "ref", "i128"].contains(&other),
    }
}

/// A field's name and shape. This changes whenever the field's keys may have changed.
pub(crate) fn fingerprint(field: &FieldSpec) -> Vec<u8> {
    [field.name.as_bytes(), &(field.shape)().encode_to_vec()].concat()
}

pub(crate) fn push(key: &mut Vec<u8>, value: &dyn Field) {
    let mut writer = Writer::default();
    value.write(&mut writer);
    push_encoded(key, &writer.finish()).expect("a value can be read as what it was written as");
}

fn push_encoded(key: &mut Vec<u8>, value: &[u8]) -> Decoded<()> {
    let mut reader = Reader::new(value);
    match Marker::from_u8(value[0]) {
        Marker::Null => key.push(0),
        Marker::False | Marker::True => key.extend([1, value[0]]),
        Marker::F32 | Marker::F64 => {
            // Adding zero makes a negative zero positive.
            let bits = (reader.f64()? + 0.0).to_bits();
            key.push(2);
            key.extend(
                if bits >> 63 == 1 {
                    !bits
                } else {
                    bits | 1 << 63
                }
                .to_be_bytes(),
            );
        }
        Marker::FixStr(_) | Marker::Str8 | Marker::Str16 | Marker::Str32 => {
            push_text(key, reader.str()?.as_bytes())
        }
        Marker::Bin8 | Marker::Bin16 | Marker::Bin32 => push_text(key, reader.bin()?),
        // An id, or an integer above `u64::MAX`.
        Marker::FixExt16 => key.extend([&[0x70], &value[2..]].concat()),
        _ => {
            let number: i128 = reader.int()?;
            let width = (128
                - if number < 0 {
                    number.leading_ones()
                } else {
                    number.leading_zeros()
                })
            .div_ceil(8) as u8;
            key.push(if number < 0 {
                0x3f - width
            } else {
                0x40 + width
            });
            key.extend(&number.to_be_bytes()[16 - usize::from(width)..]);
        }
    }
    Ok(())
}

fn push_text(key: &mut Vec<u8>, text: &[u8]) {
    let (start, rest) = text.split_at(text.len().min(TEXT_BYTES_MAX));
    let rest = (!rest.is_empty()).then(|| digest::<16>(&[rest]));
    key.push(3);
    for byte in start.iter().chain(rest.iter().flatten()) {
        key.extend(if *byte == 0 {
            &[0, 0xff]
        } else {
            std::slice::from_ref(byte)
        });
    }
    key.extend([0, 0]);
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::Data;

    fn key<A: Data, B: Data>((first, second): &(A, B)) -> Vec<u8> {
        let mut key = Vec::new();
        push(&mut key, first);
        push(&mut key, second);
        key
    }

    proptest! {
        #[test]
        fn keys_sort_as_their_values(
            texts in any::<[Option<()>; 2]>().prop_flat_map(|it| it.map(|some| "[\0ab\u{ff}]{0,3}".prop_map(move |text| some.map(|()| text)))),
            numbers in any::<[(i64, u8); 2]>(),
            wide in any::<[(u128, u8); 2]>(),
            floats in [-1e9f32..1e9, -1e9f32..1e9],
        ) {
            let [a, b] = [0, 1].map(|at| (texts[at].clone(), numbers[at].0 >> (numbers[at].1 % 64)));
            prop_assert_eq!(key(&a).cmp(&key(&b)), a.cmp(&b));
            let [a, b] = [0, 1].map(|at| (wide[at].0 >> (wide[at].1 % 128), floats[at]));
            prop_assert_eq!(Some(key(&a).cmp(&key(&b))), a.partial_cmp(&b));
        }
    }

    #[test]
    fn stored_keys_keep_their_bytes() {
        assert_eq!(
            key(&("a\0".to_owned(), -300i32)),
            [3, b'a', 0, 0xff, 0, 0, 0x3d, 0xfe, 0xd4]
        );
        assert_ne!(key(&("a".repeat(200), ())), key(&("a".repeat(201), ())));
    }
}
