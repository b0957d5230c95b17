//! Spans, the metric and the log. All tests of this binary share them, and pick out their own.

use std::{
    io,
    sync::{LazyLock, Mutex},
    time::Duration,
};

use axum::{
    Router,
    extract::Request,
    middleware::{Next, from_fn},
};
use mcp_runtime::{Caller, Error, Result, prelude::*};
use opentelemetry::{
    Context, KeyValue,
    baggage::BaggageExt,
    global,
    propagation::{Extractor, Injector, TextMapPropagator, text_map_propagator::FieldIter},
    trace::{SpanId, SpanKind, Status, TracerProvider},
};
use opentelemetry_sdk::{
    metrics::{
        InMemoryMetricExporter, SdkMeterProvider,
        data::{AggregatedMetrics, MetricData, ScopeMetrics},
    },
    trace::{InMemorySpanExporter, SdkTracerProvider, SpanData},
};
use serde_json::{Value, json};
use tests::{ERAS, HANDSHAKE, STATELESS, wire::Wire};
use tracing::{Instrument, Level};
use tracing_opentelemetry::OpenTelemetrySpanExt;
use tracing_subscriber::{filter::Targets, prelude::*};

use crate::{
    app::{Gate, app, mount, serve},
    client::{Client, Socket, assert_mentions, soon},
    issuer::{Issuer, Key},
};

struct Exporters {
    spans: InMemorySpanExporter,
    metrics: InMemoryMetricExporter,
    meters: SdkMeterProvider,
}

static LOG: Mutex<Vec<u8>> = Mutex::new(Vec::new());

struct Log;

impl io::Write for Log {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        LOG.lock().unwrap().write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

static EXPORTERS: LazyLock<Exporters> = LazyLock::new(|| {
    let (spans, metrics) = (InMemorySpanExporter::default(), InMemoryMetricExporter::default());
    let tracers = SdkTracerProvider::builder().with_simple_exporter(spans.clone()).build();
    let meters = SdkMeterProvider::builder().with_periodic_exporter(metrics.clone()).build();
    global::set_meter_provider(meters.clone());
    tracing_subscriber::registry()
        .with(Targets::new().with_targets([("mcp_runtime", Level::TRACE), ("http", Level::TRACE)]))
        .with(tracing_opentelemetry::layer().with_tracer(tracers.tracer("tests")))
        .with(tracing_subscriber::fmt::layer().with_ansi(false).with_writer(|| Log))
        .init();
    Exporters { spans, metrics, meters }
});

/// It must come before the first request of the process.
pub(crate) fn observe() {
    LazyLock::force(&EXPORTERS);
}

pub(crate) fn log() -> String {
    String::from_utf8(LOG.lock().unwrap().clone()).unwrap()
}

fn spans() -> Vec<SpanData> {
    EXPORTERS.spans.get_finished_spans().unwrap()
}

fn tags<'a>(attributes: impl IntoIterator<Item = &'a KeyValue>) -> Value {
    attributes.into_iter().map(|pair| (pair.key.to_string(), pair.value.to_string())).collect()
}

/// A span may end just after its reply has left, and the exporter tells nobody.
async fn span_of(id: &str) -> (SpanData, Value) {
    soon(async {
        loop {
            let is_meant = |span: &SpanData| tags(&span.attributes)["jsonrpc.request.id"] == id;
            if let Some(span) = spans().into_iter().find(is_meant) {
                let tags = tags(&span.attributes);
                return (span, tags);
            }
            tokio::time::sleep(Duration::from_millis(20)).await;
        }
    })
    .await
}

async fn observed(client: &Client, id: &str, method: &str, params: Value) -> (SpanData, Value) {
    client.request_with_id(id, method, params).await.last().await;
    span_of(id).await
}

/// Do some traced work.
#[tool]
fn traced(fail: bool) -> Result<(), &'static str> {
    tracing::info_span!("inner").in_scope(|| if fail { Err("no luck") } else { Ok(()) })
}

/// Always fails.
#[prompt]
fn doomed() -> Result<String> {
    Err(Error::internal("no luck"))
}

#[tokio::test]
async fn a_call_continues_the_clients_trace_under_the_conventional_names() {
    let served = serve(app!(traced).build()).await;
    for (revision, trace) in ERAS.into_iter().zip(["a", "b"].map(|digit| digit.repeat(32))) {
        let meta = json!({ "traceparent": format!("00-{trace}-00000000000000ff-01"), "tracestate": "k=v" });
        let params = json!({ "name": "traced", "arguments": { "fail": false }, "_meta": meta });
        let (span, tags) =
            observed(&served.connect(revision).await, &trace, "tools/call", params).await;
        assert_eq!((&*span.name, &span.span_kind), ("tools/call traced", &SpanKind::Server));
        assert_eq!(span.span_context.trace_id().to_string(), trace);
        assert_eq!(span.span_context.trace_state().get("k"), Some("v"));
        assert_eq!((span.parent_span_id, &span.status), (SpanId::from(255), &Status::Unset));
        for (key, value) in [
            ("mcp.method.name", "tools/call"),
            ("mcp.protocol.version", revision.as_str()),
            ("gen_ai.tool.name", "traced"),
            ("gen_ai.operation.name", "execute_tool"),
            ("network.transport", "tcp"),
            ("network.protocol.name", "http"),
            ("network.protocol.version", "1.1"),
        ] {
            assert_eq!(tags[key], value, "{key}");
        }
        assert_eq!(tags["mcp.session.id"].is_string(), revision == HANDSHAKE);
        let inner =
            spans().into_iter().find(|child| child.parent_span_id == span.span_context.span_id());
        assert_eq!(inner.unwrap().name, "inner");
    }
}

