//! What each return type becomes.

#![allow(clippy::unnecessary_wraps, clippy::wildcard_imports, reason = "the types are under test")]

use std::borrow::Cow;

use anyhow::{Context, anyhow};
use base64::{Engine, engine::general_purpose::STANDARD};
use mcp_runtime::{Bytes, Error, prelude::*};
use serde_json::{Value, json};
use tests::{HANDSHAKE, wire::Wire};

use crate::client::{Client, PNG, WAV, connect, each};

#[data]
struct Point {
    x: i32,
}

type Outcome<T> = anyhow::Result<T>;

fn failure<T>() -> Outcome<T> {
    Err(anyhow!("disk full")).context("cannot save")
}

fn link() -> Resource {
    Resource::new("docs://guide", "guide").unwrap()
}

/// Makes a tool and a resource of each name, which return the value.
macro_rules! returning {
    ($($name:ident: $type:ty = $value:expr;)*) => {
        mod tools {
            use super::*;
            $(/// Returns a value.
            #[tool]
            pub(super) fn $name() -> $type { $value })*
        }

        mod resources {
            use super::*;
            $(/// Returns a value.
            #[resource]
            pub(super) async fn $name() -> $type { $value })*
        }

        registry!(Both = [$(tools::$name, resources::$name),*]);
    };
}

returning! {
    owned: String = "a".to_owned();
    borrowed: &'static str = "a";
    either: Cow<'static, str> = "a".into();
    some_text: Option<String> = Some("a".into());
    fallible: Outcome<Option<String>> = Ok(Some("a".into()));
    number: f64 = 0.5;
    boolean: bool = true;
    image: Vec<u8> = PNG.to_vec();
    audio: &'static [u8] = WAV;
    blob: Bytes = Bytes::from_static(&[0, 1, 2]);
    object: Point = Point { x: 1 };
    list: Vec<String> = vec!["a".into()];
    any_json: Value = json!({ "x": 1 });
    some_object: Outcome<Option<Point>> = Ok(Some(Point { x: 1 }));
    no_object: Option<Point> = None;
    no_text: Option<String> = None;
    no_content: Option<Content> = None;
    linked: Resource = link();
    several: Outcome<Vec<ResourceContents>> = Ok(vec![
        ResourceContents::text("docs://a.md", "# A")?,
        ResourceContents::bytes("docs://b", PNG)?,
    ]);
    typed: Outcome<Content> = Ok(Content::bytes(PNG).with_mime_type("application/x-own")?);
    failing: Outcome<Point> = failure();
    failing_plainly: Result<String, &'static str> = Err("no luck");
    failing_inside: Outcome<Outcome<Point>> = Ok(failure());
    refusing: mcp_runtime::Result<String> = Err(Error::invalid_params("ask nicely"));
    custom: mcp_runtime::Result<String> = Err(Error::custom(7, "odd").with_data(json!([1])));
    panicking: String = panic!("the password is swordfish");
}

/// Returns nothing.
#[tool]
fn unit() {}

/// Returns annotated blocks.
#[tool]
fn annotated() -> Outcome<Vec<Content>> {
    let notes = Annotations::new().with_audience([Role::User])?.with_priority(0.9)?;
    let embedded = ResourceContents::text("docs://a.md", "# A")?;
    let blocks = [
        Content::text("a"),
        Content::bytes(PNG),
        Content::bytes(WAV),
        link().into(),
        embedded.into(),
    ];
    Ok(blocks.map(|block| block.with_annotations(notes.clone())).into())
}

/// Mixes structured output with content.
#[tool]
fn mixed() -> mcp_runtime::Result<ToolResult> {
    Ok(ToolResult::structured(&[1, 2])?.with_content(Content::bytes(PNG)))
}

/// One line.
#[prompt]
fn line() -> &'static str {
    "Hello."
}

/// A dialogue.
#[prompt]
fn dialogue() -> Vec<Message> {
    vec![Message::user(Content::bytes(PNG)), Message::assistant("A cat.")]
}

/// Fails.
#[prompt]
fn broken() -> Outcome<String> {
    failure()
}

