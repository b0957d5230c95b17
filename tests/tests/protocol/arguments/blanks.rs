//! What a tool that may change something takes for "no value", and what its schema offers for that.

use std::collections::BTreeMap;

use chrono::NaiveDate;
use mcp_runtime::prelude::*;
use serde_json::{Value, json};
use tests::wire::Wire;

use crate::client::{Client, connect};

#[data]
struct Scope {
    shelf: Option<u32>,
    before: Option<NaiveDate>,
    #[serde(default)]
    is_deep: bool,
}

#[data]
#[serde(tag = "by", rename_all = "lowercase")]
enum Choice {
    Age { days: u32 },
    Size { bytes: u32 },
}

#[data]
struct Sweep {
    room: Option<u32>,
    note: Option<String>,
    stamp: Option<Vec<u8>>,
    scope: Option<Scope>,
    scopes: Option<Vec<Scope>>,
    floors: Option<Vec<Option<u8>>>,
    labels: Option<BTreeMap<String, u8>>,
    choice: Option<Choice>,
    share: Option<f64>,
}

/// Throws books away.
#[tool]
fn discard(
    shelf: Option<u32>,
    #[arg(default = 5, range = 1..=9)] most: u8,
    #[arg(flatten)] sweep: Sweep,
) -> String {
    json!([shelf, most, sweep]).to_string()
}

/// Counts books.
#[tool(read_only)]
fn count(shelf: Option<u32>, #[arg(flatten)] sweep: Sweep) -> String {
    json!([shelf, sweep]).to_string()
}

/// Moves a shelf.
#[tool]
fn relocate(#[arg(header = "Wing")] wing: Option<String>) -> String {
    format!("{wing:?}")
}

/// Throws every book away.
#[tool]
fn discard_all() -> &'static str {
    "gone"
}

/// Counts every book.
#[tool(read_only)]
fn count_all() -> u8 {
    3
}

/// Greets a reader.
#[prompt]
fn greet(card: u32, age: Option<u8>) -> String {
    format!("{card} {age:?}")
}

registry!(All = [discard, count, relocate, discard_all, count_all, greet]);

fn wire() -> Wire {
    connect(server![All].build())
}

fn blanks() -> Vec<(Value, &'static str)> {
    let with = |blank: &str| {
        [
            (json!({ "shelf": blank }), "shelf"),
            (json!({ "room": blank }), "room"),
            (json!({ "stamp": blank }), "stamp"),
            (json!({ "scope": blank }), "scope"),
            (json!({ "scope": { "before": blank } }), "scope.before"),
            (json!({ "scopes": [{}, { "is_deep": blank }] }), "scopes[1].is_deep"),
        ]
    };
    let empty = [(json!({ "scope": [] }), "scope"), (json!({ "scopes": [[]] }), "scopes[0]")];
    ["", "null"].into_iter().flat_map(with).chain(empty).collect()
}

#[test]
fn a_blank_is_refused_with_the_advice_to_leave_it_out() {
    let mut wire = wire();
    for (sent, place) in blanks() {
        let refusal = wire.refusal("discard", sent);
        assert!(refusal.starts_with(&format!("invalid argument `{place}`: expected")), "{refusal}");
        assert!(refusal.ends_with("to give no value, leave it out"), "{refusal}");
    }
    assert_eq!(
        wire.refusal("discard", json!({ "most": "" })),
        r#"invalid argument `most`: expected an integer, found ""; to give no value, leave it out"#
    );
}

#[test]
fn a_blank_is_no_null_in_a_list_and_no_filler_for_another_variant() {
    let mut wire = wire();
    for (sent, place) in [
        (json!({ "floors": [1, "null"] }), "`floors[1]`"),
        (json!({ "choice": { "by": "age", "days": 3, "bytes": "" } }), "`choice.bytes`"),
    ] {
        let refusal = wire.refusal("discard", sent.clone());
        assert!(refusal.contains(place), "{refusal}");
        wire.text("count", sent);
    }
}

#[test]
fn a_read_only_tool_and_a_prompt_take_a_blank_for_nothing() {
    let mut wire = wire();
    for (sent, _) in blanks() {
        wire.text("count", sent);
    }
    assert_eq!(wire.json("count", json!({ "shelf": "" })), wire.json("count", json!({})));
    assert_eq!(wire.prompt("greet", json!({ "card": "007", "age": "" })), "7 None");
}

#[test]
fn text_stays_text_and_an_empty_array_is_still_an_empty_map() {
    let read = wire().json("discard", json!({ "note": "", "labels": [], "stamp": [] }));
    assert_eq!((&read[2]["note"], &read[2]["labels"]), (&json!(""), &json!({})));
    assert_eq!(read[2]["stamp"], json!([]));
}

#[test]
fn null_fits_the_schema_and_leaves_out_at_any_depth() {
    let every = json!({
        "shelf": null, "most": null, "room": null, "note": null, "stamp": null, "scopes": null,
        "scope": { "shelf": null, "before": null, "is_deep": null },
        "floors": null, "labels": null, "choice": null, "share": null,
    });
    for server in [server![All].build(), server![All].strict_arguments().build()] {
        let mut wire = connect(server);
        assert!(jsonschema::is_valid(&wire.input_schema("discard"), &every));
        let left_out = wire.json("discard", json!({ "scope": {} }));
        assert_eq!(wire.json("discard", every.clone()), left_out);
    }
}

#[test]
fn null_is_a_branch_of_its_own_beneath_the_words() {
    let mut wire = wire();
    assert_eq!(
        wire.input_schema("discard")["properties"]["most"],
        json!({
            "anyOf": [{ "type": "integer", "minimum": 1, "maximum": 9 }, { "type": "null" }],
            "default": 5,
            "description": "From 1 to 9. Default: 5.",
        })
    );
    assert!(!wire.input_schema("count").to_string().contains("null"));
    assert_eq!(
        wire.input_schema("relocate")["properties"]["wing"],
        json!({ "type": "string", "x-mcp-header": "Wing" })
    );
}

#[test]
fn a_tool_without_parameters_refuses_arguments_unless_it_only_reads() {
    let mut wire = wire();
    assert_eq!(
        wire.refusal("discard_all", json!({ "pretend": true })),
        "invalid argument `pretend`: unknown name; no names are valid here"
    );
    assert_eq!(wire.text("discard_all", json!({ "random_string": "x" })), "gone");
    assert_eq!(wire.text("count_all", json!({ "pretend": true })), "3");
}

#[test]
fn text_with_a_leading_zero_is_no_integer() {
    let mut wire = wire();
    for tool in ["discard", "count"] {
        for text in ["0755", "+07", "00", "010.0"] {
            let refusal = wire.refusal(tool, json!({ "shelf": text }));
            assert!(refusal.ends_with("with no leading zero"), "{refusal}");
        }
        assert_eq!(wire.json(tool, json!({ "shelf": "0" }))[0], 0);
    }
    assert_eq!(wire.json("count", json!({ "share": "00.5" }))[1]["share"], 0.5);
}
