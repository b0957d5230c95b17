//! The `Deserialize` of an internally tagged enum, which the runtime can read without serde's buffer.
//!
//! Serde derives it twice, for copies of the enum that are `remote` to it: one as it is declared, and
//! one without the tag.

use proc_macro2::{Group, Ident, TokenStream, TokenTree};
use quote::{ToTokens, quote};
use syn::{
    Attribute, Data, DeriveInput, Meta, Token, Variant, parse_quote, punctuated::Punctuated,
};

use super::{mentions, notes::values};

/// Any other attribute of the enum may be a macro that rewrites it, but not the copies.
const INERT: [&str; 12] = [
    "allow",
    "deny",
    "deprecated",
    "derive",
    "doc",
    "expect",
    "must_use",
    "non_exhaustive",
    "repr",
    "schemars",
    "serde",
    "warn",
];

/// The keys of serde's that mean the same for a copy.
const COPIED: [&str; 5] =
    ["deny_unknown_fields", "rename", "rename_all", "rename_all_fields", "tag"];

/// `None` for a type that is left to serde's own derive.
pub(super) fn deserialize(item: &DeriveInput) -> Option<TokenStream> {
    let Data::Enum(data) = &item.data else { return None };
    let keys = serde_keys(&item.attrs)?;
    let [tag] = &values(&item.attrs, "tag")[..] else { return None };
    let is_plain = item.generics.params.is_empty()
        && item.attrs.iter().all(|it| INERT.iter().any(|name| it.path().is_ident(name)))
        && keys.iter().all(|key| COPIED.iter().any(|name| key.path().is_ident(name)));
    let variants = data.variants.iter().map(copy).collect::<Option<Vec<_>>>();
    let variants = variants.filter(|_| is_plain)?;
    let variants = quote!(#(#variants),*);
    if has_lifetime(variants.clone()) {
        return None;
    }

    let ident = &item.ident;
    let remote = ident.to_string();
    let variants = replace_self(variants, ident);
    let allowed = item.attrs.iter().filter_map(allowance);
    let untagged = keys.iter().filter(|key| !key.path().is_ident("tag"));
    let derive = quote! {
        #[derive(::mcp_runtime::serde::Deserialize)]
        #[serde(crate = "::mcp_runtime::serde", remote = #remote)]
        #(#allowed)*
    };
    let reader = |name: TokenStream, body: TokenStream| {
        quote! {
            fn #name<__D: ::mcp_runtime::serde::Deserializer<'de>>(
                __from: __D,
            ) -> ::core::result::Result<Self, __D::Error> {
                #[allow(unused_imports)]
                use ::mcp_runtime::__private::Underived as _;
                #body(__from)
            }
        }
    };
    let buffered = reader(quote!(buffered), quote!(__Buffered::deserialize));
    let by_variant = reader(quote!(by_variant), quote!(__ByVariant::deserialize));
    let deserialize = reader(quote!(deserialize), quote!(::mcp_runtime::__private::read_tagged));
    Some(quote! {
        #[allow(clippy::all, clippy::pedantic)]
        const _: () = {
            #derive
            #[serde(#(#keys),*)]
            enum __Buffered { #variants }

            #derive
            #[serde(#(#untagged),*)]
            enum __ByVariant { #variants }

            impl<'de> ::mcp_runtime::__private::Tagged<'de> for #ident {
                const TAG: &'static ::core::primitive::str = #tag;
                #buffered
                #by_variant
            }

            impl<'de> ::mcp_runtime::serde::Deserialize<'de> for #ident {
                #deserialize
            }
        };
    })
}

/// `None` if one is malformed, which serde is to report.
fn serde_keys(attributes: &[Attribute]) -> Option<Vec<Meta>> {
    let mut keys = Vec::new();
    for attribute in attributes.iter().filter(|it| it.path().is_ident("serde")) {
        keys.extend(
            attribute.parse_args_with(Punctuated::<Meta, Token![,]>::parse_terminated).ok()?,
        );
    }
    Some(keys)
}

/// The variant with only the attributes that matter to a copy. `None` if it is read in a way of its own,
/// or has attributes that depend on a `cfg`.
fn copy(variant: &Variant) -> Option<Variant> {
    let unnamed = variant.fields.iter().filter(|field| field.ident.is_none());
    let mut of_whole = unnamed.map(|field| &field.attrs).chain([&variant.attrs]);
    if of_whole.any(|it| mentions(it, &["untagged", "with", "deserialize_with"])) {
        return None;
    }
    let mut copy = Variant { discriminant: None, ..variant.clone() };
    let of_fields = copy.fields.iter_mut().map(|field| &mut field.attrs);
    for attributes in of_fields.chain([&mut copy.attrs]) {
        if attributes.iter().any(|it| it.path().is_ident("cfg_attr")) {
            return None;
        }
        let allowed: Vec<_> = attributes.iter().filter_map(allowance).collect();
        attributes.retain(|it| it.path().is_ident("serde") || it.path().is_ident("cfg"));
        attributes.extend(allowed);
    }
    Some(copy)
}

/// What a copy needs so as not to warn of what the author has allowed or expected.
fn allowance(attribute: &Attribute) -> Option<Attribute> {
    let list = attribute.meta.require_list().ok()?;
    let lints = &list.tokens;
    (list.path.is_ident("allow") || list.path.is_ident("expect"))
        .then(|| parse_quote!(#[allow(#lints)]))
}

/// Serde bounds its own lifetime by that of a field such as `&'static str`.
fn has_lifetime(tokens: TokenStream) -> bool {
    tokens.into_iter().any(|token| match token {
        TokenTree::Group(group) => has_lifetime(group.stream()),
        TokenTree::Punct(punct) => punct.as_char() == '\'',
        TokenTree::Ident(_) | TokenTree::Literal(_) => false,
    })
}

fn replace_self(tokens: TokenStream, name: &Ident) -> TokenStream {
    let replace = |token| match token {
        TokenTree::Ident(ident) if ident == "Self" => name.to_token_stream(),
        TokenTree::Group(group) => {
            let mut replaced = Group::new(group.delimiter(), replace_self(group.stream(), name));
            replaced.set_span(group.span());
            replaced.into_token_stream()
        }
        other => other.into(),
    };
    tokens.into_iter().map(replace).collect()
}