registry!(All = [Both, unit, annotated, mixed, line, dialogue, broken]);

/// A handshake client's results have no members but those of their method.
fn wire() -> Wire {
    Wire::new(&server![All].build().unwrap(), HANDSHAKE)
}

fn text_result(text: &str) -> Value {
    json!({ "content": [{ "type": "text", "text": text }] })
}

#[test]
fn text_numbers_and_booleans_are_text_and_nothing_else() {
    let mut wire = wire();
    let texts = ["owned", "borrowed", "either", "some_text", "fallible"].map(|name| (name, "a"));
    for (name, text) in texts.into_iter().chain([("number", "0.5"), ("boolean", "true")]) {
        assert_eq!(wire.call(name, json!({})), text_result(text));
        assert_eq!(wire.listed("tools/list", name).get("outputSchema"), None);
        let uri = format!("file://{name}");
        assert_eq!(wire.read(&uri), json!({ "uri": uri, "mimeType": "text/plain", "text": text }));
        assert_eq!(wire.listed("resources/list", name)["mimeType"], "text/plain");
    }
}

#[test]
fn the_unit_type_is_empty_content() {
    assert_eq!(wire().call("unit", json!({})), json!({ "content": [] }));
}

#[test]
fn a_tools_bytes_are_an_image_audio_or_a_blob_by_their_type() {
    let mut wire = wire();
    for (name, mime_type, bytes) in [("image", "image/png", PNG), ("audio", "audio/x-wav", WAV)] {
        let block = json!({ "type": name, "mimeType": mime_type, "data": STANDARD.encode(bytes) });
        assert_eq!(wire.call(name, json!({})), json!({ "content": [block] }));
    }
    let resource = json!({ "uri": "attachment://result", "mimeType": "application/octet-stream", "blob": "AAEC" });
    assert_eq!(
        wire.call("blob", json!({})),
        json!({ "content": [{ "type": "resource", "resource": resource }] })
    );
}

#[test]
fn a_resources_bytes_are_a_blob() {
    let mut wire = wire();
    for (uri, mime_type, bytes) in [
        ("file://image", "image/png", PNG),
        ("file://audio", "audio/x-wav", WAV),
        ("file://blob", "application/octet-stream", &[0, 1, 2]),
        ("file://typed", "application/x-own", PNG),
    ] {
        assert_eq!(
            wire.read(uri),
            json!({ "uri": uri, "mimeType": mime_type, "blob": STANDARD.encode(bytes) })
        );
    }
}

#[test]
fn data_is_structured_with_the_same_json_as_text() {
    let mut wire = wire();
    for (name, structured) in [
        ("object", json!({ "x": 1 })),
        ("list", json!({ "result": ["a"] })),
        ("any_json", json!({ "result": { "x": 1 } })),
        ("some_object", json!({ "result": { "x": 1 } })),
        ("no_object", json!({ "result": null })),
    ] {
        let mut expected = text_result(&structured.to_string());
        expected["structuredContent"] = structured.clone();
        assert_eq!(wire.call(name, json!({})), expected);
        assert!(jsonschema::is_valid(
            &wire.listed("tools/list", name)["outputSchema"],
            &structured
        ));
    }
}

