//! A request's `_meta`, a result's, and extractors of the author's.

use mcp_runtime::{Error, FromContext, prelude::*};
use serde_json::{Value, json};
use tests::{ERAS, HANDSHAKE, wire::Wire};
use tokio::sync::Barrier;

use crate::client::Client;

const CONCURRENT: usize = 32;

#[data(input)]
struct Session {
    session_id: String,
}

struct UserId(u32);

/// Combines the client's value with the server's.
#[tool]
fn whoami(Meta(meta): Meta<Session>, user: State<UserId>) -> String {
    format!("{} of {}", meta.session_id, (*user).0)
}

/// The session.
#[resource]
fn session(meta: Meta<Session>) -> String {
    meta.0.session_id
}

/// The session.
#[prompt]
fn greeting(ctx: RequestContext) -> String {
    format!("{:?}", ctx.meta().get("session_id").and_then(Value::as_str))
}

/// Gives `_meta` back in both ways.
#[tool]
fn mirror(Meta(typed): Meta<Value>, ctx: RequestContext) -> String {
    json!([typed, ctx.meta()]).to_string()
}

/// Answers once every other call has begun.
#[tool]
async fn together(ctx: RequestContext, all: State<Barrier>) -> mcp_runtime::Result<String> {
    ctx.set_result_meta("com.example/n", &ctx.meta()["n"])?;
    all.wait().await;
    Ok(ctx.meta()["n"].to_string())
}

/// Sets an entry of the result's `_meta`.
#[resource(uri = "stamp://{key}")]
fn stamp(key: String, ctx: RequestContext) -> mcp_runtime::Result<u8> {
    ctx.set_result_meta(&key, [0.5]).map(|()| 0)
}

struct Tenant(String);

impl FromContext for Tenant {
    fn from_context(ctx: &RequestContext) -> mcp_runtime::Result<Self> {
        let name = ctx.meta().get("tenant").and_then(Value::as_str);
        name.map(|name| Self(name.to_owned())).ok_or_else(|| Error::invalid_params("no tenant"))
    }
}

/// Needs a tenant.
#[tool]
fn tenant(Tenant(name): Tenant) -> String {
    name
}

/// Can do without a tenant.
#[tool]
fn maybe_tenant(tenant: Option<Tenant>) -> bool {
    tenant.is_some()
}

fn app() -> Server {
    let server = server![whoami, session, greeting, mirror, together, stamp, tenant, maybe_tenant];
    server.state(UserId(7)).state(Barrier::new(CONCURRENT)).build().unwrap()
}

fn text_with(wire: &mut Wire, tool: &str, meta: Value) -> Value {
    wire.result("tools/call", json!({ "name": tool, "_meta": meta }))["content"][0]["text"].take()
}

#[test]
fn meta_reaches_tools_resources_and_prompts_beside_state() {
    for revision in ERAS {
        let (mut wire, meta) = (Wire::new(&app(), revision), json!({ "session_id": "s1" }));
        assert_eq!(text_with(&mut wire, "whoami", meta.clone()), "s1 of 7");
        let read = wire.result("resources/read", json!({ "uri": "file://session", "_meta": meta }));
        assert_eq!(read["contents"][0]["text"], "s1");
        let prompt = wire.result("prompts/get", json!({ "name": "greeting", "_meta": meta }));
        assert_eq!(prompt["messages"][0]["content"]["text"], r#"Some("s1")"#);
        assert_eq!(wire.input_schema("whoami")["properties"], json!({}));
    }
}

#[test]
fn nested_values_and_unknown_keys_arrive_intact() {
    let meta =
        json!({ "a\"é\n": { "b": [1, 2.5, null, u64::MAX] }, "progressToken": 0, "none": null });
    let text = text_with(&mut Wire::new(&app(), HANDSHAKE), "mirror", meta.clone());
    assert_eq!(serde_json::from_str::<Value>(text.as_str().unwrap()).unwrap(), json!([meta, meta]));
}

#[test]
fn absent_or_null_meta_reads_as_empty() {
    let mut wire = Wire::new(&app(), HANDSHAKE);
    assert_eq!(wire.text("mirror", json!({})), "[{},{}]");
    assert_eq!(text_with(&mut wire, "mirror", Value::Null), "[{},{}]");
}

#[test]
fn a_mismatch_is_reported_like_a_bad_argument() {
    let mut wire = Wire::new(&app(), HANDSHAKE);
    assert_eq!(
        wire.refusal("whoami", json!({})),
        "invalid `_meta` entry: missing field `session_id`"
    );
    assert_eq!(
        text_with(&mut wire, "whoami", json!({ "session_id": 5 })),
        "invalid `_meta` entry `session_id`: invalid type: integer `5`, expected a string"
    );
    assert_eq!(wire.read_error("file://session")["code"], -32602);
}

#[test]
fn meta_never_leaks_between_concurrent_requests() {
    for revision in ERAS {
        let mut wire = Wire::new(&app(), revision);
        let begin =
            |n| wire.begin("tools/call", json!({ "name": "together", "_meta": { "n": n } }));
        let ids: Vec<_> = (0..CONCURRENT).map(begin).collect();
        for (n, id) in ids.into_iter().enumerate() {
            let result = wire.reply_to(id)["result"].take();
            assert_eq!(result["content"][0]["text"], n.to_string());
            assert_eq!(result["_meta"]["com.example/n"], n);
        }
        assert_eq!(wire.prompt("greeting", json!({})), "None");
    }
}

#[test]
fn a_result_carries_meta_back_but_no_reserved_key() {
    for revision in ERAS {
        let mut wire = Wire::new(&app(), revision);
        let meta = wire.result("resources/read", json!({ "uri": "stamp://cost" }))["_meta"].take();
        assert_eq!(meta["cost"], json!([0.5]));
        assert_eq!(
            meta.get("io.modelcontextprotocol/serverInfo").is_some(),
            revision.is_stateless()
        );
        assert_eq!(wire.read_error("stamp://io.modelcontextprotocol%2FserverInfo")["code"], -32603);
    }
}

#[test]
fn an_extractor_of_the_authors_is_hidden_and_can_refuse() {
    let mut wire = Wire::new(&app(), HANDSHAKE);
    assert_eq!(wire.input_schema("tenant")["properties"], json!({}));
    assert_eq!(text_with(&mut wire, "tenant", json!({ "tenant": "acme" })), "acme");
    assert_eq!(wire.refusal("tenant", json!({})), "no tenant");
    assert!(wire.refusal("tenant", json!({ "tenant": "acme" })).contains("unknown name"));
    assert_eq!(wire.text("maybe_tenant", json!({})), "false");
}
