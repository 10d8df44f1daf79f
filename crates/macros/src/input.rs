//! `#[derive(Input)]`.

use proc_macro2::TokenStream;
use quote::quote;
use syn::{DeriveInput, ExprRange, Result};

use crate::{
    component, message,
    syntax::{attribute, flag, named_fields, stored_name},
};

pub(crate) fn derive(input: &DeriveInput) -> Result<TokenStream> {
    let component = component::derive(input)?;
    let call = message::exposed_call(input)?;

    let mut held_fields = 0u64;
    let mut checks = Vec::new();
    for (index, (ident, field)) in named_fields(input)?.into_iter().enumerate() {
        held_fields |= u64::from(flag(&field.attrs, "hold")?) << index;
        if let Some(attr) = attribute(&field.attrs, "range")? {
            let range: ExprRange = attr.parse_args()?;
            let name = stored_name(ident, &field.attrs)?;
            checks.push(quote!(::cellmesh::__private::check_range(#name, &self.#ident, #range)?;));
        }
    }

    let ident = &input.ident;
    Ok(quote! {
        #component
        #call

        impl ::cellmesh::Input for #ident {
            const HELD_FIELDS: u64 = #held_fields;

            fn check_ranges(&self) -> ::cellmesh::__private::Decoded<()> {
                #(#checks)*
                ::core::result::Result::Ok(())
            }
        }
    })
}
