//! `null`, blanks and missing fields.

use chrono::NaiveDate;
use mcp_runtime::{SchemaStyle, prelude::*};
use serde::{Deserialize, Deserializer};
use serde_json::{Value, json};
use tests::wire::Wire;

use crate::client::{Client, connect};

type Change<T> = Option<Option<T>>;

fn present<'de, D: Deserializer<'de>>(from: D) -> Result<Change<String>, D::Error> {
    Option::deserialize(from).map(Some)
}

#[data(input)]
#[derive(Debug, PartialEq)]
struct Patch {
    owner: Change<String>,
    points: Change<u8>,
    #[serde(default, deserialize_with = "present")]
    label: Change<String>,
}

#[data(input)]
#[serde(tag = "op")]
enum Edit {
    Assign { owner: Change<String> },
}

/// Edits an issue.
#[tool(read_only)]
fn edit(
    owner: Change<String>,
    #[arg(range = 1..)] points: Change<u8>,
    patch: Option<Patch>,
    edit: Option<Edit>,
) -> String {
    match (patch, edit) {
        (Some(patch), _) => format!("{:?} {:?} {:?}", patch.owner, patch.points, patch.label),
        (_, Some(Edit::Assign { owner })) => format!("{owner:?}"),
        _ => format!("{owner:?} {points:?}"),
    }
}

#[data]
struct Pages {
    first: u32,
    last: u32,
    since: Option<NaiveDate>,
}

#[data]
#[serde(rename_all = "lowercase")]
enum Login {
    Badge(u32),
    Name(String),
}

#[data]
struct Find {
    word: String,
    #[serde(flatten)]
    pages: Option<Pages>,
    #[serde(flatten)]
    login: Option<Login>,
}

/// Finds a word.
#[tool]
fn find(#[arg(flatten)] find: Find) -> String {
    json!(find).to_string()
}

/// Books a room.
#[tool]
fn book(guest: String, nights: u8, #[arg(flatten)] pages: Pages) -> String {
    json!([guest, nights, pages]).to_string()
}

/// Prints some pages.
#[tool]
fn print(pages: Option<Pages>, #[arg(flatten)] more: Option<Pages>) -> String {
    json!([pages, more]).to_string()
}

registry!(All = [edit, find, book, print]);

fn wire() -> Wire {
    connect(server![All].build())
}

