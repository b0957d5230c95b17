//! An extension and a source, with the public API alone.

use std::{
    future::pending,
    sync::{Arc, Mutex},
    time::Duration,
};

use mcp_runtime::{
    Call, Caller, DynamicPrompt, DynamicResource, DynamicTool, Error, ItemKind, Next, Outcome,
    Result, Revision,
    extend::{ItemSource, NewItem, ProtocolExtension, Setup, SourcedItem},
    prelude::*,
    testing::Client,
};
use serde_json::{Map, Value, json};
use tests::{ERAS, STATELESS, wire::Wire};

use crate::{
    client::{assert_says, text},
    paused::DirectClient,
};

const PRICES: &str = "com.example/prices";

/// Quotes and buys the tools that have a price.
struct Prices {
    most_cents: u64,
}

struct Cents(u64);

#[data(input)]
struct Order {
    tool: String,
}

impl ProtocolExtension for Prices {
    fn id(&self) -> &'static str {
        PRICES
    }

    fn capabilities(&self, _: Revision) -> Option<Map<String, Value>> {
        Some([("mostCents".to_owned(), self.most_cents.into())].into_iter().collect())
    }

    fn define(&self, item: &mut NewItem<'_>) -> Result<()> {
        match item.take_meta("com.example/cents").and_then(|cents| cents.as_u64()) {
            Some(cents) if cents > self.most_cents => {
                return Err(Error::invalid_params("too dear"));
            }
            Some(cents) => item.insert(Cents(cents)),
            None => {}
        }
        Ok(())
    }

    fn install(self: Arc<Self>, setup: &mut Setup) -> Result<()> {
        let items = setup.items();
        setup.method("prices/list", move |_: Value, ctx| {
            let items = items.clone();
            async move {
                let tools = items.list(ItemKind::Tool, &ctx).await?;
                let priced =
                    tools.iter().filter_map(|tool| Some((tool.name(), tool.slot::<Cents>()?.0)));
                let currency = &ctx.declared_capabilities()["extensions"][PRICES]["currency"];
                Ok(json!({ "cents": priced.collect::<Value>(), "currency": currency }))
            }
        })?;
        let items = setup.items();
        setup.method("prices/buy", move |Order { tool }, ctx| {
            let items = items.clone();
            async move { items.call_tool(&tool, json!({}), &ctx).await }
        })
    }
}

/// Make tea.
#[tool(read_only, meta = { "com.example/cents": 250 })]
fn tea() -> &'static str {
    "tea"
}

/// Throw out the pot.
#[tool(destructive, confirm = "Really?")]
fn discard() {}

fn declared() -> Value {
    json!({ "elicitation": {}, "extensions": { PRICES: { "currency": "CHF" } } })
}

#[test]
fn an_extension_has_a_capability_methods_a_slot_and_the_clients_settings() {
    let server = server![tea].extension(Prices { most_cents: 300 }).build().unwrap();
    let discovered = Wire::new(&server, STATELESS).result("server/discover", json!({}));
    assert_eq!(discovered["capabilities"]["extensions"][PRICES], json!({ "mostCents": 300 }));
    for era in ERAS {
        let mut wire = Wire::declaring(&server, era, declared());
        let prices = wire.result("prices/list", json!({}));
        assert_eq!(
            (&prices["cents"], &prices["currency"]),
            (&json!({ "tea": 250 }), &json!("CHF"))
        );
        assert!(!wire.result("tools/list", json!({})).to_string().contains("cents"));
        assert_says(&wire.error("prices/buy", json!({}))["message"], "missing field `tool`");
    }
}

#[tokio::test]
async fn a_session_over_http_keeps_what_its_client_declared() {
    let server = server![tea].extension(Prices { most_cents: 300 }).build().unwrap();
    let mut client =
        DirectClient::connect(&server, STATELESS).await.with_revision(tests::HANDSHAKE);
    client.request("initialize", tests::hello(tests::HANDSHAKE, &declared())).await;
    assert_eq!(client.request("prices/list", json!({})).await["result"]["currency"], "CHF");
}

#[test]
fn an_extension_calls_a_tool_through_the_middleware_and_never_unconfirmed() {
    let calls = Arc::new(Mutex::new(Vec::new()));
    let seen = Arc::clone(&calls);
    let server = server![tea, discard]
        .extension(Prices { most_cents: 300 })
        .when_cannot_confirm(mcp_runtime::Fallback::Proceed)
        .middleware(move |call: Call, next: Next| {
            seen.lock().unwrap().push(call.name().to_owned());
            next.run(call)
        });
    let mut wire = Wire::declaring(&server.build().unwrap(), STATELESS, declared());
    assert_eq!(text(&wire.result("prices/buy", json!({ "tool": "tea" }))), "tea");
    let refusal = wire.error("prices/buy", json!({ "tool": "discard" }));
    assert_says(&refusal["message"], "nothing was done");
    assert_eq!(refusal["code"], -32603, "the client has declared all that it could");
    assert_eq!(*calls.lock().unwrap(), ["tea", "discard"]);
}

