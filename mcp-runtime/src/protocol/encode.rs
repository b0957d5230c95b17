//! Replies to bytes. Whatever a revision requires of every result is stamped here.

use std::{borrow::Cow, sync::Arc, time::Duration};

use mcp_runtime_core::{
    revision::{self, Revision},
    wire::{Content, Message, Object, ResourceContents, internal},
};
use serde::Serialize;
use serde_json::Value;

use super::{RequestId, ServerInfo, ToolResult, json, meta_key, strings, writer};
use crate::base::{Error, Result, milliseconds};

/// How long a client may keep a result, and who may share it.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Caching {
    pub(crate) ttl: Duration,
    pub(crate) is_public: bool,
}

/// The members of a result that depend on its method.
pub(crate) enum Payload {
    Empty,
    Tool(ToolResult),
    Read(Vec<ResourceContents>, Caching),
    Prompt(Option<String>, Vec<Message>),
    /// A JSON object, already written.
    Json(Arc<str>, Option<Caching>),
    /// The same for `server/discover`, whose `serverInfo` is the whole one.
    Discovery(String, Caching),
    InputRequired(String),
    /// A whole result, with all that its revision requires.
    Written(String),
    /// Another server's result, without the members that are stamped on it here.
    Relayed {
        object: String,
        is_error: bool,
        caching: Option<Caching>,
    },
    /// A JSON object whose `resultType` a protocol extension defines.
    Extension {
        result_type: &'static str,
        object: String,
    },
}

impl Payload {
    pub(crate) fn is_tool_error(&self) -> bool {
        match self {
            Self::Tool(result) => result.is_error,
            Self::Relayed { is_error, .. } => *is_error,
            _ => false,
        }
    }

    pub(crate) fn json(value: &impl Serialize) -> Self {
        Self::Json(json::text(value).into(), None)
    }
}

/// The answer to a request.
pub(crate) struct RpcReply {
    /// Absent if the request's id could not be read.
    pub(crate) id: Option<RequestId>,
    pub(crate) revision: Revision,
    pub(crate) outcome: Result<Payload>,
    pub(crate) meta: Object,
}

impl RpcReply {
    /// The answer to a message that was not dispatched.
    pub(crate) fn refusal(id: Option<RequestId>, error: Error) -> Self {
        Self { id, revision: revision::LATEST, outcome: Err(error), meta: Object::new() }
    }

