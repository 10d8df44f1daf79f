//! `#[handler]` and `#[system]`. Each wraps the function in one of the same name that describes it to the engine.

use proc_macro2::TokenStream;
use quote::{format_ident, quote};
use syn::{Error, FnArg, ItemFn, Result, Type};

use crate::data::name_of;

pub(crate) fn handler(function: &ItemFn) -> Result<TokenStream> {
    let types = parameter_types(function)?;
    let Some((call, rest)) = types.split_first().filter(|(call, _)| !matches!(call, Type::Reference(_))) else {
        return Err(Error::new_spanned(&function.sig, "a handler's first parameter is the call, by value"));
    };
    let Parameters { needs, slots, arguments } = parameters(rest)?;
    let (ident, name) = (&function.sig.ident, name_of(&function.sig.ident));
    let description = quote! {
        ::cellmesh::Handler::new::<#call>(#name, ::std::vec![#(#needs),*], |__args, __ctx, __components| {
            let __call = ::cellmesh::__private::arguments::<#call>(__args)?;
            let [#(#slots),*] = __components.take();
            ::cellmesh::__private::Outcome::into_reply(#ident(__call, #(#arguments),*))
        })
    };
    Ok(wrap(function, &quote!(Handler), &description))
}

pub(crate) fn system(function: &ItemFn) -> Result<TokenStream> {
    let Parameters { needs, slots, arguments } = parameters(&parameter_types(function)?)?;
    let (ident, name) = (&function.sig.ident, name_of(&function.sig.ident));
    let description = quote! {
        ::cellmesh::System::new(#name, ::std::vec![#(#needs),*], |__ctx, __components| {
            let [#(#slots),*] = __components.take();
            #ident(#(#arguments),*)
        })
    };
    Ok(wrap(function, &quote!(System), &description))
}

fn wrap(function: &ItemFn, described_as: &TokenStream, description: &TokenStream) -> TokenStream {
    let ItemFn { attrs, vis, sig, block, .. } = function;
    let ident = &sig.ident;
    quote! {
        #(#attrs)*
        #vis fn #ident() -> ::cellmesh::#described_as {
            #sig #block
            #description
        }
    }
}

fn parameter_types(function: &ItemFn) -> Result<Vec<&Type>> {
    if function.sig.asyncness.is_some() || !function.sig.generics.params.is_empty() {
        return Err(Error::new_spanned(&function.sig, "this must be a plain function: not async, not generic"));
    }
    let types = function.sig.inputs.iter().map(|input| match input {
        FnArg::Typed(typed) => Ok(&*typed.ty),
        FnArg::Receiver(_) => Err(Error::new_spanned(input, "this must be a free function, not a method")),
    });
    types.collect()
}

#[derive(Default)]
struct Parameters {
    needs: Vec<TokenStream>,
    slots: Vec<syn::Ident>,
    arguments: Vec<TokenStream>,
}

fn parameters(types: &[&Type]) -> Result<Parameters> {
    let mut parameters = Parameters::default();
    for ty in types {
        let Type::Reference(reference) = ty else {
            return Err(Error::new_spanned(ty, "expected `&mut Ctx` or a reference to a component"));
        };
        let target = &*reference.elem;
        if matches!(target, Type::Path(path) if path.path.segments.last().is_some_and(|last| last.ident == "Ctx")) {
            parameters.arguments.push(quote!(__ctx));
            continue;
        }
        let (slot, writes) = (format_ident!("__slot{}", parameters.slots.len()), reference.mutability.is_some());
        parameters.needs.push(quote!(::cellmesh::__private::Need::of::<#target>(#writes)));
        parameters.arguments.push(quote!(#slot.get_mut::<#target>()));
        parameters.slots.push(slot);
    }
    Ok(parameters)
}
