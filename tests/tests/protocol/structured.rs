//! Structured results, and what a result may hold and how much.

use std::{
    collections::BTreeMap,
    io::{BufRead, BufReader, Write, pipe},
};

use mcp_runtime::{DynamicTool, LogLevel, Structured, prelude::*};
use serde_json::{Value, json};
use tests::STATELESS;

use crate::client::{Client, PNG, connect, each};

#[data]
struct Issue {
    number: u64,
}

/// Closes an issue.
#[tool]
fn close(number: u64) -> Structured<Issue> {
    Structured::new(Issue { number }).with_text(format!("Closed #{number}"))
}

/// Lists the numbers up to one, if it is given.
#[tool]
fn count(to: Option<u32>) -> Option<Structured<Vec<u32>>> {
    to.map(|to| Structured::new((1..=to).collect()))
}

#[test]
fn a_structured_result_has_the_schema_of_its_value_and_words_of_its_own() {
    let mut wire = connect(server![close].build());
    assert_eq!(wire.listed("tools/list", "close")["outputSchema"]["required"], json!(["number"]));
    let result = wire.call("close", json!({ "number": 4 }));
    assert_eq!(result["content"], json!([{ "type": "text", "text": "Closed #4" }]));
    assert_eq!(result["structuredContent"], json!({ "number": 4 }));
}

#[test]
fn an_optional_structured_result_always_fits_its_schema() {
    let mut wire = connect(server![count].build());
    let schema = wire.listed("tools/list", "count")["outputSchema"].take();
    for (arguments, value) in [(json!({ "to": 2 }), json!([1, 2])), (json!({}), Value::Null)] {
        let result = wire.call("count", arguments);
        assert_eq!(result["structuredContent"], json!({ "result": value }));
        assert!(jsonschema::is_valid(&schema, &result["structuredContent"]));
    }
}

#[test]
fn output_schemas_can_be_left_out_of_the_list() {
    let mut wire = connect(server![close].without_output_schemas().build());
    assert_eq!(wire.listed("tools/list", "close").get("outputSchema"), None);
    assert_eq!(wire.call("close", json!({ "number": 4 }))["structuredContent"]["number"], 4);
}

#[test]
fn a_dynamic_tool_has_the_output_schema_of_its_type() {
    let tool = DynamicTool::new("first", |(), _| async { Structured::new(Issue { number: 1 }) });
    let mut wire = connect(server![].tool(tool.alias("oldest")).build());
    assert_eq!(wire.listed("tools/list", "first")["outputSchema"]["required"], json!(["number"]));
    assert_eq!(wire.json("oldest", json!({})), json!({ "number": 1 }));
}

#[cfg(feature = "full")]
#[test]
fn a_declared_output_schema_is_sent_and_enforced() {
    let echo = |arguments: BTreeMap<String, Value>, _| async move {
        if arguments.is_empty() {
            Ok(ToolResult::default())
        } else {
            ToolResult::structured(&arguments)
        }
    };
    let schema = json!({ "type": "object", "properties": { "id": { "type": "integer" } } });
    let mut wire = connect(
        server![].tool(DynamicTool::new("echo", echo).output_schema(schema.clone())).build(),
    );
    assert_eq!(wire.listed("tools/list", "echo")["outputSchema"], schema);
    assert_eq!(wire.json("echo", json!({ "id": 1 })), json!({ "id": 1 }));
    assert!(wire.refusal("echo", json!({ "id": "x" })).contains("`id`"));
    assert!(wire.refusal("echo", json!({})).contains("not structured"));

    let list = DynamicTool::new("echo", echo).output_schema(json!({ "type": "array" }));
    assert!(server![].tool(list).build().unwrap_err().message().contains("`output_schema`"));
}

#[data(output)]
struct Report {
    by_region: BTreeMap<&'static str, Vec<Option<f32>>>,
    mean: f64,
}

/// Divides by its arguments.
#[tool]
fn report(first: f32, second: f64) -> Report {
    Report { by_region: [("north", vec![None, Some(1.0 / first)])].into(), mean: 0.0 / second }
}

