//! Every way to hide an item, against every way to reach one.

use std::time::Duration;

use mcp_runtime::{
    Caller, Completion, DynamicTool, Extension, ItemKind, Page, Result,
    prelude::*,
    testing::{Change, Client},
};
use serde_json::{Value, json};
use tests::{ERAS, STATELESS, wire::Wire};
use tower_service::Service;

/// Look around.
#[tool(read_only, toolset = "public")]
fn look() {}

/// Say the time.
#[tool(read_only)]
fn clock() {}

/// Always there.
#[resource(uri = "app://open")]
fn open() -> &'static str {
    "open"
}

/// Erase the vault.
#[tool(toolset = "vault", alias = "wipe")]
fn vault_erase() {}

/// Ask about a box.
#[prompt(toolset = "vault", alias = "inquire")]
fn vault_ask(#[arg(complete = names)] name: String) -> String {
    name
}

/// The key.
#[resource(uri = "vault://key", toolset = "vault")]
fn vault_key() -> &'static str {
    "key"
}

/// One box.
#[resource(uri = "vault://box/{name}", toolset = "vault", list = boxes)]
fn vault_box(#[arg(complete = names)] name: String) -> String {
    name
}

fn names(_: Completion) -> Vec<&'static str> {
    vec!["gold"]
}

fn boxes(_: Option<String>) -> Result<Page> {
    Ok(Page::new([Resource::new("vault://box/gold", "gold")?]))
}

macro_rules! app {
    () => {
        server![look, clock, open, vault_erase, vault_ask, vault_key, vault_box]
    };
}

/// The ways by which a client reaches a tool of the vault, and those for its other items.
const TO_TOOLS: [&str; 4] = ["list tool", "call", "call alias", "suggest tool"];
const TO_OTHERS: [&str; 14] = [
    "list prompt",
    "list resource",
    "list template",
    "list instance",
    "get",
    "get alias",
    "suggest prompt",
    "read",
    "read instance",
    "complete prompt",
    "complete alias",
    "complete template",
    "subscribe",
    "subscribe instance",
];

/// Whether the outcome is a success. A failure must be that of something that never existed.
fn succeeds<T>(outcome: Result<T>) -> bool {
    let Err(error) = outcome else { return true };
    let message = error.message();
    assert!(
        message.starts_with("unknown ") || message.starts_with("resource not found"),
        "{message}"
    );
    assert!(!message.contains("did you mean"), "{message}");
    false
}

async fn hears(server: &Server, client: &Client, uri: &str) -> Result<bool> {
    let notifier = server.notifier();
    let mut changes = client.listen(&[uri, "app://open"]).await?;
    notifier.resource_updated(uri);
    notifier.resource_updated("app://open");
    Ok(changes.next().await == Some(Change::Resource(uri.to_owned())))
}

/// The ways that reach the vault.
async fn reached(server: &Server, client: &Client) -> Result<Vec<&'static str>> {
    let name = json!({ "name": "gold" });
    let resources = client.resources().await?;
    let suggests = |error: mcp_runtime::Error| error.message().contains("did you mean `vault_");
    let outcomes = [
        client.tools().await?.iter().any(|tool| tool.name() == "vault_erase"),
        succeeds(client.call("vault_erase", ()).await),
        succeeds(client.call("wipe", ()).await),
        client.call("vault_erasr", ()).await.is_err_and(suggests),
        !client.prompts().await?.is_empty(),
        resources.iter().any(|resource| resource.name() == "vault_key"),
        !client.templates().await?.is_empty(),
        resources.iter().any(|resource| resource.name() == "gold"),
        succeeds(client.prompt("vault_ask", &name).await),
        succeeds(client.prompt("inquire", &name).await),
        client.prompt("vault_asc", &name).await.is_err_and(suggests),
        succeeds(client.read("vault://key").await),
        succeeds(client.read("vault://box/gold").await),
        succeeds(client.complete("vault_ask", "name", "").await),
        succeeds(client.complete("inquire", "name", "").await),
        succeeds(client.complete("vault://box/{name}", "name", "").await),
        hears(server, client, "vault://key").await?,
        hears(server, client, "vault://box/gold").await?,
    ];
    for tool in ["look", "clock"] {
        assert!(!client.call(tool, ()).await?.is_error());
    }
    let ways = TO_TOOLS.into_iter().chain(TO_OTHERS).zip(outcomes);
    Ok(ways.filter_map(|(way, reaches)| reaches.then_some(way)).collect())
}