#[tokio::test]
async fn the_http_requests_span_is_the_parent_unless_meta_names_one() {
    let around =
        |request: Request, next: Next| next.run(request).instrument(tracing::info_span!("http"));
    let service = app!().build().unwrap().http_service().unwrap();
    let router = Router::new().route_service("/mcp", service).layer(from_fn(around));
    let client = Client::new(mount(router).await, STATELESS);

    let (span, _) = observed(&client, "nested", "tools/list", json!({})).await;
    assert!(span.parent_span_id != SpanId::INVALID && span.links.is_empty());
    let meta = json!({ "traceparent": format!("00-{}-00000000000000ff-01", "c".repeat(32)) });
    let (span, _) = observed(&client, "linked", "tools/list", json!({ "_meta": meta })).await;
    assert_eq!((span.parent_span_id, span.links.len()), (SpanId::from(255), 1));
}

#[tokio::test]
async fn a_tasks_span_ends_with_the_task() {
    let client = serve(app!().build()).await.connect_as("x", STATELESS).await;
    let call = client.request_with_id("tasked", "tools/call", json!({ "name": "job" }));
    let id = call.await.result().await["taskId"].clone();
    client.request("tasks/cancel", json!({ "taskId": id })).await.result().await;
    assert_eq!(span_of("tasked").await.1["error.type"], "cancelled");
}

#[tokio::test]
async fn a_read_over_stdio_with_a_malformed_traceparent_starts_a_trace() {
    let mut wire = Wire::new(&app!().build().unwrap(), STATELESS);
    let params = json!({ "uri": "pages://page/a", "_meta": { "traceparent": "00-junk" } });
    wire.send(&tests::request(STATELESS, &json!({}), "piped", "resources/read", params));
    assert!(wire.receive().get("result").is_some());
    let (span, tags) = span_of("piped").await;
    assert_eq!((&*span.name, span.parent_span_id), ("resources/read", SpanId::INVALID));
    assert_eq!([&tags["mcp.resource.uri"], &tags["network.transport"]], ["pages://page/a", "pipe"]);
}

#[tokio::test]
async fn failures_are_errors_and_a_callers_mistakes_are_not() {
    let client = serve(app!(traced, doomed).build()).await.client(STATELESS);
    let failing = json!({ "name": "traced", "arguments": { "fail": true } });
    for (method, params, name, code, error) in [
        ("tools/call", failing, "tools/call traced", None, Some("tool_error")),
        (
            "prompts/get",
            json!({ "name": "doomed" }),
            "prompts/get doomed",
            Some("-32603"),
            Some("-32603"),
        ),
        ("tools/call", json!({ "name": "made_up" }), "tools/call", Some("-32602"), None),
        ("made/up", json!({}), "_OTHER", Some("-32601"), None),
    ] {
        let (span, tags) = observed(&client, name, method, params).await;
        assert_eq!(span.name, name);
        assert_eq!(tags["rpc.status_code"].as_str(), code);
        assert_eq!(tags["error.type"].as_str(), error);
        assert_eq!(matches!(span.status, Status::Error { .. }), error.is_some());
    }
}

