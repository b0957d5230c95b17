//! Bytes to messages, in one pass that builds no tree.

use serde::{Deserialize, de::IgnoredAny};
use serde_json::value::RawValue;

use super::{
    ItemKind, Method, RequestId, RpcRequest,
    envelope::{EnvelopeError, ObjectParam, RpcEnvelope, SpanFinder},
    json, salvage,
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
    let mut text = match String::from_utf8(bytes) {
        Ok(text) => text,
        Err(error) => {
            let at = error.utf8_error().valid_up_to();
            let id = salvage::id(&String::from_utf8_lossy(error.as_bytes()));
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
        invalid(salvage::id(text), Cause::InvalidRequest, reason)
    })
}

/// The refusal of a message over `limit` bytes, of which only the two ends were kept.
pub(crate) fn oversized(head: &[u8], tail: &[u8], limit: usize) -> Incoming {
    let id = salvage::id_from_ends(&String::from_utf8_lossy(head), &String::from_utf8_lossy(tail));
    invalid(id, Cause::InvalidRequest, format!("the message is over the limit of {limit} bytes"))
}

fn invalid(id: Option<RequestId>, cause: Cause, reason: impl Into<String>) -> Incoming {
    Incoming::Invalid(id, Error::new(cause, reason))
}

/// The refusal of `text`: for its syntax if that is bad, and else for `reason`.
fn unreadable(text: &str, cause: Cause, reason: &str) -> Incoming {
    match json::parse::<IgnoredAny>(text) {
        Ok(_) if salvage::is_notification(text) => Incoming::Ignored,
        Ok(_) => invalid(salvage::id(text), cause, reason),
        Err(error) => invalid(salvage::id(text), Cause::Syntax, format!("invalid JSON: {error}")),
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
