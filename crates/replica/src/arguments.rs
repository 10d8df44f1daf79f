//! Finding the names in a call's arguments that the game does not know.

use std::fmt;

use cellmesh_proto::client::Shape;

use crate::Value;

/// A name in a call's arguments that the game's type lacks. The server would silently ignore the
/// name, and use a default for the field that was meant.
#[derive(Debug, PartialEq, Eq)]
pub struct UnknownName {
    /// The path from the arguments' root, ending with the unknown name.
    path: Vec<String>,
    /// The names that the type has.
    known: Vec<String>,
}

impl fmt::Display for UnknownName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let known = if self.known.is_empty() {
            "none".to_owned()
        } else {
            self.known.join(", ")
        };
        write!(
            f,
            "there is no argument `{:.200}`; the game has: {known}",
            self.path.join(".")
        )
    }
}

/// Removes every name that `shape` lacks from `args`, at any depth, and returns the first one
/// found. A value of the wrong type is left for the server to refuse.
pub fn remove_unknown_names(shape: &Shape, args: &mut Value) -> Option<UnknownName> {
    let mut walk = Walk::default();
    walk.visit(shape, args);
    walk.first
}

#[derive(Default)]
struct Walk<'s> {
    /// The shapes around the present value, outermost first, which a `ref` refers to.
    enclosing: Vec<&'s Shape>,
    path: Vec<String>,
    first: Option<UnknownName>,
}

fn member<'s>(shape: &'s Shape, name: &str) -> Option<&'s Shape> {
    shape
        .members
        .iter()
        .find(|member| member.name == name)?
        .shape
        .as_ref()
}

impl<'s> Walk<'s> {
    fn visit(&mut self, shape: &'s Shape, value: &mut Value) {
        let Some(shape) = self.resolve(shape) else {
            return;
        };
        self.enclosing.push(shape);
        match (shape.r#type.as_str(), value) {
            ("struct", Value::Map(fields)) => {
                fields.retain_mut(|(name, value)| self.visit_field(shape, name, value));
            }
            ("enum", Value::Map(variants)) => {
                for (name, value) in variants {
                    let name = name.as_str().unwrap_or_default();
                    self.descend(name.to_owned(), member(shape, name), value);
                }
            }
            ("list", Value::Array(items)) => {
                for (index, item) in items.iter_mut().enumerate() {
                    self.descend(index.to_string(), member(shape, "item"), item);
                }
            }
            ("map", Value::Map(entries)) => {
                for (key, value) in entries {
                    self.descend("key".to_owned(), member(shape, "key"), key);
                    self.descend(key.to_string(), member(shape, "value"), value);
                }
            }
            ("option", value) if !value.is_nil() => {
                if let Some(item) = member(shape, "item") {
                    self.visit(item, value);
                }
            }
            _ => {}
        }
        self.enclosing.pop();
    }

    fn resolve(&self, shape: &'s Shape) -> Option<&'s Shape> {
        if shape.r#type != "ref" {
            return Some(shape);
        }
        // Visiting an option does not descend into the value, so an option that holds only itself
        // would recurse for ever.
        let mut options = self
            .enclosing
            .iter()
            .rev()
            .take_while(|outer| outer.r#type == "option");
        if options.any(|outer| outer.name == shape.name) {
            return None;
        }
        self.enclosing
            .iter()
            .rfind(|outer| outer.name == shape.name)
            .copied()
    }

    /// Visits one field's value. Returns false if the struct has no such field.
    fn visit_field(&mut self, of_struct: &'s Shape, name: &Value, value: &mut Value) -> bool {
        let Some(name) = name.as_str() else {
            return true;
        };
        let field = member(of_struct, name);
        if field.is_none() && self.first.is_none() {
            let path = [&self.path[..], &[name.to_owned()]].concat();
            let known = of_struct
                .members
                .iter()
                .map(|member| member.name.clone())
                .collect();
            self.first = Some(UnknownName { path, known });
        }
        self.descend(name.to_owned(), field, value);
        field.is_some()
    }

    fn descend(&mut self, step: String, shape: Option<&'s Shape>, value: &mut Value) {
        let can_hold_names = matches!(value, Value::Map(_) | Value::Array(_));
        if can_hold_names && let Some(shape) = shape {
            self.path.push(step);
            self.visit(shape, value);
            self.path.pop();
        }
    }
}

#[cfg(test)]
mod tests {
    use cellmesh_proto::client::shape::Member;

    use super::*;
    use crate::named;

    fn shape(r#type: &str, name: &str, members: &[(&str, Shape)]) -> Shape {
        let members = members.iter().map(|(name, shape)| Member {
            name: name.to_string(),
            shape: Some(shape.clone()),
        });
        Shape {
            r#type: r#type.to_owned(),
            name: name.to_owned(),
            members: members.collect(),
        }
    }

    #[test]
    fn a_name_is_found_and_removed_at_any_depth() {
        let inner = shape(
            "list",
            "",
            &[(
                "item",
                shape("option", "", &[("item", shape("ref", "Item", &[]))]),
            )],
        );
        let item = shape(
            "struct",
            "Item",
            &[("count", shape("u32", "", &[])), ("contents", inner)],
        );
        let by_slot = shape(
            "map",
            "",
            &[("key", shape("u32", "", &[])), ("value", item)],
        );
        let call = shape(
            "struct",
            "Give",
            &[("gift", shape("enum", "Gift", &[("Items", by_slot)]))],
        );
        let give = |innermost: Value| {
            let pouch = named([("contents", Value::Array(vec![Value::Nil, innermost]))]);
            named([(
                "gift",
                named([("Items", Value::Map(vec![(7.into(), pouch)]))]),
            )])
        };

        let mut args = give(named([("cuont", 2.into()), ("count", 1.into())]));
        let unknown = remove_unknown_names(&call, &mut args).unwrap();
        assert_eq!(
            unknown.to_string(),
            "there is no argument `gift.Items.7.contents.1.cuont`; the game has: count, contents"
        );
        assert_eq!(args, give(named([("count", 1.into())])));
        assert_eq!(remove_unknown_names(&call, &mut args), None);
    }

    #[test]
    fn an_option_that_holds_only_itself_ends() {
        let endless = shape(
            "option",
            "Endless",
            &[("item", shape("ref", "Endless", &[]))],
        );
        assert_eq!(remove_unknown_names(&endless, &mut named([])), None);
    }
}
