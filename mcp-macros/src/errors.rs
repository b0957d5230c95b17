//! Collects every mistake in an item, so that all are reported at once.

use std::fmt::Display;

use proc_macro2::{Span, TokenStream};
use quote::{ToTokens, format_ident, quote, quote_spanned};
use syn::Generics;

use crate::item::is_generic;

#[derive(Default)]
pub(crate) struct Errors {
    found: Vec<syn::Error>,
    /// Checks that only the compiler can make.
    deferred: TokenStream,
    /// The generics of the item's `impl` block, which a free constant cannot name.
    generics: Generics,
    /// The checks that name one of them, as statements.
    for_each_type: TokenStream,
    warnings: TokenStream,
}

/// The spans of the first and the last token. An error covers what lies between them.
pub(crate) fn ends(tokens: &impl ToTokens) -> (Span, Span) {
    let mut spans = tokens.to_token_stream().into_iter().map(|token| token.span());
    let first = spans.next().unwrap_or_else(Span::call_site);
    (first, spans.last().unwrap_or(first))
}

/// A call that fails on `at` unless `condition` holds.
fn requirement(at: impl ToTokens, condition: impl ToTokens, message: impl ToTokens) -> TokenStream {
    let (first, last) = ends(&at);
    let function = quote_spanned!(first=> __mcp::require);
    let arguments = quote_spanned!(last=> (#condition, #message));
    quote!(#function #arguments)
}

/// A constant that fails on `at` unless `condition` holds.
pub(crate) fn require(
    at: impl ToTokens,
    condition: impl ToTokens,
    message: impl ToTokens,
) -> TokenStream {
    let call = requirement(at, condition, message);
    quote!(const _: () = #call;)
}

impl Errors {
    /// For a method of a block that has these `generics`.
    pub(crate) fn within(generics: &Generics) -> Self {
        Self { generics: generics.clone(), ..Self::default() }
    }

    pub(crate) fn add(&mut self, at: impl ToTokens, message: impl Display) {
        self.found.push(syn::Error::new_spanned(at, message));
    }

    pub(crate) fn push(&mut self, error: syn::Error) {
        self.found.push(error);
    }

    /// The value, or `None` once its error is recorded.
    pub(crate) fn check<T>(
        &mut self,
        at: impl ToTokens,
        result: Result<T, impl Display>,
    ) -> Option<T> {
        result.map_err(|error| self.add(at, error)).ok()
    }

    /// An error unless the constant `condition` holds.
    pub(crate) fn require(
        &mut self,
        at: impl ToTokens,
        condition: impl ToTokens,
        message: impl ToTokens,
    ) {
        if is_generic(&condition, &self.generics) {
            let call = requirement(at, condition, message);
            self.for_each_type.extend(quote!(#call;));
        } else {
            self.deferred.extend(require(at, condition, message));
        }
    }

    /// Gives an expression for `value` that checks can refer to. It is the constant `name` where
    /// it can be, so that a mistake in the value is reported once.
    pub(crate) fn define(
        &mut self,
        name: &str,
        of: &TokenStream,
        value: TokenStream,
    ) -> TokenStream {
        if is_generic(&value, &self.generics) {
            return value;
        }
        let name = format_ident!("{name}");
        self.deferred.extend(quote!(const #name: #of = #value;));
        name.into_token_stream()
    }

    /// Warns by using a deprecated function, the only way that a macro can on stable Rust.
    /// `#[allow(deprecated)]` silences it.
    pub(crate) fn warn(&mut self, at: impl ToTokens, name: &str, message: impl Display) {
        let note = format!("{message} (to keep it as it is, add `#[allow(deprecated)]`)");
        let (declared, used) =
            (format_ident!("{name}"), format_ident!("{name}", span = ends(&at).0));
        self.warnings.extend(quote! {
            #[deprecated(note = #note)]
            const fn #declared() {}
            const _: () = #used();
        });
    }

    /// Takes over the errors and the warnings of one of several items.
    #[cfg(feature = "openapi")]
    pub(crate) fn absorb(&mut self, Self { found, warnings, .. }: Self) {
        self.found.extend(found);
        self.warnings.extend((!warnings.is_empty()).then(|| quote!(const _: () = { #warnings };)));
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.found.is_empty()
    }

    /// The checks for the compiler. Warnings are included only if there is no error, because an
    /// error is often their cause.
    pub(crate) fn take_deferred(&mut self) -> TokenStream {
        let warnings = self.found.is_empty().then_some(std::mem::take(&mut self.warnings));
        let deferred = std::mem::take(&mut self.deferred);
        quote!(#deferred #warnings)
    }

    /// The checks that wait until a list names the types of a generic block.
    pub(crate) fn take_for_each_type(&mut self) -> TokenStream {
        std::mem::take(&mut self.for_each_type)
    }

    /// The errors in a form that may stand in an `impl` or a trait too.
    pub(crate) fn bare(&self) -> TokenStream {
        self.found.iter().map(syn::Error::to_compile_error).collect()
    }
}

impl ToTokens for Errors {
    /// Wraps the errors in a constant, because a `compile_error!` directly in a module would hide
    /// the errors for unknown names in that module.
    fn to_tokens(&self, tokens: &mut TokenStream) {
        if !self.is_empty() {
            let errors = self.bare();
            tokens.extend(quote!(const _: () = { #errors };));
        }
    }
}
