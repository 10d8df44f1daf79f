//! The derives and attributes that the `cellmesh` crate exports. Use them from there.

mod component;
mod data;
mod function;
mod history;
mod index;
mod input;
mod message;
mod refusal;
mod syntax;

use proc_macro::TokenStream;
use syn::parse::{Nothing, Parse};

/// Makes a struct or an enum usable in components, calls and replies. The type needs `Clone`.
///
/// Fields are stored by name, and each needs `Default`, which fills in the fields that older data
/// lacks. A struct or a variant may instead wrap one unnamed value.
///
/// These attributes work in every derive of this crate:
///
/// | Attribute | Meaning |
/// |---|---|
/// | `#[was("hp")]` | A renamed type, variant or field is still stored and sent by this name |
/// | `#[migrate(from = "gold", with = up, back = down)]` | Replaces a field of another type |
///
/// In a migration, `up(Old) -> New` reads old data, and `down(&New) -> Old` keeps the old field up
/// to date for older versions.
#[proc_macro_derive(Data, attributes(was, migrate))]
pub fn derive_data(input: TokenStream) -> TokenStream {
    expand(input, data::derive)
}

/// Makes a struct a call. Its name is the call's name, and its fields are the arguments.
///
/// | Attribute | Meaning |
/// |---|---|
/// | None | Only the server sends it: to an entity, or as a timer |
/// | `#[call(exposed)]` | A client may also send it, to an entity that it controls |
/// | `#[call(admin)]` | An operator or a studio's service may also send it |
/// | `#[call(reply = Type)]` | Its handler returns a `Type`. It can stand beside `exposed` |
/// | `#[call(client)]` | The server sends it to clients |
#[proc_macro_derive(Call, attributes(call, was, migrate))]
pub fn derive_call(input: TokenStream) -> TokenStream {
    expand(input, message::derive_call)
}

/// Makes a struct an event, for `Ctx::publish`. Any number of handlers may take it, or none.
#[proc_macro_derive(Event, attributes(was, migrate))]
pub fn derive_event(input: TokenStream) -> TokenStream {
    expand(input, message::derive_event)
}

/// Makes a struct or an enum a cause of refusals, which `?` turns into a `Refusal`.
///
/// The struct, or each variant, has a `#[refusal("reason")]`, which can name its fields as
/// `format!` does. The refusal's code is the struct's or variant's name in snake case.
#[proc_macro_derive(Refusal, attributes(refusal, was, migrate))]
pub fn derive_refusal(input: TokenStream) -> TokenStream {
    expand(input, refusal::derive)
}

/// Makes a struct a component. The struct needs `Default`, and at most 64 fields, each of them
/// `Data`.
///
/// Every field moves with its entity and is checkpointed. Below, viewers are the clients that see
/// or watch the entity.
///
/// | On a field | Effect |
/// |---|---|
/// | `#[persist]` | It outlives a logout, and an idle base part's sleep |
/// | `#[public]` | Other entities can read it through a `Query` |
/// | `#[player_name]` | Operators find the player by it. It is a persisted `String` in the base part of an account, or of an entity that an account owns |
/// | `#[sync(owner)]` | The entity's own client sees it |
/// | `#[sync(team)]` | The entity's own client and its teammates' clients see it. It is public |
/// | `#[sync(other_clients)]` | Viewers see it, but not the entity's own client. It is public |
/// | `#[sync(all_clients)]` | Viewers and the entity's own client see it. It is public |
/// | `#[sync(.., hz = 2)]` | Its changes are sent at most so many times a second |
///
/// On the struct, `#[index(ByPrice: sort, price)]` declares the type `ByPrice`, by which
/// `outside::Find` finds entities.
#[proc_macro_derive(
    Component,
    attributes(index, sync, persist, public, player_name, was, migrate)
)]
pub fn derive_component(input: TokenStream) -> TokenStream {
    expand(input, component::derive)
}

/// Makes a struct a game's input, for `Part::input`. The struct needs `Default`, which should mean
/// that the player does nothing.
///
/// | On a field | Effect |
/// |---|---|
/// | `#[range(-1.0..=1.0)]` | An input with a value outside this range is refused |
/// | `#[hold]` | In a tick that has no input, the field keeps its last value. Others have their defaults |
#[proc_macro_derive(Input, attributes(range, hold, was, migrate))]
pub fn derive_input(input: TokenStream) -> TokenStream {
    expand(input, input::derive)
}

/// Turns a function into a handler, to be passed to `Part::on`.
///
/// The first parameter is the call, event or hook. The other parameters are the same as for a
/// [`macro@system`], plus optionally the call's `Responder`. The function returns the call's reply,
/// or a `Result` of that reply and a refusal.
#[proc_macro_attribute]
pub fn handler(arguments: TokenStream, item: TokenStream) -> TokenStream {
    syn::parse_macro_input!(arguments as Nothing);
    expand(item, function::handler)
}

/// Turns a function into a system, to be passed to `Part::system`. A system runs for each entity in
/// each tick.
///
/// | Parameter | Is |
/// |---|---|
/// | `&C`, `&mut C` | A component of the entity. The system passes over an entity that lacks it |
/// | `Option<&C>`, `Option<&mut C>` | A component, if the entity has it |
/// | `&Pose`, `&mut Pose` | Where the entity is |
/// | `Query<C>` | The other entities in the space |
/// | `#[resource] name: &T` or `&mut T` | The shard's one value of that type |
/// | `#[state] name: &mut T` | This function's own value in the shard |
/// | `&Ctx`, `&mut Ctx` | All else |
///
/// A system may return a component, an `Option` of one, or a tuple of these. The system then runs
/// only for the entities that have none of those components, and what it returns is inserted.
#[proc_macro_attribute]
pub fn system(arguments: TokenStream, item: TokenStream) -> TokenStream {
    syn::parse_macro_input!(arguments as Nothing);
    expand(item, function::system)
}

fn expand<T: Parse>(
    input: TokenStream,
    with: fn(&T) -> syn::Result<proc_macro2::TokenStream>,
) -> TokenStream {
    syn::parse(input)
        .and_then(|input| with(&input))
        .unwrap_or_else(syn::Error::into_compile_error)
        .into()
}
