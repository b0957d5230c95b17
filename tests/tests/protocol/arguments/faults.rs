//! One reply names every bad argument.

use chrono::NaiveDate;
use mcp_runtime::prelude::*;
use serde_json::{Value, json};

use crate::client::{Client, connect};

#[data]
struct Parcel {
    grams: u32,
    is_fragile: Option<bool>,
}

#[data]
struct Address {
    street: String,
    floor: Option<u8>,
}

/// Posts parcels.
#[tool]
fn post(stamps: u8, day: NaiveDate, parcels: Vec<Parcel>, #[arg(flatten)] to: Address) -> String {
    json!([stamps, day, parcels, to]).to_string()
}

fn refusal(arguments: Value) -> String {
    connect(server![post].build()).refusal("post", arguments)
}

/// What each line of a refusal names, sorted.
fn places(refusal: &str) -> Vec<&str> {
    let mut places: Vec<_> = refusal.lines().filter_map(|line| line.split('`').nth(1)).collect();
    places.sort_unstable();
    places
}

#[test]
fn wrong_values_are_named_together_at_any_depth() {
    let parcels =
        json!([{ "grams": "heavy", "is_fragile": "" }, { "grams": 1 }, { "grams": 1, "hue": 2 }]);
    let refusal = refusal(json!({
        "stamps": true, "day": "2026-13-01", "parcels": parcels, "street": [], "floor": 300,
    }));
    let inner = ["parcels[0].grams", "parcels[0].is_fragile", "parcels[2].hue"];
    assert_eq!(places(&refusal), [&["day", "floor"][..], &inner, &["stamps", "street"]].concat());
}

#[test]
fn unknown_missing_and_wrong_arguments_are_each_named_once() {
    assert_eq!(
        refusal(json!({ "stamps": "many", "parcels": [], "floor": 1, "zip": 1 })),
        "invalid argument `zip`: unknown name (valid names: `stamps`, `day`, `parcels`, `street`, `floor`)\n\
         invalid argument `day`: missing; expected a date, such as \"2026-03-04\". Also missing: `street` (a string)\n\
         invalid argument `stamps`: expected an integer, found \"many\""
    );
}

#[test]
fn the_list_has_an_end() {
    let parcels = vec![json!({ "grams": false }); 5000];
    let refusal =
        refusal(json!({ "stamps": 1, "day": "2026-01-01", "parcels": parcels, "street": "a" }));
    assert_eq!(places(&refusal).len(), 10);
    assert!(refusal.ends_with("and more: these are the first 10"), "{refusal}");
}
