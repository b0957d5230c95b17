//! Every kind of parameter, and every key of `#[arg]`.

use std::{collections::BTreeMap, num::NonZeroU8, path::PathBuf};

use mcp_runtime::prelude::*;
use serde_json::{Value, json};
use tests::wire::Wire;

use crate::client::{Client, connect};

type Greeting = State<String>;
type MaybeCount = Option<u32>;
type Ctx = RequestContext;

/// Greets.
#[tool(read_only)]
async fn aliased(greeting: Greeting, count: MaybeCount, ctx: Ctx) -> String {
    format!("{} {count:?} {}", *greeting, ctx.revision())
}

/// Borrows.
#[tool]
async fn borrowed(name: &str, numbers: &[u8], title: Option<&str>) -> String {
    format!("{name} {numbers:?} {title:?}")
}

const PAGE: u32 = 25;

/// Has defaults.
#[tool]
fn defaults(
    #[arg(default = PAGE * 2)] size: u32,
    #[arg(default = "en")] language: String,
    #[arg(default = 0.1)] ratio: f32,
    #[arg(default = -1)] offset: Option<i8>,
    #[arg(default = vec![1, 2], name = "row-ids")] rows: Vec<u8>,
) -> String {
    format!("{size} {language} {ratio} {offset:?} {rows:?}")
}

/// Has constraints.
#[tool(read_only)]
fn constrained(
    #[arg(range = 1..10)] level: Option<i32>,
    #[arg(range = 0.0..1.0)] share: Option<f64>,
    #[arg(len = 1..=3, pattern = "^[a-zé]*$")] code: Option<String>,
    #[arg(len = ..=1)] list: Option<Vec<bool>>,
) -> Value {
    json!([level, share, code, list])
}

#[data]
struct Line {
    #[schemars(length(min = 2), regex(pattern = "^[A-Z]+$"))]
    sku: String,
    #[schemars(length(max = 2), inner(range(max = 9)))]
    #[serde(default)]
    sizes: Vec<u32>,
}

/// Has constraints deep inside.
#[tool]
fn nested(carts: BTreeMap<String, Vec<Option<Line>>>) -> usize {
    carts.len()
}

#[data]
struct Paging {
    /// The first row.
    start: u32,
    #[serde(default)]
    #[schemars(range(max = 50))]
    rows: u32,
}

#[data]
struct Labelled {
    name: String,
    #[serde(flatten)]
    labels: BTreeMap<String, Value>,
}

/// Takes a struct's fields.
#[tool]
fn paged(query: String, #[arg(flatten)] Paging { start, rows }: Paging) -> String {
    format!("{query} {start} {rows}")
}

/// Takes any name.
#[tool]
fn labelled(id: u8, #[arg(flatten)] item: Labelled) -> String {
    json!([id, item]).to_string()
}

/// Takes types of the standard library.
#[tool]
fn standard(letter: char, path: PathBuf, count: NonZeroU8, host: std::net::Ipv4Addr) -> String {
    format!("{letter} {} {count} {host}", path.display())
}

#[cfg(feature = "full")]
fn contact_schema() -> Value {
    json!({
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        "type": "object",
        "$defs": { "digits": { "type": "string", "pattern": "^[0-9]+$" } },
        "properties": { "phone": { "$ref": "#/$defs/digits" }, "email": { "type": "string" } },
        "oneOf": [{ "required": ["phone"] }, { "required": ["email"] }],
        "additionalProperties": false,
    })
}

/// Has a schema of its own.
#[cfg(feature = "full")]
#[tool(input_schema = contact_schema())]
fn contact(phone: Option<String>, email: Option<String>) -> Option<String> {
    phone.or(email)
}

/// Summarizes.
#[prompt(title = "Summary")]
fn summarize(
    /// What about.
    topic: String,
    #[arg(flatten)] paging: Paging,
    #[arg(default = 50)] words: u32,
) -> String {
    format!("{topic} {} {words}", paging.start)
}

