//! A `tracing` span for each request, named and tagged by OpenTelemetry's conventions for MCP, and
//! one line in the log when it ends. Neither holds an argument or a result.

mod operation;
#[cfg(feature = "otel")]
mod otel;

use std::time::Instant;

use operation::{Operation, Status};
use tracing::{Level, Span, field::Empty};

use crate::{
    base::{Result, crypto, excerpt},
    catalog::Registry,
    engine::MethodEntry,
    protocol::{ItemKind, Method, Payload},
    request::{Caller, Exchange, Storage},
};

/// The observation of one request. One that is dropped before its end was cancelled.
pub(crate) struct Trace {
    pub(crate) span: Span,
    /// `None` if nothing observes, so that such a request does not even read the clock.
    open: Option<Box<Observation>>,
}

struct Observation {
    operation: Operation,
    id: String,
    subject: Option<String>,
    caller: Option<Caller>,
    started: Instant,
}

impl Trace {
    pub(crate) fn begin(
        exchange: &Exchange,
        method: Option<&MethodEntry>,
        registry: &Registry,
    ) -> Self {
        if cfg!(feature = "otel") || tracing::enabled!(Level::INFO) {
            Self::observe(exchange, method, registry)
        } else {
            Self::none()
        }
    }

    pub(crate) fn none() -> Self {
        Self { span: Span::none(), open: None }
    }

    #[inline(never)]
    fn observe(exchange: &Exchange, method: Option<&MethodEntry>, registry: &Registry) -> Self {
        let (request, operation) = (&exchange.request, Operation::of(exchange, method, registry));
        let id = excerpt(&request.id.to_string());
        let key = method.and_then(|method| method.subject_key);
        let sent = || method?.logged_subject(request);
        let normal = || {
            let uri = method.filter(|_| key == Some("uri"))?.subject(request)?;
            registry.normal_uri(&uri).as_deref().map(excerpt)
        };
        let subject = operation.target.clone().or_else(normal).or_else(sent);
        let subject_if = |is_meant: bool| subject.as_deref().filter(|_| is_meant);
        let session = exchange.session().filter(|session| session.storage == Storage::Store);
        let span = tracing::info_span!(
            "mcp.request",
            otel.name = operation.name(),
            otel.kind = "server",
            otel.status_code = Empty,
            otel.status_description = Empty,
            mcp.method.name = operation.method,
            mcp.protocol.version = operation.revision.as_str(),
            // A digest tells sessions apart, and lets no reader of the log end one.
            mcp.session.id = session.map(|session| crypto::digest(&[session.key()])[..16].to_owned()),
            mcp.resource.uri = subject_if(key == Some("uri")),
            jsonrpc.request.id = id,
            gen_ai.operation.name = operation.is_call.then_some("execute_tool"),
            gen_ai.tool.name = subject_if(operation.is_call),
            gen_ai.prompt.name = subject_if(request.method == Method::Invoke(ItemKind::Prompt)),
            network.transport = operation.transport(),
            network.protocol.name = operation.protocol,
            network.protocol.version = exchange.origin.carrier.as_ref().and_then(|it| it.protocol_version()),
            rpc.status_code = Empty,
            error.type = Empty,
        );
        #[cfg(feature = "otel")]
        otel::continue_trace(&span, request);
        let caller = exchange.origin.principal.caller().cloned();
        let open = Observation { operation, id, subject, caller, started: Instant::now() };
        Self { span, open: Some(Box::new(open)) }
    }

    pub(crate) fn end(&mut self, exchange: &Exchange, outcome: &Result<Payload>) {
        if let Some(open) = self.open.take() {
            self.report(&open, &Status::of(outcome, exchange.revision));
        }
    }

    fn report(&self, open: &Observation, ending: &Status) {
        let elapsed = open.started.elapsed();
        self.span.record("rpc.status_code", ending.code.as_deref());
        if let Some(failure) = &ending.failure {
            self.span.record("error.type", failure.as_str());
            self.span.record("otel.status_code", "error");
            self.span.record("otel.status_description", ending.reason.as_deref());
        }
        #[cfg(feature = "otel")]
        otel::record_duration(&open.operation, ending, elapsed);
        // Outside the span, whose many fields would bury the line.
        tracing::info!(
            parent: None,
            method = open.operation.method,
            name = open.subject,
            id = open.id,
            caller = open.caller.as_ref().map(Caller::subject),
            outcome = ending.summary,
            code = ending.code,
            reason = ending.reason,
            ?elapsed,
            "request"
        );
    }
}

impl Drop for Trace {
    fn drop(&mut self) {
        if let Some(open) = self.open.take() {
            self.report(&open, &Status::unanswered(&open.operation));
        }
    }
}