#[tokio::test]
async fn a_cancelled_request_has_a_span_and_a_line() {
    let gate = Gate::new();
    let served = serve(app!(; gate.clone()).build()).await;
    let call =
        served.client(STATELESS).request_with_id("left", "tools/call", json!({ "name": "hold" }));
    let socket = Socket::send(served.address, call.bytes()).await;
    gate.events(1).await;
    socket.hang_up().await;
    assert_eq!(span_of("left").await.1["error.type"], "cancelled");
    assert_mentions(&log(), &[r#"id="left" outcome="cancelled""#]);
}

/// Be counted.
#[tool]
fn metered(fail: bool) -> Result<(), &'static str> {
    traced(fail)
}

#[tokio::test]
async fn durations_are_a_histogram_whose_labels_no_client_can_multiply() {
    let client = serve(app!(metered).build()).await.client(STATELESS);
    for (tool, fail) in
        [("metered", false), ("metered", false), ("metered", true), ("invented", false)]
    {
        client.call(tool, json!({ "fail": fail })).await.last().await;
    }
    EXPORTERS.meters.force_flush().unwrap();
    let exported = EXPORTERS.metrics.get_finished_metrics().unwrap().pop().unwrap();
    let metric = exported.scope_metrics().flat_map(ScopeMetrics::metrics).next().unwrap();
    assert_eq!((metric.name(), metric.unit()), ("mcp.server.operation.duration", "s"));
    let AggregatedMetrics::F64(MetricData::Histogram(histogram)) = metric.data() else {
        panic!("expected a histogram: {metric:?}");
    };
    let count = |tool: &str, error: Option<&str>| {
        let mut points = histogram.data_points();
        let point = points.find(|point| {
            let tags = tags(point.attributes());
            tags["gen_ai.tool.name"] == tool && tags["error.type"].as_str() == error
        });
        point.map(|point| (point.count(), point.sum() > 0.0))
    };
    assert_eq!(count("metered", None), Some((2, true)));
    assert_eq!(count("metered", Some("tool_error")), Some((1, true)));
    assert_eq!(count("invented", None), None);
}

/// Log all that a handler can print.
#[tool]
fn indiscreet(caller: Caller, ctx: RequestContext) {
    tracing::info!(?caller, ?ctx, headers = ?ctx.headers(), "indiscreet");
}

#[tokio::test]
async fn no_token_reaches_the_log_or_a_span() {
    let issuer = Issuer::start().await;
    let client = serve(app!(indiscreet).oauth(issuer.oauth()).build()).await.client(STATELESS);
    let tokens = [
        issuer.token("alice"),
        issuer.token_with("exp", 1),
        Key::new("other").sign(&issuer.claims("alice")),
        "an.opaque.secret".to_owned(),
    ];
    for token in &tokens {
        client.with_token(token).call("indiscreet", json!({})).await.last().await;
    }
    let quoting =
        |token: String| async move { Err(Error::internal(format!("no row for {token}"))) };
    let failing = serve(app!().verifier(quoting).build()).await.client(STATELESS);
    failing.with_token(&tokens[3]).echo().await.refused(503, 503).await;

    let written = format!("{}{:?}", log(), spans());
    assert_mentions(&written, &[r#""authorization": Sensitive"#, "no row for <token>", "Expired"]);
    assert!(tokens.iter().all(|token| !written.contains(&token[token.len() - 12..])));
}

#[tokio::test]
async fn a_request_is_one_line_without_its_arguments() {
    let client = serve(app!().build()).await.client(STATELESS);
    let secret = "swordfish";
    for (id, tool, arguments) in [
        ("line\none", "echo", json!({ "text": secret })),
        ("line\ntwo", "chatter", json!({ "steps": secret })),
    ] {
        observed(&client, id, "tools/call", json!({ "name": tool, "arguments": arguments })).await;
    }
    client.echo().edit_body(|_| format!(r#"{{"id":1,"params":"{secret}"}}"#)).await.last().await;
    let log = log();
    let lines: Vec<_> = log.lines().filter(|line| line.contains(r"line\none")).collect();
    assert_eq!(lines.len(), 1);
    assert_mentions(lines[0], &["INFO", "tools/call", "echo", r#"outcome="ok""#, "elapsed="]);
    assert!(!format!("{log}{:?}", spans()).contains(secret));
}

/// Show the baggage.
#[tool]
async fn baggage() -> String {
    let context = tracing::Span::current().context();
    ["tenant", "region"]
        .map(|key| context.baggage().get(key).map_or("-", |value| value.as_str()))
        .join(" ")
}

/// Reads the key `x-region` as baggage, and nothing else, so that other tests do not notice it.
#[derive(Debug)]
struct Regional;

impl TextMapPropagator for Regional {
    fn inject_context(&self, _: &Context, _: &mut dyn Injector) {}

    fn extract_with_context(&self, context: &Context, carrier: &dyn Extractor) -> Context {
        let Some(region) = carrier.get("x-region") else { return context.clone() };
        context.with_baggage([KeyValue::new("region", region.to_owned())])
    }

    fn fields(&self) -> FieldIter<'_> {
        FieldIter::new(&[])
    }
}

#[tokio::test]
async fn baggage_and_the_programs_propagator_are_used() {
    global::set_text_map_propagator(Regional);
    let served = serve(app!(baggage).build()).await;
    let client = served.connect(STATELESS).await;
    let traceparent = format!("00-{}-00000000000000ff-01", "d".repeat(32));
    for (meta, seen) in [
        (json!({ "baggage": "tenant=acme" }), "acme -"),
        (json!({ "baggage": "tenant=acme", "traceparent": traceparent }), "acme -"),
        (json!({ "x-region": "north" }), "- north"),
        (json!({}), "- -"),
    ] {
        assert_eq!(client.call_with("baggage", json!({ "_meta": meta })).await.text().await, seen);
    }
}

/// Fail with a cause.
#[tool]
fn caused() -> Result<()> {
    Err(Error::unavailable("the ledger is down").with_source("port 5432 refused"))
}

#[tokio::test]
async fn a_masked_errors_causes_reach_the_log() {
    let served = serve(app!(caused).mask_errors().build()).await;
    let result = served.connect(STATELESS).await.call("caused", json!({})).await.result().await;
    let message = tests::without_id(&result["content"][0]["text"]);
    assert_eq!(message, "the ledger is down (see ID in the server's log)");
    assert_mentions(&log(), &["the ledger is down: port 5432 refused"]);
}
