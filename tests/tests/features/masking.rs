//! What a remote client reads of an error, by default.

use std::{borrow::Cow, error::Error as StdError, io};

use anyhow::Context;
use mcp_runtime::{DynamicTool, Error, prelude::*, testing::Client};
use serde_json::json;
use tests::{MASKED, STATELESS, wire::Wire, without_id};

fn leak() -> io::Error {
    io::Error::other("ldap://admin:hunter2@corp")
}

/// Fails by way of anyhow.
#[tool]
fn any(how: &str) -> anyhow::Result<()> {
    match how {
        "literal" => anyhow::bail!("the room is taken"),
        "formatted" => anyhow::bail!("the room is {}", "taken"),
        "absent" => None.context("the room is taken"),
        "ours" => Err(Error::not_found("the room is taken").into()),
        "ours in context" => Err(Error::not_found("the room is taken")).context("as hunter2"),
        "text in context" => Err(anyhow::anyhow!("hunter2")).context("booking"),
        "internal" => Err(Error::internal("hunter2").into()),
        "in context" => Err(leak()).context("binding as hunter2"),
        _ => Err(leak().into()),
    }
}

/// Fails with a box.
#[tool]
fn boxed(how: &str) -> Result<(), Box<dyn StdError + Send + Sync>> {
    Err(if how == "text" { "the room is taken".into() } else { leak().into() })
}

/// Fails with text.
#[tool]
fn text() -> Result<(), Cow<'static, str>> {
    Err("the room is taken".into())
}

/// Fails with our type.
#[tool]
fn ours(how: &str) -> mcp_runtime::Result<()> {
    Err(match how {
        "other" => Error::other("hunter2"),
        "source" => Error::unavailable("the room is taken").with_source(leak()),
        "data" => Error::invalid_params("the room is taken").with_data(json!({ "free": [4, 9] })),
        "internal data" => Error::internal("no").with_data(json!("hunter2")),
        _ => leak().into(),
    })
}

macro_rules! hotel {
    () => {
        server![any, boxed, text, ours].tool(DynamicTool::new("made", |(): (), _| async {
            Err::<(), _>(anyhow::anyhow!("the room is taken"))
        }))
    };
}

async fn said(client: &Client, tool: &str, how: &str) -> String {
    let arguments = if how.is_empty() { json!({}) } else { json!({ "how": how }) };
    let reply = client.call(tool, arguments).await.unwrap();
    assert!(reply.is_error());
    without_id(&reply.text())
}

const TEXTS: [(&str, &str); 6] = [
    ("any", "literal"),
    ("any", "formatted"),
    ("any", "absent"),
    ("boxed", "text"),
    ("text", ""),
    ("made", ""),
];

const FOREIGN: [(&str, &str); 8] = [
    ("any", "text in context"),
    ("any", "internal"),
    ("any", "in context"),
    ("any", "foreign"),
    ("boxed", "foreign"),
    ("ours", "other"),
    ("ours", "internal data"),
    ("ours", "foreign"),
];

#[mcp_runtime::test]
async fn a_remote_client_reads_only_what_was_written_for_it() {
    let client = Client::new(hotel!().build().unwrap());
    for (tool, how) in TEXTS.into_iter().chain([("any", "ours")]) {
        assert_eq!(said(&client, tool, how).await, "the room is taken", "{tool} {how}");
    }
    for (tool, how) in FOREIGN {
        assert_eq!(said(&client, tool, how).await, MASKED, "{tool} {how}");
    }
    for (tool, how) in [("any", "ours in context"), ("ours", "source")] {
        assert_eq!(
            said(&client, tool, how).await,
            "the room is taken (see ID in the server's log)"
        );
    }
}

#[mcp_runtime::test]
async fn stdio_and_show_errors_hide_nothing() {
    let client = Client::new(hotel!().show_errors().build().unwrap());
    let mut wire = Wire::new(&hotel!().build().unwrap(), STATELESS);
    for (tool, how) in FOREIGN.into_iter().chain([("any", "ours in context"), ("ours", "source")]) {
        assert!(said(&client, tool, how).await.contains("hunter2"), "{tool} {how}");
        assert!(wire.call(tool, json!({ "how": how })).to_string().contains("hunter2"));
    }
}

#[mcp_runtime::test]
async fn mask_errors_hides_text_too_and_cannot_be_undone() {
    let client = Client::new(hotel!().mask_errors().show_errors().build().unwrap());
    for (tool, how) in TEXTS.into_iter().chain(FOREIGN) {
        assert_eq!(said(&client, tool, how).await, MASKED, "{tool} {how}");
    }
    assert_eq!(said(&client, "any", "ours").await, "the room is taken");
}

#[mcp_runtime::test]
async fn a_tools_data_reaches_the_model() {
    let client = Client::new(hotel!().build().unwrap());
    assert_eq!(said(&client, "ours", "data").await, "the room is taken\n{\"free\":[4,9]}");
}
