//! Types for the SDK in `clients/web/sdk`. docs/web-client.md says what each shape is there.

use std::{collections::BTreeMap, iter};

use heck::ToKebabCase;

use crate::{
    Api, File,
    api::{Definition, Role, Type, distinct, identifier},
};

/// The names that the generated module itself uses, which a game's types must not shadow.
const TAKEN: [&str; 4] = ["EntityId", "Map", "Uint8Array", "Unshaped"];

const UNSHAPED: &str = "
/** A server call comes with no shape, so a map in it is an object unless it holds a key that an object cannot. */
export type Unshaped<T> = T extends Uint8Array
  ? T
  : T extends Map<infer Key, infer Value>
    ? Map<Unshaped<Key>, Unshaped<Value>> | { [key: string]: Unshaped<Value> }
    : { [Name in keyof T]: Unshaped<T[Name]> };
";

/// One module, which imports nothing. It exports one value, which gives a `Client` the game's
/// types.
pub fn write(api: &Api) -> Vec<File> {
    let names = iter::once(identifier(&api.game)).chain(
        api.definitions
            .iter()
            .map(|definition| definition.ident.clone()),
    );
    let mut idents = distinct(names, &TAKEN);
    let game = idents.remove(0);
    let module = Module { api, idents };

    let mut text = format!(
        "// The game {}, as `cellmesh codegen` has written it. Do not edit.\n",
        quoted(&api.game)
    );
    text += &format!("\n/** For `new Client({game})`. */\n");
    text += &format!(
        "export const {game} = {{ game: {} }} as {{ game: string; types?: {game} }};\n",
        quoted(&api.game)
    );
    text += &format!("\nexport type {game} = {};\n", module.game());
    text += "\n/** 32 hex digits. */\nexport type EntityId = string;\n";

    if (0..api.definitions.len()).any(|index| module.is_unshaped(index)) {
        text += UNSHAPED;
    }
    for (ident, definition) in module.idents.iter().zip(&api.definitions) {
        text += &format!(
            "\nexport type {ident} ={};\n",
            module.definition(definition)
        );
    }

    vec![File {
        name: format!("{}.ts", identifier(&api.game).to_kebab_case()),
        text,
    }]
}

struct Module<'a> {
    api: &'a Api,
    /// The TypeScript identifier of each definition.
    idents: Vec<String>,
}

