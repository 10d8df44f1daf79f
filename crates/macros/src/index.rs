//! `#[index(ByPrice: sort, price)]` on a component.

use proc_macro2::TokenStream;
use quote::quote;
use syn::{
    DeriveInput, Error, Field, Ident, Result, Token, parse::ParseStream, punctuated::Punctuated,
};

use crate::syntax::flag;

const FIELDS_MAX: usize = 4;

pub(crate) struct Index {
    /// The declaration of the type that names the index.
    pub(crate) item: TokenStream,
    /// The positions of the indexed fields in the component.
    pub(crate) places: TokenStream,
}

pub(crate) fn all(input: &DeriveInput, fields: &[(&Ident, &Field)]) -> Result<Vec<Index>> {
    let component = &input.ident;
    let vis = &input.vis;
    let read = |input: ParseStream<'_>| {
        let name = input.parse::<Ident>()?;
        let _ = input.parse::<Token![:]>()?;
        Ok((
            name,
            Punctuated::<Ident, Token![,]>::parse_separated_nonempty(input)?,
        ))
    };
    let place_of = |wanted: &Ident| match fields.iter().position(|(ident, _)| *ident == wanted) {
        Some(place) if flag(&fields[place].1.attrs, "persist")? => Ok(place),
        _ => Err(Error::new_spanned(
            wanted,
            format!("`{component}` has no such field with `#[persist]`"),
        )),
    };
    let attrs = input
        .attrs
        .iter()
        .filter(|attr| attr.path().is_ident("index"));
    attrs
        .map(|attr| {
            let usage = || {
                Error::new_spanned(
                    attr,
                    "expected a name and 1 to 4 fields: `#[index(ByPrice: sort, price)]`",
                )
            };
            let (name, keys) = attr
                .parse_args_with(read)
                .ok()
                .filter(|it| it.1.len() <= FIELDS_MAX)
                .ok_or_else(usage)?;
            let places = keys.iter().map(place_of).collect::<Result<Vec<_>>>()?;
            let types = places
                .iter()
                .map(|place| &fields[*place].1.ty)
                .rfold(quote!(()), |rest, ty| quote!((#ty, #rest)));
            let doc = format!("An index of [`{component}`].");
            let places = quote!(&[#(#places),*]);
            let item = quote! {
                #[doc = #doc]
                #[derive(Debug)]
                #vis enum #name {}

                impl ::cellmesh::outside::Index for #name {
                    type Component = #component;
                    type Fields = #types;
                    const PLACES: &'static [usize] = #places;
                }
            };
            Ok(Index { item, places })
        })
        .collect()
}
