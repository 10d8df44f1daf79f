//! XML: each element under the root is a row, and its attributes and children are the columns.

use std::collections::HashSet;

use roxmltree::{Document, Node as Element};

use super::DEPTH_MAX;
use crate::sheet::{Cell, Node, name_of};

/// The encoding that the XML declaration names. A declaration that can be read as ASCII is not
/// UTF-16, whatever it says.
pub(super) fn declared_encoding(bytes: &[u8]) -> Option<&str> {
    let declaration = str::from_utf8(
        bytes
            .strip_prefix(b"<?xml")?
            .split(|byte| *byte == b'>')
            .next()?,
    )
    .ok()?;
    declaration
        .split_once("encoding")?
        .1
        .split(['"', '\''])
        .nth(1)
        .filter(|name| !name.eq_ignore_ascii_case("utf-16"))
}

pub(super) fn read(text: &str) -> Result<Vec<Node>, String> {
    let document =
        Document::parse(text.trim_start()).map_err(|error| format!("it is not XML: {error}"))?;
    let rows = Vec::from_iter(children(document.root_element()));
    let mut repeated = Repeated::new();
    for parent in rows.iter().flat_map(Element::descendants) {
        if parent.ancestors().nth(DEPTH_MAX + 2).is_some() {
            return Err(format!("it nests more than {DEPTH_MAX} deep"));
        }
        let mut seen = HashSet::new();
        repeated.extend(
            children(parent)
                .filter(|child| !seen.insert(name(*child)))
                .map(|it| (name(parent), name(it))),
        );
    }
    Ok(rows
        .into_iter()
        .map(|row| Node::Struct(members(row, &repeated)))
        .collect())
}

/// The `(parent, child)` names for which some parent has several such children. Such a child is a
/// list everywhere, even where there is only one.
type Repeated = HashSet<(String, String)>;

fn name(element: Element<'_, '_>) -> String {
    name_of(element.tag_name().name())
}

fn children<'a, 'input>(parent: Element<'a, 'input>) -> impl Iterator<Item = Element<'a, 'input>> {
    parent.children().filter(Element::is_element)
}

fn text_of(element: Element<'_, '_>) -> Node {
    let text = String::from_iter(
        element
            .children()
            .filter(Element::is_text)
            .filter_map(|child| child.text()),
    );
    Node::Leaf(Cell::typed(&text), None)
}

fn members(element: Element<'_, '_>, repeated: &Repeated) -> Vec<(String, Node)> {
    let attributes = element
        .attributes()
        .filter(|attribute| attribute.namespace().is_none());
    let mut members = Vec::from_iter(attributes.map(|attribute| {
        (
            name_of(attribute.name()),
            Node::Leaf(Cell::typed(attribute.value()), None),
        )
    }));
    for child in children(element) {
        let pair = (name(element), name(child));
        let value = value(child, repeated);
        match members.iter_mut().find(|(name, _)| *name == pair.1) {
            Some((_, Node::List(items))) if repeated.contains(&pair) => items.push(value),
            _ if repeated.contains(&pair) => members.push((pair.1, Node::List(vec![value]))),
            _ => members.push((pair.1, value)),
        }
    }
    members.extend(
        Some(text_of(element))
            .filter(|text| !text.is_empty())
            .map(|text| ("text".to_owned(), text)),
    );
    members
}

/// An element's value. A wrapper such as `<drops><drop/></drops>` becomes the list itself.
fn value(element: Element<'_, '_>, repeated: &Repeated) -> Node {
    let is_plural_of = |child: &str| {
        name(element)
            .strip_prefix(child)
            .is_some_and(|rest| ["s", "es"].contains(&rest))
    };
    let mut members = members(element, repeated);
    match &members[..] {
        [] => Node::EMPTY,
        [(only, _)] if only == "text" && !text_of(element).is_empty() => members.remove(0).1,
        [(child, Node::List(_))] if repeated.contains(&(name(element), child.clone())) => {
            members.remove(0).1
        }
        [(child, _)] if is_plural_of(child) => Node::List(vec![members.remove(0).1]),
        _ => Node::Struct(members),
    }
}
