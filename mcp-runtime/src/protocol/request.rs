//! A request: its text, and where its parts lie in it. Most are decoded from a client's message. The
//! server makes some of itself, and can redirect a call to the one that it stands for.

use std::{borrow::Cow, fmt};

use mcp_runtime_core::revision::Revision;
use serde::{Deserialize, Serialize, Serializer};
use serde_json::value::RawValue;

use super::{
    Incoming, ItemKind, decode,
    json::{self, Span},
    meta_key,
};
use crate::base::{Cause, Error, Result, excerpt};

/// The id of a request.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) enum RequestId {
    Number(i128),
    Text(Box<str>),
}

impl RequestId {
    /// Reads a JSON string or integer.
    pub(crate) fn parse(raw: &str) -> Option<Self> {
        match json::string(raw) {
            Some(text) => Some(Self::Text(text.into())),
            None => raw.parse().ok().map(Self::Number),
        }
    }
}

impl Serialize for RequestId {
    fn serialize<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        match self {
            Self::Number(number) => match i64::try_from(*number) {
                Ok(small) => to.serialize_i64(small),
                Err(_) => to.serialize_i128(*number),
            },
            Self::Text(text) => to.serialize_str(text),
        }
    }
}

impl fmt::Display for RequestId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Number(number) => number.fmt(f),
            Self::Text(text) => text.fmt(f),
        }
    }
}

/// The methods that decoding or a transport must tell apart. The engine's table has all methods.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Method {
    /// `tools/call`, `resources/read` or `prompts/get`.
    Invoke(ItemKind),
    Initialize,
    Discover,
    Listen,
    Other,
}

impl Method {
    pub(super) fn parse(name: &str) -> Self {
        match name {
            "tools/call" => Self::Invoke(ItemKind::Tool),
            "resources/read" => Self::Invoke(ItemKind::Resource),
            "prompts/get" => Self::Invoke(ItemKind::Prompt),
            "initialize" => Self::Initialize,
            "server/discover" => Self::Discover,
            "subscriptions/listen" => Self::Listen,
            _ => Self::Other,
        }
    }
}

/// The keys and values of one JSON object. A key's span leaves out its quotes and has no escapes.
pub(super) type MemberSpans = Vec<(Span, Span)>;

/// A request. Values are parsed only when something asks for them.
#[derive(Debug)]
pub(crate) struct RpcRequest {
    pub(crate) id: RequestId,
    pub(crate) method: Method,
    /// Whether it has `inputResponses` or `requestState`.
    pub(crate) has_input: bool,
    /// Whether `arguments` was a string that holds an object, as some models send it.
    pub(crate) had_encoded_arguments: bool,
    /// Whether it stays open for notifications. The engine sets this from its table of methods.
    pub(crate) is_stream: bool,
    /// The message, followed by whatever had to be unescaped.
    pub(super) text: String,
    pub(super) length: usize,
    pub(super) method_name: Span,
    pub(super) subject: Option<Span>,
    pub(super) arguments: MemberSpans,
    pub(super) meta: MemberSpans,
    pub(super) sent: Option<Box<SentCall>>,
}

impl RpcRequest {
    /// The message as it came.
    pub(crate) fn text(&self) -> &str {
        &self.text[..self.length]
    }

    pub(crate) fn into_buffer(self) -> Vec<u8> {
        self.text.into_bytes()
    }

    pub(crate) fn method_name(&self) -> &str {
        &self.text[self.method_name.range()]
    }

    /// The name or URI of the item that is invoked.
    pub(crate) fn subject(&self) -> Result<&str> {
        let key = if self.method == Method::Invoke(ItemKind::Resource) { "uri" } else { "name" };
        self.subject.map(|span| &self.text[span.range()]).ok_or_else(|| self.lacks(key))
    }

