//! Arguments as models send them, and the errors that models read.

use std::collections::BTreeMap;

use mcp_runtime::prelude::*;
use serde_json::{Value, json};
use tests::{HANDSHAKE, wire::Wire};

use crate::{
    client::{Client, connect},
    rich,
};

/// Searches.
#[tool(read_only)]
fn search(#[arg(default = 10, range = 1..=100)] limit: u32, body: Option<String>) -> String {
    json!([limit, body]).to_string()
}

/// Deletes.
#[tool]
fn delete(n: u32, dry_run: Option<bool>, ids: Option<Vec<i64>>) -> String {
    json!([n, dry_run, ids]).to_string()
}

/// Takes nothing.
#[tool]
fn now() -> &'static str {
    "noon"
}

#[data]
struct Wide {
    id: u128,
    ratio: f64,
}

/// Takes wide numbers.
#[tool]
fn wide(value: Wide, #[arg(range = 1..=9_007_199_254_740_992_u64)] exact: Option<u64>) -> String {
    format!("{} {} {exact:?}", value.id, value.ratio)
}

/// Takes a map with numbers for keys.
#[tool]
fn stock(by_id: BTreeMap<u32, bool>) -> String {
    format!("{by_id:?}")
}

#[data]
#[serde(untagged, deny_unknown_fields)]
enum Span {
    From { start: u32 },
    Between { start: u32, end: u32 },
}

/// Takes one of two forms.
#[tool]
fn span(span: Span) -> String {
    json!(span).to_string()
}

/// Plans a trip.
#[prompt]
fn trip(days: u32, by_train: Option<bool>) -> String {
    format!("{days} {by_train:?}")
}

registry!(All = [search, delete, now, wide, stock, span, trip]);

fn wire() -> Wire {
    connect(server![All].build())
}

/// The arguments of an order with these further fields.
fn order(mut fields: Value) -> Value {
    let required = [("count", json!(1)), ("is_gift", json!(false))];
    for (key, value) in required {
        fields.as_object_mut().unwrap().entry(key).or_insert(value);
    }
    json!({ "order": fields })
}

#[test]
fn every_way_to_leave_an_argument_out_gives_its_default() {
    let mut wire = wire();
    let absent = wire.result("tools/call", json!({ "name": "search" }));
    assert_eq!(absent["content"][0]["text"], "[10,null]");
    for nothing in [json!(null), json!({}), json!([]), json!(""), json!("{}")] {
        assert_eq!(wire.text("search", nothing), "[10,null]");
    }
    for blank in [json!(null), json!(""), json!("null")] {
        assert_eq!(wire.text("search", json!({ "limit": blank })), "[10,null]");
    }
}

#[test]
fn a_blank_optional_field_is_left_out_at_any_depth() {
    let blanks = order(json!({ "speed": "null", "filter": "", "tags": null, "note": "" }));
    let read = connect(Ok(rich::app())).json("order", blanks);
    assert_eq!(
        json!([read["speed"], read["filter"], read["tags"], read["note"]]),
        json!([null, null, null, ""])
    );
}

