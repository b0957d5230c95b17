//! Fields that fall back on another value: by a default, or by dropping an error.

use chrono::NaiveDate;
use mcp_runtime::{SchemaStyle, prelude::*};
use serde::{Deserialize, Deserializer};
use serde_json::{Value, json};
use tests::wire::Wire;

use crate::client::{Client, connect};

#[expect(clippy::unnecessary_wraps, reason = "serde asks for this signature")]
fn or_none<'de, D: Deserializer<'de>, T: Deserialize<'de>>(from: D) -> Result<Option<T>, D::Error> {
    Ok(T::deserialize(from).ok())
}

#[expect(clippy::unnecessary_wraps, reason = "it is the default of an `Option`")]
fn half_a_minute() -> Option<u32> {
    Some(30)
}

#[data]
struct Query {
    #[serde(default, deserialize_with = "or_none")]
    #[schemars(range(max = 100))]
    limit: Option<u32>,
    #[serde(default, deserialize_with = "or_none")]
    days: Option<Vec<NaiveDate>>,
    #[serde(default, deserialize_with = "or_none")]
    #[schemars(with = "Value")]
    hint: Option<u32>,
    #[serde(default = "half_a_minute")]
    timeout: Option<u32>,
}

/// Runs a query.
#[tool(read_only)]
fn run(query: Query) -> String {
    format!("{:?} {:?} {:?} {:?}", query.limit, query.days, query.hint, query.timeout)
}

/// Saves a query.
#[tool]
fn save(query: Query) -> String {
    format!("{:?}", query.timeout)
}

fn wire() -> Wire {
    connect(server![run, save].build())
}

#[test]
fn a_type_that_drops_errors_does_not_overrule_the_schema() {
    let mut wire = wire();
    for (query, problem) in [
        (json!({ "limit": 500 }), "`query.limit`: must be at most 100, found 500"),
        (json!({ "limit": "many" }), r#"`query.limit`: expected an integer, found "many""#),
        (json!({ "limit": [1] }), "`query.limit`: expected an integer, found an array"),
        (json!({ "days": ["soon", true] }), "`query.days[1]`: expected a date"),
    ] {
        let refusal = wire.refusal("run", json!({ "query": query }));
        assert!(refusal.contains(problem), "{refusal}");
    }
}

#[test]
fn a_type_may_give_up_within_a_value_that_fits_the_schema() {
    let mut wire = wire();
    for query in [
        json!({ "days": ["soon", "2026-03-04"], "timeout": 5 }),
        json!({ "days": r#"["soon", "2026-03-04"]"#, "timeout": 5 }),
        json!({ "hint": { "a": [1] }, "timeout": 5 }),
    ] {
        assert_eq!(wire.text("run", json!({ "query": query })), "None None None Some(5)");
    }
}

#[test]
fn null_gives_the_default_of_an_option_only_where_null_means_absent() {
    let sent = json!({ "query": { "timeout": null } });
    let mut nullable = connect(server![run].schema_style(SchemaStyle::Nullable).build());
    assert_eq!(nullable.text("run", sent.clone()), "None None None Some(30)");
    assert_eq!(wire().text("run", sent.clone()), "None None None None");
    assert_eq!(wire().text("save", sent), "Some(30)");
}

#[data]
#[serde(untagged)]
enum Moment {
    Day(NaiveDate),
    Named(String),
}

#[data]
struct Since {
    since: NaiveDate,
}

#[data]
struct Until {
    until: Option<Moment>,
}

#[data]
struct History {
    at: Option<Moment>,
    #[serde(default, deserialize_with = "or_none")]
    seen: Option<NaiveDate>,
    #[serde(flatten)]
    start: Option<Since>,
    #[serde(flatten)]
    end: Until,
}

/// Lists what happened.
#[tool]
fn history(#[arg(flatten)] history: History) -> String {
    format!("{:?}", history.start.map(|start| start.since))
}

#[test]
fn a_bad_value_in_a_flattened_option_is_refused_beside_an_untagged_enum() {
    let mut wire = connect(server![history].build());
    for sent in [json!({ "since": "soon" }), json!({ "since": "soon", "at": "launch" })] {
        let refusal = wire.refusal("history", sent);
        assert!(refusal.contains("`since`: expected a date"), "{refusal}");
    }
}

#[test]
fn an_error_that_another_field_drops_is_not_held_against_a_flattened_option() {
    let mut wire = connect(server![history].build());
    for other in ["at", "seen", "until"] {
        let sent = json!({ "since": "2026-03-04", other: "launch" });
        assert_eq!(wire.text("history", sent), "Some(2026-03-04)");
    }
}
