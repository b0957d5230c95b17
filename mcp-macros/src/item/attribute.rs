//! The keys of an item's attribute, each checked by itself.

use std::time::Duration;

use mcp_runtime_core::{
    annotation::{Priority, Role, Timestamp, check_audience},
    duration,
    mime_type::MimeType,
    name::{MetaKey, Name, Scope, Toolset},
    question::Question,
    rules::Address,
    tool_link,
    uri::Uri,
};
use proc_macro2::{Ident, Span, TokenStream, TokenTree};
use quote::{ToTokens, format_ident, quote, quote_spanned};
use syn::{Expr, Lit, LitStr, ext::IdentExt, spanned::Spanned};

use super::{Block, Function, Kind, alias, definition::callback, table::ItemKey};
use crate::{
    errors::Errors,
    keys::{self, Entry, Family, Given, Value},
    number::Number,
};

/// An item's keys: the values that later checks need, and the calls that set up its `Definition`.
pub(super) struct Attribute {
    pub(super) name: LitStr,
    pub(super) aliases: Vec<LitStr>,
    pub(super) has_description: bool,
    /// The names of the tools that its description links to.
    pub(super) links: Vec<String>,
    /// `None` if there is none, or it is wrong.
    pub(super) address: Option<(LitStr, Address)>,
    pub(super) mime_type: Option<MimeType>,
    pub(super) confirm: Option<(LitStr, Question)>,
    pub(super) view: Option<syn::Path>,
    pub(super) authorize: Option<syn::Path>,
    /// `cache` is in force only as `cache = public`.
    pub(super) given: Given<ItemKey>,
    pub(super) calls: Vec<TokenStream>,
}

