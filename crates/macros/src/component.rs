//! `#[derive(Component)]`.

use proc_macro2::TokenStream;
use quote::{format_ident, quote};
use syn::{DeriveInput, Error, Field, Lit, Result};

use crate::{
    history::{self, History, Migration},
    index,
    syntax::{attribute, flag, name_of, named_fields, stored_name},
};

/// Changes are tracked as the bits of a `u64`.
const FIELDS_MAX: usize = 64;
const SCOPES: [&str; 4] = ["owner", "team", "other_clients", "all_clients"];
/// The scopes whose fields other entities can read too.
const PUBLIC_SCOPES: [&str; 3] = ["team", "other_clients", "all_clients"];

/// What a field's attributes say.
struct Options {
    scope: Option<String>,
    period_micros: u64,
    persist: bool,
    public: bool,
    is_player_name: bool,
}

pub(crate) fn derive(input: &DeriveInput) -> Result<TokenStream> {
    let fields = named_fields(input)?;
    if fields.len() > FIELDS_MAX {
        return Err(Error::new_spanned(
            &input.ident,
            format!("a component has at most {FIELDS_MAX} fields"),
        ));
    }
    let ident = &input.ident;
    let name = stored_name(&input.ident, &input.attrs)?;
    let vis = &input.vis;
    let histories = history::of_fields(ident, fields.iter().map(|(_, field)| *field))?;
    let options = fields
        .iter()
        .map(|(_, field)| Options::of(field))
        .collect::<Result<Vec<_>>>()?;
    let specs =
        (0..fields.len()).map(|index| options[index].spec(&histories[index], fields[index].1));
    let idents: Vec<_> = fields.iter().map(|(ident, _)| ident).collect();
    let indexes: Vec<_> = (0..fields.len()).collect();

    let public: Vec<_> = fields
        .iter()
        .zip(&options)
        .filter(|(_, options)| options.public)
        .map(|(it, _)| it)
        .collect();
    let public_idents: Vec<_> = public.iter().map(|(ident, _)| ident).collect();
    let public_fields = public
        .iter()
        .map(|(ident, Field { vis, ty, .. })| quote!(#vis #ident: &'a #ty));
    let view = format_ident!("PublicFieldsOf{}", name_of(ident));
    let (index_items, index_places): (Vec<_>, Vec<_>) = index::all(input, &fields)?
        .into_iter()
        .map(|index| (index.item, index.places))
        .unzip();
    Ok(quote! {
        #(#index_items)*

        const _: () = {
            #[allow(dead_code, missing_docs)]
            #[derive(Clone, Copy)]
            #vis struct #view<'a> {
                #(#public_fields,)*
                _component: ::core::marker::PhantomData<&'a ()>,
            }

            impl ::cellmesh::Component for #ident {
                type Public<'a> = #view<'a>;
                const NAME: &'static str = #name;
                const FIELDS: &'static [::cellmesh::__private::FieldSpec] = &[#(#specs),*];
                const INDEXES: &'static [&'static [usize]] = &[#(#index_places),*];

                fn public(&self) -> #view<'_> {
                    #view { #(#public_idents: &self.#public_idents,)* _component: ::core::marker::PhantomData }
                }

                #[inline]
                fn changed_fields(&self, _other: &Self) -> u64 {
                    0 #(| u64::from(!::cellmesh::Data::same(&self.#idents, &_other.#idents)) << #indexes)*
                }

                #[inline]
                fn copy_fields(&mut self, _other: &Self, _which: u64) {
                    #(if _which & (1 << #indexes) != 0 {
                        ::core::clone::Clone::clone_from(&mut self.#idents, &_other.#idents);
                    })*
                }
            }

            impl ::cellmesh::__private::Fields for #ident {
                fn field(&self, index: usize) -> &dyn ::cellmesh::__private::Field {
                    match index {
                        #(#indexes => &self.#idents,)*
                        _ => ::cellmesh::__private::no_field(index),
                    }
                }
                fn field_mut(&mut self, index: usize) -> &mut dyn ::cellmesh::__private::Field {
                    match index {
                        #(#indexes => &mut self.#idents,)*
                        _ => ::cellmesh::__private::no_field(index),
                    }
                }
                fn differences(&self, other: &dyn ::cellmesh::__private::Fields) -> u64 {
                    ::cellmesh::Component::changed_fields(self, other.get())
                }
            }
        };
    })
}

impl Options {
    fn of(field: &Field) -> Result<Self> {
        let mut scope = None;
        let mut period_micros = 0;
        if let Some(attr) = attribute(&field.attrs, "sync")? {
            let expected = format!(
                "expected one of `{}`, and perhaps `hz = 2`",
                SCOPES.join("`, `")
            );
            attr.parse_nested_meta(|option| {
                match option.path.get_ident().map(name_of) {
                    Some(word) if word == "hz" => {
                        period_micros = period(&option.value()?.parse()?)?
                    }
                    Some(word) if SCOPES.contains(&&*word) && scope.is_none() => scope = Some(word),
                    _ => return Err(option.error(&expected)),
                }
                Ok(())
            })?;
            scope
                .as_ref()
                .ok_or_else(|| Error::new_spanned(attr, &expected))?;
        }
        let public = flag(&field.attrs, "public")?
            || scope
                .as_deref()
                .is_some_and(|scope| PUBLIC_SCOPES.contains(&scope));
        Ok(Self {
            scope,
            period_micros,
            persist: flag(&field.attrs, "persist")?,
            public,
            is_player_name: flag(&field.attrs, "player_name")?,
        })
    }

    fn spec(
        &self,
        History { name, migrations }: &History,
        Field { ty, .. }: &Field,
    ) -> TokenStream {
        let Self {
            period_micros,
            persist,
            is_player_name,
            ..
        } = self;
        let former = migrations.iter().map(|Migration { from, with, back }| {
            let migration =
                quote!(::cellmesh::__private::Migration::<_, #ty>::new(#from, #with, #back));
            quote! {
                ::cellmesh::__private::FormerField {
                    name: #from,
                    shape: |shapes| #migration.shape(shapes),
                    write: |field, writer| #migration.write(field.get(), writer),
                    read: |field, has_new, old| #migration.read(field.get_mut(), has_new, old),
                }
            }
        });
        let public = self.public;
        let scope = format_ident!(
            "{}",
            self.scope.as_deref().unwrap_or("nobody").to_uppercase()
        );
        quote! {
            ::cellmesh::__private::FieldSpec {
                public: #public,
                name: #name,
                scope: ::cellmesh::__private::Scope::#scope,
                period: #period_micros,
                persist: #persist,
                is_player_name: #is_player_name,
                shape: ::cellmesh::__private::shape_of::<#ty>,
                former: &[#(#former),*],
            }
        }
    }
}

fn period(hz: &Lit) -> Result<u64> {
    let rate: Option<f64> = match hz {
        Lit::Int(hz) => hz.base10_parse().ok(),
        Lit::Float(hz) => hz.base10_parse().ok(),
        _ => None,
    };
    let rate = rate.filter(|rate| (0.001..=1000.0).contains(rate));
    rate.map(|rate| (1e6 / rate) as u64)
        .ok_or_else(|| Error::new_spanned(hz, "expected a rate from 0.001 to 1000"))
}
