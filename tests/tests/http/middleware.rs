//! Middleware on both transports, and the rate limit.

use std::time::Duration;

use mcp_runtime::{Call, Error, Extension, Next, Outcome, RateLimit, Result, prelude::*};
use serde_json::{Value, json};
use tests::{ERAS, HANDSHAKE, STATELESS, wire::Wire};

use crate::{
    app::{app, by_name, serve},
    client::assert_mentions,
};

/// The replies to a request over HTTP and over stdio, in both eras.
async fn everywhere(server: Result<Server>, method: &'static str, params: Value) -> Vec<Value> {
    let (served, mut replies) = (serve(server).await, Vec::new());
    for revision in ERAS {
        replies.push(
            served.connect(revision).await.request(method, params.clone()).await.last().await,
        );
        replies.push(Wire::new(&served.server, revision).request(method, params.clone()));
    }
    replies
}

#[derive(Clone)]
struct Trail(String);

/// Show what middleware has passed on.
#[tool]
fn trail(Extension(Trail(trail)): Extension<Trail>, #[arg(default = 1)] times: usize) -> String {
    trail.repeat(times)
}

/// Needs a scope.
#[tool(scopes = ["admin"])]
fn guarded() {}

async fn describe(call: Call, _: Next) -> Result<Outcome> {
    let seen = json!([
        call.kind().to_string(),
        call.name(),
        call.uri(),
        call.arguments()?,
        call.context().meta().get("tenant"),
    ]);
    Err(Error::custom(7, "refused").with_data(seen))
}

#[tokio::test]
async fn middleware_sees_every_call_read_and_prompt_and_can_refuse() {
    for (method, mut params, seen) in [
        (
            "tools/call",
            json!({ "name": "trail", "arguments": { "times": "2" } }),
            json!(["tool", "trail", null, { "times": 2 }, "blue"]),
        ),
        (
            "resources/read",
            json!({ "uri": "pages://page/a%20b" }),
            json!(["resource", "page", "pages://page/a%20b", { "name": "a b" }, "blue"]),
        ),
        (
            "prompts/get",
            json!({ "name": "greet", "arguments": { "name": "Ann" } }),
            json!(["prompt", "greet", null, { "name": "Ann" }, "blue"]),
        ),
    ] {
        params["_meta"] = json!({ "tenant": "blue" });
        for reply in everywhere(app!(trail).middleware(describe).build(), method, params).await {
            assert_eq!(reply["error"], json!({ "code": 7, "message": "refused", "data": seen }));
        }
    }
}

#[tokio::test]
async fn the_first_middleware_is_outermost_for_values_and_for_results() {
    let layer = |mark: &'static str| {
        move |call: Call, next: Next| async move {
            let before =
                call.context().extension::<Trail>().map(|trail| trail.0).unwrap_or_default();
            call.insert(Trail(before + mark));
            let Outcome::Tool(result) = next.run(call).await? else { unreachable!() };
            Ok(Outcome::Tool(ToolResult::new([Content::text(format!("{} {mark}", result.text()))])))
        }
    };
    let server = app!(trail).middleware(layer("a")).middleware(layer("b")).build();
    for reply in everywhere(server, "tools/call", json!({ "name": "trail" })).await {
        assert_eq!(reply["result"]["content"][0]["text"], "ab b a");
    }
}

#[tokio::test]
async fn a_panic_or_an_outcome_of_the_wrong_kind_is_an_internal_error() {
    async fn broken(call: Call, _: Next) -> Result<Outcome> {
        assert_ne!(call.name(), "echo", "a mistake in middleware");
        Ok(Outcome::Prompt(Vec::new()))
    }

    for name in ["echo", "wipe"] {
        let server = app!().middleware(broken).build();
        for reply in everywhere(server, "tools/call", json!({ "name": name })).await {
            assert_eq!(reply["error"]["code"], -32603);
        }
    }
}

#[tokio::test]
async fn scopes_are_checked_before_middleware_which_sees_the_caller() {
    async fn name_caller(call: Call, _: Next) -> Result<Outcome> {
        Ok(Outcome::Tool(ToolResult::error(call.context().caller().unwrap().subject())))
    }

    let served = serve(app!(guarded).verifier(by_name).middleware(name_caller).build()).await;
    let client = served.connect_as("ann", STATELESS).await;
    assert_eq!(client.echo().await.text().await, "ann");
    assert_eq!(client.call("guarded", json!({})).await.status, 403);
}

#[tokio::test]
async fn each_caller_has_a_quota_and_is_told_when_to_retry() {
    let limit = RateLimit::per_hour(1).burst(2);
    let served = serve(app!().verifier(by_name).middleware(limit).build()).await;
    for (name, revision, status) in [("ann", STATELESS, 429), ("bob", HANDSHAKE, 200)] {
        let client = served.connect_as(name, revision).await;
        for _ in 0..2 {
            assert_eq!(client.echo().await.text().await, "hi");
        }
        // A new session is no new quota.
        let reply = served.connect_as(name, revision).await.echo().await;
        let seconds: u64 = reply.header("retry-after").unwrap().parse().unwrap();
        assert!(reply.status == status && (1800..=3601).contains(&seconds), "{seconds}");
        let error = &reply.last().await["error"];
        assert_eq!(error["code"], 429);
        assert_eq!(error["data"]["retryAfterMs"].as_u64().unwrap().div_ceil(1000), seconds);
        assert_mentions(error["message"].as_str().unwrap(), &["try again in"]);
        client.request("tools/list", json!({})).await.result().await;
    }
}

#[test]
fn a_client_that_waits_as_it_was_told_is_served() {
    let server = app!().middleware(RateLimit::per_second(2).burst(1)).build().unwrap();
    let mut wire = Wire::new(&server, STATELESS);
    let mut echo =
        || wire.request("tools/call", json!({ "name": "echo", "arguments": { "text": "" } }));
    let wait = (0..100).find_map(|_| echo()["error"]["data"]["retryAfterMs"].as_u64()).unwrap();
    std::thread::sleep(Duration::from_millis(wait));
    assert_eq!(echo().get("error"), None);
}

#[tokio::test]
async fn the_limit_can_count_by_any_key_and_forgets_when_it_is_full() {
    let tenant = |call: &Call| call.context().meta()["tenant"].as_u64();
    let limit = RateLimit::per_hour(1).keyed_by(tenant).max_callers(4);
    let client = serve(app!().middleware(limit).build()).await.client(STATELESS);
    for (tenant, status) in [(0, 200), (1, 200), (2, 200), (3, 200), (0, 429), (4, 200), (0, 200)] {
        let params = json!({ "arguments": { "text": "" }, "_meta": { "tenant": tenant } });
        assert_eq!(client.call_with("echo", params).await.status, status, "{tenant}");
    }
}

/// Show the request's head.
#[tool]
fn head(Extension(parts): Extension<axum::http::request::Parts>) -> String {
    format!("{} {} {:?}", parts.method, parts.uri.path(), parts.headers["x-team"])
}

#[tokio::test]
async fn the_head_of_an_http_request_is_an_extension() {
    let served = serve(server![head].build()).await;
    for revision in ERAS {
        let client = served.connect(revision).await;
        let said = client.call("head", json!({})).also("x-team", "blue").await.text().await;
        assert_eq!(said, r#"POST /mcp "blue""#);
        let on_stdio = Wire::new(&served.server, revision).call("head", json!({}));
        assert_eq!(
            on_stdio["content"][0]["text"],
            "this needs an HTTP request, and the call came by none"
        );
    }
}
