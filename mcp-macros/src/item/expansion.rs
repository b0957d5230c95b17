//! The code beside an annotated function or method: a companion type, which describes and calls it.

use mcp_runtime_core::{
    mime_type::MimeType, name::fingerprint, rules::Address, uri::equivalence_key,
};
use proc_macro2::{Ident, Span, TokenStream};
use quote::{ToTokens, format_ident, quote, quote_spanned};
use syn::Visibility;

use super::{Item, Kind, argument::Parameter, attribute::Attribute, definition, event, is_generic};
use crate::{errors::Errors, list, listed::Listed};

/// Declares the companion. Its name gets the macro's span, so that it is never reported as unused.
fn declaration(visibility: &Visibility, ident: &Ident) -> TokenStream {
    let mut ident = ident.clone();
    ident.set_span(ident.span().resolved_at(Span::call_site()));
    quote! {
        #[doc(hidden)]
        #[allow(non_camel_case_types, missing_debug_implementations, missing_copy_implementations)]
        #visibility struct #ident {}
    }
}

/// The companion of an item that has errors. Listing it causes no more.
pub(super) fn stub(visibility: &Visibility, ident: &Ident) -> TokenStream {
    let (declaration, broken) = (declaration(visibility, ident), Listed::new(ident).broken());
    quote!(#declaration #broken)
}

/// A function's companion has its name. `expectations` are its `#[expect(dead_code)]`s.
pub(super) fn of_function(
    item: &Item,
    expectations: &[syn::Attribute],
    errors: &mut Errors,
) -> TokenStream {
    let ident = &item.function.signature.ident;
    // This function is dead code if no server lists the item, so its name is the warning's message.
    // The compiler only warns about it if all of its tokens have the author's span.
    let witness =
        format_ident!("this_{}_is_listed_by_no_server", item.kind.noun(), span = ident.span());
    let declare_witness = quote_spanned!(ident.span()=> fn #witness() {});
    let impls = impls(item, &Listed::new(ident), &quote!(#ident), &quote!(#witness();), errors);
    let declaration = declaration(&item.function.visibility, ident);
    let constant = enclose(
        item,
        &quote! {
            #(#expectations)*
            #declare_witness
            #impls
            // Keeps an unlisted function from getting a second warning.
            let _ = #ident;
        },
    );
    quote!(#declaration #constant)
}

/// `label` is how an error names the `companion`, which its block declares.
pub(super) fn of_method(
    item: &Item,
    companion: &Listed,
    label: &TokenStream,
    errors: &mut Errors,
) -> TokenStream {
    enclose(item, &impls(item, companion, label, &TokenStream::new(), errors))
}

/// A scope for generated `code`, in which the lints that the function allows are allowed.
fn enclose(Item { function, .. }: &Item, code: &TokenStream) -> TokenStream {
    let allowances = function.allowances();
    let is_deprecated =
        function.attributes.iter().any(|attribute| attribute.path().is_ident("deprecated"));
    let deprecation = is_deprecated.then(|| quote!(#[allow(deprecated)]));
    quote! {
        #(#allowances)*
        #deprecation
        #[allow(unused_imports, unused_qualifications, clippy::all, clippy::pedantic)]
        const _: () = {
            use ::mcp_runtime::__private::{self as __mcp, methods::*};
            #code
        };
    }
}

/// The checks, the function that describes the item, and what lets a list name the `companion`.
fn impls(
    item: &Item,
    companion: &Listed,
    label: &TokenStream,
    first_statement: &TokenStream,
    errors: &mut Errors,
) -> TokenStream {
    let view = item.attribute.view.as_ref().map(|path| view(item, path, errors));
    let (parameters, arguments, bounds) = companion.generics.split_for_impl();
    let listed = if errors.is_empty() {
        let arguments = arguments.as_turbofish();
        let define = quote!(__mcp_define #arguments);
        // What a generic hides is caught at start-up.
        let may_emit = |it: &&Parameter| {
            !is_plainly_stateless(it) && !is_generic(&it.owned, &companion.generics)
        };
        let emitters = event::emitters(item.parameters.iter().filter(may_emit));
        let claim =
            claim(item.kind, &item.attribute, &place(item), view.as_ref(), &emitters, &define);
        let checks = errors.take_for_each_type();
        let entry = companion.entry(&quote!({ #checks #claim }), is_view(&item.attribute));
        let needs = needs(item, companion, label);
        quote!(#entry #needs)
    } else {
        companion.broken()
    };
    let payload = item.payload.as_ref().map(|payload| {
        event::claim_payload(
            payload,
            key(&definition::variant(item.kind), &item.attribute.name.value()),
            &place(item),
        )
    });
    let (checks, body) = (errors.take_deferred(), definition::body(item, view.as_ref()));
    quote! {
        #checks
        fn __mcp_define #parameters () -> __mcp::Definition #bounds {
            #first_statement
            #body
        }
        #listed
        #payload
    }
}

/// The entry of the view that `ui` names.
fn view(item: &Item, path: &syn::Path, errors: &mut Errors) -> TokenStream {
    let in_block = item.method.and_then(|method| method.block.view_at(path, errors));
    checked_view(path, in_block.unwrap_or_else(|| list::view_at(path)), errors)
}

/// `entry`, with an error on `path` unless it is a view's.
pub(super) fn checked_view(
    path: &syn::Path,
    entry: TokenStream,
    errors: &mut Errors,
) -> TokenStream {
    let of = quote!(::core::option::Option<__mcp::Entry>);
    let view = errors.define("__MCP_VIEW", &of, entry);
    let message = format!(
        "this is not a view: name a resource with a fixed `ui://` URI and `mime_type = \"{}\"`",
        MimeType::APP
    );
    errors.require(path, quote!(#view.is_some()), &message);
    view
}

fn is_view(attribute: &Attribute) -> bool {
    let Some((_, Address::Fixed(uri))) = &attribute.address else { return false };
    let is_app =
        |mime_type: &MimeType| mime_type.as_str().replace(' ', "") == MimeType::APP.as_str();
    uri.as_str().starts_with("ui://") && attribute.mime_type.as_ref().is_some_and(is_app)
}

/// The item's entry in a list, with the fingerprint of the name or URI by which a clash is found.
pub(super) fn claim(
    kind: Kind,
    attribute: &Attribute,
    place: &TokenStream,
    view: Option<&TokenStream>,
    emitters: &TokenStream,
    define: &TokenStream,
) -> TokenStream {
    let name = attribute.name.value();
    let (space, unique, name) = match &attribute.address {
        Some((_, Address::Fixed(uri))) => {
            (quote!(Uri), equivalence_key(uri.as_str()), uri.to_string())
        }
        Some((uri, Address::Template(template))) => {
            (quote!(Template), template.shape(), uri.value())
        }
        None => (definition::variant(kind), name.clone(), name),
    };
    let claim = |unique: &str, name: &str, view: &TokenStream, aliases: &[TokenStream]| {
        let key = key(&space, unique);
        quote! {
            __mcp::Claim {
                key: #key,
                space: __mcp::Space::#space,
                name: #name,
                place: #place,
                view: #view,
                emitters: #emitters,
                aliases: &[#(#aliases),*],
                define: #define,
            }
        }
    };
    let no_view = quote!(::core::option::Option::None);
    let aliases = attribute.aliases.iter().map(syn::LitStr::value);
    let aliases: Vec<_> = aliases.map(|alias| claim(&alias, &alias, &no_view, &[])).collect();
    let claim = claim(&unique, &name, view.unwrap_or(&no_view), &aliases);
    let links = attribute.links.iter().map(|name| {
        let key = key(&definition::variant(Kind::Tool), name);
        quote!(__mcp::Entry::Link(&__mcp::ToolLink { key: #key, name: #name, place: #place, is_in_skill: false }))
    });
    if attribute.links.is_empty() {
        quote!(__mcp::Entry::Item(&#claim))
    } else {
        quote!(__mcp::Entry::Set(&[__mcp::Entry::Item(&#claim), #(#links),*]))
    }
}

fn key(space: &TokenStream, name: &str) -> u128 {
    fingerprint(name, fingerprint(&space.to_string(), 0))
}

/// A `&str` expression for the function's path, its file and its line.
fn place(item: &Item) -> TokenStream {
    let ident = &item.function.signature.ident;
    let (name, line) = match item.method {
        // `line!()` would give every method the line of `#[handlers]`.
        Some(method) => {
            let line = if proc_macro::is_available() { ident.span().unwrap().line() } else { 0 };
            (format!("::{}::{ident}` (", method.block.type_name()), line.to_token_stream())
        }
        None => (format!("::{ident}` ("), quote!(::core::line!())),
    };
    quote!(::core::concat!("`", ::core::module_path!(), #name, ::core::file!(), ":", #line, ")"))
}

/// Whether the type's spelling shows that it is no `State`, so that it needs no compile-time check.
/// An alias that hides a `State` is still caught at start-up.
fn is_plainly_stateless(parameter: &Parameter) -> bool {
    // A `where` clause could not leave out the lifetime of a `Cow`.
    let name = parameter.type_name();
    parameter.is_plainly_an_argument() || name.contains("Cow<") || name.contains("'_")
}

/// Makes the item need each `State` among its parameters, so that a server without one does not compile.
fn needs(item: &Item, companion: &Listed, label: &TokenStream) -> TokenStream {
    let (mut aliases, mut wants) = (TokenStream::new(), Vec::new());
    if let Some(method) = item.method.filter(|method| method.receiver.is_some()) {
        let self_type = method.block.self_type();
        wants.push(quote!(__mcp::WantsSelf<#label, #self_type>));
    }
    for (index, parameter) in
        item.parameters.iter().filter(|parameter| !is_plainly_stateless(parameter)).enumerate()
    {
        let owned = &parameter.owned;
        if is_generic(owned, &companion.generics) {
            // A constant in a type cannot depend on a generic, so only the spelling can tell here.
            // What it hides is caught at start-up.
            let name = parameter.type_name();
            let is_state =
                name.split('<').next().and_then(|it| it.rsplit(':').next()) == Some("State");
            if is_state && parameter.presence().is_none() {
                wants.push(quote!(__mcp::Wants<#label, #owned, true>));
            }
            continue;
        }
        let is_state = parameter.inspect("IS_STATE");
        let want = quote!(__mcp::Wants<#label, #owned, { #is_state }>);
        // A `where` clause cannot be conditional, but an alias can.
        if let Some(presence) = parameter.presence() {
            let alias = format_ident!("__McpWants{index}");
            aliases.extend(quote! {
                #[cfg(#presence)] type #alias = #want;
                #[cfg(not(#presence))] type #alias = ();
            });
            wants.push(alias.into_token_stream());
        } else {
            wants.push(want);
        }
    }
    let needs = companion.needs(&wants);
    quote!(#aliases #needs)
}
