//! `#[handler]` and `#[system]`. Each wraps the function in one of the same name that describes it to the engine.

use proc_macro2::TokenStream;
use quote::{ToTokens, quote, quote_spanned};
use syn::{
    Error, FnArg, GenericArgument, ItemFn, Pat, PatType, PathArguments, Result, ReturnType, Type,
    spanned::Spanned,
};

use crate::syntax::{flag, name_of};

pub(crate) fn handler(function: &ItemFn) -> Result<TokenStream> {
    let parameters = parameters(function)?;
    let by_value = |(first, _): &(&&PatType, _)| !matches!(*first.ty, Type::Reference(_));
    let Some((PatType { ty: message, .. }, rest)) = parameters.split_first().filter(by_value)
    else {
        return Err(Error::new_spanned(
            &function.sig,
            "a handler's first parameter is the call, by value",
        ));
    };
    let (needs, arguments) = lend(rest, &quote!(#message))?;
    let defers = rest
        .iter()
        .any(|parameter| argument_of("Responder", &parameter.ty).is_some());
    let reply = if defers {
        quote!(())
    } else {
        quote!(<#message as ::cellmesh::Message>::Reply)
    };
    let ident = &function.sig.ident;
    let name = name_of(&function.sig.ident);
    let output = output(function);
    let finish = quote_spanned!(output.span()=> <#output as ::cellmesh::__private::Outcome<#reply>>::into_reply);
    let description = quote! {
        ::cellmesh::Handler::new::<#message, __Identity>(#name, ::std::vec![#(#needs),*], |__lender| {
            #finish(#ident(__lender.message()?, #(#arguments),*))
        })
    };
    Ok(wrap(function, &quote!(Handler), &description))
}

pub(crate) fn system(function: &ItemFn) -> Result<TokenStream> {
    let parameters = parameters(function)?;
    let (needs, arguments) = lend(&parameters, &quote!(()))?;
    let ident = &function.sig.ident;
    let name = name_of(&function.sig.ident);
    let output = output(function);
    let returned = if let Type::Tuple(tuple) = &output {
        tuple.elems.iter().collect()
    } else {
        vec![&output]
    };
    if let Some(both) = returned
        .iter()
        .find(|ty| parameters.iter().any(|input| core(&input.ty) == core(ty)))
    {
        let rule = "a system that returns a component runs only where that is missing, so it cannot take it too";
        return Err(Error::new_spanned(both, rule));
    }
    let description = quote! {
        ::cellmesh::System::new::<#output, __Identity>(#name, ::std::vec![#(#needs),*], |__lender| {
            let __output = #ident(#(#arguments),*);
            __lender.insert(__output)
        })
    };
    Ok(wrap(function, &quote!(System), &description))
}

fn wrap(function: &ItemFn, described_as: &TokenStream, description: &TokenStream) -> TokenStream {
    let ItemFn {
        attrs, vis, block, ..
    } = function;
    let mut sig = function.sig.clone();
    for input in &mut sig.inputs {
        if let FnArg::Typed(input) = input {
            input
                .attrs
                .retain(|attr| !attr.path().is_ident("resource") && !attr.path().is_ident("state"));
        }
    }
    let ident = &sig.ident;
    quote! {
        #(#attrs)*
        #vis fn #ident() -> ::cellmesh::#described_as {
            struct __Identity;
            #[allow(clippy::too_many_arguments)]
            #sig #block
            #description
        }
    }
}

fn output(function: &ItemFn) -> Type {
    match &function.sig.output {
        ReturnType::Type(_, output) => (**output).clone(),
        ReturnType::Default => syn::parse_quote_spanned!(function.sig.ident.span()=> ()),
    }
}

fn parameters(function: &ItemFn) -> Result<Vec<&PatType>> {
    if function.sig.asyncness.is_some() || !function.sig.generics.params.is_empty() {
        return Err(Error::new_spanned(
            &function.sig,
            "this must be a plain function: not async, not generic",
        ));
    }
    let parameters = function.sig.inputs.iter().map(|input| match input {
        FnArg::Typed(typed) => Ok(typed),
        FnArg::Receiver(_) => Err(Error::new_spanned(
            input,
            "this must be a free function, not a method",
        )),
    });
    parameters.collect()
}

/// For each parameter, what tells the engine that it is needed, and what takes it.
fn lend(
    parameters: &[&PatType],
    message: &TokenStream,
) -> Result<(Vec<TokenStream>, Vec<TokenStream>)> {
    let mut taken = Vec::new();
    let lend_one = |parameter @ PatType { attrs, pat, ty, .. }: &PatType| {
        let shared = quote_spanned!(ty.span()=> <#ty as ::cellmesh::__private::Shared>);
        let own = quote_spanned!(ty.span()=> <#ty as ::cellmesh::__private::Param<#message>>);
        let (need, source) = match (flag(attrs, "resource")?, flag(attrs, "state")?, &**pat) {
            (true, true, _) => {
                return Err(Error::new_spanned(
                    parameter,
                    "this is a resource or a state, not both",
                ));
            }
            (false, true, Pat::Ident(pat)) => {
                let name = name_of(&pat.ident);
                return Ok((
                    quote!(#shared::need(::core::option::Option::Some(#name))),
                    quote!(#shared::take(__lender)),
                ));
            }
            (false, true, _) => {
                return Err(Error::new_spanned(
                    pat,
                    "a state is stored by its name, so it needs one",
                ));
            }
            (true, false, _) => (quote!(#shared::need(::core::option::Option::None)), shared),
            (false, false, _) => (quote!(#own::need()), own),
        };
        if taken.contains(&core(ty)) {
            return Err(Error::new_spanned(
                ty,
                format!("`{}` is a parameter already", core(ty)),
            ));
        }
        taken.push(core(ty));
        Ok((need, quote!(#source::take(__lender))))
    };
    parameters.iter().copied().map(lend_one).collect()
}

/// A type as text, without the references and options around it.
fn core(ty: &Type) -> String {
    match ty {
        Type::Reference(reference) => core(&reference.elem),
        _ => argument_of("Option", ty).map_or_else(|| ty.to_token_stream().to_string(), core),
    }
}

/// The `T` of a `Wrapper<T>`.
fn argument_of<'a>(wrapper: &str, ty: &'a Type) -> Option<&'a Type> {
    let Type::Path(path) = ty else { return None };
    let last = path
        .path
        .segments
        .last()
        .filter(|last| last.ident == wrapper)?;
    let PathArguments::AngleBracketed(arguments) = &last.arguments else {
        return None;
    };
    arguments.args.iter().find_map(|argument| {
        if let GenericArgument::Type(ty) = argument {
            Some(ty)
        } else {
            None
        }
    })
}