fn wire() -> Wire {
    let server = server![
        aliased,
        borrowed,
        defaults,
        constrained,
        nested,
        paged,
        labelled,
        standard,
        #[cfg(feature = "full")]
        contact,
        summarize
    ];
    connect(server.state("hello".to_owned()).build())
}

#[test]
fn an_alias_is_what_it_stands_for() {
    let mut wire = wire();
    let properties = json!({ "count": { "type": "integer", "minimum": 0 } });
    assert_eq!(wire.input_schema("aliased"), json!({ "type": "object", "properties": properties }));
    assert_eq!(wire.text("aliased", json!({})), "hello None 2026-07-28");
}

#[test]
fn a_reference_is_read_like_its_owned_type() {
    let mut wire = wire();
    assert_eq!(wire.input_schema("borrowed")["required"], json!(["name", "numbers"]));
    let arguments = json!({ "name": "a\"\nb", "numbers": [1], "title": "c" });
    assert_eq!(wire.text("borrowed", arguments), "a\"\nb [1] Some(\"c\")");
}

#[test]
fn a_default_is_advertised_and_applied() {
    let mut wire = wire();
    let schema = wire.input_schema("defaults");
    let shown = ["size", "language", "ratio", "offset", "row-ids"]
        .map(|name| &schema["properties"][name]["default"]);
    assert_eq!(json!(shown), json!([50, "en", 0.1, -1, [1, 2]]));
    assert_eq!(schema.get("required"), None);
    assert_eq!(wire.text("defaults", json!({})), "50 en 0.1 Some(-1) [1, 2]");
    let given = json!({ "size": 0, "language": "", "ratio": 2, "offset": 3, "row-ids": [] });
    assert_eq!(wire.text("defaults", given), "0  2 Some(3) []");
}

#[test]
fn constraints_are_advertised() {
    assert_eq!(
        wire().input_schema("constrained")["properties"],
        json!({
            "level": { "type": "integer", "minimum": 1, "maximum": 9, "description": "From 1 to 9." },
            "share": { "type": "number", "minimum": 0.0, "exclusiveMaximum": 1.0, "description": "At least 0.0 and less than 1.0." },
            "code": { "type": "string", "minLength": 1, "maxLength": 3, "pattern": "^[a-zé]*$",
                "description": "1 to 3 characters. Must match `^[a-zé]*$`." },
            "list": { "type": "array", "items": { "type": "boolean" }, "maxItems": 1, "description": "At most 1 item." },
        })
    );
}

