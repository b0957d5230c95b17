//! The headers that repeat parts of the body. A proxy may act on them, so they must agree with it.

use std::borrow::Cow;

use base64::{Engine, engine::general_purpose::STANDARD};
use http::{HeaderMap, HeaderName, header::AsHeaderName};
use mcp_runtime_core::revision::Revision;
use serde_json::Value;

use super::bearer::TokenWatch;
use crate::{
    base::{BoxFuture, Cause, Error, Result, excerpt},
    engine::{Era, MethodEntry, lacks_meta, unsupported_revision},
    protocol::{Method, RpcRequest, json, meta_key},
    request::{Carrier, Choice, Exchange, MirroredArgument},
};

const VERSION: HeaderName = HeaderName::from_static("mcp-protocol-version");
const METHOD: HeaderName = HeaderName::from_static("mcp-method");
const NAME: HeaderName = HeaderName::from_static("mcp-name");

fn mismatch(header: &str, problem: impl std::fmt::Display) -> Error {
    Error::new(Cause::HeaderMismatch, format!("the header `{header}` {problem}"))
}

/// The one value of a header.
fn text<'a>(
    headers: &'a HeaderMap,
    name: impl AsHeaderName,
    shown: &str,
) -> Result<Option<&'a str>> {
    let mut values = headers.get_all(name).into_iter();
    let Some(value) = values.next() else { return Ok(None) };
    if values.any(|other| other != value) {
        return Err(mismatch(shown, "is given twice"));
    }
    let invalid = |_| mismatch(shown, "is not ASCII: send it as `=?base64?…?=`");
    value.to_str().map(|text| Some(text.trim_matches([' ', '\t']))).map_err(invalid)
}

fn decoded<'a>(value: Option<&'a str>, shown: &str) -> Result<Option<Cow<'a, str>>> {
    let encoded = value.and_then(|value| value.strip_prefix("=?base64?")?.strip_suffix("?="));
    let Some(encoded) = encoded else { return Ok(value.map(Cow::Borrowed)) };
    let text = STANDARD.decode(encoded).ok().and_then(|bytes| String::from_utf8(bytes).ok());
    text.map(|text| Some(text.into()))
        .ok_or_else(|| mismatch(shown, "is not valid base64 of UTF-8"))
}

fn compare(shown: &str, header: Option<&str>, body: Option<&str>, is_required: bool) -> Result<()> {
    match (header, body) {
        (None, Some(_)) if is_required => Err(mismatch(shown, "is missing")),
        (Some(header), Some(body)) if header != body => {
            let header = excerpt(header);
            let body = excerpt(body);
            Err(mismatch(shown, format_args!("says `{header}`, but the body says `{body}`")))
        }
        _ => Ok(()),
    }
}

/// The revision that the version header names, if it is there.
pub(super) fn revision(headers: &HeaderMap) -> Result<Option<Revision>> {
    let named = text(headers, &VERSION, "MCP-Protocol-Version")?;
    named.map(|named| named.parse().map_err(|_| unsupported_revision(named))).transpose()
}

/// Checks the standard headers. A stateless request must have them.
pub(super) fn check(
    headers: &HeaderMap,
    request: &RpcRequest,
    entry: Option<&MethodEntry>,
) -> Result<()> {
    let is_stateless = request.is_stateless();
    let version = text(headers, &VERSION, "MCP-Protocol-Version")?;
    let named = request.meta_string(meta_key::VERSION);
    compare("MCP-Protocol-Version", version, named.as_deref(), is_stateless)?;
    // An `initialize` negotiates its revision, whatever the header says.
    let is_negotiating = request.method == Method::Initialize && !is_stateless;
    if !is_negotiating && revision(headers)?.is_some_and(Revision::is_stateless) && named.is_none()
    {
        return Err(lacks_meta(meta_key::VERSION));
    }
    let is_required = is_stateless && named.is_some();
    let method = text(headers, &METHOD, "Mcp-Method")?;
    compare("Mcp-Method", method, Some(request.method_name()), is_required)?;
    if let Some(entry) = entry.filter(|entry| entry.has_subject()) {
        let name = decoded(text(headers, &NAME, "Mcp-Name")?, "Mcp-Name")?;
        let is_required = is_required && entry.era != Era::Handshake;
        compare("Mcp-Name", name.as_deref(), entry.subject(request).as_deref(), is_required)?;
    }
    Ok(())
}

