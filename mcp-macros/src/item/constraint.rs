//! `default`, `range`, `len` and `pattern`: each against the parameter's type, and against the others.

use mcp_runtime_core::{
    pattern::Pattern,
    rules::{empty_range, is_empty_range},
};
use proc_macro2::TokenStream;
use quote::{ToTokens, quote, quote_spanned};
use syn::{
    Expr, ExprRange, Lit, LitStr, RangeLimits, Token, UnOp, punctuated::Punctuated,
    spanned::Spanned,
};

use super::{argument::Parameter, table::ArgKey};
use crate::{
    errors::{Errors, ends},
    keys::{Entry, literal},
    number::Number,
};

#[derive(Default)]
pub(super) struct Constraints {
    pub(super) default: Option<Expr>,
    pub(super) range: Option<Range>,
    pub(super) len: Option<Range>,
    pub(super) pattern: Option<(LitStr, Pattern)>,
}

/// What the bounds of a range may be.
#[derive(Clone, Copy)]
pub(super) enum Bounds {
    Numbers,
    /// Integers that are not negative.
    Lengths,
}

/// Each bound is a literal or a constant.
pub(super) struct Range {
    written: ExprRange,
    is_exclusive: bool,
}

impl Range {
    pub(super) fn read(entry: &Entry, bounds: Bounds, errors: &mut Errors) -> Option<Self> {
        match entry.as_expr() {
            Some(Expr::Range(range)) if range.start.is_some() || range.end.is_some() => {
                let is_exclusive = matches!(range.limits, RangeLimits::HalfOpen(_));
                let range = Self { written: range.clone(), is_exclusive };
                let is_wrong = |bound: &Expr| match Number::of(bound) {
                    Some(Number::Integer(0..)) => false,
                    Some(_) => matches!(bounds, Bounds::Lengths),
                    None => literal(bound).is_some(),
                };
                if range.bounds().any(is_wrong) {
                    let expected = match bounds {
                        Bounds::Numbers => "a range of numbers",
                        Bounds::Lengths => "a range of lengths",
                    };
                    return entry.misuse(expected, errors);
                }
                Some(range)
            }
            _ => entry.misuse("a range", errors),
        }
    }

    fn low(&self) -> Option<&Expr> {
        self.written.start.as_deref()
    }

    fn high(&self) -> Option<&Expr> {
        self.written.end.as_deref()
    }

    fn bounds(&self) -> impl Iterator<Item = &Expr> {
        self.low().into_iter().chain(self.high())
    }

    fn text(&self) -> String {
        self.written.to_token_stream().to_string().replace(' ', "")
    }

    /// An error if the range is empty. Returns `false` if its literal bounds already show that.
    fn check_not_empty(&self, zero: Option<&Expr>, errors: &mut Errors) -> bool {
        let message = empty_range(&self.text(), self.is_exclusive).to_string();
        let bounds = self.low().or(zero).zip(self.high());
        bounds.is_none_or(|(low, high)| {
            in_order(low, high, self.is_exclusive, &self.written, &message, errors)
        })
    }

