//! `openapi!`, which makes a set of the operations in an OpenAPI document.
//!
//! `syntax` reads the macro's input, and `document` the files. `choice` picks among the
//! `operation`s, `plan` works out the arguments of each, and `expansion` writes that as constants.
//! `audit` lists what becomes of each field that a document can have.
//! Only `syntax`, `choice`, `expansion` and this file know of tokens.

mod answers;
mod audit;
mod body;
mod choice;
mod document;
mod expansion;
mod form;
mod json;
mod media;
mod names;
mod operation;
mod parameters;
mod path;
mod plan;
mod resource;
mod schema;
mod security;
mod servers;
mod swagger;
mod syntax;
#[cfg(test)]
mod tests;

use std::collections::HashSet;

use audit::Audit;
use choice::Chosen;
use document::{Document, Flaw};
use mcp_runtime_core::{invalid::suggestion, openapi::Place};
use plan::{Context, Plan};
use proc_macro2::{Span, TokenStream};
use quote::{ToTokens, quote};
use syn::{Expr, LitStr};
use syntax::Keys;

use crate::{
    errors::Errors,
    head::Head,
    item::{Generated, Kind},
    keys::bare,
    listed::Listed,
};

pub(crate) fn expand(tokens: TokenStream) -> TokenStream {
    let head = match syn::parse2::<Head<Expr>>(tokens) {
        Ok(head) => Head { path: bare(head.path), ..head },
        Err(error) => {
            let usage = r#"expected a name and a path: write `openapi!(pub Name = "api.yaml")`"#;
            return syn::Error::new(error.span(), usage).into_compile_error();
        }
    };
    let mut errors = Errors::default();
    let keys = Keys::parse(head.keys.clone(), &mut errors);
    let open = |file: std::path::PathBuf| {
        let hint = if file.is_file() { "" } else { ": the path is relative to `Cargo.toml`" };
        Document::open(&file).map_err(|why| syn::Error::new_spanned(&head.path, why + hint))
    };
    let document = syntax::file(&head.path).and_then(open).map_err(|error| errors.push(error)).ok();
    let entries = document.as_ref().map(|it| entries(&head, &keys, it, &mut errors));

    let Head { attributes, visibility, set, path, .. } = &head;
    let listed = Listed::new(set);
    let implementation = match (document, entries) {
        (Some(document), Some(entries)) if errors.is_empty() => {
            // The compiler rebuilds when these change, and keeps nothing of them.
            let files = document.paths().filter_map(|path| path.to_str());
            let entry = listed.entry(&quote!(__mcp::Entry::Set(&[#(#entries),*])), false);
            let needs = listed.needs(&[quote!(__api::WantsUpstream<#set>)]);
            let warnings = errors.take_deferred();
            quote! {
                const _: usize = #path.len() #(+ ::core::include_bytes!(#files).len())*;
                #warnings #entry #needs
            }
        }
        _ => listed.broken(),
    };
    let is = |attribute: &syn::Attribute, name| attribute.path().is_ident(name);
    let docs = (!attributes.iter().any(|attribute| is(attribute, "doc")))
        .then(|| quote!(#[doc = "The operations of an API, to list in `server![…]`."]));
    let shared = attributes.iter().filter(|each| is(each, "cfg") || is(each, "allow"));
    let imports = expansion::imports();
    quote! {
        #(#attributes)*
        #docs
        #[derive(::core::fmt::Debug, ::core::clone::Clone, ::core::marker::Copy)]
        #visibility struct #set {}
        #(#shared)*
        #[allow(unused_imports, unused_qualifications, non_local_definitions, text_direction_codepoint_in_literal, clippy::all, clippy::pedantic)]
        const _: () = { #imports #errors #implementation };
    }
}

/// An expression for the entry of each item.
fn entries(
    head: &Head<Expr>,
    keys: &Keys,
    document: &Document,
    errors: &mut Errors,
) -> Vec<TokenStream> {
    let resolver = document.resolver();
    let (operations, unread) = operation::all(&resolver);
    let mut unknown = Errors::default();
    let chosen = choice::choose(&operations, keys, &document.name(), &mut unknown);
    let mut set = Set { head, reported: HashSet::new(), errors };
    for (path, flaw) in unread {
        match flaw {
            // An operation that seems to be missing may be behind it.
            Flaw::Dangling(_) if !keys.narrows || !unknown.is_empty() => {
                set.report(&path, None, flaw);
            }
            // Its operations are unknown, so `except` cannot name them.
            Flaw::Dangling(why) | Flaw::Unservable(why)
                if !keys.narrows || !keys.tags.is_empty() =>
            {
                set.warn(format!("`{path}` is left out: {why}; choose with `only`"));
            }
            Flaw::Dangling(_) | Flaw::Unservable(_) => {}
        }
    }
    if !set.reported.is_empty() {
        return Vec::new();
    }
    if operations.is_empty() {
        set.errors.add(&head.path, format!("`{}` has no operation under `paths`", document.name()));
        return Vec::new();
    }
    set.errors.absorb(unknown);
    let mut audit = Audit::new(resolver.is_swagger());
    let presets = keys.preset.iter().map(LitStr::value).collect();
    let context =
        Context::new(&resolver, chosen.iter().map(|it| it.operation), presets, &mut audit);
    set.remark(&document.name(), audit);
    if set.errors.is_empty() {
        set.check_presets(&keys.preset, &chosen, &context);
    }
    chosen.into_iter().filter_map(|chosen| set.entry(&context, chosen)).collect()
}

struct Set<'s> {
    head: &'s Head<Expr>,
    /// Many operations may share one mistake.
    reported: HashSet<String>,
    errors: &'s mut Errors,
}

impl Set<'_> {
    fn check_presets<'a>(
        &mut self,
        presets: &[LitStr],
        chosen: &[Chosen<'a, '_>],
        context: &Context<'a, '_>,
    ) {
        if presets.is_empty() {
            return;
        }
        let mut unheard = Audit::new(false);
        let lists = chosen
            .iter()
            .map(|it| parameters::declared(it.operation, context.resolver, &mut unheard));
        let mut declared: Vec<_> = lists.flatten().flatten().collect();
        declared.retain(|parameter| matches!(parameter.place, "query" | "header" | "cookie"));
        for preset in presets {
            let name = preset.value();
            if !declared.iter().any(|parameter| parameter.is_named(&name)) {
                let hint = suggestion(&name, declared.iter().map(|parameter| &*parameter.key));
                let lack = "no chosen operation has a query, header or cookie parameter";
                self.errors.add(preset, format!("{lack} `{name}`{hint}"));
            }
        }
    }

    fn report(&mut self, label: &str, named: Option<&LitStr>, flaw: Flaw) {
        let at = named.map_or(self.head.path.to_token_stream(), ToTokens::to_token_stream);
        match flaw {
            Flaw::Dangling(why) if self.reported.contains(&why) => {}
            Flaw::Dangling(why) => {
                self.errors.add(at, format!("in `{label}`, {why}"));
                self.reported.insert(why);
            }
            Flaw::Unservable(why) if named.is_some() => {
                self.errors.add(at, format!("`{label}` cannot be served: {why}"));
            }
            Flaw::Unservable(why) => {
                self.warn(format!("`{label}` is left out: {why}; name it in `except`"));
            }
        }
    }

    fn remark(&mut self, label: &str, audit: Audit) {
        for remark in audit.remarks {
            if self.reported.insert(remark.clone()) {
                self.warn_as("document_is_not_followed", format!("in `{label}`, {remark}"));
            }
        }
    }

    fn warn(&mut self, message: String) {
        self.warn_as("operation_cannot_be_served", message);
    }

    fn warn_as(&mut self, name: &str, message: String) {
        let mut warning = Errors::default();
        warning.warn(&self.head.path, name, message);
        self.errors.absorb(warning);
    }

    fn entry<'a>(
        &mut self,
        context: &Context<'a, '_>,
        Chosen { operation, kind, named, keys }: Chosen<'a, '_>,
    ) -> Option<TokenStream> {
        let label = operation.label();
        let mut audit = Audit::new(context.resolver.is_swagger());
        let plan = Plan::new(operation, context, &mut audit);
        let mut plan = plan.map_err(|flaw| self.report(&label, named.as_ref(), flaw)).ok()?;

        self.remark(&label, audit);

        let mut errors = Errors::default();
        let span = named.as_ref().map_or(self.head.set.span(), LitStr::span);
        let item = Generated::parse(kind, keys, LitStr::new(&operation.name, span), &mut errors);
        if let Some((uri, address)) = item.address().filter(|_| kind == Kind::Resource) {
            let bound = resource::bind(address, std::mem::take(&mut plan.arguments));
            plan.arguments = errors.check(uri, bound).unwrap_or_default();
        }
        let listed = plan.arguments.iter().filter(|it| it.place != Place::OtherFields);
        item.check_placeholders(&listed.map(|it| &*it.name).collect::<Vec<_>>(), &mut errors);

        let set = &self.head.set;
        let data = expansion::operation(&item, operation, &plan, &context.security);
        let place = format!("`{}` of `{set}` ({})", operation.route(), location(span));
        let define = |kind| quote!(__api::define::<#set>(#kind, &#data));
        let entry = item.entry(&place, define, &mut errors);
        self.errors.absorb(errors);
        Some(entry)
    }
}

/// `src/main.rs:7`
fn location(span: Span) -> String {
    if !proc_macro::is_available() {
        return String::new();
    }
    format!("{}:{}", span.unwrap().file(), span.unwrap().line())
}
