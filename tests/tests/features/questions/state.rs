//! `requestState` is secret, and opens only for the request that it was made for.

use std::{
    sync::{
        Arc,
        atomic::{AtomicU32, Ordering},
    },
    thread,
    time::Duration,
};

use base64::{Engine, engine::general_purpose::URL_SAFE_NO_PAD};
use mcp_runtime::{Result, prelude::*};
use serde_json::{Value, json};
use tests::{STATELESS, wire::Wire};

use crate::client::{ask_name, assert_says, named, retry, text, tool, willing};

const SECRET: &str = "the vault's code";

async fn greeting(ctx: &RequestContext) -> Result<String> {
    let secret = ctx.once("secret", async { SECRET.to_owned() }).await?;
    Ok(format!("{} knows {secret}", ask_name(ctx, "guest").await?))
}

/// Greet.
#[tool(rerunnable)]
async fn greet(room: u8, floor: u8, ctx: RequestContext) -> Result<String> {
    Ok(format!("{floor}.{room}: {}", greeting(&ctx).await?))
}

/// Greet under another name.
#[tool]
async fn welcome(room: u8, floor: u8, ctx: RequestContext) -> Result<String> {
    greet(room, floor, ctx).await
}

/// Greet as a prompt.
#[prompt(name = "greet")]
async fn greet_prompt(room: u8, floor: u8, ctx: RequestContext) -> Result<String> {
    greet(room, floor, ctx).await
}

fn key(digit: &str) -> String {
    digit.repeat(64)
}

fn connect(name: &str, keys: &str) -> Wire {
    let server = server![greet, welcome, greet_prompt].name(name).state_key(keys);
    willing(&server.build().unwrap(), STATELESS)
}

fn call() -> Value {
    json!({ "name": "greet", "arguments": { "floor": 1, "room": 2 } })
}

/// The second request of a call that `wire` has begun.
fn begun(wire: &mut Wire) -> Value {
    retry(&call(), &wire.result("tools/call", call()), "guest", &named("Ada"))
}

#[track_caller]
fn assert_opens(wire: &mut Wire, params: &Value) {
    assert_eq!(text(&wire.result("tools/call", params.clone())), "1.2: Ada knows the vault's code");
}

#[track_caller]
fn assert_refused(wire: &mut Wire, method: &str, params: &Value, why: &str) {
    let error = wire.error(method, params.clone());
    assert_eq!(error["code"], -32602);
    assert_says(&error["message"], why);
}

fn bytes(params: &Value) -> Vec<u8> {
    URL_SAFE_NO_PAD.decode(params["requestState"].as_str().unwrap()).unwrap()
}

#[test]
fn the_client_cannot_read_a_state_or_see_that_two_are_alike() {
    let mut wire = connect("hotel", &key("a"));
    let (first, second) = (bytes(&begun(&mut wire)), bytes(&begun(&mut wire)));
    assert!(!String::from_utf8_lossy(&first).contains(SECRET));
    assert!(first.windows(8).all(|part| !second.windows(8).any(|other| other == part)));
}

#[test]
fn a_state_with_any_byte_changed_or_cut_off_is_refused() {
    let mut wire = connect("hotel", &key("a"));
    let mut params = begun(&mut wire);
    assert_opens(&mut wire, &params);
    let whole = bytes(&params);
    for at in 0..whole.len() {
        let mut changed = whole.clone();
        changed[at] ^= 1;
        for state in [&changed, &whole[..at]] {
            params["requestState"] = URL_SAFE_NO_PAD.encode(state).into();
            assert_refused(&mut wire, "tools/call", &params, "was altered");
        }
    }
}

#[test]
fn state_and_responses_of_the_wrong_type_are_refused() {
    let mut wire = connect("hotel", &key("a"));
    for (member, value) in
        [("requestState", json!(7)), ("requestState", json!("é!")), ("inputResponses", json!([7]))]
    {
        let mut params = call();
        params[member] = value;
        assert_refused(&mut wire, "tools/call", &params, member);
    }
}

