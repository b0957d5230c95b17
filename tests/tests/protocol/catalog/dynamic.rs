//! Items that are made at run time, and added or removed while serving.

use std::time::Duration;

use mcp_runtime::{Catalog, DynamicPrompt, DynamicResource, DynamicTool, prelude::*};
use serde_json::{Map, Value, json};
use tests::{HANDSHAKE, STATELESS, wire::Wire};

use crate::client::{Client, connect};

#[data(input)]
struct Lookup {
    #[schemars(range(max = 9))]
    id: u32,
}

async fn echo(arguments: Map<String, Value>, _: RequestContext) -> String {
    Value::Object(arguments).to_string()
}

fn lookup() -> DynamicTool {
    DynamicTool::new("lookup", |Lookup { id }, _| async move { id })
}

fn page(uri: &str) -> DynamicResource {
    DynamicResource::new(uri, "page", echo)
}

/// Adds a tool.
#[tool]
fn unlock(catalog: Catalog) -> mcp_runtime::Result<()> {
    catalog.add_tool(lookup())
}

fn next_notification(wire: &mut Wire) -> Value {
    wire.others.pop().unwrap_or_else(|| wire.receive())["method"].take()
}

#[test]
fn a_tools_arguments_are_advertised_repaired_and_checked() {
    let mut wire = connect(server![].tool(lookup().description("Finds.").read_only(true)).build());
    let properties = json!({ "id": { "type": "integer", "minimum": 0, "maximum": 9, "description": "From 0 to 9." } });
    assert_eq!(
        wire.listed("tools/list", "lookup"),
        json!({
            "name": "lookup", "description": "Finds.", "annotations": { "readOnlyHint": true },
            "inputSchema": { "type": "object", "properties": properties, "required": ["id"] },
        })
    );
    assert_eq!(wire.text("lookup", json!({ "id": "7" })), "7");
    assert_eq!(
        wire.refusal("lookup", json!({ "id": 10 })),
        "invalid argument `id`: must be at most 9, found 10"
    );
    assert!(wire.refusal("lookup", json!({ "id": 1, "x": 1 })).contains("unknown name"));
}