#[test]
fn an_extension_that_refuses_an_item_or_clashes_stops_the_start() {
    let dear = server![tea].extension(Prices { most_cents: 100 }).build();
    assert_says(&dear.unwrap_err(), "tool `tea`: too dear");
    let twice = server![].extension(Prices { most_cents: 1 }).extension(Prices { most_cents: 2 });
    assert_says(&twice.build().unwrap_err(), "there is already");
}

/// Each caller's own tools, notes and prompt.
struct Desk;

impl ItemSource for Desk {
    fn kinds(&self) -> &[ItemKind] {
        &[ItemKind::Tool, ItemKind::Resource, ItemKind::Prompt]
    }

    fn toolsets(&self) -> Vec<String> {
        vec!["chores".to_owned(), "reading".to_owned()]
    }

    async fn list(&self, kind: ItemKind, ctx: &RequestContext) -> Result<Vec<SourcedItem>> {
        let owner = ctx.caller().ok_or_else(|| Error::invalid_params("whose desk?"))?.subject();
        if owner == "sloth" {
            pending::<()>().await;
        }
        let tool = |name: &str| DynamicTool::new(name, |(), _| async { "from the desk" });
        let note = |variables: Map<String, Value>, _| async move { json!(variables).to_string() };
        let foreign = json!({ "name": "old", "inputSchema": { "type": "object" }, "x-rank": 3,
            "annotations": { "readOnlyHint": true } });
        Ok(match kind {
            ItemKind::Tool => vec![
                tool(&format!("look_{owner}"))
                    .read_only(true)
                    .description("Look in a drawer.")
                    .into(),
                tool("tidy").toolset("chores").into(),
                tool("audit").read_only(true).scopes(["audit"]).into(),
                tool("relayed").described_by(foreign.as_object().unwrap().clone()).into(),
                tool("tea").into(),
                tool("not a name").into(),
            ],
            ItemKind::Resource => {
                vec![
                    DynamicResource::new(&format!("desk://{owner}/{{page}}"), "notes", note).into(),
                    DynamicResource::new("desk://shared/rules", "rules", note).into(),
                ]
            }
            _ => vec![DynamicPrompt::new("hello", |(), _| async { "Hello." }).into()],
        })
    }
}

fn at_desk(server: &Server, name: &str) -> Client {
    Client::new(server).with_caller(Caller::new(name))
}

async fn tool_names(client: &Client) -> Vec<String> {
    client.tools().await.unwrap().iter().map(|tool| tool.name().to_owned()).collect()
}

