//! An `impl` block, of which only the head and the signatures are parsed, and the keys of `#[handlers]`.

use mcp_runtime_core::name::Toolset;
use proc_macro2::{Ident, TokenStream};
use quote::ToTokens;
use syn::{
    Attribute, Generics, ImplItem, LitStr, Token, Type, Visibility, braced,
    parse::{Parse, ParseStream, Parser, discouraged::Speculative},
    token::Brace,
};

use crate::{
    errors::Errors,
    item::{Function, misplaced, no_generics, scopes},
    keys::{self, Place, family},
};

pub(super) struct Impl {
    pub(super) attributes: Vec<Attribute>,
    keyword: Token![impl],
    pub(super) generics: Generics,
    pub(super) of_trait: Option<(Type, Token![for])>,
    pub(super) self_type: Type,
    brace: Brace,
    inner_attributes: Vec<Attribute>,
    pub(super) members: Vec<Member>,
}

pub(super) enum Member {
    Function(Box<Function>),
    Other(TokenStream),
}

impl Parse for Impl {
    fn parse(input: ParseStream) -> syn::Result<Self> {
        let attributes = input.call(Attribute::parse_outer)?;
        let (keyword, mut generics) = (input.parse()?, input.parse::<Generics>()?);
        let first = input.parse()?;
        let (of_trait, self_type) = match input.parse::<Option<Token![for]>>()? {
            Some(token) => (Some((first, token)), input.parse()?),
            None => (None, first),
        };
        generics.where_clause = input.parse()?;
        let body;
        let brace = braced!(body in input);
        let (inner_attributes, mut members) = (body.call(Attribute::parse_inner)?, Vec::new());
        while !body.is_empty() {
            members.push(body.parse()?);
        }
        Ok(Self {
            attributes,
            keyword,
            generics,
            of_trait,
            self_type,
            brace,
            inner_attributes,
            members,
        })
    }
}

impl Parse for Member {
    fn parse(input: ParseStream) -> syn::Result<Self> {
        let attempt = input.fork();
        let Ok(function) = attempt.parse() else {
            return Ok(Self::Other(input.parse::<ImplItem>()?.into_token_stream()));
        };
        input.advance_to(&attempt);
        Ok(Self::Function(Box::new(function)))
    }
}

impl ToTokens for Impl {
    fn to_tokens(&self, tokens: &mut TokenStream) {
        self.attributes.iter().for_each(|attribute| attribute.to_tokens(tokens));
        self.keyword.to_tokens(tokens);
        if self.generics.params.is_empty() {
            tokens.extend(no_generics());
        }
        self.generics.to_tokens(tokens);
        if let Some((name, token)) = &self.of_trait {
            name.to_tokens(tokens);
            token.to_tokens(tokens);
        }
        self.self_type.to_tokens(tokens);
        self.generics.where_clause.to_tokens(tokens);
        self.brace.surround(tokens, |body| {
            self.inner_attributes.iter().for_each(|attribute| attribute.to_tokens(body));
            for member in &self.members {
                match member {
                    Member::Function(function) => function.to_tokens(body),
                    Member::Other(other) => other.to_tokens(body),
                }
            }
        });
    }
}

family! {
    /// A key of `#[handlers]`.
    enum HandlersKey, misplaced: misplaced {
        Toolset("toolset", &[Place::Handlers], r#"toolset = "issues""#),
        Scopes("scopes", &[Place::Handlers], r#"scopes = ["issues:write"]"#),
    }
}

/// What stands in the parentheses of `#[handlers]`.
#[derive(Default)]
pub(super) struct Keys {
    /// The name of the set, if that is not the block's type.
    pub(super) set: Option<(Visibility, Ident)>,
    pub(super) toolset: Option<LitStr>,
    pub(super) scopes: Option<(Ident, TokenStream)>,
}

impl Keys {
    pub(super) fn parse(tokens: TokenStream, errors: &mut Errors) -> Self {
        let split = |input: ParseStream| {
            let attempt = input.fork();
            let set = set_name(&attempt).inspect(|_| input.advance_to(&attempt));
            Ok((set, input.parse::<TokenStream>()?))
        };
        let Ok((set, rest)) = split.parse2(tokens) else { return Self::default() };
        let mut keys = Self { set, ..Self::default() };
        for (key, entry) in keys::parse([rest], Place::Handlers, errors) {
            match key {
                HandlersKey::Toolset => {
                    keys.toolset = entry.checked(Toolset::new, errors).map(|(name, _)| name);
                }
                HandlersKey::Scopes => {
                    keys.scopes = scopes(&entry, errors).map(|list| (entry.ident, list));
                }
            }
        }
        keys
    }
}

/// `pub Name` or `Name`, with its comma. A bare word in lower case is a key, perhaps a wrong one.
fn set_name(input: ParseStream) -> Option<(Visibility, Ident)> {
    let (visibility, name) = (input.parse::<Visibility>().ok()?, input.parse::<Ident>().ok()?);
    let is_name = !matches!(visibility, Visibility::Inherited)
        || name.to_string().starts_with(char::is_uppercase);
    let ends = input.is_empty() || input.parse::<Token![,]>().is_ok();
    (is_name && ends).then_some((visibility, name))
}
