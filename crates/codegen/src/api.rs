//! A language-neutral model of what a client can see of a game, with a unique name for each type.

use cellmesh_proto::{
    client::Shape,
    shard::{Manifest, declaration::Sort},
};
use heck::ToUpperCamelCase;

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Type {
    Unit,
    Bool,
    /// The type's name on the wire: `u8` to `i128`.
    Integer(String),
    F32,
    F64,
    Text,
    Bytes,
    Entity,
    Option(Box<Type>),
    List(Box<Type>),
    Map(Box<Type>, Box<Type>),
    /// An index into the definitions.
    Named(usize),
    /// A list or a map that contains itself, or a shape from a newer Cellmesh.
    Any,
}

/// A struct's field, or an enum's variant with its value.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Member {
    /// The name on the wire.
    pub(crate) name: String,
    pub(crate) r#type: Type,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Role {
    Struct,
    Enum,
    /// A component, whose members are the fields that some client may see.
    Component,
    /// A call from a client, with the type of its reply.
    Call(Type),
    ServerCall,
}

#[derive(Debug)]
pub(crate) struct Definition {
    /// An identifier in upper camel case that no other definition has.
    pub(crate) ident: String,
    /// The name on the wire. Two definitions share one if two kinds take the same call in different
    /// shapes.
    pub(crate) name: String,
    pub(crate) role: Role,
    pub(crate) members: Vec<Member>,
}

/// A game's types.
#[derive(Debug, Default)]
pub struct Api {
    pub(crate) game: String,
    /// The names of its kinds of entity.
    pub(crate) kinds: Vec<String>,
    pub(crate) definitions: Vec<Definition>,
    /// Each definition's name, role and members as text, to tell a repeat from another type of the
    /// same name.
    outlines: Vec<String>,
}

fn members(shape: &Shape) -> impl Iterator<Item = (&str, &Shape)> + Clone {
    shape
        .members
        .iter()
        .filter_map(|member| Some((&*member.name, member.shape.as_ref()?)))
}

/// A shape as text, for comparison. Named types appear by name alone, because a recursive type's
/// shape differs with where it is met.
fn outline(shape: &Shape) -> String {
    if !shape.name.is_empty() && matches!(&*shape.r#type, "struct" | "enum" | "ref") {
        return shape.name.clone();
    }
    format!("{}({})", shape.r#type, outline_of(members(shape)))
}

fn outline_of<'a>(members: impl Iterator<Item = (&'a str, &'a Shape)>) -> String {
    members
        .map(|(name, shape)| format!("{name}:{},", outline(shape)))
        .collect()
}

/// Any text as an identifier in upper camel case.
pub(crate) fn identifier(name: &str) -> String {
    let ident = name.to_upper_camel_case();
    if ident.starts_with(char::is_alphabetic) {
        ident
    } else {
        format!("N{ident}")
    }
}

/// Appends underscores until each name differs from the names before it and from those in `taken`.
pub(crate) fn distinct(names: impl IntoIterator<Item = String>, taken: &[&str]) -> Vec<String> {
    names.into_iter().fold(Vec::new(), |mut given, mut name| {
        while given.contains(&name) || taken.contains(&&*name) {
            name.push('_');
        }
        given.push(name);
        given
    })
}