#[test]
fn constraints_are_enforced_to_the_edge() {
    let mut wire = wire();
    let edge = json!({ "level": 9, "share": 0, "code": "ééé", "list": [true] });
    assert_eq!(wire.json("constrained", edge)["result"], json!([9, 0.0, "ééé", [true]]));
    for (name, value, problem) in [
        ("level", json!(10), "must be at most 9, found 10"),
        ("level", json!(0), "must be at least 1, found 0"),
        ("share", json!(1), "must be less than 1.0, found 1"),
        ("code", json!(""), "must have at least 1 character, found 0"),
        ("code", json!("abcd"), "must have at most 3 characters, found 4"),
        ("code", json!("A"), r#"must match `^[a-zé]*$`, found "A""#),
        ("list", json!("[true,true]"), "must have at most 1 item, found 2"),
    ] {
        let refusal = wire.refusal("constrained", json!({ name: value }));
        assert_eq!(refusal, format!("invalid argument `{name}`: {problem}"));
    }
}

#[test]
fn the_constraints_of_a_nested_type_are_enforced_at_every_depth() {
    let (mut wire, cart) = (wire(), |line| json!({ "carts": { "any key": [null, line] } }));
    assert_eq!(wire.text("nested", cart(json!({ "sku": "AB", "sizes": [9] }))), "1");
    for (line, message) in [
        (json!({ "sku": "A" }), "sku`: must have at least 2 characters, found 1"),
        (json!({ "sku": "ab" }), r#"sku`: must match `^[A-Z]+$`, found "ab""#),
        (json!({ "sku": "AB", "sizes": [1, 10] }), "sizes[1]`: must be at most 9, found 10"),
        (json!({ "sku": "AB", "sizes": [1, 1, 1] }), "sizes`: must have at most 2 items, found 3"),
    ] {
        let refusal = wire.refusal("nested", cart(line));
        assert_eq!(refusal, format!("invalid argument `carts.any key[1].{message}"));
    }
}

#[test]
fn the_fields_of_a_flattened_struct_are_arguments() {
    let mut wire = wire();
    let schema = wire.input_schema("paged");
    assert_eq!(schema["required"], json!(["query", "start"]));
    assert_eq!(schema["properties"]["start"]["description"], "The first row.");
    assert_eq!(wire.text("paged", json!({ "start": "2", "query": "q", "rows": null })), "q 2 0");
    for (arguments, message) in [
        (json!({ "query": "q" }), "`start`: missing; expected an integer"),
        (json!({ "query": "q", "start": 1, "rows": 51 }), "`rows`: must be at most 50, found 51"),
        (
            json!({ "query": "q", "start": 1, "paging": {} }),
            "`paging`: unknown name (valid names: `query`, `start`, `rows`)",
        ),
    ] {
        assert_eq!(wire.refusal("paged", arguments), format!("invalid argument {message}"));
    }
}

#[test]
fn a_flattened_map_takes_every_other_name() {
    let arguments = json!({ "id": 1, "name": "a", "colour": "red", "size": [2] });
    assert_eq!(
        wire().json("labelled", arguments),
        json!([1, { "name": "a", "colour": "red", "size": [2] }])
    );
}

#[test]
fn a_type_that_parses_itself_names_the_argument_when_it_fails() {
    let mut wire = wire();
    let mut arguments = json!({ "letter": "é", "path": "a/b", "count": "1", "host": "127.0.0.1" });
    assert_eq!(wire.text("standard", arguments.clone()), "é a/b 1 127.0.0.1");
    arguments["host"] = "home".into();
    assert_eq!(
        wire.refusal("standard", arguments),
        "invalid argument `host`: expected an IPv4 address, such as \"192.0.2.1\", \
         found \"home\" (invalid IPv4 address syntax)"
    );
}

#[cfg(feature = "full")]
#[test]
fn a_schema_of_the_authors_is_sent_untouched_and_enforced() {
    let mut wire = wire();
    assert_eq!(wire.input_schema("contact"), contact_schema());
    assert_eq!(wire.text("contact", json!({ "phone": "12" })), "12");
    for (arguments, words) in [
        (json!({ "phone": "x" }), "invalid argument `phone`: 'x' does not match pattern"),
        (json!({ "phone": "1", "fax": "2" }), "'fax' not allowed"),
        (json!({ "phone": "1", "email": "a" }), "oneOf"),
        (json!({}), "missing properties 'phone', or missing properties 'email'"),
    ] {
        let refusal = wire.refusal("contact", arguments);
        assert!(refusal.contains(words), "{refusal}");
    }
}

#[test]
fn a_prompt_lists_its_arguments_in_the_order_of_the_source() {
    let mut wire = wire();
    let arguments = json!([
        { "name": "topic", "description": "What about.", "required": true },
        { "name": "start", "description": "The first row.", "required": true },
        { "name": "rows", "required": false },
        { "name": "words", "required": false },
    ]);
    assert_eq!(
        wire.listed("prompts/list", "summarize"),
        json!({ "name": "summarize", "title": "Summary", "description": "Summarizes.", "arguments": arguments })
    );
    assert_eq!(wire.prompt("summarize", json!({ "topic": "7", "start": "1" })), "7 1 50");
}