    /// An error if literal bounds leave no value of the parameter's integer type.
    fn check_meets_type(&self, parameter: &Parameter, errors: &mut Errors) {
        let integer = |bound: Option<&Expr>| match Number::of(bound?)? {
            Number::Integer(value) => Some(value),
            Number::Float(_) => None,
        };
        let low = integer(self.low()).unwrap_or(i128::MIN);
        let high = integer(self.high())
            .map_or(i128::MAX, |high| high.saturating_sub(self.is_exclusive.into()));
        let kind = parameter.inspect("KIND");
        let type_name = parameter.type_name();
        let message =
            format!("no `{type_name}` lies in `{}`: change the range or the type", self.text());
        parameter.require(&self.written, &quote!(#kind.may_meet(#low, #high)), &message, errors);
    }

    fn check_holds(&self, value: &Expr, at: &Expr, message: &str, errors: &mut Errors) {
        let _ = self.low().is_none_or(|low| in_order(low, value, false, at, message, errors))
            && self
                .high()
                .is_none_or(|high| in_order(value, high, self.is_exclusive, at, message, errors));
    }
}

/// An error unless `a <= b`, or `a < b` with `is_strict`. Two literals are compared here, and
/// constants by the compiler. Returns `false` if the error is already certain.
fn in_order(
    a: &Expr,
    b: &Expr,
    is_strict: bool,
    at: impl ToTokens,
    message: &str,
    errors: &mut Errors,
) -> bool {
    if let Some((a, b)) = Number::of(a).zip(Number::of(b)) {
        let holds = !is_empty_range(a.compare(b), is_strict);
        return errors.check(at, if holds { Ok(()) } else { Err(message) }).is_some();
    }
    let [a, b] = [a, b].map(|expr| {
        let (first, last) = ends(expr);
        let number = bound(expr);
        let value = quote_spanned!(first=> (#number));
        let cast = quote_spanned!(last=> as f64);
        quote!((#value #cast))
    });
    let holds = if is_strict { quote!(#a < #b) } else { quote!(__mcp::is_at_most(#a, #b)) };
    errors.require(at, holds, message);
    true
}

/// The bound as an expression. A literal is typed `i128` or `f64`, so that it cannot overflow.
fn bound(expr: &Expr) -> TokenStream {
    Number::of(expr).map_or_else(|| expr.to_token_stream(), ToTokens::into_token_stream)
}

fn is_named_constant(expr: &Expr) -> bool {
    let Expr::Path(path) = expr else { return false };
    path.path
        .segments
        .last()
        .is_some_and(|last| !last.ident.to_string().contains(char::is_lowercase))
}

/// Whether the expression is made of literals, constants and constructors, and so has one value.
fn is_constant(expr: &Expr) -> bool {
    let is_constructor = |callee: &Expr| {
        let Expr::Path(callee) = callee else { return false };
        let last = callee.path.segments.last();
        last.is_some_and(|last| last.ident.to_string().starts_with(char::is_uppercase))
    };
    match expr {
        Expr::Lit(_) | Expr::Path(_) => true,
        Expr::Group(inner) => is_constant(&inner.expr),
        Expr::Paren(inner) => is_constant(&inner.expr),
        Expr::Cast(inner) => is_constant(&inner.expr),
        // `*` reads a `LazyLock`.
        Expr::Unary(inner) => !matches!(inner.op, UnOp::Deref(_)) && is_constant(&inner.expr),
        Expr::Binary(both) => is_constant(&both.left) && is_constant(&both.right),
        Expr::Array(array) => array.elems.iter().all(is_constant),
        Expr::Tuple(tuple) => tuple.elems.iter().all(is_constant),
        Expr::Struct(it) => it.rest.is_none() && it.fields.iter().all(|it| is_constant(&it.expr)),
        Expr::Call(call) => is_constructor(&call.func) && call.args.iter().all(is_constant),
        Expr::MethodCall(call) => {
            literal(&call.receiver).is_some()
                && ["into", "to_owned", "to_string"].iter().any(|name| call.method == name)
        }
        Expr::Macro(call) if call.mac.path.is_ident("vec") => {
            let items = call.mac.parse_body_with(Punctuated::<Expr, Token![,]>::parse_terminated);
            items.is_ok_and(|items| items.iter().all(is_constant))
        }
        _ => false,
    }
}

impl Constraints {
    pub(super) fn check(&self, parameter: &Parameter, errors: &mut Errors) {
        let type_name = parameter.type_name();
        for (key, kinds, needs, instead) in [
            (
                ArgKey::Range,
                &["Integer", "Float"][..],
                "a number",
                ": for the length of text or a list, use `len`",
            ),
            (
                ArgKey::Len,
                &["Text", "List", "Map"],
                "text, a list or a map",
                ": for a number, use `range`",
            ),
            (ArgKey::Pattern, &["Text"], "text", ": change the type, or remove it"),
        ] {
            if let Some(at) = parameter.given.get(key) {
                let message = format!("`{at}` needs {needs}, not `{type_name}`{instead}");
                parameter.require_kind(at, kinds, &message, errors);
            }
        }
        let range = self.range.as_ref().filter(|range| range.check_not_empty(None, errors));
        let len = self
            .len
            .as_ref()
            .filter(|len| len.check_not_empty(Some(&syn::parse_quote!(0)), errors));
        if let Some(range) = range {
            range.check_meets_type(parameter, errors);
        }

        let Some(default) = &self.default else { return };
        check_literal_type(default, parameter, errors);
        if let Some(range) =
            range.filter(|_| Number::of(default).is_some() || is_named_constant(default))
        {
            let message =
                format!("the default is outside `range = {}`: change one of them", range.text());
            range.check_holds(default, default, &message, errors);
        }
        let Some(Lit::Str(text)) = literal(default) else { return };
        if let Some(len) = len {
            let length = text.value().chars().count();
            let message = format!(
                "the default has {length} characters, outside `len = {}`: change one of them",
                len.text()
            );
            len.check_holds(&syn::parse_quote!(#length), default, &message, errors);
        }
        if let Some((_, pattern)) =
            self.pattern.as_ref().filter(|(_, pattern)| !pattern.is_match(&text.value()))
        {
            errors.add(
                default,
                format!("the default does not match `{}`: change one of them", pattern.as_str()),
            );
        }
    }

    /// The default as JSON, if it is a literal. It is then read like a client's value, so that
    /// `"fast"` can be a `String` or an enum's variant.
    fn literal_default(&self) -> Option<String> {
        let default = self.default.as_ref()?;
        let quoted = |text: String| {
            let escape = |c: char| match c {
                '"' | '\\' | '\0'..' ' => format!("\\u{:04x}", u32::from(c)),
                _ => c.to_string(),
            };
            format!("\"{}\"", text.chars().map(escape).collect::<String>())
        };
        Number::of(default).map(|number| number.to_string()).or_else(|| match literal(default)? {
            Lit::Str(text) => Some(quoted(text.value())),
            Lit::Char(letter) => Some(quoted(letter.value().to_string())),
            Lit::Bool(flag) => Some(flag.value.to_string()),
            _ => None,
        })
    }

    /// A function that gives the default, unless that is a literal.
    pub(super) fn computed_default(&self, owned: &TokenStream) -> Option<TokenStream> {
        let default = self.default.as_ref().filter(|_| self.literal_default().is_none())?;
        let convert = quote_spanned!(default.span()=> __mcp::FromDefault::from_default(#default));
        Some(quote!(|| -> #owned { #convert }))
    }

    /// The calls on the parameter's `Declared`. `computed` names the function that gives its default.
    pub(super) fn calls(&self, computed: impl ToTokens) -> Vec<TokenStream> {
        let mut keywords = Vec::new();
        if let Some(range) = &self.range {
            let maximum = if range.is_exclusive { "exclusiveMaximum" } else { "maximum" };
            keywords.extend(range.low().map(|low| ("minimum", bound(low))));
            keywords.extend(range.high().map(|high| (maximum, bound(high))));
        }
        if let Some(len) = &self.len {
            let less = len.is_exclusive.then(|| quote!(-1));
            keywords.extend(len.low().map(|low| ("minLength", bound(low))));
            keywords.extend(len.high().map(bound).map(|high| ("maxLength", quote!((#high) #less))));
        }
        keywords.extend(self.pattern.as_ref().map(|(pattern, _)| ("pattern", quote!(#pattern))));
        let mut calls: Vec<_> =
            keywords.iter().map(|(name, value)| quote!(keyword(#name, #value))).collect();
        match (self.literal_default(), &self.default) {
            (Some(json), _) => calls.push(quote!(default_literal(#json))),
            (None, Some(default)) if is_constant(default) => {
                calls.push(quote!(default_constant((&__mcp::Advertise(#computed())).json())));
            }
            (None, Some(_)) => calls.push(quote!(default_computed(move || {
                let __mcp_default = __mcp::Advertise(#computed());
                ((&__mcp_default).json(), __mcp_default.0)
            }))),
            (None, None) => {}
        }
        calls
    }
}

fn check_literal_type(default: &Expr, parameter: &Parameter, errors: &mut Errors) {
    let type_name = parameter.type_name();
    let (kinds, what): (&[&str], _) = match (Number::of(default), literal(default)) {
        (Some(Number::Integer(value)), _) => {
            let kind = parameter.inspect("KIND");
            let message =
                format!("{value} does not fit in `{type_name}`: change the default or the type");
            parameter.require(default, &quote!(#kind.may_hold(#value)), &message, errors);
            (&["Integer", "Float"], "an integer")
        }
        (Some(Number::Float(_)), _) => (&["Float"], "a fraction"),
        (_, Some(Lit::Str(_) | Lit::Char(_))) => (&["Text", "Choice"], "text"),
        (_, Some(Lit::Bool(_))) => (&["Boolean"], "a boolean"),
        _ => return,
    };
    let message =
        format!("the default is {what}, but the type is `{type_name}`: change one of them");
    parameter.require_kind(default, kinds, &message, errors);
}
