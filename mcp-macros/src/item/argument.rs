//! A function's parameters, with their doc comments and `#[arg]` keys.

use mcp_runtime_core::{name::HeaderName, pattern::Pattern};
use proc_macro2::TokenStream;
use quote::{ToTokens, quote, quote_spanned};
use syn::{Attribute, FnArg, LitStr, Meta, Pat, PatType, ext::IdentExt, spanned::Spanned};

use super::{
    Block, Function, Kind, alias,
    attribute::linked_tools,
    constraint::{Bounds, Constraints, Range},
    function::presence,
    ownership::{Passing, owner},
    resolve,
    table::ArgKey,
};
use crate::{
    errors::Errors,
    keys::{self, Entry, Given, Place},
};

pub(super) struct Parameter {
    /// The name on the wire. A parameter that destructures its value has none.
    pub(super) name: Option<LitStr>,
    /// Whether its `name` key has an error, so that nothing can be said about the name.
    pub(super) is_misnamed: bool,
    pub(super) aliases: Vec<LitStr>,
    /// The names of the tools that its doc comment links to.
    pub(super) links: Vec<String>,
    pub(super) pattern: Pat,
    /// The type that is read from the request: `String` for a `&str`.
    pub(super) owned: TokenStream,
    pub(super) passing: Passing,
    pub(super) conditions: Vec<Attribute>,
    pub(super) header: Option<LitStr>,
    pub(super) constraints: Constraints,
    pub(super) given: Given<ArgKey>,
    /// Calls on its `Declared`.
    pub(super) calls: Vec<TokenStream>,
}