pub(super) fn parse(
    kind: Kind,
    tokens: TokenStream,
    function: &Function,
    block: Option<&Block>,
    errors: &mut Errors,
) -> Attribute {
    let ident = function.signature.ident.unraw();
    let mut attribute =
        read_keys(kind, tokens, LitStr::new(&ident.to_string(), ident.span()), block, errors);
    let docs = keys::documentation(&function.attributes)
        .filter(|_| !attribute.given.has(ItemKey::Description));
    attribute.has_description |= docs.is_some();
    attribute.links.extend(docs.iter().flat_map(linked_tools));
    attribute.calls.extend(docs.map(|docs| quote!(description(#docs))));
    attribute.check_name(kind, errors);
    attribute
}

/// `name` is the item's unless a key gives another.
pub(super) fn read_keys(
    kind: Kind,
    tokens: TokenStream,
    name: LitStr,
    block: Option<&Block>,
    errors: &mut Errors,
) -> Attribute {
    let mut attribute = Attribute {
        name,
        aliases: Vec::new(),
        has_description: false,
        links: Vec::new(),
        address: None,
        mime_type: None,
        confirm: None,
        view: None,
        authorize: None,
        given: Given::new(),
        calls: Vec::new(),
    };
    for (key, entry) in keys::parse([tokens], kind.attribute(), errors) {
        attribute.given.insert(key, &entry.ident);
        let call = attribute.read(key, &entry, block, errors);
        attribute.calls.extend(call);
    }
    attribute
}

impl Attribute {
    /// Also gives a resource that has no `uri` the one that its name makes.
    pub(super) fn check_name(&mut self, kind: Kind, errors: &mut Errors) {
        let name = self.name.value();
        if kind != Kind::Resource || name.trim().is_empty() {
            let fix = if self.given.has(ItemKey::Name) { "" } else { r#", or add `name = "…"`"# };
            let checked = Name::new(&name).map_err(|why| format!("{why}{fix}"));
            let hazard = errors.check(&self.name, checked).and_then(|name| name.hazard());
            if let Some(hazard) = hazard.filter(|_| kind == Kind::Tool) {
                errors.warn(&self.name, "tool_name_is_not_portable", hazard);
            }
        } else if !self.given.has(ItemKey::Uri) {
            let uri = LitStr::new(&format!("file://{name}"), self.name.span());
            let checked = Uri::new(&uri.value())
                .map_err(|_| format!("`{name}` makes no URI: add `uri = \"…\"`"));
            self.calls.push(quote!(uri(#uri)));
            self.address =
                errors.check(&uri, checked).map(|fixed| (uri.clone(), Address::Fixed(fixed)));
        }
    }

    /// Gives the call that the key stands for.
    fn read(
        &mut self,
        key: ItemKey,
        entry: &Entry,
        block: Option<&Block>,
        errors: &mut Errors,
    ) -> Option<TokenStream> {
        let method = format_ident!("{}", key.spec().name);
        let argument = match key {
            ItemKey::Name => {
                self.name = entry.string(errors)?.clone();
                return None;
            }
            ItemKey::Alias => {
                self.aliases = alias::read(entry, Name::new, errors);
                let aliases = &self.aliases;
                quote!(&[#(#aliases),*])
            }
            ItemKey::Title => entry.text(errors)?,
            ItemKey::Description => {
                let is_blank = matches!(entry.as_literal(), Some(Lit::Str(text)) if text.value().trim().is_empty());
                self.has_description = !is_blank;
                entry.text(errors).inspect(|text| self.links = linked_tools(text))?
            }
            ItemKey::Icon => return super::icon::read(entry, errors),
            ItemKey::Meta => meta(entry, errors)?,
            ItemKey::Toolset => entry.checked(Toolset::new, errors)?.0.into_token_stream(),
            ItemKey::Timeout => {
                let rule = |text: &str| duration::parse(text).and_then(duration::check_timeout);
                length_of_time(entry.checked(rule, errors)?.1)
            }
            ItemKey::Scopes => scopes(entry, errors)?,
            ItemKey::Anonymous => self.flag(key, entry, errors)?.into_token_stream(),
            ItemKey::ReadOnly => return self.hint(key, &quote!(ReadOnly), entry, errors),
            ItemKey::Destructive => return self.hint(key, &quote!(Destructive), entry, errors),
            ItemKey::Idempotent => return self.hint(key, &quote!(Idempotent), entry, errors),
            ItemKey::OpenWorld => return self.hint(key, &quote!(OpenWorld), entry, errors),
            ItemKey::Pinned | ItemKey::Rerunnable => entry.flag(errors)?.into_token_stream(),
            ItemKey::Confirm => {
                self.confirm.insert(entry.checked(Question::new, errors)?).0.to_token_stream()
            }
            ItemKey::Task => task(entry, errors)?,
            ItemKey::Ui => {
                self.view = entry.path("a resource's function", errors).cloned();
                return None;
            }
            ItemKey::Authorize => {
                self.authorize = entry.path("an async function", errors).cloned();
                return None;
            }
            ItemKey::Visibility => super::view::visibility(entry, errors)?,
            ItemKey::Csp => super::view::csp(entry, errors)?,
            ItemKey::Permissions => super::view::permissions(entry, errors)?,
            ItemKey::InputSchema => {
                let needs = "`input_schema` needs a validator: turn on the `raw-schema` feature of mcp-runtime";
                errors.require(&entry.ident, quote!(__mcp::HAS_RAW_SCHEMA), needs);
                entry.expr(errors)?.to_token_stream()
            }
            ItemKey::Uri => {
                self.address.insert(entry.checked(Address::new, errors)?).0.to_token_stream()
            }
            ItemKey::MimeType => self
                .mime_type
                .insert(entry.checked(MimeType::new, errors)?.1)
                .as_str()
                .to_token_stream(),
            ItemKey::Size => size(entry, errors)?,
            ItemKey::Audience => audience(entry, errors)?,
            ItemKey::Priority => priority(entry, errors)?,
            ItemKey::LastModified => match entry.as_expr() {
                Some(Expr::Path(function)) => {
                    let callback = callback("Timestamper", function, block);
                    return Some(quote_spanned!(function.span()=> last_modified_by(#callback)));
                }
                _ if matches!(entry.as_literal(), Some(Lit::Str(_))) => {
                    entry.checked(Timestamp::new, errors)?.0.into_token_stream()
                }
                _ => return entry.misuse("a string literal or the name of a function", errors),
            },
            ItemKey::Ttl => length_of_time(entry.checked(duration::parse, errors)?.1),
            ItemKey::Cache => return self.cache(entry, errors),
            ItemKey::List => callback("Lister", entry.path("a function", errors)?, block),
        };
        Some(quote!(#method(#argument)))
    }

    fn hint(
        &mut self,
        key: ItemKey,
        hint: &TokenStream,
        entry: &Entry,
        errors: &mut Errors,
    ) -> Option<TokenStream> {
        self.flag(key, entry, errors).map(|holds| quote!(hint(__mcp::Hint::#hint, #holds)))
    }

    /// A flag that is off counts as not given.
    fn flag(&mut self, key: ItemKey, entry: &Entry, errors: &mut Errors) -> Option<bool> {
        let holds = entry.flag(errors);
        if holds != Some(true) {
            self.given.remove(key);
        }
        holds
    }

    fn cache(&mut self, entry: &Entry, errors: &mut Errors) -> Option<TokenStream> {
        let word = entry.as_expr().and_then(word);
        if word.as_deref() == Some("public") {
            return Some(quote!(cache_publicly()));
        }
        self.given.remove(ItemKey::Cache);
        if word.as_deref() == Some("private") {
            None
        } else {
            entry.misuse("`public` or `private`", errors)
        }
    }
}

/// The links in a text that is a literal. Those in any other are checked at start-up.
pub(super) fn linked_tools(text: &TokenStream) -> Vec<String> {
    let text = syn::parse2::<LitStr>(text.clone()).map(|text| text.value()).unwrap_or_default();
    tool_link::find(&text).map(|link| link.name.to_owned()).collect()
}

pub(super) fn word(expr: &Expr) -> Option<String> {
    if let Expr::Path(path) = expr { path.path.get_ident().map(Ident::to_string) } else { None }
}

fn length_of_time(duration: Duration) -> TokenStream {
    let (seconds, nanoseconds) = (duration.as_secs(), duration.subsec_nanos());
    quote!(::core::time::Duration::new(#seconds, #nanoseconds))
}

fn meta(entry: &Entry, errors: &mut Errors) -> Option<TokenStream> {
    let Value::Braces(group) = &entry.value else {
        return entry.misuse("entries in braces", errors);
    };
    let tokens: Vec<_> = group.stream().into_iter().collect();
    let is_comma =
        |token: &TokenTree| matches!(token, TokenTree::Punct(punct) if punct.as_char() == ',');
    let (mut names, mut values) = (Vec::new(), Vec::new());
    for pair in tokens.split(is_comma).filter(|pair| !pair.is_empty()) {
        let name = syn::parse2::<LitStr>(pair[0].to_token_stream());
        match (name, &pair[1..]) {
            (Ok(name), [TokenTree::Punct(colon), value @ ..])
                if colon.as_char() == ':' && !value.is_empty() =>
            {
                if names.contains(&name.value()) {
                    errors.add(&name, format!("`{}` is given twice: remove one", name.value()));
                }
                errors.check(&name, MetaKey::new(&name.value()));
                names.push(name.value());
                values.push(quote!(#(#value)*));
            }
            _ => errors.add(quote!(#(#pair)*), r#"write each entry like `"com.example/key": 1`"#),
        }
    }
    Some(quote!([#((#names, ::mcp_runtime::serde_json::json!(#values))),*]))
}

pub(crate) fn scopes(entry: &Entry, errors: &mut Errors) -> Option<TokenStream> {
    let Some(Expr::Array(_)) = entry.as_expr() else {
        return entry.misuse("a list of strings", errors);
    };
    let (mut scopes, given) = (Vec::new(), entry.list()?);
    if given.is_empty() {
        errors.add(
            entry.value_tokens(),
            "`scopes` is empty, which protects nothing: name one, or leave it out",
        );
    }
    for scope in &given {
        match keys::literal(scope) {
            Some(Lit::Str(text)) if scopes.contains(&text.value()) => {
                errors.add(text, format!("`{}` is given twice: remove one", text.value()));
            }
            Some(Lit::Str(text)) => {
                errors.check(text, Scope::new(&text.value()));
                scopes.push(text.value());
            }
            _ => errors.add(scope, r#"a scope is a string literal, like `"notes:write"`"#),
        }
    }
    Some(quote!(&[#(#scopes),*]))
}

fn task(entry: &Entry, errors: &mut Errors) -> Option<TokenStream> {
    let mode = match &entry.value {
        Value::None => "Optional",
        Value::Parentheses(group) if group.stream().to_string() == "required" => "Required",
        Value::Parentheses(group) if group.stream().to_string() == "deferred" => "Deferred",
        _ => return entry.misuse("no value, `(required)` or `(deferred)`", errors),
    };
    let mode = Ident::new(mode, Span::call_site());
    Some(quote!(__mcp::TaskMode::#mode))
}

fn size(entry: &Entry, errors: &mut Errors) -> Option<TokenStream> {
    match (entry.as_expr(), entry.as_expr().and_then(Number::of), entry.as_literal()) {
        (_, Some(Number::Integer(bytes)), _) if let Ok(bytes) = u64::try_from(bytes) => {
            Some(quote!(#bytes))
        }
        (Some(expr), None, None) => Some(expr.to_token_stream()),
        _ => entry.misuse("a number of bytes", errors),
    }
}

fn audience(entry: &Entry, errors: &mut Errors) -> Option<TokenStream> {
    let given = entry.list().or_else(|| entry.misuse("a role or a list of roles", errors))?;
    if given.is_empty() {
        errors.check(entry.value_tokens(), check_audience(&[]));
    }
    let mut roles = Vec::new();
    for expr in &given {
        let role = word(expr).ok_or("a role is `user` or `assistant`, without quotes".to_owned());
        let role = role.and_then(|word| word.parse::<Role>().map_err(|error| error.to_string()));
        roles.extend(errors.check(expr, role));
        if !roles.is_empty() && errors.check(expr, check_audience(&roles)).is_none() {
            roles.pop();
        }
    }
    let roles = roles.iter().map(|role| format_ident!("{role:?}"));
    Some(quote!(&[#(::mcp_runtime::Role::#roles),*]))
}

fn priority(entry: &Entry, errors: &mut Errors) -> Option<TokenStream> {
    match (entry.as_expr(), entry.as_expr().and_then(Number::of), entry.as_literal()) {
        (Some(expr), Some(number), _) => {
            Some(errors.check(expr, Priority::new(number.as_f64()))?.get().into_token_stream())
        }
        (Some(constant), None, None) => {
            let message = "priority must be between 0.0 and 1.0, and this constant is not";
            let of = quote!(::core::primitive::f64);
            let priority = errors.define("__MCP_PRIORITY", &of, constant.to_token_stream());
            errors.require(constant, quote!(__mcp::is_priority(#priority)), message);
            Some(priority)
        }
        _ => entry.misuse("a number from 0.0 to 1.0", errors),
    }
}
