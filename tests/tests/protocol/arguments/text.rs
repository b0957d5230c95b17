//! Values that are written as text, and maps.

use std::collections::BTreeMap;

use chrono::{DateTime, NaiveDate, NaiveDateTime, Utc};
use indexmap::IndexMap;
use mcp_runtime::{DynamicTool, prelude::*};
use serde::{Deserialize, Deserializer};
use serde_json::{Value, json, value::RawValue};
use tests::wire::Wire;

use crate::client::{Client, connect};

/// Takes formats.
#[tool(read_only)]
fn formats(
    at: Option<DateTime<Utc>>,
    local: Option<NaiveDateTime>,
    day: Option<NaiveDate>,
    id: Option<uuid::Uuid>,
    link: Option<url::Url>,
) -> String {
    json!([at, local, day, id, link]).to_string()
}

#[data]
#[serde(tag = "op", rename_all = "lowercase")]
enum Edit {
    Replace { lines: BTreeMap<u32, String> },
    Schedule { at: DateTime<Utc>, until: Option<NaiveDate> },
}

/// Edits a file.
#[tool(read_only)]
fn edit(edit: Edit) -> String {
    json!(edit).to_string()
}

/// Sorts.
#[tool]
fn sort(by: IndexMap<String, i32>) -> String {
    format!("{by:?}")
}

/// Stores bytes.
#[tool]
fn store(#[arg(len = ..=5)] data: Vec<u8>, colour: Option<[u8; 3]>) -> String {
    format!("{data:?} {colour:?}")
}

/// Says it back.
#[tool]
fn say(text: String, more: Option<BTreeMap<String, Value>>) -> String {
    json!([text, more]).to_string()
}

#[data(input)]
#[serde(untagged)]
enum OneOrMany {
    One(String),
    Many(Vec<String>),
}

fn with_commas<'de, D: Deserializer<'de>>(from: D) -> Result<Vec<String>, D::Error> {
    Ok(match OneOrMany::deserialize(from)? {
        OneOrMany::One(text) => text.split(',').map(String::from).collect(),
        OneOrMany::Many(items) => items,
    })
}

#[data(input)]
struct Tagging {
    #[serde(deserialize_with = "with_commas")]
    #[schemars(with = "OneOrMany")]
    tags: Vec<String>,
}

/// Tags.
#[tool]
fn tag(#[arg(flatten)] tagging: Tagging) -> String {
    tagging.tags.join(" + ")
}

#[data(input)]
struct Forwarded {
    #[schemars(with = "Value")]
    body: Box<RawValue>,
}

/// Passes JSON on.
#[tool]
fn forward(#[arg(flatten)] forwarded: Forwarded) -> String {
    forwarded.body.get().to_owned()
}

/// Books by tag.
#[resource(uri = "books://{shelves}/all{?tags,note,more*}")]
fn books(
    shelves: Vec<u8>,
    tags: Option<Vec<String>>,
    note: Option<String>,
    more: Option<Vec<String>>,
) -> Value {
    json!([shelves, tags, note, more])
}

fn wire() -> Wire {
    connect(server![formats, edit, sort, store, say, tag, forward, books].build())
}

#[test]
fn an_error_in_a_format_shows_the_form() {
    let mut wire = wire();
    assert_eq!(
        wire.refusal("formats", json!({ "at": "2026-03-04" })),
        "invalid argument `at`: expected a date and time with an offset, such as \
         \"2026-03-04T09:30:00Z\", found \"2026-03-04\" (premature end of input)"
    );
    for name in ["at", "local", "day", "id", "link"] {
        let refusal = wire.refusal("formats", json!({ name: "soon" }));
        let example = refusal.split('"').nth(1).unwrap();
        assert!(wire.text("formats", json!({ name: example })).contains(example), "{refusal}");
    }
    let buffered =
        wire.refusal("edit", json!({ "edit": { "op": "schedule", "at": "2026-03-04" } }));
    assert!(buffered.contains("2026-03-04T09:30:00Z"), "{buffered}");
}

#[test]
fn a_blank_for_an_optional_format_leaves_it_out() {
    let mut wire = wire();
    let blanks = json!({ "at": "", "local": "null", "day": "", "id": "", "link": "" });
    assert_eq!(wire.json("formats", blanks), json!([null, null, null, null, null]));
    let edit = json!({ "op": "schedule", "at": "2026-03-04T09:30:00Z", "until": "" });
    assert_eq!(wire.json("edit", json!({ "edit": edit }))["until"], Value::Null);
}

