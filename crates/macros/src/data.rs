//! `#[derive(Data)]` and `#[derive(Call)]`.

use proc_macro2::TokenStream;
use quote::quote;
use syn::{Attribute, Data, DataEnum, DeriveInput, Error, Field, Fields, Ident, Result, ext::IdentExt};

pub(crate) fn derive_data(input: &DeriveInput) -> Result<TokenStream> {
    let body = match &input.data {
        Data::Enum(data) => enum_body(&input.ident, data)?,
        _ => struct_body(&input.ident, &named_fields(input)?),
    };
    let ident = &input.ident;
    Ok(quote! { impl ::cellmesh::Data for #ident { #body } })
}

pub(crate) fn derive_call(input: &DeriveInput) -> Result<TokenStream> {
    let body = struct_body(&input.ident, &named_fields(input)?);
    let (ident, name) = (&input.ident, name_of(&input.ident));
    let (marker, exposed) = match choice(&input.attrs, "call", &["exposed", "client"])? {
        Some("client") => (quote!(ClientCall), quote!()),
        Some(_) => (quote!(Call), quote! { const EXPOSED: bool = true; }),
        None => (quote!(Call), quote!()),
    };
    Ok(quote! {
        impl ::cellmesh::Data for #ident { #body }
        impl ::cellmesh::__private::Named for #ident { const NAME: &'static str = #name; #exposed }
        impl ::cellmesh::#marker for #ident {}
    })
}

/// The fields of a struct, each with its identifier.
pub(crate) fn named_fields(input: &DeriveInput) -> Result<Vec<(&Ident, &Field)>> {
    if !input.generics.params.is_empty() {
        return Err(Error::new_spanned(&input.generics, "a type is stored by its name, so it cannot be generic"));
    }
    match &input.data {
        Data::Struct(data) if !matches!(data.fields, Fields::Unnamed(_)) => {
            Ok(data.fields.iter().filter_map(|field| Some((field.ident.as_ref()?, field))).collect())
        }
        _ => Err(Error::new_spanned(&input.ident, "fields are stored by name: use a struct with named fields")),
    }
}

/// Reads `#[attribute(option)]`.
pub(crate) fn choice<'a>(attrs: &[Attribute], attribute: &str, options: &[&'a str]) -> Result<Option<&'a str>> {
    let mut found = attrs.iter().filter(|attr| attr.path().is_ident(attribute));
    let Some(attr) = found.next() else { return Ok(None) };
    let word = attr.parse_args::<Ident>().ok().filter(|_| found.next().is_none());
    let option = word.and_then(|word| options.iter().copied().find(|option| word == option));
    let expected = || format!("expected one `#[{attribute}(..)]` with `{}`", options.join("` or `"));
    option.map(Some).ok_or_else(|| Error::new_spanned(attr, expected()))
}

pub(crate) fn name_of(ident: &Ident) -> String {
    ident.unraw().to_string()
}

fn struct_body(ident: &Ident, fields: &[(&Ident, &Field)]) -> TokenStream {
    let (name, count) = (name_of(ident), fields.len());
    let idents: Vec<_> = fields.iter().map(|(ident, _)| ident).collect();
    let names: Vec<_> = fields.iter().map(|(ident, _)| name_of(ident)).collect();
    let types = fields.iter().map(|(_, field)| &field.ty);
    quote! {
        fn shape() -> ::cellmesh::__private::Shape {
            ::cellmesh::__private::shape("struct", #name, [#((#names, <#types as ::cellmesh::Data>::shape())),*])
        }
        fn encode(&self, writer: &mut ::cellmesh::__private::Writer) {
            writer.map(#count);
            #(writer.str(#names); ::cellmesh::Data::encode(&self.#idents, writer);)*
        }
        fn decode(reader: &mut ::cellmesh::__private::Reader<'_>) -> ::cellmesh::__private::Decoded<Self> {
            #[allow(unused_mut)]
            let mut value = Self { #(#idents: ::core::default::Default::default()),* };
            reader.fields(|name, reader| match name {
                #(#names => ::cellmesh::Data::decode(reader).map(|field| value.#idents = field),)*
                _ => reader.skip(),
            })?;
            ::core::result::Result::Ok(value)
        }
    }
}

fn enum_body(ident: &Ident, data: &DataEnum) -> Result<TokenStream> {
    if let Some(variant) = data.variants.iter().find(|variant| !variant.fields.is_empty()) {
        return Err(Error::new_spanned(variant, "a variant of a `Data` enum cannot have fields"));
    }
    let name = name_of(ident);
    let idents: Vec<_> = data.variants.iter().map(|variant| &variant.ident).collect();
    let names: Vec<_> = idents.iter().map(|ident| name_of(ident)).collect();
    Ok(quote! {
        fn shape() -> ::cellmesh::__private::Shape {
            ::cellmesh::__private::shape("enum", #name, [#((#names, <() as ::cellmesh::Data>::shape())),*])
        }
        fn encode(&self, writer: &mut ::cellmesh::__private::Writer) {
            writer.str(match self { #(Self::#idents => #names),* });
        }
        fn decode(reader: &mut ::cellmesh::__private::Reader<'_>) -> ::cellmesh::__private::Decoded<Self> {
            match reader.str()? {
                #(#names => ::core::result::Result::Ok(Self::#idents),)*
                other => ::core::result::Result::Err(::cellmesh::__private::DataError::no_variant(#name, other)),
            }
        }
    })
}