#[tokio::test]
async fn what_is_hidden_in_any_way_is_reached_in_no_way() -> Result<()> {
    const READ_ONLY: &str = "X-MCP-Readonly";
    const TOOLSETS: &str = "X-MCP-Toolsets";
    let switched = |server: Server, is_on| {
        server.catalog().set_toolset_enabled("vault", is_on).map(|()| server)
    };
    let (all, others, none) = (&[&TO_TOOLS[..], &TO_OTHERS].concat()[..], &TO_OTHERS[..], &[][..]);
    let by_name = || app!().visible(|item, _| !item.name().starts_with("vault_")).build();
    let public = || app!().toolsets(["public"]).build();
    let cases = [
        ("nothing", app!().build()?, None, all),
        ("both toolsets", app!().build()?, Some((TOOLSETS, "public, vault")), all),
        ("a blank header", app!().build()?, Some((TOOLSETS, "")), all),
        ("switched back", switched(switched(app!().build()?, false)?, true)?, None, all),
        ("read_only", app!().read_only(true).build()?, None, others),
        ("the read-only header", app!().build()?, Some((READ_ONLY, "true")), others),
        ("toolsets", public()?, None, none),
        ("the toolsets header", app!().build()?, Some((TOOLSETS, "public")), none),
        ("visible", by_name()?, None, none),
        ("the switch", switched(app!().build()?, false)?, None, none),
        (
            "read_only and a header",
            app!().read_only(true).build()?,
            Some((READ_ONLY, "false")),
            others,
        ),
        ("toolsets and a header", public()?, Some((TOOLSETS, "public,vault")), none),
        ("toolsets and the switch", switched(public()?, true)?, None, none),
        ("visible and a header", by_name()?, Some((TOOLSETS, "public,vault")), none),
    ];
    let manifest = app!().build()?.manifest();
    for (way, server, header, expected) in cases {
        for revision in ERAS {
            let mut client = Client::new(&server).with_revision(revision);
            if let Some((name, value)) = header {
                client = client.with_header(name, value);
            }
            assert_eq!(reached(&server, &client).await?, expected, "{way}, {revision:?}");
        }
        assert_eq!(server.manifest(), manifest, "{way}");
    }
    Ok(())
}

#[tokio::test]
async fn a_rule_sees_the_item_the_caller_and_what_the_test_client_carries() -> Result<()> {
    /// Say what came with the request.
    #[tool(toolset = "staff", meta = { "level": 2 })]
    fn carried(ctx: RequestContext, Extension(number): Extension<u8>) -> String {
        format!("{:?} {number}", ctx.headers().unwrap()["x-team"])
    }

    let server = server![carried]
        .visible(|item, _| {
            let facts = (item.kind(), item.toolset(), item.is_read_only());
            facts == (ItemKind::Tool, Some("staff"), false) && item.meta()["level"] == 2
        })
        .visible(|_, ctx| ctx.caller().is_some_and(|caller| caller.subject() == "ada"))
        .build()?;
    let client = Client::new(server).with_header("X-Team", "red").with_extension(7_u8);
    assert!(client.tools().await?.is_empty());
    let ada = client.with_caller(Caller::new("ada"));
    assert_eq!(ada.call("carried", ()).await?.text(), "\"red\" 7");
    Ok(())
}

#[tokio::test]
async fn the_switch_tells_of_the_lists_that_change_and_silences_a_subscription() -> Result<()> {
    for revision in ERAS {
        let server = app!().build()?;
        let (catalog, notifier) = (server.catalog(), server.notifier());
        let client = Client::new(&server).with_revision(revision);
        let mut changes = client.listen(&["vault://key", "app://open"]).await?;
        for is_on in [false, true] {
            catalog.set_toolset_enabled("vault", is_on)?;
            notifier.resource_updated("vault://key");
            for list in [Change::Tools, Change::Resources, Change::Prompts] {
                assert_eq!(changes.next().await, Some(list));
            }
            catalog.set_toolset_enabled("vault", is_on)?;
            notifier.resource_updated("app://open");
            if is_on {
                assert_eq!(changes.next().await, Some(Change::Resource("vault://key".into())));
            }
            assert_eq!(changes.next().await, Some(Change::Resource("app://open".into())));
        }
        let error = catalog.set_toolset_enabled("valt", false).unwrap_err();
        assert!(error.message().contains("did you mean `vault`"), "{error}");
    }
    Ok(())
}

#[tokio::test]
async fn no_template_stands_in_for_a_hidden_resource() -> Result<()> {
    /// Anything.
    #[resource(uri = "vault://{name}")]
    fn anything(name: &str) -> String {
        format!("any {name}")
    }

    let server = server![look, vault_key, anything].toolsets(["public"]).build()?;
    let client = Client::new(server);
    assert_eq!(client.read("vault://door").await?.text(), "any door");
    assert_eq!(
        client.read("vault://key").await.unwrap_err().message(),
        "resource not found: vault://key"
    );
    Ok(())
}

