//! An item that has keys and no function, because a document describes it.

use mcp_runtime_core::rules::{self, Address};
use proc_macro2::{Ident, Span, TokenStream};
use quote::{ToTokens, quote};
use syn::LitStr;

use super::{
    Kind, alias,
    attribute::{self, Attribute},
    check, definition, expansion,
    table::ItemKey,
};
use crate::{errors::Errors, list};

pub(crate) struct Generated {
    kind: Kind,
    attribute: Attribute,
}

impl Generated {
    /// `name` is what the item is called unless a key says otherwise.
    pub(crate) fn parse(kind: Kind, keys: TokenStream, name: LitStr, errors: &mut Errors) -> Self {
        let mut attribute = attribute::read_keys(kind, keys, name.clone(), None, errors);
        if kind == Kind::Resource && !attribute.given.has(ItemKey::Uri) {
            errors.add(name, r#"a resource needs a URI: add a key like `uri = "pets://pet/{id}"`"#);
        } else {
            attribute.check_name(kind, errors);
        }
        if let Some(key) = attribute.given.get(ItemKey::InputSchema) {
            errors.add(key, "the document gives this tool its schema: remove `input_schema`");
        }
        check::conflicting_keys(&attribute, errors);
        alias::check_differs(&attribute.aliases, &attribute.name, errors);
        // The author's hint replaces the opposite one, which the runtime would have given.
        for (key, opposite) in
            [(ItemKey::ReadOnly, quote!(Destructive)), (ItemKey::Destructive, quote!(ReadOnly))]
        {
            if attribute.given.has(key) {
                attribute.calls.insert(0, quote!(hint(__mcp::Hint::#opposite, false)));
            }
        }
        Self { kind, attribute }
    }

    pub(crate) fn name(&self) -> String {
        self.attribute.name.value()
    }

    /// What the author's keys say of that, if anything.
    pub(crate) fn is_read_only(&self) -> Option<bool> {
        let has = |key| self.attribute.given.has(key);
        (has(ItemKey::ReadOnly) || has(ItemKey::Destructive)).then(|| has(ItemKey::ReadOnly))
    }

    pub(crate) fn address(&self) -> Option<&(LitStr, Address)> {
        self.attribute.address.as_ref()
    }

    pub(crate) fn check_placeholders(&self, arguments: &[&str], errors: &mut Errors) {
        let Some((text, question)) = &self.attribute.confirm else { return };
        for placeholder in question.arguments() {
            errors.check(text, rules::check_placeholder(placeholder, arguments));
        }
    }

    /// An expression for its `Entry`. `define` makes, from its `ItemKind`, an expression for the
    /// `Definition` that the keys then change.
    pub(crate) fn entry(
        &self,
        place: &str,
        define: impl FnOnce(TokenStream) -> TokenStream,
        errors: &mut Errors,
    ) -> TokenStream {
        let (Self { kind, attribute }, variant) = (self, definition::variant(self.kind));
        let view = attribute.view.as_ref();
        let view = view.map(|path| expansion::checked_view(path, list::view_at(path), errors));
        let calls = attribute.calls.iter().cloned();
        let calls: Vec<_> = calls.chain(view.iter().map(|view| quote!(view(#view)))).collect();
        let mut body = define(quote!(::mcp_runtime::ItemKind::#variant));
        if !calls.is_empty() {
            let local = Ident::new("__mcp_definition", Span::mixed_site());
            body = quote!(let mut #local = #body; #(#local.#calls;)* #local);
        }
        let (place, define) = (place.to_token_stream(), quote!(__mcp_define));
        let claim =
            expansion::claim(*kind, attribute, &place, view.as_ref(), &quote!(&[]), &define);
        let checks = errors.take_deferred();
        quote!({ #checks fn #define() -> __mcp::Definition { #body } #claim })
    }
}
