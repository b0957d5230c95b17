//! Tells `#[event]` whether a type loses a field on its way to JSON and back.

use proc_macro2::TokenStream;
use quote::{ToTokens, quote};
use syn::{
    Attribute, Data, DeriveInput, Field, GenericArgument, Generics, PathArguments, Type, TypePath,
    parse_quote,
};

const WHY: &str = "which an event's function would see at its default, since it reads the log";

pub(super) fn implement(item: &DeriveInput) -> TokenStream {
    let mut losses = Vec::new();
    match &item.data {
        // The author's own conversion decides what is written.
        _ if serde_says(&item.attrs, &["into"]) => {}
        Data::Struct(data) => losses.extend(data.fields.iter().map(|field| of_field(item, field))),
        Data::Enum(data) => {
            // To write a skipped variant is an error, and no silent loss.
            for variant in data.variants.iter().filter(|variant| !is_skipped(&variant.attrs)) {
                let conditions = conditions(&variant.attrs);
                let fields = variant.fields.iter().map(|field| of_field(item, field));
                losses.push(quote!(#conditions __mcp::first_flaw(&[#(#fields),*])));
            }
        }
        Data::Union(_) => {}
    }
    let ident = &item.ident;
    let mut generics = item.generics.clone();
    generics.params.push(parse_quote!(__Depth: ::mcp_runtime::__private::Depth));
    let (generics, _, _) = generics.split_for_impl();
    let (_, arguments, clause) = item.generics.split_for_impl();
    quote! {
        #[allow(deprecated, unused_imports)]
        impl #generics ::mcp_runtime::__private::Fields<__Depth> for #ident #arguments #clause {
            const LOSS: ::mcp_runtime::__private::Loss = {
                use ::mcp_runtime::__private::{self as __mcp, methods::*};
                __mcp::first_flaw(&[#(#losses),*])
            };
        }
    }
}

fn of_field(item: &DeriveInput, field: &Field) -> TokenStream {
    let conditions = conditions(&field.attrs);
    if is_skipped(&field.attrs) {
        let name = field.ident.as_ref().map_or("a field".to_owned(), |name| format!("`{name}`"));
        let message =
            format!("serde skips {name} of `{}`, {WHY}: remove `skip`, or the field", item.ident);
        quote!(#conditions ::core::option::Option::Some(#message))
    } else if serde_says(&field.attrs, &["with", "serialize_with"]) {
        quote!(#conditions __mcp::first_flaw(&[]))
    } else {
        let loss = of_type(&field.ty, &quote!(__Depth), &item.generics);
        quote!(#conditions #loss)
    }
}

/// An expression for the loss of a type, and of the types that are written within it.
pub(crate) fn of_type(of: &Type, depth: &TokenStream, generics: &Generics) -> TokenStream {
    let within = |inner: &Type| of_type(inner, depth, generics);
    match of {
        Type::Array(array) => within(&array.elem),
        Type::Group(group) => within(&group.elem),
        Type::Paren(paren) => within(&paren.elem),
        Type::Reference(reference) => within(&reference.elem),
        Type::Slice(slice) => within(&slice.elem),
        Type::Tuple(tuple) => {
            let losses = tuple.elems.iter().map(within);
            quote!(__mcp::first_flaw(&[#(#losses),*]))
        }
        // A parameter is looked into where it is filled in.
        Type::Path(path) if !generics.type_params().any(|it| path.path.is_ident(&it.ident)) => {
            let nested = quote!(__mcp::Nested::<#of, #depth>);
            let arguments = type_arguments(path).map(|argument| {
                if may_be_constant(argument) {
                    quote!(__mcp::first_flaw(&[]))
                } else {
                    within(argument)
                }
            });
            let name = path.path.segments.last().map(|last| &last.ident).to_token_stream();
            let opaque = format!("`{name}` may skip a field, {WHY}: put `#[data]` on it");
            quote! {
                __mcp::loss_of(
                    #nested::FIELDS,
                    #nested::IS_TEXT,
                    #nested::IS_COLLECTION || #nested::IS_POINTER,
                    &[#(#arguments),*],
                    #opaque,
                )
            }
        }
        _ => quote!(__mcp::first_flaw(&[])),
    }
}

/// The first two, since a map's third is its hasher.
fn type_arguments(of: &TypePath) -> impl Iterator<Item = &Type> {
    let arguments = of.path.segments.last().and_then(|last| match &last.arguments {
        PathArguments::AngleBracketed(arguments) => Some(&arguments.args),
        _ => None,
    });
    let types = arguments.into_iter().flatten().filter_map(|argument| match argument {
        GenericArgument::Type(argument) => Some(argument),
        _ => None,
    });
    types.take(2)
}

/// As an argument, a constant's name parses as a type's does. Only its capitals tell.
fn may_be_constant(argument: &Type) -> bool {
    let Type::Path(TypePath { path, .. }) = argument else { return false };
    path.segments.last().is_some_and(|last| !last.ident.to_string().contains(char::is_lowercase))
}

fn is_skipped(attributes: &[Attribute]) -> bool {
    serde_says(attributes, &["skip", "skip_serializing", "skip_deserializing"])
}

fn serde_says(attributes: &[Attribute], words: &[&str]) -> bool {
    let mut serdes = attributes.iter().filter(|attribute| attribute.path().is_ident("serde"));
    serdes.any(|attribute| super::mentions(std::slice::from_ref(attribute), words))
}

fn conditions(attributes: &[Attribute]) -> TokenStream {
    let conditions = attributes.iter().filter(|attribute| attribute.path().is_ident("cfg"));
    quote!(#(#conditions)*)
}
