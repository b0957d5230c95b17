//! `[text](tool:name)` in a description.

use mcp_runtime::{DynamicTool, prelude::*};

use crate::client::{Client, connect};

/// Find pages.
#[tool(name = "search")]
fn search_pages() {}

/// Read a page that [a search](tool:search) has found, once you have [signed in](tool:login).
/// Write a link as `[text](tool:name)`, or see [the manual](https://example.com).
#[tool]
fn open(
    /// From [`search`](tool:search).
    id: u64,
) -> u64 {
    id
}

#[prompt(description = "Begin with [this](tool:wiki_open).")]
fn begin() -> &'static str {
    "Hello."
}

/// Sign in.
#[tool]
fn login() {}

/// Search the web.
#[tool]
fn search() {}

registry!(Pages = [search_pages, open]);
registry!(Docs = [Pages as "wiki", begin]);

#[test]
fn a_link_is_sent_as_the_listed_name_of_the_nearest_such_tool() {
    let mut wire = connect(server![Docs as "docs", login, search].build());
    let tool = wire.listed("tools/list", "docs_wiki_open");
    assert_eq!(
        tool["description"],
        "Read a page that `docs_wiki_search` has found, once you have `login`.\n\
         Write a link as `[text](tool:name)`, or see [the manual](https://example.com)."
    );
    assert_eq!(tool["inputSchema"]["properties"]["id"]["description"], "From `docs_wiki_search`.");
    let begin = wire.listed("prompts/list", "docs_begin");
    assert_eq!(begin["description"], "Begin with `docs_wiki_open`.");

    let mut wire = connect(server![open, login, search].build());
    let id = &wire.input_schema("open")["properties"]["id"];
    assert_eq!(id["description"], "From `search`.");
}

#[test]
fn a_dead_link_that_no_macro_sees_stops_the_start() {
    let tool =
        || DynamicTool::new("close", |(), _| async {}).description("After [it](tool:login).");
    let refusal = server![search].tool(tool()).build().unwrap_err().to_string();
    assert!(refusal.starts_with("tool `close` links to the tool `login`, which"), "{refusal}");
    let mut wire = connect(server![login].tool(tool()).build());
    assert_eq!(wire.listed("tools/list", "close")["description"], "After `login`.");
}
