//! Finds the members of a message that decoding needs, in the one pass that checks its syntax.

use std::borrow::Cow;

use super::{
    json::{self, Span},
    request::MemberSpans,
    scanner::{ScanError, Scanner},
};

/// Each member is indexed, which takes many times the few bytes that it may have.
const MOST_MEMBERS: usize = 100_000;

/// The JSON texts of a message's members.
#[derive(Default)]
pub(super) struct RpcEnvelope<'a> {
    pub(super) jsonrpc: Option<&'a str>,
    pub(super) id: Option<&'a str>,
    pub(super) method: Option<&'a str>,
    pub(super) result: Option<&'a str>,
    pub(super) error: Option<&'a str>,
    pub(super) params: HotParams<'a>,
}

/// The parameters of the methods on the hot path. Other methods parse theirs when they run.
#[derive(Default)]
pub(super) struct HotParams<'a> {
    pub(super) name: Option<&'a str>,
    pub(super) uri: Option<&'a str>,
    pub(super) request_id: Option<&'a str>,
    pub(super) input_responses: Option<&'a str>,
    pub(super) request_state: Option<&'a str>,
    pub(super) arguments: Option<ObjectParam<'a>>,
    pub(super) meta: Option<ObjectParam<'a>>,
}

/// An object's members, or the JSON of a string that may hold an object.
pub(super) enum ObjectParam<'a> {
    Members(MemberSpans),
    Encoded(&'a str),
}

/// Why a message has no envelope.
pub(super) struct EnvelopeError(pub(super) Cow<'static, str>);

impl From<ScanError> for EnvelopeError {
    fn from(_: ScanError) -> Self {
        // `serde_json` has more to say of any other text that the scanner refuses.
        Self("a key has half a character: an escape of a surrogate without its partner".into())
    }
}

/// Finds the places of a message's parts. What must be unescaped goes behind the message.
pub(super) struct SpanFinder<'a> {
    pub(super) message: &'a str,
    pub(super) nesting: usize,
    pub(super) behind: String,
}

impl<'a> SpanFinder<'a> {
    pub(super) fn envelope(&mut self) -> Result<RpcEnvelope<'a>, EnvelopeError> {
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
    pub(super) fn unpack(&mut self, object: Option<ObjectParam<'_>>) -> Option<MemberSpans> {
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
    pub(super) fn place(&mut self, text: &str) -> Span {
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
