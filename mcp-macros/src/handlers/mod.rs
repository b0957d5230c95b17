//! `#[handlers]`, which makes a set of the annotated methods in an `impl` block.

mod syntax;

use proc_macro2::{Ident, TokenStream};
use quote::{ToTokens, quote};
use syn::{Signature, Visibility};

use crate::{
    errors::Errors,
    item::{self, Block, Function, Marker},
    listed::Listed,
};
use syntax::{Impl, Keys, Member};

pub(crate) fn expand(keys: TokenStream, tokens: &TokenStream) -> TokenStream {
    let mut errors = Errors::default();
    let keys = Keys::parse(keys, &mut errors);
    let Ok(mut written) = syn::parse2::<Impl>(tokens.clone()) else {
        errors.add(TokenStream::new(), "`#[handlers]` belongs on an `impl` block");
        let errors = errors.bare();
        return quote!(#errors #tokens);
    };
    let is_callable = check(&written, &mut errors);
    let signatures = written.members.iter().filter_map(signature).collect();
    let mut methods: Vec<_> = written.members.iter_mut().filter_map(annotated).collect();
    let functions: Vec<_> = methods.iter().map(|(_, function)| &**function).collect();
    let block = Block::new(
        &written.self_type,
        &written.generics,
        keys.toolset,
        keys.scopes,
        &functions,
        signatures,
    );

    let imports = imports(methods.iter().map(|(marker, _)| marker));
    let (mut companions, mut items, mut members) = (Vec::new(), Vec::new(), Vec::new());
    for (index, (marker, function)) in methods.iter_mut().enumerate() {
        let item = item::expand_method(marker, function, &block, index);
        if is_callable {
            let presence = function.presence();
            let condition = presence.as_ref().map(|presence| quote!(#[cfg(#presence)]));
            items.push(quote!(#condition #item));
            companions.push(block.declare_companion(index, presence.as_ref()));
            members.push(block.companion(index).name);
        }
    }

    let (declaration, name) = match &keys.set {
        Some((visibility, name)) => named_set(visibility, name, &block),
        None => (TokenStream::new(), written.self_type.to_token_stream()),
    };
    let set = Listed { name, generics: block.generics().clone() };
    let implementation = if is_callable { set.union(&members) } else { set.broken() };
    let allowances = written.attributes.iter().filter(|each| each.path().is_ident("allow"));
    let module = Block::module();
    quote! {
        #written
        #errors
        #declaration
        #(#allowances)*
        #[allow(unused_imports, unused_qualifications, non_local_definitions, clippy::all, clippy::pedantic)]
        const _: () = {
            const _: () = { #imports };
            #[allow(non_camel_case_types, unreachable_pub, missing_debug_implementations, missing_copy_implementations)]
            mod #module { #(#companions)* }
            #(#items)*
            #implementation
        };
    }
}

/// Reports what keeps generated code from calling any method of the block.
fn check(written: &Impl, errors: &mut Errors) -> bool {
    if let Some((name, _)) = &written.of_trait {
        let message = "`#[handlers]` cannot be on a trait's `impl`: put it on an `impl` of the type \
                       alone, whose methods may call the trait's";
        errors.add(name, message);
    } else if let Some(lifetime) = written.generics.lifetimes().next() {
        errors.add(lifetime, "the server keeps this value, so it cannot borrow: write `'static`");
    } else {
        return true;
    }
    false
}

fn annotated(member: &mut Member) -> Option<(Marker, &mut Function)> {
    match member {
        Member::Function(function) => Some((function.take_marker()?, function)),
        Member::Other(_) => None,
    }
}

fn signature(member: &Member) -> Option<Signature> {
    let Member::Function(function) = member else { return None };
    Some(function.signature.clone())
}

/// Uses the name of each attribute that was taken off a method, so that its import is not unused.
fn imports<'a>(markers: impl Iterator<Item = &'a Marker>) -> TokenStream {
    let mut paths: Vec<_> = markers.map(|marker| marker.path.to_token_stream()).collect();
    paths.sort_by_cached_key(ToString::to_string);
    paths.dedup_by_key(|path| path.to_string());
    quote!(#(use #paths as _;)*)
}

/// The declaration of the set, and its type.
fn named_set(visibility: &Visibility, name: &Ident, block: &Block) -> (TokenStream, TokenStream) {
    let (parameters, arguments, bounds) = block.generics().split_for_impl();
    let self_type = block.self_type();
    let field = (!block.generics().params.is_empty())
        .then(|| quote!(of: ::core::marker::PhantomData<fn(&#self_type)>));
    let declaration = quote! {
        /// A set of MCP items, to list in `server![…]`.
        #[derive(::core::fmt::Debug, ::core::clone::Clone, ::core::marker::Copy)]
        #[allow(private_bounds, clippy::all, clippy::pedantic)]
        #visibility struct #name #parameters #bounds { #field }
    };
    (declaration, quote!(#name #arguments))
}