#[test]
fn a_number_that_is_not_finite_is_an_error_that_names_its_field() {
    let mut wire = connect(server![report].build());
    assert_eq!(
        wire.refusal("report", json!({ "first": 0, "second": 1 })),
        "the result has no JSON form: `by_region.north[1]`: inf is not a finite number"
    );
    assert!(wire.refusal("report", json!({ "first": 1, "second": 0 })).contains("`mean`: NaN"));
    assert_eq!(
        wire.json("report", json!({ "first": 2, "second": 1 })),
        json!({ "by_region": { "north": [null, 0.5] }, "mean": 0.0 })
    );
    assert!(ToolResult::structured(&[f64::NAN]).is_err());
}

/// Gives each text as a block, and then an image.
#[tool]
fn say(texts: Vec<String>, ctx: RequestContext) -> Vec<Content> {
    ctx.log(LogLevel::Info, &texts);
    texts.into_iter().map(Content::text).chain([Content::bytes(PNG)]).collect()
}

#[test]
fn text_past_the_limit_is_cut_at_a_character() {
    let mut wire = connect(server![say].limits(|limits| limits.result_bytes = Some(6)).build());
    let mut texts = |texts| each(&wire.call("say", json!({ "texts": texts }))["content"], "text");
    assert_eq!(texts(json!(["abc", "def"])), json!(["abc", "def", null]));
    assert_eq!(
        texts(json!(["abc", "éé", "x"])),
        json!(["abc", "é", null, "[cut: these are the first 5 of 8 bytes]"])
    );
}

#[test]
fn a_structured_result_past_the_limit_is_an_error() {
    let mut wire = connect(server![count].limits(|limits| limits.result_bytes = Some(16)).build());
    assert_eq!(wire.json("count", json!({ "to": 2 })), json!({ "result": [1, 2] }));
    assert_eq!(
        wire.refusal("count", json!({ "to": 3 })),
        "the tool ran, but its result is 18 bytes, and the limit is 16: ask for less"
    );
}

/// Gives the bytes that it is given.
#[tool]
fn picture(bytes: Vec<u8>) -> Vec<u8> {
    bytes
}

#[test]
fn only_the_images_that_models_take_become_image_blocks() {
    let mut wire = connect(server![picture].build());
    let mut block =
        |bytes: &[u8]| wire.call("picture", json!({ "bytes": bytes }))["content"][0].take();
    for common in [PNG, b"\xff\xd8\xff\xe0", b"GIF89a", b"RIFF\0\0\0\0WEBPVP8 "] {
        assert_eq!(block(common)["type"], "image");
    }
    for (other, mime_type) in
        [(&b"II*\0\x08\0\0\0\0\0\0\0"[..], "image/tiff"), (b"BM\0\0", "image/bmp")]
    {
        assert_eq!(block(other)["resource"]["mimeType"], mime_type);
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn the_line_breaks_of_unicode_are_escaped() {
    const TEXT: &str = "a\u{2028}b\u{2029}c\u{85}d…\u{a0}";
    let ((requests, mut input), (output, replies)) = (pipe().unwrap(), pipe().unwrap());
    let params = json!({ "name": "say", "arguments": { "texts": [TEXT] } });
    let mut request = tests::request(STATELESS, &json!({}), 1, "tools/call", params);
    request["params"]["_meta"]["io.modelcontextprotocol/logLevel"] = "info".into();
    writeln!(input, "{request}").unwrap();
    tokio::spawn(server![say].serve_streams(requests, replies));

    let lines: Vec<_> = BufReader::new(output).lines().take(2).map(Result::unwrap).collect();
    for (line, place) in lines.iter().zip(["/params/data/0", "/result/content/0/text"]) {
        assert!(line.contains("a\\u2028b\\u2029c\\u0085d…\u{a0}"), "{line}");
        assert_eq!(serde_json::from_str::<Value>(line).unwrap().pointer(place).unwrap(), TEXT);
    }
    assert_eq!(lines.len(), 2);
}