#[test]
fn a_resources_data_is_json_text_that_is_never_wrapped() {
    let mut wire = wire();
    for (name, text) in
        [("object", r#"{"x":1}"#), ("some_object", r#"{"x":1}"#), ("list", r#"["a"]"#)]
    {
        let uri = format!("file://{name}");
        assert_eq!(
            wire.read(&uri),
            json!({ "uri": uri, "mimeType": "application/json", "text": text })
        );
        assert_eq!(wire.listed("resources/list", name)["mimeType"], "application/json");
    }
}

#[test]
fn none_is_no_result_from_a_tool_and_not_found_from_a_resource() {
    let mut wire = wire();
    for name in ["no_text", "no_content"] {
        assert_eq!(wire.call(name, json!({})), text_result("no result"));
    }
    for uri in ["file://no_text", "file://no_content", "file://no_object"] {
        let error = wire.read_error(uri);
        assert_eq!((&error["code"], &error["data"]), (&json!(-32002), &json!({ "uri": uri })));
    }
}

#[test]
fn every_kind_of_block_carries_annotations() {
    let result = wire().call("annotated", json!({}));
    assert_eq!(
        each(&result["content"], "type"),
        json!(["text", "image", "audio", "resource_link", "resource"])
    );
    let notes = json!({ "audience": ["user"], "priority": 0.9 });
    assert_eq!(each(&result["content"], "annotations"), Value::Array(vec![notes; 5]));
    assert_eq!(result.get("structuredContent"), None);
}

#[test]
fn a_resource_gives_several_contents_or_a_link() {
    let mut wire = wire();
    let contents =
        wire.result("resources/read", json!({ "uri": "file://several" }))["contents"].take();
    assert_eq!(each(&contents, "uri"), json!(["docs://a.md", "docs://b"]));
    assert_eq!(each(&contents, "mimeType"), json!(["text/markdown", "image/png"]));
    assert_eq!(
        wire.read("file://linked"),
        json!({ "uri": "file://linked", "mimeType": "text/uri-list", "text": "docs://guide" })
    );
}

#[test]
fn a_whole_result_mixes_structured_output_with_content() {
    let result = wire().call("mixed", json!({}));
    assert_eq!(result["structuredContent"], json!({ "result": [1, 2] }));
    assert_eq!(each(&result["content"], "type"), json!(["text", "image"]));
}

#[test]
fn an_error_reaches_the_client_with_its_causes() {
    let mut wire = wire();
    let saving = "cannot save: disk full";
    for (name, message) in
        [("failing", saving), ("failing_inside", saving), ("failing_plainly", "no luck")]
    {
        let mut expected = text_result(message);
        expected["isError"] = true.into();
        assert_eq!(wire.call(name, json!({})), expected);
        assert_eq!(
            wire.read_error(&format!("file://{name}")),
            json!({ "code": -32603, "message": message })
        );
    }
    assert_eq!(
        wire.error("prompts/get", json!({ "name": "broken" })),
        json!({ "code": -32603, "message": saving })
    );
}

#[test]
fn the_frameworks_error_picks_its_code_except_from_a_tool() {
    let mut wire = wire();
    assert_eq!(
        wire.read_error("file://refusing"),
        json!({ "code": -32602, "message": "ask nicely" })
    );
    assert_eq!(
        wire.read_error("file://custom"),
        json!({ "code": 7, "message": "odd", "data": [1] })
    );
    assert_eq!(wire.refusal("refusing", json!({})), "ask nicely");
}

#[test]
fn masking_hides_failures_but_not_refusals() {
    let mut wire = connect(server![All].mask_errors().build());
    assert_eq!(tests::without_id(&wire.refusal("failing", json!({}))), tests::MASKED);
    assert_eq!(tests::without_id(&wire.read_error("file://failing")["message"]), tests::MASKED);
    let error = wire.error("prompts/get", json!({ "name": "broken" }));
    assert_eq!(tests::without_id(&error["message"]), tests::MASKED);
    assert_eq!(wire.refusal("refusing", json!({})), "ask nicely");
}

#[test]
fn a_panic_is_an_internal_error_that_tells_nothing() {
    let mut wire = wire();
    for error in [
        wire.error("tools/call", json!({ "name": "panicking" })),
        wire.read_error("file://panicking"),
    ] {
        assert_eq!(error["code"], -32603);
        assert!(!error.to_string().contains("swordfish"), "{error}");
    }
    assert_eq!(wire.text("owned", json!({})), "a");
}

#[test]
fn a_prompt_is_one_user_message_or_the_messages_given() {
    let mut wire = wire();
    let message = json!({ "role": "user", "content": { "type": "text", "text": "Hello." } });
    assert_eq!(
        wire.result("prompts/get", json!({ "name": "line" })),
        json!({ "description": "One line.", "messages": [message] })
    );
    let messages = wire.result("prompts/get", json!({ "name": "dialogue" }))["messages"].take();
    assert_eq!(each(&messages, "role"), json!(["user", "assistant"]));
    assert_eq!(each(&each(&messages, "content"), "type"), json!(["image", "text"]));
}