#[test]
fn values_inside_strings_are_unpacked() {
    let mut wire = wire();
    let quoted = json!({ "n": "7", "dry_run": "true", "ids": "[1,2]" });
    assert_eq!(wire.json("delete", quoted), json!([7, true, [1, 2]]));
    let sloppy = json!({ "n": " 7 ", "dry_run": "False", "ids": ["-1", 2.0] });
    assert_eq!(wire.json("delete", sloppy), json!([7, false, [-1, 2]]));
    assert_eq!(wire.json("delete", json!(r#"{"n":"7"}"#)), json!([7, null, null]));
}

#[test]
fn repair_reaches_into_variants_maps_and_tuples() {
    let sent = order(json!({
        "count": "2",
        "filter": r#"{"all":[{"limit":"3"},{"tag":"4"}]}"#,
        "payment": { "kind": "card", "number": "0042", "cents": "5" },
        "key": "6",
        "point": ["7", "8"],
        "stock": { "a": "9" },
        "extra": "10",
    }));
    let expected = json!({
        "count": 2, "is_gift": false, "note": null, "speed": null, "tags": null,
        "filter": { "all": [{ "limit": 3 }, { "tag": "4" }] },
        "payment": { "kind": "card", "number": "0042", "cents": 5 },
        "key": "6",
        "point": [7, "8"],
        "stock": { "a": 9 },
        "extra": "10",
    });
    assert_eq!(connect(Ok(rich::app())).json("order", sent), expected);
}

#[test]
fn a_value_as_deep_as_a_message_may_be_is_checked_and_repaired() {
    let mut wire = connect(Ok(rich::app()));
    let nest = |innermost| (0..60).fold(innermost, |inner, _| json!({ "all": [inner] }));
    let read = wire.json("order", order(json!({ "filter": nest(json!({ "limit": "1" })) })));
    assert_eq!(read["filter"], nest(json!({ "limit": 1 })));

    let nest = |innermost| (0..120).fold(innermost, |inner, _| json!([inner]));
    let read = wire.json("order", order(json!({ "count": "1", "key": nest(json!(1)) })));
    assert_eq!(read["key"], nest(json!(1)));
    let refusal = wire.refusal("order", order(json!({ "key": nest(json!(true)) })));
    assert!(
        refusal.ends_with("expected a string or an integer or an array, found true"),
        "{refusal}"
    );
}

#[test]
fn strings_within_strings_cannot_nest_without_end() {
    let open = r#"{"all":["#.repeat(60);
    let pack = |inner: Value, _| json!(format!("{open}{inner}{}", "]}".repeat(60)));
    let filter = (0..6).fold(json!({ "tag": "a" }), pack);
    let mut wire = connect(Ok(rich::app()));
    let refusal = wire.refusal("order", order(json!({ "filter": filter })));
    assert!(refusal.starts_with("invalid argument `order.filter.all[0]"), "{refusal}");
    assert!(refusal.len() < 1000, "{refusal}");
}

#[test]
fn a_string_stays_that_very_string() {
    let mut wire = wire();
    for body in ["", "null", "007", r#"{"a":1}"#, "true", " 7 "] {
        assert_eq!(wire.json("search", json!({ "body": body, "limit": "5" })), json!([5, body]));
    }
}

#[test]
fn a_number_is_never_truncated_wrapped_or_rounded() {
    let mut wire = wire();
    assert_eq!(wire.json("delete", json!({ "n": 5.0 }))[0], 5);
    assert_eq!(wire.json("delete", json!({ "n": "1e3" }))[0], 1000);
    for (n, problem) in [
        (json!(5.5), "expected an integer, found 5.5"),
        (json!("5.5"), "expected an integer, found 5.5"),
        (json!(-1), "must be at least 0, found -1"),
        (json!(4_294_967_296_u64), "must be at most 4294967295, found 4294967296"),
        (json!(true), "expected an integer, found true"),
        (json!(null), "expected an integer, found null"),
        (json!(""), r#"expected an integer, found """#),
    ] {
        assert_eq!(
            wire.refusal("delete", json!({ "n": n })),
            format!("invalid argument `n`: {problem}")
        );
    }
}

#[test]
fn integers_beyond_a_float_stay_exact() {
    let mut wire = Wire::new(&server![All].build().unwrap(), HANDSHAKE);
    let arguments = format!(r#"{{"value":{{"id":{},"ratio":2}}}}"#, u128::MAX);
    assert_eq!(wire.text("wide", json!(arguments)), format!("{} 2 None", u128::MAX));
    let over = json!({ "value": { "id": 1, "ratio": 1 }, "exact": 9_007_199_254_740_993_u64 });
    assert_eq!(
        wire.refusal("wide", over),
        "invalid argument `exact`: must be at most 9007199254740992, found 9007199254740993"
    );
}

#[test]
fn an_unknown_name_gets_the_near_miss_and_the_valid_names() {
    assert_eq!(
        wire().refusal("delete", json!({ "n": 1, "dryrun": true })),
        "invalid argument `dryrun`: unknown name; did you mean `dry_run`? \
         (valid names: `n`, `dry_run`, `ids`)"
    );
    let mut wire = connect(Ok(rich::app()));
    let nested = wire.refusal("order", json!({ "order": { "count": 1, "isGift": true } }));
    assert!(
        nested
            .starts_with("invalid argument `order.isGift`: unknown name; did you mean `is_gift`?"),
        "{nested}"
    );
    assert_eq!(
        wire.refusal("order", order(json!({ "payment": { "kind": "cash", "cents": 1 } }))),
        "invalid argument `order.payment.cents`: belongs to another variant than \
         {\"kind\": \"cash\"} (valid names: `kind`)"
    );
}

#[test]
fn a_tool_without_parameters_ignores_extras() {
    assert_eq!(wire().text("now", json!({ "random_string": "x" })), "noon");
}

#[test]
fn a_switch_ignores_unknown_names_at_every_depth() {
    let mut wire = connect(server![All].ignore_unknown_arguments().build());
    let extras = json!({ "value": { "id": 1, "ratio": 0.5, "colour": "red" }, "why": "so" });
    assert_eq!(wire.text("wide", extras), "1 0.5 None");
}

#[test]
fn the_strict_switch_turns_repair_off_for_tools_alone() {
    let mut wire = connect(server![All].strict_arguments().build());
    assert_eq!(
        wire.refusal("delete", json!({ "n": "7" })),
        r#"invalid argument `n`: expected an integer, found "7""#
    );
    assert!(wire.refusal("search", json!({ "limit": "" })).contains("expected an integer"));
    assert_eq!(wire.refusal("search", json!("{}")), "`arguments` must be an object, not a string");
    assert_eq!(wire.text("search", json!({ "limit": null })), "[10,null]");
    assert_eq!(wire.prompt("trip", json!({ "days": "3" })), "3 None");
}

#[test]
fn an_error_names_the_argument_and_what_was_expected() {
    let mut wire = wire();
    for (tool, arguments, message) in [
        ("delete", json!({}), "`n`: missing; expected an integer"),
        (
            "delete",
            json!({ "n": 1, "ids": [1, "x"] }),
            r#"`ids[1]`: expected an integer, found "x""#,
        ),
        ("delete", json!({ "n": 1, "ids": 4 }), "`ids`: expected an array, found 4"),
        (
            "delete",
            json!({ "n": 1, "dry_run": "yes" }),
            r#"`dry_run`: expected true or false, found "yes""#,
        ),
        ("search", json!({ "limit": 500 }), "`limit`: must be at most 100, found 500"),
        ("search", json!({ "limit": "500" }), "`limit`: must be at most 100, found 500"),
        ("search", json!({ "body": 7.5 }), "`body`: expected a string, found 7.5"),
        ("stock", json!({ "by_id": { "x": true } }), r"`by_id.x`: a key here must match `^\d+$`"),
    ] {
        assert_eq!(wire.refusal(tool, arguments), format!("invalid argument {message}"));
    }
}

#[test]
fn an_error_inside_a_value_names_the_path() {
    let mut wire = connect(Ok(rich::app()));
    for (fields, message) in [
        (json!({ "count": 0 }), "count`: must be at least 1, found 0"),
        (
            json!({ "speed": "Fast" }),
            r#"speed`: expected one of "fast", "slow", found "Fast"; did you mean `fast`?"#,
        ),
        (
            json!({ "filter": { "all": [{ "limit": 300 }] } }),
            "filter.all[0].limit`: must be at most 255, found 300",
        ),
        (
            json!({ "filter": { "any": [] } }),
            r#"filter`: expected {"tag": …} or {"limit": …} or {"all": …}, found {"any": …}"#,
        ),
        (
            json!({ "payment": { "kind": "cheque" } }),
            r#"payment`: expected {"kind": "card", "number": …, "cents": …} or {"kind": "cash"}, found {"kind": "cheque"}"#,
        ),
        (json!({ "point": [1] }), "point`: must have at least 2 items, found 1"),
        (json!({ "tags": ["a", "a"] }), r#"tags`: must not repeat an item, but has "a" twice"#),
    ] {
        assert_eq!(
            wire.refusal("order", order(fields)),
            format!("invalid argument `order.{message}")
        );
    }
}

#[test]
fn an_error_stays_short_however_long_the_value() {
    let (mut wire, long) = (wire(), "é".repeat(100_000));
    for arguments in
        [json!({ "n": long }), json!({ "n": 1, &long: 1 }), json!({ "n": { &long: long } })]
    {
        assert!(wire.refusal("delete", arguments).chars().count() < 500);
    }
}

#[test]
fn a_variant_that_denies_unknown_fields_gives_way_to_the_next() {
    let between = json!({ "start": 1, "end": 2 });
    assert_eq!(wire().json("span", json!({ "span": between })), between);
}

#[test]
fn an_argument_that_is_given_two_values_is_refused() {
    assert_eq!(
        wire().refusal("delete", json!(r#"{"n":1,"n":2}"#)),
        "invalid argument `n`: given twice"
    );
}

#[test]
fn an_empty_array_stands_for_an_empty_object_as_php_writes_it() {
    let mut wire = Wire::raw(&server![All].build().unwrap(), HANDSHAKE);
    let mut request = |method: &str, params: Value| {
        wire.send(&json!({ "jsonrpc": "2.0", "id": 0, "method": method, "params": params }));
        wire.reply_to(0)
    };
    let hello = |capabilities| json!({ "protocolVersion": HANDSHAKE.as_str(), "capabilities": capabilities });
    let completion = |context| {
        let argument = json!({ "name": "by_train", "value": "t" });
        json!({ "ref": { "type": "ref/prompt", "name": "trip" }, "argument": argument, "context": context })
    };
    for (method, params) in [
        ("initialize", hello(json!([]))),
        ("initialize", hello(json!({ "elicitation": [], "extensions": [] }))),
        ("ping", json!([])),
        ("tools/list", json!([])),
        ("completion/complete", completion(json!([]))),
        ("completion/complete", completion(json!({ "arguments": [] }))),
    ] {
        let reply = request(method, params);
        assert!(reply.get("result").is_some(), "{method}: {reply}");
    }
    let positional = request("tools/call", json!(["now", null, null, null, null, null, null]));
    assert_eq!(
        positional["error"]["message"],
        "invalid type: sequence, expected `params` to be an object"
    );
}

#[test]
fn an_unknown_tool_is_a_protocol_error_with_the_near_miss() {
    let error = wire().error("tools/call", json!({ "name": "serach" }));
    assert_eq!(
        error,
        json!({ "code": -32602, "message": "unknown tool `serach`; did you mean `search`?" })
    );
}

#[test]
fn a_prompts_arguments_are_read_from_text() {
    let mut wire = wire();
    assert_eq!(wire.prompt("trip", json!({ "days": "3", "by_train": "true" })), "3 Some(true)");
    assert_eq!(wire.prompt("trip", json!({ "days": "3", "by_train": "" })), "3 None");
    for (arguments, problem) in [
        (json!({}), "missing; expected an integer"),
        (json!({ "days": "three" }), r#"expected an integer, found "three""#),
    ] {
        assert_eq!(
            wire.error("prompts/get", json!({ "name": "trip", "arguments": arguments })),
            json!({ "code": -32602, "message": format!("invalid argument `days`: {problem}") })
        );
    }
}
