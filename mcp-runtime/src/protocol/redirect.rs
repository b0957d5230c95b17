//! Requests that no client has sent as they are: the server's own, and a call that stands for another.

use super::{Incoming, RpcRequest, decode, json};
use crate::base::{Error, Result};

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
    arguments: super::request::MemberSpans,
}
