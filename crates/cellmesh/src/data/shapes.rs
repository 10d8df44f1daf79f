//! Describing types to clients.
#![allow(missing_docs, reason = "only generated code names these")]

use std::any::TypeId;

use cellmesh_proto::client::{Shape, shape::Member};

type Describe = fn(&mut Shapes) -> Shape;

/// The stack of types that enclose the one being described. A recursive type is described once, and
/// is a `ref` wherever it recurs.
#[derive(Debug, Default)]
pub struct Shapes(Vec<TypeId>);

impl Shapes {
    pub fn plain(&mut self, r#type: &str, members: &[(&str, Describe)]) -> Shape {
        let member = |(name, shape): &(&str, Describe)| Member {
            name: (*name).to_owned(),
            shape: Some(shape(self)),
        };
        Shape {
            r#type: r#type.to_owned(),
            name: String::new(),
            members: members.iter().map(member).collect(),
        }
    }

    pub fn named<T: 'static>(
        &mut self,
        r#type: &str,
        name: &str,
        members: &[(&str, Describe)],
    ) -> Shape {
        self.wrapper::<T>(name, |shapes| shapes.plain(r#type, members))
    }

    /// Describes a type that is encoded as an inner type. The inner type's name, if it has one,
    /// wins over `name`.
    pub fn wrapper<T: 'static>(
        &mut self,
        name: &str,
        inner: impl FnOnce(&mut Self) -> Shape,
    ) -> Shape {
        if self.0.contains(&TypeId::of::<T>()) {
            return Shape {
                name: name.to_owned(),
                ..self.plain("ref", &[])
            };
        }
        self.0.push(TypeId::of::<T>());
        let shape = inner(self);
        self.0.pop();
        if shape.name.is_empty() {
            Shape {
                name: name.to_owned(),
                ..shape
            }
        } else {
            shape
        }
    }
}
