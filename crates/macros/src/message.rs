//! `#[derive(Call)]` and `#[derive(Event)]`.

use proc_macro2::TokenStream;
use quote::quote;
use syn::{DeriveInput, Error, Result, Type};

use crate::{
    data,
    syntax::{attribute, name_of, named_fields, stored_name},
};

/// Who may send a call, besides entities.
#[derive(Clone, Copy, Default)]
struct Senders {
    clients: bool,
    operators: bool,
}

pub(crate) fn derive_call(input: &DeriveInput) -> Result<TokenStream> {
    let mut senders = Senders::default();
    let mut client = false;
    let mut reply = None::<Type>;
    if let Some(attr) = attribute(&input.attrs, "call")? {
        attr.parse_nested_meta(|option| {
            match option.path.get_ident().map(name_of).as_deref() {
                Some("exposed") => senders.clients = true,
                Some("admin") => senders.operators = true,
                Some("client") => client = true,
                Some("reply") => reply = Some(option.value()?.parse()?),
                _ => {
                    return Err(
                        option.error("expected `exposed`, `admin`, `client` or `reply = Type`")
                    );
                }
            }
            Ok(())
        })?;
        if client && (senders.clients || senders.operators || reply.is_some()) {
            return Err(Error::new_spanned(
                attr,
                "a call to clients is neither `exposed` nor `admin`, and has no `reply`",
            ));
        }
    }
    named_fields(input)?;
    let ident = &input.ident;
    let name = stored_name(&input.ident, &input.attrs)?;
    let wire = data::wire(input)?;
    if client {
        return Ok(quote! {
            #wire
            impl ::cellmesh::ClientCall for #ident { const NAME: &'static str = #name; }
            ::cellmesh::__private::inventory::submit!(::cellmesh::__private::LinkedClientCall {
                module: ::core::module_path!(),
                name: #name,
                shape: ::cellmesh::__private::shape_of::<#ident>,
            });
        });
    }
    let message = message(
        input,
        &quote!(Call),
        &reply.map_or(quote!(()), |reply| quote!(#reply)),
        senders,
    )?;
    Ok(quote!(#wire #message))
}

/// A call that clients may send, and that has no reply.
pub(crate) fn exposed_call(input: &DeriveInput) -> Result<TokenStream> {
    let senders = Senders {
        clients: true,
        operators: false,
    };
    let wire = data::wire(input)?;
    let message = message(input, &quote!(Call), &quote!(()), senders)?;
    Ok(quote!(#wire #message))
}

pub(crate) fn derive_event(input: &DeriveInput) -> Result<TokenStream> {
    named_fields(input)?;
    let wire = data::wire(input)?;
    let message = message(input, &quote!(Event), &quote!(()), Senders::default())?;
    Ok(quote!(#wire #message))
}

fn message(
    input: &DeriveInput,
    topic: &TokenStream,
    reply: &TokenStream,
    senders: Senders,
) -> Result<TokenStream> {
    let Senders { clients, operators } = senders;
    let ident = &input.ident;
    let name = stored_name(&input.ident, &input.attrs)?;
    Ok(quote! {
        impl ::cellmesh::Message for #ident {
            type Reply = #reply;
            const TOPIC: ::cellmesh::__private::Topic = ::cellmesh::__private::Topic::#topic;
            const NAME: &'static str = #name;
            const EXPOSED: bool = #clients;
            const ADMIN: bool = #operators;
            const SHAPE: ::core::option::Option<fn() -> ::cellmesh::__private::Shape> =
                ::core::option::Option::Some(::cellmesh::__private::shape_of::<Self>);

            fn read(reader: &mut ::cellmesh::__private::Reader<'_>) -> ::cellmesh::__private::Decoded<Self> {
                ::cellmesh::__private::Wire::decode(reader)
            }
        }

        impl ::cellmesh::#topic for #ident {}
    })
}
