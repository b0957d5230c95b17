//! Bytes to messages, in one pass that checks the syntax, finds the members that are needed, and builds
//! no tree.

use std::borrow::Cow;

use serde::{Deserialize, de::IgnoredAny};
use serde_json::value::RawValue;

use super::{
    ItemKind, Method, RequestId, RpcRequest,
    json::{self, Span},
    request::MemberSpans,
    scanner::{ScanError, Scanner},
};
use crate::base::{Cause, Error};

/// What a client can send.
pub(crate) enum Incoming {
    Request(RpcRequest),
    /// A notification that the client no longer wants the reply to a request.
    Cancel(RequestId),
    /// The answer to a question of the server's.
    Answer(ClientAnswer),
    /// Any other notification. None needs action, and none may be answered.
    Ignored,
    Batch(Batch),
    Invalid(Option<RequestId>, Error),
}

/// An array that is known to be JSON. It is split only if it is short enough to be served.
pub(crate) struct Batch {
    text: String,
    pub(crate) length: usize,
}

impl Batch {
    pub(crate) fn messages(&self, nesting: usize) -> impl Iterator<Item = Incoming> {
        let members = json::parse::<Vec<&RawValue>>(&self.text).unwrap_or_default();
        members.into_iter().map(move |member| message(member.get().into(), nesting))
    }
}

/// A JSON-RPC response from the client.
#[derive(Clone, Debug, serde::Serialize, Deserialize)]
pub(crate) struct ClientAnswer {
    pub(crate) id: String,
    /// The result, unparsed until a question wants it, or the error's message.
    pub(crate) outcome: Result<Box<RawValue>, String>,
}

/// Decodes one message that may nest `nesting` deep.
pub(crate) fn message(bytes: Vec<u8>, nesting: usize) -> Incoming {
    let mut text = match super::strings::into_text(bytes) {
        Ok(text) => text,
        Err(error) => {
            let at = error.utf8_error().valid_up_to();
            let id = salvage_id(&String::from_utf8_lossy(error.as_bytes()));
            return invalid(id, Cause::Syntax, format!("the message is not UTF-8 at byte {at}"));
        }
    };
    if text.starts_with('\u{feff}') {
        text.remove(0);
    }
    if text.trim_ascii_start().starts_with('{') {
        return object(text, nesting);
    }
    if let Some(refusal) = too_deep(&text, nesting) {
        return refusal;
    }
    match json::parse::<Vec<IgnoredAny>>(&text).map(|members| members.len()) {
        Ok(length @ 1..) => Incoming::Batch(Batch { text, length }),
        _ => unreadable(&text, Cause::InvalidRequest, "a message must be a JSON object"),
    }
}

fn too_deep(text: &str, nesting: usize) -> Option<Incoming> {
    json::is_deeper_than(text, nesting).then(|| {
        let reason = format!("the message nests deeper than the limit of {nesting} levels");
        invalid(salvage_id(text), Cause::InvalidRequest, reason)
    })
}

/// The refusal of a message over `limit` bytes, of which only the two ends were kept.
pub(crate) fn oversized(head: &[u8], tail: &[u8], limit: usize) -> Incoming {
    let id = salvage_id_from_ends(&String::from_utf8_lossy(head), &String::from_utf8_lossy(tail));
    invalid(id, Cause::InvalidRequest, format!("the message is over the limit of {limit} bytes"))
}

fn invalid(id: Option<RequestId>, cause: Cause, reason: impl Into<String>) -> Incoming {
    Incoming::Invalid(id, Error::new(cause, reason))
}

/// The refusal of `text`: for its syntax if that is bad, and else for `reason`.
fn unreadable(text: &str, cause: Cause, reason: &str) -> Incoming {
    match json::parse::<IgnoredAny>(text) {
        Ok(_) if is_notification(text) => Incoming::Ignored,
        Ok(_) => invalid(salvage_id(text), cause, reason),
        Err(error) => invalid(salvage_id(text), Cause::Syntax, format!("invalid JSON: {error}")),
    }
}

/// A member that is `null` is as good as absent.
fn given(member: Option<&str>) -> Option<&str> {
    member.filter(|raw| *raw != "null")
}