/// Headers describe one message. Over a batch they would tell a proxy of one and hide the rest.
pub(super) fn check_batch(headers: &HeaderMap) -> Result<()> {
    if revision(headers)?.is_some_and(Revision::is_stateless) {
        return Err(Error::new(Cause::InvalidRequest, "a stateless request cannot be in a batch"));
    }
    match [METHOD, NAME].into_iter().find(|name| headers.contains_key(name)) {
        Some(name) => Err(mismatch(name.as_str(), "cannot describe a batch")),
        None => Ok(()),
    }
}

impl Carrier for http::request::Parts {
    fn protocol(&self) -> &'static str {
        "http"
    }

    fn protocol_version(&self) -> Option<&'static str> {
        match self.version {
            http::Version::HTTP_10 => Some("1.0"),
            http::Version::HTTP_11 => Some("1.1"),
            http::Version::HTTP_2 => Some("2"),
            http::Version::HTTP_3 => Some("3"),
            _ => None,
        }
    }

    fn choice(&self) -> Option<&Choice> {
        self.extensions.get()
    }

    fn revoked(&self) -> Option<BoxFuture<'_, ()>> {
        Some(Box::pin(self.extensions.get::<TokenWatch>()?.revoked(&self.headers)))
    }

    /// Checks the `Mcp-Param-*` headers of a tool call.
    fn check_mirrored(&self, exchange: &Exchange, mirrored: &[MirroredArgument]) -> Result<()> {
        for (path, header) in mirrored {
            let shown = format!("Mcp-Param-{header}");
            let given = decoded(text(&self.headers, &shown, &shown)?, &shown)?;
            let Some((first, rest)) = path.split_first() else { continue };
            let mut named = exchange
                .request
                .arguments()
                .filter(|(key, _)| first.iter().any(|name| name == key));
            let raw = named.next().map(|(_, raw)| raw);
            if named.next().is_some() {
                return Err(mismatch(&shown, "repeats an argument that the body gives twice"));
            }
            let body = match (&raw.and_then(|raw| scalar_at(raw, rest)).unwrap_or_default(), &given)
            {
                (Value::Null, None) => continue,
                (Value::Null, Some(_)) => {
                    return Err(mismatch(&shown, "has no argument in the body"));
                }
                (Value::String(text), _) => text.clone(),
                (Value::Number(number), Some(given)) if is_same_number(number, given) => continue,
                (other, _) => other.to_string(),
            };
            compare(&shown, given.as_deref(), Some(&body), exchange.revision.is_stateless())?;
        }
        Ok(())
    }
}

/// The value at `path` in `json`, found without building a tree. An array or an object is no header's
/// value, so it is given empty.
fn scalar_at(json: &str, path: &[Vec<String>]) -> Option<Value> {
    let Some((names, rest)) = path.split_first() else {
        return match json.as_bytes().first()? {
            b'[' => Some(Value::Array(Vec::new())),
            b'{' => Some(Value::Object(serde_json::Map::new())),
            _ => json::parse(json).ok(),
        };
    };
    // Repair takes an object out of a string.
    let object = json::string(json).unwrap_or(json.into());
    scalar_at(names.iter().find_map(|name| json::member(&object, name))?, rest)
}

/// `42.0` is 42, as far as an `f64` tells integers apart.
fn is_same_number(number: &serde_json::Number, text: &str) -> bool {
    const LARGEST_EXACT: f64 = 9_007_199_254_740_991.0;
    let given = text.parse::<f64>().ok().filter(|given| given.abs() <= LARGEST_EXACT);
    given.is_some() && given == number.as_f64()
}
