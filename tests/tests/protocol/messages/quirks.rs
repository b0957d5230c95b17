//! The workarounds for particular clients, which no other client sees.

use std::collections::BTreeMap;

use mcp_runtime::{Revision, Structured, prelude::*};
use serde_json::{Value, json};
use tests::{ERAS, wire::Wire};

const GEMINI: &str = "gemini-cli-mcp-client";
const OTHERS: [&str; 2] = ["codex-mcp-client", "not-gemini-cli-mcp-client"];

/// Return the text.
#[tool]
fn say(text: String) -> String {
    text
}

/// Fail with the text.
#[tool]
fn fail(text: String) -> Result<(), String> {
    Err(text)
}

/// Return a list.
#[tool]
fn list() -> Vec<u32> {
    vec![1, 2]
}

/// Return a list, and words.
#[tool]
fn worded() -> Structured<Vec<u32>> {
    Structured::new(vec![1, 2]).with_text("Two are left.")
}

/// Return a link.
#[tool]
fn link() -> Result<Resource, mcp_runtime::Invalid> {
    Resource::new("notes://1", "Bread")
}

/// Have the argument.
#[tool]
fn queue(wait_for_previous: bool) -> String {
    format!("waits: {wait_for_previous}")
}

/// Take any arguments.
#[tool]
fn gather(#[arg(flatten)] all: BTreeMap<String, bool>) -> String {
    format!("{all:?}")
}

/// Take no other argument than `text`.
#[cfg(feature = "full")]
#[tool(input_schema = json!({
    "type": "object",
    "properties": { "text": { "type": "string" } },
    "additionalProperties": false,
}))]
fn closed(text: String) -> String {
    text
}

/// Have the argument only in the schema.
#[cfg(feature = "full")]
#[tool(input_schema = json!({
    "type": "object",
    "properties": { "wait_for_previous": { "type": "boolean" } },
}))]
fn declared(#[arg(flatten)] all: BTreeMap<String, bool>) -> String {
    format!("{all:?}")
}

/// The result of one call by the client of that name.
fn call(client: &str, era: Revision, tool: &str, arguments: &Value) -> Value {
    let server = server![
        say,
        fail,
        list,
        worded,
        link,
        queue,
        gather,
        #[cfg(feature = "full")]
        closed,
        #[cfg(feature = "full")]
        declared
    ];
    let server = server.build().unwrap();
    let (mut wire, info) = (Wire::raw(&server, era), json!({ "name": client, "version": "1" }));
    let mut params = json!({ "name": tool, "arguments": arguments });
    if era.is_stateless() {
        params["_meta"] = json!({ "io.modelcontextprotocol/clientInfo": info });
    } else {
        let mut hello = tests::hello(era, &json!({}));
        hello["clientInfo"] = info;
        wire.result("initialize", hello);
    }
    wire.result("tools/call", params)
}

#[test]
fn gemini_alone_gets_structured_content_beside_text_that_is_json_but_no_object() {
    for (era, tool) in ERAS.into_iter().flat_map(|era| [(era, "say"), (era, "fail")]) {
        for text in ["3", "-0.5", "1e999", "true", "null", "[1,2]", " \"quoted\"\n"] {
            let arguments = json!({ "text": text });
            let result = call(GEMINI, era, tool, &arguments);
            assert_eq!(result["structuredContent"], json!({ "result": text }));
            assert_eq!(result["content"], json!([{ "type": "text", "text": text }]));
            for other in OTHERS {
                assert_eq!(call(other, era, tool, &arguments).get("structuredContent"), None);
            }
        }
    }
}

#[test]
fn other_results_reach_gemini_unchanged() {
    for era in ERAS {
        for text in ["hello", "", "3 notes", "[1,", r#" {"a":1}"#] {
            let result = call(GEMINI, era, "say", &json!({ "text": text }));
            assert_eq!(result.get("structuredContent"), None, "{text}");
        }
        let result = call(GEMINI, era, "list", &json!({}));
        assert_eq!(result["structuredContent"], json!({ "result": [1, 2] }));
    }
}

#[test]
fn the_argument_that_gemini_adds_is_dropped_unless_the_tool_has_it() {
    let (with_text, alone) =
        (json!({ "text": "hi", "wait_for_previous": true }), json!({ "wait_for_previous": true }));
    for era in ERAS {
        for (tool, arguments, said) in [
            ("say", &with_text, "hi"),
            #[cfg(feature = "full")]
            ("closed", &with_text, "hi"),
            ("gather", &alone, "{}"),
            ("queue", &alone, "waits: true"),
            #[cfg(feature = "full")]
            ("declared", &alone, r#"{"wait_for_previous": true}"#),
        ] {
            assert_eq!(call(GEMINI, era, tool, arguments)["content"][0]["text"], said);
        }
        let misspelt = json!({ "text": "hi", "wait": true });
        assert_eq!(call(GEMINI, era, "say", &misspelt)["isError"], true);
        for other in OTHERS {
            assert_eq!(call(other, era, "say", &with_text)["isError"], true);
        }
    }
}

#[test]
fn claude_code_alone_gets_the_words_beside_structured_content_as_a_resource() {
    let none = json!({});
    for era in ERAS {
        let result = call("claude-code", era, "worded", &none);
        assert_eq!(result["structuredContent"], json!({ "result": [1, 2] }));
        assert_eq!(result["content"][0]["resource"]["text"], "Two are left.");
        assert_eq!(call(GEMINI, era, "worded", &none)["content"][0]["text"], "Two are left.");
        let copy = call("claude-code", era, "list", &none);
        assert_eq!(copy["content"], json!([{ "type": "text", "text": r#"{"result":[1,2]}"# }]));
    }
}

#[test]
fn a_client_that_hides_links_gets_each_as_text_too() {
    let link = json!({ "type": "resource_link", "uri": "notes://1", "name": "Bread" });
    let text = json!({ "type": "text", "text": "Bread <notes://1>" });
    for era in ERAS {
        for client in ["copilot-cli", "opencode"] {
            assert_eq!(call(client, era, "link", &json!({}))["content"], json!([link, text]));
        }
        assert_eq!(call(GEMINI, era, "link", &json!({}))["content"], json!([link]));
    }
    let without_links = call("opencode", Revision::V2025_03_26, "link", &json!({}));
    assert_eq!(without_links["content"], json!([text]));
}