    pub(crate) fn write(self, server: &ServerInfo, out: &mut Vec<u8>) {
        let start = out.len();
        out.extend_from_slice(br#"{"jsonrpc":"2.0","#);
        if let Some(id) = &self.id {
            out.extend_from_slice(br#""id":"#);
            json::write(out, id);
            out.push(b',');
        }
        out.extend_from_slice(if self.outcome.is_ok() { br#""result":"# } else { br#""error":"# });
        self.write_outcome(server, out);
        out.push(b'}');
        escape_line_breaks(out, start);
    }

    /// Writes the `result` or `error` object alone.
    pub(crate) fn write_outcome(self, server: &ServerInfo, out: &mut Vec<u8>) {
        let Self { revision, outcome, meta, .. } = self;
        let mut object = ObjectWriter::open(out);
        match outcome {
            Ok(payload) => result(payload, revision, &meta, server, &mut object),
            Err(error) => {
                object.put("code", &error.cause().code(revision));
                object.put("message", &error.report());
                if let Some(data) = error.data() {
                    object.put("data", data);
                }
            }
        }
        object.close();
    }
}

/// What ends an exchange: a reply, or the replies to a batch.
pub(crate) enum RpcResponse {
    One(RpcReply),
    Many(Vec<RpcReply>),
}

impl RpcResponse {
    pub(crate) fn write(self, server: &ServerInfo, out: &mut Vec<u8>) {
        match self {
            Self::One(reply) => reply.write(server, out),
            Self::Many(replies) => {
                out.push(b'[');
                for (index, reply) in replies.into_iter().enumerate() {
                    out.extend((index > 0).then_some(b','));
                    reply.write(server, out);
                }
                out.push(b']');
            }
        }
    }
}

fn result(
    payload: Payload,
    revision: Revision,
    meta: &Object,
    server: &ServerInfo,
    to: &mut ObjectWriter,
) {
    let degrade = |content: &mut Content| internal::degrade(content, revision);
    let mut result_type = "complete";
    let mut caching = None;
    let mut meta = Cow::Borrowed(meta);
    let is_discovery = matches!(payload, Payload::Discovery(..));
    match payload {
        Payload::Empty => {}
        Payload::Written(object) => return to.merge(&object),
        Payload::Tool(mut result) => {
            result.content.iter_mut().for_each(degrade);
            blocks(&mut result, to.key("content"));
            if let Some(structured) = &result.structured {
                to.put_json("structuredContent", structured);
            }
            if result.is_error {
                to.put_json("isError", "true");
            }
            if let Some(mut others) = result.others {
                if let Some(Value::Object(mut passed_on)) = others.remove("_meta") {
                    passed_on.extend(meta.into_owned());
                    meta = Cow::Owned(passed_on);
                }
                to.merge(&json::text(&others));
            }
        }
        Payload::Read(contents, hints) => {
            writer::append(to.key("contents"), &contents);
            caching = Some(hints);
        }
        Payload::Prompt(description, mut messages) => {
            messages.iter_mut().map(|message| &mut message.content).for_each(degrade);
            if let Some(description) = &description {
                to.put("description", description);
            }
            writer::append(to.key("messages"), &messages);
        }
        Payload::Json(object, hints) => {
            to.merge(&object);
            caching = hints;
        }
        Payload::Relayed { object, caching: hints, .. } => {
            to.merge(&object);
            caching = hints;
        }
        Payload::Discovery(object, hints) => {
            to.merge(&object);
            caching = Some(hints);
        }
        Payload::InputRequired(object) => {
            to.merge(&object);
            result_type = "input_required";
        }
        Payload::Extension { result_type: named, object } => {
            to.merge(&object);
            result_type = named;
        }
    }
    if revision.is_stateless() {
        to.put("resultType", result_type);
        if let Some(Caching { ttl, is_public }) = caching {
            to.put("ttlMs", &milliseconds(ttl));
            to.put_json("cacheScope", if is_public { r#""public""# } else { r#""private""# });
        }
    }
    if revision.is_stateless() || !meta.is_empty() {
        let mut members = ObjectWriter::open(to.key("_meta"));
        if revision.is_stateless() && is_discovery {
            members.put(meta_key::SERVER, server);
        } else if revision.is_stateless() {
            members.put_json(meta_key::SERVER, server.json());
        }
        if !meta.is_empty() {
            members.merge(&json::text(&meta));
        }
        members.close();
    }
}

/// Plain text is most of what tools send.
fn blocks(result: &mut ToolResult, out: &mut Vec<u8>) {
    const LONG: usize = 2 << 20;

    out.push(b'[');
    for (index, block) in result.content.iter_mut().enumerate() {
        if index > 0 {
            out.push(b',');
        }
        match internal::bare_text(block) {
            Some(text) => {
                out.extend_from_slice(br#"{"type":"text","text":"#);
                if result.structured.as_deref() == Some(text) {
                    strings::quote_json(text, out);
                } else if text.len() < LONG.max(out.capacity()) {
                    // A buffer of its size is a batch's, or one that stdio keeps to use again.
                    json_escape_simd::escape_into(text, out);
                } else if let Some(text) = internal::text_mut(block) {
                    strings::quote_in_place(std::mem::take(text), out);
                }
                out.push(b'}');
            }
            None => writer::append(out, block),
        }
    }
    out.push(b']');
}

/// A JSON object that is being written. Keys are constants that need no escapes.
struct ObjectWriter<'a> {
    out: &'a mut Vec<u8>,
    is_empty: bool,
}

impl<'a> ObjectWriter<'a> {
    fn open(out: &'a mut Vec<u8>) -> Self {
        out.push(b'{');
        Self { out, is_empty: true }
    }

    fn separate(&mut self) {
        if !std::mem::take(&mut self.is_empty) {
            self.out.push(b',');
        }
    }

    #[inline]
    fn key(&mut self, key: &'static str) -> &mut Vec<u8> {
        self.separate();
        self.out.push(b'"');
        self.out.extend_from_slice(key.as_bytes());
        self.out.extend_from_slice(b"\":");
        self.out
    }

    fn put(&mut self, key: &'static str, value: &(impl Serialize + ?Sized)) {
        json::write(self.key(key), value);
    }

    fn put_json(&mut self, key: &'static str, json: &str) {
        self.key(key).extend_from_slice(json.as_bytes());
    }

    /// Adds the members of another object.
    fn merge(&mut self, object: &str) {
        let members = &object[1..object.len() - 1];
        if !members.is_empty() {
            self.separate();
            self.out.extend_from_slice(members.as_bytes());
        }
    }

    fn close(self) {
        self.out.push(b'}');
    }
}

/// A notification, or with an id a request, from the server.
pub(crate) fn message(id: Option<&str>, method: &str, params: &impl Serialize) -> Vec<u8> {
    let mut out = Vec::with_capacity(128);
    let mut object = ObjectWriter::open(&mut out);
    object.put_json("jsonrpc", r#""2.0""#);
    if let Some(id) = id {
        object.put("id", id);
    }
    object.put("method", method);
    object.put("params", params);
    object.close();
    escape_line_breaks(&mut out, 0);
    out
}

/// Escapes the line breaks of Unicode in the JSON from `start` on. JSON allows them in a string,
/// but a client that splits its input into lines may split there.
fn escape_line_breaks(out: &mut Vec<u8>, start: usize) {
    const BREAKS: [(&str, &str); 3] =
        [("\u{85}", r"\u0085"), ("\u{2028}", r"\u2028"), ("\u{2029}", r"\u2029")];
    let json = &out[start..];
    let mut escaped = Vec::new();
    let mut copied = 0;
    // These are the first bytes of the three in UTF-8.
    for at in memchr::memchr2_iter(0xC2, 0xE2, json) {
        if let Some((raw, escape)) =
            BREAKS.iter().find(|(raw, _)| json[at..].starts_with(raw.as_bytes()))
        {
            escaped.extend_from_slice(&json[copied..at]);
            escaped.extend_from_slice(escape.as_bytes());
            copied = at + raw.len();
        }
    }
    if copied > 0 {
        out.splice(start..start + copied, escaped);
    }
}