impl Module<'_> {
    fn game(&self) -> String {
        let [mut components, mut calls, mut server_calls] =
            [const { BTreeMap::<&str, Vec<String>>::new() }; 3];
        for (index, (ident, it)) in self.idents.iter().zip(&self.api.definitions).enumerate() {
            let (table, entry) = match &it.role {
                Role::Struct | Role::Enum => continue,
                Role::Component => (&mut components, ident.clone()),
                Role::Call(reply) => (
                    &mut calls,
                    format!("{{ args: {ident}; reply: {} }}", self.spell(reply)),
                ),
                Role::ServerCall if self.is_unshaped(index) => {
                    (&mut server_calls, format!("Unshaped<{ident}>"))
                }
                Role::ServerCall => (&mut server_calls, ident.clone()),
            };
            table.entry(&it.name).or_default().push(entry);
        }

        let kinds = String::from_iter(
            self.api
                .kinds
                .iter()
                .map(|kind| format!("\n    | {}", quoted(kind))),
        );
        let mut text = format!(
            "{{\n  kinds:{};\n",
            if kinds.is_empty() { " never" } else { &kinds }
        );
        for (title, table) in [
            ("components", components),
            ("calls", calls),
            ("serverCalls", server_calls),
        ] {
            let entries = table.iter().map(|(name, namesakes)| {
                format!("    {}: {};\n", key(name), namesakes.join(" | "))
            });
            text += &format!("  {title}: {{\n{}  }};\n", String::from_iter(entries));
        }
        text + "}"
    }

    /// The right-hand side of a type alias. Aliases are used because an interface is not assignable
    /// to the SDK's `Record<string, unknown>`.
    fn definition(&self, it: &Definition) -> String {
        let members =
            String::from_iter(
                it.members
                    .iter()
                    .map(|member| match (&it.role, &member.r#type) {
                        (Role::Enum, Type::Unit) => format!("\n  | {}", quoted(&member.name)),
                        (Role::Enum, value) => {
                            format!("\n  | {{ {}: {} }}", key(&member.name), self.spell(value))
                        }
                        (_, value) => format!("\n  {}: {};", key(&member.name), self.spell(value)),
                    }),
            );
        match (&it.role, members.is_empty()) {
            (Role::Enum, true) => " never".to_owned(),
            (Role::Enum, false) => members,
            // `{}` would take anything.
            (_, true) => " { [name: string]: never }".to_owned(),
            (_, false) => format!(" {{{members}\n}}"),
        }
    }

    fn spell(&self, r#type: &Type) -> String {
        match r#type {
            Type::Unit => "null".to_owned(),
            Type::Bool => "boolean".to_owned(),
            Type::Integer(name) if is_wide(name) => "number | bigint".to_owned(),
            Type::Integer(_) | Type::F32 | Type::F64 => "number".to_owned(),
            Type::Text => "string".to_owned(),
            Type::Bytes => "Uint8Array".to_owned(),
            Type::Entity => "EntityId".to_owned(),
            Type::Option(item) => format!("{} | null", self.spell(item)),
            Type::List(item) => match self.spell(item) {
                union if union.contains('|') => format!("({union})[]"),
                item => format!("{item}[]"),
            },
            Type::Map(key, value) => match self.object_key(key) {
                Some(key) => format!("{{ {key}: {} }}", self.spell(value)),
                None => format!("Map<{}, {}>", self.spell(key), self.spell(value)),
            },
            Type::Named(index) => self.idents[*index].clone(),
            Type::Any => "unknown".to_owned(),
        }
    }

    /// The index signature of a map with such keys, if the SDK decodes that map as an object.
    fn object_key(&self, key: &Type) -> Option<String> {
        let is_plain = |it: &Definition| {
            it.role == Role::Enum && it.members.iter().all(|member| member.r#type == Type::Unit)
        };
        match key {
            Type::Integer(name) if is_wide(name) => Some("[key: string]".to_owned()),
            Type::Integer(_) | Type::F32 | Type::F64 => Some("[key: number]".to_owned()),
            Type::Text | Type::Entity => Some(format!("[key: {}]", self.spell(key))),
            Type::Bool => Some("[key in 'false' | 'true']?".to_owned()),
            Type::Named(index) if is_plain(&self.api.definitions[*index]) => {
                Some(format!("[key in {}]?", self.spell(key)))
            }
            _ => None,
        }
    }

    /// Whether a definition is a server call in which the SDK may give an object in place of a
    /// `Map`.
    fn is_unshaped(&self, index: usize) -> bool {
        let is_map = |it: &Type| matches!(it, Type::Map(key, _) if self.object_key(key).is_none());
        self.api.definitions[index].role == Role::ServerCall
            && self.api.contains(&Type::Named(index), |_| true, is_map)
    }
}

/// Whether an integer may be beyond 2^53.
fn is_wide(integer: &str) -> bool {
    integer.ends_with("64") || integer.ends_with("128")
}

fn key(name: &str) -> String {
    let is_plain = name.starts_with(|it: char| it.is_ascii_alphabetic() || it == '_')
        && name
            .chars()
            .all(|it| it.is_ascii_alphanumeric() || it == '_');
    if is_plain {
        name.to_owned()
    } else {
        quoted(name)
    }
}

/// A string literal. Every escape that Rust writes is also valid in JavaScript.
fn quoted(text: &str) -> String {
    format!("'{}'", text.escape_default())
}
