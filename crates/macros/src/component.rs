//! `#[derive(Component)]`.

use proc_macro2::TokenStream;
use quote::quote;
use syn::{DeriveInput, Error, Field, Ident, Result};

use crate::data::{choice, name_of, named_fields};

/// Changes are tracked as the bits of a `u64`.
const FIELDS_MAX: usize = 64;

pub(crate) fn derive(input: &DeriveInput) -> Result<TokenStream> {
    let fields = named_fields(input)?;
    if fields.len() > FIELDS_MAX {
        return Err(Error::new_spanned(&input.ident, format!("a component has at most {FIELDS_MAX} fields")));
    }
    let (ident, name) = (&input.ident, name_of(&input.ident));
    let specs = fields.iter().map(|(ident, field)| spec(ident, field)).collect::<Result<Vec<_>>>()?;
    let idents: Vec<_> = fields.iter().map(|(ident, _)| ident).collect();
    let indexes: Vec<_> = (0..fields.len()).collect();
    Ok(quote! {
        impl ::cellmesh::Component for #ident {
            const NAME: &'static str = #name;
            const FIELDS: &'static [::cellmesh::__private::FieldSpec] = &[#(#specs),*];
        }

        impl ::cellmesh::__private::Fields for #ident {
            fn encode_field(&self, index: usize, writer: &mut ::cellmesh::__private::Writer) {
                match index {
                    #(#indexes => ::cellmesh::Data::encode(&self.#idents, writer),)*
                    _ => ::cellmesh::Data::encode(&(), writer),
                }
            }
            fn decode_field(
                &mut self,
                index: usize,
                reader: &mut ::cellmesh::__private::Reader<'_>,
            ) -> ::cellmesh::__private::Decoded<()> {
                match index {
                    #(#indexes => ::cellmesh::Data::decode(reader).map(|field| self.#idents = field),)*
                    _ => reader.skip(),
                }
            }
            fn copy_changes(&mut self, from: &dyn ::cellmesh::__private::Fields) -> u64 {
                let _from: &Self = from.get();
                0 #(| u64::from(::cellmesh::__private::copy_if_changed(&mut self.#idents, &_from.#idents)) << #indexes)*
            }
        }
    })
}

fn spec(ident: &Ident, field: &Field) -> Result<TokenStream> {
    let (name, ty) = (name_of(ident), &field.ty);
    let audience = match choice(&field.attrs, "sync", &["owner", "all_clients"])? {
        Some("owner") => quote!(Owner),
        Some(_) => quote!(AllClients),
        None => quote!(Nobody),
    };
    let persist = field.attrs.iter().find(|attr| attr.path().is_ident("persist"));
    let persist = persist.map(|attr| attr.meta.require_path_only()).transpose()?.is_some();
    Ok(quote! {
        ::cellmesh::__private::FieldSpec {
            name: #name,
            audience: ::cellmesh::__private::Audience::#audience,
            persist: #persist,
            shape: <#ty as ::cellmesh::Data>::shape,
        }
    })
}
