//! The derives and attributes that the `cellmesh` crate exports. Use them from there.

mod component;
mod data;
mod function;

use proc_macro::TokenStream;
use syn::parse::{Nothing, Parse};

/// Makes a struct with named fields, or an enum without fields, usable in components, calls and replies.
///
/// A struct's fields need `Default`, which fills in those that older data lacks.
#[proc_macro_derive(Data)]
pub fn derive_data(input: TokenStream) -> TokenStream {
    expand(input, data::derive_data)
}

/// Makes a struct a call. Its name is the call's name, and its fields are the arguments.
///
/// | Attribute | Who sends it |
/// |---|---|
/// | None | The server, to an entity or as a timer |
/// | `#[call(exposed)]` | Also a client, to its own entity |
/// | `#[call(client)]` | The server, to clients |
#[proc_macro_derive(Call, attributes(call))]
pub fn derive_call(input: TokenStream) -> TokenStream {
    expand(input, data::derive_call)
}

/// Makes a struct a component. It needs `Default`, and at most 64 fields, each of them `Data`.
///
/// Every field moves with its entity and is checkpointed.
///
/// | On a field | Effect |
/// |---|---|
/// | `#[sync(owner)]` | The entity's own client sees it |
/// | `#[sync(all_clients)]` | Every client that sees the entity sees it |
/// | `#[persist]` | It outlives a logout |
#[proc_macro_derive(Component, attributes(sync, persist))]
pub fn derive_component(input: TokenStream) -> TokenStream {
    expand(input, component::derive)
}

/// Turns a function into a handler, to be passed to `Part::on`.
///
/// It takes the call first, then `&mut Ctx` and references to its entity's components as it needs them. It returns
/// nothing, or a `Result` of a reply and a `Refusal`.
#[proc_macro_attribute]
pub fn handler(arguments: TokenStream, item: TokenStream) -> TokenStream {
    syn::parse_macro_input!(arguments as Nothing);
    expand(item, function::handler)
}

/// Turns a function into a system, to be passed to `Part::system`. It runs for each entity in each tick.
///
/// It takes `&mut Ctx` and references to its entity's components as it needs them.
#[proc_macro_attribute]
pub fn system(arguments: TokenStream, item: TokenStream) -> TokenStream {
    syn::parse_macro_input!(arguments as Nothing);
    expand(item, function::system)
}

fn expand<T: Parse>(input: TokenStream, with: fn(&T) -> syn::Result<proc_macro2::TokenStream>) -> TokenStream {
    syn::parse(input).and_then(|input| with(&input)).unwrap_or_else(syn::Error::into_compile_error).into()
}
