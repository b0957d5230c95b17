//! Middleware, the `confirm` question and the handler see the same values.

use std::{
    cell::RefCell,
    sync::{
        Arc, Mutex,
        atomic::{AtomicU64, Ordering},
    },
};

use base64::{Engine, prelude::BASE64_STANDARD};
use mcp_runtime::{Call, Next, SchemaStyle, prelude::*, testing};
use proptest::{collection::vec, option, prelude::*, sample::select};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use tests::{HANDSHAKE, STATELESS, wire::Wire};

use crate::{
    client::{Client, connect},
    generate::{for_any, text},
};

/// Never gives the same number twice, so a default that is computed twice shows.
fn serial() -> u64 {
    static NEXT: AtomicU64 = AtomicU64::new(7_000_000);
    NEXT.fetch_add(1, Ordering::Relaxed)
}

#[data]
struct Crate {
    #[serde(default = "serial")]
    seal: u64,
    #[serde(default, alias = "cold")]
    is_chilled: bool,
}

#[derive(Serialize, Deserialize, JsonSchema)]
struct Route {
    #[serde(default = "serial")]
    lane: u64,
}

/// Ships crates.
#[tool(confirm = "{port}|{lot}|{tons}|{crates}|{lane}")]
fn ship(
    #[arg(alias = "to")] port: String,
    #[arg(default = serial())] lot: u64,
    #[arg(default = 2)] tons: u8,
    crates: Vec<Crate>,
    #[arg(flatten)] route: Route,
) -> String {
    json!({ "port": port, "lot": lot, "tons": tons, "crates": crates, "lane": route.lane })
        .to_string()
}

#[data(input)]
enum Tide {
    High,
    Low,
}

/// Sails.
#[tool(confirm = "Sail to {port} at {tide} tide with {pilot}?")]
fn sail(port: Value, #[arg(default = Tide::High)] tide: Tide, pilot: Option<String>) -> String {
    json!([port, matches!(tide, Tide::Low), pilot]).to_string()
}

/// Stows cargo.
#[tool(confirm = "Stow {cargo}?")]
fn stow(cargo: Vec<u8>, marks: Option<Vec<u32>>) -> usize {
    cargo.len() + marks.map_or(0, |marks| marks.len())
}

registry!(All = [ship, sail, stow]);

/// A server, and what its middleware has seen last. That goes on whether or not it could look.
fn watched() -> (Server, Arc<Mutex<Value>>) {
    let seen = Arc::new(Mutex::new(Value::Null));
    let kept = Arc::clone(&seen);
    let server = server![All].middleware(move |call: Call, next: Next| {
        *kept.lock().unwrap() = call.arguments().map_or(Value::Null, Value::Object);
        next.run(call)
    });
    (server.build().unwrap(), seen)
}

fn willing(server: &Server) -> Wire {
    Wire::declaring(server, HANDSHAKE, json!({ "elicitation": {} }))
}

/// Calls a tool and says yes. Gives the question, and the text of the result.
fn confirmed(wire: &mut Wire, tool: &str, arguments: Value) -> (String, String) {
    let id = wire.begin("tools/call", json!({ "name": tool, "arguments": arguments }));
    let question = wire.receive();
    let message = question["params"]["message"].as_str();
    let message = message.unwrap_or_else(|| panic!("no question: {question}")).to_owned();
    let yes = json!({ "action": "accept", "content": { "confirm": true } });
    wire.send(&json!({ "jsonrpc": "2.0", "id": question["id"], "result": yes }));
    (message, wire.reply_to(id)["result"]["content"][0]["text"].as_str().unwrap().to_owned())
}

/// An optional number in each way that a model may write it.
fn spelled() -> impl Strategy<Value = Option<Value>> {
    let written = |number: u8| {
        select(vec![
            json!(number),
            json!(number.to_string()),
            json!(f64::from(number)),
            Value::Null,
        ])
    };
    option::of(any::<u8>().prop_flat_map(written))
}

