//! Any number reaches a handler exactly, or not at all.

use mcp_runtime::{DynamicTool, Meta, prelude::*};
use rust_decimal::Decimal;
use serde_json::{Value, json};
use tests::wire::Wire;

use crate::client::{Client, connect};

/// Pays.
#[tool]
fn pay(amount: u128, delta: Option<i128>) -> String {
    format!("{amount} {delta:?}")
}

/// Takes narrower numbers.
#[tool]
fn narrow(
    signed: Option<i64>,
    unsigned: Option<u64>,
    single: Option<f32>,
    double: Option<f64>,
) -> String {
    format!("{signed:?} {unsigned:?} {single:?} {double:?}")
}

/// An order.
#[resource(uri = "shop://order/{id}")]
fn order(id: u128) -> String {
    id.to_string()
}

#[data]
#[derive(serde::Deserialize)]
#[serde(tag = "kind")]
enum Transfer {
    Wire { cents: u128 },
    Priced { price: Decimal },
}

/// Takes what serde buffers.
#[tool]
fn buffered(transfer: Option<Transfer>, any: Option<Value>) -> String {
    json!([transfer, any]).to_string()
}

#[data]
struct Bid {
    #[schemars(range(max = 1000))]
    price: Decimal,
}

/// Takes decimals.
#[tool(read_only)]
fn bid(bid: Option<Bid>, #[arg(range = 0.5..10)] tip: Option<Decimal>) -> String {
    bid.map(|bid| bid.price).or(tip).map_or_else(|| "none".into(), |price| price.to_string())
}

/// Takes text.
#[tool]
fn title(#[arg(len = 1..=4)] text: String) -> String {
    text
}

fn wire() -> Wire {
    connect(server![pay, narrow, order, buffered, bid, title].build())
}

