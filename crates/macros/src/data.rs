//! `#[derive(Data)]`, and the encoding that calls, events and refusals share with it.

use proc_macro2::TokenStream;
use quote::{format_ident, quote, quote_spanned};
use syn::{Data, DeriveInput, Error, Fields, Ident, Member, Result, Type, spanned::Spanned};

use crate::syntax::{name_of, refuse_generics};

/// A struct, or one variant of an enum.
pub(crate) struct Form<'a> {
    /// `Self` or `Self::Variant`.
    pub(crate) path: TokenStream,
    pub(crate) name: String,
    pub(crate) members: Vec<Member>,
    types: Vec<&'a Type>,
    style: Style,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Style {
    Named,
    /// It has one unnamed field, and is written as that.
    Wrapper,
    /// A variant that is written as its name alone.
    Bare,
}

pub(crate) fn forms(input: &DeriveInput) -> Result<Vec<Form<'_>>> {
    refuse_generics(input)?;
    match &input.data {
        Data::Struct(data) => Ok(vec![Form::new(quote!(Self), &input.ident, &data.fields, Style::Named)?]),
        Data::Enum(data) if !data.variants.is_empty() => (data.variants.iter())
            .map(|syn::Variant { ident, fields, .. }| Form::new(quote!(Self::#ident), ident, fields, Style::Bare))
            .collect(),
        _ => Err(Error::new_spanned(&input.ident, "expected a struct, or an enum with a variant")),
    }
}

pub(crate) fn derive(input: &DeriveInput) -> Result<TokenStream> {
    let (ident, wire, forms) = (&input.ident, wire(input)?, forms(input)?);
    let is_enum = matches!(input.data, Data::Enum(_));
    let pairs: Vec<_> = forms.iter().map(|form| (form.pattern("old"), form.pattern("new"))).collect();
    let pairs: Vec<_> = pairs.iter().map(|(old, new)| quote!((#old, #new))).collect();
    let sames = forms.iter().map(Form::same);
    let diffs = forms.iter().map(|form| {
        let (name, diff) = (&form.name, form.diff());
        if is_enum { quote!(edits.variant(#name, |edits| { #diff })) } else { diff }
    });
    Ok(quote! {
        #wire

        #[automatically_derived]
        #[allow(unreachable_patterns, unused_variables)]
        impl ::cellmesh::Data for #ident {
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
    let (ident, name, forms) = (&input.ident, name_of(&input.ident), forms(input)?);
    let patterns = forms.iter().map(|form| form.pattern("old"));
    let mut nullable = quote!(false);
    let (shape, encodings, decode) = if matches!(input.data, Data::Enum(_)) {
        let names: Vec<_> = forms.iter().map(|form| &form.name).collect();
        let (shapes, decodes) = (forms.iter().map(Form::variant_shape), forms.iter().map(Form::decode));
        let decode = quote! {
            reader.variant(|name, reader| match name {
                #(#names => { #decodes })*
                other => ::core::result::Result::Err(::cellmesh::__private::DataError::no_variant(#name, other)),
            })
        };
        let shape = quote!(shapes.named::<Self>("enum", #name, &[#((#names, #shapes)),*]));
        (shape, forms.iter().map(Form::encode_variant).collect(), decode)
    } else {
        let (form, members) = (&forms[0], forms[0].member_shapes());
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
    fn new(path: TokenStream, ident: &Ident, fields: &'a Fields, if_unit: Style) -> Result<Self> {
        let style = match fields {
            Fields::Named(_) => Style::Named,
            Fields::Unit => if_unit,
            Fields::Unnamed(_) if fields.len() == 1 => Style::Wrapper,
            Fields::Unnamed(_) => return Err(Error::new_spanned(fields, "fields are stored by name: give them names")),
        };
        let types = fields.iter().map(|field| &field.ty).collect();
        Ok(Self { path, name: name_of(ident), members: fields.members().collect(), types, style })
    }

    fn names(&self) -> Vec<String> {
        let name = |member: &Member| if let Member::Named(ident) = member { name_of(ident) } else { String::new() };
        self.members.iter().map(name).collect()
    }

    /// Each has its field's span, so that an error about the field's type points there.
    fn bindings(&self, prefix: &str) -> Vec<Ident> {
        self.types.iter().enumerate().map(|(n, ty)| format_ident!("__{prefix}{n}", span = ty.span())).collect()
    }

    fn pattern(&self, prefix: &str) -> TokenStream {
        let (path, members, bindings) = (&self.path, &self.members, self.bindings(prefix));
        quote!(#path { #(#members: #bindings),* })
    }

    fn member_shapes(&self) -> TokenStream {
        let (names, types) = (self.names(), &self.types);
        quote!(&[#((#names, <#types as ::cellmesh::__private::Wire>::shape)),*])
    }

    fn variant_shape(&self) -> TokenStream {
        let (members, types) = (self.member_shapes(), &self.types);
        match self.style {
            Style::Named => quote!(|shapes| shapes.plain("struct", #members)),
            Style::Wrapper => quote!(<#(#types)* as ::cellmesh::__private::Wire>::shape),
            Style::Bare => quote!(<() as ::cellmesh::__private::Wire>::shape),
        }
    }

    fn encode(&self) -> TokenStream {
        let (names, old, count) = (self.names(), self.bindings("old"), self.members.len());
        match self.style {
            Style::Wrapper => quote!(::cellmesh::__private::Wire::encode(#(#old)*, writer);),
            _ => quote!(writer.map(#count); #(writer.str(#names); ::cellmesh::__private::Wire::encode(#old, writer);)*),
        }
    }

    fn encode_variant(&self) -> TokenStream {
        let (name, encode) = (&self.name, self.encode());
        if self.style == Style::Bare {
            quote!(writer.str(#name);)
        } else {
            quote!(writer.map(1); writer.str(#name); #encode)
        }
    }

    fn decode(&self) -> TokenStream {
        let (path, names, old, value) = (&self.path, self.names(), self.bindings("old"), self.pattern("old"));
        let defaults =
            self.types.iter().map(|ty| quote_spanned!(ty.span()=> <#ty as ::core::default::Default>::default()));
        match self.style {
            Style::Wrapper => quote!(::cellmesh::__private::Wire::decode(reader).map(#path)),
            Style::Bare => quote!(reader.skip().map(|()| #path)),
            Style::Named => quote! {
                #(let mut #old = #defaults;)*
                reader.fields(|name, reader| match name {
                    #(#names => ::cellmesh::__private::Wire::decode(reader).map(|field| #old = field),)*
                    _ => reader.skip(),
                })?;
                ::core::result::Result::Ok(#value)
            },
        }
    }

    fn same(&self) -> TokenStream {
        let (old, new) = (self.bindings("old"), self.bindings("new"));
        quote!(true #(&& ::cellmesh::Data::same(#old, #new))*)
    }

    fn diff(&self) -> TokenStream {
        let (names, old, new) = (self.names(), self.bindings("old"), self.bindings("new"));
        match self.style {
            Style::Wrapper => quote!(#(::cellmesh::Data::diff(#old, #new, edits);)*),
            _ => quote!(#(edits.member(#names, #old, #new);)*),
        }
    }
}
