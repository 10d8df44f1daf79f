//! `#[handler]` and `#[system]`. Each attribute wraps the function in another of the same name,
//! which describes it to the engine.

use proc_macro2::TokenStream;
use quote::{ToTokens, format_ident, quote, quote_spanned};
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
    let Wiring {
        needs,
        sources,
        pattern,
        arguments,
    } = wire(rest, &quote!(#message))?;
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
    let types = type_parameters(function);
    let description = quote! {
        ::cellmesh::Handler::new::<#message, __Identity<#types>>(#name, ::std::vec![#(#needs),*], |__invocation| {
            let __message = __invocation.message()?;
            let __sources = #sources;
            __invocation.run_handler(__sources, |#pattern, __current| {
                #finish(#ident::<#types>(__message, #(#arguments),*))
            })
        })
    };
    Ok(wrap(function, &quote!(Handler), &description))
}

pub(crate) fn system(function: &ItemFn) -> Result<TokenStream> {
    let parameters = parameters(function)?;
    let Wiring {
        needs,
        sources,
        pattern,
        arguments,
    } = wire(&parameters, &quote!(()))?;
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
    let types = type_parameters(function);
    let description = quote! {
        ::cellmesh::System::new::<#output, __Identity<#types>>(#name, ::std::vec![#(#needs),*], |__invocation| {
            let __sources = #sources;
            __invocation.run_system(__sources, |#pattern, __current| #ident::<#types>(#(#arguments),*))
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
    let (generics, _, where_clause) = sig.generics.split_for_impl();
    let types = type_parameters(function);
    quote! {
        #(#attrs)*
        #vis fn #ident #generics() -> ::cellmesh::#described_as #where_clause {
            struct __Identity<#types>(::core::marker::PhantomData<(#types)>);
            #[allow(clippy::too_many_arguments)]
            #sig #block
            #description
        }
    }
}

/// The names of a function's type parameters, each with a comma after it.
fn type_parameters(function: &ItemFn) -> TokenStream {
    let names = function.sig.generics.type_params().map(|it| &it.ident);
    quote!(#(#names,)*)
}

fn output(function: &ItemFn) -> Type {
    match &function.sig.output {
        ReturnType::Type(_, output) => (**output).clone(),
        ReturnType::Default => syn::parse_quote_spanned!(function.sig.ident.span()=> ()),
    }
}

fn parameters(function: &ItemFn) -> Result<Vec<&PatType>> {
    let generics = &function.sig.generics;
    if function.sig.asyncness.is_some() || generics.type_params().count() < generics.params.len() {
        return Err(Error::new_spanned(
            &function.sig,
            "this must be a plain function: not async, and generic only over types",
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

/// The code that connects a function's parameters to the engine.
struct Wiring {
    /// For each parameter, an expression that tells the engine what it needs.
    needs: Vec<TokenStream>,
    /// An expression for the list `(first, (second, ()))` of the parameters' sources.
    sources: TokenStream,
    /// A pattern that names each source in that list.
    pattern: TokenStream,
    /// For each parameter, an expression that takes one entity's argument from its source.
    arguments: Vec<TokenStream>,
}

fn wire(parameters: &[&PatType], message: &TokenStream) -> Result<Wiring> {
    // Each call has its parameter's span, so that a wrong type is reported there.
    let invocation = format_ident!("__invocation");
    let current = format_ident!("__current");
    let mut needs = Vec::new();
    let mut arguments = Vec::new();
    let mut links = Vec::new();
    let mut taken = Vec::new();
    for (index, parameter) in parameters.iter().enumerate() {
        let PatType { attrs, pat, ty, .. } = parameter;
        let is_resource = flag(attrs, "resource")?;
        let is_state = flag(attrs, "state")?;
        if is_resource && is_state {
            return Err(Error::new_spanned(
                parameter,
                "this is a resource or a state, not both",
            ));
        }

        let as_trait = if is_resource || is_state {
            quote_spanned!(ty.span()=> <#ty as ::cellmesh::__private::Shared>)
        } else {
            quote_spanned!(ty.span()=> <#ty as ::cellmesh::__private::Param<#message>>)
        };
        if is_state {
            let Pat::Ident(pat) = &**pat else {
                return Err(Error::new_spanned(
                    pat,
                    "a state is stored by its name, so it needs one",
                ));
            };
            let name = name_of(&pat.ident);
            needs.push(quote!(#as_trait::need(::core::option::Option::Some(#name))));
        } else {
            // States are told apart by their names, so only they may repeat a type.
            if taken.contains(&core(ty)) {
                return Err(Error::new_spanned(
                    ty,
                    format!("`{}` is a parameter already", core(ty)),
                ));
            }
            taken.push(core(ty));
            needs.push(if is_resource {
                quote!(#as_trait::need(::core::option::Option::None))
            } else {
                quote!(#as_trait::need())
            });
        }

        let source = format_ident!("__source{index}");
        arguments.push(quote_spanned!(ty.span()=> #as_trait::get(#source, #current)));
        links.push((
            source,
            quote_spanned!(ty.span()=> #as_trait::source(#invocation)),
        ));
    }

    let mut sources = quote!(());
    let mut pattern = quote!(());
    for (source, take) in links.iter().rev() {
        sources = quote!((#take, #sources));
        pattern = quote!((#source, #pattern));
    }
    Ok(Wiring {
        needs,
        sources,
        pattern,
        arguments,
    })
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