#[test]
fn a_state_opens_for_no_other_arguments_item_method_or_server() {
    let mut wire = connect("hotel", &key("a"));
    let params = begun(&mut wire);
    let (mut other_arguments, mut other_tool) = (params.clone(), params.clone());
    other_arguments["arguments"]["room"] = 3.into();
    other_tool["name"] = "welcome".into();
    let why = "belongs to another request";
    assert_refused(&mut wire, "tools/call", &other_arguments, why);
    assert_refused(&mut wire, "tools/call", &other_tool, why);
    assert_refused(&mut wire, "prompts/get", &params, why);
    assert_refused(&mut connect("motel", &key("a")), "tools/call", &params, why);
}

#[test]
fn the_same_arguments_in_another_order_are_the_same_request() {
    let mut wire = connect("hotel", &key("a"));
    let params = begun(&mut wire);
    let request =
        tests::request(STATELESS, &json!({ "elicitation": {} }), 99, "tools/call", params);
    let line = request.to_string().replace(r#""floor":1,"room":2"#, r#""room": 2, "floor": 1"#);
    assert_ne!(line, request.to_string());
    wire.write(line + "\n");
    assert_says(text(&wire.reply_to(99)["result"]), "1.2: Ada");
}

#[test]
fn a_state_expires() {
    let ttl = Duration::from_millis(1);
    let server = server![greet].limits(|limits| limits.state_ttl = ttl).build().unwrap();
    let mut wire = willing(&server, STATELESS);
    let params = begun(&mut wire);
    thread::sleep(ttl * 3);
    assert_refused(&mut wire, "tools/call", &params, "has expired");
}

#[test]
fn without_a_key_each_server_has_one_of_its_own() {
    let [mut one, mut other] =
        [(); 2].map(|()| willing(&server![greet].build().unwrap(), STATELESS));
    let params = begun(&mut one);
    assert_opens(&mut one, &params);
    assert_refused(&mut other, "tools/call", &params, "server key");
}

#[test]
fn in_a_rotation_the_first_key_seals_and_any_opens() {
    let both = format!("{}, {}", key("b"), key("a"));
    let [mut old, mut rotating, mut new] =
        [key("a"), both, key("b")].map(|keys| connect("hotel", &keys));
    let (before, during) = (begun(&mut old), begun(&mut rotating));
    assert_opens(&mut rotating, &before);
    assert_opens(&mut new, &during);
    assert_refused(&mut new, "tools/call", &before, "server key");
    assert_refused(&mut old, "tools/call", &during, "server key");
}

#[test]
fn a_malformed_key_stops_the_start_and_is_not_quoted() {
    for keys in ["abc123".to_owned(), key("g"), key("a") + ",", key("a") + "aa", String::new()] {
        let error = server![greet].state_key(&keys).build().unwrap_err().to_string();
        assert_says(&error, "64 hex digits");
        assert!(keys.is_empty() || !error.contains(&keys));
    }
}

/// During an upgrade, one release seals what another opens. The sample lasts for a century.
#[test]
fn a_state_of_format_1_still_opens() {
    let round = json!({ "requestState": include_str!("state-1.txt").trim() });
    assert_opens(&mut connect("hotel", &key("a")), &retry(&call(), &round, "guest", &named("Ada")));
}

type Tries = Arc<AtomicU32>;

/// Takes a step that fails at first, and then asks twice.
#[tool(rerunnable)]
async fn flaky(ctx: RequestContext, tries: State<Tries>) -> anyhow::Result<u32> {
    let step = async {
        let tried = tries.fetch_add(1, Ordering::SeqCst) + 1;
        anyhow::ensure!(tried > 1, "not yet");
        Ok(tried)
    };
    let outcome = ctx.try_once("step", step).await;
    ctx.roots("first").await?;
    ctx.roots("second").await?;
    outcome
}

#[test]
fn try_once_repeats_a_step_only_until_it_succeeds() {
    let tries = Tries::default();
    // Each round finds another server, so the handler is run again.
    let round = |params: Value| {
        let server = server![flaky].state_key(key("a")).state(Arc::clone(&tries)).build().unwrap();
        willing(&server, STATELESS).result("tools/call", params)
    };
    let (call, roots) = (tool("flaky"), json!({ "roots": [] }));
    let first = round(call.clone());
    let second = round(retry(&call, &first, "first", &roots));
    assert_eq!(text(&round(retry(&call, &second, "second", &roots))), "2");
    assert_eq!(tries.load(Ordering::SeqCst), 2);
}
