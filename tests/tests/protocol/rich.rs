//! A server with arguments of many shapes, and what must hold of any output. The property tests
//! and the fuzz target share it.

use std::{
    collections::{BTreeMap, BTreeSet},
    io::{Cursor, Read, pipe},
    thread,
};

use mcp_runtime::{
    prelude::*,
    serde_json::{self, Value, json},
    tokio::runtime::Runtime,
};

#[data]
#[serde(rename_all = "lowercase")]
enum Speed {
    /// Within a week.
    Slow,
    Fast,
}

#[data]
#[serde(rename_all = "lowercase")]
enum Filter {
    Tag(String),
    Limit(u8),
    All(Vec<Filter>),
}

#[data]
#[serde(tag = "kind", rename_all = "lowercase")]
enum Payment {
    Card { number: String, cents: u32 },
    Cash,
}

#[data]
#[serde(untagged)]
enum Key {
    Number(u32),
    Text(String),
    Many(Vec<Key>),
}

#[data]
struct Order {
    #[schemars(range(min = 1, max = 100))]
    count: u32,
    is_gift: bool,
    note: Option<String>,
    speed: Option<Speed>,
    filter: Option<Filter>,
    payment: Option<Payment>,
    key: Option<Key>,
    point: Option<(i32, String)>,
    tags: Option<BTreeSet<String>>,
    stock: Option<BTreeMap<String, i64>>,
    extra: Option<Value>,
}

/// Gives the order back.
#[tool(read_only)]
async fn order(order: Order) -> Order {
    order
}

/// Gives its arguments back.
#[tool]
fn flat(#[arg(flatten)] order: Order, #[arg(default = 1, range = 1..=9)] copies: u8) -> Value {
    json!([order, copies])
}

/// One page.
#[resource(uri = "docs://{book}/{+path}{?lines,speed}")]
async fn page(book: u32, path: String, lines: Option<Vec<u16>>, speed: Option<Speed>) -> Value {
    json!([book, path, lines, speed])
}

/// Plans a trip.
#[prompt]
async fn trip(days: u32, speed: Option<Speed>) -> String {
    json!([days, speed]).to_string()
}

pub(crate) fn app() -> Server {
    server![order, flat, page, trip].page_size(1).build().unwrap()
}

/// Serves `input` to its end, and gives the replies. Panics unless each is valid JSON-RPC, or if
/// one tells of a panic in the server.
pub(crate) fn replies(runtime: &Runtime, server: &Server, input: Vec<u8>) -> Vec<Value> {
    let (mut output, sink) = pipe().unwrap();
    let reader = thread::spawn(move || {
        let mut text = String::new();
        output.read_to_string(&mut text).expect("the output is UTF-8");
        text
    });
    runtime.block_on(server.serve_streams(Cursor::new(input), sink)).unwrap();
    let text = reader.join().unwrap();
    assert!(text.is_empty() || text.ends_with('\n'), "an unfinished line: {text}");
    let members = |line| match serde_json::from_str(line).expect("each line is JSON") {
        Value::Array(batch) if !batch.is_empty() => batch,
        single => vec![single],
    };
    let is_reply = |message: &Value| message.get("method").is_none();
    text.lines().flat_map(members).filter(is_reply).inspect(assert_reply).collect()
}

fn assert_reply(reply: &Value) {
    assert_eq!(reply["jsonrpc"], "2.0", "{reply}");
    let has_id = reply["id"].is_string() || reply["id"].is_number();
    match (reply.get("result"), reply.get("error")) {
        (Some(result), None) => assert!(has_id && result.is_object(), "{reply}"),
        (None, Some(error)) => {
            assert!(has_id || reply["id"].is_null(), "{reply}");
            assert!(error["code"].is_i64() && error["message"].is_string(), "{reply}");
            assert_ne!(error["code"], -32603, "no handler here can fail: {reply}");
        }
        _ => panic!("neither a result nor an error: {reply}"),
    }
}
