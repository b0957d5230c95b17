//! What the author wrote in `openapi!(…)`.

use std::path::{Path, PathBuf};

use proc_macro2::TokenStream;
use syn::{
    Expr, Lit, LitStr, Token, parenthesized,
    parse::{ParseStream, Parser},
    punctuated::Punctuated,
};

use crate::{
    errors::Errors,
    keys::{self, Entry, Place::OpenApi, Value, family},
};

family! {
    enum Key {
        Tags("tags", &[OpenApi], r#"tags = ["pet"]"#),
        Only("only", &[OpenApi], r#"only = ["getPetById"]"#),
        Except("except", &[OpenApi], r#"except = ["uploadFile"]"#),
        Preset("preset", &[OpenApi], r#"preset = ["api-version"]"#),
        Tools("tools", &[OpenApi], r#"tools = { "deletePet": (name = "remove_pet") }"#),
        Resources("resources", &[OpenApi], r#"resources = { "getPet": (uri = "pets://{id}") }"#),
    }
}

/// Where the document is.
pub(super) fn file(path: &Expr) -> syn::Result<PathBuf> {
    let package = std::env::var_os("CARGO_MANIFEST_DIR").unwrap_or_default();
    Ok(Path::new(&package).join(evaluate(path)?))
}

/// A string literal, or `concat!` and `env!` of them, as for a document in `OUT_DIR`.
fn evaluate(expr: &Expr) -> syn::Result<String> {
    let usage = r#"the path is a string literal, or like `concat!(env!("OUT_DIR"), "/api.json")`"#;
    let call = match (keys::literal(expr), expr) {
        (Some(Lit::Str(text)), _) => return Ok(text.value()),
        (_, Expr::Macro(call)) => &call.mac,
        _ => return Err(syn::Error::new_spanned(expr, usage)),
    };
    let arguments = call.parse_body_with(Punctuated::<Expr, Token![,]>::parse_terminated)?;
    let texts = arguments.into_iter().map(|argument| evaluate(&keys::bare(argument)));
    let texts = texts.collect::<syn::Result<Vec<_>>>()?;
    match (call.path.segments.last().map(|last| &last.ident), texts.first()) {
        (Some(name), _) if name == "concat" => Ok(texts.concat()),
        (Some(name), Some(variable)) if name == "env" => std::env::var(variable)
            .map_err(|_| syn::Error::new_spanned(expr, format!("`{variable}` is not set"))),
        _ => Err(syn::Error::new_spanned(expr, usage)),
    }
}

/// An operation, and the keys of its item.
pub(super) struct Setting {
    pub(super) operation: LitStr,
    pub(super) keys: TokenStream,
}

#[derive(Default)]
pub(super) struct Keys {
    /// Whether `tags` or `only` is given.
    pub(super) narrows: bool,
    pub(super) tags: Vec<LitStr>,
    pub(super) only: Vec<LitStr>,
    pub(super) except: Vec<LitStr>,
    pub(super) preset: Vec<LitStr>,
    pub(super) tools: Vec<Setting>,
    pub(super) resources: Vec<Setting>,
}

impl Keys {
    pub(super) fn parse(tokens: TokenStream, errors: &mut Errors) -> Self {
        let mut keys = Self::default();
        for (key, entry) in keys::parse([tokens], OpenApi, errors) {
            keys.narrows |= matches!(key, Key::Tags | Key::Only);
            match key {
                Key::Tags => keys.tags = names(&entry, errors),
                Key::Only => keys.only = names(&entry, errors),
                Key::Except => keys.except = names(&entry, errors),
                Key::Preset => keys.preset = names(&entry, errors),
                Key::Tools => keys.tools = settings(&entry, errors).unwrap_or_default(),
                Key::Resources => keys.resources = settings(&entry, errors).unwrap_or_default(),
            }
        }
        keys
    }
}

fn names(entry: &Entry, errors: &mut Errors) -> Vec<LitStr> {
    if entry.list().is_some_and(|names| names.is_empty()) {
        return Vec::new();
    }
    entry.strings(|_| Ok::<_, String>(()), errors).unwrap_or_default()
}

fn settings(entry: &Entry, errors: &mut Errors) -> Option<Vec<Setting>> {
    let Value::Braces(group) = &entry.value else {
        return entry.misuse("entries in braces", errors);
    };
    let setting = |input: ParseStream| {
        let operation = input.parse()?;
        input.parse::<Token![:]>()?;
        let keys;
        parenthesized!(keys in input);
        Ok(Setting { operation, keys: keys.parse()? })
    };
    let list = |input: ParseStream| input.parse_terminated(setting, Token![,]);
    let usage = |error: syn::Error| {
        errors.push(syn::Error::new(
            error.span(),
            r#"write each entry like `"getPet": (key = value)`"#,
        ));
    };
    Some(list.parse2(group.stream()).map_err(usage).ok()?.into_iter().collect())
}
