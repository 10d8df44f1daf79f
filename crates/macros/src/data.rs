//! `#[derive(Data)]`, and the encoding that calls, events and refusals share with it.

use proc_macro2::TokenStream;
use quote::{format_ident, quote, quote_spanned};
use syn::{
    Attribute, Data, DeriveInput, Error, Fields, Ident, Member, Result, Type, spanned::Spanned,
};

use crate::{
    history::{self, History, Migration},
    syntax::{distinct, refuse_generics, stored_name},
};

/// A struct, or one variant of an enum.
pub(crate) struct Form<'a> {
    /// `Self` or `Self::Variant`.
    pub(crate) path: TokenStream,
    pub(crate) name: String,
    pub(crate) members: Vec<Member>,
    types: Vec<&'a Type>,
    histories: Vec<History>,
    style: Style,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Style {
    Named,
    /// Has one unnamed field, and is encoded as that field's value.
    Wrapper,
    /// A variant that is written as its name alone.
    Bare,
}

pub(crate) fn forms(input: &DeriveInput) -> Result<Vec<Form<'_>>> {
    refuse_generics(input)?;
    let DeriveInput { ident, attrs, .. } = input;
    let forms = match &input.data {
        Data::Struct(data) => vec![Form::new(
            quote!(Self),
            (ident, attrs),
            &data.fields,
            Style::Named,
        )?],
        Data::Enum(data) if !data.variants.is_empty() => (data.variants.iter())
            .map(
                |syn::Variant {
                     ident,
                     attrs,
                     fields,
                     ..
                 }| {
                    Form::new(quote!(Self::#ident), (ident, attrs), fields, Style::Bare)
                },
            )
            .collect::<Result<_>>()?,
        _ => {
            return Err(Error::new_spanned(
                ident,
                "expected a struct, or an enum with a variant",
            ));
        }
    };
    distinct(ident, forms.iter().map(|form| &form.name)).map(|()| forms)
}

pub(crate) fn derive(input: &DeriveInput) -> Result<TokenStream> {
    let ident = &input.ident;
    let wire = wire(input)?;
    let forms = forms(input)?;
    let is_enum = matches!(input.data, Data::Enum(_));
    let pairs: Vec<_> = forms
        .iter()
        .map(|form| (form.pattern("old"), form.pattern("new")))
        .collect();
    let pairs: Vec<_> = pairs
        .iter()
        .map(|(old, new)| quote!((#old, #new)))
        .collect();
    let sames = forms.iter().map(Form::same);
    let diffs = forms.iter().map(|form| {
        let name = &form.name;
        let diff = form.diff();
        if is_enum {
            quote!(edits.variant(#name, |edits| { #diff }))
        } else {
            diff
        }
    });
    Ok(quote! {
        #wire

        #[automatically_derived]
        #[allow(unreachable_patterns, unused_variables)]
        impl ::cellmesh::Data for #ident {
            #[inline]
            fn same(&self, other: &Self) -> bool {
                match (self, other) {
                    #(#pairs => #sames,)*
                    _ => false,
                }
            }
            fn diff(&self, new: &Self, edits: &mut ::cellmesh::__private::Edits) {
                match (self, new) {
                    #(#pairs => { #diffs })*
                    _ => edits.modified(new),
                }
            }
        }
    })
}

pub(crate) fn wire(input: &DeriveInput) -> Result<TokenStream> {
    let ident = &input.ident;
    let name = stored_name(&input.ident, &input.attrs)?;
    let forms = forms(input)?;
    let patterns = forms.iter().map(|form| form.pattern("old"));
    let mut nullable = quote!(false);
    let (shape, encodings, decode) = if matches!(input.data, Data::Enum(_)) {
        let names: Vec<_> = forms.iter().map(|form| &form.name).collect();
        let shapes = forms.iter().map(Form::variant_shape);
        let decodes = forms.iter().map(Form::decode);
        let decode = quote! {
            reader.variant(|name, reader| match name {
                #(#names => { #decodes })*
                other => ::core::result::Result::Err(::cellmesh::__private::DataError::no_variant(#name, other)),
            })
        };
        let shape = quote!(shapes.named::<Self>("enum", #name, &[#((#names, #shapes)),*]));
        (
            shape,
            forms.iter().map(Form::encode_variant).collect(),
            decode,
        )
    } else {
        let form = &forms[0];
        let members = forms[0].member_shapes();
        let shape = match form.types[..] {
            [inner] if form.style == Style::Wrapper => {
                nullable = quote!(<#inner as ::cellmesh::__private::Wire>::NULLABLE);
                quote!(shapes.wrapper::<Self>(#name, <#inner as ::cellmesh::__private::Wire>::shape))
            }
            _ => quote!(shapes.named::<Self>("struct", #name, #members)),
        };
        (shape, vec![form.encode()], form.decode())
    };
    Ok(quote! {
        #[automatically_derived]
        impl ::cellmesh::__private::Wire for #ident {
            const NULLABLE: bool = #nullable;
            const STORED_AS: ::core::option::Option<&'static str> = ::core::option::Option::Some(#name);

            fn shape(shapes: &mut ::cellmesh::__private::Shapes) -> ::cellmesh::__private::Shape {
                #shape
            }
            fn encode(&self, writer: &mut ::cellmesh::__private::Writer) {
                match self {
                    #(#patterns => { #encodings })*
                }
            }
            fn decode(reader: &mut ::cellmesh::__private::Reader<'_>) -> ::cellmesh::__private::Decoded<Self> {
                #decode
            }
        }
    })
}

impl<'a> Form<'a> {
    fn new(
        path: TokenStream,
        (ident, attrs): (&Ident, &[Attribute]),
        fields: &'a Fields,
        if_unit: Style,
    ) -> Result<Self> {
        let style = match fields {
            Fields::Named(_) => Style::Named,
            Fields::Unit => if_unit,
            Fields::Unnamed(_) if fields.len() == 1 => Style::Wrapper,
            Fields::Unnamed(_) => {
                return Err(Error::new_spanned(
                    fields,
                    "fields are stored by name: give them names",
                ));
            }
        };
        let types = fields.iter().map(|field| &field.ty).collect();
        let name = stored_name(ident, attrs)?;
        let histories = history::of_fields(ident, fields)?;
        Ok(Self {
            path,
            name,
            members: fields.members().collect(),
            types,
            histories,
            style,
        })
    }

    fn names(&self) -> Vec<&str> {
        self.histories
            .iter()
            .map(|history| history.name.as_str())
            .collect()
    }

    /// For each replaced field: its name, the index of the field that replaces it, and the
    /// migration between the two.
    fn former(&self) -> impl Iterator<Item = (&str, usize, TokenStream)> {
        self.histories.iter().zip(&self.types).enumerate().flat_map(|(index, (history, ty))| {
            history.migrations.iter().map(move |Migration { from, with, back }| {
                (from.as_str(), index, quote!(::cellmesh::__private::Migration::<_, #ty>::new(#from, #with, #back)))
            })
        })
    }

    /// A variable name for each field. Each has the span of its field's type, so that an error
    /// about the type points there.
    fn bindings(&self, prefix: &str) -> Vec<Ident> {
        self.types
            .iter()
            .enumerate()
            .map(|(n, ty)| format_ident!("__{prefix}{n}", span = ty.span()))
            .collect()
    }

    fn pattern(&self, prefix: &str) -> TokenStream {
        let path = &self.path;
        let members = &self.members;
        let bindings = self.bindings(prefix);
        quote!(#path { #(#members: #bindings),* })
    }

    fn member_shapes(&self) -> TokenStream {
        let names = self.names();
        let types = &self.types;
        let former = self
            .former()
            .map(|(name, _, migration)| quote!((#name, |shapes| #migration.shape(shapes))));
        quote!(&[#((#names, <#types as ::cellmesh::__private::Wire>::shape),)* #(#former),*])
    }

    fn variant_shape(&self) -> TokenStream {
        let members = self.member_shapes();
        let types = &self.types;
        match self.style {
            Style::Named => quote!(|shapes| shapes.plain("struct", #members)),
            Style::Wrapper => quote!(<#(#types)* as ::cellmesh::__private::Wire>::shape),
            Style::Bare => quote!(<() as ::cellmesh::__private::Wire>::shape),
        }
    }

    fn encode(&self) -> TokenStream {
        let names = self.names();
        let old = self.bindings("old");
        let count = self.members.len() + self.former().count();
        let former = self.former().map(|(_, index, migration)| {
            let field = &old[index];
            quote!(#migration.write(#field, writer);)
        });
        match self.style {
            Style::Wrapper => quote!(::cellmesh::__private::Wire::encode(#(#old)*, writer);),
            _ => quote! {
                writer.map(#count);
                #(writer.str(#names); ::cellmesh::__private::Wire::encode(#old, writer);)*
                #(#former)*
            },
        }
    }

    fn encode_variant(&self) -> TokenStream {
        let name = &self.name;
        let encode = self.encode();
        if self.style == Style::Bare {
            quote!(writer.str(#name);)
        } else {
            quote!(writer.map(1); writer.str(#name); #encode)
        }
    }

    fn decode(&self) -> TokenStream {
        let path = &self.path;
        let names = self.names();
        let old = self.bindings("old");
        let value = self.pattern("old");
        let defaults = self
            .types
            .iter()
            .map(|ty| quote_spanned!(ty.span()=> <#ty as ::core::default::Default>::default()));
        match self.style {
            Style::Wrapper => quote!(::cellmesh::__private::Wire::decode(reader).map(#path)),
            Style::Bare => quote!(reader.skip().map(|()| #path)),
            Style::Named if self.former().count() == 0 => quote! {
                #(let mut #old = #defaults;)*
                reader.fields(|name, reader| match name {
                    #(#names => ::cellmesh::__private::Wire::decode(reader).map(|field| #old = field),)*
                    _ => reader.skip_unknown(),
                })?;
                ::core::result::Result::Ok(#value)
            },
            Style::Named => {
                let former_names = self.former().map(|(name, ..)| name);
                let count = old.len();
                let indexes = 0..old.len();
                let reads = self.former().map(|(name, index, migration)| {
                    let field = &old[index];
                    quote! {
                        if let ::core::option::Option::Some(old) = whole.clone().member(#name)? {
                            #migration.read(&mut #field, ::core::mem::replace(&mut is_read[#index], true), old)?;
                        }
                    }
                });
                quote! {
                        #(let mut #old = #defaults;)*
                        let whole = reader.clone();
                let mut is_read = [false; #count];
                        reader.fields(|name, reader| match name {
                            #(#names => ::cellmesh::__private::Wire::decode(reader)
                                .map(|field| (#old, is_read[#indexes]) = (field, true)),)*
                            #(#former_names => reader.skip(),)*
                            _ => reader.skip_unknown(),
                        })?;
                        #(#reads)*
                        ::core::result::Result::Ok(#value)
                    }
            }
        }
    }

    fn same(&self) -> TokenStream {
        let old = self.bindings("old");
        let new = self.bindings("new");
        quote!(true #(&& ::cellmesh::Data::same(#old, #new))*)
    }

    fn diff(&self) -> TokenStream {
        let names = self.names();
        let old = self.bindings("old");
        let new = self.bindings("new");
        let former = self.former().map(|(_, index, migration)| {
            let old = &old[index];
            let new = &new[index];
            quote!(#migration.diff(#old, #new, edits);)
        });
        match self.style {
            Style::Wrapper => quote!(#(::cellmesh::Data::diff(#old, #new, edits);)*),
            _ => quote!(#(edits.member(#names, #old, #new);)* #(#former)*),
        }
    }
}