fn object(mut text: String, nesting: usize) -> Incoming {
    let mut places = SpanFinder { message: &text, nesting, behind: String::new() };
    let envelope = match places.envelope() {
        Ok(envelope) => envelope,
        Err(EnvelopeError(reason)) => {
            return too_deep(&text, nesting)
                .unwrap_or_else(|| unreadable(&text, Cause::InvalidParams, &reason));
        }
    };
    let id = envelope.id.and_then(RequestId::parse);
    if given(envelope.method).is_none() && envelope.result.or(given(envelope.error)).is_some() {
        return answer(id, &envelope);
    }
    if envelope.jsonrpc != Some(r#""2.0""#) {
        return invalid(id, Cause::InvalidRequest, r#"a message needs `"jsonrpc": "2.0"`"#);
    }
    let Some(name) = envelope.method.and_then(json::string) else {
        return invalid(id, Cause::InvalidRequest, "a request needs a string `method`");
    };
    let params = envelope.params;
    let Some(id) = id else {
        if envelope.id.is_some() {
            return invalid(None, Cause::InvalidRequest, "an `id` must be a string or an integer");
        }
        let cancelled = params.request_id.filter(|_| name == "notifications/cancelled");
        let cancelled = cancelled.and_then(RequestId::parse);
        return cancelled.map_or(Incoming::Ignored, Incoming::Cancel);
    };

    let method = Method::parse(&name);
    let method_name = places.place(&name);
    let subject = match method {
        Method::Invoke(ItemKind::Resource) => params.uri,
        Method::Invoke(_) => params.name,
        Method::Initialize | Method::Discover | Method::Listen | Method::Other => None,
    };
    let subject = subject.and_then(json::string).map(|subject| places.place(&subject));
    let had_encoded_arguments = matches!(params.arguments, Some(ObjectParam::Encoded(_)));
    let Some(arguments) = places.unpack(params.arguments) else {
        return invalid(Some(id), Cause::InvalidParams, "`arguments` must be an object");
    };
    let Some(meta) = places.unpack(params.meta) else {
        return invalid(Some(id), Cause::InvalidParams, "`_meta` must be an object");
    };
    let has_input = given(params.input_responses).or(given(params.request_state)).is_some();
    let length = text.len();
    let behind = places.behind;
    text.push_str(&behind);
    Incoming::Request(RpcRequest {
        id,
        method,
        has_input,
        had_encoded_arguments,
        text,
        length,
        method_name,
        subject,
        arguments,
        meta,
        is_stream: false,
        sent: None,
    })
}

fn answer(id: Option<RequestId>, envelope: &RpcEnvelope<'_>) -> Incoming {
    #[derive(Deserialize)]
    struct ErrorMember {
        message: String,
    }

    let Some(RequestId::Text(id)) = id else { return Incoming::Ignored };
    let outcome = match given(envelope.error) {
        Some(raw) => Err(json::parse(raw).map_or(String::new(), |f: ErrorMember| f.message)),
        None => json::parse(envelope.result.unwrap_or("null")).map_err(|why| json::reason(&why)),
    };
    Incoming::Answer(ClientAnswer { id: id.into(), outcome })
}

/// Each member is indexed, which takes many times the few bytes that it may have.
const MOST_MEMBERS: usize = 100_000;

/// The JSON texts of a message's members.
#[derive(Default)]
struct RpcEnvelope<'a> {
    jsonrpc: Option<&'a str>,
    id: Option<&'a str>,
    method: Option<&'a str>,
    result: Option<&'a str>,
    error: Option<&'a str>,
    params: HotParams<'a>,
}

/// The parameters of the methods on the hot path. Other methods parse theirs when they run.
#[derive(Default)]
struct HotParams<'a> {
    name: Option<&'a str>,
    uri: Option<&'a str>,
    request_id: Option<&'a str>,
    input_responses: Option<&'a str>,
    request_state: Option<&'a str>,
    arguments: Option<ObjectParam<'a>>,
    meta: Option<ObjectParam<'a>>,
}

/// An object's members, or the JSON of a string that may hold an object.
enum ObjectParam<'a> {
    Members(MemberSpans),
    Encoded(&'a str),
}

/// Why a message has no envelope.
struct EnvelopeError(Cow<'static, str>);

impl From<ScanError> for EnvelopeError {
    fn from(_: ScanError) -> Self {
        // `serde_json` has more to say of any other text that the scanner refuses.
        Self("a key has half a character: an escape of a surrogate without its partner".into())
    }
}

/// Finds the places of a message's parts. What must be unescaped goes behind the message.
struct SpanFinder<'a> {
    message: &'a str,
    nesting: usize,
    behind: String,
}

