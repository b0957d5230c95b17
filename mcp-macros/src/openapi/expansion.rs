//! The code for one operation: constant data, and a function that hands it to the runtime.

use mcp_runtime_core::openapi::only_reads;
use proc_macro2::{Ident, TokenStream};
use quote::{format_ident, quote};

use super::{
    answers::Answers,
    body::Body,
    names,
    operation::Operation,
    path::Path,
    plan::{Argument, Plan},
    security::Security,
    servers::Server,
};
use crate::item::Generated;

fn option(value: Option<impl quote::ToTokens>) -> TokenStream {
    value.map_or(quote!(__None), |value| quote!(__Some(#value)))
}

fn variant(of: impl std::fmt::Debug) -> Ident {
    format_ident!("{}", format!("{of:?}"))
}

/// What [`operation`] needs in scope.
pub(super) fn imports() -> TokenStream {
    quote! {
        use ::core::option::Option::{None as __None, Some as __Some};
        use ::mcp_runtime::__private::{self as __mcp, methods::*, openapi as __api};
    }
}

/// A constant `Operation` for this `item`.
pub(super) fn operation(
    item: &Generated,
    operation: &Operation<'_>,
    plan: &Plan,
    security: &Security<'_>,
) -> TokenStream {
    let Plan { description, servers, path, answers, arguments, presets, body } = plan;
    let Path { template: path, query, .. } = path;
    let Answers { accept, headers, redirects } = answers;
    let servers = servers.iter().map(|Server { origin, common, own }| {
        let own = option(own.as_ref());
        quote!(__api::Server { origin: #origin, common: #common, own: #own })
    });
    let presets = presets.iter().map(|(place, key)| {
        let place = variant(place);
        quote!((__api::Place::#place, #key))
    });
    let toolset = option(operation.tags.first().map(|tag| names::word(tag)));
    let body = option(body.as_ref().map(|body| {
        let Body { media_type, is_required, .. } = body;
        let format = variant(body.format);
        let json_type = option(body.json_type.as_ref());
        let needs = arguments.iter().filter(|it| it.is_needed).map(|it| &it.name);
        quote! {
            __api::Body {
                format: __api::BodyFormat::#format,
                media_type: #media_type,
                json_type: #json_type,
                is_required: #is_required,
                needs: &[#(#needs),*],
            }
        }
    }));
    let arguments = arguments.iter().map(argument);
    let name = item.name();
    let method = &operation.method;
    let is_read_only = item.is_read_only().unwrap_or_else(|| only_reads(method));
    let secret_keys = security.names();
    quote! {
        __api::Operation {
            name: #name,
            description: #description,
            toolset: #toolset,
            method: #method,
            is_read_only: #is_read_only,
            path: #path,
            query: #query,
            accept: #accept,
            arguments: &[#(#arguments),*],
            body: #body,
            secret_keys: &[#(#secret_keys),*],
            presets: &[#(#presets),*],
            servers: &[#(#servers),*],
            answer_headers: &[#(#headers),*],
            redirects: &[#(#redirects),*],
        }
    }
}

fn argument(argument: &Argument) -> TokenStream {
    let Argument { name, alias, key, is_required, explodes, .. } = argument;
    let (place, style) = (variant(argument.place), variant(argument.style));
    let schema = argument.written.to_string();
    let Argument { allows_reserved, ignores_empty, shadows_key, media_types, .. } = argument;
    quote! {
        __api::Argument {
            name: #name,
            aliases: &[#alias],
            key: #key,
            schema: #schema,
            is_required: #is_required,
            place: __api::Place::#place,
            style: __api::Style::#style,
            explodes: #explodes,
            allows_reserved: #allows_reserved,
            ignores_empty: #ignores_empty,
            shadows_key: #shadows_key,
            media_types: &[#(#media_types),*],
        }
    }
}
