//! `#[data]`: the derives that an argument, a result or a form needs, through the runtime's re-exports.

pub(crate) mod loss;
mod names;
mod notes;
mod tagged;

use proc_macro2::TokenStream;
use quote::quote;
use syn::{Attribute, Data, DeriveInput, Fields, Path, Token, parse_quote, punctuated::Punctuated};

use crate::{
    errors::{self, Errors},
    keys::{self, Place, family},
};

family! {
    /// A key of `#[data]`. A type has at most one.
    enum DataKey {
        Input("input", &[Place::Data], "input"),
        Output("output", &[Place::Data], "output"),
        Form("form", &[Place::Data], "form"),
    }
}

pub(crate) fn expand(keys: TokenStream, tokens: &TokenStream) -> TokenStream {
    let mut errors = Errors::default();
    let item = syn::parse2::<DeriveInput>(tokens.clone());
    let Some(mut item) = item.ok().filter(|item| !matches!(item.data, Data::Union(_))) else {
        errors.add(TokenStream::new(), "`#[data]` belongs on a struct or an enum");
        let errors = errors.bare();
        return quote!(#errors #tokens);
    };
    let mut keys = keys::parse([keys], Place::Data, &mut errors);
    keys.retain(|(_, entry)| entry.flag(&mut errors) == Some(true));
    if let [(_, first), (_, second), ..] = &keys[..] {
        let message = format!(
            "`{}` cannot go with `{}`: plain `#[data]` goes both ways",
            second.ident, first.ident
        );
        errors.add(&second.ident, message);
        keys.clear();
    }
    let (is_written, is_read, is_form) = match keys.first().map(|(key, _)| key) {
        None => (true, true, false),
        Some(DataKey::Input) => (false, true, false),
        Some(DataKey::Output) => (true, false, false),
        Some(DataKey::Form) => (true, true, true),
    };

    let is_read = is_read && !is_derived(&item.attrs, "Deserialize");
    let tagged = is_read.then(|| tagged::deserialize(&item)).flatten();
    let wanted = [
        ("Serialize", quote!(serde::Serialize), is_written),
        ("Deserialize", quote!(serde::Deserialize), is_read && tagged.is_none()),
        ("JsonSchema", quote!(schemars::JsonSchema), true),
    ];
    let derives =
        wanted.iter().filter(|(name, _, is_wanted)| *is_wanted && !is_derived(&item.attrs, name));
    let derives = derives.map(|(_, path, _)| quote!(::mcp_runtime::#path));
    let derives: Vec<_> = derives.collect();
    let form = is_form.then(|| form(&item, &mut errors));
    let kind = kind(&item);
    let fields = cfg!(feature = "events").then(|| loss::implement(&item));
    notes::add(&mut item);
    // Last, because they must follow the derives that introduce them, the author's included.
    item.attrs.push(parse_quote!(#[serde(crate = "::mcp_runtime::serde")]));
    item.attrs.push(parse_quote!(#[schemars(crate = "::mcp_runtime::schemars")]));
    quote! {
        #errors
        #[derive(#(#derives),*)]
        #item
        #tagged
        #kind
        #fields
        #form
    }
}

fn is_derived(attributes: &[Attribute], name: &str) -> bool {
    let derives = attributes.iter().filter(|attribute| attribute.path().is_ident("derive"));
    let lists = derives.filter_map(|derive| {
        derive.parse_args_with(Punctuated::<Path, Token![,]>::parse_terminated).ok()
    });
    lists.flatten().any(|path| path.segments.last().is_some_and(|last| last.ident == name))
}

/// Whether one of serde's or schemars' attributes has one of `words` as a key.
fn mentions(attributes: &[Attribute], words: &[&str]) -> bool {
    let relevant = attributes.iter().filter(|attribute| {
        attribute.path().is_ident("serde") || attribute.path().is_ident("schemars")
    });
    let mut tokens = relevant
        .filter_map(|attribute| attribute.meta.require_list().ok())
        .flat_map(|list| list.tokens.clone());
    tokens.any(|token| words.contains(&&*token.to_string()))
}

/// Whether an attribute gives the type's JSON another shape than its definition has.
fn is_reshaped(item: &DeriveInput) -> bool {
    mentions(&item.attrs, &["transparent", "from", "try_from", "into", "untagged", "tag", "with"])
}

fn is_choice(item: &DeriveInput) -> bool {
    let Data::Enum(data) = &item.data else { return false };
    !is_reshaped(item) && data.variants.iter().all(|variant| matches!(variant.fields, Fields::Unit))
}

/// Tells the checks of `#[arg]` and of forms what the type is.
fn kind(item: &DeriveInput) -> Option<TokenStream> {
    let ident = &item.ident;
    let (generics, arguments, clause) = item.generics.split_for_impl();
    let implement = |name: TokenStream, body: TokenStream| quote!(impl #generics ::mcp_runtime::__private::#name for #ident #arguments #clause { #body });
    let bad_name = names::bad_field_name(item).map(
        |flaw| quote!(const BAD_FIELD_NAME: ::core::option::Option<&'static ::core::primitive::str> = #flaw;),
    );
    let known = |kind: TokenStream| {
        let kinds = quote!(::mcp_runtime::__private::Kind);
        implement(quote!(Known), quote!(const KIND: #kinds = #kinds::#kind; #bad_name))
    };
    if is_choice(item) {
        let choice = implement(quote!(Choice), quote!());
        let field = implement(quote!(Field), quote!());
        let known = known(quote!(Choice));
        return Some(quote!(#known #choice #field));
    }
    match &item.data {
        _ if is_reshaped(item) => bad_name.is_some().then(|| known(quote!(Unknown))),
        Data::Struct(data) if !matches!(data.fields, Fields::Named(_)) => None,
        _ => Some(known(quote!(Struct))),
    }
}

fn form(item: &DeriveInput, errors: &mut Errors) -> Option<TokenStream> {
    let ident = &item.ident;
    let fields = match &item.data {
        // An enum without fields is what a form's choices are made of.
        _ if is_choice(item) => return None,
        Data::Struct(syn::DataStruct { fields: Fields::Named(fields), .. })
            if item.generics.params.is_empty() && !is_reshaped(item) =>
        {
            Some(&fields.named)
        }
        _ => {
            errors.add(ident, "a form is a plain struct with named fields, and no generics");
            None
        }
    };
    let shown = fields
        .into_iter()
        .flatten()
        .filter(|field| !mentions(&field.attrs, &["skip", "skip_deserializing"]));
    let checks = shown.map(|field| {
        let of = &field.ty;
let conditions = field.attrs.iter().filter(|attribute| attribute.path().is_ident("cfg"));
        let message = "a form cannot show this type: use text, a date, a URL, a number, a `bool`, a \
                       `#[data]` enum without fields, a `Vec` of such an enum, or an `Option` of one \
                       of these";
        let is = |fact: TokenStream| quote!(__mcp::Inspect::<#of>::#fact);
        let [field, text, optional_text, json] =
            [quote!(IS_FIELD), quote!(IS_TEXT), quote!(IS_OPTIONAL_TEXT), quote!(IS_JSON)].map(is);
        let check = errors::require(of, quote!(#field || ((#text || #optional_text) && !#json)), message);
        quote!(#(#conditions)* #check)
    });
    item.generics.params.is_empty().then(|| {
        quote! {
            #[allow(unused_imports)]
            const _: () = {
                use ::mcp_runtime::__private::{self as __mcp, methods::*};
                #(#checks)*
            };
            impl ::mcp_runtime::__private::Sealed for #ident {}
            impl ::mcp_runtime::Form for #ident {}
        }
    })
}