impl<'a> SpanFinder<'a> {
    fn envelope(&mut self) -> Result<RpcEnvelope<'a>, EnvelopeError> {
        let mut scanner = Scanner::with_nesting(self.message, self.nesting);
        let mut found = RpcEnvelope::default();
        let mut params = None;
        scanner.object(|scanner, key| {
            let slot = match &*key {
                "jsonrpc" => &mut found.jsonrpc,
                "id" => &mut found.id,
                "method" => &mut found.method,
                "result" => &mut found.result,
                "error" => &mut found.error,
                "params" => {
                    return once(&mut params, self.params(scanner, &mut found.params)?, &key);
                }
                _ => return Ok(scanner.value().map(drop)?),
            };
            once(slot, scanner.value()?, &key)
        })?;
        scanner.end()?;
        Ok(found)
    }

    fn params(
        &mut self,
        scanner: &mut Scanner<'a>,
        found: &mut HotParams<'a>,
    ) -> Result<(), EnvelopeError> {
        if scanner.peek() != b'{' {
            return check_empty(scanner.value()?, "`params` to be an object");
        }
        scanner.object(|scanner, key| {
            let slot = match &*key {
                "name" => &mut found.name,
                "uri" => &mut found.uri,
                "requestId" => &mut found.request_id,
                "inputResponses" => &mut found.input_responses,
                "requestState" => &mut found.request_state,
                "arguments" => {
                    return once(&mut found.arguments, self.object_param(scanner)?, &key);
                }
                "_meta" => return once(&mut found.meta, self.object_param(scanner)?, &key),
                _ => return Ok(scanner.value().map(drop)?),
            };
            once(slot, scanner.value()?, &key)
        })
    }

    fn object_param(
        &mut self,
        scanner: &mut Scanner<'a>,
    ) -> Result<ObjectParam<'a>, EnvelopeError> {
        if scanner.peek() == b'"' {
            return Ok(ObjectParam::Encoded(scanner.value()?));
        }
        self.members(scanner).map(ObjectParam::Members)
    }

    fn members(&mut self, scanner: &mut Scanner<'_>) -> Result<MemberSpans, EnvelopeError> {
        if scanner.peek() != b'{' {
            check_empty(scanner.value()?, "`arguments` and `_meta` to be objects")?;
            return Ok(Vec::new());
        }
        let mut members = Vec::with_capacity(4);
        scanner.object(|scanner, key| {
            if members.len() == MOST_MEMBERS {
                let over =
                    format!("`arguments` or `_meta` is over the limit of {MOST_MEMBERS} names");
                return Err(EnvelopeError(over.into()));
            }
            members.push((self.place(&key), self.place(scanner.value()?)));
            Ok(())
        })?;
        Ok(members)
    }

    /// `None` if it is a string that holds no object.
    fn unpack(&mut self, object: Option<ObjectParam<'_>>) -> Option<MemberSpans> {
        let text = match object {
            None => return Some(Vec::new()),
            Some(ObjectParam::Members(members)) => return Some(members),
            Some(ObjectParam::Encoded(raw)) => json::string(raw)?,
        };
        match text.trim() {
            "" => return Some(Vec::new()),
            "null" => return None,
            _ => {}
        }
        let mut scanner = Scanner::with_nesting(&text, self.nesting);
        let members = self.members(&mut scanner).ok()?;
        scanner.end().ok().map(|()| members)
    }

    /// Where `text` lies in the message, or behind it if it is no part of it.
    #[inline]
    fn place(&mut self, text: &str) -> Span {
        if self.message.as_bytes().as_ptr_range().contains(&text.as_ptr()) && !text.is_empty() {
            return Span::of(text, self.message);
        }
        let start = self.behind.len();
        self.behind.push_str(text);
        Span::of(&self.behind[start..], &self.behind).after(self.message.len())
    }
}

#[inline]
fn once<T>(slot: &mut Option<T>, value: T, key: &str) -> Result<(), EnvelopeError> {
    match slot.replace(value) {
        None => Ok(()),
        Some(_) => Err(EnvelopeError(format!("duplicate field `{key}`").into())),
    }
}

/// In place of an object there may be `null`, or `[]`, which is how PHP writes an empty one.
fn check_empty(raw: &str, expected: &str) -> Result<(), EnvelopeError> {
    let kind = match raw.as_bytes() {
        b"null" => return Ok(()),
        [b'[', inside @ .., b']'] if inside.trim_ascii().is_empty() => return Ok(()),
        [b'[', ..] => "sequence",
        [b'"', ..] => "string",
        b"true" | b"false" => "boolean",
        _ => "number",
    };
    Err(EnvelopeError(format!("invalid type: {kind}, expected {expected}").into()))
}

/// The top-level members of a message that cannot be decoded, as far as its first fault. An error that
/// carries the request's id ends the client's wait, and one without it does not.
#[derive(Default)]
struct Salvaged {
    has_id: bool,
    id: Option<RequestId>,
    has_method: bool,
    /// The id of a response belongs to the server, so it must not appear in an error.
    is_response: bool,
}

fn salvage(text: &str) -> Salvaged {
    let mut seen = Salvaged::default();
    // A fault is expected, and what came before it is in `seen`.
    let _ = Scanner::new(text).object(|scanner, key| {
        seen.has_id |= key == "id";
        seen.has_method |= key == "method";
        seen.is_response |= key == "result" || key == "error";
        let value = scanner.value()?;
        if key == "id" {
            seen.id = RequestId::parse(value);
        }
        Ok::<_, ScanError>(())
    });
    seen
}

fn salvage_id(text: &str) -> Option<RequestId> {
    salvage_id_from_ends(text, text)
}

/// The id at the start of a message or, as the TypeScript SDK writes it, at its very end.
fn salvage_id_from_ends(head: &str, tail: &str) -> Option<RequestId> {
    let seen = salvage(head);
    if seen.is_response {
        return None;
    }
    seen.id.or_else(|| {
        let (_, last) =
            tail.trim_end().strip_suffix('}')?.rsplit_once(r#""jsonrpc":"2.0","id":"#)?;
        RequestId::parse(serde_json::from_str::<&RawValue>(last).ok()?.get())
    })
}

fn is_notification(text: &str) -> bool {
    let seen = salvage(text);
    seen.has_method && !seen.has_id
}
