//! No argument makes the server work or hold more than its limits allow. An input that would take
//! for ever without them fails here by the connection's patience, so nothing is timed.

use std::sync::{Condvar, Mutex};

use mcp_runtime::{Meta, prelude::*};
use serde_json::{Value, json};
use tests::wire::{PATIENCE, Wire};
use tokio::sync::Notify;

use crate::client::{Client, connect};

const TOO_MUCH_WORK: &str = "over the limit of 60 million steps of work";

#[data]
#[serde(untagged)]
enum Query {
    Limit { from: Box<Query>, limit: u32 },
    Sort { from: Box<Query>, sort: String },
    Group { from: Box<Query>, group: String },
    Table(String),
}

/// With this derive, serde buffers it.
#[data]
#[derive(serde::Deserialize)]
#[serde(tag = "op", rename_all = "lowercase")]
enum Filter {
    And { args: Vec<Filter> },
    Or { args: Vec<Filter> },
    In { ids: Vec<u32> },
}

/// Takes recursive enums.
#[tool]
fn search(query: Option<Query>, filter: Option<Filter>) -> String {
    json!([query, filter]).to_string()
}

#[data(input)]
struct Hints {
    query: Query,
}

/// Takes one in `_meta`, where no schema describes it.
#[tool]
fn hinted(Meta(hints): Meta<Hints>) -> String {
    json!(hints.query).to_string()
}

/// Takes lists.
#[tool]
fn count(
    #[arg(len = ..=3)] few: Option<Vec<u8>>,
    plain: Option<Vec<u32>>,
    filters: Option<Vec<Filter>>,
    any: Option<Vec<Value>>,
) -> usize {
    let lengths = [
        few.map(|it| it.len()),
        plain.map(|it| it.len()),
        filters.map(|it| it.len()),
        any.map(|it| it.len()),
    ];
    lengths.into_iter().flatten().sum()
}

/// Takes text with a costly pattern.
#[tool]
fn words(#[arg(pattern = r"^([a-z]+\s?){1,50}$")] text: String) -> usize {
    text.len()
}

#[cfg(feature = "full")]
fn tree_schema(variant: fn(&str) -> Value) -> Value {
    let variants = json!([variant("and"), variant("or"), variant("xor"), variant("nor"), { "type": "string" }]);
    json!({ "type": "object", "properties": { "tree": { "$ref": "#/$defs/tree" } }, "$defs": { "tree": { "oneOf": variants } } })
}

#[cfg(feature = "full")]
fn with_tag(op: &str) -> Value {
    let properties = json!({ "args": { "type": "array", "items": { "$ref": "#/$defs/tree" } }, "op": { "const": op } });
    json!({ "type": "object", "properties": properties, "required": ["op"] })
}

#[cfg(feature = "full")]
fn with_key(op: &str) -> Value {
    json!({ "type": "object", "properties": { "args": { "items": { "$ref": "#/$defs/tree" } } }, "required": [op] })
}

/// Has a raw schema whose variants have tags.
#[cfg(feature = "full")]
#[tool(input_schema = tree_schema(with_tag))]
fn raw_tagged(tree: Value) -> String {
    tree.to_string()
}

/// Has a raw schema whose variants have none.
#[cfg(feature = "full")]
#[tool(input_schema = tree_schema(with_key))]
fn raw_untagged(tree: Value) -> String {
    tree.to_string()
}

registry!(
    All = [
        search,
        hinted,
        count,
        words,
        #[cfg(feature = "full")]
        raw_tagged,
        #[cfg(feature = "full")]
        raw_untagged
    ]
);

fn wire() -> Wire {
    connect(server![All].build())
}

fn query(depth: usize) -> Value {
    (0..depth).fold(json!("table"), |from, _| json!({ "from": from, "group": "a" }))
}

fn filter(op: &str, depth: usize, leaf: Value) -> Value {
    (0..depth).fold(leaf, |inner, _| json!({ "args": [inner], "op": op }))
}

#[test]
fn an_untagged_enum_is_read_at_an_ordinary_depth_and_refused_at_a_ruinous_one() {
    let mut wire = wire();
    assert_eq!(wire.json("search", json!({ "query": query(10) }))[0], query(10));
    let refusal = wire.refusal("search", json!({ "query": query(40) }));
    assert!(refusal.contains(TOO_MUCH_WORK), "{refusal}");
}

#[test]
fn so_is_one_in_meta() {
    let mut wire = Wire::new(&server![All].build().unwrap(), tests::HANDSHAKE);
    let mut call = |depth| {
        wire.result("tools/call", json!({ "name": "hinted", "_meta": { "query": query(depth) } }))
    };
    assert_eq!(call(8)["content"][0]["text"], query(8).to_string());
    assert!(call(40).to_string().contains(TOO_MUCH_WORK));
}