#[test]
fn a_double_option_tells_null_from_absent() {
    let mut wire = wire();
    for (sent, read) in [
        (json!({}), "None None"),
        (json!({ "owner": null, "points": null }), "Some(None) Some(None)"),
        (json!({ "owner": "ada", "points": "3" }), r#"Some(Some("ada")) Some(Some(3))"#),
        (json!({ "patch": {} }), "None None None"),
        (
            json!({ "patch": { "owner": null, "points": null, "label": null } }),
            "Some(None) Some(None) Some(None)",
        ),
        (json!({ "edit": { "op": "Assign" } }), "None"),
        (json!({ "edit": { "op": "Assign", "owner": null } }), "Some(None)"),
    ] {
        assert_eq!(wire.text("edit", sent), read);
    }
}

#[test]
fn a_blank_string_never_clears() {
    let mut wire = wire();
    for blank in ["", "null"] {
        let fields = json!({ "owner": blank, "points": blank });
        assert_eq!(wire.text("edit", fields.clone()), format!("Some(Some({blank:?})) None"));
        assert_eq!(
            wire.text("edit", json!({ "patch": fields })),
            format!("Some(Some({blank:?})) None None")
        );
    }
}

#[test]
fn only_a_double_option_admits_null_in_its_schema() {
    let schema = wire().input_schema("edit");
    let admits = |arguments: Value| jsonschema::is_valid(&schema, &arguments);
    assert!(admits(
        json!({ "owner": null, "points": null, "patch": { "owner": null, "label": null } })
    ));
    assert!(admits(json!({ "edit": { "op": "Assign", "owner": null } })));
    assert!(!admits(json!({ "patch": null })) && !admits(json!({ "points": 0 })));
}

#[test]
fn under_the_nullable_style_null_means_absent() {
    let mut wire = connect(server![All].schema_style(SchemaStyle::Nullable).build());
    assert_eq!(wire.text("edit", json!({ "owner": null, "points": null })), "None None");
    assert_eq!(wire.text("edit", json!({ "patch": { "owner": null } })), "None None None");
}

#[test]
fn outside_a_call_a_data_type_is_what_serde_and_schemars_make_of_it() {
    let patch: Patch = serde_json::from_str(r#"{"owner":null}"#).unwrap();
    assert_eq!(patch, Patch { owner: None, points: None, label: None });
    let schema = schemars::schema_for!(Patch).to_value();
    assert_eq!(schema["properties"]["owner"], json!({ "type": ["string", "null"] }));
}

#[test]
fn a_flattened_option_comes_whole_or_not_at_all() {
    let mut wire = wire();
    assert_eq!(wire.json("find", json!({ "word": "a" })), json!({ "word": "a" }));
    let whole = json!({ "word": "a", "first": 1, "last": 2, "since": null });
    assert_eq!(wire.json("find", whole.clone()), whole);
    assert_eq!(
        wire.refusal("find", json!({ "word": "a", "first": 1 })),
        "invalid argument `last`: missing; expected an integer"
    );
    assert_eq!(
        wire.refusal("find", json!({ "word": "a", "since": "2026-03-04" })),
        "invalid argument `first`: missing; expected an integer. Also missing: `last` (an integer)"
    );
}

#[test]
fn a_flattened_option_does_not_vanish_for_a_value_that_only_its_type_refuses() {
    let refusal = wire()
        .refusal("find", json!({ "word": "a", "first": 1, "last": 2, "since": "2026-02-30" }));
    assert_eq!(
        refusal,
        r#"invalid argument `since`: expected a date, such as "2026-03-04", found "2026-02-30" (input is out of range)"#
    );
}

#[test]
fn a_flattened_option_of_an_enum_is_repaired_and_checked() {
    for server in [server![All].build(), server![All].ignore_unknown_arguments().build()] {
        let mut wire = connect(server);
        assert_eq!(
            wire.json("find", json!({ "word": "a", "badge": "7" })),
            json!({ "word": "a", "badge": 7 })
        );
        assert_eq!(
            wire.refusal("find", json!({ "word": "a", "badge": "seven" })),
            r#"invalid argument `badge`: expected an integer, found "seven""#
        );
    }
    let refusal = wire().refusal("find", json!({ "word": "a", "badge": 7, "name": "ada" }));
    assert!(
        refusal.starts_with("invalid argument `name`: belongs to another variant"),
        "{refusal}"
    );
}

#[test]
fn a_client_that_must_send_every_field_leaves_one_out_with_null() {
    let mut wire = connect(server![All].schema_style(SchemaStyle::Nullable).build());
    let every = json!({ "word": "a", "first": null, "last": null, "since": null, "badge": null, "name": "ada" });
    assert_eq!(wire.json("find", every), json!({ "word": "a", "name": "ada" }));
    let every = json!({ "pages": null, "first": null, "last": null, "since": null });
    assert_eq!(wire.json("print", every), json!([null, null]));
}

#[test]
fn every_missing_argument_is_named_at_once() {
    let mut wire = wire();
    assert_eq!(
        wire.refusal("book", json!({ "first": 1 })),
        "invalid argument `guest`: missing; expected a string. \
         Also missing: `nights` (an integer), `last` (an integer)"
    );
    assert_eq!(
        wire.refusal("print", json!({ "pages": {} })),
        "invalid argument `pages.first`: missing; expected an integer. Also missing: `last` (an integer)"
    );
}

#[test]
fn the_list_of_missing_arguments_has_an_end() {
    let tool = mcp_runtime::DynamicTool::new("many", |_: Value, _| async {});
    let server = server![].build().unwrap();
    let tool = (0..30).fold(tool, |tool, n| tool.argument::<bool>(&format!("a{n}"), "A flag."));
    server.catalog().add_tool(tool).unwrap();
    let refusal = connect(Ok(server)).refusal("many", json!({}));
    assert!(refusal.ends_with("`a19` (true or false), 10 more"), "{refusal}");
}