#[test]
fn arguments_can_be_declared_by_name() {
    let prompt = DynamicPrompt::new("ask", echo).argument::<u8>("days", "How long.");
    let mut wire =
        connect(server![].prompt(prompt.argument::<Option<String>>("city", "Where.")).build());
    assert_eq!(
        wire.listed("prompts/list", "ask")["arguments"],
        json!([
            { "name": "days", "description": "How long.", "required": true },
            { "name": "city", "description": "Where.", "required": false },
        ])
    );
    assert_eq!(wire.prompt("ask", json!({ "days": "3" })), r#"{"days":3}"#);
    assert_eq!(wire.error("prompts/get", json!({ "name": "ask" }))["code"], -32602);
}

#[cfg(feature = "full")]
#[test]
fn a_handler_can_take_its_arguments_as_any_json_under_a_raw_schema() {
    let schema = json!({ "type": "object", "properties": { "n": { "const": 1 } } });
    let tool = DynamicTool::new("proxy", |all: Value, _| async move { all.to_string() });
    let mut wire = connect(server![].tool(tool.input_schema(schema.clone())).build());
    assert_eq!(wire.input_schema("proxy"), schema);
    let arguments = json!({ "n": 1, "more": [null, ""] });
    assert_eq!(wire.json("proxy", arguments.clone()), arguments);
    assert!(wire.refusal("proxy", json!({ "n": 2 })).starts_with("invalid argument `n`"));
}

#[test]
fn a_resource_has_the_keys_and_the_screening_of_any_other() {
    let notes = Annotations::new().with_priority(0.25).unwrap();
    let resource = page("docs://{name}").mime_type("text/csv").annotations(notes).meta("k", 1);
    let mut wire = connect(server![].resource(resource.ttl(Duration::from_secs(2))).build());
    assert_eq!(
        wire.listed("resources/templates/list", "page"),
        json!({
            "uriTemplate": "docs://{name}", "name": "page", "mimeType": "text/csv",
            "annotations": { "priority": 0.25 }, "_meta": { "k": 1 },
        })
    );
    let result = wire.result("resources/read", json!({ "uri": "docs://a" }));
    assert_eq!(
        (&result["contents"][0]["text"], &result["ttlMs"]),
        (&json!(r#"{"name":"a"}"#), &json!(2000))
    );
    assert_eq!(wire.read_error("docs://..%2Fa")["code"], -32602);
}

#[test]
fn a_handler_adds_a_tool_and_the_client_is_told() {
    let mut wire = Wire::new(&server![unlock].build().unwrap(), HANDSHAKE);
    wire.listed("tools/list", "unlock");
    assert_eq!(wire.call("unlock", json!({})), json!({ "content": [] }));
    assert_eq!(next_notification(&mut wire), "notifications/tools/list_changed");
    wire.listed("tools/list", "lookup");
    assert_eq!(wire.text("lookup", json!({ "id": 1 })), "1");
    assert_eq!(wire.refusal("unlock", json!({})), "there is already a tool `lookup`");
}

#[test]
fn lists_that_can_change_say_so_and_are_not_cached() {
    let mut wire = Wire::new(&server![unlock].build().unwrap(), STATELESS);
    let capabilities = wire.result("server/discover", json!({}))["capabilities"].take();
    for list in ["tools", "prompts", "resources"] {
        assert_eq!(capabilities[list]["listChanged"], true);
        assert_eq!(wire.result(&format!("{list}/list"), json!({}))["ttlMs"], 0);
    }
}

#[test]
fn what_is_removed_is_gone_and_the_client_is_told() {
    let server = server![].tool(lookup()).prompt(DynamicPrompt::new("ask", echo));
    let server = ["docs://Home", "docs://a/{x}", "docs://b/{x}"]
        .map(page)
        .into_iter()
        .fold(server, mcp_runtime::ServerBuilder::resource);
    let server = server.build().unwrap();
    let (catalog, mut wire) = (server.catalog(), Wire::new(&server, HANDSHAKE));
    wire.listed("tools/list", "lookup");

    assert!(catalog.remove_tool("lookup") && !catalog.remove_tool("lookup"));
    assert_eq!(next_notification(&mut wire), "notifications/tools/list_changed");
    assert_eq!(wire.result("tools/list", json!({}))["tools"], json!([]));
    assert_eq!(wire.error("tools/call", json!({ "name": "lookup" }))["code"], -32602);

    assert!(catalog.remove_prompt("ask"));
    assert_eq!(next_notification(&mut wire), "notifications/prompts/list_changed");

    for (address, uri) in [("docs://home/", "docs://Home"), ("docs://a/{x}", "docs://a/1")] {
        wire.read(uri);
        assert!(catalog.remove_resource(address));
        assert_eq!(next_notification(&mut wire), "notifications/resources/list_changed");
        assert_eq!(wire.read_error(uri)["code"], -32002);
    }
    assert_eq!(wire.read("docs://b/1")["text"], r#"{"x":"1"}"#);
}

#[test]
fn an_item_that_breaks_a_rule_of_the_macros_is_refused_by_name() {
    let catalog = server![].resource(page("docs://a/{x}")).build().unwrap().catalog();
    let (tool, resource) =
        (|tool| catalog.add_tool(tool), |resource| catalog.add_resource(resource));
    let fixed = DynamicResource::new("docs://b", "page", |Lookup { id }, _| async move { id });
    for (outcome, opening) in [
        (tool(DynamicTool::new("a b", echo)), "tool `a b`: the name `a b` contains ' '"),
        (
            tool(lookup().read_only(true).destructive(true)),
            "tool `lookup`: a `read_only` tool changes nothing",
        ),
        (
            tool(lookup().confirm("Really {key}?")),
            "tool `lookup`: `{key}` is not an argument of this tool",
        ),
        (tool(lookup().icon("ftp://a/b")), "tool `lookup`: clients reject the icon"),
        (tool(lookup().meta("a b", 1)), "tool `lookup`: `a b` is not a `_meta` key"),
        (tool(lookup().timeout(Duration::ZERO)), "tool `lookup`: "),
        (resource(page("no scheme")), "resource `page`: `no scheme` has no scheme"),
        (resource(page("docs://{a}{b}")), "resource `page`: nothing marks where `a` ends"),
        (
            resource(page("docs://b").mime_type("text")),
            "resource `page`: `text` is not a MIME type",
        ),
        (resource(page("docs://c/{x}").size(1)), "resource `page`: a template has no one `size`"),
        (
            resource(page("docs://b").scopes(["a"]).cache_publicly()),
            "resource `page`: a shared cache would give this",
        ),
        (resource(fixed), "resource `page`: `id` is not a variable of the URI"),
        (resource(page("docs://a/{y}")), "resource `page` and resource `page` both claim"),
        (catalog.add_prompt(DynamicPrompt::new("", echo)), "prompt ``: a name must have"),
    ] {
        let message = outcome.unwrap_err().to_string();
        assert!(message.starts_with(opening), "{message}");
    }
}
