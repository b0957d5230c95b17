//! What the author wrote in `skills!(…)`.

use mcp_runtime_core::name::Scope;
use proc_macro2::TokenStream;
use syn::{
    Expr, LitStr, Token, bracketed,
    parse::{Parse, ParseStream, Parser},
};

use crate::{
    errors::Errors,
    keys::{self, Entry, Place::Skills, Value, family},
};

family! {
    enum Key {
        Only("only", &[Skills], r#"only = ["tidy-notes"]"#),
        Except("except", &[Skills], r#"except = ["drafts"]"#),
        Scopes("scopes", &[Skills], r#"scopes = ["hr"]` or `scopes = { "payroll": ["hr"] }"#),
    }
}

/// Scopes that stand in place of those of a skill's tools.
pub(super) struct OwnScopes {
    /// `None` for every skill of the set.
    pub(super) skill: Option<LitStr>,
    pub(super) scopes: Vec<LitStr>,
}

#[derive(Default)]
pub(super) struct Keys {
    pub(super) only: Vec<LitStr>,
    pub(super) except: Vec<LitStr>,
    pub(super) scopes: Vec<OwnScopes>,
}

impl Keys {
    pub(super) fn parse(tokens: TokenStream, errors: &mut Errors) -> Self {
        let mut keys = Self::default();
        for (key, entry) in keys::parse([tokens], Skills, errors) {
            match key {
                Key::Only => keys.only = names(&entry, errors),
                Key::Except if entry.list().is_some_and(|names| names.is_empty()) => {}
                Key::Except => keys.except = names(&entry, errors),
                Key::Scopes => keys.scopes = scopes(&entry, errors).unwrap_or_default(),
            }
        }
        for scope in keys.scopes.iter().flat_map(|own| &own.scopes) {
            errors.check(scope, Scope::new(&scope.value()));
        }
        keys
    }
}

fn names(entry: &Entry, errors: &mut Errors) -> Vec<LitStr> {
    entry.strings(|_| Ok::<_, String>(()), errors).unwrap_or_default()
}

fn scopes(entry: &Entry, errors: &mut Errors) -> Option<Vec<OwnScopes>> {
    let of_one_skill = |input: ParseStream| {
        let skill = input.parse()?;
        input.parse::<Token![:]>()?;
        Ok(OwnScopes { skill: Some(skill), scopes: list(input)? })
    };
    let by_skill = |input: ParseStream| input.parse_terminated(of_one_skill, Token![,]);
    let parsed = match &entry.value {
        Value::Braces(group) => by_skill.parse2(group.stream()).map(Vec::from_iter).ok(),
        Value::Expr(Expr::Array(_)) => {
            let scopes = list.parse2(entry.value_tokens());
            scopes.map(|scopes| vec![OwnScopes { skill: None, scopes }]).ok()
        }
        _ => None,
    };
    parsed.or_else(|| entry.misuse("a list of strings, or one for each skill", errors))
}

fn list(input: ParseStream) -> syn::Result<Vec<LitStr>> {
    let items;
    bracketed!(items in input);
    Ok(items.parse_terminated(<LitStr as Parse>::parse, Token![,])?.into_iter().collect())
}
