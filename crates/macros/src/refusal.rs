//! `#[derive(Refusal)]`.

use proc_macro2::TokenStream;
use quote::quote;
use syn::{Attribute, Data, DeriveInput, Error, Ident, LitStr, Member, Result};

use crate::{
    data::{self, Form},
    syntax::{attribute, stored_name},
};

pub(crate) fn derive(input: &DeriveInput) -> Result<TokenStream> {
    let ident = &input.ident;
    let name = stored_name(&input.ident, &input.attrs)?;
    let wire = data::wire(input)?;
    let attributed: Vec<(&Ident, &[Attribute])> = match &input.data {
        Data::Enum(data) => data
            .variants
            .iter()
            .map(|variant| (&variant.ident, &variant.attrs[..]))
            .collect(),
        _ => vec![(ident, &input.attrs)],
    };
    let arms = data::forms(input)?
        .into_iter()
        .zip(attributed)
        .map(|(form, (ident, attrs))| {
            let missing = || {
                Error::new_spanned(
                    ident,
                    "say why, for people: `#[refusal(\"The bag is full.\")]`",
                )
            };
            let reason: LitStr = attribute(attrs, "refusal")?
                .ok_or_else(missing)?
                .parse_args()?;
            let Form {
                path,
                name,
                members,
                ..
            } = form;
            let code = snake_case(&name);
            let fields = members
                .iter()
                .filter(|member| matches!(member, Member::Named(_)));
            Ok(quote!(#path { #(#fields,)* .. } => (#code, ::std::format!(#reason))))
        });
    let arms = arms.collect::<Result<Vec<_>>>()?;
    Ok(quote! {
        #wire

        #[automatically_derived]
        #[allow(unused_variables)]
        impl ::cellmesh::Cause for #ident {
            const NAME: &'static str = #name;

            fn describe(&self) -> (&'static str, ::std::string::String) {
                match self { #(#arms),* }
            }
        }
    })
}

fn snake_case(name: &str) -> String {
    let letters = name.char_indices().flat_map(|(at, letter)| {
        (at > 0 && letter.is_uppercase())
            .then_some('_')
            .into_iter()
            .chain(letter.to_lowercase())
    });
    letters.collect()
}