#[tokio::test]
async fn an_item_made_at_run_time_is_chosen_like_any_other() -> Result<()> {
    let server = app!().toolsets(["public"]).build()?;
    for name in ["public", "vault"] {
        let tool = DynamicTool::new(name, |(), _| async {}).description("New.").toolset(name);
        server.catalog().add_tool(tool)?;
        assert_eq!(succeeds(Client::new(&server).call(name, ()).await), name == "public");
    }
    Ok(())
}

#[test]
fn only_what_can_differ_between_requests_loses_its_caching() -> Result<()> {
    /// Change something.
    #[tool]
    fn change() {}

    /// The same for all.
    #[resource(uri = "app://shared", ttl = "1m", cache = public)]
    fn shared() -> &'static str {
        "shared"
    }

    let caching = |server: Server, method, params| {
        let result = Wire::new(&server, STATELESS).result(method, params);
        (result["cacheScope"].clone(), Duration::from_millis(result["ttlMs"].as_u64().unwrap()))
    };
    let tools = |server| caching(server, "tools/list", json!({}));
    let (cached, fresh) =
        ((json!("public"), Duration::from_mins(1)), (json!("private"), Duration::ZERO));
    assert_eq!(tools(server![clock, change].build()?), cached);
    assert_eq!(tools(server![clock, change].read_only(true).build()?), cached);
    assert_eq!(tools(server![clock].visible(|_, _| true).build()?), fresh);
    assert_eq!(tools(server![look].build()?), fresh);
    assert_eq!(caching(server![look, open].build()?, "resources/list", json!({})), cached);

    let read = |server| caching(server, "resources/read", json!({ "uri": "app://shared" })).0;
    assert_eq!(read(server![shared].build()?), "public");
    assert_eq!(read(server![shared].visible(|_, _| true).build()?), "private");
    Ok(())
}

/// The status and the body of `tools/list` over HTTP.
async fn list_over_http(server: &Server, header: &str, value: &str) -> (u16, String) {
    let body: Value = tests::request(STATELESS, &json!({}), 1, "tools/list", json!({}));
    let request = axum::http::Request::post("/")
        .header("content-type", "application/json")
        .header("mcp-protocol-version", STATELESS.as_str())
        .header("mcp-method", "tools/list")
        .header(header, value);
    let mut service = server.http_service().unwrap();
    let (head, body) =
        service.call(request.body(body.to_string()).unwrap()).await.unwrap().into_parts();
    let body = axum::body::to_bytes(axum::body::Body::new(body), 1 << 20).await.unwrap();
    (head.status.as_u16(), String::from_utf8(body.into()).unwrap())
}

#[tokio::test]
async fn over_http_a_header_chooses_and_a_bad_one_is_a_400() -> Result<()> {
    let server = app!().build()?;
    for (header, value) in [("x-mcp-readonly", "True"), ("x-mcp-toolsets", "public")] {
        let (status, body) = list_over_http(&server, header, value).await;
        assert!(status == 200 && body.contains("look") && !body.contains("vault"), "{body}");
        assert_eq!(list_over_http(&server, header, "maybe").await.0, 400);
    }
    assert_eq!(list_over_http(&server![clock].build()?, "x-mcp-toolsets", "maybe").await.0, 200);
    let (status, body) =
        list_over_http(&app!().toolsets(["public"]).build()?, "x-mcp-toolsets", "valt").await;
    assert!(status == 400 && body.contains("`public`") && !body.contains("vault"), "{body}");
    Ok(())
}

#[tokio::test]
async fn every_server_obeys_the_read_only_header_and_only_that_reply_is_private() -> Result<()> {
    /// Set the time.
    #[tool]
    fn wind() {}

    let server = server![clock, wind].build()?;
    for (value, is_narrowed) in [("false", false), ("true", true), ("", false)] {
        let (_, body) = list_over_http(&server, "x-mcp-readonly", value).await;
        let result = &serde_json::from_str::<Value>(&body)?["result"];
        assert_eq!(result["tools"].as_array().unwrap().len(), if is_narrowed { 1 } else { 2 });
        assert_eq!(result["cacheScope"], if is_narrowed { "private" } else { "public" });
    }
    assert_eq!(list_over_http(&server, "x-mcp-readonly", "maybe").await.0, 400);
    assert!(!succeeds(
        Client::new(&server).with_header("X-MCP-Readonly", "1").call("wind", ()).await
    ));
    Ok(())
}
