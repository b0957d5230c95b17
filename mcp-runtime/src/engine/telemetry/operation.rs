//! What a request is, and how it ended, in words that are few enough to label a metric with.

use mcp_runtime_core::revision::Revision;

use crate::{
    base::{Cause, Result, excerpt},
    catalog::Registry,
    engine::MethodEntry,
    protocol::{ItemKind, Method, Payload},
    request::Exchange,
};

/// The conventions count these codes as the caller's mistakes, and not as the server's errors. The
/// last three are the like among the codes of extensions: not found, forbidden, and unsupported.
const MISTAKES: [i32; 8] = [-32700, -32600, -32601, -32602, -32002, -32023, -32024, -32026];

/// A client cannot choose any of these words freely, so it cannot multiply a metric's series.
pub(super) struct Operation {
    pub(super) is_call: bool,
    is_stream: bool,
    pub(super) method: &'static str,
    /// The tool or the prompt, if the server has it.
    pub(super) target: Option<String>,
    pub(super) revision: Revision,
    /// What carries the messages, unless they are sent bare.
    pub(super) protocol: Option<&'static str>,
}

impl Operation {
    pub(super) fn of(
        exchange: &Exchange,
        method: Option<&MethodEntry>,
        registry: &Registry,
    ) -> Self {
        let request = &exchange.request;
        let list = match request.method {
            Method::Invoke(kind) if kind != ItemKind::Resource => Some(kind.list()),
            _ => None,
        };
        let named = list.zip(request.subject().ok());
        let target = named.and_then(|(list, name)| registry.listed_name(list, name));
        Self {
            is_call: request.method == Method::Invoke(ItemKind::Tool),
            is_stream: request.is_stream,
            method: method.map_or("_OTHER", |method| method.name),
            target,
            revision: exchange.revision,
            protocol: exchange.origin.carrier.as_ref().map(|carrier| carrier.protocol()),
        }
    }

    /// The name of the span.
    pub(super) fn name(&self) -> String {
        let method = self.method;
        self.target
            .as_ref()
            .map_or_else(|| method.to_owned(), |target| format!("{method} {target}"))
    }

    pub(super) fn transport(&self) -> &'static str {
        if self.protocol.is_some() { "tcp" } else { "pipe" }
    }
}

pub(super) struct Status {
    pub(super) summary: &'static str,
    /// The JSON-RPC code.
    pub(super) code: Option<String>,
    /// The `error.type`, if the operation failed.
    pub(super) failure: Option<String>,
    pub(super) reason: Option<String>,
}

impl Status {
    pub(super) fn of(outcome: &Result<Payload>, revision: Revision) -> Self {
        match outcome {
            Ok(payload) if payload.is_tool_error() => Self::failed("tool_error"),
            Ok(Payload::InputRequired(_)) => Self::fine("input_required"),
            Ok(_) => Self::fine("ok"),
            Err(error) => {
                let code = error.cause().code(revision);
                // Other messages may quote an argument.
                let is_plain = matches!(error.cause(), Cause::Fault | Cause::Unavailable);
                Self {
                    summary: "error",
                    code: Some(code.to_string()),
                    failure: (!MISTAKES.contains(&code)).then(|| code.to_string()),
                    reason: is_plain.then(|| excerpt(error.message())),
                }
            }
        }
    }

    /// To cancel is the ordinary way to end a subscription.
    pub(super) fn unanswered(operation: &Operation) -> Self {
        if operation.is_stream { Self::fine("ok") } else { Self::failed("cancelled") }
    }

    fn fine(summary: &'static str) -> Self {
        Self { summary, code: None, failure: None, reason: None }
    }

    fn failed(summary: &'static str) -> Self {
        Self { failure: Some(summary.to_owned()), ..Self::fine(summary) }
    }
}
