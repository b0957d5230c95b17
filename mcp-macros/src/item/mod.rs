//! `#[tool]`, `#[resource]`, `#[prompt]` and `#[event]`, which share one parser and one expansion.

mod alias;
mod argument;
mod attribute;
mod block;
mod check;
mod constraint;
mod definition;
mod event;
mod expansion;
mod function;
#[cfg(feature = "openapi")]
mod generated;
mod icon;
mod ownership;
mod receiver;
mod table;
mod view;

use proc_macro2::TokenStream;
use quote::{ToTokens, quote};

use crate::{errors::Errors, keys::Place, listed::Listed};
use argument::Parameter;
use attribute::Attribute;
pub(crate) use attribute::scopes;
pub(crate) use block::{Block, is_generic};
pub(crate) use function::{Function, Marker, no_generics};
#[cfg(feature = "openapi")]
pub(crate) use generated::Generated;
use receiver::Receiver;
use table::ItemKey;
pub(crate) use table::misplaced;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Kind {
    Tool,
    Resource,
    Prompt,
    Event,
}

impl Kind {
    fn noun(self) -> &'static str {
        match self {
            Self::Tool => "tool",
            Self::Resource => "resource",
            Self::Prompt => "prompt",
            Self::Event => "event",
        }
    }

    fn with_article(self) -> String {
        format!("{} {}", if self == Self::Event { "an" } else { "a" }, self.noun())
    }

    fn attribute(self) -> Place {
        match self {
            Self::Tool => Place::Tool,
            Self::Resource => Place::Resource,
            Self::Prompt => Place::Prompt,
            Self::Event => Place::Event,
        }
    }
}

/// An annotated function or method, parsed and checked.
struct Item<'a> {
    kind: Kind,
    attribute: Attribute,
    function: &'a Function,
    parameters: Vec<Parameter>,
    /// The type that an event's first parameter borrows. That is not among the `parameters`.
    payload: Option<TokenStream>,
    method: Option<Method<'a>>,
}

#[derive(Clone, Copy)]
struct Method<'a> {
    block: &'a Block,
    receiver: Option<Receiver>,
}

impl<'a> Item<'a> {
    /// Also strips from `function` what the compiler would not understand.
    fn parse(
        kind: Kind,
        keys: TokenStream,
        function: &'a mut Function,
        method: Option<Method<'a>>,
        errors: &mut Errors,
    ) -> Self {
        function.remove_other_kinds(kind, errors);
        let block = method.map(|method| method.block);
        let mut attribute = attribute::parse(kind, resolve(keys, block), function, block, errors);
        if let Some(toolset) = block.and_then(|block| block.toolset.as_ref()) {
            // First, so that the method's own key wins.
            attribute.calls.insert(0, quote!(toolset(#toolset)));
        }
        if let Some((key, scopes)) = block.and_then(|block| block.scopes.as_ref()) {
            attribute.given.insert(ItemKey::Scopes, key);
            attribute.calls.push(quote!(scopes(#scopes)));
        }
        let mut parameters = argument::parse(kind, function, block, errors);
        attribute.links.extend(parameters.iter().flat_map(|parameter| parameter.links.clone()));
        if !attribute.links.is_empty() {
            // Rustdoc takes `tool:name` for a path.
            function.attributes.push(syn::parse_quote!(#[allow(rustdoc::broken_intra_doc_links)]));
        }
        let generics = block.map(Block::generics).cloned().unwrap_or_default();
        let payload = (kind == Kind::Event)
            .then(|| event::take_payload(function, &mut parameters, &generics, errors))
            .flatten();
        check::check(kind, &attribute, function, &mut parameters, errors);
        Self { kind, attribute, function, parameters, payload, method }
    }
}

/// The author's `tokens`, as code beside the item must write them.
fn resolve(tokens: impl ToTokens, block: Option<&Block>) -> TokenStream {
    let tokens = tokens.into_token_stream();
    match block {
        Some(block) => block.resolve(tokens),
        None => tokens,
    }
}

/// Handlers take their arguments by value, `async` chooses where they run, and `&self` says which
/// state they need, so none of these lints points at a mistake.
fn allow_handler_style(function: &mut Function) {
    let lints = quote!(clippy::needless_pass_by_value, clippy::unused_async, clippy::unused_self);
    function.attributes.insert(0, syn::parse_quote!(#[allow(#lints)]));
}

pub(crate) fn expand(kind: Kind, keys: TokenStream, item: &TokenStream) -> TokenStream {
    let mut errors = Errors::default();
    let Ok(mut function) = syn::parse2::<Function>(item.clone()) else {
        return not_a_function(kind, item);
    };
    function.check(kind, &mut errors);
    let (is_callable, is_associated) = (errors.is_empty(), function.is_associated());
    let expectations = function.take_dead_code_expectations();
    let item = Item::parse(kind, keys, &mut function, None, &mut errors);
    let ident = &item.function.signature.ident;
    let beside = if is_associated {
        let noun = kind.noun();
        errors.add(
            ident,
            format!("this {noun} is in an `impl` block: put `#[handlers]` on the block"),
        );
        // The companion is a struct, which cannot be declared inside an `impl` block.
        errors.bare()
    } else if is_callable {
        let companion = expansion::of_function(&item, &expectations, &mut errors);
        quote!(#errors #companion)
    } else {
        let stub = expansion::stub(&item.function.visibility, ident);
        quote!(#errors #stub)
    };
    allow_handler_style(&mut function);
    let function = function.with_closed_generics();
    quote!(#function #beside)
}

/// The one item, a constant, that stands beside the block for its method at `index`.
pub(crate) fn expand_method(
    marker: &Marker,
    function: &mut Function,
    block: &Block,
    index: usize,
) -> TokenStream {
    let (kind, mut errors) = (marker.kind, Errors::within(block.generics()));
    function.check(kind, &mut errors);
    let receiver = function.signature.receiver();
    let receiver = receiver.and_then(|written| Receiver::read(kind, written, &mut errors));
    let (is_callable, method) = (errors.is_empty(), Method { block, receiver });
    let item = Item::parse(kind, marker.keys.clone(), function, Some(method), &mut errors);
    let companion = block.companion(index);
    let impls = if is_callable {
        expansion::of_method(&item, &companion, &block.label(index), &mut errors)
    } else {
        companion.broken()
    };
    allow_handler_style(function);
    quote!(const _: () = { #errors #impls };)
}

fn not_a_function(kind: Kind, tokens: &TokenStream) -> TokenStream {
    use syn::Item;

    let (name, stub) = match syn::parse2::<Item>(tokens.clone()) {
        Ok(Item::Struct(item)) if item.generics.params.is_empty() => {
            (item.ident.to_token_stream(), Listed::new(&item.ident).broken())
        }
        Ok(Item::Enum(item)) if item.generics.params.is_empty() => {
            (item.ident.to_token_stream(), Listed::new(&item.ident).broken())
        }
        Ok(Item::Const(item)) if item.ident != "_" => {
            (item.ident.to_token_stream(), expansion::stub(&item.vis, &item.ident))
        }
        Ok(Item::Static(item)) => {
            (item.ident.to_token_stream(), expansion::stub(&item.vis, &item.ident))
        }
        _ => (TokenStream::new(), TokenStream::new()),
    };
    let mut errors = Errors::default();
    let attribute = kind.attribute();
    errors.add(name, format!("`{attribute}` belongs on a function with a body"));
    let errors = errors.bare();
    quote!(#errors #tokens #stub)
}