    /// The string at `key` in the parameters of a method that is not on the hot path.
    pub(crate) fn string_param(&self, key: &str) -> Result<Cow<'_, str>> {
        let params = self.raw_params().ok().and_then(|params| json::member(params, key));
        params.and_then(json::string).ok_or_else(|| self.lacks(key))
    }

    fn lacks(&self, key: &str) -> Error {
        let method = self.method_name();
        Error::invalid_params(format!("`{method}` needs the string parameter `{key}`"))
    }

    /// The error for a method that this server, or this revision, does not have.
    pub(crate) fn unknown_method(&self) -> Error {
        let message = format!("method not found: `{}`", excerpt(self.method_name()));
        Error::new(Cause::UnknownMethod, message)
    }

    /// Whether the request is meant to stand alone, even if it does so badly.
    pub(crate) fn is_stateless(&self) -> bool {
        match self.meta_json(meta_key::VERSION) {
            Some(raw) => raw.trim_matches('"').parse().map_or(true, Revision::is_stateless),
            None => {
                self.meta_json(meta_key::CAPABILITIES).is_some()
                    || matches!(self.method, Method::Discover | Method::Listen)
            }
        }
    }

    /// The names and JSON texts of the arguments.
    pub(crate) fn arguments(&self) -> impl Iterator<Item = (&str, &str)> {
        self.members(&self.arguments)
    }

    /// The keys and JSON texts of `_meta`.
    pub(crate) fn meta(&self) -> impl Iterator<Item = (&str, &str)> {
        self.members(&self.meta)
    }

    /// The JSON text at `key` in `_meta`, unless it is absent or null.
    pub(crate) fn meta_json(&self, key: &str) -> Option<&str> {
        let is_key =
            |name: &Span| name.range().len() == key.len() && self.text[name.range()] == *key;
        let named = self.meta.iter().filter(|(name, _)| is_key(name));
        named.map(|(_, value)| &self.text[value.range()]).find(|raw| *raw != "null")
    }

    /// The string at `key` in `_meta`.
    pub(crate) fn meta_string(&self, key: &str) -> Option<Cow<'_, str>> {
        self.meta_json(key).and_then(json::string)
    }

    fn members<'a>(&'a self, members: &'a MemberSpans) -> impl Iterator<Item = (&'a str, &'a str)> {
        members.iter().map(|(key, value)| (&self.text[key.range()], &self.text[value.range()]))
    }

    fn raw_params(&self) -> Result<&str> {
        #[derive(Deserialize)]
        struct WithParams<'a> {
            #[serde(borrow)]
            params: Option<&'a RawValue>,
        }

        let WithParams { params } = json::parse(self.text())?;
        // Decoding has let through no array but `[]`, which stands for `{}`.
        Ok(params.map(RawValue::get).filter(|text| text.starts_with('{')).unwrap_or("{}"))
    }

    /// Parses the parameters of a method that is not on the hot path.
    pub(crate) fn params<'a, T: Deserialize<'a>>(&'a self) -> Result<T> {
        let params = self.raw_params()?;
        let mut deserializer = serde_json::Deserializer::from_str(params);
        serde_path_to_error::deserialize(&mut deserializer).map_err(|error| {
            let path = error.path().to_string();
            let place = if path == "." { String::new() } else { format!(" at `{path}`") };
            let method = self.method_name();
            let reason = json::reason(error.inner());
            Error::invalid_params(format!("invalid parameters for `{method}`{place}: {reason}"))
        })
    }
}

impl RpcRequest {
    /// A request that the server makes of itself. `params` is the JSON of an object, and is read
    /// exactly as a client's would be.
    pub(crate) fn new(method: &str, params: &str) -> Result<Self> {
        /// The most that `Limits::nesting` can be.
        const NESTING: usize = 256;
        let method = json::text(method);
        let members =
            [("jsonrpc", r#""2.0""#), ("id", "0"), ("method", &method), ("params", params)];
        match decode::message(json::object(members).into_bytes(), NESTING) {
            Incoming::Request(request) => Ok(request),
            Incoming::Invalid(_, error) => Err(error),
            _ => Err(Error::fault("the server's own request is not one")),
        }
    }

    /// A call of the tool `name`, from the JSON of that name and of the arguments.
    pub(crate) fn call(name: &str, arguments: &str) -> Result<Self> {
        let call =
            Self::new("tools/call", &json::object([("name", name), ("arguments", arguments)]))?;
        call.subject()?;
        Ok(call)
    }

    /// Takes the subject and the arguments of `inner` in place of its own. The text stays as it came.
    pub(crate) fn redirect(&mut self, inner: &Self) {
        let offset = self.text.len();
        let moved =
            inner.arguments.iter().map(|(key, value)| (key.after(offset), value.after(offset)));
        let subject = inner.subject.map(|subject| subject.after(offset));
        self.sent = Some(Box::new(SentCall {
            subject: std::mem::replace(&mut self.subject, subject),
            arguments: std::mem::replace(&mut self.arguments, moved.collect()),
        }));
        self.had_encoded_arguments |= inner.had_encoded_arguments;
        self.text.push_str(&inner.text);
    }

    /// Whether the client has named, and so approved, something other than the item.
    pub(crate) fn is_redirected(&self) -> bool {
        self.sent.is_some()
    }

    /// The name and the arguments' keys that were sent, if the request was redirected from a call.
    #[allow(dead_code, reason = "only an extension that redirects calls reads it")]
    pub(crate) fn redirected_from(&self) -> Option<(&str, impl Iterator<Item = &str>)> {
        let SentCall { subject, arguments } = self.sent.as_deref()?;
        let keys = arguments.iter().map(|(key, _)| &self.text[key.range()]);
        Some((&self.text[(*subject)?.range()], keys))
    }
}

/// Where a redirected request had its own subject and arguments.
#[derive(Debug)]
pub(super) struct SentCall {
    subject: Option<json::Span>,
    arguments: MemberSpans,
}