#[mcp_runtime::test]
async fn a_sources_items_differ_by_caller_and_obey_scopes() -> Result<()> {
    let server = server![tea].source(Desk).page_size(2).build()?;
    for era in ERAS {
        let ada = at_desk(&server, "ada").with_revision(era);
        assert_eq!(tool_names(&ada).await, ["tea", "look_ada", "tidy", "relayed"]);
        assert_eq!(ada.call("look_ada", ()).await?.text(), "from the desk");
        assert_eq!(ada.call("tea", ()).await?.text(), "tea");
        assert_says(&ada.call("look_bob", ()).await.unwrap_err(), "unknown tool");
        assert_eq!(ada.call("audit", ()).await.unwrap_err().code(), 403);
        assert_eq!(ada.read("desk://ada/7").await?.text(), r#"{"page":"7"}"#);
        assert!(ada.read("desk://bob/7").await.is_err());
        assert_eq!(ada.prompt("hello", ()).await?.text(), "Hello.");
        assert_eq!(ada.tools().await?[3].json()["x-rank"], 3);
    }
    let auditor = Client::new(&server).with_caller(Caller::new("bob").with_scopes(["audit"]));
    assert_eq!(tool_names(&auditor).await, ["tea", "look_bob", "tidy", "audit", "relayed"]);
    assert_says(&Client::new(&server).tools().await.unwrap_err(), "whose desk?");
    Ok(())
}

#[mcp_runtime::test]
async fn a_sources_items_obey_read_only_mode_middleware_and_search() -> Result<()> {
    async fn guard(call: Call, next: Next) -> Result<Outcome> {
        if call.name() == "relayed" {
            return Err(Error::invalid_params("not today"));
        }
        next.run(call).await
    }
    let ada = at_desk(&server![].source(Desk).read_only(true).middleware(guard).build()?, "ada");
    assert_eq!(tool_names(&ada).await, ["look_ada", "relayed"]);
    assert_says(&ada.call("tidy", ()).await.unwrap_err(), "unknown tool");
    assert_says(&ada.call("relayed", ()).await.unwrap_err(), "not today");

    let ada = at_desk(&server![].source(Desk).tool_search().build()?, "ada");
    assert_says(&ada.call("search_tools", json!({ "query": "drawer" })).await?.text(), "look_ada");
    let relayed = ada.call("call_read_only_tool", json!({ "name": "look_ada" })).await?;
    assert_eq!(relayed.text(), "from the desk");
    Ok(())
}

#[mcp_runtime::test]
async fn a_sources_toolset_can_be_chosen() -> Result<()> {
    let ada = at_desk(&server![tea].source(Desk).toolsets(["reading"]).build()?, "ada");
    assert_eq!(tool_names(&ada).await, ["tea", "look_ada", "relayed"]);
    Ok(())
}

#[mcp_runtime::test]
async fn a_sources_resource_is_left_out_if_a_template_of_the_server_would_answer() -> Result<()> {
    /// What all desks share.
    #[resource(uri = "desk://shared/{page}")]
    fn shared(page: String) -> String {
        page
    }

    let alone = at_desk(&server![].source(Desk).build()?, "ada");
    assert_eq!(alone.resources().await?[0].uri(), "desk://shared/rules");
    let ada = at_desk(&server![shared].source(Desk).build()?, "ada");
    assert_eq!(ada.resources().await?, []);
    assert_eq!(ada.read("desk://shared/rules").await?.text(), "rules");
    Ok(())
}

/// Has a method of this name that gives back its `result`, and others that go to extremes.
struct Mirror(&'static str);

impl ProtocolExtension for Mirror {
    fn id(&self) -> &'static str {
        "com.example/mirror"
    }

    fn install(self: Arc<Self>, setup: &mut Setup) -> Result<()> {
        setup.method(self.0, |params: Value, _| async move { Ok(params["result"].clone()) })?;
        setup.method("mirror/nothing", |(), _| async { Ok(()) })?;
        setup.method("mirror/never", |(), _| pending::<Result<()>>())?;
        let items = setup.items();
        setup.tool(DynamicTool::new("again", move |(), ctx| {
            let items = items.clone();
            async move { items.call_tool("again", json!({}), &ctx).await }
        }))
    }
}

#[test]
fn a_methods_result_keeps_its_meta_and_may_be_nothing() {
    let server = server![].extension(Mirror("mirror/show")).build().unwrap();
    for era in ERAS {
        let mut wire = Wire::new(&server, era);
        let shown =
            wire.result("mirror/show", json!({ "result": { "a": 1, "_meta": { "b": 2 } } }));
        assert_eq!((&shown["a"], &shown["_meta"]["b"]), (&json!(1), &json!(2)));
        assert!(wire.result("mirror/nothing", json!({})).is_object());
        for (result, reason) in
            [(json!(3), "JSON object"), (json!({ "resultType": "x" }), "`resultType`")]
        {
            assert_says(&wire.error("mirror/show", json!({ "result": result }))["message"], reason);
        }
    }
}

#[test]
fn a_method_that_no_request_could_have_stops_the_start() {
    for name in ["", "notifications/shown", "rpc.show"] {
        let refusal = server![].extension(Mirror(name)).build().unwrap_err();
        assert_says(&refusal, "cannot be the method of a request");
    }
}

#[mcp_runtime::test]
async fn a_tool_that_calls_itself_fails_and_the_server_goes_on() -> Result<()> {
    let client = Client::new(server![tea].extension(Mirror("mirror/show")).build()?);
    assert_says(&client.call("again", ()).await?.text(), "nest over 8 deep");
    assert_eq!(client.call("tea", ()).await?.text(), "tea");
    Ok(())
}

#[tokio::test(start_paused = true)]
async fn the_servers_timeout_binds_a_source_and_a_method() -> Result<()> {
    let server = server![].extension(Mirror("mirror/show")).source(Desk);
    let server = server.timeout(Duration::from_secs(5)).build()?;
    assert_says(&at_desk(&server, "sloth").tools().await.unwrap_err(), "timed out after 5s");
    let mut client = DirectClient::connect(&server, STATELESS).await;
    let reply = client.request("mirror/never", json!({})).await;
    assert_says(&reply["error"]["message"], "mirror/never timed out after 5s");
    Ok(())
}