fn object(members: impl IntoIterator<Item = (&'static str, Option<Value>)>) -> Value {
    members.into_iter().filter_map(|(key, value)| Some((key, value?))).collect()
}

fn shipments() -> impl Strategy<Value = Value> {
    let flag = option::of(select(vec![json!(true), json!("False"), Value::Null]));
    let one = (spelled(), select(&["is_chilled", "cold"][..]), flag)
        .prop_map(|(seal, name, flag)| object([("seal", seal), (name, flag)]));
    let crates = (vec(one, 0..4), any::<bool>()).prop_map(|(crates, is_packed)| {
        if is_packed { json!(json!(crates).to_string()) } else { json!(crates) }
    });
    (select(&["port", "to"][..]), text(), [spelled(), spelled(), spelled()], crates).prop_map(
        |(name, port, [lot, tons, lane], crates)| {
            let port = (name, Some(port.into()));
            object([port, ("lot", lot), ("tons", tons), ("lane", lane), ("crates", Some(crates))])
        },
    )
}

fn asked_values(question: &str) -> Value {
    let parts: Vec<_> = question.rsplitn(5, '|').collect();
    let json = |at: usize| Some(parts[at].parse::<Value>().unwrap());
    let port = if parts[4].starts_with('"') { json(4) } else { Some(parts[4].into()) };
    object([
        ("port", port),
        ("lot", json(3)),
        ("tons", json(2)),
        ("crates", json(1)),
        ("lane", json(0)),
    ])
}

#[test]
fn middleware_the_question_and_the_handler_see_equal_values() {
    let (server, seen) = watched();
    let wires = RefCell::new([willing(&server), willing(&server![All].build().unwrap())]);
    for_any(150, shipments(), |sent| {
        let [watched, plain] = &mut *wires.borrow_mut();
        let (question, result) = confirmed(watched, "ship", sent.clone());
        let handled: Value = result.parse().unwrap();
        assert_eq!(*seen.lock().unwrap(), handled, "{sent}");
        assert_eq!(asked_values(&question), handled, "{sent}");

        let (question, result) = confirmed(plain, "ship", sent.clone());
        assert_eq!(asked_values(&question), result.parse::<Value>().unwrap(), "{sent}");
    });
}

#[tokio::test]
async fn a_stateless_client_confirms_the_values_that_the_handler_gets() {
    let (server, seen) = watched();
    let client = testing::Client::new(server).with_revision(STATELESS);
    let sent = json!({ "port": "Oslo", "crates": [{}] });
    let handled: Value = client.call("ship", sent).confirm().await.unwrap().text().parse().unwrap();
    let [question] = &client.take_questions()[..] else { panic!("expected one question") };
    assert_eq!(asked_values(&question.text()), handled);
    assert_eq!(*seen.lock().unwrap(), handled);
}

#[test]
fn each_item_of_a_list_gets_a_default_of_its_own() {
    let sent = json!({ "port": "Oslo", "crates": vec![json!({}); 100] });
    let (_, result) = confirmed(&mut willing(&watched().0), "ship", sent);
    let handled: Value = result.parse().unwrap();
    let seals = handled["crates"].as_array().unwrap().iter().map(|it| it["seal"].as_u64().unwrap());
    assert_eq!(seals.collect::<std::collections::BTreeSet<_>>().len(), 100);
}

#[test]
fn a_default_is_computed_once_for_a_call_and_not_at_all_if_it_is_sent() {
    static CALLS: AtomicU64 = AtomicU64::new(0);

    fn counted() -> u64 {
        CALLS.fetch_add(1, Ordering::Relaxed)
    }

    #[data(input)]
    struct Berth {
        #[serde(default = "counted")]
        berth: u64,
    }

    /// Moors.
    #[tool(confirm = "{rope} {berth}")]
    fn moor(#[arg(default = counted())] rope: u64, #[arg(flatten)] at: Berth) -> String {
        format!("{rope} {}", at.berth)
    }

    let look = |call: Call, next: Next| {
        assert_eq!(call.arguments().unwrap(), call.arguments().unwrap());
        next.run(call)
    };
    let mut wire = willing(&server![moor].middleware(look).build().unwrap());
    CALLS.store(0, Ordering::Relaxed);
    assert_eq!(confirmed(&mut wire, "moor", json!({})), ("0 1".into(), "0 1".into()));
    assert_eq!(confirmed(&mut wire, "moor", json!({ "rope": 8, "berth": 9 })).1, "8 9");
    assert_eq!(CALLS.load(Ordering::Relaxed), 2);
}

#[test]
fn only_a_constant_default_is_advertised() {
    const DECKS: u8 = 3;

    /// Builds a ship.
    #[tool(read_only)]
    fn build(
        #[arg(default = DECKS * 2)] decks: u8,
        #[arg(default = vec![1, DECKS])] masts: Vec<u8>,
        #[arg(default = Some(serial()))] hull: Option<u64>,
        first: Crate,
    ) -> Crate {
        Crate { seal: hull.unwrap_or_default() + u64::from(decks + masts[0]), ..first }
    }

    for style in [SchemaStyle::Portable, SchemaStyle::Nullable, SchemaStyle::Untouched] {
        let server = server![ship, build].schema_style(style).build().unwrap();
        assert!(!server.manifest().contains("700"), "{}", server.manifest());
        let schema = connect(Ok(server)).input_schema("build");
        assert_eq!(schema["properties"]["decks"]["default"], 6);
        assert_eq!(schema["properties"]["masts"]["default"], json!([1, 3]));
        assert!(schema.to_string().contains(r#""default":false"#), "{schema}");
    }
}

#[test]
fn an_untyped_field_whose_default_is_hidden_is_still_described_by_an_object() {
    fn flag() -> Value {
        json!({ "colour": "red" })
    }

    #[data(input)]
    struct Mast {
        #[serde(default = "flag")]
        flag: Value,
    }

    /// Hoists a flag.
    #[tool]
    fn hoist(#[arg(flatten)] mast: Mast) -> String {
        mast.flag.to_string()
    }

    let schema = connect(server![hoist].build()).input_schema("hoist");
    assert_eq!(schema["properties"]["flag"], json!({ "description": "Any JSON value." }));
}

#[test]
fn a_value_cannot_rewrite_the_question() {
    let mut wire = willing(&watched().0);
    let long = "é".repeat(300);
    for (port, shown) in [
        (json!("Tromsø"), "Tromsø".to_owned()),
        (json!(-2.5), "-2.5".to_owned()),
        (json!(""), r#""""#.to_owned()),
        (json!(r#"Oslo" at low tide? \"#), r#""Oslo\" at low tide? \\""#.to_owned()),
        (json!("a\n\u{1b}\u{202e}\u{2028}"), r#""a\n\u001b\u202e\u2028""#.to_owned()),
        (json!("a\u{3164}"), r#""a\u3164""#.to_owned()),
        (json!("नई दिल्ली"), r#""नई दिल्ली""#.to_owned()),
        (json!(["a\u{2066}\r"]), r#"["a\u2066\r"]"#.to_owned()),
        (json!(long), format!("\"{}\"… (the first 200 of 300 characters)", &long[..400])),
    ] {
        let (question, _) = confirmed(&mut wire, "sail", json!({ "port": port }));
        assert_eq!(question, format!("Sail to {shown} at (the default) tide with (none)?"));
    }
}

#[tokio::test]
async fn bytes_count_as_one_value_and_are_shown_as_base64() {
    let (server, seen) = watched();
    let mut wire = willing(&server);
    let (question, _) = confirmed(&mut wire, "stow", json!({ "cargo": [104, 105, 33] }));
    assert_eq!((&*question, &seen.lock().unwrap()["cargo"]), ("Stow aGkh?", &json!("aGkh")));

    let cargo = BASE64_STANDARD.encode(vec![b'x'; 10_000_000]);
    let (question, stowed) = confirmed(&mut wire, "stow", json!({ "cargo": cargo }));
    assert!(question.ends_with("(the first 200 of 13333336 characters)?"), "{question}");
    assert_eq!(stowed, "10000000");
    assert!(seen.lock().unwrap()["cargo"] == cargo);

    let client = testing::Client::new(server).with_revision(STATELESS);
    let stowed = client.call("stow", json!({ "cargo": cargo })).confirm().await.unwrap();
    assert_eq!(stowed.text(), "10000000");
}

#[test]
fn a_call_whose_arguments_middleware_could_not_see_is_refused() {
    /// Counts marks.
    #[tool]
    fn tally(marks: Vec<u32>) -> usize {
        marks.len()
    }

    let look = |call: Call, next: Next| {
        assert!(call.arguments().is_err());
        next.run(call)
    };
    let sent = json!({ "marks": vec![1; 200] });
    let server = || server![tally].limits(|limits| limits.buffered_values = 100);
    assert_eq!(connect(server().build()).text("tally", sent.clone()), "200");
    let refusal = connect(server().middleware(look).build()).refusal("tally", sent);
    assert!(refusal.contains("over the limit of 100 values"), "{refusal}");
}