impl Parameter {
    /// One of the constants that the runtime's `Inspect` has for the type.
    pub(super) fn inspect(&self, constant: &str) -> TokenStream {
        let (owned, constant) = (&self.owned, quote::format_ident!("{constant}"));
        quote!(__mcp::Inspect::<#owned>::#constant)
    }

    /// An error unless `condition` holds, or `#[cfg]` leaves the parameter out.
    pub(super) fn require(
        &self,
        at: impl ToTokens,
        condition: &TokenStream,
        message: &str,
        errors: &mut Errors,
    ) {
        errors.require(at, self.if_present(condition), message);
    }

    /// `condition`, or `true` where `#[cfg]` leaves the parameter out.
    pub(super) fn if_present(&self, condition: &TokenStream) -> TokenStream {
        match self.presence() {
            Some(presence) => quote!({
                #[cfg(#presence)] let holds = #condition;
                #[cfg(not(#presence))] let holds = true;
                holds
            }),
            None => condition.clone(),
        }
    }

    /// The `cfg` predicate under which the parameter exists, if it has one.
    pub(super) fn presence(&self) -> Option<TokenStream> {
        presence(&self.conditions)
    }

    /// An error unless the type is of one of `kinds`. A type whose kind only its schema shows
    /// passes here, and is checked at start-up.
    pub(super) fn require_kind(
        &self,
        at: impl ToTokens,
        kinds: &[&str],
        message: &str,
        errors: &mut Errors,
    ) {
        let (kind, kinds) =
            (self.inspect("KIND"), kinds.iter().map(|kind| quote::format_ident!("{kind}")));
        let condition =
            quote!(::core::matches!(#kind, __mcp::Kind::Unknown #(| __mcp::Kind::#kinds { .. })*));
        self.require(at, &condition, message, errors);
    }

    /// Whether the type has the name of a standard one, such as `String`. Only an alias could make
    /// it an extractor.
    pub(super) fn is_plainly_an_argument(&self) -> bool {
        const PLAIN: &[&str] = &[
            "String", "Vec", "bool", "f32", "f64", "i32", "i64", "u8", "u16", "u32", "u64", "usize",
        ];
        let name = self.type_name();
        PLAIN.contains(
            &name.trim_start_matches("Option<").split(['<', '>']).next().unwrap_or_default(),
        )
    }

    /// The type as the author would write it.
    pub(super) fn type_name(&self) -> String {
        let text = self.owned.to_string().replace(' ', "").replace(',', ", ");
        text.replace("::std::string::", "")
            .replace("::std::vec::", "")
            .replace("::core::option::", "")
    }
}

/// Reads the parameters, and strips from them what the compiler would not understand.
pub(super) fn parse(
    kind: Kind,
    function: &mut Function,
    block: Option<&Block>,
    errors: &mut Errors,
) -> Vec<Parameter> {
    let typed = function.signature.inputs.iter_mut().filter_map(|input| match input {
        FnArg::Typed(typed) => Some(typed),
        FnArg::Receiver(_) => None,
    });
    typed.map(|typed| parameter(kind, typed, block, errors)).collect()
}

fn parameter(
    kind: Kind,
    typed: &mut PatType,
    block: Option<&Block>,
    errors: &mut Errors,
) -> Parameter {
    let docs = keys::documentation(&typed.attrs);
    let mut tokens = Vec::new();
    typed.attrs.retain(|attribute| {
        match &attribute.meta {
            Meta::List(list) if list.path.is_ident("arg") => {
                tokens.push(resolve(&list.tokens, block));
            }
            other if other.path().is_ident("arg") => {
                errors.add(
                    attribute,
                    "`#[arg]` takes keys in parentheses: write `#[arg(default = 10)]`",
                );
            }
            other => return !other.path().is_ident("doc"),
        }
        false
    });
    let (owned, passing) = owner(&typed.ty);
    let mut parameter = Parameter {
        name: match &*typed.pat {
            Pat::Ident(binding) => {
                Some(LitStr::new(&binding.ident.unraw().to_string(), binding.ident.span()))
            }
            _ => None,
        },
        is_misnamed: false,
        aliases: Vec::new(),
        links: docs.iter().flat_map(linked_tools).collect(),
        pattern: (*typed.pat).clone(),
        owned: resolve(owned, block),
        passing,
        conditions: typed
            .attrs
            .iter()
            .filter(|attribute| attribute.path().is_ident("cfg"))
            .cloned()
            .collect(),
        header: None,
        constraints: Constraints::default(),
        given: Given::new(),
        calls: docs.map(|docs| quote!(description(#docs))).into_iter().collect(),
    };
    for (key, entry) in keys::parse(tokens, Place::Arg, errors) {
        if let Some(message) = misplaced(kind, key) {
            errors.add(&entry.ident, message);
        } else {
            parameter.given.insert(key, &entry.ident);
            let call = read(&mut parameter, key, &entry, block, errors);
            parameter.calls.extend(call);
        }
    }
    parameter
}

/// The error for a key that a parameter of this `kind` of item cannot have.
fn misplaced(kind: Kind, key: ArgKey) -> Option<&'static str> {
    match key {
        ArgKey::Header => matches!(kind, Kind::Resource | Kind::Prompt)
            .then_some("`header` belongs on a tool's parameter"),
        ArgKey::Complete if kind == Kind::Event => Some(
            "clients complete no event's arguments: `complete` belongs on a prompt or a template",
        ),
        ArgKey::Complete => (kind == Kind::Tool).then_some(
            "clients complete no tool's arguments: `complete` belongs on a prompt or a template",
        ),
        ArgKey::AnyPath => (kind != Kind::Resource).then_some(
            "`any_path` belongs on a resource's parameter: only URI variables are screened",
        ),
        ArgKey::Flatten => (kind == Kind::Resource).then_some(
            "a resource cannot `flatten`: give each URI variable a parameter of its own",
        ),
        ArgKey::Alias => (kind == Kind::Resource)
            .then_some("a URI variable has no `alias`: its name is the one in the template"),
        ArgKey::Title => (kind == Kind::Resource)
            .then_some("a URI variable has no `title`: clients see only the template"),
        ArgKey::Name | ArgKey::Default | ArgKey::Range | ArgKey::Len | ArgKey::Pattern => None,
    }
}

fn check_name(name: &str) -> Result<(), &'static str> {
    if name.is_empty() { Err("an argument's name cannot be empty") } else { Ok(()) }
}

/// Records the key's value, and gives the call that it stands for, if any.
fn read(
    parameter: &mut Parameter,
    key: ArgKey,
    entry: &Entry,
    block: Option<&Block>,
    errors: &mut Errors,
) -> Option<TokenStream> {
    match key {
        ArgKey::Name => {
            let name = entry.checked(check_name, errors);
            parameter.is_misnamed = name.is_none();
            parameter.name = Some(name?.0);
            None
        }
        ArgKey::Alias => {
            parameter.aliases = alias::read(entry, check_name, errors);
            let aliases = &parameter.aliases;
            Some(quote!(alias(&[#(#aliases),*])))
        }
        ArgKey::Title => entry.text(errors).map(|title| quote!(title(#title))),
        ArgKey::Header => {
            let header = parameter.header.insert(entry.checked(HeaderName::new, errors)?.0);
            Some(quote!(header(#header)))
        }
        ArgKey::Complete => {
            let function = entry.path("a function", errors)?;
            let callback = super::definition::callback("Completer", function, block);
            Some(quote_spanned!(function.span()=> complete(#callback)))
        }
        ArgKey::Flatten | ArgKey::AnyPath => {
            let method = &entry.ident;
            let holds = entry.flag(errors) == Some(true);
            if !holds {
                parameter.given.remove(key);
            }
            holds.then(|| quote!(#method()))
        }
        ArgKey::Default => {
            parameter.constraints.default = entry.expr(errors).cloned();
            None
        }
        ArgKey::Range => {
            parameter.constraints.range = Range::read(entry, Bounds::Numbers, errors);
            None
        }
        ArgKey::Len => {
            parameter.constraints.len = Range::read(entry, Bounds::Lengths, errors);
            None
        }
        ArgKey::Pattern => {
            parameter.constraints.pattern = entry.checked(Pattern::new, errors);
            None
        }
    }
}
