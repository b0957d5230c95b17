//! From a call's arguments to a request that lacks only the upstream's address and credentials.

use std::collections::HashSet;

use http::{
    HeaderMap, HeaderName, HeaderValue,
    header::{ACCEPT, ACCEPT_ENCODING},
};
use mcp_runtime_core::openapi::{Place, Style};

use super::{
    body::{self, Payload},
    operation::{Argument, Operation},
    style::{self, Empty, Escape, Pairs, Parameter, blame, escape, refusal},
};
use crate::base::{Error, Result, excerpt};

/// A little under the most that an `http::Uri` holds.
pub(super) const LONGEST_URL: usize = 65_000;

pub(super) struct Call<'a> {
    pub(super) operation: &'static Operation,
    /// The arguments that were given, each with its checked JSON.
    pub(super) values: &'a [(&'static Argument, String)],
    pub(super) empty: Empty,
    /// The most bytes of a message.
    pub(super) limit: usize,
}

impl Call<'_> {
    pub(super) fn given_in(
        &self,
        place: Place,
    ) -> impl Iterator<Item = &(&'static Argument, String)> {
        self.values.iter().filter(move |(argument, json)| argument.place == place && json != "null")
    }
}

pub(super) struct Request {
    pub(super) operation: &'static Operation,
    /// Escaped, as are the keys and values of the query and the cookies.
    pub(super) path: String,
    pub(super) query: Vec<(String, String)>,
    pub(super) cookies: Vec<(String, String)>,
    pub(super) headers: HeaderMap,
    pub(super) body: Option<Payload>,
}

fn parameter(argument: &Argument) -> Parameter<'static> {
    Parameter { key: argument.key, style: argument.style, explodes: argument.explodes }
}

impl Request {
    pub(super) fn new(call: &Call<'_>) -> Result<Self> {
        let operation = call.operation;
        let mut headers = HeaderMap::new();
        headers.insert(ACCEPT, HeaderValue::from_static(operation.accept));
        // Servers change the `ETag` of what they compress, after which `If-Match` fails.
        headers.insert(ACCEPT_ENCODING, HeaderValue::from_static("identity"));
        for (argument, json) in call.given_in(Place::Header) {
            let name = HeaderName::try_from(argument.key).map_err(Error::other)?;
            headers.insert(name, header(argument, json).map_err(blame(argument.name))?);
        }
        let segments = operation.path.split('/').map(|template| segment(template, call));
        Ok(Self {
            operation,
            path: segments.collect::<Result<Vec<_>>>()?.join("/"),
            query: pairs(call, Place::Query)?,
            cookies: pairs(call, Place::Cookie)?,
            headers,
            body: operation.body.as_ref().map(|it| body::write(it, call)).transpose()?.flatten(),
        })
    }
}

/// The query, or the cookies.
fn pairs(call: &Call<'_>, place: Place) -> Result<Vec<(String, String)>> {
    let mut pairs = Pairs::new(Escape::ALL, LONGEST_URL, call.empty);
    for (argument, json) in call.given_in(place) {
        pairs.escape = match place {
            Place::Cookie => Escape::COOKIE,
            _ if argument.allows_reserved => Escape::RESERVED,
            _ => Escape::ALL,
        };
        // Two objects may both be spread over the query.
        let written: HashSet<_> = pairs.list.iter().map(|(key, _)| key.clone()).collect();
        let is_taken = |key: &str| {
            written.contains(&escape(key)) || is_of_another(call.operation, argument, key)
        };
        if argument.ignores_empty && json == r#""""# {
            call.empty.check().map_err(blame(argument.name))?;
        }
        pairs.add(parameter(argument), json, is_taken).map_err(blame(argument.name))?;
    }
    Ok(pairs.list)
}

/// Whether a key is a credential's, the path's own, or that of any parameter beside `owner`.
fn is_of_another(operation: &Operation, owner: &Argument, key: &str) -> bool {
    let others = operation.arguments.iter().filter(|it| it.place == owner.place);
    let others = others.map(|other| other.key).filter(|other| *other != owner.key);
    let fixed = operation.query.split('&').filter_map(|pair| pair.split('=').next());
    let preset = operation.presets.iter().map(|(_, key)| *key);
    // Many servers read `key[0]` as `key`, and some ignore case.
    let stem = key.split('[').next().unwrap_or(key);
    let mut taken = others.chain(fixed).chain(preset).chain(operation.secret_keys.iter().copied());
    taken.any(|taken| taken.eq_ignore_ascii_case(key) || taken.eq_ignore_ascii_case(stem))
}

fn header(argument: &Argument, json: &str) -> Result<HeaderValue> {
    let has_items = argument.style != Style::Json && json.starts_with(['[', '{']);
    let text = parameter(argument).inline(json, |text| {
        if has_items && text.contains(',') {
            return Err(refusal(format!("{:?} has \",\", which separates items", excerpt(text))));
        }
        Ok(text.to_owned())
    })?;
    // Servers read any other byte in their own ways, so it would not arrive as it was meant.
    if let Some(letter) = text.chars().find(|letter| !letter.is_ascii()) {
        return Err(refusal(format!(
            "goes in a header, so it must be ASCII, and {letter:?} is not"
        )));
    }
    HeaderValue::try_from(text).map_err(|_| {
        refusal("goes in a header, so it cannot have a line break or a control character")
    })
}

/// One segment of the path, with its variables filled in.
fn segment(template: &str, call: &Call<'_>) -> Result<String> {
    let mut written = String::new();
    let mut rest = template;
    while let Some((before, after)) = rest.split_once('{')
        && let Some((key, after)) = after.split_once('}')
    {
        let value = call.given_in(Place::Path).find(|(argument, _)| argument.key == key);
        let (argument, json) = value.ok_or_else(|| blame(key)(refusal("missing")))?;
        let value =
            parameter(argument).inline(json, |text| in_path(text, argument.allows_reserved));
        written.extend([before, &value.map_err(blame(argument.name))?]);
        rest = after;
    }
    Ok(written + rest)
}

fn in_path(text: &str, allows_reserved: bool) -> Result<String> {
    if text.is_empty() {
        return Err(refusal("goes in the path, so it cannot be empty"));
    }
    // Where a slash is escaped, a proxy may undo that before it resolves dots.
    let climbs = text == "." || text.split(['/', '\\']).any(|piece| piece == "..");
    let is_no_step = |piece| matches!(piece, "" | ".");
    if climbs
        || allows_reserved && text.strip_suffix('/').unwrap_or(text).split('/').any(is_no_step)
    {
        return Err(refusal(format!("{:?} would lead to another path", excerpt(text))));
    }
    Ok(if allows_reserved { style::escape_reserved_path(text) } else { escape(text) })
}