impl Api {
    /// Reads a game's manifest.
    pub fn of(manifest: &Manifest) -> Self {
        let kinds = manifest.schema.iter().flat_map(|schema| &schema.kinds);
        let mut api = Self {
            game: manifest.game.clone(),
            kinds: kinds.clone().map(|kind| kind.name.clone()).collect(),
            ..Self::default()
        };

        for kind in kinds {
            for fields in kind.fields.chunk_by(|a, b| a.component == b.component) {
                let members = fields
                    .iter()
                    .filter_map(|field| Some((&*field.name, field.shape.as_ref()?)));
                api.define(&fields[0].component, Role::Component, members, &[]);
            }
            for call in &kind.calls {
                let reply = call
                    .reply
                    .as_ref()
                    .map_or(Type::Unit, |reply| api.r#type(reply, "Reply", &[]));
                api.define(
                    &call.name,
                    Role::Call(reply),
                    call.args.iter().flat_map(members),
                    &[],
                );
            }
        }

        for call in manifest
            .declarations
            .iter()
            .filter(|declaration| declaration.sort() == Sort::ClientCall)
        {
            api.define(
                &call.name,
                Role::ServerCall,
                call.shape.iter().flat_map(members),
                &[],
            );
        }
        api
    }

    fn define<'a>(
        &mut self,
        name: &str,
        role: Role,
        members: impl Iterator<Item = (&'a str, &'a Shape)> + Clone,
        enclosing: &[(&str, Type)],
    ) -> Type {
        let outline = format!("{name} {role:?} {}", outline_of(members.clone()));
        if let Some(known) = self.outlines.iter().position(|known| *known == outline) {
            return Type::Named(known);
        }

        let suffix = match role {
            Role::Struct | Role::Enum => "Data",
            Role::Component => "Component",
            Role::Call(_) | Role::ServerCall => "Call",
        };
        let plain = identifier(name);
        let index = self.definitions.len();
        let mut idents = [plain.clone(), format!("{plain}{suffix}")]
            .into_iter()
            .chain((2..).map(|n| format!("{plain}{n}")));
        let ident = idents
            .find(|ident| self.definitions.iter().all(|known| known.ident != *ident))
            .unwrap_or_default();

        self.outlines.push(outline);
        self.definitions.push(Definition {
            ident: ident.clone(),
            name: name.to_owned(),
            role,
            members: Vec::new(),
        });

        let enclosing = [enclosing, &[(name, Type::Named(index))]].concat();
        for (name, shape) in members {
            let r#type = self.r#type(shape, &format!("{ident}{}", identifier(name)), &enclosing);
            self.definitions[index].members.push(Member {
                name: name.to_owned(),
                r#type,
            });
        }
        Type::Named(index)
    }

    /// Converts a shape, and defines the named types in it. `nameless` is the name for a struct
    /// that has none, such as that of an enum's variant.
    fn r#type(&mut self, shape: &Shape, nameless: &str, enclosing: &[(&str, Type)]) -> Type {
        let name = if shape.name.is_empty() {
            nameless
        } else {
            &shape.name
        };
        let mut inner = |index: usize| {
            let enclosing = [enclosing, &[(&*shape.name, Type::Any)]].concat();
            Box::new(members(shape).nth(index).map_or(Type::Any, |(_, shape)| {
                self.r#type(shape, nameless, &enclosing)
            }))
        };
        match &*shape.r#type {
            "unit" => Type::Unit,
            "bool" => Type::Bool,
            "f32" => Type::F32,
            "f64" => Type::F64,
            "string" => Type::Text,
            "bytes" => Type::Bytes,
            "entity" => Type::Entity,
            "option" => Type::Option(inner(0)),
            "list" => Type::List(inner(0)),
            "map" => Type::Map(inner(0), inner(1)),
            "struct" => self.define(name, Role::Struct, members(shape), enclosing),
            "enum" => self.define(name, Role::Enum, members(shape), enclosing),
            "ref" => enclosing
                .iter()
                .rfind(|(known, _)| *known == name)
                .map_or(Type::Any, |(_, it)| it.clone()),
            other
                if matches!(
                    other.strip_prefix(['u', 'i']),
                    Some("8" | "16" | "32" | "64" | "128")
                ) =>
            {
                Type::Integer(other.to_owned())
            }
            _ => Type::Any,
        }
    }

    /// Whether `wanted` holds for a type or for any type inside it. The search descends only into
    /// the types for which `enters` holds.
    pub(crate) fn contains(
        &self,
        r#type: &Type,
        enters: impl Fn(&Type) -> bool,
        wanted: impl Fn(&Type) -> bool,
    ) -> bool {
        let mut seen = Vec::new();
        let mut open = vec![r#type];
        while let Some(next) = open.pop() {
            match next {
                _ if wanted(next) => return true,
                _ if !enters(next) || seen.contains(&next) => continue,
                Type::Option(item) | Type::List(item) => open.push(item),
                Type::Map(key, value) => open.extend([&**key, value]),
                Type::Named(index) => open.extend(
                    self.definitions[*index]
                        .members
                        .iter()
                        .map(|member| &member.r#type),
                ),
                _ => {}
            }
            seen.push(next);
        }
        false
    }
}