#[test]
fn a_tagged_enum_is_read_and_repaired_as_deep_as_a_message_may_be() {
    let mut wire = wire();
    let sloppy = filter("or", 60, json!({ "op": "in", "ids": "[1,\"2\"]" }));
    assert_eq!(
        wire.json("search", json!({ "filter": sloppy }))[1],
        filter("or", 60, json!({ "op": "in", "ids": [1, 2] }))
    );
    let miscased = filter("AND", 60, json!({ "op": "IN", "ids": "[1,2]" }));
    let refusal = wire.refusal("search", json!({ "filter": miscased }));
    assert!(
        refusal.starts_with(r#"invalid argument `filter`: expected {"op": "and", "#),
        "{refusal}"
    );
}

#[cfg(feature = "full")]
#[test]
fn a_raw_schema_with_tags_is_checked_at_any_depth() {
    let mut wire = wire();
    let tree = filter("nor", 50, json!("leaf"));
    assert_eq!(wire.json("raw_tagged", json!({ "tree": tree })), tree);
    for wrong in [filter("nor", 50, json!(7)), filter("nand", 1, json!("leaf"))] {
        let refusal = wire.refusal("raw_tagged", json!({ "tree": wrong }));
        assert!(
            refusal.starts_with("invalid argument `tree`") && !refusal.contains(TOO_MUCH_WORK),
            "{refusal}"
        );
    }
}

#[cfg(feature = "full")]
#[test]
fn a_raw_schema_without_tags_is_refused_a_ruinous_depth() {
    let mut wire = wire();
    let tree =
        |depth| (0..depth).fold(json!("leaf"), |inner, _| json!({ "args": [inner], "or": true }));
    assert_eq!(wire.json("raw_untagged", json!({ "tree": tree(4) })), tree(4));
    assert!(wire.refusal("raw_untagged", json!({ "tree": tree(40) })).contains(TOO_MUCH_WORK));
}

#[test]
fn a_costly_pattern_is_not_run_on_a_long_text() {
    let mut wire = wire();
    assert_eq!(wire.text("words", json!({ "text": "a few words" })), "11");
    assert!(wire.refusal("words", json!({ "text": "a".repeat(1 << 20) })).contains(TOO_MUCH_WORK));
}

#[test]
fn a_list_is_refused_at_its_first_item_too_many() {
    assert_eq!(
        wire().refusal("count", json!({ "few": [1, 2, 3, "never read", {}] })),
        "invalid argument `few`: must have at most 3 items, found 5"
    );
}

#[test]
fn only_the_values_that_are_buffered_at_once_count_against_their_limit() {
    let mut wire = wire();
    let ids = |count: usize| json!({ "op": "in", "ids": vec![1; count] });
    assert_eq!(
        wire.text("count", json!({ "plain": vec![1; 500_001], "filters": vec![ids(250_000); 2] })),
        "500003"
    );
    for (tool, arguments) in [
        ("count", json!({ "filters": [ids(500_001)] })),
        ("count", json!({ "any": vec![1; 500_001] })),
        #[cfg(feature = "full")]
        ("raw_tagged", json!({ "unknown": vec![1; 500_001] })),
    ] {
        let refusal = wire.refusal(tool, arguments);
        assert!(
            refusal.contains("over the limit of 500000 values that may be buffered"),
            "{refusal}"
        );
    }
}

#[test]
fn the_limit_on_buffered_values_can_be_changed() {
    let mut wire = connect(server![All].limits(|limits| limits.buffered_values = 100).build());
    let refusal = wire.refusal("count", json!({ "any": vec![1; 101] }));
    assert!(refusal.contains("over the limit of 100 values"), "{refusal}");
}

#[test]
fn arguments_may_have_only_so_many_names() {
    let names: Value = (0..=100_000).map(|n| (n.to_string(), 0)).collect();
    let error = wire().error("tools/call", json!({ "name": "count", "arguments": names }));
    assert!(error["message"].as_str().unwrap().contains("limit of 100000"), "{error}");
}

#[tokio::test]
async fn a_costly_argument_is_read_where_it_delays_no_other_request() {
    static IS_READING: Notify = Notify::const_new();
    static IS_OTHER_SERVED: (Mutex<bool>, Condvar) = (Mutex::new(false), Condvar::new());

    /// Stands for a value that takes long to read: it waits until a later request has been served.
    #[derive(schemars::JsonSchema)]
    #[expect(dead_code, reason = "it gives the schema")]
    struct Slow(Query, #[schemars(skip)] bool);

    impl<'de> serde::Deserialize<'de> for Slow {
        fn deserialize<D: serde::Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
            let (query,) = serde::Deserialize::deserialize(from)?;
            IS_READING.notify_one();
            let (is_served, changed) = &IS_OTHER_SERVED;
            let waited = changed.wait_timeout_while(is_served.lock().unwrap(), PATIENCE, |it| !*it);
            Ok(Self(query, *waited.unwrap().0))
        }
    }

    /// Says whether the other request was served meanwhile.
    #[tool]
    async fn slow(value: Slow) -> bool {
        value.1
    }

    // This test's runtime has one thread.
    let client = mcp_runtime::testing::Client::new(server![slow, words].build().unwrap());
    let meanwhile = async {
        IS_READING.notified().await;
        assert_eq!(client.call("words", json!({ "text": "a" })).await.unwrap().text(), "1");
        *IS_OTHER_SERVED.0.lock().unwrap() = true;
        IS_OTHER_SERVED.1.notify_one();
    };
    let both =
        async { tokio::join!(client.call("slow", json!({ "value": ["table"] })), meanwhile) };
    assert_eq!(tokio::time::timeout(PATIENCE, both).await.unwrap().0.unwrap().text(), "true");
}
