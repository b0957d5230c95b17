//! How `openapi!(…)` and `skills!(…)` begin: `pub Name = path`, and then the keys.

use proc_macro2::{Ident, TokenStream};
use syn::{
    Attribute, Token, Visibility,
    parse::{Parse, ParseStream},
};

/// `P` is the syntax that the path may have.
pub(crate) struct Head<P> {
    pub(crate) attributes: Vec<Attribute>,
    pub(crate) visibility: Visibility,
    pub(crate) set: Ident,
    pub(crate) path: P,
    pub(crate) keys: TokenStream,
}

impl<P: Parse> Parse for Head<P> {
    fn parse(input: ParseStream) -> syn::Result<Self> {
        let attributes = input.call(Attribute::parse_outer)?;
        let visibility = input.parse()?;
        let set = input.parse()?;
        input.parse::<Token![=]>()?;
        let path = input.parse()?;
        if !input.is_empty() {
            input.parse::<Token![,]>()?;
        }
        Ok(Self { attributes, visibility, set, path, keys: input.parse()? })
    }
}
