//! JSON and RON: a list of rows, or an object of rows by their keys; alone or as the only member of
//! an object.

use std::fmt;

use serde::{
    Deserialize, Deserializer,
    de::{MapAccess, SeqAccess, Visitor},
};

use crate::sheet::{Cell, Node, name_of};

const EXPECTED: &str =
    "expected a list of rows, or an object of rows by their keys, each with named members";

/// Any value, with its members in the order and under the names that the file has.
struct Raw(Node);

/// An untagged enum makes serde buffer the value. Only through that buffer does RON keep a bare
/// name, as in `slot: Head`.
#[derive(Deserialize)]
#[serde(untagged)]
enum Buffered {
    Value(Raw),
}

pub(super) fn json(text: &str) -> Result<Vec<Node>, String> {
    let Raw(root) =
        serde_json::from_str(text).map_err(|error| format!("it is not JSON: {error}"))?;
    rows(root, false)
}

pub(super) fn ron(text: &str) -> Result<Vec<Node>, String> {
    let parsed = ron::from_str(text)
        .map_err(|it| format!("it is not RON: on line {}, {}", it.span.end.line, it.code));
    let Buffered::Value(Raw(root)) = parsed?;
    rows(root, true)
}

fn rows(root: Node, has_type_names: bool) -> Result<Vec<Node>, String> {
    let is_row = |node: &Node| matches!(node, Node::Struct(_)) || node.is_empty();
    match root {
        Node::List(rows) if rows.iter().all(is_row) => Ok(rows
            .into_iter()
            .map(|row| tidy(row, has_type_names))
            .collect()),
        Node::Struct(mut members) => {
            members.retain(|(name, _)| !name.starts_with('#'));
            if matches!(&members[..], [(_, only)] if holds_rows(only)) {
                rows(members.remove(0).1, has_type_names)
            } else if members
                .iter()
                .all(|(_, row)| matches!(row, Node::Struct(_)))
            {
                rows_by_key(members, has_type_names)
            } else {
                Err(EXPECTED.to_owned())
            }
        }
        _ => Err(EXPECTED.to_owned()),
    }
}

/// Whether an object's only member is the table itself, rather than the table's only row.
fn holds_rows(node: &Node) -> bool {
    let first_name = |node: &Node| match node {
        Node::Struct(members) => members.first().map(|(name, _)| name.clone()),
        _ => None,
    };
    match node {
        Node::List(_) => true,
        Node::Struct(members) => match &members[..] {
            [] => false,
            [(_, only)] => holds_rows(only),
            [(_, first), others @ ..] => {
                first_name(first).is_some()
                    && others
                        .iter()
                        .all(|(_, it)| first_name(it) == first_name(first))
            }
        },
        Node::Leaf(..) => false,
    }
}

/// Each row gets its key as a first column: `id`, or `key` if the rows have an `id` that is
/// something else.
fn rows_by_key(members: Vec<(String, Node)>, has_type_names: bool) -> Result<Vec<Node>, String> {
    let rows = Vec::from_iter(
        members
            .into_iter()
            .map(|(key, row)| (key, tidy(row, has_type_names))),
    );
    let is_free = |column: &&str| {
        rows.iter().all(|(key, row)| {
            row.member(column)
                .is_none_or(|own| own.cells().map(Cell::text).eq([key.clone()]))
        })
    };
    let column = ["id", "key"]
        .into_iter()
        .find(is_free)
        .ok_or("its rows have keys, and other values as `id` and `key`")?;

    let are_numbers = rows.iter().all(|(key, _)| {
        key.parse::<i64>()
            .is_ok_and(|number| number.to_string() == *key)
    });
    let with_key = |(key, row): (String, Node)| {
        let cell = if are_numbers {
            Cell::Typed(key)
        } else {
            Cell::Quoted(key)
        };
        let mut members = vec![(column.to_owned(), Node::Leaf(cell, None))];
        if let Node::Struct(own) = row {
            members.extend(own.into_iter().filter(|(name, _)| name != column));
        }
        Node::Struct(members)
    };
    Ok(rows.into_iter().map(with_key).collect())
}

/// Normalises the members' names, and drops members that begin with `#`. In RON, `Item(hp: 1)`
/// becomes `(hp: 1)`.
fn tidy(node: Node, has_type_names: bool) -> Node {
    let is_type = |(name, node): &(String, Node)| {
        name.starts_with(char::is_uppercase) && matches!(node, Node::Struct(_))
    };
    match node {
        Node::Struct(mut members)
            if has_type_names && matches!(&members[..], [only] if is_type(only)) =>
        {
            tidy(members.remove(0).1, true)
        }
        Node::Struct(members) => {
            let members = members
                .into_iter()
                .filter(|(name, _)| !name.starts_with('#'));
            Node::Struct(
                members
                    .map(|(name, node)| (name_of(&name), tidy(node, has_type_names)))
                    .collect(),
            )
        }
        Node::List(items) => Node::List(
            items
                .into_iter()
                .map(|item| tidy(item, has_type_names))
                .collect(),
        ),
        leaf @ Node::Leaf(..) => leaf,
    }
}

impl<'de> Deserialize<'de> for Raw {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(AnyValue).map(Self)
    }
}

struct AnyValue;

macro_rules! leaves {
    ($($method:ident($($value:ident: $type:ty)?) => $cell:expr;)*) => {$(
        fn $method<E>(self $(, $value: $type)?) -> Result<Node, E> {
            Ok(Node::Leaf($cell, None))
        }
    )*};
}

impl<'de> Visitor<'de> for AnyValue {
    type Value = Node;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a value")
    }

    leaves! {
        visit_none() => Cell::Empty;
        visit_unit() => Cell::Empty;
        visit_bool(value: bool) => Cell::Bool(value);
        visit_i64(value: i64) => Cell::Int(value);
        visit_u64(value: u64) => value.try_into().map_or_else(|_| Cell::Broken(format!("{value} is too large")), Cell::Int);
        visit_f64(value: f64) => Cell::Float(value);
        visit_str(text: &str) => Cell::Quoted(text.to_owned());
    }

    fn visit_some<D: Deserializer<'de>>(self, deserializer: D) -> Result<Node, D::Error> {
        deserializer.deserialize_any(self)
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<Node, A::Error> {
        let items = std::iter::from_fn(|| items.next_element().transpose());
        items
            .map(|item| item.map(|Raw(node)| node))
            .collect::<Result<_, _>>()
            .map(Node::List)
    }

    fn visit_map<A: MapAccess<'de>>(self, mut members: A) -> Result<Node, A::Error> {
        let members = std::iter::from_fn(|| members.next_entry().transpose());
        let named = |(Raw(name), Raw(node))| (name.cells().map(Cell::text).collect(), node);
        members
            .map(|member| member.map(named))
            .collect::<Result<_, _>>()
            .map(Node::Struct)
    }
}
