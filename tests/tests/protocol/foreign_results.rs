//! A result from elsewhere is read, and passed on, whole.

use mcp_runtime::prelude::*;
use serde_json::{Value, json};
use tests::{HANDSHAKE, wire::Wire};

/// A result of a later revision, or of a server with extensions.
fn foreign() -> Value {
    json!({
        "content": [
            { "type": "text", "text": "Done.", "language": "en" },
            { "type": "image", "data": "aGk=", "mimeType": "image/png", "annotations": { "priority": 0.5, "alt": "hi" } },
            { "type": "resource", "resource": { "uri": "a://b", "text": "c", "etag": "7" } },
            { "type": "resource_link", "uri": "a://d", "name": "d", "expires": { "days": 2 } },
            { "type": "chart", "data": [1, null], "text": 3, "_meta": { "com.example/id": 1 } },
        ],
        "structuredContent": { "count": 2 },
        "isError": true,
        "cost": { "tokens": 12 },
        "_meta": { "com.example/trace": "t1" },
    })
}

#[test]
fn unknown_fields_and_blocks_come_back() {
    let result: ToolResult = serde_json::from_value(foreign()).unwrap();
    assert_eq!((result.text().as_str(), result.is_error()), ("Done.", true));
    assert_eq!(result.content()[1].as_bytes(), Some(&b"hi"[..]));
    assert_eq!(serde_json::to_value(&result).unwrap(), foreign());
}

#[test]
fn a_tool_passes_a_result_on_whole() {
    /// Asks another server.
    #[tool]
    fn forward(ctx: RequestContext) -> mcp_runtime::Result<ToolResult> {
        ctx.set_result_meta("com.example/hops", 1)?;
        Ok(serde_json::from_value(foreign())?)
    }

    let mut wire = Wire::new(&server![forward].build().unwrap(), HANDSHAKE);
    let mut expected = foreign();
    expected["_meta"]["com.example/hops"] = 1.into();
    assert_eq!(wire.call("forward", json!({})), expected);
}

#[test]
fn structured_content_keeps_its_digits_and_its_order() {
    let text = r#"{"content":[],"structuredContent":{"z":36893488147419103233,"a":1.10}}"#;
    let result: ToolResult = serde_json::from_str(text).unwrap();
    assert_eq!(serde_json::to_string(&result).unwrap(), text);
}

#[test]
fn the_stamps_of_the_sender_are_no_part_of_a_result() {
    let server = json!({ "io.modelcontextprotocol/serverInfo": { "name": "a", "version": "1" } });
    let text = json!({ "type": "text", "text": "a", "annotations": null });
    let stamped = json!({ "content": [text], "resultType": "complete", "_meta": server });
    let result: ToolResult = serde_json::from_value(stamped).unwrap();
    assert_eq!(result, ToolResult::new([Content::text("a")]));
}

#[test]
fn what_is_no_result_is_refused_with_the_cause() {
    for (json, cause) in [
        (json!({}), "missing field `content`"),
        (json!({ "content": [{ "text": "a" }] }), "missing field `type`"),
        (json!({ "content": [{ "type": "text" }] }), "not a complete `text` block"),
        (json!({ "content": [], "isError": "yes" }), "`isError`: invalid type"),
    ] {
        let error = serde_json::from_value::<ToolResult>(json).unwrap_err().to_string();
        assert!(error.contains(cause), "{error}");
    }
}
