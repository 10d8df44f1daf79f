//! Types for `cellmesh-client`.

use heck::{ToShoutySnakeCase, ToSnakeCase};

use crate::{
    Api, File,
    api::{Role, Type, distinct, identifier},
};

const KEYWORDS: &str = "abstract as async await become box break const continue crate do dyn else enum extern false final fn for \
    gen if impl in let loop macro match mod move mut override priv pub ref return self static struct super trait true try \
    type typeof unsafe unsized use virtual where while yield";

/// One module, for `mod` or `include!`.
pub fn write(api: &Api) -> Vec<File> {
    let mut text = format!(
        "// The game {:?}, as `cellmesh codegen` has written it. Do not edit.\n\n",
        api.game
    );
    text += "/// The names of the kinds of entity.\n#[allow(dead_code, missing_docs, unreachable_pub)]\npub mod kinds {\n";
    for (ident, kind) in distinct(
        api.kinds
            .iter()
            .map(|kind| identifier(kind).to_shouty_snake_case()),
        &[],
    )
    .iter()
    .zip(&api.kinds)
    {
        text += &format!("    pub const {ident}: &str = {kind:?};\n");
    }
    text += "}\n";

    text.extend((0..api.definitions.len()).map(|index| definition(api, index)));
    vec![File {
        name: format!("{}.rs", identifier(&api.game).to_snake_case()),
        text,
    }]
}

fn definition(api: &Api, index: usize) -> String {
    let own = Type::Named(index);
    let it = &api.definitions[index];
    let idents = if it.role == Role::Enum {
        distinct(
            it.members.iter().map(|member| identifier(&member.name)),
            &["Self", "Unknown"],
        )
    } else {
        distinct(
            it.members
                .iter()
                .map(|member| identifier(&member.name).to_snake_case()),
            &Vec::from_iter(KEYWORDS.split(' ')),
        )
    };

    let members = idents.iter().zip(&it.members).map(|(ident, member)| {
        let name = &member.name;
        let r#type = spell(api, &member.r#type, Some(&own));
        match it.role {
            Role::Enum if member.r#type == Type::Unit => format!("        {name:?} => {ident},\n"),
            Role::Enum => format!("        {name:?} => {ident}({type}),\n"),
            _ => format!("        {name:?} => {ident}: {type},\n"),
        }
    });

    let derives = if is_ordered(api, &own) {
        "    #[derive(Eq, Hash, Ord, PartialOrd)]\n"
    } else {
        ""
    };
    let ident = spell(api, &own, None);
    let name = &it.name;
    let members = String::from_iter(members);
    let (keyword, role) = match &it.role {
        Role::Struct => ("struct", String::new()),
        Role::Enum => ("enum", String::new()),
        Role::Component => ("struct", format!(" is component {name:?}")),
        Role::Call(reply) => (
            "struct",
            format!(" is call {name:?} -> {}", spell(api, reply, None)),
        ),
        Role::ServerCall => ("struct", format!(" is server_call {name:?}")),
    };

    format!(
        "\n::cellmesh_client::define! {{\n{derives}    {keyword} {ident} {{\n{members}    }}{role}\n}}\n"
    )
}

fn is_ordered(api: &Api, r#type: &Type) -> bool {
    !api.contains(
        r#type,
        |_| true,
        |it| matches!(it, Type::F32 | Type::F64 | Type::Any),
    )
}

/// The Rust spelling of a type. A standard type gets its full path if the game has a type of the
/// same name. A type that contains `owner` without a list or a map in between is boxed, so that its
/// size is finite.
fn spell(api: &Api, r#type: &Type, owner: Option<&Type>) -> String {
    let path = |name: &str, path: &str| {
        if api
            .definitions
            .iter()
            .any(|definition| definition.ident == name)
        {
            format!("::std::{path}::{name}")
        } else {
            name.to_owned()
        }
    };
    let is_inline = |it: &Type| !matches!(it, Type::List(_) | Type::Map(..));
    match r#type {
        Type::Unit => "()".to_owned(),
        Type::Bool => "bool".to_owned(),
        Type::Integer(name) => name.clone(),
        Type::F32 => "f32".to_owned(),
        Type::F64 => "f64".to_owned(),
        Type::Text => path("String", "string"),
        Type::Bytes => "::cellmesh_client::Bytes".to_owned(),
        Type::Entity => "::cellmesh_client::EntityId".to_owned(),
        Type::Option(item) => format!("{}<{}>", path("Option", "option"), spell(api, item, owner)),
        Type::List(item) => format!("{}<{}>", path("Vec", "vec"), spell(api, item, None)),
        Type::Map(key, value) if is_ordered(api, key) => {
            format!(
                "::std::collections::BTreeMap<{}, {}>",
                spell(api, key, None),
                spell(api, value, None)
            )
        }
        Type::Named(_)
            if owner.is_some_and(|owner| api.contains(r#type, is_inline, |it| it == owner)) =>
        {
            format!("{}<{}>", path("Box", "boxed"), spell(api, r#type, None))
        }
        Type::Named(index) if api.definitions[*index].ident == "Self" => "Self_".to_owned(),
        Type::Named(index) => api.definitions[*index].ident.clone(),
        Type::Map(..) | Type::Any => "::cellmesh_client::Untyped".to_owned(),
    }
}
