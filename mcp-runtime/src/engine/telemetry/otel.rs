//! The client's trace as the span's parent, and the metric of durations.

use std::{borrow::Cow, sync::LazyLock, time::Duration};

use opentelemetry::{
    Context, KeyValue,
    baggage::BaggageExt,
    global,
    metrics::Histogram,
    propagation::{Extractor, TextMapPropagator},
    trace::TraceContextExt,
};
use opentelemetry_sdk::propagation::{BaggagePropagator, TraceContextPropagator};
use tracing::Span;
use tracing_opentelemetry::OpenTelemetrySpanExt;

use super::{Operation, Status};
use crate::protocol::{RpcRequest, json};

/// It is made at the end of the first request, by the global meter provider of that moment.
static DURATION: LazyLock<Histogram<f64>> = LazyLock::new(|| {
    let seconds = [0.01, 0.02, 0.05, 0.1, 0.2, 0.5, 1., 2., 5., 10., 30., 60., 120., 300.];
    global::meter(env!("CARGO_PKG_NAME"))
        .f64_histogram("mcp.server.operation.duration")
        .with_description("The time from the arrival of an MCP request to its result")
        .with_unit("s")
        .with_boundaries(seconds.into())
        .build()
});

/// The strings in a request's `_meta`, which is where MCP carries what HTTP has in headers.
struct Carrier<'a>(Vec<(&'a str, Cow<'a, str>)>);

impl<'a> Carrier<'a> {
    fn of(request: &'a RpcRequest) -> Self {
        const LONGEST_VALUE: usize = 8192;

        let strings = request.meta().filter_map(|(key, raw)| Some((key, json::string(raw)?)));
        Self(strings.filter(|(_, value)| value.len() <= LONGEST_VALUE).collect())
    }
}

impl Extractor for Carrier<'_> {
    fn get(&self, key: &str) -> Option<&str> {
        self.0.iter().find(|(name, _)| name.eq_ignore_ascii_case(key)).map(|(_, value)| &**value)
    }

    fn keys(&self) -> Vec<&str> {
        self.0.iter().map(|(key, _)| *key).collect()
    }
}

/// Makes `span` a child of the span that `_meta` names, with a link to the transport's, if any, and
/// gives it the baggage there.
pub(super) fn continue_trace(span: &Span, request: &RpcRequest) {
    if span.is_disabled() {
        return;
    }
    let (carrier, around) = (Carrier::of(request), Span::current().context());
    let standard = TraceContextPropagator::new().extract_with_context(&around, &carrier);
    let standard = BaggagePropagator::new().extract_with_context(&standard, &carrier);
    let parent: Context = global::get_text_map_propagator(|set| {
        // The default propagator gives the current context, whichever it is passed.
        let _current = standard.clone().attach();
        set.extract_with_context(&standard, &carrier)
    });
    let transport = around.span().span_context().clone();
    let is_remote = *parent.span().span_context() != transport;
    if is_remote {
        span.add_link(transport);
    }
    if is_remote || !parent.baggage().is_empty() {
        // This fails only if no layer exports the span.
        let _ = span.set_parent(parent);
    }
}

pub(super) fn record_duration(operation: &Operation, ending: &Status, elapsed: Duration) {
    let target = if operation.is_call { "gen_ai.tool.name" } else { "gen_ai.prompt.name" };
    let attributes = [
        Some(KeyValue::new("mcp.method.name", operation.method)),
        Some(KeyValue::new("mcp.protocol.version", operation.revision.as_str())),
        Some(KeyValue::new("network.transport", operation.transport())),
        operation.protocol.map(|name| KeyValue::new("network.protocol.name", name)),
        operation.is_call.then(|| KeyValue::new("gen_ai.operation.name", "execute_tool")),
        operation.target.clone().map(|name| KeyValue::new(target, name)),
        ending.code.clone().map(|code| KeyValue::new("rpc.status_code", code)),
        ending.failure.clone().map(|failure| KeyValue::new("error.type", failure)),
    ];
    DURATION.record(elapsed.as_secs_f64(), &attributes.into_iter().flatten().collect::<Vec<_>>());
}