#[test]
fn keys_keep_the_order_in_which_they_were_sent() {
    let sent = r#"{"year":"-1","author":1}"#;
    assert_eq!(
        wire().as_written("sort", &format!(r#"{{"by":{sent}}}"#)).unwrap(),
        r#"{"year": -1, "author": 1}"#
    );

    let server = server![].build().unwrap();
    let tool =
        DynamicTool::new("sort", |by: IndexMap<String, i32>, _| async move { format!("{by:?}") });
    server.catalog().add_tool(tool).unwrap();
    assert_eq!(
        connect(Ok(server)).as_written("sort", sent).unwrap(),
        r#"{"year": -1, "author": 1}"#
    );
}

#[test]
fn a_map_with_integer_keys_is_read_inside_a_tagged_enum() {
    let (mut wire, edit) = (wire(), json!({ "op": "replace", "lines": { "12": "x" } }));
    assert_eq!(wire.json("edit", json!({ "edit": edit })), edit);
    let twins = json!({ "op": "replace", "lines": { "07": "x", "7": "y" } });
    assert!(
        wire.refusal("edit", json!({ "edit": twins }))
            .starts_with("invalid argument `edit.lines.07`")
    );
}

#[test]
fn an_empty_array_is_taken_for_an_empty_object() {
    let mut wire = wire();
    assert_eq!(wire.json("say", json!({ "text": "a", "more": [] })), json!(["a", {}]));
    assert!(
        wire.refusal("say", json!({ "text": "a", "more": [1] }))
            .ends_with("expected an object, found an array")
    );
}

#[test]
fn half_a_character_is_called_that() {
    let mut wire = wire();
    for sent in [
        r#"{"text":"cut off \ud83d"}"#,
        r#"{"text":"\ude00"}"#,
        r#"{"text":"","more":{"\ud83d":1}}"#,
        r#"{"text":"","more":{"a":["\ud83dx"]}}"#,
    ] {
        let refusal = wire.as_written("say", sent).unwrap_err();
        assert!(
            refusal.starts_with("invalid argument `") && refusal.contains("half a character"),
            "{refusal}"
        );
    }
    assert_eq!(wire.as_written("say", r#"{"text":"\ud83d\ude00"}"#).unwrap(), r#"["😀",null]"#);
}

#[test]
fn bytes_come_as_base64_or_as_numbers() {
    let mut strict = connect(server![store].strict_arguments().build());
    let schema = strict.input_schema("store");
    for data in [json!("aGVsbG8="), json!([104, 101, 108, 108, 111])] {
        let arguments = json!({ "data": data });
        assert!(jsonschema::is_valid(&schema, &arguments), "{schema}");
        assert_eq!(strict.text("store", arguments), "[104, 101, 108, 108, 111] None");
    }
    assert!(schema["properties"]["data"].to_string().contains("base64"));
}

#[test]
fn a_string_for_bytes_is_a_list_in_json_or_else_base64() {
    let mut wire = wire();
    assert_eq!(wire.text("store", json!({ "data": "[1,2]" })), "[1, 2] None");
    assert_eq!(wire.text("store", json!({ "data": "1234" })), "[215, 109, 248] None");
    assert_eq!(wire.text("store", json!({ "data": "true" })), "[182, 187, 158] None");
    for (arguments, problem) in [
        (
            json!({ "data": "ab-_" }),
            r#"`data`: expected padded base64, a data URI, or an array of numbers from 0 to 255, found "ab-_": `-` cannot stand at offset 2"#,
        ),
        (
            json!({ "data": "hello" }),
            r#"`data`: expected padded base64, a data URI, or an array of numbers from 0 to 255, found "hello": it is cut short, or its padding is wrong"#,
        ),
        (json!({ "data": "aGVsbG8h" }), "`data`: must have at most 5 bytes, found 6"),
        (json!({ "data": [], "colour": "blue" }), r#"`colour`: expected an array, found "blue""#),
    ] {
        assert_eq!(wire.refusal("store", arguments), format!("invalid argument {problem}"));
    }
}

#[test]
fn a_field_with_its_own_reader_takes_what_its_schema_says() {
    let mut wire = wire();
    for tags in [json!("a,b"), json!(["a", "b"])] {
        assert_eq!(wire.text("tag", json!({ "tags": tags })), "a + b");
    }
}

#[test]
fn a_raw_value_is_the_text_that_was_sent() {
    let body = r#"{"z": 1.50, "a": [25000000000000000001]}"#;
    assert_eq!(wire().as_written("forward", &format!(r#"{{"body":{body}}}"#)).unwrap(), body);
}

#[test]
fn a_list_in_a_uri_has_commas_between_its_items() {
    let mut wire = wire();
    for (uri, read) in [
        ("books://1,2/all?tags=sea,war", json!([[1, 2], ["sea", "war"], null, null])),
        (
            "books://1/all?tags=sea%2Cwar,art&tags=law",
            json!([[1], ["sea,war", "art", "law"], null, null]),
        ),
        ("books://1/all?note=a,b&more=c,d", json!([[1], null, "a,b", ["c,d"]])),
    ] {
        assert_eq!(wire.read(uri)["text"], read.to_string());
    }
}