#[test]
fn an_integer_of_128_bits_is_exact_however_it_is_written() {
    let mut wire = wire();
    for sent in [
        r#""25000000000000000000""#,
        "25000000000000000000",
        "2.5e19",
        "25000000000000000000.0",
        r#""2.5E+19""#,
    ] {
        let read = wire.as_written("pay", &format!(r#"{{"amount":{sent}}}"#));
        assert_eq!(read.unwrap(), "25000000000000000000 None");
    }
    let extremes = json!({ "amount": u128::MAX.to_string(), "delta": i128::MIN.to_string() });
    assert_eq!(wire.text("pay", extremes), format!("{} Some({})", u128::MAX, i128::MIN));
    let id = (u128::MAX - 455).to_string();
    assert_eq!(wire.read(&format!("shop://order/{id}"))["text"], id);
}

#[test]
fn javascripts_way_to_write_a_large_integer_is_no_repair() {
    let mut strict = connect(server![pay].strict_arguments().build());
    assert_eq!(
        strict.as_written("pay", r#"{"amount":1e+21}"#).unwrap(),
        "1000000000000000000000 None"
    );
}

#[test]
fn a_number_that_its_type_cannot_hold_is_refused() {
    let mut wire = wire();
    for (tool, sent, problem) in [
        (
            "narrow",
            r#"{"signed":"0.99999999999999999999"}"#,
            "`signed`: expected an integer, found 0.99999999999999999999",
        ),
        ("narrow", r#"{"signed":"1e-400"}"#, "`signed`: expected an integer, found 1e-400"),
        (
            "narrow",
            r#"{"unsigned":18446744073709551616}"#,
            "`unsigned`: must be at most 18446744073709551615, found 18446744073709551616",
        ),
        (
            "narrow",
            r#"{"double":1e400}"#,
            "`double`: must be a number that its type can hold, found 1e400",
        ),
        ("narrow", r#"{"single":1e39}"#, "`single`: must be at most 3.4028235e+38, found 1e39"),
        (
            "pay",
            r#"{"amount":1e39}"#,
            "`amount`: must be a number that its type can hold, found 1e39",
        ),
        (
            "pay",
            r#"{"amount":1e99999999999999999999}"#,
            "`amount`: must be a number that its type can hold, found 1e99999999999999999999",
        ),
    ] {
        assert_eq!(wire.as_written(tool, sent).unwrap_err(), format!("invalid argument {problem}"));
    }
}

#[test]
fn a_whole_number_with_a_point_is_taken_at_any_size() {
    let read = wire()
        .as_written("narrow", r#"{"unsigned":1700000000000000.0,"signed":-9007199254740993.0}"#);
    assert_eq!(read.unwrap(), "Some(-9007199254740993) Some(1700000000000000) None None");
}

#[test]
fn an_integer_beyond_64_bits_is_refused_where_serde_would_round_it() {
    let mut wire = wire();
    let sent = r#"{"transfer":{"kind":"Wire","cents":25000000000000000001}}"#;
    let refusal = wire.as_written("buffered", sent).unwrap_err();
    assert!(
        refusal.starts_with(
            "invalid argument `transfer.cents`: 25000000000000000001 is an integer beyond 64 bits"
        ),
        "{refusal}"
    );

    // With serde_json's `arbitrary_precision`, a `Value` holds it.
    match wire.as_written("buffered", r#"{"any":25000000000000000001}"#) {
        Ok(read) => assert_eq!(read, "[null,25000000000000000001]"),
        Err(refusal) => assert!(refusal.contains("beyond 64 bits"), "{refusal}"),
    }
    assert!(wire.as_written("buffered", r#"{"any":100000000000000000000}"#).is_ok());
}

#[test]
fn a_decimal_obeys_its_range_as_a_string_and_as_a_number() {
    let mut wire = wire();
    for (sent, problem) in [
        (r#"{"bid":{"price":"5000"}}"#, "`bid.price`: must be at most 1000, found 5000"),
        (
            r#"{"bid":{"price":1000.0000000000000000001}}"#,
            "`bid.price`: must be at most 1000, found 1000.0000000000000000001",
        ),
        (r#"{"tip":"10"}"#, "`tip`: must be less than 10, found 10"),
        (r#"{"tip":0.49}"#, "`tip`: must be at least 0.5, found 0.49"),
        (
            r#"{"tip":"a lot"}"#,
            r#"`tip`: expected a decimal number, such as "12.50", found "a lot""#,
        ),
    ] {
        assert_eq!(
            wire.as_written("bid", sent).unwrap_err(),
            format!("invalid argument {problem}")
        );
    }
    assert_eq!(wire.text("bid", json!({ "bid": { "price": "1000.00" } })), "1000.00");
    assert_eq!(wire.text("bid", json!({ "tip": "" })), "none");
}

#[test]
fn a_decimal_keeps_every_digit_of_a_number() {
    let (mut wire, digits) = (wire(), "9.99999999999999999999");
    assert_eq!(wire.as_written("bid", &format!(r#"{{"tip":{digits}}}"#)).unwrap(), digits);
    let sent = format!(r#"{{"transfer":{{"kind":"Priced","price":{digits}}}}}"#);
    assert!(wire.as_written("buffered", &sent).unwrap().contains(digits));
}

#[test]
fn an_integer_is_taken_for_text_and_no_other_number_is() {
    let mut wire = wire();
    assert_eq!(wire.text("title", json!({ "text": 2024 })), "2024");
    for (sent, problem) in [
        ("1.10", "expected a string, found 1.10"),
        ("1e3", "expected a string, found 1e3"),
        ("20245", "must have at most 4 characters, found 5"),
    ] {
        let refusal = wire.as_written("title", &format!(r#"{{"text":{sent}}}"#)).unwrap_err();
        assert_eq!(refusal, format!("invalid argument `text`: {problem}"));
    }
}

#[test]
fn an_item_made_at_run_time_and_meta_get_exact_integers_too() {
    #[data(input)]
    struct Amount {
        amount: u128,
    }

    /// Reads `_meta`.
    #[tool]
    fn noted(Meta(meta): Meta<Amount>) -> String {
        meta.amount.to_string()
    }

    let handler = |sent: Amount, _| async move { sent.amount.to_string() };
    let server = server![noted].build().unwrap();
    server.catalog().add_tool(DynamicTool::new("typed", handler)).unwrap();
    server
        .catalog()
        .add_tool(DynamicTool::new("named", handler).argument::<u128>("amount", "How much."))
        .unwrap();
    let (mut wire, most) = (Wire::new(&server, tests::HANDSHAKE), u128::MAX.to_string());
    for tool in ["typed", "named"] {
        assert_eq!(wire.text(tool, json!({ "amount": most })), most);
    }
    wire.write(format!(
        "{{\"jsonrpc\":\"2.0\",\"id\":99,\"method\":\"tools/call\",\"params\":{{\"name\":\"noted\",\"_meta\":{{\"amount\":{most}}}}}}}\n"
    ));
    assert_eq!(wire.reply_to(99)["result"]["content"][0]["text"], most);
}

/// Takes any number.
#[tool]
fn measure(size: serde_json::Number) -> String {
    size.to_string()
}

#[test]
fn a_json_number_is_not_a_rounded_integer() {
    let mut wire = connect(server![measure].build());
    assert_eq!(wire.text("measure", json!({ "size": 1.5 })), "1.5");
    let wide = "18446744073709551617";
    // With `arbitrary_precision`, a `Number` can hold it.
    if wide.parse::<serde_json::Number>().unwrap().to_string() == wide {
        assert_eq!(wire.text("measure", json!({ "size": wide })), wide);
    } else {
        let refusal = wire.refusal("measure", json!({ "size": wide }));
        assert!(refusal.contains("an integer beyond 64 bits"), "{refusal}");
    }
}

#[test]
fn minus_zero_keeps_its_sign_wherever_a_float_may_stand() {
    let mut wire = connect(server![super::shapes::echo].build());
    for (sent, read) in [
        (r#"{"Untagged":-0}"#, r#"{"Untagged":-0.0}"#),
        (r#"{"Untagged":{"value":-0}}"#, r#"{"Untagged":{"value":0}}"#),
        (
            r#"{"Internal":{"op":"lines","lines":{},"ratio":-0}}"#,
            r#"{"Internal":{"op":"lines","lines":{},"ratio":-0.0}}"#,
        ),
    ] {
        assert_eq!(wire.as_written("echo", &format!(r#"{{"sample":{sent}}}"#)), Ok(read.into()));
    }
}

/// Takes lists of plain numbers.
#[tool]
fn measured(
    #[arg(range = 0.1..=1.0)] share: Option<f32>,
    floats: Option<Vec<f64>>,
    integers: Option<Vec<i64>>,
) -> String {
    format!("{share:?} {floats:?} {integers:?}")
}

#[test]
fn numbers_of_every_length_and_form_keep_their_value() {
    let mut wire = connect(server![measured].build());
    let floats = "[0.5, -0.0,1.5e3 ,2.5E+2,-1.25e-2,7,1e2,0.1234567890123456789012]";
    let integers = "[0, -0,-7,999999999999999999,-999999999999999999,9223372036854775807,1e2,3.0]";
    let read =
        wire.as_written("measured", &format!(r#"{{"floats":{floats},"integers":{integers}}}"#));
    assert_eq!(
        read.unwrap(),
        "None Some([0.5, -0.0, 1500.0, 250.0, -0.0125, 7.0, 100.0, 0.12345678901234568]) \
         Some([0, 0, -7, 999999999999999999, -999999999999999999, 9223372036854775807, 100, 3])"
    );
    for refused in [r#"{"floats":[1.0e999]}"#, r#"{"integers":[18446744073709551617]}"#] {
        assert!(wire.as_written("measured", refused).is_err(), "{refused}");
    }
}

#[test]
fn an_f32_is_held_to_its_range_before_it_is_rounded() {
    let mut wire = connect(server![measured].build());
    assert_eq!(wire.as_written("measured", r#"{"share":1.0}"#).unwrap(), "Some(1.0) None None");
    for (sent, problem) in [("1.00000001", "at most 1"), ("0.0999999999", "at least 0.1")] {
        let refusal = wire.as_written("measured", &format!(r#"{{"share":{sent}}}"#)).unwrap_err();
        assert!(refusal.contains(problem), "{refusal}");
    }
}
